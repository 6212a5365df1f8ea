//! Rewrites that give every row the value that it had, NULL included.

use std::sync::Arc;

use mrjoin_values::{Batch, Dialect, Scalar, Type, column};

use crate::evaluator::Evaluator;
use crate::expr::{Call, Comparison, Expr, Op};
use crate::failure::Environment;

/// A larger constant is computed when it is needed, and not carried in the plan.
const LARGEST_FOLDED: usize = 1 << 20;

impl Expr {
    /// With its constant parts computed, and the branches that they rule out gone.
    pub fn simplified(mut self, dialect: &Dialect) -> Expr {
        for arg in self.args_mut() {
            *arg = std::mem::replace(arg, Expr::truth(true)).simplified(dialect);
        }
        self.simplified_at_top(dialect)
    }

    /// The same, for an expression whose arguments are simple already.
    pub(crate) fn simplified_at_top(self, dialect: &Dialect) -> Expr {
        if let Some(value) = self.folded(dialect) {
            return Expr::Literal(value, self.ty().clone());
        }
        let Expr::Call(call) = self else { return self };
        match call.op {
            Op::And | Op::Or => logic(*call),
            Op::Not => not(*call),
            Op::Case => case(*call),
            Op::Coalesce => coalesce(*call),
            Op::Compare(comparison) => compare(*call, comparison),
            Op::Field(index) if call.args[0].is_call_of("$struct") => call.args[0].args()[index].clone(),
            _ => Expr::Call(call),
        }
    }

    /// A constant that fails is left, since no row may ever reach it.
    fn folded(&self, dialect: &Dialect) -> Option<Scalar> {
        self.op().filter(|op| !matches!(op, Op::Parameter(_)))?;
        if self.args().iter().any(|arg| arg.as_literal().is_none()) || self.is_volatile() {
            return None;
        }
        let environment = Arc::new(Environment::new(dialect.clone()));
        let result =
            Evaluator::new([self], &[], &environment).ok()?.columns(&Batch::new(Vec::new(), 1)).ok()?;
        let was_counted = !environment.nulled.lock().ok()?.is_empty();
        let column = &result.columns[0];
        (!was_counted && column::bytes_of(column) <= LARGEST_FOLDED).then(|| Scalar::at(column, 0))
    }

    pub fn is_call_of(&self, name: &str) -> bool {
        matches!(self.op(), Some(Op::Function(function)) if function.name() == name)
    }
}

fn logic(call: Call) -> Expr {
    let is_and = call.op == Op::And;
    let mut seen = foldhash::HashSet::default();
    let mut args = Vec::new();
    for arg in call.args.into_iter().flat_map(|arg| arg.operands_of(&call.op)) {
        match arg.as_literal() {
            Some(&Scalar::Boolean(value)) if value == is_and => {}
            Some(Scalar::Boolean(_)) => return arg,
            _ if arg.is_volatile() || seen.insert(arg.clone()) => args.push(arg),
            _ => {}
        }
    }
    if is_and { Expr::all(args) } else { Expr::any(with_lists(args)) }
}

/// Among alternatives, several constants for one column make one IN.
fn with_lists(alternatives: Vec<Expr>) -> Vec<Expr> {
    let listed = |test: &Expr| match (test.op()?, test.args()) {
        (Op::In(values), [column @ Expr::Column(_)]) => Some((column.clone(), values.clone())),
        (Op::Compare(Comparison::Equal), [column @ Expr::Column(_), Expr::Literal(value, _)])
            if !value.is_null() =>
        {
            Some((column.clone(), vec![value.clone()]))
        }
        _ => None,
    };
    let mut merged: Vec<Expr> = Vec::new();
    let mut lists: Vec<(usize, Expr, Vec<Scalar>)> = Vec::new();
    for test in alternatives {
        match listed(&test) {
            None => merged.push(test),
            Some((column, values)) => match lists.iter_mut().find(|(_, known, _)| *known == column) {
                Some((.., all)) => all.extend(values),
                None => {
                    lists.push((merged.len(), column, values));
                    merged.push(test);
                }
            },
        }
    }
    for (index, column, values) in lists.into_iter().filter(|(.., values)| values.len() > 1) {
        merged[index] = column.among(values);
    }
    merged
}

impl Expr {
    /// IN, with values that are not NULL.
    pub fn among(self, mut values: Vec<Scalar>) -> Expr {
        values.sort();
        values.dedup();
        if values.len() == 1 {
            let value = Expr::Literal(values.remove(0), self.ty().clone());
            return self.compared(Comparison::Equal, value);
        }
        Expr::call(Op::In(values), vec![self], Type::Boolean)
    }
}

fn not(mut call: Call) -> Expr {
    let Expr::Call(test) = &mut call.args[0] else { return Expr::Call(Box::new(call)) };
    let negated = |args: &mut Vec<Expr>| {
        let negate = |arg| not(Call { op: Op::Not, args: vec![arg], ty: Type::Boolean, site: call.site });
        std::mem::take(args).into_iter().map(negate).collect::<Vec<_>>()
    };
    match test.op {
        Op::Not => test.args.remove(0),
        Op::And => Expr::any(negated(&mut test.args)),
        Op::Or => Expr::all(negated(&mut test.args)),
        Op::Compare(comparison) => match comparison.negated() {
            Some(opposite) => {
                test.op = Op::Compare(opposite);
                call.args.remove(0)
            }
            None => Expr::Call(Box::new(call)),
        },
        _ => Expr::Call(Box::new(call)),
    }
}

fn case(mut call: Call) -> Expr {
    let mut rest = std::mem::take(&mut call.args).into_iter();
    while let Some(first) = rest.next() {
        match rest.next() {
            None => call.args.push(first),
            Some(result) if first.is_true() => {
                call.args.push(result);
                break;
            }
            Some(_) if first.as_literal().is_some() => {}
            Some(result) => call.args.extend([first, result]),
        }
    }
    if call.args.len() == 1 { call.args.remove(0) } else { Expr::Call(Box::new(call)) }
}

fn coalesce(mut call: Call) -> Expr {
    let all = std::mem::take(&mut call.args).into_iter().flat_map(|arg| arg.operands_of(&Op::Coalesce));
    call.args.extend(all.filter(|arg| arg.as_literal() != Some(&Scalar::Null)));
    if let Some(last) = call.args.iter().position(|arg| arg.as_literal().is_some()) {
        call.args.truncate(last + 1);
    }
    match call.args.len() {
        0 => Expr::null(&call.ty),
        1 => call.args.remove(0),
        _ => Expr::Call(Box::new(call)),
    }
}

/// A constant goes to the right.
fn compare(mut call: Call, comparison: Comparison) -> Expr {
    if call.args[0].as_literal().is_some() {
        call.args.swap(0, 1);
        call.op = Op::Compare(comparison.mirrored());
    }
    match call.args[1].as_literal() {
        Some(Scalar::Null) if comparison == Comparison::NotDistinct => call.args.remove(0).null_test(),
        Some(Scalar::Null) => Expr::null(&Type::Boolean),
        _ => Expr::Call(Box::new(call)),
    }
}
