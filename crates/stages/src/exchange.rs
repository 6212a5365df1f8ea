//! The file in which a task leaves its rows for the next stage.
//!
//! It has blocks of rows, each compressed by zstd and after its length. A run of blocks is a *segment*, and has a
//! key: the number of its partition or, if the rows are sorted, the rank of its first row. The file ends with an index
//! of the segments, and the offset of that. An entry is a segment's start, its end, the length of its key, and the
//! key. All these numbers have 8 bytes, the least first.

use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::{DataFile, Location, OpenRange};
use mrjoin_core::parallel::lock;
use mrjoin_core::rows::Finish;
use mrjoin_engine::{Emit, KeptRows, Workers, blocks};
use mrjoin_formats::output::Written;
use mrjoin_values::Batch;

use crate::ranges::KeyRange;

/// A segment is what one thread reads, with one request to a DataNode.
pub const SEGMENT: usize = 8 << 20;
/// A reader wants only a part of the first and the last sorted segment of its range, so those are smaller.
const SORTED_SEGMENT: usize = 1 << 20;
/// Nearly every index is within this many last bytes of its file.
const TAIL: u64 = 64 << 10;

struct Segment {
    bytes: Range<u64>,
    key: Vec<u8>,
}

pub struct ExchangeWriter {
    file: Location,
    state: Mutex<(Box<dyn Finish>, Vec<Segment>)>,
}

/// This level is as quick as LZ4, and leaves a third less to write.
fn compress(batch: &Batch) -> Vec<u8> {
    zstd::bulk::compress(&blocks::encode(batch), 1).expect("there is room for the worst case")
}

fn decompress(block: &[u8]) -> io::Result<Vec<u8>> {
    let length = zstd::zstd_safe::get_frame_content_size(block).ok().flatten();
    zstd::bulk::decompress(
        block,
        length.ok_or_else(|| io::Error::other("a block of rows is damaged"))? as usize,
    )
}

fn end_of(segments: &[Segment]) -> u64 {
    segments.last().map_or(0, |last| last.bytes.end)
}

impl ExchangeWriter {
    pub fn create(folder: &Location, name: &str) -> Result<ExchangeWriter> {
        let out = folder.create_part(name, None, 1)?;
        Ok(ExchangeWriter { file: folder.join(name), state: Mutex::new((out, Vec::new())) })
    }

    /// Rows of one partition, which then lie side by side.
    pub fn append(&self, partition: usize, batches: impl IntoIterator<Item = Result<Batch>>) -> Result<()> {
        let blocks = batches.into_iter().map(|batch| Ok(compress(&batch?)));
        let key = partition.to_le_bytes();
        self.write(&blocks.collect::<Result<Vec<_>>>()?, &key, |last| {
            last.key == key && last.has_under(SEGMENT)
        })
    }

    /// The next rows in their order.
    pub fn append_sorted(&self, first_rank: &[u8], batch: &Batch) -> Result<()> {
        self.write(&[compress(batch)], first_rank, |last| last.has_under(SORTED_SEGMENT))
    }

