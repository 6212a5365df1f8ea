//! Which side of a join is held, and by which of its conditions a row finds its partners.

use mrjoin_core::hold;
use mrjoin_core::side::{Side, Sides};
use mrjoin_expr::{ColumnIds, Comparison, Expr};

use crate::plan::{Join, JoinKey, Op, Plan, RangeKeys};

/// Holding so many costs nothing.
const FEW_ROWS: u64 = 1000;

pub fn choose(plan: &mut Plan, unique: Option<Side>, uses_ranges: bool) {
    let (Op::Join(join), [left, right]) = (&mut plan.op, &plan.inputs[..]) else { return };
    let ids = Sides { left: left.ids(), right: right.ids() };
    for condition in std::mem::take(&mut join.conditions) {
        match across(&condition, &ids, Side::Left) {
            Some((left, comparison @ (Comparison::Equal | Comparison::NotDistinct), right)) => {
                let nulls_match = comparison == Comparison::NotDistinct;
                join.keys.push(JoinKey { sides: Sides { left, right }, nulls_match, filter: None });
            }
            _ => join.conditions.push(condition),
        }
    }
    join.is_unique = unique.is_some() && !join.keys.is_empty();
    let smaller = hold::smaller(Sides { left: left.rows as u64, right: right.rows as u64 }, FEW_ROWS);
    join.build = unique.filter(|_| join.is_unique).unwrap_or(smaller);
    if uses_ranges {
        join.choose_ranges(&ids);
    }
}

/// A comparison of a value of each side, with that of `first` first.
fn across(condition: &Expr, ids: &Sides<ColumnIds>, first: Side) -> Option<(Expr, Comparison, Expr)> {
    let (a, comparison, b) = condition.as_comparison().filter(|_| !condition.is_volatile())?;
    let is_of = |value: &Expr, side: Side| !value.columns().is_empty() && value.uses_only(&ids[side]);
    let ways = [(a, comparison, b), (b, comparison.mirrored(), a)].into_iter();
    let mut ways = ways.filter(|(a, _, b)| is_of(a, first) && is_of(b, first.other()));
    ways.next().map(|(a, comparison, b)| (a.clone(), comparison, b.clone()))
}

impl Join {
    /// For its build side, given the columns of each.
    pub fn choose_ranges(&mut self, ids: &Sides<ColumnIds>) {
        let find = |wanted: [Comparison; 2]| {
            let usable = self.conditions.iter().filter(|condition| !condition.counts_failures());
            let mut all = usable.filter_map(|condition| across(condition, ids, self.build));
            let found =
                all.find(|(built, comparison, _)| wanted.contains(comparison) && !built.ty().is_nested());
            found.map(|(built, _, probed)| (built, probed))
        };
        let start = find([Comparison::Less, Comparison::LessOrEqual]);
        let end = find([Comparison::Greater, Comparison::GreaterOrEqual]);
        // Beside a key, one bound leaves half of the candidates, which does not pay for sorting them.
        let pays = if self.keys.is_empty() {
            start.is_some() || end.is_some()
        } else {
            start.is_some() && end.is_some()
        };
        self.ranges = pays.then_some(RangeKeys { start, end });
    }
}
