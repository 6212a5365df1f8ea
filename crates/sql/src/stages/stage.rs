//! One job: a lowered plan, cut at its shuffles, with the files that its leaves read.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::LogicalPlan;
use mrjoin_core::error::Result;
use mrjoin_core::files::DataFile;
use mrjoin_core::rows::Format;
use mrjoin_core::side::Side;

use super::Finished;
use super::program::{Branch, Input, Leaf, Role};
use super::report::Repeats;
use super::travel::Packed;
use crate::catalog::{Layout, TableFile};
use crate::exec::account::Ledger;
use crate::exec::join::JoinPlan;
use crate::exec::{Step, Supplies};
use crate::failure::Fallible;

pub struct Stage {
    pub number: usize,
    /// The plan for people, in one line and in full.
    pub summary: String,
    pub steps: Vec<String>,
    /// The files that mappers share, and those of which every task reads all.
    pub streamed: Vec<Input>,
    pub held: Vec<Input>,
    /// 0 if the client runs it. One must stay one, but several may become more.
    pub mappers: u64,
    pub reducers: usize,
    pub sizes: Sizes,
    /// What [`super::Task`] takes.
    pub program: Vec<u8>,
    /// Whether a LIMIT may end a mapper before the end of its share.
    pub(super) may_stop_early: bool,
    pub(super) layouts: Vec<Layout>,
    pub(super) repeats: Repeats,
}

/// Estimates, in bytes of records or text.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub input: u64,
    /// By a mapper, and by a reducer.
    pub held: [u64; 2],
    pub shuffled: u64,
}

impl Stage {
    /// Whether several tasks can share a file. If a value holds a line break, one may start in it and take its lines
    /// for rows. The task that has the value's start then fails the job, but only if it reads that far.
    pub fn may_cut(&self, input: &Input) -> bool {
        !input.is_staged()
            && match &self.layouts[input.role.layout] {
                Layout::Text(layout) => {
                    input.file.codec().is_none() && layout.footer_lines == 0 && !self.may_stop_early
                }
                Layout::Columnar => true,
            }
    }

    /// Checks a job's reports, and adds them to the account. Returns how many rows it wrote.
    pub(crate) fn add_up(&self, finished: &Finished, ledger: &Ledger) -> Result<u64> {
        ledger
            .with(|total| self.repeats.add_up(finished, total))
            .map_err(|error| error.at(format_args!("stage {}", self.number)))
    }

    /// If it is a table's text.
    pub fn format_of(&self, input: &Input) -> Option<Format> {
        match self.layouts.get(input.role.layout).filter(|_| !input.is_staged())? {
            Layout::Text(layout) => Some(layout.schema.format),
            Layout::Columnar => None,
        }
    }
}

/// What an earlier stage left.
#[derive(Default)]
pub struct Stored {
    pub files: Vec<Input>,
    /// What the rows take as records.
    pub bytes: u64,
    /// Filters of the keys of the join that it was run for, by the part of the key.
    pub key_filters: HashMap<usize, DataFile>,
}

/// Takes the marks out of a plan.
pub struct Cutter<'a> {
    supplies: Supplies,
    stored: &'a HashMap<usize, Stored>,
    /// No earlier stage has this number or a higher one.
    number: usize,
    pub streamed: Vec<Input>,
    pub held: Vec<Input>,
    pub layouts: Vec<Layout>,
    pub branches: Vec<Branch>,
    pub repeats: Repeats,
    pub streamed_names: Vec<String>,
    pub held_names: Vec<String>,
}

