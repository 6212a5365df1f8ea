//! One job for all neighbouring stages that fit one task, of however many statements, so that only the first waits for
//! YARN.
//!
//! Its one mapper runs in the application master. What it writes counts only once the client has checked its reports,
//! so if it is lost, just the stage at hand is run again.

use std::time::{Duration, Instant};

use mrjoin_core::error::{Context, Error, Kind, Result, bail, error};
use mrjoin_core::files::{Access, Location};
use mrjoin_core::task::to_word;
use mrjoin_storage::interrupt::Cleanup;
use mrjoin_storage::private_folder_in;

use super::background::{Background, poll};
use super::mailbox::{LONGEST_IDLE, Mailbox};
use super::sizing::JobSize;
use super::task::Address;
use crate::submit::client_log::ClientLog;
use crate::submit::deal::Share;
use crate::submit::executable::MRJOIN;
use crate::submit::flags::JobFlags;
use crate::submit::job::{Job, Staging};
use crate::submit::launch::Launcher;

/// A job that is asked to end takes about a second.
const PATIENCE: Duration = Duration::from_secs(15);

pub struct SharedJob {
    /// It is gone once it has been seen to end.
    job: Option<Background<(Result<()>, ClientLog)>>,
    mailbox: Mailbox,
    _cleanup: Cleanup,
    pub size: JobSize,
    queue: Option<String>,
    orders: usize,
    /// Not before its first order, nor while it has one.
    idle_since: Option<Instant>,
}

/// Whoever could replace it could have any file read or written as this user.
fn folder_for_a_mailbox(launcher: &Launcher) -> Result<(Location, Cleanup)> {
    let parent = launcher.staging_folder()?;
    parent.fs.make_folders(&parent.path, Access::OwnerOnly).context(Kind::Output, &parent)?;
    if !parent.fs.is_ours_alone(&parent.path).context(Kind::Output, &parent)? {
        bail!(Output, "other users may write {parent}, so no job can take its stages from there");
    }
    private_folder_in(&parent)
}

impl SharedJob {
    pub fn start(size: JobSize, launcher: &Launcher, flags: &JobFlags) -> Result<SharedJob> {
        let (folder, cleanup) =
            folder_for_a_mailbox(launcher).map_err(|error| Error { kind: Kind::Storage, ..error })?;
        let address = Address { config: launcher.config.for_hdfs_client(), mailbox: folder.uri() };
        let mut staging = Staging::default();
        staging.list_tasks(vec![Share::<()>::empty()], 1, &folder);
        let job = Job {
            name: "mrjoin stages".into(),
            title: Some(format!("the stages that fit one task, with {size}")),
            shape: size.shape.clone(),
            commands: vec![format!("{MRJOIN} stage --orders {}", to_word(&address))],
            staging,
            scratch: folder.clone(),
            output: folder.join("output"),
        };
        let (queue, flags) = (flags.queue.clone(), flags.clone());
        let job = Background::start(launcher, move |launcher| {
            let mut log = ClientLog::default();
            (job.run(launcher, &flags, &mut log), log)
        });
        let (mailbox, idle_since) = (Mailbox(folder), None);
        Ok(SharedJob { job: Some(job), mailbox, _cleanup: cleanup, size, queue, orders: 0, idle_since })
    }

    /// Whether it can take a stage that would otherwise get a job of this size.
    pub fn suits(&self, size: &JobSize, flags: &JobFlags) -> bool {
        self.job.as_ref().is_some_and(|job| !job.has_ended())
            && self.idle_since.is_some_and(|since| since.elapsed() < LONGEST_IDLE * 3 / 4)
            && self.size.budget >= size.budget
            && self.size.shape.cores >= size.shape.cores
            && self.queue == flags.queue
    }

    /// Returns once the task has dealt with it, for better or worse.
    pub fn carry_out(&mut self, order: &[u8], log: &mut ClientLog) -> Result<()> {
        self.idle_since = None;
        self.orders += 1;
        self.mailbox.post(order, self.orders)?;
        let is_done = poll(|| {
            let has_ended = self.job.as_ref().is_none_or(Background::has_ended);
            Ok(if self.mailbox.has_an_order()? { has_ended.then_some(false) } else { Some(true) })
        })?;
        if is_done {
            (self.idle_since, log.progress) = (Some(Instant::now()), Some((100, 0)));
            return Ok(());
        }
        let (ended, its_log) = self.job.take().expect("it was running").join();
        *log = its_log;
        ended.and(Err(error!(Job, "{} ended before its work did", log.job.as_deref().unwrap_or("the job"))))
    }
}

impl Drop for SharedJob {
    /// One that cannot be asked to end, or does not, is killed.
    fn drop(&mut self) {
        if let Some(job) = self.job.take()
            && self.idle_since.is_some()
            && self.mailbox.close().is_ok()
        {
            let began = Instant::now();
            drop(poll(|| Ok((job.has_ended() || began.elapsed() > PATIENCE).then_some(()))));
        }
    }
}
