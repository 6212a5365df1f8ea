//! How many rows each operator gives, from samples of the tables. An estimate changes no result.

use std::sync::Arc;

use arrow::array::ArrayRef;
use foldhash::HashMap;
use mrjoin_core::side::Side;
use mrjoin_expr::{Column, ColumnId, ColumnIds, Comparison, Environment, Evaluator, Expr};
use mrjoin_formats::Sampler;
use mrjoin_values::{Batch, Dialect, Type, column, keys};

use super::conditions::has_parameters;
use crate::plan::{Op, Plan, Scan};

/// The bytes of each stretch of text that is sampled.
const WINDOW: u64 = 32 << 10;
/// The share of rows that is taken to pass a condition that was not tried.
pub const UNKNOWN_SHARE: f64 = 0.25;

/// The values of a column before any condition.
#[derive(Clone, Copy)]
struct Domain {
    distinct: f64,
    table_rows: f64,
}

#[derive(Default)]
pub struct Estimator {
    domains: HashMap<ColumnId, Domain>,
    pub kept_rows: HashMap<usize, f64>,
}

impl Estimator {
    /// Samples a plan's tables, as far as its choices depend on them.
    pub fn survey(&mut self, plan: &mut Plan, dialect: &Dialect, is_for_a_cluster: bool) {
        let nodes = plan.nodes();
        let joins = nodes.iter().filter(|node| matches!(node.op, Op::Join(_))).count();
        let mut keys = ColumnIds::new();
        // Each operator comes before those that make its columns.
        for node in nodes.iter().filter(|_| joins > 1 || is_for_a_cluster) {
            match &node.op {
                Op::Join(_) => keys.extend(node.op.used()),
                Op::Aggregate(grouping) => keys.extend(grouping.keys.iter().map(|key| key.id)),
                op => {
                    for (column, source) in derivations(op) {
                        keys.extend(keys.contains(&column).then_some(source));
                    }
                }
            }
        }
        plan.visit_mut(&mut |node| {
            if let Op::Scan(scan) = &node.op {
                let is_worth_a_look = joins > 0 || is_for_a_cluster;
                node.rows = if is_worth_a_look {
                    self.sample(scan, &keys, dialect)
                } else {
                    scan.bytes() as f64 / 100.0
                };
            }
        });
    }

    /// Returns how many rows pass the scan's conditions.
    fn sample(&mut self, scan: &Scan, keys: &ColumnIds, dialect: &Dialect) -> f64 {
        let sampler = Sampler { splits: &scan.splits, window: WINDOW };
        let (untried, tried): (Vec<_>, Vec<_>) =
            scan.conditions.iter().partition(|condition| has_parameters(condition));
        let mut wanted: ColumnIds = tried.iter().flat_map(|condition| condition.columns()).collect();
        let mut counts = Vec::new();
        for (column, field) in scan.columns.iter().filter(|(column, _)| keys.contains(&column.id)) {
            let bounds = is_counted_in_ones(&column.ty)
                .then(|| sampler.bounds(0, &scan.reading_of([field])))
                .flatten();
            match bounds.and_then(|bounds| Some(bounds.most.as_integer()? - bounds.least.as_integer()?)) {
                Some(range) => counts.push((column.id, range as f64 + 1.0)),
                None => wanted.extend([column.id]),
            }
        }
        let (columns, fields): (Vec<_>, Vec<_>) =
            scan.columns.iter().filter(|(column, _)| wanted.contains(&column.id)).cloned().unzip();
        let (sample, extent) = sampler.sample(&scan.reading_of(&fields));
        let sample = sample.filter(|sample| sample.rows > 0);
        for (column, values) in columns.iter().zip(sample.iter().flat_map(|sample| &sample.columns)) {
            if keys.contains(&column.id) && counts.iter().all(|(id, _)| *id != column.id) {
                counts.push((column.id, distinct_values(values, &column.ty, extent.rows)));
            }
        }
        for (id, distinct) in counts {
            self.domains
                .insert(id, Domain { distinct: distinct.min(extent.rows).max(1.0), table_rows: extent.rows });
        }
        let share = match tried.is_empty() {
            true => 1.0,
            false => sample
                .and_then(|sample| share_that_passes(&tried, &columns, &sample, dialect))
                .unwrap_or(UNKNOWN_SHARE),
        };
        (extent.rows * share * UNKNOWN_SHARE.powi(untried.len() as i32)).max(1.0)
    }

