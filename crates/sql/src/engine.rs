//! DataFusion's threads, memory and spill files, set up for one statement.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::common::DataFusionError;
use datafusion::common::config::ConfigOptions;
use datafusion::common::runtime::JoinSet;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::memory_pool::{GreedyMemoryPool, MemoryPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{self, ExecutionPlan};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use futures::StreamExt;
use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_storage::interrupt::Cleanup;
use mrjoin_storage::private_folder;
use tokio::runtime::Runtime;

use crate::exec::account::Ledger;
use crate::exec::{Operators, Supplies};
use crate::failure::{Fallible, Ours, carried};
use crate::output::Sink;
use crate::pool::Pool;
use crate::values::Zone;

/// Planning and evaluation recurse as deep as a statement nests. Only what is touched of this is ever memory.
const STACK: usize = 256 << 20;

/// The library's sorts and aggregates cannot spill with less, for each thread.
const LEAST_FOR_LIBRARY: usize = 16 << 20;

pub fn on_a_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK)
            .spawn_scoped(scope, work)
            .context(Kind::Memory, "starting a thread")?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

pub struct Engine {
    state: SessionState,
    pub threads: usize,
    pub memory: u64,
    runtime: Option<Runtime>,
    pub zone: Zone,
    pub started: DateTime<Utc>,
    join_pool: Arc<dyn MemoryPool>,
    pub join_budget: usize,
    _spill_folder: Cleanup,
}

impl Engine {
    pub fn new(threads: usize, memory: u64, zone: Zone) -> Result<Engine> {
        // The rest is for batches on their way.
        let (join_budget, library_budget) =
            ((memory / 2) as usize, ((memory / 3) as usize).max(threads * LEAST_FOR_LIBRARY));
        let mut config = ConfigOptions::new();
        config.catalog.create_default_catalog_and_schema = false;
        config.execution.target_partitions = threads;
        // A merge of spilled runs holds a batch of each.
        config
            .set(
                "datafusion.execution.batch_size",
                &(library_budget / (threads << 14)).clamp(512, 8192).to_string(),
            )
            .ours()?;
        config.execution.time_zone = zone.into();
        config.execution.skip_physical_aggregate_schema_check = true;
        config.execution.sort_spill_reservation_bytes =
            config.execution.sort_spill_reservation_bytes.min(library_budget / (8 * threads));
        // Our operators share their work among the threads themselves.
        config.optimizer.enable_round_robin_repartition = false;
        config.optimizer.enable_dynamic_filter_pushdown = false;

        let (folder, _spill_folder) = private_folder()?;
        let disk = DiskManagerBuilder::default()
            .with_mode(DiskManagerMode::Directories(vec![folder.path.into()]))
            .with_max_temp_directory_size(u64::MAX);
        let environment = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(Pool::new(library_budget, threads)))
            .with_disk_manager_builder(disk);
        let state = SessionStateBuilder::new()
            .with_config(config.into())
            .with_runtime_env(environment.build_arc().ours()?)
            .build();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_stack_size(STACK / 8)
            .build();
        Ok(Engine {
            state,
            threads,
            memory,
            runtime: Some(runtime.context(Kind::Memory, "starting threads")?),
            zone,
            started: Utc::now(),
            join_pool: Arc::new(GreedyMemoryPool::new(join_budget)),
            join_budget,
            _spill_folder,
        })
    }

    pub fn config(&self) -> Arc<ConfigOptions> {
        self.state.config_options().clone()
    }

    fn wait_for<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.as_ref().expect("it is there until the end").block_on(work)
    }

    pub fn physical(
        &self,
        plan: &LogicalPlan,
        supplies: Supplies,
        ledger: &Ledger,
    ) -> Fallible<Arc<dyn ExecutionPlan>> {
        let (threads, pool, budget) = (self.threads, self.join_pool.clone(), self.join_budget);
        let operators = Arc::new(Operators { threads, pool, budget, ledger: ledger.clone(), supplies });
        self.wait_for(
            DefaultPhysicalPlanner::with_extension_planners(vec![operators])
                .create_physical_plan(plan, &self.state),
        )
    }

    pub fn collect(&self, plan: Arc<dyn ExecutionPlan>) -> Fallible<RecordBatch> {
        let (schema, context) = (plan.schema(), self.state.task_ctx());
        let batches = self.wait_for(async {
            datafusion::common::runtime::SpawnedTask::spawn(physical_plan::collect(plan, context)).await
        });
        Ok(concat_batches(
            &schema,
            &batches.map_err(|cause| DataFusionError::ExecutionJoin(Box::new(cause)))??,
        )?)
    }

    /// Runs a lowered plan to the end of `sink`.
    pub fn execute(
        &self,
        plan: &LogicalPlan,
        supplies: Supplies,
        ledger: &Ledger,
        sink: Arc<dyn Sink>,
    ) -> Result<u64> {
        let rows = self.run(&self.physical(plan, supplies, ledger).ours()?, &sink).ours()?;
        sink.finish().map(|()| rows)
    }

    /// Each thread hands its own rows to the sink. Returns how many there were.
    pub fn run(&self, plan: &Arc<dyn ExecutionPlan>, sink: &Arc<dyn Sink>) -> Fallible<u64> {
        self.wait_for(async {
            let (mut tasks, context, mut written) =
                (JoinSet::<Fallible<u64>>::new(), self.state.task_ctx(), 0);
            for mut batches in physical_plan::execute_stream_partitioned(plan.clone(), context)? {
                let sink = sink.clone();
                tasks.spawn(async move {
                    let mut rows = 0;
                    while let Some(batch) = batches.next().await.transpose()? {
                        rows += batch.num_rows() as u64;
                        sink.write(&batch).map_err(carried)?;
                    }
                    Ok(rows)
                });
            }
            while let Some(ended) = tasks.join_next().await {
                written += ended.map_err(|cause| DataFusionError::ExecutionJoin(Box::new(cause)))??;
            }
            Ok(written)
        })
    }
}

impl Drop for Engine {
    /// After an error or a LIMIT, a thread may be far into a scan that nobody needs.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
