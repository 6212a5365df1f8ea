//! Adding, dropping and finding a table's partitions.

use std::cmp::Ordering;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::text::list;
use mrjoin_formats::{Field, Reading, Source, partition};
use mrjoin_syntax::ast::{PartitionSpec, PartitionTest, TableName};
use mrjoin_values::{Scalar, Type};
use mrjoin_warehouse::{Change, Definition, Home, Partition, Table, partition_folders};

use crate::guard::check_removals;
use crate::session::Session;
use crate::target::{existing_partitions, given_values, is_registered, new_partition, partition_name};

fn definition_of(table: &Table) -> &Definition {
    table.definition.as_ref().expect("it is declared")
}

impl Session<'_> {
    /// That of the one partition that has all these values. One that exists keeps its spelling, and comes with `true`.
    pub(super) fn name_of_partition(
        &self,
        home: Home,
        table: &Table,
        given: &PartitionSpec,
    ) -> Result<(String, bool)> {
        let values: Vec<_> =
            given_values(table, given)?.into_iter().map(|value| value.map(str::as_bytes)).collect();
        if values.is_empty() || values.contains(&None) {
            let keys = list(table.partition_columns().iter().map(|key| &key.name));
            bail!(Usage, "{} is partitioned by [{keys}], and a partition needs a value for each", table.name);
        }
        let name = partition_name(table, &values, &self.dialect)?;
        Ok(existing_partitions(&self.catalog, home, table)?
            .remove(&name)
            .map_or((name, false), |mut names| (names.remove(0), true)))
    }

    /// In a rehearsal, the partition that an INSERT names is there afterwards.
    pub(super) fn foresee_partition(&self, name: &TableName, given: &PartitionSpec) -> Result<()> {
        let (home, definition) = self.catalog.existing(name)?;
        let table = self.catalog.table(home, definition)?;
        match self.name_of_partition(home, &table, given) {
            Ok((name, false)) => {
                self.register(home, &table, vec![new_partition(definition_of(&table), name, None)])
            }
            _ => Ok(()),
        }
    }

    fn register(&self, home: Home, table: &Table, partitions: Vec<Partition>) -> Result<()> {
        // Under `run` they are added only for the rest of the script.
        let home = if home == Home::Warehouse { self.catalog.usual_home() } else { home };
        self.catalog.apply(home, &Change::AddPartitions(definition_of(table).key.clone(), partitions))
    }

    pub(super) fn add_partitions(
        &self,
        home: Home,
        table: &Table,
        all: &[(PartitionSpec, Option<String>)],
        if_not_exists: bool,
    ) -> Result<()> {
        let mut partitions = Vec::new();
        for (given, location) in all {
            match self.name_of_partition(home, table, given)? {
                (_, true) if if_not_exists => {}
                (name, true) => bail!(Usage, "the partition {name} of {} exists already", table.name),
                (name, false) => {
                    // A relative location is below the table's.
                    let is_absolute = |path: &str| path.starts_with('/') || path.contains(":/");
                    let place = |path: &String| {
                        if is_absolute(path) {
                            self.catalog.places.locate(path)
                        } else {
                            Ok(table.location.join(path))
                        }
                    };
                    partitions.push(new_partition(
                        definition_of(table),
                        name,
                        location.as_ref().map(place).transpose()?.map(|own| own.uri()),
                    ));
                }
            }
        }
        for partition in partitions.iter().filter(|_| !self.catalog.is_rehearsal) {
            self.catalog.places.locate(&partition.storage.location)?.make_folders()?;
        }
        self.register(home, table, partitions)
    }

    fn all_partitions(&self, home: Home, table: &Table) -> Result<Vec<String>> {
        let mut names: Vec<_> =
            existing_partitions(&self.catalog, home, table)?.into_values().flatten().collect();
        names.sort();
        Ok(names)
    }

    /// Values are compared in their column's type.
    fn passing(
        &self,
        home: Home,
        table: &Table,
        alternatives: &[Vec<PartitionTest>],
    ) -> Result<Vec<Partition>> {
        let reading = Reading {
            forgives_bad_values: true,
            ..Reading::clone(&table.reading(Vec::new(), &self.dialect))
        };
        let passes = |name: &str, PartitionTest { column, comparison, value }: &PartitionTest| {
            let given = vec![(column.clone(), Some(value.clone()))];
            let index = given_values(table, &given)?
                .iter()
                .position(Option::is_some)
                .expect("it is a partition column");
            // In the column's own type the constant might be rounded or cut short.
            let ty = match table.partition_columns()[index].ty.clone() {
                Ok(ty) if ty.is_number() && ty.range().is_some() => Type::Decimal(38, 18),
                Ok(ty) if !ty.is_text() => ty,
                _ => Type::String,
            };
            let (field, values) = (
                Field { name: column.key.clone(), ty, source: Source::Partition(index) },
                partition::values(name),
            );
            let own = values[index].as_deref().unwrap_or(mrjoin_core::input::DEFAULT_PARTITION.as_bytes());
            let both = partition::column(&[Some(own), Some(value.as_bytes())], &field, &reading)?;
            let order = match (Scalar::at(&both, 0), Scalar::at(&both, 1)) {
                _ if own == value.as_bytes() => Ordering::Equal,
                (Scalar::Null, _) | (_, Scalar::Null) => return Ok(false),
                _ if values[index].is_none() => return Ok(false),
                (own, wanted) => own.cmp(&wanted),
            };
            Ok(match *comparison {
                "<" => order.is_lt(),
                "<=" => order.is_le(),
                ">" => order.is_gt(),
                ">=" => order.is_ge(),
                "<>" | "!=" => order.is_ne(),
                _ => order.is_eq(),
            })
        };
        let mut names = Vec::new();
        for name in self.all_partitions(home, table)? {
            let holds = |tests: &Vec<PartitionTest>| {
                Ok(!tests
                    .iter()
                    .map(|test| passes(&name, test))
                    .collect::<Result<Vec<bool>>>()?
                    .contains(&false))
            };
            if alternatives.iter().map(holds).collect::<Result<Vec<_>>>()?.contains(&true) {
                names.push(name);
            }
        }
        match is_registered(home, table) {
            true => self.catalog.store(home)?.partitions(&definition_of(table).key, &names),
            false => {
                Ok(names.into_iter().map(|name| new_partition(definition_of(table), name, None)).collect())
            }
        }
    }

    /// Those that have these values, in the order of their names.
    pub(super) fn partitions_with(
        &self,
        home: Home,
        table: &Table,
        given: &PartitionSpec,
    ) -> Result<Vec<Partition>> {
        given_values(table, given)?;
        let tests = given.iter().filter_map(|(column, value)| {
            Some(PartitionTest { column: column.clone(), comparison: "=", value: value.clone()? })
        });
        let mut partitions = self.passing(home, table, &[tests.collect()])?;
        partitions.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(partitions)
    }

    pub(super) fn drop_partitions(
        &self,
        home: Home,
        table: &Table,
        alternatives: &[Vec<PartitionTest>],
        if_exists: bool,
        purges: bool,
    ) -> Result<()> {
        given_values(
            table,
            &alternatives.iter().flatten().map(|test| (test.column.clone(), None)).collect(),
        )?;
        let (partitions, definition) = (self.passing(home, table, alternatives)?, definition_of(table));
        // A rehearsal does not know the partitions that rows will make.
        if partitions.is_empty() && !if_exists && !self.dialect.is_hive() && !self.catalog.is_rehearsal {
            bail!(Usage, "{} has no such partition", table.name);
        }
        let owned = partitions.iter().filter(|_| definition.owns_its_files());
        let folders =
            owned.map(|own| self.catalog.places.locate(&own.storage.location)).collect::<Result<Vec<_>>>()?;
        check_removals(&self.catalog, &table.location, &folders, None)?;
        let change = Change::DropPartitions(
            definition.key.clone(),
            partitions.into_iter().map(|own| own.name).collect(),
        );
        self.remove_folders(home, definition, &folders, purges, change)
    }

    /// MSCK REPAIR.
    pub(super) fn repair(&self, home: Home, table: &Table, adds: bool, drops: bool) -> Result<()> {
        let (keys, definition) = (
            Vec::from_iter(table.partition_columns().iter().map(|key| key.name.clone())),
            definition_of(table),
        );
        if keys.is_empty() || !is_registered(home, table) {
            return Ok(());
        }
        let (mut known, mut found) = (existing_partitions(&self.catalog, home, table)?, Vec::new());
        for path in partition_folders(&table.location, &keys)?.0.into_iter().filter(|_| adds) {
            let values = partition::values(&path);
            let ours =
                partition_name(table, &Vec::from_iter(values.iter().map(Option::as_deref)), &self.dialect);
            let name = partition::name(
                keys.iter().zip(values.iter().map(|value| value.as_deref().unwrap_or_default())),
            );
            if known.insert(ours.unwrap_or(name.clone()), Vec::new()).is_none() {
                found.push(new_partition(
                    definition,
                    name,
                    Some(format!("{}/{path}", definition.location().trim_end_matches('/'))),
                ));
            }
        }
        let mut gone = Vec::new();
        for partition in if drops { self.partitions_with(home, table, &Vec::new())? } else { Vec::new() } {
            gone.extend(
                self.catalog
                    .places
                    .locate(&partition.storage.location)?
                    .status()?
                    .is_none()
                    .then_some(partition.name),
            );
        }
        self.register(home, table, found)?;
        let home = if home == Home::Warehouse { self.catalog.usual_home() } else { home };
        self.catalog.apply(home, &Change::DropPartitions(definition.key.clone(), gone))
    }
}
