//! Leaves each operator only the columns that those above it use.

use mrjoin_expr::{Column, ColumnIds};

use crate::plan::{Op, Plan};
use crate::program::{Step, StepKind};

pub fn prune_steps(steps: &mut [Step]) {
    let mut read = ColumnIds::new();
    for step in steps.iter_mut().rev() {
        if matches!(step.kind, StepKind::Kept(_)) {
            step.columns.retain(|column| read.remove(&column.id));
        }
        step.plan = prune(step.take_plan(), &step.columns.iter().map(|column| column.id).collect());
        for node in step.plan.nodes() {
            if let Op::Kept { columns, .. } = &node.op {
                read.extend(columns.iter().map(|(_, source)| source));
            }
        }
    }
}

fn retain_at<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    items.retain(|_| kept.next() == Some(&true));
}

/// Drops columns that each of some lists has a value for.
fn retain_with<T>(columns: &mut Vec<Column>, lists: &mut [Vec<T>], needed: &ColumnIds) {
    let kept: Vec<_> = columns.iter().map(|column| needed.contains(&column.id)).collect();
    retain_at(columns, &kept);
    lists.iter_mut().for_each(|list| retain_at(list, &kept));
}

pub fn prune(plan: Plan, needed: &ColumnIds) -> Plan {
    let Plan { mut op, mut inputs, rows, number, .. } = plan;
    let is_needed = |column: &Column| needed.contains(&column.id);
    let tested = if matches!(op, Op::Scan(_)) { op.used() } else { ColumnIds::new() };
    match &mut op {
        Op::Scan(scan) => scan.columns.retain(|(column, _)| is_needed(column) || tested.contains(&column.id)),
        Op::Values { columns, rows } => retain_with(columns, rows, needed),
        Op::Expand { columns, values } => retain_with(columns, values, needed),
        Op::Union { columns, sources } => retain_with(columns, sources, needed),
        Op::Kept { columns, .. } => columns.retain(|(column, _)| is_needed(column)),
        Op::Map(columns) => columns.retain(|(column, _)| is_needed(column)),
        Op::Aggregate(grouping) => grouping.aggregates.retain(|(column, _)| is_needed(column)),
        Op::Window(window) => window.columns.retain(|own| is_needed(&own.column)),
        Op::Filter(_) | Op::Unnest(_) | Op::Join(_) | Op::Sort { .. } | Op::Limit { .. } => {}
    }
    if matches!(op, Op::Map(_) | Op::Window(_)) && op.defined().is_empty() {
        return prune(inputs.remove(0), needed);
    }
    let mut below = op.used();
    if !matches!(op, Op::Aggregate(_) | Op::Union { .. }) {
        below.extend(needed);
    }
    let mut plan = Plan {
        rows,
        number,
        ..Plan::new(op, inputs.into_iter().map(|input| prune(input, &below)).collect())
    };
    plan.output.retain(is_needed);
    plan
}
