//! An expression whose names are resolved, and in which every conversion is spelt out.

use std::collections::BTreeSet;
use std::sync::Arc;

use mrjoin_values::{Scalar, Type};
use serde::{Deserialize, Serialize};

use crate::failure::{OnFailure, Site};
use crate::functions::Function;

/// No two columns of a plan have the same, so an expression means the same wherever it is moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ColumnId(pub u32);

pub type ColumnIds = BTreeSet<ColumnId>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    /// Only for people to read.
    pub name: Arc<str>,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Expr {
    Column(Column),
    Literal(Scalar, Type),
    Call(Box<Call>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    pub op: Op,
    pub args: Vec<Expr>,
    pub ty: Type,
    pub site: Site,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// Like CASE and COALESCE, these evaluate an argument only for the rows that those before it leave open.
    And,
    Or,
    /// Pairs of a condition and its result, and then the result for all other rows.
    Case,
    Coalesce,
    Not,
    IsNull,
    /// Both arguments have one type.
    Compare(Comparison),
    /// The values are in order, and none is NULL.
    In(Vec<Scalar>),
    Arithmetic(Arithmetic),
    Cast(Conversion),
    Field(usize),
    /// The second argument, in which this column stands for the first.
    Let(ColumnId),
    /// An array of what the second argument gives for each element of the first.
    Each {
        element: ColumnId,
        index: ColumnId,
    },
    Function(&'static Function),
    /// The value of the subquery with this number. It is a constant by the time the plan runs.
    Parameter(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// `<=>`, to which NULL is a value like any other.
    NotDistinct,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `div`.
    Quotient,
    Remainder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Conversion {
    /// The dialect's CAST.
    Cast,
    /// Of undeclared text, to the type that its sample has.
    Inferred,
    /// Into a table's column.
    Store,
}

impl Comparison {
    /// The one that says the same of the operands in the other order.
    pub fn mirrored(self) -> Comparison {
        match self {
            Comparison::Less => Comparison::Greater,
            Comparison::LessOrEqual => Comparison::GreaterOrEqual,
            Comparison::Greater => Comparison::Less,
            Comparison::GreaterOrEqual => Comparison::LessOrEqual,
            symmetric => symmetric,
        }
    }

    pub fn negated(self) -> Option<Comparison> {
        Some(match self {
            Comparison::Equal => Comparison::NotEqual,
            Comparison::NotEqual => Comparison::Equal,
            Comparison::Less => Comparison::GreaterOrEqual,
            Comparison::LessOrEqual => Comparison::Greater,
            Comparison::Greater => Comparison::LessOrEqual,
            Comparison::GreaterOrEqual => Comparison::Less,
            Comparison::NotDistinct => return None,
        })
    }

    /// Whether it needs an order of the values, and not just their equality.
    pub fn is_ordering(self) -> bool {
        self.mirrored() != self
    }
}

impl Call {
    /// A sum or a product can only overflow.
    fn can_have_bad_values(&self) -> bool {
        self.can_fail()
            && !matches!(
                self.op,
                Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply)
            )
    }

    /// Whether the operation itself can, whatever its arguments do.
    fn can_fail(&self) -> bool {
        match self.op {
            Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply) => {
                !matches!(self.ty, Type::Double | Type::Float | Type::Decimal(..38, _))
            }
            Op::Arithmetic(Arithmetic::Divide)
                if matches!(self.ty, Type::Double | Type::Decimal(..38, _)) =>
            {
                let is_not_zero = |own: &Scalar| {
                    own.as_integer().is_some_and(|own| own != 0)
                        || own.as_double().is_some_and(|own| own != 0.0)
                };
                !self.args[1].as_literal().is_some_and(is_not_zero)
            }
            Op::Arithmetic(_) => true,
            Op::Cast(_) => !crate::kernels::cast::always_succeeds(self.args[0].ty(), &self.ty),
            Op::Function(function) => function.can_fail,
            _ => false,
        }
    }
}

impl Column {
    pub fn expr(&self) -> Expr {
        Expr::Column(self.clone())
    }
}

/// These build what has its types right already. The `Typer` builds all else.
impl Expr {
    pub fn call(op: Op, args: Vec<Expr>, ty: Type) -> Expr {
        Expr::Call(Box::new(Call { op, args, ty, site: Site::default() }))
    }

    pub fn null(ty: &Type) -> Expr {
        Expr::Literal(Scalar::Null, ty.clone())
    }

    pub fn truth(value: bool) -> Expr {
        Expr::Literal(Scalar::Boolean(value), Type::Boolean)
    }

    pub fn integer(value: impl Into<i128>, ty: Type) -> Expr {
        Expr::Literal(Scalar::Integer(value.into()), ty)
    }

    pub fn double(value: f64) -> Expr {
        Expr::Literal(Scalar::double(value), Type::Double)
    }

    pub fn text(value: impl AsRef<[u8]>) -> Expr {
        Expr::Literal(Scalar::bytes(value), Type::String)
    }

    pub fn all(conditions: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::chain(Op::And, conditions)
    }

    pub fn any(conditions: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::chain(Op::Or, conditions)
    }

    fn chain(op: Op, conditions: impl IntoIterator<Item = Expr>) -> Expr {
        let mut args: Vec<_> =
            conditions.into_iter().flat_map(|condition| condition.operands_of(&op)).collect();
        match args.len() {
            0 => Expr::truth(op == Op::And),
            1 => args.remove(0),
            _ => Expr::call(op, args, Type::Boolean),
        }
    }

    pub fn negated(self) -> Expr {
        Expr::call(Op::Not, vec![self], Type::Boolean)
    }

    pub fn null_test(self) -> Expr {
        Expr::call(Op::IsNull, vec![self], Type::Boolean)
    }

    pub fn compared(self, comparison: Comparison, other: Expr) -> Expr {
        Expr::call(Op::Compare(comparison), vec![self, other], Type::Boolean)
    }

    /// `CASE WHEN condition THEN self END`.
    pub fn only_if(self, condition: Expr) -> Expr {
        let ty = self.ty().clone();
        Expr::call(Op::Case, vec![condition, self, Expr::null(&ty)], ty)
    }

    pub fn or_else(self, other: Expr) -> Expr {
        let ty = self.ty().clone();
        Expr::call(Op::Coalesce, vec![self, other], ty)
    }

    pub fn field(self, index: usize) -> Expr {
        let ty = self.ty().fields()[index].ty.clone();
        Expr::call(Op::Field(index), vec![self], ty)
    }
}

impl Expr {
    pub fn ty(&self) -> &Type {
        match self {
            Expr::Column(column) => &column.ty,
            Expr::Literal(_, ty) => ty,
            Expr::Call(call) => &call.ty,
        }
    }

    pub fn as_column(&self) -> Option<&Column> {
        if let Expr::Column(column) = self { Some(column) } else { None }
    }

    pub fn as_literal(&self) -> Option<&Scalar> {
        if let Expr::Literal(value, _) = self { Some(value) } else { None }
    }

    pub fn op(&self) -> Option<&Op> {
        if let Expr::Call(call) = self { Some(&call.op) } else { None }
    }

    pub fn args(&self) -> &[Expr] {
        if let Expr::Call(call) = self { &call.args } else { &[] }
    }

    pub fn args_mut(&mut self) -> &mut [Expr] {
        if let Expr::Call(call) = self { &mut call.args } else { &mut [] }
    }

    pub fn as_comparison(&self) -> Option<(&Expr, Comparison, &Expr)> {
        match (self.op()?, self.args()) {
            (&Op::Compare(comparison), [left, right]) => Some((left, comparison, right)),
            _ => None,
        }
    }

    pub fn is_true(&self) -> bool {
        self.as_literal() == Some(&Scalar::Boolean(true))
    }

    /// The arguments of this operator, or else just the expression.
    pub fn operands_of(self, op: &Op) -> Vec<Expr> {
        match self {
            Expr::Call(call) if call.op == *op => call.args,
            other => vec![other],
        }
    }

    /// The conditions that must all hold.
    pub fn conjuncts(self) -> Vec<Expr> {
        if self.is_true() { Vec::new() } else { self.operands_of(&Op::And) }
    }

    /// Whether the expression or any part of it passes the test.
    pub fn contains(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.args().iter().any(|arg| arg.contains(test))
    }

    /// Whether the two are equal but for the ids of their own variables.
    pub fn is_same_as(&self, other: &Expr) -> bool {
        let (Expr::Call(ours), Expr::Call(theirs)) = (self, other) else { return self == other };
        let renamed = match (&ours.op, &theirs.op) {
            (Op::Let(our), Op::Let(their)) => vec![(*their, *our)],
            (Op::Each { element, index }, Op::Each { element: their_element, index: their_index }) => {
                vec![(*their_element, *element), (*their_index, *index)]
            }
            _ if ours.op == theirs.op && ours.ty == theirs.ty && ours.site == theirs.site => {
                return ours.args.len() == theirs.args.len()
                    && ours.args.iter().zip(&theirs.args).all(|(a, b)| a.is_same_as(b));
            }
            _ => return false,
        };
        let mut body = theirs.args[1].clone();
        body.replace(&mut |part| {
            let column = part.as_column()?;
            renamed
                .iter()
                .find(|(their, _)| *their == column.id)
                .map(|&(_, id)| Column { id, ..column.clone() }.expr())
        });
        ours.args[0].is_same_as(&theirs.args[0]) && ours.args[1].is_same_as(&body)
    }

    /// Whether a bad value in it would be counted, so that it must not be evaluated twice.
    pub fn counts_failures(&self) -> bool {
        self.contains(&|part| matches!(part, Expr::Call(call) if call.site.on_failure == OnFailure::Count && call.can_have_bad_values()))
    }

    pub fn size(&self) -> usize {
        1 + self.args().iter().map(Expr::size).sum::<usize>()
    }

    /// Visits each use of a column that comes from outside the expression.
    pub fn visit_columns(&self, visit: &mut dyn FnMut(&Column)) {
        let own = match self {
            Expr::Column(column) => return visit(column),
            Expr::Literal(..) => return,
            Expr::Call(call) => match call.op {
                Op::Let(id) => [id, id],
                Op::Each { element, index } => [element, index],
                _ => return call.args.iter().for_each(|arg| arg.visit_columns(visit)),
            },
        };
        self.args()[0].visit_columns(visit);
        self.args()[1].visit_columns(&mut |column| {
            if !own.contains(&column.id) {
                visit(column);
            }
        });
    }

    pub fn add_columns_to(&self, ids: &mut ColumnIds) {
        self.visit_columns(&mut |column| {
            ids.insert(column.id);
        });
    }

    pub fn columns(&self) -> ColumnIds {
        let mut ids = ColumnIds::new();
        self.add_columns_to(&mut ids);
        ids
    }

    pub fn uses_only(&self, ids: &ColumnIds) -> bool {
        self.columns().is_subset(ids)
    }

    /// Replaces the outermost parts for which there is a replacement.
    pub fn replace(&mut self, replacement: &mut dyn FnMut(&Expr) -> Option<Expr>) {
        match replacement(self) {
            Some(new) => *self = new,
            None => self.args_mut().iter_mut().for_each(|arg| arg.replace(replacement)),
        }
    }

    pub fn replace_columns(&mut self, replacement: &dyn Fn(ColumnId) -> Option<Expr>) {
        self.replace(&mut |part| replacement(part.as_column()?.id));
    }

    /// Whether it may give another value each time, so that it must be neither copied nor moved.
    pub fn is_volatile(&self) -> bool {
        self.contains(&|part| matches!(part.op(), Some(Op::Function(function)) if function.is_volatile))
    }

    /// Whether some row may make it stop the query, or count as a bad value. If none can, it may be evaluated for
    /// rows that the query never asked it of.
    pub fn can_fail(&self) -> bool {
        self.contains(&|part| matches!(part, Expr::Call(call) if call.site.on_failure != OnFailure::Null && call.can_fail()))
    }

    /// Whether it is sure to be NULL if all these columns are.
    pub fn is_null_without(&self, nulls: &ColumnIds) -> bool {
        let is_null = |arg: &Expr| arg.is_null_without(nulls);
        match self {
            Expr::Column(column) => nulls.contains(&column.id),
            Expr::Literal(value, _) => value.is_null(),
            Expr::Call(call) => match call.op {
                Op::And | Op::Or | Op::Coalesce => call.args.iter().all(is_null),
                Op::Case
                | Op::Parameter(_)
                | Op::IsNull
                | Op::Compare(Comparison::NotDistinct)
                | Op::Let(_) => false,
                Op::Each { .. } => is_null(&call.args[0]),
                Op::Function(function) if function.takes_nulls => false,
                _ => call.args.iter().any(is_null),
            },
        }
    }

    /// Whether a condition cannot be true if all these columns are NULL.
    pub fn rejects_nulls(&self, nulls: &ColumnIds) -> bool {
        match (self.op(), self.args()) {
            (Some(Op::And), args) => args.iter().any(|arg| arg.rejects_nulls(nulls)),
            (Some(Op::Or), args) => args.iter().all(|arg| arg.rejects_nulls(nulls)),
            (Some(Op::Not), [test]) if test.op() == Some(&Op::IsNull) => {
                test.args()[0].is_null_without(nulls)
            }
            _ => self.is_null_without(nulls),
        }
    }
}
