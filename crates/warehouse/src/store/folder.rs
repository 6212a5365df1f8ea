//! A warehouse in a plain folder, laid out as Hive lays out its own.
//!
//! ```text
//! warehouse.json          {"version": 1}
//! orders.table.json       the table default.orders, and its partitions
//! orders/                 its files
//! mart.db.json            the database mart
//! mart.db/top.table.json
//! ```
//!
//! A location inside the warehouse is kept without the warehouse's own, so the whole folder can be moved.

use std::collections::BTreeMap;

use mrjoin_core::error::{Context, Kind, Result, bail, error};
use mrjoin_core::files::{DataFile, Location};
use mrjoin_storage::StagedFile;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Change, Store};
use crate::definition::{Database, Definition, Key, Partition, Storage};

const VERSION: u32 = 1;
const TABLE: &str = ".table.json";
const DATABASE: &str = ".db.json";

pub struct Folder {
    root: Location,
}

#[derive(Serialize, Deserialize)]
struct Version {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct TableFile {
    table: Definition,
    /// By name. One that has the table's storage, in its usual place, has nothing further.
    #[serde(default)]
    partitions: BTreeMap<String, Option<Storage>>,
}

impl TableFile {
    fn usual_storage(&self, name: &str) -> Storage {
        Storage { location: format!("{}/{name}", self.table.location()), ..self.table.storage.clone() }
    }

    fn partition(&self, name: &str) -> Option<Partition> {
        Some(Partition {
            name: name.into(),
            storage: self.partitions.get(name)?.clone().unwrap_or_else(|| self.usual_storage(name)),
        })
    }

    fn put(&mut self, Partition { name, storage }: Partition) {
        let is_usual = storage == self.usual_storage(&name);
        self.partitions.insert(name, (!is_usual).then_some(storage));
    }

    fn map_locations(&mut self, change: impl Fn(&str) -> String) {
        self.table.set_location(&change(self.table.location()));
        for storage in self.partitions.values_mut().flatten() {
            storage.location = change(&storage.location);
            storage.serde_properties.entry("path".into()).and_modify(|path| *path = change(path));
        }
    }
}

fn read<T: DeserializeOwned>(file: &Location) -> Result<Option<T>> {
    if file.status()?.is_none() {
        return Ok(None);
    }
    serde_json::from_slice(&file.read_all()?)
        .map(Some)
        .map_err(|cause| error!(Input, "{file} is damaged: {cause}"))
}

fn write(file: &Location, content: &impl Serialize) -> Result<()> {
    let (staged, mut out) = StagedFile::create(file, &[] as &[DataFile])?;
    let text = serde_json::to_string_pretty(content).expect("it is plain data") + "\n";
    out.write_all(text.as_bytes()).and_then(|()| out.finish()).context(Kind::Output, file)?;
    staged.commit()
}

impl Folder {
    /// Nothing is made until something is to be kept.
    pub fn open(root: &Location) -> Result<Folder> {
        let root = root.at(root.fs.canonical(&root.path));
        match read(&root.join("warehouse.json"))? {
            Some(Version { version }) if version > VERSION => {
                bail!(
                    Input,
                    "the warehouse {root} has version {version}, and this mrjoin knows only up to {VERSION}; upgrade it"
                )
            }
            _ => Ok(Folder { root }),
        }
    }

    fn folder_of(&self, database: &str) -> Location {
        if database == "default" { self.root.clone() } else { self.root.join(&format!("{database}.db")) }
    }

    fn file_of(&self, key: &Key) -> Location {
        self.folder_of(&key.database).join(&format!("{}{TABLE}", key.table))
    }

    fn names_in(&self, folder: &Location, suffix: &str) -> Result<Vec<String>> {
        let entries = if folder.status()?.is_some() { folder.list()? } else { Vec::new() };
        Ok(entries.iter().filter_map(|(name, _)| name.strip_suffix(suffix)).map(String::from).collect())
    }

    fn absolute(&self, location: &str) -> String {
        location.strip_prefix("./").map_or(location.into(), |below| format!("{}/{below}", self.root.uri()))
    }

    fn relative(&self, location: &str) -> String {
        location
            .strip_prefix(&format!("{}/", self.root.uri()))
            .map_or(location.into(), |below| format!("./{below}"))
    }

    fn load(&self, key: &Key) -> Result<Option<TableFile>> {
        if Key::check_name(&key.database).and(Key::check_name(&key.table)).is_err() {
            return Ok(None);
        }
        let mut file: Option<TableFile> = read(&self.file_of(key))?;
        if let Some(file) = &mut file {
            file.table.key = key.clone();
            file.map_locations(|location| self.absolute(location));
        }
        Ok(file)
    }

    fn save(&self, mut file: TableFile) -> Result<()> {
        file.map_locations(|location| self.relative(location));
        self.folder_of(&file.table.key.database).make_folders()?;
        write(&self.file_of(&file.table.key), &file)
    }

