//! Reads and writes through `hadoop fs`, where hdfs-native cannot.

use std::env;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use mrjoin_core::error::error;
use mrjoin_core::files::{Access, hadoop_glob};
use mrjoin_core::rows::{Finish, Reader};

use super::{Config, Installation};

struct Shell {
    child: Child,
    /// A file and not a pipe, which would need a thread to drain it.
    log: tempfile::NamedTempFile,
}

pub(super) struct JavaClient<'a> {
    pub prefix: &'a str,
    pub config: &'a Config,
    pub user: Option<&'a str>,
}

impl JavaClient<'_> {
    pub fn open(&self, path: &str, offset: u64) -> io::Result<Reader> {
        let mut shell = self.start(&["-cat"], path)?;
        io::copy(&mut Read::by_ref(&mut shell).take(offset), &mut io::sink())?;
        Ok(Box::new(shell))
    }

    pub fn create(&self, path: &str, access: Access) -> io::Result<Box<dyn Finish>> {
        let put = ["-D", "fs.permissions.umask-mode=077", "-put", "-f", "-d", "-"];
        Ok(Box::new(self.start(&put[if access == Access::OwnerOnly { 0 } else { 2 }..], path)?))
    }

    fn start(&self, arguments: &[&str], path: &str) -> io::Result<Shell> {
        let missing = || {
            error!(
                Storage,
                "this needs the hadoop command, as encryption zones and XOR erasure coding do; set HADOOP_HOME"
            )
        };
        let mut command =
            in_a_container().or_else(of_the_installation).ok_or_else(|| io::Error::other(missing()))?;
        let (log, properties) = (
            tempfile::NamedTempFile::new()?,
            self.config.below("").map(|(name, value)| format!("-D{name}={value}")),
        );
        command.args(properties).args(arguments).arg(hadoop_glob(&format!("{}{path}", self.prefix)));
        command
            .envs(self.user.map(|user| ("HADOOP_USER_NAME", user)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.reopen()?);
        Ok(Shell { child: command.spawn()?, log })
    }
}

/// A node need not have the `hadoop` command, but a task's environment has Java and its class path.
fn in_a_container() -> Option<Command> {
    let mut java =
        Command::new(Path::new(&env::var_os("CONTAINER_ID").and(env::var_os("JAVA_HOME"))?).join("bin/java"));
    let small =
        ["-Xmx128m", "-XX:+UseSerialGC", "-XX:CompressedClassSpaceSize=64m", "-XX:TieredStopAtLevel=1"];
    java.args(small).arg("org.apache.hadoop.fs.FsShell");
    Some(java)
}

fn of_the_installation() -> Option<Command> {
    let mut hadoop = Installation::find().ok()?.command("hadoop");
    hadoop.arg("fs");
    Some(hadoop)
}

impl Shell {
    fn wait(&mut self) -> io::Result<()> {
        if self.child.wait()?.success() {
            return Ok(());
        }
        let log = std::fs::read(self.log.path())?;
        Err(io::Error::other(error!(
            Storage,
            "hadoop fs failed: {}",
            String::from_utf8_lossy(&log).lines().last().unwrap_or("")
        )))
    }
}

impl Read for Shell {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.child.stdout.as_mut().expect("stdout is piped").read(buffer)? {
            0 if !buffer.is_empty() => self.wait().map(|()| 0),
            length => Ok(length),
        }
    }
}

impl Write for Shell {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.child.stdin.as_mut().ok_or(io::ErrorKind::NotConnected)?.write(bytes);
        written.or_else(|error| self.wait().and(Err(io::Error::other(error))))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finish for Shell {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.wait()
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        // It has usually ended already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
