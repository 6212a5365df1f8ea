//! Goes up a plan, and adds each step to the job at hand unless it needs rows that are in other tasks.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{
    Aggregate, Expr, FetchType, LogicalPlan, LogicalPlanBuilder, SkipType, Union, Window,
};
use mrjoin_core::error::Result;

use super::partial::Halves;
use super::program::End;
use super::stager::{Fragment, Last, Phase, Runner, Stager};
use crate::exec::Step;
use crate::exec::route::Route;
use crate::failure::Ours;
use crate::output::{Encoding, Heading};
use crate::planner::estimate::position;

impl Fragment {
    /// With `node` on top, whose input it was.
    fn under(self, node: &LogicalPlan) -> Result<Fragment> {
        let plan = node.clone().map_children(|_| Ok(Transformed::yes(self.plan.clone()))).ours()?.data;
        Ok(Fragment { plan, ..self })
    }

    /// How the rows of a step with these columns are spread.
    fn phase_through(&self, columns: &[&Expr]) -> Phase {
        let Phase::Reduce(Some(parts)) = &self.phase else { return self.phase.clone() };
        let is_of = |part: &[usize], index: usize| {
            position(columns[index], self.plan.schema()).is_some_and(|column| part.contains(&column))
        };
        Phase::spread_by(
            parts.iter().map(|part| (0..columns.len()).filter(|&index| is_of(part, index)).collect()),
        )
    }
}

impl Phase {
    pub(super) fn spread_by(parts: impl Iterator<Item = Vec<usize>>) -> Phase {
        Phase::Reduce(parts.map(|part| Some(part).filter(|part| !part.is_empty())).collect())
    }
}

