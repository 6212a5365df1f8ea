//! Parts of a file, in few large requests.

use std::io::Read;
use std::ops::Range;

use bytes::Bytes;
use mrjoin_core::error::{Context, Kind, Result, bail};
use mrjoin_core::files::DataFile;

/// A request to a DataNode costs about as much as reading this much more.
const REMOTE_GAP: u64 = 1 << 20;

pub fn read(file: &DataFile, range: Range<u64>) -> Result<Bytes> {
    if range.start > range.end || range.end > file.status.size {
        bail!(Data, "{}: the file is damaged or cut short: it points past its own end", file.location);
    }
    let length = range.end - range.start;
    let mut bytes = Vec::with_capacity(length as usize);
    file.location
        .open(range.start, length)?
        .take(length)
        .read_to_end(&mut bytes)
        .context(Kind::Input, &file.location)?;
    // Each stretch is opened by the file's name, which may be another file's by now.
    file.check_unchanged()?;
    if (bytes.len() as u64) < length {
        bail!(Input, "{}: the file changed while it was read", file.location);
    }
    Ok(bytes.into())
}

/// Stretches of a file, each with its offset.
#[derive(Default)]
pub struct Fetched(Vec<(u64, Bytes)>);

impl Fetched {
    pub fn new(file: &DataFile, mut ranges: Vec<Range<u64>>) -> Result<Fetched> {
        let gap = if file.location.is_local() { 0 } else { REMOTE_GAP };
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let is_near = next.start <= last.end.saturating_add(gap);
            if is_near {
                last.end = last.end.max(next.end);
            }
            is_near
        });
        let stretches = ranges.into_iter().map(|range| Ok((range.start, read(file, range)?)));
        stretches.collect::<Result<_>>().map(Fetched)
    }

    /// All that is there from `offset` on.
    pub fn from(&self, offset: u64) -> Option<Bytes> {
        let (start, bytes) = self.0.iter().rfind(|(start, _)| *start <= offset)?;
        (offset - start <= bytes.len() as u64).then(|| bytes.slice((offset - start) as usize..))
    }

    pub fn get(&self, offset: u64, length: usize) -> Option<Bytes> {
        self.from(offset).filter(|bytes| length <= bytes.len()).map(|bytes| bytes.slice(..length))
    }
}
