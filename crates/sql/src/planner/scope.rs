//! Finds the tables that a query names, and spells out what the library would bind otherwise than Spark:
//! `*`, USING, views, and the names of a result's columns.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::sql::sqlparser::ast::*;
use mrjoin_core::error::{Error, Result, bail, error};
use mrjoin_core::text::count;

use super::grouping;
use super::names::{Named, Scope, expand, name_apart, renamed};
use super::words::Words;
use crate::catalog::{Catalog, Entry, Table, View};
use crate::failure::{at, nearest};
use crate::syntax::expressions::{binary, call};
use crate::syntax::{TableName, path_of};

/// A WITH query or a view is planned anew wherever it is used, so a short statement can stand for very many scans.
const MOST_SCANS: usize = 1000;
const DEEPEST_VIEWS: usize = 32;

/// A table in a FROM. The binder knows it by its position among all of them.
pub struct Mention {
    pub table: Arc<Table>,
    pub alias: String,
    /// What the query calls its columns.
    pub names: Vec<String>,
}

struct Cte {
    name: String,
    columns: Vec<Named>,
    scans: usize,
}

pub struct Resolver<'a> {
    catalog: &'a mut Catalog,
    spellings: &'a HashMap<String, String>,
    words: Words,
    pub mentions: Vec<Mention>,
    ctes: Vec<Cte>,
    /// The database of each view that is being resolved.
    views: Vec<String>,
    scans: usize,
}

fn unsupported<T>(what: &str) -> Result<T> {
    bail!(Usage, "{what} is not supported")
}

fn alias_of(name: &str) -> Option<TableAlias> {
    Some(TableAlias { explicit: true, name: Ident::new(name), columns: Vec::new(), at: None })
}

pub fn column_of(relation: &str, name: &str) -> Expr {
    Expr::CompoundIdentifier(vec![Ident::new(relation), Ident::with_quote('`', name)])
}

