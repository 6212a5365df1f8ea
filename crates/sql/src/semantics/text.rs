//! Functions of text. Positions count characters, from 1.

use std::cell::RefCell;

use datafusion::arrow::datatypes::DataType::{Boolean, Int32};
use datafusion::functions::{crypto, string, unicode};
use mrjoin_core::error::{Result, bail, error};
use mrjoin_core::join::key::KeyMaker;
use mrjoin_core::rows::MAX_ROW;
use mrjoin_core::spec::Ignore;
use regex::Regex;

use super::function::Param::{Long, Text};
use super::function::{Body, Function, Gives, Takes, function};
use super::rows::{Row, Value, long, text};
use crate::values::TEXT;

pub static FUNCTIONS: &[Function] = &[
    function(
        "length char_length character_length",
        &[Text],
        1,
        Int32,
        Body::Library(unicode::character_length),
    ),
    function("lower lcase", &[Text], 1, TEXT, Body::Library(string::lower)),
    function("upper ucase", &[Text], 1, TEXT, Body::Library(string::upper)),
    function("reverse", &[Text], 1, TEXT, Body::Library(unicode::reverse)),
    function("ascii", &[Text], 1, Int32, Body::Library(string::ascii)),
    function("instr", &[Text, Text], 2, Int32, Body::Library(unicode::strpos)),
    function("startswith", &[Text, Text], 2, Boolean, Body::Library(string::starts_with)),
    function("endswith", &[Text, Text], 2, Boolean, Body::Library(string::ends_with)),
    function("contains", &[Text, Text], 2, Boolean, Body::Library(string::contains)),
    function("translate", &[Text, Text, Text], 3, TEXT, Body::Library(unicode::translate)),
    function("levenshtein", &[Text, Text], 2, Int32, Body::Library(string::levenshtein)),
    function("md5", &[Text], 1, TEXT, Body::Library(crypto::md5)),
    function("btrim", &[Text, Text], 1, TEXT, Body::Library(string::btrim)),
    function("$ltrim", &[Text, Text], 1, TEXT, Body::Library(string::ltrim)),
    function("$rtrim", &[Text, Text], 1, TEXT, Body::Library(string::rtrim)),
    function("ltrim", &[Text], 1, TEXT, Body::Library(string::ltrim)),
    function("rtrim", &[Text], 1, TEXT, Body::Library(string::rtrim)),
    Function {
        names: "concat",
        takes: Takes::Many(Text, 1),
        gives: Gives::Type(TEXT),
        body: Body::Row(|row| text((0..row.len()).map(|index| row.text(index)).collect::<String>())),
    },
    Function {
        names: "concat_ws",
        takes: Takes::Many(Text, 2),
        gives: Gives::Type(TEXT),
        body: Body::RowWithNulls(concat_ws),
    },
    function(
        "substr substring",
        &[Text, Long, Long],
        2,
        TEXT,
        Body::Row(|row| text(substring(row.text(0), row.long(1), row.long_or(2, i32::MAX.into())))),
    ),
    function("left", &[Text, Long], 2, TEXT, Body::Row(|row| text(substring(row.text(0), 1, row.long(1))))),
    function(
        "right",
        &[Text, Long],
        2,
        TEXT,
        Body::Row(|row| {
            text(if row.long(1) > 0 { substring(row.text(0), -row.long(1), i32::MAX.into()) } else { "" })
        }),
    ),
    function("locate", &[Text, Text, Long], 2, Int32, Body::Row(locate)),
    function(
        "lpad",
        &[Text, Long, Text],
        2,
        TEXT,
        Body::Row(|row| padding(row).and_then(|(kept, padding)| text(padding + kept))),
    ),
    function(
        "rpad",
        &[Text, Long, Text],
        2,
        TEXT,
        Body::Row(|row| padding(row).and_then(|(kept, padding)| text(format!("{kept}{padding}")))),
    ),
    function(
        "repeat",
        &[Text, Long],
        2,
        TEXT,
        Body::Row(|row| text(row.text(0).repeat(within_limit(row.long(1), row.text(0).len())?))),
    ),
    function(
        "replace",
        &[Text, Text, Text],
        2,
        TEXT,
        Body::Row(|row| match row.text(1) {
            "" => text(row.text(0)),
            old => text(row.text(0).replace(old, row.text_or(2, ""))),
        }),
    ),
    function("initcap", &[Text], 1, TEXT, Body::Row(initcap)),
    function("split_part", &[Text, Text, Long], 3, TEXT, Body::Row(split_part)),
    function("substring_index", &[Text, Text, Long], 3, TEXT, Body::Row(substring_index)),
    function(
        "regexp_like rlike",
        &[Text, Text],
        2,
        Boolean,
        Body::Row(|row| with_regex(row.text(1), |regex| long(regex.is_match(row.text(0))))),
    ),
    function("regexp_extract", &[Text, Text, Long], 2, TEXT, Body::Row(regexp_extract)),
    function("regexp_replace", &[Text, Text, Text], 3, TEXT, Body::Row(regexp_replace)),
    function("$split", &[Text, Text, Long], 3, TEXT, Body::Row(split)),
    function("$loosely", &[Text, Long], 2, TEXT, Body::Row(loosely)),
];

