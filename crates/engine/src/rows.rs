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

/// Rows that are to come of lists.
#[derive(Default)]
struct Picks {
    /// The row of each one's list.
    owners: Vec<u32>,
    elements: Vec<u32>,
    /// Those that stand for a list without elements.
    padded: Vec<usize>,
}

pub fn unnest(execution: &Execution, plan: &Plan, unnest: &Unnest, emit: &Emit) -> Result<()> {
    let (input, given) = (&plan.inputs[0], output_positions(plan));
    let exprs: Vec<_> = input.output.iter().map(Column::expr).chain([unnest.array.clone()]).collect();
    let (evaluator, width) = (execution.evaluator(&exprs, &input.output)?, input.output.len());
    let explode = |worker: usize, batch: Batch| {
        let lists = Lists::of(&batch.columns[width]);
        let give = |picks: Picks| {
            let (owners, padded) =
                (UInt32Array::from(picks.owners), column::nulls_at(&picks.padded, picks.elements.len()));
            let elements = UInt32Array::new(picks.elements.into(), padded);
            let place_in_its_list = |(&row, element): (&u32, Option<u32>)| {
                Some((element? as usize - lists.range(row as usize).start) as i32)
            };
            let column = |&position: &usize| match position.checked_sub(width) {
                None => column::take(&batch.columns[position], &owners),
                Some(0) => column::of_options(owners.values().iter().zip(&elements).map(place_in_its_list)),
                Some(_) => column::take(lists.elements(), &elements),
            };
            emit(worker, Batch::new(given.iter().map(column).collect(), owners.len()))
        };
        let mut picks = Picks::default();
        for row in 0..batch.rows {
            let mut rest = lists.range(row);
            if unnest.is_outer && rest.is_empty() {
                picks.padded.push(picks.owners.len());
                rest = 0..1;
            }
            while !rest.is_empty() {
                let end = rest.end.min(rest.start + BATCH_ROWS - picks.owners.len());
                picks.elements.extend(rest.start as u32..end as u32);
                picks.owners.resize(picks.elements.len(), row as u32);
                rest.start = end;
                if picks.owners.len() == BATCH_ROWS {
                    give(std::mem::take(&mut picks))?;
                }
            }
        }
        if picks.owners.is_empty() { Ok(()) } else { give(picks) }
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
