//! Settles what a task cannot, since it sees one split: each table's delimiter and width.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::DataFile;
use mrjoin_core::input::delimiter::Doubt;
use mrjoin_core::input::{Preview, Reading, Source, TableReader};
use mrjoin_core::plan::{Layout, Shape};
use mrjoin_core::rows::{Delimiter, LineBreaks, Writing};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::{BadRows, Columns, Spec};
use mrjoin_core::text::list;

use super::explain::ends;
use super::tables::{Table, Tables};

pub type Shapes = Sides<Option<Shape>>;

/// Writes its findings into `spec`, as if the user had given them as flags.
pub fn inspect(spec: &mut Spec, tables: &Tables, line_breaks: LineBreaks) -> Result<Shapes> {
    settle_partition_names(spec, tables)?;
    settle_delimiters(spec, tables)?;
    for side in Side::BOTH {
        settle_width(spec, side, &tables.sides[side])?;
    }
    let shapes = Sides::try_new(|side| {
        Ok(TableReader::open(tables.sides[side].peek_parts(), Reading::new(spec, side))?.shape().cloned())
    })?;
    if !spec.as_is {
        ends::check(spec, tables, &shapes)?;
    }
    let writing = Writing { format: spec.output_format(spec.tables.left.format_of("")), line_breaks };
    Layout::new(spec, Sides::new(|side| shapes[side].as_ref()), writing)?;
    Ok(shapes)
}

/// The first file that has a line in it.
pub fn first_source(table: &Table, reading: Reading) -> Result<Option<Source>> {
    for part in table.peek_parts() {
        let mut source = Source::open(part, reading)?;
        if !source.peek()?.bytes.trim_ascii().is_empty() {
            return Ok(Some(source));
        }
    }
    Ok(None)
}

/// A bare name that is one table's partition says nothing of the other's header.
fn settle_partition_names(spec: &mut Spec, tables: &Tables) -> Result<()> {
    for side in Side::BOTH {
        let source = first_source(&tables.sides[side], Reading::new(spec, side))?;
        for partition in source.iter().flat_map(|source| &source.origin.partitions) {
            spec.tables[side.other()].maybe_named.retain(|name| !partition.name.resembles(name));
        }
    }
    Ok(())
}

fn settle_delimiters(spec: &mut Spec, tables: &Tables) -> Result<()> {
    let mut sources = Sides::try_new(|side| first_source(&tables.sides[side], Reading::new(spec, side)))?;
    let doubts = Sides::try_new(|side| {
        sources[side].as_mut().map_or(Ok(None), |source| source.doubt_delimiter(Reading::new(spec, side)))
    })?;
    let is_aligned =
        |side: &Side| doubts[*side].as_ref().is_some_and(|doubt| doubt.candidates == [Delimiter::Spaces]);
    let is_clear = |doubt: &Doubt| {
        (!doubt.is_tentative && doubt.candidates.len() == 1) || Side::BOTH.iter().all(is_aligned)
    };
    for side in Side::BOTH {
        let files = &tables.sides[side].files;
        let file = sources[side]
            .as_ref()
            .map_or(files.first().map_or("", |file| &file.location.path), |source| &source.origin.file);
        check_names(files, spec, side)?;
        let default = spec.tables[side].format_of(file).delimiter;
        let delimiter: Delimiter = match &doubts[side] {
            Some(doubt) if is_clear(doubt) => doubt.candidates[0],
            Some(doubt) if !spec.as_is => return Err(doubt.refusal(side).at(file)),
            _ => sources[side].as_ref().map_or(default, |source| source.format.delimiter),
        };
        if delimiter != default {
            log::warn!(
                "{file}: reading the {side} table with --{side}-delimiter {}",
                delimiter.as_argument()
            );
        }
        spec.tables[side].delimiter_is_inferred = spec.tables[side].delimiter.is_none();
        spec.tables[side].delimiter = Some(delimiter);
    }
    Ok(())
}

/// The names of a table's files must agree on its delimiter and its partitions.
fn check_names(files: &[DataFile], spec: &Spec, side: Side) -> Result<()> {
    let delimiter = |file: &DataFile| spec.tables[side].format_of(&file.location.path).delimiter;
    let partitions = |file: &DataFile| list(file.partitions().into_iter().map(|partition| partition.name));
    let mut files = files.iter().filter(|file| file.status.size > 0);
    let Some(first) = files.next() else { return Ok(()) };
    for file in files {
        let (a, b) = (&first.location, &file.location);
        if delimiter(file) != delimiter(first) {
            bail!(
                Usage,
                "{a} and {b} are one table, but their suffixes call for different delimiters; \
                 say which with --{side}-delimiter"
            );
        } else if partitions(file) != partitions(first) {
            bail!(
                Data,
                "{a} and {b} are one table, but have the partition folders [{}] and [{}]",
                partitions(first),
                partitions(file)
            );
        }
    }
    Ok(())
}

/// Where bad rows are let through, the first row may be one, so the width is that of most.
fn settle_width(spec: &mut Spec, side: Side, table: &Table) -> Result<()> {
    if spec.bad_rows != BadRows::Fail
        && spec.tables[side].columns.is_none()
        && let Some(mut source) = first_source(table, Reading::new(spec, side))?
        && !spec.tables[side].has_header(&source.origin.partition_names())
    {
        let preview = Preview::new(&source.peek()?, source.format);
        let on_a_tie = if spec.bad_rows == BadRows::Skip { preview.first_width() } else { None };
        spec.tables[side].columns = preview.usual_width(on_a_tie).map(Columns::Count);
    }
    Ok(())
}
