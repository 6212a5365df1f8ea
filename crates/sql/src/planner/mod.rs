//! From a query to a plan that can run: `scope`, `binder`, the library's optimiser, `join_order` and `lowering`.

pub mod binder;
pub mod direct;
pub mod estimate;
mod grouping;
mod inference;
mod join_order;
pub mod lowering;
mod names;
pub mod scope;
mod words;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::DFSchema;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Subquery, lit};
use datafusion::optimizer::{Optimizer, OptimizerContext};
use mrjoin_core::error::Result;
use mrjoin_core::side::Side;

use self::estimate::Estimator;
use crate::engine::Engine;
use crate::failure::{Fallible, Ours, carried};
use crate::semantics::analysis::rewrite_exprs;

/// What the flags ask of every join.
#[derive(Clone, Copy, Debug)]
pub struct Checks {
    pub unique: Option<Side>,
    pub counts_matches: bool,
    pub as_is: bool,
}

impl Checks {
    /// A promise about a join's sides holds only for the joins as they are written.
    fn allow_reordering(self) -> bool {
        self.unique.is_none() && !self.counts_matches
    }
}

/// Runs a subquery whose rows the planning needs.
pub type Evaluate<'a> = dyn Fn(Optimised) -> Result<RecordBatch> + 'a;

pub struct Planner<'a> {
    pub engine: &'a Engine,
    pub checks: Checks,
    /// Whether sizes matter even without a join.
    pub is_for_a_cluster: bool,
    pub evaluate: &'a Evaluate<'a>,
}

/// A plan whose joins are in their order, and what is known of its tables.
pub struct Optimised {
    pub plan: LogicalPlan,
    pub estimator: Estimator,
}

/// The library's rules that run before the joins are ordered, and after. Its own way of ordering them is left out.
const BEFORE: [&str; 14] = [
    "optimize_unions",
    "simplify_expressions",
    "replace_distinct_aggregate",
    "decorrelate_predicate_subquery",
    "scalar_subquery_to_join",
    "extract_equijoin_predicate",
    "eliminate_duplicated_expr",
    "eliminate_filter",
    "eliminate_limit",
    "propagate_empty_relation",
    "eliminate_outer_join",
    "push_down_limit",
    "push_down_filter",
    "single_distinct_aggregation_to_group_by",
];
const AFTER: [&str; 3] =
    ["extract_equijoin_predicate", "common_sub_expression_eliminate", "optimize_projections"];

impl Planner<'_> {
    pub fn plan(&self, plan: LogicalPlan) -> Result<Optimised> {
        let context = OptimizerContext::new_with_config_options(self.engine.config())
            .with_query_execution_start_time(self.engine.started);
        let optimise = |plan: LogicalPlan, names: &[&str]| {
            let rules: Vec<_> =
                Optimizer::new().rules.into_iter().filter(|rule| names.contains(&rule.name())).collect();
            debug_assert_eq!(rules.len(), names.len(), "the library has renamed a rule");
            Optimizer::with_rules(rules).optimize(plan, &context, |_, _| {}).ours()
        };
        let mut plan = optimise(self.settle_subqueries(plan).ours()?, &BEFORE)?;
        let has_joins = plan.exists(|node| Ok(matches!(node, LogicalPlan::Join(_)))).ours()?;
        let estimator = Estimator::new(self.engine.zone, has_joins || self.is_for_a_cluster);
        if self.checks.allow_reordering() {
            plan = join_order::reorder(plan, &estimator).ours()?;
        }
        let plan = optimise(plan, &AFTER)?;
        let inspect = |node: &LogicalPlan| {
            node.apply_subqueries(|_| {
                Err(crate::failure::unfit(
                    "a subquery is not supported at this place, or with this use of the outer query; write it as a join".into(),
                ))
            })
        };
        plan.apply(inspect).map(|_: TreeNodeRecursion| ()).ours()?;
        // The tables' files are listed now, before anything is written.
        estimator.of(&plan)?;
        Ok(Optimised { plan, estimator })
    }

    /// Runs each subquery that stands alone and gives one value, so that the value can choose partitions and rows.
    fn settle_subqueries(&self, plan: LogicalPlan) -> Fallible<LogicalPlan> {
        let stands_alone = |subquery: &Subquery| {
            subquery.outer_ref_columns.is_empty() && subquery.subquery.all_out_ref_exprs().is_empty()
        };
        let first_rows = |rows: LogicalPlanBuilder, most: usize| {
            self.plan(rows.limit(0, Some(most))?.build()?).and_then(self.evaluate).map_err(carried)
        };
        let settle = |expr: Expr, _: &DFSchema| match &expr {
            Expr::Exists(test) if stands_alone(&test.subquery) => {
                let rows = first_rows(
                    LogicalPlanBuilder::from(test.subquery.subquery.clone()).project([lit(true)])?,
                    1,
                )?;
                Ok(lit((rows.num_rows() > 0) != test.negated))
            }
            Expr::ScalarSubquery(subquery) if stands_alone(subquery) => {
                match first_rows(LogicalPlanBuilder::from(subquery.subquery.clone()), 2)?.column(0) {
                    values if values.len() > 1 => Err(carried(mrjoin_core::error::error!(
                        Data,
                        "a subquery that stands for one value gives several rows"
                    ))),
                    values if values.is_empty() => ScalarValue::try_from(values.data_type()).map(lit),
                    values => ScalarValue::try_from_array(values, 0).map(lit),
                }
            }
            _ => Ok(expr),
        };
        let has_subqueries = |plan: &LogicalPlan| {
            plan.apply_subqueries(|_| Ok(TreeNodeRecursion::Stop))
                .map(|found| found == TreeNodeRecursion::Stop)
        };
        plan.transform_down_with_subqueries(|plan| {
            if has_subqueries(&plan)? { rewrite_exprs(plan, settle) } else { Ok(Transformed::no(plan)) }
        })
        .data()
    }
}

/// A line for each step, above its inputs.
pub fn describe(plan: &LogicalPlan) -> Vec<String> {
    let below = plan.inputs().into_iter().flat_map(describe);
    match plan {
        LogicalPlan::Projection(projection)
            if projection.expr.iter().all(|expr| expr.try_as_col().is_some()) =>
        {
            below.collect()
        }
        LogicalPlan::SubqueryAlias(_) => below.collect(),
        _ => [plan.display().to_string()].into_iter().chain(below.map(|line| format!("  {line}"))).collect(),
    }
}

/// An expression, for people.
pub fn shown(expr: &Expr) -> String {
    expr.human_display().to_string()
}
