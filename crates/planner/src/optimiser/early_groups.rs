//! Groups a large table by its integer keys before it is joined, where its groups would be slow to find afterwards.
//!
//! An inner join repeats a partial group as often as it would have repeated each of its rows, so the results are the
//! same.

use mrjoin_core::spec::JoinType;
use mrjoin_expr::{Aggregate, Column, ColumnIds, Expr, Fold, Typing};
use mrjoin_values::Type;

use super::estimate::Estimator;
use crate::build::split;
use crate::plan::{Grouping, Op, Plan};

/// A further aggregate pays only if it leaves at most one row of so many.
const LEAST_GAIN: f64 = 4.0;
const FEWEST_ROWS: f64 = 1000.0;
/// So many numbers are hashed as quickly after the joins as before them.
const MOST_QUICK_KEYS: usize = 2;

/// Where rows could be grouped.
struct Site {
    /// The input to take at each operator on the way down.
    path: Vec<usize>,
    keys: Vec<Column>,
    groups: f64,
}

pub fn group_early(plan: &mut Plan, estimator: &Estimator, typing: &Typing) {
    plan.inputs.iter_mut().for_each(|input| group_early(input, estimator, typing));
    let (Op::Aggregate(grouping), [input]) = (&mut plan.op, &mut plan.inputs[..]) else { return };
    let Some(site) = best_site(grouping, input, estimator) else { return };
    let (partial, merging) = split(std::mem::take(&mut grouping.aggregates), typing);
    grouping.aggregates = merging;
    let early = Op::Aggregate(Box::new(Grouping { keys: site.keys, aggregates: partial, is_partial: true }));
    insert(input, &site.path, early, site.groups);
}

/// It will see rows that the joins would have dropped, and must not fail on those.
fn may_run_early(aggregate: &Aggregate) -> bool {
    let may_overflow = |arg: &Expr| matches!(arg.ty(), Type::BigInt | Type::Decimal(29.., _));
    let is_unsafe = |arg: &Expr| {
        arg.can_fail() || !is_repeatable(arg) || (aggregate.fold == Fold::Sum && may_overflow(arg))
    };
    !aggregate.depends_on_order() && !aggregate.arg.as_ref().is_some_and(is_unsafe)
}

/// Whether it makes no difference how often it is evaluated.
fn is_repeatable(expr: &Expr) -> bool {
    !expr.is_volatile() && !expr.counts_failures()
}

fn best_site(grouping: &Grouping, input: &Plan, estimator: &Estimator) -> Option<Site> {
    let aggregates = || grouping.aggregates.iter().map(|(_, own)| own);
    let is_slow = grouping.keys.len() > MOST_QUICK_KEYS || grouping.keys.iter().any(|key| key.ty.is_text());
    if input.rows < FEWEST_ROWS || !is_slow || !aggregates().all(may_run_early) {
        return None;
    }
    let args: ColumnIds = aggregates().flat_map(|own| &own.arg).flat_map(Expr::columns).collect();
    let mut needed: ColumnIds = grouping.keys.iter().map(|key| key.id).collect();
    let (mut node, mut path, mut sites) = (input, Vec::new(), Vec::new());
    loop {
        let is_join = matches!(&node.op, Op::Join(join) if join.kind.is(JoinType::Inner));
        if !(is_join || matches!(node.op, Op::Map(_) | Op::Filter(_)))
            || !node.op.exprs().into_iter().all(is_repeatable)
        {
            break;
        }
        needed.extend(node.op.used());
        let with_the_args = node.inputs.iter().enumerate().filter(|(_, own)| args.is_subset(&own.ids()));
        let Some((index, below)) = with_the_args.max_by(|(_, a), (_, b)| a.rows.total_cmp(&b.rows)) else {
            break;
        };
        node = below;
        path.push(index);
        let keys = Vec::from_iter(node.output.iter().filter(|column| needed.contains(&column.id)).cloned());
        let are_quick =
            !keys.is_empty() && keys.iter().all(|key| key.ty.is_integer() || key.ty == Type::Date);
        // If the joins above drop most rows, grouping them all first would be wasted.
        if is_join && are_quick && node.rows <= 2.0 * input.rows {
            sites.push(Site {
                path: path.clone(),
                groups: estimator.combinations(&keys, f64::INFINITY),
                keys,
            });
        }
    }
    sites.retain(|site| LEAST_GAIN * site.groups <= input.rows);
    sites.into_iter().min_by(|a, b| a.groups.total_cmp(&b.groups))
}

/// Returns the share of the rows that are left.
fn insert(plan: &mut Plan, path: &[usize], early: Op, groups: f64) -> f64 {
    let mut own = std::mem::replace(plan, Plan::one_row());
    let rows = own.rows;
    let share = match path.split_first() {
        None => {
            *plan = own.then(early);
            groups / rows
        }
        Some((&index, below)) => {
            let share = insert(&mut own.inputs[index], below, early, groups);
            *plan = Plan::new(own.op, own.inputs);
            share
        }
    };
    plan.rows = (rows * share).max(1.0);
    share
}
