//! The lines that belong to a range of a file's bytes.

use std::io::Read;
use std::ops::Range;

use super::Location;
use crate::error::{Context, Kind, Result, bail};
use crate::rows::{MAX_ROW, Reader, end_of_line};
use crate::text::size;

/// Both ends move forward to just past a line end. Neighbouring ranges move their common end alike, so they
/// share no line and lose none, wherever it falls.
pub fn open_lines(file: &Location, file_size: u64, range: Range<u64>) -> Result<Reader> {
    let (start, end) = (cut(file, file_size, range.start)?, cut(file, file_size, range.end)?);
    Ok(Box::new(file.open(start, end - start)?.take(end - start)))
}

fn cut(file: &Location, file_size: u64, offset: u64) -> Result<u64> {
    if offset == 0 || offset >= file_size {
        return Ok(offset.min(file_size));
    }
    for length in [4 << 10, 256 << 10, MAX_ROW as u64 + 2] {
        let mut bytes = Vec::new();
        file.open(offset, length)?.take(length).read_to_end(&mut bytes).context(Kind::Input, file)?;
        // A line end in the last byte may be half of a CRLF.
        match end_of_line(&bytes).filter(|&end| end < bytes.len()) {
            Some(end) => return Ok(offset + end as u64),
            None if offset + length >= file_size => return Ok(file_size),
            None => {}
        }
    }
    bail!(
        Data,
        "{file}: the line at byte {offset} is longer than the limit of {}; is this a text table?",
        size(MAX_ROW as u64)
    )
}
