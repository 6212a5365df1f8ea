//! From a path as the user wrote it to a [`Location`].

use std::collections::HashMap;
use std::sync::Arc;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{FileSystem, Location, local};
use mrjoin_core::spec::names::{Uri, components};

use super::Config;
use super::hdfs::Hdfs;

/// The file systems in use, each connected once. Hadoop's configuration is read only if a path needs it.
#[derive(Default)]
pub struct Mounts {
    config: Option<Config>,
    user: Option<String>,
    connected: HashMap<String, Arc<Hdfs>>,
}

impl Mounts {
    /// `user` replaces `HADOOP_USER_NAME` and the login name.
    pub fn new(config: Config, user: Option<String>) -> Mounts {
        Mounts { config: Some(config), user, connected: HashMap::new() }
    }

    fn config(&mut self) -> Result<&Config> {
        Ok(match &mut self.config {
            Some(config) => config,
            none => none.insert(Config::load()?),
        })
    }

    pub fn default_file_system(&mut self) -> Result<String> {
        let config = self.config()?;
        Ok(config
            .get("fs.defaultFS")
            .or_else(|| config.get("fs.default.name"))
            .unwrap_or_else(|| "file:///".into()))
    }

    /// A path without a scheme is local.
    pub fn locate(&mut self, path: &str) -> Result<Location> {
        let uri = Uri::parse(path);
        match uri.scheme.map(str::to_ascii_lowercase).as_deref() {
            _ if path.is_empty() => bail!(Usage, "a path is empty"),
            None | Some("file") => Ok(local(uri.path)),
            Some("hdfs") => self.on_hdfs(uri.authority, uri.path),
            Some(scheme) => bail!(
                Usage,
                "{path}: mrjoin reads local files and hdfs://, but not {scheme}://; \
                 copy the data, or write the Streaming job by hand"
            ),
        }
    }

    /// A path without a scheme is on Hadoop's default file system.
    pub fn locate_on_cluster(&mut self, path: &str) -> Result<Location> {
        let default = self.default_file_system()?;
        match (Uri::parse(path).scheme, Uri::parse(&default).scheme) {
            (None, Some("hdfs")) if !path.is_empty() => self.on_hdfs(None, path),
            (None, Some(scheme)) if scheme != "file" => self.locate(&default),
            (None, None) => {
                bail!(Usage, "the default file system {default} has no scheme; write it as hdfs://HOST:PORT")
            }
            _ => self.locate(path),
        }
    }

    fn on_hdfs(&mut self, authority: Option<&str>, path: &str) -> Result<Location> {
        let default = self.default_file_system()?;
        let default = Some(Uri::parse(&default)).filter(|default| default.scheme == Some("hdfs"));
        let Some(authority) = authority.or(default.and_then(|default| default.authority)) else {
            bail!(
                Usage,
                "hdfs://{path} names no NameNode, and neither does fs.defaultFS; \
                 write hdfs://HOST:PORT{path}, or set HADOOP_CONF_DIR"
            );
        };
        let config = self.config()?.for_hdfs_client();
        let authority = Hdfs::full_authority(authority, &config);
        let fs = match self.connected.get(&authority) {
            Some(fs) => fs.clone(),
            None => Arc::new(Hdfs::connect(&authority, config, self.user.clone())?),
        };
        self.connected.insert(authority, fs.clone());
        let home = if path.starts_with('/') { String::new() } else { fs.home() };
        let path = format!("/{}", components(&format!("{home}/{path}")).join("/"));
        Ok(Location { fs: fs as Arc<dyn FileSystem>, path })
    }
}
