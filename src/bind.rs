//! From flags to a plan. It settles what a task cannot, since that sees one split: each table's delimiter and width.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::DataFile;
use mrjoin_core::hash_join;
use mrjoin_core::input::delimiter::Candidates;
use mrjoin_core::input::{Preview, Source, TableReader};
use mrjoin_core::plan::{Counting, Plan, Schema, TableDef, TableId};
use mrjoin_core::rows::{Delimiter, LineBreaks};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::{BadRows, Column, Columns, Selected, Spec, columns::merge_neighbours};
use mrjoin_core::text::list;

use super::explain::ends;
use super::tables::{Table, Tables};

/// A join whose flags have met its tables. Nothing changes it after this, and both runners start from it.
pub struct Bound {
    /// The flags, with what the files showed as if the user had given it. Tasks bind it to the same plan.
    pub spec: Spec,
    pub tables: Tables,
    pub plan: Plan,
}

impl Bound {
    pub fn new(mut spec: Spec, tables: Tables, line_breaks: LineBreaks) -> Result<Bound> {
        if tables.is_self_join {
            spec.make_self_join()?;
        }
        settle_partition_names(&mut spec, &tables)?;
        settle_delimiters(&mut spec, &tables)?;
        for side in Side::BOTH {
            settle_width(&mut spec, side, &tables.sides[side])?;
        }
        let readers = Sides::try_new(|side| {
            TableReader::open(tables.sides[side].peek_parts(), TableDef::of(&spec, side))
        })?;
        qualify_names(&mut spec, &readers);
        let held = spec.unique.unwrap_or_else(|| tables.smaller());
        let plan = hash_join::bind(&spec, &readers, held, Counting::BothSides, line_breaks)?;
        drop(readers);
        if !spec.as_is {
            ends::check(&spec, &tables, &plan)?;
        }
        Ok(Bound { spec, tables, plan })
    }

    pub fn schema(&self, side: Side) -> Option<&Schema> {
        self.plan.scans[side].as_ref().map(|scan| &scan.schema)
    }
}

/// A bare name that only one table has is that table's, and can then be merged with its neighbours.
fn qualify_names(spec: &mut Spec, tables: &Sides<TableReader>) {
    // Names that imply a header must go on showing that it is one.
    let is_settled = Side::BOTH.iter().all(|&side| spec.tables[side].maybe_named.is_empty());
    for item in spec.select.iter_mut().filter(|_| is_settled) {
        let Selected::Bare(name) = item else { continue };
        let has = |side: Side| tables[side].schema().map(|schema| schema.has(name));
        if let Some(side) =
            Side::BOTH.into_iter().find(|&side| (has(side), has(side.other())) == (Some(true), Some(false)))
            && (side == Side::Left || spec.how.pairs())
        {
            spec.tables[side].named.push(name.clone());
            *item = Selected::Qualified(side, vec![Column::Name(name.clone())]);
        }
    }
    spec.select = merge_neighbours(std::mem::take(&mut spec.select));
}

/// The first file that has a line in it.
pub fn first_source(table: &Table, def: &TableDef) -> Result<Option<Source>> {
    for part in table.peek_parts() {
        let mut source = Source::open(part, def)?;
        if !source.peek()?.bytes.trim_ascii().is_empty() {
            return Ok(Some(source));
        }
    }
    Ok(None)
}

/// A bare name that is one table's partition says nothing of the other's header.
fn settle_partition_names(spec: &mut Spec, tables: &Tables) -> Result<()> {
    for side in Side::BOTH {
        let source = first_source(&tables.sides[side], &TableDef::of(spec, side))?;
        for partition in source.iter().flat_map(|source| &source.origin.partitions) {
            spec.tables[side.other()].maybe_named.retain(|name| !partition.name.resembles(name));
        }
    }
    Ok(())
}

fn settle_delimiters(spec: &mut Spec, tables: &Tables) -> Result<()> {
    let mut sources = Sides::try_new(|side| first_source(&tables.sides[side], &TableDef::of(spec, side)))?;
    let others = Sides::try_new(|side| {
        sources[side].as_mut().map_or(Ok(None), |source| source.other_delimiters(&TableDef::of(spec, side)))
    })?;
    let is_aligned =
        |side: &Side| others[*side].as_ref().is_some_and(|found| found.delimiters == [Delimiter::Spaces]);
    let is_clear = |found: &Candidates| found.is_clear() || Side::BOTH.iter().all(is_aligned);
    for side in Side::BOTH {
        let files = &tables.sides[side].files;
        let file = sources[side]
            .as_ref()
            .map_or(files.first().map_or("", |file| &file.location.path), |source| &source.origin.file);
        check_names(files, spec, side)?;
        let default = spec.tables[side].format_of(file).delimiter;
        let delimiter: Delimiter = match &others[side] {
            Some(found) if is_clear(found) => found.delimiters[0],
            Some(found) if !spec.as_is => return Err(found.refusal(&TableId::Side(side)).at(file)),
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
        && let Some(mut source) = first_source(table, &TableDef::of(spec, side))?
        && !spec.tables[side].has_header(&source.origin.partition_names())
    {
        let preview = Preview::new(&source.peek()?, source.format);
        let on_a_tie = if spec.bad_rows == BadRows::Skip { preview.first_width() } else { None };
        spec.tables[side].columns = preview.usual_width(on_a_tie).map(Columns::Count);
    }
    Ok(())
}
