//! Map-side or reduce-side, and which table is held.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::hold;
use mrjoin_core::side::{Side, Sides};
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
        let unsplittable = Side::BOTH.into_iter().find(|&side| self.surveys[side].unsplittable.is_some());
        let preferred =
            unsplittable.unwrap_or(hold::smaller(Sides::new(bytes), SMALL_INPUT.min(self.task_limit() / 2)));
        let reduce = |reason: String| Ok((Strategy::Reduce, self.spec.unique.unwrap_or(preferred), reason));
        match self.flags.strategy {
            StrategyFlag::Map if self.flags.sorted => {
                bail!(Usage, "--sorted needs reducers, so it does not go with --strategy map")
            }
            _ if self.flags.sorted => return reduce("--sorted needs reducers".into()),
            StrategyFlag::Reduce => return reduce("as asked".into()),
            StrategyFlag::Auto | StrategyFlag::Map => {}
        }
        let candidates = hold::may_be_broadcast(preferred, self.spec.how, self.spec.unique);
        let candidates: Vec<_> =
            candidates.filter(|&side| !(self.counts_left && side == Side::Left)).collect();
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
