//! Text in any encoding as Arrow's strings, which must be UTF-8.
//!
//! Each byte that is not UTF-8 travels as one of the last private-use characters, and is written as it was.
//! Such a character in the input is taken byte by byte too, so no two values become equal.

use datafusion::arrow::array::StringViewArray;
use memchr::memmem;

const FIRST: u32 = 0x10_FE00;
/// How every character from U+10F000 on starts.
const LEAD: &[u8] = b"\xF4\x8F";

/// Whether text can be used as it is.
pub fn is_clean(text: &[u8]) -> bool {
    text.is_ascii() || (simdutf8::basic::from_utf8(text).is_ok() && memmem::find(text, LEAD).is_none())
}

fn may_hold_stand_ins(bytes: &[u8]) -> bool {
    memmem::find(bytes, LEAD).is_some()
}

pub fn has_stand_ins(text: &StringViewArray) -> bool {
    let is_possible =
        text.data_buffers().iter().chain([text.views().inner()]).any(|buffer| may_hold_stand_ins(buffer));
    is_possible && text.iter().flatten().flat_map(str::chars).any(|c| stands_for(c).is_some())
}

fn stands_for(c: char) -> Option<u8> {
    u8::try_from(u32::from(c).checked_sub(FIRST)?).ok().filter(|byte| !byte.is_ascii())
}

pub fn protect(text: &[u8]) -> String {
    let stand_in =
        |&byte: &u8| char::from_u32(FIRST + u32::from(byte)).expect("it is a private-use character");
    let mut protected = String::new();
    for chunk in text.utf8_chunks() {
        for c in chunk.valid().chars() {
            match stands_for(c) {
                Some(_) => protected.extend(c.encode_utf8(&mut [0; 4]).as_bytes().iter().map(stand_in)),
                None => protected.push(c),
            }
        }
        protected.extend(chunk.invalid().iter().map(stand_in));
    }
    protected
}

/// Undoes `protect`, in text that may have other bytes between the protected values.
pub fn restore(text: &mut Vec<u8>) {
    if !may_hold_stand_ins(text) {
        return;
    }
    for chunk in std::mem::take(text).utf8_chunks() {
        for c in chunk.valid().chars() {
            match stands_for(c) {
                Some(byte) => text.push(byte),
                None => text.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        text.extend_from_slice(chunk.invalid());
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_bytes_survive() {
        for text in [&b"\xB0\xA1a"[..], "\u{10FEB0}é".as_bytes(), b"\xF4\x8F"] {
            let mut protected = super::protect(text).into_bytes();
            super::restore(&mut protected);
            assert_eq!(protected, text);
        }
    }
}
