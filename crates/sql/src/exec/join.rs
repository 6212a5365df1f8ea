//! The equi-join: the core's `Build` holds one side, and the other's batches probe it.
//!
//! All threads build, then each takes probe partitions as it can. The one that ends the last of them settles the
//! build side and joins whatever was spilled.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Mutex, RwLock};

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, StringViewArray};
use datafusion::arrow::compute::kernels::cmp::eq;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::DataFusionError;
use datafusion::common::runtime::JoinSet;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, SendableRecordBatchStream};
use futures::StreamExt;
use mrjoin_core::account::Tally;
use mrjoin_core::error::error;
use mrjoin_core::join::key::{NULL, null_word_matches};
use mrjoin_core::join::{Block, Blocks, Build, Partition, ROW_OVERHEAD, Scatter, Table};
use mrjoin_core::parallel::lock;
use mrjoin_core::side::{Side, Sides};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::KeyFilter;
use super::account::Ledger;
use super::codec::{Bodies, Keys, decode, readable};
use super::formula::Formula;
use super::key_filter::KeyFilters;
use super::operator::{Batches, Inputs, Work};
use super::probe::{Probing, Settling, unmatched_keys};
use crate::failure::{Fallible, carried};

/// When a row comes out on its own, once it is known whether it has a partner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Alone {
    Never,
    IfMatched,
    IfUnmatched,
    /// With a column that says which.
    Marked,
}

/// A column of the payload of a side, or else the mark.
pub type Slot = Option<(Side, usize)>;

#[derive(Serialize, Deserialize)]
pub struct Residual {
    /// It is evaluated on a batch of just these.
    pub slots: Vec<Slot>,
    pub schema: SchemaRef,
    pub formula: Formula,
}

/// What a join does. Its inputs are the left side, then the right.
#[derive(Serialize, Deserialize)]
pub struct JoinPlan {
    pub description: String,
    pub build: Side,
    pub pairs: bool,
    pub alone: Sides<Alone>,
    pub keys: Sides<Vec<Formula>>,
    pub key_types: Vec<DataType>,
    pub nulls_match: bool,
    /// The columns of each input that the output or the residual needs, and their types.
    pub payload: Sides<Vec<usize>>,
    pub payload_types: Sides<Vec<DataType>>,
    pub residual: Option<Residual>,
    pub output: Vec<Slot>,
    pub schema: SchemaRef,
    /// Parts of the key, each with the number of the filter that it fills.
    pub key_filters: Vec<(usize, usize)>,
    /// Its line in the account, and how many joins share the memory.
    pub line: usize,
    pub joins: usize,
    pub is_unique: bool,
    pub refuses_null_words: bool,
}

/// The joins of a query share `reservation`'s pool. Each may take `least` whatever the others have.
pub struct Memory {
    pub reservation: MemoryReservation,
    pub least: usize,
    pub most: usize,
}

pub struct Join {
    plan: Arc<JoinPlan>,
    memory: Memory,
    ledger: Ledger,
    key_filters: Vec<Arc<KeyFilter>>,
    built: OnceCell<Result<(), Arc<DataFusionError>>>,
    build: RwLock<Build>,
    /// For each key filter, its keys so far; `None` once they are too many.
    filter_keys: Mutex<Option<Vec<Vec<i64>>>>,
    holds_null_word: [AtomicBool; 2],
    /// Probe partitions that were taken, and that have ended.
    taken: AtomicUsize,
    ended: AtomicUsize,
}

const NULL_WORDS: [&str; 2] = ["null", "NULL"];

impl Join {
    pub fn new(plan: Arc<JoinPlan>, memory: Memory, filters: &KeyFilters, ledger: Ledger) -> Join {
        let key_filters = plan.key_filters.iter().map(|&(_, number)| filters.get(number)).collect();
        let (built, holds_null_word, taken, ended) = Default::default();
        let (build, filter_keys) = (
            RwLock::new(Build::new(memory.most as u64)),
            Mutex::new(Some(vec![Vec::new(); plan.key_filters.len()])),
        );
        Join { plan, memory, ledger, key_filters, built, build, filter_keys, holds_null_word, taken, ended }
    }

