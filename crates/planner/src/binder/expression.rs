//! Expressions, and the names in them.

use mrjoin_core::error::{Result, bail};
use mrjoin_expr::{Comparison, Expr, OnFailure, Op};
use mrjoin_syntax::ast::{self, CastKind, ExprKind, Name};
use mrjoin_syntax::{Place, Position};
use mrjoin_values::Type;

use super::Binder;
use super::group_by::Groups;
use super::scope::{Named, Scope};
use super::window::Windows;
use crate::build::Subquery;

/// Where an expression stands, and what it asks of the plan around it.
pub struct Context<'a> {
    pub scope: Scope<'a>,
    /// The items of the SELECT, where their names may be used.
    pub aliases: Vec<(String, Expr)>,
    pub alias_rank: AliasRank,
    /// The parameters of the lambdas around the place at hand.
    pub parameters: Vec<(String, Expr)>,
    /// These two are there where such functions may be called.
    pub groups: Option<Groups>,
    pub windows: Option<Windows<'a>>,
    /// Those that are yet to be joined to the rows.
    pub subqueries: Vec<Subquery>,
}

/// Whether the name of a SELECT's item counts for more than that of a column.
#[derive(Clone, Copy, PartialEq)]
pub enum AliasRank {
    First,
    /// In HAVING, where only the columns that are grouped by come before it.
    AfterKeys,
    Last,
}

