//! Runs queries, here or as jobs, into staged outputs, and commits each result that passes its checks.

use std::collections::BTreeMap;
use std::io::Write;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::{DataFile, FileType, Location, STANDARD_OUTPUT, Status};
use mrjoin_core::machine;
use mrjoin_core::parallel::lock;
use mrjoin_core::spec::Spec;
use mrjoin_sql::output::{Encoding, Opener, Partitions, Sink, check_partition_count};
use mrjoin_sql::{Options, OutputFormat, Query, QueryAccount, Session, Target};
use mrjoin_storage::{Mounts, StagedFolder};
use serde_json::json;

use super::{Request, verdict};
use crate::destination::{Destination, Part};
use crate::outcome::Outcome;
use crate::submit::Jobs;
use crate::terminal::is_read_by_a_person;

/// Each with the name of its partition, and its place.
type Staged = Vec<((String, Location), Destination)>;

pub struct Runner<'a> {
    request: &'a Request<'a>,
    spec: &'a Spec,
    pub session: Session,
    jobs: Option<Rc<Jobs>>,
}

/// What is about to be written into a target's folders.
struct Writing<'a> {
    target: &'a Target,
    part: Part,
    overwrite: bool,
    inputs: Vec<DataFile>,
}

impl<'a> Runner<'a> {
    pub fn new(request: &'a Request, spec: &'a Spec) -> Result<Runner<'a>> {
        let Request { common, output, threads, is_dry, job } = *request;
        let jobs = job.map(|flags| Jobs::new(flags, spec.memory).map(Rc::new)).transpose()?;
        let options = Options {
            spec: spec.clone(),
            tables: common.query.table.clone(),
            threads,
            memory: spec.memory.unwrap_or_else(|| machine::memory() / 2),
            counts_matches: common.report.min_matched.is_some_and(|share| share > 0.0),
            format: match () {
                _ if common.writes_parquet(output) => OutputFormat::Parquet,
                _ if is_read_by_a_person(output, spec) => OutputFormat::Terminal,
                _ => OutputFormat::Text,
            },
            folder: output
                .filter(|_| jobs.is_some() || !common.partition_by.is_empty())
                .map(|folder| (folder.into(), common.partition_by.clone())),
            metastore: common.query.metastore.clone(),
            cluster: jobs.clone().map(|jobs| jobs as _),
            is_dry,
        };
        let mounts = jobs.as_ref().map_or_else(Mounts::default, |jobs| Mounts::for_jobs(jobs.config.clone()));
        Ok(Runner { request, spec, session: Session::new(options, mounts), jobs })
    }

    pub fn carry_out(&mut self, mut query: Query, outcome: &mut Outcome) -> Result<()> {
        let (steps, jobs) = (query.steps.join("\n"), self.jobs.clone());
        outcome.plan = json!({"strategy": if jobs.is_some() { "submit" } else { "run" }, "steps": query.steps, "threads": self.request.threads});
        log::debug!("the plan:\n{steps}");
        let result = match (&jobs, query.explains) {
            (None, true) => writeln!(std::io::stdout(), "{steps}").context(Kind::Output, STANDARD_OUTPUT),
            (Some(jobs), true) => {
                query.run_stages(&**jobs, jobs.can_write(query.target.as_ref()), true).map(drop)
            }
            (_, false) => self.write(&mut query, outcome),
        };
        jobs.into_iter().for_each(|jobs| jobs.end(outcome));
        result
    }

    fn write(&mut self, query: &mut Query, outcome: &mut Outcome) -> Result<()> {
        let planned = query.account();
        verdict::check_ends(&planned, self.spec)?;
        let (inputs, header) = (inputs_of(planned), query.encoding.header(&query.heading)?);
        let Some(target) = query.target.clone() else {
            return self.write_one_file(query, &inputs, &header, outcome);
        };
        let codec = self.request.job.and_then(|flags| flags.compress);
        // Each of many partitions would otherwise have threads and buffers of its own.
        let threads = if target.dynamic.is_empty() { self.request.threads } else { 1 };
        let part =
            Part::of(&target.folder, matches!(query.encoding, Encoding::Parquet { .. }), codec, threads);
        let writing = Writing {
            target: &target,
            part,
            overwrite: self.request.common.overwrite || target.is_table(),
            inputs,
        };
        let (account, staged) = match &self.jobs {
            Some(jobs) => writing.by_jobs(query, jobs)?,
            None => writing.here(query)?,
        };
        let (written, destinations): (Vec<_>, Vec<_>) = staged.into_iter().unzip();
        self.jobs.iter().for_each(|jobs| jobs.tell(outcome));
        verdict::judge(outcome, &account, self.spec, written.first().map(|(_, place)| (place, &header[..])))?;
        if written.is_empty() {
            log::warn!(
                "there are no rows, so no partition of {} was replaced; --min-rows 1 makes that an error",
                target.folder
            );
        }
        for (done, destination) in destinations.into_iter().enumerate() {
            match destination.commit() {
                Err(error) if done > 0 => {
                    target.register(&written[..done])?;
                    return Err(error.at(format_args!(
                        "only {done} of {} partitions were replaced; run the statement again",
                        written.len()
                    )));
                }
                outcome => outcome?,
            }
        }
        target.register(&written)?;
        self.jobs.iter().for_each(|_| log::info!("the output is in {}", target.folder));
        Ok(())
    }

    /// To standard output, or where `-o` says.
    fn write_one_file(
        &mut self,
        query: &mut Query,
        inputs: &[DataFile],
        header: &[u8],
        outcome: &mut Outcome,
    ) -> Result<()> {
        let Request { common, output, threads, .. } = *self.request;
        let place = output.map(|path| self.session.locate(path)).transpose()?;
        let (destination, writer) = Destination::open(
            output.zip(place.as_ref()),
            common.overwrite,
            common.writes_parquet(output),
            threads,
            inputs,
        )?;
        if let Some(jobs) = &self.jobs {
            query.run_stages(&**jobs, false, false)?;
            jobs.tell(outcome);
        }
        let account =
            query.run(&query.encoding.sink(&query.heading, output.unwrap_or(STANDARD_OUTPUT), writer)?)?;
        verdict::judge(outcome, &account, self.spec, place.as_ref().map(|place| (place, header)))?;
        destination.commit()
    }
}

