//! The calls of the NameNode's ClientProtocol that hdfs-native lacks, over its own RPC library.
//! Messages declare only the fields that we use; the numbers are those of Hadoop's `.proto` files.

use std::io;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use hadoop_native::HadoopError;
use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcConnection, RpcConnectionSettings};
use hadoop_native::security::KerberosServerPrincipal;
use prost::Message;

use super::{Hdfs, RUNTIME};

#[derive(Clone, PartialEq, Message)]
pub struct Empty {}

/// A request about one path, or an answer that is one name.
#[derive(Clone, PartialEq, Message)]
pub struct Path {
    #[prost(string, required, tag = "1")]
    pub path: String,
    /// A policy to set.
    #[prost(string, optional, tag = "2")]
    pub policy: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Flag {
    #[prost(bool, required, tag = "1")]
    pub is_set: bool,
}

/// An answer that wraps another message.
#[derive(Clone, PartialEq, Message)]
struct Wrapper {
    #[prost(bytes = "vec", optional, tag = "1")]
    inner: Option<Vec<u8>>,
}

/// An encryption zone's path, a storage policy's name, or a DataNode's host.
#[derive(Clone, PartialEq, Message)]
pub struct Named {
    #[prost(string, tag = "2")]
    pub name: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct ErasureCoding {
    #[prost(string, optional, tag = "1")]
    name: Option<String>,
    #[prost(uint32, tag = "4")]
    id: u32,
}

impl ErasureCoding {
    pub const NONE: &str = "replication";

