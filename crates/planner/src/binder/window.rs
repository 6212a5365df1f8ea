//! Calls with OVER.

use mrjoin_core::error::{Result, bail, error};
use mrjoin_expr::{Arithmetic, Column, Expr, WindowFunction};
use mrjoin_syntax::Position;
use mrjoin_syntax::ast::{self, Name};
use mrjoin_values::Type;

use super::Binder;
use super::expression::Context;
use crate::build::column_for;
use crate::plan::{Frame, FrameBound, Op, Plan, SortKey, Window, WindowColumn};

#[derive(Default)]
pub struct Windows<'a> {
    /// Those of the WINDOW clause.
    pub named: &'a [(Name, ast::Window)],
    /// The columns that their keys need first.
    keys: Vec<(Column, Expr)>,
    windows: Vec<Window>,
}

impl<'a> Windows<'a> {
    pub fn new(named: &'a [(Name, ast::Window)]) -> Windows<'a> {
        Windows { named, ..Windows::default() }
    }

    /// With what it takes from the window that it names.
    fn whole(&self, window: &ast::Window, depth: usize) -> Result<ast::Window> {
        let Some(name) = &window.base else { return Ok(window.clone()) };
        let base =
            self.named.iter().find(|(own, _)| own.key == name.key).filter(|_| depth < self.named.len());
        let base =
            self.whole(&base.ok_or_else(|| error!(Usage, "there is no window {name}"))?.1, depth + 1)?;
        Ok(ast::Window {
            base: None,
            partition_by: if window.partition_by.is_empty() {
                base.partition_by
            } else {
                window.partition_by.clone()
            },
            order_by: if window.order_by.is_empty() { base.order_by } else { window.order_by.clone() },
            frame: window.frame.clone().or(base.frame),
        })
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let args =
            self.windows.iter().flat_map(|window| &window.columns).filter_map(|own| own.function.arg());
        self.keys.iter().map(|(_, expr)| expr).chain(args)
    }

    pub fn is_used_by(&self, expr: &Expr) -> bool {
        let used = expr.columns();
        self.windows.iter().flat_map(|window| &window.columns).any(|own| used.contains(&own.column.id))
    }

    pub fn added_to(self, plan: Plan) -> Plan {
        let own = plan.ids();
        let keys = self.keys.into_iter().filter(|(column, _)| !own.contains(&column.id)).collect();
        self.windows.into_iter().fold(plan.map(keys), |plan, window| plan.then(Op::Window(Box::new(window))))
    }
}

impl Binder<'_> {
    pub(super) fn window_call(
        &mut self,
        call: &ast::Call,
        window: &ast::Window,
        context: &mut Context,
    ) -> Result<Expr> {
        // While they are taken out, no window can be called inside this one.
        let Some(mut windows) = context.windows.take() else {
            bail!(Usage, "the window function {} is not allowed here", call.name)
        };
        let bound = self.add_window(call, window, &mut windows, context);
        context.windows = Some(windows);
        bound
    }

    fn key_column(&self, expr: Expr, windows: &mut Windows, context: &Context) -> Column {
        if let Some((column, _)) =
            windows.keys.iter().find(|(_, known)| known.is_same_as(&expr) && !expr.is_volatile())
        {
            return column.clone();
        }
        let column = expr
            .as_column()
            .filter(|column| !context.scope.is_of_outer(column.id))
            .cloned()
            .unwrap_or_else(|| column_for(&expr, self.typing));
        windows.keys.push((column.clone(), expr));
        column
    }