impl<'a> Cutter<'a> {
    pub fn new(supplies: Supplies, stored: &'a HashMap<usize, Stored>, number: usize) -> Cutter<'a> {
        let (streamed, held, layouts, branches, repeats, streamed_names, held_names) = Default::default();
        Cutter {
            supplies,
            stored,
            number,
            streamed,
            held,
            layouts,
            branches,
            repeats,
            streamed_names,
            held_names,
        }
    }

    /// Returns what is above the shuffles.
    pub fn cut(&mut self, plan: LogicalPlan, is_held: bool) -> Fallible<LogicalPlan> {
        let (inputs, name) = match Step::of(&plan).cloned() {
            Some(Step::Held) => return self.cut(plan.inputs()[0].clone(), true),
            Some(Step::Shuffle(route)) => {
                let (first, received_as) = (self.streamed.len(), self.number + self.branches.len());
                let sent = Packed::of(&self.cut(plan.inputs()[0].clone(), false)?)?;
                let mut leaves: Vec<_> = self.streamed[first..].iter().map(|input| input.role.leaf).collect();
                leaves.dedup();
                self.branches.push(Branch { plan: sent, route, leaves, received_as });
                return Ok(Step::Blocks(received_as).over(Vec::new(), plan.schema().clone()));
            }
            Some(Step::Join(join)) => return self.cut_join(&join, plan, is_held),
            Some(Step::Scan(scan)) => {
                self.repeats.tables.extend(is_held.then_some(scan.line));
                let files = self.supplies.files.remove(&scan.line).unwrap_or_default();
                (
                    files.into_iter().map(|file| self.input(file, scan.line)).collect(),
                    scan.fields.source.table.name.clone(),
                )
            }
            Some(Step::Blocks(stage)) => (self.stored[&stage].files.clone(), format!("stage {stage}")),
            None => {
                return Ok(plan.map_children(|input| self.cut(input, is_held).map(Transformed::yes))?.data);
            }
        };
        if is_held { &mut self.held } else { &mut self.streamed }.extend::<Vec<_>>(inputs);
        if is_held { &mut self.held_names } else { &mut self.streamed_names }.push(name);
        Ok(plan)
    }

    fn cut_join(&mut self, join: &JoinPlan, plan: LogicalPlan, is_held: bool) -> Fallible<LogicalPlan> {
        let mut inputs = Vec::new();
        for (side, input) in Side::BOTH.into_iter().zip(plan.inputs()) {
            inputs.push(self.cut(input.clone(), is_held)?);
            match Step::of(input) {
                _ if is_held => self.repeats.sides.push((join.line, side)),
                Some(Step::Held) => {
                    self.repeats.sides.push((join.line, side));
                    self.repeats.unsure.push((join.line, side));
                }
                Some(Step::Shuffle(route)) => {
                    if route.copies() {
                        self.repeats.copied.push((self.branches.len() - 1, join.line, side));
                        self.repeats.unsure.push((join.line, side));
                    }
                    if let Some(Step::Blocks(stage)) =
                        Step::of(input.inputs()[0]).filter(|_| side == join.build)
                    {
                        let filled = join.key_filters.iter().filter_map(|(part, filter)| {
                            Some(Input::whole(
                                self.stored[stage].key_filters.get(part)?.clone(),
                                Leaf::KeyFilter(*filter),
                                0,
                            ))
                        });
                        self.held.extend(filled);
                    }
                }
                _ => {}
            }
        }
        Ok(Step::of(&plan).expect("it is a join").clone().over(inputs, plan.schema().clone()))
    }

    fn input(&mut self, TableFile { file, layout, partition, .. }: TableFile, line: usize) -> Input {
        let is_same = |known: &Layout| match (known, &layout) {
            (Layout::Text(known), Layout::Text(own)) => Arc::ptr_eq(known, own),
            (known, own) => matches!((known, own), (Layout::Columnar, Layout::Columnar)),
        };
        let index = self.layouts.iter().position(is_same).unwrap_or(self.layouts.len());
        self.layouts.extend((index == self.layouts.len()).then_some(layout));
        Input {
            range: 0..file.status.size,
            file,
            role: Role { leaf: Leaf::Table(line), layout: index, partition, rows: 0 },
        }
    }
}
