//! Makes a subquery that uses an outer query's columns stand alone, after Neumann and Kemper's "Unnesting Arbitrary
//! Queries".
//!
//! The subquery is computed for all the distinct values of those columns at once: its domain. Each operator then
//! treats the domain's columns as further keys, and the outer query finds its rows by joining on them. Mostly a
//! condition equates them with the subquery's own columns, and those then take their place, with no domain at all.

use std::collections::HashMap;

use mrjoin_core::spec::JoinType;
use mrjoin_expr::{Aggregate, Column, ColumnId, ColumnIds, Comparison, Expr};
use mrjoin_values::Type;

use super::{Steps, as_columns};
use crate::plan::{JoinKind, Op, Plan, Window};

pub struct Decorrelator<'a, 'b> {
    pub steps: &'a mut Steps<'b>,
    pub outer: &'a mut Plan,
    /// Those of the outer plan that the subquery uses.
    pub columns: Vec<Column>,
}

/// A plan with a column for each of the outer query's.
pub struct Alone {
    pub plan: Plan,
    pub columns: Vec<Column>,
    /// Whether those may be NULL, so that a join on them must match NULLs.
    pub has_nulls: bool,
}

impl Alone {
    pub fn conditions(&self, others: &[Column]) -> Vec<Expr> {
        let comparison = if self.has_nulls { Comparison::NotDistinct } else { Comparison::Equal };
        others
            .iter()
            .zip(&self.columns)
            .map(|(other, own)| other.expr().compared(comparison, own.expr()))
            .collect()
    }
}

/// After a left join with groups, an aggregate of no rows is NULL. Each count is given its 0 here.
pub fn for_missing_groups(aggregates: &mut [(Column, Aggregate)], steps: &Steps) -> Vec<(Column, Expr)> {
    let mut mended = Vec::new();
    for (column, aggregate) in
        aggregates.iter_mut().filter(|(_, own)| own.of_nothing() != Expr::null(&own.ty))
    {
        let own = std::mem::replace(column, steps.typing.new_column(&column.name, column.ty.clone()));
        mended.push((own, column.expr().or_else(aggregate.of_nothing())));
    }
    mended
}

impl Decorrelator<'_, '_> {
    fn ids(&self) -> ColumnIds {
        self.columns.iter().map(|column| column.id).collect()
    }

    pub fn is_used_by(&self, plan: &Plan) -> bool {
        !plan.free_columns().is_disjoint(&self.ids())
    }

    fn renaming(&self, own: &[Column]) -> HashMap<ColumnId, Column> {
        self.columns.iter().map(|column| column.id).zip(own.iter().cloned()).collect()
    }

    fn domain(&mut self) -> Alone {
        let (plan, columns) = self.steps.second_use(self.outer, &self.columns);
        Alone { plan: plan.distinct(columns.clone()), columns, has_nulls: true }
    }

    pub fn alone(&mut self, plan: Plan) -> Alone {
        if !self.is_used_by(&plan) {
            let domain = self.domain();
            return Alone { plan: plan.join(JoinKind::INNER, domain.plan, Vec::new()), ..domain };
        }
        let Plan { op, mut inputs, .. } = plan;
        match op {
            Op::Filter(conditions) => self.filter(conditions, inputs.remove(0)),
            Op::Join(join) => self.join(join.kind, join.conditions, inputs),
            Op::Union { columns, sources } => self.union(columns, sources, inputs),
            Op::Limit { offset, count } => self.limit(offset, count, inputs.remove(0)),
            Op::Aggregate(mut grouping) if grouping.keys.is_empty() => {
                let mended = for_missing_groups(&mut grouping.aggregates, self.steps);
                let groups = self.above(Op::Aggregate(grouping), inputs.remove(0));
                let domain = self.domain();
                let conditions = groups.conditions(&domain.columns);
                Alone {
                    plan: domain.plan.join(JoinKind::LEFT, groups.plan, conditions).map(mended),
                    ..domain
                }
            }
            other => self.above(other, inputs.remove(0)),
        }
    }

    /// An operator of one input. An aggregate then has no row for values that have no rows.
    pub fn above(&mut self, mut op: Op, input: Plan) -> Alone {
        let below = self.alone(input);
        op.rename(&self.renaming(&below.columns));
        let add_keys = |keys: &mut Vec<Column>| {
            for column in &below.columns {
                if !keys.contains(column) {
                    keys.push(column.clone());
                }
            }
        };
        match &mut op {
            Op::Aggregate(grouping) => add_keys(&mut grouping.keys),
            Op::Window(window) => add_keys(&mut window.partition_by),
            _ => {}
        }
        Alone { plan: below.plan.then(op), ..below }
    }

