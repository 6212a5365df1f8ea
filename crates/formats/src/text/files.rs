//! A table's text files, for any number of threads.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read};
use std::mem::take;
use std::sync::Arc;

use mrjoin_core::error::Result;
use mrjoin_core::input::{Extent, Gate, Part, Place, Source, TableReader};
use mrjoin_core::plan::TableDef;
use mrjoin_core::rows::{LineBreaks, MAX_ROW, Reader, Scanner};

use super::columns::TextPiece;
use super::grid::Grid;
use super::lines::Cutter;
use crate::layout::TextLayout;
use crate::reading::{Counts, Reading, Split};

/// Large enough that a batch's own cost is small, and small enough for the L2 cache.
const CHUNK: usize = 256 << 10;

fn part_of(split: &Split, layout: &TextLayout) -> Part<'static> {
    let Part { mut origin, open } = match split.range.clone() {
        Some(range) => split.file.part_of_range(range),
        None => split.file.part(LineBreaks::Quoted),
    };
    // The scan gives partition values to whole batches.
    origin.partitions.clear();
    let lines = layout.footer_lines;
    let open = move || open().map(|text| if lines > 0 { WithoutFooter::wrap(text, lines) } else { text });
    Part { origin, open: Box::new(open) }
}

fn piece_for(layout: &Arc<TextLayout>, reading: &Arc<Reading>) -> TextPiece {
    let columns = reading.fields.iter().map(|field| field.source.columns().end).max().unwrap_or(0);
    TextPiece::new(Grid::new(layout.clone(), columns), reading.clone())
}

/// Those that have one layout.
pub struct TextFiles {
    layout: Arc<TextLayout>,
    cutter: Option<Cutter>,
    reader: TableReader<'static>,
    /// The number that the caller gave each file.
    numbers: HashMap<String, usize>,
}

impl TextFiles {
    pub fn open(layout: Arc<TextLayout>, splits: &[(usize, &Split)]) -> Result<TextFiles> {
        let numbers =
            splits.iter().map(|(number, split)| (split.file.location.to_string(), *number)).collect();
        let parts = splits.iter().map(|(_, split)| part_of(split, &layout)).collect();
        let reader = TableReader::open(parts, TableDef { chunk_size: CHUNK, ..layout.def.clone() })?;
        Ok(TextFiles { cutter: Cutter::of(&layout)?, reader, numbers, layout })
    }

    /// Those before a file's first row.
    pub fn blank_rows(&self) -> u64 {
        self.reader.blank_rows()
    }
}

/// One thread's place in the files.
pub struct TextCursor<'a> {
    files: &'a TextFiles,
    place: Place,
    scanner: Scanner,
    gate: Gate,
    pub piece: TextPiece,
}

impl<'a> TextCursor<'a> {
    pub fn new(files: &'a TextFiles, reading: &Arc<Reading>) -> TextCursor<'a> {
        let gate = Gate::new(&files.layout.schema, files.layout.def.rules);
        TextCursor {
            files,
            place: Place::default(),
            scanner: Scanner::default(),
            gate,
            piece: piece_for(&files.layout, reading),
        }
    }

    /// Gives the piece the next rows, and returns the number of their file.
    pub fn advance(&mut self) -> Result<Option<usize>> {
        let chunk = self.piece.grid.next_chunk();
        let Some((origin, _turn)) = self.files.reader.next_chunk(&mut self.place, chunk)? else {
            return Ok(None);
        };
        self.piece.counts.bytes += chunk.bytes.len() as u64;
        self.piece.grid.index(origin, &mut self.scanner, &mut self.gate, self.files.cutter.as_ref())?;
        self.piece.renew();
        Ok(Some(self.files.numbers[&origin.file]))
    }

    /// Those since the last call.
    pub fn take_counts(&mut self) -> Counts {
        Counts {
            tally: take(&mut self.gate.tally),
            cut: take(&mut self.gate.cut),
            repeated_headers: take(&mut self.gate.repeated_headers),
            byte_order_marks: take(&mut self.scanner.byte_order_marks),
            ..take(&mut self.piece.counts)
        }
    }
}

/// Rows from so many places that are spread over a file, since it may be sorted. Each piece comes with the bytes of
/// text that it is. What cannot be read is the scan's to report.
pub fn windows(
    split: &Split,
    layout: &Arc<TextLayout>,
    reading: &Arc<Reading>,
    windows: u64,
    bytes: u64,
) -> Vec<(TextPiece, u64)> {
    let size = split.file.status.size;
    let is_one_stretch =
        size <= 2 * bytes * windows || split.file.codec().is_some() || layout.footer_lines > 0;
    let chunk_size = (if is_one_stretch { 2 * bytes * windows } else { bytes }) as usize;
    let def = TableDef { chunk_size, ..layout.def.clone() };
    let read = |index: u64| -> Result<(TextPiece, u64)> {
        let start = (index > 0).then(|| index * (size - bytes) / (windows - 1));
        let window = Split { range: start.map(|start| start..start + bytes), ..split.clone() };
        let mut source = Source::open(part_of(&window, layout), &def)?;
        if source.origin.extent == Extent::Whole {
            source.read_schema(&def)?;
        }
        let mut piece = piece_for(layout, reading);
        let chunk = piece.grid.next_chunk();
        let length = source.next_chunk(chunk).map(|_| chunk.bytes.len() as u64)?;
        let mut gate = Gate::new(&layout.schema, def.rules);
        piece.grid.index(&source.origin, &mut Scanner::default(), &mut gate, Cutter::of(layout)?.as_ref())?;
        piece.renew();
        Ok((piece, length))
    };
    (0..if is_one_stretch { 1 } else { windows }).filter_map(|index| read(index).ok()).collect()
}

/// Holds back the last lines of a text.
struct WithoutFooter {
    text: BufReader<Reader>,
    lines: usize,
    ahead: VecDeque<Vec<u8>>,
    line: io::Cursor<Vec<u8>>,
}

impl WithoutFooter {
    fn wrap(text: Reader, lines: usize) -> Reader {
        Box::new(WithoutFooter {
            text: BufReader::new(text),
            lines,
            ahead: VecDeque::new(),
            line: io::Cursor::default(),
        })
    }
}

impl Read for WithoutFooter {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.line.fill_buf()?.is_empty() {
            let mut line = Vec::new();
            if self.text.by_ref().take(MAX_ROW as u64 + 2).read_until(b'\n', &mut line)? == 0 {
                return Ok(0);
            }
            self.ahead.push_back(line);
            if self.ahead.len() > self.lines {
                self.line = io::Cursor::new(self.ahead.pop_front().unwrap_or_default());
            }
        }
        self.line.read(buffer)
    }
}
