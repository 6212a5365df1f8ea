//! One of our operators in DataFusion's plans, logical and physical.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::Session;
use datafusion::common::DFSchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore,
};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, SendableRecordBatchStream,
};
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use super::account::Ledger;
use super::join::{Join, JoinPlan, Memory};
use super::key_filter::KeyFilters;
use super::route::Route;
use super::scan::{Scan, ScanPlan};
use crate::catalog::TableFile;
use crate::failure::Fallible;

pub type Batches = BoxStream<'static, Fallible<RecordBatch>>;
pub type Inputs = Vec<Arc<dyn ExecutionPlan>>;

/// Work that any number of threads share. Each gets its part as it asks, so none waits for another to start.
pub trait Work: Send + Sync {
    fn share(self: Arc<Self>, inputs: Inputs, context: Arc<TaskContext>) -> Batches;
}

/// What an operator does, with nothing in it that belongs to one process.
#[derive(Clone, Serialize, Deserialize)]
pub enum Step {
    Scan(Arc<ScanPlan>),
    Join(Arc<JoinPlan>),
    /// The rows that an earlier stage or the shuffle brings, by their number.
    Blocks(usize),
    /// These two mark the borders within a stage, and go when it is cut there.
    Shuffle(Arc<Route>),
    Held,
}

impl Step {
    pub fn of(plan: &LogicalPlan) -> Option<&Step> {
        let LogicalPlan::Extension(Extension { node }) = plan else { return None };
        node.as_any().downcast_ref::<Operator>().map(|operator| &*operator.step)
    }

    pub fn over(self, inputs: Vec<LogicalPlan>, schema: DFSchemaRef) -> LogicalPlan {
        LogicalPlan::Extension(Extension {
            node: Arc::new(Operator { step: Arc::new(self), schema, inputs }),
        })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Step::Scan(scan) => scan.fmt(f),
            Step::Join(join) => f.write_str(&join.description),
            Step::Blocks(stage) => write!(f, "The rows of stage {stage}"),
            Step::Shuffle(route) => write!(f, "Shuffle {route}"),
            Step::Held => f.write_str("Every task reads all of"),
        }
    }
}

#[derive(Clone)]
struct Operator {
    step: Arc<Step>,
    schema: DFSchemaRef,
    inputs: Vec<LogicalPlan>,
}

impl Operator {
    fn identity(&self) -> usize {
        Arc::as_ptr(&self.step).addr()
    }
}

impl UserDefinedLogicalNodeCore for Operator {
    fn name(&self) -> &str {
        "mrjoin"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        self.inputs.iter().collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.step.fmt(f)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Fallible<Operator> {
        Ok(Operator { inputs, ..self.clone() })
    }
}

impl fmt::Debug for Operator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.step.fmt(f)
    }
}

impl PartialEq for Operator {
    fn eq(&self, other: &Operator) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Operator {}

impl PartialOrd for Operator {
    fn partial_cmp(&self, other: &Operator) -> Option<std::cmp::Ordering> {
        self.identity().partial_cmp(&other.identity())
    }
}

impl Hash for Operator {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// What a plan's steps read.
#[derive(Clone, Default)]
pub struct Supplies {
    /// By the line of their scan.
    pub files: HashMap<usize, Vec<TableFile>>,
    pub blocks: HashMap<usize, Arc<dyn Work>>,
    pub key_filters: KeyFilters,
}

/// Sets steps to work in this process.
pub struct Operators {
    pub threads: usize,
    /// What all joins together may hold.
    pub pool: Arc<dyn MemoryPool>,
    pub budget: usize,
    pub ledger: Ledger,
    pub supplies: Supplies,
}

impl Operators {
    fn work(&self, step: &Step) -> Arc<dyn Work> {
        let Supplies { files, blocks, key_filters } = &self.supplies;
        match step {
            Step::Scan(plan) => {
                let files = files.get(&plan.line).cloned().unwrap_or_default();
                Arc::new(Scan::new(plan.clone(), files, key_filters, self.ledger.clone()))
            }
            Step::Join(plan) => {
                let reservation = MemoryConsumer::new("join").register(&self.pool);
                let memory = Memory { reservation, least: self.budget / (4 * plan.joins), most: self.budget };
                Arc::new(Join::new(plan.clone(), memory, key_filters, self.ledger.clone()))
            }
            Step::Blocks(number) => blocks[number].clone(),
            Step::Shuffle(_) | Step::Held => unreachable!("a stage is cut before it runs"),
        }
    }
}

#[async_trait]
impl ExtensionPlanner for Operators {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Fallible<Option<Arc<dyn ExecutionPlan>>> {
        Ok(node.as_any().downcast_ref::<Operator>().map(|operator| {
            let equivalences = EquivalenceProperties::new(operator.schema.inner().clone());
            let properties = PlanProperties::new(
                equivalences,
                Partitioning::UnknownPartitioning(self.threads),
                EmissionType::Incremental,
                Boundedness::Bounded,
            );
            Arc::new(Exec {
                operator: operator.clone(),
                work: self.work(&operator.step),
                inputs: inputs.to_vec(),
                properties: Arc::new(properties),
                started: AtomicUsize::new(0),
            }) as _
        }))
    }
}

struct Exec {
    operator: Operator,
    work: Arc<dyn Work>,
    inputs: Inputs,
    properties: Arc<PlanProperties>,
    started: AtomicUsize,
}

impl fmt::Debug for Exec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.operator.step.fmt(f)
    }
}

impl DisplayAs for Exec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.operator.step.fmt(f)
    }
}

impl ExecutionPlan for Exec {
    fn name(&self) -> &str {
        "mrjoin"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Fallible<TreeNodeRecursion>,
    ) -> Fallible<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Inputs) -> Fallible<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Exec {
            operator: self.operator.clone(),
            work: self.work.clone(),
            inputs,
            properties: self.properties.clone(),
            started: AtomicUsize::new(0),
        }))
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Fallible<SendableRecordBatchStream> {
        if self.started.fetch_add(1, Relaxed) >= self.properties.partitioning.partition_count() {
            return datafusion::common::exec_err!(
                "a step of the plan was started again, and would lack the rows that it gave before"
            );
        }
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            self.work.clone().share(self.inputs.clone(), context),
        )))
    }
}
