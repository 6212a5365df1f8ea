//! Gives a bound plan Spark's implicit casts.

use std::sync::Arc;

use datafusion::arrow::array::new_empty_array;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr::WindowFunctionParams;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    BinaryExpr, Cast, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, TryCast, Union,
    WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition, lit, when,
};
use datafusion::optimizer::Analyzer;
use mrjoin_core::spec::Ignore;

use super::arithmetic::call;
use super::function::{Function, Param, Takes};
use super::types::{common_of, is_text};
use super::{cast, doubles, subqueries};
use crate::failure::{Fallible, carried, unfit};
use crate::values::decimal::bounded;
use crate::values::{TEXT, TIMESTAMP};

pub fn analyse(plan: LogicalPlan, config: &ConfigOptions, ignore: &[Ignore]) -> Fallible<LogicalPlan> {
    let unify = |plan| {
        let plan = rewrite_exprs(plan, |expr, schema| unify(expr, schema, ignore))?;
        plan.map_data(|plan| match plan {
            LogicalPlan::Union(union) => unify_union(union),
            LogicalPlan::Filter(mut filter) => {
                filter.predicate = subqueries::rewrite_condition(filter.predicate, filter.input.schema())?;
                Ok(LogicalPlan::Filter(filter))
            }
            other => Ok(other),
        })
    };
    let plan = Analyzer::new().execute_and_check(
        plan.transform_up_with_subqueries(unify)?.data,
        config,
        |_, _| {},
    )?;
    plan.transform_up_with_subqueries(|plan| rewrite_exprs(plan, own_cast)).data()
}

/// Rewrites each expression of one node from its leaves up, and keeps the names of the node's columns.
pub fn rewrite_exprs(
    plan: LogicalPlan,
    mut rewrite: impl FnMut(Expr, &DFSchema) -> Fallible<Expr>,
) -> Fallible<Transformed<LogicalPlan>> {
    let (schema, names) = (merge_schema(&plan.inputs()), NamePreserver::new(&plan));
    let plan = plan.map_expressions(|expr| {
        let name = names.save(&expr);
        Ok(expr
            .transform_up(|expr| rewrite(expr, &schema).map(Transformed::yes))?
            .update_data(|expr| name.restore(expr)))
    })?;
    plan.data.recompute_schema().map(Transformed::yes)
}

/// The second argument of `$loosely`.
pub fn bits_of(ignore: &[Ignore]) -> i64 {
    ignore.iter().fold(0, |bits, &what| bits | 1 << what as u8)
}

