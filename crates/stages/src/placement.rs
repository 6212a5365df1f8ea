//! Goes up a plan, and runs what it has as a stage wherever rows must meet that are in different tasks.

use mrjoin_core::error::Result;
use mrjoin_core::hold;
use mrjoin_core::side::{Side, Sides};
use mrjoin_expr::{Column, Expr};
use mrjoin_planner::plan::{Grouping, Join, Op, Plan, SortKey};
use mrjoin_planner::split;

use crate::fragment::{Fragment, Placement, estimated_bytes, scanned_bytes, scans_in};
use crate::program::{Needs, Routing, Share};
use crate::skew::hot_keys;
use crate::stager::{LITTLE, Stager};

impl Stager<'_> {
    /// Like `place`. A result's parts follow each other, so its last ORDER BY need not be one task's.
    pub(crate) fn place_result(&mut self, mut plan: Plan) -> Result<Fragment> {
        match plan.op.clone() {
            Op::Map(_) | Op::Filter(_) => Ok(self.place_result(plan.inputs.remove(0))?.then(plan)),
            Op::Sort { keys, limit: None } => {
                let input = self.place(plan.inputs.remove(0), false)?;
                Ok(self.in_ranges(input, keys)?.then(plan))
            }
            _ => self.place(plan, false),
        }
    }

    /// With `is_one_task` nothing is cut.
    pub(crate) fn place(&mut self, mut plan: Plan, is_one_task: bool) -> Result<Fragment> {
        let inputs = std::mem::take(&mut plan.inputs);
        let placement = if is_one_task || matches!(plan.op, Op::Values { .. }) {
            Placement::Single
        } else {
            Placement::Dealt
        };
        if let Op::Kept { step, .. } = &mut plan.op {
            let source =
                self.new_source(self.kept[step].clone(), if is_one_task { Share::All } else { Share::Files });
            *step = source.number;
            return Ok(Fragment {
                plan,
                placement,
                needs: Needs { sources: vec![source], ..Needs::default() },
            });
        } else if let (Op::Join(join), false) = (&plan.op, is_one_task) {
            return self.join((**join).clone(), plan, inputs);
        }
        let mut inputs =
            inputs.into_iter().map(|input| self.place(input, is_one_task)).collect::<Result<Vec<_>>>()?;
        if !inputs.is_empty() && inputs.iter().all(Fragment::is_single) {
            return Ok(combined(plan, inputs, Placement::Single));
        }
        match plan.op.clone() {
            Op::Aggregate(grouping) => self.aggregate(inputs.remove(0), *grouping, plan),
            Op::Window(window) => Ok(self.together(inputs.remove(0), &window.partition_by)?.then(plan)),
            Op::Sort { limit: None, .. } | Op::Limit { count: None, .. } => {
                Ok(self.together(inputs.remove(0), &[])?.then(plan))
            }
            first_rows @ Op::Sort { .. } => self.in_each_task_first(inputs.remove(0), first_rows, plan),
            Op::Limit { offset, count } => self.in_each_task_first(
                inputs.remove(0),
                Op::Limit { offset: 0, count: count.map(|count| count.saturating_add(offset)) },
                plan,
            ),
            Op::Union { .. } => Ok(combined(
                plan,
                inputs.into_iter().map(|input| self.dealt(input)).collect::<Result<_>>()?,
                placement,
            )),
            _ => Ok(inputs.pop().map_or_else(
                || combined(plan.clone(), Vec::new(), placement),
                |input| input.then(plan.clone()),
            )),
        }
    }

    /// Whether its rows are not worth sharing among tasks.
    fn are_few(&self, fragment: &Fragment) -> bool {
        self.limits.reducers.is_none() && estimated_bytes(&fragment.plan) <= LITTLE / 2
    }

    fn in_ranges(&mut self, input: Fragment, order: Vec<SortKey>) -> Result<Fragment> {
        if input.is_single() || self.partitions == 1 || self.are_few(&input) || order.is_empty() {
            return self.together(input, &[]);
        }
        let sorted =
            Fragment { plan: input.plan.then(Op::Sort { keys: order.clone(), limit: None }), ..input };
        let (columns, routing) = (
            sorted.plan.output.clone(),
            Routing { order: order.clone(), partitions: self.partitions, ..Routing::default() },
        );
        let exchanged = self.store(sorted, columns, routing)?;
        let bounds = self.bounds_of(&exchanged)?;
        let tasks = if self.is_dry { self.partitions } else { bounds.len() + 1 };
        Ok(self.read(exchanged, Share::Range(order, bounds), Placement::Ranged(tasks)))
    }

    fn together(&mut self, input: Fragment, keys: &[Column]) -> Result<Fragment> {
        if input.has_together(keys) {
            return Ok(input);
        }
        let are_few = self.are_few(&input);
        self.exchange(
            input,
            Routing {
                keys: keys.iter().filter(|_| !are_few).map(Column::expr).collect(),
                ..Routing::default()
            },
        )
    }

    fn dealt(&mut self, input: Fragment) -> Result<Fragment> {
        if matches!(input.placement, Placement::Dealt) {
            return Ok(input);
        }
        let columns = input.plan.output.clone();
        let exchanged = self.store(input, columns, Routing::default())?;
        Ok(self.read(exchanged, Share::Files, Placement::Dealt))
    }

    /// For an operator that keeps the first rows, which are among those that each task would keep.
    fn in_each_task_first(&mut self, input: Fragment, op: Op, plan: Plan) -> Result<Fragment> {
        let first = Fragment { plan: Plan { rows: plan.rows, ..input.plan.then(op) }, ..input };
        Ok(self.together(first, &[])?.then(plan))
    }

    fn aggregate(
        &mut self,
        input: Fragment,
        Grouping { keys, aggregates, is_partial }: Grouping,
        plan: Plan,
    ) -> Result<Fragment> {
        if is_partial || input.has_together(&keys) {
            return Ok(input.then(plan));
        }
        let (partial, merging) = split(aggregates, self.typing);
        let of = |aggregates, is_partial| {
            Op::Aggregate(Box::new(Grouping { keys: keys.clone(), aggregates, is_partial }))
        };
        let rows = (plan.rows * self.partitions as f64).min(input.plan.rows);
        let partial = Fragment { plan: Plan { rows, ..input.plan.then(of(partial, true)) }, ..input };
        Ok(self.together(partial, &keys)?.then(Plan { op: of(merging, false), ..plan }))
    }

    /// The side that every task is to hold, if one can.
    fn side_to_broadcast(&self, join: &Join, inputs: &Sides<Plan>) -> Option<Side> {
        let fits = |side: Side| self.limits.held.is_some_and(|most| estimated_bytes(&inputs[side]) <= most);
        hold::may_be_broadcast(join.build, join.kind.how(), join.is_unique.then_some(join.build))
            .find(|&side| fits(side) || join.keys.is_empty())
    }

    fn join(&mut self, mut join: Join, plan: Plan, mut inputs: Vec<Plan>) -> Result<Fragment> {
        let inputs = Sides { right: inputs.remove(1), left: inputs.remove(0) };
        let broadcast = self.side_to_broadcast(&join, &inputs);
        if broadcast == Some(join.build.other()) {
            join.build = join.build.other();
            join.keys.iter_mut().for_each(|key| key.filter = None);
            join.choose_ranges(&Sides::new(|side| inputs[side].ids()));
        }
        let (built, probed) = inputs.split(join.build);
        let may_spread = broadcast.is_none() && !join.kind.how().preserves(join.build);
        let hot = if may_spread {
            hot_keys(&probed, &key_of(&join, join.build.other()), self.partitions)
        } else {
            Vec::new()
        };
        let built = self.place(built, false)?;
        let mut built = if broadcast.is_some() {
            self.broadcast(built)?
        } else {
            self.shuffled(built, &join, join.build, &hot)?
        };
        // Its keys can then drop rows in the stages before the join's own.
        if join.keys.iter().any(|key| key.filter.is_some())
            && let Some(rows) = self.few_rows_behind(&built)?
        {
            self.filters.extend(
                join.keys
                    .iter()
                    .filter_map(|key| Some((key.filter?, rows.clone(), key.sides[join.build].clone()))),
            );
        }
        let probed = self.place(probed, false)?;
        self.filters.retain(|(filter, ..)| {
            broadcast.is_none() || join.keys.iter().all(|key| key.filter != Some(*filter))
        });
        let probed = if broadcast.is_some() {
            probed
        } else {
            self.shuffled(probed, &join, join.build.other(), &hot)?
        };
        built.needs.held_sides.extend(join.line.zip(broadcast));
        let placement = if broadcast.is_some() {
            probed.placement.clone()
        } else {
            placement_of_pairs(&join, Sides::with(join.build, &built, &probed))
        };
        let Sides { left, right } = Sides::with(join.build, built, probed);
        Ok(combined(Plan { op: Op::Join(Box::new(join)), ..plan }, vec![left, right], placement))
    }

    /// Each task must have the same rows. It reads a small table for itself, and anything else from a stage.
    fn broadcast(&mut self, mut fragment: Fragment) -> Result<Fragment> {
        let may_differ = |op: &Op| {
            let is_plain = matches!(op, Op::Scan(_) | Op::Values { .. } | Op::Filter(_) | Op::Map(_));
            !is_plain || op.exprs().iter().any(|expr| expr.is_volatile() || expr.counts_failures())
        };
        if fragment.plan.contains(may_differ) || scanned_bytes(&fragment.plan) > LITTLE {
            return self.exchange(fragment, Routing::default());
        }
        fragment.needs.whole_scans.extend(scans_in(&fragment.plan).map(|scan| scan.line));
        Ok(fragment)
    }

    fn shuffled(&mut self, fragment: Fragment, join: &Join, side: Side, hot: &[u64]) -> Result<Fragment> {
        let own = key_of(join, side);
        let nulls_match = join.keys.iter().any(|key| key.nulls_match);
        match &fragment.placement {
            Placement::Single if own.is_empty() => Ok(fragment),
            Placement::Hashed { keys, has_stray_nulls }
                if hot.is_empty() && keys.contains(&own) && !(nulls_match && *has_stray_nulls) =>
            {
                Ok(fragment)
            }
            _ => {
                let copies_for =
                    join.line.filter(|_| side == join.build && !hot.is_empty()).map(|line| (line, side));
                self.exchange(
                    fragment,
                    Routing {
                        keys: own,
                        spreads_nulls: !nulls_match,
                        hot_keys: hot.to_vec(),
                        copies_for,
                        ..Routing::default()
                    },
                )
            }
        }
    }
}

fn key_of(join: &Join, side: Side) -> Vec<Expr> {
    join.keys.iter().map(|key| key.sides[side].clone()).collect()
}

/// A side's keys say nothing of the rows in which it is padded.
fn placement_of_pairs(join: &Join, sides: Sides<&Fragment>) -> Placement {
    let (mut all, mut has_strays) = (Vec::new(), false);
    for side in Side::BOTH {
        let Placement::Hashed { keys, has_stray_nulls } = &sides[side].placement else {
            return Placement::Single;
        };
        if !join.kind.keeps_unmatched(side.other()) {
            all.extend(keys.iter().cloned());
            has_strays |= *has_stray_nulls && join.kind.keeps_unmatched(side);
        }
    }
    Placement::Hashed { keys: all, has_stray_nulls: has_strays }
}

fn combined(mut plan: Plan, inputs: Vec<Fragment>, placement: Placement) -> Fragment {
    let mut needs = Needs::default();
    for input in inputs {
        plan.inputs.push(input.plan);
        needs.add(input.needs);
    }
    Fragment { plan, placement, needs }
}
