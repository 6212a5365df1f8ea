//! Conditions that follow from others, and that can go further down a plan than those.

use mrjoin_expr::{Column, ColumnIds, Comparison, Expr, Op};
use mrjoin_values::Type;

/// No more than this many are derived from equalities at one join.
const MOST_DERIVED: usize = 200;

pub fn has_parameters(expr: &Expr) -> bool {
    expr.contains(&|part| matches!(part.op(), Some(Op::Parameter(_))))
}

/// Whether it may be asked of any row, and any number of times.
pub fn is_harmless(condition: &Expr) -> bool {
    !condition.is_volatile() && !condition.can_fail()
}

/// `(a and b) or (a and c)` as `a`, and `b or c`.
pub fn factored(condition: Expr) -> Vec<Expr> {
    if condition.op() != Some(&Op::Or) || condition.is_volatile() {
        return vec![condition];
    }
    let mut alternatives: Vec<_> = condition.args().iter().cloned().map(Expr::conjuncts).collect();
    // One that can fail must stay behind those that guard it.
    let is_common = |part: &&Expr| {
        alternatives.iter().all(|own| own.first() == Some(*part) || (own.contains(part) && is_harmless(part)))
    };
    let mut common: Vec<_> = alternatives[0].iter().filter(is_common).cloned().collect();
    if common.is_empty() {
        return vec![condition];
    }
    alternatives.iter_mut().for_each(|own| own.retain(|part| !common.contains(part)));
    if alternatives.iter().all(|own| !own.is_empty()) {
        common.push(Expr::any(alternatives.into_iter().map(Expr::all)));
    }
    common
}

/// What an OR of several tables demands of the one that has these columns.
pub fn implied_for(condition: &Expr, ids: &ColumnIds) -> Option<Expr> {
    condition.op().filter(|op| **op == Op::Or)?;
    let own_part = |alternative: &Expr| {
        let mut parts = alternative.clone().conjuncts();
        parts.retain(|part| part.uses_only(ids) && is_harmless(part));
        (!parts.is_empty()).then(|| Expr::all(parts))
    };
    condition.args().iter().map(own_part).collect::<Option<Vec<_>>>().map(Expr::any)
}

fn equal_columns(condition: &Expr) -> Option<(&Column, &Column)> {
    let (left, comparison, right) = condition.as_comparison()?;
    // Equal doubles may differ in their sign.
    let are_the_same = comparison == Comparison::Equal && !left.ty().contains(&Type::is_floating);
    left.as_column().zip(right.as_column()).filter(|_| are_the_same)
}

/// The tests of one column among `known`, asked of each column that `equalities` make equal to it.
pub fn across_equalities(known: &[Expr], equalities: &[Expr]) -> Vec<Expr> {
    let pairs = equalities.iter().filter_map(equal_columns);
    let pairs: Vec<_> = pairs.flat_map(|(left, right)| [(left, right), (right, left)]).collect();
    let is_a_test = |test: &&Expr| test.columns().len() == 1 && is_harmless(test) && test.size() < 100;
    let mut tests: Vec<_> = known.iter().filter(is_a_test).cloned().collect();
    let (given, mut next) = (tests.len(), 0);
    while next < tests.len() && tests.len() < given + MOST_DERIVED {
        let ids = tests[next].columns();
        for (from, to) in pairs.iter().filter(|(from, _)| ids.contains(&from.id)) {
            let mut derived = tests[next].clone();
            derived.replace_columns(&|id| (id == from.id).then(|| to.expr()));
            if !tests.contains(&derived) {
                tests.push(derived);
            }
        }
        next += 1;
    }
    tests.split_off(given)
}
