//! HDFS through hdfs-native, as blocking calls that all end in bounded time.
//!
//! Left alone, the crate retries a dead NameNode in silence for minutes, gives up a read after one pass over
//! the replicas, and can wait for a frozen DataNode for ever.

mod attributes;
mod close;
mod download;
mod rpc;
mod trash;
mod upload;

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use hadoop_native::config::Configuration;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileReader;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use mrjoin_core::error::{Context, Kind, Result, bail, error};
use mrjoin_core::files::{Access, FileSystem, FileType, OpenRange, Status, StoredBlock};
use mrjoin_core::rows::{Finish, Reader};
use mrjoin_core::text::list;
use tokio::runtime::{Builder, Runtime};

use self::download::Download;
use self::rpc::{
    BlockLocations, Flag, GetBlockLocations, LocatedBlock, LocatedBlocks, NameNodes, Named, Path,
};
use self::upload::Upload;
use super::Config;
use super::shell::JavaClient;

/// Few threads, since each takes address space, which YARN counts against a container.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    mrjoin_core::machine::keep_freed_buffers();
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4));
    Builder::new_multi_thread().worker_threads(threads).enable_all().build().expect("threads can be started")
});

const DATANODE_TIMEOUT: &str = "dfs.client.socket-timeout";

/// Long enough for a standby NameNode to take over.
const NAMENODE_PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone)]
pub(super) struct Hdfs {
    client: Client,
    prefix: String,
    config: Arc<Config>,
    namenodes: Arc<NameNodes>,
    /// The file that was opened last, since opening one fetches the places of all its blocks.
    opened: Arc<Mutex<Option<Opened>>>,
    /// How long a read or a write may make no progress: enough to time out on two replicas and try a third.
    datanode_patience: Duration,
    /// Whether the NameNode did not answer the last call. Cleaning up then does not wait all over again.
    is_silent: Arc<AtomicBool>,
}

type Opened = (String, Status, Arc<FileReader>);

impl Hdfs {
    /// A name service as it is, and a host with its port. hdfs-native takes any bare
    /// name for a pair of NameNodes.
    pub fn full_authority(authority: &str, config: &Config) -> String {
        let host = authority.split(':').next().unwrap_or(authority);
        if config.get(&format!("dfs.ha.namenodes.{host}")).is_some() {
            return host.into();
        } else if host != authority {
            return authority.into();
        }
        config
            .get(&format!("dfs.namenode.rpc-address.{authority}"))
            .unwrap_or_else(|| format!("{authority}:8020"))
    }

    pub fn connect(authority: &str, mut config: Config, user: Option<String>) -> Result<Hdfs> {
        let prefix = format!("hdfs://{authority}");
        let addresses: Vec<String> = match config.get(&format!("dfs.ha.namenodes.{authority}")) {
            Some(ids) => ids
                .split(',')
                .filter_map(|id| config.get(&format!("dfs.namenode.rpc-address.{authority}.{id}")))
                .collect(),
            None => vec![authority.into()],
        };
        let namenodes = addresses.join(" or ");
        let causes: Vec<_> = addresses.iter().map_while(|address| knock(address).err()).collect();
        if causes.len() == addresses.len() {
            bail!(Storage, "cannot reach the NameNode at {namenodes}: {}; is HDFS running?", list(causes));
        }
        config.set_default("ipc.client.connect.timeout", "5000");
        config.set_default("ipc.client.rpc-timeout.ms", "30000");
        config.set_default(DATANODE_TIMEOUT, "20000");
        let timeout =
            config.get(DATANODE_TIMEOUT).and_then(|millis| millis.parse().ok()).filter(|&millis| millis > 0);
        // An empty folder keeps the crate from reading the site files again, in its own way.
        let mut builder = ClientBuilder::new()
            .with_url(&prefix)
            .with_config_dir("/dev/null")
            .with_config(config.clone().into_properties());
        // Under Kerberos a user name would ask for impersonation.
        let user = user.filter(|_| !config.is_secure());
        if let Some(user) = &user {
            builder = builder.with_user(user);
        }
        let client = builder
            .with_io_runtime(RUNTIME.handle().clone())
            .build()
            .map_err(|cause| error!(Storage, "{prefix}: {cause}"))?;
        let datanode_patience = 5 * Duration::from_millis(timeout.unwrap_or(20_000));
        // One of a pair may be frozen, and take the whole RPC time-out.
        let patience = Duration::from_secs(if addresses.len() > 1 { 45 } else { 10 });
        let silent = format!("the NameNode at {namenodes}");
        let properties = config.clone().into_properties().into_iter().collect();
        let namenodes = Arc::new(NameNodes {
            service: (addresses != [authority]).then(|| authority.into()),
            addresses,
            user,
            config: Configuration::new(Some("/dev/null".into()), Some(properties))
                .map_err(|cause| error!(Storage, "{prefix}: {cause}"))?,
            connection: Default::default(),
        });
        let hdfs = Hdfs {
            client,
            prefix,
            config: Arc::new(config),
            namenodes,
            opened: Arc::default(),
            datanode_patience,
            is_silent: Arc::default(),
        };
        hdfs.wait(patience, &silent, hdfs.client.get_file_info("/")).context(Kind::Storage, &hdfs.prefix)?;
        Ok(hdfs)
    }

