//! The folder through which a command gives stages to its shared job, one at a time.
//!
//! The client renames an order into place. The task removes it once the stage's reports are written, or its error.

use std::time::{Duration, Instant};

use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::Location;

use super::background::poll;

/// A task that has had no order for so long ends, since its client may have been killed.
pub const LONGEST_IDLE: Duration = Duration::from_secs(60);

pub struct Mailbox(pub Location);

impl Mailbox {
    fn order(&self) -> Location {
        self.0.join("order")
    }

    fn has(&self, name: &str) -> Result<bool> {
        Ok(self.0.join(name).status()?.is_some())
    }

    pub fn post(&self, order: &[u8], number: usize) -> Result<()> {
        let draft = self.0.join(&format!("draft-{number}"));
        draft.write(order)?;
        self.0.fs.rename(&draft.path, &self.order().path).context(Kind::Output, &draft)
    }

    pub fn has_an_order(&self) -> Result<bool> {
        self.has("order")
    }

    /// No further order will come.
    pub fn close(&self) -> Result<()> {
        self.0.join("closed").make_folders()
    }

    /// Whether this is the first task to come. If YARN has started the master again, the task of the first may live on.
    pub fn claim(&self) -> Result<bool> {
        match self.0.join("claimed").write(std::io::empty()) {
            Err(_) if self.has("claimed")? => Ok(false),
            made => made.map(|()| true),
        }
    }

    pub fn next_order(&self) -> Result<Option<Vec<u8>>> {
        let began = Instant::now();
        poll(|| match self.has_an_order()? {
            true => Ok(Some(Some(self.order().read_all()?))),
            false => Ok((began.elapsed() > LONGEST_IDLE || self.has("closed")?).then_some(None)),
        })
    }

    pub fn remove_the_order(&self) -> Result<()> {
        self.order().delete()
    }
}
