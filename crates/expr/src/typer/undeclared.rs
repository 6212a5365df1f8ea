//! Columns of files that nobody declared.
//!
//! Such a column is text throughout the plan. It is converted just where the query computes with it, so no use of
//! it changes what another use sees.

use std::cell::{Cell, LazyCell};
use std::rc::Rc;

use mrjoin_core::error::{Result, bail, error};
use mrjoin_core::text::Shown;
use mrjoin_values::Type;

use super::{Typer, Typing};
use crate::expr::{Column, ColumnId, Conversion, Expr, Op};
use crate::failure::OnFailure;
use crate::latent::{Latent, Sample};

pub struct UndeclaredColumn {
    table: String,
    name: String,
    /// It is taken only if the query needs it.
    sample: LazyCell<Sample, Box<dyn FnOnce() -> Sample>>,
    is_computed_with: Cell<bool>,
}

impl UndeclaredColumn {
    pub fn new(table: &str, name: &str, sample: impl FnOnce() -> Sample + 'static) -> Rc<UndeclaredColumn> {
        let sample = LazyCell::new(Box::new(sample) as _);
        Rc::new(UndeclaredColumn {
            table: table.into(),
            name: name.into(),
            sample,
            is_computed_with: Cell::new(false),
        })
    }

    /// Other text that may stand in an undeclared column's place.
    fn nameless(sample: Sample) -> Rc<UndeclaredColumn> {
        UndeclaredColumn::new("", "", || sample)
    }
}

impl Typing {
    pub fn undeclared_column(&self, name: &str, origin: Rc<UndeclaredColumn>) -> Column {
        let column = self.new_column(name, Type::String);
        self.origins.borrow_mut().insert(column.id, vec![origin]);
        column
    }

    /// A new column that holds the values of these expressions.
    pub fn column_for(&self, name: &str, values: &[&Expr], ty: Type) -> Column {
        let column = self.new_column(name, ty);
        if column.ty == Type::String || column.ty == Type::array_of(Type::String) {
            self.inherit(column.id, values);
        }
        column
    }

    fn inherit(&self, id: ColumnId, values: &[&Expr]) {
        let mut origins = Vec::new();
        values.iter().for_each(|value| self.add_origins(value, &mut origins));
        if origins.iter().any(|origin| !origin.name.is_empty()) {
            self.origins.borrow_mut().insert(id, origins);
        }
    }

    fn add_origins(&self, expr: &Expr, all: &mut Vec<Rc<UndeclaredColumn>>) {
        let passed_on: Vec<&Expr> = match (expr, expr.op()) {
            (Expr::Literal(value, _), _) => {
                return all.push(UndeclaredColumn::nameless(Sample::of(value.as_bytes())));
            }
            (Expr::Column(column), _) if self.origins.borrow().contains_key(&column.id) => {
                for origin in &self.origins.borrow()[&column.id] {
                    if !all.iter().any(|known| Rc::ptr_eq(known, origin)) {
                        all.push(origin.clone());
                    }
                }
                return;
            }
            (_, Some(Op::Coalesce)) => expr.args().iter().collect(),
            (_, Some(Op::Function(function))) if ["array", "array_distinct"].contains(&function.name()) => {
                expr.args().iter().collect()
            }
            (_, Some(Op::Case)) => expr.args().chunks(2).filter_map(<[Expr]>::last).collect(),
            (_, Some(Op::Let(_))) => vec![&expr.args()[1]],
            _ => return all.push(UndeclaredColumn::nameless(Sample::plain_text())),
        };
        passed_on.into_iter().for_each(|value| self.add_origins(value, all));
    }
}

/// What is known of the values of an expression that passes undeclared text on.
struct Evidence {
    origins: Vec<Rc<UndeclaredColumn>>,
    sample: Sample,
}

impl Evidence {
    /// The column to name in a message.
    fn culprit(&self) -> &UndeclaredColumn {
        let named = || self.origins.iter().filter(|origin| !origin.name.is_empty());
        let is_blocked =
            |origin: &&Rc<UndeclaredColumn>| matches!(origin.sample.latent(), Latent::Blocked(_));
        named().find(is_blocked).or(named().next()).expect("there is an undeclared column")
    }
}

