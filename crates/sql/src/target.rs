//! The folder, table or partitions that get a statement's files, and how those are put in place.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{DataFile, Location, refuse_inputs_in};
use mrjoin_core::parallel;
use mrjoin_core::text::{Text, list};
use mrjoin_formats::output::{Written, check_partition_count};
use mrjoin_formats::{Field, Reading, Source, partition};
use mrjoin_storage::transaction::Staging;
use mrjoin_storage::{exists_to_replace, marker};
use mrjoin_syntax::ast::PartitionSpec;
use mrjoin_values::format::text_of;
use mrjoin_values::{Dialect, Type};
use mrjoin_warehouse::{Catalog, Change, Definition, Home, Partition, Storage, Table, partition_folders};

use crate::guard::{check_removals, is_above};

pub struct Target {
    pub folder: Location,
    /// The result's last columns, whose values name further folders.
    pub dynamic: Vec<String>,
    /// The name of the partition that the statement gives, or of its first levels.
    fixed: String,
    /// The partitions that exist, by the names that we would give them.
    spellings: HashMap<String, Vec<String>>,
    pub table: Option<(Home, Table)>,
    pub mode: Mode,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Append,
    /// A folder, or the partitions that get rows.
    Replace,
    /// The same, unless somebody else wrote there.
    ReplaceOurs,
    /// Also the other partitions that have the given values, as Spark does.
    ReplaceAll,
    /// The table comes into being with its files.
    Create,
}

/// A target's new files, and what the catalog is to be told of them.
pub struct Staged {
    staging: Staging,
    home: Home,
    changes: Vec<Change>,
    /// That whose rows are about to change.
    statistics: Option<Change>,
    /// The first folder that is replaced.
    pub replaced: Option<Location>,
}

/// The name of a partition, or of its first levels. As in Spark, that of `month = '01'` is `month=1` if that is an
/// integer.
pub fn partition_name(table: &Table, values: &[Option<&[u8]>], dialect: &Dialect) -> Result<String> {
    let reading =
        Reading { forgives_bad_values: false, ..Reading::clone(&table.reading(Vec::new(), dialect)) };
    let mut folders = Vec::new();
    for (key, &value) in table.partition_columns().iter().zip(values) {
        let field = Field {
            name: key.name.clone(),
            ty: key.ty.clone().unwrap_or(Type::String),
            source: Source::Partition(0),
        };
        let text = text_of(&partition::column(&[value], &field, &reading)?, &field.ty, 0);
        folders.push((&key.name, text.unwrap_or_default()));
    }
    Ok(partition::name(folders))
}

/// For each of a table's partition columns, the value that a PARTITION clause gives it.
pub fn given_values<'a>(table: &Table, given: &'a PartitionSpec) -> Result<Vec<Option<&'a str>>> {
    let keys = table.partition_columns();
    if let Some((other, _)) = given.iter().find(|(given, _)| keys.iter().all(|key| key.name != given.key)) {
        bail!(
            Usage,
            "{} is partitioned by [{}], and not by {other}",
            table.name,
            list(keys.iter().map(|key| &key.name))
        );
    }
    Ok(keys
        .iter()
        .map(|key| {
            given.iter().find(|(name, _)| name.key == key.name).and_then(|(_, value)| value.as_deref())
        })
        .collect())
}

/// Whether a store has the table's partitions. Otherwise they are just its folders.
pub fn is_registered(home: Home, table: &Table) -> bool {
    home != Home::Script && table.definition.as_ref().is_some_and(Definition::registers_partitions)
}

/// Those that exist, by the names that we would give them.
pub fn existing_partitions(
    catalog: &Catalog,
    home: Home,
    table: &Table,
) -> Result<HashMap<String, Vec<String>>> {
    let keys: Vec<_> = table.partition_columns().iter().map(|key| key.name.clone()).collect();
    let names = match &table.definition {
        _ if keys.is_empty() => Vec::new(),
        Some(definition) if is_registered(home, table) => {
            catalog.store(home)?.partition_names(&definition.key, &[])?
        }
        _ => folders_below(&table.location, &keys)?,
    };
    let (dialect, mut spellings) = (catalog.settings.dialect()?, HashMap::<_, Vec<_>>::new());
    for name in names {
        let values = partition::values(&name);
        let ours = partition_name(table, &Vec::from_iter(values.iter().map(Option::as_deref)), &dialect);
        spellings.entry(ours.unwrap_or(name.clone())).or_default().push(name);
    }
    Ok(spellings)
}