    fn add_window(
        &mut self,
        call: &ast::Call,
        window: &ast::Window,
        windows: &mut Windows,
        context: &mut Context,
    ) -> Result<Expr> {
        let (window, position) = (windows.whole(window, 0)?, call.name.position);
        let (args, modifiers) = self.arguments_and_modifiers(call, context)?;
        let partition_by = self.exprs(&window.partition_by, context)?;
        let partition_by: Vec<_> =
            partition_by.into_iter().map(|key| self.key_column(key, windows, context)).collect();
        let mut order_by = Vec::new();
        for key in &window.order_by {
            let value =
                self.expr(&key.expr, context).and_then(|value| self.order_value(value, key.expr.position))?;
            order_by.push(self.sort_key(key, self.key_column(value, windows, context)));
        }
        let frame = self.frame(window.frame.as_ref(), &order_by, position, windows, context)?;
        if windows.exprs().chain(&args).chain(&modifiers.filter).any(|expr| windows.is_used_by(expr)) {
            bail!(Usage, "a window function of another's result is not supported; use a subquery");
        }
        let index = windows
            .windows
            .iter()
            .position(|own| own.partition_by == partition_by && own.order_by == order_by)
            .unwrap_or_else(|| {
                windows.windows.push(Window { partition_by, order_by, columns: Vec::new() });
                windows.windows.len() - 1
            });
        let columns = &mut windows.windows[index].columns;
        self.at(position).window(&call.name.key, args, modifiers, &mut |function: WindowFunction| {
            if let Some(known) =
                columns.iter().find(|known| known.function == function && known.frame == frame)
            {
                return Ok(known.column.expr());
            }
            let column = self.typing.column_for(
                &format!("{}(…)", call.name),
                &Vec::from_iter(function.arg()),
                function.ty(),
            );
            columns.push(WindowColumn { column: column.clone(), function, frame: frame.clone() });
            Ok(column.expr())
        })
    }

    fn frame(
        &mut self,
        frame: Option<&ast::Frame>,
        order_by: &[SortKey],
        position: Position,
        windows: &mut Windows,
        context: &mut Context,
    ) -> Result<Frame> {
        let Some(frame) = frame else {
            return Ok(if order_by.is_empty() {
                Frame::WHOLE
            } else {
                Frame { start: FrameBound::Unbounded, end: FrameBound::Peers }
            });
        };
        if matches!(frame.start, ast::FrameBound::Following(None))
            || matches!(frame.end, ast::FrameBound::Preceding(None))
        {
            bail!(Usage, "the frame ends before it starts");
        }
        let mut bound = |bound: &ast::FrameBound| {
            let (offset, is_before) = match bound {
                ast::FrameBound::CurrentRow => {
                    return Ok(if frame.is_range { FrameBound::Peers } else { FrameBound::Rows(0) });
                }
                ast::FrameBound::Preceding(None) | ast::FrameBound::Following(None) => {
                    return Ok(FrameBound::Unbounded);
                }
                ast::FrameBound::Preceding(Some(offset)) => (offset, true),
                ast::FrameBound::Following(Some(offset)) => (offset, false),
            };
            if !frame.is_range {
                let rows = self.row_count(offset, "ROWS")?.min(i64::MAX as usize / 2) as i64;
                return Ok(FrameBound::Rows(if is_before { -rows } else { rows }));
            }
            let ([key], offset @ Expr::Literal(..)) = (order_by, self.expr(offset, context)?) else {
                bail!(Usage, "RANGE with an offset takes a constant, and an ORDER BY of one key")
            };
            let mut both = self
                .range_limit(key, offset, is_before, position, windows)?
                .into_iter()
                .map(|value| self.key_column(value, windows, context));
            Ok(FrameBound::Value {
                key: both.next().expect("there is the key"),
                limit: both.next().expect("there is its limit"),
            })
        };
        Ok(Frame { start: bound(&frame.start)?, end: bound(&frame.end)? })
    }

    /// The key, and the key at an offset, in one type.
    fn range_limit(
        &self,
        key: &SortKey,
        offset: Expr,
        is_before: bool,
        position: Position,
        windows: &Windows,
    ) -> Result<Vec<Expr>> {
        let typer = self.at(position);
        let value = windows
            .keys
            .iter()
            .find(|(column, _)| *column == key.column)
            .map_or(key.column.expr(), |(_, expr)| expr.clone());
        let value = match value.ty() {
            ty if ty.is_integer() => typer.cast(value, &Type::Decimal(20, 0))?,
            ty if ty.is_number() || ty.is_temporal() => value,
            other => {
                bail!(Usage, "RANGE with an offset needs an order of numbers or times, and not of a {other}")
            }
        };
        let op = if is_before == key.is_descending { Arithmetic::Add } else { Arithmetic::Subtract };
        typer.unify(vec![value.clone(), typer.arithmetic(value, op, offset)?])
    }
}
