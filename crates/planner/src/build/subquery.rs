//! Subqueries in expressions, as joins and as earlier steps.

use mrjoin_core::error::Result;
use mrjoin_expr::{Aggregate, Column, ColumnIds, Comparison, Expr, Fold, Op as ExprOp, Typer};
use mrjoin_values::Type;

use super::decorrelate::{Decorrelator, for_missing_groups};
use super::{Steps, as_columns, column_for};
use crate::plan::{JoinKind, Op, Plan};
use crate::program::StepKind;

pub struct Subquery {
    pub plan: Plan,
    pub used: SubqueryUse,
}

pub enum SubqueryUse {
    /// The first column gets the value of the second, which is the subquery's.
    Value(Column, Column),
    /// A semi, anti or mark join, for which a row must also pass these conditions.
    Exists(JoinKind, Vec<Expr>),
    /// A join with the rows that it gives for each outer row.
    Lateral(JoinKind, Vec<Expr>),
}

/// Whether a plan is sure to give at most one row.
fn is_one_row(plan: &Plan) -> bool {
    match &plan.op {
        Op::Aggregate(grouping) => grouping.keys.is_empty(),
        Op::Values { rows, .. } => rows.len() <= 1,
        Op::Limit { count: Some(..=1), .. } => true,
        Op::Map(_) | Op::Filter(_) | Op::Sort { .. } | Op::Window(_) | Op::Limit { .. } => {
            is_one_row(&plan.inputs[0])
        }
        _ => false,
    }
}

/// Takes filters and maps off the top of a plan for as long as `goes_on` wants. The conditions and the values are
/// then given in terms of what is left.
fn peel(
    mut plan: Plan,
    conditions: &mut Vec<Expr>,
    values: &mut [Expr],
    goes_on: impl Fn(&Plan) -> bool,
) -> Plan {
    while goes_on(&plan) {
        match &plan.op {
            Op::Filter(own) => drop(conditions.splice(..0, own.iter().cloned())),
            Op::Map(columns)
                if columns.iter().all(|(_, expr)| !expr.is_volatile())
                    && conditions.iter().chain(&*values).all(|expr| expr.size() < 1000) =>
            {
                for expr in conditions.iter_mut().chain(&mut *values) {
                    expr.replace_columns(&|id| {
                        columns.iter().find(|(column, _)| column.id == id).map(|(_, expr)| expr.clone())
                    });
                }
            }
            Op::Sort { .. } => {}
            _ => break,
        }
        plan = plan.inputs.remove(0);
    }
    plan
}

