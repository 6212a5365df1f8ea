//! Reads all the parts of a table, on any number of threads.

use std::sync::{Arc, Mutex, MutexGuard};

use super::{Encoder, Origin, Part, Source, tell_of_strays};
use crate::account::{Account, Tally};
use crate::error::Result;
use crate::join::Block;
use crate::parallel::{self, lock, lock_soon};
use crate::plan::{FileSchema, Scan, Schema, TableDef, TableId};
use crate::rows::{Chunk, Format, LONG_ROW, Next, Writing};
use crate::side::Side;
use crate::spec::Spec;

pub struct TableReader<'a> {
    def: TableDef,
    format: Format,
    file_schema: Option<FileSchema>,
    queue: Mutex<Queue<'a>>,
    /// Held by the thread that has a long row.
    long_rows: Mutex<()>,
}

/// A thread takes a part of its own while there are any, so that files are decompressed in parallel.
/// After that it helps with one that is open.
struct Queue<'a> {
    unopened: std::vec::IntoIter<Part<'a>>,
    /// The part that showed the table's schema.
    first: Option<Source>,
    open: Vec<Arc<Shared>>,
    blank_rows: u64,
}

struct Shared {
    origin: Origin,
    source: Mutex<Source>,
}

/// The part that a thread is reading.
#[derive(Default)]
pub struct Place(Option<Arc<Shared>>);

struct Thread<'w, W> {
    worker: &'w mut W,
    encoders: Vec<Encoder<'w>>,
    chunk: Chunk,
    place: Place,
}

/// Held while a long row is worked on, so that only one is in memory.
type Turn<'a> = Option<MutexGuard<'a, ()>>;

impl<'a> TableReader<'a> {
    /// Reads just far enough to learn the table's schema.
    pub fn open(parts: Vec<Part<'a>>, def: TableDef) -> Result<TableReader<'a>> {
        let mut format = def.format.format_of(parts.first().map_or("", |part| &part.origin.file));
        let given = Schema::given(&def.format, format).filter(|_| parts.is_empty());
        let mut file_schema = given.map(|schema| FileSchema { file: "--columns".into(), schema });
        let mut queue = Queue { unopened: parts.into_iter(), first: None, open: Vec::new(), blank_rows: 0 };
        for part in queue.unopened.by_ref() {
            let mut source = Source::open(part, &def)?;
            file_schema = source.read_schema(&def)?;
            queue.blank_rows += source.blank_rows;
            if file_schema.is_some() {
                (format, queue.first) = (source.format, Some(source));
                break;
            }
        }
        Ok(TableReader { def, format, file_schema, queue: Mutex::new(queue), long_rows: Mutex::default() })
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn file_schema(&self) -> Option<&FileSchema> {
        self.file_schema.as_ref()
    }

    pub fn schema(&self) -> Option<&Schema> {
        self.file_schema().map(|file_schema| &file_schema.schema)
    }

    /// The scan of this table as one side of `spec`, or `None` if it is empty.
    pub fn bind(&self, spec: &Spec, side: Side) -> Result<Option<Scan>> {
        let bind = |FileSchema { file, schema }: &FileSchema| {
            Scan::bind(spec, side, schema).map_err(|error| error.at(file))
        };
        self.file_schema().map(bind).transpose()
    }

    /// Passes every block to `consume`, with one of `workers`, each on its own thread. With one worker the
    /// blocks come in order. A self-join that reads once has two scans, and an empty table none.
    pub fn read<W: Send>(
        self,
        scans: &[(Side, &Scan)],
        writing: Writing,
        workers: &mut [W],
        consume: impl Fn(&mut W, Side, &Block) -> Result<()> + Sync,
    ) -> Result<Account> {
        let encoders = || scans.iter().map(|(_, scan)| Encoder::new(scan, writing)).collect();
        let thread = |worker| Thread {
            worker,
            encoders: encoders(),
            chunk: Chunk::default(),
            place: Place::default(),
        };
        let mut threads: Vec<_> = workers.iter_mut().map(thread).collect();
        parallel::repeat(&mut threads, |Thread { worker, encoders, chunk, place }| {
            let Some((origin, turn)) = self.next_chunk(place, chunk)? else {
                return Ok(false);
            };
            for (&(side, _), encoder) in scans.iter().zip(encoders) {
                encoder.encode(origin, chunk, |block| consume(worker, side, block))?;
            }
            if turn.is_some() {
                *chunk = Chunk::default();
            }
            Ok(true)
        })?;
        let sum = |figure: fn(&Encoder) -> u64| {
            threads.iter().flat_map(|thread| thread.encoders.first()).map(figure).sum()
        };
        tell_of_strays(
            &self.def.id,
            sum(|encoder| encoder.gate.repeated_headers),
            sum(|encoder| encoder.scanner.byte_order_marks),
        );
        let mut account = Account::default();
        for (&(side, _), encoder) in threads.into_iter().flat_map(|thread| scans.iter().zip(thread.encoders))
        {
            account.tables[side].add(Tally { null_keyed: encoder.null_keyed, ..encoder.gate.tally });
        }
        let blank = self.blank_rows();
        let own = if let TableId::Side(side) = self.def.id { Some(side) } else { None };
        for side in scans.iter().map(|&(side, _)| side).chain(own.filter(|_| scans.is_empty())) {
            account.tables[side].add(Tally { read: blank, blank, ..Tally::default() });
        }
        Ok(account)
    }

    /// Rows that were blank, and came before a file's first.
    pub fn blank_rows(&self) -> u64 {
        lock(&self.queue).blank_rows
    }

    /// Refills `chunk`. With a long one comes a turn, to hold while it is worked on.
    pub fn next_chunk<'c>(
        &self,
        Place(current): &'c mut Place,
        chunk: &mut Chunk,
    ) -> Result<Option<(&'c Origin, Turn<'_>)>> {
        loop {
            if let Some(shared) = current.take() {
                let next = lock_soon(&shared.source).next_chunk_within(LONG_ROW, chunk)?;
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
                let mut source = Source::open(part, &self.def)?;
                let _turn = source.starts_with_long_row()?.then(|| lock(&self.long_rows));
                if let Some(ours) = self.file_schema()
                    && let Some(theirs) = source.read_schema_like(&ours.schema, &self.def)?
                {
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
