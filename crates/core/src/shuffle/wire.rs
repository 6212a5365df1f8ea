//! The two framings of an address and a value, and of records within a value.

use std::io::{BufRead, Read, Write};

use crate::append::Appender;
use crate::error::{Context, Error, Kind, Result, error};
use crate::join::{Block, Record, push_piece};
use crate::rows::MAX_ROW;

/// A text line spells its key in three digits a byte, and may repeat it among the columns.
const MAX_FRAME: usize = 8 * MAX_ROW;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// A line for each row: address, tab, pieces.
    Text,
    /// Hadoop's `rawbytes`, where each value is a block of records, compressed with Snappy.
    Packed,
}

#[derive(Default)]
pub struct Frame {
    pub address: Vec<u8>,
    pub value: Vec<u8>,
}

pub(super) fn malformed() -> Error {
    error!(Shuffle, "this is not a record from reduce-join-mapper, or it is cut short; was a mapper killed?")
}

impl Framing {
    pub fn write(self, bucket: &[u8], tag: &[u8], value: &[u8], out: &mut Vec<u8>) {
        let length = |bytes: usize| (bytes as u32).to_be_bytes();
        let parts: [&[u8]; 5] = match self {
            Framing::Text => [bucket, tag, b"\t", value, b"\n"],
            Framing::Packed => [&length(bucket.len() + tag.len()), bucket, tag, &length(value.len()), value],
        };
        parts.iter().for_each(|part| out.extend_from_slice(part));
    }

    /// Refills `frame`, or returns `false` at the end.
    pub fn read(self, input: &mut impl BufRead, frame: &mut Frame) -> Result<bool> {
        if input.fill_buf().context(Kind::Input, "standard input")?.is_empty() {
            return Ok(false);
        }
        let mut input = input.take(MAX_FRAME as u64);
        for (field, terminator) in [(&mut frame.address, b'\t'), (&mut frame.value, b'\n')] {
            field.clear();
            let whole = match self {
                Framing::Text => input.read_until(terminator, field).map(|_| field.pop() == Some(terminator)),
                Framing::Packed => read_counted(&mut input, field),
            };
            if !whole.context(Kind::Input, "standard input")? {
                return Err(malformed());
            }
        }
        Ok(true)
    }
}

fn read_counted(input: &mut impl Read, field: &mut Vec<u8>) -> std::io::Result<bool> {
    input.by_ref().take(4).read_to_end(field)?;
    let Ok(length) = field[..].try_into().map(u32::from_be_bytes) else {
        return Ok(false);
    };
    field.clear();
    Ok(input.by_ref().take(length.into()).read_to_end(field)? == length as usize)
}

/// A record's pieces as text. Each but the last has its length and a colon in front, and a tab behind.
pub(super) fn write_pieces(record: Record, count: usize, out: &mut Vec<u8>) {
    for (index, piece) in record.pieces(count).enumerate() {
        let is_last = index + 1 == count;
        if !is_last {
            write!(out, "{}:", piece.len()).expect("a Vec takes any write");
        }
        out.extend_from_slice(piece);
        out.extend((!is_last).then_some(b'\t'));
    }
}

/// Appends the body whose `count` pieces `write_pieces` wrote.
pub(super) fn read_pieces(mut text: &[u8], count: usize, body: &mut Vec<u8>) -> Option<()> {
    for _ in 1..count {
        let (length, rest) = text.split_at(memchr::memchr(b':', text)?);
        let (piece, rest) = rest[1..].split_at_checked(str::from_utf8(length).ok()?.parse().ok()?)?;
        push_piece(piece, false, &mut Appender::new(body));
        text = rest.strip_prefix(b"\t")?;
    }
    push_piece(text, true, &mut Appender::new(body));
    (count > 0 || text.is_empty()).then_some(())
}

pub fn pack(records: &[u8], value: &mut Vec<u8>) {
    value.resize(snap::raw::max_compress_len(records.len()), 0);
    let length = snap::raw::Encoder::new().compress(records, value).expect("there is room for any block");
    value.truncate(length);
}

/// Replaces `block` with the one that `pack` packed, and counts its records.
pub fn unpack(value: &[u8], pieces: usize, block: &mut Block) -> Option<u64> {
    block.bytes.resize(snap::raw::decompress_len(value).ok().filter(|&length| length <= MAX_FRAME)?, 0);
    snap::raw::Decoder::new().decompress(value, &mut block.bytes).ok()?;
    let whole = block.records().filter(|record| record.pieces(pieces).count() == pieces);
    let (rows, length) = whole.fold((0, 0), |(rows, length), record| (rows + 1, length + record.size()));
    (length == block.bytes.len()).then_some(rows)
}
