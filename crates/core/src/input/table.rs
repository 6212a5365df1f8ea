//! Reads all the parts of a table, on any number of threads.

use std::sync::{Arc, Mutex, MutexGuard};

use super::{Encoder, Origin, Part, Reading, Source};
use crate::account::{Account, Tally};
use crate::error::Result;
use crate::join::Block;
use crate::parallel::{self, lock};
use crate::plan::{Shape, Witness};
use crate::rows::{Chunk, Format, LONG_ROW, Next, Writing};
use crate::side::Side;
use crate::text::count;

pub struct TableReader<'a> {
    reading: Reading<'a>,
    format: Format,
    witness: Option<Witness>,
    queue: Mutex<Queue<'a>>,
    /// Held by the thread that has a long row.
    long_rows: Mutex<()>,
}

/// A thread takes a part of its own while there are any, so that files are decompressed in parallel.
/// After that it helps with one that is open.
struct Queue<'a> {
    unopened: std::vec::IntoIter<Part<'a>>,
    /// The part that showed the table's shape.
    first: Option<Source>,
    open: Vec<Arc<Shared>>,
    blank_rows: u64,
}

struct Shared {
    origin: Origin,
    source: Mutex<Source>,
}

struct Thread<'w, W> {
    worker: &'w mut W,
    encoders: Vec<Encoder>,
    chunk: Chunk,
    source: Option<Arc<Shared>>,
}

impl<'a> TableReader<'a> {
    /// Reads just far enough to learn the table's shape.
    pub fn open(parts: Vec<Part<'a>>, reading: Reading<'a>) -> Result<TableReader<'a>> {
        let mut format = reading.table().format_of(parts.first().map_or("", |part| &part.origin.file));
        let given = Shape::given(reading.table(), format).filter(|_| parts.is_empty());
        let mut witness = given.map(|shape| Witness { file: "--columns".into(), shape });
        let mut queue = Queue { unopened: parts.into_iter(), first: None, open: Vec::new(), blank_rows: 0 };
        for part in queue.unopened.by_ref() {
            let mut source = Source::open(part, reading)?;
            witness = source.read_shape(reading)?;
            queue.blank_rows += source.blank_rows;
            if witness.is_some() {
                (format, queue.first) = (source.format, Some(source));
                break;
            }
        }
        Ok(TableReader { reading, format, witness, queue: Mutex::new(queue), long_rows: Mutex::default() })
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn witness(&self) -> Option<&Witness> {
        self.witness.as_ref()
    }

    pub fn shape(&self) -> Option<&Shape> {
        self.witness().map(|witness| &witness.shape)
    }

    /// Passes every block to `consume`, with one of `workers`, each on its own thread. With one worker the
    /// blocks come in order. The rows are read as each of `sides`: two, in a self-join that reads once.
    pub fn read<W: Send>(
        self,
        sides: &[Side],
        writing: Writing,
        workers: &mut [W],
        consume: impl Fn(&mut W, Side, &Block) -> Result<()> + Sync,
    ) -> Result<Account> {
        let mut account = Account::default();
        if let Some(shape) = self.shape() {
            let new_encoder = |&side| Encoder::new(Reading { side, ..self.reading }, shape, writing);
            let mut threads = Vec::new();
            for worker in workers {
                let encoders = sides.iter().map(new_encoder).collect::<Result<_>>()?;
                threads.push(Thread { worker, encoders, chunk: Chunk::default(), source: None });
            }
            parallel::repeat(&mut threads, |Thread { worker, encoders, chunk, source }| {
                let Some((origin, turn)) = self.next_chunk(source, chunk)? else {
                    return Ok(false);
                };
                for (&side, encoder) in sides.iter().zip(encoders) {
                    encoder.encode(origin, chunk, |block| consume(worker, side, block))?;
                }
                if turn.is_some() {
                    *chunk = Chunk::default();
                }
                Ok(true)
            })?;
            let sum = |figure: fn(&Encoder) -> u64| {
                threads.iter().map(|thread| figure(&thread.encoders[0])).sum::<u64>()
            };
            for (number, what) in [
                (sum(|encoder| encoder.repeated_headers), "repeated header"),
                (sum(Encoder::byte_order_marks), "byte-order mark"),
            ] {
                if number > 0 {
                    log::warn!(
                        "dropped {} among the {} table's rows",
                        count(number as usize, what),
                        self.reading.side
                    );
                }
            }
            for (&side, encoder) in threads.into_iter().flat_map(|thread| sides.iter().zip(thread.encoders)) {
                account.tables[side].add(encoder.tally);
            }
        }
        let blank = lock(&self.queue).blank_rows;
        sides
            .iter()
            .for_each(|&side| account.tables[side].add(Tally { read: blank, blank, ..Tally::default() }));
        Ok(account)
    }

    fn next_chunk<'c>(
        &self,
        current: &'c mut Option<Arc<Shared>>,
        chunk: &mut Chunk,
    ) -> Result<Option<(&'c Origin, Option<MutexGuard<'_, ()>>)>> {
        loop {
            if let Some(shared) = current.take() {
                let next = lock(&shared.source).next_chunk_within(LONG_ROW, chunk)?;
                let turn = (next == Next::Long).then(|| lock(&self.long_rows));
                if next == Next::Chunk || (turn.is_some() && lock(&shared.source).next_chunk(chunk)?) {
                    return Ok(Some((&current.insert(shared).origin, turn)));
                }
                lock(&self.queue).open.retain(|open| !Arc::ptr_eq(open, &shared));
            }
            *current = self.next_source()?;
            if current.is_none() {
                return Ok(None);
            }
        }
    }

    fn next_source(&self) -> Result<Option<Arc<Shared>>> {
        let mut queue = lock(&self.queue);
        let source = match queue.first.take() {
            Some(first) => first,
            None => {
                let Some(part) = queue.unopened.next() else {
                    return Ok(queue.open.iter().min_by_key(|shared| Arc::strong_count(shared)).cloned());
                };
                drop(queue);
                let mut source = Source::open(part, self.reading)?;
                let _turn = source.starts_with_long_row()?.then(|| lock(&self.long_rows));
                if let Some((ours, theirs)) = self.witness().zip(source.read_shape(self.reading)?) {
                    ours.confirm(&theirs)?;
                }
                queue = lock(&self.queue);
                queue.blank_rows += source.blank_rows;
                source
            }
        };
        let shared = Arc::new(Shared { origin: source.origin.clone(), source: Mutex::new(source) });
        queue.open.push(shared.clone());
        Ok(Some(shared))
    }
}