impl<'a> Context<'a> {
    pub fn new(scope: Scope<'a>) -> Context<'a> {
        Context {
            scope,
            aliases: Vec::new(),
            alias_rank: AliasRank::Last,
            parameters: Vec::new(),
            groups: None,
            windows: None,
            subqueries: Vec::new(),
        }
    }

    fn alias(&self, name: &Name) -> Result<Option<Expr>> {
        let mut found = self.aliases.iter().filter(|(own, _)| *own == name.key).map(|(_, expr)| expr);
        match found.next() {
            Some(first) if found.any(|other| other != first) => {
                bail!(Usage, "several items of the SELECT are called {name}")
            }
            Some(first) if first.is_volatile() => {
                bail!(Usage, "{name} is random, and using it again in its own SELECT is not supported")
            }
            first => Ok(first.cloned()),
        }
    }
}

/// The parts of `a.b.c`.
pub fn dotted(expr: &ast::Expr) -> Option<Vec<&Name>> {
    match &expr.kind {
        ExprKind::Name(name) => Some(vec![name]),
        ExprKind::Field(inner, name) => dotted(inner).map(|parts| [parts, vec![name]].concat()),
        _ => None,
    }
}

/// The expressions right inside one, without those of its subqueries.
pub fn children(expr: &ast::Expr) -> Vec<&ast::Expr> {
    match &expr.kind {
        ExprKind::Field(inner, _)
        | ExprKind::Cast { operand: inner, .. }
        | ExprKind::InQuery { operand: inner, .. }
        | ExprKind::Lambda { body: inner, .. } => vec![inner],
        ExprKind::Call(call) => {
            let keys = call
                .over
                .iter()
                .flat_map(|over| over.partition_by.iter().chain(over.order_by.iter().map(|key| &key.expr)));
            call.args.iter().chain(&call.filter).chain(keys).collect()
        }
        ExprKind::Case { operand, branches, otherwise } => branches
            .iter()
            .flat_map(|(when, then)| [when, then])
            .chain(operand.as_deref())
            .chain(otherwise.as_deref())
            .collect(),
        ExprKind::Between { operand, low, high } => vec![operand, low, high],
        ExprKind::InList { operand, list } => list.iter().chain([&**operand]).collect(),
        ExprKind::Row(values) => values.iter().collect(),
        ExprKind::Literal(..)
        | ExprKind::Name(_)
        | ExprKind::Star { .. }
        | ExprKind::Exists(_)
        | ExprKind::Subquery(_) => Vec::new(),
    }
}

pub fn contains(expr: &ast::Expr, test: &impl Fn(&ast::Expr) -> bool) -> bool {
    test(expr) || children(expr).into_iter().any(|child| contains(child, test))
}

impl Binder<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr, context: &mut Context) -> Result<Expr> {
        if let Some(key) = self.as_group_key(expr, context) {
            return Ok(key);
        }
        self.unplaced(expr, context).place(expr.position)
    }

    pub(super) fn exprs(&mut self, exprs: &[ast::Expr], context: &mut Context) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.expr(expr, context)).collect()
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr, context: &mut Context) -> Result<Expr> {
        let bound = self.expr(expr, context)?;
        self.at(expr.position)
            .check_size(&bound)
            .and_then(|()| self.at(expr.position).condition(bound))
            .place(expr.position)
    }

    fn unplaced(&mut self, expr: &ast::Expr, context: &mut Context) -> Result<Expr> {
        let position = expr.position;
        if let Some(parts) = dotted(expr) {
            return self.name(&parts, context);
        }
        match &expr.kind {
            ExprKind::Literal(value, ty) => Ok(Expr::Literal(value.clone(), ty.clone())),
            ExprKind::Field(inner, name) => {
                self.expr(inner, context).and_then(|value| self.at(position).field(value, &name.key))
            }
            ExprKind::Call(call) => self.call(call, context),
            ExprKind::Cast { operand, to, kind } => {
                self.expr(operand, context).and_then(|operand| self.cast(operand, to, *kind, position))
            }
            ExprKind::Case { operand, branches, otherwise } => {
                self.case(operand.as_deref(), branches, otherwise.as_deref(), position, context)
            }
            ExprKind::Between { operand, low, high } => {
                let (operand, low, high) =
                    (self.expr(operand, context)?, self.expr(low, context)?, self.expr(high, context)?);
                self.at(position).between(operand, low, high)
            }
            ExprKind::InList { operand, list } if matches!(operand.kind, ExprKind::Row(_)) => {
                let tests =
                    list.iter().map(|row| self.rows_equal(operand, row, context)).collect::<Result<_>>()?;
                self.at(position).logic(Op::Or, tests)
            }
            ExprKind::InList { operand, list } => {
                let (operand, list) = (self.expr(operand, context)?, self.exprs(list, context)?);
                self.at(position).in_list(operand, list)
            }
            ExprKind::InQuery { operand, query } => self.in_query(operand, query, context),
            ExprKind::Exists(query) => self.exists(query, context),
            ExprKind::Subquery(query) => self.value_of(query, context),
            ExprKind::Row(values) => {
                self.exprs(values, context).and_then(|values| self.at(position).call("struct", values))
            }
            ExprKind::Star { .. } => bail!(Usage, "* stands only in SELECT, count and struct"),
            ExprKind::Lambda { .. } => {
                bail!(Usage, "-> stands only in a function that takes one, such as transform")
            }
            ExprKind::Name(_) => unreachable!("it is dotted"),
        }
    }

    /// The first parts may name a table, and those after the column are fields of it.
    fn name(&mut self, parts: &[&Name], context: &mut Context) -> Result<Expr> {
        let with_fields = |binder: &Self, value: Expr, fields: &[&Name]| {
            fields.iter().try_fold(value, |value, field| binder.at(field.position).field(value, &field.key))
        };
        if let Some((_, value)) = context.parameters.iter().rfind(|(name, _)| *name == parts[0].key) {
            return with_fields(self, value.clone(), &parts[1..]);
        }
        let find_in = |scope: Scope<'_>| -> Result<Option<(Named, usize)>> {
            for length in (1..=parts.len().min(3)).rev() {
                let found = scope.find(&parts[..length - 1], parts[length - 1])?;
                // A table and a column may have one name.
                if let Some(named) =
                    found.filter(|named| length == parts.len() || named.column.ty.is_nested())
                {
                    return Ok(Some((named.clone(), length)));
                }
            }
            Ok(None)
        };
        let alias = || {
            context
                .alias(parts[0])
                .map(|alias| alias.filter(|value| parts.len() == 1 || value.ty().is_nested()))
        };
        let is_a_key = |named: &Named| {
            context.groups.as_ref().is_some_and(|groups| groups.has_key(&named.column.expr()))
        };
        let prefers_alias = match context.alias_rank {
            AliasRank::First => true,
            AliasRank::AfterKeys => {
                !find_in(context.scope).is_ok_and(|found| found.is_some_and(|(named, _)| is_a_key(&named)))
            }
            AliasRank::Last => find_in(context.scope)?.is_none(),
        };
        if let Some(value) = if prefers_alias { alias()? } else { None } {
            return with_fields(self, value, &parts[1..]);
        }
        for scope in context.scope.levels() {
            if let Some((named, length)) = find_in(scope)? {
                self.note_use(&named, &parts[length - 1].key);
                let value = context
                    .groups
                    .as_ref()
                    .and_then(|groups| groups.key_for(&named.column.expr()))
                    .unwrap_or(named.column.expr());
                return with_fields(self, value, &parts[length..]);
            }
        }
        Err(context.scope.missing(parts))
    }

    fn cast(&self, operand: Expr, to: &Type, kind: CastKind, position: Position) -> Result<Expr> {
        let typer = self.at(position);
        match kind {
            CastKind::Cast => typer.written_cast(operand, to),
            CastKind::TryCast => typer.trying().written_cast(operand, to),
            CastKind::Literal => match typer.failing(OnFailure::Stop).cast(operand.clone(), to)? {
                literal @ Expr::Literal(..) => Ok(literal),
                _ => bail!(Usage, "{operand} is no {to}"),
            },
        }
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[(ast::Expr, ast::Expr)],
        otherwise: Option<&ast::Expr>,
        position: Position,
        context: &mut Context,
    ) -> Result<Expr> {
        let operand = operand.map(|operand| self.expr(operand, context)).transpose()?;
        let mut bound = Vec::new();
        for (when, then) in branches {
            bound.push((self.expr(when, context)?, self.expr(then, context)?));
        }
        let otherwise = otherwise.map(|otherwise| self.expr(otherwise, context)).transpose()?;
        let typer = self.at(position);
        let Some(operand) = operand else { return typer.case(bound, otherwise) };
        typer.sharing(operand, |operand| {
            let branch = |(when, then)| Ok((typer.compare(operand.clone(), Comparison::Equal, when)?, then));
            typer.case(bound.into_iter().map(branch).collect::<Result<_>>()?, otherwise)
        })
    }

    /// `(a, b) = (c, d)`, which is NULL if only NULLs keep it from being true.
    pub(super) fn rows_equal(
        &mut self,
        left: &ast::Expr,
        right: &ast::Expr,
        context: &mut Context,
    ) -> Result<Expr> {
        match (&left.kind, &right.kind) {
            (ExprKind::Row(ours), ExprKind::Row(theirs)) if ours.len() == theirs.len() => {
                let tests = ours
                    .iter()
                    .zip(theirs)
                    .map(|(our, their)| self.rows_equal(our, their, context))
                    .collect::<Result<_>>()?;
                self.at(left.position).logic(Op::And, tests)
            }
            _ => {
                let (ours, theirs) = (self.expr(left, context)?, self.expr(right, context)?);
                self.compare(ours, Comparison::Equal, theirs, left.position)
            }
        }
    }

    pub(super) fn compare(
        &self,
        left: Expr,
        comparison: Comparison,
        right: Expr,
        position: Position,
    ) -> Result<Expr> {
        let owners = |side: &Expr| {
            side.columns()
                .iter()
                .map(|id| self.owners.get(id).copied())
                .collect::<std::collections::BTreeSet<_>>()
        };
        let joins_tables = || {
            !owners(&left).is_empty()
                && !owners(&right).is_empty()
                && owners(&left).is_disjoint(&owners(&right))
        };
        let (left, right) = if !self.request.ignore.is_empty() && joins_tables() {
            self.as_keys(left, right, position)?
        } else {
            (left, right)
        };
        self.at(position).compare(left, comparison, right)
    }

    /// Two tables' values that are tested for equality. `--ignore` applies to all such texts, however the join is
    /// written.
    pub(super) fn as_keys(&self, left: Expr, right: Expr, position: Position) -> Result<(Expr, Expr)> {
        if self.request.ignore.is_empty() || !left.ty().is_text() || !right.ty().is_text() {
            return Ok((left, right));
        }
        Ok((self.loosely(left, position)?, self.loosely(right, position)?))
    }

    pub(super) fn loosely(&self, key: Expr, position: Position) -> Result<Expr> {
        let bits = self.request.ignore.iter().fold(0, |bits, &what| bits | 1 << what as u8);
        if bits == 0 {
            Ok(key)
        } else {
            self.at(position).call("$loosely", vec![key, Expr::integer(bits, Type::Int)])
        }
    }
}
