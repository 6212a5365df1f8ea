//! An expression that is ready to be evaluated, and can still travel to a task.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use mrjoin_core::error::{Result, bail};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::failure::{Fallible, Ours};
use crate::semantics::portable::{Columns, Postfix};
use crate::values::Zone;

#[derive(Clone)]
pub struct Formula {
    pub evaluator: Arc<dyn PhysicalExpr>,
    expr: Expr,
    schema: DFSchemaRef,
    zone: Zone,
}

impl Formula {
    pub fn new(expr: &Expr, schema: &DFSchema, zone: Zone) -> Result<Formula> {
        let is_subquery =
            |part: &Expr| Ok(matches!(part, Expr::Exists(_) | Expr::InSubquery(_) | Expr::ScalarSubquery(_)));
        if expr.exists(is_subquery).ours()? {
            bail!(Usage, "a subquery is not supported in this join's condition; move it to WHERE or FROM");
        }
        let (mut config, mut properties) = (ConfigOptions::new(), ExecutionProps::new());
        config.execution.time_zone = zone.into();
        properties.mark_start_execution(Arc::new(config));
        let evaluator =
            create_physical_expr(expr, schema, &properties, &PhysicalPlanningContext::default()).ours()?;
        Ok(Formula { evaluator, expr: expr.clone(), schema: Arc::new(schema.clone()), zone })
    }

    pub fn column(&self, batch: &RecordBatch) -> Fallible<ArrayRef> {
        self.evaluator.evaluate(batch)?.into_array(batch.num_rows())
    }
}

impl Serialize for Formula {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let expr = Postfix::of(&self.expr, &self.schema).ours().map_err(ser::Error::custom)?;
        (expr, Columns::of(&self.schema), self.zone).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Formula {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Formula, D::Error> {
        let (expr, columns, zone) = <(Postfix, Columns, Zone)>::deserialize(deserializer)?;
        let restore = || {
            let schema = columns.restore().ours()?;
            Formula::new(&expr.restore(&schema).ours()?, &schema, zone)
        };
        restore().map_err(de::Error::custom)
    }
}
