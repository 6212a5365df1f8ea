//! Turns rows into records: checks their width, makes the key and keeps the needed pieces.

use super::{Origin, Reading};
use crate::account::Tally;
use crate::error::{Result, bail};
use crate::join::Block;
use crate::join::key::{KeyMaker, NULL};
use crate::plan::{Piece, Projection, Shape};
use crate::rows::{Chunk, Format, Row, RowBuf, Scanner, Writing};
use crate::spec::BadRows;
use crate::text::{Shown, count};

/// One thread's reader of one side.
pub struct Encoder {
    format: Format,
    width: Width,
    projection: Projection,
    keys: KeyMaker,
    keeps_null_keys: bool,
    writing: Writing,
    scanner: Scanner,
    piece: Vec<u8>,
    block: Block,
    pub tally: Tally,
}

impl Encoder {
    pub fn new(Reading { spec, side, .. }: Reading, shape: &Shape, writing: Writing) -> Result<Encoder> {
        let projection = Projection::new(spec, side, shape)?;
        Ok(Encoder {
            format: shape.format,
            width: Width {
                columns: shape.width,
                format: shape.format,
                bad_rows: spec.bad_rows,
                row: RowBuf::default(),
            },
            keys: KeyMaker::new(&spec.nulls, &spec.ignore),
            keeps_null_keys: spec.how.writes_alone(side, false),
            writing,
            scanner: Scanner::default(),
            piece: Vec::new(),
            block: Block { bytes: Vec::new(), pieces: projection.pieces.len() },
            tally: Tally::default(),
            projection,
        })
    }

    /// Leaves the pieces out of the records.
    pub fn keys_only(mut self) -> Encoder {
        self.projection.pieces.clear();
        self.block.pieces = 0;
        self
    }

    pub fn encode(&mut self, origin: &Origin, chunk: &Chunk) -> Result<&Block> {
        let Encoder { block, tally, scanner, width, piece: scratch, .. } = self;
        block.bytes.clear();
        let can_copy = self.writing.can_copy(self.format);
        let mut rows = scanner.scan(&chunk.bytes, self.format, origin.line_breaks);
        let mut encode_all = || -> Result<()> {
            while let Some(mut row) = rows.next_row()? {
                tally.read += 1;
                if row.is_blank() {
                    tally.blank += 1;
                    continue;
                }
                if row.width() != width.columns || !origin.partitions.is_empty() {
                    let Some(whole) = width.complete(row, origin, tally)? else { continue };
                    row = whole;
                }
                let key = self.keys.key(&self.projection.key, |column| row.value(column));
                if key == NULL {
                    tally.null_keyed += 1;
                    if !self.keeps_null_keys {
                        continue;
                    }
                }
                block.push_field(key);
                for piece in &self.projection.pieces {
                    match &piece.runs[..] {
                        [run] if can_copy && row.plain => block.push_field(row.span(run.clone())),
                        _ => block.push_field(gather(row, piece, can_copy, self.writing, scratch)?),
                    }
                }
            }
            Ok(())
        };
        encode_all().map_err(|error| error.at(origin.place(chunk.line + rows.lines_before())))?;
        Ok(&self.block)
    }
}

/// Holds rows to the table's width.
struct Width {
    columns: usize,
    format: Format,
    bad_rows: BadRows,
    row: RowBuf,
}

impl Width {
    /// The row with its padding and partition values, or `None` if it is to be skipped.
    fn complete(&mut self, row: Row, origin: &Origin, tally: &mut Tally) -> Result<Option<Row<'_>>> {
        match self.bad_rows {
            _ if row.width() == self.columns => {}
            BadRows::Pad if row.width() < self.columns => tally.padded += 1,
            BadRows::Skip => {
                tally.bad += 1;
                return Ok(None);
            }
            BadRows::Fail | BadRows::Pad => bail!(
                Data,
                "{} where the table has {}, in {}; check --delimiter, or use --bad-rows skip{}",
                count(row.width(), "column"),
                self.columns,
                Shown(row.span(0..row.width())),
                if row.width() < self.columns { " or pad" } else { "" }
            ),
        }
        self.row.copy_from(row, self.format.delimiter.byte());
        (row.width()..self.columns).for_each(|_| self.row.push(b""));
        let null = self.format.null();
        origin
            .partitions
            .iter()
            .for_each(|partition| self.row.push(partition.value.as_deref().unwrap_or(null)));
        Ok(Some(self.row.row()))
    }
}

/// A piece that cannot be taken from the row in one stretch.
fn gather<'a>(
    row: Row,
    piece: &Piece,
    can_copy: bool,
    writing: Writing,
    out: &'a mut Vec<u8>,
) -> Result<&'a [u8]> {
    out.clear();
    for run in &piece.runs {
        if can_copy && row.plain {
            out.extend_from_slice(row.span(run.clone()));
        } else {
            writing.write_all(run.clone().map(|column| row.value(column)), out)?;
        }
        out.push(writing.delimiter());
    }
    Ok(&out[..out.len() - 1])
}
