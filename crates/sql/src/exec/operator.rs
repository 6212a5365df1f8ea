//! One of our operators in DataFusion's plans, logical and physical.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::Session;
use datafusion::common::DFSchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::TaskContext;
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

use crate::failure::Fallible;

pub type Batches = BoxStream<'static, Fallible<RecordBatch>>;
pub type Inputs = Vec<Arc<dyn ExecutionPlan>>;

/// Work that any number of threads share. Each gets its part as it asks, so none waits for another to start.
pub trait Work: fmt::Display + Send + Sync {
    fn share(self: Arc<Self>, inputs: Inputs, context: Arc<TaskContext>) -> Batches;
}

#[derive(Clone)]
pub struct Operator {
    pub work: Arc<dyn Work>,
    pub schema: DFSchemaRef,
    pub inputs: Vec<LogicalPlan>,
}

impl Operator {
    pub fn into_plan(self) -> LogicalPlan {
        LogicalPlan::Extension(Extension { node: Arc::new(self) })
    }

    fn identity(&self) -> usize {
        Arc::as_ptr(&self.work).addr()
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
        self.work.fmt(f)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Fallible<Operator> {
        Ok(Operator { inputs, ..self.clone() })
    }
}

impl fmt::Debug for Operator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.work.fmt(f)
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

/// Makes physical operators, each with so many threads.
pub struct Operators(pub usize);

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
                Partitioning::UnknownPartitioning(self.0),
                EmissionType::Incremental,
                Boundedness::Bounded,
            );
            Arc::new(Exec {
                operator: operator.clone(),
                inputs: inputs.to_vec(),
                properties: Arc::new(properties),
                started: AtomicUsize::new(0),
            }) as _
        }))
    }
}

#[derive(Debug)]
struct Exec {
    operator: Operator,
    inputs: Inputs,
    properties: Arc<PlanProperties>,
    started: AtomicUsize,
}

impl DisplayAs for Exec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.operator.work.fmt(f)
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
            self.operator.work.clone().share(self.inputs.clone(), context),
        )))
    }
}
