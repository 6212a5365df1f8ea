//! Subqueries, where the library's joins would give other rows.
//!
//! IN has three values, and those joins have two, so the third is spelt out with EXISTS.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, JoinType, LogicalPlan, LogicalPlanBuilder, Operator, Subquery, lit, not,
};

use crate::failure::{Fallible, unfit};

/// Rewrites a condition, in which unknown and false come to the same.
pub fn rewrite_condition(condition: Expr, schema: &DFSchema) -> Fallible<Expr> {
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) => {
            let [left, right] =
                [left, right].map(|operand| rewrite_condition(*operand, schema).map(Box::new));
            Ok(Expr::BinaryExpr(BinaryExpr::new(left?, op, right?)))
        }
        Expr::Not(inner) if matches!(*inner, Expr::InSubquery(_)) => {
            let Expr::InSubquery(test) = *inner else { unreachable!("it was just matched") };
            rewrite_condition(Expr::InSubquery(InSubquery { negated: !test.negated, ..test }), schema)
        }
        Expr::InSubquery(test) if test.negated => {
            let Cases { matches, has_null, has_rows } = Cases::of(&test, schema)?;
            Ok(absent(matches).and(absent(has_null)).and(test.expr.is_not_null().or(absent(has_rows))))
        }
        Expr::InSubquery(_) => Ok(condition),
        other => other
            .transform_up(|expr| {
                let Expr::InSubquery(test) = expr else { return Ok(Transformed::no(expr)) };
                let Cases { matches, has_null, has_rows } = Cases::of(&test, schema)?;
                let is_unknown = present(has_null).or(test.expr.is_null().and(present(has_rows)));
                let is_in = present(matches).or(is_unknown.and(lit(ScalarValue::Boolean(None))));
                Ok(Transformed::yes(if test.negated { not(is_in) } else { is_in }))
            })
            .data(),
    }
}

/// The library turns a correlated subquery into a join by lifting its conditions, also past steps whose result that changes.
/// It mends so many `totals`, which are aggregates without GROUP BY.
pub fn check_correlation(plan: &LogicalPlan, mut totals: usize) -> Fallible<()> {
    let reaches_out = |plan: &LogicalPlan| !plan.all_out_ref_exprs().is_empty();
    let obstacle = match plan {
        _ if !reaches_out(plan) => return Ok(()),
        LogicalPlan::Window(_) => Some("a window"),
        LogicalPlan::Limit(limit) if limit.skip.is_some() => Some("OFFSET"),
        LogicalPlan::Union(_) => Some("UNION"),
        LogicalPlan::Join(join)
            if join.join_type != JoinType::Inner
                && (join.join_type != JoinType::Left || reaches_out(&join.right)) =>
        {
            Some("an outer, semi or anti join")
        }
        LogicalPlan::Aggregate(aggregate)
            if matches!(aggregate.group_expr[..], [] | [Expr::GroupingSet(_)]) =>
        {
            let is_mended = totals > 0 && aggregate.group_expr.is_empty();
            totals = 0;
            (!is_mended).then_some("an aggregate without plain GROUP BY")
        }
        _ => None,
    };
    match obstacle {
        Some(what) => Err(unfit(format!(
            "a subquery that uses the outer query's columns below {what} is not supported; write it as a join"
        ))),
        None => plan.inputs().into_iter().try_for_each(|input| check_correlation(input, totals)),
    }
}

struct Cases {
    matches: LogicalPlan,
    has_null: LogicalPlan,
    has_rows: LogicalPlan,
}

impl Cases {
    fn of(test: &InSubquery, schema: &DFSchema) -> Fallible<Cases> {
        let outer = |expr: Expr| match &expr {
            Expr::Column(column) => {
                Ok(Transformed::yes(Expr::OuterReferenceColumn(expr.to_field(schema)?.1, column.clone())))
            }
            _ => Ok(Transformed::no(expr)),
        };
        // The subquery may name its table as the outer query does.
        let own = Expr::Column(test.subquery.subquery.schema().columns().remove(0));
        let rows = LogicalPlanBuilder::from(test.subquery.subquery.clone()).project([own.alias("$in")])?;
        let value = Expr::Column(rows.schema().columns().remove(0));
        Ok(Cases {
            matches: rows
                .clone()
                .filter(value.clone().eq((*test.expr).clone().transform_up(outer)?.data))?
                .build()?,
            has_null: rows.clone().filter(value.is_null())?.build()?,
            has_rows: rows.build()?,
        })
    }
}

fn exists(plan: LogicalPlan, negated: bool) -> Expr {
    let subquery = Subquery {
        outer_ref_columns: plan.all_out_ref_exprs(),
        subquery: Arc::new(plan),
        spans: Default::default(),
    };
    Expr::Exists(Exists { subquery, negated })
}

fn present(plan: LogicalPlan) -> Expr {
    exists(plan, false)
}

fn absent(plan: LogicalPlan) -> Expr {
    exists(plan, true)
}
