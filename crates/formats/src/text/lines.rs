//! Cuts a line into values, as those of Hive's SerDes do whose rules are not CSV's.

use mrjoin_core::error::{Result, bail};
use mrjoin_expr::{Groups, Pattern};

use crate::layout::{Syntax, TextLayout};

pub enum Cutter {
    Escaped { delimiter: u8, escape: u8 },
    OpenCsv { delimiter: u8, quote: u8, escape: u8 },
    Pattern(Box<Pattern>),
    Whole { skips_blank_lines: bool },
}

impl Cutter {
    /// `None` where the core's scanner does the work.
    pub fn of(layout: &TextLayout) -> Result<Option<Cutter>> {
        let delimiter = layout.schema.format.delimiter.bytes()[0];
        Ok(Some(match layout.syntax {
            Syntax::Delimited => return Ok(None),
            Syntax::Escaped(escape) => Cutter::Escaped { delimiter, escape },
            Syntax::OpenCsv { quote, escape } => Cutter::OpenCsv { delimiter, quote, escape },
            Syntax::Pattern(ref pattern) => {
                Cutter::Pattern(Box::new(Pattern::new(format!(r"\A(?:{pattern})\z").as_bytes())?))
            }
            Syntax::Json { .. } => Cutter::Whole { skips_blank_lines: true },
            Syntax::Lines => Cutter::Whole { skips_blank_lines: false },
        }))
    }

    pub fn skips(&self, line: &[u8]) -> bool {
        matches!(self, Cutter::Whole { skips_blank_lines: true }) && line.trim_ascii().is_empty()
    }

    pub fn has_columns(&self) -> bool {
        !matches!(self, Cutter::Whole { .. })
    }

    /// Gives the end of each value, with one byte between it and the next. The values are in the line, or if this
    /// returns true, in what it added to `rewritten`.
    pub fn cut(&self, line: &[u8], ends: &mut Vec<usize>, rewritten: &mut Vec<u8>) -> Result<bool> {
        let start = rewritten.len();
        let mut end_value = |rewritten: &mut Vec<u8>| {
            ends.push(rewritten.len() - start);
            rewritten.push(0);
        };
        match *self {
            Cutter::Whole { .. } => ends.push(line.len()),
            Cutter::Escaped { delimiter, escape } => {
                ends.extend(unescaped(line, delimiter, Some(escape)).chain([line.len()]))
            }
            Cutter::OpenCsv { delimiter, quote, escape } => {
                open_csv(line, [delimiter, quote, escape], rewritten, end_value)?;
                return Ok(true);
            }
            Cutter::Pattern(ref pattern) => {
                for group in pattern.matches(line, 1, Groups::All)?.iter().flat_map(|found| &found[1..]) {
                    rewritten.extend_from_slice(group.clone().map_or(br"\N", |range| &line[range]));
                    end_value(rewritten);
                }
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Where a byte occurs without an escape before it.
pub fn unescaped(text: &[u8], wanted: u8, escape: Option<u8>) -> impl Iterator<Item = usize> {
    let mut escaped = usize::MAX;
    memchr::memchr2_iter(wanted, escape.unwrap_or(wanted), text).filter(move |&at| {
        if at != escaped && text[at] != wanted {
            escaped = at + 1;
        }
        at != escaped && text[at] == wanted
    })
}

/// Hive knows just `\n` and `\r`. Any other byte after an escape is itself.
pub fn without_escapes(text: &[u8], escape: u8) -> Vec<u8> {
    let (mut plain, mut bytes) = (Vec::with_capacity(text.len()), text.iter().copied());
    while let Some(byte) = bytes.next() {
        plain.push(match (byte == escape).then(|| bytes.next()).flatten() {
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            other => other.unwrap_or(byte),
        });
    }
    plain
}

/// As opencsv 2.3 reads a line. It drops an escape that escapes nothing, and spaces before an opening quote.
fn open_csv(
    line: &[u8],
    [delimiter, quote, escape]: [u8; 3],
    out: &mut Vec<u8>,
    mut end_value: impl FnMut(&mut Vec<u8>),
) -> Result<()> {
    let (mut is_quoted, mut is_in_value) = (false, false);
    let (mut at, mut value_start) = (0, out.len());
    while let Some(&byte) = line.get(at) {
        let next = line.get(at + 1).copied();
        let escapes_next = next.is_some_and(|next| (byte == escape && next == escape) || next == quote);
        if byte != escape && byte != quote && (byte != delimiter || is_quoted) {
            out.push(byte);
            is_in_value = true;
        } else if byte == delimiter {
            end_value(out);
            value_start = out.len();
            is_in_value = false;
        } else if escapes_next && (is_quoted || is_in_value) {
            out.extend(next);
            at += 1;
            is_in_value ^= byte == quote;
        } else if byte == quote {
            if at > 2 && line[at - 1] != delimiter && next.is_some_and(|next| next != delimiter) {
                let value = &out[value_start..];
                if !value.is_empty() && value.trim_ascii().is_empty() {
                    out.truncate(value_start)
                } else {
                    out.push(byte)
                }
            }
            is_quoted = !is_quoted;
            is_in_value = !is_in_value;
        }
        at += 1;
    }
    if is_quoted {
        bail!(Data, "a quote is not closed; OpenCSVSerde takes each line for a row");
    } else if !line.is_empty() {
        end_value(out);
    }
    Ok(())
}