/// A table is an input as a whole, even if no file of it is needed.
fn inputs_of(planned: QueryAccount) -> Vec<DataFile> {
    let as_file = |location| DataFile {
        location,
        status: Status { file_type: FileType::Folder, size: 0, modified: 0 },
        nesting: 0,
    };
    planned
        .tables
        .into_iter()
        .flat_map(|table| table.files.into_iter().chain(table.root.map(as_file)))
        .collect()
}

impl Writing<'_> {
    fn here(self, query: &Query) -> Result<(QueryAccount, Staged)> {
        let (staged, target) = (Arc::new(Mutex::new(Staged::new())), self.target.clone());
        let (encoding, heading, opened) = (query.encoding.clone(), query.heading.clone(), staged.clone());
        let open: Opener = Box::new(move |name| {
            let place = target.place(name)?;
            let (destination, writer) =
                Destination::folder(&place, &self.part, self.overwrite, &self.inputs)?;
            let sink = encoding.sink(&heading, &place.to_string(), writer);
            lock(&opened).push(((name.into(), place), destination));
            sink
        });
        let dynamic = &self.target.dynamic;
        let sink: Arc<dyn Sink> =
            if dynamic.is_empty() { open("")? } else { Arc::new(Partitions::new(dynamic.clone(), open)) };
        // They are taken back first, so that after an error they are removed even if a thread still has the sink.
        let (account, staged) = (query.run(&sink), std::mem::take(&mut *lock(&staged)));
        Ok((account?, staged))
    }

    fn begin(&self, partition: &str) -> Result<(Location, StagedFolder)> {
        let place = self.target.place(partition)?;
        let mut staged = StagedFolder::plan(&place, self.overwrite, &self.inputs)?;
        staged.begin().map(|()| (place, staged))
    }

    fn by_jobs(self, query: &mut Query, jobs: &Jobs) -> Result<(QueryAccount, Staged)> {
        // A folder that may not be replaced shows now, and what tasks write in this one has its attributes.
        let mut only = self.target.dynamic.is_empty().then(|| self.begin("")).transpose()?;
        let Some(stage) = query.run_stages(jobs, jobs.can_write(Some(self.target)), false)? else {
            return self.here(query);
        };
        let finished = jobs.run_job(&stage, only.as_ref().map(|(_, staged)| &staged.scratch), &self.part)?;
        let (account, files) = (
            query.account_after(&stage, &finished)?,
            finished.reports.iter().flat_map(|report| &report.files),
        );
        let folders: BTreeMap<_, _> =
            files.map(|file| (&file.partition, finished.folder.join(&file.path).parent())).collect();
        check_partition_count(folders.len())?;
        let adopt = |(partition, folder): (&String, Location)| {
            let (place, staged) = only.take().map_or_else(|| self.begin(partition), Ok)?;
            staged.adopt(&folder).map(|()| ((partition.clone(), place), Destination::Folder(staged)))
        };
        Ok((account, folders.into_iter().map(adopt).collect::<Result<_>>()?))
    }
}
