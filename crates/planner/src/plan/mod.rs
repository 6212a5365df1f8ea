//! A tree of operators, which is plain data so that it can be rewritten and sent to tasks.
//!
//! Operators name columns by their ids. An operator that only passes a column on keeps its id, so a condition can
//! move down the tree as it is.

mod join;
mod scan;
mod walk;
mod window;

use mrjoin_expr::{Aggregate, Column, ColumnId, ColumnIds, Expr};
use mrjoin_values::Scalar;
use serde::{Deserialize, Serialize};

pub use join::{Join, JoinKey, JoinKind, RangeKeys};
pub use scan::{RuntimeFilter, Scan};
pub use window::{Frame, FrameBound, Window, WindowColumn};

/// Steps from this number on are none of a program's own, but stand for the rows that stages exchange.
pub const FIRST_EXCHANGE: usize = 1_000_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub op: Op,
    pub inputs: Vec<Plan>,
    /// All that the operator can give, until the optimiser leaves only those that are used.
    pub output: Vec<Column>,
    /// An estimate, once there is one.
    pub rows: f64,
    /// Its place among the statement's operators, for EXPLAIN ANALYZE.
    pub number: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Op {
    Scan(Box<Scan>),
    Values {
        columns: Vec<Column>,
        rows: Vec<Vec<Scalar>>,
    },
    /// The rows that an earlier step has kept. Each column comes with the one of that step which it is.
    Kept {
        step: usize,
        columns: Vec<(Column, ColumnId)>,
    },
    /// A condition is evaluated only for the rows that pass those before it.
    Filter(Vec<Expr>),
    /// Adds columns.
    Map(Vec<(Column, Expr)>),
    /// Gives each row once for each list of values, with those as further columns.
    Expand {
        columns: Vec<Column>,
        values: Vec<Vec<Expr>>,
    },
    Unnest(Box<Unnest>),
    Join(Box<Join>),
    Aggregate(Box<Grouping>),
    Window(Box<Window>),
    /// With a limit it keeps only so many first rows.
    Sort {
        keys: Vec<SortKey>,
        limit: Option<usize>,
    },
    Limit {
        offset: usize,
        count: Option<usize>,
    },
    /// For each input, the columns that become the union's.
    Union {
        columns: Vec<Column>,
        sources: Vec<Vec<Column>>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Unnest {
    pub array: Expr,
    pub element: Column,
    pub position: Column,
    pub is_outer: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Grouping {
    /// Without any there is one group, even of no rows.
    pub keys: Vec<Column>,
    pub aggregates: Vec<(Column, Aggregate)>,
    /// Whether a group may come out several times, since another operator merges them.
    pub is_partial: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SortKey {
    pub column: Column,
    pub is_descending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    pub fn ascending(column: Column) -> SortKey {
        SortKey { column, is_descending: false, nulls_first: true }
    }
}

impl Plan {
    pub fn new(op: Op, inputs: Vec<Plan>) -> Plan {
        let passed = inputs.iter().flat_map(|input| input.output.iter().cloned());
        let own = op.defined().into_iter().cloned();
        let output = match &op {
            Op::Aggregate(grouping) => grouping.keys.iter().cloned().chain(own).collect(),
            Op::Union { .. } => own.collect(),
            Op::Join(join) if !join.kind.pairs() => inputs[0].output.iter().cloned().chain(own).collect(),
            _ => passed.chain(own).collect(),
        };
        Plan { op, inputs, output, rows: 0.0, number: 0 }
    }

    /// That of a SELECT without FROM.
    pub fn one_row() -> Plan {
        Plan::new(Op::Values { columns: Vec::new(), rows: vec![Vec::new()] }, Vec::new())
    }

    pub fn empty(columns: Vec<Column>) -> Plan {
        Plan::new(Op::Values { columns, rows: Vec::new() }, Vec::new())
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.op, Op::Values { rows, .. } if rows.is_empty())
    }

    /// Puts an operator above it.
    pub fn then(self, op: Op) -> Plan {
        Plan { rows: self.rows, ..Plan::new(op, vec![self]) }
    }

    pub fn filter(self, conditions: impl IntoIterator<Item = Expr>) -> Plan {
        let conditions: Vec<_> = conditions.into_iter().flat_map(Expr::conjuncts).collect();
        if conditions.is_empty() { self } else { self.then(Op::Filter(conditions)) }
    }

    pub fn map(self, columns: Vec<(Column, Expr)>) -> Plan {
        if columns.is_empty() { self } else { self.then(Op::Map(columns)) }
    }

    pub fn join(self, kind: JoinKind, right: Plan, conditions: Vec<Expr>) -> Plan {
        Plan::new(Op::Join(Box::new(Join::new(kind, conditions))), vec![self, right])
    }

    pub fn group(self, keys: Vec<Column>, aggregates: Vec<(Column, Aggregate)>) -> Plan {
        let mut seen = ColumnIds::new();
        let keys = keys.into_iter().filter(|key| seen.insert(key.id)).collect();
        self.then(Op::Aggregate(Box::new(Grouping { keys, aggregates, is_partial: false })))
    }

    /// The rows that differ in these columns, of which there is at least one.
    pub fn distinct(self, columns: Vec<Column>) -> Plan {
        self.group(columns, Vec::new())
    }

    pub fn ids(&self) -> ColumnIds {
        self.output.iter().map(|column| column.id).collect()
    }
}
