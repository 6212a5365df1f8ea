//! Opens a part, and reads what comes before its rows: signature, title lines and header.

use super::delimiter::Doubt;
use super::{Extent, Origin, Part, Preview, title};
use crate::error::{Result, bail, error};
use crate::plan::{Projection, Shape, Witness};
use crate::rows::{Chunk, Chunker, Format, LineBreaks, MAX_COLUMNS, Scanner, foreign};
use crate::side::Side;
use crate::spec::{BadRows, Column, Selected, Spec, TableSpec};
use crate::text::{Text, count, list};

/// Which table is read, and how.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub spec: &'a Spec,
    pub side: Side,
    /// How much is read at a time. The default leaves a chunk, its records and their output in the L2 cache.
    pub chunk_size: usize,
}

impl<'a> Reading<'a> {
    pub fn new(spec: &'a Spec, side: Side) -> Reading<'a> {
        Reading { spec, side, chunk_size: 64 << 10 }
    }

    pub fn table(self) -> &'a TableSpec {
        &self.spec.tables[self.side]
    }
}

/// An open part, positioned at its first row.
pub struct Source {
    pub origin: Origin,
    pub format: Format,
    chunker: Chunker,
    /// Blank rows that came before that position.
    pub blank_rows: u64,
}

impl Source {
    /// Opens a part at its first line that is no title.
    pub fn open(part: Part, reading: Reading) -> Result<Source> {
        let Part { origin, open } = part;
        let format = reading.table().format_of(&origin.file);
        let mut chunker = Chunker::new(open()?, reading.chunk_size);
        let mut pass_preamble = || -> Result<()> {
            foreign::refuse(chunker.peek(foreign::SIGNATURE)?)?;
            chunker.skip_byte_order_mark()?;
            let (is_empty, titles) = (chunker.peek(1)?.is_empty(), reading.table().skip.unwrap_or(0));
            chunker.skip_lines(titles)?;
            if origin.extent == Extent::FirstSplit && !is_empty && chunker.line() <= titles {
                bail!(Setup, "the first split ends within the lines of --skip; {LARGER_SPLITS}");
            }
            Ok(())
        };
        if !matches!(origin.extent, Extent::LaterSplit(_)) {
            pass_preamble().map_err(|error| error.at(&origin.file))?;
        }
        if origin.line_breaks == LineBreaks::Quoted {
            chunker.respect_quotes(format);
        }
        Ok(Source { origin, format, chunker, blank_rows: 0 })
    }

    /// Refills `chunk`, or returns `false` at the end.
    pub fn next_chunk(&mut self, chunk: &mut Chunk) -> Result<bool> {
        self.chunker.next_chunk(chunk).map_err(|error| error.at(self.origin.place(self.chunker.line())))
    }

    /// The next lines, which stay unread.
    pub fn peek(&mut self) -> Result<Chunk> {
        let mut chunk = Chunk::default();
        self.next_chunk(&mut chunk)?;
        self.chunker.put_back(&chunk, 0);
        Ok(chunk)
    }

    pub fn doubt_delimiter(&mut self, reading: Reading) -> Result<Option<Doubt>> {
        let table = reading.table();
        let selected = reading.spec.select.iter().flat_map(|item| match item {
            Selected::Qualified(side, columns) if *side == reading.side => &columns[..],
            _ => &[],
        });
        let partitions = self.origin.partition_names();
        let is_in_file = |column: &&Column| match column {
            Column::Number(number) => *number > 1 + partitions.len(),
            Column::Name(name) => !partitions.contains(name),
        };
        let wanted: Vec<_> = table.key.iter().chain(selected).filter(is_in_file).collect();
        Ok(Doubt::about(&self.peek()?, table, self.format, &wanted))
    }

