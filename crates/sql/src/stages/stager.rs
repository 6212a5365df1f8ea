//! Weighs the pieces of a plan, and runs them: on the client if they are small, and otherwise as jobs.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use mrjoin_core::error::{Result, error};
use mrjoin_core::files::{DataFile, FileType, Location, Status, local};
use mrjoin_core::text::{count, list};

use super::program::{End, Input, Leaf, Program, supplies};
use super::report::{Content, Written};
use super::stage::{Cutter, Sizes, Stage, Stored};
use super::store::{FILE_BYTES, Store};
use super::travel::Packed;
use super::{Cluster, Finished, Limits};
use crate::catalog::{Layout, TableFile};
use crate::engine::Engine;
use crate::exec::account::Ledger;
use crate::exec::formula::Formula;
use crate::exec::{KeyFilter, Step, Supplies};
use crate::failure::Ours;
use crate::planner::estimate::{Estimate, Estimator};
use crate::planner::{Checks, describe, lowering};

/// The client reads this much in less time than a job takes to start.
const MOST_ON_THE_CLIENT: u64 = 256 << 20;
/// A filter of so many keys takes 128 MiB in each mapper.
pub const MOST_KEYS: u64 = 64 << 20;

/// A piece of the plan that one job can run.
#[derive(Clone)]
pub struct Fragment {
    pub plan: LogicalPlan,
    pub phase: Phase,
    /// The estimated bytes of what its last tasks hold, what any mappers before those hold, and what is shuffled.
    pub held: f64,
    pub held_before: f64,
    pub shuffled: f64,
}

#[derive(Clone, PartialEq)]
pub enum Phase {
    /// Any number of mappers can share its input.
    Map,
    /// One task, or the client, must run all of it.
    Whole,
    /// Reducers have its rows, spread by a key if that is known. For each part of the key, these columns equal it.
    /// A key without parts means one reducer.
    Reduce(Option<Vec<Vec<usize>>>),
}

/// What a plan reads, in about the bytes that it would have as text.
#[derive(Clone, Copy, Default)]
pub struct Reads {
    pub all: u64,
    /// Without what is held.
    pub streamed: u64,
    pub has_tables: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Runner {
    Client,
    Job,
}

/// What is left of a query once its earlier stages have run.
pub enum Last {
    Here(Box<LogicalPlan>, Supplies),
    Job(Box<Stage>),
    /// Stages were only described.
    Unknown,
}

pub struct Stager<'a> {
    pub engine: &'a Engine,
    pub ledger: &'a Ledger,
    pub checks: Checks,
    pub cluster: &'a dyn Cluster,
    pub estimator: &'a Estimator,
    pub is_dry: bool,
    pub(super) limits: Limits,
    stored: HashMap<usize, Stored>,
}

impl Fragment {
    pub fn new(plan: LogicalPlan, phase: Phase) -> Fragment {
        Fragment { plan, phase, held: 0.0, held_before: 0.0, shuffled: 0.0 }
    }

    pub fn is_reduced(&self) -> bool {
        matches!(self.phase, Phase::Reduce(_))
    }
}

