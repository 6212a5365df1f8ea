//! The names of partitions, such as `day=2026-01-01/hour=3`, as Hive spells them.

use mrjoin_core::input::DEFAULT_PARTITION;
use percent_encoding::percent_decode_str;

use crate::values::bytes::{protect, restore};

fn escaped(mut text: Vec<u8>) -> String {
    restore(&mut text);
    let code = |byte: &u8| format!("%{byte:02X}");
    let character = |c: char| {
        if c.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(c) { code(&(c as u8)) } else { c.into() }
    };
    text.utf8_chunks()
        .flat_map(|chunk| chunk.valid().chars().map(character).chain(chunk.invalid().iter().map(code)))
        .collect()
}

/// From each column with its value, which is empty for a null.
pub fn partition_name(values: impl IntoIterator<Item = (impl AsRef<str>, Vec<u8>)>) -> String {
    let value = |value: Vec<u8>| if value.is_empty() { DEFAULT_PARTITION.into() } else { escaped(value) };
    values
        .into_iter()
        .map(|(column, own)| format!("{}={}", escaped(column.as_ref().into()), value(own)))
        .collect::<Vec<_>>()
        .join("/")
}

pub fn partition_values(name: &str) -> Vec<String> {
    name.split('/')
        .filter_map(|folder| folder.split_once('='))
        .map(|(_, value)| protect(&Vec::from_iter(percent_decode_str(value))))
        .collect()
}
