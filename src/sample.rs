//! A bounded look at a table, for estimating its size, finding hot keys and explaining a poor match.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::{DataFile, FileType, open_lines};
use mrjoin_core::input::{Encoder, Extent, Origin, Part, Preview, Source};
use mrjoin_core::join::Block;
use mrjoin_core::plan::{Scan, Schema, TableDef};
use mrjoin_core::rows::{Chunk, Delimiter, Format, LineBreaks, Scanner, Writing, foreign};
use mrjoin_core::side::Side;
use mrjoin_core::spec::Spec;

use super::progress::Watched;
use super::tables::Table;

const WINDOWS: u64 = 64;

/// While a DataNode is frozen each window may wait for it, so a sample settles for what it has by then.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Sample {
    pub side: Side,
    pub schema: Schema,
    /// Rows without titles and headers. The first chunk is the top of the table.
    chunks: Vec<(Origin, Chunk)>,
    /// The share of the table that the sample is: 1 if it is all of it.
    pub coverage: f64,
}

impl Sample {
    /// About `budget` bytes, from windows that are spread over the table, since it may be sorted.
    pub fn take(table: &Table, spec: &Spec, side: Side, schema: &Schema, budget: u64) -> Result<Sample> {
        let def = &TableDef::of(spec, side);
        let mut sample = Sample { side, schema: schema.clone(), chunks: Vec::new(), coverage: 0.0 };
        let total: u64 = table.files.iter().map(|file| file.status.size).sum();
        let is_small = total <= budget && table.files.len() as u64 <= WINDOWS;
        let (window, step) = (budget / WINDOWS, total.div_ceil(WINDOWS).max(1));
        let (mut passed, mut covered, mut is_whole) = (0u64, 0, true);
        let deadline = Instant::now() + PATIENCE;
        let has_time = || Instant::now() < deadline;
        for (index, file) in table.files.iter().enumerate() {
            if !has_time() {
                is_whole = false;
                break;
            }
            let size = file.status.size;
            let mut starts: Vec<u64> =
                (passed.next_multiple_of(step) - passed..size).step_by(step as usize).collect();
            passed += size;
            let from_top = if is_small || file.status.file_type == FileType::Stream {
                starts.clear();
                budget
            } else if starts.is_empty() {
                is_whole &= size == 0;
                continue;
            } else if file.codec().is_some()
                || file.location.is_encrypted()
                || check_text(table, index).is_err()
            {
                // It can be read only from its top. Decoders read ahead, which would spoil a
                // short stretch's coverage.
                (window * std::mem::take(&mut starts).len() as u64).max(1 << 20)
            } else {
                window
            };
            let (stored, reached_end) = sample.read_top(table, index, def, from_top)?;
            (covered, is_whole) = (covered + stored, is_whole && reached_end);
            for start in starts.into_iter().filter(|&start| start >= stored && has_time()) {
                covered += sample.read_window(file, def, start..(start + window).min(size))?;
            }
        }
        sample.coverage =
            if is_whole { 1.0 } else { (covered as f64 / total.max(covered).max(1) as f64).min(0.99) };
        Ok(sample)
    }

    /// Returns the stored bytes that it read, and whether they were all.
    fn read_top(&mut self, table: &Table, index: usize, def: &TableDef, budget: u64) -> Result<(u64, bool)> {
        let stored = Arc::new(AtomicU64::new(0));
        let count = stored.clone();
        let open = || Ok(Watched::wrap(table.peek(index)?, move |bytes| _ = count.fetch_add(bytes, Relaxed)));
        let mut source = Source::open(table.files[index].part_from(LineBreaks::Quoted, open), def)?;
        source.read_schema(def)?;
        let reached_end = self.read(source, budget);
        Ok((stored.load(Relaxed), reached_end))
    }

    fn read_window(&mut self, file: &DataFile, def: &TableDef, range: Range<u64>) -> Result<u64> {
        let (origin, length) =
            (file.origin(Extent::LaterSplit(range.start), LineBreaks::Forbidden), range.end - range.start);
        let open = Box::new(|| open_lines(&file.location, file.status.size, range));
        self.read(Source::open(Part { origin, open }, def)?, u64::MAX);
        Ok(length)
    }