impl<'a> Stager<'a> {
    pub fn new(
        engine: &'a Engine,
        ledger: &'a Ledger,
        checks: Checks,
        cluster: &'a dyn Cluster,
        estimator: &'a Estimator,
        is_dry: bool,
    ) -> Result<Stager<'a>> {
        let surveys = estimator.surveys();
        let limits = cluster.limits(&Vec::from_iter(
            surveys.iter().flat_map(|survey| &survey.files).map(|stored| &stored.file),
        ))?;
        Ok(Stager { engine, ledger, checks, cluster, estimator, is_dry, limits, stored: HashMap::new() })
    }

    pub(super) fn reads(&self, plan: &LogicalPlan) -> Result<Reads> {
        let weight = |TableFile { file, layout, .. }: &TableFile| match layout {
            _ if file.codec().is_some() => 4 * file.status.size,
            Layout::Text(_) => file.status.size,
            Layout::Columnar => 2 * file.status.size,
        };
        let (all, has_tables) = match (plan, Step::of(plan)) {
            (LogicalPlan::TableScan(scan), _) => {
                (self.estimator.survey(scan)?.files.iter().map(weight).sum(), true)
            }
            (_, Some(Step::Blocks(stage))) => (self.stored[stage].bytes, false),
            (_, step) => {
                let mut sum = Reads::default();
                for input in plan.inputs() {
                    let Reads { all, streamed, has_tables } = self.reads(input)?;
                    sum = Reads {
                        all: sum.all + all,
                        streamed: sum.streamed + streamed,
                        has_tables: sum.has_tables || has_tables,
                    };
                }
                return Ok(if let Some(Step::Held) = step { Reads { streamed: 0, ..sum } } else { sum });
            }
        };
        Ok(Reads { all, streamed: all, has_tables: has_tables && all > 0 })
    }

    /// About what a plan's rows take as records. That is known of a stage that has run.
    pub(super) fn bytes(&self, plan: &LogicalPlan) -> Result<f64> {
        match Step::of(plan) {
            Some(Step::Blocks(stage)) => Ok(self.stored[stage].bytes as f64),
            _ => self.estimator.bytes(plan),
        }
    }

    /// Whether these together read no more than `most`, and may be run without a shuffle.
    fn read_at_most(&self, fragments: &[&Fragment], most: u64) -> Result<bool> {
        let reads =
            fragments.iter().map(|fragment| self.reads(&fragment.plan)).collect::<Result<Vec<_>>>()?;
        Ok(!fragments.iter().any(|fragment| fragment.is_reduced())
            && reads.iter().map(|reads| reads.all).sum::<u64>() <= most
            && (self.limits.held.is_some() || !reads.iter().any(|reads| reads.has_tables)))
    }

    pub(super) fn fit_one_task(&self, fragments: &[&Fragment]) -> Result<bool> {
        self.read_at_most(fragments, self.limits.spread.one_task())
    }

    pub(super) fn most_on_the_client(&self) -> u64 {
        MOST_ON_THE_CLIENT.min(self.limits.spread.one_task())
    }

    pub(super) fn fits_the_client(&self, fragment: &Fragment) -> Result<bool> {
        self.read_at_most(&[fragment], self.most_on_the_client())
    }

    pub(super) fn mappers(&self, fragment: &Fragment) -> Result<u64> {
        Ok(if fragment.phase == Phase::Whole {
            1
        } else {
            self.limits.spread.tasks_for(self.reads(&fragment.plan)?.streamed)
        })
    }

    pub(super) fn reducers(&self, shuffled: f64) -> usize {
        self.limits.reducers.unwrap_or_else(|| self.limits.spread.reducers_for(shuffled as u64) as usize)
    }

    /// The stage, and what is above its shuffles. Without an `end` it is the client's.
    pub(super) fn stage(&self, fragment: &Fragment, end: Option<End>) -> Result<(Stage, LogicalPlan)> {
        let (number, reads) = (self.cluster.next_stage(), self.reads(&fragment.plan)?);
        let (plan, supplies) = lowering::lower(
            fragment.plan.clone(),
            self.estimator,
            self.ledger,
            self.checks,
            self.engine.join_budget,
        )?;
        let (steps, mut cutter) = (describe(&plan), Cutter::new(supplies, &self.stored, number));
        let may_stop_early = plan
            .exists(|node| Ok(matches!(node, LogicalPlan::Limit(limit) if is_of_a_mapper(&limit.input))))
            .ours()?;
        let last = cutter.cut(plan, false).ours()?;
        let Cutter { streamed, held, layouts, branches, repeats, streamed_names, held_names, .. } = cutter;
        let reducers = match branches.first() {
            None => 0,
            Some(branch) if branch.route.keys.is_empty() => 1,
            Some(_) => self.reducers(fragment.shuffled),
        };
        let shuffles = branches.first().map(|branch| format!("shuffles {}", branch.route));
        let clauses = [("reads", streamed_names), ("holds", held_names)]
            .into_iter()
            .filter(|(_, names)| !names.is_empty());
        let summary =
            Vec::from_iter(clauses.map(|(verb, names)| format!("{verb} {}", list(names))).chain(shuffles))
                .join("; ");
        let (mappers, program) = match end {
            None => (0, Vec::new()),
            Some(end) => {
                let (zone, account) = (self.engine.zone, self.ledger.with(|account| account.blank()));
                let program = Program {
                    zone,
                    account,
                    layouts: layouts.clone(),
                    branches,
                    last: Packed::of(&last).ours()?,
                    end,
                };
                (
                    self.mappers(fragment)?,
                    serde_json::to_vec(&program).map_err(|cause| error!(Usage, "{cause}"))?,
                )
            }
        };
        let sizes = Sizes {
            input: reads.all,
            held: if reducers > 0 {
                [fragment.held_before as u64, fragment.held as u64]
            } else {
                [fragment.held as u64, 0]
            },
            shuffled: fragment.shuffled as u64,
        };
        Ok((
            Stage {
                number,
                summary,
                steps,
                streamed,
                held,
                mappers,
                reducers,
                sizes,
                program,
                may_stop_early,
                layouts,
                repeats,
            },
            last,
        ))
    }

    pub(super) fn supplies_here(
        &self,
        stage: &Stage,
        plan: &LogicalPlan,
        keeps_order: bool,
    ) -> Result<Supplies> {
        log::info!("stage {}, on this machine: {}", stage.number, stage.summary);
        supplies(plan, &[&stage.streamed[..], &stage.held].concat(), &stage.layouts, keeps_order, self.ledger)
    }

    pub(super) fn has_stored(&self) -> bool {
        !self.stored.is_empty()
    }

    /// Runs a fragment, and gives its rows as the input of a later stage. `keys` are those of the join that it is for,
    /// if they are to filter the other side.
    pub(super) fn store(&mut self, fragment: Fragment, keys: &[&Expr]) -> Result<Fragment> {
        let runner = if self.fits_the_client(&fragment)? { Runner::Client } else { Runner::Job };
        self.store_by(runner, fragment, keys)
    }

    pub(super) fn store_by(
        &mut self,
        runner: Runner,
        fragment: Fragment,
        keys: &[&Expr],
    ) -> Result<Fragment> {
        let schema = fragment.plan.schema().clone();
        let suited = keys
            .iter()
            .enumerate()
            .filter(|(_, key)| key.get_type(&schema).is_ok_and(|data_type| KeyFilter::suits(&data_type)));
        let keys = suited
            .map(|(part, key)| Ok((part, Formula::new(key, &schema, self.engine.zone)?)))
            .collect::<Result<Vec<_>>>()?;
        let is_here = runner == Runner::Client;
        let (stage, plan) = self.stage(&fragment, (!is_here).then(|| End::Blocks { keys: keys.clone() }))?;
        let estimate = self.estimator.of(&fragment.plan)?;
        let (rows, stored) = if self.is_dry {
            self.cluster.describe(&stage)?;
            (estimate.rows, imagined(stage.number, self.bytes(&fragment.plan)? as u64))
        } else {
            let parts: Vec<_> = keys.iter().map(|&(part, _)| part).collect();
            let (rows, finished) =
                if is_here { self.store_here(&stage, &plan, keys)? } else { self.store_by_job(&stage)? };
            (rows as f64, stored(stage.number, rows, &finished, &parts)?)
        };
        self.estimator.note_stage(stage.number, Estimate { rows: rows.max(1.0), ..estimate });
        self.stored.insert(stage.number, stored);
        Ok(Fragment::new(Step::Blocks(stage.number).over(Vec::new(), schema), Phase::Map))
    }

    fn store_here(
        &self,
        stage: &Stage,
        plan: &LogicalPlan,
        keys: Vec<(usize, Formula)>,
    ) -> Result<(u64, Finished)> {
        let folder = self.cluster.folder(stage.number)?;
        let store = Arc::new(Store::new(folder.clone(), "part".into(), plan.schema().inner().clone(), keys));
        let rows =
            self.engine.execute(plan, self.supplies_here(stage, plan, false)?, self.ledger, store.clone())?;
        Ok((rows, Finished { folder, mappers: 0, reports: vec![store.report()] }))
    }

    fn store_by_job(&self, stage: &Stage) -> Result<(u64, Finished)> {
        let finished = self.cluster.run(stage)?;
        Ok((stage.add_up(&finished, self.ledger)?, finished))
    }
}