    /// Hadoop's own policies come without their names.
    pub fn into_name(self) -> String {
        const BY_ID: [&str; 6] = [
            ErasureCoding::NONE,
            "RS-6-3-1024k",
            "RS-3-2-1024k",
            "RS-LEGACY-6-3-1024k",
            "XOR-2-1-1024k",
            "RS-10-4-1024k",
        ];
        self.name.or(BY_ID.get(self.id as usize).map(|&name| name.into())).unwrap_or_default()
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct ServerDefaults {
    #[prost(uint64, tag = "7")]
    pub trash_interval: u64,
}

/// A quota of -1 is none.
#[derive(Clone, PartialEq, Message)]
pub struct QuotaUsage {
    #[prost(int64, tag = "2")]
    pub names: i64,
    #[prost(int64, tag = "4")]
    pub space: i64,
    #[prost(message, optional, tag = "5")]
    pub by_type: Option<TypeQuotas>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TypeQuotas {
    #[prost(message, repeated, tag = "1")]
    pub quotas: Vec<TypeQuota>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TypeQuota {
    #[prost(int32, optional, tag = "1")]
    pub storage_type: Option<i32>,
    #[prost(int64, tag = "2")]
    pub space: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct SetQuota {
    #[prost(string, required, tag = "1")]
    pub path: String,
    #[prost(int64, required, tag = "2")]
    pub names: i64,
    #[prost(int64, required, tag = "3")]
    pub space: i64,
    #[prost(int32, optional, tag = "4")]
    pub storage_type: Option<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct GetBlockLocations {
    #[prost(string, required, tag = "1")]
    pub path: String,
    #[prost(uint64, required, tag = "2")]
    pub offset: u64,
    #[prost(uint64, required, tag = "3")]
    pub length: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct BlockLocations {
    #[prost(message, optional, tag = "1")]
    pub file: Option<LocatedBlocks>,
}

#[derive(Clone, PartialEq, Message)]
pub struct LocatedBlocks {
    #[prost(uint64, tag = "1")]
    pub file_length: u64,
    #[prost(message, repeated, tag = "2")]
    pub blocks: Vec<LocatedBlock>,
    #[prost(bool, tag = "3")]
    pub is_open: bool,
    #[prost(bool, tag = "5")]
    pub is_last_block_complete: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct LocatedBlock {
    #[prost(uint64, tag = "2")]
    pub offset: u64,
    #[prost(message, repeated, tag = "3")]
    pub nodes: Vec<DataNode>,
}

#[derive(Clone, PartialEq, Message)]
pub struct DataNode {
    /// Its name is that of its host.
    #[prost(message, optional, tag = "1")]
    pub id: Option<Named>,
}

impl From<&str> for Path {
    fn from(path: &str) -> Path {
        Path { path: path.into(), policy: None }
    }
}

pub struct NameNodes {
    pub addresses: Vec<String>,
    /// The name service, if they are a pair.
    pub service: Option<String>,
    pub user: Option<String>,
    pub config: Configuration,
    /// To the one that answered last.
    pub connection: tokio::sync::Mutex<Option<Arc<RpcConnection<()>>>>,
}

impl NameNodes {
    /// Tries each NameNode until one is active. Every call that we make may be repeated.
    pub async fn call<T: Message + Default>(
        &self,
        method: &str,
        request: impl Message,
    ) -> hdfs_native::Result<T> {
        let request = request.encode_length_delimited_to_vec();
        let mut failure = None;
        for address in [None].into_iter().chain(self.addresses.iter().map(Some)) {
            let connection = match address {
                Some(address) => self.connect(address).await,
                None => match self.connection.lock().await.clone() {
                    Some(connection) => Ok(connection),
                    None => continue,
                },
            };
            let answer =
                async { connection?.call(method, &request).await.map_err(|error| error.into_error()) };
            match answer.await {
                Ok(bytes) => return Ok(T::decode_length_delimited(bytes).map_err(HadoopError::from)?),
                Err(error) if is_elsewhere(&error) => failure = Some(error),
                Err(error) => return Err(error.into()),
            }
        }
        Err(failure.expect("there is a NameNode").into())
    }

    async fn connect(&self, address: &str) -> Result<Arc<RpcConnection<()>>, HadoopError> {
        let principal = self.config.get("dfs.namenode.kerberos.principal").map(String::from);
        let settings =
            RpcConnectionSettings {
                protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
                token_kind: "HDFS_DELEGATION_TOKEN",
                token_service: &self
                    .service
                    .as_ref()
                    .map_or_else(|| self.config.token_service(address), |name| format!("ha-hdfs:{name}")),
                token_service_aliases: &[address.to_owned()],
                effective_user: self.user.clone(),
                auth: None,
                token: None,
                server_principal: Some(principal.map_or(
                    KerberosServerPrincipal::Pattern("*".into()),
                    KerberosServerPrincipal::Configured,
                )),
            };
        let connection =
            RpcConnection::connect(address, settings, None, &self.config, RUNTIME.handle()).await?;
        Ok(self.connection.lock().await.insert(Arc::new(connection)).clone())
    }
}

/// Whether the other NameNode may do better.
fn is_elsewhere(error: &HadoopError) -> bool {
    match error {
        HadoopError::RPCError(class, _) => {
            ["StandbyException", "ObserverRetryOnActiveException"].iter().any(|name| class.ends_with(name))
        }
        other => matches!(other, HadoopError::IOError(_)),
    }
}

impl Hdfs {
    /// Asks about many files, several at a time.
    pub(super) fn call_for_each<R: Message, T: Message + Default>(
        &self,
        method: &str,
        files: &[&str],
        request: impl Fn(&str) -> R,
    ) -> io::Result<Vec<T>> {
        let mut answers = Vec::new();
        for batch in files.chunks(1000) {
            let calls = batch.iter().map(|file| self.namenodes.call::<T>(method, request(file)));
            answers.extend(self.ask(futures::stream::iter(calls).buffered(32).try_collect::<Vec<_>>())?);
        }
        Ok(answers)
    }

    /// Sets something.
    pub(super) fn tell(&self, method: &str, request: impl Message) -> io::Result<()> {
        self.ask(self.namenodes.call::<Empty>(method, request)).map(drop)
    }

    /// `None` if there is no such thing, or if the NameNode is too old to know the call.
    pub(super) fn get<T: Message + Default>(
        &self,
        method: &str,
        request: impl Message,
    ) -> io::Result<Option<T>> {
        let answer = self.ask(async {
            match self.namenodes.call::<Wrapper>(method, request).await {
                Err(hdfs_native::HdfsError::RPCError(class, _))
                    if class.ends_with("NoSuchMethodException") =>
                {
                    Ok(None)
                }
                answer => answer.map(|wrapper| wrapper.inner),
            }
        })?;
        answer.map(|bytes| T::decode(&bytes[..]).map_err(io::Error::other)).transpose()
    }
}
