//! Is the default delimiter the wrong one? A table read with the wrong one joins without error, to nothing.

use super::Preview;
use crate::error::{Error, error};
use crate::plan::TableId;
use crate::rows::{Chunk, Delimiter, Format};
use crate::spec::{Column, TableSpec};
use crate::text::list;

/// What may be a table's delimiter, besides its default.
#[derive(Debug)]
pub struct Candidates {
    /// The other delimiters that make a table of it: at least one.
    pub delimiters: Vec<Delimiter>,
    /// The default makes a table of it too.
    pub default_fits: bool,
    /// The candidate is not to be taken unasked: it has several bytes, or may be the punctuation of plain text.
    is_tentative: bool,
    default: Delimiter,
}

impl Candidates {
    /// `wanted` are the columns that the flags ask of this table.
    pub fn about(
        chunk: &Chunk,
        table: &TableSpec,
        default: Format,
        wanted: &[&Column],
    ) -> Option<Candidates> {
        if table.delimiter.is_some() || table.columns.as_ref().is_some_and(|columns| columns.width() == 1) {
            return None;
        }
        let preview = Preview::new(chunk, default);
        let fits = |&delimiter: &Delimiter| Preview::new(chunk, table.format_with(delimiter)).is_tabular();
        // Streaming adds a tab to each line that has none.
        let ends_in_tab = default.delimiter == Delimiter::TAB
            && preview.first_width() == Some(2)
            && preview.0.iter().all(|row| row.values.get(1).is_none_or(|last| last.is_empty()));
        if preview.first_width() > Some(1) && !ends_in_tab {
            // Where decimals are written with commas, spreadsheets save .csv files with semicolons.
            let ambiguous = default.delimiter == Delimiter::COMMA && fits(&Delimiter::SEMICOLON);
            let candidates = vec![Delimiter::SEMICOLON];
            return ambiguous.then_some(Candidates {
                delimiters: candidates,
                default_fits: true,
                is_tentative: true,
                default: default.delimiter,
            });
        }
        let is_only_column = |column: &&Column| match column {
            Column::Number(number) => *number == 1,
            Column::Name(name) => preview.0.first().is_some_and(|row| row.values[0].resembles(name)),
        };
        let flags_need_more = table.columns.is_some() || !wanted.iter().all(is_only_column);
        let others = Delimiter::NAMED
            .iter()
            .map(|&(_, delimiter)| delimiter)
            .filter(|&other| other != default.delimiter);
        let mut candidates: Vec<_> = others.filter(fits).collect();
        // Single spaces are common in one-column lists, and blanks in tables with other delimiters.
        let is_aligned =
            || preview.0.iter().any(|row| row.values[0].trim_ascii().windows(2).any(|pair| pair == b"  "));
        let splits_later_rows = preview.0.iter().any(|row| row.values.len() > 1);
        if candidates.len() > 1 || splits_later_rows || ends_in_tab || !(flags_need_more || is_aligned()) {
            candidates.retain(|&candidate| candidate != Delimiter::Spaces);
        }
        let is_prose = |around: Delimiter| around.bytes().ends_with(b" ") && !flags_need_more;
        let around = preview.punctuation_around(*candidates.first()?);
        let longer = around.filter(|around| around.bytes().len() > 1 && !around.bytes().ends_with(b" "));
        Some(Candidates {
            is_tentative: ends_in_tab
                || (candidates == [Delimiter::Spaces] && !flags_need_more)
                || longer.is_some()
                || around.is_some_and(is_prose),
            delimiters: longer.map_or(candidates, |longer| vec![longer]),
            default_fits: ends_in_tab,
            default: default.delimiter,
        })
    }

    /// Whether one delimiter may be taken unasked.
    pub fn is_clear(&self) -> bool {
        !self.is_tentative && self.delimiters.len() == 1
    }

    pub fn refusal(&self, table: &TableId) -> Error {
        let (default, candidate) = (self.default, self.delimiters[0].as_argument());
        let finding = match self.default_fits {
            true => format!("both {default} and {candidate} fit as the delimiter"),
            false => {
                format!("split at {default} this has one column, but it fits {}", list(&self.delimiters))
            }
        };
        let flag = table.flag("delimiter");
        error!(
            Usage,
            "{finding}; say which with {flag} {candidate} or {flag} {default}, or for all tables --delimiter"
        )
    }
}

impl Preview {
    /// The longest run of punctuation that has `inner` in it and stands wherever `inner` does in the first column,
    /// such as `|~|` for a pipe.
    pub fn punctuation_around(&self, inner: Delimiter) -> Option<Delimiter> {
        let Delimiter::Byte(byte) = inner else { return None };
        let lines = || self.0.iter().map(|row| &row.values[0]);
        let first = lines().next()?;
        let at = memchr::memchr(byte, first)?;
        let is_punctuation =
            |other: &&u8| **other == byte || b"|~^:;#!*=@&%<> ".contains(other) || other.is_ascii_control();
        let start = at - first[..at].iter().rev().take_while(is_punctuation).count().min(4);
        let end = at + first[at..].iter().take_while(is_punctuation).count().min(5);
        let bytes_in = |text: &[u8]| memchr::memchr_iter(byte, text).count();
        let covers = |run: &&[u8]| {
            lines().all(|line| memchr::memmem::find_iter(line, run).count() * bytes_in(run) == bytes_in(line))
        };
        let runs = (start..=at).flat_map(|start| (at + 1..=end).map(move |end| &first[start..end]));
        Delimiter::from_bytes(runs.filter(covers).max_by_key(|run| run.len())?).ok()
    }
}
