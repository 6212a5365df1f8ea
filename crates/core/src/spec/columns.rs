//! The one grammar of column lists, behind `--on`, `--select` and `--columns`.
//!
//! A list is items between commas. An item is a number from 1, a range such as `3-5`, or a name. A name in
//! double quotes, where `""` is a quote, is always a name.

use std::fmt;
use std::os::unix::ffi::OsStrExt;

use clap::builder::{OsStringValueParser, TypedValueParser};
use serde::{Deserialize, Serialize};

use super::Columns;
use crate::rows::MAX_COLUMNS;
use crate::side::{Side, Sides};
use crate::text::{Shown, Text, count};

type Parsed<T> = Result<T, String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Column {
    /// Counted from 1.
    Number(usize),
    Name(Text),
}

impl Column {
    pub fn name(&self) -> Option<&Text> {
        match self {
            Column::Name(name) => Some(name),
            Column::Number(_) => None,
        }
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Column::Number(number) => number.fmt(f),
            Column::Name(name) => name.fmt(f),
        }
    }
}

/// An item of `--select`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Selected {
    Qualified(Side, Vec<Column>),
    Bare(Text),
}

/// A clap parser for text in any encoding.
pub(super) fn parsing_bytes<T: Clone + Send + Sync + 'static>(
    parse: fn(&[u8]) -> Parsed<T>,
) -> impl TypedValueParser<Value = T> {
    OsStringValueParser::new().try_map(move |text| parse(text.as_bytes()))
}

pub fn parse_on(text: &[u8]) -> Parsed<Sides<Vec<Column>>> {
    let (left, right) = match split(text, b'=')[..] {
        [both] => (parse_list(both)?, parse_list(both)?),
        [left, right] => (parse_list(left)?, parse_list(right)?),
        _ => return Err("expected one `=`; a composite key is written 1,2=3,4".into()),
    };
    if left.len() != right.len() {
        return Err(format!(
            "the left key has {} and the right key {}",
            count(left.len(), "column"),
            right.len()
        ));
    }
    Ok(Sides { left, right })
}

pub fn parse_select(text: &[u8]) -> Parsed<Vec<Selected>> {
    let mut width = 0;
    let parse = |item: &[u8]| {
        let qualified =
            |side: Side| Some((side, item.trim_ascii_start().strip_prefix(format!("{side}.").as_bytes())?));
        let (side, rest) = Side::BOTH.into_iter().find_map(qualified).unzip();
        let columns = parse_item(rest.unwrap_or(item))?;
        width += columns.len();
        check_width(width)?;
        match (side, &columns[0]) {
            (Some(side), _) => Ok(Selected::Qualified(side, columns)),
            (None, Column::Name(name)) => Ok(Selected::Bare(name.clone())),
            (None, number) => Err(format!("say whose column it is: left.{number} or right.{number}")),
        }
    };
    split(text, b',').into_iter().map(parse).collect()
}

pub fn parse_columns(text: &[u8]) -> Parsed<Columns> {
    match &parse_list(text)?[..] {
        [Column::Number(width)] => Ok(Columns::Count(*width)),
        columns => match columns.iter().map(|column| column.name().cloned()).collect() {
            Some(names) => Ok(Columns::Names(names)),
            None => {
                Err("expected one number, or names; a name that is all digits goes in double quotes".into())
            }
        },
    }
}

fn parse_list(text: &[u8]) -> Parsed<Vec<Column>> {
    let mut columns = Vec::new();
    for item in split(text, b',') {
        columns.extend(parse_item(item)?);
        check_width(columns.len())?;
    }
    Ok(columns)
}

/// The columns of one item: at least one.
fn parse_item(item: &[u8]) -> Parsed<Vec<Column>> {
    match item.trim_ascii() {
        [] => Err("a column is missing from the list".into()),
        [b'"', quoted @ .., b'"'] => {
            let mut name = quoted.to_vec();
            let mut doubled = false;
            name.retain(|&byte| {
                doubled = byte == b'"' && !doubled;
                byte != b'"' || doubled
            });
            Ok(vec![Column::Name(Text(name))])
        }
        [b'"', ..] => Err(format!("the quote in {} does not close at the end of the name", Shown(item))),
        trimmed => {
            let ends: Vec<_> = trimmed.split(|&byte| byte == b'-').collect();
            if ends.len() > 2 || !ends.iter().all(|end| !end.is_empty() && end.iter().all(u8::is_ascii_digit))
            {
                return Ok(vec![Column::Name(item.into())]);
            }
            let (first, last) = (parse_number(ends[0])?, parse_number(ends[ends.len() - 1])?);
            let mut range: Vec<_> = (first.min(last)..=first.max(last)).map(Column::Number).collect();
            if first > last {
                range.reverse();
            }
            Ok(range)
        }
    }
}

fn parse_number(digits: &[u8]) -> Parsed<usize> {
    match String::from_utf8_lossy(digits).parse().unwrap_or(usize::MAX) {
        0 => Err("columns are counted from 1".into()),
        number => check_width(number).map(|()| number),
    }
}

fn check_width(width: usize) -> Parsed<()> {
    if width > MAX_COLUMNS { Err(format!("the limit is {MAX_COLUMNS} columns")) } else { Ok(()) }
}

/// Splits at each `separator` outside quotes.
fn split(text: &[u8], separator: u8) -> Vec<&[u8]> {
    let mut quoted = false;
    let is_separator = |&byte: &u8| {
        quoted ^= byte == b'"';
        byte == separator && !quoted
    };
    text.split(is_separator).collect()
}

/// Makes one item of neighbours from one table, which are then stored and copied as one piece.
pub fn merge_neighbours(mut items: Vec<Selected>) -> Vec<Selected> {
    items.dedup_by(|next, last| match (last, next) {
        (Selected::Qualified(side, columns), Selected::Qualified(other, more)) if side == other => {
            columns.append(more);
            true
        }
        _ => false,
    });
    items
}