pub fn is_comparison(op: Operator) -> bool {
    use Operator::*;
    matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

fn unify(mut expr: Expr, schema: &DFSchema, ignore: &[Ignore]) -> Fallible<Expr> {
    match &mut expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) => {
            let shared = meet(vec![left, right], schema)?;
            let table = |expr: &Expr| {
                match expr {
                    Expr::Cast(cast) => cast.expr.try_as_col(),
                    other => other.try_as_col(),
                }
                .map(|column| column.relation.clone())
            };
            let is_join = table(left).zip(table(right)).is_some_and(|(a, b)| a != b);
            if *op == Operator::Eq && is_join && is_text(&shared) && !ignore.is_empty() {
                let bits = lit(bits_of(ignore));
                [left, right]
                    .into_iter()
                    .for_each(|key| **key = call("$loosely", vec![std::mem::take(key), bits.clone()]));
            }
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And | Operator::Or, right }) => {
            keep_lists_apart(left, right)?
        }
        Expr::AggregateFunction(call)
            if matches!(call.func.name(), "min" | "max") && is_double(&call.params.args, schema) =>
        {
            call.func = doubles::plainly(&call.func)
        }
        Expr::WindowFunction(call) => {
            count_in_days(&mut call.params, schema)?;
            if let WindowFunctionDefinition::AggregateUDF(function) = &mut call.fun
                && function.name() != "count"
                && is_double(&call.params.args, schema)
            {
                *function = doubles::plainly(function);
            }
        }
        Expr::Between(between) => {
            drop(meet(vec![&mut between.expr, &mut between.low, &mut between.high], schema)?)
        }
        Expr::InList(test) => {
            drop(meet([&mut *test.expr].into_iter().chain(&mut test.list).collect(), schema)?)
        }
        Expr::Like(like) => [&mut like.expr, &mut like.pattern]
            .into_iter()
            .try_for_each(|operand| bring(operand, &TEXT, schema))?,
        Expr::Case(case) => {
            let (whens, thens): (Vec<_>, Vec<_>) =
                case.when_then_expr.iter_mut().map(|(when, then)| (&mut **when, &mut **then)).unzip();
            if let Some(operand) = &mut case.expr {
                meet(whens.into_iter().chain([&mut **operand]).collect(), schema)?;
            }
            meet(thens.into_iter().chain(case.else_expr.as_deref_mut()).collect(), schema)?;
        }
        Expr::Exists(test) => subqueries::check_correlation(&test.subquery.subquery, 0)?,
        Expr::ScalarSubquery(subquery) => subqueries::check_correlation(&subquery.subquery, 1)?,
        Expr::InSubquery(test) => {
            subqueries::check_correlation(&test.subquery.subquery, 0)?;
            let inner = test.subquery.subquery.clone();
            let shared =
                common_of(&[test.expr.get_type(schema)?, inner.schema().field(0).data_type().clone()])?;
            bring(&mut test.expr, &shared, schema)?;
            test.subquery.subquery = Arc::new(project_as(inner, &[shared])?);
        }
        Expr::Negative(operand) if !matches!(operand.get_type(schema)?, DataType::Interval(_)) => {
            return Ok(call("$negative", vec![std::mem::take(operand)]));
        }
        Expr::ScalarFunction(call) => match Function::of(&call.func) {
            Some(Function { takes: Takes::Operands(2, _), .. }) => prepare_operands(&mut call.args, schema)?,
            Some(Function { takes: Takes::Many(Param::Common | Param::Ordered, _), .. }) => {
                drop(meet(call.args.iter_mut().collect(), schema)?)
            }
            _ => {}
        },
        _ => {}
    }
    Ok(expr)
}

fn is_double(args: &[Expr], schema: &DFSchema) -> bool {
    args.first().is_some_and(|arg| arg.get_type(schema).is_ok_and(|data_type| data_type.is_floating()))
}

