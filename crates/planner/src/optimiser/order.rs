//! Sorts that nothing depends on, and those of which only the first rows are wanted.

use crate::plan::{Op, Plan};

pub fn drop_needless_sorts(mut plan: Plan, is_order_seen: bool) -> Plan {
    let is_seen_below = match &plan.op {
        Op::Sort { limit: None, .. } if !is_order_seen => {
            return drop_needless_sorts(plan.inputs.remove(0), false);
        }
        Op::Sort { .. } | Op::Join(_) => false,
        &Op::Limit { offset, count } => {
            count.into_iter().for_each(|count| limit_sort(&mut plan.inputs[0], offset.saturating_add(count)));
            true
        }
        Op::Aggregate(grouping) => grouping.aggregates.iter().any(|(_, own)| own.depends_on_order()),
        Op::Window(window) => window.order_by.is_empty(),
        _ => is_order_seen,
    };
    plan.map_inputs(|input| drop_needless_sorts(input, is_seen_below))
}

fn limit_sort(plan: &mut Plan, rows: usize) {
    match &mut plan.op {
        Op::Sort { limit, .. } => *limit = Some(rows),
        Op::Map(_) => limit_sort(&mut plan.inputs[0], rows),
        _ => {}
    }
}
