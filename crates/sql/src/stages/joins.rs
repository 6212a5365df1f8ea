//! Where a join's rows meet: in the tasks that have one side, if they can hold the other, or else in reducers.

use std::rc::Rc;
use std::sync::Arc;

use datafusion::common::NullEquality;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, Join, LogicalPlan};
use mrjoin_core::error::Result;
use mrjoin_core::join::ROW_OVERHEAD;
use mrjoin_core::shuffle::skew::{FrequentKeys, fair_share, hot_keys};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::text::list;

use super::stager::{Fragment, MOST_KEYS, Phase, Stager};
use crate::exec::Step;
use crate::exec::formula::Formula;
use crate::exec::join::Alone;
use crate::exec::route::Route;
use crate::failure::Ours;
use crate::planner::estimate::position;
use crate::planner::lowering::{build_side, keys_of, kind_of, may_filter};
use crate::planner::shown;

/// A join whose sides are placed.
struct Meeting<'a> {
    join: &'a Join,
    keys: Sides<Vec<&'a Expr>>,
    alone: Sides<Alone>,
    sides: Sides<Fragment>,
}

impl Meeting<'_> {
    /// If reducers have a side's rows by parts of the join's key, which parts.
    fn spread_of(&self, side: Side) -> Option<Vec<usize>> {
        let Fragment { plan, phase: Phase::Reduce(Some(parts)), .. } = &self.sides[side] else { return None };
        let is_of = |part: &[usize], key: &Expr| {
            position(key, plan.schema()).is_some_and(|column| part.contains(&column))
        };
        let found = parts.iter().map(|part| self.keys[side].iter().position(|key| is_of(part, key)));
        found.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty())
    }

    /// Where a side's column is in the join's output, unless it is not there or is null in some rows.
    fn column_out(&self, side: Side, column: usize) -> Option<usize> {
        let is_there = self.alone[side.other()] == Alone::Never;
        is_there.then_some(if side == Side::Left {
            column
        } else {
            self.join.left.schema().fields().len() + column
        })
    }

    fn joined(self, phase: Phase) -> Fragment {
        let Sides { left, right } = self.sides;
        let plan = LogicalPlan::Join(Join {
            left: Arc::new(left.plan),
            right: Arc::new(right.plan),
            ..self.join.clone()
        });
        Fragment {
            plan,
            phase,
            held: left.held + right.held,
            held_before: left.held_before.max(right.held_before),
            shuffled: left.shuffled + right.shuffled,
        }
    }
}

