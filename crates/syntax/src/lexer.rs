//! Words, strings, numbers and signs. Comments are gone by now.

use mrjoin_core::error::{Result, error};
use mrjoin_values::Engine;

use crate::{Place, Position};

/// The longer of two that start alike comes first.
const SYMBOLS: [&str; 30] = [
    "<=>", "<=", ">=", "<>", "!=", "==", "||", "&&", "->", "::", "<", ">", "=", "+", "-", "*", "/", "%", "&",
    "|", "^", "~", "!", "(", ")", "[", "]", ",", ".", ":",
];

const NUMBER_SUFFIXES: [&str; 7] = ["", "l", "s", "y", "bd", "d", "f"];

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// In lower case.
    Word(String),
    /// What stood in backticks.
    Quoted(String),
    Text(String),
    /// `X'1F'`.
    Binary(Vec<u8>),
    /// Its digits, and the letters for its type in lower case.
    Number(String, &'static str),
    Symbol(&'static str),
    End,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// As it was written.
    pub text: &'a str,
    pub offset: usize,
    pub position: Position,
}

/// The last token is `End`. `position` is where the statement starts in its script.
pub fn tokens(statement: &str, mut position: Position, engine: Engine) -> Result<Vec<Token<'_>>> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut offset = 0;
    loop {
        let rest = statement[offset..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        position = position.after(&statement[offset..statement.len() - rest.len()]);
        offset = statement.len() - rest.len();
        // In `t.5x` the point belongs to the name before it.
        let touches_a_name = tokens.last().is_some_and(|last| {
            last.offset + last.text.len() == offset
                && matches!(last.kind, Kind::Word(_) | Kind::Quoted(_) | Kind::Symbol(")" | "]"))
        });
        let (kind, length) = next(rest, touches_a_name, engine).place(position)?;
        let text = &rest[..length];
        tokens.push(Token { kind, text, offset, position });
        if rest.is_empty() {
            return Ok(tokens);
        }
        position = position.after(text);
        offset += length;
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn word_length(text: &str) -> usize {
    text.find(|c| !is_in_word(c)).unwrap_or(text.len())
}

fn next(rest: &str, touches_a_name: bool, engine: Engine) -> Result<(Kind, usize)> {
    let mut chars = rest.chars();
    let Some(first) = chars.next() else { return Ok((Kind::End, 0)) };
    match (first, chars.next()) {
        ('\'' | '"', _) => string(rest, engine).map(|(text, length)| (Kind::Text(text), length)),
        ('`', _) => quoted_name(rest),
        ('x' | 'X', Some('\'')) => binary(rest, engine),
        ('r' | 'R', Some(quote @ ('\'' | '"'))) if engine == Engine::Spark => {
            let (raw, _) =
                rest[2..].split_once(quote).ok_or_else(|| error!(Usage, "this string is never closed"))?;
            Ok((Kind::Text(raw.into()), raw.len() + 3))
        }
        ('.', Some('0'..='9')) if !touches_a_name => number(rest),
        ('0'..='9', _) => number(rest),
        _ if is_in_word(first) => Ok(word(rest)),
        _ => match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            Some(symbol) => Ok((Kind::Symbol(symbol), symbol.len())),
            None => Err(error!(Usage, "{first:?} means nothing here")),
        },
    }
}

fn word(rest: &str) -> (Kind, usize) {
    let length = word_length(rest);
    (Kind::Word(rest[..length].to_lowercase()), length)
}

/// A name may start with digits too, as `7d_sales` does.
fn number(rest: &str) -> Result<(Kind, usize)> {
    let digits_from = |start: usize| start + rest[start..].bytes().take_while(u8::is_ascii_digit).count();
    let mut end = digits_from(0);
    if rest[end..].starts_with('.') {
        end = digits_from(end + 1);
    }
    if let Some(exponent) = rest[end..].strip_prefix(['e', 'E']) {
        let start = end + 1 + usize::from(exponent.starts_with(['+', '-']));
        if digits_from(start) > start {
            end = digits_from(start);
        }
    }
    let letters = &rest[end..end + word_length(&rest[end..])];
    match NUMBER_SUFFIXES.iter().find(|suffix| suffix.eq_ignore_ascii_case(letters)) {
        Some(suffix) => Ok((Kind::Number(rest[..end].into(), suffix), end + letters.len())),
        None if rest[..end].contains('.') => Ok((Kind::Number(rest[..end].into(), ""), end)),
        None => Ok(word(rest)),
    }
}

fn quoted_name(rest: &str) -> Result<(Kind, usize)> {
    let mut end = 0;
    while rest[end..].starts_with('`') {
        end += 2 + rest[end + 1..].find('`').ok_or_else(|| error!(Usage, "this backtick is never closed"))?;
    }
    Ok((Kind::Quoted(rest[1..end - 1].replace("``", "`")), end))
}

fn binary(rest: &str, engine: Engine) -> Result<(Kind, usize)> {
    let (digits, length) = string(&rest[1..], engine)?;
    let digits = if digits.len() % 2 == 1 { format!("0{digits}") } else { digits };
    let byte = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    let bytes = (0..digits.len()).step_by(2).map(byte).collect::<Option<_>>();
    Ok((Kind::Binary(bytes.ok_or_else(|| error!(Usage, "X'…' takes hexadecimal digits"))?), length + 1))
}

/// To Spark two quotes are one. To Hive they end a string and start the next.
fn string(literal: &str, engine: Engine) -> Result<(String, usize)> {
    let quote = if literal.starts_with('"') { '"' } else { '\'' };
    let mut text = String::new();
    let mut rest = &literal[1..];
    loop {
        let c = rest.chars().next().ok_or_else(|| error!(Usage, "this string is never closed"))?;
        let (meant, length) = match c {
            '\\' => escape(rest, engine),
            _ if c != quote => (c, c.len_utf8()),
            _ if engine == Engine::Spark && rest[1..].starts_with(quote) => (quote, 2),
            _ => return Ok((text, literal.len() - rest.len() + 1)),
        };
        text.push(meant);
        rest = &rest[length..];
    }
}

/// The character that a backslash and what follows it stand for. `\%` and `\_` stay as they are, for LIKE.
fn escape(text: &str, engine: Engine) -> (char, usize) {
    let code = |digits: std::ops::Range<usize>, radix| {
        let digits = text.get(digits).filter(|digits| digits.chars().all(|c| c.is_digit(radix)))?;
        u32::from_str_radix(digits, radix).ok()
    };
    let character = |digits: std::ops::Range<usize>, radix| {
        Some((char::from_u32(code(digits.clone(), radix)?)?, digits.end))
    };
    let surrogate_pair = || {
        let units = [code(2..6, 16)?, code(8..12, 16).filter(|_| text[6..].starts_with("\\u"))?];
        Some((char::decode_utf16(units.map(|unit| unit as u16)).next()?.ok()?, 12))
    };
    let Some(next) = text[1..].chars().next() else { return ('\\', 1) };
    let coded = match next {
        'u' => character(2..6, 16).or_else(surrogate_pair),
        'U' if engine == Engine::Spark => character(2..10, 16),
        '0' | '1' => character(1..4, 8),
        '%' | '_' => Some(('\\', 1)),
        _ => None,
    };
    let named = "0bnrtZ".find(next).map(|index| char::from(b"\0\x08\n\r\t\x1a"[index]));
    coded.unwrap_or((named.unwrap_or(next), 1 + next.len_utf8()))
}
