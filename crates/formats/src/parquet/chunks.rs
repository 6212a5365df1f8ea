//! The bytes of a row group's columns, fetched when a decoder first asks for them.

use std::io::Cursor;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use mrjoin_core::files::DataFile;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::columnar::fetch::{self, Fetched};

/// Columns that are larger together are read a page at a time.
const MOST_AT_ONCE: u64 = 32 << 20;
const LONGEST_HEADER: u64 = 64 << 10;

#[derive(Clone)]
pub struct Chunks(Arc<Shared>);

/// Ranges of the file, and their bytes once they are fetched.
type Part = (Vec<Range<u64>>, OnceLock<mrjoin_core::error::Result<Fetched>>);

struct Shared {
    file: DataFile,
    /// Each is fetched as one. There are none if pages are read one by one.
    parts: Vec<Part>,
}

impl Chunks {
    /// A request to HDFS costs more than a column that turns out to be needless, and one to this machine less.
    pub fn new(file: &DataFile, ranges: Vec<Range<u64>>) -> Chunks {
        let parts = match () {
            () if ranges.iter().map(|range| range.end - range.start).sum::<u64>() > MOST_AT_ONCE => {
                Vec::new()
            }
            () if file.location.is_local() => ranges.into_iter().map(|range| vec![range]).collect(),
            () => vec![ranges],
        };
        Chunks(Arc::new(Shared {
            file: file.clone(),
            parts: parts.into_iter().map(|ranges| (ranges, OnceLock::new())).collect(),
        }))
    }

    /// At most so many, and all that is at hand if that is `None`.
    fn read(&self, start: u64, length: Option<usize>) -> Result<Bytes, ParquetError> {
        let Shared { file, parts } = &*self.0;
        let external = |error: mrjoin_core::error::Error| ParquetError::External(error.into());
        if parts.is_empty() {
            let length = length
                .map_or(file.status.size.saturating_sub(start).min(LONGEST_HEADER), |length| length as u64);
            return fetch::read(file, start..start + length).map_err(external);
        } else if length == Some(0) {
            return Ok(Bytes::new());
        }
        let outside = || ParquetError::EOF("a page lies outside its column".into());
        let (ranges, fetched) = parts
            .iter()
            .find(|(ranges, _)| ranges.iter().any(|range| range.contains(&start)))
            .ok_or_else(outside)?;
        let fetched = fetched
            .get_or_init(|| Fetched::new(file, ranges.clone()))
            .as_ref()
            .map_err(|error| external(error.clone()))?;
        length.map_or_else(|| fetched.from(start), |length| fetched.get(start, length)).ok_or_else(outside)
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.file.status.size
    }
}

impl ChunkReader for Chunks {
    type T = Cursor<Bytes>;

    /// The library reads just a page's header from it.
    fn get_read(&self, start: u64) -> Result<Cursor<Bytes>, ParquetError> {
        self.read(start, None).map(Cursor::new)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.read(start, Some(length))
    }
}