    fn change(&self, key: &Key, change: impl FnOnce(&mut TableFile)) -> Result<()> {
        let mut file = self.load(key)?.ok_or_else(|| error!(Output, "{key} was dropped meanwhile"))?;
        change(&mut file);
        self.save(file)
    }

    fn rename(&self, from: &Key, to: &Key, moved_to: Option<&str>) -> Result<()> {
        let Some(mut file) = self.load(from)? else { return Ok(()) };
        if let Some(new) = moved_to {
            let old = file.table.location().to_owned();
            file.map_locations(|location| match location.strip_prefix(&old) {
                Some(below) if below.is_empty() || below.starts_with('/') => format!("{new}{below}"),
                _ => location.into(),
            });
        }
        file.table.key = to.clone();
        self.save(file)?;
        self.file_of(from).delete()
    }
}

impl Store for Folder {
    fn is_a_metastore(&self) -> bool {
        false
    }

    fn name(&self) -> String {
        self.root.uri()
    }

    fn databases(&self) -> Result<Vec<String>> {
        let mut names = self.names_in(&self.root, DATABASE)?;
        names.push("default".into());
        names.sort();
        Ok(names)
    }

    fn database(&self, name: &str) -> Result<Option<Database>> {
        if name == "default" {
            return Ok(Some(Database {
                name: name.into(),
                location: self.root.uri(),
                ..Database::default()
            }));
        } else if Key::check_name(name).is_err() {
            return Ok(None);
        }
        let found: Option<Database> = read(&self.root.join(&format!("{name}{DATABASE}")))?;
        Ok(found.map(|database| Database { location: self.absolute(&database.location), ..database }))
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        let mut names = if Key::check_name(database).is_ok() {
            self.names_in(&self.folder_of(database), TABLE)?
        } else {
            Vec::new()
        };
        names.sort();
        Ok(names)
    }

    fn table(&self, key: &Key) -> Result<Option<Definition>> {
        Ok(self.load(key)?.map(|file| file.table))
    }

    fn partition_names(&self, key: &Key, _: &[String]) -> Result<Vec<String>> {
        Ok(self.load(key)?.map_or(Vec::new(), |file| file.partitions.into_keys().collect()))
    }

    fn partitions(&self, key: &Key, names: &[String]) -> Result<Vec<Partition>> {
        Ok(self
            .load(key)?
            .map_or(Vec::new(), |file| names.iter().filter_map(|name| file.partition(name)).collect()))
    }

    /// A folder has few enough tables for all to be looked at.
    fn locations(&self, _: &str) -> Result<Vec<(Key, String)>> {
        let mut all = Vec::new();
        for database in self.databases()? {
            for table in self.tables(&database)? {
                all.extend(
                    self.table(&Key::new(&database, &table))?
                        .map(|own| (own.key.clone(), own.location().into())),
                );
            }
        }
        Ok(all)
    }

    fn apply(&self, change: &Change) -> Result<()> {
        let version = self.root.join("warehouse.json");
        if version.status()?.is_none() {
            self.root.make_folders()?;
            write(&version, &Version { version: VERSION })?;
        }
        let file_of_database = |name: &str| self.root.join(&format!("{name}{DATABASE}"));
        match change {
            Change::CreateDatabase(database) => write(
                &file_of_database(&database.name),
                &Database { location: self.relative(&database.location), ..database.clone() },
            ),
            Change::DropDatabase(name) => file_of_database(name).delete(),
            Change::CreateTable(table) if self.load(&table.key)?.is_some() => Ok(()),
            Change::CreateTable(table) => {
                self.save(TableFile { table: table.clone(), partitions: BTreeMap::new() })
            }
            // As in the metastore, partitions keep what they had.
            Change::AlterTable(table) => self.change(&table.key, |file| {
                let partitions: Vec<_> =
                    file.partitions.keys().filter_map(|name| file.partition(name)).collect();
                file.table = table.clone();
                partitions.into_iter().for_each(|partition| file.put(partition));
            }),
            Change::RenameTable { from, to, moved_to } => self.rename(from, to, moved_to.as_deref()),
            Change::DropTable(key) => self.file_of(key).delete(),
            Change::AddPartitions(key, partitions) => self.change(key, |file| {
                let new: Vec<_> = partitions
                    .iter()
                    .filter(|own| !file.partitions.contains_key(&own.name))
                    .cloned()
                    .collect();
                new.into_iter().for_each(|partition| file.put(partition));
            }),
            Change::AlterPartitions(key, partitions) => {
                self.change(key, |file| partitions.iter().for_each(|own| file.put(own.clone())))
            }
            Change::DropPartitions(key, names) => {
                self.change(key, |file| names.iter().for_each(|name| drop(file.partitions.remove(name))))
            }
            Change::ForgetStatistics(..) => Ok(()),
        }
    }
}
