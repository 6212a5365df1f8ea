//! Some of a table's rows, for the planner's estimates and for the types of undeclared text.

use std::sync::Arc;

use mrjoin_core::error::Result;
use mrjoin_core::rows::USUAL_COMPRESSION;
use mrjoin_values::Batch;

use crate::layout::Layout;
use crate::reader::any_column;
use crate::reading::{Bounds, Piece, Reading, Split};
use crate::stored::StoredFile;
use crate::text;

const TEXT_WINDOWS: usize = 8;
const FILES_OPENED: usize = 2;
/// A row group is sampled only from this many first rows, which hold all of most dimensions.
const ROWS_PASSED: usize = 100_000;
const ROWS_KEPT: usize = 4096;

/// About how much some files hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub rows: f64,
    /// As text, or in memory.
    pub bytes: f64,
}

/// What cannot be read is left out, since it is the scan's to report.
pub struct Sampler<'a> {
    pub splits: &'a [Split],
    /// The bytes of each stretch of text that is read.
    pub window: u64,
}

impl Split {
    /// About as many as its rows would take as plain text.
    pub fn plain_bytes(&self) -> u64 {
        let is_compressed = self.file.codec().is_some() || self.layout.as_text().is_none();
        self.bytes() * if is_compressed { USUAL_COMPRESSION } else { 1 }
    }

    fn opened(&self) -> Option<&Arc<StoredFile>> {
        self.opened
            .get()
            .or_else(|| StoredFile::open(&self.file).ok().map(|file| self.opened.get_or_init(|| file)))
    }
}

impl Sampler<'_> {
    /// Those that are looked at: a few, spread evenly.
    fn chosen(&self) -> Vec<&Split> {
        let most = if self.splits.first().is_some_and(|first| first.layout.as_text().is_some()) {
            TEXT_WINDOWS
        } else {
            FILES_OPENED
        };
        self.splits.iter().step_by(self.splits.len().div_ceil(most).max(1)).collect()
    }

    /// The fields of some rows, and an estimate of all.
    pub fn sample(&self, reading: &Arc<Reading>) -> (Option<Batch>, Extent) {
        let (chosen, mut batches, mut seen) = (self.chosen(), Vec::new(), Extent::default());
        for &split in &chosen {
            let mut keep = |piece: &mut dyn Piece, stride: usize| {
                let rows: Vec<u32> = (0..piece.rows() as u32).step_by(stride).collect();
                let column = |field| Ok(any_column(piece, split, reading, field, Some(&rows))?.into_column());
                let columns = (0..reading.fields.len()).map(column).collect::<Result<_>>();
                columns.map(|columns| batches.push(Batch::new(columns, rows.len()))).is_ok()
            };
            if let Layout::Text(layout) = &split.layout {
                for (mut piece, bytes) in
                    text::windows(split, layout, reading, (TEXT_WINDOWS / chosen.len()) as u64, self.window)
                {
                    seen.rows += piece.rows() as f64;
                    seen.bytes += bytes as f64;
                    keep(&mut piece, 1);
                }
            } else if let Some(file) = split.opened() {
                seen.rows += file.groups.iter().sum::<u64>() as f64;
                seen.bytes += (split.file.status.size * USUAL_COMPRESSION) as f64;
                let groups = (0..file.groups.len())
                    .skip(file.groups.len() / 4)
                    .step_by(file.groups.len().div_ceil(2).max(1));
                for group in groups.filter(|_| !reading.fields.is_empty()) {
                    let Ok(mut piece) = file.read(group, &split.layout, reading) else { continue };
                    // An odd stride does not fall into step with columns that cycle.
                    let stride =
                        (file.groups[group].min(ROWS_PASSED as u64) as usize).div_ceil(ROWS_KEPT) | 1;
                    let mut passed = 0;
                    while passed < ROWS_PASSED && piece.advance() && keep(&mut piece, stride) {
                        passed += piece.rows();
                    }
                }
            }
        }
        let bytes = self.splits.iter().map(Split::plain_bytes).sum::<u64>() as f64;
        let rows = if seen.bytes > 0.0 { seen.rows * bytes / seen.bytes } else { bytes / 100.0 };
        ((!batches.is_empty()).then(|| Batch::concat(&batches)), Extent { rows, bytes })
    }

    /// Of a field in the Parquet and ORC files that are looked at.
    pub fn bounds(&self, field: usize, reading: &Reading) -> Option<Bounds> {
        let mut all: Option<Bounds> = None;
        for split in self.chosen() {
            let file = split.layout.as_text().is_none().then(|| split.opened())??;
            for group in 0..file.groups.len() {
                let own = file.bounds(group, field, &split.layout, reading)?;
                all = Some(all.map_or(own.clone(), |all| Bounds {
                    least: all.least.min(own.least),
                    most: all.most.max(own.most),
                }));
            }
        }
        all
    }
}