fn concat_ws<'a>(row: &Row<'a>) -> Result<Value<'a>> {
    let parts = (1..row.len()).filter(|&index| !row.is_null(index)).map(|index| row.text(index));
    if row.is_null(0) { Ok(Value::Null) } else { text(parts.collect::<Vec<_>>().join(row.text(0))) }
}

/// A negative position counts from the end.
fn substring(whole: &str, position: i64, length: i64) -> &str {
    let start = if position < 0 { whole.chars().count() as i64 + position } else { (position - 1).max(0) };
    let offset =
        |chars: i64| whole.char_indices().nth(chars.max(0) as usize).map_or(whole.len(), |(at, _)| at);
    if length > 0 { &whole[offset(start)..offset(start.saturating_add(length))] } else { "" }
}

fn locate<'a>(row: &Row<'a>) -> Result<Value<'a>> {
    let (wanted, from) = (row.text(0), row.long_or(2, 1));
    let rest = substring(row.text(1), from, i64::MAX);
    long(match rest.find(wanted) {
        _ if from < 1 => 0,
        _ if wanted.is_empty() => 1,
        found => found.map_or(0, |at| from + rest[..at].chars().count() as i64),
    })
}

fn within_limit(times: i64, length: usize) -> Result<usize> {
    let times = times.max(0) as usize;
    if times.saturating_mul(length) > MAX_ROW {
        bail!(Data, "the result would be longer than a row may be");
    }
    Ok(times)
}

fn padding<'a>(row: &Row<'a>) -> Result<(&'a str, String)> {
    let kept = substring(row.text(0), 1, row.long(1));
    let missing = within_limit(row.long(1), 1)? - kept.chars().count();
    Ok((kept, row.text_or(2, " ").chars().cycle().take(missing).collect()))
}

fn initcap<'a>(row: &Row<'a>) -> Result<Value<'a>> {
    let lower = row.text(0).to_lowercase();
    let capitalised = |word: &str| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    text(lower.split(' ').map(capitalised).collect::<Vec<_>>().join(" "))
}

fn split_part<'a>(row: &Row<'a>) -> Result<Value<'a>> {
    let parts: Vec<_> =
        if row.text(1).is_empty() { vec![row.text(0)] } else { row.text(0).split(row.text(1)).collect() };
    let index = match row.long(2) {
        0 => bail!(Data, "parts are counted from 1"),
        number @ 1.. => number - 1,
        number => parts.len() as i64 + number,
    };
    text(usize::try_from(index).ok().and_then(|index| parts.get(index).copied()).unwrap_or(""))
}

fn substring_index<'a>(row: &Row<'a>) -> Result<Value<'a>> {
    let (whole, delimiter, count) = (row.text(0), row.text(1), row.long(2));
    // Occurrences may overlap.
    let mut starts = whole.char_indices().map(|(at, _)| at).filter(|&at| whole[at..].starts_with(delimiter));
    text(match count {
        _ if count == 0 || delimiter.is_empty() => "",
        1.. => starts.nth(count as usize - 1).map_or(whole, |at| &whole[..at]),
        _ => starts
            .nth_back(count.unsigned_abs() as usize - 1)
            .map_or(whole, |at| &whole[at + delimiter.len()..]),
    })
}

