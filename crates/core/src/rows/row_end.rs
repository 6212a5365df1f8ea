//! Finds where the last whole row ends, without scanning the rows before it.

use memchr::{memchr, memchr_iter, memchr2_iter, memchr3_iter, memrchr2};

use super::{BYTE_ORDER_MARK, Delimiter, Format, is_line_end, quotes};
use crate::cpu::Cpu;

/// `bytes` start at a row. Line ends that `quoting` quotes or escapes do not end one.
pub(super) fn end_of_last_row(bytes: &[u8], quoting: Option<Format>) -> Option<usize> {
    // A final CR may be the first half of a CRLF.
    let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
    let last_line = after_last_line_end(bytes)?;
    match quoting {
        None => Some(last_line),
        Some(format) if !format.quotes => {
            let start_of = |at: usize| at - usize::from(bytes[..=at].ends_with(b"\r\n"));
            let mut line_ends = memchr2_iter(b'\n', b'\r', bytes).rev();
            line_ends.find(|&at| !is_escaped(&bytes[..start_of(at)], format)).map(|at| at + 1)
        }
        Some(format) => {
            let lines = &bytes[..last_line];
            let near = outside_quotes(lines, format)
                .and_then(|from| Some(from + end_outside_quotes(&lines[from..], format)?));
            near.or_else(|| end_outside_quotes(lines, format))
        }
    }
}

fn after_last_line_end(bytes: &[u8]) -> Option<usize> {
    memrchr2(b'\n', b'\r', bytes).map(|at| at + 1)
}

/// Whether the byte after these is escaped.
fn is_escaped(before: &[u8], format: Format) -> bool {
    format.escapes && before.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

/// The scanner's rule: a quote opens a value only as its first byte.
fn starts_value(before: &[u8], format: Format) -> bool {
    let mut line = before;
    while let Some(unmarked) = line.strip_suffix(BYTE_ORDER_MARK) {
        line = unmarked;
    }
    format.delimiter.ends(before) || line.last().is_none_or(|&byte| is_line_end(byte))
}

/// An offset near the end of these whole lines that is outside quotes, whatever came before.
/// A lone quote at the end of some text either closes a value or is part of a bare one.
fn outside_quotes(lines: &[u8], format: Format) -> Option<usize> {
    const TRIES: usize = 32;
    let ends_text = |quote: usize| {
        let (before, after) = (&lines[..quote], &lines[quote + 1..]);
        !starts_value(before, format)
            && !matches!(before, [.., b'"' | b'\\'])
            && (is_line_end(after[0]) || format.delimiter.length_at(after) > 0)
    };
    let mut quotes = memchr_iter(b'"', lines).rev().peekable();
    if quotes.peek().is_none() {
        return Some(lines.len() - 1);
    }
    quotes.take(TRIES).find(|&quote| ends_text(quote)).map(|quote| quote + 1)
}

/// The offset after the last line end that is outside quotes, as the start of `bytes` is.
fn end_outside_quotes(bytes: &[u8], format: Format) -> Option<usize> {
    // Usually each quote opens or closes a value, or is half of `""`.
    if let Delimiter::Byte(delimiter) = format.delimiter
        && !(format.escapes && memchr(b'\\', bytes).is_some())
        && let Some(mut is_inside) = Cpu::best().run(
            #[inline(always)]
            |cpu| quotes::ends_open(bytes, delimiter, cpu),
        )
    {
        let ends_row = |&at: &usize| {
            is_inside ^= bytes[at] == b'"';
            bytes[at] != b'"' && !is_inside
        };
        return memchr3_iter(b'"', b'\n', b'\r', bytes).rev().find(ends_row).map(|at| at + 1);
    }
    end_quote_by_quote(bytes, format)
}

fn end_quote_by_quote(bytes: &[u8], format: Format) -> Option<usize> {
    let line_end = |from: usize, to: usize| after_last_line_end(&bytes[from..to]).map(|end| from + end);
    let (mut end, mut since, mut is_inside) = (None, 0, false);
    for quote in memchr_iter(b'"', bytes) {
        // Directly after a closing quote, this is the second half of `""`.
        let toggles = match is_inside {
            true => !is_escaped(&bytes[since..quote], format),
            false => since == quote || starts_value(&bytes[..quote], format),
        };
        if toggles {
            end = if is_inside { end } else { line_end(since, quote).or(end) };
            (since, is_inside) = (quote + 1, !is_inside);
        }
    }
    if is_inside { end } else { line_end(since, bytes.len()).or(end) }
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64_with_seed;

    use super::*;

    #[test]
    fn the_short_cuts_find_what_reading_every_quote_finds() {
        const BITS: [&str; 13] =
            ["\"", "\"", "\"", "a", "a", ",", "\n", "\r", "\r\n", "\\", ":", " ", "\u{feff}"];
        for seed in 0..100_000 {
            let random = |index: u64| xxh3_64_with_seed(&index.to_le_bytes(), seed) as usize;
            let text = String::from_iter((0..seed % 40).map(|index| BITS[random(index) % BITS.len()]));
            let delimiter = [Delimiter::COMMA, Delimiter::Spaces, "::".parse().unwrap()][random(100) % 3];
            let format = Format { delimiter, quotes: true, escapes: random(101) % 2 == 0 };
            // Empty values tell nothing of the quotes before them.
            let text = text + &"\"\"\n".repeat(random(102) % 3 * 9) + "x";
            let expected = end_quote_by_quote(text.as_bytes(), format);
            assert_eq!(end_of_last_row(text.as_bytes(), Some(format)), expected, "{text:?} in {format:?}");
        }
    }
}
