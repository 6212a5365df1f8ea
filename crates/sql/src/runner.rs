//! Plans and runs a program's steps in turn, here or as stages.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mrjoin_core::error::Result;
use mrjoin_core::files::Location;
use mrjoin_core::parallel::lock;
use mrjoin_core::text::count;
use mrjoin_engine::{Execution, Figures, OperatorFigures};
use mrjoin_formats::output::{PartFormat, Sink};
use mrjoin_planner::plan::{Op, Plan};
use mrjoin_planner::{Checks, Lines, Optimiser, Program, Step, StepKind, describe};
use mrjoin_stages::{LITTLE, Last, LastStage, PartFiles, Stager};
use mrjoin_values::Scalar;

use crate::account::QueryAccount;
use crate::direct::Direct;
use crate::front::{Front, Options};
use crate::key_source::TextTable;

pub struct Runner<'a> {
    options: &'a Options,
    optimiser: Optimiser<'a>,
    stager: Option<Stager<'a>>,
    execution: Execution,
    /// Whether stages and steps are only planned.
    is_dry: bool,
    /// Each with its number. The last is the result.
    steps: Vec<(usize, Step)>,
    written: u64,
}

/// A result's part files, with the account so far.
pub struct Parts {
    progress: Progress,
    lines: Lines,
    figures: Figures,
}

enum Progress {
    Started(LastStage),
    Written(PartFiles),
}

impl Parts {
    pub fn are_written(&self) -> bool {
        !matches!(&self.progress, Progress::Started(stage) if !stage.is_done())
    }

    pub fn wait(mut self) -> Result<(PartFiles, QueryAccount)> {
        let parts = match self.progress {
            Progress::Started(stage) => stage.wait(&mut self.figures)?,
            Progress::Written(parts) => parts,
        };
        let account = QueryAccount::new(&self.lines, self.figures, parts.rows);
        Ok((parts, account))
    }
}

/// Whether the tables are large enough for jobs to pay.
fn is_large(steps: &[Step], optimiser: &Optimiser) -> Result<bool> {
    let mut bytes = 0;
    for step in steps {
        let mut plan = step.plan.clone();
        optimiser.list_files(&mut plan)?;
        bytes += scanned_bytes(&plan, |split| split.plain_bytes());
    }
    Ok(bytes > LITTLE)
}

fn scanned_bytes(plan: &Plan, size: impl Fn(&mrjoin_formats::Split) -> u64) -> u64 {
    let scans = plan
        .nodes()
        .into_iter()
        .filter_map(|node| if let Op::Scan(scan) = &node.op { Some(scan) } else { None });
    scans.flat_map(|scan| scan.splits.iter()).map(size).sum()
}

