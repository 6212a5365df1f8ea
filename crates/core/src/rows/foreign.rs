//! Recognises files that are not text tables, so that they are never joined as if they were.

use crate::error::{Result, bail};

/// How much of a file's start `refuse` wants to see.
pub const SIGNATURE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Columnar {
    Parquet,
    Orc,
}

impl std::fmt::Display for Columnar {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(if *self == Columnar::Parquet { "Parquet" } else { "ORC" })
    }
}

/// Text can start with a format's letters too, as in ORCL. Hive's own separators, 1 to 3, are no evidence.
fn is_binary(start: &[u8]) -> bool {
    start.iter().any(|byte| matches!(byte, 0 | 4..=8 | 0x10..=0x19))
}

pub fn columnar(start: &[u8]) -> Option<Columnar> {
    match start {
        [b'P', b'A', b'R', b'1' | b'E', ..] if is_binary(start) => Some(Columnar::Parquet),
        [b'O', b'R', b'C', ..] if is_binary(start) => Some(Columnar::Orc),
        _ => None,
    }
}

pub fn refuse(start: &[u8]) -> Result<()> {
    const EXPORT: &str = "export it as delimited text";
    const QUERY: &str = "mrjoin run reads a table of such files, and nothing reads one as text";
    const UNPACK: &str = "unpack it first";
    const RENAME: &str = "give it its codec's suffix (.gz, .bz2 or .zst), or unpack it first";
    const RESAVE: &str = "save it as UTF-8";
    let start = &start[..start.len().min(SIGNATURE)];
    let holds = |text: &[u8]| memchr::memmem::find(start, text).is_some();
    let (what, advice) = match start {
        _ if columnar(start) == Some(Columnar::Parquet) => ("a Parquet file", QUERY),
        _ if columnar(start) == Some(Columnar::Orc) => ("an ORC file", QUERY),
        [b'S', b'E', b'Q', 4..=6, ..] => ("a SequenceFile", EXPORT),
        [b'O', b'b', b'j', 1, ..] if holds(b"avro.") => ("an Avro file", EXPORT),
        [b'P', b'K', 3, 4, ..]
            if holds(b"[Content_Types]") || holds(b"xl/") || holds(b"_rels/") || holds(b"docProps/") =>
        {
            ("an xlsx workbook", EXPORT)
        }
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => ("a zip archive (or an xlsx workbook)", UNPACK),
        [0xD0, 0xCF, 0x11, 0xE0, ..] => ("an xls workbook", EXPORT),
        [0xFD, b'7', b'z', b'X', b'Z', ..] => ("compressed with xz", UNPACK),
        [0x1F, 0x8B, 8, ..] | [0x28, 0xB5, 0x2F, 0xFD, ..] => ("compressed", RENAME),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..] => ("compressed", RENAME),
        _ if start.get(257..262) == Some(b"ustar") && is_binary(start) => ("a tar archive", UNPACK),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => {
            ("UTF-16, which Hadoop cannot cut into lines", "save it as UTF-8, or use mrjoin run")
        }
        _ if has_wide_characters(start) => ("UTF-16 without a byte-order mark, or UTF-32", RESAVE),
        _ => return Ok(()),
    };
    bail!(Data, "this is {what}; {advice}")
}

/// In UTF-16 and UTF-32 every tab and line end, like all of ASCII, has a zero byte beside it.
fn has_wide_characters(start: &[u8]) -> bool {
    let zeros = start.iter().filter(|&&byte| byte == 0).count();
    let beside_zero = |at: usize| start.get(at + 1) == Some(&0) || (at > 0 && start[at - 1] == 0);
    zeros >= 4 && zeros * 4 >= start.len() && memchr::memchr2_iter(b'\n', b'\t', start).all(beside_zero)
}
