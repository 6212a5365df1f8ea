//! One attempt at a stage: its files are dealt out, its plan is shipped, and its output is held against its reports.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;

use mrjoin_core::error::{Error, Result, bail, error};
use mrjoin_core::files::{DataFile, Location, Status};
use mrjoin_stages::{Finished, Input, Report, Role, Stage};
use mrjoin_storage::spread::blocks_of;
use mrjoin_storage::{Spread, private_folder};

use super::sizing::{JobSize, Sizing};
use super::task::{PLAN, REPORTS, StagePlan};
use crate::submit::client_log::ClientLog;
use crate::submit::command::Streaming;
use crate::submit::deal::{Card, Share, Slice, deal};
use crate::submit::executable::{self, MRJOIN};
use crate::submit::flags::JobFlags;
use crate::submit::launch::{ERRORS, Launch, Launcher};
use crate::submit::staging::needs_upload;
use crate::submit::step::Step;
use crate::submit::{pace, task_list};

/// The copies of a statement's local files, by the names of those.
#[derive(Default)]
pub struct Uploads(HashMap<String, DataFile>);

impl Uploads {
    fn copy_of(&mut self, file: &DataFile, folder: &Location) -> Result<DataFile> {
        if let Some(copy) = self.0.get(&file.location.to_string()) {
            return Ok(copy.clone());
        }
        let location = folder.join(&format!(
            "upload-{:06}{}",
            self.0.len(),
            file.codec().map_or("", |codec| codec.suffix())
        ));
        location.write(file.open()?)?;
        let copy = DataFile { location, status: Status { modified: 0, ..file.status }, nesting: 0 };
        file.check_unchanged().map(|()| self.0.entry(file.location.to_string()).or_insert(copy).clone())
    }

    pub fn in_users_names(&self, error: Error) -> Error {
        let message = self
            .0
            .iter()
            .fold(error.message, |message, (name, copy)| message.replace(&copy.location.uri(), name));
        Error { message, ..error }
    }
}

pub struct Attempt<'a> {
    stage: &'a Stage,
    launcher: &'a Launcher,
    /// For what only this attempt needs.
    scratch: Location,
    shares: Vec<Share<Role>>,
    held: Vec<Slice<Role>>,
    /// Further entries of `-files`.
    shipped: BTreeMap<String, String>,
    pub size: JobSize,
    pub has_cut_quoted_text: bool,
}

