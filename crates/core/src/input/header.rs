//! Whether a table's first row is a header. If that is wrong, names are joined or a row is lost, without error.
//!
//! [`FirstRow`] weighs the evidence for flags and SQL alike. They differ only in what they do when nobody has said:
//! a join by flags asks, and a query goes by the row's looks.

use std::collections::HashSet;

use super::Preview;
use super::looks::{Look, is_year};
use crate::error::{Result, bail};
use crate::plan::TableDef;
use crate::text::{Text, list};

#[derive(Clone, Copy, PartialEq)]
enum FirstRow {
    /// A flag has said of this very table whether it is a header.
    Stated(bool),
    /// The command uses names that it has.
    Named,
    /// It is words above numbers or dates.
    LikeNames,
    /// It is like the rows below it.
    LikeData,
    Unclear,
}

impl FirstRow {
    /// `is_named` says whether the command needs a name that only this row can supply.
    fn of(preview: &Preview, def: &TableDef, given_names: Option<&[Text]>, is_named: bool) -> FirstRow {
        let first = preview.0.first().map_or(&[][..], |row| &row.values);
        let are_given = |names: &[Text]| names.iter().zip(first).all(|(name, value)| name.resembles(value));
        if def.format.header_is_stated {
            FirstRow::Stated(def.format.header)
        } else if is_named || given_names.is_some_and(are_given) {
            FirstRow::Named
        } else if preview.starts_with_names() {
            FirstRow::LikeNames
        } else if preview.starts_with_data() {
            FirstRow::LikeData
        } else {
            FirstRow::Unclear
        }
    }
}

/// For a join by flags, which have taken the first row for a header or not.
pub(super) fn refuse(preview: &Preview, def: &TableDef, has_header: bool) -> Result<()> {
    let Some(first) = preview.0.first() else { return Ok(()) };
    if has_header && def.key_is_default && is_index(&first.values) {
        bail!(
            Usage,
            "the first column has no name, like the row numbers that pandas and R write; name the key with --on"
        );
    }
    let is_named = has_header && first.values.iter().any(|value| def.is_named(value));
    match FirstRow::of(preview, def, def.format.given_names(), is_named) {
        FirstRow::Named | FirstRow::LikeNames if !has_header => refuse_names(preview, def),
        FirstRow::LikeData if def.format.header => {
            let (yes, no) = (def.id.flag("header"), def.id.flag("no-header"));
            let row = shown(preview);
            bail!(
                Data,
                "{row} looks like data, but would be read as a header; use {no}, or {yes} if these are names"
            )
        }
        _ => Ok(()),
    }
}

fn shown(preview: &Preview) -> String {
    format!("line {}, {},", preview.0[0].line, list(&preview.0[0].values))
}

fn refuse_names<T>(preview: &Preview, def: &TableDef) -> Result<T> {
    let yes = def.flag_for_header(&preview.0[0].values, preview.0[0].line);
    let (no, row) = (def.id.flag("no-header"), shown(preview));
    bail!(Data, "{row} looks like a header, but would be read as data; use {yes}, or {no} if it is data")
}

/// What a query shows of one of its tables.
#[derive(Clone, Debug, Default)]
pub struct Uses {
    /// It has a name that only this table's first row can supply.
    pub has_name: bool,
    /// It has a name such as `_c0`.
    pub has_position: bool,
    /// The names that its alias gives the columns.
    pub alias: Vec<Text>,
    /// Its output starts with this row, whether that is a header or not.
    pub is_copied: bool,
}

/// Whether a query's table has a header.
pub fn settle(preview: &Preview, def: &TableDef, uses: &Uses, file: &str) -> Result<bool> {
    let alias = Some(&uses.alias[..]).filter(|names| !names.is_empty());
    let says_none = uses.has_position || alias.is_some();
    match FirstRow::of(preview, def, alias.or(def.format.given_names()), uses.has_name) {
        FirstRow::Stated(has_header) => Ok(has_header),
        // Whether `--header` fits this table is checked as it is read.
        _ if def.format.header => Ok(true),
        _ if preview.0.is_empty() => Ok(false),
        FirstRow::Named => Ok(true),
        FirstRow::LikeNames if says_none || def.format.given_names().is_some() => refuse_names(preview, def),
        FirstRow::LikeData => Ok(false),
        _ if says_none || def.format.given_names().is_some() || !preview.could_start_with_names() => {
            Ok(false)
        }
        FirstRow::Unclear if preview.witnesses(1) == 0 && uses.is_copied => Ok(true),
        FirstRow::Unclear if preview.witnesses(1) == 0 => {
            bail!(
                Data,
                "{} may be a header or data, as all columns are text; say which with --header or --no-header",
                shown(preview)
            )
        }
        FirstRow::LikeNames | FirstRow::Unclear => {
            log::warn!("{file}: reading {} as a header; use --no-header if it is data", shown(preview));
            Ok(true)
        }
    }
}

fn is_index(names: &[Text]) -> bool {
    names.len() > 1 && (names[0].is_empty() || *names[0] == *b"Unnamed: 0")
}

impl Preview {
    /// Whether the first row could be names, and has a word above a column of numbers, dates or codes.
    pub fn starts_with_names(&self) -> bool {
        // Among few values, one without a digit may be chance.
        self.could_start_with_names() && self.witnesses(2) >= 2
    }

    fn could_start_with_names(&self) -> bool {
        let Some(first) = self.0.first().map(|row| &row.values) else { return false };
        let is_name = |value: &Text| {
            let initial = value.iter().find(|byte| !b" \"'#_@$".contains(byte));
            is_year(value) || initial.is_some_and(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii())
        };
        let names = &first[usize::from(is_index(first))..];
        let names = names.split_last().filter(|(last, _)| last.is_empty()).map_or(names, |(_, rest)| rest);
        names.iter().all(is_name) && names.iter().collect::<HashSet<_>>().len() == names.len()
    }

    /// How many numbers stand below a word of the first row. So many dates or codes count as one.
    fn witnesses(&self, codes_for_one: usize) -> usize {
        let below =
            |(column, value): (usize, &Text)| match (Look::of(value), Look::shared_by(self.below(column))) {
                (Look::Word, Some((Look::Number, rows))) => rows,
                (Look::Word | Look::Pattern(_), Some((look, rows)))
                    if look.has_digits()
                        && look != Look::of(value)
                        && (codes_for_one > 1 || Look::of(value) == Look::Word) =>
                {
                    rows / codes_for_one
                }
                _ => 0,
            };
        self.0[0].values.iter().enumerate().map(below).sum()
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
