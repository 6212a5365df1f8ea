//! Closing a file without a needless wait.
//!
//! The NameNode refuses to close a file until a DataNode has reported its last block, which usually happens a few
//! milliseconds after the writer asks. hdfs-native 0.16 then sleeps for half a second. We watch for the report instead.

use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};
use hdfs_native::file::FileWriter;

use super::Hdfs;
use super::rpc::{BlockLocations, GetBlockLocations, LocatedBlocks};

impl Hdfs {
    /// `length` bytes have been written.
    pub(super) async fn close(
        &self,
        writer: &mut FileWriter,
        path: &str,
        length: u64,
    ) -> hdfs_native::Result<()> {
        if let Either::Left((closed, _)) =
            select(pin!(writer.close()), pin!(self.until_reported(path, length))).await
        {
            return closed;
        }
        // The first request has fixed the last block's length, so a second need not name it. That fails if the first
        // was granted after all.
        match writer.close().await {
            Err(_) if self.last_block_of(path, length).await.is_some_and(|file| !file.is_open) => Ok(()),
            closed => closed,
        }
    }

    /// It never ends once hdfs-native is about to ask again itself.
    async fn until_reported(&self, path: &str, length: u64) {
        for millis in [4, 4, 8, 16, 32, 64, 128] {
            tokio::time::sleep(Duration::from_millis(millis)).await;
            if length > 0 && self.last_block_of(path, length).await.is_some_and(|file| file.is_open) {
                return;
            }
        }
        std::future::pending().await
    }

    /// `None` unless all of the file is in complete blocks.
    async fn last_block_of(&self, path: &str, length: u64) -> Option<LocatedBlocks> {
        let request = GetBlockLocations { path: path.into(), offset: length.saturating_sub(1), length: 1 };
        let file = self.namenodes.call::<BlockLocations>("getBlockLocations", request).await.ok()?.file?;
        (file.is_last_block_complete && file.file_length == length).then_some(file)
    }
}
