//! From a query whose tables are known to the library's logical plan.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DataFusionError, SchemaError, TableReference};
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner, TypePlanner};
use datafusion::logical_expr::{
    AggregateUDF, HigherOrderUDF, LogicalPlan, ScalarUDF, TableSource, WindowUDF,
};
use datafusion::sql::planner::{NullOrdering, ParserOptions, SqlToRel};
use datafusion::sql::sqlparser::ast::{self, Expr, GroupByExpr, SelectItem, SetExpr};
use mrjoin_core::error::{Error, Result};

use super::inference::{self, Promoted};
use super::names::Named;
use super::scope::{Mention, column_of};
use crate::catalog::Latent;
use crate::exec::{Source, Span};
use crate::failure::{Fallible, at, translate, unfit};
use crate::semantics::{self, Operators, types::Types};
use crate::text::TextOutput;
use crate::values::TEXT;

pub struct Bound {
    pub plan: LogicalPlan,
    /// For each of the plan's columns, how many of the result's it spans, if it is the output's own text.
    pub spans: Vec<Option<usize>>,
}

/// Binds until no further column of text turns out to be computed with.
/// With a `text` output, columns that only travel there become spans.
pub fn bind(
    query: &ast::Query,
    mentions: &[Mention],
    columns: &[Named],
    text: Option<&Arc<TextOutput>>,
    config: &ConfigOptions,
) -> Result<Bound> {
    let mut promoted = Promoted::new();
    let plain = Spanned {
        query: query.clone(),
        of_mentions: vec![Vec::new(); mentions.len()],
        widths: vec![None; columns.len()],
    };
    let bind = |spanned: Spanned, promoted: &mut Promoted| {
        let source = |((number, mention), spans)| Arc::new(source(number, mention, promoted, spans));
        let sources: Vec<_> = mentions.iter().enumerate().zip(spanned.of_mentions).map(source).collect();
        let plan = Context { sources: &sources, config, planners: [Arc::new(Operators)] }.plan(spanned.query);
        let plan = plan.map_err(|error| placed(error, query))?;
        Ok(Bound { plan: inference::promote(plan, &sources, promoted)?, spans: spanned.widths })
    };
    loop {
        let (known, bound) = (promoted.len(), bind(plain.clone(), &mut promoted)?);
        if promoted.len() == known {
            let mut spanned = plain;
            text.into_iter().for_each(|output| spanned.merge(mentions, columns, &promoted, output));
            return if spanned.widths.iter().any(Option::is_some) {
                bind(spanned, &mut promoted)
            } else {
                Ok(bound)
            };
        }
    }
}

/// The library loses the place of most names that it cannot bind.
fn placed(error: DataFusionError, query: &ast::Query) -> Error {
    let name = match error.iter().next().unwrap_or(&error).find_root() {
        DataFusionError::SchemaError(cause, _) => match &**cause {
            SchemaError::FieldNotFound { field, .. } | SchemaError::AmbiguousReference { field } => {
                Some(field.flat_name())
            }
            _ => None,
        },
        _ => None,
    };
    let find = |expr: &Expr| match expr {
        Expr::Identifier(own) if Some(&own.value) == name.as_ref() => ControlFlow::Break(own.span),
        Expr::CompoundIdentifier(parts) if name == Some(format!("{}.{}", parts[0].value, parts[1].value)) => {
            ControlFlow::Break(parts[0].span)
        }
        _ => ControlFlow::Continue(()),
    };
    let error = translate(&error);
    ast::visit_expressions(query, find).break_value().into_iter().fold(error, at)
}

fn source(
    number: usize,
    Mention { table, names, .. }: &Mention,
    promoted: &Promoted,
    spans: Vec<Span>,
) -> Source {
    let field = |(index, (column, name)): (usize, (&crate::catalog::Column, &String))| match (
        &column.latent,
        &column.data_type,
    ) {
        (Latent::Typed(data_type), _) if promoted.contains(&(number, index)) => {
            Field::new(name, data_type.clone(), true)
        }
        // A scan refuses a column that cannot be read, if it is asked for it.
        (_, data_type) => Field::new(name, data_type.clone().unwrap_or(TEXT), true),
    };
    let span = |(index, span): (usize, &Span)| Field::new(span_name(names, span, index), TEXT, true);
    let fields: Vec<_> = table
        .columns
        .iter()
        .zip(names)
        .enumerate()
        .map(field)
        .chain(spans.iter().enumerate().map(span))
        .collect();
    Source { table: table.clone(), schema: Arc::new(Schema::new(fields)), spans }
}

