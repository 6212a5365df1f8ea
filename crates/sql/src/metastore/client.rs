//! The metastore's Thrift calls, as blocking functions.

use std::fmt::Debug;
use std::net::ToSocketAddrs;
use std::sync::LazyLock;
use std::time::Duration;

use hive_metastore::{
    self as thrift, ThriftHiveMetastoreClient as Client,
    ThriftHiveMetastoreGetTableReqException as TableFault,
};
use mrjoin_core::error::{Error, Result, bail, error};
use tokio::runtime::Runtime;
use volo_thrift::codec::default::DefaultMakeCodec;
use volo_thrift::{ClientError, MaybeException};

use super::text;

const TO_CONNECT: Duration = Duration::from_secs(10);
const TO_ANSWER: Duration = Duration::from_secs(120);
/// Without it, Hive 3 and later refuse to show an insert-only table, which is then refused here by name.
const INSERT_ONLY_TABLES: i32 = 2;
const ALL: i16 = -1;

pub struct Metastore {
    uri: String,
    client: Client,
}

/// It is never dropped, which would be an error on the threads of a query.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_current_thread().enable_all().build().expect("it needs no thread")
});

fn wait_for<T>(work: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| RUNTIME.block_on(work))
}

impl Metastore {
    /// The first of `uris`, which have commas between them, that takes a connection.
    pub fn connect(uris: &str) -> Result<Metastore> {
        let mut failure = error!(Usage, "the metastore's address is empty");
        for uri in uris.split(',').map(str::trim) {
            let Some(address) = uri.strip_prefix("thrift://") else {
                bail!(Usage, "{uri}: write the metastore as thrift://HOST:PORT")
            };
            let addresses = address.trim_end_matches('/').to_socket_addrs().into_iter().flatten();
            let Some(address) = addresses
                .into_iter()
                .find(|address| std::net::TcpStream::connect_timeout(address, TO_CONNECT).is_ok())
            else {
                failure = error!(Storage, "the metastore at {uris} cannot be reached");
                continue;
            };

            // A metastore takes no frames, unless it is told to.
            let builder = thrift::ThriftHiveMetastoreClientBuilder::new("metastore")
                .address(address)
                .make_codec(DefaultMakeCodec::buffered());
            let client = wait_for(async {
                builder.connect_timeout(Some(TO_CONNECT)).rpc_timeout(Some(TO_ANSWER)).build()
            });
            return Ok(Metastore { uri: uri.into(), client });
        }
        Err(failure)
    }

    fn ask<T, E>(
        &self,
        call: impl Future<Output = Result<MaybeException<T, E>, ClientError>>,
    ) -> Result<Result<T, E>> {
        match wait_for(call) {
            Ok(MaybeException::Ok(answer)) => Ok(Ok(answer)),
            Ok(MaybeException::Exception(fault)) => Ok(Err(fault)),
            Err(cause) => bail!(
                Storage,
                "the metastore at {} broke off ({:.200}); if it wants Kerberos, put the output of SHOW CREATE TABLE before the query",
                self.uri,
                cause.to_string()
            ),
        }
    }

    fn refusal(&self, fault: impl Debug) -> Error {
        error!(Storage, "the metastore at {} refused: {:.400}", self.uri, format!("{fault:?}"))
    }

    fn expect<T, E: Debug>(
        &self,
        call: impl Future<Output = Result<MaybeException<T, E>, ClientError>>,
    ) -> Result<T> {
        self.ask(call)?.map_err(|fault| self.refusal(fault))
    }

    /// Hive 4 has only this form of the call, and Hive before 2.3 lacks it.
    pub(super) fn table(&self, database: &str, name: &str) -> Result<Option<thrift::Table>> {
        let capabilities = Some(thrift::ClientCapabilities { values: vec![INSERT_ONLY_TABLES.into()] });
        let request = thrift::GetTableRequest {
            db_name: database.to_owned().into(),
            tbl_name: name.to_owned().into(),
            capabilities,
        };
        match self.ask(self.client.get_table_req(request))? {
            Ok(found) => Ok(Some(found.table)),
            Err(TableFault::O2(_)) => Ok(None),
            Err(fault) => Err(self.refusal(fault)),
        }
    }

    pub fn table_names(&self, database: &str) -> Result<Vec<String>> {
        Ok(self
            .expect(self.client.get_all_tables(database.to_owned().into()))?
            .iter()
            .map(ToString::to_string)
            .collect())
    }

    pub(super) fn partition_names(&self, table: &thrift::Table, values: &[String]) -> Result<Vec<String>> {
        let (database, name) = (text(&table.db_name).into(), text(&table.table_name).into());
        let names = match values.iter().all(String::is_empty) {
            true => self.expect(self.client.get_partition_names(database, name, ALL))?,
            false => self.expect(self.client.get_partition_names_ps(
                database,
                name,
                values.iter().map(|value| value.clone().into()).collect(),
                ALL,
            ))?,
        };
        Ok(names.iter().map(ToString::to_string).collect())
    }

    pub(super) fn partitions(
        &self,
        table: &thrift::Table,
        names: &[String],
    ) -> Result<Vec<thrift::Partition>> {
        let names = names.iter().map(|name| name.clone().into()).collect();
        self.expect(self.client.get_partitions_by_names(
            text(&table.db_name).into(),
            text(&table.table_name).into(),
            names,
        ))
    }

    pub(super) fn add_missing_partitions(
        &self,
        table: &thrift::Table,
        parts: Vec<thrift::Partition>,
    ) -> Result<()> {
        let (db_name, tbl_name) = (text(&table.db_name).into(), text(&table.table_name).into());
        let request = thrift::AddPartitionsRequest {
            db_name,
            tbl_name,
            parts,
            if_not_exists: true,
            need_result: Some(false),
            cat_name: None,
        };
        self.expect(self.client.add_partitions_req(request)).map(drop)
    }

    pub(super) fn alter_partition(&self, partition: thrift::Partition) -> Result<()> {
        self.expect(self.client.alter_partition(
            text(&partition.db_name).into(),
            text(&partition.table_name).into(),
            partition,
        ))
    }

    pub(super) fn alter_table(&self, table: thrift::Table) -> Result<()> {
        self.expect(self.client.alter_table(
            text(&table.db_name).into(),
            text(&table.table_name).into(),
            table,
        ))
    }
}
