//! Has a scan of undeclared text give a column in the form in which it is used, straight from the file's bytes.

use std::rc::Rc;
use std::sync::Arc;

use mrjoin_expr::{Column, ColumnId, Conversion, Expr, Op as ExprOp, Typing};
use mrjoin_formats::{Field, Source, Span, Syntax, TextOutput};
use mrjoin_values::Type;
use mrjoin_warehouse::Table;

use super::prune::prune;
use crate::plan::{Op, Plan, Scan};
use crate::program::Program;

/// The scan of undeclared text whose column this is, if its further columns would reach the top of the plan. With it
/// comes the column's place in the files.
fn text_scan<'a>(plan: &'a mut Plan, id: ColumnId, tables: &[Rc<Table>]) -> Option<(&'a mut Scan, usize)> {
    match &mut plan.op {
        Op::Scan(scan) => {
            let (table, &Source::Stored(index, _)) = (&tables[scan.table], &scan.field(id)?.source) else {
                return None;
            };
            let is_delimited =
                table.layout.as_text().is_some_and(|layout| layout.syntax == Syntax::Delimited);
            (is_delimited && table.is_untyped(index)).then_some((scan, index))
        }
        Op::Aggregate(_) | Op::Union { .. } => None,
        _ => plan.inputs.iter_mut().find_map(|input| text_scan(input, id, tables)),
    }
}

/// Text is then parsed once, and an error names its line.
pub fn parse_in_scans(plan: &mut Plan, tables: &[Rc<Table>], typing: &Typing) {
    plan.inputs.iter_mut().for_each(|input| parse_in_scans(input, tables, typing));
    let mut exprs: Vec<_> = plan.op.exprs().into_iter().cloned().collect();
    let is_a_scan = matches!(plan.op, Op::Scan(_));
    let mut parsed = |text: &Column, ty: &Type| {
        let (scan, index) = match is_a_scan {
            true => text_scan(plan, text.id, tables)?,
            false => plan.inputs.iter_mut().find_map(|input| text_scan(input, text.id, tables))?,
        };
        let is_it =
            |field: &Field| matches!(field.source, Source::Inferred(own) if own == index) && field.ty == *ty;
        if !scan.columns.iter().any(|(_, field)| is_it(field)) {
            let field = Field {
                name: scan.field(text.id)?.name.clone(),
                ty: ty.clone(),
                source: Source::Inferred(index),
            };
            scan.columns.push((typing.new_column(&text.name, ty.clone()), field));
        }
        scan.columns.iter().find(|(_, field)| is_it(field)).map(|(column, _)| column.expr())
    };
    exprs.iter_mut().for_each(|expr| replace_conversions(expr, &mut parsed));
    plan.op.exprs_mut().into_iter().zip(exprs).for_each(|(own, expr)| *own = expr);
}

fn replace_conversions(expr: &mut Expr, parsed: &mut dyn FnMut(&Column, &Type) -> Option<Expr>) {
    let unguarded = match (expr.op(), expr.args()) {
        (Some(ExprOp::Cast(Conversion::Inferred)), [Expr::Column(text)]) => {
            return parsed(text, expr.ty()).into_iter().for_each(|column| *expr = column);
        }
        (Some(ExprOp::And | ExprOp::Or | ExprOp::Case | ExprOp::Coalesce), _) => 1,
        (_, args) => args.len(),
    };
    expr.args_mut()[..unguarded].iter_mut().for_each(|arg| replace_conversions(arg, parsed));
}

/// Makes adjacent columns that travel to a text output one span of its bytes. Returns, for each column that the result
/// then has, how many it holds if it is a span.
pub fn use_spans(program: &mut Program, output: &Arc<TextOutput>) -> Vec<Option<usize>> {
    let Program { steps, tables, typing } = program;
    let step = steps.last_mut().expect("there is a result");
    let places = step.columns.iter().map(|column| {
        text_scan(&mut step.plan, column.id, tables).map(|(scan, index)| (scan.columns[0].0.id, index))
    });
    let places: Vec<_> = places.zip(step.columns.clone()).collect();
    let are_adjacent = |(a, _): &(Option<(ColumnId, usize)>, _), (b, _): &(_, _)| {
        a.is_some_and(|(scan, index)| *b == Some((scan, index + 1)))
    };
    let mut spans = Vec::new();
    step.columns.clear();
    for run in places.chunk_by(are_adjacent) {
        let first = &run[0].1;
        let found = text_scan(&mut step.plan, first.id, tables);
        spans.push(found.as_ref().map(|_| run.len()));
        step.columns.push(found.map_or(first.clone(), |(scan, start)| {
            let name = Vec::from_iter(run.iter().map(|(_, column)| &*column.name)).join(", ");
            let source = Source::Span(Span { columns: start..start + run.len(), output: output.clone() });
            let column = typing.new_column(&name, Type::Binary);
            scan.columns.push((column.clone(), Field { name, ty: Type::Binary, source }));
            column
        }));
    }
    step.plan = prune(step.take_plan(), &step.columns.iter().map(|column| column.id).collect());
    spans
}
