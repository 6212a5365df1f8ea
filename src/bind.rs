//! From flags to a plan. It settles what a task cannot, since that sees one split: each table's delimiter and width.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::DataFile;
use mrjoin_core::hash_join;
use mrjoin_core::input::delimiter::Candidates;
use mrjoin_core::input::{Source, TableReader, settle};
use mrjoin_core::plan::{Counting, Plan, Schema, TableDef};
use mrjoin_core::rows::{Delimiter, LineBreaks};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::{Column, Selected, Spec, columns::merge_neighbours};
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
    settle::first_source(table.peek_parts(), def)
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
        let (def, found) = (TableDef::of(spec, side), others[side].as_ref());
        spec.tables[side] =
            settle::delimiter(&def, file, sources[side].as_ref(), found, found.is_some_and(is_clear))?;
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

fn settle_width(spec: &mut Spec, side: Side, table: &Table) -> Result<()> {
    let def = TableDef::of(spec, side);
    if let Some(mut source) = first_source(table, &def)? {
        spec.tables[side].columns = settle::columns(&def, &mut source)?;
    }
    Ok(())
}
