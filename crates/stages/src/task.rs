//! One task's work on a stage.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use mrjoin_core::error::{Error, Result, error};
use mrjoin_core::files::Location;
use mrjoin_core::parallel::lock;
use mrjoin_engine::{Emit, Execution, KeptRows, KeyFilter, Order};
use mrjoin_formats::Split;
use mrjoin_planner::plan::Op;
use mrjoin_values::{Batch, column, keys};
use serde::Deserialize;

use crate::cuts;
use crate::exchange::{ExchangeReader, ExchangeWriter, Wanted};
use crate::program::{End, Program, Share, Source};
use crate::ranges::KeyRange;
use crate::routing::Router;
use crate::stage::{Input, Report, Role};

/// Streaming itself writes part-00000, and would replace a file of that name.
fn part_name(task: usize) -> String {
    format!("part-m-{task:05}")
}

pub struct Task {
    program: Program,
    execution: Execution,
    inputs: Vec<Input>,
    /// Its own, and how many there are.
    number: usize,
    tasks: usize,
}

impl Task {
    pub fn new(
        program: &[u8],
        inputs: Vec<Input>,
        (number, tasks): (usize, usize),
        threads: usize,
        memory: u64,
    ) -> Result<Task> {
        let mut json = serde_json::Deserializer::from_slice(program);
        json.disable_recursion_limit();
        let program = Program::deserialize(&mut json);
        let program = program.map_err(|cause| {
            error!(Usage, "the plan is damaged, or from another version of mrjoin: {cause}")
        })?;
        Ok(Task {
            execution: Execution::new(threads, memory, &program.dialect),
            program,
            inputs,
            number,
            tasks,
        })
    }

    /// Tells about how many of its inputs' bytes it has read.
    pub fn progress(&self) -> impl Fn() -> u64 + Send + use<> {
        let bytes = self.execution.progress.clone();
        move || bytes.load(Relaxed)
    }

    pub fn run(mut self, share: u64, folder: &Location) -> Result<Report> {
        let name = &part_name(self.number);
        self.supply()?;
        let Task { program: Program { plan, columns, end, needs, .. }, execution, .. } = &self;
        let rows = AtomicU64::new(0);
        let run = |emit: &Emit| {
            execution
                .run_for(plan, columns, &|worker, batch| {
                    rows.fetch_add(batch.rows as u64, Relaxed);
                    emit(worker, batch)
                })
                .map_err(|error| self.blame(error))
        };
        let mut sample = Vec::new();
        let files = match end {
            End::Parts(format) => {
                format.write(folder, name, execution.workers.0, execution.memory, &mut |sink| {
                    run(&|_, batch| sink.write(&batch))
                })?
            }
            End::Exchange(routing) => {
                let writer = ExchangeWriter::create(folder, name)?;
                let (number, tasks) = (self.number, self.tasks);
                sample =
                    Router { routing, columns, execution, writer: &writer, number, tasks }.route(&run)?;
                vec![writer.finish()?]
            }
        };
        let of_tables = self.inputs.iter().filter(|input| matches!(input.role, Role::Table { .. }));
        of_tables.into_iter().try_for_each(|input| input.file.check_unchanged())?;
        let mut figures = execution.figures();
        figures.tables.retain(|line, _| self.number == 0 || !needs.whole_scans.contains(line));
        for &(line, side) in needs.held_sides.iter().filter(|_| self.tasks > 1) {
            let join = figures.joins.entry(line).or_default();
            let read = if self.number == 0 { join.tables[side].read } else { 0 };
            (join.uncounted[side], join.tables[side]) =
                (true, mrjoin_core::account::Tally { read, ..Default::default() });
        }
        Ok(Report { share, files, rows: rows.into_inner(), sample, figures })
    }

    fn blame(&self, error: Error) -> Error {
        let format_of = |input: &Input| match input.role {
            Role::Table { layout, .. } => Some(self.program.layouts[layout].as_text()?.schema.format),
            Role::Exchanged { .. } => None,
        };
        cuts::blame(error, self.inputs.iter().filter_map(|input| Some((input, format_of(input)?))))
    }

    fn reader(&self, source: &Source) -> ExchangeReader {
        let all = self.inputs.iter().filter(
            |input| matches!(input.role, Role::Exchanged { source: own, .. } if own == source.number),
        );
        let is_ours =
            |(index, _): &(usize, _)| source.share != Share::Files || index % self.tasks == self.number;
        ExchangeReader {
            files: all.enumerate().filter(is_ours).map(|(_, input)| input.file.clone()).collect(),
            wanted: match &source.share {
                Share::All | Share::Files => Wanted::All,
                Share::Partition => Wanted::Partition(self.number),
                Share::Range(order, bounds) => {
                    Wanted::Range(KeyRange::new(Order::new(order, &source.columns), bounds, self.number))
                }
            },
            keeps_order: source.keeps_order,
            progress: self.execution.progress.clone(),
        }
    }

    /// Gives the plan's leaves their files.
    fn supply(&mut self) -> Result<()> {
        for source in &self.program.needs.sources {
            let reader = Box::new(self.reader(source));
            self.execution.keep(source.number, &source.columns, reader);
        }
        for (filter, number, key) in &self.program.needs.filters {
            let source = self
                .program
                .needs
                .sources
                .iter()
                .find(|source| source.number == *number)
                .expect("it was added");
            let evaluator = self.execution.evaluator([key], &source.columns)?;
            let parts = Mutex::new(vec![Batch::new(vec![column::all_null(key.ty(), 0)], 0)]);
            let add = |_, batch: Batch| evaluator.columns(&batch).map(|keys| lock(&parts).push(keys));
            self.reader(source).read(self.execution.workers, &add)?;
            self.execution.set_filter(
                *filter,
                KeyFilter::of(&keys::canonical(&Batch::concat(&lock(&parts)).columns[0])),
            );
        }
        let Program { plan, layouts, .. } = &mut self.program;
        plan.visit_mut(&mut |node| {
            let Op::Scan(scan) = &mut node.op else { return };
            let split = |Input { file, range, role }: &Input| match role {
                Role::Table { line, layout, partition } if *line == scan.line => {
                    let mut split = Split::new(file.clone(), layouts[*layout].clone(), partition[..].into());
                    split.range = Some(range.clone()).filter(|range| *range != (0..file.status.size));
                    Some(split)
                }
                _ => None,
            };
            scan.splits = Arc::new(self.inputs.iter().filter_map(split).collect());
        });
        Ok(())
    }
}
