//! Turns rows into records: makes the key and keeps the needed pieces.

use std::ops::Range;

use super::Origin;
use super::gate::{Gate, locate};
use crate::append::{Appender, append};
use crate::cpu::Cpu;
use crate::error::Result;
use crate::join::key::{KeyMaker, NULL};
use crate::join::{Block, push_piece, push_piece_with};
use crate::plan::{Projection, Scan};
use crate::rows::{Bounds, Chunk, LONG_ROW, Row, Rows, Scanner, Writing};

/// One thread's share of a scan.
pub struct Encoder<'a> {
    scan: &'a Scan,
    writing: Writing,
    pub(super) gate: Gate,
    pub(super) scanner: Scanner,
    pub(super) null_keyed: u64,
    keys: KeyMaker,
    bounds: Bounds,
    /// The columns of each piece, if each is one run.
    only_runs: Option<Vec<Range<usize>>>,
    block: Block,
}

impl<'a> Encoder<'a> {
    pub fn new(scan: &'a Scan, writing: Writing) -> Encoder<'a> {
        let (gate, keys) = (Gate::new(&scan.schema, scan.rules), KeyMaker::new(&scan.nulls, &scan.ignore));
        let (scanner, block) = Default::default();
        let Projection { key, pieces } = &scan.projection;
        let runs = pieces.iter().flat_map(|piece| piece.runs.iter().cloned());
        let bounds = Bounds::new(runs.clone().chain(key.iter().map(|&column| column..column + 1)));
        let only_runs = pieces.iter().all(|piece| piece.runs.len() == 1).then(|| runs.collect());
        Encoder { scan, writing, gate, scanner, null_keyed: 0, keys, bounds, only_runs, block }
    }

    /// Passes the records of `chunk` to `consume`, in one block or several.
    pub fn encode(
        &mut self,
        origin: &Origin,
        chunk: &Chunk,
        mut consume: impl FnMut(&Block) -> Result<()>,
    ) -> Result<()> {
        let mut scanner = std::mem::take(&mut self.scanner);
        let mut rows = scanner.scan(&chunk.bytes, self.scan.schema.format, origin.line_breaks);
        let has_other_null = self.scan.has_one_null && memchr::memmem::find(&chunk.bytes, br"\N").is_some();
        let mut more = true;
        while more {
            more = Cpu::best()
                .run(
                    #[inline(always)]
                    |cpu| self.fill_block(&mut rows, origin, has_other_null, cpu),
                )
                .map_err(|error| locate(error, &rows, origin, chunk))?;
            consume(&self.block)?;
        }
        if chunk.bytes.len() > LONG_ROW {
            self.block = Block::default();
            self.gate.free_buffers();
            scanner.free_buffers();
        }
        self.scanner = scanner;
        Ok(())
    }

    /// Returns whether rows are left, as they are when padding makes records much larger than their lines.
    #[inline(always)]
    fn fill_block(
        &mut self,
        rows: &mut Rows,
        origin: &Origin,
        has_other_null: bool,
        cpu: Cpu,
    ) -> Result<bool> {
        const FULL: usize = 512 << 10;
        let Encoder { scan, writing, block, gate, null_keyed, bounds, .. } = self;
        let can_copy = writing.can_copy(scan.schema.format) && !has_other_null;
        let only_runs = self.only_runs.as_deref().filter(|_| can_copy);
        let copied_until = only_runs.into_iter().flatten().map(|run| run.end).max().unwrap_or(0);
        block.bytes.clear();
        while block.bytes.len() < FULL {
            let Some(row) = rows.next_row_on(cpu)? else { return Ok(false) };
            let Some(row) = gate.admit(row, origin)? else { continue };
            bounds.find(row, cpu);
            let key = self.keys.key(
                &scan.projection.key,
                #[inline(always)]
                |column| {
                    let value = bounds.span(row, column..column + 1);
                    if scan.has_one_null && row.is_literal(column) { literal_key(value) } else { value }
                },
            );
            if key == NULL {
                *null_keyed += 1;
                if !scan.keeps_null_keys {
                    continue;
                }
            }
            match only_runs.filter(|_| row.is_plain_until(copied_until)) {
                Some([run]) => block.push(key, bounds.span(row, run.clone())),
                Some(runs) => block.push_with(
                    key,
                    #[inline(always)]
                    |body| {
                        copy(row, bounds, runs, body);
                        Result::Ok(())
                    },
                )?,
                None => cpu.run(
                    #[inline(always)]
                    |_| {
                        block.push_with(
                            key,
                            #[inline(always)]
                            |body| gather(row, bounds, scan, can_copy, writing, body),
                        )
                    },
                )?,
            }
        }
        Ok(true)
    }
}

/// Stands for a value that only looks like a null. No row's own value has these bytes, which are no text.
#[cold]
fn literal_key(value: &[u8]) -> &'static [u8] {
    if value.is_empty() { b"\xFF\n\"\"" } else { b"\xFF\n\\N" }
}

/// Appends a body whose pieces stand in the row just as they are written.
#[inline(always)]
fn copy(row: Row, bounds: &Bounds, runs: &[Range<usize>], body: &mut Vec<u8>) {
    let mut body = Appender::new(body);
    for (index, run) in runs.iter().enumerate() {
        push_piece(bounds.span(row, run.clone()), index + 1 == runs.len(), &mut body);
    }
}

/// Appends any other body.
#[inline(always)]
fn gather(
    row: Row,
    bounds: &Bounds,
    scan: &Scan,
    can_copy: bool,
    writing: &Writing,
    body: &mut Vec<u8>,
) -> Result<()> {
    let pieces = &scan.projection.pieces;
    for (index, piece) in pieces.iter().enumerate() {
        push_piece_with(
            index + 1 == pieces.len(),
            body,
            #[inline(always)]
            |text| {
                for (index, run) in piece.runs.iter().enumerate() {
                    if index > 0 {
                        writing.push_delimiter(text);
                    }
                    if can_copy && row.is_plain_until(run.end) {
                        append(text, bounds.span(row, run.clone()));
                    } else {
                        let run = bounds.run(row, run.clone());
                        writing.write_columns(run, scan.schema.format, scan.has_one_null, text)?;
                    }
                }
                Result::Ok(())
            },
        )?;
    }
    Ok(())
}
