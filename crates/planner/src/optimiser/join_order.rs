//! Gives each operator its estimate, and puts inner joins in the order that is likely to be cheapest.

use std::collections::BTreeMap;

use mrjoin_core::spec::JoinType;
use mrjoin_expr::Expr;

use super::estimate::{Estimator, UNKNOWN_SHARE};
use crate::plan::{JoinKind, Op, Plan};

/// Every order of up to this many tables is tried. Of more, the cheapest join is taken each time.
const MOST_SEARCHED: usize = 10;
/// A set of tables is a number with a bit for each.
const MOST_TABLES: usize = 128;

type Tables = u128;

pub fn order_joins(plan: Plan, estimator: &mut Estimator, may_reorder: bool) -> Plan {
    let plan = if may_reorder { with_left_joins_last(plan) } else { plan };
    if !may_reorder || !(3..=MOST_TABLES).contains(&count_tables(&plan)) {
        let mut plan = plan.map_inputs(|input| order_joins(input, estimator, may_reorder));
        plan.rows = estimator.rows_of(&plan);
        return plan;
    }
    let (mut tables, mut conditions) = (Vec::new(), Vec::new());
    take_apart(plan, &mut tables, &mut conditions);
    let tables: Vec<_> = tables.into_iter().map(|table| order_joins(table, estimator, true)).collect();
    let ids: Vec<_> = tables.iter().map(Plan::ids).collect();
    let tables_of = |condition: &Expr| {
        let used = condition.columns();
        (0..ids.len()).filter(|&table| !ids[table].is_disjoint(&used)).map(|table| 1 << table).sum()
    };
    let mut conditions: Vec<(Tables, Expr)> =
        conditions.into_iter().map(|condition| (tables_of(&condition), condition)).collect();
    let graph = Graph::new(&tables, &conditions, estimator);
    let order = if tables.len() <= MOST_SEARCHED { graph.best_order() } else { graph.greedy_order() };
    graph.assemble(&order, &mut Vec::from_iter(tables.into_iter().map(Some)), &mut conditions)
}

/// A volatile condition must be asked of the pairs for which it was written.
fn is_movable(plan: &Plan) -> bool {
    matches!(&plan.op, Op::Join(join) if join.kind.is(JoinType::Inner) && !join.conditions.iter().any(Expr::is_volatile))
}

/// `(a left join b) join c` as `(a join c) left join b`, if `c` has nothing to do with `b`. The inner joins can then
/// be ordered together, and drop rows first.
fn with_left_joins_last(plan: Plan) -> Plan {
    if !is_movable(&plan) {
        return plan;
    }
    lift_left_join(plan.map_inputs(with_left_joins_last))
}

fn lift_left_join(mut inner: Plan) -> Plan {
    let used = inner.op.used();
    let may_be_lifted = |input: &Plan| {
        matches!(&input.op, Op::Join(join) if join.kind.is(JoinType::Left) && !join.conditions.iter().any(Expr::is_volatile))
            && input.inputs[1].ids().is_disjoint(&used)
    };
    let Some(index) = inner.inputs.iter().position(may_be_lifted) else { return inner };
    let mut outer = inner.inputs.remove(index);
    inner.inputs.insert(index, outer.inputs.remove(0));
    outer.inputs.insert(0, lift_left_join(Plan::new(inner.op, inner.inputs)));
    Plan::new(outer.op, outer.inputs)
}

fn count_tables(plan: &Plan) -> usize {
    if is_movable(plan) { plan.inputs.iter().map(count_tables).sum() } else { 1 }
}

fn take_apart(plan: Plan, tables: &mut Vec<Plan>, conditions: &mut Vec<Expr>) {
    if !is_movable(&plan) {
        return tables.push(plan);
    }
    plan.inputs.into_iter().for_each(|input| take_apart(input, tables, conditions));
    conditions.extend(plan.op.exprs().into_iter().cloned());
}

#[derive(Clone)]
struct Order {
    tables: Tables,
    cost: f64,
    /// Empty for one table.
    sides: Vec<Order>,
}

struct Graph {
    rows: Vec<f64>,
    /// Tables that conditions join, with the share of their rows' combinations that passes.
    edges: Vec<(Tables, f64)>,
}

impl Graph {
    fn new(tables: &[Plan], conditions: &[(Tables, Expr)], estimator: &Estimator) -> Graph {
        let mut grouped = BTreeMap::<Tables, Vec<&Expr>>::new();
        conditions.iter().for_each(|(own, condition)| grouped.entry(*own).or_default().push(condition));
        let edge = |(own, conditions): (Tables, Vec<&Expr>)| match own.count_ones() {
            2 => (
                own,
                estimator.share_of_pairs(
                    &conditions,
                    &tables[own.trailing_zeros() as usize],
                    &tables[own.ilog2() as usize],
                ),
            ),
            _ => (own, UNKNOWN_SHARE),
        };
        let mut graph = Graph {
            rows: tables.iter().map(|table| table.rows).collect(),
            edges: grouped.clone().into_iter().map(edge).collect(),
        };
        let mut corrections = Vec::new();
        for (&pair, conditions) in grouped.iter().filter(|(own, _)| own.count_ones() == 2) {
            let (first, second) = (pair.trailing_zeros() as usize, pair.ilog2() as usize);
            for (small, large) in [(first, second), (second, first)] {
                let in_use = estimator.share_in_use(conditions, &tables[small], &tables[large]);
                corrections
                    .extend(in_use.into_iter().flat_map(|share| graph.corrections(pair, small, share)));
            }
        }
        graph.edges.extend(corrections);
        graph
    }

