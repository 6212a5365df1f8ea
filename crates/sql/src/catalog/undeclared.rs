//! A table that only its files describe. Text is read as the flags route reads it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{DataFile, FileType, Location, list_pruned, list_table, stdin};
use mrjoin_core::input::{Preview, Source};
use mrjoin_core::plan::{RowRules, Schema, TableDef, TableId};
use mrjoin_core::rows::LineBreaks;
use mrjoin_core::spec::{BadRows, Columns, TableSpec};
use mrjoin_core::text::Text;
use mrjoin_storage::interrupt::Cleanup;
use mrjoin_storage::private_folder;

use super::{Column, Latent, Layout, Listing, Table};
use crate::columnar::{self, File};
use crate::semantics::types::common;
use crate::text::{self, TextLayout};
use crate::values::TEXT;
use crate::values::bytes::protect;

/// What the flags say of every table.
#[derive(Clone, Debug)]
pub struct Reading {
    pub format: TableSpec,
    pub rules: RowRules,
    pub nulls: Vec<Text>,
}

/// What a statement shows of one table.
#[derive(Default)]
pub struct Hints {
    /// The column names that may be meant of it.
    pub names: HashSet<String>,
    /// The names that its alias gives its columns.
    pub given: Vec<String>,
    /// The statement's literals, among which the value of a wanted partition is likely to be.
    pub literals: HashSet<String>,
}

/// A query looks at a table several times, so what can be read only once is copied.
#[derive(Default)]
pub struct Spool(HashMap<String, (Location, Cleanup)>);

impl Spool {
    pub fn keep(&mut self, path: Location) -> Result<Location> {
        let is_stdin =
            path.is_local() && ["-", mrjoin_core::files::STANDARD_INPUT].contains(&path.path.as_str());
        if !is_stdin && path.status()?.is_none_or(|status| status.file_type != FileType::Stream) {
            return Ok(path);
        } else if let Some((copy, _)) = self.0.get(&path.path) {
            return Ok(copy.clone());
        }
        let (folder, cleanup) = private_folder()?;
        let copy = folder.join(if is_stdin { "standard input" } else { path.name() });
        copy.write(if is_stdin { stdin()? } else { path.open(0, u64::MAX)? })?;
        self.0.insert(path.path, (copy.clone(), cleanup));
        Ok(copy)
    }
}

pub fn table(
    name: &str,
    location: Location,
    listing: Listing,
    hints: &Hints,
    reading: &Reading,
) -> Result<Table> {
    let (files, partition_values) = match &listing {
        Listing::Given(files) => {
            (files.iter().filter(|file| file.status.size > 0).cloned().collect(), FolderValues::new())
        }
        _ => some_files(&location, hints)?,
    };
    let (mut columns, layout, has_header) =
        match files.first().map(columnar::recognise).transpose()?.flatten() {
            Some(_) => (stored_columns(&files)?, Layout::Columnar, true),
            None => text_columns(name, &files, hints, reading)?,
        };
    let stored = columns.len();
    for partition in files.first().map(DataFile::all_partitions).unwrap_or_default() {
        let values = partition_values.get(&partition.name).into_iter().flatten().chain(&partition.value);
        let column = Column::new(&protect(&partition.name), Ok(TEXT));
        if !columns.iter().any(|own| own.name == column.name) {
            columns.push(Column {
                latent: Latent::of(values.map(|value| &**value)),
                is_hidden: partition.is_outer,
                ..column
            });
        }
    }
    Ok(Table {
        name: name.into(),
        columns,
        stored,
        location,
        listing,
        layout,
        has_header,
        declaration: None,
        is_lenient: false,
    })
}

type FolderValues = HashMap<Text, Vec<Text>>;

/// Enough files to show the columns, from few partitions: those that the statement names, or else the two ends.
/// With them come the values that the partition folders on the way had.
fn some_files(location: &Location, hints: &Hints) -> Result<(Vec<DataFile>, FolderValues)> {
    let mut values = FolderValues::new();
    let mut prune = |entries: &mut Vec<DataFile>| {
        let own = |entry: &DataFile| {
            let is_partition =
                entry.status.file_type == FileType::Folder && entry.location.name().contains('=');
            entry
                .all_partitions()
                .into_iter()
                .rfind(|partition| is_partition && partition.is_outer == (entry.nesting == 0))
        };
        let partitions: Vec<_> = entries.iter().map(own).collect();
        partitions.iter().flatten().for_each(|partition| {
            values.entry(partition.name.clone()).or_default().extend(partition.value.clone())
        });
        let is_named = |index: &usize| {
            partitions[*index]
                .iter()
                .flat_map(|partition| &partition.value)
                .any(|value| hints.literals.contains(&protect(value)))
        };
        let named = (0..entries.len()).find(is_named);
        let mut wanted = (0..entries.len()).map(|index| {
            partitions[index].is_none()
                || named.map_or(index == 0 || index + 1 == partitions.len(), |named| named == index)
        });
        entries.retain(|_| wanted.next() == Some(true));
        Ok(())
    };
    let filled =
        |files: Vec<DataFile>| files.into_iter().filter(|file| file.status.size > 0).collect::<Vec<_>>();
    let few = filled(list_pruned(location, &mut prune)?);
    Ok((if few.is_empty() { filled(list_table(location)?) } else { few }, values))
}

