//! Has one call pick all the paths that an operator wants of a JSON text, so that the text is parsed once.

use mrjoin_core::error::Result;
use mrjoin_expr::{Column, Expr, OnFailure, Op as ExprOp, Typing};

use crate::plan::{Op, Plan};

const PICK: &str = "$json_paths";

/// The calls for one text.
struct Picks {
    text: Column,
    calls: Vec<Expr>,
}

/// The column of a call that picks one constant path.
fn text_of(expr: &Expr) -> Option<&Column> {
    match (expr.op(), expr.args()) {
        (Some(ExprOp::Function(function)), [Expr::Column(text), Expr::Literal(..)])
            if function.name() == PICK =>
        {
            Some(text)
        }
        _ => None,
    }
}

pub fn share_parsing(plan: Plan, typing: &Typing) -> Result<Plan> {
    let mut plan = plan.try_map_inputs(|input| share_parsing(input, typing))?;
    if !matches!(plan.op, Op::Map(_) | Op::Aggregate(_)) {
        return Ok(plan);
    }
    let (given, mut all) = (plan.inputs[0].ids(), Vec::<Picks>::new());
    for expr in plan.op.exprs_mut() {
        expr.replace(&mut |part| {
            let text = text_of(part).filter(|text| given.contains(&text.id))?;
            match all.iter_mut().find(|known| known.text == *text) {
                Some(known) => known.calls.push(part.clone()),
                None => all.push(Picks { text: text.clone(), calls: vec![part.clone()] }),
            }
            None
        });
    }
    for Picks { text, calls } in all.into_iter().filter(|picks| picks.calls.len() > 1) {
        let Expr::Call(first) = &calls[0] else { unreachable!("it is a call") };
        let args = [text.expr()].into_iter().chain(calls.iter().map(|call| call.args()[1].clone()));
        let picked = typing.at(first.site.position).failing(OnFailure::Count).call(PICK, args.collect())?;
        let column = typing.new_column(&text.name, picked.ty().clone());
        for expr in plan.op.exprs_mut() {
            expr.replace(&mut |part| {
                let call = part.args().first().filter(|_| part.op() == Some(&ExprOp::Field(0)))?;
                Some(column.expr().field(calls.iter().position(|known| known == call)?))
            });
        }
        plan.inputs = vec![plan.inputs.remove(0).map(vec![(column, picked)])];
    }
    Ok(plan)
}
