//! Writing a file's bytes.
//!
//! The NameNode offers a dead DataNode for ten minutes, and hdfs-native cannot ask for another. So the bytes of
//! unfinished blocks are kept, and if the write fails, Hadoop's own client, which can, takes the file over.

use std::collections::VecDeque;
use std::io::{self, Seek, Write};

use hdfs_native::file::FileWriter;
use mrjoin_core::error::{Error, Kind, error};
use mrjoin_core::files::{Access, FileSystem};
use mrjoin_core::rows::Finish;
use tempfile::SpooledTempFile;

use super::Hdfs;

/// Each call into the runtime wakes threads, so bytes go there in large lots.
const LOT: usize = 1 << 20;
const SEGMENT: u64 = 32 << 20;

pub(super) struct Upload {
    hdfs: Hdfs,
    path: String,
    access: Access,
    writer: Writer,
    pending: Vec<u8>,
    length: u64,
}

enum Writer {
    /// Nothing is kept any more once the temporary folder has refused it.
    Native(Box<FileWriter>, Option<Unconfirmed>),
    Java(Box<dyn Finish>),
    /// A compressor's last gasp does not then wait all over again.
    Failed,
}

/// The file's bytes from `start` on. Those before are in finished blocks.
#[derive(Default)]
struct Unconfirmed {
    start: u64,
    segments: VecDeque<(u64, SpooledTempFile)>,
}

impl Unconfirmed {
    /// `finished` tells how many bytes are in finished blocks.
    fn keep(&mut self, bytes: &[u8], finished: impl FnOnce() -> u64) -> io::Result<()> {
        if self.segments.back().is_none_or(|(length, _)| *length >= SEGMENT) {
            let (finished, mut spare) = (if self.segments.is_empty() { 0 } else { finished() }, None);
            while let Some(&(length, _)) =
                self.segments.front().filter(|(length, _)| self.start + length <= finished)
            {
                (self.start, spare) = (self.start + length, self.segments.pop_front().map(|(_, file)| file));
            }
            let mut file = spare.unwrap_or_else(|| SpooledTempFile::new(LOT));
            file.rewind()?;
            self.segments.push_back((0, file));
        }
        let (length, file) = self.segments.back_mut().expect("one was just added");
        *length += bytes.len() as u64;
        file.write_all(bytes)
    }
}

impl Upload {
    pub fn new(hdfs: &Hdfs, path: &str, access: Access, writer: FileWriter) -> Upload {
        let writer = Writer::Native(Box::new(writer), Some(Unconfirmed::default()));
        Upload { hdfs: hdfs.clone(), path: path.into(), access, writer, pending: Vec::new(), length: 0 }
    }

    /// Passes the pending bytes on, and then closes the file if `is_last`.
    fn send(&mut self, is_last: bool) -> io::Result<()> {
        let (hdfs, lot) = (
            &self.hdfs,
            std::mem::replace(&mut self.pending, Vec::with_capacity(if is_last { 0 } else { LOT })),
        );
        let java = match std::mem::replace(&mut self.writer, Writer::Failed) {
            Writer::Failed => return Err(io::Error::other(error!(Storage, "an earlier write failed"))),
            Writer::Java(mut java) => java.write_all(&lot).map(|()| java)?,
            Writer::Native(mut native, mut kept) => {
                let finished =
                    || hdfs.ask(hdfs.client.read(&self.path)).map_or(0, |file| file.file_length() as u64);
                kept.take_if(|kept| kept.keep(&lot, finished).is_err());
                let sent = hdfs.transfer(native.write_bytes(lot.into())).and_then(|_| {
                    if is_last {
                        hdfs.transfer(hdfs.close(&mut native, &self.path, self.length))
                    } else {
                        Ok(())
                    }
                });
                match (sent, kept) {
                    (Err(cause), Some(kept)) if is_passing(&cause) => {
                        self.hand_over(kept).map_err(|also| {
                            io::Error::other(error!(
                                Storage,
                                "{cause}, and Hadoop's own client did no better ({also})"
                            ))
                        })?
                    }
                    (sent, kept) => return sent.map(|()| self.writer = Writer::Native(native, kept)),
                }
            }
        };
        if is_last {
            return java.finish();
        }
        self.writer = Writer::Java(java);
        Ok(())
    }

    /// Starts the file again, with all that it has been given.
    fn hand_over(&self, Unconfirmed { start, segments }: Unconfirmed) -> io::Result<Box<dyn Finish>> {
        let (hdfs, broken) = (&self.hdfs, format!("{}-0", self.path));
        log::debug!("{}: a DataNode failed, so Hadoop's own client writes it", self.path);
        hdfs.rename(&self.path, &broken)?;
        let copy = || {
            let (mut java, old) =
                (hdfs.java().create(&self.path, self.access)?, hdfs.ask(hdfs.client.read(&broken))?);
            if (old.file_length() as u64) < start {
                return Err(io::Error::other("finished blocks are gone"));
            }
            for offset in (0..start).step_by(SEGMENT as usize) {
                java.write_all(
                    &hdfs.transfer(old.read_range(offset as usize, SEGMENT.min(start - offset) as usize))?,
                )?;
            }
            for (length, mut file) in segments {
                file.rewind().and_then(|()| io::copy(&mut io::Read::take(file, length), &mut java))?;
            }
            Ok(java)
        };
        let java = copy();
        hdfs.delete(&broken).and(java)
    }
}

/// Whether another DataNode, or a moment's wait, may mend it.
fn is_passing(cause: &io::Error) -> bool {
    let ours = cause.get_ref().and_then(|inner| inner.downcast_ref::<Error>());
    ours.is_some_and(|error| error.kind == Kind::Storage) || cause.to_string().starts_with("NotReplicatedYet")
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() + bytes.len() > LOT {
            self.flush()?;
        }
        self.length += bytes.len() as u64;
        self.pending.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.send(false)
    }
}

impl Finish for Upload {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.send(true)
    }
}
