//! The paths of `get_json_object`, such as `$.items[0].sku`.

use mrjoin_values::format;

use super::cursor::{Cursor, is_string, unquoted, write_bare, write_compact};
use crate::failure::Outcome;

pub struct Path(Vec<Step>);

enum Step {
    Key(Vec<u8>),
    Index(usize),
    /// `[*]`.
    Each,
}

/// A text that has been checked. If it is an object, its members are at hand, since several paths often start there.
#[derive(Default)]
pub struct Document<'a> {
    text: &'a [u8],
    members: Vec<(&'a [u8], &'a [u8])>,
    /// Without any, a string is just what stands between its quotes.
    has_escapes: bool,
}

impl<'a> Document<'a> {
    /// As in the engines, whatever follows the first value is passed over.
    pub fn read(&mut self, text: &'a [u8]) -> Outcome<()> {
        let mut cursor = Cursor::new(text);
        self.members.clear();
        self.text = text.trim_ascii_start();
        self.has_escapes = memchr::memchr(b'\\', text).is_some();
        match cursor.peek() {
            Some(b'{') => cursor.members(|key, value| self.members.push((key, value))),
            _ => cursor.value().map(drop),
        }
    }
}

impl Path {
    pub fn of_key(key: &[u8]) -> Path {
        Path(vec![Step::Key(key.into())])
    }

    /// `None` if it is malformed. Both engines then give NULL.
    pub fn parse(path: &[u8]) -> Option<Path> {
        let (mut steps, mut rest) = (Vec::new(), path.strip_prefix(b"$")?);
        while let Some((&first, after)) = rest.split_first() {
            let end = match first {
                b'.' => memchr::memchr2(b'.', b'[', after).unwrap_or(after.len()),
                b'[' => memchr::memchr(b']', after)? + 1,
                _ => return None,
            };
            steps.push(match (first, &after[..end]) {
                (b'.', []) => return None,
                (b'.', key) | (_, [b'\'', key @ .., b'\'', b']']) => Step::Key(key.into()),
                (_, b"*]") => Step::Each,
                (_, index) => Step::Index(str::from_utf8(&index[..end - 1]).ok()?.parse().ok()?),
            });
            rest = &after[end..];
        }
        Some(Path(steps))
    }

    /// Returns whether anything is there. Several values are written as an array.
    pub fn write(&self, document: &Document, is_hive: bool, out: &mut Vec<u8>) -> bool {
        let (start, steps) = match &self.0[..] {
            [Step::Key(key), rest @ ..] if !document.members.is_empty() => {
                (member(document.members.iter().copied(), key, document.has_escapes, is_hive), rest)
            }
            steps => (Cursor::new(document.text).value().ok(), steps),
        };
        let Some(start) = start else { return false };
        if steps.is_empty() && is_string(start) && !document.has_escapes {
            out.extend_from_slice(&start[1..start.len() - 1]);
            return true;
        } else if steps.is_empty() {
            write_bare(start, out);
            return true;
        }
        let mut found = Vec::new();
        follow(start, steps, is_hive, &mut found);
        match found[..] {
            [] => return false,
            [only] if is_hive || !steps.iter().any(|step| matches!(step, Step::Each)) => {
                write_bare(only, out)
            }
            [only] => write_compact(only, out),
            _ => format::enclose(b"[]", b",", found, out, write_compact),
        }
        true
    }
}

/// Of a key that occurs twice, Hive takes the last value and Spark the first.
fn member<'a>(
    members: impl DoubleEndedIterator<Item = (&'a [u8], &'a [u8])>,
    key: &[u8],
    has_escapes: bool,
    is_hive: bool,
) -> Option<&'a [u8]> {
    let is_the_key =
        |own: &[u8]| if has_escapes { *unquoted(own) == *key } else { own[1..own.len() - 1] == *key };
    let mut values = members.filter(|(own, _)| is_the_key(own)).map(|(_, value)| value);
    if is_hive {
        values.next_back().filter(|&value| value != b"null")
    } else {
        values.find(|&value| value != b"null")
    }
}

fn follow<'a>(value: &'a [u8], steps: &[Step], is_hive: bool, found: &mut Vec<&'a [u8]>) {
    let Some((step, rest)) = steps.split_first() else { return found.push(value) };
    let mut cursor = Cursor::new(value);
    let mut index = 0;
    let walked = match (step, value[0]) {
        (Step::Key(key), b'{') => {
            let mut members = Vec::new();
            let walked = cursor.members(|key, value| members.push((key, value)));
            if let Some(value) = member(members.into_iter(), key, true, is_hive) {
                follow(value, rest, is_hive, found);
            }
            walked
        }
        // Hive looks for a key in each element of an array.
        (Step::Key(_), b'[') if is_hive => cursor.elements(|element| follow(element, steps, is_hive, found)),
        (Step::Each, b'[') => cursor.elements(|element| follow(element, rest, is_hive, found)),
        (Step::Index(wanted), b'[') => cursor.elements(|element| {
            if index == *wanted && !(is_hive && element == b"null") {
                follow(element, rest, is_hive, found);
            }
            index += 1;
        }),
        _ => Ok(()),
    };
    walked.expect("the document was checked");
}
