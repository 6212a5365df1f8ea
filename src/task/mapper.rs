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
/// The table is told by the file's name, from the arguments or from mapreduce_map_input_file or map_input_file.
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
        run_on(Inputs::find(job, &self.task.files)?, self.side, briefing, job, sink)
    }
}

pub fn run_on(
    inputs: Inputs,
    side: Option<Side>,
    mut briefing: Briefing,
    job: &Environment,
    sink: &dyn Sink,
) -> Result<Account> {
    let inputs = inputs.classify(&mut briefing, side)?;
    let splits = inputs.iter().map(|(input, _)| input.split.clone()).collect();
    send(
        inputs.into_iter().map(|(input, membership)| (input.part, membership)).collect(),
        splits,
        &briefing,
        job,
        sink,
    )
}

/// `splits` identify this mapper's input to the reducers.
pub fn send(
    mut parts: Vec<(Part, Membership)>,
    splits: Vec<Split>,
    briefing: &Briefing,
    job: &Environment,
    sink: &dyn Sink,
) -> Result<Account> {
    setup::check_failures(job)?;
    let Briefing { spec, held, routing, roots, .. } = briefing;
    let mut sender = [Sender::start(
        setup::check_shuffle(job)?,
        routing,
        *held,
        job.reducers().unwrap_or(1),
        &splits,
        sink,
    )?];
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
    let [sender] = sender;
    account.add(sender.finish(end)?);
    Ok(account)
}

/// The output's format, as far as a mapper can know it. That follows the left table's, which a mapper of the
/// right one may be unable to tell. It then keeps its own, which holds any of its values, and the reducer converts.
fn piece_format(spec: &Spec, side: Side, own: Format) -> Format {
    let left = &spec.tables.left;
    let left_name = left.paths.first().map_or("", String::as_str);
    let is_known = spec.output_delimiter.or(left.delimiter).or(Delimiter::of_file(left_name)).is_some();
    spec.output_format(if side == Side::Right && is_known { left.format_of(left_name) } else { own })
}
