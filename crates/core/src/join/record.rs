//! Rows as the join sees them: in the hash table, in spill files and in the packed shuffle.
//!
//! A record is two fields, a key and a body. A field is a length and that many bytes; a length is one byte,
//! or 255 and four bytes, little-endian. The empty key is the null key.
//!
//! The body is the row's pieces, already in the output's format. Each but the last is a field, so the body of
//! the usual record, which has one piece, is just that piece.

use std::ops::Range;

use crate::append::Appender;

const LONG: u8 = u8::MAX;

/// Records of one side, back to back.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub bytes: Vec<u8>,
}

impl Block {
    #[inline(always)]
    pub fn push(&mut self, key: &[u8], body: &[u8]) {
        Record { key, body }.write_to(&mut self.bytes);
    }

    /// Adds a record whose body is what `write` appends.
    #[inline(always)]
    pub fn push_with<E>(
        &mut self,
        key: &[u8],
        write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        push_field(key, &mut Appender::new(&mut self.bytes));
        push_piece_with(false, &mut self.bytes, write)
    }

    #[inline(always)]
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || Record::take(&mut rest))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Record<'a> {
    pub key: &'a [u8],
    pub body: &'a [u8],
}

impl<'a> Record<'a> {
    /// Takes the record at the start of `bytes`, if all of it is there.
    #[inline(always)]
    pub fn take(bytes: &mut &'a [u8]) -> Option<Record<'a>> {
        Some(Record { key: take_field(bytes)?, body: take_field(bytes)? })
    }

    /// Takes a record from `offset` in memory of which only the record's own bytes may be borrowed.
    #[inline(always)]
    pub(super) fn read_at(mut offset: usize, bytes: impl Fn(Range<usize>) -> &'a [u8]) -> Record<'a> {
        let key = field_at(&mut offset, &bytes);
        Record { key, body: field_at(&mut offset, &bytes) }
    }

    #[inline(always)]
    pub fn write_to(self, out: &mut Vec<u8>) {
        let out = &mut Appender::new(out);
        push_field(self.key, out);
        push_field(self.body, out);
    }

    /// The bytes that `write_to` writes.
    #[inline(always)]
    pub fn size(self) -> usize {
        let size = |field: &[u8]| field.len() + if field.len() < usize::from(LONG) { 1 } else { 5 };
        size(self.key) + size(self.body)
    }

    /// The pieces of a record that has `count`. There are fewer if the body is malformed.
    pub fn pieces(self, count: usize) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = self.body;
        (1..=count).map_while(move |number| take_piece(&mut rest, number == count))
    }
}

/// Adds a piece to a body.
#[inline(always)]
pub fn push_piece(piece: &[u8], is_last: bool, body: &mut Appender) {
    if is_last { body.append(piece) } else { push_field(piece, body) }
}

/// Adds the piece that `write` appends.
#[inline(always)]
pub fn push_piece_with<E>(
    is_last: bool,
    body: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    if !is_last {
        body.push(LONG);
    }
    let start = body.len();
    write(body)?;
    match body.len() - start {
        _ if is_last => {}
        length if length < usize::from(LONG) => body[start - 1] = length as u8,
        length => drop(body.splice(start..start, long(length))),
    }
    Ok(())
}

#[inline(always)]
pub(super) fn take_piece<'a>(body: &mut &'a [u8], is_last: bool) -> Option<&'a [u8]> {
    if is_last { Some(body) } else { take_field(body) }
}

fn long(length: usize) -> [u8; 4] {
    u32::try_from(length).expect("rows are limited").to_le_bytes()
}

#[inline(always)]
fn push_field(field: &[u8], out: &mut Appender) {
    if field.len() < usize::from(LONG) {
        return out.append_between([field.len() as u8], field, []);
    }
    out.append_between([LONG], &long(field.len()), []);
    out.append(field);
}

#[inline(always)]
fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = match bytes.split_first()? {
        (&LONG, rest) => {
            rest.split_first_chunk().map(|(length, rest)| (u32::from_le_bytes(*length) as usize, rest))?
        }
        (&length, rest) => (usize::from(length), rest),
    };
    let (field, rest) = rest.split_at_checked(length)?;
    *bytes = rest;
    Some(field)
}

#[inline(always)]
fn field_at<'a>(offset: &mut usize, bytes: impl Fn(Range<usize>) -> &'a [u8]) -> &'a [u8] {
    let (start, length) = match bytes(*offset..*offset + 1)[0] {
        LONG => {
            (*offset + 5, u32::from_le_bytes(bytes(*offset + 1..*offset + 5).try_into().expect("four bytes")))
        }
        short => (*offset + 1, short.into()),
    };
    *offset = start + length as usize;
    bytes(start..*offset)
}
