//! What is done before a job starts. The steps are values, so `--dry-run` can print them.

use std::io::Write;
use std::path::Path;

use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::{Location, local};

use super::pace;

pub enum Step {
    MakeFolder(Location),
    Upload {
        from: Location,
        to: Location,
    },
    /// Links or downloads a file into the folder where `hadoop` runs.
    Fetch {
        from: Location,
        to: String,
    },
    WriteLines {
        lines: Vec<String>,
        /// The lines of padding after each.
        padding: usize,
        to: Location,
    },
}

impl Step {
    /// `work` is the local folder where `hadoop` will run.
    pub fn carry_out(&self, work: &Path) -> Result<()> {
        let copy = |from: &Location, to: &Location| to.write(from.open(0, u64::MAX)?);
        match self {
            Step::MakeFolder(folder) => folder.make_folders(),
            Step::Upload { from, to } => {
                log::debug!("uploading {from}");
                to.parent().make_folders().and_then(|()| copy(from, to))
            }
            Step::Fetch { from, to } => {
                let to = local(work.to_string_lossy()).join(to);
                to.parent().make_folders()?;
                if from.is_local() {
                    std::os::unix::fs::symlink(from.identity(), &to.path).context(Kind::Output, &to)
                } else {
                    copy(from, &to)
                }
            }
            Step::WriteLines { lines, padding, to } => {
                let (mut file, padding) =
                    (to.create()?, format!("{}\n", "0".repeat(pace::LINE - 1)).repeat(*padding));
                lines
                    .iter()
                    .try_for_each(|line| write!(file, "{line}\n{padding}"))
                    .and_then(|()| file.finish())
                    .context(Kind::Output, to)
            }
        }
    }
}
