//! Expressions and schemas in a form that travels to tasks.
//!
//! The library spells one node at a time, since its own nesting has a low limit. Columns go by position and our
//! functions by their own names, since it would change or lose both.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, DFSchemaRef, ScalarValue, TableReference, internal_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, Expr, WindowFunctionDefinition, lit};
use datafusion::{functions_aggregate, functions_window};
use datafusion_proto::bytes::Serializeable;
use serde::{Deserialize, Serialize};

use super::{Function, cast, doubles};
use crate::failure::{Fallible, unfit};

/// Each node comes after its operands.
#[derive(Serialize, Deserialize)]
pub struct Postfix(Vec<Node>);

#[derive(Serialize, Deserialize)]
enum Node {
    Column(usize),
    Call { name: String, operands: usize },
    Cast { to: DataType, is_lenient: bool },
    Other { bytes: Vec<u8>, operands: usize, is_plain: bool },
}

static REGISTRY: LazyLock<TaskContext> = LazyLock::new(|| {
    let aggregates = functions_aggregate::all_default_aggregate_functions().into_iter();
    let windows = functions_window::all_default_window_functions().into_iter();
    TaskContext::new(
        None,
        String::new(),
        Default::default(),
        HashMap::new(),
        HashMap::new(),
        aggregates.map(|function| (function.name().into(), function)).collect(),
        windows.map(|function| (function.name().into(), function)).collect(),
        Default::default(),
    )
});

impl Postfix {
    pub fn of(expr: &Expr, schema: &DFSchema) -> Fallible<Postfix> {
        let mut nodes = Vec::new();
        let take_apart = |mut expr: Expr| {
            let mut operands = 0;
            expr.apply_children(|_| {
                operands += 1;
                Ok(TreeNodeRecursion::Continue)
            })?;
            let is_plain = aggregate_in(&mut expr).is_some_and(|function| doubles::is_plain(function));
            nodes.push(match &expr {
                Expr::Column(column) => Node::Column(schema.index_of_column(column)?),
                Expr::ScalarFunction(call) => match (Function::of(&call.func), cast::of(&call.func)) {
                    (Some(function), _) => Node::Call { name: function.name().into(), operands },
                    (_, Some((to, is_lenient))) => Node::Cast { to: to.clone(), is_lenient },
                    _ => return Err(cannot_travel(&expr)),
                },
                _ => Node::Other { bytes: spelt(&expr)?, operands, is_plain },
            });
            Ok(Transformed::yes(lit(ScalarValue::Null)))
        };
        expr.clone().transform_up(take_apart)?;
        Ok(Postfix(nodes))
    }

    pub fn restore(&self, schema: &DFSchema) -> Fallible<Expr> {
        let (mut stack, damaged) = (Vec::new(), || internal_datafusion_err!("the plan is damaged"));
        for node in &self.0 {
            let mut take = |operands: usize| stack.split_off(stack.len() - operands);
            let expr = match node {
                Node::Column(index) => Expr::from(schema.qualified_field(*index)),
                Node::Call { name, operands } => {
                    super::scalar(name).ok_or_else(damaged)?.call(take(*operands))
                }
                Node::Cast { to, is_lenient } => cast::call(take(1).remove(0), to, *is_lenient),
                Node::Other { bytes, operands, is_plain } => {
                    let (mut expr, mut operands) =
                        (Expr::from_bytes_with_ctx(bytes, &REGISTRY)?, take(*operands).into_iter());
                    if let Some(function) = aggregate_in(&mut expr).filter(|_| *is_plain) {
                        *function = doubles::plainly(function);
                    }
                    expr.map_children(|_| operands.next().map(Transformed::yes).ok_or_else(damaged))?.data
                }
            };
            stack.push(expr);
        }
        stack.pop().ok_or_else(damaged)
    }
}

/// What would not arrive as it is, is refused.
fn spelt(node: &Expr) -> Fallible<Vec<u8>> {
    let bytes = Vec::from(node.to_bytes()?);
    let arrived = Expr::from_bytes_with_ctx(&bytes, &REGISTRY)?;
    if arrived == *node || arrived.to_string() == node.to_string() {
        Ok(bytes)
    } else {
        Err(cannot_travel(node))
    }
}

fn cannot_travel(node: &Expr) -> datafusion::common::DataFusionError {
    unfit(format!("{node} cannot be sent to tasks; use mrjoin run"))
}

fn aggregate_in(expr: &mut Expr) -> Option<&mut Arc<AggregateUDF>> {
    match expr {
        Expr::AggregateFunction(call) => Some(&mut call.func),
        Expr::WindowFunction(call) => match &mut call.fun {
            WindowFunctionDefinition::AggregateUDF(function) => Some(function),
            WindowFunctionDefinition::WindowUDF(_) => None,
        },
        _ => None,
    }
}

/// Each column with the name of its table.
#[derive(Serialize, Deserialize)]
pub struct Columns(Vec<(Vec<String>, FieldRef)>);

impl Columns {
    pub fn of(schema: &DFSchema) -> Columns {
        Columns(
            schema
                .iter()
                .map(|(table, field)| (table.map_or(Vec::new(), TableReference::to_vec), field.clone()))
                .collect(),
        )
    }

    pub fn restore(&self) -> Fallible<DFSchemaRef> {
        let column = |(table, field): &(Vec<String>, FieldRef)| {
            let table = match &table[..] {
                [] => None,
                [table] => Some(TableReference::bare(&**table)),
                [database, table] => Some(TableReference::partial(&**database, &**table)),
                [catalog, database, table, ..] => {
                    Some(TableReference::full(&**catalog, &**database, &**table))
                }
            };
            (table, field.clone())
        };
        DFSchema::new_with_metadata(self.0.iter().map(column).collect(), HashMap::new()).map(Arc::new)
    }
}
