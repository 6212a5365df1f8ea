//! Decides whether the query of a WITH or a view is computed once and kept, or stands where it is used.

use mrjoin_expr::{Expr, Typing};

use crate::plan::{Op, Plan};
use crate::program::{Program, Step, StepKind};

/// A larger plan is not copied, so chained WITHs cannot make one grow without bound.
const LARGEST_COPIED: usize = 30;

/// Returns how often each step is used.
pub fn mark_unused(steps: &mut [Step]) -> Vec<usize> {
    let mut uses = vec![0; steps.len()];
    for (index, step) in steps.iter_mut().enumerate().rev() {
        if uses[index] == 0 && step.kind != StepKind::Result {
            *step = Step { kind: StepKind::Unused, plan: Plan::one_row(), columns: Vec::new() };
        }
        step.plan.steps_used().into_iter().for_each(|used| uses[used] += 1);
    }
    uses
}

/// Whether a second run might give other rows, since they are drawn at random or depend on an order that may have ties.
fn may_vary(op: &Op) -> bool {
    match op {
        Op::Window(_) | Op::Limit { .. } => true,
        Op::Aggregate(grouping) if grouping.aggregates.iter().any(|(_, own)| own.depends_on_order()) => true,
        _ => op.exprs().into_iter().any(Expr::is_volatile),
    }
}

pub fn is_repeatable(mut program: Program) -> bool {
    mark_unused(&mut program.steps);
    !program.steps.iter().any(|step| step.plan.contains(may_vary))
}

/// Each copy can then have its own conditions and columns. But it must give the same rows, and cost little.
fn may_be_copied(plan: &Plan, uses: usize) -> bool {
    let joins = plan.nodes().iter().filter(|node| matches!(node.op, Op::Join(_))).count();
    let is_costly =
        (plan.contains(|op| matches!(op, Op::Aggregate(_))) || joins.min(uses) >= 3) && !ends_sorted(plan);
    plan.nodes().len() <= LARGEST_COPIED && !plan.contains(may_vary) && !is_costly
}

/// A LIMIT in a use must see that order, which threads do not keep when they read kept rows.
fn ends_sorted(plan: &Plan) -> bool {
    match plan.op {
        Op::Map(_) => ends_sorted(&plan.inputs[0]),
        _ => matches!(plan.op, Op::Sort { .. }),
    }
}

pub fn inline_steps(steps: &mut [Step], typing: &Typing) {
    let uses = mark_unused(steps);
    let mut inlined: Vec<Option<Plan>> = Vec::new();
    for (step, &own_uses) in steps.iter_mut().zip(&uses) {
        step.plan = with_inlined(step.take_plan(), &mut inlined, &uses, typing);
        let is_inlined =
            matches!(step.kind, StepKind::Kept(_)) && (own_uses == 1 || may_be_copied(&step.plan, own_uses));
        inlined.push(is_inlined.then(|| step.take_plan()));
    }
    mark_unused(steps);
}

fn with_inlined(plan: Plan, inlined: &mut [Option<Plan>], uses: &[usize], typing: &Typing) -> Plan {
    let Op::Kept { step, columns } = &plan.op else {
        return plan.map_inputs(|input| with_inlined(input, inlined, uses, typing));
    };
    let Some(source) = &inlined[*step] else { return plan };
    let copy = source.copy(&mut columns.iter().map(|(own, source)| (*source, own.clone())).collect(), typing);
    if uses[*step] == 1 {
        inlined[*step] = None;
    }
    copy
}
