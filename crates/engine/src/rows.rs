//! The operators that keep no rows.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::UInt32Array;
use mrjoin_core::error::{Result, error};
use mrjoin_expr::{Column, Expr};
use mrjoin_planner::plan::{Plan, Unnest};
use mrjoin_values::nested::Lists;
use mrjoin_values::{BATCH_ROWS, Batch, Scalar, column};

use crate::execution::{Execution, output_positions};
use crate::workers::Emit;

pub fn values(plan: &Plan, columns: &[Column], rows: &[Vec<Scalar>], emit: &Emit) -> Result<()> {
    let column = |index: usize| {
        Scalar::column(&Vec::from_iter(rows.iter().map(|row| &row[index])), &columns[index].ty)
    };
    emit(0, Batch::new(output_positions(plan).into_iter().map(column).collect(), rows.len()))
}

pub fn filter(execution: &Execution, plan: &Plan, conditions: &[Expr], emit: &Emit) -> Result<()> {
    let (input, given) = (&plan.inputs[0], output_positions(plan));
    let conditions = execution.evaluator(conditions, &input.output)?;
    execution
        .run(input, &|worker, batch| emit(worker, batch.select(&given).filter(&conditions.select(&batch)?)))
}

/// Gives each row once for each list, with the list's values as further columns.
pub fn extend(execution: &Execution, plan: &Plan, lists: &[Vec<Expr>], emit: &Emit) -> Result<()> {
    let (input, given) = (&plan.inputs[0], output_positions(plan));
    let evaluator = |list: &Vec<Expr>| {
        let expr = |&position: &usize| {
            input
                .output
                .get(position)
                .map_or_else(|| list[position - input.output.len()].clone(), Column::expr)
        };
        execution.evaluator(&Vec::from_iter(given.iter().map(expr)), &input.output)
    };
    let evaluators = lists.iter().map(evaluator).collect::<Result<Vec<_>>>()?;
    execution.run(input, &|worker, batch| {
        evaluators.iter().try_for_each(|own| own.project(&batch, &mut |part| emit(worker, part)))
    })
}

pub fn unnest(execution: &Execution, plan: &Plan, unnest: &Unnest, emit: &Emit) -> Result<()> {
    let (input, given) = (&plan.inputs[0], output_positions(plan));
    let exprs: Vec<_> = input.output.iter().map(Column::expr).chain([unnest.array.clone()]).collect();
    let (evaluator, width) = (execution.evaluator(&exprs, &input.output)?, input.output.len());
    let explode = |worker: usize, batch: Batch| {
        let lists = Lists::of(&batch.columns[width]);
        // Each is a row, and one of its elements unless it has none.
        let mut all = (0..batch.rows).flat_map(|row| {
            let elements = lists.range(row);
            let padding = (unnest.is_outer && elements.is_empty()).then_some((row, None));
            elements.map(move |element| (row, Some(element))).chain(padding)
        });
        loop {
            let picks: Vec<_> = all.by_ref().take(BATCH_ROWS).collect();
            if picks.is_empty() {
                return Ok(());
            }
            let owners = UInt32Array::from_iter_values(picks.iter().map(|&(row, _)| row as u32));
            let column = |&position: &usize| match position.checked_sub(width) {
                None => column::take(&batch.columns[position], &owners),
                Some(0) => column::of_options(
                    picks.iter().map(|&(row, element)| Some((element? - lists.range(row).start) as i32)),
                ),
                Some(_) => column::take(
                    lists.elements(),
                    &picks.iter().map(|&(_, element)| Some(element? as u32)).collect(),
                ),
            };
            emit(worker, Batch::new(given.iter().map(column).collect(), picks.len()))?;
        }
    };
    execution.run(input, &|worker, batch| evaluator.project(&batch, &mut |part| explode(worker, part)))
}

/// Once it has its rows, it stops those below it with an error that only it takes for its own.
pub fn limit(
    execution: &Execution,
    plan: &Plan,
    offset: usize,
    count: Option<usize>,
    emit: &Emit,
) -> Result<()> {
    let (seen, end) = (AtomicUsize::new(0), count.map_or(usize::MAX, |count| offset.saturating_add(count)));
    let enough = error!(ClosedPipe, "the limit at {:p} is reached", &seen);
    let take = |worker: usize, batch: Batch| {
        let before = seen.fetch_add(batch.rows, Relaxed);
        let within = |bound: usize| bound.saturating_sub(before).min(batch.rows);
        emit(worker, batch.slice(within(offset)..within(end)))?;
        if before + batch.rows >= end { Err(enough.clone()) } else { Ok(()) }
    };
    match execution.run_for(&plan.inputs[0], &plan.output, &take) {
        Err(error) if error.message.ends_with(&enough.message) => Ok(()),
        other => other,
    }
}