impl Steps<'_> {
    /// A plan of just one row, and the value in it: NULL if there was no row, and an error if there were several.
    fn single(&self, plan: Plan, value: Column, typer: &Typer) -> Result<(Plan, Expr)> {
        let [first, rows] = [("first", value.ty.clone()), ("count(*)", Type::BigInt)]
            .map(|(name, ty)| self.typing.new_column(name, ty));
        let has_several = rows.expr().compared(Comparison::Greater, Expr::integer(1, Type::BigInt));
        let message = Expr::text("a subquery that is to give one value gave several rows");
        let checked = if is_one_row(&plan) {
            first.expr()
        } else {
            typer.call("$unless", vec![first.expr(), has_several, message])?
        };
        let aggregates = vec![
            (first, Aggregate::new(Fold::First, Some(value.expr()), value.ty)),
            (rows, Aggregate::count_rows()),
        ];
        Ok((plan.group(Vec::new(), aggregates), checked))
    }

    /// The value of a subquery that uses no outer column.
    pub fn parameter(&mut self, plan: Plan, value: Column, typer: &Typer) -> Result<Expr> {
        let original = value.expr();
        let is_an_aggregate = plan
            .nodes()
            .iter()
            .find(|node| !matches!(node.op, Op::Map(_)))
            .is_some_and(|node| matches!(&node.op, Op::Aggregate(own) if own.keys.is_empty()));
        let (plan, checked) =
            if is_an_aggregate { (plan, value.expr()) } else { self.single(plan, value, typer)? };
        let (plan, columns) = as_columns(plan, vec![checked], self.typing);
        let parameter = Expr::call(
            ExprOp::Parameter(self.add(StepKind::Value, plan, columns)),
            Vec::new(),
            original.ty().clone(),
        );
        Ok(typer.passing_on(parameter, &original))
    }

    pub fn attach(&mut self, outer: Plan, Subquery { plan, used }: Subquery, typer: &Typer) -> Result<Plan> {
        let ids = outer.ids();
        let is_correlated = |plan: &Plan| !plan.free_columns().is_disjoint(&ids);
        match used {
            SubqueryUse::Exists(kind, mut conditions) => {
                let plan = peel(plan, &mut conditions, &mut [], is_correlated);
                Ok(self.join(outer, kind, plan, conditions))
            }
            SubqueryUse::Lateral(kind, conditions) => Ok(self.join(outer, kind, plan, conditions)),
            SubqueryUse::Value(result, value) => {
                let (mut conditions, mut values) = (Vec::new(), [value.expr()]);
                let mut groups = peel(plan.clone(), &mut conditions, &mut values, |_| true);
                if !matches!(&groups.op, Op::Aggregate(grouping) if grouping.keys.is_empty()) {
                    (groups, values[0]) = self.single(plan, value, typer)?;
                    conditions.clear();
                }
                let [value] = values;
                // What stood above the aggregate, such as a HAVING, sees the values of a missing group too.
                let value = if conditions.is_empty() { value } else { value.only_if(Expr::all(conditions)) };
                Ok(self.join_groups(outer, groups).map(vec![(result, value)]))
            }
        }
    }

    fn join(&mut self, outer: Plan, kind: JoinKind, plan: Plan, mut conditions: Vec<Expr>) -> Plan {
        let (mut outer, plan, columns) = self.correlation(outer, plan);
        if columns.is_empty() {
            return outer.join(kind, plan, conditions);
        }
        let alone = Decorrelator { steps: self, outer: &mut outer, columns: columns.clone() }.alone(plan);
        conditions.splice(..0, alone.conditions(&columns));
        outer.join(kind, alone.plan, conditions)
    }

    /// `groups` is an aggregate without keys.
    fn join_groups(&mut self, outer: Plan, groups: Plan) -> Plan {
        let (mut outer, mut groups, columns) = self.correlation(outer, groups);
        let (Op::Aggregate(grouping), false) = (&mut groups.op, columns.is_empty()) else {
            return outer.join(JoinKind::INNER, groups, Vec::new());
        };
        let mended = for_missing_groups(&mut grouping.aggregates, self);
        let alone = Decorrelator { steps: self, outer: &mut outer, columns: columns.clone() }
            .above(groups.op, groups.inputs.remove(0));
        let conditions = alone.conditions(&columns);
        outer.join(JoinKind::LEFT, alone.plan, conditions).map(mended)
    }

    /// The outer plan's columns that a subquery uses. One side of an equality that only they make up becomes such a
    /// column first.
    fn correlation(&self, outer: Plan, mut plan: Plan) -> (Plan, Plan, Vec<Column>) {
        let (ids, mut added): (ColumnIds, Vec<(Column, Expr)>) = (outer.ids(), Vec::new());
        plan.visit_mut(&mut |node| {
            let Op::Filter(conditions) = &mut node.op else { return };
            let equalities = conditions
                .iter_mut()
                .filter(|condition| condition.op() == Some(&ExprOp::Compare(Comparison::Equal)));
            for side in equalities.flat_map(Expr::args_mut) {
                if side.op().is_some()
                    && !side.columns().is_empty()
                    && side.uses_only(&ids)
                    && !side.is_volatile()
                {
                    added.push((column_for(side, self.typing), side.clone()));
                    *side = added[added.len() - 1].0.expr();
                }
            }
        });
        let (outer, free) = (outer.map(added), plan.free_columns());
        let columns = outer.output.iter().filter(|column| free.contains(&column.id)).cloned().collect();
        (outer, plan, columns)
    }
}
