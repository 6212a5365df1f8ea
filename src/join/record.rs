//! Rows as the join sees them: in the hash table, in spill files and in the packed shuffle.
//!
//! A record is a key and then a fixed number of pieces, already in the output's format. Each of these fields
//! is a length and that many bytes. A length is one byte, or 255 and four bytes, little-endian.
//! The empty key is the null key.

const LONG: u8 = u8::MAX;

/// Records of one side, back to back.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub bytes: Vec<u8>,
    pub pieces: usize,
}

impl Block {
    pub fn reset(&mut self, pieces: usize) {
        self.bytes.clear();
        self.pieces = pieces;
    }

    #[inline(always)]
    pub fn push_field(&mut self, field: &[u8]) {
        match u8::try_from(field.len()) {
            Ok(length) if length != LONG => self.bytes.push(length),
            _ => {
                self.bytes.push(LONG);
                self.bytes
                    .extend_from_slice(&u32::try_from(field.len()).expect("rows are limited").to_le_bytes());
            }
        }
        self.bytes.extend_from_slice(field);
    }

    #[inline]
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let record = Record::parse(rest, self.pieces)?;
            rest = &rest[record.bytes.len()..];
            Some(record)
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Record<'a> {
    /// The whole record, key included.
    pub bytes: &'a [u8],
    pub key: &'a [u8],
}

impl<'a> Record<'a> {
    /// The record at the start of `bytes`, if all of it is there.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8], pieces: usize) -> Option<Record<'a>> {
        let mut rest = bytes;
        let key = take_field(&mut rest)?;
        for _ in 0..pieces {
            take_field(&mut rest)?;
        }
        Some(Record { bytes: &bytes[..bytes.len() - rest.len()], key })
    }

    #[inline(always)]
    pub fn pieces(self) -> Pieces<'a> {
        let mut all = self.bytes;
        take_field(&mut all);
        Pieces { all, rest: all, next: 0 }
    }
}

pub struct Pieces<'a> {
    all: &'a [u8],
    /// The pieces from number `next` on.
    rest: &'a [u8],
    next: usize,
}

impl<'a> Pieces<'a> {
    /// Quick when pieces are asked for in order, as they nearly always are.
    #[inline(always)]
    pub fn get(&mut self, index: usize) -> &'a [u8] {
        if index < self.next {
            (self.rest, self.next) = (self.all, 0);
        }
        loop {
            let piece = take_field(&mut self.rest).expect("the record has this piece");
            self.next += 1;
            if self.next > index {
                return piece;
            }
        }
    }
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
