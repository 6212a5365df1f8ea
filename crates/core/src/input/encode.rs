//! Turns rows into records: makes the key and keeps the needed pieces.

use super::Origin;
use super::gate::{Gate, locate};
use crate::error::Result;
use crate::join::key::{KeyMaker, NULL};
use crate::join::{Block, push_piece, push_piece_with};
use crate::machine::{append, with_modern_instructions};
use crate::plan::Scan;
use crate::rows::{Chunk, LONG_ROW, Row, Rows, Scanner, Writing};

/// One thread's share of a scan.
pub struct Encoder<'a> {
    scan: &'a Scan,
    writing: Writing,
    pub(super) gate: Gate,
    pub(super) scanner: Scanner,
    pub(super) null_keyed: u64,
    keys: KeyMaker,
    block: Block,
}

impl<'a> Encoder<'a> {
    pub fn new(scan: &'a Scan, writing: Writing) -> Encoder<'a> {
        let (gate, keys) = (Gate::new(&scan.schema, scan.rules), KeyMaker::new(&scan.nulls, &scan.ignore));
        let (scanner, block) = Default::default();
        Encoder { scan, writing, gate, scanner, null_keyed: 0, keys, block }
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
            more = with_modern_instructions(
                #[inline(always)]
                || self.fill_block(&mut rows, origin, has_other_null),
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
    fn fill_block(&mut self, rows: &mut Rows, origin: &Origin, has_other_null: bool) -> Result<bool> {
        const FULL: usize = 512 << 10;
        let Encoder { block, gate, null_keyed, .. } = self;
        let can_copy = self.writing.can_copy(self.scan.schema.format) && !has_other_null;
        let pieces = &self.scan.projection.pieces[..];
        let only_run = match pieces {
            [only] if can_copy && only.runs.len() == 1 => only.runs.first(),
            _ => None,
        };
        let needs_many =
            self.scan.projection.key.len() + pieces.iter().map(|piece| piece.runs.len()).sum::<usize>() > 64;
        let mut offsets = Vec::new();
        block.bytes.clear();
        while block.bytes.len() < FULL {
            let Some(row) = rows.next_row()? else { return Ok(false) };
            let Some(mut row) = gate.admit(row, origin)? else { continue };
            if needs_many {
                row = row.indexed(&mut offsets);
            }
            let key = self.keys.key(
                &self.scan.projection.key,
                #[inline(always)]
                |column| {
                    if self.scan.has_one_null && row.is_literal(column) {
                        literal_key(row.value(column))
                    } else {
                        row.value(column)
                    }
                },
            );
            if key == NULL {
                *null_keyed += 1;
                if !self.scan.keeps_null_keys {
                    continue;
                }
            }
            match only_run {
                Some(run) if row.is_plain_until(run.end) => block.push(key, row.span(run.clone())),
                _ => block.push_with(
                    key,
                    #[inline(always)]
                    |body| gather(row, self.scan, can_copy, &self.writing, body),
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

/// Appends a body that cannot be taken from the row in one stretch.
#[inline(always)]
fn gather(row: Row, scan: &Scan, can_copy: bool, writing: &Writing, body: &mut Vec<u8>) -> Result<()> {
    let pieces = &scan.projection.pieces;
    for (index, piece) in pieces.iter().enumerate() {
        if let [run] = &piece.runs[..]
            && can_copy
            && row.is_plain_until(run.end)
        {
            push_piece(row.span(run.clone()), index + 1 == pieces.len(), body);
            continue;
        }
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
                        append(text, row.span(run.clone()));
                    } else {
                        writing.write_columns(
                            row,
                            run.clone(),
                            scan.schema.format,
                            scan.has_one_null,
                            text,
                        )?;
                    }
                }
                Result::Ok(())
            },
        )?;
    }
    Ok(())
}
