//! What a stage has written, or is still writing.

use std::collections::BTreeSet;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{DataFile, FileType, Location, Status};
use mrjoin_core::text::Text;
use mrjoin_engine::Figures;
use mrjoin_formats::output::Written;
use mrjoin_storage::interrupt::Cleanup;

use crate::stage::{Finished, Running};

/// Exchanged rows take about this many times their files' bytes in memory.
const USUAL_COMPRESSION: u64 = 2;

/// The rows that a stage leaves for later ones. Until its job has been waited for, the sizes are estimates.
#[derive(Default)]
pub struct Output {
    pub job: Option<Box<dyn Running>>,
    pub files: Vec<DataFile>,
    pub rows: f64,
    /// About as many as they take in memory.
    pub bytes: u64,
    /// Of sorted rows, each with the number of rows that it stands for.
    pub samples: Vec<(Text, f64)>,
    /// The folders of earlier stages that only this one reads. They go as soon as it has ended.
    pub consumed: Vec<Location>,
}

/// Waits for a job, and adds its tasks' figures to those so far.
fn wait_for(job: Box<dyn Running>, figures: &mut Figures) -> Result<Finished> {
    let mut finished = job.wait()?;
    let (shares, tasks) =
        (BTreeSet::from_iter(finished.reports.iter().map(|own| own.share)), finished.reports.len());
    if shares.len() != tasks {
        bail!(Shuffle, "the input had {tasks} shares, and the tasks did not read each once");
    }
    finished.reports.iter_mut().for_each(|report| figures.add(std::mem::take(&mut report.figures)));
    Ok(finished)
}

impl Output {
    pub fn wait(&mut self, figures: &mut Figures) -> Result<()> {
        let Some(job) = self.job.take() else { return Ok(()) };
        let Finished { folder, reports } = wait_for(job, figures)?;
        self.consumed.iter().try_for_each(Location::delete)?;
        (self.rows, self.bytes) = (0.0, 0);
        for report in reports.into_iter().filter(|report| report.rows > 0) {
            for Written { path, bytes, .. } in report.files {
                let status = Status { file_type: FileType::Regular, size: bytes, modified: 0 };
                self.files.push(DataFile { location: folder.join(&path), status, nesting: 0 });
                self.bytes += USUAL_COMPRESSION * bytes;
            }
            self.rows += report.rows as f64;
            let weight = report.rows as f64 / report.sample.len() as f64;
            self.samples.extend(report.sample.into_iter().map(|rank| (rank, weight)));
        }
        Ok(())
    }
}

/// The stage that writes a result's part files. Dropping it stops its job.
pub struct LastStage {
    pub(crate) job: Box<dyn Running>,
    /// That of the earlier stages' rows, which must outlast the job.
    pub(crate) _scratch: Option<Cleanup>,
}

pub struct PartFiles {
    pub folder: Location,
    pub files: Vec<Written>,
    pub rows: u64,
}

impl LastStage {
    pub fn is_done(&self) -> bool {
        self.job.is_done()
    }

    pub fn wait(self, figures: &mut Figures) -> Result<PartFiles> {
        let Finished { folder, reports } = wait_for(self.job, figures)?;
        let rows = reports.iter().map(|report| report.rows).sum();
        Ok(PartFiles { folder, files: reports.into_iter().flat_map(|report| report.files).collect(), rows })
    }
}
