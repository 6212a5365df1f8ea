//! LIKE, and Java's regular expressions.

use arrow::array::ArrayRef;
use memchr::memmem::Finder;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::rows::MAX_ROW;
use mrjoin_core::text::Shown;
use mrjoin_values::chars;

use super::Param::{Boolean, Int, Or, Text, Texts};
use super::definition::{Function, kernel, rewrite};
use super::text::{pieces, too_long};
use crate::failure::{Fault, Outcome};
use crate::java::{Groups, Pattern, Replacement};
use crate::kernels::{Input, Parts};

pub static FUNCTIONS: &[Function] = &[
    kernel("like", &[Text, Text, Or(&Text, "\\")], Boolean, like),
    rewrite("ilike", &[Text, Text, Or(&Text, "\\")], |typer, args| {
        typer.call("like", args.into_iter().map(|arg| typer.call("lower", vec![arg])).collect::<Result<_>>()?)
    }),
    kernel("rlike regexp regexp_like", &[Text, Text], Boolean, |input| {
        let patterns = input.prepare(1, Pattern::new)?;
        // In Hive an empty pattern matches nothing.
        input.map(|text: &[u8], pattern: &[u8]| match pattern {
            [] => Ok(!input.is_hive()),
            _ => patterns.with(pattern, |pattern| pattern.is_match(text)),
        })
    }),
    kernel("regexp_extract", &[Text, Text, Or(&Int, "1")], Text, |input| {
        let patterns = input.prepare(1, Pattern::new)?;
        input.map(|text, pattern, group| {
            let found = patterns.with(pattern, |pattern| extract(pattern, text, group, 1))?;
            Ok(found.first().map_or(Some(&b""[..]), |group| group.or((!input.is_hive()).then_some(b""))))
        })
    }),
    kernel("regexp_extract_all", &[Text, Text, Or(&Int, "1")], Texts, |input| {
        let patterns = input.prepare(1, Pattern::new)?;
        input.map(|text, pattern, group| {
            let found = patterns.with(pattern, |pattern| extract(pattern, text, group, usize::MAX))?;
            Ok(Parts(found.into_iter().map(Option::unwrap_or_default).collect()))
        })
    }),
    kernel("regexp_replace", &[Text, Text, Text], Text, regexp_replace),
    kernel("split", &[Text, Text, Or(&Int, "-1")], Texts, |input| {
        let patterns = input.prepare(1, Pattern::new)?;
        input.map(|text, pattern: &[u8], limit: i32| {
            let mut parts = patterns.with(pattern, |pattern| {
                split(pattern, text, usize::try_from(limit - 1).unwrap_or(usize::MAX))
            })?;
            // Between characters, Spark leaves out the empty string that Java finds after the last.
            parts
                .pop_if(|last| pattern.is_empty() && last.is_empty() && !text.is_empty() && !input.is_hive());
            Ok(Parts(parts))
        })
    }),
];

/// A pattern's stretches between its `%`s.
struct Like(Vec<Stretch>);

enum Stretch {
    Plain(Box<Finder<'static>>),
    /// `None` is `_`.
    Characters(Vec<Option<Vec<u8>>>),
}

impl Like {
    fn new(pattern: &[u8], escape: &[u8], is_hive: bool) -> Outcome<Like> {
        let mut stretches = vec![Vec::new()];
        let mut characters = chars::each(pattern).peekable();
        while let Some(character) = characters.next() {
            let is_escapable = |next: &&[u8]| matches!(*next, b"%" | b"_") || (*next == escape && !is_hive);
            let wanted = match character {
                _ if character == escape => match characters.next_if(is_escapable) {
                    Some(plain) => Some(plain),
                    None if is_hive => Some(character),
                    None => {
                        return Err(Fault::Fatal(format!(
                            "in {}, the escape is not before %, _ or itself",
                            Shown(pattern)
                        )));
                    }
                },
                b"%" => {
                    stretches.push(Vec::new());
                    continue;
                }
                b"_" => None,
                plain => Some(plain),
            };
            stretches.last_mut().expect("there is one").push(wanted.map(<[u8]>::to_vec));
        }
        let stretch =
            |characters: Vec<Option<Vec<u8>>>| match characters.iter().cloned().collect::<Option<Vec<_>>>() {
                Some(plain) => Stretch::Plain(Box::new(Finder::new(&plain.concat()).into_owned())),
                None => Stretch::Characters(characters),
            };
        Ok(Like(stretches.into_iter().map(stretch).collect()))
    }