impl Stager<'_> {
    /// Runs all but the last stage of a query whose tasks can write its parts, with these dynamic partitions.
    pub fn run_for_parts(
        &mut self,
        plan: LogicalPlan,
        encoding: Encoding,
        heading: Heading,
        dynamic: Vec<String>,
    ) -> Result<Last> {
        // The sort by partitions is only to keep one open at a time.
        let fragment = self.place_all(plan, dynamic.is_empty())?;
        if !self.reads(&fragment.plan)?.has_tables && self.fits_the_client(&fragment)? {
            return self.finish_here(&fragment, false);
        }
        let stage = self.stage(&fragment, Some(End::Parts { encoding, heading, dynamic }))?.0;
        if self.is_dry {
            self.cluster.describe(&stage).map(|()| Last::Unknown)
        } else {
            Ok(Last::Job(Box::new(stage)))
        }
    }

    /// Runs the stages of a query whose rows the client takes. It reads no table for a statement, however small.
    pub fn run_for_client(&mut self, plan: LogicalPlan, is_a_subquery: bool) -> Result<Last> {
        let fragment = self.place_all(plan, true)?;
        if self.fits_the_client(&fragment)? && (is_a_subquery || !self.reads(&fragment.plan)?.has_tables) {
            return self.finish_here(&fragment, false);
        }
        let rows = self.store_by(Runner::Job, fragment, &[])?;
        self.finish_here(&rows, true)
    }

    fn finish_here(&self, fragment: &Fragment, keeps_order: bool) -> Result<Last> {
        let (stage, plan) = self.stage(fragment, None)?;
        if self.is_dry && self.has_stored() {
            return self.cluster.describe(&stage).map(|()| Last::Unknown);
        }
        self.supplies_here(&stage, &plan, keeps_order).map(|supplies| Last::Here(Box::new(plan), supplies))
    }

    fn place_all(&mut self, plan: LogicalPlan, is_ordered: bool) -> Result<Fragment> {
        let whole = Fragment::new(plan, Phase::Whole);
        if self.fit_one_task(&[&whole])? { Ok(whole) } else { self.place(&whole.plan, is_ordered) }
    }

    /// Unless `is_ordered`, a sort at the top need only hold within each task.
    pub(super) fn place(&mut self, plan: &LogicalPlan, is_ordered: bool) -> Result<Fragment> {
        let input = match (plan, &plan.inputs()[..]) {
            (LogicalPlan::TableScan(_), _) => return Ok(Fragment::new(plan.clone(), Phase::Map)),
            (LogicalPlan::Join(join), _) => return self.place_join(join),
            (LogicalPlan::Union(union), _) => return self.place_union(union),
            (_, []) => return Ok(Fragment::new(plan.clone(), Phase::Whole)),
            (_, [input, ..]) => {
                self.place(input, is_ordered || !matches!(plan, LogicalPlan::Projection(_)))?
            }
        };
        match plan {
            LogicalPlan::SubqueryAlias(_) | LogicalPlan::Filter(_) => input.under(plan),
            LogicalPlan::Projection(projection) => {
                Fragment { phase: input.phase_through(&Vec::from_iter(&projection.expr)), ..input }
                    .under(plan)
            }
            LogicalPlan::Aggregate(aggregate) => self.place_aggregate(aggregate, plan, input),
            LogicalPlan::Window(window) => self
                .bring_together(input, &common_partitions(window), |input| Ok((input, false)))?
                .under(plan),
            LogicalPlan::Sort(sort) if sort.fetch.is_some() => {
                self.bring_together(input, &[], |input| Ok((input.under(plan)?, true)))?.under(plan)
            }
            LogicalPlan::Sort(_) if !is_ordered => input.under(plan),
            LogicalPlan::Limit(limit) => {
                let first_rows =
                    |input: Fragment| match (limit.get_skip_type().ours()?, limit.get_fetch_type().ours()?) {
                        (SkipType::Literal(skip), FetchType::Literal(Some(fetch))) => {
                            let limited = LogicalPlanBuilder::from(input.plan)
                                .limit(0, Some(skip.saturating_add(fetch).min(i64::MAX as usize)));
                            Ok((
                                Fragment {
                                    plan: limited.and_then(LogicalPlanBuilder::build).ours()?,
                                    ..input
                                },
                                true,
                            ))
                        }
                        _ => Ok((input, false)),
                    };
                self.bring_together(input, &[], first_rows)?.under(plan)
            }
            _ => self.bring_together(input, &[], |input| Ok((input, false)))?.under(plan),
        }
    }

    /// Whether one task has, or can as well have, all rows that agree in `keys`.
    fn is_together(&self, input: &mut Fragment, keys: &[&Expr]) -> Result<bool> {
        if self.fit_one_task(&[input])? {
            input.phase = Phase::Whole;
        }
        Ok(matches!(input.phase_through(keys), Phase::Whole | Phase::Reduce(Some(_))))
    }

    /// Before rows move, `thin` may drop some in each task. It tells whether it did.
    fn bring_together(
        &mut self,
        mut input: Fragment,
        keys: &[&Expr],
        thin: impl FnOnce(Fragment) -> Result<(Fragment, bool)>,
    ) -> Result<Fragment> {
        if self.is_together(&mut input, keys)? {
            return Ok(input);
        }
        let (input, is_thinned) = thin(input)?;
        self.exchange(input, keys, is_thinned)
    }

    /// If `is_for_each_task`, every task gives about as many rows as the plan would.
    fn exchange(&mut self, mut input: Fragment, keys: &[&Expr], is_for_each_task: bool) -> Result<Fragment> {
        let bytes =
            self.bytes(&input.plan)? * if is_for_each_task { self.mappers(&input)? as f64 } else { 1.0 };
        // The client finishes a few rows sooner than a reducer starts.
        if input.is_reduced() || bytes <= self.most_on_the_client() as f64 {
            input = self.store(input, &[])?;
        }
        if self.fit_one_task(&[&input])? {
            return Ok(Fragment { phase: Phase::Whole, ..input });
        }
        let phase =
            Phase::spread_by(keys.iter().map(|key| Vec::from_iter(position(key, input.plan.schema()))));
        let route = self.route(keys, &input)?;
        Ok(Fragment { phase, ..self.shuffle(input, route)? })
    }

    pub(super) fn shuffle(&self, input: Fragment, route: Route) -> Result<Fragment> {
        let (shuffled, schema) = (self.bytes(&input.plan)?, input.plan.schema().clone());
        Ok(Fragment {
            plan: Step::Shuffle(Arc::new(route)).over(vec![input.plan], schema),
            phase: Phase::Reduce(None),
            held: 0.0,
            held_before: input.held,
            shuffled,
        })
    }

    fn place_aggregate(
        &mut self,
        aggregate: &Aggregate,
        node: &LogicalPlan,
        mut input: Fragment,
    ) -> Result<Fragment> {
        let keys = match &aggregate.group_expr[..] {
            [Expr::GroupingSet(_)] => Vec::new(),
            plain => grouping_set_to_exprlist(plain).ours()?,
        };
        if self.is_together(&mut input, &keys)? {
            return Fragment { phase: input.phase_through(&keys), ..input }.under(node);
        }
        let grouped = match Halves::of(aggregate) {
            Some(halves) => {
                let first = Fragment { plan: halves.first(input.plan).ours()?, ..input };
                let columns: Vec<_> =
                    first.plan.schema().columns().into_iter().take(keys.len()).map(Expr::Column).collect();
                let parts = self.exchange(first, &Vec::from_iter(&columns), true)?;
                Fragment { plan: halves.second(parts.plan).ours()?, ..parts }
            }
            None => self.exchange(input, &keys, false)?.under(node)?,
        };
        let by_keys = Phase::spread_by((0..keys.len()).map(|key| vec![key]));
        Ok(if grouped.is_reduced() { Fragment { phase: by_keys, ..grouped } } else { grouped })
    }

    fn place_union(&mut self, union: &Union) -> Result<Fragment> {
        let mut inputs =
            union.inputs.iter().map(|input| self.place(input, true)).collect::<Result<Vec<_>>>()?;
        let is_whole = inputs.iter().any(|input| input.phase != Phase::Map)
            && self.fit_one_task(&Vec::from_iter(&inputs))?;
        for input in inputs.iter_mut().filter(|input| !is_whole && input.phase != Phase::Map) {
            *input = self.store(input.clone(), &[])?;
        }
        let held = inputs.iter().map(|input| input.held).sum();
        let plan = LogicalPlan::Union(Union {
            inputs: inputs.into_iter().map(|input| Arc::new(input.plan)).collect(),
            schema: union.schema.clone(),
        });
        Ok(Fragment { held, ..Fragment::new(plan, if is_whole { Phase::Whole } else { Phase::Map }) })
    }
}

/// What all of a step's windows are partitioned by.
fn common_partitions(window: &Window) -> Vec<&Expr> {
    fn partitions(expr: &Expr) -> Vec<&Expr> {
        match expr {
            Expr::Alias(alias) => partitions(&alias.expr),
            Expr::WindowFunction(call) => call.params.partition_by.iter().collect(),
            _ => Vec::new(),
        }
    }
    let all = window.window_expr.iter().map(partitions);
    all.reduce(|shared, own| shared.into_iter().filter(|key| own.contains(key)).collect()).unwrap_or_default()
}