impl<'a> Resolver<'a> {
    pub fn new(
        catalog: &'a mut Catalog,
        query: &Query,
        spellings: &'a HashMap<String, String>,
    ) -> Resolver<'a> {
        let (mentions, ctes, views) = Default::default();
        Resolver { catalog, spellings, words: Words::of(query), mentions, ctes, views, scans: 0 }
    }

    /// Returns the query's columns.
    pub fn query(&mut self, query: &mut Query) -> Result<Vec<Named>> {
        let outer_ctes = self.ctes.len();
        if query.with.as_ref().is_some_and(|with| with.recursive) {
            return unsupported("WITH RECURSIVE");
        }
        for cte in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            let before = self.scans;
            let columns =
                renamed(self.query(&mut cte.query)?, &given_names(Some(&cte.alias)), &cte.alias.name.value)?;
            let scans = std::mem::replace(&mut self.scans, before) - before;
            self.ctes.push(Cte { name: cte.alias.name.value.clone(), columns, scans: scans.max(1) });
        }
        let columns = self.body(&mut query.body, &mut query.order_by)?;
        if self.scans > MOST_SCANS {
            bail!(Usage, "the statement reads tables more than the limit of {MOST_SCANS} times");
        }
        self.ctes.truncate(outer_ctes);
        Ok(columns)
    }

    fn body(&mut self, body: &mut SetExpr, order: &mut Option<OrderBy>) -> Result<Vec<Named>> {
        let computed = |columns: Vec<Named>| {
            columns.into_iter().map(|column| Named { stored_at: None, ..column }).collect()
        };
        match body {
            SetExpr::Select(select) => self.select(select, order),
            SetExpr::Query(query) => self.query(query).map(computed),
            SetExpr::SetOperation { op, set_quantifier: SetQuantifier::All, .. }
                if *op != SetOperator::Union =>
            {
                unsupported(&format!("{op} ALL"))
            }
            SetExpr::SetOperation { left, op, right, .. } => {
                *op = if *op == SetOperator::Minus { SetOperator::Except } else { *op };
                let columns = self.body(left, &mut None)?;
                self.body(right, &mut None).map(|_| computed(columns))
            }
            SetExpr::Values(values) => {
                // The library would bring the rows to common types by its own rules.
                let selects: Vec<_> = values.rows.iter().map(|row| crate::syntax::select_of(row)).collect();
                *body = union_of(selects);
                self.body(body, order)
            }
            _ => unsupported("a statement inside a query"),
        }
    }

    fn select(&mut self, select: &mut Select, order: &mut Option<OrderBy>) -> Result<Vec<Named>> {
        if let Some(view) = select.lateral_views.first() {
            return Err(at(error!(Usage, "LATERAL VIEW is not supported"), view.lateral_view.span()));
        } else if matches!(select.distinct, Some(Distinct::On(_))) || select.into.is_some() {
            return unsupported("DISTINCT ON or SELECT INTO");
        }
        grouping::sort_all_rows(select, order);
        let mut scope = Scope::default();
        for tables in &mut select.from {
            scope.append(self.joins(tables)?)?;
        }
        let mut columns = Vec::new();
        for item in std::mem::take(&mut select.projection) {
            self.item(item, &scope, &mut columns)?;
        }
        select.projection = name_apart(&mut columns);
        scope.settle_aliases(select, order, &columns);
        self.expressions(&mut select.selection, &scope.merged)?;
        self.expressions(&mut select.group_by, &scope.merged)?;
        grouping::spell_out_sets(
            &mut select.group_by,
            &Vec::from_iter(columns.iter().map(|column| &column.expr)),
        )?;
        self.expressions(&mut select.having, &scope.merged)?;
        self.expressions(&mut select.qualify, &scope.merged)?;
        self.expressions(&mut select.named_window, &scope.merged)?;
        scope.merged.retain(|name, _| columns.iter().all(|column| column.name != *name));
        self.expressions(order, &scope.merged).map(|()| columns)
    }

    fn item(&mut self, item: SelectItem, scope: &Scope, columns: &mut Vec<Named>) -> Result<()> {
        let (mut expr, alias) = match item {
            SelectItem::UnnamedExpr(expr) => (expr, None),
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias.value)),
            SelectItem::Wildcard(options) => return expand(&scope.columns, &options, columns),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                let wanted = TableName::of(&name).table;
                let Some((_, own)) = scope.relations.iter().find(|(alias, _)| *alias == wanted) else {
                    let nearest = nearest(&wanted, scope.relations.iter().map(|(alias, _)| alias));
                    return Err(at(
                        error!(Usage, "there is no table {wanted} in FROM{nearest}"),
                        name.span(),
                    ));
                };
                return expand(own, &options, columns);
            }
            other => return unsupported(&other.to_string()),
        };
        let known = scope.find(&expr);
        let own_name = match &expr {
            Expr::Identifier(name) => name.value.clone(),
            Expr::CompoundIdentifier(parts) => parts[parts.len() - 1].value.clone(),
            _ => format!("_c{}", columns.len()),
        };
        let spelling = match &alias {
            Some(alias) => self.spellings.get(alias).unwrap_or(alias),
            None => known.map_or(&own_name, |column| &column.spelling),
        };
        let (spelling, stored_at) = (spelling.clone(), known.and_then(|column| column.stored_at));
        self.expressions(&mut expr, &scope.merged)?;
        columns.push(Named { name: alias.unwrap_or(own_name), spelling, stored_at, expr, is_hidden: false });
        Ok(())
    }

    fn joins(&mut self, tables: &mut TableWithJoins) -> Result<Scope> {
        use JoinOperator::*;
        let mut scope = self.relation(&mut tables.relation)?;
        for join in &mut tables.joins {
            let (span, right) = (join.relation.span(), self.relation(&mut join.relation)?);
            join.join_operator = match join.join_operator.clone() {
                Join(JoinConstraint::None)
                | Inner(JoinConstraint::None)
                | CrossJoin(JoinConstraint::None) => {
                    Inner(JoinConstraint::On(Expr::value(Value::Boolean(true))))
                }
                Join(on) | Inner(on) | CrossJoin(on) => Inner(on),
                Left(on) | LeftOuter(on) => Left(on),
                Right(on) | RightOuter(on) => Right(on),
                Semi(on) | LeftSemi(on) => LeftSemi(on),
                Anti(on) | LeftAnti(on) => LeftAnti(on),
                FullOuter(on) => FullOuter(on),
                _ => return Err(at(error!(Usage, "this kind of join is not supported"), span)),
            };
            scope = self.join(scope, right, &mut join.join_operator).map_err(|error| at(error, span))?;
        }
        Ok(scope)
    }

    fn join(&mut self, mut left: Scope, mut right: Scope, operator: &mut JoinOperator) -> Result<Scope> {
        use JoinOperator::*;
        let kind = operator.clone();
        let (Inner(constraint)
        | Left(constraint)
        | Right(constraint)
        | FullOuter(constraint)
        | LeftSemi(constraint)
        | LeftAnti(constraint)) = operator
        else {
            unreachable!("each kind has one spelling by now")
        };
        let shared: Vec<_> = match constraint {
            JoinConstraint::Using(names) => names
                .iter()
                .map(|name| name.0[0].as_ident().map_or(String::new(), |name| name.value.clone()))
                .collect(),
            JoinConstraint::Natural => left
                .columns
                .iter()
                .map(|column| column.name.clone())
                .filter(|name| right.columns.iter().any(|column| column.name == *name))
                .collect(),
            JoinConstraint::On(_) | JoinConstraint::None => Vec::new(),
        };
        let (mut keys, mut tests) = (Vec::new(), Vec::new());
        for name in shared {
            let (ours, theirs) = (left.take_key(&name, "left")?, right.take_key(&name, "right")?);
            tests.push(binary(ours.expr.clone(), BinaryOperator::Eq, theirs.expr.clone()));
            keys.push(match kind {
                Right(_) => theirs,
                FullOuter(_) => Named {
                    expr: call("coalesce", vec![ours.expr.clone(), theirs.expr]),
                    stored_at: None,
                    ..ours
                },
                _ => ours,
            });
        }
        if !matches!(constraint, JoinConstraint::On(_)) {
            let all = tests.into_iter().reduce(|a, b| binary(a, BinaryOperator::And, b));
            *constraint = JoinConstraint::On(all.unwrap_or(Expr::value(Value::Boolean(true))));
        }
        let in_reach = left.merged.clone().into_iter().chain(right.merged.clone()).collect();
        self.expressions(constraint, &in_reach)?;
        if !matches!(kind, LeftSemi(_) | LeftAnti(_)) {
            left.append(right)?;
        }
        let is_alone = |key: &&Named| left.columns.iter().all(|column| column.name != key.name);
        let merged: Vec<_> =
            keys.iter().filter(is_alone).map(|key| (key.name.clone(), key.expr.clone())).collect();
        left.merged.extend(merged);
        left.columns.splice(..0, keys);
        Ok(left)
    }

    fn relation(&mut self, factor: &mut TableFactor) -> Result<Scope> {
        let span = factor.span();
        let (alias, columns) = match factor {
            TableFactor::Table { name, alias, args: None, sample: None, .. } => {
                let (name, alias) = (name.clone(), alias.clone());
                self.named(factor, &name, alias.as_ref()).map_err(|error| at(error, span))?
            }
            TableFactor::Derived { lateral: false, subquery, alias, .. } => {
                let columns = self.query(subquery)?;
                let alias =
                    alias.get_or_insert_with(|| alias_of(&format!("_q{}", self.scans)).expect("it is one"));
                self.scans += 1;
                (alias.name.value.clone(), renamed(columns, &given_names(Some(alias)), &alias.name.value)?)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => return self.joins(table_with_joins),
            other => {
                return Err(at(error!(Usage, "{:.60} is not supported in FROM", other.to_string()), span));
            }
        };
        let columns: Vec<_> = columns
            .into_iter()
            .map(|column| Named { expr: column_of(&alias, &column.name), ..column })
            .collect();
        Ok(Scope { relations: vec![(alias, columns.clone())], columns, merged: HashMap::new() })
    }

    /// A WITH query, a view, a table or a path. Returns its alias and its columns.
    fn named(
        &mut self,
        factor: &mut TableFactor,
        name: &ObjectName,
        alias: Option<&TableAlias>,
    ) -> Result<(String, Vec<Named>)> {
        let path = path_of(name);
        let mut wanted = TableName::of(name);
        let stem = path.map(|path| {
            path.trim_end_matches('/')
                .rsplit('/')
                .next()
                .unwrap_or(path)
                .split('.')
                .next()
                .unwrap_or(path)
                .to_lowercase()
        });
        let own = alias.map(|alias| alias.name.value.clone()).or(stem).unwrap_or(wanted.table.clone());
        let given = given_names(alias);
        if let Some(cte) = self
            .ctes
            .iter()
            .rfind(|cte| path.is_none() && wanted.database.is_none() && cte.name == wanted.table)
        {
            self.scans += cte.scans;
            return Ok((own, renamed(cte.columns.clone(), &given, &wanted.table)?));
        }
        let hints = self.words.hints(&own, &given);
        let entry = match path {
            Some(path) => Entry::Table(self.catalog.open_path(path, path, &hints)?),
            None => {
                wanted.database = wanted.database.or(self
                    .views
                    .last()
                    .filter(|&database| *database != self.catalog.database)
                    .cloned());
                self.catalog.find(&wanted, &hints)?
            }
        };
        let columns = match entry {
            Entry::View(view) => self
                .view(factor, view, &own, given)
                .map_err(|error| error.at(format_args!("the view {wanted}")))?,
            Entry::Table(table) => self.mention(factor, table, &own, &given)?,
        };
        Ok((own, columns))
    }

    fn view(
        &mut self,
        factor: &mut TableFactor,
        mut view: View,
        alias: &str,
        given: Vec<String>,
    ) -> Result<Vec<Named>> {
        if self.views.len() == DEEPEST_VIEWS {
            bail!(Usage, "it names itself, or views nest more than the limit of {DEEPEST_VIEWS}");
        }
        let outer =
            (std::mem::take(&mut self.ctes), std::mem::replace(&mut self.words, Words::of(&view.query)));
        self.views.push(view.database);
        let names = if given.is_empty() { view.columns } else { given };
        let columns = renamed(self.query(&mut view.query)?, &names, alias)?;
        self.views.pop();
        (self.ctes, self.words) = outer;
        let columns_of_alias = names.into_iter().map(TableAliasColumnDef::from_name).collect();
        let alias = alias_of(alias).map(|alias| TableAlias { columns: columns_of_alias, ..alias });
        *factor = TableFactor::Derived { lateral: false, subquery: view.query, alias, sample: None };
        Ok(columns)
    }

    fn mention(
        &mut self,
        factor: &mut TableFactor,
        table: Arc<Table>,
        own: &str,
        given: &[String],
    ) -> Result<Vec<Named>> {
        let number = self.mentions.len();
        let column = |(index, column): (usize, &crate::catalog::Column)| {
            let name = given.get(index).unwrap_or(&column.name);
            let spelling = given.get(index).unwrap_or(&column.spelling).clone();
            Named {
                name: name.clone(),
                spelling,
                stored_at: Some((number, index)),
                expr: column_of(own, name),
                is_hidden: column.is_hidden,
            }
        };
        if !given.is_empty() && !(table.stored..=table.columns.len()).contains(&given.len()) {
            bail!(
                Usage,
                "{own} names {}, but {} has {}",
                count(given.len(), "column"),
                table.name,
                table.stored
            );
        }
        let columns: Vec<_> = table.columns.iter().enumerate().map(column).collect();
        if let TableFactor::Table { name, alias, .. } = factor {
            (*name, *alias) = (Ident::new(format!("#{number}")).into(), alias_of(own));
        }
        self.mentions.push(Mention {
            table,
            alias: own.into(),
            names: columns.iter().map(|column| column.name.clone()).collect(),
        });
        self.scans += 1;
        Ok(columns)
    }

    /// Resolves the subqueries in some part of a SELECT, and outside them puts each key of USING for its name.
    fn expressions(&mut self, part: &mut impl VisitMut, merged: &HashMap<String, Expr>) -> Result<()> {
        part.visit(&mut Expressions { resolver: self, merged, depth: 0 }).break_value().map_or(Ok(()), Err)
    }
}

