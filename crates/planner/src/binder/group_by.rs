//! GROUP BY, and the aggregates of its groups.

use mrjoin_core::error::{Result, bail, error};
use mrjoin_expr::{Aggregate, Column, ColumnIds, Comparison, Expr, Op};
use mrjoin_syntax::Place;
use mrjoin_syntax::ast::{self, ExprKind, GroupBy};
use mrjoin_values::{Scalar, Type};

use super::Binder;
use super::call::is_aggregate;
use super::expression::{Context, contains, dotted};
use super::select::Item;
use crate::build::{self, GroupingSets, Subquery, as_columns};
use crate::plan::Plan;

pub struct Groups {
    /// Each as it was bound, with the column that has it once the rows are grouped.
    keys: Vec<(Expr, Column)>,
    /// Those that have them before.
    inputs: Vec<Column>,
    /// The positions of each set's keys, and the column that has a set's own position.
    sets: Option<(Vec<Vec<usize>>, Column)>,
    aggregates: Vec<(Column, Aggregate)>,
    /// Those in the arguments of aggregates.
    subqueries: Vec<Subquery>,
}

impl Groups {
    fn position(&self, expr: &Expr) -> Option<usize> {
        self.keys.iter().position(|(key, _)| key.is_same_as(expr))
    }

    pub fn has_key(&self, expr: &Expr) -> bool {
        self.position(expr).is_some()
    }

    pub fn key_for(&self, expr: &Expr) -> Option<Expr> {
        self.position(expr).map(|index| self.keys[index].1.expr())
    }

    /// The input's columns that an expression of the groups cannot use.
    pub fn lost_columns(&self, input: &Plan) -> ColumnIds {
        let mut lost = input.ids();
        lost.retain(|id| self.keys.iter().all(|(_, key)| key.id != *id));
        lost
    }
}

fn has_query_or_window(expr: &ast::Expr) -> bool {
    matches!(&expr.kind, ExprKind::InQuery { .. } | ExprKind::Exists(_) | ExprKind::Subquery(_))
        || matches!(&expr.kind, ExprKind::Call(call) if call.over.is_some())
}