    fn count<'k>(&self, side: Side, tally: Tally, unmatched: impl Iterator<Item = &'k [u8]>) {
        self.ledger.with(|account| {
            let join = &mut account.joins[self.plan.line];
            let wanted = join.keys_wanted(side).min(tally.unmatched as usize);
            unmatched.take(wanted).for_each(|key| join.unmatched[side].note(key));
            join.account.tables[side].add(tally);
        });
    }

    /// A batch's keys, and its payload.
    fn split(&self, side: Side, batch: &RecordBatch) -> Fallible<(Keys, Vec<ArrayRef>)> {
        let parts =
            self.plan.keys[side].iter().map(|part| part.column(batch)).collect::<Fallible<Vec<_>>>()?;
        if self.plan.refuses_null_words {
            self.check_null_words(side, &parts)?;
        }
        if side == self.plan.build {
            let mut all = lock(&self.filter_keys);
            all.take_if(|all| {
                all.first().is_some_and(|keys| keys.len() > (self.memory.most / 256).clamp(1 << 10, 8 << 20))
            });
            all.iter_mut()
                .flatten()
                .zip(&self.plan.key_filters)
                .for_each(|(keys, (part, _))| KeyFilter::collect(&parts[*part], keys));
        }
        let keys = Keys::new(&parts, self.plan.nulls_match)?;
        let null_keyed = keys.iter().filter(|key| key.is_empty()).count() as u64;
        self.count(
            side,
            Tally { read: batch.num_rows() as u64, null_keyed, ..Tally::default() },
            std::iter::empty(),
        );
        Ok((keys, self.plan.payload[side].iter().map(|&column| batch.column(column).clone()).collect()))
    }

    fn check_null_words(&self, side: Side, parts: &[ArrayRef]) -> Fallible<()> {
        for (word, is_held) in NULL_WORDS.into_iter().zip(&self.holds_null_word) {
            for part in parts
                .iter()
                .filter_map(|part| part.as_string_view_opt())
                .filter(|_| side == self.plan.build || is_held.load(Relaxed))
            {
                match eq(part, &StringViewArray::new_scalar(word))?.true_count() {
                    0 => {}
                    _ if side == self.plan.build => is_held.store(true, Relaxed),
                    _ => return Err(carried(null_word_matches(word))),
                }
            }
        }
        Ok(())
    }

    /// Returns how many records there are.
    fn encode(&self, side: Side, keys: &Keys, payload: &[ArrayRef], block: &mut Block) -> Fallible<usize> {
        let (bodies, mut body, mut records) = (Bodies::new(payload)?, Vec::new(), 0);
        let keeps_null_keys = matches!(self.plan.alone[side], Alone::IfUnmatched | Alone::Marked);
        block.bytes.clear();
        for (row, key) in keys.iter().enumerate().filter(|&(_, key)| key != NULL || keeps_null_keys) {
            body.clear();
            bodies.write(row, &mut body);
            block.push(key, &body);
            records += 1;
        }
        Ok(records)
    }

    async fn build_from(self: Arc<Self>, mut batches: SendableRecordBatchStream) -> Fallible<()> {
        let mut block = Block::default();
        while let Some(batch) = batches.next().await {
            let (keys, payload) = self.split(self.plan.build, &batch?)?;
            let records = self.encode(self.plan.build, &keys, &payload, &mut block)?;
            let mut build = self.build.write().expect("no thread panicked");
            if let Some(size) = build.table().map(Table::size) {
                self.reserve(size + block.bytes.len() + records * ROW_OVERHEAD, &mut build);
            }
            build.insert(block.records()).map_err(carried)?;
            if build.table().is_none() && self.memory.reservation.size() > 0 {
                // Until its partitions are joined, the memory serves the joins below.
                *build.table_mut() = Table::new(self.memory.most as u64);
                self.memory.reservation.free();
            }
        }
        Ok(())
    }

    /// Gives the table `wanted` bytes, or else what it has.
    fn reserve(&self, wanted: usize, build: &mut Build) {
        let Memory { reservation, least, .. } = &self.memory;
        if wanted > reservation.size() && reservation.try_resize(wanted).is_err() {
            reservation.resize(reservation.size().max(wanted.min(*least)));
        }
        build.table_mut().set_budget(reservation.size());
    }

    async fn build(
        self: &Arc<Self>,
        input: &Arc<dyn ExecutionPlan>,
        context: &Arc<TaskContext>,
    ) -> Fallible<()> {
        let mut tasks = JoinSet::new();
        for partition in 0..input.output_partitioning().partition_count() {
            tasks.spawn(self.clone().build_from(input.execute(partition, context.clone())?));
        }
        while let Some(ended) = tasks.join_next().await {
            ended.map_err(|cause| DataFusionError::ExecutionJoin(Box::new(cause)))??;
        }
        let mut build = self.build.write().expect("no thread panicked");
        build.seal(input.output_partitioning().partition_count()).map_err(carried)?;
        lock(&self.filter_keys)
            .take()
            .into_iter()
            .flatten()
            .zip(&self.key_filters)
            .for_each(|(keys, filter)| filter.fill(&keys));
        build.table().map_or(Ok(()), |table| self.check_unique(table))
    }

    fn check_unique(&self, table: &Table) -> Fallible<()> {
        match table.repeated_key().filter(|_| self.plan.is_unique) {
            Some(key) => {
                let (side, key) = (self.plan.build, readable(key, &self.plan.key_types));
                let title = self.ledger.with(|account| account.joins[self.plan.line].title());
                Err(carried(error!(
                    Check / AllowRepeats,
                    "in the {title}, the {side} side repeats the key {key}"
                )))
            }
            None => Ok(()),
        }
    }
}

