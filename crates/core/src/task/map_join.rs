//! `map-join-mapper`: holds the table that was shipped to it, and joins the streamed rows to it in order.

use std::collections::BTreeSet;

use super::inputs::{Input, Inputs};
use super::{Environment, Shipped, TaskFlags, TaskPlan, setup};
use crate::account::{Account, Tally};
use crate::error::{Result, bail};
use crate::files::{DataFile, current_directory, identities, list_table, local, stdin_is_a_device};
use crate::hash_join;
use crate::input::{Part, TableReader};
use crate::join::{Budget, Sink};
use crate::plan::{Counting, TableDef};
use crate::rows::LineBreaks;
use crate::side::{Side, Sides};
use crate::spec::Spec;
use crate::spec::names::{Uri, overlap};
use crate::text::list;

const EXAMPLES: &str = "\
Examples:
  cat orders.txt | map-join-mapper --right pdts.txt --on 2=1 --how left --fill null

  hadoop jar hadoop-streaming.jar -files map-join-mapper,pdts.txt -input /orders -output /out \\
    -mapper 'map-join-mapper --right pdts.txt --on 2=1' -numReduceTasks 0";

/// Joins the rows of the input, which is the left table, to a right table that it holds in memory
#[derive(Debug, clap::Parser)]
#[command(name = "map-join-mapper", version, after_help = EXAMPLES)]
pub struct Flags {
    #[command(flatten)]
    task: TaskFlags,
}

impl Flags {
    pub fn run(self, job: &Environment, sink: &dyn Sink) -> Result<Account> {
        let task_plan = self.task.task_plan()?;
        let left = task_plan.spec.tables.left.paths.clone();
        let is_unclear = self.task.files.is_empty() && !job.is_hadoop() && job.input_file().is_none();
        // Nothing is piped in, so --left can only mean the files themselves.
        let files = if is_unclear && stdin_is_a_device() { &left } else { &self.task.files };
        let checks_skips = !job.is_hadoop() && !task_plan.spec.as_is;
        let account = run_on(Inputs::find(job, files)?, task_plan, job, sink)?;
        let has_bytes = |path: &&String| {
            list_table(&local(*path)).is_ok_and(|files| files.iter().any(|file| file.status.size > 0))
        };
        // The pipe may be a filter that let nothing through, or one that the caller merely inherited.
        if is_unclear
            && files.is_empty()
            && account.tables.left.read == 0
            && let Some(path) = left.iter().find(has_bytes)
        {
            bail!(
                Usage,
                "standard input is empty, but --left {path} is not; to read the file, give it as an argument, and to read standard input, give -"
            );
        }
        if checks_skips {
            account.refuse_all_skipped()?;
        }
        // Under Hadoop one split may well have no match, and the counters tell of all.
        if !job.is_hadoop() && account.tables.left.matched == 0 && account.tables.left.unmatched > 0 {
            log::warn!("no key matches ({}); mrjoin run can tell why", account.describe(Side::Left));
        }
        Ok(account)
    }
}

pub fn run_on(
    inputs: Inputs,
    mut task_plan: TaskPlan,
    job: &Environment,
    sink: &dyn Sink,
) -> Result<Account> {
    let given = inputs.given.len();
    let mut inputs: Vec<Input> =
        inputs.classify(&task_plan, Some(Side::Left))?.into_iter().map(|(input, _)| input).collect();
    if task_plan.roots.is_some() {
        return join_as_planned(inputs.into_iter().map(|input| input.part).collect(), &task_plan, job, sink);
    }
    let spec = &mut task_plan.spec;
    if job.is_hadoop() && (spec.how.preserves(Side::Right) || spec.unique == Some(Side::Left)) {
        bail!(
            Setup,
            "--how right, --how full and --unique left need every left row, and a mapper sees one split; \
             swap the tables, or join reduce-side"
        );
    }
    let right = right_table(spec, job)?;
    check_left(&inputs, spec)?;
    if job.is_hadoop() {
        check_shipped_name(&inputs[0], given, spec)?;
    } else if is_self_join(&inputs, &right, spec)? {
        spec.make_self_join()?;
    }
    // The name of the left table tells the format of standard input.
    if let ([Input { part, uri: None, .. }], [name]) = (&mut inputs[..], &spec.tables.left.paths[..]) {
        part.origin.file.clone_from(name);
    }
    let left = inputs.into_iter().map(|input| input.part).collect();
    join(Sides { left, right: whole_parts(&right) }, &task_plan, job, sink)
}

/// A shipped table is read whole, so its quotes may hold line breaks.
fn whole_parts(files: &[DataFile]) -> Vec<Part<'static>> {
    files.iter().map(|file| file.part(LineBreaks::Quoted)).collect()
}