    /// For an operator whose inputs have their estimates.
    pub fn rows_of(&mut self, plan: &Plan) -> f64 {
        for (column, source) in derivations(&plan.op) {
            if let Some(&domain) = self.domains.get(&source) {
                self.domains.entry(column).or_insert(domain);
            }
        }
        let input = plan.inputs.first().map_or(0.0, |input| input.rows);
        let rows = match &plan.op {
            Op::Scan(_) => plan.rows,
            Op::Values { rows, .. } => rows.len() as f64,
            Op::Kept { step, .. } => self.kept_rows.get(step).copied().unwrap_or(1.0),
            Op::Filter(conditions) => input * UNKNOWN_SHARE.powi(conditions.len().min(3) as i32),
            Op::Map(_) | Op::Window(_) => input,
            Op::Expand { values, .. } => input * values.len() as f64,
            Op::Unnest(_) => input * 4.0,
            Op::Aggregate(grouping) => {
                let distinct = |key: &Column| {
                    self.domains.get(&key.id).map_or(input / 10.0, |domain| domain.distinct).max(1.0)
                };
                grouping.keys.iter().map(distinct).product::<f64>().min(input)
            }
            Op::Sort { limit: most, .. } | Op::Limit { count: most, .. } => {
                most.map_or(input, |most| input.min(most as f64))
            }
            Op::Union { .. } => plan.inputs.iter().map(|input| input.rows).sum(),
            Op::Join(join) => {
                let (left, right) = (&plan.inputs[0], &plan.inputs[1]);
                let pairs = left.rows
                    * right.rows
                    * self.share_of_pairs(&Vec::from_iter(&join.conditions), left, right);
                let least = |side: Side, rows: f64| if join.kind.keeps_unmatched(side) { rows } else { 0.0 };
                let rows = pairs.max(least(Side::Left, left.rows)).max(least(Side::Right, right.rows));
                if join.kind.pairs() { rows } else { rows.min(left.rows) }
            }
        };
        rows.clamp(1.0, 1e30)
    }

    fn domain_of(&self, key: &Expr, plan: &Plan) -> Domain {
        let known = key.columns().into_iter().filter_map(|id| self.domains.get(&id).copied());
        let widest = known.max_by(|a, b| a.distinct.total_cmp(&b.distinct));
        widest.unwrap_or(Domain { distinct: plan.rows, table_rows: plan.rows })
    }

    /// The share of all pairs of two plans' rows that passes some conditions.
    ///
    /// The keys of the larger table are taken to be among those of the smaller, as foreign keys are. Conditions on
    /// the smaller are taken to pick keys that the larger has, as those on a table of dates do.
    pub fn share_of_pairs(&self, conditions: &[&Expr], left: &Plan, right: &Plan) -> f64 {
        let (ids, mut share, mut combinations, mut most) = (left.ids(), 1.0, 1.0, 1.0f64);
        for condition in conditions {
            let Some((first, Comparison::Equal | Comparison::NotDistinct, second)) =
                condition.as_comparison()
            else {
                share *= 0.5;
                continue;
            };
            let (of_left, of_right) = if first.uses_only(&ids) { (first, second) } else { (second, first) };
            let mut sides =
                [(self.domain_of(of_left, left), left.rows), (self.domain_of(of_right, right), right.rows)];
            sides.sort_by(|(a, _), (b, _)| a.table_rows.total_cmp(&b.table_rows));
            let [(small, small_rows), (large, _)] = sides;
            let keys = small.distinct.min(large.distinct).max(small.distinct.min(small_rows));
            combinations *= keys;
            // The columns of one key are seldom independent.
            most = most.max(keys).max((small.table_rows * large.table_rows).sqrt());
        }
        share / most.min(combinations).max(1.0)
    }
}

/// Each column that an operator makes, with one whose values decide its own.
fn derivations(op: &Op) -> Vec<(ColumnId, ColumnId)> {
    let of_exprs = |(column, expr): (&Column, &Expr)| Some((column.id, *expr.columns().first()?));
    match op {
        Op::Map(columns) => columns.iter().filter_map(|(column, expr)| of_exprs((column, expr))).collect(),
        Op::Expand { columns, values } => {
            columns.iter().zip(values.iter().take(1).flatten()).filter_map(of_exprs).collect()
        }
        Op::Kept { columns, .. } => columns.iter().map(|(column, source)| (column.id, *source)).collect(),
        Op::Union { columns, sources } => {
            columns.iter().zip(&sources[0]).map(|(column, source)| (column.id, source.id)).collect()
        }
        _ => Vec::new(),
    }
}

fn is_counted_in_ones(ty: &Type) -> bool {
    ty.is_integer() || *ty == Type::Date
}

fn share_that_passes(
    conditions: &[&Expr],
    columns: &[Column],
    sample: &Batch,
    dialect: &Dialect,
) -> Option<f64> {
    let evaluator =
        Evaluator::new(conditions.iter().copied(), columns, &Arc::new(Environment::new(dialect.clone())))
            .ok()?;
    Some((evaluator.select(sample).ok()?.count_set_bits() as f64).max(0.5) / sample.rows as f64)
}

/// By Good and Turing's estimate of the share of values that the sample lacks. A run of equal values counts once,
/// since a file's neighbouring rows often share a key.
fn distinct_values(sample: &ArrayRef, ty: &Type, rows: f64) -> f64 {
    let mut runs = keys::hashes(&[keys::canonical(sample)], sample.len());
    runs.dedup();
    let mut counts = HashMap::<u64, u32>::default();
    runs.iter().for_each(|&hash| *counts.entry(hash).or_default() += 1);
    let seen_again = 1.0 - counts.values().filter(|&&count| count == 1).count() as f64 / runs.len() as f64;
    let mut distinct = (counts.len() as f64 / seen_again).min(rows * runs.len() as f64 / sample.len() as f64);
    if is_counted_in_ones(ty) {
        let values = column::widened(sample);
        let valid =
            || values.iter().enumerate().filter(|&(row, _)| sample.is_valid(row)).map(|(_, value)| value);
        distinct = valid()
            .max()
            .zip(valid().min())
            .map_or(1.0, |(most, least)| distinct.min((most - least + 1) as f64));
    }
    distinct
}
