//! The names and literals in a query, which tell whether a file's first row is a header, and which partition to sample.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::*;

use crate::catalog::Hints;

#[derive(Default)]
pub struct Words {
    /// Each column that is used, with its table if the query says.
    used: HashSet<(Option<String>, String)>,
    /// Names that the query makes itself.
    made: HashSet<String>,
    literals: HashSet<String>,
}

impl Words {
    pub fn of(query: &Query) -> Words {
        let mut words = Words::default();
        let _ = query.visit(&mut words);
        words
    }

    pub fn hints(&self, alias: &str, given: &[String]) -> Hints {
        let is_meant = |(table, name): &&(Option<String>, String)| {
            table.as_ref().map_or(!self.made.contains(name), |table| table == alias)
        };
        let names = self.used.iter().filter(is_meant).map(|(_, name)| name.clone()).collect();
        Hints { names, given: given.to_vec(), literals: self.literals.clone() }
    }

    fn note_literal(&mut self, expr: &Expr) {
        if let Expr::Value(value) | Expr::TypedString(TypedString { value, .. }) = expr {
            self.literals.insert(value.clone().into_string().unwrap_or_else(|| value.to_string()));
        }
    }

    fn note_alias(&mut self, alias: &TableAlias) {
        self.made.extend(alias.columns.iter().map(|column| column.name.value.clone()));
    }
}

impl Visitor for Words {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        query.with.iter().flat_map(|with| &with.cte_tables).for_each(|cte| self.note_alias(&cte.alias));
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        use JoinOperator::*;
        for item in &select.projection {
            let SelectItem::ExprWithAlias { expr, alias } = item else { continue };
            let is_alias = |part: &Expr| {
                if matches!(part, Expr::Identifier(name) if name.value == alias.value) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            self.made.extend(visit_expressions(expr, is_alias).is_continue().then(|| alias.value.clone()));
        }
        for join in select.from.iter().flat_map(|tables| &tables.joins) {
            if let Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on)
            | FullOuter(on) | Semi(on) | LeftSemi(on) | Anti(on) | LeftAnti(on) = &join.join_operator
                && let JoinConstraint::Using(names) = on
            {
                self.used.extend(
                    names
                        .iter()
                        .filter_map(|name| name.0[0].as_ident())
                        .map(|name| (None, name.value.clone())),
                );
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. } = factor
        {
            self.note_alias(alias);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        match expr {
            Expr::Identifier(name) => self.used.extend([(None, name.value.clone())]),
            Expr::CompoundIdentifier(parts) => self
                .used
                .extend([(Some(parts[parts.len() - 2].value.clone()), parts[parts.len() - 1].value.clone())]),
            Expr::BinaryOp { op: BinaryOperator::Eq, right, .. } => self.note_literal(right),
            Expr::InList { list, negated: false, .. } => list.iter().for_each(|item| self.note_literal(item)),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
