//! Cuts a script into statements.

use mrjoin_core::error::{Result, error};

use crate::{Place, Position};

/// Each statement with where it starts. Comments become spaces, so that places within it stay.
pub fn statements(script: &str) -> Result<Vec<(Position, String)>> {
    // Old Macs end a line with a return alone, and a comment must end there.
    let script = script.strip_prefix('\u{feff}').unwrap_or(script).replace("\r\n", "\n").replace('\r', "\n");
    let mut statements = Vec::new();
    let mut statement = String::new();
    let mut start = Position::START;
    let mut position = Position::START;
    let mut rest = script.as_str();
    while let Some(first) = rest.chars().next() {
        let (length, is_comment) = piece(rest, &statement).place(position)?;
        let text = &rest[..length];
        if first == ';' {
            statements.push((start, std::mem::take(&mut statement)));
        } else if statement.is_empty() {
            start = position;
            statement += if is_comment { "" } else { text.trim_start() };
        } else if is_comment {
            statement.extend(text.chars().map(|c| if c == '\n' { c } else { ' ' }));
        } else {
            statement += text;
        }
        position = position.after(text);
        rest = &rest[length..];
    }
    statements.push((start, statement));
    statements.retain(|(_, statement)| !statement.is_empty());
    Ok(statements)
}

pub fn starts_with_word(statement: &str, word: &str) -> bool {
    statement.split_at_checked(word.len()).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(word) && rest.chars().next().is_none_or(char::is_whitespace)
    })
}

/// The length of the string, comment or character that comes next, and whether it is a comment.
fn piece(rest: &str, before: &str) -> Result<(usize, bool)> {
    // The value of a SET is plain text, which may hold an apostrophe or a glob.
    let is_set = starts_with_word(before, "set");
    let is_within_a_word = is_set && before.ends_with(|c: char| c.is_alphanumeric());
    match rest.as_bytes() {
        [b'-', b'-', ..] => Ok((rest.find('\n').unwrap_or(rest.len()), true)),
        [b'/', b'*', ..] if !is_set || before.ends_with(char::is_whitespace) => {
            Ok((block_comment(rest)?, true))
        }
        [b'\'' | b'"' | b'`', ..] if !is_within_a_word => {
            let is_raw =
                before.strip_suffix(['r', 'R']).is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
            Ok((quoted(rest, is_raw)?, false))
        }
        _ => Ok((rest.chars().next().map_or(0, char::len_utf8), false)),
    }
}

/// They nest.
fn block_comment(text: &str) -> Result<usize> {
    let mut depth = 0;
    let mut at = 0;
    loop {
        match &text.as_bytes()[at..] {
            [b'/', b'*', ..] => depth += 1,
            [b'*', b'/', ..] if depth == 1 => return Ok(at + 2),
            [b'*', b'/', ..] => depth -= 1,
            [] => return Err(error!(Usage, "this comment is never closed")),
            _ => {
                at += 1;
                continue;
            }
        }
        at += 2;
    }
}

fn quoted(text: &str, is_raw: bool) -> Result<usize> {
    let bytes = text.as_bytes();
    let has_escapes = bytes[0] != b'`' && !is_raw;
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        if byte == bytes[0] {
            return Ok(at + 1);
        }
        at += if byte == b'\\' && has_escapes { 2 } else { 1 };
    }
    Err(error!(Usage, "this quote is never closed"))
}
