//! From a path as the user wrote it to a [`Location`].

use std::collections::HashMap;
use std::sync::Arc;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{FileSystem, Location, local};
use mrjoin_core::spec::names::{Uri, components, is_explicitly_relative};

use super::Config;
use super::hdfs::Hdfs;

/// The file systems in use, each connected once. Hadoop's configuration is read only if a path needs it.
#[derive(Default)]
pub struct Mounts {
    config: Option<Config>,
    user: Option<String>,
    is_for_jobs: bool,
    connected: HashMap<String, Arc<Hdfs>>,
}

impl Mounts {
    /// `user` replaces `HADOOP_USER_NAME` and the login name.
    pub fn new(config: Config, user: Option<String>) -> Mounts {
        Mounts { config: Some(config), user, ..Mounts::default() }
    }

    /// A path without a scheme is then on the cluster, unless it starts with `./` or `../`, or is `-`.
    pub fn for_jobs(config: Config) -> Mounts {
        Mounts { is_for_jobs: true, ..Mounts::new(config, None) }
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

    pub fn locate(&mut self, path: &str) -> Result<Location> {
        if self.is_for_jobs && !is_explicitly_relative(path) && path != "-" {
            self.locate_on_cluster(path)
        } else {
            self.locate_here(path)
        }
    }

    /// A path without a scheme is local.
    pub fn locate_here(&mut self, path: &str) -> Result<Location> {
        let uri = Uri::parse(path);
        match uri.scheme.map(str::to_ascii_lowercase).as_deref() {
            _ if path.is_empty() => bail!(Usage, "a path is empty"),
            None | Some("file") => Ok(local(uri.path)),
            Some("hdfs") => self.on_hdfs(uri.authority, uri.path),
            Some("viewfs") => self.through_mount_table(uri.authority, uri.path),
            Some(scheme) => bail!(
                Usage,
                "{path}: mrjoin reads local files, hdfs:// and viewfs://, but not {scheme}://; \
                 copy the data, or write the Streaming job by hand"
            ),
        }
    }

    /// A path without a scheme is on Hadoop's default file system.
    pub fn locate_on_cluster(&mut self, path: &str) -> Result<Location> {
        let default = self.default_file_system()?;
        match (Uri::parse(path).scheme, Uri::parse(&default).scheme) {
            (None, Some("hdfs")) if !path.is_empty() => self.on_hdfs(None, path),
            (None, Some("viewfs")) if !path.is_empty() => self.through_mount_table(None, path),
            (None, Some(scheme)) if scheme != "file" => self.locate_here(&default),
            (None, None) => {
                bail!(Usage, "the default file system {default} has no scheme; write it as hdfs://HOST:PORT")
            }
            _ => self.locate_here(path),
        }
    }

    /// A `viewfs://` path is a path under the link that holds it, or else under the fallback.
    fn through_mount_table(&mut self, authority: Option<&str>, path: &str) -> Result<Location> {
        let default = self.default_file_system()?;
        let default = Some(Uri::parse(&default)).filter(|default| default.scheme == Some("viewfs"));
        let table = authority.or(default.and_then(|default| default.authority)).unwrap_or("default");
        let (start, user) = (
            format!("fs.viewfs.mounttable.{table}."),
            std::env::var("HADOOP_USER_NAME").or_else(|_| whoami::username()).unwrap_or_default(),
        );
        let config = self.config()?;
        let home =
            format!("{}/{user}/{path}", config.get(&format!("{start}homedir")).unwrap_or("/user".into()));
        let parts = components(if path.starts_with('/') { path } else { &home });
        let links: Vec<_> = config
            .below(&start)
            .filter_map(|(name, target)| Some((components(name.strip_prefix("link.")?), target)))
            .collect();
        let fallback =
            ["linkFallback", "linkMergeSlash"].iter().find_map(|name| config.get(&format!("{start}{name}")));
        let is_above_links = links.iter().any(|(link, _)| link.starts_with(&parts));
        let held = links
            .iter()
            .find(|(link, _)| parts.starts_with(link))
            .map(|(link, target)| (link.len(), target.clone()));
        match held.or(fallback.filter(|_| !is_above_links).map(|target| (0, target))) {
            Some((depth, target)) if !target.starts_with("viewfs:") => {
                self.locate(&format!("{target}/{}", parts[depth..].join("/")))
            }
            _ => {
                bail!(Usage, "viewfs://{table}{path} is not inside one link of {start}link in core-site.xml")
            }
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
