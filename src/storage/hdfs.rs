//! HDFS through hdfs-native, as blocking calls that all end in bounded time.
//!
//! Left alone, the crate retries a dead NameNode in silence for minutes, gives up a read after one pass over
//! the replicas, and can wait for a frozen DataNode for ever.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileWriter;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use tokio::runtime::{Builder, Runtime};

use super::{Config, FileSystem, FileType, Status, shell};
use crate::error::{Context, Kind, Result, bail, error};
use crate::rows::{Finish, Reader};
use crate::text::list;

/// Few threads, since each takes address space, which YARN counts against a container.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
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
    /// For error messages.
    namenodes: String,
    /// How long a read or a write may make no progress: enough to time out on two replicas and try a third.
    datanode_patience: Duration,
}

impl Hdfs {
    /// A name service as it is, and a host with its port. hdfs-native takes any bare name for a pair of NameNodes.
    pub fn full_authority(authority: &str, config: &Config) -> String {
        if authority.contains(':') || config.get(&format!("dfs.ha.namenodes.{authority}")).is_some() {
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
        if let Some(user) = user.filter(|_| !config.is_secure()) {
            builder = builder.with_user(user);
        }
        let client = builder
            .with_io_runtime(RUNTIME.handle().clone())
            .build()
            .map_err(|cause| error!(Storage, "{prefix}: {cause}"))?;
        let datanode_patience = 5 * Duration::from_millis(timeout.unwrap_or(20_000));
        let hdfs = Hdfs { client, prefix, config: Arc::new(config), namenodes, datanode_patience };
        // One of a pair may be frozen, and take the whole RPC time-out.
        let patience = Duration::from_secs(if addresses.len() > 1 { 45 } else { 10 });
        let silent = format!("the NameNode at {}", hdfs.namenodes);
        hdfs.wait(patience, &silent, hdfs.client.get_file_info("/")).context(Kind::Storage, &hdfs.prefix)?;
        Ok(hdfs)
    }

    /// Where relative paths start.
    pub fn home(&self) -> String {
        let ticket_holder = || {
            let listing = std::process::Command::new("klist").output().ok()?.stdout;
            let listing = String::from_utf8_lossy(&listing);
            Some(listing.split_once("rincipal: ")?.1.split(['/', '@']).next()?.to_owned())
        };
        let named =
            if self.config.is_secure() { ticket_holder() } else { std::env::var("HADOOP_USER_NAME").ok() };
        let user = named.or_else(|| whoami::username().ok()).unwrap_or_default();
        format!("{}/{user}", self.config.get("dfs.user.home.dir.prefix").as_deref().unwrap_or("/user"))
    }

    fn ask<T>(&self, call: impl Future<Output = hdfs_native::Result<T>>) -> io::Result<T> {
        self.wait(NAMENODE_PATIENCE, &format!("the NameNode at {}", self.namenodes), call)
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
        match RUNTIME.block_on(async { tokio::time::timeout(patience, call).await }) {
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
            HdfsError::UnsupportedFeature(_) | HdfsError::TrashNotEnabled => {
                io::ErrorKind::Unsupported.into()
            }
            HdfsError::SASLError(_) | HdfsError::GSSAPIError(..) | HdfsError::NoSASLMechanism => {
                storage(format!(
                    "Kerberos authentication failed ({}); get a ticket with kinit, and check that libgssapi_krb5 is installed",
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
            HdfsError::IOError(cause) => {
                storage(format!("the connection to a DataNode or to {} failed: {cause}", self.namenodes))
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
        let status = self.status(path)?.ok_or(io::ErrorKind::NotFound)?;
        let (offset, end) = (offset.min(status.size), offset.saturating_add(limit).min(status.size));
        let packets = futures::stream::empty().boxed();
        let mut download = Download {
            hdfs: self.clone(),
            path: path.into(),
            status,
            offset,
            end,
            packets,
            packet: Bytes::new(),
        };
        match download.connect() {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                shell::open(&format!("{}{path}", self.prefix), offset)
            }
            connected => connected.map(|()| Box::new(download) as Reader),
        }
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn Finish>> {
        match self.ask(self.client.create(path, WriteOptions::default().create_parent(false))) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                shell::create(&format!("{}{path}", self.prefix))
            }
            writer => Ok(Box::new(Upload { hdfs: self.clone(), writer: Some(writer?) })),
        }
    }

    fn make_folders(&self, path: &str) -> io::Result<()> {
        self.ask(self.client.mkdirs(path, 0o777, true))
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

    fn discard(&self, path: &str) -> io::Result<()> {
        match self.ask(self.client.trash(path)) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => self.delete(path),
            trashed => trashed.map(drop),
        }
    }

    fn copy_permissions(&self, from: &str, to: &str) -> io::Result<()> {
        let mode = self.ask(self.client.get_file_info(from))?.permission;
        self.ask(self.client.set_permission(to, mode.into()))
    }

    fn is_encrypted(&self, file: &str) -> bool {
        self.ask(self.client.read(file)).is_err_and(|error| error.kind() == io::ErrorKind::Unsupported)
    }
}

struct Download {
    hdfs: Hdfs,
    path: String,
    /// The file must still be this one when it is opened again.
    status: Status,
    /// The bytes that are yet to arrive.
    offset: u64,
    end: u64,
    packets: BoxStream<'static, hdfs_native::Result<Bytes>>,
    packet: Bytes,
}

impl Download {
    fn connect(&mut self) -> io::Result<()> {
        let file = self.hdfs.ask(self.hdfs.client.read(&self.path))?;
        if file.file_length() as u64 != self.status.size {
            return Err(io::Error::other("the file changed while it was read"));
        }
        let _context = RUNTIME.enter();
        self.packets =
            file.read_range_stream(self.offset as usize, (self.end - self.offset) as usize).boxed();
        Ok(())
    }

    fn next_packet(&mut self) -> io::Result<Bytes> {
        let cut_short = || Err(HdfsError::DataTransferError("the file ends early".into()));
        self.hdfs.transfer(async { self.packets.next().await.unwrap_or_else(cut_short) })
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.packet.is_empty() && self.offset < self.end {
            // Opening again fetches the blocks' current places, and forgets which DataNodes failed.
            self.packet = self.next_packet().or_else(|error| {
                log::debug!("{}: {error}; opening it again", self.path);
                if self.hdfs.status(&self.path)? != Some(self.status) {
                    return Err(io::Error::other("the file changed while it was read"));
                }
                self.connect()?;
                self.next_packet()
            })?;
            self.offset += self.packet.len() as u64;
        }
        let length = buffer.len().min(self.packet.len());
        buffer[..length].copy_from_slice(&self.packet.split_to(length));
        Ok(length)
    }
}

struct Upload {
    hdfs: Hdfs,
    /// `None` after a failure, so that a compressor's last gasp does not wait all over again.
    writer: Option<FileWriter>,
}

impl Upload {
    fn take_writer(&mut self) -> io::Result<FileWriter> {
        self.writer.take().ok_or_else(|| io::Error::other(error!(Storage, "an earlier write failed")))
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut writer = self.take_writer()?;
        let written = self.hdfs.transfer(writer.write_bytes(Bytes::copy_from_slice(bytes)))?;
        self.writer = Some(writer);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finish for Upload {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        let mut writer = self.take_writer()?;
        self.hdfs.transfer(writer.close())
    }
}
