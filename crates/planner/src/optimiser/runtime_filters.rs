//! Lets the keys that a join holds drop rows in the scans below its other side.

use mrjoin_core::side::Side;
use mrjoin_expr::{Column, Conversion, Expr, Op as ExprOp};
use mrjoin_formats::Source;

use crate::plan::{Op, Plan, RuntimeFilter};

/// `count` is the number of filters so far.
pub fn add(plan: &mut Plan, count: &mut usize) {
    if let (Op::Join(join), [left, right]) = (&mut plan.op, &mut plan.inputs[..]) {
        let (probe, (built, probed)) =
            (join.build.other(), if join.build == Side::Left { (left, right) } else { (right, left) });
        let is_selective = built.contains(drops_rows);
        let may_drop = !join.kind.keeps_unmatched(probe);
        for key in join.keys.iter_mut().filter(|key| may_drop && !key.nulls_match) {
            let Some(column) = same_values(&key.sides[probe]) else { continue };
            let filter = RuntimeFilter {
                filter: *count,
                column: column.clone(),
                is_required: false,
                counts_for: None,
            };
            if place(probed, filter, is_selective) {
                key.filter = Some(*count);
                *count += 1;
            }
        }
    }
    plan.inputs.iter_mut().for_each(|input| add(input, count));
}

fn drops_rows(op: &Op) -> bool {
    match op {
        Op::Scan(scan) => {
            !(scan.conditions.is_empty()
                && scan.partition_conditions.is_empty()
                && scan.runtime_filters.is_empty())
        }
        Op::Join(join) => !join.kind.pairs(),
        other => matches!(other, Op::Filter(_) | Op::Limit { .. } | Op::Values { .. } | Op::Kept { .. }),
    }
}

/// The column that an expression passes on. A filter takes an integer of any width.
fn same_values(expr: &Expr) -> Option<&Column> {
    match (expr.op(), expr.args()) {
        (Some(ExprOp::Cast(Conversion::Cast)), [Expr::Column(column)]) => {
            (column.ty.is_integer() && expr.ty().is_integer() && !expr.can_fail()).then_some(column)
        }
        _ => expr.as_column(),
    }
}

/// Returns whether any scan took it. The keys of a whole table seldom drop a row, so they only choose partitions.
fn place(plan: &mut Plan, mut filter: RuntimeFilter, is_selective: bool) -> bool {
    let id = filter.column.id;
    let has = |columns: &[Column]| columns.iter().any(|column| column.id == id);
    let mut input = 0;
    match &mut plan.op {
        Op::Scan(scan) => {
            let is_taken = scan
                .field(id)
                .is_some_and(|field| is_selective || matches!(field.source, Source::Partition(_)));
            scan.runtime_filters.extend(is_taken.then_some(filter));
            return is_taken;
        }
        Op::Union { columns, sources } => {
            let Some(index) = columns.iter().position(|column| column.id == id) else { return false };
            let branch = |(input, sources): (&mut Plan, &Vec<Column>)| {
                place(input, RuntimeFilter { column: sources[index].clone(), ..filter.clone() }, is_selective)
            };
            return plan.inputs.iter_mut().zip(&*sources).map(branch).filter(|&is_taken| is_taken).count()
                > 0;
        }
        Op::Map(columns) => {
            if let Some((_, expr)) = columns.iter().find(|(column, _)| column.id == id) {
                let Some(source) = same_values(expr) else { return false };
                filter.column = source.clone();
            }
        }
        Op::Join(join) => {
            let side = if has(&plan.inputs[0].output) { Side::Left } else { Side::Right };
            if join.kind.keeps_unmatched(side.other()) {
                return false;
            }
            input = side as usize;
        }
        Op::Aggregate(grouping) if has(&grouping.keys) => filter.is_required = true,
        Op::Window(window) if has(&window.partition_by) => filter.is_required = true,
        Op::Filter(_) | Op::Expand { .. } | Op::Unnest(_) | Op::Sort { limit: None, .. } => {}
        _ => return false,
    }
    place(&mut plan.inputs[input], filter, is_selective)
}
