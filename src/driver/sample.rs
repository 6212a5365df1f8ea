//! A bounded look at a table, for estimating its size, finding hot keys and explaining a poor match.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::progress::Watched;
use super::tables::Table;
use crate::error::{Context, Kind, Result};
use crate::input::{Encoder, Extent, Origin, Part, Reading, Source};
use crate::join::Block;
use crate::plan::Shape;
use crate::rows::{Chunk, LineBreaks, Writing, foreign};
use crate::side::Side;
use crate::spec::Spec;
use crate::storage::{FileType, open_lines};

const WINDOWS: u64 = 64;

pub struct Sample {
    pub side: Side,
    pub shape: Shape,
    /// Rows without titles and headers. The first chunk is the top of the table.
    chunks: Vec<(Origin, Chunk)>,
    /// The share of the table that the sample is: 1 if it is all of it.
    pub coverage: f64,
}

impl Sample {
    /// About `budget` bytes, from windows that are spread over the table, since it may be sorted.
    pub fn take(table: &Table, spec: &Spec, side: Side, shape: &Shape, budget: u64) -> Result<Sample> {
        let reading = Reading::new(spec, side);
        let mut sample = Sample { side, shape: shape.clone(), chunks: Vec::new(), coverage: 0.0 };
        let total: u64 = table.files.iter().map(|file| file.status.size).sum();
        let is_small = total <= budget && table.files.len() as u64 <= WINDOWS;
        let (mut passed, mut covered, mut is_whole) = (0u64, 0, true);
        for (index, file) in table.files.iter().enumerate() {
            let size = file.status.size;
            let step = total.div_ceil(WINDOWS).max(1);
            let windows: Vec<u64> = (passed.next_multiple_of(step)..passed + size)
                .step_by(step as usize)
                .map(|at| at - passed)
                .collect();
            passed += size;
            let is_stream = file.status.file_type == FileType::Stream;
            if windows.is_empty() && !is_small && !is_stream {
                is_whole &= size == 0;
                continue;
            }
            let window = budget / WINDOWS;
            let can_seek = || {
                !is_stream && (file.location.is_local() || file.location.fs.is_native(&file.location.path))
            };
            let is_splittable = !is_small && file.codec().is_none() && can_seek() && is_text(table, index)?;
            let from_top = match is_splittable {
                true => window,
                // Decoders read ahead, which would spoil the coverage of a short stretch.
                false if is_small || is_stream => budget,
                false => (window * windows.len() as u64).max(1 << 20),
            };
            let stored = Arc::new(AtomicU64::new(0));
            let count = stored.clone();
            let open =
                || Ok(Watched::wrap(table.peek(index)?, move |bytes| _ = count.fetch_add(bytes, Relaxed)));
            let mut source = Source::open(file.part_from(LineBreaks::Quoted, open), reading)?;
            source.read_shape(reading)?;
            let reached_end = sample.read(source, from_top);
            is_whole &= reached_end;
            covered += stored.load(Relaxed);
            for &start in windows
                .iter()
                .filter(|&&start| is_splittable && !reached_end && start >= stored.load(Relaxed))
            {
                let range = start..(start + window).min(size);
                covered += range.end - range.start;
                let open = Box::new(|| open_lines(&file.location, size, range));
                let part =
                    Part { origin: file.origin(Extent::LaterSplit(start), LineBreaks::Forbidden), open };
                sample.read(Source::open(part, reading)?, u64::MAX);
            }
        }
        sample.coverage =
            if is_whole { 1.0 } else { (covered as f64 / total.max(covered).max(1) as f64).min(0.99) };
        Ok(sample)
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
        self.encode(self.encoder(spec)?, line_breaks)
    }

    /// The keys that `spec` would give, as records without pieces. There are none if it does not fit the table.
    pub fn keys(&self, spec: &Spec) -> Block {
        self.encoder(spec)
            .and_then(|encoder| self.encode(encoder.keys_only(), LineBreaks::Quoted))
            .unwrap_or_default()
    }

    fn encoder(&self, spec: &Spec) -> Result<Encoder> {
        let writing = Writing {
            format: spec.output_format(spec.tables.left.format_of("")),
            line_breaks: LineBreaks::Forbidden,
        };
        Encoder::new(Reading::new(spec, self.side), &self.shape, writing)
    }

    fn encode(&self, mut encoder: Encoder, line_breaks: LineBreaks) -> Result<Block> {
        let mut all = Block::default();
        for (origin, chunk) in &self.chunks {
            match encoder.encode(&Origin { line_breaks, ..origin.clone() }, chunk) {
                Ok(block) => all.bytes.extend_from_slice(&block.bytes),
                Err(error) if origin.extent == Extent::Whole => return Err(error),
                Err(_) => {}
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

fn is_text(table: &Table, index: usize) -> Result<bool> {
    check_text(table, index)
        .map(|()| true)
        .or_else(|error| if error.kind == Kind::Data { Ok(false) } else { Err(error) })
}