fn is_of_a_mapper(plan: &LogicalPlan) -> bool {
    !matches!(Step::of(plan), Some(Step::Shuffle(_))) && plan.inputs().into_iter().all(is_of_a_mapper)
}

fn staged_file(location: Location, size: u64) -> DataFile {
    DataFile { location, status: Status { file_type: FileType::Regular, size, modified: 0 }, nesting: 0 }
}

/// `parts` are those of the key whose values were kept.
fn stored(
    number: usize,
    rows: u64,
    Finished { folder, reports, .. }: &Finished,
    parts: &[usize],
) -> Result<Stored> {
    let written = || reports.iter().flat_map(|report| &report.files);
    let input = |Written { path, bytes, content, .. }: &Written| match *content {
        Content::Blocks { rows } => {
            Some(Input::whole(staged_file(folder.join(path), *bytes), Leaf::Blocks(number), rows))
        }
        _ => None,
    };
    let mut stored = Stored {
        files: written().filter_map(input).collect(),
        bytes: reports.iter().map(|report| report.bytes).sum(),
        ..Stored::default()
    };
    let in_files: u64 = stored.files.iter().map(|input| input.role.rows).sum();
    if in_files != rows {
        return Err(error!(
            Shuffle,
            "stage {number} gave {}, and its files have {in_files}",
            count(rows as usize, "row")
        ));
    }
    for &part in parts.iter().filter(|_| rows <= MOST_KEYS) {
        let (filter, mut numbers) = (KeyFilter::default(), Vec::new());
        for file in written().filter(|file| file.content == Content::Keys(part)) {
            numbers.extend(
                folder
                    .join(&file.path)
                    .read_all()?
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&number| i64::from_le_bytes(number)),
            );
        }
        filter.fill(&numbers);
        let (name, bytes) = (format!("filter-{part}"), filter.to_bytes());
        folder.make_folders().and_then(|()| folder.join(&name).write(&bytes[..]))?;
        stored.key_filters.insert(part, staged_file(folder.join(&name), bytes.len() as u64));
    }
    Ok(stored)
}

/// What a stage that is only described is expected to leave.
fn imagined(number: usize, bytes: u64) -> Stored {
    let file = |_| Input::whole(staged_file(local(""), FILE_BYTES.min(bytes)), Leaf::Blocks(number), 0);
    Stored {
        files: (0..bytes.div_ceil(FILE_BYTES).min(100_000)).map(file).collect(),
        bytes,
        ..Stored::default()
    }
}
