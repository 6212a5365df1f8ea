//! One stage's way to its end: its files are dealt out, a job gets its plan, and its output is held against its reports.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};

use mrjoin_core::error::{Result, bail, error};
use mrjoin_core::files::{DataFile, Location};
use mrjoin_core::parallel::{self, lock};
use mrjoin_core::text::count;
use mrjoin_stages::{Finished, Input, Report, Role, Stage};
use mrjoin_storage::private_folder;
use mrjoin_storage::spread::blocks_of;
use serde_json::{Value, json};

use super::shared::SharedJob;
use super::sizing::{JobSize, Sizing};
use super::task::{PLAN, REPORTS, StagePlan};
use crate::submit::client_log::ClientLog;
use crate::submit::deal::{Card, Share, Slice, deal};
use crate::submit::executable::MRJOIN;
use crate::submit::flags::JobFlags;
use crate::submit::job::{Job, Staging};
use crate::submit::launch::{ERRORS, Launcher, needs_upload, read_errors};
use crate::submit::retry::{Attempt, Shortcut, until_it_works};
use crate::submit::shape::{Containers, IN_MASTER};
use crate::submit::step::Step;

pub struct Work {
    pub stage: Stage,
    pub flags: JobFlags,
    pub memory: Option<u64>,
    /// The query's.
    pub scratch: Location,
    /// That of the folder which the stage makes.
    pub parent: Location,
    pub plans: Arc<Mutex<Vec<Value>>>,
}

/// The files of one attempt.
struct Deal {
    staging: Staging,
    shares: Vec<Share<Role>>,
    held: Vec<Slice<Role>>,
    /// For what only this attempt needs.
    scratch: Location,
    folder: Location,
}

/// What the report says of a stage.
pub fn plan_of(stage: &Stage, size: &JobSize) -> Value {
    json!({
        "stage": stage.number,
        "steps": stage.steps,
        "plan_bytes": stage.program.len(),
        "fetches": stage.fetches,
        "job": size.shape,
    })
}

impl Work {
    /// With `shared`, which may have to be started, it first tries that job.
    pub fn run(&self, launcher: &Launcher, mut shared: Option<&mut Option<SharedJob>>) -> Result<Finished> {
        let sizing = Sizing {
            containers: Containers { flags: &self.flags, config: &launcher.config },
            memory: self.memory,
        };
        until_it_works(&self.scratch, |attempt| {
            let deal = self.deal(attempt, launcher)?;
            let (folder, tasks) = (deal.folder.clone(), deal.shares.len());
            match &mut shared {
                Some(shared) if attempt.may_take(Shortcut::InMaster) => {
                    attempt.note(Shortcut::InMaster, self.flags.property(IN_MASTER).is_none());
                    // None of these needs a local folder. They come first, or an upload might outlast the job's patience.
                    deal.staging.steps.iter().try_for_each(|step| step.carry_out(Path::new("")))?;
                    let size = sizing.of_the_shared_job(&self.stage);
                    shared.take_if(|job| !job.suits(&size, &self.flags));
                    let job =
                        shared.take().map_or_else(|| SharedJob::start(size, launcher, &self.flags), Ok)?;
                    self.in_the_shared_job(deal, shared.insert(job), launcher, &mut attempt.log)?;
                }
                shared => {
                    shared.iter_mut().for_each(|shared| drop(shared.take()));
                    let size = sizing.of_its_own_job(&self.stage, tasks as u64);
                    self.in_its_own_job(deal, size, launcher, &mut attempt.log)?;
                }
            }
            let inputs = self.stage.streamed.iter().chain(&self.stage.held).map(|input| &input.file);
            let is_local_mode = launcher.config.is_local_mode();
            inputs
                .filter(|file| needs_upload(&file.location, is_local_mode))
                .try_for_each(DataFile::check_unchanged)?;
            Ok(Finished { reports: reports_in(&folder, tasks)?, folder })
        })
    }