pub fn join_as_planned(
    streamed: Vec<Part>,
    task_plan: &TaskPlan,
    job: &Environment,
    sink: &dyn Sink,
) -> Result<Account> {
    let Shipped { links, bytes, outer_partitions } = &task_plan.shipped;
    let mut held = Vec::new();
    for link in links {
        let files = list_table(&local(link))?.into_iter();
        held.extend(files.map(|file| DataFile { nesting: file.nesting - outer_partitions, ..file }));
    }
    let arrived: u64 = held.iter().map(|file| file.status.size).sum();
    if arrived != *bytes {
        bail!(
            Input,
            "the {} table had {bytes} bytes when the job was planned, but {arrived} were shipped",
            task_plan.held
        );
    }
    join(Sides::with(task_plan.held, whole_parts(&held), streamed), task_plan, job, sink)
}

fn join(
    parts: Sides<Vec<Part>>,
    TaskPlan { spec, held, .. }: &TaskPlan,
    job: &Environment,
    sink: &dyn Sink,
) -> Result<Account> {
    setup::check_job(job)?;
    setup::check_map_only(job)?;
    let open = |parts, side| TableReader::open(parts, TableDef::of(spec, side));
    let tables = Sides { left: open(parts.left, Side::Left)?, right: open(parts.right, Side::Right)? };
    let plan = hash_join::bind(spec, &tables, *held, Counting::Streamed, LineBreaks::Forbidden)?;
    setup::check_output(job, "map", &plan.layout)?;
    let budget = Budget { bytes: spec.memory.unwrap_or_else(|| job.default_memory()), may_spill: false };
    let mut account = hash_join::execute(&plan, tables, budget, 1, sink)?;
    // Every task reads the whole held table, and none knows what the others matched.
    account.uncounted[*held] = true;
    if job.partition() > 0 {
        account.tables[*held] = Tally::default();
    }
    Ok(account)
}

fn right_table(spec: &Spec, job: &Environment) -> Result<Vec<DataFile>> {
    let paths = &spec.tables.right.paths;
    if paths.is_empty() {
        bail!(Usage, "name the table to hold with --right");
    }
    let mut files = Vec::new();
    for path in paths {
        let uri = Uri::parse(path);
        if uri.scheme.is_some_and(|scheme| scheme != "file") {
            bail!(
                Usage,
                "--right {path}: a task reads local files only; \
                 ship it with -files, and give its last name here"
            );
        }
        let listed = list_table(&local(uri.path));
        let advice = if job.is_hadoop() { "--right, which -files must ship" } else { "--right" };
        let listed = listed.map_err(|error| error.at(advice))?;
        if listed.is_empty() {
            bail!(Input, "--right {path} holds no data files");
        }
        files.extend(listed);
    }
    identities(&files).map(|_| files)
}

/// No reducer follows to notice a file that is read twice, or that `--left` leaves out.
fn check_left(inputs: &[Input], spec: &Spec) -> Result<()> {
    let (paths, mut seen) = (&spec.tables.left.paths, BTreeSet::new());
    for input in inputs {
        let Some(file) = &input.uri else { continue };
        if !seen.insert(&input.split) || input.holders.len() > 1 {
            bail!(Usage, "{file} would be read twice; name each input once");
        } else if !paths.is_empty() && input.depth_of(paths, &current_directory()).is_none() {
            bail!(Usage, "{file} is an input, but not in --left {}", list(paths));
        }
    }
    Ok(())
}

/// A shipped table is a copy, so only its name can hint that it is an input too. As the only input it may be
/// a self-join or a namesake, which come to the same if both sides agree on a header.
fn check_shipped_name(input: &Input, given: usize, spec: &Spec) -> Result<()> {
    let (Some(file), Some(depth)) =
        (&input.uri, input.depth_of(&spec.tables.right.paths, &current_directory()))
    else {
        return Ok(());
    };
    let headers = Sides::new(|side| spec.tables[side].has_header(&input.part.origin.partition_names()));
    if Some(depth) != input.holder_depth() || given > 1 || headers.left != headers.right {
        bail!(
            Usage,
            "{file} seems to be in both tables. For a self-join, make it the only input, with --header \
             if it has one; if only the names are alike, ship the table as -files PATH#other-name"
        );
    }
    Ok(())
}

/// Fails if the tables overlap without being the same.
fn is_self_join(left: &[Input], right: &[DataFile], spec: &Spec) -> Result<bool> {
    let left: BTreeSet<_> = left
        .iter()
        .filter_map(|input| Some(local(Uri::parse(input.uri.as_ref()?).path).identity()))
        .collect();
    let right = identities(right)?;
    match left.intersection(&right).next() {
        Some(file) if left != right && spec.tables.left.paths != spec.tables.right.paths => {
            Err(overlap(file))
        }
        shared => Ok(shared.is_some()),
    }
}
