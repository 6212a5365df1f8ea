//! Reads and writes through `hadoop fs`, for the files that hdfs-native cannot.

use std::io::{self, Read, Write};
use std::process::{Child, Stdio};

use mrjoin_core::error::error;
use mrjoin_core::files::{Access, hadoop_glob};
use mrjoin_core::rows::{Finish, Reader};

use super::Installation;

struct Shell {
    child: Child,
    /// A file and not a pipe, which would need a thread to drain it.
    log: tempfile::NamedTempFile,
}

impl Shell {
    fn start(arguments: &[&str]) -> io::Result<Shell> {
        let installation = Installation::find().map_err(|_| {
            io::Error::other(error!(
                Storage,
                "encryption zones and XOR erasure coding need the hadoop command; set HADOOP_HOME"
            ))
        })?;
        let log = tempfile::NamedTempFile::new()?;
        let mut command = installation.command("hadoop");
        command.arg("fs").args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen()?);
        Ok(Shell { child: command.spawn()?, log })
    }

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

pub(super) fn open(uri: &str, offset: u64) -> io::Result<Reader> {
    let mut shell = Shell::start(&["-cat", &hadoop_glob(uri)])?;
    io::copy(&mut Read::by_ref(&mut shell).take(offset), &mut io::sink())?;
    Ok(Box::new(shell))
}

pub(super) fn create(uri: &str, access: Access) -> io::Result<Box<dyn Finish>> {
    let glob = hadoop_glob(uri);
    let put = ["-D", "fs.permissions.umask-mode=077", "-put", "-f", "-d", "-", &glob];
    Ok(Box::new(Shell::start(&put[if access == Access::OwnerOnly { 0 } else { 2 }..])?))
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
