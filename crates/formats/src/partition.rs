//! The names of partitions, such as `day=2026-01-01/hour=3`, as Hive spells them, and their values as columns.

use arrow::array::ArrayRef;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::input::DEFAULT_PARTITION;
use mrjoin_core::text::{Shown, Text};
use mrjoin_values::parse::{self, Grammar};
use mrjoin_values::{Strings, chars};
use percent_encoding::percent_decode_str;

use crate::reading::{Field, Reading};

/// Since a slash is escaped, no value leads out of its folder.
fn escaped(text: &[u8]) -> String {
    let mut name = String::new();
    for character in chars::each(text) {
        match str::from_utf8(character) {
            Ok(valid) if !character[0].is_ascii_control() && !"\"#%'*/:=?\\{[]^".contains(valid) => {
                name += valid
            }
            _ => name += &format!("%{:02X}", character[0]),
        }
    }
    name
}

/// From each column with its value, which is empty for a null.
pub fn name(values: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>) -> String {
    let folder = |column: &str, value: &[u8]| {
        let value = if value.is_empty() { DEFAULT_PARTITION.into() } else { escaped(value) };
        format!("{}={value}", escaped(column.as_bytes()))
    };
    Vec::from_iter(values.into_iter().map(|(column, value)| folder(column.as_ref(), value.as_ref())))
        .join("/")
}

/// `None` is the default partition's.
pub fn values(name: &str) -> Vec<Option<Text>> {
    let values = name.split('/').filter_map(|folder| Some(folder.split_once('=')?.1));
    values
        .map(|value| (value != DEFAULT_PARTITION).then(|| Text(percent_decode_str(value).collect())))
        .collect()
}

/// Values of a partition column, in its type. To Hive, the default partition's string is its name and no NULL.
pub fn column(values: &[Option<&[u8]>], field: &Field, reading: &Reading) -> Result<ArrayRef> {
    if field.ty.is_text() {
        let default = reading.dialect.is_hive().then_some(DEFAULT_PARTITION.as_bytes());
        return Ok(Strings::column(
            values.iter().map(|value| Some(chars::fitted(value.or(default)?, &field.ty))),
        ));
    }
    let parsed =
        parse::column(&field.ty, values.len(), |row| values[row], Grammar::Ansi, &reading.dialect.zone);
    if let (Some(&row), false) = (parsed.failed.first(), reading.forgives_bad_values) {
        let value = Shown(values[row].unwrap_or_default());
        bail!(Data, "the partition {} of {}: {value} is no {}", field.name, reading.table, field.ty);
    }
    Ok(parsed.column)
}
