//! The Hive metastore, from 2.3 on, as a store.

mod client;
mod gssapi;
mod records;
mod transport;
mod value;

use mrjoin_core::error::{Result, error};
use mrjoin_storage::Config;

use self::client::Client;
use self::records::{part, table};
use self::value::{Fields, Value};
use crate::definition::{Database, Definition, Key, Partition, Properties};
use crate::store::{Change, Store};

/// How many partitions or tables one request names.
const BATCH: usize = 300;
const NO_LIMIT: Value = Value::I16(-1);

pub struct Metastore(Client);

fn user_name() -> String {
    std::env::var("HADOOP_USER_NAME").or_else(|_| whoami::username()).unwrap_or_default()
}

/// The first two arguments of most calls.
fn naming(key: &Key) -> Fields {
    Fields::default().with(1, key.database.as_str()).with(2, key.table.as_str())
}

fn only(argument: impl Into<Value>) -> Fields {
    Fields::default().with(1, argument)
}

/// Without it, Hive 3 and later refuse to show an insert-only table, which is then refused here by name.
fn capabilities() -> Fields {
    const INSERT_ONLY_TABLES: Value = Value::I32(2);
    only(Value::List(thrift::protocol::TType::I32, false, vec![INSERT_ONLY_TABLES]))
}

/// The server gives the time of the last change anew only if there is none.
fn renewed(record: Fields, id: i16, keeps_statistics: bool) -> Fields {
    let mut properties = record.properties(id);
    properties.retain(|name, _| {
        name != "transient_lastDdlTime" && (keeps_statistics || !Definition::is_statistic(name))
    });
    record.with(id, &properties)
}

/// The server would otherwise list the files, which are about to change.
fn without_counting() -> Fields {
    only(&Properties::from([("DO_NOT_UPDATE_STATS".into(), "true".into())]))
}

impl Metastore {
    /// `None` if neither the flag nor the configuration names one.
    pub fn find(flag: Option<&str>, config: &Config) -> Result<Option<Metastore>> {
        let configured = client::setting(config, "uris").or_else(|| client::setting(config, "thrift.uris"));
        flag.or(configured.as_deref()).map(|uris| Client::new(uris, config).map(Metastore)).transpose()
    }

    /// That of Hive. Before 4 every server calls itself 3.0, but only Hive 3 has catalogs.
    pub fn major_version(&self) -> Result<u8> {
        let said = self
            .0
            .ask("getVersion", Fields::default())?
            .ok()
            .and_then(|answer| answer.text(0)?.split('.').next()?.parse().ok());
        match said {
            Some(major @ 4..) => Ok(major),
            _ => Ok(if self.0.ask("get_catalogs", Fields::default())?.is_ok() { 3 } else { 2 }),
        }
    }

    /// Hive 4 has only this form of the call, and Hive before 2.3 lacks it.
    fn table_record(&self, key: &Key) -> Result<Option<Fields>> {
        let answer = self.0.call_unless("get_table_req", only(naming(key).with(3, capabilities())), 2)?;
        Ok(answer.map(|answer| answer.nested(0).nested(1)))
    }

    fn alter_table(&self, key: &Key, change: impl FnOnce(Fields) -> Fields) -> Result<()> {
        let record = self.table_record(key)?.ok_or_else(|| error!(Output, "{key} was dropped meanwhile"))?;
        self.0
            .call(
                "alter_table_with_environment_context",
                naming(key).with(3, change(record)).with(4, without_counting()),
            )
            .map(drop)
    }

    fn partition_records(&self, key: &Key, names: &[String]) -> Result<Vec<Fields>> {
        let mut records = Vec::new();
        for batch in names.chunks(BATCH) {
            records.extend(
                self.0
                    .call("get_partitions_by_names", naming(key).with(3, Value::texts(batch)))?
                    .structs(0)
                    .cloned(),
            );
        }
        Ok(records)
    }

    fn alter_partitions(&self, key: &Key, names: &[String], change: impl Fn(Fields) -> Fields) -> Result<()> {
        for batch in self.partition_records(key, names)?.chunks(BATCH) {
            let changed = Value::structs(batch.iter().cloned().map(&change));
            self.0.call(
                "alter_partitions_with_environment_context",
                naming(key).with(3, changed).with(4, without_counting()),
            )?;
        }
        Ok(())
    }

    fn rename(&self, from: &Key, to: &Key) -> Result<()> {
        self.alter_table(from, |record| {
            record.with(table::NAME, to.table.as_str()).with(table::DATABASE, to.database.as_str())
        })?;
        // The server has moved a managed table's folder, but does not know where Spark keeps its path.
        match self
            .table(to)?
            .filter(|table| table.owns_its_files() && table.location() != table.storage.location)
        {
            Some(mut table) => {
                table.set_location(&table.storage.location.clone());
                self.apply(&Change::AlterTable(table))
            }
            None => Ok(()),
        }
    }
}

