//! An aggregate in two halves: each task reduces its own rows, and the few that are left are brought together.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{Aggregate, Expr, ExprSchemable, LogicalPlan, Projection, ident, lit, when};

use crate::failure::Fallible;
use crate::semantics;

pub struct Halves<'a> {
    whole: &'a Aggregate,
    keys: Vec<&'a Expr>,
    calls: Vec<&'a AggregateFunction>,
}

fn key(index: usize) -> String {
    format!("KEY{index}")
}

fn part(index: usize) -> String {
    format!("PART{index}")
}

impl<'a> Halves<'a> {
    /// `None` if a function needs all the values of its group at once.
    pub fn of(whole: &'a Aggregate) -> Option<Halves<'a>> {
        let call = |mut expr: &'a Expr| {
            while let Expr::Alias(alias) = expr {
                expr = &alias.expr;
            }
            let Expr::AggregateFunction(call) = expr else { return None };
            let adds_up = ["bool_and", "bool_or", "count", "max", "min", "sum"].contains(&call.func.name());
            (adds_up && !call.params.distinct).then_some(call)
        };
        let calls = whole.aggr_expr.iter().map(call).collect::<Option<_>>()?;
        Some(Halves { whole, keys: grouping_set_to_exprlist(&whole.group_expr).ok()?, calls })
    }

    /// Its first columns are the keys. With grouping sets it groups by all of theirs.
    pub fn first(&self, input: LogicalPlan) -> Fallible<LogicalPlan> {
        let keys =
            self.keys.iter().enumerate().map(|(index, &expr)| expr.clone().unalias().alias(key(index)));
        let calls = self
            .calls
            .iter()
            .enumerate()
            .map(|(index, &call)| Expr::AggregateFunction(call.clone()).alias(part(index)));
        Aggregate::try_new(Arc::new(input), keys.collect(), calls.collect()).map(LogicalPlan::Aggregate)
    }

    /// It has the whole aggregate's columns.
    pub fn second(&self, input: LogicalPlan) -> Fallible<LogicalPlan> {
        let column = |expr: Expr| {
            let index = self.keys.iter().position(|&known| *known == expr).expect("the keys are these");
            Ok(Transformed::yes(ident(key(index))))
        };
        let groups = match &self.whole.group_expr[..] {
            [sets @ Expr::GroupingSet(_)] => vec![sets.clone().map_children(column)?.data],
            _ => (0..self.keys.len()).map(|index| ident(key(index))).collect(),
        };
        let is_count = |call: &AggregateFunction| call.func.name() == "count";
        let merge = |(index, &call): (usize, &&AggregateFunction)| {
            let function = if is_count(call) {
                semantics::aggregate("sum").expect("there is one")
            } else {
                call.func.clone()
            };
            function.call(vec![ident(part(index))])
        };
        let merged =
            Aggregate::try_new(Arc::new(input), groups, self.calls.iter().enumerate().map(merge).collect())?;
        let mut columns: Vec<_> = merged.schema.columns().into_iter().map(Expr::Column).collect();
        for (column, _) in
            columns.iter_mut().rev().zip(self.calls.iter().rev()).filter(|(_, call)| is_count(call))
        {
            // The sum of no counts is null.
            *column = when(column.clone().is_null(), lit(0i64)).otherwise(column.clone())?;
        }
        let as_whole = columns.into_iter().zip(self.whole.schema.iter()).map(|(column, (table, field))| {
            Ok(column
                .cast_to(field.data_type(), &merged.schema)?
                .alias_qualified(table.cloned(), field.name()))
        });
        let columns = as_whole.collect::<Fallible<_>>()?;
        Projection::try_new_with_schema(
            columns,
            Arc::new(LogicalPlan::Aggregate(merged)),
            self.whole.schema.clone(),
        )
        .map(LogicalPlan::Projection)
    }
}