impl<'a> Attempt<'a> {
    pub fn new(
        stage: &'a Stage,
        sizing: &Sizing,
        spread: Spread,
        cuts_quoted_text: bool,
        uploads: &mut Uploads,
        launcher: &'a Launcher,
        scratch: Location,
    ) -> Result<Attempt<'a>> {
        let is_local_mode = launcher.config.is_local_mode();
        let mut slice = |Input { file, role, .. }: &Input| {
            let copy = needs_upload(&file.location, is_local_mode)
                .then(|| uploads.copy_of(file, &scratch.parent()))
                .transpose()?;
            Ok(Slice::whole(copy.as_ref().unwrap_or(file), role.clone()))
        };
        let (streamed, mut held) = (
            stage.streamed.iter().map(&mut slice).collect::<Result<Vec<_>>>()?,
            stage.held.iter().map(&mut slice).collect::<Result<Vec<_>>>()?,
        );
        let is_quoted =
            |input: &Input| stage.format_of(input).is_some_and(|format| format.quotes || format.escapes);
        let (shares, mut shipped) = (
            shares(stage, streamed, spread, |input| cuts_quoted_text || !is_quoted(input))?,
            BTreeMap::new(),
        );
        let is_cut = |slice: &Slice<Role>| slice.range.start > 0;
        let has_cut_quoted_text = cuts_quoted_text
            && stage.streamed.iter().any(is_quoted)
            && shares.iter().flat_map(|share| &share.slices).any(is_cut);
        // YARN fetches what is shipped once for each node, where each task would fetch it from the same three.
        let is_shipped = !is_local_mode && shares.len() > 2;
        for (Input { file, .. }, slice) in stage.held.iter().zip(&mut held).filter(|(input, _)| {
            is_shipped && matches!(input.role, Role::Exchanged { is_broadcast: true, .. })
        }) {
            let folder = file.location.parent();
            if let Some(entry) = launcher.in_place(&folder) {
                slice.uri = format!("{}/{}", folder.name(), file.location.name());
                shipped.insert(entry, folder.name().into());
            }
        }
        Ok(Attempt {
            stage,
            launcher,
            scratch,
            size: sizing.of(stage, shares.len() as u64),
            shares,
            held,
            shipped,
            has_cut_quoted_text,
        })
    }

    /// The job makes `folder`.
    pub fn run(self, flags: &JobFlags, folder: Location, log: &mut ClientLog) -> Result<Finished> {
        let Attempt { stage, launcher, scratch, shares, held, shipped, size, .. } = self;
        let (shape, mappers) = (&size.shape, shares.len());
        let plan = StagePlan {
            config: launcher.config.for_hdfs_client(),
            held,
            mappers,
            threads: shape.cores as usize,
            budget: size.budget,
            errors: scratch.join(ERRORS).uri(),
        };
        let (private, _cleanup) = private_folder()?;
        private.join(PLAN).write(
            serde_json::to_vec(&plan)
                .expect("plans serialise")
                .as_slice()
                .chain(&b"\n"[..])
                .chain(&stage.program[..]),
        )?;
        let (listing, list) = task_list::steps(shares, pace::padding(shape.mappers), &scratch);
        let mut steps = vec![
            Step::MakeFolder(scratch.join(ERRORS)),
            Step::Fetch { from: private.join(PLAN), to: PLAN.into() },
        ];
        steps.extend(listing);
        let mut files = Vec::from_iter(executable::entry(MRJOIN, flags, Some(launcher), &mut steps)?);
        files.extend((!launcher.config.is_local_mode()).then(|| PLAN.into()));
        files.extend(shipped.iter().map(|(entry, link)| format!("{entry}#{link}")));
        let streaming = Streaming {
            name: format!("mrjoin stage {}", stage.number),
            shape,
            commands: vec![format!("{MRJOIN} stage")],
            files,
            inputs: &[list.uri()],
            output: &folder,
        };
        let arguments = &streaming.arguments(&launcher.jar, flags, &launcher.config)?;
        let title = Some(format!("stage {}, with {size}: {}", stage.number, stage.summary));
        let ended = launcher.run(Launch { steps: &steps, arguments, shape, title, scratch: &scratch }, log);
        // Hadoop's client also fails if it cannot ask the history server about a job that was committed.
        if ended.is_err() && !folder.join("_SUCCESS").status().is_ok_and(|marker| marker.is_some()) {
            ended?;
        }
        let reports = reports_in(&folder, mappers)?;
        Ok(Finished { folder, reports })
    }
}

/// `slices` are the stage's streamed files, whole.
fn shares(
    stage: &Stage,
    slices: Vec<Slice<Role>>,
    spread: Spread,
    may_cut: impl Fn(&Input) -> bool,
) -> Result<Vec<Share<Role>>> {
    if slices.is_empty() {
        return Ok((0..stage.mappers).map(|_| Share { host: String::new(), slices: Vec::new() }).collect());
    } else if stage.mappers == 1 {
        return Ok(vec![Share { host: String::new(), slices }]);
    }
    let task_bytes = slices.iter().map(Slice::bytes).sum::<u64>().div_ceil(stage.mappers).max(1);
    let files = Vec::from_iter(stage.streamed.iter().map(|input| &input.file).filter(|_| spread.hosts > 1));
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
        shares.resize_with(shares.len().max(stage.mappers as usize), || Share {
            host: String::new(),
            slices: Vec::new(),
        });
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
    let read = |task: usize| {
        let file = folder.join(&format!("{REPORTS}/{task}"));
        let report = file.read_all().ok().and_then(|json| serde_json::from_slice::<Report>(&json).ok());
        report.ok_or_else(|| {
            error!(Job, "the job ended, but {file} is missing or damaged, so its output cannot be checked")
        })
    };
    let (reports, mut told) =
        ((0..tasks).map(read).collect::<Result<Vec<_>>>()?, BTreeMap::<_, BTreeMap<_, _>>::new());
    for (file, bytes) in
        reports.iter().flat_map(|report| &report.files).map(|file| (folder.join(&file.path), file.bytes))
    {
        told.entry(file.parent().path).or_default().insert(file.name().to_owned(), bytes);
    }
    for (path, files) in told {
        let there = folder.at(&path).list()?.into_iter().filter(|(name, _)| !name.starts_with(['_', '.']));
        if there.map(|(name, status)| (name, status.size)).collect::<BTreeMap<_, _>>() != files {
            bail!(Job, "{path} does not hold just the {} files that the tasks wrote", files.len());
        }
    }
    Ok(reports)
}
