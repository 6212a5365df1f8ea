//! The parts of any operator, for the rules that treat all alike.

use std::collections::HashMap;

use mrjoin_expr::{Column, ColumnId, ColumnIds, Expr, Typing};

use super::{FrameBound, JoinKind, Op, Plan};

/// Defines a method for shared references and one for exclusive ones, from one body.
macro_rules! parts {
    ($(#[$doc:meta])* $shared:ident, $exclusive:ident, $part:ty, $body:ident) => {
        $(#[$doc])*
        pub fn $shared(&self) -> Vec<&$part> {
            $body!(self, iter, arg, &)
        }

        pub fn $exclusive(&mut self) -> Vec<&mut $part> {
            $body!(self, iter_mut, arg_mut, &mut)
        }
    };
}

macro_rules! defined {
    ($op:ident, $iter:ident, $arg:ident, $($by:tt)+) => {
        match $op {
            Op::Scan(scan) => scan.columns.$iter().map(|(column, _)| column).collect(),
            Op::Values { columns, .. } | Op::Expand { columns, .. } | Op::Union { columns, .. } => columns.$iter().collect(),
            Op::Kept { columns, .. } => columns.$iter().map(|(column, _)| column).collect(),
            Op::Map(columns) => columns.$iter().map(|(column, _)| column).collect(),
            Op::Unnest(unnest) => vec![$($by)+ unnest.position, $($by)+ unnest.element],
            Op::Join(join) => match $($by)+ join.kind {
                JoinKind::Mark(column) => vec![column],
                JoinKind::Plain(_) => Vec::new(),
            },
            Op::Aggregate(grouping) => grouping.aggregates.$iter().map(|(column, _)| column).collect(),
            Op::Window(window) => window.columns.$iter().map(|own| $($by)+ own.column).collect(),
            Op::Filter(_) | Op::Sort { .. } | Op::Limit { .. } => Vec::new(),
        }
    };
}

macro_rules! keys {
    ($op:ident, $iter:ident, $arg:ident, $($by:tt)+) => {
        match $op {
            Op::Scan(scan) => scan.runtime_filters.$iter().map(|filter| $($by)+ filter.column).collect(),
            Op::Aggregate(grouping) => grouping.keys.$iter().collect(),
            Op::Sort { keys, .. } => keys.$iter().map(|key| $($by)+ key.column).collect(),
            Op::Union { sources, .. } => sources.$iter().flatten().collect(),
            Op::Window(window) => {
                let window = $($by)+ **window;
                let bounds = window.columns.$iter().flat_map(|own| [$($by)+ own.frame.start, $($by)+ own.frame.end]);
                let limits = bounds.filter_map(|bound| if let FrameBound::Value { key, limit } = bound { Some([key, limit]) } else { None });
                window.partition_by.$iter().chain(window.order_by.$iter().map(|key| $($by)+ key.column)).chain(limits.flatten()).collect()
            }
            _ => Vec::new(),
        }
    };
}

macro_rules! exprs {
    ($op:ident, $iter:ident, $arg:ident, $($by:tt)+) => {
        match $op {
            Op::Scan(scan) => scan.conditions.$iter().collect(),
            Op::Filter(conditions) => conditions.$iter().collect(),
            Op::Map(columns) => columns.$iter().map(|(_, expr)| expr).collect(),
            Op::Expand { values, .. } => values.$iter().flatten().collect(),
            Op::Unnest(unnest) => vec![$($by)+ unnest.array],
            Op::Join(join) => {
                let join = $($by)+ **join;
                let keys = join.keys.$iter().flat_map(|key| [$($by)+ key.sides.left, $($by)+ key.sides.right]);
                let ranges = join.ranges.$iter().flat_map(|ranges| ranges.start.$iter().chain(ranges.end.$iter()));
                keys.chain(ranges.flat_map(|(built, probed)| [built, probed])).chain(join.conditions.$iter()).collect()
            }
            Op::Aggregate(grouping) => grouping.aggregates.$iter().flat_map(|(_, own)| own.arg.$iter()).collect(),
            Op::Window(window) => window.columns.$iter().filter_map(|own| own.function.$arg()).collect(),
            Op::Values { .. } | Op::Kept { .. } | Op::Sort { .. } | Op::Limit { .. } | Op::Union { .. } => Vec::new(),
        }
    };
}

impl Op {
    parts! {
        /// The columns that it makes.
        defined, defined_mut, Column, defined
    }

    parts! {
        /// The columns that it uses outside any expression.
        keys, keys_mut, Column, keys
    }

    parts! {
        exprs, exprs_mut, Expr, exprs
    }

    pub fn used(&self) -> ColumnIds {
        let mut ids: ColumnIds = self.keys().iter().map(|key| key.id).collect();
        self.exprs().iter().for_each(|expr| expr.add_columns_to(&mut ids));
        ids
    }

    /// Replaces its uses of some columns. It keeps those that it makes.
    pub fn rename(&mut self, renamed: &HashMap<ColumnId, Column>) {
        for key in self.keys_mut() {
            *key = renamed.get(&key.id).unwrap_or(key).clone();
        }
        for expr in self.exprs_mut() {
            expr.replace_columns(&|id| renamed.get(&id).map(Column::expr));
        }
    }
}

impl Plan {
    /// It and all below it, each before its inputs.
    pub fn nodes(&self) -> Vec<&Plan> {
        let (mut nodes, mut waiting) = (Vec::new(), vec![self]);
        while let Some(node) = waiting.pop() {
            nodes.push(node);
            waiting.extend(node.inputs.iter().rev());
        }
        nodes
    }

    pub fn contains(&self, test: impl Fn(&Op) -> bool) -> bool {
        self.nodes().iter().any(|node| test(&node.op))
    }

    pub fn visit_mut(&mut self, visit: &mut dyn FnMut(&mut Plan)) {
        visit(self);
        self.inputs.iter_mut().for_each(|input| input.visit_mut(visit));
    }

    /// The same operator over other inputs.
    pub fn map_inputs(self, change: impl FnMut(Plan) -> Plan) -> Plan {
        Plan { rows: self.rows, ..Plan::new(self.op, self.inputs.into_iter().map(change).collect()) }
    }

    pub fn try_map_inputs<E>(self, change: impl FnMut(Plan) -> Result<Plan, E>) -> Result<Plan, E> {
        Ok(Plan {
            rows: self.rows,
            ..Plan::new(self.op, self.inputs.into_iter().map(change).collect::<Result<_, _>>()?)
        })
    }

    /// The columns that it uses but does not make, as a correlated subquery does.
    pub fn free_columns(&self) -> ColumnIds {
        let nodes = self.nodes();
        let mut free: ColumnIds = nodes.iter().flat_map(|node| node.op.used()).collect();
        for column in nodes.iter().flat_map(|node| node.op.defined()) {
            free.remove(&column.id);
        }
        free
    }

    /// A copy that can stand in one plan with it. A column that is in `renamed` already gets that id, and the others
    /// are added.
    pub fn copy(&self, renamed: &mut HashMap<ColumnId, Column>, typing: &Typing) -> Plan {
        let inputs = self.inputs.iter().map(|input| input.copy(renamed, typing)).collect();
        let mut op = self.op.clone();
        for column in op.defined_mut() {
            *column = renamed
                .entry(column.id)
                .or_insert_with(|| typing.new_column(&column.name, column.ty.clone()))
                .clone();
        }
        op.rename(renamed);
        Plan::new(op, inputs)
    }
}
