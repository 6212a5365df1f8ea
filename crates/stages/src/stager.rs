//! Runs fragments as stages, and keeps what they have written. `placement` says where a plan is cut.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use mrjoin_core::error::Result;
use mrjoin_core::files::{DataFile, Location};
use mrjoin_core::text::{Text, list};
use mrjoin_engine::{Execution, Figures};
use mrjoin_expr::{Column, Expr, Typing};
use mrjoin_formats::Layout;
use mrjoin_formats::output::PartFormat;
use mrjoin_planner::plan::{FIRST_EXCHANGE, Op, Plan};
use mrjoin_planner::{Step, StepKind, describe};
use mrjoin_storage::interrupt::Cleanup;

use crate::exchange::{ExchangeReader, Wanted};
use crate::fragment::{Exchanged, Fragment, Placement, estimated_bytes, scanned_bytes, scans_in};
use crate::output::{LastStage, Output};
use crate::program::{End, Needs, Program, Routing, Share, Source};
use crate::ranges;
use crate::stage::{Cluster, Finished, Input, Limits, Role, Running, Sizes, Stage};
use crate::task::Task;

/// The client reads so much in less time than a job takes to start.
pub const LITTLE: u64 = 64 << 20;

pub struct Stager<'a> {
    cluster: &'a dyn Cluster,
    pub(crate) typing: &'a Typing,
    /// Whether stages are only described.
    pub(crate) is_dry: bool,
    /// The client's, for the stages that it runs itself.
    threads: usize,
    memory: u64,
    /// Those of the stages that have been waited for.
    figures: Figures,
    /// These three are those of the step at hand.
    pub(crate) limits: Limits,
    pub(crate) partitions: usize,
    bytes: u64,
    /// By the numbers of their steps.
    pub(crate) kept: HashMap<usize, Exchanged>,
    /// By their numbers, less the first.
    sources: Vec<Exchanged>,
    /// The runtime filters whose keys a stage has written: each with those rows, and the keys' expression.
    pub(crate) filters: Vec<(usize, Exchanged, Expr)>,
    /// Their jobs are stopped before the scratch folder, which follows, is removed.
    outputs: Vec<Output>,
    scratch: Option<(Location, Cleanup)>,
    /// Where that is best made.
    place: Option<Location>,
}

/// What is left of a step once its stages have begun.
pub enum Last {
    /// The client runs this, on its execution.
    Here(Plan),
    Started(LastStage),
    /// The stages were only described.
    Described,
}

