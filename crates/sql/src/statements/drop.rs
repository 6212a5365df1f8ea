//! DROP and TRUNCATE.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::Location;
use mrjoin_storage::transaction::Staging;
use mrjoin_syntax::ast::{PartitionSpec, TableName};
use mrjoin_warehouse::{Change, Definition, Home, TableKind};

use crate::guard::check_removal;
use crate::session::Session;

impl Session<'_> {
    pub(super) fn drop_database(&mut self, name: &str, if_exists: bool, cascades: bool) -> Result<()> {
        self.refuse_if_plain(Home::Warehouse, "DROP DATABASE")?;
        let store = self.catalog.store(Home::Warehouse)?;
        if name == "default" {
            bail!(Usage, "the database default cannot be dropped");
        } else if store.database(name)?.is_none() && (if_exists || self.dialect.is_hive()) {
            return Ok(());
        }
        let (database, tables) = (self.catalog.database(name)?, store.tables(name)?);
        if !tables.is_empty() && !cascades {
            bail!(
                Usage,
                "the database {name} is not empty, but has the table {}; add CASCADE to drop its tables too",
                tables[0]
            );
        }
        let tables = tables
            .iter()
            .map(|table| store.table(&mrjoin_warehouse::Key::new(name, table)))
            .collect::<Result<Vec<_>>>()?;
        tables.iter().flatten().try_for_each(|table| self.folders_of(Home::Warehouse, table).map(drop))?;
        tables.iter().flatten().try_for_each(|table| self.remove(Home::Warehouse, table, false))?;
        self.catalog.apply(Home::Warehouse, &Change::DropDatabase(name.into()))?;
        // What is still in its folder belongs to an external table, or to somebody else.
        let folder = self.catalog.places.locate(&database.location)?;
        if !self.catalog.is_rehearsal
            && folder.status()?.is_some()
            && folder.list()?.is_empty()
            && check_removal(&self.catalog, &folder, None).is_ok()
        {
            folder.delete()?;
        }
        Ok(())
    }

    pub(super) fn drop_table(
        &mut self,
        name: &TableName,
        is_view: bool,
        if_exists: bool,
        purges: bool,
    ) -> Result<()> {
        let found = self.catalog.definition(name)?;
        if self.catalog.settings.is_plain && found.as_ref().is_none_or(|(home, _)| *home != Home::Temporary) {
            self.dropped.insert(self.catalog.key(name));
            return self.catalog.apply(Home::Script, &Change::DropTable(self.catalog.key(name)));
        }
        // Hive takes a missing table as dropped.
        if found.is_none() && (if_exists || self.dialect.is_hive()) {
            return Ok(());
        }
        match self.catalog.existing(name)? {
            (Home::Warehouse, table) if is_view != (table.kind == TableKind::View) => {
                match (if_exists && self.dialect.is_hive(), is_view) {
                    (true, _) => Ok(()),
                    (false, true) => bail!(Usage, "{name} is a table; use DROP TABLE"),
                    (false, false) => bail!(Usage, "{name} is a view; use DROP VIEW"),
                }
            }
            (home, table) => self.remove(home, &table, purges || home == Home::Temporary),
        }
    }

    /// Those that go with a table: its own, and those of its partitions that lie elsewhere.
    fn folders_of(&self, home: Home, table: &Definition) -> Result<Vec<Location>> {
        if !table.owns_its_files() {
            return Ok(Vec::new());
        }
        table.refuse_managed()?;
        let (store, mut folders) =
            (self.catalog.store(home)?, vec![self.catalog.places.locate(table.location())?]);
        if !table.partition_columns.is_empty() {
            for partition in store.partitions(&table.key, &store.partition_names(&table.key, &[])?)? {
                let place = self.catalog.places.locate(&partition.storage.location)?;
                folders.extend((!folders[0].holds(&place)).then_some(place));
            }
        }
        folders
            .iter()
            .try_for_each(|folder| check_removal(&self.catalog, folder, Some(&table.key)))
            .map(|()| folders)
    }

    fn remove(&self, home: Home, table: &Definition, purges: bool) -> Result<()> {
        let (folders, change) = (self.folders_of(home, table)?, Change::DropTable(table.key.clone()));
        self.remove_folders(home, table, &folders, purges, change)
    }

    /// The files go if and only if the change is made.
    pub(super) fn remove_folders(
        &self,
        home: Home,
        table: &Definition,
        folders: &[Location],
        purges: bool,
        change: Change,
    ) -> Result<()> {
        let existing =
            folders.iter().map(|folder| Ok(folder.status()?.map(|_| folder))).collect::<Result<Vec<_>>>()?;
        if self.catalog.is_rehearsal || existing.iter().all(Option::is_none) {
            return self.catalog.apply(home, &change);
        }
        let root = self.catalog.places.locate(table.location())?;
        let mut staging = Staging::begin(&root, !matches!(change, Change::DropTable(_)))?;
        existing
            .into_iter()
            .flatten()
            .for_each(|folder| staging.remove(folder, purges || table.is_true("auto.purge")));
        self.catalog.commit(vec![(staging, home, vec![change])], &|| Ok(()))
    }

    pub(super) fn truncate(&mut self, name: &TableName, partition: &PartitionSpec) -> Result<()> {
        let (home, definition) = self.existing_table(name)?;
        self.refuse_if_plain(home, "TRUNCATE")?;
        if !definition.owns_its_files() {
            bail!(Usage, "{name} is external, and TRUNCATE would remove files that are not its own");
        }
        let table = self.catalog.table(home, definition.clone())?;
        let partitions = self.partitions_with(home, &table, partition)?;
        let folders = match table.partition_columns() {
            [] => vec![table.location.clone()],
            _ => partitions
                .iter()
                .map(|own| self.catalog.places.locate(&own.storage.location))
                .collect::<Result<_>>()?,
        };
        folders.iter().try_for_each(|folder| check_removal(&self.catalog, folder, Some(&definition.key)))?;
        if self.catalog.is_rehearsal {
            return Ok(());
        }
        let mut staging = Staging::begin(&table.location, !table.partition_columns().is_empty())?;
        for (number, folder) in folders.iter().enumerate() {
            let empty = staging.folder.join(&format!("empty-{number}"));
            empty.make_folders().map(|()| staging.put(empty, folder))?;
        }
        let statistics =
            Change::ForgetStatistics(definition.key, partitions.into_iter().map(|own| own.name).collect());
        self.catalog.commit(vec![(staging, home, Vec::new())], &|| self.catalog.apply(home, &statistics))
    }
}
