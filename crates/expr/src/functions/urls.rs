//! The parts of a URL as they are written, and Java's encoding of forms.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::text::Shown;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

use super::Param::{Any, Many, Maybe, Text};
use super::constant_text;
use super::definition::{Function, kernel, rewrite};
use super::digests::check_utf8;
use crate::expr::Expr;
use crate::failure::{Fault, Outcome};
use crate::typer::Typer;

pub static FUNCTIONS: &[Function] = &[
    kernel("parse_url", &[Text, Text, Maybe(&Text)], Text, |input| match input.args.len() {
        2 => {
            input.map(|url, part| Url::parse(url, input.is_hive()).map(|url| url.part(part, input.is_hive())))
        }
        _ => input.map(|url, part: &[u8], key| {
            Url::parse(url, input.is_hive()).map(|url| url.parameter(key).filter(|_| part == b"QUERY"))
        }),
    }),
    rewrite("try_parse_url", &[Text, Text, Maybe(&Text)], |typer, args| {
        typer.trying().call("parse_url", args)
    }),
    kernel("url_decode", &[Text], Text, |input| input.map(url_decode)),
    kernel("url_encode", &[Text], Text, |input| input.map(url_encode)),
    rewrite("reflect java_method", &[Text, Text, Many(&Any)], reflect),
];

/// A URL library would normalise it, and Java's classes hand its text on.
struct Url<'a> {
    protocol: Option<&'a [u8]>,
    authority: Option<&'a [u8]>,
    /// The path and the query.
    file: &'a [u8],
    reference: Option<&'a [u8]>,
}

fn cut(text: &[u8], at: u8) -> (&[u8], Option<&[u8]>) {
    memchr::memchr(at, text).map_or((text, None), |index| (&text[..index], Some(&text[index + 1..])))
}

fn has_bad_escape(text: &[u8]) -> bool {
    memchr::memchr_iter(b'%', text)
        .any(|at| !text.get(at + 1..at + 3).is_some_and(|code| code.iter().all(u8::is_ascii_hexdigit)))
}

impl<'a> Url<'a> {
    /// Hive's `URL` wants a protocol that Java knows. Spark's `URI` wants every character to be a legal one.
    fn parse(text: &'a [u8], is_hive: bool) -> Outcome<Url<'a>> {
        let (rest, reference) = cut(if is_hive { text.trim_ascii() } else { text }, b'#');
        let (protocol, rest) = match cut(rest, b':') {
            (protocol @ [b'a'..=b'z' | b'A'..=b'Z', ..], Some(rest))
                if !protocol.iter().any(|byte| b"/?".contains(byte)) =>
            {
                (Some(protocol), rest)
            }
            _ => (None, rest),
        };
        let (authority, file) = match rest.strip_prefix(b"//") {
            Some(rest) => {
                let (authority, file) =
                    rest.split_at(memchr::memchr2(b'/', b'?', rest).unwrap_or(rest.len()));
                (Some(authority), file)
            }
            None => (None, rest),
        };
        let url = Url { protocol, authority, file, reference };
        let is_legal = if is_hive {
            let known = ["http", "https", "ftp", "file", "mailto"];
            protocol.is_some_and(|own| known.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(own)))
                && url.host_and_port().1.iter().all(u8::is_ascii_digit)
        } else {
            !text.iter().any(|byte| *byte <= b' ' || b"\"<>\\^`{|}".contains(byte))
                && !has_bad_escape(text)
                && !reference.is_some_and(|own| own.contains(&b'#'))
        };
        if is_legal { Ok(url) } else { Err(Fault::BadValue(format!("{} is no URL", Shown(text)))) }
    }

    fn host_and_port(&self) -> (&'a [u8], &'a [u8]) {
        let server =
            self.authority.unwrap_or_default().rsplit(|&byte| byte == b'@').next().unwrap_or_default();
        match memchr::memrchr2(b':', b']', server) {
            Some(colon) if server[colon] == b':' => (&server[..colon], &server[colon + 1..]),
            _ => (server, b""),
        }
    }

    fn part(&self, name: &[u8], is_hive: bool) -> Option<Vec<u8>> {
        let (host, port) = self.host_and_port();
        // `URI` gives no parts of an authority that is not a well-formed server's.
        let is_server = is_hive
            || (!host.is_empty()
                && port.iter().all(u8::is_ascii_digit)
                && host.iter().all(|byte| byte.is_ascii_alphanumeric() || b".-[]:".contains(byte)));
        let has_path =
            is_hive || self.protocol.is_none() || self.authority.is_some() || self.file.starts_with(b"/");
        let part = match name {
            b"PROTOCOL" if is_hive => return self.protocol.map(<[u8]>::to_ascii_lowercase),
            b"PROTOCOL" => self.protocol,
            b"AUTHORITY" => self.authority.filter(|authority| is_hive || !authority.is_empty()),
            b"HOST" if is_server => Some(host),
            b"USERINFO" if is_server => {
                self.authority.and_then(|authority| Some(&authority[..memchr::memrchr(b'@', authority)?]))
            }
            b"FILE" if has_path => Some(self.file),
            b"PATH" if has_path => Some(cut(self.file, b'?').0),
            b"QUERY" if has_path => cut(self.file, b'?').1,
            b"REF" => self.reference,
            _ => None,
        };
        part.map(<[u8]>::to_vec)
    }

    fn parameter(&self, key: &[u8]) -> Option<&'a [u8]> {
        cut(self.file, b'?')
            .1?
            .split(|&byte| byte == b'&')
            .find_map(|pair| pair.strip_prefix(key)?.strip_prefix(b"="))
    }
}

fn url_decode(text: &[u8]) -> Outcome<String> {
    if has_bad_escape(text) {
        return Err(Fault::Fatal(format!("{} has a % without two hexadecimal digits", Shown(text))));
    }
    let spaced: Vec<_> = text.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    Ok(percent_decode(&spaced).decode_utf8_lossy().into())
}

fn url_encode(text: &[u8]) -> String {
    const ENCODED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'*').remove(b'_').remove(b' ');
    percent_encode(text, ENCODED).to_string().replace(' ', "+")
}

fn reflect(typer: &Typer, mut args: Vec<Expr>) -> Result<Expr> {
    let function =
        match (constant_text(&args[0], "the class")?, constant_text(&args[1], "the method")?, args.len()) {
            ("java.net.URLDecoder", "decode", 3 | 4) => "url_decode",
            ("java.net.URLEncoder", "encode", 3 | 4) => "url_encode",
            ("java.util.UUID", "randomUUID", 2) => return typer.call("uuid", Vec::new()),
            (class, method, _) => {
                bail!(Usage, "reflect of {class}.{method} is not supported, since it needs Java")
            }
        };
    args.drain(3..).try_for_each(|encoding| check_utf8(&encoding))?;
    typer.call(function, args.split_off(2))
}