/// Anything else in the folder would make it unreadable.
fn folders_below(folder: &Location, keys: &[String]) -> Result<Vec<String>> {
    match partition_folders(folder, keys)? {
        (_, Some(stranger)) => {
            bail!(
                Output,
                "{} holds {}, where only partitions by {} may be; move it, or write elsewhere",
                stranger.parent(),
                stranger.name(),
                list(keys)
            )
        }
        (names, None) => Ok(names),
    }
}

impl Target {
    pub fn folder(folder: Location, dynamic: Vec<String>, mode: Mode) -> Result<Target> {
        let lower: HashSet<_> = dynamic.iter().map(|key| key.to_lowercase()).collect();
        if lower.len() < dynamic.len() || dynamic.iter().any(|key| key.starts_with('.')) {
            bail!(Usage, "--partition-by takes each column once, and none whose name would hide its folders");
        }
        let mut spellings = HashMap::<_, Vec<_>>::new();
        for name in if dynamic.is_empty() { Vec::new() } else { folders_below(&folder, &dynamic)? } {
            let values = partition::values(&name).into_iter().map(|value| value.unwrap_or(Text::default()).0);
            spellings.entry(partition::name(dynamic.iter().zip(values))).or_default().push(name);
        }
        Ok(Target { folder, dynamic, fixed: String::new(), spellings, table: None, mode })
    }

    pub fn table(
        catalog: &Catalog,
        home: Home,
        table: Table,
        given: &PartitionSpec,
        mode: Mode,
    ) -> Result<Target> {
        if table.definition.as_ref().is_some_and(|own| own.storage.buckets.is_some()) {
            bail!(Usage, "{} is bucketed, and writing buckets is not supported", table.name);
        }
        let (keys, values) = (table.partition_columns(), given_values(&table, given)?);
        let fixed: Vec<_> = values.iter().map_while(|value| Some(Some((*value)?.as_bytes()))).collect();
        if values[fixed.len()..].iter().any(Option::is_some) {
            bail!(
                Usage,
                "a partition column with a value cannot follow {}, which has none",
                keys[fixed.len()].name
            );
        }
        Ok(Target {
            folder: table.location.clone(),
            dynamic: keys[fixed.len()..].iter().map(|key| key.name.clone()).collect(),
            fixed: partition_name(&table, &fixed, &catalog.settings.dialect()?)?,
            spellings: if mode == Mode::Create {
                HashMap::new()
            } else {
                existing_partitions(catalog, home, &table)?
            },
            table: Some((home, table)),
            mode,
        })
    }

    pub fn definition(&self) -> Option<&Definition> {
        self.table.as_ref()?.1.definition.as_ref()
    }

    /// All that it might change: its own, and those of the partitions that exist.
    pub fn folders(&self, catalog: &Catalog) -> Result<Vec<Location>> {
        let known = self.registered(catalog, &Vec::from_iter(self.spellings.values().flatten().cloned()))?;
        let of_partitions = known.values().map(|storage| catalog.places.locate(&storage.location));
        of_partitions.chain([Ok(self.folder.clone())]).collect()
    }

    fn is_partitioned(&self) -> bool {
        !self.dynamic.is_empty() || !self.fixed.is_empty()
    }

    pub fn has_the_given_partition(&self) -> bool {
        self.spellings.contains_key(&self.fixed)
    }

    /// What can be refused before there is any row.
    pub fn check(&self, catalog: &Catalog, inputs: &[DataFile]) -> Result<()> {
        match self.mode {
            Mode::Append => Ok(()),
            Mode::Create if catalog.is_rehearsal => Ok(()),
            Mode::Create
                if self.folder.status()?.is_some()
                    && self.folder.list()?.iter().any(|(name, _)| !is_a_mark(name)) =>
            {
                bail!(Output, "{} has files already, and a new table cannot be filled there", self.folder)
            }
            _ if self.is_partitioned() => Ok(()),
            _ => self.check_replaced(catalog, std::slice::from_ref(&self.folder), inputs),
        }
    }

