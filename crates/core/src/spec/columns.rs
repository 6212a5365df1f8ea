//! The one grammar of column lists, behind `--on`, `--select` and `--columns`.
//!
//! A list is items between commas. An item is a number from 1, a range such as `3-5`, or a name. A name in
//! double quotes, where `""` is a quote, is always a name. `--select` also has `left.*`, `left.3-` and `ITEM as NAME`.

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
    /// A table's columns from this one to its last.
    Onward {
        side: Side,
        first: usize,
    },
    Renamed {
        source: Box<Selected>,
        name: Text,
    },
}

impl Selected {
    /// `a as b` could also be the name of one column.
    pub fn as_one_name(&self) -> Option<Text> {
        let Selected::Renamed { source, name } = self else { return None };
        let old = match &**source {
            Selected::Qualified(_, columns) => columns[0].name()?,
            Selected::Bare(old) => old,
            _ => return None,
        };
        Some(Text([old, &b" as "[..], name].concat()))
    }

    /// The item without its new name.
    pub fn source(&self) -> &Selected {
        match self {
            Selected::Renamed { source, .. } => source,
            other => other,
        }
    }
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
        let (source, name) = split_at_as(item);
        let source = parse_source(source)?;
        width += if let Selected::Qualified(_, columns) = &source { columns.len() } else { 1 };
        check_width(width)?;
        match name.map(parse_item).transpose()?.as_deref() {
            None => Ok(source),
            Some([Column::Name(name)]) => Ok(Selected::Renamed { source: source.into(), name: name.clone() }),
            Some(_) => Err("a new name that is all digits goes in double quotes".into()),
        }
    };
    split(text, b',').into_iter().map(parse).collect()
}

fn parse_source(item: &[u8]) -> Parsed<Selected> {
    let qualified =
        |side: Side| Some((side, item.trim_ascii_start().strip_prefix(format!("{side}.").as_bytes())?));
    let (side, rest) = Side::BOTH.into_iter().find_map(qualified).unzip();
    let text = rest.unwrap_or(item);
    let onward = match text.trim_ascii() {
        b"*" => Some(1),
        [digits @ .., b'-'] if is_number(digits) => Some(parse_number(digits)?),
        _ => None,
    };
    let columns = parse_item(text)?;
    match (side, onward, &columns[0]) {
        (Some(side), Some(first), _) => Ok(Selected::Onward { side, first }),
        (Some(side), None, _) => Ok(Selected::Qualified(side, columns)),
        (None, None, Column::Name(name)) => Ok(Selected::Bare(name.clone())),
        (None, ..) => {
            Err(format!("say whose it is: left.{0} or right.{0}", text.trim_ascii().escape_ascii()))
        }
    }
}

/// Splits at the last word `as` outside quotes that has words on both sides.
fn split_at_as(item: &[u8]) -> (&[u8], Option<&[u8]>) {
    let words = split(item.trim_ascii(), b' ');
    match (1..words.len() - 1).rfind(|&index| words[index].eq_ignore_ascii_case(b"as")) {
        Some(index) => {
            let (source, rest) =
                item.trim_ascii().split_at(words[..index].iter().map(|word| word.len() + 1).sum());
            (source.trim_ascii(), Some(rest["as".len()..].trim_ascii()))
        }
        None => (item, None),
    }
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
            if ends.len() > 2 || !ends.iter().all(|end| is_number(end)) {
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

fn is_number(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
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