impl Typer<'_> {
    fn evidence(&self, expr: &Expr) -> Option<Evidence> {
        (*expr.ty() == Type::String).then(|| self.evidence_within(expr))?
    }

    /// Of text, or of the elements of an array.
    fn evidence_within(&self, expr: &Expr) -> Option<Evidence> {
        let mut origins = Vec::new();
        self.typing.add_origins(expr, &mut origins);
        origins.iter().find(|origin| !origin.name.is_empty())?;
        let mut sample = Sample::default();
        origins.iter().for_each(|origin| sample.add(&origin.sample));
        Some(Evidence { origins, sample })
    }

    /// `None` unless the expression is undeclared text.
    pub(super) fn latent(&self, expr: &Expr) -> Option<Latent> {
        self.evidence(expr).map(|evidence| evidence.sample.latent())
    }

    /// Whether it is undeclared text whose numbers have leading zeros.
    pub(super) fn has_codes(&self, expr: &Expr) -> bool {
        self.evidence(expr).is_some_and(|evidence| evidence.sample.has_codes)
    }

    /// An array is sorted by what its elements are, and undeclared numbers would get the order of text.
    pub(crate) fn check_sortable(&self, array: &Expr) -> Result<()> {
        let Some(evidence) = self.evidence_within(array) else { return Ok(()) };
        let UndeclaredColumn { table, name, .. } = evidence.culprit();
        match evidence.sample.latent() {
            Latent::Typed(ty) if ty.is_temporal() => Ok(()),
            Latent::Text => Ok(()),
            _ => bail!(
                Usage,
                "{table}: sorting an array of {name} needs its type; CAST it to a number, or to string"
            ),
        }
    }

    /// An operand of arithmetic, or one that meets a number or a date. Any but undeclared text stays as it is.
    pub fn computed_with(&self, expr: Expr) -> Result<Expr> {
        let Some(evidence) = self.evidence(&expr) else { return Ok(expr) };
        evidence.origins.iter().for_each(|origin| origin.is_computed_with.set(true));
        // Text that has no type of its own is left to the dialect's rules, which convert it or stop.
        if evidence.sample.latent() == Latent::Unknown { Ok(expr) } else { self.sort_key(expr) }
    }

    /// What gives a value its place in an order.
    pub fn sort_key(&self, expr: Expr) -> Result<Expr> {
        let Some(evidence) = self.evidence(&expr) else { return Ok(expr) };
        let UndeclaredColumn { table, name, .. } = evidence.culprit();
        let as_text = format!("or write CAST({name} AS string) for the order of text");
        match evidence.sample.latent() {
            Latent::Text => Ok(expr),
            Latent::Typed(ty) => Ok(self.inferred(expr, ty)),
            Latent::Unknown => {
                let message = format!(
                    "{table}: the type of {name} is unknown, since its sample was empty; CAST it, {as_text}"
                );
                self.call("$only_null", vec![expr, Expr::text(message)])
            }
            Latent::Blocked(word) if !matches!(evidence.culprit().sample.latent(), Latent::Blocked(_)) => {
                Err(error!(
                    Usage,
                    "{table}: {name} looks like numbers or dates, but the query mixes it with {}; sort by {name} itself, {as_text}",
                    Shown(&word)
                ))
            }
            Latent::Blocked(word) => Err(error!(
                Data,
                "{table}: {name} looks like numbers or dates, but has {}; if that means no value use --null {word}, \
                 and otherwise convert it with CAST or to_date, {as_text}",
                Shown(&word)
            )),
        }
    }

    fn inferred(&self, expr: Expr, ty: Type) -> Expr {
        self.failing(OnFailure::Stop).build(Op::Cast(Conversion::Inferred), vec![expr], ty)
    }

    /// A column of a file that has types. Undeclared text gets the type with which the query computed, unless that
    /// would drop leading zeros.
    pub fn typed_for_a_file(&self, expr: Expr) -> Result<Expr> {
        let Some(evidence) = self.evidence(&expr) else { return Ok(expr) };
        let was_computed_with = evidence.origins.iter().any(|origin| origin.is_computed_with.get());
        Ok(match evidence.sample.latent() {
            Latent::Typed(ty) if was_computed_with && ty.is_temporal() => self.inferred(expr, ty),
            Latent::Typed(ty) if was_computed_with && !evidence.sample.has_codes => {
                self.inferred(self.call("$no_code", vec![expr])?, ty)
            }
            _ => expr,
        })
    }

    /// An expression that gives values of another, in a way that does not show.
    pub fn passing_on(&self, expr: Expr, values: &Expr) -> Expr {
        let variable = self.typing.column_for("value", &[values], expr.ty().clone());
        if !self.typing.origins.borrow().contains_key(&variable.id) {
            return expr;
        }
        Expr::call(Op::Let(variable.id), vec![expr, variable.expr()], variable.ty)
    }

    /// `CAST(x AS string)` says that undeclared text is just text.
    pub(super) fn as_plain_text(&self, expr: Expr) -> Expr {
        let mut origins = Vec::new();
        self.typing.add_origins(&expr, &mut origins);
        if origins.iter().all(|origin| origin.name.is_empty()) {
            return expr;
        }
        self.build(Op::Cast(Conversion::Cast), vec![expr], Type::String)
    }
}
