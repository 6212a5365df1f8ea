//! Spells SQL's larger forms out in the plan's few operators.

mod aggregate;
mod decorrelate;
mod subquery;

use mrjoin_expr::{Column, Expr, Typing};

pub use aggregate::{GroupingSets, aggregate, split};
pub use subquery::{Subquery, SubqueryUse};

use crate::plan::{Op, Plan};
use crate::program::{Step, StepKind};

/// Adds a column for each expression that is none.
pub fn as_columns(plan: Plan, exprs: Vec<Expr>, typing: &Typing) -> (Plan, Vec<Column>) {
    let (mut added, own) = (Vec::new(), plan.ids());
    let column = |expr: Expr| match expr {
        // One of an outer query is a value like any other here.
        Expr::Column(column) if own.contains(&column.id) => column,
        _ => {
            added.push((column_for(&expr, typing), expr));
            added[added.len() - 1].0.clone()
        }
    };
    let columns = exprs.into_iter().map(column).collect();
    (plan.map(added), columns)
}

/// It is called after its expression, as far as that is short.
pub fn column_for(expr: &Expr, typing: &Typing) -> Column {
    let name = if expr.size() <= 20 { expr.to_string() } else { "(…)".into() };
    typing.column_for(if name.len() <= 60 { &name } else { "(…)" }, &[expr], expr.ty().clone())
}

/// The steps of a program while it is bound.
pub struct Steps<'a> {
    pub all: &'a mut Vec<Step>,
    pub typing: &'a Typing,
}

impl Steps<'_> {
    pub fn add(&mut self, kind: StepKind, plan: Plan, columns: Vec<Column>) -> usize {
        self.all.push(Step { kind, plan, columns });
        self.all.len() - 1
    }

    /// A use of a step's rows, with a new column for each of its own.
    pub fn read(&self, step: usize) -> (Plan, Vec<Column>) {
        let mut pairs: Vec<(Column, _)> = Vec::new();
        let mut places = foldhash::HashMap::default();
        let own = |source: &Column| {
            let place = *places.entry(source.id).or_insert_with(|| {
                pairs.push((
                    self.typing.column_for(&source.name, &[&source.expr()], source.ty.clone()),
                    source.id,
                ));
                pairs.len() - 1
            });
            pairs[place].0.clone()
        };
        let columns = self.all[step].columns.iter().map(own).collect();
        (Plan::new(Op::Kept { step, columns: pairs }, Vec::new()), columns)
    }

    /// Lets a plan's rows be used again, and gives another use of them with these of its columns.
    pub fn second_use(&mut self, plan: &mut Plan, columns: &[Column]) -> (Plan, Vec<Column>) {
        let mut renamed = std::collections::HashMap::new();
        if plan.free_columns().is_empty() && !matches!(plan.op, Op::Kept { .. }) {
            // The plan's place is taken by a use that has its ids, so what is bound above it stays right.
            let kept = plan.copy(&mut renamed, self.typing);
            let own = plan.output.iter().map(|column| (column.clone(), renamed[&column.id].id)).collect();
            let step = self.add(StepKind::Kept("a subquery".into()), kept.clone(), kept.output);
            *plan = Plan::new(Op::Kept { step, columns: own }, Vec::new());
            renamed.clear();
        }
        (
            plan.copy(&mut renamed, self.typing),
            columns.iter().map(|column| renamed[&column.id].clone()).collect(),
        )
    }
}
