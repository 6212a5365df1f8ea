//! Is the first row what the flags take it for? Names would be joined, or a row lost, without error.

use std::collections::HashSet;

use super::Preview;
use super::looks::{Look, is_year};
use crate::error::{Result, bail};
use crate::plan::TableDef;
use crate::text::{Text, list};

pub(super) fn refuse(preview: &Preview, def: &TableDef, has_header: bool) -> Result<()> {
    let (table, Some(first)) = (&def.format, preview.0.first()) else { return Ok(()) };
    let (yes, no) = (def.id.flag("header"), def.id.flag("no-header"));
    let values = || list(&first.values);
    if has_header && def.key_is_default && is_index(&first.values) {
        bail!(
            Usage,
            "the first column has no name, like the row numbers that pandas and R write; name the key with --on"
        );
    } else if table.header_is_stated {
        return Ok(());
    }
    let are_given =
        |names: &[Text]| names.iter().zip(&first.values).all(|(name, value)| name.resembles(value));
    // A name that the flags give, and the row has, settles it.
    let is_vouched_for = table.given_names().is_some_and(are_given)
        || first.values.iter().any(|value| has_header && def.is_named(value));
    if !has_header && (is_vouched_for || preview.starts_with_names()) {
        let yes = def.flag_for_header(&first.values, first.line);
        bail!(
            Data,
            "line {}, {}, looks like a header, but would be read as data; \
             use {yes}, or {no} if it is data",
            first.line,
            values()
        );
    } else if table.header && !is_vouched_for && preview.starts_with_data() {
        bail!(
            Data,
            "line {}, {}, looks like data, but would be read as a header; \
             use {no}, or {yes} if these are names",
            first.line,
            values()
        );
    }
    Ok(())
}

fn is_index(names: &[Text]) -> bool {
    names.len() > 1 && (names[0].is_empty() || *names[0] == *b"Unnamed: 0")
}

impl Preview {
    /// Whether the first row could be names, and has a word above a column of numbers, dates or codes.
    pub fn starts_with_names(&self) -> bool {
        let Some(first) = self.0.first().map(|row| &row.values) else { return false };
        let is_name = |value: &Text| {
            let initial = value.iter().find(|byte| !b" \"'#_@$".contains(byte));
            is_year(value) || initial.is_some_and(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii())
        };
        let names = &first[usize::from(is_index(first))..];
        let names = names.split_last().filter(|(last, _)| last.is_empty()).map_or(names, |(_, rest)| rest);
        if !names.iter().all(is_name) || names.iter().collect::<HashSet<_>>().len() < names.len() {
            return false;
        }
        let witnesses =
            |(column, value): (usize, &Text)| match (Look::of(value), Look::shared_by(self.below(column))) {
                (Look::Word, Some((Look::Number, rows))) => rows,
                // Among few values, one without a digit may be chance.
                (Look::Word | Look::Pattern(_), Some((look, rows)))
                    if look.has_digits() && look != Look::of(value) =>
                {
                    rows / 2
                }
                _ => 0,
            };
        first.iter().enumerate().map(witnesses).sum::<usize>() >= 2
    }

    /// Whether the first row has a number, date or code above others like it, and nothing like names.
    pub fn starts_with_data(&self) -> bool {
        let Some(first) = self.0.first().map(|row| &row.values) else { return false };
        let (mut is_alike, mut numbers) = (false, Vec::new());
        for (column, value) in first.iter().enumerate() {
            let (look, below) = (Look::of(value), Look::shared_by(self.below(column)).map(|(look, _)| look));
            match (&look, &below) {
                (Look::Word, Some(below)) if below.has_digits() => return false,
                _ if is_year(value) && !self.below(column).all(is_year) => {}
                (Look::Number, None) if self.0.len() == 1 => is_alike |= !is_year(value),
                _ => is_alike |= look.has_digits() && below.as_ref() == Some(&look),
            }
            numbers.extend(str::from_utf8(value).ok().and_then(|text| text.parse::<u32>().ok()));
        }
        // Months, or pandas' own names for columns, count up.
        let counts_up =
            numbers.len() >= 3 && numbers.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(1));
        is_alike && !counts_up
    }

    /// A column's values below the first row, in the rows that are as wide and no ruler.
    fn below(&self, column: usize) -> impl Iterator<Item = &[u8]> {
        let first = &self.0[0].values;
        let rows = self.0[1..].iter().map(|row| &row.values);
        let is_ruler = |values: &[Text]| super::looks::is_ruler(values.iter().map(|value| &**value));
        rows.filter(move |values| values.len() == first.len() && *values != first && !is_ruler(values))
            .map(move |values| &*values[column])
    }
}
