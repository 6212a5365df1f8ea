//! The file in which a task leaves its rows for the next stage.
//!
//! It has the blocks of each partition in turn, each after its length. It ends with the offset at which each partition
//! starts, and that at which the last ends. All these numbers have 8 bytes, the least first.

use std::io::{self, BufReader, Read, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::{DataFile, Location};
use mrjoin_core::parallel::lock;
use mrjoin_engine::{Emit, KeptRows, Spool, Workers, blocks};
use mrjoin_formats::output::Written;

/// Takes batches of rows for any partition, and then makes the file.
pub struct ExchangeWriter {
    file: Location,
    /// The rows of several partitions wait here. Those of just one are written as they come.
    pub spool: Spool,
    out: Mutex<(Box<dyn mrjoin_core::rows::Finish>, u64)>,
}

impl ExchangeWriter {
    pub fn create(folder: &Location, name: &str, spool: Spool) -> Result<ExchangeWriter> {
        Ok(ExchangeWriter {
            file: folder.join(name),
            spool,
            out: Mutex::new((folder.create_part(name, None, 1)?, 0)),
        })
    }

    pub fn append(&self, batch: &mrjoin_values::Batch) -> Result<()> {
        let block = blocks::encode(batch, true);
        let (out, offset) = &mut *lock(&self.out);
        *offset += 8 + block.len() as u64;
        out.write_all(&(block.len() as u64).to_le_bytes())
            .and_then(|()| out.write_all(&block))
            .context(Kind::Output, &self.file)
    }

    pub fn finish(self, workers: Workers) -> Result<Written> {
        let mut offsets = vec![0];
        for partition in 0..self.spool.partitions() {
            workers.for_each(self.spool.take(partition)?, |_, chunk| self.append(&chunk.read()?))?;
            offsets.push(lock(&self.out).1);
        }
        let (mut out, end) = self.out.into_inner().expect("no thread panicked");
        let index = Vec::from_iter(offsets.into_iter().flat_map(u64::to_le_bytes));
        out.write_all(&index).and_then(|()| out.finish()).context(Kind::Output, &self.file)?;
        Ok(Written {
            path: self.file.name().into(),
            bytes: end + index.len() as u64,
            partition: String::new(),
        })
    }
}

/// One partition of some files, or all of them.
pub struct ExchangeReader {
    pub files: Vec<DataFile>,
    pub partitions: usize,
    pub wanted: Option<usize>,
    pub progress: std::sync::Arc<AtomicU64>,
}

fn read_number(from: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    from.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
}

impl ExchangeReader {
    fn read_file(&self, file: &DataFile, emit: &dyn Fn(&[u8]) -> Result<()>) -> Result<()> {
        let (location, index) = (&file.location, file.status.size - 8 * (self.partitions as u64 + 1));
        let (mut start, mut end) = (0, index);
        if let Some(partition) = self.wanted {
            let mut offsets = location.open(index + 8 * partition as u64, 16)?;
            let mut next = || read_number(&mut offsets).context(Kind::Shuffle, location);
            (start, end) = (next()?, next()?);
        }
        if start == end {
            return Ok(());
        }
        let (mut blocks, mut block) =
            (BufReader::new(location.open(start, end - start)?).take(end - start), Vec::new());
        while blocks.limit() > 0 {
            let length = read_number(&mut blocks).context(Kind::Shuffle, location)?;
            block.resize(length.min(blocks.limit() + 1) as usize, 0);
            blocks.read_exact(&mut block).context(Kind::Shuffle, location)?;
            self.progress.fetch_add(length, Relaxed);
            emit(&block)?;
        }
        Ok(())
    }
}

/// One worker reads a file, so its rows keep their order.
impl KeptRows for ExchangeReader {
    fn read(&self, workers: Workers, emit: &Emit) -> Result<()> {
        workers.for_each(self.files.iter().collect(), |worker, file| {
            self.read_file(file, &|block| {
                emit(worker, blocks::decode(block).map_err(|error| error.at(&file.location))?)
            })
        })
    }
}
