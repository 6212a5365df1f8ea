//! `reduce-join-mapper`: sends each row to the reducer of its key.

use super::inputs::Inputs;
use super::{Briefing, Environment, TaskFlags, setup};
use crate::account::Account;
use crate::error::Result;
use crate::input::{Part, Reading, TableReader};
use crate::join::Sink;
use crate::plan::Projection;
use crate::rows::{Delimiter, Format, LineBreaks, Writing};
use crate::shuffle::Sender;
use crate::shuffle::control::{End, Split, TableSeen, Terms};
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
        let briefing = self.task.briefing()?;
        let mut inputs = Inputs::find(job, &self.task.files)?;
        // Two equal arguments are a self-join, whose table is read once.
        if matches!(&self.task.files[..], [left, right] if left == right) {
            inputs.inputs.truncate(inputs.inputs.len() / 2);
        }
        run_on(inputs, self.side, briefing, job, sink)
    }
}

fn run_on(
    inputs: Inputs,
    side: Option<Side>,
    mut briefing: Briefing,
    job: &Environment,
    sink: &dyn Sink,
) -> Result<Account> {
    let splits: Vec<_> = inputs.inputs.iter().map(|input| input.split.clone()).collect();
    let classify = || {
        let inputs = inputs.classify(&briefing, side)?;
        if inputs.iter().any(|(_, membership)| membership.sides.len() == 2) {
            briefing.spec.make_self_join()?;
        }
        Ok(inputs.into_iter().map(|(input, membership)| (input.part, membership)).collect())
    };
    match classify() {
        Ok(parts) => send(parts, splits, &briefing, job, sink),
        // A start without an end fails the reducer too, in a pipe that overlooks our exit code.
        Err(error) => start(&splits, &briefing, job, sink).and(Err(error)),
    }
}

fn start<'a>(
    splits: &[Split],
    briefing: &'a Briefing,
    job: &Environment,
    sink: &'a dyn Sink,
) -> Result<Sender<'a>> {
    setup::check_job(job)?;
    let (framing, reducers) = (setup::check_shuffle(job)?, job.reducers().unwrap_or(1));
    Sender::start(framing, &briefing.routing, briefing.held, reducers, splits, sink)
}

/// `splits` identify this mapper's input to the reducers.
pub fn send(
    mut parts: Vec<(Part, Membership)>,
    splits: Vec<Split>,
    briefing: &Briefing,
    job: &Environment,
    sink: &dyn Sink,
) -> Result<Account> {
    let Briefing { spec, held, roots, .. } = briefing;
    let mut sender = [start(&splits, briefing, job, sink)?];
    let terms = Terms {
        spec: spec.clone(),
        held: *held,
        mappers: job.number("mapreduce.job.maps"),
        planned: roots.is_some(),
    };
    let mut names: Vec<_> = parts.iter().flat_map(|(_, membership)| membership.names.clone()).collect();
    names.sort();
    names.dedup();
    let mut end = End { splits, terms, names, tables: Sides::default(), rows: Sides::default() };
    let mut account = Account::default();
    while let Some(sides) = parts.first().map(|(_, membership)| membership.sides.clone()) {
        let of_table =
            parts.extract_if(.., |(_, membership)| membership.sides == sides).map(|(part, _)| part).collect();
        let table = TableReader::open(of_table, Reading::new(spec, sides[0]))?;
        let format = piece_format(spec, sides[0], table.format());
        sides.iter().for_each(|&side| {
            end.tables[side] = Some(TableSeen { witness: table.witness().cloned(), format })
        });
        let mut pieces = Sides::default();
        for (&side, shape) in sides.iter().filter_map(|side| Some(side).zip(table.shape())) {
            pieces[side] = Projection::new(spec, side, shape)?.pieces.len();
        }
        let writing = Writing { format, line_breaks: LineBreaks::Forbidden };
        account.add(table.read(&sides, writing, &mut sender, |sender, side, block| {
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
