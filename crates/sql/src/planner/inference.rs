//! Which columns of undeclared tables a query computes with. Those become what their samples are; the rest stay text.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, Subquery, cast};
use mrjoin_core::error::{Result, error};

use crate::catalog::Latent;
use crate::exec::Source;
use crate::failure::{Fallible, Ours, carried, unfit};
use crate::semantics::analysis::{is_comparison, project_as, rewrite_exprs};
use crate::semantics::types::is_text;
use crate::semantics::{Function, Param};
use crate::values::{TEXT, type_name};

/// Mentions, each with a column.
pub type Promoted = HashSet<(usize, usize)>;

/// The tables' columns whose values an expression may pass on unchanged.
type Origins = Vec<(usize, usize)>;

/// Adds to `promoted`. If that grows, the query must be bound again.
pub fn promote(plan: LogicalPlan, sources: &[Arc<Source>], promoted: &mut Promoted) -> Result<LogicalPlan> {
    let mut walk = Walk { sources, promoted, frames: Vec::new(), by_bytes: HashSet::new() };
    walk.plan(&plan).ours()?;
    if walk.by_bytes.is_empty() {
        return Ok(plan);
    }
    let as_text = |mut expr: Expr, _: &DFSchema| {
        let is_marked = walk.by_bytes.contains(&expr);
        let make_text = |operand: &mut Box<Expr>| **operand = cast(std::mem::take(operand), TEXT);
        match &mut expr {
            Expr::BinaryExpr(BinaryExpr { left, right, .. }) if is_marked => {
                [left, right].into_iter().for_each(make_text)
            }
            Expr::InSubquery(test) if is_marked => {
                make_text(&mut test.expr);
                test.subquery.subquery = Arc::new(project_as(test.subquery.subquery.clone(), &[TEXT])?);
            }
            _ => {}
        }
        Ok(expr)
    };
    plan.transform_down_with_subqueries(|plan| rewrite_exprs(plan, as_text)).data().ours()
}

struct Walk<'a> {
    sources: &'a [Arc<Source>],
    promoted: &'a mut Promoted,
    /// The input of the node at hand, after those of the queries around it.
    frames: Vec<(DFSchema, Vec<Origins>)>,
    /// Equalities of a promoted column with one that cannot be. Sorting by a key must not change what it joins.
    by_bytes: HashSet<Expr>,
}

/// An operand, as far as its type matters.
struct Operand {
    origins: Origins,
    is_typed: bool,
}

impl Operand {
    fn new(origins: Origins, data_type: &DataType) -> Operand {
        Operand { origins, is_typed: !is_text(data_type) && !data_type.is_null() }
    }
}