impl Store for Metastore {
    fn name(&self) -> String {
        self.0.uris.clone()
    }

    fn is_a_metastore(&self) -> bool {
        true
    }

    fn databases(&self) -> Result<Vec<String>> {
        Ok(self.0.call("get_all_databases", Fields::default())?.texts(0))
    }

    fn database(&self, name: &str) -> Result<Option<Database>> {
        Ok(self
            .0
            .call_unless("get_database", only(name), 1)?
            .map(|answer| records::read_database(&answer.nested(0))))
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        let mut names = self.0.call("get_all_tables", only(database))?.texts(0);
        names.sort();
        Ok(names)
    }

    fn table(&self, key: &Key) -> Result<Option<Definition>> {
        Ok(self.table_record(key)?.as_ref().map(records::read_table))
    }

    fn partition_names(&self, key: &Key, values: &[String]) -> Result<Vec<String>> {
        // The server takes a value for a pattern, so only plain ones are sent.
        let is_plain = |value: &str| value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let values: Vec<_> =
            values.iter().map(|value| if is_plain(value) { value.as_str() } else { "" }).collect();
        let mut names = match values.iter().all(|value| value.is_empty()) {
            true => self.0.call("get_partition_names", naming(key).with(3, NO_LIMIT))?.texts(0),
            false => self
                .0
                .call("get_partition_names_ps", naming(key).with(3, Value::texts(values)).with(4, NO_LIMIT))?
                .texts(0),
        };
        names.sort();
        Ok(names)
    }

    fn partitions(&self, key: &Key, names: &[String]) -> Result<Vec<Partition>> {
        Ok(self
            .partition_records(key, names)?
            .iter()
            .map(|record| records::read_partition(record, &names[0]))
            .collect())
    }

    fn locations(&self, database: &str) -> Result<Vec<(Key, String)>> {
        let mut all = Vec::new();
        for batch in self.tables(database)?.chunks(BATCH) {
            let request = only(database).with(2, Value::texts(batch)).with(3, capabilities());
            let answer = self.0.call("get_table_objects_by_name_req", only(request))?.nested(0);
            all.extend(
                answer
                    .structs(1)
                    .map(records::read_table)
                    .map(|table| (table.key.clone(), table.location().into())),
            );
        }
        Ok(all)
    }

    /// It never asks the server to delete files.
    fn apply(&self, change: &Change) -> Result<()> {
        let unless_done = |method: &str, args: Fields| self.0.call_unless(method, args, 1).map(drop);
        match change {
            Change::CreateDatabase(database) => {
                unless_done("create_database", only(records::write_database(database, &user_name())))
            }
            Change::DropDatabase(name) => {
                unless_done("drop_database", only(name.as_str()).with(2, false).with(3, false))
            }
            Change::CreateTable(own) => unless_done(
                "create_table",
                only(records::write_table(own, Fields::default().with(table::OWNER, user_name().as_str()))),
            ),
            Change::AlterTable(own) => self.alter_table(&own.key, |record| {
                renewed(records::write_table(own, record), table::PROPERTIES, true)
            }),
            Change::RenameTable { from, to, .. } => self.rename(from, to),
            Change::DropTable(key) => unless_done("drop_table", naming(key).with(3, false)),
            Change::AddPartitions(key, partitions) => partitions.chunks(BATCH).try_for_each(|batch| {
                let records = Value::structs(
                    batch.iter().map(|own| records::write_partition(key, own, Fields::default())),
                );
                self.0
                    .call(
                        "add_partitions_req",
                        only(naming(key).with(3, records).with(4, true).with(5, false)),
                    )
                    .map(drop)
            }),
            Change::AlterPartitions(key, partitions) => {
                let names: Vec<_> = partitions.iter().map(|own| own.name.clone()).collect();
                self.alter_partitions(key, &names, |record| {
                    let name = records::read_partition(&record, &names[0]).name;
                    partitions
                        .iter()
                        .filter(|own| own.name == name)
                        .fold(record, |record, own| records::write_partition(key, own, record))
                })
            }
            Change::DropPartitions(key, names) => names.chunks(BATCH).try_for_each(|batch| {
                let request = naming(key)
                    .with(3, only(Value::texts(batch)))
                    .with(4, false)
                    .with(5, true)
                    .with(8, false);
                self.0.call("drop_partitions_req", only(request)).map(drop)
            }),
            Change::ForgetStatistics(key, names) => {
                self.alter_table(key, |record| renewed(record, table::PROPERTIES, false))?;
                self.alter_partitions(key, names, |record| renewed(record, part::PROPERTIES, false))
            }
        }
    }
}
