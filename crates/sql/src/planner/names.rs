//! The columns that a FROM lets a query name, and those that a SELECT gives.

use std::collections::HashMap;

use datafusion::sql::sqlparser::ast::*;
use mrjoin_core::error::{Result, bail, error};
use mrjoin_core::text::count;

use super::grouping;
use crate::failure::{at, nearest};

/// A column of a relation.
#[derive(Clone)]
pub struct Named {
    pub name: String,
    /// What a header would call it.
    pub spelling: String,
    /// The mention and the column, if it stands in a table of this very FROM.
    pub stored_at: Option<(usize, usize)>,
    pub expr: Expr,
    pub is_hidden: bool,
}

/// What a FROM, or a part of one, lets a query name.
#[derive(Default)]
pub struct Scope {
    pub relations: Vec<(String, Vec<Named>)>,
    /// In the order of `*`.
    pub columns: Vec<Named>,
    /// The keys of USING, which stand for a column of each side.
    pub merged: HashMap<String, Expr>,
}

impl Scope {
    pub fn append(&mut self, other: Scope) -> Result<()> {
        if let Some((alias, _)) =
            other.relations.iter().find(|(alias, _)| self.relations.iter().any(|(ours, _)| ours == alias))
        {
            bail!(Usage, "two tables in one FROM are called {alias}; give one an alias");
        }
        let lacks = |scope: &[Named], name: &String| scope.iter().all(|column| column.name != *name);
        self.merged.retain(|name, _| lacks(&other.columns, name));
        self.merged.extend(other.merged.into_iter().filter(|(name, _)| lacks(&self.columns, name)));
        self.relations.extend(other.relations);
        self.columns.extend(other.columns);
        Ok(())
    }

    /// Says which is meant in HAVING and ORDER BY, where an alias has a column's name.
    pub fn settle_aliases(&self, select: &mut Select, order: &mut Option<OrderBy>, items: &[Named]) {
        let item = |name: &Expr| {
            items.iter().find(|item| {
                matches!(name, Expr::Identifier(name) if name.value == item.name) && item.stored_at.is_none()
            })
        };
        let column = |name: &Expr| item(name).and(self.find(name)).map(|column| column.expr.clone());
        let is_key = |name: &Expr| matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.iter().any(|key| key == name || Some(key) == column(name).as_ref()));
        if !grouping::has_subquery(order) {
            grouping::qualify_in_aggregates(order, column);
        }
        if !grouping::has_subquery(&select.having) {
            grouping::qualify_in_aggregates(&mut select.having, column);
            grouping::replace(&mut select.having, |name| {
                item(name).filter(|_| column(name).is_some() && !is_key(name)).map(|item| item.expr.clone())
            });
        }
    }

    pub fn take_key(&mut self, name: &str, side: &str) -> Result<Named> {
        self.merged.remove(name);
        let mut found: Vec<_> = self.columns.extract_if(.., |column| column.name == name).collect();
        match (found.pop(), found.is_empty()) {
            (Some(key), true) => Ok(key),
            (Some(_), false) => {
                bail!(Usage, "the {side} side of the join has several columns {name}; use ON")
            }
            _ => bail!(
                Usage,
                "the {side} side of the join has no column {name}{}",
                nearest(name, self.columns.iter().map(|column| &column.name))
            ),
        }
    }

    /// The one column that an expression is.
    pub fn find(&self, expr: &Expr) -> Option<&Named> {
        let (columns, name) = match expr {
            Expr::Identifier(name) => (&self.columns, name),
            Expr::CompoundIdentifier(parts) if parts.len() == 2 => {
                (&self.relations.iter().find(|(alias, _)| *alias == parts[0].value)?.1, &parts[1])
            }
            _ => return None,
        };
        let mut found = columns.iter().filter(|column| column.name == name.value);
        found.next().filter(|_| found.next().is_none())
    }
}

/// A subquery's columns, as the query around it sees them.
pub fn renamed(columns: Vec<Named>, names: &[String], whose: &str) -> Result<Vec<Named>> {
    if !names.is_empty() && names.len() != columns.len() {
        bail!(Usage, "{whose} names {}, but has {}", count(names.len(), "column"), columns.len());
    }
    let rename = |(index, column): (usize, Named)| match names.get(index) {
        Some(name) => Named { name: name.clone(), spelling: name.clone(), stored_at: None, ..column },
        None => Named { stored_at: None, ..column },
    };
    Ok(columns.into_iter().enumerate().map(rename).collect())
}

pub fn expand(all: &[Named], options: &WildcardAdditionalOptions, columns: &mut Vec<Named>) -> Result<()> {
    let left_out: Vec<_> = options
        .opt_except
        .iter()
        .flat_map(|names| [&names.first_element].into_iter().chain(&names.additional_elements))
        .collect();
    if let Some(name) = left_out.iter().find(|name| all.iter().all(|column| column.name != name.value)) {
        let nearest = nearest(&name.value, all.iter().map(|column| &column.name));
        return Err(at(error!(Usage, "there is no column {name}{nearest}"), name.span));
    }
    columns.extend(
        all.iter()
            .filter(|column| !column.is_hidden && left_out.iter().all(|name| name.value != column.name))
            .cloned(),
    );
    Ok(())
}

/// The items of a SELECT. Where different columns share a name, none keeps it, so that it cannot be used by mistake.
pub fn name_apart(columns: &mut [Named]) -> Vec<SelectItem> {
    let mut firsts = HashMap::<String, (usize, bool)>::new();
    for (index, column) in columns.iter().enumerate() {
        let (first, is_ambiguous) = firsts.entry(column.name.clone()).or_insert((index, false));
        *is_ambiguous |= columns[*first].expr != column.expr;
    }
    let item = |(index, column): (usize, &mut Named)| {
        if firsts[&column.name] != (index, false) {
            column.name = format!("{} (column {})", column.name, index + 1);
        }
        match &column.expr {
            Expr::Identifier(name) if name.value == column.name => {
                SelectItem::UnnamedExpr(column.expr.clone())
            }
            Expr::CompoundIdentifier(parts) if parts[parts.len() - 1].value == column.name => {
                SelectItem::UnnamedExpr(column.expr.clone())
            }
            expr => {
                SelectItem::ExprWithAlias { expr: expr.clone(), alias: Ident::with_quote('`', &column.name) }
            }
        }
    };
    columns.iter_mut().enumerate().map(item).collect()
}
