//! Calls of functions and operators.

use mrjoin_core::error::{Result, bail};
use mrjoin_expr::{Comparison, Expr, Function, FunctionKind, Modifiers};
use mrjoin_syntax::Place;
use mrjoin_syntax::ast::{self, ExprKind, Name};

use super::Binder;
use super::expression::{Context, dotted};
use super::table::FILE_NAME;

/// These are bound here, since they ask of the query and not of a row.
pub const OF_THE_QUERY: [&str; 4] = ["grouping", "grouping_id", "input_file_name", "current_database"];

pub fn kind_of(call: &ast::Call) -> Option<FunctionKind> {
    Function::named(&call.name.key).ok().map(Function::kind)
}

pub fn is_aggregate(expr: &ast::Expr) -> bool {
    matches!(&expr.kind, ExprKind::Call(call) if call.over.is_none() && (kind_of(call) == Some(FunctionKind::Aggregate) || call.name.key.starts_with("grouping")))
}

impl Binder<'_> {
    pub(super) fn call(&mut self, call: &ast::Call, context: &mut Context) -> Result<Expr> {
        let (name, position) = (call.name.key.as_str(), call.name.position);
        if let Some(window) = &call.over {
            return self.window_call(call, window, context);
        } else if kind_of(call) == Some(FunctionKind::Aggregate) {
            return self.aggregate_call(call, context);
        }
        refuse_modifiers(call)?;
        match (name, &call.args[..]) {
            ("grouping" | "grouping_id", _) => self.grouping(call, context),
            ("current_database", []) => Ok(Expr::text(&self.database)),
            ("input_file_name", []) => self
                .expr(&ast::Expr { kind: ExprKind::Name(Name::new(FILE_NAME, position)), position }, context),
            ("struct", args) => self.struct_of(args, position, context),
            ("=", [left, right]) => self.rows_equal(left, right, context),
            ("<=>", [left, right]) => {
                let (left, right) = (self.expr(left, context)?, self.expr(right, context)?);
                self.compare(left, Comparison::NotDistinct, right, position)
            }
            (_, [collection, ast::Expr { kind: ExprKind::Lambda { parameters, body }, .. }]) => {
                self.with_lambda(call, collection, parameters, body, context)
            }
            _ => self.exprs(&call.args, context).and_then(|args| self.at(position).call(name, args)),
        }
    }

    pub(super) fn plain_arguments(&mut self, call: &ast::Call, context: &mut Context) -> Result<Vec<Expr>> {
        refuse_modifiers(call).and_then(|()| self.exprs(&call.args, context))
    }

    /// Those of an aggregate or a window function. `count(*)` has none.
    pub(super) fn arguments_and_modifiers(
        &mut self,
        call: &ast::Call,
        context: &mut Context,
    ) -> Result<(Vec<Expr>, Modifiers)> {
        let args = match &call.args[..] {
            [ast::Expr { kind: ExprKind::Star { qualifier, .. }, .. }]
                if qualifier.is_empty() && call.name.key == "count" =>
            {
                Vec::new()
            }
            args => self.exprs(args, context)?,
        };
        let filter = call.filter.as_ref().map(|filter| self.condition(filter, context)).transpose()?;
        Ok((args, Modifiers { is_distinct: call.is_distinct, filter, ignores_nulls: call.ignores_nulls }))
    }

    /// Spark calls a field after its column or its alias.
    fn struct_of(
        &mut self,
        args: &[ast::Expr],
        position: mrjoin_syntax::Position,
        context: &mut Context,
    ) -> Result<Expr> {
        let mut fields = Vec::new();
        for arg in args {
            let usual = format!("col{}", fields.len() + 1);
            if let ExprKind::Star { qualifier, except } = &arg.kind {
                fields.extend(
                    self.star(qualifier, except, context.scope)?
                        .into_iter()
                        .map(|own| (own.spelling, own.column.expr())),
                );
            } else if let Some([value, ast::Expr { kind: ExprKind::Literal(name, _), .. }]) =
                arg.args_of("as")
            {
                fields.push((name.as_str().unwrap_or_default().into(), self.expr(value, context)?));
            } else {
                let own = dotted(arg)
                    .filter(|_| !self.dialect.is_hive())
                    .map(|parts| parts[parts.len() - 1].spelling.clone());
                fields.push((own.unwrap_or(usual), self.expr(arg, context)?));
            }
        }
        if fields.is_empty() {
            bail!(Usage, "struct takes at least 1 argument");
        }
        Ok(self.at(position).struct_of(fields))
    }

    fn with_lambda(
        &mut self,
        call: &ast::Call,
        collection: &ast::Expr,
        parameters: &[Name],
        body: &ast::Expr,
        context: &mut Context,
    ) -> Result<Expr> {
        let (collection, dialect) = (self.expr(collection, context)?, self.dialect.clone());
        let typer = self.typing.in_dialect(&dialect, self.at(call.name.position).site.position);
        typer.call_with_lambda(&call.name.key, collection, |values| {
            if parameters.len() > values.len() {
                bail!(Usage, "the function before -> has at most {} parameters", values.len());
            }
            let around = context.parameters.len();
            context.parameters.extend(parameters.iter().map(|name| name.key.clone()).zip(values));
            let bound = self.expr(body, context);
            context.parameters.truncate(around);
            bound
        })
    }
}

fn refuse_modifiers(call: &ast::Call) -> Result<()> {
    if call.is_distinct || call.filter.is_some() || call.ignores_nulls.is_some() || call.over.is_some() {
        bail!(Usage, "{} is no aggregate, and takes no DISTINCT, FILTER or IGNORE NULLS", call.name);
    }
    Ok(())
}

/// It needs no table, so an unknown function is reported before an unknown column.
pub fn check_functions(names: &[ast::Name]) -> Result<()> {
    let mut others = names.iter().filter(|name| !OF_THE_QUERY.contains(&name.key.as_str()));
    others.try_for_each(|name| Function::check_name(&name.key).place(name.position))
}
