//! Turns rows into records: checks their width, makes the key and keeps the needed pieces.

use super::looks::{is_footer, is_ruler};
use super::stray::{Screen, Stray};
use super::{Origin, Reading};
use crate::account::Tally;
use crate::error::{Error, Result, bail};
use crate::join::key::{KeyMaker, NULL};
use crate::join::{Block, push_piece};
use crate::machine::with_modern_instructions;
use crate::plan::{Piece, Projection, Shape};
use crate::rows::{Chunk, Format, LONG_ROW, Row, RowBuf, Rows, Scanner, Writing};
use crate::spec::BadRows;
use crate::text::{Shown, count};

/// One thread's reader of one side.
pub struct Encoder {
    format: Format,
    width: Width,
    screen: Screen,
    projection: Projection,
    keys: KeyMaker,
    keeps_null_keys: bool,
    writing: Writing,
    scanner: Scanner,
    piece: Vec<u8>,
    body: Vec<u8>,
    block: Block,
    pub tally: Tally,
    pub repeated_headers: u64,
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
                as_is: spec.as_is,
                row: RowBuf::default(),
            },
            screen: Screen::new(shape, spec.as_is),
            keys: KeyMaker::new(&spec.nulls, &spec.ignore),
            keeps_null_keys: spec.how.writes_alone(side, false),
            writing,
            scanner: Scanner::default(),
            piece: Vec::new(),
            body: Vec::new(),
            block: Block::default(),
            tally: Tally::default(),
            repeated_headers: 0,
            projection,
        })
    }

    /// Leaves the pieces out of the records.
    pub fn keys_only(mut self) -> Encoder {
        self.projection.pieces.clear();
        self
    }

    pub fn byte_order_marks(&self) -> u64 {
        self.scanner.byte_order_marks
    }

    /// Passes the records of `chunk` to `consume`, in one block or several.
    pub fn encode(
        &mut self,
        origin: &Origin,
        chunk: &Chunk,
        mut consume: impl FnMut(&Block) -> Result<()>,
    ) -> Result<()> {
        let mut scanner = std::mem::take(&mut self.scanner);
        let mut rows = scanner.scan(&chunk.bytes, self.format, origin.line_breaks);
        let mut more = true;
        while more {
            more = with_modern_instructions(
                #[inline(always)]
                || self.fill_block(&mut rows, origin),
            )
            .map_err(|error| locate(error, &rows, origin, chunk))?;
            consume(&self.block)?;
        }
        if chunk.bytes.len() > LONG_ROW {
            (self.block, self.piece, self.body, self.width.row) = Default::default();
            scanner.free_buffers();
        }
        self.scanner = scanner;
        Ok(())
    }

    /// Returns whether rows are left, as they are when padding makes records much larger than their lines.
    #[inline(always)]
    fn fill_block(&mut self, rows: &mut Rows, origin: &Origin) -> Result<bool> {
        const FULL: usize = 512 << 10;
        let Encoder { block, tally, width, piece, body, .. } = self;
        let can_copy = self.writing.can_copy(self.format);
        let pieces = &self.projection.pieces[..];
        let only_run = match pieces {
            [only] if can_copy && only.runs.len() == 1 => only.runs.first(),
            _ => None,
        };
        let needs_many =
            self.projection.key.len() + pieces.iter().map(|piece| piece.runs.len()).sum::<usize>() > 64;
        let mut offsets = Vec::new();
        block.bytes.clear();
        while block.bytes.len() < FULL {
            let Some(mut row) = rows.next_row()? else { return Ok(false) };
            tally.read += 1;
            if row.is_blank() {
                tally.blank += 1;
                continue;
            }
            match if row.width() == width.columns { self.screen.find(row) } else { None } {
                None => {}
                Some(Stray::SameHeader) => {
                    tally.read -= 1;
                    self.repeated_headers += 1;
                    continue;
                }
                Some(Stray::Ruler | Stray::Footer) if width.bad_rows == BadRows::Skip => {
                    tally.bad += 1;
                    continue;
                }
                Some(stray) => return Err(stray.refusal(row)),
            }
            if row.width() != width.columns || !origin.partitions.is_empty() {
                let Some(whole) = width.complete(row, origin, tally)? else { continue };
                row = whole;
            }
            if needs_many {
                row = row.indexed(&mut offsets);
            }
            let key = self.keys.key(
                &self.projection.key,
                #[inline(always)]
                |column| row.value(column),
            );
            if key == NULL {
                tally.null_keyed += 1;
                if !self.keeps_null_keys {
                    continue;
                }
            }
            match only_run {
                Some(run) if row.plain => block.push(key, row.span(run.clone())),
                _ => block.push(
                    key,
                    gather(row, pieces, can_copy && row.plain, self.format, &self.writing, piece, body)?,
                ),
            }
        }
        Ok(true)
    }
}

