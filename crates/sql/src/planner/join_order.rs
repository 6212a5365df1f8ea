//! The order of inner joins: again and again, the two connected parts whose join is smallest.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::NullEquality;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    BinaryExpr, Expr, Filter, Join, JoinConstraint, JoinType, LogicalPlan, Operator, Projection,
};

use super::estimate::{Estimator, Key, share_matching};
use crate::failure::{Fallible, carried};

pub fn reorder(plan: LogicalPlan, estimator: &Estimator) -> Fallible<LogicalPlan> {
    if !is_inner(&plan) {
        return Ok(plan.map_children(|input| reorder(input, estimator).map(Transformed::yes))?.data);
    }
    let (schema, mut leaves, mut conditions) = (plan.schema().clone(), Vec::new(), Vec::new());
    flatten(plan, &mut leaves, &mut conditions);
    let leaves = leaves.into_iter().map(|leaf| reorder(leaf, estimator)).collect::<Fallible<Vec<_>>>()?;
    let joined = Graph::new(leaves, conditions, estimator)?.join_all()?;
    Projection::try_new(schema.columns().into_iter().map(Expr::Column).collect(), Arc::new(joined))
        .map(LogicalPlan::Projection)
}

fn is_inner(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Join(join) => join.join_type == JoinType::Inner,
        LogicalPlan::Filter(filter) => is_inner(&filter.input),
        _ => false,
    }
}

fn flatten(plan: LogicalPlan, leaves: &mut Vec<LogicalPlan>, conditions: &mut Vec<Expr>) {
    let is_inner = is_inner(&plan);
    match plan {
        LogicalPlan::Join(join) if is_inner => {
            flatten(Arc::unwrap_or_clone(join.left), leaves, conditions);
            flatten(Arc::unwrap_or_clone(join.right), leaves, conditions);
            let op = if join.null_equality == NullEquality::NullEqualsNull {
                Operator::IsNotDistinctFrom
            } else {
                Operator::Eq
            };
            conditions.extend(
                join.on.into_iter().map(|(left, right)| {
                    Expr::BinaryExpr(BinaryExpr::new(Box::new(left), op, Box::new(right)))
                }),
            );
            conditions.extend(join.filter.into_iter().flat_map(split_conjunction_owned));
        }
        LogicalPlan::Filter(filter) if is_inner => {
            flatten(Arc::unwrap_or_clone(filter.input), leaves, conditions);
            conditions.extend(split_conjunction_owned(filter.predicate));
        }
        leaf => leaves.push(leaf),
    }
}

type Leaves = BTreeSet<usize>;

struct Part {
    plan: Arc<LogicalPlan>,
    leaves: Leaves,
    rows: f64,
}

/// An expression of one leaf.
struct Member {
    expr: Expr,
    leaf: usize,
    key: Key,
}

struct Graph {
    parts: Vec<Part>,
    /// Expressions that must all be equal, so that any two can be a join's key.
    classes: Vec<Vec<Member>>,
    /// The other conditions that are not applied yet, with the leaves that they need.
    others: Vec<(Expr, Leaves)>,
}

