//! Finds the user's Hadoop: its commands, configuration and Streaming jar.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mrjoin_core::error::{Result, error};
use mrjoin_core::files::{list_table, local};
use mrjoin_core::text::list;

pub fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|file| file.is_file())
}

/// Folders that may be Hadoop's home, likeliest first.
fn homes() -> Vec<PathBuf> {
    let named = ["HADOOP_HOME", "HADOOP_PREFIX", "HADOOP_MAPRED_HOME"]
        .into_iter()
        .filter_map(env::var_os)
        .filter(|home| !home.is_empty());
    let around_command = on_path("hadoop")
        .and_then(|command| Some(command.canonicalize().ok()?.parent()?.parent()?.to_owned()));
    let mut homes: Vec<_> =
        named.filter_map(|home| std::path::absolute(home).ok()).chain(around_command).collect();
    homes.dedup();
    homes
}

pub(super) fn config_folder() -> Option<PathBuf> {
    let usual = homes().into_iter().map(|home| home.join("etc/hadoop")).chain(["/etc/hadoop/conf".into()]);
    let named = env::var_os("HADOOP_CONF_DIR").filter(|folder| !folder.is_empty());
    named
        .map(PathBuf::from)
        .or_else(|| usual.into_iter().find(|folder| folder.join("core-site.xml").is_file()))
}

#[derive(Clone, Debug)]
pub struct Installation {
    pub hadoop: PathBuf,
}

impl Installation {
    pub fn find() -> Result<Installation> {
        let in_homes =
            homes().into_iter().map(|home| home.join("bin/hadoop")).find(|command| command.is_file());
        let hadoop = in_homes.or_else(|| std::path::absolute(on_path("hadoop")?).ok());
        let missing = || {
            error!(
                Job,
                "found no hadoop command in $HADOOP_HOME/bin, $HADOOP_PREFIX/bin or on the PATH; \
                 set HADOOP_HOME"
            )
        };
        Ok(Installation { hadoop: hadoop.ok_or_else(missing)? })
    }

    pub fn streaming_jar(&self) -> Result<PathBuf> {
        const IN_HOME: [&str; 3] = ["share/hadoop/tools/lib", "../hadoop-mapreduce", "."];
        const VENDORS: [&str; 3] = [
            "/usr/lib/hadoop-mapreduce",
            "/usr/hdp/current/hadoop-mapreduce-client",
            "/opt/cloudera/parcels/CDH/lib/hadoop-mapreduce",
        ];
        let in_homes = homes()
            .into_iter()
            .flat_map(|home| IN_HOME.map(|folder| home.join(folder).display().to_string()));
        let folders: Vec<_> = in_homes.chain(VENDORS.map(String::from)).collect();
        let jars = folders.iter().flat_map(|folder| {
            list_table(&local(format!("{folder}/hadoop-streaming*.jar"))).unwrap_or_default()
        });
        let mut jars = jars
            .map(|jar| jar.location.path)
            .filter(|jar| !jar.ends_with("sources.jar") && !jar.ends_with("tests.jar"));
        jars.next().map(PathBuf::from).ok_or_else(|| {
            error!(Job, "found no hadoop-streaming*.jar in {}; name it with --streaming-jar", list(&folders))
        })
    }

    pub fn name_in_a_shell(&self) -> String {
        if on_path("hadoop").as_ref() == Some(&self.hadoop) {
            "hadoop".into()
        } else {
            self.hadoop.display().to_string()
        }
    }

    /// `hadoop`, `yarn` or `mapred`, with no standard input.
    pub fn command(&self, name: &str) -> Command {
        let beside = self.hadoop.with_file_name(name);
        let mut command = Command::new(if beside.is_file() { &beside } else { Path::new(name) });
        command.stdin(Stdio::null()).envs(Installation::locale().map(|locale| ("LC_ALL", locale)));
        if let Some(folder) =
            env::var_os("HADOOP_CONF_DIR").and_then(|folder| std::path::absolute(folder).ok())
        {
            command.env("HADOOP_CONF_DIR", folder);
        }
        command
    }

    /// A UTF-8 locale that is installed. In any other, a JVM mangles its arguments.
    pub fn locale() -> Option<String> {
        let installed = Command::new("locale").arg("-a").output().ok()?.stdout;
        let installed = String::from_utf8_lossy(&installed);
        let is_installed =
            |wanted: &&str| installed.lines().any(|name| name.replace("utf8", "UTF-8") == *wanted);
        ["C.UTF-8", "en_US.UTF-8"].into_iter().find(is_installed).map(String::from)
    }
}
