//! Column lists parse or are refused, and any name can be given in quotes.
#![no_main]

use mrjoin_core::spec::Columns;
use mrjoin_core::spec::columns::{parse_columns, parse_on, parse_select};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    if let Ok(key) = parse_on(text) {
        assert!(!key.left.is_empty() && key.left.len() == key.right.len());
    }
    assert!(parse_select(text).ok().is_none_or(|items| !items.is_empty()));
    assert!(parse_columns(text).ok().is_none_or(|columns| columns.width() > 0));

    let doubled = text.split(|&byte| byte == b'"').collect::<Vec<_>>().join(&b"\"\""[..]);
    assert_eq!(parse_columns(&[b"\"", &doubled[..], b"\""].concat()), Ok(Columns::Names(vec![text.into()])));
});