impl Walk<'_> {
    /// The origins of each of the plan's columns.
    fn plan(&mut self, plan: &LogicalPlan) -> Fallible<Vec<Origins>> {
        let inputs = plan.inputs().into_iter().map(|input| self.plan(input)).collect::<Fallible<Vec<_>>>()?;
        let width = plan.schema().fields().len();
        match plan {
            LogicalPlan::TableScan(scan) => {
                let mention = self
                    .sources
                    .iter()
                    .position(|source| Arc::ptr_eq(source, &Source::of(scan)))
                    .expect("it was bound to one");
                let stored = self.sources[mention].table.columns.len();
                return Ok((0..width)
                    .map(|column| Vec::from_iter((column < stored).then_some((mention, column))))
                    .collect());
            }
            LogicalPlan::Union(union) => {
                let column = |index: usize| {
                    let operand = |(input, origins): (&Arc<LogicalPlan>, &Vec<Origins>)| {
                        Operand::new(origins[index].clone(), input.schema().field(index).data_type())
                    };
                    self.meet(union.inputs.iter().zip(&inputs).map(operand).collect())
                };
                return (0..width).map(column).collect();
            }
            LogicalPlan::SubqueryAlias(_) => return Ok(inputs.concat()),
            _ => {}
        }
        self.frames.push((merge_schema(&plan.inputs()), inputs.concat()));
        let mut own = plan.expressions().iter().map(|expr| self.expr(expr)).collect::<Fallible<Vec<_>>>()?;
        match plan {
            LogicalPlan::Sort(_) => self.compute_with(&own.concat())?,
            LogicalPlan::Join(join) => {
                join.on.iter().try_for_each(|(left, right)| self.meet_exprs([left, right]).map(drop))?
            }
            _ => {}
        }
        let (_, passed) = self.frames.pop().expect("it was pushed above");
        own = match plan {
            LogicalPlan::Aggregate(aggregate)
                if aggregate.group_expr.len() + aggregate.aggr_expr.len() != width =>
            {
                // Grouping sets have a column for each of their expressions, and then one of their own.
                let keys = aggregate.schema.columns().into_iter().take(width - aggregate.aggr_expr.len());
                let key = |column: Column| {
                    aggregate
                        .input
                        .schema()
                        .maybe_index_of_column(&column)
                        .map_or(Vec::new(), |index| passed[index].clone())
                };
                keys.map(key).chain(own.split_off(aggregate.group_expr.len())).collect()
            }
            LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_) => own,
            LogicalPlan::Window(_) => [passed, own].concat(),
            _ => passed,
        };
        own.resize(width, Vec::new());
        Ok(own)
    }

    fn expr(&mut self, expr: &Expr) -> Fallible<Origins> {
        match expr {
            Expr::Column(column) => return Ok(find(&self.frames, column)),
            Expr::OuterReferenceColumn(_, column) => {
                return Ok(find(&self.frames[..self.frames.len() - 1], column));
            }
            Expr::Alias(alias) => return self.expr(&alias.expr),
            Expr::ScalarSubquery(subquery) => return Ok(self.subquery(subquery)?.origins),
            Expr::Exists(test) => drop(self.plan(&test.subquery.subquery)?),
            Expr::InSubquery(test) => {
                let operands = vec![self.operand(&test.expr)?, self.subquery(&test.subquery)?];
                self.equate(expr, operands)?;
            }
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq,
                right,
            }) => drop(self.order([&**left, right])?),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) => {
                let operands = vec![self.operand(left)?, self.operand(right)?];
                self.equate(expr, operands)?;
            }
            Expr::Between(test) => drop(self.order([&*test.expr, &test.low, &test.high])?),
            Expr::Negative(operand) => drop(self.order([&**operand])?),
            Expr::InList(test) => drop(self.meet_exprs(test.list.iter().chain([&*test.expr]))?),
            Expr::Case(case) => {
                let whens = case.when_then_expr.iter().map(|(when, _)| &**when);
                self.meet_exprs(whens.chain(case.expr.as_deref()))?;
                return self.meet_exprs(
                    case.when_then_expr.iter().map(|(_, then)| &**then).chain(case.else_expr.as_deref()),
                );
            }
            Expr::ScalarFunction(call) => return self.call(Function::of(&call.func), &call.args),
            Expr::AggregateFunction(call) => {
                call.params.filter.iter().try_for_each(|filter| self.expr(filter).map(drop))?;
                return self.aggregate(call.func.name(), &call.params.args);
            }
            Expr::WindowFunction(call) => {
                call.params
                    .partition_by
                    .iter()
                    .chain(call.params.filter.as_deref())
                    .try_for_each(|key| self.expr(key).map(drop))?;
                self.order(call.params.order_by.iter().map(|key| &key.expr))?;
                return self.aggregate(call.fun.name(), &call.params.args);
            }
            other => {
                other.apply_children(|child| self.expr(child).map(|_| TreeNodeRecursion::Continue))?;
            }
        }
        Ok(Vec::new())
    }

    fn call(&mut self, function: Option<&Function>, args: &[Expr]) -> Fallible<Origins> {
        for (index, arg) in args.iter().enumerate() {
            match function.map_or(Param::Text, |function| function.param(index)) {
                Param::Common => return self.meet_exprs(args),
                Param::Ordered => return self.order(args),
                Param::Text => self.expr(arg)?,
                _ => self.order([arg])?,
            };
        }
        Ok(Vec::new())
    }

    fn aggregate(&mut self, name: &str, args: &[Expr]) -> Fallible<Origins> {
        match name {
            "min" | "max" => self.order(args),
            "lag" | "lead" | "first_value" | "last_value" | "nth_value" => {
                self.meet_exprs(args.iter().step_by(2))
            }
            _ => self.call(None, args),
        }
    }

    fn operand(&mut self, expr: &Expr) -> Fallible<Operand> {
        let origins = self.expr(expr)?;
        Ok(Operand::new(origins, &expr.get_type(&self.frames[self.frames.len() - 1].0)?))
    }

    fn subquery(&mut self, Subquery { subquery, .. }: &Subquery) -> Fallible<Operand> {
        Ok(Operand::new(self.plan(subquery)?.remove(0), subquery.schema().field(0).data_type()))
    }

    fn order<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Fallible<Origins> {
        let origins = exprs.into_iter().map(|expr| self.expr(expr)).collect::<Fallible<Vec<_>>>()?.concat();
        self.compute_with(&origins).map(|()| origins)
    }

    fn equate(&mut self, test: &Expr, operands: Vec<Operand>) -> Fallible<()> {
        let is_promoted = |operand: &Operand| {
            operand.is_typed && operand.origins.iter().any(|origin| self.promoted.contains(origin))
        };
        let stays_text = |operand: &Operand| {
            !operand.is_typed
                && operand
                    .origins
                    .iter()
                    .any(|&origin| !matches!(self.column(origin).latent, Latent::Typed(_)))
        };
        if operands.iter().any(is_promoted) && operands.iter().any(stays_text) {
            // Only integers and dates are written just as they were read.
            let is_exact = |&origin: &(usize, usize)| {
                !self.promoted.contains(&origin)
                    || matches!(self.column(origin).latent, Latent::Typed(DataType::Int64 | DataType::Date32))
            };
            if !operands.iter().flat_map(|operand| &operand.origins).all(is_exact) {
                return Err(unfit(format!(
                    "in {}, one side is computed with, and so is no longer text like the other; CAST both to one type",
                    super::shown(test)
                )));
            }
            self.by_bytes.insert(test.clone());
            return Ok(());
        }
        self.meet(operands).map(drop)
    }

    fn meet_exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Fallible<Origins> {
        let operands = exprs.into_iter().map(|expr| self.operand(expr)).collect::<Fallible<_>>()?;
        self.meet(operands)
    }

    /// Text that meets a number or a date is computed with.
    fn meet(&mut self, operands: Vec<Operand>) -> Fallible<Origins> {
        let is_typed = operands.iter().any(|operand| operand.is_typed);
        let mut origins: Origins = operands.into_iter().flat_map(|operand| operand.origins).collect();
        origins.sort_unstable();
        origins.dedup();
        self.compute_with(if is_typed { &origins } else { &[] }).map(|()| origins)
    }

    fn column(&self, (mention, index): (usize, usize)) -> &crate::catalog::Column {
        &self.sources[mention].table.columns[index]
    }

    fn compute_with(&mut self, origins: &[(usize, usize)]) -> Fallible<()> {
        for &(mention, index) in origins {
            let Source { table, schema, .. } = &*self.sources[mention];
            match &table.columns[index].latent {
                Latent::Text => {}
                Latent::Typed(_) => self.promoted.extend([(mention, index)]),
                Latent::Blocked(word) => {
                    let shown = mrjoin_core::text::Shown(word);
                    let (table, name, text) = (&table.name, schema.field(index).name(), type_name(&TEXT));
                    return Err(carried(error!(
                        Data,
                        "{table}: {name} looks like numbers or dates, but has {shown}; if that means no value use --null {word}, and otherwise convert it with CAST or to_date, or write CAST({name} AS {text}) for the order of text"
                    )));
                }
            }
        }
        Ok(())
    }
}

fn find(frames: &[(DFSchema, Vec<Origins>)], column: &Column) -> Origins {
    frames
        .iter()
        .rev()
        .find_map(|(schema, origins)| origins.get(schema.maybe_index_of_column(column)?).cloned())
        .unwrap_or_default()
}