    /// Where relative paths start.
    pub fn home(&self) -> String {
        format!(
            "{}/{}",
            self.config.get("dfs.user.home.dir.prefix").as_deref().unwrap_or("/user"),
            self.user_name()
        )
    }

    fn java(&self) -> JavaClient<'_> {
        JavaClient { prefix: &self.prefix, config: &self.config, user: self.namenodes.user.as_deref() }
    }

    fn user_name(&self) -> String {
        let ticket_holder = || {
            let listing = std::process::Command::new("klist").output().ok()?.stdout;
            let listing = String::from_utf8_lossy(&listing);
            Some(listing.split_once("rincipal: ")?.1.split(['/', '@']).next()?.to_owned())
        };
        let named =
            if self.config.is_secure() { ticket_holder() } else { std::env::var("HADOOP_USER_NAME").ok() };
        named.or_else(|| whoami::username().ok()).unwrap_or_default()
    }

    fn ask<T>(&self, call: impl Future<Output = hdfs_native::Result<T>>) -> io::Result<T> {
        let patience = if self.is_silent.load(Relaxed) { Duration::from_secs(3) } else { NAMENODE_PATIENCE };
        let silent = format!("the NameNode at {}", self.namenodes.addresses.join(" or "));
        let answer = self.wait(patience, &silent, async { Ok(call.await) });
        self.is_silent.store(answer.is_err(), Relaxed);
        answer?.map_err(|cause| self.explain(cause))
    }

    fn transfer<T>(&self, call: impl Future<Output = hdfs_native::Result<T>>) -> io::Result<T> {
        self.wait(self.datanode_patience, "HDFS; a DataNode may be frozen", call)
    }

    fn wait<T>(
        &self,
        patience: Duration,
        silent: &str,
        call: impl Future<Output = hdfs_native::Result<T>>,
    ) -> io::Result<T> {
        // A query calls this from its own runtime's threads, where tokio's `block_on` is refused.
        let _context = RUNTIME.enter();
        match futures::executor::block_on(tokio::task::unconstrained(tokio::time::timeout(patience, call))) {
            Ok(result) => result.map_err(|cause| self.explain(cause)),
            Err(_) => {
                Err(io::Error::other(error!(Storage, "no answer in {} s from {silent}", patience.as_secs())))
            }
        }
    }

    fn explain(&self, cause: HdfsError) -> io::Error {
        // A server's message may go on with a Java stack trace.
        let first_line = |text: &str| text.lines().next().unwrap_or("").chars().take(300).collect::<String>();
        let storage = |message: String| io::Error::other(error!(Storage, "{message}"));
        match cause {
            HdfsError::FileNotFound(_) => io::Error::new(io::ErrorKind::NotFound, "no such file or folder"),
            HdfsError::PermissionDenied(text) => {
                io::Error::other(format!("{}; see HADOOP_USER_NAME, or kinit", first_line(&text)))
            }
            HdfsError::UnsupportedFeature(_) => io::ErrorKind::Unsupported.into(),
            HdfsError::SASLError(_) | HdfsError::GSSAPIError(..) | HdfsError::NoSASLMechanism => {
                storage(format!(
                    "Kerberos authentication failed ({}); \
                     get a ticket with kinit, and check that libgssapi_krb5 is installed",
                    first_line(&format!("{cause:?}"))
                ))
            }
            HdfsError::RPCError(class, text) | HdfsError::FatalRPCError(class, text) => match text
                .contains("SIMPLE authentication")
            {
                true => storage(
                    "the cluster needs Kerberos; set HADOOP_CONF_DIR to its configuration, and kinit".into(),
                ),
                false => io::Error::other(format!(
                    "{}: {}",
                    class.rsplit('.').next().unwrap_or(""),
                    first_line(&text)
                )),
            },
            HdfsError::AlreadyExists(_) => io::ErrorKind::AlreadyExists.into(),
            HdfsError::IOError(cause) => storage(format!(
                "the connection to a DataNode or to {} failed: {cause}",
                self.namenodes.addresses.join(" or ")
            )),
            HdfsError::DataTransferError(text) => {
                storage(format!("a DataNode failed: {}", first_line(&text)))
            }
            other => storage(first_line(&format!("{other:?}"))),
        }
    }
}

fn knock(address: &str) -> io::Result<TcpStream> {
    let attempt = |last: io::Result<_>, socket| {
        last.or_else(|_| TcpStream::connect_timeout(&socket, Duration::from_secs(4)))
    };
    address.to_socket_addrs()?.fold(Err(io::ErrorKind::NotFound.into()), attempt)
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty()).unwrap_or("/")
}

fn status_of(status: &FileStatus) -> Status {
    let file_type = if status.isdir { FileType::Folder } else { FileType::Regular };
    Status { file_type, size: status.length as u64, modified: status.modification_time }
}

impl FileSystem for Hdfs {
    fn prefix(&self) -> &str {
        &self.prefix
    }

