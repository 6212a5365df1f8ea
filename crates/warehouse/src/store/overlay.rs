//! Changes that last only until the script ends, over a store that does not learn of them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use mrjoin_core::error::Result;

use super::{Change, Store};
use crate::definition::{Database, Definition, Key, Partition};

/// In its maps, `None` is for what was dropped.
#[derive(Default)]
pub struct Overlay {
    below: Option<Rc<dyn Store>>,
    databases: RefCell<BTreeMap<String, Option<Database>>>,
    tables: RefCell<BTreeMap<Key, Option<Definition>>>,
    partitions: RefCell<BTreeMap<Key, Partitions>>,
}

#[derive(Clone)]
struct Partitions {
    /// The table below whose partitions it has too.
    inherited: Option<Key>,
    own: BTreeMap<String, Option<Partition>>,
}

/// The names below, with those that were added and without those that were dropped.
fn merged<'a, T: 'a>(
    below: Vec<String>,
    own: impl Iterator<Item = (&'a String, &'a Option<T>)>,
) -> Vec<String> {
    let mut names = BTreeSet::from_iter(below);
    for (name, entry) in own {
        if entry.is_some() {
            names.insert(name.clone())
        } else {
            names.remove(name)
        };
    }
    Vec::from_iter(names)
}

impl Overlay {
    pub fn over(below: Option<Rc<dyn Store>>) -> Overlay {
        Overlay { below, ..Overlay::default() }
    }

    /// `Some(None)` if the script has dropped the table, and `None` if it has done nothing to it.
    pub fn own_table(&self, key: &Key) -> Option<Option<Definition>> {
        self.tables.borrow().get(key).cloned()
    }

    pub fn own_tables(&self) -> Vec<Definition> {
        self.tables.borrow().values().flatten().cloned().collect()
    }

    fn ask<T: Default>(&self, question: impl FnOnce(&dyn Store) -> Result<T>) -> Result<T> {
        self.below.as_deref().map_or_else(|| Ok(T::default()), question)
    }

    fn with_partitions<T>(&self, key: &Key, work: impl FnOnce(&mut Partitions) -> T) -> T {
        let unchanged = || Partitions { inherited: Some(key.clone()), own: BTreeMap::new() };
        work(self.partitions.borrow_mut().entry(key.clone()).or_insert_with(unchanged))
    }
}

impl Store for Overlay {
    fn is_a_metastore(&self) -> bool {
        false
    }

    fn name(&self) -> String {
        self.below.as_ref().map_or("the script".into(), |below| below.name())
    }

    fn databases(&self) -> Result<Vec<String>> {
        Ok(merged(self.ask(|below| below.databases())?, self.databases.borrow().iter()))
    }

    fn database(&self, name: &str) -> Result<Option<Database>> {
        self.databases.borrow().get(name).cloned().map_or_else(|| self.ask(|below| below.database(name)), Ok)
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        let tables = self.tables.borrow();
        let own =
            tables.iter().filter(|(key, _)| key.database == database).map(|(key, entry)| (&key.table, entry));
        Ok(merged(self.ask(|below| below.tables(database))?, own))
    }

    fn table(&self, key: &Key) -> Result<Option<Definition>> {
        self.own_table(key).map_or_else(|| self.ask(|below| below.table(key)), Ok)
    }

    fn partition_names(&self, key: &Key, values: &[String]) -> Result<Vec<String>> {
        self.with_partitions(key, |Partitions { inherited, own }| {
            let below = inherited.as_ref().map(|key| self.ask(|below| below.partition_names(key, values)));
            Ok(merged(below.transpose()?.unwrap_or_default(), own.iter()))
        })
    }

    fn partitions(&self, key: &Key, names: &[String]) -> Result<Vec<Partition>> {
        self.with_partitions(key, |Partitions { inherited, own }| {
            let others: Vec<_> = names.iter().filter(|name| !own.contains_key(*name)).cloned().collect();
            let below = inherited.as_ref().map(|key| self.ask(|below| below.partitions(key, &others)));
            let mut all = below.transpose()?.unwrap_or_default();
            all.extend(names.iter().filter_map(|name| own.get(name)?.clone()));
            Ok(all)
        })
    }

    fn locations(&self, database: &str) -> Result<Vec<(Key, String)>> {
        let mut all = self.ask(|below| below.locations(database))?;
        all.retain(|(key, _)| !self.tables.borrow().contains_key(key));
        all.extend(self.own_tables().iter().map(|table| (table.key.clone(), table.location().into())));
        Ok(all)
    }

    fn apply(&self, change: &Change) -> Result<()> {
        let set_table =
            |key: &Key, table: Option<Definition>| drop(self.tables.borrow_mut().insert(key.clone(), table));
        let set_partitions = |key: &Key, partitions: &[Partition]| {
            self.with_partitions(key, |known| {
                known.own.extend(partitions.iter().map(|own| (own.name.clone(), Some(own.clone()))))
            })
        };
        match change {
            Change::CreateDatabase(database) => {
                drop(self.databases.borrow_mut().insert(database.name.clone(), Some(database.clone())))
            }
            Change::DropDatabase(name) => drop(self.databases.borrow_mut().insert(name.clone(), None)),
            Change::CreateTable(table) => {
                set_table(&table.key, Some(table.clone()));
                self.with_partitions(&table.key, |known| {
                    *known = Partitions { inherited: None, own: BTreeMap::new() }
                });
            }
            Change::AlterTable(table) => set_table(&table.key, Some(table.clone())),
            Change::RenameTable { from, to, .. } => {
                set_table(to, self.table(from)?.map(|table| Definition { key: to.clone(), ..table }));
                set_table(from, None);
                let moved = self.with_partitions(from, |known| known.clone());
                self.with_partitions(to, |known| *known = moved);
            }
            Change::DropTable(key) => set_table(key, None),
            Change::AddPartitions(key, partitions) => {
                let known = BTreeSet::from_iter(self.partition_names(key, &[])?);
                set_partitions(
                    key,
                    &Vec::from_iter(partitions.iter().filter(|own| !known.contains(&own.name)).cloned()),
                );
            }
            Change::AlterPartitions(key, partitions) => set_partitions(key, partitions),
            Change::DropPartitions(key, names) => self.with_partitions(key, |known| {
                known.own.extend(names.iter().map(|name| (name.clone(), None)))
            }),
            Change::ForgetStatistics(..) => {}
        }
        Ok(())
    }
}