struct Expressions<'a, 'r> {
    resolver: &'a mut Resolver<'r>,
    merged: &'a HashMap<String, Expr>,
    depth: usize,
}

impl VisitorMut for Expressions<'_, '_> {
    type Break = Error;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        self.depth -= 1;
        let before = self.resolver.scans;
        let resolved = (self.depth == 0).then(|| self.resolver.query(query));
        // NOT IN reads its subquery three times.
        self.resolver.scans += resolved.as_ref().map_or(0, |_| 2 * (self.resolver.scans - before).max(1));
        match resolved {
            Some(Err(error)) => ControlFlow::Break(error),
            _ => ControlFlow::Continue(()),
        }
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        match expr {
            Expr::Identifier(name) if self.depth == 0 => {
                self.merged.get(&name.value).cloned().into_iter().for_each(|key| *expr = key)
            }
            // A table's alias is its name without the database.
            Expr::CompoundIdentifier(parts) if parts.len() == 3 => drop(parts.remove(0)),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

fn given_names(alias: Option<&TableAlias>) -> Vec<String> {
    alias.iter().flat_map(|alias| &alias.columns).map(|column| column.name.value.clone()).collect()
}

/// A balanced tree, so that its depth stays small.
fn union_of(mut parts: Vec<SetExpr>) -> SetExpr {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let right = parts.split_off(parts.len() / 2);
    SetExpr::SetOperation {
        left: Box::new(union_of(parts)),
        op: SetOperator::Union,
        set_quantifier: SetQuantifier::All,
        right: Box::new(union_of(right)),
    }
}
