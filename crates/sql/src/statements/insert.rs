//! INSERT, into a table or a folder.

use std::collections::BTreeSet;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::rows::Codec;
use mrjoin_core::text::{count, list};
use mrjoin_expr::Expr;
use mrjoin_formats::output::Encoding;
use mrjoin_planner::Bound;
use mrjoin_syntax::ast::{self, Insert, PartitionSpec, TableName};
use mrjoin_values::Type;
use mrjoin_warehouse::{Column, Definition, Files, Home, Key, TableColumn, define_storage, encoding_of};

use crate::filling::Filling;
use crate::query::{Shaped, values_of};
use crate::session::{Depth, Session};
use crate::target::{Mode, Target};

impl Session<'_> {
    /// Several see the tables as they were, and take effect together.
    pub(super) fn insert(
        &mut self,
        inserts: &[Insert],
        wanted_values: &BTreeSet<String>,
        depth: Depth,
    ) -> Result<Option<u64>> {
        let (inserts, sources) = self.with_sources_stored(inserts, wanted_values, depth)?;
        let mut fillings = Vec::new();
        for insert in &inserts {
            fillings.extend(self.begin_insert(insert, wanted_values, depth)?);
        }
        let rows = self.commit(fillings)?;
        sources.iter().try_for_each(|name| self.drop_table(name, false, false, true)).map(|()| rows)
    }

    /// Nothing takes effect yet.
    pub(crate) fn begin_insert(
        &mut self,
        Insert { target, overwrites, query }: &Insert,
        wanted_values: &BTreeSet<String>,
        depth: Depth,
    ) -> Result<Option<Filling>> {
        match target {
            ast::Target::Directory { path, is_local, storage } => {
                self.insert_into_folder(self.bind(query, wanted_values)?, path, *is_local, storage, depth)
            }
            ast::Target::Table { name, partition, if_not_exists, columns, is_by_name } => {
                let target = self.target(name, partition, *overwrites)?;
                let bound = self.bind(query, wanted_values)?;
                let names = match is_by_name {
                    true => bound.columns.iter().map(|column| column.name.to_lowercase()).collect(),
                    false => Vec::from_iter(columns.iter().map(|column| column.key.clone())),
                };
                if let Some(key) = target.dynamic.first().filter(|_| *if_not_exists) {
                    bail!(Usage, "IF NOT EXISTS needs a value for the partition column {key}");
                }
                let is_skipped = *if_not_exists && target.has_the_given_partition();
                let filling =
                    self.fill(bound, &names, target, if is_skipped { Depth::Check } else { depth })?;
                if self.catalog.is_rehearsal {
                    self.foresee_partition(name, partition)?;
                }
                Ok(filling)
            }
        }
    }

    fn insert_into_folder(
        &mut self,
        mut bound: Bound,
        path: &str,
        is_local: bool,
        storage: &ast::Storage,
        depth: Depth,
    ) -> Result<Option<Filling>> {
        let folder =
            if is_local { self.catalog.places.locate_here(path) } else { self.catalog.places.locate(path) }?;
        let mut files = Definition { key: Key::new("default", path), ..Definition::default() };
        files.storage.columns = bound
            .columns
            .iter()
            .map(|own| Column { name: own.name.clone(), ty: own.ty.to_string(), comment: None })
            .collect();
        define_storage(&mut files, storage, &self.catalog.settings, false)?;
        let (encoding, codec) = self.encoding_of_table(&files)?;
        let (values, names) =
            (values_of(&mut bound), bound.columns.iter().map(|column| column.name.clone()).collect());
        let mode = if self.catalog.settings.is_plain && !self.options.overwrites {
            Mode::ReplaceOurs
        } else {
            Mode::Replace
        };
        let shaped = Shaped::new(bound.program, values, names, encoding, self.options.optimises)?;
        self.write_target(shaped, Target::folder(folder, Vec::new(), mode)?, codec, depth)
    }

    fn encoding_of_table(&self, table: &Definition) -> Result<(Encoding, Option<Codec>)> {
        let width = mrjoin_warehouse::SparkSchema::of(table)?.columns.len();
        encoding_of(&Files { table, storage: &table.storage, width, settings: &self.catalog.settings })
    }

    pub(crate) fn target(
        &self,
        name: &TableName,
        partition: &PartitionSpec,
        overwrites: bool,
    ) -> Result<Target> {
        let (mut home, definition) = self.existing_table(name)?;
        let (key, settings) = (&definition.key, &self.catalog.settings);
        if !overwrites && home == Home::Script && self.dropped.contains(key) {
            bail!(
                Usage,
                "{key} was dropped, but run and submit remove no files, so its old rows would stay; use mrjoin hive"
            );
        }
        let table = self.catalog.table(home, definition.clone())?;
        let lasting = if home == Home::Script { self.catalog.lasting_definition(key)? } else { None };
        if let Some(lasting) = lasting.filter(|own| {
            self.catalog.places.locate(own.location()).is_ok_and(|place| place.holds(&table.location))
        }) {
            if !reads_alike(&lasting, &definition) {
                bail!(
                    Usage,
                    "the metastore has {key} with other columns or another format, and run and submit do not change that; use mrjoin hive"
                );
            }
            home = Home::Warehouse;
        }
        let overwrite_mode = definition
            .storage
            .serde_properties
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case("partitionOverwriteMode"));
        let overwrite_mode = overwrite_mode
            .map(|(_, mode)| mode.clone())
            .or(settings.of_spark("spark.sql.sources.partitionOverwriteMode"));
        let is_static = overwrite_mode
            .map_or(!settings.is_plain && !settings.is_hive(), |mode| mode.eq_ignore_ascii_case("static"));
        let mode = match overwrites {
            false => Mode::Append,
            true if is_static && definition.provider().is_some() => Mode::ReplaceAll,
            true => Mode::Replace,
        };
        Target::table(&self.catalog, home, table, partition, mode)
    }

    /// `names` are the columns that the query gives, unless it gives all.
    pub(super) fn fill(
        &mut self,
        mut bound: Bound,
        names: &[String],
        target: Target,
        depth: Depth,
    ) -> Result<Option<Filling>> {
        let (Some((_, table)), Some(definition)) = (&target.table, target.definition()) else {
            unreachable!("it is a table")
        };
        definition.refuse_sparks_extras(true)?;
        let dynamic = &table.columns[table.columns.len() - target.dynamic.len()..];
        let columns: Vec<&TableColumn> = table.columns[..table.stored].iter().chain(dynamic).collect();
        let mut names = if names.is_empty() {
            columns.iter().map(|column| column.name.clone()).collect()
        } else {
            names.to_vec()
        };
        let given = values_of(&mut bound);
        if let Some((index, name)) = names.iter().enumerate().find(|&(index, name)| {
            names[..index].contains(name) || columns.iter().all(|own| own.name != *name)
        }) {
            match names[..index].contains(name) {
                true => bail!(Usage, "the column {name} is given twice"),
                false => bail!(Usage, "there is no column {name} in {}", table.name),
            }
        } else if given.len() != names.len() {
            bail!(
                Usage,
                "the query gives {}, and {} takes [{}]",
                count(given.len(), "column"),
                table.name,
                list(names.drain(..))
            );
        }
        let (typer, mut values) = (bound.program.typing.at(Default::default()), Vec::new());
        for column in &columns {
            let Ok(ty) = &column.ty else {
                bail!(Usage, "{} of {} has a type that cannot be written", column.name, table.name)
            };
            let value = names
                .iter()
                .position(|name| *name == column.name)
                .map_or(Expr::null(&Type::Null), |index| given[index].clone());
            values.push(
                typer.stored(value, ty).map_err(|error| {
                    error.at(format_args!("the column {} of {}", column.name, table.name))
                })?,
            );
        }
        let ((encoding, codec), names) = (
            self.encoding_of_table(definition)?,
            columns[..table.stored].iter().map(|own| own.spelling.clone()).collect(),
        );
        self.write_target(
            Shaped::new(bound.program, values, names, encoding, self.options.optimises)?,
            target,
            codec,
            depth,
        )
    }
}

/// Whether files that are written for one table are right for the other.
fn reads_alike(a: &Definition, b: &Definition) -> bool {
    let essence = |table: &Definition| {
        let words = |columns: &[Column]| {
            Vec::from_iter(columns.iter().map(|own| (own.name.to_lowercase(), own.ty.to_lowercase())))
        };
        let mut properties = table.storage.serde_properties.clone();
        properties.retain(|name, _| !["path", "serialization.format"].contains(&name.as_str()));
        (
            words(&table.storage.columns),
            words(&table.partition_columns),
            table.storage.serde.clone(),
            properties,
        )
    };
    essence(a) == essence(b)
}