/// In upper case, which no name in a query is.
fn span_name(names: &[String], Span { columns, .. }: &Span, index: usize) -> String {
    match &names[columns.clone()] {
        [first, .., last] => format!("TEXT{index}({first} to {last})"),
        one => format!("TEXT{index}({})", one.concat()),
    }
}

#[derive(Clone)]
struct Spanned {
    query: ast::Query,
    of_mentions: Vec<Vec<Span>>,
    widths: Vec<Option<usize>>,
}

impl Spanned {
    fn merge(
        &mut self,
        mentions: &[Mention],
        columns: &[Named],
        promoted: &Promoted,
        output: &Arc<TextOutput>,
    ) {
        let SetExpr::Select(select) = &mut *self.query.body else { return };
        let is_grouped =
            select.group_by != GroupByExpr::Expressions(Vec::new(), Vec::new()) || select.having.is_some();
        if is_grouped
            || select.distinct.is_some()
            || select.qualify.is_some()
            || self.query.order_by.is_some()
        {
            return;
        }
        let travels = |&(mention, index): &(usize, usize)| {
            let (table, column) = (&mentions[mention].table, &mentions[mention].table.columns[index]);
            let is_text = column.data_type == Ok(DataType::Utf8View)
                && !column.is_padded
                && !promoted.contains(&(mention, index));
            is_text && index < table.stored && table.text_layout().is_some()
        };
        let items: Vec<_> = std::mem::take(&mut select.projection)
            .into_iter()
            .zip(columns.iter().map(|column| column.stored_at.filter(travels)))
            .collect();
        self.widths.clear();
        for run in
            items.chunk_by(|a, b| a.1.is_some_and(|(mention, index)| b.1 == Some((mention, index + 1))))
        {
            self.widths.push(run[0].1.map(|_| run.len()));
            let Some((mention, first)) = run[0].1 else {
                select.projection.push(run[0].0.clone());
                continue;
            };
            let (span, spans) = (
                Span { columns: first..first + run.len(), output: output.clone() },
                &mut self.of_mentions[mention],
            );
            let expr: Expr =
                column_of(&mentions[mention].alias, &span_name(&mentions[mention].names, &span, spans.len()));
            select.projection.push(SelectItem::UnnamedExpr(expr));
            spans.push(span);
        }
    }
}

struct Context<'a> {
    sources: &'a [Arc<Source>],
    config: &'a ConfigOptions,
    planners: [Arc<dyn ExprPlanner>; 1],
}

impl Context<'_> {
    fn plan(&self, query: ast::Query) -> Fallible<LogicalPlan> {
        let options = ParserOptions {
            parse_float_as_decimal: true,
            enable_ident_normalization: false,
            collect_spans: true,
            default_null_ordering: NullOrdering::NullsMin,
            ..ParserOptions::new()
        };
        SqlToRel::new_with_options(self, options)
            .sql_statement_to_plan(ast::Statement::Query(Box::new(query)))
    }
}

impl ContextProvider for Context<'_> {
    fn get_table_source(&self, name: TableReference) -> Fallible<Arc<dyn TableSource>> {
        let number: Option<usize> = name.table().strip_prefix('#').and_then(|number| number.parse().ok());
        number
            .map(|number| self.sources[number].clone() as _)
            .ok_or_else(|| unfit(format!("{name} cannot be read at this place in a query")))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::new(Types))
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        semantics::scalar(name)
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        semantics::aggregate(name)
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        semantics::window(name)
    }

    fn options(&self) -> &ConfigOptions {
        self.config
    }

    // The rest serves what a query cannot have by now: variables, lambdas and calls of unknown functions.

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn udf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udwf_names(&self) -> Vec<String> {
        Vec::new()
    }
}