/// The library would take a plain number for so many months.
fn count_in_days(window: &mut WindowFunctionParams, schema: &DFSchema) -> Fallible<()> {
    let frame = &mut window.window_frame;
    let Some(key) = window.order_by.first().filter(|_| frame.units == WindowFrameUnits::Range) else {
        return Ok(());
    };
    for bound in [&mut frame.start_bound, &mut frame.end_bound] {
        if let WindowFrameBound::Preceding(ScalarValue::Utf8(Some(text)))
        | WindowFrameBound::Following(ScalarValue::Utf8(Some(text))) = bound
            && text.parse::<f64>().is_ok()
        {
            match key.expr.get_type(schema)? {
                DataType::Date32 => *text += " days",
                DataType::Timestamp(..) => {
                    return Err(unfit("a RANGE of timestamps needs an INTERVAL".into()));
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// The library merges two IN lists of one value as if that were never null.
fn keep_lists_apart(left: &Expr, right: &mut Expr) -> Fallible<()> {
    let guard = |expr: Expr| match &expr {
        Expr::InList(test)
            if left
                .exists(|other| Ok(matches!(other, Expr::InList(other) if other.expr == test.expr)))? =>
        {
            when(test.expr.clone().is_not_null(), expr)
                .end()
                .map(|guarded| Transformed::new(guarded, true, TreeNodeRecursion::Jump))
        }
        _ => Ok(Transformed::no(expr)),
    };
    *right = std::mem::take(right).transform_down(guard)?.data;
    Ok(())
}

/// The library's integer literals are all bigints. Spark's are ints, and beside a decimal just their digits.
fn narrow(literal: &mut Expr, is_beside_decimal: bool) {
    let &mut Expr::Literal(ScalarValue::Int64(Some(value)), _) = literal else { return };
    if is_beside_decimal {
        let DataType::Decimal128(digits, _) = bounded(value.unsigned_abs().max(1).ilog10() as i32 + 1, 0)
        else {
            return;
        };
        *literal = lit(ScalarValue::Decimal128(Some(value.into()), digits, 0));
    } else if let Ok(value) = i32::try_from(value) {
        *literal = lit(value);
    }
}

fn prepare_operands(operands: &mut [Expr], schema: &DFSchema) -> Fallible<()> {
    let types = [operands[0].get_type(schema)?, operands[1].get_type(schema)?];
    operands.iter_mut().for_each(|operand| {
        narrow(operand, types.iter().any(|data_type| matches!(data_type, DataType::Decimal128(..))))
    });
    let has_hours = |expr: &Expr| matches!(expr, Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(interval)), _) if interval.nanoseconds != 0);
    match types.iter().position(|data_type| *data_type == DataType::Date32) {
        Some(date) if has_hours(&operands[1 - date]) => bring(&mut operands[date], &TIMESTAMP, schema),
        _ => Ok(()),
    }
}

/// Brings expressions to their common type.
fn meet(mut exprs: Vec<&mut Expr>, schema: &DFSchema) -> Fallible<DataType> {
    exprs.iter_mut().for_each(|expr| narrow(expr, false));
    let shared = common_of(&exprs.iter().map(|expr| expr.get_type(schema)).collect::<Fallible<Vec<_>>>()?)?;
    exprs.into_iter().try_for_each(|expr| bring(expr, &shared, schema)).map(|()| shared)
}

fn bring(expr: &mut Expr, to: &DataType, schema: &DFSchema) -> Fallible<()> {
    if expr.get_type(schema)? != *to {
        *expr = Expr::Cast(Cast::new(Box::new(std::mem::take(expr)), to.clone()));
    }
    Ok(())
}

/// The plan with its columns as these types.
pub fn project_as(plan: Arc<LogicalPlan>, types: &[DataType]) -> Fallible<LogicalPlan> {
    let column = |(column, to): (datafusion::common::Column, &DataType)| {
        let mut expr = Expr::Column(column.clone());
        bring(&mut expr, to, plan.schema())?;
        Ok(if expr.try_as_col().is_some() {
            expr
        } else {
            expr.alias_qualified(column.relation, column.name)
        })
    };
    let exprs = plan.schema().columns().into_iter().zip(types).map(column).collect::<Fallible<Vec<_>>>()?;
    if exprs.iter().all(|expr| expr.try_as_col().is_some()) {
        Ok(Arc::unwrap_or_clone(plan))
    } else {
        LogicalPlanBuilder::from(plan).project(exprs)?.build()
    }
}

fn unify_union(union: Union) -> Fallible<LogicalPlan> {
    let types_at = |index| {
        union.inputs.iter().map(|input| input.schema().field(index).data_type().clone()).collect::<Vec<_>>()
    };
    let types = (0..union.schema.fields().len())
        .map(|index| common_of(&types_at(index)))
        .collect::<Fallible<Vec<_>>>()?;
    let inputs = union
        .inputs
        .into_iter()
        .map(|input| project_as(input, &types).map(Arc::new))
        .collect::<Fallible<_>>()?;
    Union::try_new_with_loose_types(inputs).map(LogicalPlan::Union)
}

fn own_cast(expr: Expr, schema: &DFSchema) -> Fallible<Expr> {
    let (Expr::Cast(Cast { expr: operand, field }) | Expr::TryCast(TryCast { expr: operand, field })) = &expr
    else {
        return Ok(expr);
    };
    let (from, to) = (operand.get_type(schema)?, field.data_type());
    if cast::is_transparent(&from, to) {
        return Ok(expr);
    }
    // A cast that can never work is refused before any row is read.
    cast::cast(&new_empty_array(&from), to, Default::default()).map_err(carried)?;
    Ok(cast::call((**operand).clone(), to, matches!(expr, Expr::TryCast(_))))
}