impl Work for Join {
    fn share(self: Arc<Self>, inputs: Inputs, context: Arc<TaskContext>) -> Batches {
        let inputs = Sides { left: inputs[0].clone(), right: inputs[1].clone() };
        let (scatter, block) = Default::default();
        let thread = Thread {
            join: self,
            inputs,
            context,
            stage: Stage::Start,
            probing: None,
            spilled: None,
            scatter,
            block,
        };
        futures::stream::try_unfold(thread, |mut thread| async {
            Ok(thread.next().await?.map(|batch| (batch, thread)))
        })
        .boxed()
    }
}

struct Thread {
    join: Arc<Join>,
    inputs: Sides<Arc<dyn ExecutionPlan>>,
    context: Arc<TaskContext>,
    stage: Stage,
    /// The batch at hand, whose pairs may be many batches.
    probing: Option<Probing>,
    spilled: Option<Spilled>,
    scatter: Scatter,
    block: Block,
}

enum Stage {
    Start,
    Probe(SendableRecordBatchStream),
    ProbeSpilled(Blocks),
    Settle(Settling),
    NextTable,
    Done,
}

/// The partition at hand. One key's build side is loaded in slices, and the whole probe side passes each.
struct Spilled {
    partition: Partition,
    slices: Option<Blocks>,
    /// For each probe row of a sliced partition, whether it has matched so far.
    matched: Vec<bool>,
    passed: usize,
}

impl Thread {
    async fn next(&mut self) -> Fallible<Option<RecordBatch>> {
        let join = self.join.clone();
        loop {
            if let Some(batch) = self.next_of_probing(&join)? {
                return Ok(Some(batch));
            }
            match &mut self.stage {
                Stage::Start => {
                    let build = || async {
                        join.build(&self.inputs[join.plan.build], &self.context).await.map_err(Arc::new)
                    };
                    join.built.get_or_init(build).await.clone().map_err(DataFusionError::Shared)?;
                    // Tokio keeps the task that was woken last for this thread, which will now be busy for long.
                    // A further task takes that place, so that another thread can have the first.
                    tokio::spawn(async {});
                    self.take_partition(&join)?;
                }
                Stage::Probe(batches) => match batches.next().await {
                    Some(batch) => self.start_probing(&join, &batch?)?,
                    None => self.end_partition(&join)?,
                },
                Stage::Done => return Ok(None),
                _ => {
                    if let Some(batch) = self.finish_step(&join)? {
                        return Ok(Some(batch));
                    }
                }
            }
        }
    }

    fn take_partition(&mut self, join: &Join) -> Fallible<()> {
        let (input, partition) = (&self.inputs[join.plan.build.other()], join.taken.fetch_add(1, SeqCst));
        let is_left = partition < input.output_partitioning().partition_count();
        self.stage =
            if is_left { Stage::Probe(input.execute(partition, self.context.clone())?) } else { Stage::Done };
        Ok(())
    }

