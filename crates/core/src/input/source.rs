//! Opens a part, and reads what comes before its rows: signature, title lines and header.

use super::delimiter::Candidates;
use super::gate::locate;
use super::{Extent, Origin, Part, Preview, header, title};
use crate::error::{Error, Result, bail, error};
use crate::plan::{FileSchema, Schema, TableDef};
use crate::rows::{Chunk, Chunker, Delimiter, Format, LineBreaks, MAX_COLUMNS, Next, Scanner, foreign};
use crate::spec::{BadRows, Column};
use crate::text::{Text, count, list};

/// An open part, positioned at its first row.
pub struct Source {
    pub origin: Origin,
    pub format: Format,
    /// Whether a `sep=` line gave the delimiter.
    pub states_delimiter: bool,
    chunker: Chunker,
    /// Blank rows that came before that position.
    pub blank_rows: u64,
    /// Threads share a source, and one that read on after an error would report another.
    failure: Option<Error>,
}

impl Source {
    /// Opens a part at its first line that is no title.
    pub fn open(part: Part, def: &TableDef) -> Result<Source> {
        let Part { origin, open } = part;
        let mut format = def.format.format_of(&origin.file);
        let mut states_delimiter = false;
        let mut chunker = Chunker::new(open()?, def.chunk_size);
        let mut pass_preamble = || -> Result<()> {
            foreign::refuse(chunker.peek(foreign::SIGNATURE)?)?;
            chunker.skip_byte_order_mark()?;
            let (is_empty, titles) = (chunker.peek(1)?.is_empty(), def.format.skip.unwrap_or(0));
            if let Some(stated) = stated_delimiter(chunker.peek(10)?).filter(|_| !def.rules.as_is) {
                if def.format.delimiter.is_some_and(|given| given != stated) {
                    bail!(
                        Data,
                        "line 1 says that the delimiter is {stated}, but the table's is {}",
                        format.delimiter
                    );
                }
                (format, states_delimiter) = (def.format.format_with(stated), true);
            }
            chunker.skip_lines(titles.max(states_delimiter.into()))?;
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
        let mut source = Source { origin, format, states_delimiter, chunker, blank_rows: 0, failure: None };
        source.drop_unnamed_partitions(def).map(|()| source)
    }

    /// A folder above the table is a column if the flags name it, and the file has no column of that name.
    fn drop_unnamed_partitions(&mut self, def: &TableDef) -> Result<()> {
        self.origin.partitions.retain(|partition| !partition.is_outer || def.is_named(&partition.name));
        if self.origin.partitions.iter().any(|partition| partition.is_outer) {
            let own = match def.format.given_names() {
                Some(names) => names.to_vec(),
                None => Preview::new(&self.peek()?, self.format)
                    .0
                    .into_iter()
                    .take(1)
                    .flat_map(|row| row.values)
                    .collect(),
            };
            self.origin.partitions.retain(|partition| {
                !partition.is_outer || !own.iter().any(|name| name.resembles(&partition.name))
            });
        }
        Ok(())
    }

    /// Refills `chunk`, or returns `false` at the end.
    pub fn next_chunk(&mut self, chunk: &mut Chunk) -> Result<bool> {
        self.next_chunk_within(usize::MAX, chunk).map(|next| next == Next::Chunk)
    }

    pub fn next_chunk_within(&mut self, limit: usize, chunk: &mut Chunk) -> Result<Next> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.chunker
            .next_chunk_within(limit, chunk)
            .map_err(|error| self.failure.insert(error.at(self.origin.place(self.chunker.line()))).clone())
    }

    pub fn starts_with_long_row(&mut self) -> Result<bool> {
        let mut chunk = Chunk::default();
        let next = self.next_chunk_within(crate::rows::LONG_ROW, &mut chunk)?;
        if next == Next::Chunk {
            self.chunker.put_back(&chunk, 0);
        }
        Ok(next == Next::Long)
    }

    /// The next lines, which stay unread.
    pub fn peek(&mut self) -> Result<Chunk> {
        let mut chunk = Chunk::default();
        self.next_chunk(&mut chunk)?;
        self.chunker.put_back(&chunk, 0);
        Ok(chunk)
    }

    pub fn other_delimiters(&mut self, def: &TableDef) -> Result<Option<Candidates>> {
        if self.states_delimiter {
            return Ok(None);
        }
        let partitions = self.origin.partition_names();
        let is_in_file = |column: &&Column| match column {
            Column::Number(number) => *number > 1 + partitions.len(),
            Column::Name(name) => !partitions.contains(name),
        };
        let wanted: Vec<_> = def.wanted.iter().filter(is_in_file).collect();
        Ok(Candidates::about(&self.peek()?, &def.format, self.format, &wanted))
    }

    /// Like `read_schema`. A file that starts with the very header of `known` needs no judging by its looks.
    pub(super) fn read_schema_like(&mut self, known: &Schema, def: &TableDef) -> Result<Option<FileSchema>> {
        let names = known.names.iter().flatten().filter(|_| known.header).map(|name| &name[..]);
        let header = Vec::from_iter(names).join(self.format.delimiter.bytes());
        let start = self.chunker.peek(header.len() + 1).map_err(|error| error.at(&self.origin.file))?;
        let is_familiar =
            !header.is_empty() && matches!(start.strip_prefix(&header[..]), Some([b'\n' | b'\r', ..]));
        self.schema_by(def, !is_familiar && !def.rules.as_is)
    }