impl Stager<'_> {
    pub(super) fn place_join(&mut self, join: &Join) -> Result<Fragment> {
        let sides = Sides { left: self.place(&join.left, true)?, right: self.place(&join.right, true)? };
        let mut meeting = Meeting { join, keys: keys_of(join), alone: kind_of(join)?.1, sides };
        let bytes = Sides::try_new(|side| self.held_bytes(&meeting.sides[side]))?;
        let smaller = if bytes.right <= bytes.left { Side::Right } else { Side::Left };
        for side in [smaller, smaller.other()] {
            if self.may_hold(&meeting, side)?
                && !self.may_repeat(&meeting.sides[side], &meeting.sides[side.other()])?
            {
                if self.can_do_without_storing(&meeting, side)? {
                    break;
                }
                self.store_side(&mut meeting, side)?;
            }
            // Once it is stored, its true size counts.
            if self.may_hold(&meeting, side)? {
                return self.hold(meeting, side);
            }
        }
        if self.fit_one_task(&[&meeting.sides.left, &meeting.sides.right])? {
            Ok(meeting.joined(Phase::Whole))
        } else {
            self.shuffle_join(meeting)
        }
    }

    /// Whether one task can do the whole join, or the side can join a shuffle that there is anyway and so save a job.
    fn can_do_without_storing(&self, meeting: &Meeting, side: Side) -> Result<bool> {
        let saves_a_job =
            !self.fits_the_client(&meeting.sides[side])? && meeting.spread_of(side.other()).is_some();
        Ok(saves_a_job || self.fit_one_task(&[&meeting.sides.left, &meeting.sides.right])?)
    }

    fn held_bytes(&self, side: &Fragment) -> Result<f64> {
        Ok(self.bytes(&side.plan)? + self.estimator.of(&side.plan)?.rows * ROW_OVERHEAD as f64)
    }

    /// Whether copies of a side's rows may meet the other's in several tasks, none of which knows if one has a partner,
    /// as `--min-matched` must, or if the other side repeats a key, as `--unique` must.
    fn may_copy(&self, meeting: &Meeting, side: Side) -> bool {
        meeting.alone[side] == Alone::Never
            && self.checks.unique != Some(side.other())
            && !(self.checks.counts_matches && side == Side::Left)
    }

    /// Without a key the other way is one reducer, which is worse than a table that spills.
    fn may_hold(&self, meeting: &Meeting, side: Side) -> Result<bool> {
        let bytes = self.held_bytes(&meeting.sides[side])? + meeting.sides[side.other()].held;
        Ok(self.may_copy(meeting, side)
            && (meeting.join.on.is_empty() || self.limits.held.is_some_and(|limit| bytes <= limit as f64)))
    }

    /// Whether each task can work `held` out for itself: it must get the same rows, and not swamp the hosts that have it.
    fn may_repeat(&self, held: &Fragment, streamed: &Fragment) -> Result<bool> {
        let may_vary = |node: &LogicalPlan| {
            Ok(matches!(
                node,
                LogicalPlan::Aggregate(_)
                    | LogicalPlan::Limit(_)
                    | LogicalPlan::Sort(_)
                    | LogicalPlan::Window(_)
            ))
        };
        let tasks = if streamed.is_reduced() {
            self.reducers(streamed.shuffled) as u64
        } else {
            self.mappers(streamed)?
        };
        let (cost, one_task) = (self.reads(&held.plan)?.all, self.limits.spread.one_task());
        let is_cheap = cost <= one_task && tasks * cost <= 4 * one_task;
        Ok(matches!(Step::of(&held.plan), Some(Step::Blocks(_)))
            || (is_cheap && !held.is_reduced() && !held.plan.exists(may_vary).ours()?))
    }

    fn hold(&self, mut meeting: Meeting, side: Side) -> Result<Fragment> {
        let phase = match &meeting.sides[side.other()].phase {
            Phase::Reduce(Some(parts)) => Phase::spread_by(parts.iter().map(|part| {
                part.iter().filter_map(|&column| meeting.column_out(side.other(), column)).collect()
            })),
            other => other.clone(),
        };
        let held = &mut meeting.sides[side];
        held.held += self.held_bytes(held)?;
        held.plan = Step::Held.over(vec![held.plan.clone()], held.plan.schema().clone());
        Ok(meeting.joined(phase))
    }

    /// Whether a side's keys would drop enough of the other's rows, before they are shuffled, to pay for a job.
    fn prunes(&self, meeting: &Meeting, side: Side) -> Result<bool> {
        let (estimates, probe) = (
            Sides::try_new(|side| self.estimator.of(&meeting.sides[side].plan))?,
            &meeting.sides[side.other()],
        );
        Ok(!meeting.join.on.is_empty()
            && side == build_side(&estimates, self.checks.unique)
            && may_filter(meeting.join, side.other(), self.checks)?
            && !estimates[side].is_whole
            && estimates[side].rows <= MOST_KEYS as f64
            && probe.phase == Phase::Map
            && self.reads(&probe.plan)?.has_tables
            && self.mappers(probe)? > 1)
    }

    fn store_side(&mut self, meeting: &mut Meeting, side: Side) -> Result<()> {
        if !matches!(Step::of(&meeting.sides[side].plan), Some(Step::Blocks(_))) {
            let keys = if self.prunes(meeting, side)? { &meeting.keys[side][..] } else { &[] };
            meeting.sides[side] = self.store(meeting.sides[side].clone(), keys)?;
        }
        Ok(())
    }

    pub(super) fn route(&self, keys: &[&Expr], input: &Fragment) -> Result<Route> {
        let formulas = keys.iter().map(|key| Formula::new(key, input.plan.schema(), self.engine.zone));
        Ok(Route {
            description: list(keys.iter().map(|key| shown(key))),
            keys: formulas.collect::<Result<_>>()?,
            scatters_nulls: false,
            hot: None,
        })
    }

    /// A side that reducers have by this key already stays there, and only the other is sent.
    fn shuffle_join(&mut self, mut meeting: Meeting) -> Result<Fragment> {
        let larger = if meeting.sides.left.shuffled >= meeting.sides.right.shuffled {
            Side::Left
        } else {
            Side::Right
        };
        let shared = meeting.spread_of(larger).or(meeting.spread_of(larger.other()));
        let stays = Sides::new(|side| shared.is_some() && meeting.spread_of(side) == shared);
        for side in Side::BOTH {
            if !stays[side] && (meeting.sides[side].phase != Phase::Map || self.prunes(&meeting, side)?) {
                self.store_side(&mut meeting, side)?;
            }
        }
        if self.fit_one_task(&[&meeting.sides.left, &meeting.sides.right])? {
            return Ok(meeting.joined(Phase::Whole));
        }
        let parts = shared.clone().unwrap_or_else(|| (0..meeting.join.on.len()).collect());
        let keys = Sides::new(|side| Vec::from_iter(parts.iter().map(|&part| meeting.keys[side][part])));
        let mut routes = Sides::try_new(|side| self.route(&keys[side], &meeting.sides[side]))?;
        let is_by_key = shared.is_some() || parts.is_empty() || !self.even_out(&meeting, &mut routes)?;
        let columns = |part: usize| {
            let column = |side: Side| {
                meeting.column_out(side, position(keys[side][part], meeting.sides[side].plan.schema())?)
            };
            Side::BOTH.into_iter().filter_map(column).collect()
        };
        let phase =
            if is_by_key { Phase::spread_by((0..parts.len()).map(columns)) } else { Phase::Reduce(None) };
        for (side, route) in [(Side::Left, routes.left), (Side::Right, routes.right)]
            .into_iter()
            .filter(|&(side, _)| !stays[side])
        {
            meeting.sides[side] = self.shuffle(meeting.sides[side].clone(), route)?;
        }
        Ok(meeting.joined(phase))
    }

    /// Spreads hot keys and nulls over the reducers. Returns whether some of the output is then not where its key says.
    fn even_out(&self, meeting: &Meeting, routes: &mut Sides<Route>) -> Result<bool> {
        let estimates = Sides::try_new(|side| self.estimator.of(&meeting.sides[side].plan))?;
        let reducers =
            self.reducers(self.bytes(&meeting.sides.left.plan)? + self.bytes(&meeting.sides.right.plan)?);
        let sample = |side: Side| {
            let trace = |key: &&Expr| estimates[side].trace(key, meeting.sides[side].plan.schema());
            let (surveys, fields): (Vec<_>, Vec<_>) =
                meeting.keys[side].iter().map(trace).collect::<Option<Vec<_>>>()?.into_iter().unzip();
            let is_one_table = surveys.iter().all(|survey| Rc::ptr_eq(survey, &surveys[0]));
            (is_one_table && reducers > 1).then(|| surveys[0].frequent_keys(&fields, estimates[side].rows))
        };
        let samples = Sides::new(|side| sample(side).unwrap_or((FrequentKeys::default(), 0.0)));
        let rows = (estimates.left.rows + estimates.right.rows) as u64;
        let hot = hot_keys(
            Sides::new(|side| &samples[side].0),
            Sides::new(|side| self.may_copy(meeting, side.other())),
            rows,
            reducers,
        );
        let mut is_spread = !hot.is_empty();
        for side in Side::BOTH {
            let comes_out = matches!(meeting.alone[side], Alone::IfUnmatched | Alone::Marked);
            let are_many = samples[side].1 > fair_share(rows, reducers) as f64;
            routes[side].scatters_nulls =
                meeting.join.null_equality == NullEquality::NullEqualsNothing && (!comes_out || are_many);
            routes[side].hot = (!hot.is_empty()).then(|| (side, hot.clone()));
            is_spread |= routes[side].scatters_nulls && comes_out;
        }
        Ok(is_spread)
    }
}
