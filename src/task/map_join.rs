//! `map-join-mapper`: holds the table that was shipped to it, and joins the streamed rows to it in order.

use std::collections::BTreeSet;

use super::inputs::{Input, Inputs};
use super::{Briefing, Environment, TaskFlags, setup};
use crate::account::{Account, Tally};
use crate::error::{Result, bail};
use crate::hash_join::HashJoin;
use crate::input::{Part, Reading, TableReader};
use crate::join::{Budget, Sink};
use crate::rows::LineBreaks;
use crate::side::{Side, Sides};
use crate::spec::Spec;
use crate::spec::names::{Name, Uri, overlap};
use crate::storage::{DataFile, current_directory, identities, list_table, local};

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
        let briefing = self.task.briefing()?;
        run_on(Inputs::find(job, &self.task.files)?, briefing, job, sink)
    }
}

pub fn run_on(inputs: Inputs, mut briefing: Briefing, job: &Environment, sink: &dyn Sink) -> Result<Account> {
    let given = inputs.given.len();
    let mut inputs: Vec<Input> =
        inputs.classify(&mut briefing, Some(Side::Left))?.into_iter().map(|(input, _)| input).collect();
    if briefing.roots.is_some() {
        return join_as_planned(inputs.into_iter().map(|input| input.part).collect(), &briefing, job, sink);
    }
    let spec = &mut briefing.spec;
    if job.is_hadoop() && (spec.how.preserves(Side::Right) || spec.unique == Some(Side::Left)) {
        bail!(
            Setup,
            "--how right, --how full and --unique left need every left row, and a mapper sees one split; swap the tables, or join reduce-side"
        );
    }
    let right = right_table(spec, job)?;
    if is_self_join(&inputs, given, &right, spec, job)? {
        spec.make_self_join()?;
    }
    // The name of the left table tells the format of standard input.
    if let ([Input { part, uri: None, .. }], [name]) = (&mut inputs[..], &spec.tables.left.paths[..]) {
        part.origin.file.clone_from(name);
    }
    let left = inputs.into_iter().map(|input| input.part).collect();
    join(
        Sides { left, right: right.iter().map(|file| file.part(LineBreaks::Quoted)).collect() },
        &briefing,
        job,
        sink,
    )
}

pub fn join_as_planned(
    streamed: Vec<Part>,
    briefing: &Briefing,
    job: &Environment,
    sink: &dyn Sink,
) -> Result<Account> {
    let mut held = Vec::new();
    for link in &briefing.shipped {
        held.extend(list_table(&local(link))?.iter().map(|file| file.part(LineBreaks::Quoted)));
    }
    join(Sides::with(briefing.held, held, streamed), briefing, job, sink)
}

fn join(
    parts: Sides<Vec<Part>>,
    Briefing { spec, held, .. }: &Briefing,
    job: &Environment,
    sink: &dyn Sink,
) -> Result<Account> {
    setup::check_failures(job)?;
    setup::check_map_only(job)?;
    let open = |parts, side| TableReader::open(parts, Reading::new(spec, side));
    let tables = Sides { left: open(parts.left, Side::Left)?, right: open(parts.right, Side::Right)? };
    let mut join = HashJoin::new(spec, tables, *held, LineBreaks::Forbidden)?;
    join.plan.tracks_held = spec.how.preserves(*held);
    setup::check_output(job, "map", &join.plan.layout)?;
    let budget = Budget { bytes: spec.memory.unwrap_or_else(|| job.default_memory()), may_spill: false };
    let mut account = join.run(budget, 1, sink)?;
    // Every task reads the whole held table, and none knows what the others matched.
    account.uncounted = Some(*held);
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
                "--right {path}: a task reads local files only; ship it with -files, and give its last name here"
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

/// Fails if the tables overlap without being the same.
fn is_self_join(
    left: &[Input],
    inputs: usize,
    right: &[DataFile],
    spec: &Spec,
    job: &Environment,
) -> Result<bool> {
    if let [input @ Input { uri: Some(file), .. }] = left
        && job.is_hadoop()
    {
        // A shipped table is a copy, so only its name can tell.
        let depth = |path: &String| {
            Name::new(path, &current_directory())
                .depth_in(&Uri::parse(file), input.holder_depth().unwrap_or(0))
        };
        return match spec.tables.right.paths.iter().find_map(depth) {
            None => Ok(false),
            depth if depth == input.holder_depth() && inputs == 1 => Ok(true),
            Some(_) => bail!(
                Usage,
                "{}; if only the names are alike, ship it as -files PATH#other-name",
                overlap(file)
            ),
        };
    }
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
