//! JOIN, with ON, USING or NATURAL.

use mrjoin_core::error::{Result, bail, error};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::JoinType;
use mrjoin_expr::{Comparison, Expr};
use mrjoin_syntax::ast::{self, JoinConstraint, Name};
use mrjoin_syntax::{Place, Position, nearest};

use super::Binder;
use super::expression::Context;
use super::scope::{Named, Reach, Relation, Scope};
use crate::build::{Subquery, SubqueryUse, as_columns};
use crate::plan::{JoinKind, Plan};

impl Binder<'_> {
    pub(super) fn join(&mut self, join: &ast::Join, outer: Option<&Scope>) -> Result<Relation> {
        let left = self.relation(&join.left, outer)?;
        if let (ast::Relation::Generator { call, alias }, JoinConstraint::None, JoinType::Inner) =
            (&join.right, &join.constraint, join.kind)
        {
            return self.lateral_view(left, call, alias.as_ref(), false, outer);
        }
        let to_the_left = Scope { columns: &left.columns, outer };
        let is_lateral = matches!(
            join.right,
            ast::Relation::Subquery { is_lateral: true, .. } | ast::Relation::Generator { .. }
        );
        let right = self.relation(&join.right, if is_lateral { Some(&to_the_left) } else { outer })?;
        let sides = Sides { left, right };
        match &join.constraint {
            JoinConstraint::None => self.join_on(sides, join.kind, None, outer),
            JoinConstraint::On(condition) => self.join_on(sides, join.kind, Some(condition), outer),
            JoinConstraint::Using(names) => self.join_using(sides, join.kind, names),
            JoinConstraint::Natural => {
                let visible = |side: Side| sides[side].columns.iter().filter(|own| own.reach == Reach::Usual);
                let shared = visible(Side::Left)
                    .filter(|own| visible(Side::Right).any(|other| other.name == own.name));
                let names: Vec<_> = shared.map(|own| Name::new(&own.name, join.position)).collect();
                self.join_using(sides, join.kind, &names)
            }
        }
        .place(join.position)
    }

    fn joined(&mut self, left: Plan, how: JoinType, right: Plan, conditions: Vec<Expr>) -> Result<Plan> {
        if how.writes_alone(Side::Right, false) && !right.free_columns().is_disjoint(&left.ids()) {
            bail!(Usage, "a {how} join with LATERAL is not supported");
        }
        self.attach_all(
            left,
            vec![Subquery { plan: right, used: SubqueryUse::Lateral(JoinKind::Plain(how), conditions) }],
        )
    }

    fn join_on(
        &mut self,
        sides: Sides<Relation>,
        how: JoinType,
        on: Option<&ast::Expr>,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let Sides { left, right } = sides;
        let mut columns = [&left.columns[..], &right.columns].concat();
        let mut context = Context::new(Scope { columns: &columns, outer });
        let conditions = Vec::from_iter(on.map(|on| self.condition(on, &mut context)).transpose()?);
        let (mut plans, subqueries) = (Sides { left: left.plan, right: right.plan }, context.subqueries);
        let plan = if how == JoinType::Inner && !subqueries.is_empty() {
            let pairs = self.joined(plans.left, how, plans.right, Vec::new())?;
            self.attach_all(pairs, subqueries)?.filter(conditions)
        } else {
            for subquery in subqueries {
                let used = subquery.outer_columns();
                let side = Side::BOTH.into_iter().find(|&side| used.is_disjoint(&plans[side.other()].ids()));
                let side = side.ok_or_else(|| {
                    error!(
                        Usage,
                        "a subquery in the ON of a {how} join that uses both sides is not supported"
                    )
                })?;
                plans[side] =
                    self.attach_all(std::mem::replace(&mut plans[side], Plan::one_row()), vec![subquery])?;
            }
            self.joined(plans.left, how, plans.right, conditions)?
        };
        if !how.pairs() {
            columns.truncate(left.columns.len());
        }
        Ok(Relation { plan, columns })
    }

    /// Each key is then one column, which comes first.
    fn join_using(&mut self, mut sides: Sides<Relation>, how: JoinType, names: &[Name]) -> Result<Relation> {
        let (mut conditions, mut keys, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for name in names {
            let found = Sides::try_new(|side| self.key_of(&sides[side], side, name).place(name.position))?;
            let (left, right) = (found.left.column.expr(), found.right.column.expr());
            conditions.push(
                self.compare(left.clone(), Comparison::Equal, right.clone(), name.position)
                    .place(name.position)?,
            );
            values.push(match how {
                JoinType::Right => right,
                JoinType::Full => self.at(Position::default()).coalesce(vec![left, right])?,
                _ => left,
            });
            keys.push(found.left.spelling);
            for side in Side::BOTH {
                let is_the_key = |own: &&mut Named| own.name == name.key || own.is_at_position(&name.key);
                sides[side].columns.iter_mut().filter(is_the_key).for_each(|own| own.reach = Reach::ByTable);
            }
        }
        let Sides { left, right } = sides;
        let (plan, merged) =
            as_columns(self.joined(left.plan, how, right.plan, conditions)?, values, self.typing);
        let merged = keys.iter().zip(merged).map(|(name, column)| Named::new(name, column));
        Ok(Relation {
            plan,
            columns: merged
                .chain(left.columns)
                .chain(right.columns.into_iter().filter(|_| how.pairs()))
                .collect(),
        })
    }

    fn key_of(&mut self, relation: &Relation, side: Side, name: &Name) -> Result<Named> {
        let Some(found) = Scope { columns: &relation.columns, outer: None }.find(&[], name)? else {
            bail!(
                Usage,
                "the {side} side of the join has no column {name}{}",
                nearest(&name.key, relation.columns.iter().map(|own| &own.name))
            )
        };
        self.note_use(found, &name.key);
        Ok(found.clone())
    }
}
