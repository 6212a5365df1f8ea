//! Runs fragments as stages, and keeps what they have written. `placement` says where a plan is cut.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{DataFile, FileType, Location, Status};
use mrjoin_core::text::list;
use mrjoin_engine::{Execution, Figures};
use mrjoin_expr::{Column, Expr, Typing};
use mrjoin_formats::Layout;
use mrjoin_formats::output::{PartFormat, Written};
use mrjoin_planner::plan::{FIRST_EXCHANGE, Op, Plan};
use mrjoin_planner::{Step, describe};

use crate::exchange::ExchangeReader;
use crate::fragment::{Exchanged, Fragment, Placement, estimated_bytes, scanned_bytes, scans_in};
use crate::program::{End, Needs, Program, Routing, Share, Source};
use crate::stage::{Cluster, Finished, Input, Limits, Role, Sizes, Stage};
use crate::task::Task;

/// The client reads so much in less time than a job takes to start.
pub const LITTLE: u64 = 64 << 20;
/// Exchanged rows take about this many times their files' bytes in memory.
const USUAL_COMPRESSION: u64 = 2;

pub struct Stager<'a> {
    cluster: &'a dyn Cluster,
    pub(crate) typing: &'a Typing,
    /// Whether stages are only described.
    is_dry: bool,
    /// The client's, for the stages that it runs itself.
    threads: usize,
    memory: u64,
    /// Those of the stages so far.
    figures: Figures,
    /// These two are those of the step at hand.
    pub(crate) limits: Limits,
    pub(crate) partitions: usize,
    /// By the numbers of their steps.
    pub(crate) kept: HashMap<usize, Exchanged>,
    /// By their numbers, less the first.
    sources: Vec<Exchanged>,
    /// The runtime filters whose keys a stage has written: each with those rows, and the keys' expression.
    pub(crate) filters: Vec<(usize, Exchanged, Expr)>,
}

/// What is left of a step once its stages have run.
pub enum Last {
    /// The client runs this, on its execution.
    Here(Plan),
    /// Tasks have written these files below this folder, with so many rows.
    Written(Location, Vec<Written>, u64),
    /// The stages were only described.
    Described,
}

