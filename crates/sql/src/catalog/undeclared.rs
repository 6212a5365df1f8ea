//! A table that only its files describe.

use std::collections::{HashMap, HashSet};

use mrjoin_core::error::Result;
use mrjoin_core::files::{DataFile, FileType, Location, list_pruned, list_table, stdin};
use mrjoin_core::plan::RowRules;
use mrjoin_core::spec::TableSpec;
use mrjoin_core::text::Text;
use mrjoin_storage::interrupt::Cleanup;
use mrjoin_storage::private_folder;

use super::text_columns::text_columns;
use super::{Column, Latent, Layout, Listing, Table};
use crate::columnar::{self, File};
use crate::semantics::types::{common, widens_to};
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
    /// What the statement tests for equality, among which the value of a wanted partition is likely to be.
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
            Some(_) => {
                // As in Spark, a partition folder counts for more than a column of its name, which some files may lack.
                let is_partition = |column: &Column| {
                    files[0]
                        .partitions()
                        .iter()
                        .any(|folder| folder.name.resembles(column.spelling.as_bytes()))
                };
                (
                    stored_columns(&files)?.into_iter().filter(|column| !is_partition(column)).collect(),
                    Layout::Columnar,
                    true,
                )
            }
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
    let chosen = by_age
        .iter()
        .step_by(files.len().div_ceil(LOOKED_AT))
        .chain(by_age.last().filter(|_| files.len() > LOOKED_AT));
    let opened = chosen.map(|file| File::open(file)).collect::<Result<Vec<_>>>()?;
    let has_names = opened.iter().any(|file| !file.is_positional());
    for (name, stored) in
        opened.iter().filter(|file| file.is_positional() != has_names).flat_map(|file| &file.columns)
    {
        let column = Column::new(name, columnar::table_type(stored));
        match (columns.iter_mut().find(|known| known.name == column.name), &column.data_type) {
            (Some(Column { data_type: Ok(known), .. }), Ok(own)) => {
                *known = common(known, own)
                    .ok()
                    .filter(|shared| widens_to(known, shared) && widens_to(own, shared))
                    .unwrap_or(known.clone());
            }
            (Some(_), _) => {}
            (None, _) => columns.push(column),
        }
    }
    Ok(columns)
}
