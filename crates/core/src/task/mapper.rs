//! `reduce-join-mapper`: sends each row to the reducer of its key.

use super::inputs::Inputs;
use super::{Environment, TaskFlags, TaskPlan, setup};
use crate::account::Account;
use crate::error::Result;
use crate::input::{Part, TableReader};
use crate::join::Sink;
use crate::plan::TableDef;
use crate::rows::{Delimiter, Format, LineBreaks, Writing};
use crate::shuffle::Sender;
use crate::shuffle::control::{End, ShufflePlan, Split, TableSeen};
use crate::side::{Side, Sides};
use crate::spec::Spec;
use crate::spec::names::Membership;

const EXAMPLES: &str = "\
Examples:
  reduce-join-mapper --right b.txt a.txt b.txt | sort | reduce-join-reducer

  hadoop jar hadoop-streaming.jar -files reduce-join-mapper,reduce-join-reducer -input /in -output /out \\
    -mapper 'reduce-join-mapper --right b.txt' -reducer reduce-join-reducer -numReduceTasks 3";

/// Tags each row with its key and its table, for reduce-join-reducer
///
/// The table is told by the file's name, from the arguments or from
/// mapreduce_map_input_file or map_input_file.
#[derive(Debug, clap::Parser)]
#[command(name = "reduce-join-mapper", version, after_help = EXAMPLES)]
pub struct Flags {
    /// The table that the input belongs to, whatever its name
    #[arg(long)]
    side: Option<Side>,

    #[command(flatten)]
    task: TaskFlags,
}

impl Flags {
    pub fn run(self, job: &Environment, sink: &dyn Sink) -> Result<Account> {
        let task_plan = self.task.task_plan()?;
        run_on(Inputs::find_tables(job, &self.task.files)?, self.side, task_plan, job, sink)
    }
}

fn run_on(
    inputs: Inputs,
    side: Option<Side>,
    mut task_plan: TaskPlan,
    job: &Environment,
    sink: &dyn Sink,
) -> Result<Account> {
    let splits: Vec<_> = inputs.inputs.iter().map(|input| input.split.clone()).collect();
    let classify = || {
        let inputs = inputs.classify(&task_plan, side)?;
        if inputs.iter().any(|(_, membership)| membership.sides.len() == 2) {
            task_plan.spec.make_self_join()?;
        }
        Ok(inputs.into_iter().map(|(input, membership)| (input.part, membership)).collect())
    };
    match classify() {
        Ok(parts) => send(parts, splits, &task_plan, job, sink),
        // A start without an end fails the reducer too, in a pipe that overlooks our exit code.
        Err(error) => start(&splits, &task_plan, job, sink).and(Err(error)),
    }
}

fn start<'a>(
    splits: &[Split],
    task_plan: &'a TaskPlan,
    job: &Environment,
    sink: &'a dyn Sink,
) -> Result<Sender<'a>> {
    setup::check_job(job)?;
    let (framing, reducers) = (setup::check_shuffle(job)?, job.reducers().unwrap_or(1));
    Sender::start(framing, &task_plan.routing, task_plan.held, reducers, splits, sink)
}

/// `splits` identify this mapper's input to the reducers.
pub fn send(
    mut parts: Vec<(Part, Membership)>,
    splits: Vec<Split>,
    task_plan: &TaskPlan,
    job: &Environment,
    sink: &dyn Sink,
) -> Result<Account> {
    let TaskPlan { spec, held, roots, .. } = task_plan;
    let mut sender = [start(&splits, task_plan, job, sink)?];
    let shuffle_plan = ShufflePlan {
        spec: spec.clone(),
        held: *held,
        mappers: job.number("mapreduce.job.maps"),
        planned: roots.is_some(),
    };
    let mut names: Vec<_> = parts.iter().flat_map(|(_, membership)| membership.names.clone()).collect();
    names.sort();
    names.dedup();
    let mut end = End { splits, shuffle_plan, names, tables: Sides::default(), rows: Sides::default() };
    let mut account = Account::default();
    while let Some(sides) = parts.first().map(|(_, membership)| membership.sides.clone()) {
        let of_table =
            parts.extract_if(.., |(_, membership)| membership.sides == sides).map(|(part, _)| part).collect();
        let table = TableReader::open(of_table, TableDef::of(spec, sides[0]))?;
        let format = piece_format(spec, sides[0], table.format());
        sides.iter().for_each(|&side| {
            end.tables[side] = Some(TableSeen { file_schema: table.file_schema().cloned(), format })
        });
        let scans =
            Sides::try_new(|side| if sides.contains(&side) { table.bind(spec, side) } else { Ok(None) })?;
        let pieces = Sides::new(|side| scans[side].as_ref().map_or(0, |scan| scan.projection.pieces.len()));
        let scans: Vec<_> = sides.iter().filter_map(|&side| Some((side, scans[side].as_ref()?))).collect();
        let writing = Writing { format, line_breaks: LineBreaks::Forbidden };
        account.add(table.read(&scans, writing, &mut sender, |sender, side, block| {
            sender.send(side, block, pieces[side])
        })?);
    }
    if !job.is_hadoop() && !spec.as_is {
        account.refuse_all_skipped()?;
    }
    let [sender] = sender;
    account.add(sender.finish(end)?);
    Ok(account)
}

/// The output's format, as far as a mapper can know it. That follows the left table's, which a mapper of the
/// right one may be unable to tell. It then keeps its own, which holds any of its
/// values, and the reducer converts.
fn piece_format(spec: &Spec, side: Side, own: Format) -> Format {
    let left = &spec.tables.left;
    let left_name = left.paths.first().map_or("", String::as_str);
    let is_known = spec.output_delimiter.or(left.delimiter).or(Delimiter::of_file(left_name)).is_some();
    spec.output_format(if side == Side::Right && is_known { left.format_of(left_name) } else { own })
}