impl<'a> Stager<'a> {
    pub fn new(
        cluster: &'a dyn Cluster,
        typing: &'a Typing,
        execution: &Execution,
        is_dry: bool,
    ) -> Stager<'a> {
        let (limits, (kept, sources, filters)) =
            (Limits { spread: Default::default(), held: None, reducers: None }, Default::default());
        Stager {
            cluster,
            typing,
            is_dry,
            threads: execution.workers.0,
            memory: execution.memory,
            figures: Figures::default(),
            limits,
            partitions: 1,
            kept,
            sources,
            filters,
        }
    }

    pub fn figures(&self) -> Figures {
        self.figures.clone()
    }

    /// Leaves a step's rows where later steps' tasks can read them. Returns how many there are.
    pub fn keep(&mut self, number: usize, step: &Step) -> Result<u64> {
        let fragment = self.place_step(step)?;
        let exchanged = self.store(fragment, step.columns.clone(), Routing::default())?;
        Ok(self.kept.entry(number).or_insert(exchanged).rows as u64)
    }

    /// With `parts`, tasks may write the rows themselves, in a folder below that one.
    pub fn run(
        &mut self,
        step: &Step,
        parts: Option<(&PartFormat, &Location)>,
        client: &mut Execution,
    ) -> Result<Last> {
        let mut fragment = self.place_step(step)?;
        if !self.is_for_the_client(&fragment) {
            let Some((format, parent)) = parts.filter(|(_, parent)| self.cluster.reaches(parent)) else {
                fragment = self.exchange(fragment, Routing::default())?;
                return self.leave_to_the_client(fragment, client);
            };
            let stage = self.stage(fragment, step.columns.clone(), End::Parts(Box::new(format.clone())));
            if self.is_dry {
                return self.cluster.describe(&stage).map(|()| Last::Described);
            }
            let (finished, rows) = self.add_up(self.cluster.run(&stage, parent)?)?;
            return Ok(Last::Written(
                finished.folder,
                finished.reports.into_iter().flat_map(|report| report.files).collect(),
                rows,
            ));
        }
        self.leave_to_the_client(fragment, client)
    }

    fn leave_to_the_client(&mut self, fragment: Fragment, client: &mut Execution) -> Result<Last> {
        if self.is_dry {
            let stage = self.stage(fragment, Vec::new(), End::Exchange(Routing::default()));
            return self.cluster.describe(&Stage { mappers: 0, ..stage }).map(|()| Last::Described);
        }
        for Source { number, columns, partitions, .. } in &fragment.needs.sources {
            let (files, progress) = (self.source(*number).files.clone(), client.progress.clone());
            client.keep(
                *number,
                columns,
                Box::new(ExchangeReader { files, partitions: *partitions, wanted: None, progress }),
            );
        }
        Ok(Last::Here(fragment.plan))
    }

    fn place_step(&mut self, step: &Step) -> Result<Fragment> {
        let files: Vec<_> =
            scans_in(&step.plan).flat_map(|scan| scan.splits.iter().map(|split| &split.file)).collect();
        self.limits = self.cluster.limits(&files)?;
        let kept = step.plan.steps_used().into_iter().filter_map(|used| self.kept.get(&used));
        let bytes = scanned_bytes(&step.plan) + kept.map(|kept| kept.bytes).sum::<u64>();
        self.partitions = self.limits.reducers.unwrap_or(self.limits.spread.reducers_for(bytes) as usize);
        let is_one_task = self.limits.held.is_some()
            && self.limits.reducers.is_none()
            && self.limits.spread.tasks_for(bytes) == 1;
        self.place(step.plan.clone(), is_one_task)
    }

    fn source(&self, number: usize) -> &Exchanged {
        &self.sources[number - FIRST_EXCHANGE]
    }

    fn exchanged_bytes(&self, needs: &Needs, is_counted: impl Fn(Share) -> bool) -> u64 {
        needs
            .sources
            .iter()
            .filter(|source| is_counted(source.share))
            .map(|source| self.source(source.number).bytes)
            .sum()
    }

    fn is_for_the_client(&self, fragment: &Fragment) -> bool {
        let is_little =
            scanned_bytes(&fragment.plan) + self.exchanged_bytes(&fragment.needs, |_| true) <= LITTLE;
        let is_allowed = !self.cluster.is_insisted_on() || scans_in(&fragment.plan).next().is_none();
        fragment.is_single() && ((is_little && is_allowed) || matches!(fragment.plan.op, Op::Kept { .. }))
    }

    pub(crate) fn new_source(&mut self, exchanged: Exchanged, share: Share) -> Source {
        let source = Source {
            number: FIRST_EXCHANGE + self.sources.len(),
            columns: exchanged.columns.clone(),
            partitions: exchanged.partitions,
            share,
        };
        self.sources.push(exchanged);
        source
    }

    /// A fragment that starts from a stage's rows.
    pub(crate) fn read(&mut self, exchanged: Exchanged, share: Share, placement: Placement) -> Fragment {
        let (columns, rows) =
            (exchanged.columns.iter().map(|column| (column.clone(), column.id)).collect(), exchanged.rows);
        let source = self.new_source(exchanged, share);
        let plan = Plan { rows, ..Plan::new(Op::Kept { step: source.number, columns }, Vec::new()) };
        Fragment { plan, placement, needs: Needs { sources: vec![source], ..Needs::default() } }
    }

    /// Brings the rows with equal keys together. Without keys that is all of them.
    pub(crate) fn exchange(&mut self, fragment: Fragment, routing: Routing) -> Result<Fragment> {
        let (share, placement, partitions) = match routing.keys.is_empty() {
            true => (Share::All, Placement::Single, 1),
            false => {
                let keys = Vec::from_iter(routing.hot_keys.is_empty().then(|| routing.keys.clone()));
                (
                    Share::Partition,
                    Placement::Hashed { keys, has_stray_nulls: routing.spreads_nulls },
                    self.partitions,
                )
            }
        };
        let columns = fragment.plan.output.clone();
        let exchanged = self.store(fragment, columns, Routing { partitions, ..routing })?;
        Ok(self.read(exchanged, share, placement))
    }

    /// Those of a fragment that is just the result of `exchange`.
    pub(crate) fn rows_behind(&self, fragment: &Fragment) -> Option<Exchanged> {
        matches!(fragment.plan.op, Op::Kept { .. })
            .then(|| self.source(fragment.needs.sources[0].number).clone())
    }

    pub(crate) fn store(
        &mut self,
        fragment: Fragment,
        columns: Vec<Column>,
        routing: Routing,
    ) -> Result<Exchanged> {
        let partitions = routing.partitions;
        let (is_here, rows, bytes) =
            (self.is_for_the_client(&fragment), fragment.plan.rows, estimated_bytes(&fragment.plan));
        let mut stage = self.stage(fragment, columns.clone(), End::Exchange(routing));
        stage.mappers = if is_here { 0 } else { stage.mappers };
        if self.is_dry {
            return self.cluster.describe(&stage).map(|()| Exchanged {
                files: Vec::new(),
                columns,
                partitions,
                rows,
                bytes,
            });
        }
        let scratch = self.cluster.scratch()?;
        let finished =
            if is_here { self.run_here(stage, &scratch) } else { self.cluster.run(&stage, &scratch) }?;
        let (Finished { folder, reports }, rows) = self.add_up(finished)?;
        let file = |written: &Written| {
            let status = Status { file_type: FileType::Regular, size: written.bytes, modified: 0 };
            DataFile { location: folder.join(&written.path), status, nesting: 0 }
        };
        let files: Vec<_> = reports
            .iter()
            .filter(|report| report.rows > 0)
            .flat_map(|report| &report.files)
            .map(file)
            .collect();
        let bytes = USUAL_COMPRESSION * files.iter().map(|file| file.status.size).sum::<u64>();
        Ok(Exchanged { files, columns, partitions, rows: rows as f64, bytes })
    }

    fn run_here(&self, stage: Stage, scratch: &Location) -> Result<Finished> {
        log::info!("stage {}, on this machine: {}", stage.number, stage.summary);
        let (folder, inputs) =
            (scratch.join(&format!("stage-{}", stage.number)), [stage.streamed, stage.held].concat());
        let task = Task::new(&stage.program, inputs, (0, 1), self.threads, self.memory)?;
        Ok(Finished { reports: vec![task.run(0, &folder, "part-m-00000")?], folder })
    }

    /// With it comes the number of rows that were written.
    fn add_up(&mut self, mut finished: Finished) -> Result<(Finished, u64)> {
        let (shares, tasks) =
            (BTreeSet::from_iter(finished.reports.iter().map(|report| report.share)), finished.reports.len());
        if shares.len() != tasks {
            bail!(Shuffle, "the input had {tasks} shares, and the tasks did not read each once");
        }
        finished.reports.iter_mut().for_each(|report| self.figures.add(std::mem::take(&mut report.figures)));
        let rows = finished.reports.iter().map(|report| report.rows).sum();
        Ok((finished, rows))
    }

    fn stage(
        &mut self,
        Fragment { plan, placement, mut needs }: Fragment,
        columns: Vec<Column>,
        end: End,
    ) -> Stage {
        let wanted: BTreeSet<_> =
            scans_in(&plan).flat_map(|scan| scan.runtime_filters.iter().map(|own| own.filter)).collect();
        for (filter, keys, expr) in
            self.filters.clone().into_iter().filter(|(filter, ..)| wanted.contains(filter))
        {
            needs.sources.push(self.new_source(keys, Share::All));
            needs.filters.push((filter, needs.sources[needs.sources.len() - 1].number, expr));
        }
        let (mut layouts, mut streamed, mut held) = (Vec::<Layout>::new(), Vec::new(), Vec::new());
        let mut sizes = Sizes {
            input: self.exchanged_bytes(&needs, |share| share != Share::All),
            held: self.exchanged_bytes(&needs, |share| share == Share::All),
        };
        let whole = |file: &DataFile, role| Input { file: file.clone(), range: 0..file.status.size, role };
        for scan in scans_in(&plan) {
            let (inputs, bytes) = if needs.whole_scans.contains(&scan.line) {
                (&mut held, &mut sizes.held)
            } else {
                (&mut streamed, &mut sizes.input)
            };
            for split in scan.splits.iter() {
                let layout = layouts
                    .iter()
                    .position(|known| are_the_same(known, &split.layout))
                    .unwrap_or_else(|| {
                        layouts.push(split.layout.clone());
                        layouts.len() - 1
                    });
                inputs.push(whole(
                    &split.file,
                    Role::Table { line: scan.line, layout, partition: split.partition.to_vec() },
                ));
                *bytes += split.plain_bytes();
            }
        }
        for source in &needs.sources {
            let role = Role::Exchanged { source: source.number, is_broadcast: source.share == Share::All };
            held.extend(self.source(source.number).files.iter().map(|file| whole(file, role.clone())));
        }
        let mappers = match placement {
            Placement::Single => 1,
            Placement::Dealt => self.limits.spread.tasks_for(sizes.input),
            Placement::Hashed { .. } => self.partitions as u64,
        };
        let (summary, steps) = (summary(&plan, &needs, &end), describe(&plan, &|_| String::new()));
        let may_stop_early = plan.contains(|op| matches!(op, Op::Limit { .. }));
        let program = Program {
            plan,
            columns,
            end,
            dialect: self.typing.dialect.clone(),
            layouts: layouts.clone(),
            needs,
        };
        let program = serde_json::to_vec(&program).expect("plans serialise");
        Stage {
            number: self.cluster.next_stage(),
            summary,
            steps,
            program,
            streamed,
            held,
            mappers,
            layouts,
            may_stop_early,
            sizes,
        }
    }
}

fn are_the_same(a: &Layout, b: &Layout) -> bool {
    match (a, b) {
        (Layout::Text(a), Layout::Text(b)) => Arc::ptr_eq(a, b),
        (Layout::Columnar { by_position: a }, Layout::Columnar { by_position: b }) => a == b,
        _ => false,
    }
}

fn summary(plan: &Plan, needs: &Needs, end: &End) -> String {
    let names = |are_whole: bool| {
        Vec::from_iter(
            scans_in(plan)
                .filter(|scan| needs.whole_scans.contains(&scan.line) == are_whole)
                .map(|scan| scan.name.clone()),
        )
    };
    let mut read = names(false);
    read.extend((!needs.sources.is_empty()).then(|| "earlier stages' rows".into()));
    let mut parts = vec![format!("reads {}", if read.is_empty() { "no table".into() } else { list(read) })];
    parts.extend((!needs.whole_scans.is_empty()).then(|| format!("holds {}", list(names(true)))));
    if let End::Exchange(Routing { keys, partitions: partitions @ 2.., .. }) = end {
        parts.push(format!("shuffles by {} into {partitions} partitions", list(keys)));
    }
    parts.join("; ")
}
