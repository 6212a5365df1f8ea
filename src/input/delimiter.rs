//! Is the default delimiter the wrong one? A table read with the wrong one joins without error, to nothing.

use super::Preview;
use crate::error::{Error, error};
use crate::rows::{Chunk, Delimiter, Format};
use crate::side::Side;
use crate::spec::{Column, TableSpec};
use crate::text::list;

/// Reasons to doubt a table's default delimiter.
#[derive(Debug)]
pub struct Doubt {
    /// The other delimiters that make a table of it: at least one.
    pub candidates: Vec<Delimiter>,
    /// The default makes a table of it too.
    pub default_fits: bool,
    /// The flags ask for columns that the default does not give.
    pub flags_need_more: bool,
    default: Delimiter,
}

impl Doubt {
    /// `wanted` are the columns that the flags ask of this table.
    pub fn about(chunk: &Chunk, table: &TableSpec, default: Format, wanted: &[&Column]) -> Option<Doubt> {
        if table.delimiter.is_some() || table.columns.as_ref().is_some_and(|columns| columns.width() == 1) {
            return None;
        }
        let preview = Preview::new(chunk, default);
        let fits =
            |&delimiter: &Delimiter| Preview::new(chunk, Format::new(delimiter, table.quotes)).is_tabular();
        if preview.first_width() > Some(1) {
            // Where decimals are written with commas, spreadsheets save .csv files with semicolons.
            let ambiguous = default.delimiter == Delimiter::COMMA && fits(&Delimiter::SEMICOLON);
            let candidates = vec![Delimiter::SEMICOLON];
            return ambiguous.then_some(Doubt {
                candidates,
                default_fits: true,
                flags_need_more: false,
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
        if candidates.len() > 1 || splits_later_rows || !(flags_need_more || is_aligned()) {
            candidates.retain(|&candidate| candidate != Delimiter::Spaces);
        }
        (!candidates.is_empty()).then_some(Doubt {
            candidates,
            default_fits: false,
            flags_need_more,
            default: default.delimiter,
        })
    }

    pub fn refusal(&self, side: Side) -> Error {
        let (default, candidate) = (self.default, self.candidates[0]);
        let finding = match self.default_fits {
            true => format!("both {default} and {candidate} fit as the delimiter"),
            false => {
                format!("split at {default} this has one column, but it fits {}", list(&self.candidates))
            }
        };
        error!(
            Usage,
            "{finding}; say which with --delimiter, or for this table alone --{side}-delimiter \
             {candidate} or --{side}-delimiter {default}"
        )
    }
}
