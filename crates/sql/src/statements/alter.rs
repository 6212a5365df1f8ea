//! ALTER TABLE.

use mrjoin_core::error::{Context, Kind, Result, bail};
use mrjoin_core::files::{FileType, Location};
use mrjoin_storage::transaction::Staging;
use mrjoin_syntax::ast::{self, ColumnDef, PartitionSpec, TableName};
use mrjoin_warehouse::{Change, Definition, Home, Key, SparkSchema, TableKind, define_columns};

use super::create::column_of;
use crate::session::Session;

impl Session<'_> {
    pub(super) fn alter(&mut self, name: &TableName, change: &ast::Change) -> Result<()> {
        let is_a_repair = matches!(change, ast::Change::Repair { .. });
        if is_a_repair && self.catalog.definition(name)?.is_none() && self.catalog.given_path(name).is_some()
        {
            return Ok(());
        }
        let (home, mut definition) = self.catalog.existing(name)?;
        if !is_a_repair {
            self.refuse_if_plain(home, "ALTER TABLE")?;
        }
        let table =
            || self.existing_table(name).and_then(|(home, definition)| self.catalog.table(home, definition));
        match change {
            ast::Change::AddPartitions { partitions, if_not_exists } => {
                return self.add_partitions(home, &table()?, partitions, *if_not_exists);
            }
            ast::Change::DropPartitions { alternatives, if_exists, purges } => {
                return self.drop_partitions(home, &table()?, alternatives, *if_exists, *purges);
            }
            ast::Change::Repair { adds, drops } => return self.repair(home, &table()?, *adds, *drops),
            ast::Change::Rename(to) => return self.rename(home, definition, to),
            ast::Change::AddColumns { columns, cascades } => {
                return self.add_columns(home, definition, columns, *cascades);
            }
            ast::Change::SetLocation { partition, location } => {
                return self.set_location(home, definition, partition, location);
            }
            ast::Change::SetProperties(properties) => definition.properties.extend(properties.clone()),
            ast::Change::UnsetProperties(names) => {
                definition.properties.retain(|name, _| !names.contains(name))
            }
            ast::Change::SetSerdeProperties(properties) => {
                definition.storage.serde_properties.extend(properties.clone())
            }
        }
        if definition.kind != TableKind::View && definition.property("EXTERNAL").is_some() {
            definition.kind =
                if definition.is_true("EXTERNAL") { TableKind::External } else { TableKind::Managed };
        }
        definition.refuse_managed()?;
        self.catalog.apply(home, &Change::AlterTable(definition))
    }

    fn add_columns(
        &self,
        home: Home,
        mut table: Definition,
        columns: &[ColumnDef],
        cascades: bool,
    ) -> Result<()> {
        let mut schema = SparkSchema::of(&table)?;
        schema.columns.extend(columns.iter().map(column_of));
        define_columns(&mut table, schema, &self.catalog.settings)?;
        self.catalog.apply(home, &Change::AlterTable(table.clone()))?;
        if !cascades || table.partition_columns.is_empty() {
            return Ok(());
        }
        let store = self.catalog.store(home)?;
        let mut partitions = store.partitions(&table.key, &store.partition_names(&table.key, &[])?)?;
        partitions.iter_mut().for_each(|partition| partition.storage.columns = table.storage.columns.clone());
        self.catalog.apply(home, &Change::AlterPartitions(table.key, partitions))
    }

    fn set_location(
        &self,
        home: Home,
        mut definition: Definition,
        given: &PartitionSpec,
        path: &str,
    ) -> Result<()> {
        let (location, key) = (self.catalog.places.locate(path)?.uri(), definition.key.clone());
        if given.is_empty() {
            definition.set_location(&location);
            return self
                .catalog
                .apply(home, &Change::AlterTable(definition))
                .and_then(|()| self.catalog.apply(home, &Change::ForgetStatistics(key, Vec::new())));
        }
        let (name, exists) = self.name_of_partition(home, &self.catalog.table(home, definition)?, given)?;
        if !exists && !self.catalog.is_rehearsal {
            bail!(Usage, "{key} has no partition {name}");
        }
        let mut partitions = self.catalog.store(home)?.partitions(&key, std::slice::from_ref(&name))?;
        partitions.iter_mut().for_each(|partition| partition.storage.location = location.clone());
        self.catalog.apply(home, &Change::ForgetStatistics(key.clone(), vec![name]))?;
        self.catalog.apply(home, &Change::AlterPartitions(key, partitions))
    }

    /// A managed table in its database's folder moves to the folder of its new name.
    fn rename(&self, home: Home, table: Definition, name: &TableName) -> Result<()> {
        let (from, to) = (table.key.clone(), self.catalog.key_in(home, name));
        Key::check_name(&to.table)?;
        if self.catalog.store(home)?.table(&to)?.is_some() {
            bail!(Usage, "the table {to} exists already");
        }
        let usual_place = |key: &Key| {
            Result::<Location>::Ok(
                self.catalog.places.locate(&self.catalog.database(&key.database)?.location)?.join(&key.table),
            )
        };
        let places =
            if home == Home::Warehouse { Some((usual_place(&from)?, usual_place(&to)?)) } else { None };
        let is_ours_to_move = self.catalog.lasting_store(home)?.is_some_and(|store| !store.is_a_metastore())
            && table.kind == TableKind::Managed;
        let Some((old, new)) = places.filter(|(old, _)| is_ours_to_move && old.uri() == table.location())
        else {
            return self.catalog.apply(home, &Change::RenameTable { from, to, moved_to: None });
        };
        if new.status()?.is_some() {
            bail!(Output, "{new} exists already, so {from} cannot move there");
        }
        new.parent().make_folders()?;
        let (mut arriving, mut leaving) = (Staging::begin(&new, false)?, Staging::begin(&old, false)?);
        let content = arriving.folder.join("table");
        link_all(&old, &content).map(|()| arriving.put(content, &new))?;
        leaving.remove(&old, true);
        let change = Change::RenameTable { from, to, moved_to: Some(new.uri()) };
        self.catalog.commit(vec![(arriving, home, vec![change]), (leaving, home, Vec::new())], &|| Ok(()))
    }
}

/// A table's files get their new names before they lose the old, so a killed run leaves it whole under one of them.
fn link_all(from: &Location, to: &Location) -> Result<()> {
    to.make_folders()?;
    for (name, status) in if from.status()?.is_some() { from.list()? } else { Vec::new() } {
        let (from, to) = (from.join(&name), to.join(&name));
        match status.file_type {
            FileType::Folder => link_all(&from, &to)?,
            _ if from.is_local() => std::fs::hard_link(&from.path, &to.path).context(Kind::Output, &to)?,
            _ => to.write(from.open(0, u64::MAX)?)?,
        }
    }
    Ok(())
}
