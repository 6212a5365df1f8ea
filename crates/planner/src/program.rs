//! A query's plan, with the steps that run before it.

use std::rc::Rc;

use mrjoin_expr::{Column, Expr, Op as ExprOp, Typing};
use mrjoin_warehouse::Table;

use crate::plan::{Op, Plan};

pub struct Program {
    /// Each may use those before it. The last gives the query's rows.
    pub steps: Vec<Step>,
    /// Every table that the query names, even if no plan reads it in the end.
    pub tables: Vec<Rc<Table>>,
    pub typing: Typing,
}

#[derive(Clone)]
pub struct Step {
    pub kind: StepKind,
    pub plan: Plan,
    /// Those that it gives, in order. One may be there twice.
    pub columns: Vec<Column>,
}

#[derive(Clone, PartialEq)]
pub enum StepKind {
    /// Its rows are kept for later steps, as those of a WITH or a view that has this name.
    Kept(String),
    /// It gives one row, whose value later steps have as a parameter.
    Value,
    Result,
    /// Nothing needs it.
    Unused,
}

impl Program {
    pub fn result(&mut self) -> &mut Step {
        self.steps.last_mut().expect("there is a result")
    }
}

impl Step {
    /// For a rule that gives it another.
    pub fn take_plan(&mut self) -> Plan {
        std::mem::replace(&mut self.plan, Plan::one_row())
    }

    /// Replaces its columns by expressions of them.
    pub fn project(&mut self, exprs: Vec<Expr>, typing: &Typing) {
        (self.plan, self.columns) = crate::build::as_columns(self.take_plan(), exprs, typing);
    }
}

impl Plan {
    /// The earlier steps that it uses, once for each use.
    pub fn steps_used(&self) -> Vec<usize> {
        fn add_parameters(expr: &Expr, steps: &mut Vec<usize>) {
            steps.extend(
                expr.op().and_then(|op| if let ExprOp::Parameter(step) = op { Some(*step) } else { None }),
            );
            expr.args().iter().for_each(|arg| add_parameters(arg, steps));
        }
        let mut steps = Vec::new();
        for node in self.nodes() {
            steps.extend(if let Op::Kept { step, .. } = node.op { Some(step) } else { None });
            node.op.exprs().into_iter().for_each(|expr| add_parameters(expr, &mut steps));
        }
        steps
    }
}