    fn filter(&mut self, conditions: Vec<Expr>, input: Plan) -> Alone {
        let own = input.ids();
        let equal_to = |outer: &Column| {
            conditions.iter().filter_map(Expr::as_comparison).find_map(|(left, comparison, right)| {
                let inner = if left.as_column() == Some(outer) {
                    right
                } else {
                    Some(left).filter(|_| right.as_column() == Some(outer))?
                };
                // Equal doubles may differ in their sign.
                let is_same = comparison == Comparison::Equal && !outer.ty.contains(&Type::is_floating);
                (is_same && inner.uses_only(&own) && !inner.is_volatile()).then(|| inner.clone())
            })
        };
        let Some(equals) = self
            .columns
            .iter()
            .map(equal_to)
            .collect::<Option<Vec<_>>>()
            .filter(|_| !self.is_used_by(&input))
        else {
            return self.above(Op::Filter(conditions), input);
        };
        let ids = self.ids();
        let (plain, correlated): (Vec<_>, Vec<_>) =
            conditions.into_iter().partition(|condition| condition.columns().is_disjoint(&ids));
        let (plan, columns) = as_columns(input.filter(plain), equals.clone(), self.steps.typing);
        let renamed = self.renaming(&columns);
        let own_terms = |mut condition: Expr| {
            condition.replace(&mut |part| {
                equals.iter().position(|own| own == part).map(|index| columns[index].expr())
            });
            condition.replace_columns(&|id| renamed.get(&id).map(Column::expr));
            match condition.as_comparison() {
                Some((left, Comparison::Equal, right)) if left == right => left.clone().null_test().negated(),
                _ => condition,
            }
        };
        Alone { plan: plan.filter(correlated.into_iter().map(own_terms)), columns, has_nulls: false }
    }

    fn join(&mut self, kind: JoinKind, mut conditions: Vec<Expr>, mut inputs: Vec<Plan>) -> Alone {
        let (right, left) = (inputs.remove(1), inputs.remove(0));
        let keeps = |side| kind.keeps_unmatched(side);
        let needs_right = self.is_used_by(&right) || keeps(mrjoin_core::side::Side::Right);
        let needs_left =
            self.is_used_by(&left) || !needs_right || keeps(mrjoin_core::side::Side::Left) || !kind.pairs();
        if kind.is(JoinType::Inner) && !self.is_used_by(&left) && !needs_right {
            return self.filter(conditions, left.join(kind, right, Vec::new()));
        }
        let mut side = |plan: Plan, is_needed: bool| {
            if is_needed { self.alone(plan) } else { Alone { plan, columns: Vec::new(), has_nulls: false } }
        };
        let (left, right) = (side(left, needs_left), side(right, needs_right));
        let renamed = self.renaming(if needs_left { &left.columns } else { &right.columns });
        conditions
            .iter_mut()
            .for_each(|condition| condition.replace_columns(&|id| renamed.get(&id).map(Column::expr)));
        conditions.extend(right.conditions(&left.columns));
        let values = match kind.how() {
            JoinType::Full => left
                .columns
                .iter()
                .zip(&right.columns)
                .map(|(left, right)| left.expr().or_else(right.expr()))
                .collect(),
            JoinType::Right => right.columns.iter().map(Column::expr).collect(),
            _ => if needs_left { &left.columns } else { &right.columns }.iter().map(Column::expr).collect(),
        };
        let (plan, columns) =
            as_columns(left.plan.join(kind, right.plan, conditions), values, self.steps.typing);
        Alone { plan, columns, has_nulls: left.has_nulls || right.has_nulls }
    }

    fn union(&mut self, mut own: Vec<Column>, mut sources: Vec<Vec<Column>>, inputs: Vec<Plan>) -> Alone {
        let columns: Vec<_> = self
            .columns
            .iter()
            .map(|outer| self.steps.typing.new_column(&outer.name, outer.ty.clone()))
            .collect();
        let (mut plans, mut has_nulls) = (Vec::new(), false);
        for (input, sources) in inputs.into_iter().zip(&mut sources) {
            let alone = self.alone(input);
            sources.extend(alone.columns);
            has_nulls |= alone.has_nulls;
            plans.push(alone.plan);
        }
        own.extend(columns.clone());
        Alone { plan: Plan::new(Op::Union { columns: own, sources }, plans), columns, has_nulls }
    }

    /// Each outer row has a limit of its own.
    fn limit(&mut self, offset: usize, count: Option<usize>, mut input: Plan) -> Alone {
        let mut order = Vec::new();
        if let Op::Sort { keys, .. } = input.op {
            (order, input) = (keys, input.inputs.remove(0));
        }
        let number = self.steps.typing.new_column("row_number()", Type::Int);
        let numbered =
            self.above(Op::Window(Box::new(Window::numbering(Vec::new(), order, number.clone()))), input);
        let bound = |comparison, rows: usize| {
            number.expr().compared(comparison, Expr::integer(rows.min(i32::MAX as usize) as i32, Type::Int))
        };
        let most = count.map(|count| bound(Comparison::LessOrEqual, offset.saturating_add(count)));
        Alone {
            plan: numbered.plan.filter([bound(Comparison::Greater, offset)].into_iter().chain(most)),
            ..numbered
        }
    }
}
