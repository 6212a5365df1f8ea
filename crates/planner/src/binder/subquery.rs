//! WHERE and HAVING, and the subqueries in any expression.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::text::count;
use mrjoin_expr::{Aggregate, Column, ColumnIds, Comparison, Expr, Fold};
use mrjoin_syntax::Place;
use mrjoin_syntax::ast::{self, ExprKind};
use mrjoin_values::Type;

use super::Binder;
use super::expression::Context;
use super::scope::{Named, Relation, Scope};
use crate::build::{Subquery, SubqueryUse, as_columns};
use crate::plan::{JoinKind, Op, Plan};

impl Subquery {
    /// The outer columns that it and its conditions use.
    pub fn outer_columns(&self) -> ColumnIds {
        let mut used = self.plan.free_columns();
        if let SubqueryUse::Exists(_, conditions) | SubqueryUse::Lateral(_, conditions) = &self.used {
            conditions.iter().for_each(|condition| condition.add_columns_to(&mut used));
        }
        used
    }
}

/// The conditions of a WHERE or a HAVING, each with the subqueries that it needs first.
pub type Filters = Vec<(Vec<Subquery>, Expr)>;

/// The rows of an IN's subquery, with each of its values beside the outer one that it is compared with.
struct Membership {
    plan: Plan,
    pairs: Vec<(Expr, Column)>,
}

impl Membership {
    fn equalities(&self) -> Vec<Expr> {
        self.pairs.iter().map(|(outer, own)| outer.clone().compared(Comparison::Equal, own.expr())).collect()
    }

    /// That no value is known to differ.
    fn possibilities(&self) -> Vec<Expr> {
        self.equalities().into_iter().map(|equality| equality.or_else(Expr::truth(true))).collect()
    }
}