    fn status(&self, path: &str) -> io::Result<Option<Status>> {
        match self.ask(self.client.get_file_info(path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            status => status.map(|status| Some(status_of(&status))),
        }
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, Status)>> {
        let entry = |status: &FileStatus| {
            (status.path.rsplit('/').next().unwrap_or("").to_owned(), status_of(status))
        };
        Ok(self.ask(self.client.list_status(folder, false))?.iter().map(entry).collect())
    }

    fn open(&self, path: &str, offset: u64, limit: u64) -> io::Result<Reader> {
        match Download::start(self, path, offset, limit) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => self.java().open(path, offset),
            download => Ok(Box::new(download?)),
        }
    }

    fn open_ranges<'a>(&'a self, path: &'a str) -> io::Result<Box<OpenRange<'a>>> {
        match self.ask(self.client.read(path)) {
            Ok(file) => Ok(Box::new(move |offset, limit| {
                Ok(Box::new(Download::of_open_file(self, path, &file, offset, limit)))
            })),
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                Ok(Box::new(|offset, _| self.java().open(path, offset)))
            }
            Err(error) => Err(error),
        }
    }

    fn create(&self, path: &str, access: Access) -> io::Result<Box<dyn Finish>> {
        let mode = if access == Access::OwnerOnly { 0o600 } else { 0o666 };
        if self.needs_java(folder_of(path))?.is_some() {
            return self.java().create(path, access);
        }
        let options = WriteOptions::default().create_parent(false).permission(mode);
        Ok(Box::new(Upload::new(self, path, access, self.ask(self.client.create(path, options))?)))
    }

    fn make_folder(&self, path: &str) -> io::Result<()> {
        self.ask(self.client.mkdirs(path, 0o777, false))
    }

    fn make_folders(&self, path: &str, access: Access) -> io::Result<()> {
        if access == Access::OwnerOnly {
            self.make_folders(folder_of(path), Access::Usual)?;
        }
        self.ask(self.client.mkdirs(path, if access == Access::OwnerOnly { 0o700 } else { 0o777 }, true))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        // A read finds the active NameNode again after a long job; a mutation is not resent.
        self.status(from)?;
        self.ask(self.client.rename(from, to, true))
    }

    fn delete(&self, path: &str) -> io::Result<()> {
        assert!(
            path.starts_with('/'),
            "hdfs-native resolves other paths, even the empty one, in the home folder"
        );
        self.ask(self.client.delete(path, true)).map(drop)
    }

    fn home_folder(&self) -> Option<String> {
        Some(self.home())
    }

    fn discard(&self, path: &str, known_as: &str) -> io::Result<()> {
        if self.has_trash()? { self.move_to_trash(path, known_as) } else { self.delete(path) }
    }

    fn copy_attributes(&self, from: &str, to: &str, access: Access) -> io::Result<()> {
        self.copy_all_attributes(from, to, access)
    }

    fn find_unfinished(&self, files: &[&str]) -> io::Result<Option<usize>> {
        let closed: Vec<Flag> = self.call_for_each("isFileClosed", files, |file| Path::from(file))?;
        Ok(closed.iter().position(|closed| !closed.is_set))
    }

    fn blocks(&self, files: &[&str]) -> io::Result<Vec<Vec<StoredBlock>>> {
        let request =
            |file: &str| GetBlockLocations { path: file.into(), offset: 0, length: i64::MAX as u64 };
        let stored = |answer: BlockLocations| {
            let LocatedBlocks { file_length, blocks, .. } = answer.file.unwrap_or_default();
            let ends = blocks.iter().skip(1).map(|next| next.offset).chain([file_length]);
            let hosts = |block: &LocatedBlock| {
                block.nodes.iter().flat_map(|node| &node.id).map(|id| id.name.clone()).collect()
            };
            blocks
                .iter()
                .zip(ends)
                .map(|(block, end)| StoredBlock { range: block.offset..end, hosts: hosts(block) })
                .collect()
        };
        Ok(self.call_for_each("getBlockLocations", files, request)?.into_iter().map(stored).collect())
    }

    fn is_ours_alone(&self, path: &str) -> io::Result<bool> {
        // With an ACL, the group's bits are its mask.
        let status = self.ask(self.client.get_file_info(path))?;
        Ok(status.owner == self.user_name() && status.permission & 0o022 == 0)
    }

    fn zone(&self, path: &str) -> io::Result<Option<String>> {
        Ok(self.get::<Named>("getEZForPath", Path::from(path))?.map(|zone| zone.name))
    }

    fn needs_java(&self, folder: &str) -> io::Result<Option<&'static str>> {
        // hdfs-native writes Reed-Solomon parity whatever the policy says, and a lost block would be rebuilt wrongly.
        let is_foreign = |policy: String| !policy.starts_with("RS-") || policy.starts_with("RS-LEGACY");
        Ok(match self.zone(folder)? {
            Some(_) => Some("in an encryption zone"),
            None => self
                .erasure_coding(folder)?
                .is_some_and(is_foreign)
                .then_some("under XOR or legacy erasure coding"),
        })
    }

    fn user(&self) -> Option<String> {
        Some(self.user_name())
    }
}
