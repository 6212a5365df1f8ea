//! ORDER BY.

use mrjoin_core::error::{Result, bail, error};
use mrjoin_expr::{Column, Expr};
use mrjoin_syntax::ast::{self, ExprKind};
use mrjoin_syntax::{Place, Position};
use mrjoin_values::{Scalar, Type};

use super::Binder;
use super::expression::Context;
use super::scope::{Relation, Scope};
use crate::build::as_columns;
use crate::plan::{Op, Plan, SortKey};

/// Each value with the key that it stands for.
pub type Order<'q> = Vec<(Expr, &'q ast::SortKey)>;

impl Binder<'_> {
    /// `items` are the values that a position can name.
    pub(super) fn order<'q>(
        &mut self,
        query: &'q ast::Query,
        items: &[Expr],
        context: &mut Context,
    ) -> Result<Order<'q>> {
        self.exprs(&query.distribute_by, context)?;
        let (mut order, mut texts) = (Order::new(), Order::new());
        for key in &query.order_by {
            let value = match &key.expr.kind {
                ExprKind::Literal(Scalar::Integer(number), Type::Int) if self.dialect.orders_by_position => {
                    let item = usize::try_from(number - 1).ok().and_then(|index| items.get(index));
                    item.cloned()
                        .ok_or_else(|| error!(Usage, "the SELECT has no item {number}"))
                        .place(key.expr.position)?
                }
                _ => self.expr(&key.expr, context)?,
            };
            let ordered = self.order_value(value.clone(), key.expr.position)?;
            // Texts that are one number, as 1.1 and 1.10 are, still get an order.
            if ordered != value && !matches!(ordered.ty(), Type::Date) {
                texts.push((value, key));
            }
            order.push((ordered, key));
        }
        Ok(order.into_iter().chain(texts).filter(|(value, _)| value.as_literal().is_none()).collect())
    }

    pub(super) fn order_value(&self, value: Expr, position: Position) -> Result<Expr> {
        if value.ty().contains(&|ty| matches!(ty, Type::Map(..))) {
            bail!(Usage, "maps have no order");
        }
        self.at(position).sort_key(value).place(position)
    }

    pub(super) fn sort_key(&self, key: &ast::SortKey, column: Column) -> SortKey {
        let usually_first = key.is_descending == self.dialect.nulls_are_greatest;
        SortKey {
            column,
            is_descending: key.is_descending,
            nulls_first: key.nulls_first.unwrap_or(usually_first),
        }
    }

    pub(super) fn sorted(&self, plan: Plan, order: Order) -> Plan {
        if order.is_empty() {
            return plan;
        }
        let (values, keys): (Vec<_>, Vec<_>) = order.into_iter().unzip();
        let (plan, columns) = as_columns(plan, values, self.typing);
        plan.then(Op::Sort {
            keys: keys.into_iter().zip(columns).map(|(key, column)| self.sort_key(key, column)).collect(),
            limit: None,
        })
    }

    /// That of a UNION or the like, which sees only the result's columns.
    pub(super) fn order_result(
        &mut self,
        Relation { plan, columns }: Relation,
        query: &ast::Query,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let mut context = Context::new(Scope { columns: &columns, outer });
        let order =
            self.order(query, &Vec::from_iter(columns.iter().map(|own| own.column.expr())), &mut context)?;
        let plan = self.attach_all(plan, context.subqueries)?;
        Ok(Relation { plan: self.sorted(plan, order), columns })
    }
}
