//! A table's text files as grids, for any number of threads, and as a sample.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use mrjoin_core::error::Result;
use mrjoin_core::files::DataFile;
use mrjoin_core::input::{Extent, Gate, Part, Place, Source, TableReader};
use mrjoin_core::plan::TableDef;
use mrjoin_core::rows::{LineBreaks, Reader, Scanner};

use super::{Grid, TextLayout};

/// Large enough that a batch's own cost is small, and small enough for the L2 cache.
const CHUNK: usize = 256 << 10;

/// The scan gives partition values to whole batches.
fn without_partitions(mut part: Part) -> Part {
    part.origin.partitions.clear();
    part
}

fn whole(file: &DataFile, layout: &TextLayout) -> Part<'static> {
    let Part { origin, open } = without_partitions(file.part(LineBreaks::Quoted));
    let lines = layout.footer_lines;
    let open = move || open().map(|text| if lines > 0 { WithoutFooter::wrap(text, lines) } else { text });
    Part { origin, open: Box::new(open) }
}

pub struct TextFiles {
    layout: Arc<TextLayout>,
    reader: TableReader<'static>,
    /// The number that the caller gave each file.
    numbers: HashMap<String, usize>,
}

impl TextFiles {
    /// Each file comes with a number, and with the range of it that is read if not all is.
    pub fn open<'a>(
        layout: Arc<TextLayout>,
        files: impl Iterator<Item = (usize, &'a DataFile, Option<Range<u64>>)>,
    ) -> Result<TextFiles> {
        let part = |(number, file, range): (usize, &DataFile, Option<_>)| {
            (
                (file.location.to_string(), number),
                range.map_or_else(
                    || whole(file, &layout),
                    |range| without_partitions(file.part_of_range(range)),
                ),
            )
        };
        let (numbers, parts) = files.map(part).unzip();
        let reader = TableReader::open(parts, TableDef { chunk_size: CHUNK, ..layout.def.clone() })?;
        Ok(TextFiles { reader, numbers, layout })
    }
}

/// One thread's place in the files.
pub struct Cursor {
    files: Arc<TextFiles>,
    place: Place,
    pub scanner: Scanner,
    pub gate: Gate,
    /// Of the text that it has passed.
    pub bytes: u64,
    grid: Grid,
}

impl Cursor {
    pub fn new(files: Arc<TextFiles>, columns: usize) -> Cursor {
        let (gate, grid) = (
            Gate::new(&files.layout.schema, files.layout.def.rules),
            Grid::new(files.layout.clone(), columns),
        );
        Cursor { files, place: Place::default(), scanner: Scanner::default(), gate, bytes: 0, grid }
    }

    /// The next rows, and the number of their file.
    pub fn advance(&mut self) -> Result<Option<(&Grid, usize)>> {
        let chunk = self.grid.next_chunk();
        let Some((origin, _turn)) = self.files.reader.next_chunk(&mut self.place, chunk)? else {
            return Ok(None);
        };
        self.bytes += chunk.bytes.len() as u64;
        self.grid.index(origin, &mut self.scanner, &mut self.gate)?;
        Ok(Some((&self.grid, self.files.numbers[&origin.file])))
    }
}

/// Rows from places that are spread over the files, since they may be sorted, with the position of each file;
/// and the bytes of text that they are. What cannot be read is the scan's to report.
pub fn sample(layout: &Arc<TextLayout>, files: &[&DataFile], window: u64) -> (Vec<(Grid, usize)>, u64) {
    const WINDOWS: usize = 8;
    let filled: Vec<_> = files.iter().enumerate().filter(|(_, file)| file.status.size > 0).collect();
    let chosen: Vec<_> = filled.iter().step_by(filled.len().div_ceil(WINDOWS).max(1)).collect();
    let (mut grids, mut bytes) = (Vec::new(), 0);
    for &&(number, file) in &chosen {
        let (size, windows) = (file.status.size, (WINDOWS / chosen.len()) as u64);
        let is_one_stretch =
            size <= 2 * window * windows || file.codec().is_some() || layout.footer_lines > 0;
        let def = TableDef {
            chunk_size: (if is_one_stretch { 2 * window * windows } else { window }) as usize,
            ..layout.def.clone()
        };
        let later = (1..windows).filter(|_| !is_one_stretch).map(|index| {
            let start = index * (size - window) / (windows - 1);
            without_partitions(file.part_of_range(start..start + window))
        });
        for part in [whole(file, layout)].into_iter().chain(later) {
            let read = || -> Result<(Grid, usize)> {
                let (mut source, mut grid) =
                    (Source::open(part, &def)?, Grid::new(layout.clone(), layout.schema.width));
                if source.origin.extent == Extent::Whole {
                    source.read_schema(&def)?;
                }
                let chunk = grid.next_chunk();
                let length = source.next_chunk(chunk).map(|_| chunk.bytes.len())?;
                grid.index(&source.origin, &mut Scanner::default(), &mut Gate::new(&layout.schema, def.rules))
                    .map(|()| (grid, length))
            };
            if let Ok((grid, length)) = read() {
                grids.push((grid, number));
                bytes += length as u64;
            }
        }
    }
    (grids, bytes)
}

/// Holds back the last lines of a text.
struct WithoutFooter {
    text: BufReader<Reader>,
    lines: usize,
    ahead: std::collections::VecDeque<Vec<u8>>,
    line: io::Cursor<Vec<u8>>,
}

impl WithoutFooter {
    fn wrap(text: Reader, lines: usize) -> Reader {
        Box::new(WithoutFooter {
            text: BufReader::new(text),
            lines,
            ahead: Default::default(),
            line: Default::default(),
        })
    }
}

impl Read for WithoutFooter {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.line.fill_buf()?.is_empty() {
            let mut line = Vec::new();
            if self.text.by_ref().take(mrjoin_core::rows::MAX_ROW as u64 + 2).read_until(b'\n', &mut line)?
                == 0
            {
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