    fn check_replaced(&self, catalog: &Catalog, places: &[Location], inputs: &[DataFile]) -> Result<()> {
        let threads = self.folder.calls_at_a_time();
        let statuses = parallel::try_map(threads, places, Location::status)?;
        let existing =
            Vec::from_iter(places.iter().zip(statuses).filter_map(|(place, own)| own.map(|_| place.clone())));
        refuse_inputs_in(&existing, inputs)?;
        let overwrites = self.mode != Mode::ReplaceOurs;
        parallel::try_for_each(threads, existing.iter(), |place| {
            exists_to_replace(place, overwrites).map(drop)
        })?;
        check_removals(catalog, &self.folder, &existing, self.definition().map(|own| &own.key))
    }

    pub fn begin(&self) -> Result<Staging> {
        let is_inside = self.mode == Mode::Append || (self.is_partitioned() && self.mode != Mode::Create);
        if is_inside { self.folder.make_folders() } else { self.folder.parent().make_folders() }?;
        Staging::begin(&self.folder, is_inside)
    }

    /// A partition that exists keeps its spelling, such as `month=01`.
    fn whole_name(&self, dynamic: &str) -> Result<String> {
        let name: String = format!("{}/{dynamic}", self.fixed).trim_matches('/').into();
        match self.spellings.get(&name).map_or(&[][..], Vec::as_slice) {
            [] => Ok(name),
            [one] => Ok(one.clone()),
            several => {
                bail!(Output, "{} are one partition of {}; merge them first", list(several), self.folder)
            }
        }
    }

    /// Those that a store has, which may lie anywhere.
    fn registered(&self, catalog: &Catalog, names: &[String]) -> Result<HashMap<String, Storage>> {
        let (Some((home, table)), Some(definition)) = (&self.table, self.definition()) else {
            return Ok(HashMap::new());
        };
        let is_asked = is_registered(*home, table) && self.is_partitioned() && self.mode != Mode::Create;
        let known =
            if is_asked { catalog.store(*home)?.partitions(&definition.key, names)? } else { Vec::new() };
        Ok(known.into_iter().map(|own| (own.name, own.storage)).collect())
    }

    /// `files` are below `folder`, which is in the staging's.
    pub fn stage(
        &self,
        catalog: &Catalog,
        mut staging: Staging,
        folder: &Location,
        files: &[Written],
        inputs: &[DataFile],
    ) -> Result<Staged> {
        let mut partitions = BTreeMap::<String, Vec<Location>>::new();
        for file in files {
            partitions.entry(self.whole_name(&file.partition)?).or_default().push(folder.join(&file.path));
        }
        check_partition_count(partitions.len(), catalog.settings.most_partitions())?;
        let is_covered = |ours: &String| {
            self.mode == Mode::ReplaceAll
                && (self.fixed.is_empty() || ours.starts_with(&format!("{}/", self.fixed)))
        };
        let covered = self.spellings.iter().filter(|(ours, _)| is_covered(ours)).flat_map(|(_, names)| names);
        let emptied: Vec<_> = covered.filter(|name| !partitions.contains_key(*name)).cloned().collect();
        let names: Vec<_> = partitions.keys().filter(|name| !name.is_empty()).cloned().collect();
        let known = self.registered(catalog, &[&names[..], &emptied].concat())?;
        let place_of = |name: &String| match known.get(name) {
            Some(storage) => catalog.places.locate(&storage.location),
            None => Ok(if name.is_empty() { self.folder.clone() } else { self.folder.join(name) }),
        };
        let (mut replaced, unique) = (Vec::new(), unique_prefix());
        for (name, files) in &partitions {
            let (place, content) = (place_of(name)?, files[0].parent());
            if self.mode == Mode::Append {
                files.iter().for_each(|file| {
                    staging.put(file.clone(), &place.join(&file.name().replacen("part-", &unique, 1)))
                });
                continue;
            }
            staging.put(content, &place);
            replaced.push(place);
        }
        if catalog.settings.is_plain && self.mode != Mode::Append {
            let mark = |files: &Vec<Location>| marker::write(&files[0].parent());
            parallel::try_for_each(folder.calls_at_a_time(), partitions.values(), mark)?;
        }
        let first_replaced = replaced.first().cloned();
        for place in emptied.iter().map(place_of).collect::<Result<Vec<_>>>()? {
            staging.remove(&place, false);
            replaced.push(place);
        }
        self.check_replaced(catalog, &replaced, inputs)?;
        let statistics = self.definition().filter(|_| self.mode != Mode::Create).map(|table| {
            Change::ForgetStatistics(
                table.key.clone(),
                names.iter().filter(|name| known.contains_key(*name)).cloned().collect(),
            )
        });
        let home = self.table.as_ref().map_or(Home::Script, |(home, _)| *home);
        Ok(Staged {
            staging,
            home,
            changes: self.changes(names, emptied, &known)?,
            statistics,
            replaced: first_replaced,
        })
    }

