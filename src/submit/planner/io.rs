//! Who moves the bytes: the tasks themselves, or Hadoop.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::rows::Codec;
use mrjoin_core::side::Side;

use super::{Planner, SMALL_INPUT, largest_bzip2};
use crate::submit::flags::IoFlag;
use crate::submit::shape::Io;

impl Planner<'_> {
    /// Who reads, who writes, and the reason.
    pub(super) fn io(
        &self,
        read: &[Side],
        files: &[(u64, Option<Codec>)],
        text_bytes: u64,
    ) -> Result<(Io, Io, String)> {
        let cannot_read = read.iter().find_map(|&side| self.surveys[side].not_native.clone());
        match (self.flags.io, self.not_native.as_ref().or(cannot_read.as_ref())) {
            (IoFlag::Hadoop, _) => return Ok((Io::Hadoop, Io::Hadoop, "as asked".into())),
            (IoFlag::Direct, None) => return Ok((Io::Direct, Io::Direct, "as asked".into())),
            (IoFlag::Direct, Some(reason)) => bail!(Usage, "--io direct cannot work: {reason}"),
            (IoFlag::Auto, _) => {}
        }
        if let Some(reason) = self.not_native.clone().or_else(|| self.against_direct_io(files, text_bytes)) {
            return Ok((Io::Hadoop, Io::Hadoop, reason));
        }
        Ok(match cannot_read.or_else(|| self.against_direct_reads(files)) {
            Some(reason) => (Io::Hadoop, Io::Direct, reason),
            None => (Io::Direct, Io::Direct, "all is on HDFS".into()),
        })
    }

    fn against_direct_io(&self, files: &[(u64, Option<Codec>)], text_bytes: u64) -> Option<String> {
        let is_for_java =
            |name: &&String| name.starts_with("mapreduce.output.") || name.starts_with("mapred.output.");
        if let Some(name) = self.flags.properties.iter().map(|(name, _)| name).find(is_for_java) {
            return Some(format!("-D {name} is for Hadoop's own I/O"));
        }
        // Hadoop starts a task for each file, and needs its native library for zstd
        // and, before 3.3.1, Snappy.
        let mut codecs = files.iter().map(|&(_, codec)| codec).chain([self.flags.compress]);
        let is_easy =
            files.len() <= 8 && !codecs.any(|codec| matches!(codec, Some(Codec::Zstd | Codec::Snappy)));
        (text_bytes < SMALL_INPUT && is_easy).then(|| "the input is small".into())
    }

    fn against_direct_reads(&self, files: &[(u64, Option<Codec>)]) -> Option<String> {
        (self.may_split_bzip2 && largest_bzip2(files) > SMALL_INPUT)
            .then(|| "only Hadoop can split bzip2".into())
    }
}
