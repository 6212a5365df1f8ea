//! Builds expressions by a dialect's rules for types.

mod arithmetic;
mod call;
mod coerce;
mod compare;
mod undeclared;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use mrjoin_core::error::{Result, bail};
use mrjoin_syntax::Position;
use mrjoin_values::{Dialect, Type};

pub use call::{Aggregator, Modifiers};
pub use undeclared::UndeclaredColumn;

use crate::expr::{Call, Column, ColumnId, Expr, Op};
use crate::failure::{OnFailure, Site};

/// The most operations and values in one expression.
const LARGEST_EXPRESSION: usize = 200_000;

/// What all the expressions of a statement share while they are built.
pub struct Typing {
    pub dialect: Dialect,
    next_id: Cell<u32>,
    /// For a column of text, the undeclared columns whose values it may hold.
    origins: RefCell<HashMap<ColumnId, Vec<Rc<UndeclaredColumn>>>>,
}

impl Typing {
    pub fn new(dialect: Dialect) -> Typing {
        Typing { dialect, next_id: Cell::new(0), origins: RefCell::default() }
    }

    pub fn at(&self, position: Position) -> Typer<'_> {
        self.in_dialect(&self.dialect, position)
    }

    /// For a view, which has the settings under which it was made.
    pub fn in_dialect<'a>(&'a self, dialect: &'a Dialect, position: Position) -> Typer<'a> {
        let on_failure = if dialect.is_ansi { OnFailure::Stop } else { OnFailure::Count };
        Typer { typing: self, dialect, site: Site { position, on_failure } }
    }

    pub fn new_column(&self, name: &str, ty: Type) -> Column {
        Column { id: ColumnId(self.next_id.replace(self.next_id.get() + 1)), name: name.into(), ty }
    }
}

/// Builds what is written at one place.
#[derive(Clone, Copy)]
pub struct Typer<'a> {
    pub typing: &'a Typing,
    pub dialect: &'a Dialect,
    pub site: Site,
}

impl<'a> Typer<'a> {
    pub fn is_hive(&self) -> bool {
        self.dialect.is_hive()
    }

    /// For TRY_CAST and its kin.
    pub fn trying(&self) -> Typer<'a> {
        self.failing(OnFailure::Null)
    }

    pub fn failing(&self, on_failure: OnFailure) -> Typer<'a> {
        Typer { site: Site { on_failure, ..self.site }, ..*self }
    }

    pub(crate) fn build(&self, op: Op, args: Vec<Expr>, ty: Type) -> Expr {
        // Only some operations can fail. The others are equal whatever the site, and wherever they were made.
        let has_a_site = matches!(op, Op::Arithmetic(_) | Op::Cast(_) | Op::Function(_));
        let site = if has_a_site { self.site } else { Site::default() };
        Expr::Call(Box::new(Call { op, args, ty, site })).simplified_at_top(self.dialect)
    }

    pub fn check_size(&self, expr: &Expr) -> Result<()> {
        if expr.size() > LARGEST_EXPRESSION {
            bail!(Usage, "the expression has more than the limit of {LARGEST_EXPRESSION} parts");
        }
        Ok(())
    }

    /// An expression that uses a value several times. Unless the value is cheap and safe to compute again, it is
    /// computed once.
    pub fn sharing(&self, value: Expr, body: impl FnOnce(&Expr) -> Result<Expr>) -> Result<Expr> {
        if value.size() <= 12 && !value.is_volatile() && !value.counts_failures() {
            return body(&value);
        }
        let variable = self.typing.column_for("value", &[&value], value.ty().clone());
        let body = body(&variable.expr())?;
        let ty = body.ty().clone();
        Ok(Expr::call(Op::Let(variable.id), vec![value, body], ty))
    }

    /// An operand of AND, OR or NOT, or a whole WHERE.
    pub fn condition(&self, expr: Expr) -> Result<Expr> {
        match expr.ty() {
            Type::Boolean | Type::Null => self.cast(expr, &Type::Boolean),
            other => bail!(Usage, "{expr} is a {other}, where a condition is expected"),
        }
    }

    pub fn not(&self, condition: Expr) -> Result<Expr> {
        Ok(self.build(Op::Not, vec![self.condition(condition)?], Type::Boolean))
    }

    pub fn is_null(&self, value: Expr) -> Expr {
        self.build(Op::IsNull, vec![value], Type::Boolean)
    }

    /// `op` is AND or OR.
    pub fn logic(&self, op: Op, conditions: Vec<Expr>) -> Result<Expr> {
        let conditions = conditions.into_iter().map(|condition| self.condition(condition));
        Ok(self.build(op, conditions.collect::<Result<_>>()?, Type::Boolean))
    }

    pub fn case(&self, branches: Vec<(Expr, Expr)>, otherwise: Option<Expr>) -> Result<Expr> {
        let (conditions, mut results): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
        results.push(otherwise.unwrap_or(Expr::null(&Type::Null)));
        let mut results = self.unify(results)?.into_iter();
        let mut args = Vec::new();
        for (condition, result) in conditions.into_iter().zip(&mut results) {
            args.extend([self.condition(condition)?, result]);
        }
        args.extend(results);
        let ty = args[args.len() - 1].ty().clone();
        Ok(self.build(Op::Case, args, ty))
    }

    pub fn coalesce(&self, values: Vec<Expr>) -> Result<Expr> {
        let values = self.unify(values)?;
        let ty = values[0].ty().clone();
        Ok(self.build(Op::Coalesce, values, ty))
    }

    /// `value.name`. Of an array of structs it is the array of their fields.
    pub fn field(&self, value: Expr, name: &str) -> Result<Expr> {
        if matches!(value.ty(), Type::Array(_)) {
            return self.each(value, |element, _| self.field(element, name));
        } else if matches!(value.ty(), Type::Map(..)) {
            return self.call("[]", vec![value, Expr::text(name)]);
        }
        let fields = value.ty().fields();
        match fields.iter().position(|field| field.name.to_lowercase() == name) {
            Some(index) => Ok(value.field(index).simplified_at_top(self.dialect)),
            None if fields.is_empty() => bail!(Usage, "{value} is a {}, and has no field {name}", value.ty()),
            None => {
                let nearest =
                    mrjoin_syntax::nearest(name, fields.iter().map(|field| field.name.to_lowercase()));
                bail!(Usage, "{value} has no field {name}{nearest}")
            }
        }
    }

    /// The array of what `body` gives for each element, or entry, and its index.
    pub fn each(&self, array: Expr, body: impl FnOnce(Expr, Expr) -> Result<Expr>) -> Result<Expr> {
        let Some(element) = array.ty().element() else {
            bail!(Usage, "{array} is a {}, and no array", array.ty())
        };
        let (element, index) = (self.typing.new_column("x", element), self.typing.new_column("i", Type::Int));
        let body = body(element.expr(), index.expr())?;
        let ty = Type::array_of(body.ty().clone());
        Ok(Expr::call(Op::Each { element: element.id, index: index.id }, vec![array, body], ty))
    }
}
