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
const MOST_READ_WHOLE: u64 = 16 << 20;
/// The share of rows that is taken to pass a condition that was not tried.
pub const UNKNOWN_SHARE: f64 = 0.25;

/// The values of a column before any condition.
#[derive(Clone, Copy)]
struct Domain {
    distinct: f64,
    table_rows: f64,
    /// How many of them the scan's conditions leave.
    passing: f64,
    /// The first column of its scan.
    scan: Option<ColumnId>,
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
        let has_groups = nodes.iter().any(|node| matches!(node.op, Op::Aggregate(_)));
        let mut keys = ColumnIds::new();
        // Each operator comes before those that make its columns.
        for node in nodes.iter().filter(|_| joins > 1 || (joins > 0 && has_groups) || is_for_a_cluster) {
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
        let bytes: u64 =
            nodes.iter().map(|node| if let Op::Scan(scan) = &node.op { scan.bytes() } else { 0 }).sum();
        plan.visit_mut(&mut |node| {
            if let Op::Scan(scan) = &node.op {
                // A sorted table's condition may hold in none of the windows. Beside a large table it can be read whole.
                let is_read_whole = joins > 2
                    && !scan.conditions.is_empty()
                    && scan.bytes() <= MOST_READ_WHOLE.min(bytes / 50);
                let window = if is_read_whole { WINDOW.max(scan.bytes() / 15) } else { WINDOW };
                let is_worth_a_look = joins > 0 || is_for_a_cluster;
                node.rows = if is_worth_a_look {
                    self.sample(scan, window, &keys, dialect)
                } else {
                    scan.bytes() as f64 / 100.0
                };
            }
        });
    }

    /// Returns how many rows pass the scan's conditions.
    fn sample(&mut self, scan: &Scan, window: u64, keys: &ColumnIds, dialect: &Dialect) -> f64 {
        let sampler = Sampler { splits: &scan.splits, window };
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
        let passed = sample
            .as_ref()
            .filter(|_| !tried.is_empty())
            .and_then(|all| passing_rows(&tried, &columns, all, dialect));
        let share = match (&passed, &sample) {
            (Some(passed), Some(all)) => (passed.rows as f64).max(0.5) / all.rows as f64,
            _ if tried.is_empty() => 1.0,
            _ => UNKNOWN_SHARE,
        };
        let rows = (extent.rows * share).max(1.0);
        for (id, distinct) in counts {
            let distinct = distinct.min(extent.rows).max(1.0);
            let sampled =
                columns.iter().zip(passed.iter().filter(|own| own.rows > 0).flat_map(|own| &own.columns));
            let of_passed = sampled
                .filter(|(own, _)| own.id == id)
                .map(|(own, values)| distinct_values(values, &own.ty, rows));
            let passing = of_passed.fold(distinct.min(rows), f64::min).max(1.0);
            self.domains.insert(
                id,
                Domain { distinct, table_rows: extent.rows, passing, scan: Some(scan.columns[0].0.id) },
            );
        }
        (rows * UNKNOWN_SHARE.powi(untried.len() as i32)).max(1.0)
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
            Op::Aggregate(grouping) => self.combinations(&grouping.keys, input / 10.0).min(input),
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

    /// About how many groups these columns make at most. One that was not looked at has `unknown` values.
    pub fn combinations(&self, keys: &[Column], unknown: f64) -> f64 {
        let (mut of_scans, mut others) = (HashMap::<_, f64>::default(), 1.0);
        for key in keys {
            let Some(domain) = self.domains.get(&key.id) else {
                others *= unknown.max(1.0);
                continue;
            };
            let own = of_scans.entry(domain.scan).or_insert(1.0);
            *own = (*own * domain.passing).min(domain.table_rows.max(1.0));
        }
        others * of_scans.values().product::<f64>()
    }

    /// The share of a small table's keys that a larger one has, if the conditions join them so.
    pub fn share_in_use(&self, conditions: &[&Expr], small: &Plan, large: &Plan) -> Option<f64> {
        let [condition] = conditions else { return None };
        let (first, Comparison::Equal, second) = condition.as_comparison()? else { return None };
        let (key, foreign) = if first.uses_only(&small.ids()) { (first, second) } else { (second, first) };
        let (key, foreign) = (self.domain_of(key, small), self.domain_of(foreign, large));
        (key.table_rows < foreign.table_rows && 2.0 * small.rows >= key.table_rows)
            .then(|| foreign.distinct / key.distinct)
    }

    fn domain_of(&self, key: &Expr, plan: &Plan) -> Domain {
        let known = key.columns().into_iter().filter_map(|id| self.domains.get(&id).copied());
        let widest = known.max_by(|a, b| a.distinct.total_cmp(&b.distinct));
        widest.unwrap_or(Domain {
            distinct: plan.rows,
            table_rows: plan.rows,
            passing: plan.rows,
            scan: None,
        })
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

fn passing_rows(
    conditions: &[&Expr],
    columns: &[Column],
    sample: &Batch,
    dialect: &Dialect,
) -> Option<Batch> {
    let evaluator =
        Evaluator::new(conditions.iter().copied(), columns, &Arc::new(Environment::new(dialect.clone())))
            .ok()?;
    Some(sample.filter(&evaluator.select(sample).ok()?))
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