impl Binder<'_> {
    pub(super) fn attach_all(&mut self, plan: Plan, subqueries: Vec<Subquery>) -> Result<Plan> {
        let (dialect, typing) = (self.dialect.clone(), self.typing);
        subqueries.into_iter().try_fold(plan, |plan, subquery| {
            self.steps().attach(plan, subquery, &typing.in_dialect(&dialect, Default::default()))
        })
    }

    /// An EXISTS or IN that is a whole condition is a semi or an anti join.
    pub(super) fn filters(
        &mut self,
        condition: Option<&ast::Expr>,
        context: &mut Context,
    ) -> Result<Filters> {
        let Some(condition) = condition else { return Ok(Vec::new()) };
        if let Some(all) = condition.args_of("and") {
            return all
                .iter()
                .map(|own| self.filters(Some(own), context))
                .collect::<Result<Vec<_>>>()
                .map(|all| all.into_iter().flatten().collect());
        }
        let earlier = std::mem::take(&mut context.subqueries);
        let (test, kind) = match condition.args_of("not") {
            Some([test]) => (test, JoinKind::ANTI),
            _ => (condition, JoinKind::SEMI),
        };
        let bound = match &test.kind {
            ExprKind::Exists(query) => self.exists_as(kind, query, context).map(|_| Expr::truth(true)),
            ExprKind::InQuery { operand, query } => self.in_as_join(kind, operand, query, context),
            _ => self.condition(condition, context),
        };
        Ok(vec![(std::mem::replace(&mut context.subqueries, earlier), bound.place(test.position)?)])
    }

    /// Conditions without subqueries come first, so that those are computed for fewer rows.
    pub(super) fn filtered(&mut self, mut plan: Plan, filters: Filters) -> Result<Plan> {
        let is_first = |(subqueries, condition): &(Vec<Subquery>, Expr), is_guarded: &mut bool| {
            *is_guarded |= !subqueries.is_empty();
            subqueries.is_empty() && !(*is_guarded && condition.can_fail())
        };
        let mut is_guarded = false;
        let (first, later): (Filters, Filters) =
            filters.into_iter().partition(|filter| is_first(filter, &mut is_guarded));
        plan = plan.filter(first.into_iter().map(|(_, condition)| condition));
        for (subqueries, condition) in later {
            plan = self.attach_all(plan, subqueries)?.filter([condition]);
        }
        Ok(plan)
    }

    /// Of the groups of an outer query, a subquery sees their keys.
    fn subquery(&mut self, query: &ast::Query, context: &Context) -> Result<Relation> {
        let grouped = |own: &Named| {
            let key = context
                .groups
                .as_ref()
                .and_then(|groups| groups.key_for(&own.column.expr())?.as_column().cloned());
            Named { column: key.unwrap_or(own.column.clone()), ..own.clone() }
        };
        let columns: Vec<_> = context.scope.columns.iter().map(grouped).collect();
        self.query(query, Some(&Scope { columns: &columns, ..context.scope }))
    }

    pub(super) fn value_of(&mut self, query: &ast::Query, context: &mut Context) -> Result<Expr> {
        let Relation { plan, columns } = self.subquery(query, context)?;
        let [Named { column, .. }] = &columns[..] else {
            bail!(Usage, "a subquery that is to give one value has {}", count(columns.len(), "column"))
        };
        if plan.free_columns().is_empty() {
            return self.parameter(plan, column.clone());
        }
        let result = self.typing.column_for("(subquery)", &[&column.expr()], column.ty.clone());
        context.subqueries.push(Subquery { plan, used: SubqueryUse::Value(result.clone(), column.clone()) });
        Ok(result.expr())
    }

    fn parameter(&mut self, plan: Plan, column: Column) -> Result<Expr> {
        let (dialect, typing) = (self.dialect.clone(), self.typing);
        self.steps().parameter(plan, column, &typing.in_dialect(&dialect, Default::default()))
    }

    fn exists_as(&mut self, kind: JoinKind, query: &ast::Query, context: &mut Context) -> Result<()> {
        let mut plan = self.subquery(query, context)?.plan;
        if plan.free_columns().is_empty() {
            plan = plan.then(Op::Limit { offset: 0, count: Some(1) });
        }
        context.subqueries.push(Subquery { plan, used: SubqueryUse::Exists(kind, Vec::new()) });
        Ok(())
    }

    pub(super) fn exists(&mut self, query: &ast::Query, context: &mut Context) -> Result<Expr> {
        let mark = self.typing.new_column("exists(…)", Type::Boolean);
        self.exists_as(JoinKind::Mark(mark.clone()), query, context).map(|()| mark.expr())
    }

    fn membership(
        &mut self,
        operand: &ast::Expr,
        query: &ast::Query,
        context: &mut Context,
    ) -> Result<Membership> {
        let operands = if let ExprKind::Row(values) = &operand.kind {
            self.exprs(values, context)?
        } else {
            vec![self.expr(operand, context)?]
        };
        let Relation { plan, columns } = self.subquery(query, context)?;
        if operands.len() != columns.len() {
            bail!(
                Usage,
                "IN compares {} with a subquery of {}",
                count(operands.len(), "value"),
                count(columns.len(), "column")
            );
        } else if operands.iter().any(Expr::is_volatile) {
            bail!(Usage, "a random value before IN and a subquery is not supported");
        }
        let comparable = |(outer, own): (Expr, &Named)| {
            let (outer, own) = self.as_keys(outer, own.column.expr(), operand.position)?;
            self.at(operand.position).comparable(outer, own, false)
        };
        let (outers, owns): (Vec<_>, Vec<_>) =
            operands.into_iter().zip(&columns).map(comparable).collect::<Result<_>>()?;
        let (plan, owns) = as_columns(plan, owns, self.typing);
        Ok(Membership { plan, pairs: outers.into_iter().zip(owns).collect() })
    }

    /// Gives the condition that is left.
    fn in_as_join(
        &mut self,
        kind: JoinKind,
        operand: &ast::Expr,
        query: &ast::Query,
        context: &mut Context,
    ) -> Result<Expr> {
        let mut rows = self.membership(operand, query, context)?;
        let (conditions, left) = match kind.how() {
            mrjoin_core::spec::JoinType::Semi => (rows.equalities(), Expr::truth(true)),
            _ => match self.is_unknown(&mut rows)? {
                Some(is_unknown) => (rows.equalities(), is_unknown.negated()),
                None => (rows.possibilities(), Expr::truth(true)),
            },
        };
        context.subqueries.push(Subquery { plan: rows.plan, used: SubqueryUse::Exists(kind, conditions) });
        Ok(left)
    }

    /// True if a value is equal, and otherwise NULL if one might be.
    pub(super) fn in_query(
        &mut self,
        operand: &ast::Expr,
        query: &ast::Query,
        context: &mut Context,
    ) -> Result<Expr> {
        let mut rows = self.membership(operand, query, context)?;
        let [is_there, may_be_there] =
            ["in (…)", "maybe in (…)"].map(|name| self.typing.new_column(name, Type::Boolean));
        let is_unknown = match self.is_unknown(&mut rows)? {
            Some(is_unknown) => is_unknown,
            None => {
                let (outers, owns): (Vec<_>, Vec<_>) = rows.pairs.iter().cloned().unzip();
                let (plan, owns) = self.steps().second_use(&mut rows.plan, &owns);
                let again = Membership { plan, pairs: outers.into_iter().zip(owns).collect() };
                let used = SubqueryUse::Exists(JoinKind::Mark(may_be_there.clone()), again.possibilities());
                context.subqueries.push(Subquery { plan: again.plan, used });
                may_be_there.expr()
            }
        };
        let used = SubqueryUse::Exists(JoinKind::Mark(is_there.clone()), rows.equalities());
        context.subqueries.push(Subquery { plan: rows.plan, used });
        Ok(Expr::any([is_there.expr(), Expr::all([is_unknown, Expr::null(&Type::Boolean)])]))
    }

    /// Whether a value that has no equal makes IN NULL, and not false. For one column of a subquery that is not
    /// correlated, two counts tell that.
    fn is_unknown(&mut self, rows: &mut Membership) -> Result<Option<Expr>> {
        let ([(outer, own)], true) = (&rows.pairs[..], rows.plan.free_columns().is_empty()) else {
            return Ok(None);
        };
        let (plan, columns) = self.steps().second_use(&mut rows.plan, std::slice::from_ref(own));
        // It is NULL without rows, and otherwise says whether any is NULL.
        let has_null = self.typing.new_column("max(… is null)", Type::Boolean);
        let summary = plan.group(
            Vec::new(),
            vec![(
                has_null.clone(),
                Aggregate::new(Fold::Max, Some(columns[0].expr().null_test()), Type::Boolean),
            )],
        );
        let has_null = self.parameter(summary, has_null)?;
        Ok(Some(Expr::all([
            has_null.clone().null_test().negated(),
            Expr::any([has_null, outer.clone().null_test()]),
        ])))
    }
}