impl<'a> Runner<'a> {
    /// Runs all steps but the result, and plans that. `place` is beside its output, if it has one.
    pub fn start(
        program: &'a Program,
        options: &'a Options,
        place: Option<Location>,
        is_dry: bool,
        front: &mut dyn Front,
    ) -> Result<Runner<'a>> {
        let checks = Checks { unique: options.spec.unique, counts_matches: options.counts_matches };
        let optimiser = Optimiser::new(&program.tables, &program.typing, checks, options.optimises);
        let execution = Execution::new(options.threads, options.memory, &program.typing.dialect);
        let stager = match options.cluster.as_deref() {
            Some(cluster) if cluster.is_insisted_on() || is_large(&program.steps, &optimiser)? => {
                Some(Stager::new(cluster, &program.typing, &execution, place, is_dry))
            }
            _ => None,
        };
        let mut runner =
            Runner { options, optimiser, stager, execution, is_dry, steps: Vec::new(), written: 0 };
        for (number, step) in
            program.steps.iter().enumerate().filter(|(_, step)| step.kind != StepKind::Unused)
        {
            let (mut step, known) = (step.clone(), runner.optimiser.lines.tables.len());
            runner.optimiser.plan(number, &mut step, runner.stager.is_some())?;
            let mut texts =
                runner.optimiser.lines.tables[known..].iter().filter_map(TextTable::of).filter(|_| !is_dry);
            texts.try_for_each(|table| front.check_text(&table))?;
            match step.kind {
                StepKind::Kept(_) => runner.keep(number, &step)?,
                StepKind::Value => runner.evaluate(number, &step)?,
                StepKind::Result | StepKind::Unused => {}
            }
            runner.steps.push((number, step));
        }
        front.planned(&runner.describe());
        Ok(runner)
    }

    pub fn has_stages(&self) -> bool {
        self.stager.is_some()
    }

    pub fn lines(&self) -> &Lines {
        &self.optimiser.lines
    }

    fn keep(&mut self, number: usize, step: &Step) -> Result<()> {
        let rows = match &mut self.stager {
            Some(stager) => stager.keep(number, step)?,
            None if self.is_dry => return Ok(()),
            None => {
                let (spool, rows) = (self.execution.spool(1), AtomicU64::new(0));
                self.execution.run_for(&step.plan, &step.columns, &|_, batch| {
                    rows.fetch_add(batch.rows as u64, Relaxed);
                    spool.push(0, &batch)
                })?;
                self.execution.keep(number, &step.columns, Box::new(spool));
                rows.into_inner()
            }
        };
        self.optimiser.set_rows(number, rows);
        Ok(())
    }

    /// Runs a step's stages, if it has any.
    fn rest_of(&mut self, step: &Step, parts: Option<(&PartFormat, &Location)>) -> Result<Last> {
        match &mut self.stager {
            Some(stager) => stager.run(step, parts, &mut self.execution),
            None if self.is_dry => Ok(Last::Described),
            None => Ok(Last::Here(step.plan.clone())),
        }
    }

    fn evaluate(&mut self, number: usize, step: &Step) -> Result<()> {
        let (Last::Here(plan), value) = (self.rest_of(step, None)?, Mutex::new(Scalar::Null)) else {
            return Ok(());
        };
        self.execution.run_for(&plan, &step.columns, &|_, batch| {
            *lock(&value) = Scalar::at(&batch.columns[0], 0);
            Ok(())
        })?;
        self.optimiser.set_value(number, lock(&value).clone());
        Ok(())
    }

    fn result(&self) -> Step {
        self.steps.last().expect("there is a result").1.clone()
    }

    fn direct(&self) -> Option<Direct> {
        let (_, result) = self.steps.last().filter(|_| self.stager.is_none())?;
        Direct::of(result, &self.optimiser.lines, &self.options.spec)
    }

    /// Without a sink the rows are only counted.
    pub fn write(&mut self, sink: Option<&dyn Sink>, front: &mut dyn Front) -> Result<()> {
        match self.rest_of(&self.result(), None)? {
            Last::Here(plan) => self.write_here(&plan, sink, front),
            _ => Ok(()),
        }
    }

    fn write_here(&mut self, plan: &Plan, sink: Option<&dyn Sink>, front: &mut dyn Front) -> Result<()> {
        if let Some((direct, text)) = self.direct().zip(sink.and_then(Sink::as_text)) {
            let (figures, written) = direct.run(self.options.memory, self.options.threads, text)?;
            self.execution.add_figures(figures);
            self.written = written;
            return Ok(());
        }
        self.execution.progress.store(0, Relaxed);
        let (_progress, written) = (
            front.watch(self.execution.progress.clone(), scanned_bytes(plan, |split| split.bytes())),
            AtomicU64::new(0),
        );
        self.execution.run_for(plan, &self.result().columns, &|_, batch| {
            written.fetch_add(batch.rows as u64, Relaxed);
            sink.map_or(Ok(()), |sink| sink.write(&batch))
        })?;
        self.written = written.into_inner();
        Ok(())
    }

    /// They go in a folder below `parent`. A job may still be writing them, and a dry run has none.
    pub fn write_parts(
        &mut self,
        format: &PartFormat,
        parent: &Location,
        front: &mut dyn Front,
    ) -> Result<Option<Parts>> {
        let progress = match self.rest_of(&self.result(), Some((format, parent)))? {
            Last::Here(plan) => {
                let (folder, &Options { threads, memory, .. }) = (parent.join("rows"), self.options);
                let files = format.write(&folder, "part-00000", threads, memory, &mut |sink| {
                    self.write_here(&plan, Some(sink), front)
                })?;
                Progress::Written(PartFiles { folder, files, rows: self.written })
            }
            Last::Started(stage) => Progress::Started(stage),
            Last::Described => return Ok(None),
        };
        Ok(Some(Parts { progress, lines: self.lines().clone(), figures: self.figures() }))
    }

    fn figures(&self) -> Figures {
        let mut figures = self.execution.figures();
        self.stager.iter().for_each(|stager| figures.add(stager.figures()));
        figures
    }

    pub fn account(&self) -> QueryAccount {
        QueryAccount::new(&self.optimiser.lines, self.figures(), self.written)
    }

    /// A line for each operator, with its rows and time if it has run.
    pub fn describe(&self) -> Vec<String> {
        let (figures, mut lines) = (self.figures().operators, Vec::new());
        let of_operator = |plan: &Plan| match figures.get(&plan.number) {
            Some(OperatorFigures { rows, seconds }) => {
                format!(" [{}, {seconds:.3} s]", count(*rows as usize, "row"))
            }
            None => String::new(),
        };
        for (number, Step { kind, plan, .. }) in &self.steps {
            let title = match kind {
                StepKind::Kept(name) => Some(format!("Subquery {}, the rows of {name}:", number + 1)),
                StepKind::Value => Some(format!("Subquery {}, a value:", number + 1)),
                _ => self.direct().map(|_| "In the loop of a join by flags:".into()),
            };
            let indent = if title.is_some() { "  " } else { "" };
            lines.extend(
                title
                    .into_iter()
                    .chain(describe(plan, &of_operator).into_iter().map(|line| format!("{indent}{line}"))),
            );
        }
        lines
    }
}
