//! Matching and replacing, as `java.util.regex` does them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use fancy_regex::{Regex, RegexBuilder};
use memchr::memmem::Finder;
use mrjoin_core::text::Shown;

use super::pattern_syntax::{LINE_ENDS, translate};
use crate::failure::{Fault, Outcome};

/// The place of the whole match, and then of each group that took part.
pub type Match = Vec<Option<Range<usize>>>;

/// Which groups are wanted. A match is found much faster without them.
#[derive(Clone, Copy, PartialEq)]
pub enum Groups {
    None,
    All,
}

pub struct Pattern {
    java: String,
    usual: Regex,
    /// For a text that ends in a line break, before which `$` matches too.
    exact: OnceLock<Regex>,
    plain: Option<Finder<'static>>,
}

fn compile(translated: &str) -> Result<Regex, String> {
    RegexBuilder::new(translated).backtrack_limit(100_000_000).build().map_err(|error| match error {
        fancy_regex::Error::ParseError(_, cause) => cause.to_string().to_lowercase(),
        _ => "it is malformed, too large, or not supported".into(),
    })
}

impl Pattern {
    pub fn new(java: &[u8]) -> Outcome<Pattern> {
        let refused = |cause: String| Fault::Fatal(format!("the pattern {}: {cause}", Shown(java)));
        let java = as_text(java).into_owned();
        let translation = translate(&java, false).map_err(refused)?;
        let plain = translation.plain_text.map(|text| Finder::new(text.as_bytes()).into_owned());
        Ok(Pattern {
            usual: compile(&translation.pattern).map_err(refused)?,
            exact: OnceLock::new(),
            plain,
            java,
        })
    }

    /// The one text that it matches, if there is just one.
    pub fn as_plain_text(&self) -> Option<&[u8]> {
        self.plain.as_ref().map(Finder::needle)
    }

    fn regex_for(&self, text: &str) -> &Regex {
        if !text.ends_with(LINE_ENDS) {
            return &self.usual;
        }
        let exact = || translate(&self.java, true).and_then(|translation| compile(&translation.pattern));
        self.exact.get_or_init(|| exact().expect("it differs from the usual one only at its ends"))
    }

    fn gave_up(&self, _: fancy_regex::Error) -> Fault {
        Fault::Fatal(format!("the pattern {:?} takes too many steps on a value", self.java))
    }

    pub fn is_match(&self, text: &[u8]) -> Outcome<bool> {
        if let Some(plain) = &self.plain {
            return Ok(plain.find(text).is_some());
        }
        let text = as_text(text);
        self.regex_for(&text).is_match(&*text).map_err(|error| self.gave_up(error))
    }

    /// Java also finds an empty match right after another match, which the library's own loop leaves out.
    pub fn matches(&self, bytes: &[u8], most: usize, groups: Groups) -> Outcome<Vec<Match>> {
        if let Some(plain) = &self.plain {
            return Ok(plain
                .find_iter(bytes)
                .take(most)
                .map(|at| vec![Some(at..at + plain.needle().len())])
                .collect());
        }
        let text = as_text(bytes);
        let (regex, mut matches, mut from) = (self.regex_for(&text), Vec::<Match>::new(), 0);
        while from <= text.len() && matches.len() < most {
            let found = match groups {
                Groups::None => {
                    regex.find_from_pos(&*text, from).map(|found| Some(vec![Some(found?.range())]))
                }
                Groups::All => regex
                    .captures_from_pos(&*text, from)
                    .map(|found| Some(found?.iter().map(|group| Some(group?.range())).collect())),
            };
            let Some(found) = found.map_err(|error| self.gave_up(error))? else { break };
            let whole = found[0].clone().expect("a match has a place");
            from = whole.end
                + if whole.is_empty() {
                    text[whole.end..].chars().next().map_or(1, char::len_utf8)
                } else {
                    0
                };
            matches.push(found);
        }
        if text.len() != bytes.len() {
            let stand_ins: Vec<_> = text.match_indices(is_stand_in).map(|(at, _)| at).collect();
            let in_bytes = |at: usize| at - 3 * stand_ins.partition_point(|&start| start < at);
            for range in matches.iter_mut().flatten().flatten() {
                *range = in_bytes(range.start)..in_bytes(range.end).min(bytes.len());
            }
        }
        Ok(matches)
    }
}

/// The last private characters of Unicode stand in for bytes that are not UTF-8, each in four bytes.
const STAND_INS: u32 = 0x10_FE00;

fn is_stand_in(c: char) -> bool {
    (STAND_INS + 0x80..STAND_INS + 0x100).contains(&(c as u32))
}

fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
        return text.into();
    }
    let stand_in = |byte: &u8| char::from_u32(STAND_INS + u32::from(*byte));
    let mut text = String::new();
    for character in mrjoin_values::chars::each(bytes) {
        match str::from_utf8(character) {
            Ok(valid) if !valid.contains(is_stand_in) => text += valid,
            _ => text.extend(character.iter().filter_map(stand_in)),
        }
    }
    text.into()
}

/// What a match is replaced by.
pub struct Replacement(Vec<Piece>);

enum Piece {
    Byte(u8),
    /// All digits after a `$`. As many of them are the group's number as give one that exists.
    Numbered(Vec<u8>),
    Named(String),
}

impl Replacement {
    pub fn new(java: &[u8]) -> Outcome<Replacement> {
        let (mut pieces, mut bytes) = (Vec::new(), java.iter().copied().peekable());
        while let Some(byte) = bytes.next() {
            let piece = match byte {
                b'\\' => bytes.next().map(Piece::Byte),
                b'$' if bytes.next_if_eq(&b'{').is_some() => Some(Piece::Named(
                    bytes.by_ref().take_while(|&byte| byte != b'}').map(char::from).collect(),
                )),
                b'$' => Some(Vec::from_iter(std::iter::from_fn(|| bytes.next_if(u8::is_ascii_digit))))
                    .filter(|digits| !digits.is_empty())
                    .map(Piece::Numbered),
                plain => Some(Piece::Byte(plain)),
            };
            let malformed = || {
                Fault::Fatal(format!(
                    "in the replacement {}, $ must have a group after it, and \\ a character",
                    Shown(java)
                ))
            };
            pieces.push(piece.ok_or_else(malformed)?);
        }
        Ok(Replacement(pieces))
    }

    pub fn groups(&self) -> Groups {
        if self.0.iter().all(|piece| matches!(piece, Piece::Byte(_))) { Groups::None } else { Groups::All }
    }

    pub fn write(&self, pattern: &Pattern, found: &Match, text: &[u8], out: &mut Vec<u8>) -> Outcome<()> {
        for piece in &self.0 {
            let (group, rest) = match piece {
                Piece::Byte(byte) => {
                    out.push(*byte);
                    continue;
                }
                Piece::Named(name) => {
                    (pattern.usual.capture_names().position(|own| own == Some(name)), &[][..])
                }
                Piece::Numbered(digits) => {
                    let number = |length: usize| {
                        str::from_utf8(&digits[..length])
                            .ok()?
                            .parse()
                            .ok()
                            .filter(|&number| number < found.len())
                    };
                    let length = (1..=digits.len()).take_while(|&length| number(length).is_some()).count();
                    (number(length), &digits[length..])
                }
            };
            let group = group
                .ok_or_else(|| Fault::Fatal("the replacement names a group that the pattern lacks".into()))?;
            out.extend_from_slice(found[group].clone().map_or(&[], |range| &text[range]));
            out.extend_from_slice(rest);
        }
        Ok(())
    }
}