    /// Reads the header, if there is one, and checks the flags against the columns.
    /// `None` if there are no rows and nothing else gives the columns.
    pub fn read_shape(&mut self, reading: Reading) -> Result<Option<Witness>> {
        let file = self.origin.file.clone();
        let header = reading.table().has_header(&self.origin.partition_names());
        let is_at_top = !matches!(self.origin.extent, Extent::LaterSplit(_));
        if let Some(doubt) = self.doubt_delimiter(reading)? {
            return Err(doubt.refusal(reading.side).at(file));
        }
        if is_at_top {
            let preview = Preview::new(&self.peek()?, self.format);
            title::refuse(&preview, reading.spec, reading.side, header).map_err(|error| error.at(&file))?;
        }
        let first_row = self.first_row(header && is_at_top)?;
        let checked_shape = || {
            let shape = match first_row {
                Some(names) if header && is_at_top => Some(self.shape_from_header(names, reading)?),
                None if header && self.origin.extent == Extent::FirstSplit && self.chunker.line() > 1 => {
                    bail!(Setup, "the first split ends before the header; {LARGER_SPLITS}")
                }
                row => self.shape_from_row(row, header, reading)?,
            };
            shape.map(|shape| Projection::new(reading.spec, reading.side, &shape).map(|_| shape)).transpose()
        };
        let shape = checked_shape().map_err(|error| error.at(&file))?;
        Ok(shape.map(|shape| Witness { file, shape }))
    }

    fn given_shape(&self, reading: Reading) -> Option<Shape> {
        Shape::given(reading.table(), self.format, self.origin.partition_names())
    }

    fn shape_from_header(&self, names: Vec<Text>, reading: Reading) -> Result<Shape> {
        let given = self.given_shape(reading);
        if let Some(given) = given.filter(|given| given.width != names.len() || !given.agrees_with(&names)) {
            let (names, side, columns) = (list(&names), reading.side, given.describe());
            bail!(
                Data,
                "the header is {names}, but by --columns or its first file the {side} table has {columns}"
            );
        }
        let names = reading.table().given_names().map_or(names, <[Text]>::to_vec);
        let partitions = self.origin.partition_names();
        Ok(Shape { format: self.format, width: names.len(), header: true, names: Some(names), partitions })
    }

    fn shape_from_row(
        &self,
        row: Option<Vec<Text>>,
        header: bool,
        reading: Reading,
    ) -> Result<Option<Shape>> {
        let (None, Some(row)) = (&reading.table().columns, row) else {
            return Ok(self.given_shape(reading));
        };
        if reading.spec.bad_rows != BadRows::Fail {
            bail!(Usage, "the first row may be a bad one; with --bad-rows, give --{}-columns", reading.side);
        }
        let partitions = self.origin.partition_names();
        Ok(Some(Shape { format: self.format, width: row.len(), header, names: None, partitions }))
    }

    /// The first row that is not blank. It stays unread unless `consume` is set.
    fn first_row(&mut self, consume: bool) -> Result<Option<Vec<Text>>> {
        let (mut chunk, mut scanner) = (Chunk::default(), Scanner::default());
        while self.next_chunk(&mut chunk)? {
            let mut rows = scanner.scan(&chunk.bytes, self.format, self.origin.line_breaks);
            let found = loop {
                match rows.next_row() {
                    Ok(Some(row)) if row.is_blank() => self.blank_rows += 1,
                    Ok(Some(row)) if row.width() > MAX_COLUMNS => {
                        let columns = count(row.width(), "column");
                        break Err(error!(
                            Data,
                            "{columns} are more than the limit of {MAX_COLUMNS}; check --delimiter"
                        ));
                    }
                    other => break other.map(|row| row.map(|row| row.values().map(Text::from).collect())),
                }
            };
            if let Some(values) =
                found.map_err(|error| error.at(self.origin.place(chunk.line + rows.lines_before())))?
            {
                self.chunker.put_back(&chunk, if consume { rows.extent().end } else { rows.extent().start });
                return Ok(Some(values));
            }
        }
        Ok(None)
    }
}

const LARGER_SPLITS: &str = "raise -D mapreduce.input.fileinputformat.split.minsize";