impl Graph {
    fn new(leaves: Vec<LogicalPlan>, conditions: Vec<Expr>, estimator: &Estimator) -> Fallible<Graph> {
        let estimates =
            leaves.iter().map(|leaf| estimator.of(leaf)).collect::<Result<Vec<_>, _>>().map_err(carried)?;
        let leaves_of = |expr: &Expr| -> Leaves {
            expr.column_refs()
                .into_iter()
                .filter_map(|column| leaves.iter().position(|leaf| leaf.schema().has_column(column)))
                .collect()
        };
        let member = |expr: &Expr| match Vec::from_iter(leaves_of(expr))[..] {
            [leaf] => Some(Member {
                expr: expr.clone(),
                leaf,
                key: estimates[leaf].key(expr, leaves[leaf].schema()),
            }),
            _ => None,
        };
        let (mut classes, mut others) = (Vec::<Vec<Member>>::new(), Vec::new());
        for condition in conditions {
            let pair = match &condition {
                Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
                    member(left).zip(member(right)).filter(|(a, b)| a.leaf != b.leaf)
                }
                _ => None,
            };
            let Some((a, b)) = pair else {
                others.push((condition.clone(), leaves_of(&condition)));
                continue;
            };
            let mut class: Vec<_> = classes
                .extract_if(.., |class| {
                    class.iter().any(|known| known.expr == a.expr || known.expr == b.expr)
                })
                .flatten()
                .collect();
            for new in [a, b] {
                class.extend(class.iter().all(|known| known.expr != new.expr).then_some(new));
            }
            let domain = class.iter().map(|member| member.key.domain).fold(f64::MAX, f64::min);
            class.iter_mut().for_each(|member| member.key.domain = domain);
            classes.push(class);
        }
        let part = |(index, leaf)| Part {
            plan: Arc::new(leaf),
            leaves: [index].into(),
            rows: estimates[index].rows,
        };
        Ok(Graph { parts: leaves.into_iter().enumerate().map(part).collect(), classes, others })
    }

    /// The pairs of members that a join of two parts must compare.
    fn keys(&self, left: &Part, right: &Part) -> Vec<[&Member; 2]> {
        let mut keys = Vec::new();
        for class in &self.classes {
            let [ours, theirs] = [left, right].map(|part| {
                let mut members: Vec<_> =
                    class.iter().filter(|member| part.leaves.contains(&member.leaf)).collect();
                // Members of several leaves were compared when those were joined.
                members.truncate(if members.iter().any(|member| member.leaf != members[0].leaf) {
                    1
                } else {
                    members.len()
                });
                members
            });
            if let (Some(&first), Some(&their_first)) = (ours.first(), theirs.first()) {
                keys.extend(
                    theirs
                        .iter()
                        .map(|&member| [first, member])
                        .chain(ours[1..].iter().map(|&member| [member, their_first])),
                );
            }
        }
        keys
    }

    /// A join with a key comes before one with some other condition, and that before a cross product.
    fn cost(&self, left: &Part, right: &Part) -> (u8, f64) {
        let keys: Vec<_> =
            self.keys(left, right).into_iter().map(|pair| pair.map(|member| member.key)).collect();
        let is_in = |part: &Part, needed: &Leaves| !needed.is_disjoint(&part.leaves);
        let links = |needed: &Leaves| {
            is_in(left, needed)
                && is_in(right, needed)
                && needed.iter().all(|leaf| left.leaves.contains(leaf) || right.leaves.contains(leaf))
        };
        let linking: Vec<_> = self.others.iter().filter(|(_, needed)| links(needed)).collect();
        let is_key = |(test, _): &&(Expr, Leaves)| {
            matches!(
                test,
                Expr::BinaryExpr(BinaryExpr { op: Operator::Eq | Operator::IsNotDistinctFrom, .. })
            )
        };
        let pairs = left.rows * right.rows;
        match () {
            _ if !keys.is_empty() => (0, pairs * share_matching(&keys)),
            _ if linking.iter().any(is_key) => (0, left.rows.max(right.rows)),
            _ => (if linking.is_empty() { 2 } else { 1 }, pairs),
        }
    }

    fn join_all(mut self) -> Fallible<LogicalPlan> {
        while self.parts.len() > 1 {
            let pairs = (0..self.parts.len())
                .flat_map(|left| (left + 1..self.parts.len()).map(move |right| (left, right)));
            let costs =
                pairs.map(|(left, right)| (self.cost(&self.parts[left], &self.parts[right]), left, right));
            let ((_, rows), left, right) = costs
                .min_by(|(a, ..), (b, ..)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))
                .expect("there are two parts");
            let (right, index) = (self.parts.remove(right), left);
            let left = &self.parts[index];
            let on =
                self.keys(left, &right).into_iter().map(|[a, b]| (a.expr.clone(), b.expr.clone())).collect();
            let leaves = &left.leaves | &right.leaves;
            let filter = conjunction(
                self.others.extract_if(.., |(_, needed)| needed.is_subset(&leaves)).map(|(test, _)| test),
            );
            let join = Join::try_new(
                left.plan.clone(),
                right.plan,
                on,
                filter,
                JoinType::Inner,
                JoinConstraint::On,
                NullEquality::NullEqualsNothing,
                false,
            )?;
            self.parts[index] =
                Part { plan: Arc::new(LogicalPlan::Join(join)), leaves, rows: rows.clamp(1.0, 1e30) };
        }
        let plan = self.parts.remove(0).plan;
        match conjunction(self.others.into_iter().map(|(test, _)| test)) {
            Some(rest) => Filter::try_new(rest, plan).map(LogicalPlan::Filter),
            None => Ok(Arc::unwrap_or_clone(plan)),
        }
    }
}
