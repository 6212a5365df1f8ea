//! Keys that so many rows have that one task would take far longer than the others.
//!
//! The larger side's rows with such a key go to any task, and the other side's to all of them.

use std::collections::HashMap;

use mrjoin_expr::Expr;
use mrjoin_formats::Sampler;
use mrjoin_planner::plan::Plan;
use mrjoin_values::keys;

use crate::fragment::scans_in;

const WINDOW: u64 = 16 << 10;
/// A key that a sample has fewer times may be there by chance, as a run of neighbours.
const LEAST_SEEN: usize = 100;

/// The hashes of the keys that have more than half a partition's share of the rows. Only stored columns can be sampled.
pub fn hot_keys(plan: &Plan, key: &[Expr], partitions: usize) -> Vec<u64> {
    let sample = scans_in(plan).filter(|_| partitions > 1 && !key.is_empty()).find_map(|scan| {
        let fields = key.iter().map(|part| scan.field(part.as_column()?.id)).collect::<Option<Vec<_>>>()?;
        Sampler { splits: &scan.splits, window: WINDOW }.sample(&scan.reading_of(fields)).0
    });
    let Some(sample) = sample else { return Vec::new() };
    let (columns, mut counts) =
        (Vec::from_iter(sample.columns.iter().map(keys::canonical)), HashMap::<u64, usize>::new());
    let hashes = keys::hashes(&columns, sample.rows).into_iter().enumerate();
    for (_, hash) in hashes.filter(|(row, _)| columns.iter().all(|column| column.is_valid(*row))) {
        *counts.entry(hash).or_default() += 1;
    }
    let least = (sample.rows / (2 * partitions)).max(LEAST_SEEN);
    counts.into_iter().filter(|&(_, count)| count > least).map(|(hash, _)| hash).collect()
}