    fn write(&self, blocks: &[Vec<u8>], key: &[u8], may_extend: impl Fn(&Segment) -> bool) -> Result<()> {
        let (out, segments) = &mut *lock(&self.state);
        for block in blocks {
            let (start, length) = (end_of(segments), block.len() as u64);
            match segments.last_mut().filter(|last| may_extend(last)) {
                Some(last) => last.bytes.end += 8 + length,
                None => segments.push(Segment { bytes: start..start + 8 + length, key: key.into() }),
            }
            out.write_all(&length.to_le_bytes())
                .and_then(|()| out.write_all(block))
                .context(Kind::Output, &self.file)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Written> {
        let (mut out, segments) = self.state.into_inner().expect("no thread panicked");
        let (end, mut index) = (end_of(&segments), Vec::new());
        for Segment { bytes, key } in segments {
            index.extend([bytes.start, bytes.end, key.len() as u64].into_iter().flat_map(u64::to_le_bytes));
            index.extend(key);
        }
        index.extend(end.to_le_bytes());
        out.write_all(&index).and_then(|()| out.finish()).context(Kind::Output, &self.file)?;
        Ok(Written {
            path: self.file.name().into(),
            bytes: end + index.len() as u64,
            partition: String::new(),
        })
    }
}

impl Segment {
    fn has_under(&self, bytes: usize) -> bool {
        self.bytes.end - self.bytes.start < bytes as u64
    }
}

pub enum Wanted {
    All,
    Partition(usize),
    Range(KeyRange),
}

/// Some of the rows of some files. It asks the NameNode once about each file.
pub struct ExchangeReader {
    pub files: Vec<DataFile>,
    pub wanted: Wanted,
    /// Whether one worker must read them all, in turn.
    pub keeps_order: bool,
    pub progress: Arc<AtomicU64>,
}

/// A segment that is yet to be read.
struct Fetch<'a> {
    file: &'a Location,
    open: Arc<OpenRange<'a>>,
    bytes: Range<u64>,
}

fn read_number(from: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    from.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
}

fn read_index(open: &OpenRange, size: u64) -> io::Result<Vec<Segment>> {
    let damaged = || io::Error::other("its index is damaged");
    let from = |start: u64| {
        let mut bytes = vec![0; size.checked_sub(start).ok_or_else(damaged)? as usize];
        open(start, size - start)?.read_exact(&mut bytes).map(|()| bytes)
    };
    let tail = from(size.saturating_sub(TAIL))?;
    let start = u64::from_le_bytes(*tail.last_chunk().ok_or_else(damaged)?);
    let index = match start.checked_sub(size.saturating_sub(TAIL)) {
        Some(within) => tail.get(within as usize..).ok_or_else(damaged)?.to_vec(),
        None => from(start)?,
    };
    let (mut rest, mut segments) = (&index[..], Vec::new());
    while rest.len() > 8 {
        let bytes = read_number(&mut rest)?..read_number(&mut rest)?;
        let length = read_number(&mut rest)? as usize;
        segments.push(Segment { bytes, key: rest.split_off(..length).ok_or_else(damaged)?.into() });
    }
    Ok(segments)
}

impl ExchangeReader {
    fn fetches<'a>(&self, DataFile { location: file, status, .. }: &'a DataFile) -> Result<Vec<Fetch<'a>>> {
        let open: Arc<OpenRange> = file.fs.open_ranges(&file.path).context(Kind::Input, file)?.into();
        let segments = read_index(&*open, status.size).context(Kind::Shuffle, file)?;
        let is_wanted = |&(number, segment): &(usize, &Segment)| match &self.wanted {
            Wanted::All => true,
            Wanted::Partition(partition) => segment.key == partition.to_le_bytes(),
            Wanted::Range(range) => {
                range.meets(&segment.key, segments.get(number + 1).map(|next| &next.key[..]))
            }
        };
        let wanted = segments.iter().enumerate().filter(is_wanted);
        Ok(wanted.map(|(_, own)| Fetch { file, open: open.clone(), bytes: own.bytes.clone() }).collect())
    }

    fn read_segment(
        &self,
        Fetch { file, open, bytes }: Fetch,
        emit: impl Fn(Batch) -> Result<()>,
    ) -> Result<()> {
        let length = bytes.end - bytes.start;
        let mut blocks = BufReader::new(open(bytes.start, length).context(Kind::Input, file)?).take(length);
        let mut block = Vec::new();
        while blocks.limit() > 0 {
            let length = read_number(&mut blocks).context(Kind::Shuffle, file)?;
            block.resize(length.min(blocks.limit() + 1) as usize, 0);
            blocks.read_exact(&mut block).context(Kind::Shuffle, file)?;
            self.progress.fetch_add(length, Relaxed);
            let batch = blocks::decode(decompress(&block).context(Kind::Shuffle, file)?)
                .map_err(|error| error.at(file))?;
            emit(if let Wanted::Range(range) = &self.wanted { range.rows_of(&batch) } else { batch })?;
        }
        Ok(())
    }
}

impl KeptRows for ExchangeReader {
    fn read(&self, workers: Workers, emit: &Emit) -> Result<()> {
        // A file is opened when its turn comes, so that few are open at a time.
        let left = Mutex::new((self.files.iter(), Vec::new().into_iter()));
        let next = || -> Result<Option<Fetch>> {
            let (files, fetches) = &mut *lock(&left);
            while fetches.len() == 0 {
                let Some(file) = files.next() else { break };
                *fetches = self.fetches(file)?.into_iter();
            }
            Ok(fetches.next())
        };
        let workers = if self.keeps_order { Workers(1) } else { workers };
        workers.run(&|worker, has_failed| {
            while let Some(fetch) = next()?.filter(|_| !has_failed.load(Relaxed)) {
                self.read_segment(fetch, |batch| emit(worker, batch))?;
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use mrjoin_core::files::list_table;
    use mrjoin_storage::private_folder;
    use mrjoin_values::column;

    use super::*;

    #[test]
    fn a_partition_is_found_among_more_segments_than_the_tail_has() {
        let (folder, _cleanup) = private_folder().unwrap();
        let writer = ExchangeWriter::create(&folder, "part").unwrap();
        for number in 0..3000 {
            writer
                .append(number % 1000, [Ok(Batch::new(vec![column::of(vec![number as i64], None)], 1))])
                .unwrap();
        }
        writer.finish().unwrap();
        let (files, found) = (list_table(&folder.join("part")).unwrap(), Mutex::new(Vec::new()));
        let reader = ExchangeReader {
            files,
            wanted: Wanted::Partition(7),
            keeps_order: true,
            progress: Arc::default(),
        };
        let add = |_, batch: Batch| {
            lock(&found).extend_from_slice(column::values::<i64>(&batch.columns[0]));
            Ok(())
        };
        reader.read(Workers(2), &add).unwrap();
        assert_eq!(*lock(&found), [7, 1007, 2007]);
    }
}