    fn changes(
        &self,
        written: Vec<String>,
        emptied: Vec<String>,
        known: &HashMap<String, Storage>,
    ) -> Result<Vec<Change>> {
        let (Some((home, table)), Some(definition)) = (&self.table, self.definition()) else {
            return Ok(Vec::new());
        };
        let mut changes =
            Vec::from_iter((self.mode == Mode::Create).then(|| Change::CreateTable(definition.clone())));
        let (mut added, mut altered) = (Vec::new(), Vec::new());
        for name in written.into_iter().filter(|_| is_registered(*home, table)) {
            let Some(old) = known.get(&name) else {
                added.push(new_partition(definition, name, None));
                continue;
            };
            let new = new_partition(definition, name, Some(old.location.clone()));
            let format = |own: &Storage| {
                let mut properties = own.serde_properties.clone();
                properties.remove("path");
                (own.serde.clone(), own.input_format.clone(), properties, own.columns.len())
            };
            if format(old) != format(&new.storage) && self.mode == Mode::Append {
                bail!(
                    Output,
                    "the partition {} of {} has another format or other columns than the table; overwrite it",
                    new.name,
                    table.name
                );
            }
            altered.extend((format(old) != format(&new.storage)).then_some(new));
        }
        let key = || definition.key.clone();
        changes.extend((!added.is_empty()).then(|| Change::AddPartitions(key(), added)));
        changes.extend((!altered.is_empty()).then(|| Change::AlterPartitions(key(), altered)));
        changes.extend(
            (!emptied.is_empty() && is_registered(*home, table))
                .then(|| Change::DropPartitions(key(), emptied)),
        );
        Ok(changes)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.definition() {
            Some(table) => write!(f, "the table {}", table.key),
            None => self.folder.fmt(f),
        }
    }
}

/// It has its table's format, and lies in its folder unless it has a location of its own.
pub fn new_partition(table: &Definition, name: String, location: Option<String>) -> Partition {
    let location = location.unwrap_or_else(|| format!("{}/{name}", table.location().trim_end_matches('/')));
    Partition { name, storage: Storage { location, ..table.storage.clone() } }
}

/// What a job leaves beside its rows, and nobody misses.
fn is_a_mark(name: &str) -> bool {
    name == "_SUCCESS" || name.ends_with(".crc") || name.starts_with(".mrjoin") || name.starts_with("_mrjoin")
}

/// Files that are added get names that no earlier statement's have, and that sort after those.
fn unique_prefix() -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    format!("part-{now}-{}-", std::process::id())
}

/// All take effect, or none.
pub fn commit(catalog: &Catalog, all: Vec<Staged>) -> Result<()> {
    let roots = || all.iter().map(|staged| &staged.staging.root);
    for outer in roots() {
        if let Some(inner) = roots().find(|inner| is_above(outer, inner)) {
            bail!(Usage, "the statement writes both {outer} and {inner}, which is in it");
        }
    }
    let statistics: Vec<_> =
        all.iter().filter_map(|staged| Some((staged.home, staged.statistics.clone()?))).collect();
    let mut work: Vec<(Staging, Home, Vec<Change>)> = Vec::new();
    for Staged { staging, home, changes, .. } in all {
        // A table has one lock, however many of its partitions the statement writes.
        match work.iter_mut().find(|(known, ..)| known.root.uri() == staging.root.uri()) {
            Some((known, _, known_changes)) => {
                known.absorb(staging).map(|()| known_changes.extend(changes))?
            }
            None => work.push((staging, home, changes)),
        }
    }
    catalog.commit(work, &|| statistics.iter().try_for_each(|(home, change)| catalog.apply(*home, change)))
}
