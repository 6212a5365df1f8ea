//! The characters of a string. They are UTF-8's, and any other byte is one by itself, so no byte is ever lost.

use std::borrow::Cow;

use crate::Type;

/// Each character's bytes.
pub fn each(text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    text.utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid().split_inclusive(|_| true).map(str::as_bytes);
        valid.chain(chunk.invalid().chunks(1))
    })
}

#[inline]
pub fn count(text: &[u8]) -> usize {
    if text.is_ascii() { text.len() } else { each(text).count() }
}

/// Where the character with this index starts, or else the text's end.
#[inline]
pub fn offset(text: &[u8], index: usize) -> usize {
    let before = &text[..index.min(text.len())];
    if before.is_ascii() { before.len() } else { each(text).take(index).map(<[u8]>::len).sum() }
}

#[inline]
pub fn without_padding(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}

/// As a CHAR or a VARCHAR holds it: cut to that length, and for a CHAR padded to it.
pub fn fitted<'a>(text: &'a [u8], ty: &Type) -> Cow<'a, [u8]> {
    let (Type::Char(length) | Type::Varchar(length)) = *ty else { return text.into() };
    let kept = &text[..offset(text, length as usize)];
    match length as usize - count(kept) {
        missing @ 1.. if matches!(ty, Type::Char(_)) => [kept, &b" ".repeat(missing)].concat().into(),
        _ => kept.into(),
    }
}
