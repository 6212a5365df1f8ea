//! Reading a file's bytes.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use hdfs_native::HdfsError;
use hdfs_native::file::FileReader;
use mrjoin_core::files::{FileSystem, FileType, Status};
use mrjoin_core::parallel::lock;

use super::{Hdfs, RUNTIME};

pub(super) struct Download {
    hdfs: Hdfs,
    path: String,
    /// The file must still be this one when it is opened again. A time of 0 is not known.
    status: Status,
    /// The bytes that are yet to arrive.
    offset: u64,
    end: u64,
    packets: BoxStream<'static, hdfs_native::Result<Bytes>>,
    packet: Bytes,
}

impl Download {
    pub fn start(hdfs: &Hdfs, path: &str, offset: u64, limit: u64) -> io::Result<Download> {
        let status = hdfs.status(path)?.ok_or(io::ErrorKind::NotFound)?;
        let mut download = Download::new(hdfs, path, status, offset, limit);
        download.connect().map(|()| download)
    }

    /// The NameNode is asked nothing more, unless a DataNode fails.
    pub fn of_open_file(hdfs: &Hdfs, path: &str, file: &FileReader, offset: u64, limit: u64) -> Download {
        let status = Status { file_type: FileType::Regular, size: file.file_length() as u64, modified: 0 };
        let mut download = Download::new(hdfs, path, status, offset, limit);
        download.read_from(file);
        download
    }

    fn new(hdfs: &Hdfs, path: &str, status: Status, offset: u64, limit: u64) -> Download {
        let (offset, end) = (offset.min(status.size), offset.saturating_add(limit).min(status.size));
        let (packets, packet) = (futures::stream::empty().boxed(), Bytes::new());
        Download { hdfs: hdfs.clone(), path: path.into(), status, offset, end, packets, packet }
    }

    fn connect(&mut self) -> io::Result<()> {
        let opened = lock(&self.hdfs.opened)
            .clone()
            .filter(|(path, status, _)| (path, *status) == (&self.path, self.status));
        let file = match opened {
            Some((.., file)) => file,
            None => Arc::new(self.hdfs.ask(self.hdfs.client.read(&self.path))?),
        };
        *lock(&self.hdfs.opened) = Some((self.path.clone(), self.status, file.clone()));
        if file.file_length() as u64 != self.status.size {
            return Err(io::Error::other("the file changed while it was read"));
        }
        self.read_from(&file);
        Ok(())
    }

    fn read_from(&mut self, file: &FileReader) {
        let _context = RUNTIME.enter();
        self.packets =
            file.read_range_stream(self.offset as usize, (self.end - self.offset) as usize).boxed();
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
                if self.status.modified != 0 && self.hdfs.status(&self.path)? != Some(self.status) {
                    return Err(io::Error::other("the file changed while it was read"));
                }
                lock(&self.hdfs.opened).take();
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