    fn end_partition(&mut self, join: &Join) -> Fallible<()> {
        let probe = join.plan.build.other();
        if join.ended.fetch_add(1, SeqCst) + 1 < self.inputs[probe].output_partitioning().partition_count() {
            return self.take_partition(join);
        }
        self.stage = Stage::Settle(Settling::default());
        Ok(())
    }

    fn start_probing(&mut self, join: &Join, batch: &RecordBatch) -> Fallible<()> {
        let side = join.plan.build.other();
        let (keys, payload) = join.split(side, batch)?;
        let build = join.build.read().expect("no thread panicked");
        match build.table() {
            Some(table) => self.probing = Some(Probing::new(&join.plan, table, keys, payload)),
            None => {
                join.encode(side, &keys, &payload, &mut self.block)?;
                build.defer(&self.block, &mut self.scatter).map_err(carried)?;
            }
        }
        Ok(())
    }

    fn next_of_probing(&mut self, join: &Join) -> Fallible<Option<RecordBatch>> {
        let Some(probing) = &mut self.probing else { return Ok(None) };
        if let Some(pairs) = probing.next_pairs(
            &join.plan,
            join.build.read().expect("no thread panicked").table().expect("it is probed"),
        )? {
            return Ok(Some(pairs));
        }
        let mut probing = self.probing.take().expect("it was just there");
        if let Some(Spilled { slices: Some(slices), matched, passed, .. }) = &mut self.spilled {
            matched.resize(matched.len().max(*passed + probing.matched.len()), false);
            for (now, before) in probing.matched.iter_mut().zip(&mut matched[*passed..]) {
                (*now, *before) = (*now | *before, *now | *before);
            }
            *passed += probing.matched.len();
            if !slices.is_exhausted() {
                return Ok(None);
            }
        }
        join.count(join.plan.build.other(), probing.tally(), probing.unmatched_keys());
        probing.settle(&join.plan)
    }

    /// One step of what only the last thread does.
    fn finish_step(&mut self, join: &Join) -> Fallible<Option<RecordBatch>> {
        let (plan, mut build) = (&join.plan, join.build.write().expect("no thread panicked"));
        match &mut self.stage {
            Stage::Settle(settling) => {
                match build.table().map(|table| settling.next_rows(plan, table)).transpose()?.flatten() {
                    Some(batch) => return Ok(Some(batch)),
                    None => {
                        let keys = build.table().into_iter().flat_map(unmatched_keys);
                        join.count(plan.build, std::mem::take(&mut settling.tally), keys);
                        self.stage = Stage::NextTable;
                    }
                }
            }
            Stage::ProbeSpilled(blocks) => match blocks.next_block(&mut self.block).map_err(carried)? {
                true => {
                    let payload = decode(
                        self.block.records().map(|record| record.body).collect(),
                        &plan.payload_types[plan.build.other()],
                    )?;
                    self.probing = Some(Probing::new(
                        plan,
                        build.table().expect("it is loaded"),
                        Keys::of_records(self.block.records()),
                        payload,
                    ));
                }
                false => self.stage = Stage::Settle(Settling::default()),
            },
            _ => self.load_next_table(join, &mut build)?,
        }
        Ok(None)
    }

    fn load_next_table(&mut self, join: &Join, build: &mut Build) -> Fallible<()> {
        if build.table().is_none() {
            // As much as the pool has left: half of the budget, a quarter, or the least.
            [2, 4, usize::MAX]
                .into_iter()
                .for_each(|share| join.reserve((join.memory.most / share).max(join.memory.least), build));
        }
        let has_slices =
            |spilled: &Spilled| spilled.slices.as_ref().is_some_and(|slices| !slices.is_exhausted());
        if !self.spilled.as_ref().is_some_and(has_slices) {
            let next = build.next_partition(1).map_err(carried)?;
            self.spilled = next.map(|partition| Spilled {
                slices: partition.is_one_key.then(|| partition.build_side()),
                partition,
                matched: Vec::new(),
                passed: 0,
            });
        }
        let Some(Spilled { partition, slices, passed, .. }) = &mut self.spilled else {
            *build = Build::new(0);
            join.memory.reservation.free();
            self.stage = Stage::Done;
            return Ok(());
        };
        if let Some(slices) = slices {
            build.load_slice(slices).map_err(carried)?;
            *passed = 0;
        }
        self.stage = Stage::ProbeSpilled(partition.probe_side());
        join.check_unique(build.table().expect("it is loaded"))
    }
}
