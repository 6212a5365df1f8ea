//! Lists the files of each scan, in just the partitions that its conditions leave.

use std::rc::Rc;
use std::sync::Arc;

use mrjoin_core::error::Result;
use mrjoin_expr::{Column, Comparison, Environment, Evaluator, Expr};
use mrjoin_formats::{Field, Source, partition};
use mrjoin_values::{Batch, Dialect, Type};
use mrjoin_warehouse::{PartitionValues, Table};

use super::conditions::has_parameters;
use crate::plan::{Op, Plan, Scan};

pub fn list(plan: &mut Plan, tables: &[Rc<Table>], dialect: &Dialect) -> Result<()> {
    if let Op::Scan(scan) = &mut plan.op {
        list_scan(scan, &tables[scan.table], dialect)?;
    }
    plan.inputs.iter_mut().try_for_each(|input| list(input, tables, dialect))
}

/// A condition of partition columns alone, each with its field and its place among them.
struct PartitionTest {
    columns: Vec<(Column, Field, usize)>,
    evaluator: Evaluator,
}

fn list_scan(scan: &mut Scan, table: &Table, dialect: &Dialect) -> Result<()> {
    let environment = Arc::new(Environment::new(dialect.clone()));
    let (mut tests, mut required) = (Vec::new(), vec![String::new(); table.partition_columns().len()]);
    for condition in std::mem::take(&mut scan.conditions) {
        let ids = condition.columns();
        let of_partition = |(column, field): &(Column, Field)| match field.source {
            Source::Partition(index) if ids.contains(&column.id) => {
                Some((column.clone(), field.clone(), index))
            }
            _ => None,
        };
        let columns: Vec<_> = scan.columns.iter().filter_map(of_partition).collect();
        if ids.is_empty()
            || columns.len() < ids.len()
            || condition.is_volatile()
            || has_parameters(&condition)
        {
            scan.conditions.push(condition);
            continue;
        }
        if let Some((
            Expr::Column(Column { ty: Type::String, .. }),
            Comparison::Equal,
            Expr::Literal(value, _),
        )) = condition.as_comparison()
        {
            required[columns[0].2] = value.as_str().unwrap_or_default().into();
        }
        let inputs: Vec<_> = columns.iter().map(|(column, ..)| column.clone()).collect();
        tests
            .push(PartitionTest { evaluator: Evaluator::new([&condition], &inputs, &environment)?, columns });
        scan.partition_conditions.push(condition);
    }
    let keep = |partitions: &[PartitionValues]| {
        let mut kept = vec![true; partitions.len()];
        for PartitionTest { columns, evaluator } in &tests {
            let is_open = |&own: &usize| {
                kept[own] && columns.iter().all(|(.., index)| partitions[own][*index].is_some())
            };
            let open: Vec<_> = (0..partitions.len()).filter(is_open).collect();
            let values_of = |(_, field, index): &(Column, Field, usize)| {
                let values =
                    open.iter().map(|&own| partitions[own][*index].as_ref().and_then(Option::as_deref));
                partition::column(&Vec::from_iter(values), field, &scan.reading)
            };
            let batch = Batch::new(columns.iter().map(values_of).collect::<Result<_>>()?, open.len());
            open.into_iter().zip(&evaluator.select(&batch)?).for_each(|(own, passes)| kept[own] = passes);
        }
        Ok(kept)
    };
    scan.splits = Arc::new(table.splits(&keep, &required)?);
    Ok(())
}