/// The columns of Parquet or ORC files, each in the widest type that it has. A schema that grew shows in the newest.
fn stored_columns(files: &[DataFile]) -> Result<Vec<Column>> {
    const LOOKED_AT: usize = 32;
    let (mut columns, mut by_age) = (Vec::<Column>::new(), Vec::from_iter(files));
    by_age.sort_by_key(|file| file.status.modified);
    for file in by_age
        .iter()
        .step_by(files.len().div_ceil(LOOKED_AT))
        .chain(by_age.last().filter(|_| files.len() > LOOKED_AT))
    {
        for (name, stored) in &File::open(file)?.columns {
            let column = Column::new(name, columnar::table_type(stored));
            match (columns.iter_mut().find(|known| known.name == column.name), &column.data_type) {
                (Some(Column { data_type: Ok(known), .. }), Ok(own))
                    if known.is_null() || (known.is_numeric() && own.is_numeric()) =>
                {
                    *known = common(known, own).unwrap_or(known.clone())
                }
                (Some(_), _) => {}
                (None, _) => columns.push(column),
            }
        }
    }
    Ok(columns)
}

fn open_first(files: &[DataFile], def: &TableDef) -> Result<Option<Source>> {
    for file in files {
        let mut part = file.part(LineBreaks::Quoted);
        part.origin.partitions.clear();
        let mut source = Source::open(part, def)?;
        if !source.peek()?.bytes.trim_ascii().is_empty() {
            return Ok(Some(source));
        }
    }
    Ok(None)
}

fn text_columns(
    name: &str,
    files: &[DataFile],
    hints: &Hints,
    reading: &Reading,
) -> Result<(Vec<Column>, Layout, bool)> {
    let mut def = TableDef::new(TableId::Named(name.into()), reading.format.clone(), reading.rules);
    settle_format(&mut def, files, hints)?;
    let found = open_first(files, &def)?.map(|mut source| source.read_schema(&def)).transpose()?.flatten();
    let Some(schema) =
        found.map(|found| found.schema).or_else(|| Schema::given(&def.format, def.format.format_of("")))
    else {
        bail!(Input, "{name} is empty, so its columns are unknown; name them, as in t(a, b), or declare it");
    };
    // Every file is held to the first one's columns.
    def.format.columns = Some(schema.names.clone().map_or(Columns::Count(schema.width), Columns::Names));
    let empty_is_null = schema.format.null().is_empty().then(Text::default);
    let nulls =
        [Text(br"\N".into())].into_iter().chain(empty_is_null).chain(reading.nulls.iter().cloned()).collect();
    let layout = Arc::new(TextLayout { def, schema, nulls, footer_lines: 0 });
    let (grids, _) = text::sample(&layout, &Vec::from_iter(files), 32 << 10);
    let mut taken = HashSet::new();
    let column = |index: usize| {
        let name = layout.schema.name(index).map(|name| protect(name.trim_ascii()));
        let name = name
            .filter(|name| !name.is_empty() && taken.insert(name.to_lowercase()))
            .unwrap_or_else(|| format!("_c{index}"));
        let values =
            grids.iter().flat_map(|(grid, _)| (0..grid.rows()).filter_map(move |row| grid.value(row, index)));
        Column { latent: Latent::of(values), ..Column::new(&name, Ok(TEXT)) }
    };
    Ok(((0..layout.schema.width).map(column).collect(), Layout::Text(layout.clone()), layout.schema.header))
}

/// Fills in what the flags leave open: the delimiter, the header, and the width where bad rows pass.
fn settle_format(def: &mut TableDef, files: &[DataFile], hints: &Hints) -> Result<()> {
    let Some(mut source) = open_first(files, def)? else {
        def.format.columns = def
            .format
            .columns
            .take()
            .or((!hints.given.is_empty()).then_some(Columns::Count(hints.given.len())));
        return Ok(());
    };
    let default = def.format.format_of(&source.origin.file).delimiter;
    def.wanted = Vec::from_iter(
        (hints.given.len() > 1).then_some(mrjoin_core::spec::Column::Number(hints.given.len())),
    );
    let delimiter = match source.other_delimiters(def)? {
        Some(found) if found.is_clear() => found.delimiters[0],
        Some(found) if !def.rules.as_is => return Err(found.refusal(&def.id).at(&source.origin.file)),
        _ => source.format.delimiter,
    };
    if delimiter != default {
        log::warn!("{}: reading it with --delimiter {}", source.origin.file, delimiter.as_argument());
    }
    def.format.delimiter_is_inferred = def.format.delimiter.is_none();
    def.format.delimiter = Some(delimiter);
    let preview = Preview::new(&source.peek()?, def.format.format_with(delimiter));
    let first: Vec<_> = preview
        .0
        .iter()
        .take(1)
        .flat_map(|row| &row.values)
        .map(|value| protect(value.trim_ascii()).to_lowercase())
        .collect();
    let is_used = if hints.given.is_empty() {
        first.iter().any(|value| hints.names.contains(value))
    } else {
        first == hints.given
    };
    if def.format.header || (!def.format.header_is_stated && (is_used || preview.starts_with_names())) {
        (def.format.header, def.format.header_is_stated) = (true, true);
    } else if def.rules.bad_rows != BadRows::Fail && def.format.columns.is_none() {
        def.format.columns = preview
            .usual_width(preview.first_width().filter(|_| def.rules.bad_rows == BadRows::Skip))
            .map(Columns::Count);
    }
    Ok(())
}