    /// A large table may use few of a small one's keys, as of two centuries of dates. A third table that picks some of
    /// the small one's rows is taken to pick those, as a condition of its own is.
    fn corrections(&self, pair: Tables, small: usize, share_in_use: f64) -> Vec<(Tables, f64)> {
        let others =
            self.edges.iter().filter(|&&(edge, _)| edge.count_ones() == 2 && edge & pair == 1 << small);
        let correction = |&(edge, _): &(Tables, f64)| {
            let picked = self.rows_of(edge) / self.rows[small];
            (picked < 1.0 && share_in_use < 0.1).then(|| (pair | edge, 1.0 / picked.max(share_in_use)))
        };
        others.filter_map(correction).collect()
    }

    fn rows_of(&self, tables: Tables) -> f64 {
        let own = (0..self.rows.len()).filter(|table| tables >> table & 1 == 1).map(|table| self.rows[table]);
        let shares = self.edges.iter().filter(|(edge, _)| edge & !tables == 0).map(|(_, share)| *share);
        own.chain(shares).map(f64::ln).sum::<f64>().exp().clamp(1.0, 1e30)
    }

    /// Holding a row costs more than looking one up. A cross product is a last resort, since a low estimate of
    /// either side is multiplied.
    fn cost_of(&self, left: Tables, right: Tables, [of_left, of_right, of_both]: [f64; 3]) -> f64 {
        let is_linked = self
            .edges
            .iter()
            .any(|(edge, _)| edge & left != 0 && edge & right != 0 && edge & !(left | right) == 0);
        let cost = of_both + 3.0 * of_left.min(of_right) + 0.3 * of_left.max(of_right);
        if is_linked { cost } else { 1e9 + 1000.0 * cost }
    }

    fn best_order(&self) -> Order {
        let all = (1usize << self.rows.len()) - 1;
        let rows: Vec<_> = (0..=all).map(|tables| self.rows_of(tables as Tables)).collect();
        // For each set of tables, its cost and its left side, which has its first table.
        let mut best = vec![(0.0, 0); all + 1];
        for tables in (1..=all).filter(|tables| !tables.is_power_of_two()) {
            let (others, mut found) = (tables & (tables - 1), (f64::INFINITY, 0));
            let mut right = others;
            while right > 0 {
                let left = tables ^ right;
                let below = best[left].0 + best[right].0;
                if below < found.0 {
                    let cost = below
                        + self.cost_of(
                            left as Tables,
                            right as Tables,
                            [rows[left], rows[right], rows[tables]],
                        );
                    found = if cost < found.0 { (cost, left) } else { found };
                }
                right = (right - 1) & others;
            }
            best[tables] = found;
        }
        fn order_of(tables: usize, best: &[(f64, usize)]) -> Order {
            let (cost, left) = best[tables];
            let sides = if left == 0 {
                Vec::new()
            } else {
                vec![order_of(left, best), order_of(tables ^ left, best)]
            };
            Order { tables: tables as Tables, cost, sides }
        }
        order_of(all, &best)
    }

    fn greedy_order(&self) -> Order {
        let mut parts: Vec<_> = (0..self.rows.len())
            .map(|table| Order { tables: 1 << table, cost: 0.0, sides: Vec::new() })
            .collect();
        while parts.len() > 1 {
            let rows: Vec<_> = parts.iter().map(|part| self.rows_of(part.tables)).collect();
            let ends = |edge: Tables| {
                Vec::from_iter((0..parts.len()).filter(|&part| parts[part].tables & edge != 0))
            };
            let linked = self.edges.iter().filter_map(|(edge, _)| <[usize; 2]>::try_from(ends(*edge)).ok());
            let priced = linked.chain([[0, 1]]).map(|[first, second]| {
                let (left, right) = (parts[first].tables, parts[second].tables);
                (
                    self.cost_of(left, right, [rows[first], rows[second], self.rows_of(left | right)]),
                    first,
                    second,
                )
            });
            let (cost, first, second) = priced.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a pair");
            let (right, left) = (parts.remove(second), parts.remove(first));
            parts.insert(
                first,
                Order {
                    tables: left.tables | right.tables,
                    cost: cost + left.cost + right.cost,
                    sides: vec![left, right],
                },
            );
        }
        parts.remove(0)
    }

    /// Each condition goes to the first join that has all its tables.
    fn assemble(
        &self,
        order: &Order,
        tables: &mut [Option<Plan>],
        conditions: &mut Vec<(Tables, Expr)>,
    ) -> Plan {
        let [left, right] = &order.sides[..] else {
            return tables[order.tables.trailing_zeros() as usize].take().expect("a table is joined once");
        };
        let (left, right) =
            (self.assemble(left, tables, conditions), self.assemble(right, tables, conditions));
        let own = conditions
            .extract_if(.., |(needed, _)| *needed & !order.tables == 0)
            .map(|(_, condition)| condition);
        Plan { rows: self.rows_of(order.tables), ..left.join(JoinKind::INNER, right, own.collect()) }
    }
}
