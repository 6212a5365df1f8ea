//! Rewrites one of Java's regular expressions for fancy-regex.
//!
//! The two look alike, and differ in what much of it means: Java's classes and its ignoring of case are ASCII's,
//! and more characters end a line.

use std::iter::Peekable;
use std::str::Chars;

pub const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const LINE_END: &str = r"\n\r\x{85}\x{2028}\x{2029}";

/// Java's names for the classes of POSIX.
const POSIX_CLASSES: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl",
    "XDigit", "Space",
];

#[derive(Clone, Copy, Default)]
struct Flags {
    ignores_case: bool,
    has_unicode_case: bool,
    is_multiline: bool,
    dot_matches_all: bool,
}

/// What an escape or a plain character stands for.
enum Atom {
    Character(char),
    Syntax(String),
}

pub struct Translation {
    pub pattern: String,
    /// The text that it matches, if that is just one and is not empty.
    pub plain_text: Option<String>,
}

/// Without `may_end_in_line_break`, the result is right only for a text that does not, but is much faster.
pub fn translate(java: &str, may_end_in_line_break: bool) -> Result<Translation, String> {
    let mut translator = Translator {
        chars: java.chars().peekable(),
        flags: Flags::default(),
        outer_flags: Vec::new(),
        is_quoting: false,
        may_end_in_line_break,
    };
    let mut translation = Translation { pattern: String::new(), plain_text: Some(String::new()) };
    while let Some(atom) = translator.atom()? {
        match (&atom, &mut translation.plain_text) {
            (Atom::Character(plain), Some(text)) => text.push(*plain),
            _ => translation.plain_text = None,
        }
        translation.pattern += &match atom {
            Atom::Character(plain) => format!("[{}]", translator.range(plain, plain)),
            Atom::Syntax(syntax) => syntax,
        };
    }
    translation.plain_text.take_if(|text| text.is_empty());
    Ok(translation)
}

struct Translator<'a> {
    chars: Peekable<Chars<'a>>,
    flags: Flags,
    /// Those before each group that is open.
    outer_flags: Vec<Flags>,
    /// Between `\Q` and `\E`.
    is_quoting: bool,
    may_end_in_line_break: bool,
}