impl Binder<'_> {
    pub(super) fn group_by(
        &mut self,
        plan: Plan,
        group_by: Option<&GroupBy>,
        items: &[Item],
        context: &mut Context,
    ) -> Result<(Plan, Groups)> {
        let (written, sets) = match group_by {
            None => (Vec::new(), None),
            Some(GroupBy::Sets { keys, sets }) => (
                keys.iter().map(|key| self.group_key(key, items, context)).collect::<Result<Vec<_>>>()?,
                sets.clone(),
            ),
            Some(GroupBy::All) => {
                let plain =
                    items.iter().filter(|item| item.expr().is_none_or(|expr| !contains(expr, &is_aggregate)));
                (plain.map(|item| self.item_value(item, context)).collect::<Result<_>>()?, None)
            }
        };
        // A key that is written twice is one.
        let mut exprs: Vec<Expr> = Vec::new();
        let mut place = |key: &Expr| {
            exprs.iter().position(|known| known.is_same_as(key)).unwrap_or_else(|| {
                exprs.push(key.clone());
                exprs.len() - 1
            })
        };
        let places: Vec<_> = written.iter().map(&mut place).collect();
        let sets = sets.map(|sets| {
            sets.iter().map(|set| set.iter().map(|&key| places[key]).collect()).collect::<Vec<Vec<_>>>()
        });
        let plan = self.attach_all(plan, std::mem::take(&mut context.subqueries))?;
        let (plan, inputs) = as_columns(plan, exprs.clone(), self.typing);
        let grouped = |input: &Column| {
            if sets.is_some() {
                self.typing.column_for(&input.name, &[&input.expr()], input.ty.clone())
            } else {
                input.clone()
            }
        };
        let keys = exprs.into_iter().zip(inputs.iter().map(grouped)).collect();
        let sets = sets.map(|sets| (sets, self.typing.new_column("grouping set", Type::Int)));
        Ok((plan, Groups { keys, inputs, sets, aggregates: Vec::new(), subqueries: Vec::new() }))
    }

    /// A key may be an item of the SELECT, by its position or by a name that no column has.
    fn group_key(&mut self, key: &ast::Expr, items: &[Item], context: &mut Context) -> Result<Expr> {
        let item = match &key.kind {
            ExprKind::Literal(Scalar::Integer(number), Type::Int) if self.dialect.groups_by_position => {
                let item = usize::try_from(number - 1).ok().and_then(|index| items.get(index));
                Some(
                    item.ok_or_else(|| error!(Usage, "the SELECT has no item {number}"))
                        .place(key.position)?,
                )
            }
            ExprKind::Name(name) if matches!(context.scope.find(&[], name), Ok(None)) => {
                items.iter().find(|item| item.name().to_lowercase() == name.key)
            }
            _ => None,
        };
        match item {
            Some(item) => self.item_value(item, context),
            None => self.expr(key, context),
        }
    }

    /// The key that an expression is as a whole. Its parts are not looked at, since `a + 1` may be a key beside `a`.
    pub(super) fn as_group_key(&mut self, expr: &ast::Expr, context: &mut Context) -> Option<Expr> {
        let groups = context
            .groups
            .as_ref()
            .filter(|groups| groups.keys.iter().any(|(key, _)| key.as_column().is_none()))?;
        let is_an_alias = |parts: Vec<&ast::Name>| {
            parts.len() == 1 && context.aliases.iter().any(|(name, _)| *name == parts[0].key)
        };
        let is_constant = matches!(expr.kind, ExprKind::Literal(..));
        if is_constant
            || dotted(expr).is_some_and(is_an_alias)
            || contains(expr, &|part| is_aggregate(part) || has_query_or_window(part))
        {
            return None;
        }
        let ungrouped = self.expr(
            expr,
            &mut Context { parameters: context.parameters.clone(), ..Context::new(context.scope) },
        );
        groups.key_for(&ungrouped.ok()?)
    }

    pub(super) fn aggregate_call(&mut self, call: &ast::Call, context: &mut Context) -> Result<Expr> {
        let Some(groups) = &mut context.groups else {
            bail!(Usage, "the aggregate {} is not allowed here", call.name)
        };
        let mut inner = Context::new(context.scope);
        let (args, modifiers) = self.arguments_and_modifiers(call, &mut inner)?;
        let used: ColumnIds = args.iter().flat_map(Expr::columns).collect();
        if !used.is_empty() && used.iter().all(|&id| context.scope.is_of_outer(id)) {
            bail!(Usage, "an aggregate of just an outer query's columns in a subquery is not supported");
        }
        groups.subqueries.extend(inner.subqueries);
        self.at(call.name.position).aggregate(&call.name.key, args, modifiers, &mut |aggregate| {
            let is_it = |(_, known): &&(Column, Aggregate)| match (&known.arg, &aggregate.arg) {
                (Some(ours), Some(theirs)) => {
                    *known == Aggregate { arg: Some(ours.clone()), ..aggregate.clone() }
                        && ours.is_same_as(theirs)
                        && !ours.is_volatile()
                }
                _ => *known == aggregate,
            };
            if let Some((column, _)) =
                groups.aggregates.iter().filter(|(_, known)| known.fold == aggregate.fold).find(is_it)
            {
                return Ok(column.expr());
            }
            let name = if aggregate.arg.as_ref().is_none_or(|arg| arg.size() <= 20) {
                aggregate.to_string()
            } else {
                format!("{}(…)", call.name)
            };
            let column = self.typing.column_for(&name, &Vec::from_iter(&aggregate.arg), aggregate.ty.clone());
            groups.aggregates.push((column.clone(), aggregate));
            Ok(column.expr())
        })
    }

    /// A bit for each key, which is set in the rows of a set that lacks it. The first key's is the highest.
    pub(super) fn grouping(&mut self, call: &ast::Call, context: &mut Context) -> Result<Expr> {
        let args = self.exprs(&call.args, &mut Context::new(context.scope))?;
        let Some(groups @ Groups { sets: Some((sets, number)), .. }) = &context.groups else {
            bail!(Usage, "{} needs ROLLUP, CUBE or GROUPING SETS", call.name)
        };
        let position =
            |arg: &Expr| groups.position(arg).ok_or_else(|| error!(Usage, "{arg} is not in GROUP BY"));
        let keys = if args.is_empty() {
            (0..groups.keys.len()).collect()
        } else {
            args.iter().map(position).collect::<Result<Vec<_>>>()?
        };
        if keys.len() > 63 {
            bail!(Usage, "{} takes at most 63 keys", call.name);
        }
        let ty = if call.name.key == "grouping" && keys.len() == 1 { Type::TinyInt } else { Type::BigInt };
        let bits = |set: &Vec<usize>| {
            Expr::integer(
                keys.iter().fold(0i64, |bits, key| bits << 1 | i64::from(!set.contains(key))),
                ty.clone(),
            )
        };
        let branch = |(index, set)| {
            [number.expr().compared(Comparison::Equal, Expr::integer(index as i32, Type::Int)), bits(set)]
        };
        let args = sets.iter().enumerate().flat_map(branch).chain([Expr::null(&ty)]).collect();
        Ok(Expr::call(Op::Case, args, ty))
    }

    pub(super) fn grouped(&mut self, plan: Plan, groups: Groups) -> Result<Plan> {
        let Groups { keys, inputs, sets, aggregates, subqueries } = groups;
        let sets = sets.map(|(sets, number)| GroupingSets {
            sets,
            keys: keys.into_iter().map(|(_, column)| column).collect(),
            number,
        });
        Ok(build::aggregate(self.attach_all(plan, subqueries)?, inputs, sets, aggregates, self.typing))
    }
}
