//! What must hold of a plan after the rules, so that a wrong rewrite is an error and not a wrong row.

use std::rc::Rc;

use foldhash::HashMap;
use mrjoin_core::error::{Result, bail};
use mrjoin_expr::{Column, Expr};
use mrjoin_formats::Source;
use mrjoin_warehouse::Table;

use crate::plan::{Op, Plan};

/// Such a column matters only if the query still uses it.
pub fn refuse_unreadable_columns(plan: &Plan, tables: &[Rc<Table>]) -> Result<()> {
    for node in plan.nodes() {
        let Op::Scan(scan) = &node.op else { continue };
        for (_, field) in &scan.columns {
            if let Source::Stored(index, _) = field.source
                && let Err(ty) = &tables[scan.table].columns[index].ty
            {
                bail!(
                    Usage,
                    "the column {} of {} has the type {ty}, which is not supported",
                    field.name,
                    scan.name
                );
            }
        }
    }
    Ok(())
}

pub fn check_types(plan: &Plan) -> Result<()> {
    for node in plan.nodes() {
        let given = node.inputs.iter().flat_map(|input| &input.output).chain(node.op.defined());
        let given: HashMap<_, _> = given.map(|column| (column.id, &column.ty)).collect();
        let mut used: Vec<Column> = node.op.keys().into_iter().cloned().collect();
        node.op.exprs().iter().for_each(|expr| expr.visit_columns(&mut |column| used.push(column.clone())));
        if let Some(lost) = used.iter().find(|column| given.get(&column.id) != Some(&&column.ty)) {
            bail!(Usage, "internal error: the plan has lost the column {}, or changed its type", lost.name);
        }
        let pairs: Vec<(Expr, Expr)> = match &node.op {
            Op::Join(join) => {
                join.keys.iter().map(|key| (key.sides.left.clone(), key.sides.right.clone())).collect()
            }
            Op::Union { columns, sources } => sources
                .iter()
                .flat_map(|own| columns.iter().map(Column::expr).zip(own.iter().map(Column::expr)))
                .collect(),
            _ => Vec::new(),
        };
        if let Some((first, second)) =
            pairs.iter().find(|(first, second)| first.ty().held_as() != second.ty().held_as())
        {
            bail!(
                Usage,
                "internal error: the plan has {first} as {}, and {second} as {}",
                first.ty(),
                second.ty()
            );
        }
    }
    Ok(())
}