    #[inline]
    fn matches(&self, text: &[u8]) -> bool {
        let Some(mut rest) = self.0[0].after_start(text) else { return false };
        let Some((last, middle)) = self.0[1..].split_last() else { return rest.is_empty() };
        for stretch in middle {
            match stretch.after_first(rest) {
                Some(after) => rest = after,
                None => return false,
            }
        }
        match last {
            Stretch::Plain(plain) => plain.needle().is_empty() || rest.ends_with(plain.needle()),
            Stretch::Characters(wanted) => {
                let start = chars::offset(rest, chars::count(rest).saturating_sub(wanted.len()));
                last.after_start(&rest[start..]).is_some()
            }
        }
    }
}

impl Stretch {
    /// The rest of a text that starts with it.
    #[inline]
    fn after_start<'t>(&self, text: &'t [u8]) -> Option<&'t [u8]> {
        match self {
            Stretch::Plain(plain) if plain.needle().is_empty() => Some(text),
            Stretch::Plain(plain) => text.strip_prefix(plain.needle()),
            Stretch::Characters(wanted) => wanted.iter().try_fold(text, |rest, wanted| match wanted {
                Some(character) => rest.strip_prefix(&character[..]),
                None => rest.get(chars::offset(rest, 1).max(1)..),
            }),
        }
    }

    /// What follows its first occurrence.
    #[inline]
    fn after_first<'t>(&self, mut text: &'t [u8]) -> Option<&'t [u8]> {
        if let Stretch::Plain(plain) = self {
            return plain.find(text).map(|at| &text[at + plain.needle().len()..]);
        }
        loop {
            match self.after_start(text) {
                Some(rest) => return Some(rest),
                None => text = text.get(chars::offset(text, 1).max(1)..)?,
            }
        }
    }
}

fn like(input: &Input) -> Result<ArrayRef> {
    let escape: &[u8] = if input.args[2].is_constant { input.arg(2)(0) } else { b"" };
    if chars::count(escape) != 1 {
        bail!(Usage, "the ESCAPE of LIKE must be one character");
    }
    let patterns = input.prepare(1, |pattern| Like::new(pattern, escape, input.is_hive()))?;
    let (text, pattern) = (input.arg::<&[u8]>(0), input.arg::<&[u8]>(1));
    input.each(|row| patterns.with(pattern(row), |like| Ok(like.matches(text(row)))))
}

/// One group of each of the first matches.
fn extract<'t>(pattern: &Pattern, text: &'t [u8], group: i32, most: usize) -> Outcome<Vec<Option<&'t [u8]>>> {
    let matches = pattern.matches(text, most, if group == 0 { Groups::None } else { Groups::All })?;
    let part =
        |found: &crate::java::Match| match usize::try_from(group).ok().and_then(|group| found.get(group)) {
            Some(range) => Ok(range.clone().map(|range| &text[range])),
            None => Err(Fault::Fatal(format!("the pattern has no group {group}"))),
        };
    matches.iter().map(part).collect()
}

fn regexp_replace(input: &Input) -> Result<ArrayRef> {
    let (patterns, replacements) = (input.prepare(1, Pattern::new)?, input.prepare(2, Replacement::new)?);
    let [text, pattern, replacement] = [0, 1, 2].map(|index| input.arg::<&[u8]>(index));
    let replace = |pattern: &Pattern, replacement: &Replacement, text: &[u8], out: &mut Vec<u8>| {
        let mut copied = 0;
        for found in pattern.matches(text, usize::MAX, replacement.groups())? {
            let whole = found[0].clone().expect("a match has a place");
            out.extend_from_slice(&text[copied..whole.start]);
            replacement.write(pattern, &found, text, out)?;
            copied = whole.end;
            if out.len() > MAX_ROW {
                return Err(too_long());
            }
        }
        out.extend_from_slice(&text[copied..]);
        Ok(true)
    };
    input.write(|row, out| {
        patterns.with(pattern(row), |pattern| {
            replacements.with(replacement(row), |replacement| replace(pattern, replacement, text(row), out))
        })
    })
}

/// As in Java, an empty match at the start cuts nothing off.
pub(super) fn split<'t>(pattern: &Pattern, text: &'t [u8], most_cuts: usize) -> Outcome<Vec<&'t [u8]>> {
    if let (Some(delimiter), usize::MAX) = (pattern.as_plain_text(), most_cuts) {
        return Ok(pieces(text, delimiter));
    }
    let (mut parts, mut start) = (Vec::new(), 0);
    let matches = pattern.matches(text, most_cuts.saturating_add(1), Groups::None)?;
    for whole in
        matches.iter().filter_map(|found| found[0].clone()).filter(|whole| whole.end > 0).take(most_cuts)
    {
        parts.push(&text[start..whole.start]);
        start = whole.end;
    }
    parts.push(&text[start..]);
    Ok(parts)
}