    fn deal(&self, attempt: &mut Attempt, launcher: &Launcher) -> Result<Deal> {
        let (stage, name) = (&self.stage, format!("stage-{}-{}", self.stage.number, attempt.number()));
        let (scratch, folder) = (self.scratch.join(&format!("{name}-plan")), self.parent.join(&name));
        let mut staging =
            Staging { steps: vec![Step::MakeFolder(scratch.join(ERRORS))], ..Staging::default() };
        let mut numbers = HashMap::new();
        let mut slice = |Input { file, role, .. }: &Input| {
            if !needs_upload(&file.location, launcher.config.is_local_mode()) {
                return Slice::whole(file, role.clone());
            }
            let next = numbers.len();
            let number = *numbers.entry(file.location.path.clone()).or_insert(next);
            let name = format!("upload-{number:06}{}", file.codec().map_or("", |codec| codec.suffix()));
            Slice::whole(&staging.upload(file, scratch.join(&name), 0), role.clone())
        };
        let (streamed, held) =
            (stage.streamed.iter().map(&mut slice).collect(), stage.held.iter().map(slice).collect());
        let is_quoted =
            |input: &Input| stage.format_of(input).is_some_and(|format| format.quotes || format.escapes);
        let may_cut_quoted = attempt.may_take(Shortcut::CutQuotedText);
        attempt.note(
            Shortcut::CutQuotedText,
            may_cut_quoted && stage.mappers > 1 && stage.streamed.iter().any(is_quoted),
        );
        let shares = shares(stage, streamed, |input| may_cut_quoted || !is_quoted(input))?;
        Ok(Deal { staging, shares, held, scratch, folder })
    }

    fn plan(&self, deal: &Deal, size: &JobSize, launcher: &Launcher) -> StagePlan {
        lock(&self.plans).push(plan_of(&self.stage, size));
        StagePlan {
            config: launcher.config.for_hdfs_client(),
            held: deal.held.clone(),
            mappers: deal.shares.len(),
            threads: size.shape.cores as usize,
            budget: size.budget,
            errors: deal.scratch.join(ERRORS).uri(),
            shares: Vec::new(),
            folder: deal.folder.uri(),
        }
    }

    fn in_the_shared_job(
        &self,
        deal: Deal,
        job: &mut SharedJob,
        launcher: &Launcher,
        log: &mut ClientLog,
    ) -> Result<()> {
        let mut plan = self.plan(&deal, &job.size, launcher);
        let Deal { staging, shares, scratch, .. } = deal;
        let Stage { number, summary, program, .. } = &self.stage;
        log::info!("stage {number}, with {} in the shared job: {summary}", count(shares.len(), "task"));
        plan.shares = shares.into_iter().map(|share| share.slices).collect();
        job.carry_out(&plan.encode(program), log)?;
        read_errors(&scratch, log)?;
        if log.knows_the_cause() { Err(staging.in_users_names(log.failure())) } else { Ok(()) }
    }

    fn in_its_own_job(
        &self,
        mut deal: Deal,
        size: JobSize,
        launcher: &Launcher,
        log: &mut ClientLog,
    ) -> Result<()> {
        let (stage, is_local_mode) = (&self.stage, launcher.config.is_local_mode());
        if !is_local_mode && deal.shares.len() > 2 {
            self.ship_broadcasts(&mut deal, launcher);
        }
        let (private, _cleanup) = private_folder()?;
        private.join(PLAN).write(&self.plan(&deal, &size, launcher).encode(&stage.program)[..])?;
        let Deal { mut staging, shares, scratch, folder, .. } = deal;
        staging.steps.push(Step::Fetch { from: private.join(PLAN), to: PLAN.into() });
        staging.shipped.extend((!is_local_mode).then(|| (PLAN.into(), PLAN.into())));
        staging.list_tasks(shares, size.shape.mappers, &scratch);
        let job = Job {
            name: format!("mrjoin stage {}", stage.number),
            title: Some(format!("stage {}, with {size}: {}", stage.number, stage.summary)),
            shape: size.shape,
            commands: vec![format!("{MRJOIN} stage")],
            staging,
            scratch,
            output: folder.clone(),
        };
        // Hadoop's client also fails if it cannot ask the history server about a job that was committed.
        match job.run(launcher, &self.flags, log) {
            Err(_) if folder.join("_SUCCESS").status().is_ok_and(|marker| marker.is_some()) => Ok(()),
            ended => ended,
        }
    }

