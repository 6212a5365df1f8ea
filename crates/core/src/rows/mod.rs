//! Bytes to rows and values to bytes. Nothing here knows of joins.

mod ahead;
mod bounds;
mod chunk;
mod codec;
mod delimiter;
pub mod foreign;
mod format;
mod marks;
mod pieces;
mod quotes;
mod row;
mod row_end;
mod scan;
pub mod snappy;
mod utf16;
mod write;

pub use bounds::Bounds;
pub use chunk::{Chunk, Chunker, Next};
pub use codec::{Codec, Finish, Reader};
pub use delimiter::Delimiter;
pub use format::Format;
pub use marks::count_lines;
pub use row::{Row, RowBuf, Run};
pub use scan::{Rows, Scanner};
use serde::{Deserialize, Serialize};
pub use utf16::transcode;
pub use write::{Value, Writing};

/// The longest row, in bytes. It bounds the memory that an unclosed quote or a
/// file without line ends can take.
pub const MAX_ROW: usize = 16 << 20;

/// Rows as plain text are about this many times as large as in a compressed file, Parquet or ORC.
pub const USUAL_COMPRESSION: u64 = 4;

/// Rows beyond this length are worked on by one thread at a time, which then frees its buffers.
pub const LONG_ROW: usize = 512 << 10;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub const MAX_COLUMNS: usize = 100_000;

/// Whether a quoted value may hold a line break. Hadoop cuts its input and output at each one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LineBreaks {
    Quoted,
    Forbidden,
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// The offset just past the first line end. CRLF is one line end.
pub fn end_of_line(bytes: &[u8]) -> Option<usize> {
    let at = memchr::memchr2(b'\n', b'\r', bytes)?;
    Some(at + if bytes[at..].starts_with(b"\r\n") { 2 } else { 1 })
}