    /// Returns whether it reached the end. An error ends the sample, and is the join's to report.
    fn read(&mut self, mut source: Source, budget: u64) -> bool {
        let mut length = 0;
        loop {
            let mut chunk = Chunk::default();
            match source.next_chunk(&mut chunk) {
                Ok(true) if length < budget => length += chunk.bytes.len() as u64,
                more => return matches!(more, Ok(false)),
            }
            self.chunks.push((source.origin.clone(), chunk));
        }
    }

    pub fn is_whole(&self) -> bool {
        self.coverage == 1.0
    }

    pub fn text_bytes(&self) -> usize {
        self.chunks.iter().map(|(_, chunk)| chunk.bytes.len()).sum()
    }

    /// The records that a task would make of the sample. Only errors at the top of a file count, because a
    /// window may start inside quotes.
    pub fn records(&self, spec: &Spec, line_breaks: LineBreaks) -> Result<Block> {
        self.encode(spec, &Scan::bind(spec, self.side, &self.schema)?, line_breaks)
    }

    /// The keys that `spec` would give, as records without pieces. There are none if
    /// it does not fit the table.
    pub fn keys(&self, spec: &Spec) -> Block {
        let keys = |mut scan: Scan| {
            scan.projection.pieces.clear();
            self.encode(spec, &scan, LineBreaks::Quoted)
        };
        Scan::bind(spec, self.side, &self.schema).and_then(keys).unwrap_or_default()
    }

    /// One column as it would be in another format, as keys.
    pub fn column_as(&self, format: Format, column: usize) -> Block {
        let (mut keys, mut scanner) = (Block::default(), Scanner::default());
        for (_, chunk) in &self.chunks {
            let mut rows = scanner.scan(&chunk.bytes, format, LineBreaks::Quoted);
            while let Ok(Some(row)) = rows.next_row() {
                keys.push(row.values().nth(column).unwrap_or(b""), b"");
            }
        }
        keys
    }

    /// What else might be the delimiter: for one column anything that makes a table, and otherwise tab.
    pub fn other_delimiters(&self) -> Vec<Delimiter> {
        let Some((_, top)) = self.chunks.first().filter(|_| self.schema.width == 1) else {
            return vec![Delimiter::TAB];
        };
        let lines = Preview::new(top, self.schema.format);
        let first = lines.0.first().map_or(&[][..], |row| &row.values[0]);
        // A colon between digits is a time.
        let is_clock = first.iter().all(|byte| !byte.is_ascii_alphabetic() || b"TZ".contains(byte));
        let ascii = first.iter().filter(|byte| b"~^:#!*=$%&".contains(byte) || byte.is_ascii_control());
        let runs = ascii.take(8).filter_map(|&byte| lines.punctuation_around(Delimiter::Byte(byte)));
        let signs =
            ["§", "¦", "þ", "¬", "‡"].iter().filter_map(|sign| Delimiter::from_bytes(sign.as_bytes()).ok());
        let mut others: Vec<_> =
            runs.chain(signs).chain(Delimiter::NAMED.map(|(_, delimiter)| delimiter)).collect();
        others.dedup();
        others.retain(|&other| {
            !(is_clock && other == Delimiter::Byte(b':'))
                && Preview::new(top, Format::new(other, None)).is_tabular()
        });
        others
    }

    fn encode(&self, spec: &Spec, scan: &Scan, line_breaks: LineBreaks) -> Result<Block> {
        let writing = Writing {
            format: spec.output_format(spec.tables.left.format_of("")),
            line_breaks: LineBreaks::Forbidden,
        };
        let (mut encoder, mut all) = (Encoder::new(scan, writing), Block::default());
        for (origin, chunk) in &self.chunks {
            let keep = |block: &Block| {
                all.bytes.extend_from_slice(&block.bytes);
                Ok(())
            };
            match encoder.encode(&Origin { line_breaks, ..origin.clone() }, chunk, keep) {
                Err(error) if origin.extent == Extent::Whole => return Err(error),
                _ => {}
            }
        }
        Ok(all)
    }
}

/// Fails if a file is not text as it stands, without the conversion from UTF-16 that whole files get.
pub fn check_text(table: &Table, index: usize) -> Result<()> {
    let (file, mut start) = (&table.files[index], Vec::new());
    file.decompress(table.peek(index)?)?
        .take(foreign::SIGNATURE as u64)
        .read_to_end(&mut start)
        .context(Kind::Input, &file.location)?;
    foreign::refuse(&start).map_err(|error| error.at(&file.location))
}
