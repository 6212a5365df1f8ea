//! A whole query: its WITH, its body, and its ORDER BY and LIMIT.

use mrjoin_core::error::{Result, error};
use mrjoin_syntax::Place;
use mrjoin_syntax::ast::{self, Body, ExprKind};

use super::Binder;
use super::expression::Context;
use super::scope::{Named, Relation, Scope};
use crate::plan::{Op, Plan};
use crate::program::StepKind;

/// The query of a WITH or of a view, which is bound once however often it is used.
#[derive(Clone)]
pub struct Common {
    rows: Rows,
    columns: Vec<Named>,
}

#[derive(Clone)]
enum Rows {
    Step(usize),
    /// It uses an outer query's columns, so each use gets a copy.
    Correlated(Box<Plan>),
}

/// Whether it is just `SELECT * FROM` one table.
pub fn is_a_copy(query: &ast::Query) -> bool {
    let Body::Select(select) = &query.body else { return false };
    let is_plain =
        query.with.is_empty() && query.order_by.is_empty() && query.limit.is_none() && query.offset.is_none();
    is_plain
        && matches!(&select.items[..], [only] if matches!(&only.expr.kind, ExprKind::Star { except, .. } if except.is_empty()))
        && matches!(select.from, Some(ast::Relation::Path { .. } | ast::Relation::Table { .. }))
        && !select.is_distinct
        && select.filter.is_none()
        && select.group_by.is_none()
        && select.qualify.is_none()
}

impl Binder<'_> {
    pub(super) fn query(&mut self, query: &ast::Query, outer: Option<&Scope>) -> Result<Relation> {
        let around = self.common_tables.len();
        let bound = self.with(&query.with, outer).and_then(|()| self.ordered_body(query, outer));
        self.common_tables.truncate(around);
        self.limit(bound?, query)
    }

    fn with(&mut self, tables: &[ast::CommonTable], outer: Option<&Scope>) -> Result<()> {
        for (index, ast::CommonTable { alias, query }) in tables.iter().enumerate() {
            if tables[..index].iter().any(|earlier| earlier.alias.name.key == alias.name.key) {
                return Err(error!(Usage, "this WITH has {} twice", alias.name)).place(alias.name.position);
            }
            let relation = self.query(query, outer)?.aliased(Some(alias), None).place(alias.name.position)?;
            let common = self.common(&alias.name.key, relation);
            self.common_tables.push((alias.name.key.clone(), common));
        }
        Ok(())
    }

    pub(super) fn common(&mut self, name: &str, Relation { plan, columns }: Relation) -> Common {
        if !plan.free_columns().is_empty() {
            return Common { rows: Rows::Correlated(Box::new(plan)), columns };
        }
        let step = self.steps().add(
            StepKind::Kept(name.into()),
            plan,
            columns.iter().map(|own| own.column.clone()).collect(),
        );
        Common { rows: Rows::Step(step), columns }
    }

    pub(super) fn use_of(&mut self, Common { rows, columns }: &Common) -> Relation {
        let (plan, own) = match rows {
            Rows::Step(step) => self.steps().read(*step),
            Rows::Correlated(plan) => {
                let mut renamed = std::collections::HashMap::new();
                for Named { column, .. } in columns {
                    renamed.insert(
                        column.id,
                        self.typing.column_for(&column.name, &[&column.expr()], column.ty.clone()),
                    );
                }
                (
                    plan.copy(&mut renamed, self.typing),
                    columns.iter().map(|own| renamed[&own.column.id].clone()).collect(),
                )
            }
        };
        Relation {
            plan,
            columns: columns
                .iter()
                .zip(own)
                .map(|(named, column)| Named { column, ..named.clone() })
                .collect(),
        }
    }

    fn ordered_body(&mut self, query: &ast::Query, outer: Option<&Scope>) -> Result<Relation> {
        let relation = match &query.body {
            // Its ORDER BY can use the columns of its FROM too.
            Body::Select(select) => return self.select(select, query, outer).place(query.position),
            Body::Values(rows) => self.values(rows, outer),
            Body::SetOperation { operator, keeps_duplicates, operands } => {
                self.set_operation(*operator, *keeps_duplicates, operands, outer)
            }
            Body::Nested(inner) => self.query(inner, outer),
        };
        self.order_result(relation.place(query.position)?, query, outer)
    }

    fn limit(&mut self, Relation { plan, columns }: Relation, query: &ast::Query) -> Result<Relation> {
        let mut rows =
            |expr: Option<&ast::Expr>, what| expr.map(|expr| self.row_count(expr, what)).transpose();
        let plan = match (rows(query.offset.as_ref(), "OFFSET")?, rows(query.limit.as_ref(), "LIMIT")?) {
            (None, None) => plan,
            (offset, count) => plan.then(Op::Limit { offset: offset.unwrap_or(0), count }),
        };
        Ok(Relation { plan, columns })
    }

    pub(super) fn row_count(&mut self, expr: &ast::Expr, what: &str) -> Result<usize> {
        let value = self.expr(expr, &mut Context::new(Scope { columns: &[], outer: None }))?;
        let count = value
            .as_literal()
            .and_then(|count| usize::try_from(count.as_integer()?).ok())
            .filter(|_| value.ty().is_integer());
        count
            .ok_or_else(|| error!(Usage, "{what} takes a constant integer that is not negative"))
            .place(expr.position)
    }
}
