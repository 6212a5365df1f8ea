//! Hadoop's site files, read as Java reads them. hdfs-native's own loader neither
//! trims, includes nor expands.

use std::collections::BTreeMap;
use std::path::Path;

use mrjoin_core::error::{Context, Kind, Result, bail, error};
use serde::{Deserialize, Serialize};

use super::installation::config_folder;

/// Java stops at as many levels of `${...}`.
const MAX_DEPTH: usize = 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Config(BTreeMap<String, String>);

impl Config {
    pub fn load() -> Result<Config> {
        let mut config = Config::default();
        let Some(folder) = config_folder() else { return Ok(config) };
        if !folder.is_dir() {
            bail!(Usage, "HADOOP_CONF_DIR is {}, which is no folder", folder.display());
        }
        log::debug!("reading Hadoop's configuration from {}", folder.display());
        for site in ["core", "hdfs", "yarn", "mapred"] {
            config.include(&folder.join(format!("{site}-site.xml")), 0)?;
        }
        Ok(config)
    }

    /// From `hive-site.xml`, wherever Hive or Spark would find one.
    pub fn of_hive() -> Result<Config> {
        let named = |variable: &str, below: &str| {
            std::env::var_os(variable).map(|folder| Path::new(&folder).join(below))
        };
        let folders = [
            named("HIVE_CONF_DIR", ""),
            named("HIVE_HOME", "conf"),
            named("SPARK_CONF_DIR", ""),
            config_folder(),
            Some("/etc/hive/conf".into()),
        ];
        let (mut config, mut files) =
            (Config::default(), folders.into_iter().flatten().map(|folder| folder.join("hive-site.xml")));
        files.find(|file| file.is_file()).map_or(Ok(()), |file| config.include(&file, 0)).map(|()| config)
    }

    /// The properties whose names start so, each without that start.
    pub fn below<'a>(&'a self, start: &'a str) -> impl Iterator<Item = (&'a str, String)> {
        self.0.keys().filter_map(move |name| Some((name.strip_prefix(start)?, self.get(name)?)))
    }

    fn include(&mut self, file: &Path, depth: usize) -> Result<()> {
        if !file.exists() || depth > MAX_DEPTH {
            return Ok(());
        }
        let bytes = std::fs::read(file).context(Kind::Input, file.display())?;
        // Comments come in any encoding.
        let text = String::from_utf8_lossy(&bytes);
        let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
        let document = roxmltree::Document::parse_with_options(&text, options)
            .map_err(|cause| error!(Input, "{}: {cause}", file.display()))?;
        for node in document.descendants() {
            let field = |name| {
                node.children()
                    .find(|child| child.has_tag_name(name))
                    .and_then(|child| child.text())
                    .or(node.attribute(name))
            };
            match (node.tag_name().name(), node.attribute("href")) {
                ("include", Some(href)) => {
                    self.include(&file.with_file_name(href.trim_start_matches("file://")), depth + 1)?
                }
                ("property", _) => field("name")
                    .zip(field("value"))
                    .into_iter()
                    .for_each(|(name, value)| self.set(name.trim(), value.trim())),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.into(), value.into());
    }

    pub fn set_default(&mut self, name: &str, value: &str) {
        self.0.entry(name.into()).or_insert_with(|| value.into());
    }

    /// A value with `${name}` and `${env.NAME}` replaced, as far as they are known.
    pub fn get(&self, name: &str) -> Option<String> {
        let mut value = self.0.get(name)?.clone();
        for _ in 0..MAX_DEPTH {
            let Some((before, (variable, after))) =
                value.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
            else {
                break;
            };
            let Some(known) = variable
                .strip_prefix("env.")
                .map_or_else(|| self.0.get(variable).cloned(), |name| std::env::var(name).ok())
            else {
                break;
            };
            value = format!("{before}{known}{after}");
        }
        Some(value)
    }

    pub fn is_local_mode(&self) -> bool {
        self.get("mapreduce.framework.name").is_none_or(|framework| framework == "local")
    }

    pub fn largest_container_mb(&self) -> u64 {
        self.get("yarn.scheduler.maximum-allocation-mb")
            .and_then(|megabytes| megabytes.parse().ok())
            .unwrap_or(8192)
    }

    pub fn gathers_logs(&self) -> bool {
        self.get("yarn.log-aggregation-enable").as_deref() == Some("true")
    }

    pub fn is_secure(&self) -> bool {
        self.get("hadoop.security.authentication")
            .is_some_and(|method| !method.eq_ignore_ascii_case("simple"))
    }

    /// The properties that an HDFS client reads, in the form that hdfs-native needs.
    /// No passwords are among them.
    pub fn for_hdfs_client(&self) -> Config {
        const READ: [&str; 16] = [
            "dfs.block.size",
            "dfs.blocksize",
            "dfs.client.",
            "dfs.data.transfer.protection",
            "dfs.ha.namenodes.",
            "dfs.namenode.kerberos.principal",
            "dfs.namenode.rpc-address",
            "dfs.replication",
            "dfs.user.home.dir.prefix",
            "fs.permissions.umask-mode",
            "fs.trash.interval",
            "hadoop.rpc.protection",
            "hadoop.security.authentication",
            "hadoop.security.token.service.use_ip",
            "ipc.client.",
            "dfs.umaskmode",
        ];
        let mut client = Config::default();
        for name in self.0.keys().filter(|name| READ.iter().any(|prefix| name.starts_with(prefix))) {
            let value = self.get(name).unwrap_or_default();
            client.set(name, &value.split(',').map(str::trim).collect::<Vec<_>>().join(","));
        }
        client.set("hadoop.security.authentication", if self.is_secure() { "kerberos" } else { "simple" });
        client
    }

    pub fn into_properties(self) -> BTreeMap<String, String> {
        self.0
    }
}
