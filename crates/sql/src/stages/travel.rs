//! A plan in a form that travels to tasks. It arrives node for node as it left, and is not planned again.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, DFSchemaRef, JoinConstraint, NullEquality, TableReference};
use datafusion::logical_expr::{
    Aggregate, EmptyRelation, Expr, Filter, Join, Limit, LogicalPlan, Projection, Sort, SubqueryAlias, Union,
    Values, Window,
};
use serde::{Deserialize, Serialize};

use crate::exec::Step;
use crate::failure::{Fallible, unfit};
use crate::semantics::portable::{Columns, Postfix};

/// Each node comes after its inputs.
#[derive(Serialize, Deserialize)]
pub struct Packed(Vec<Node>);

#[derive(Serialize, Deserialize)]
struct Node {
    kind: Kind,
    exprs: Vec<Postfix>,
    inputs: usize,
    columns: Columns,
}

/// What a node has beside its expressions.
#[derive(Serialize, Deserialize)]
enum Kind {
    Ours(Step),
    Projection,
    Alias(String),
    Filter,
    Aggregate {
        keys: usize,
    },
    Window,
    /// For each key: whether it ascends, and whether nulls come first.
    Sort {
        orders: Vec<(bool, bool)>,
        fetch: Option<usize>,
    },
    Limit {
        skips: bool,
    },
    NestedLoop(String),
    Union,
    Values,
    Empty {
        has_a_row: bool,
    },
}

/// The columns that a node's expressions may use.
fn scope<'a>(mut inputs: impl Iterator<Item = &'a LogicalPlan>, kind: &Kind) -> Fallible<DFSchemaRef> {
    match (inputs.next(), inputs.next()) {
        (Some(left), Some(right)) if matches!(kind, Kind::NestedLoop(_)) => {
            left.schema().join(right.schema()).map(Arc::new)
        }
        (first, _) => Ok(first.map_or_else(|| Arc::new(DFSchema::empty()), |input| input.schema().clone())),
    }
}

impl Packed {
    pub fn of(plan: &LogicalPlan) -> Fallible<Packed> {
        let mut packed = Packed(Vec::new());
        packed.push(plan).map(|()| packed)
    }

    fn push(&mut self, plan: &LogicalPlan) -> Fallible<()> {
        plan.apply_children(|input| self.push(input).map(|()| TreeNodeRecursion::Continue))?;
        let kind = match (plan, Step::of(plan)) {
            (_, Some(step)) => Kind::Ours(step.clone()),
            (LogicalPlan::Projection(_), _) => Kind::Projection,
            (LogicalPlan::SubqueryAlias(alias), _) => Kind::Alias(alias.alias.table().into()),
            (LogicalPlan::Filter(_), _) => Kind::Filter,
            (LogicalPlan::Aggregate(aggregate), _) => Kind::Aggregate { keys: aggregate.group_expr.len() },
            (LogicalPlan::Window(_), _) => Kind::Window,
            (LogicalPlan::Sort(Sort { expr, fetch, .. }), _) => Kind::Sort {
                orders: expr.iter().map(|key| (key.asc, key.nulls_first)).collect(),
                fetch: *fetch,
            },
            (LogicalPlan::Limit(limit), _) => Kind::Limit { skips: limit.skip.is_some() },
            (LogicalPlan::Join(join), _) if join.on.is_empty() && !join.null_aware => {
                Kind::NestedLoop(join.join_type.to_string())
            }
            (LogicalPlan::Union(_), _) => Kind::Union,
            (LogicalPlan::Values(_), _) => Kind::Values,
            (LogicalPlan::EmptyRelation(empty), _) => Kind::Empty { has_a_row: empty.produce_one_row },
            _ => return Err(unfit(format!("{} cannot be sent to tasks; use mrjoin run", plan.display()))),
        };
        let scope = scope(plan.inputs().into_iter(), &kind)?;
        let exprs =
            plan.expressions().iter().map(|expr| Postfix::of(expr, &scope)).collect::<Fallible<_>>()?;
        self.0.push(Node { kind, exprs, inputs: plan.inputs().len(), columns: Columns::of(plan.schema()) });
        Ok(())
    }

    pub fn restore(&self) -> Fallible<LogicalPlan> {
        let mut stack = Vec::new();
        for node in &self.0 {
            let inputs = stack.split_off(stack.len() - node.inputs);
            stack.push(node.restore(inputs)?);
        }
        Ok(stack.pop().expect("a plan has a root"))
    }
}

impl Node {
    fn restore(&self, inputs: Vec<LogicalPlan>) -> Fallible<LogicalPlan> {
        let (schema, scope) = (self.columns.restore()?, scope(inputs.iter(), &self.kind)?);
        let mut exprs = self.exprs.iter().map(|expr| expr.restore(&scope)).collect::<Fallible<Vec<_>>>()?;
        let input = |index: usize| Arc::new(inputs[index].clone());
        Ok(match &self.kind {
            Kind::Ours(step) => step.clone().over(inputs, schema),
            Kind::Projection => {
                LogicalPlan::Projection(Projection::try_new_with_schema(exprs, input(0), schema)?)
            }
            Kind::Alias(name) => {
                let mut alias = SubqueryAlias::try_new(input(0), TableReference::bare(&**name))?;
                alias.schema = schema;
                LogicalPlan::SubqueryAlias(alias)
            }
            Kind::Filter => LogicalPlan::Filter(Filter::try_new(exprs.remove(0), input(0))?),
            Kind::Aggregate { keys } => {
                let calls = exprs.split_off(*keys);
                LogicalPlan::Aggregate(Aggregate::try_new_with_schema(input(0), exprs, calls, schema)?)
            }
            Kind::Window => LogicalPlan::Window(Window::try_new_with_schema(exprs, input(0), schema)?),
            Kind::Sort { orders, fetch } => {
                let keys = exprs
                    .into_iter()
                    .zip(orders)
                    .map(|(key, &(ascends, nulls_first))| key.sort(ascends, nulls_first));
                LogicalPlan::Sort(Sort { expr: keys.collect(), input: input(0), fetch: *fetch })
            }
            Kind::Limit { skips } => {
                let skip = skips.then(|| Box::new(exprs.remove(0)));
                LogicalPlan::Limit(Limit { skip, fetch: exprs.pop().map(Box::new), input: input(0) })
            }
            Kind::NestedLoop(join_type) => LogicalPlan::Join(Join {
                left: input(0),
                right: input(1),
                on: Vec::new(),
                filter: exprs.pop(),
                join_type: join_type.parse()?,
                join_constraint: JoinConstraint::On,
                schema,
                null_equality: NullEquality::NullEqualsNothing,
                null_aware: false,
            }),
            Kind::Union => {
                LogicalPlan::Union(Union { inputs: inputs.into_iter().map(Arc::new).collect(), schema })
            }
            Kind::Values => {
                let values = exprs.chunks(schema.fields().len()).map(<[Expr]>::to_vec).collect();
                LogicalPlan::Values(Values { schema, values })
            }
            Kind::Empty { has_a_row } => {
                LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: *has_a_row, schema })
            }
        })
    }
}