    /// YARN fetches what is shipped once for each node, where each task would fetch it from the same three.
    fn ship_broadcasts(&self, deal: &mut Deal, launcher: &Launcher) {
        for (Input { file, role, .. }, slice) in self.stage.held.iter().zip(&mut deal.held) {
            let folder = file.location.parent();
            if let (Role::Exchanged { is_broadcast: true, .. }, Some(entry)) =
                (role, launcher.in_place(&folder))
            {
                slice.uri = format!("{}/{}", folder.name(), file.location.name());
                let link = (entry, folder.name().to_owned());
                deal.staging.shipped.extend((!deal.staging.shipped.contains(&link)).then_some(link));
            }
        }
    }
}

/// `slices` are the stage's streamed files, whole.
fn shares(
    stage: &Stage,
    slices: Vec<Slice<Role>>,
    may_cut: impl Fn(&Input) -> bool,
) -> Result<Vec<Share<Role>>> {
    if slices.is_empty() {
        return Ok((0..stage.mappers).map(|_| Share::empty()).collect());
    } else if stage.mappers == 1 {
        return Ok(vec![Share { host: String::new(), slices }]);
    }
    let task_bytes = slices.iter().map(Slice::bytes).sum::<u64>().div_ceil(stage.mappers).max(1);
    let files = Vec::from_iter(
        stage.streamed.iter().map(|input| &input.file).filter(|_| stage.limits.spread.hosts > 1),
    );
    let (mut blocks, mut wide) = (blocks_of(&files)?.into_iter(), HashMap::new());
    let mut cards = Vec::new();
    for (input, slice) in stage.streamed.iter().zip(slices) {
        // Among very many files a table's first stands for all. Another that is UTF-16 is refused by its first task.
        let sample = if stage.streamed.len() > 1000 {
            input.file.root().path
        } else {
            input.file.location.path.clone()
        };
        let mut is_utf16 = || *wide.entry(sample.clone()).or_insert_with(|| starts_as_utf16(&input.file));
        let may_cut =
            stage.may_cut(input) && may_cut(input) && (stage.format_of(input).is_none() || !is_utf16());
        cards.push(Card { slice, may_cut, blocks: blocks.next().unwrap_or_default() });
    }
    let mut shares = deal(cards, task_bytes);
    // Tasks also take their shares of earlier stages' rows.
    if stage.held.iter().any(|input| matches!(input.role, Role::Exchanged { is_broadcast: false, .. })) {
        shares.resize_with(shares.len().max(stage.mappers as usize), Share::empty);
    }
    Ok(shares)
}

fn starts_as_utf16(file: &DataFile) -> bool {
    let mut start = [0; 2];
    file.location.open(0, 2).is_ok_and(|mut bytes| bytes.read_exact(&mut start).is_ok())
        && matches!(start, [0xFF, 0xFE] | [0xFE, 0xFF])
}

/// Each task's, if the folder holds just the files that they name.
fn reports_in(folder: &Location, tasks: usize) -> Result<Vec<Report>> {
    let read = |task: &usize| {
        let file = folder.join(&format!("{REPORTS}/{task}"));
        let report = file.read_all().ok().and_then(|json| serde_json::from_slice::<Report>(&json).ok());
        report.ok_or_else(|| {
            error!(Job, "the job ended, but {file} is missing or damaged, so its output cannot be checked")
        })
    };
    let reports = parallel::try_map(folder.calls_at_a_time(), &Vec::from_iter(0..tasks), read)?;
    let mut told = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (file, bytes) in
        reports.iter().flat_map(|report| &report.files).map(|file| (folder.join(&file.path), file.bytes))
    {
        told.entry(file.parent().path).or_default().insert(file.name().to_owned(), bytes);
    }
    parallel::try_for_each(folder.calls_at_a_time(), told.into_iter(), |(path, files)| {
        let there = folder.at(&path).list()?.into_iter().filter(|(name, _)| !name.starts_with(['_', '.']));
        if there.map(|(name, status)| (name, status.size)).collect::<BTreeMap<_, _>>() != files {
            bail!(Job, "{path} does not hold just the {} files that the tasks wrote", files.len());
        }
        Ok(())
    })?;
    Ok(reports)
}