impl<'a> Stager<'a> {
    /// `place` is beside the query's output, if it has one.
    pub fn new(
        cluster: &'a dyn Cluster,
        typing: &'a Typing,
        execution: &Execution,
        place: Option<Location>,
        is_dry: bool,
    ) -> Stager<'a> {
        Stager {
            cluster,
            typing,
            is_dry,
            threads: execution.workers.0,
            memory: execution.memory,
            figures: Figures::default(),
            limits: Limits::default(),
            partitions: 1,
            bytes: 0,
            kept: HashMap::new(),
            sources: Vec::new(),
            filters: Vec::new(),
            outputs: Vec::new(),
            scratch: None,
            place: place.filter(|place| cluster.reaches(place)),
        }
    }

    pub fn figures(&self) -> Figures {
        self.figures.clone()
    }

    /// Leaves a step's rows where later steps' tasks can read them. Returns how many there are.
    pub fn keep(&mut self, number: usize, step: &Step) -> Result<u64> {
        let fragment = self.place_step(step)?;
        let exchanged = self.store(fragment, step.columns.clone(), Routing::default())?;
        let rows = self.wait_for(&exchanged)?.rows;
        self.kept.insert(number, exchanged);
        Ok(rows as u64)
    }

    /// With `parts`, tasks may write the rows themselves, in a folder below that one. No step can then follow.
    pub fn run(
        &mut self,
        step: &Step,
        parts: Option<(&PartFormat, &Location)>,
        client: &mut Execution,
    ) -> Result<Last> {
        let fragment = self.place_step(step)?;
        self.wait_for_sources(&fragment)?;
        if self.is_for_the_client(&fragment) {
            return self.leave_to_the_client(fragment, client);
        }
        let Some((format, parent)) = parts.filter(|(_, parent)| self.cluster.reaches(parent)) else {
            let fragment = self.exchange(fragment, Routing::default())?;
            self.wait_for_sources(&fragment)?;
            return self.leave_to_the_client(fragment, client);
        };
        let stage = self.stage(fragment, step.columns.clone(), End::Parts(Box::new(format.clone())));
        if self.is_dry {
            return self.cluster.describe(&stage).map(|()| Last::Described);
        }
        let scratch = self.scratch()?;
        let job = self.cluster.start(stage, &scratch, parent)?;
        Ok(Last::Started(LastStage { job, _scratch: self.scratch.take().map(|(_, cleanup)| cleanup) }))
    }

    fn leave_to_the_client(&mut self, fragment: Fragment, client: &mut Execution) -> Result<Last> {
        if self.is_dry {
            let stage = self.stage(fragment, Vec::new(), End::Exchange(Routing::default()));
            return self.cluster.describe(&Stage { mappers: 0, ..stage }).map(|()| Last::Described);
        }
        for source in &fragment.needs.sources {
            let reader = ExchangeReader {
                files: self.output_of(source).files.clone(),
                wanted: Wanted::All,
                keeps_order: source.keeps_order,
                progress: client.progress.clone(),
            };
            client.keep(source.number, &source.columns, Box::new(reader));
        }
        Ok(Last::Here(fragment.plan))
    }

    fn place_step(&mut self, step: &Step) -> Result<Fragment> {
        let files: Vec<_> =
            scans_in(&step.plan).flat_map(|scan| scan.splits.iter().map(|split| &split.file)).collect();
        self.limits = self.cluster.limits(&files)?;
        let Limits { spread, held, reducers } = self.limits;
        let kept = step.plan.steps_used().into_iter().filter_map(|used| self.kept.get(&used));
        self.bytes =
            scanned_bytes(&step.plan) + kept.map(|kept| self.outputs[kept.output].bytes).sum::<u64>();
        self.partitions = reducers.unwrap_or(spread.reducers_for(self.bytes) as usize);
        let is_one_task = held.is_some() && reducers.is_none() && spread.tasks_for(self.bytes) == 1;
        if step.kind == StepKind::Result && !is_one_task {
            return self.place_result(step.plan.clone());
        }
        self.place(step.plan.clone(), is_one_task)
    }

    fn scratch(&mut self) -> Result<Location> {
        let made = self.scratch.take().map_or_else(|| self.cluster.scratch(self.place.as_ref()), Ok)?;
        Ok(self.scratch.insert(made).0.clone())
    }

    fn exchanged(&self, source: &Source) -> &Exchanged {
        &self.sources[source.number - FIRST_EXCHANGE]
    }

    fn output_of(&self, source: &Source) -> &Output {
        &self.outputs[self.exchanged(source).output]
    }

    fn wait_for(&mut self, exchanged: &Exchanged) -> Result<&mut Output> {
        let output = &mut self.outputs[exchanged.output];
        output.wait(&mut self.figures).map(|()| output)
    }

    /// A stage is waited for only when another needs its rows. So those that do not depend on each other run side by
    /// side.
    fn wait_for_sources(&mut self, fragment: &Fragment) -> Result<()> {
        for source in &fragment.needs.sources {
            self.wait_for(&self.exchanged(source).clone())?;
        }
        Ok(())
    }

    fn exchanged_bytes(&self, needs: &Needs, is_counted: impl Fn(&Share) -> bool) -> u64 {
        needs
            .sources
            .iter()
            .filter(|source| is_counted(&source.share))
            .map(|source| self.output_of(source).bytes)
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
            keeps_order: exchanged.is_ordered,
            share,
        };
        self.sources.push(exchanged);
        source
    }

    /// A fragment that starts from a stage's rows.
    pub(crate) fn read(&mut self, exchanged: Exchanged, share: Share, placement: Placement) -> Fragment {
        let columns = exchanged.columns.iter().map(|column| (column.clone(), column.id)).collect();
        let rows = self.outputs[exchanged.output].rows;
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

    /// Those of a fragment that is just the result of `exchange`, if they are few. It is worth the wait to find out
    /// unless the estimate is far too large.
    pub(crate) fn few_rows_behind(&mut self, fragment: &Fragment) -> Result<Option<Exchanged>> {
        let (Op::Kept { .. }, [source]) = (&fragment.plan.op, &fragment.needs.sources[..]) else {
            return Ok(None);
        };
        let exchanged = self.exchanged(source).clone();
        let are_few = fragment.plan.output == exchanged.columns
            && self.output_of(source).bytes <= 8 * LITTLE
            && self.wait_for(&exchanged)?.bytes <= LITTLE;
        Ok(are_few.then_some(exchanged))
    }

    /// Where the ranges of a stage's sorted rows start.
    pub(crate) fn bounds_of(&mut self, exchanged: &Exchanged) -> Result<Vec<Text>> {
        let samples = std::mem::take(&mut self.wait_for(exchanged)?.samples);
        Ok(ranges::bounds(samples, self.partitions))
    }

    pub(crate) fn store(
        &mut self,
        fragment: Fragment,
        columns: Vec<Column>,
        routing: Routing,
    ) -> Result<Exchanged> {
        self.wait_for_sources(&fragment)?;
        let (is_here, is_ordered) = (self.is_for_the_client(&fragment), fragment.is_ordered());
        // Few rows may serve a runtime filter too.
        let shuffled = fragment.needs.sources.iter().filter(|source| source.share == Share::Partition);
        let consumed = shuffled.map(|source| self.output_of(source)).filter(|own| own.bytes > LITTLE);
        let mut output = Output {
            rows: fragment.plan.rows,
            bytes: estimated_bytes(&fragment.plan),
            consumed: consumed.filter_map(|own| Some(own.files.first()?.location.parent())).collect(),
            ..Output::default()
        };
        let stage = self.stage(fragment, columns.clone(), End::Exchange(routing));
        let exchanged = Exchanged { output: self.outputs.len(), columns, tasks: stage.mappers, is_ordered };
        if self.is_dry {
            self.cluster.describe(&Stage { mappers: if is_here { 0 } else { stage.mappers }, ..stage })?;
        } else {
            let scratch = self.scratch()?;
            let job = if is_here {
                self.run_here(stage, &scratch)
            } else {
                self.cluster.start(stage, &scratch, &scratch)
            };
            output.job = Some(job?);
        }
        self.outputs.push(output);
        // A failure then shows early, and so do the true sizes.
        for output in
            self.outputs.iter_mut().filter(|output| output.job.as_ref().is_some_and(|job| job.is_done()))
        {
            output.wait(&mut self.figures)?;
        }
        Ok(exchanged)
    }

    fn run_here(&self, stage: Stage, scratch: &Location) -> Result<Box<dyn Running>> {
        log::info!("stage {}, on this machine: {}", stage.number, stage.summary);
        let (folder, inputs) =
            (scratch.join(&format!("stage-{}", stage.number)), [stage.streamed, stage.held].concat());
        let task = Task::new(&stage.program, inputs, (0, 1), self.threads, self.memory)?;
        Ok(Box::new(Finished { reports: vec![task.run(0, &folder)?], folder }))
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
            input: self.exchanged_bytes(&needs, |share| *share != Share::All),
            held: self.exchanged_bytes(&needs, |share| *share == Share::All),
            query: self.bytes,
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
            held.extend(self.output_of(source).files.iter().map(|file| whole(file, role.clone())));
        }
        let mappers = match placement {
            Placement::Single => 1,
            Placement::Dealt => self.limits.spread.tasks_for(sizes.input),
            Placement::Hashed { .. } => self.partitions as u64,
            Placement::Ranged(tasks) => tasks as u64,
        };
        // YARN ships what is broadcast.
        let readers =
            |source: &Source| if matches!(source.share, Share::All | Share::Files) { 1 } else { mappers };
        let fetches = needs.sources.iter().map(|source| readers(source) * self.exchanged(source).tasks).sum();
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
            fetches,
            sizes,
            limits: self.limits,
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
    match end {
        End::Exchange(Routing { order, .. }) if !order.is_empty() => {
            parts.push(format!("sorts by {}", list(order.iter().map(|key| &key.column.name))))
        }
        End::Exchange(Routing { keys, partitions: partitions @ 2.., .. }) => {
            parts.push(format!("shuffles by {} into {partitions} partitions", list(keys)))
        }
        _ => {}
    }
    parts.join("; ")
}
