//! Map-side or reduce-side, and which table is held.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::side::Side;
use mrjoin_core::text::size;

use super::{GIB, Planner, SMALL_INPUT};
use crate::submit::flags::StrategyFlag;
use crate::submit::job_plan::Strategy;

/// Every task reads all of the shipped table, however few columns it needs.
const LARGEST_SHIPPED: u64 = 4 * GIB;

impl Planner<'_> {
    /// The strategy, the held side, and the reason.
    pub(super) fn strategy(&self) -> Result<(Strategy, Side, String)> {
        let bytes = |side: Side| self.surveys[side].held_bytes();
        // Between small tables it is the right, so that a map-side join keeps the left's order.
        let preferred = match Side::BOTH.into_iter().find(|&side| self.surveys[side].unsplittable.is_some()) {
            Some(side) => side,
            None if bytes(Side::Right) <= bytes(Side::Left).max(SMALL_INPUT.min(self.task_limit() / 2)) => {
                Side::Right
            }
            None => Side::Left,
        };
        let reduce = |reason: String| Ok((Strategy::Reduce, self.spec.unique.unwrap_or(preferred), reason));
        match self.flags.strategy {
            StrategyFlag::Map if self.flags.sorted => {
                bail!(Usage, "--sorted needs reducers, so it does not go with --strategy map")
            }
            _ if self.flags.sorted => return reduce("--sorted needs reducers".into()),
            StrategyFlag::Reduce => return reduce("as asked".into()),
            StrategyFlag::Auto | StrategyFlag::Map => {}
        }
        let may_hold = |&side: &Side| {
            !self.spec.how.preserves(side)
                && self.spec.unique.is_none_or(|unique| unique == side)
                && !(self.counts_left && side == Side::Left)
        };
        let candidates: Vec<_> = [preferred, preferred.other()].into_iter().filter(may_hold).collect();
        let fits = |&side: &Side| {
            bytes(side) <= self.task_limit() && self.surveys[side].text_bytes <= LARGEST_SHIPPED
        };
        let needs = |side: Side| {
            let (table, held, limit) =
                (size(self.surveys[side].text_bytes), size(bytes(side)), size(self.task_limit()));
            format!("the {side} table ({table}) takes about {held} to hold, and a task may take {limit}")
        };
        const UNSEEN: &str = "with this --how, --unique and --min-matched, neither table can be shipped";
        match (candidates.iter().copied().find(fits), candidates.first(), self.flags.strategy) {
            (Some(side), ..) | (None, Some(&side), StrategyFlag::Map) => {
                Ok((Strategy::Map, side, needs(side)))
            }
            (None, None, StrategyFlag::Map) => bail!(Usage, "{UNSEEN}; use --strategy reduce"),
            (None, None, _) => reduce(UNSEEN.into()),
            (None, Some(&side), _) => reduce(format!("too large to ship: {}", needs(side))),
        }
    }
}