    /// Reads the header, if there is one, and checks the flags against the columns.
    /// `None` if there are no rows and nothing else gives the columns.
    pub fn read_schema(&mut self, def: &TableDef) -> Result<Option<FileSchema>> {
        self.schema_by(def, !def.rules.as_is)
    }

    fn schema_by(&mut self, def: &TableDef, judges_looks: bool) -> Result<Option<FileSchema>> {
        let file = self.origin.file.clone();
        if def.rules.is_declared {
            return Ok(self
                .declared_schema(def)
                .map_err(|error| error.at(&file))?
                .map(|schema| FileSchema { file, schema }));
        }
        let header = def.format.has_header(&self.origin.partition_names());
        let is_at_top = !matches!(self.origin.extent, Extent::LaterSplit(_));
        if judges_looks && let Some(found) = self.other_delimiters(def)? {
            return Err(found.refusal(&def.id).at(file));
        }
        if is_at_top && judges_looks {
            let preview = Preview::new(&self.peek()?, self.format);
            title::refuse(&preview, def, header)
                .and_then(|()| header::refuse(&preview, def, header))
                .map_err(|error| error.at(&file))?;
        }
        let first_row = self.first_row(header && is_at_top)?;
        let checked_schema = || {
            Ok(match first_row {
                Some(names) if header && is_at_top => Some(self.schema_from_header(names, def)?),
                None if header && self.origin.extent == Extent::FirstSplit && self.chunker.line() > 1 => {
                    bail!(Setup, "the first split ends before the header; {LARGER_SPLITS}")
                }
                row => self.schema_from_row(row, header, def)?,
            })
        };
        let schema = checked_schema().map_err(|error| error.at(&file))?;
        Ok(schema.map(|schema| FileSchema { file, schema }))
    }

    /// Hive would read a file with another delimiter as one column and many nulls.
    fn declared_schema(&mut self, def: &TableDef) -> Result<Option<Schema>> {
        let (schema, start) = (self.given_schema(def), self.peek()?.bytes);
        let delimiter = self.format.delimiter;
        let is_one_column =
            !start.trim_ascii().is_empty() && memchr::memmem::find(&start, delimiter.bytes()).is_none();
        if is_one_column
            && def.rules.bad_rows != BadRows::Pad
            && schema.as_ref().is_some_and(|schema| schema.width > 1)
        {
            bail!(
                Data,
                "{} is declared with the delimiter {delimiter}, which this file does not have; mend the declaration, or use --bad-rows pad",
                def.id
            );
        }
        Ok(schema)
    }

    fn given_schema(&self, def: &TableDef) -> Option<Schema> {
        let Schema { width, names, .. } = Schema::given(&def.format, self.format)?;
        Some(self.schema(width, def.format.has_header(&self.origin.partition_names()), names))
    }

    fn schema(&self, width: usize, header: bool, names: Option<Vec<Text>>) -> Schema {
        let outer_partitions = self.origin.partitions.iter().filter(|partition| partition.is_outer).count();
        Schema {
            format: self.format,
            width,
            header,
            names,
            partitions: self.origin.partition_names(),
            outer_partitions,
        }
    }

    fn schema_from_header(&self, names: Vec<Text>, def: &TableDef) -> Result<Schema> {
        let given = self.given_schema(def);
        if let Some(given) = given.filter(|given| given.width != names.len() || !given.agrees_with(&names)) {
            let (names, side, columns) = (list(&names), &def.id, given.describe());
            bail!(
                Data,
                "the header is {names}, but by --columns or its first file the {side} table has {columns}; \
                 all files need the same header"
            );
        }
        let names = def.format.given_names().map_or(names, <[Text]>::to_vec);
        Ok(self.schema(names.len(), true, Some(names)))
    }

    fn schema_from_row(
        &self,
        row: Option<Vec<Text>>,
        header: bool,
        def: &TableDef,
    ) -> Result<Option<Schema>> {
        let (None, Some(row)) = (&def.format.columns, row) else {
            return Ok(self.given_schema(def));
        };
        if def.rules.bad_rows != BadRows::Fail {
            bail!(Usage, "the first row may be a bad one; with --bad-rows, give {}", def.id.flag("columns"));
        }
        Ok(Some(self.schema(row.len(), header, None)))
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
            if let Some(values) = found.map_err(|error| locate(error, &rows, &self.origin, &chunk))? {
                self.chunker.put_back(&chunk, if consume { rows.extent().end } else { rows.extent().start });
                return Ok(Some(values));
            }
        }
        Ok(None)
    }
}

/// The delimiter in the line `sep=;`, which Excel obeys.
fn stated_delimiter(start: &[u8]) -> Option<Delimiter> {
    match *start {
        [b's', b'e', b'p', b'=', byte, b'\n' | b'\r', ..]
        | [b'"', b's', b'e', b'p', b'=', byte, b'"', b'\n' | b'\r', ..] => {
            Delimiter::from_bytes(&[byte]).ok()
        }
        _ => None,
    }
}

const LARGER_SPLITS: &str = "raise -D mapreduce.input.fileinputformat.split.minsize";
