//! Computes a value of a small table's columns before a join has repeated its rows.

use mrjoin_core::spec::JoinType;
use mrjoin_expr::{Column, Expr};

use super::conditions::is_harmless;
use crate::plan::{Op, Plan};

const LEAST_GAIN: f64 = 8.0;

pub fn compute_early(plan: &mut Plan) {
    if let (Op::Map(columns), [input]) = (&mut plan.op, &mut plan.inputs[..]) {
        let most_rows = input.rows / LEAST_GAIN;
        // It will see rows that the join would have dropped.
        let may_move = |expr: &Expr| expr.op().is_some() && is_harmless(expr) && !expr.counts_failures();
        columns.retain(|value| !(may_move(&value.1) && place(input, value, most_rows)));
    }
    plan.inputs.iter_mut().for_each(compute_early);
}

/// Returns whether it found a place.
fn place(plan: &mut Plan, value: &(Column, Expr), most_rows: f64) -> bool {
    if !value.1.uses_only(&plan.ids()) {
        return false;
    } else if plan.rows <= most_rows {
        *plan = std::mem::replace(plan, Plan::one_row()).map(vec![value.clone()]);
        return true;
    }
    let is_placed = matches!(&plan.op, Op::Join(join) if join.kind.is(JoinType::Inner))
        && plan.inputs.iter_mut().any(|input| place(input, value, most_rows));
    plan.output.extend(is_placed.then(|| value.0.clone()));
    is_placed
}