/// Names the line of the row that failed.
pub(super) fn locate(mut error: Error, rows: &Rows, origin: &Origin, chunk: &Chunk) -> Error {
    if rows.looks_escaped() {
        error.message +=
            "; if backslashes are escapes here, use --escapes (with --no-quotes if values have none)";
    }
    error.at(origin.place(chunk.line + rows.lines_before()))
}

/// Holds rows to the table's width.
struct Width {
    columns: usize,
    format: Format,
    bad_rows: BadRows,
    as_is: bool,
    row: RowBuf,
}

impl Width {
    /// The row with its padding and partition values, or `None` if it is to be skipped.
    fn complete(&mut self, row: Row, origin: &Origin, tally: &mut Tally) -> Result<Option<Row<'_>>> {
        // Half of a row that an escape continues must be neither skipped nor padded.
        let is_continued =
            || !self.as_is && !self.format.escapes && row.values().any(|value| value.ends_with(b"\\"));
        match self.bad_rows {
            _ if row.width() == self.columns => {}
            // Spaces alone can be a value only in a table of one column.
            _ if row.width() == 1 && row.value(0).trim_ascii().is_empty() => {
                tally.blank += 1;
                return Ok(None);
            }
            BadRows::Pad if !self.as_is && is_ruler(row.values()) => return Err(Stray::Ruler.refusal(row)),
            BadRows::Pad | BadRows::Fail if !self.as_is && is_footer(row.bytes()) => {
                return Err(Stray::Footer.refusal(row));
            }
            BadRows::Pad if row.width() < self.columns && !is_continued() => tally.padded += 1,
            BadRows::Skip if !is_continued() => {
                tally.bad += 1;
                return Ok(None);
            }
            _ => bail!(
                Data,
                "{} where the table has {} (like its first row, or --columns): {}; \
                 check --delimiter, or use --bad-rows skip{}",
                count(row.width(), "column"),
                self.columns,
                Shown(row.span(0..row.width())),
                if row.width() < self.columns { " or pad" } else { "" }
            ),
        }
        self.row.copy_from(row, self.format.delimiter.bytes()[0]);
        let null = self.format.null();
        (row.width()..self.columns).for_each(|_| self.row.push(null));
        origin
            .partitions
            .iter()
            .for_each(|partition| self.row.push(partition.value.as_deref().unwrap_or(null)));
        Ok(Some(self.row.row()))
    }
}

/// A body that cannot be taken from the row in one stretch.
#[inline(always)]
fn gather<'a>(
    row: Row,
    pieces: &[Piece],
    can_copy: bool,
    input: Format,
    writing: &Writing,
    text: &mut Vec<u8>,
    body: &'a mut Vec<u8>,
) -> Result<&'a [u8]> {
    body.clear();
    for (index, piece) in pieces.iter().enumerate() {
        text.clear();
        for run in &piece.runs {
            if can_copy {
                text.extend_from_slice(row.span(run.clone()));
            } else {
                writing.write_columns(row, run.clone(), input, text)?;
            }
            writing.push_delimiter(text);
        }
        push_piece(
            &text[..text.len() - writing.format.delimiter.bytes().len()],
            index + 1 == pieces.len(),
            body,
        );
    }
    Ok(body)
}
