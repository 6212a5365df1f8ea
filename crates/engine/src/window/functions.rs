//! The value of a window function for each row.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, UInt32Array};
use mrjoin_core::error::Result;
use mrjoin_expr::{Aggregate, Expr, WindowFunction};
use mrjoin_planner::plan::WindowColumn;
use mrjoin_values::column;

use super::frames::Rows;
use crate::aggregate::accumulator;

pub fn evaluate(own: &WindowColumn, arg: Option<ArrayRef>, rows: &Rows) -> Result<ArrayRef> {
    let places = || rows.partitions.iter().zip(&rows.peers).enumerate();
    let integers = |values: &mut dyn Iterator<Item = usize>| {
        column::of(values.map(|value| value as i32).collect(), None)
    };
    Ok(match &own.function {
        WindowFunction::RowNumber => {
            integers(&mut places().map(|(row, (partition, _))| row - partition.start + 1))
        }
        WindowFunction::Rank => {
            integers(&mut places().map(|(_, (partition, peers))| peers.start - partition.start + 1))
        }
        WindowFunction::DenseRank => integers(&mut places().scan(0, |rank, (row, (partition, peers))| {
            *rank = if row == partition.start { 1 } else { *rank + usize::from(row == peers.start) };
            Some(*rank)
        })),
        WindowFunction::PercentRank => column::of(
            places()
                .map(|(_, (all, peers))| (peers.start - all.start) as f64 / (all.len() - 1).max(1) as f64)
                .collect(),
            None,
        ),
        WindowFunction::CumeDist => column::of(
            places().map(|(_, (all, peers))| (peers.end - all.start) as f64 / all.len() as f64).collect(),
            None,
        ),
        &WindowFunction::Ntile(tiles) => {
            integers(&mut places().map(|(row, (all, _))| tile(row - all.start, all.len(), tiles as usize)))
        }
        &WindowFunction::Shift { rows: offset, skips_nulls, .. } => {
            let among = |(row, (partition, _)): (usize, (&Range<usize>, _))| match offset {
                ..0 => partition.start..row,
                0 => row..row + 1,
                _ => row + 1..partition.end,
            };
            nth_values(
                &arg.expect("it has an argument"),
                places().map(among),
                if offset == 0 { 1 } else { offset },
                skips_nulls,
            )
        }
        &WindowFunction::Nth { nth, skips_nulls, .. } => nth_values(
            &arg.expect("it has an argument"),
            rows.frames(&own.frame).into_iter(),
            nth as i64,
            skips_nulls,
        ),
        WindowFunction::Aggregate(aggregate) => over_frames(aggregate, arg, &rows.frames(&own.frame))?,
    })
}

/// The first tiles have a row more than the others.
fn tile(row: usize, rows: usize, tiles: usize) -> usize {
    let (size, larger) = (rows / tiles, rows % tiles);
    match row.checked_sub(larger * (size + 1)) {
        None => row / (size + 1) + 1,
        Some(rest) => larger + rest / size + 1,
    }
}

/// The nth value of each range, counted from its end if that is negative.
fn nth_values(
    values: &ArrayRef,
    ranges: impl Iterator<Item = Range<usize>>,
    nth: i64,
    skips_nulls: bool,
) -> ArrayRef {
    let counted: Option<Vec<usize>> =
        column::nulls_of(values).filter(|_| skips_nulls).map(|nulls| nulls.valid_indices().collect());
    let pick = |range: Range<usize>| {
        let counted_before =
            |row: usize| counted.as_ref().map_or(row, |counted| counted.partition_point(|&own| own < row));
        let mut places = counted_before(range.start)..counted_before(range.end);
        let place = if nth > 0 {
            places.nth(nth as usize - 1)
        } else {
            places.nth_back(nth.unsigned_abs() as usize - 1)
        }?;
        Some(counted.as_ref().map_or(place, |counted| counted[place]) as u32)
    };
    column::take(values, &ranges.map(pick).collect())
}

/// Any aggregate over any frames, in n log n.
///
/// The rows' results are merged in pairs, those in pairs again, and so on. A frame is then the merge of at most two
/// results from each level, taken from left to right.
fn over_frames(aggregate: &Aggregate, arg: Option<ArrayRef>, frames: &[Range<usize>]) -> Result<ArrayRef> {
    let (mut distinct, mut numbers) = (Vec::<Range<usize>>::new(), Vec::with_capacity(frames.len()));
    for frame in frames {
        if distinct.last() != Some(frame) {
            distinct.push(frame.clone());
        }
        numbers.push(distinct.len() as u32 - 1);
    }
    let fold = |aggregate: &Aggregate, groups: &[u32], count: usize, values: Option<&ArrayRef>| {
        let mut results = accumulator(aggregate, true);
        results.add(groups, count, values).and_then(|()| results.finish(count))
    };
    let count = distinct.len();
    let results = if frames.iter().enumerate().all(|(row, frame)| frame.contains(&row))
        && distinct.iter().map(Range::len).sum::<usize>() == frames.len()
    {
        // No two frames overlap, so they are just groups.
        fold(aggregate, &numbers, count, arg.as_ref())?
    } else {
        let merging = aggregate.merging(Expr::null(&aggregate.ty));
        let mut level = fold(aggregate, &Vec::from_iter(0..frames.len() as u32), frames.len(), arg.as_ref())?;
        let (mut results, mut from_the_right) = (accumulator(&merging, true), Vec::new());
        let mut open: Vec<(u32, Range<usize>)> =
            (0..).zip(distinct).filter(|(_, frame)| !frame.is_empty()).collect();
        while !open.is_empty() {
            let picked = |end_of: &dyn Fn(&Range<usize>) -> Option<usize>| {
                let (groups, rows): (Vec<u32>, Vec<u32>) =
                    open.iter().filter_map(|(own, frame)| Some((*own, end_of(frame)? as u32))).unzip();
                (groups, column::take(&level, &UInt32Array::from(rows)))
            };
            let (groups, values) = picked(&|frame| (frame.start % 2 == 1).then_some(frame.start));
            results.add(&groups, count, Some(&values))?;
            from_the_right.push(picked(&|frame| (frame.end % 2 == 1).then(|| frame.end - 1)));
            open.iter_mut().for_each(|(_, frame)| *frame = frame.start.div_ceil(2)..frame.end / 2);
            open.retain(|(_, frame)| !frame.is_empty());
            if !open.is_empty() {
                level = fold(
                    &merging,
                    &Vec::from_iter((0..level.len() as u32).map(|row| row / 2)),
                    level.len().div_ceil(2),
                    Some(&level),
                )?;
            }
        }
        from_the_right
            .iter()
            .rev()
            .try_for_each(|(groups, values)| results.add(groups, count, Some(values)))?;
        results.finish(count)?
    };
    Ok(column::take(&results, &UInt32Array::from(numbers)))
}
