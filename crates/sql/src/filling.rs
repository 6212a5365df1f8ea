//! A target whose new files are written, or on their way, and what is left to do before they take effect.

use mrjoin_core::error::Result;
use mrjoin_core::files::DataFile;
use mrjoin_stages::PartFiles;
use mrjoin_storage::transaction::Staging;

use crate::runner::Parts;
use crate::session::Session;
use crate::target::{self, Mode, Staged, Target};

/// Dropping it stops its job, and then removes its files.
pub struct Filling {
    pub parts: Parts,
    pub staging: Staging,
    pub target: Target,
    pub inputs: Vec<DataFile>,
    /// That of each file.
    pub header: Vec<u8>,
}

impl Session<'_> {
    /// All take effect, or none. Returns how many rows they have, if there are any fillings.
    pub(crate) fn commit(&mut self, fillings: impl IntoIterator<Item = Filling>) -> Result<Option<u64>> {
        let all = fillings.into_iter().map(|filling| self.judge(filling)).collect::<Result<Vec<_>>>()?;
        let (rows, staged): (Vec<u64>, Vec<_>) = all.into_iter().unzip();
        if staged.is_empty() {
            return Ok(None);
        }
        target::commit(&self.catalog, staged).map(|()| Some(rows.iter().sum()))
    }

    /// Waits for the files, and holds them to the checks.
    fn judge(
        &mut self,
        Filling { parts, staging, target, inputs, header }: Filling,
    ) -> Result<(u64, Staged)> {
        let (PartFiles { folder, files, rows }, account) = parts.wait()?;
        let staged = target.stage(&self.catalog, staging, &folder, &files, &inputs)?;
        self.front.judge(&account, staged.replaced.as_ref().map(|place| (place, &header[..])))?;
        if rows == 0 && target.mode != Mode::Append && target.mode != Mode::Create {
            let consequence = if files.is_empty() {
                format!("no partition of {target} gets any")
            } else {
                format!("{target} is left empty")
            };
            log::warn!("there are no rows, so {consequence}; --min-rows 1 makes that an error");
        }
        Ok((rows, staged))
    }
}
