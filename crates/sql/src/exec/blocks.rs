//! Typed rows between stages and in the shuffle. A block is the join core's records without keys, packed.

use std::io::BufReader;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::TaskContext;
use futures::StreamExt;
use mrjoin_core::error::{Result, bail, error};
use mrjoin_core::join::Block;
use mrjoin_core::parallel::lock;
use mrjoin_core::rows::Reader;
use mrjoin_core::shuffle::wire::{self, Frame, Framing};

use super::account::Ledger;
use super::codec::{Bodies, decode};
use super::operator::{Batches, Inputs, Work};
use super::scan::coalesced;
use super::selection::{BATCH, batch_of};
use crate::failure::{Ours, carried};

/// Calls `take` with the number and the bytes of each row.
pub fn for_each_row(
    batch: &RecordBatch,
    schema: &SchemaRef,
    mut take: impl FnMut(usize, &[u8]) -> Result<()>,
) -> Result<()> {
    // The reader knows only the plan's types.
    let as_planned =
        batch.columns().iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
    let (bodies, mut body) =
        (Bodies::new(&as_planned.collect::<Result<Vec<_>, _>>().ours()?).ours()?, Vec::new());
    (0..batch.num_rows()).try_for_each(|row| {
        body.clear();
        bodies.write(row, &mut body);
        take(row, &body)
    })
}

/// Rows on their way into a block.
#[derive(Clone, Default)]
pub struct Packer {
    block: Block,
    rows: u32,
}

impl Packer {
    /// Returns whether the block is full.
    #[inline]
    pub fn push(&mut self, row: &[u8], room: usize) -> bool {
        self.block.push(&[], row);
        self.rows += 1;
        self.block.bytes.len() >= room || self.rows as usize >= BATCH
    }

    /// The count of its rows and then the block, unless there are none.
    pub fn take(&mut self) -> Option<Vec<u8>> {
        let (rows, mut value) = (Some(std::mem::take(&mut self.rows)).filter(|&rows| rows > 0)?, Vec::new());
        wire::pack(&self.block.bytes, &mut value);
        self.block.bytes.clear();
        Some([&rows.to_le_bytes()[..], &value].concat())
    }
}

pub fn rows_in(packed: &[u8]) -> u64 {
    packed.first_chunk().map_or(0, |&rows| u32::from_le_bytes(rows).into())
}

/// A file of blocks, each in a frame.
pub struct BlockFile {
    pub name: String,
    pub rows: u64,
    pub open: Box<dyn FnOnce() -> Result<Reader> + Send>,
}

pub struct Blocks {
    schema: SchemaRef,
    queue: Mutex<Queue>,
    /// If the rows are to keep their order: whether a thread has taken them all on.
    is_taken: Option<AtomicBool>,
    ledger: Ledger,
}

struct Queue {
    unopened: std::vec::IntoIter<BlockFile>,
    /// With its name, and the rows that are yet to come.
    open: Option<(BufReader<Reader>, String, u64)>,
}

impl Blocks {
    pub fn new(schema: SchemaRef, files: Vec<BlockFile>, keeps_order: bool, ledger: Ledger) -> Blocks {
        let queue = Mutex::new(Queue { unopened: files.into_iter(), open: None });
        Blocks { schema, queue, is_taken: keeps_order.then(AtomicBool::default), ledger }
    }

    fn next_batch(&self) -> Result<Option<RecordBatch>> {
        let Some(packed) = lock(&self.queue).next_block()? else { return Ok(None) };
        self.ledger.with(|account| account.progress += packed.len() as u64);
        let (mut block, rows) = (Block::default(), rows_in(&packed));
        if packed.get(4..).and_then(|packed| wire::unpack(packed, 1, &mut block)) != Some(rows) {
            bail!(Shuffle, "a block of rows between two stages is damaged");
        }
        let types = Vec::from_iter(self.schema.fields().iter().map(|field| field.data_type().clone()));
        let columns = decode(block.records().map(|record| record.body).collect(), &types).ours()?;
        batch_of(&self.schema, columns, rows as usize).map(Some).ours()
    }
}

impl Queue {
    fn next_block(&mut self) -> Result<Option<Vec<u8>>> {
        let mut frame = Frame::default();
        loop {
            if let Some((reader, name, rows)) = &mut self.open {
                let has_more = Framing::Packed.read(reader, &mut frame).map_err(|error| error.at(&name))?;
                let other_count = || error!(Shuffle, "{name} has other rows than its writer counted");
                if has_more {
                    *rows = rows.checked_sub(rows_in(&frame.value)).ok_or_else(other_count)?;
                    return Ok(Some(frame.value));
                } else if *rows > 0 {
                    return Err(other_count());
                }
            }
            self.open = None;
            let Some(BlockFile { name, rows, open }) = self.unopened.next() else { return Ok(None) };
            self.open = Some((BufReader::with_capacity(256 << 10, open()?), name, rows));
        }
    }
}

impl Work for Blocks {
    fn share(self: Arc<Self>, _: Inputs, _: Arc<TaskContext>) -> Batches {
        if self.is_taken.as_ref().is_some_and(|is_taken| is_taken.swap(true, Relaxed)) {
            return futures::stream::empty().boxed();
        }
        let schema = self.schema.clone();
        let batches = std::iter::from_fn(move || self.next_batch().transpose());
        futures::stream::iter(coalesced(schema, batches.fuse()).map(|batch| batch.map_err(carried))).boxed()
    }
}
