//! Expressions.

use mrjoin_values::{Scalar, Type};

use super::{Name, Query, SortKey};
use crate::Position;

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub position: Position,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Scalar, Type),
    Name(Name),
    /// `a.b`, where only the binder can tell whether `a` is a table or a struct.
    Field(Box<Expr>, Name),
    /// `*` or `t.*`, with the names that EXCEPT leaves out.
    Star {
        qualifier: Vec<Name>,
        except: Vec<Name>,
    },
    /// Operators are calls too, of functions such as `+`, `and` and `[]`.
    Call(Box<Call>),
    Cast {
        operand: Box<Expr>,
        to: Type,
        kind: CastKind,
    },
    Case {
        operand: Option<Box<Expr>>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    Between {
        operand: Box<Expr>,
        low: Box<Expr>,
        high: Box<Expr>,
    },
    InList {
        operand: Box<Expr>,
        list: Vec<Expr>,
    },
    InQuery {
        operand: Box<Expr>,
        query: Box<Query>,
    },
    Exists(Box<Query>),
    Subquery(Box<Query>),
    /// `(a, b)`.
    Row(Vec<Expr>),
    Lambda {
        parameters: Vec<Name>,
        body: Box<Expr>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CastKind {
    Cast,
    TryCast,
    /// As in `DATE '2027-01-31'`, which must be a value in every dialect.
    Literal,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub args: Vec<Expr>,
    pub is_distinct: bool,
    pub filter: Option<Expr>,
    /// `Some(true)` for IGNORE NULLS.
    pub ignores_nulls: Option<bool>,
    pub over: Option<Window>,
}

#[derive(Clone, Debug, Default)]
pub struct Window {
    /// One of the WINDOW clause, to which this adds.
    pub base: Option<Name>,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    pub frame: Option<Frame>,
}

#[derive(Clone, Debug)]
pub struct Frame {
    /// RANGE, and not ROWS.
    pub is_range: bool,
    pub start: FrameBound,
    pub end: FrameBound,
}

/// An offset of `None` is UNBOUNDED.
#[derive(Clone, Debug)]
pub enum FrameBound {
    Preceding(Option<Box<Expr>>),
    CurrentRow,
    Following(Option<Box<Expr>>),
}

impl Expr {
    pub fn call(name: &str, args: Vec<Expr>, position: Position) -> Expr {
        let name = Name::new(name, position);
        let call = Call { name, args, is_distinct: false, filter: None, ignores_nulls: None, over: None };
        Expr { kind: ExprKind::Call(Box::new(call)), position }
    }

    pub fn literal(value: Scalar, ty: Type, position: Position) -> Expr {
        Expr { kind: ExprKind::Literal(value, ty), position }
    }

    /// Its arguments, if it calls this function or operator.
    pub fn args_of(&self, name: &str) -> Option<&[Expr]> {
        match &self.kind {
            ExprKind::Call(call) if call.name.key == name => Some(&call.args),
            _ => None,
        }
    }
}
