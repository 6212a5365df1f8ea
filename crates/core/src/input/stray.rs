//! Lines among the rows that are no rows: another header, a ruler, a footer. And the one sign that a table of
//! one column, which has no delimiter to tell by, is CSV.
//!
//! They can lie anywhere, so every row is screened, by its length and its first byte.

use std::collections::HashSet;

use super::looks::{is_footer, is_ruler};
use crate::error::{Error, error};
use crate::plan::{RowRules, Schema};
use crate::rows::Row;
use crate::text::{Shown, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stray {
    /// Files were concatenated.
    SameHeader,
    /// And they have their columns in different orders.
    OtherHeader,
    Ruler,
    Footer,
    /// A value in the quotes that CSV would need for it.
    Quoted,
}

pub(super) struct Screen {
    names: Vec<Text>,
    folded_names: HashSet<Vec<u8>>,
    /// The length of any row that holds just the names.
    header_length: usize,
    /// The first bytes that call for a closer look: at any length, and at the header's.
    initials: [[bool; 256]; 2],
    is_one_column: bool,
    doubts_quotes: bool,
}

impl Screen {
    pub fn new(schema: &Schema, RowRules { as_is, knows_quotes, .. }: RowRules) -> Screen {
        let names = schema.names.clone().filter(|_| schema.header && !as_is).unwrap_or_default();
        let mut initials = [[false; 256]; 2];
        for &byte in b"-=+".iter().filter(|_| !as_is) {
            initials[0][usize::from(byte)] = true;
        }
        let doubts_quotes = schema.width == 1 && !as_is && !knows_quotes && !schema.format.quotes;
        initials[0][usize::from(b'"')] = doubts_quotes;
        initials[1] = initials[0];
        for name in &names {
            let initial = name.first().unwrap_or(&schema.format.delimiter.bytes()[0]);
            initials[1][usize::from(initial.to_ascii_lowercase())] = true;
            initials[1][usize::from(initial.to_ascii_uppercase())] = true;
        }
        Screen {
            folded_names: names.iter().map(|name| name.to_ascii_lowercase()).collect(),
            header_length: names.iter().map(|name| name.len() + 1).sum::<usize>().saturating_sub(1),
            names,
            initials,
            is_one_column: schema.width == 1 && !as_is,
            doubts_quotes,
        }
    }

    /// `row` has the table's width.
    #[inline(always)]
    pub fn find(&self, row: Row) -> Option<Stray> {
        let bytes = row.bytes();
        let (first, last) = (bytes.first()?, bytes.last()?);
        let is_suspect = self.initials[usize::from(bytes.len() == self.header_length)][usize::from(*first)]
            || (self.is_one_column && !last.is_ascii_digit() && b"(T0123456789".contains(first));
        if is_suspect { self.look_closer(row) } else { None }
    }

    #[inline(never)]
    fn look_closer(&self, row: Row) -> Option<Stray> {
        let (bytes, values) = (row.bytes(), row.values());
        if bytes.len() == self.header_length {
            // In one column, a word that differs from the name in its case is as likely a value.
            let is_same = |(name, value): (&Text, &[u8])| {
                if self.is_one_column { **name == *value } else { name.eq_ignore_ascii_case(value) }
            };
            let is_name = |value: &[u8]| {
                self.names.iter().any(|name| name.len() == value.len())
                    && self.folded_names.contains(&value.to_ascii_lowercase())
            };
            if self.names.iter().zip(values.clone()).all(is_same) {
                return Some(Stray::SameHeader);
            } else if !self.is_one_column
                && values.clone().all(is_name)
                && values.clone().collect::<HashSet<_>>().len() == self.folded_names.len()
            {
                return Some(Stray::OtherHeader);
            }
        }
        if self.doubts_quotes
            && let [b'"', inside @ .., b'"'] = bytes
            && (inside.is_empty() || inside.contains(&b',') || inside.windows(2).any(|pair| pair == b"\"\""))
        {
            return Some(Stray::Quoted);
        }
        // Negative numbers pass the screen too, and are sent on at once.
        if bytes.get(1).is_some_and(|byte| !byte.is_ascii_digit())
            && (bytes.len() > 3 || !self.names.is_empty())
            && is_ruler(values)
        {
            return Some(Stray::Ruler);
        }
        (self.is_one_column && bytes.contains(&b' ') && is_footer(bytes)).then_some(Stray::Footer)
    }
}

impl Stray {
    pub fn refusal(self, row: Row) -> Error {
        const SKIP: &str = "remove it, or use --bad-rows skip";
        let (what, advice) = match self {
            Stray::SameHeader | Stray::OtherHeader => {
                ("a header with its columns in another order", "give the files apart")
            }
            Stray::Quoted => {
                let line = Shown(row.bytes());
                return error!(
                    Data,
                    "{line} looks like CSV of one column; use --delimiter comma, or --no-quotes if the quotes are text"
                );
            }
            Stray::Ruler => ("a ruler", SKIP),
            Stray::Footer => ("a footer", SKIP),
        };
        error!(
            Data,
            "{} looks like {what}, and no row; {advice} (--as-is if it is a row)",
            Shown(row.bytes())
        )
    }
}
