//! CREATE DATABASE and CREATE TABLE.

use std::collections::BTreeSet;

use mrjoin_core::error::{Result, bail};
use mrjoin_planner::Bound;
use mrjoin_syntax::ast::{self, ColumnDef, CreateDatabase, CreateTable};
use mrjoin_values::Type;
use mrjoin_warehouse::{
    Buckets, Change, Column, Database, Definition, Hints, Home, Key, SparkSchema, TableKind, columns_of_csv,
    columns_of_json, define_columns, define_storage,
};

use crate::query::values_of;
use crate::session::{Depth, Session};
use crate::target::{Mode, Target};

pub fn column_of(column: &ColumnDef) -> Column {
    Column { name: column.name.spelling.clone(), ty: column.ty.clone(), comment: column.comment.clone() }
}

impl Session<'_> {
    pub(super) fn create_database(&mut self, create: &CreateDatabase) -> Result<()> {
        let (name, catalog) = (&create.name.key, &self.catalog);
        Key::check_name(name)?;
        if catalog.settings.is_plain {
            return Ok(());
        } else if catalog.store(Home::Warehouse)?.database(name)?.is_some() {
            return if create.if_not_exists {
                Ok(())
            } else {
                bail!(Usage, "the database {name} exists already")
            };
        }
        let place = match &create.location {
            Some(path) => catalog.places.locate(path)?,
            None => {
                catalog.places.locate(&catalog.database("default")?.location)?.join(&format!("{name}.db"))
            }
        };
        let database = Database {
            name: name.clone(),
            location: place.uri(),
            comment: create.comment.clone(),
            properties: create.properties.clone(),
        };
        catalog.apply(Home::Warehouse, &Change::CreateDatabase(database))?;
        if catalog.is_rehearsal { Ok(()) } else { place.make_folders() }
    }

    fn home_of(&self, create: &CreateTable) -> Home {
        if create.is_temporary { Home::Temporary } else { self.catalog.usual_home() }
    }

    pub(super) fn create_table(
        &mut self,
        create: &CreateTable,
        wanted_values: &BTreeSet<String>,
        depth: Depth,
    ) -> Result<Option<u64>> {
        let (home, name) = (self.home_of(create), &create.name);
        // A temporary table may hide another. Under `run` a script may declare any table anew.
        match self
            .catalog
            .definition(name)?
            .filter(|(found, _)| (*found == Home::Temporary) == create.is_temporary)
        {
            Some(_) if create.if_not_exists => return Ok(None),
            Some(_) if !create.replaces && home != Home::Script => {
                bail!(Usage, "the table {name} exists already")
            }
            _ => {}
        }
        if create.query.is_some() {
            let (rows, definition) = self.fill_new_table(create, wanted_values, depth)?;
            return if self.catalog.is_rehearsal {
                self.catalog.apply(home, &Change::CreateTable(definition))
            } else {
                Ok(())
            }
            .map(|()| rows);
        }
        let definition = self.definition_of(create, None)?;
        if home != Home::Script && !self.catalog.is_rehearsal && !definition.location().contains('*') {
            let place = self.catalog.places.locate(definition.location())?;
            if place.status()?.is_none() {
                place.make_folders()?;
            }
        }
        self.catalog.apply(home, &Change::CreateTable(definition)).map(|()| None)
    }

    /// CREATE TABLE AS. With the table comes the number of its rows, if it was made.
    pub(super) fn fill_new_table(
        &mut self,
        create: &CreateTable,
        wanted_values: &BTreeSet<String>,
        depth: Depth,
    ) -> Result<(Option<u64>, Definition)> {
        let home = self.home_of(create);
        self.refuse_if_plain(home, "CREATE TABLE AS without TEMPORARY")?;
        let mut bound = self.bind(create.query.as_ref().expect("it has one"), wanted_values)?;
        let columns = columns_of(&mut bound)?;
        let names: Vec<_> = columns.iter().map(|column| column.name.to_lowercase()).collect();
        let definition = self.definition_of(create, Some(columns))?;
        let target = Target::table(
            &self.catalog,
            home,
            self.catalog.table(home, definition.clone())?,
            &Vec::new(),
            Mode::Create,
        )?;
        let filling = self.fill(bound, &names, target, depth)?;
        self.commit(filling).map(|rows| (rows, definition))
    }

    /// `of_query` are the columns of its AS.
    fn definition_of(&mut self, create: &CreateTable, of_query: Option<Vec<Column>>) -> Result<Definition> {
        let home = self.home_of(create);
        let (key, is_sparks) = (self.catalog.key_in(home, &create.name), !self.dialect.is_hive());
        Key::check_name(&key.table)
            .or_else(|error| if home == Home::Script { Ok(()) } else { Err(error) })?;
        let mut table = Definition { key, ..Definition::default() };
        let mut columns = of_query.unwrap_or_else(|| create.columns.iter().map(column_of).collect());
        let mut partition_columns = Vec::new();
        let model =
            create.like.as_ref().map(|name| self.catalog.existing(name)).transpose()?.map(|(_, model)| model);
        if let Some(model) = &model {
            SparkSchema { columns, partition_columns } = SparkSchema::of(model)?;
        }
        match model.filter(|model| model.kind != TableKind::View && create.storage == ast::Storage::default())
        {
            Some(model) => {
                table.storage = model.storage;
                table.properties.extend(
                    model.properties.into_iter().filter(|(name, _)| name == "spark.sql.sources.provider"),
                );
            }
            None => define_storage(&mut table, &create.storage, &self.catalog.settings, true)?,
        }
        for key in &create.partition_by {
            partition_columns.push(
                match columns.iter().position(|column| column.name.to_lowercase() == key.name.key) {
                    _ if !key.ty.is_empty() => column_of(key),
                    Some(index) => columns.remove(index),
                    None => bail!(Usage, "there is no column {} to partition {} by", key.name, table.key),
                },
            );
        }
        table.properties.extend(
            create
                .properties
                .clone()
                .into_iter()
                .chain(create.comment.clone().map(|comment| ("comment".into(), comment))),
        );
        if let Some(ast::Buckets { columns, sorted_by, count }) = create.buckets.clone() {
            table.storage.buckets = Some(Buckets { columns, sorted_by, count });
        }
        let of_flags = self.catalog.given_path(&create.name).map(String::from);
        let given = of_flags.or(create.location.clone()).or(create.storage.options.get("path").cloned());
        if create.is_external || (given.is_some() && (is_sparks || home == Home::Temporary)) {
            table.kind = TableKind::External;
            table.properties.insert("EXTERNAL".into(), "TRUE".into());
        }
        if columns.is_empty() {
            columns = self.columns_of_files(&table, given.as_deref())?;
        }
        table.set_location(&self.location_of(home, &table.key, given)?);
        define_columns(&mut table, SparkSchema { columns, partition_columns }, &self.catalog.settings)?;
        if home != Home::Script {
            table.refuse_managed()?;
        }
        Ok(table)
    }

    fn location_of(&mut self, home: Home, key: &Key, given: Option<String>) -> Result<String> {
        if home == Home::Script {
            return Ok(given.unwrap_or_default());
        }
        let database = (home == Home::Warehouse).then(|| self.catalog.database(&key.database)).transpose()?;
        let place = match (given, database) {
            (Some(path), _) => self.catalog.places.locate(&path)?,
            (None, Some(database)) => self.catalog.places.locate(&database.location)?.join(&key.table),
            (None, None) => self.place_for_a_temporary_table()?,
        };
        Ok(place.uri())
    }

    /// Spark takes the columns from the files, and calls a line of text `value`.
    fn columns_of_files(&self, table: &Definition, path: Option<&str>) -> Result<Vec<Column>> {
        let column = |name: &str, ty: String| Column { name: name.into(), ty, comment: None };
        match (table.provider().as_deref(), path) {
            (Some("text"), _) => Ok(vec![column("value", "string".into())]),
            (Some("csv"), Some(path)) => {
                columns_of_csv(table, &self.catalog.places.locate(path)?, &self.catalog.settings)
            }
            (Some("json"), Some(path)) => {
                columns_of_json(table, &self.catalog.places.locate(path)?, &self.catalog.settings)
            }
            (Some("parquet" | "orc"), Some(path)) => {
                let files = self
                    .catalog
                    .files(path, path, &Hints::default())?
                    .table(mrjoin_warehouse::Header::Given)?;
                files.refuse_partitions()?;
                Ok(files.columns[..files.stored]
                    .iter()
                    .map(|own| {
                        column(&own.spelling, own.ty.clone().map_or_else(|name| name, |ty| ty.to_string()))
                    })
                    .collect())
            }
            _ => bail!(
                Usage,
                "a table without a list of columns is not supported, unless it is USING files that show them"
            ),
        }
    }
}

fn columns_of(bound: &mut Bound) -> Result<Vec<Column>> {
    let (values, typer) = (values_of(bound), bound.program.typing.at(Default::default()));
    let column = |(value, own): (_, &mrjoin_planner::OutputColumn)| match typer.typed_for_a_file(value)?.ty()
    {
        ty if ty.contains(&|part| *part == Type::Null) => {
            bail!(Usage, "the column {} is just NULL, and so has no type; CAST it", own.name)
        }
        ty => Ok(Column { name: own.name.clone(), ty: ty.to_string(), comment: None }),
    };
    values.into_iter().zip(&bound.columns).map(column).collect()
}
