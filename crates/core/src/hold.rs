//! Which side of a join is held in memory. Every route asks here, each with the sizes that it can know.

use crate::side::{Side, Sides};
use crate::spec::JoinType;

/// A right side of up to `negligible` is held even if the left is smaller, which keeps small results in the left's
/// order.
pub fn smaller(sizes: Sides<u64>, negligible: u64) -> Side {
    if sizes.right <= sizes.left.max(negligible) { Side::Right } else { Side::Left }
}

/// The sides of which every task may hold a copy, with `preferred` first.
///
/// None of those tasks knows whether a copied row has a partner elsewhere. And a side whose keys must be `unique` is
/// checked only while it is the one that is held.
pub fn may_be_broadcast(preferred: Side, how: JoinType, unique: Option<Side>) -> impl Iterator<Item = Side> {
    [preferred, preferred.other()]
        .into_iter()
        .filter(move |&side| !how.preserves(side) && unique.is_none_or(|unique| unique == side))
}