/// In Java the classes `\d`, `\s` and `\w` are ASCII's.
fn with_regex<T>(java: &str, apply: impl FnOnce(&Regex) -> Result<T>) -> Result<T> {
    thread_local!(static LATEST: RefCell<Option<(String, Regex)>> = const { RefCell::new(None) });
    let compile = || {
        let (mut pattern, mut chars) = (String::new(), java.chars());
        while let Some(c) = chars.next() {
            match (c, if c == '\\' { chars.next() } else { None }) {
                (_, Some(class @ ('d' | 'D' | 's' | 'S' | 'w' | 'W'))) => {
                    let name =
                        ["digit", "space", "word"]["dsw".find(class.to_ascii_lowercase()).unwrap_or(0)];
                    pattern += &format!("[[:{}{name}:]]", if class.is_ascii_uppercase() { "^" } else { "" });
                }
                (_, Some(plain @ ('<' | '>'))) => pattern.push(plain),
                (c, escaped) => pattern.extend([c].into_iter().chain(escaped)),
            }
        }
        Regex::new(&pattern).map_err(|cause| {
            error!(Data, "the pattern {java:?}: {}", cause.to_string().lines().last().unwrap_or(""))
        })
    };
    LATEST.with_borrow_mut(|latest| match latest.take().filter(|(known, _)| known == java) {
        Some(known) => apply(&latest.insert(known).1),
        None => apply(&latest.insert((java.into(), compile()?)).1),
    })
}

fn regexp_extract<'a>(row: &Row<'a>) -> Result<Value<'a>> {
    with_regex(row.text(1), |regex| match (regex.captures(row.text(0)), usize::try_from(row.long_or(2, 1))) {
        (None, _) => text(""),
        (Some(groups), Ok(index)) if index < groups.len() => {
            text(groups.get(index).map_or("", |group| group.as_str()))
        }
        _ => bail!(Data, "the pattern has no group {}", row.long_or(2, 1)),
    })
}

fn regexp_replace<'a>(row: &Row<'a>) -> Result<Value<'a>> {
    let (mut replacement, mut chars) = (String::new(), row.text(2).chars());
    while let Some(c) = chars.next() {
        match (c, if matches!(c, '\\' | '$') { chars.next() } else { None }) {
            ('\\', Some('$')) => replacement += "$$",
            ('\\', Some(plain)) => replacement.push(plain),
            ('$', Some(group @ '0'..='9')) => replacement += &format!("${{{group}}}"),
            ('\\' | '$', _) => {
                bail!(Data, "in the replacement, $ must have a group's number after it, and \\ a character")
            }
            _ => replacement.push(c),
        }
    }
    with_regex(row.text(1), |regex| {
        // Java also matches nothing right after a match, which the library's own loop leaves out.
        let (whole, mut replaced, mut copied, mut from) = (row.text(0), String::new(), 0, 0);
        while let Some(groups) = (from <= whole.len()).then(|| regex.captures_at(whole, from)).flatten() {
            let found = groups.get_match();
            replaced += &whole[copied..found.start()];
            groups.expand(&replacement, &mut replaced);
            copied = found.end();
            from = copied
                + if found.is_empty() { whole[copied..].chars().next().map_or(1, char::len_utf8) } else { 0 };
        }
        text(replaced + &whole[copied..])
    })
}

/// `split(text, pattern)[index]`.
fn split<'a>(row: &Row<'a>) -> Result<Value<'a>> {
    let (whole, index) = (row.text(0), usize::try_from(row.long(2)).unwrap_or(usize::MAX));
    let part = match row.text(1) {
        "" if !whole.is_empty() => {
            whole.char_indices().nth(index).map(|(at, c)| &whole[at..at + c.len_utf8()])
        }
        pattern => with_regex(pattern, |regex| Ok(regex.split(whole).nth(index)))?,
    };
    text(part.ok_or_else(|| {
        error!(Data, "{whole:?} has no part {}; split_part gives an empty string there", row.long(2))
    })?)
}

/// A key as `--ignore` compares it. The second argument has a bit for each thing to ignore.
fn loosely<'a>(row: &Row<'a>) -> Result<Value<'a>> {
    let all = [Ignore::Case, Ignore::Spaces, Ignore::Zeros].into_iter();
    let ignore: Vec<_> = all.filter(|&what| row.long(1) >> what as u8 & 1 == 1).collect();
    match KeyMaker::new(&[], &ignore).normalise(row.text(0).as_bytes()) {
        mrjoin_core::join::key::NULL => Ok(Value::Null),
        key => text(String::from_utf8_lossy(key).into_owned()),
    }
}
