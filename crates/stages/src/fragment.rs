//! The part of a plan that no stage has run yet, and how its rows lie among the tasks that will run it.

use mrjoin_expr::{Column, Expr};
use mrjoin_planner::plan::{Op, Plan, Scan};

use crate::program::Needs;

pub struct Fragment {
    pub plan: Plan,
    pub placement: Placement,
    pub needs: Needs,
}

#[derive(Clone)]
pub enum Placement {
    /// One task has them all.
    Single,
    /// Any row may be in any task.
    Dealt,
    /// A row's task is decided by any one of these keys.
    Hashed {
        keys: Vec<Vec<Expr>>,
        /// Whether a row with a NULL in its key may be in any task.
        has_stray_nulls: bool,
    },
    /// Each of so many tasks has rows in order, which follow those of the task before.
    Ranged(usize),
}

/// The rows that a stage writes.
#[derive(Clone)]
pub struct Exchanged {
    /// Which of the stager's outputs it is.
    pub output: usize,
    pub columns: Vec<Column>,
    /// That of the stage. Each of its tasks writes one file.
    pub tasks: u64,
    /// Whether the order of the rows, and of the files, means something.
    pub is_ordered: bool,
}

impl Fragment {
    /// Puts an operator above it that keeps each row in its task. `original` has that operator, and its columns.
    pub fn then(self, original: Plan) -> Fragment {
        Fragment { plan: Plan { inputs: vec![self.plan], ..original }, ..self }
    }

    pub fn is_single(&self) -> bool {
        matches!(self.placement, Placement::Single)
    }

    pub fn is_ordered(&self) -> bool {
        matches!(self.placement, Placement::Single | Placement::Ranged(_))
            && (self.plan.contains(|op| matches!(op, Op::Sort { .. }))
                || self.needs.sources.iter().any(|source| source.keeps_order))
    }

    /// Whether rows that are equal in these columns are in one task.
    pub fn has_together(&self, columns: &[Column]) -> bool {
        let is_among = |key: &Expr| key.as_column().is_some_and(|key| columns.contains(key));
        match &self.placement {
            Placement::Single => true,
            Placement::Dealt | Placement::Ranged(_) => false,
            Placement::Hashed { keys, has_stray_nulls } => {
                !has_stray_nulls && keys.iter().any(|key| key.iter().all(is_among))
            }
        }
    }
}

pub fn scans_in(plan: &Plan) -> impl Iterator<Item = &Scan> {
    plan.nodes()
        .into_iter()
        .filter_map(|node| if let Op::Scan(scan) = &node.op { Some(&**scan) } else { None })
}

/// Of its tables, as plain text.
pub fn scanned_bytes(plan: &Plan) -> u64 {
    scans_in(plan).flat_map(|scan| scan.splits.iter()).map(|split| split.plain_bytes()).sum()
}

/// About as many as its rows take in memory.
pub fn estimated_bytes(plan: &Plan) -> u64 {
    let width = |column: &Column| column.ty.held_as().primitive_width().unwrap_or(40);
    (plan.rows * (8 + plan.output.iter().map(width).sum::<usize>()) as f64) as u64
}