impl Translator<'_> {
    fn accept(&mut self, text: &str) -> bool {
        let is_next = self.chars.clone().take(text.len()).eq(text.chars());
        if is_next {
            self.chars.nth(text.len() - 1);
        }
        is_next
    }

    fn until(&mut self, end: char) -> String {
        self.chars.by_ref().take_while(|&c| c != end).collect()
    }

    /// The next character, and whether it is quoted.
    fn next(&mut self) -> Option<(char, bool)> {
        while self.accept(if self.is_quoting { r"\E" } else { r"\Q" }) {
            self.is_quoting = !self.is_quoting;
        }
        Some((self.chars.next()?, self.is_quoting))
    }

    fn atom(&mut self) -> Result<Option<Atom>, String> {
        let syntax = match self.next() {
            None => return Ok(None),
            Some((quoted, true)) => return Ok(Some(Atom::Character(quoted))),
            Some(('\\', _)) => return self.escape().map(Some),
            Some(('[', _)) => self.class()?,
            Some(('(', _)) => self.group()?,
            Some((')', _)) => {
                self.flags = self.outer_flags.pop().ok_or("a ) has no (")?;
                ")".into()
            }
            Some(('.', _)) if self.flags.dot_matches_all => "(?s:.)".into(),
            Some(('.', _)) => format!("[^{LINE_END}]"),
            Some(('^', _)) if self.flags.is_multiline => {
                format!(r"(?:\A|(?<=[{LINE_END}])(?!(?<=\r)\n))(?!\z)")
            }
            Some(('$', _)) if self.flags.is_multiline => format!(r"(?=[{LINE_END}]|\z)(?!(?<=\r)\n)"),
            Some(('$', _)) => self.end(),
            Some(('{', _)) => match self.until('}') {
                count if count.starts_with(|c: char| c.is_ascii_digit()) => format!("{{{count}}}"),
                _ => return Err("a { has no count".into()),
            },
            Some((special @ ('^' | '*' | '+' | '?' | '|'), _)) => special.into(),
            Some((plain, _)) => return Ok(Some(Atom::Character(plain))),
        };
        Ok(Some(Atom::Syntax(syntax)))
    }

    fn end(&self) -> String {
        if self.may_end_in_line_break {
            format!(r"(?=(?:\r\n|[{LINE_END}])?\z)(?!(?<=\r)\n)")
        } else {
            r"\z".into()
        }
    }

    fn group(&mut self) -> Result<String, String> {
        let outer = self.flags;
        let kind = ["?:", "?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|kind| self.accept(kind));
        let opening = match kind {
            Some(kind) => format!("({kind}"),
            None if self.accept("?<") => format!("(?<{}>", self.until('>')),
            None if self.accept("?") => match self.set_flags()? {
                ')' => return Ok(String::new()),
                _ => "(?:".into(),
            },
            None => "(".into(),
        };
        self.outer_flags.push(outer);
        Ok(opening)
    }

    /// Returns the `)` or `:` after them.
    fn set_flags(&mut self) -> Result<char, String> {
        let mut is_set = true;
        loop {
            match self.chars.next().ok_or("a ( has no )")? {
                end @ (')' | ':') => return Ok(end),
                '-' => is_set = false,
                'i' => self.flags.ignores_case = is_set,
                'u' => self.flags.has_unicode_case = is_set,
                'm' => self.flags.is_multiline = is_set,
                's' => self.flags.dot_matches_all = is_set,
                other => return Err(format!("the flag {other} is not supported")),
            }
        }
    }

    /// The inside of a class that has these characters, in both cases if the flags say so.
    fn range(&self, first: char, last: char) -> String {
        let written = |first: char, last: char| format!(r"\x{{{:x}}}-\x{{{:x}}}", first as u32, last as u32);
        let mut range = written(first, last);
        if self.flags.ignores_case {
            let cased = if self.flags.has_unicode_case { last.min('\u{2000}') } else { last.min('z') };
            for other in
                (first..=cased).flat_map(|c| c.to_lowercase().take(1).chain(c.to_uppercase().take(1)))
            {
                if !(first..=last).contains(&other) {
                    range += &written(other, other);
                }
            }
        }
        range
    }

    fn class(&mut self) -> Result<String, String> {
        let mut class = String::from(if self.accept("^") { "[^" } else { "[" });
        let start = class.len();
        loop {
            let first = match self.next().ok_or("a [ has no ]")? {
                (']', false) if class.len() > start => return Ok(class + "]"),
                ('[', false) => Atom::Syntax(self.class()?),
                ('&', false) if self.accept("&") => Atom::Syntax("&&".into()),
                ('\\', false) => self.escape()?,
                (plain, _) => Atom::Character(plain),
            };
            class += &match first {
                Atom::Syntax(syntax) => syntax,
                Atom::Character(first) => {
                    let last = self.range_end()?.unwrap_or(first);
                    self.range(first, last)
                }
            };
        }
    }

    fn range_end(&mut self) -> Result<Option<char>, String> {
        let ends_class = matches!(self.chars.clone().nth(1), Some(']' | '['));
        if self.is_quoting || ends_class || !self.accept("-") {
            return Ok(None);
        }
        match self.chars.next() {
            Some('\\') => match self.escape()? {
                Atom::Character(last) => Ok(Some(last)),
                Atom::Syntax(_) => Err("a range ends in a class".into()),
            },
            last => Ok(last),
        }
    }

    fn escape(&mut self) -> Result<Atom, String> {
        let letter = self.chars.next().ok_or("it ends in a backslash")?;
        let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
        let syntax = match letter {
            'd' | 'D' => format!("[{negation}0-9]"),
            'w' | 'W' => format!("[{negation}0-9A-Za-z_]"),
            's' | 'S' => format!(r"[{negation}\x20\t-\r]"),
            'h' | 'H' => format!(r"[{negation}\t\p{{Zs}}\x{{180e}}]"),
            'v' | 'V' => format!(r"[{negation}\x0b\x0c{LINE_END}]"),
            'R' => format!(r"(?:\r\n|[\x0b\x0c{LINE_END}])"),
            'p' | 'P' => format!("[{negation}{}]", self.property()?),
            'b' | 'B' | 'A' | 'z' => format!(r"\{letter}"),
            'Z' => self.end(),
            '1'..='9' if self.flags.ignores_case => format!(r"(?i:\{letter})"),
            '1'..='9' => format!(r"(?:\{letter})"),
            'k' if self.accept("<") => format!(r"\k<{}>", self.until('>')),
            _ => {
                return self
                    .escaped_character(letter)
                    .map(Atom::Character)
                    .ok_or(format!(r"\{letter} is not supported here"));
            }
        };
        Ok(Atom::Syntax(syntax))
    }

    fn escaped_character(&mut self, letter: char) -> Option<char> {
        let code = match letter {
            'x' if self.accept("{") => u32::from_str_radix(&self.until('}'), 16).ok()?,
            'x' => self.digits(2, 16)?,
            'u' => match self.digits(4, 16)? {
                high @ 0xD800..0xDC00 if self.accept(r"\u") => {
                    0x1_0000 + ((high & 0x3FF) << 10) + (self.digits(4, 16)? & 0x3FF)
                }
                code => code,
            },
            '0' => self.digits(3, 8)?,
            'c' => self.chars.next()? as u32 ^ 64,
            _ if letter.is_ascii_alphabetic() => {
                return "\t\n\r\x0c\x07\x1b".chars().nth("tnrfae".find(letter)?);
            }
            plain => return Some(plain),
        };
        char::from_u32(code)
    }

    fn digits(&mut self, most: usize, radix: u32) -> Option<u32> {
        let digits: String =
            std::iter::from_fn(|| self.chars.next_if(|c| c.is_digit(radix))).take(most).collect();
        u32::from_str_radix(&digits, radix).ok()
    }

    fn property(&mut self) -> Result<String, String> {
        let name = if self.accept("{") { self.until('}') } else { self.chars.next().into_iter().collect() };
        if POSIX_CLASSES.contains(&name.as_str()) {
            let is_cased = self.flags.ignores_case && matches!(name.as_str(), "Lower" | "Upper");
            return Ok(format!("[:{}:]", if is_cased { "alpha".into() } else { name.to_lowercase() }));
        } else if name.starts_with("In") || name.starts_with("java") {
            return Err(format!(r"\p{{{name}}} is not supported"));
        }
        Ok(format!(r"\p{{{}}}", name.strip_prefix("Is").unwrap_or(&name)))
    }
}
