//! What a join does with either side's rows: finds their keys, counts them, and gives them with or without partners.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use mrjoin_core::account::Tally;
use mrjoin_core::error::Result;
use mrjoin_core::parallel::lock;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::text::Text;
use mrjoin_expr::{Column, Evaluator, Expr};
use mrjoin_planner::plan::{Join, JoinKind, Plan};
use mrjoin_values::{Batch, column, format, keys};

use super::index::Keys;
use super::ranges::{Limits, ranks};
use crate::execution::Execution;
use crate::spool::Spool;
use crate::workers::Emit;

/// So many of a side's unmatched keys are looked at. Beside a filtered table most rows have no partner, and theirs
/// tell little.
const KEYS_LISTED: usize = 20_000;
const KEYS_LISTED_BESIDE_A_FILTER: usize = 100;

/// A column of one side.
pub type Place = (Side, usize);

pub struct Joiner<'a> {
    pub execution: &'a Execution,
    pub plan: &'a Plan,
    pub join: &'a Join,
    pub emit: &'a Emit<'a>,
    /// For each column that it gives, where that is. The mark is nowhere.
    pub given: Vec<Option<Place>>,
    /// Those that are no keys, and the columns that they take.
    pub conditions: Option<(Evaluator, Vec<Place>)>,
    keys: Sides<Evaluator>,
    limits: Sides<Evaluator>,
    keys_seen: Sides<AtomicUsize>,
}

impl<'a> Joiner<'a> {
    pub fn new(
        execution: &'a Execution,
        plan: &'a Plan,
        join: &'a Join,
        emit: &'a Emit,
    ) -> Result<Joiner<'a>> {
        let columns = Sides::new(|side| &plan.inputs[side as usize].output);
        let place = |wanted: &Column| {
            Side::BOTH
                .into_iter()
                .find_map(|side| Some((side, columns[side].iter().position(|own| own.id == wanted.id)?)))
        };
        let ids = Expr::all(join.conditions.clone()).columns();
        let used: Vec<_> = columns
            .left
            .iter()
            .chain(columns.right)
            .filter(|column| ids.contains(&column.id))
            .cloned()
            .collect();
        let conditions =
            (execution.evaluator(&join.conditions, &used)?, used.iter().filter_map(place).collect());
        let limits = |side: Side| {
            let pairs = join.ranges.iter().flat_map(|ranges| ranges.start.iter().chain(&ranges.end));
            execution.evaluator(
                pairs.map(|(built, probed)| if side == join.build { built } else { probed }),
                columns[side],
            )
        };
        Ok(Joiner {
            execution,
            plan,
            join,
            emit,
            given: plan.output.iter().map(place).collect(),
            conditions: (!join.conditions.is_empty()).then_some(conditions),
            keys: Sides::try_new(|side| {
                execution.evaluator(join.keys.iter().map(|key| &key.sides[side]), columns[side])
            })?,
            limits: Sides::try_new(limits)?,
            keys_seen: Sides::default(),
        })
    }

    pub fn keys(&self, side: Side, batch: &Batch) -> Result<Keys> {
        let columns: Vec<_> = self.keys[side].columns(batch)?.columns.iter().map(keys::canonical).collect();
        let strict = columns.iter().zip(&self.join.keys).filter(|(_, key)| !key.nulls_match);
        Ok(Keys { nulls: nulls_in(strict.map(|(column, _)| column)), columns, rows: batch.rows })
    }

    pub fn limits(&self, side: Side, batch: &Batch) -> Result<Option<Limits>> {
        let Some(ranges) = &self.join.ranges else { return Ok(None) };
        let columns = self.limits[side].columns(batch)?.columns;
        let (starts, ends) = (
            ranges.start.as_ref().map(|_| ranks(&columns[0])),
            ranges.end.as_ref().and(columns.last()).map(ranks),
        );
        Ok(Some(Limits { starts, ends, nulls: nulls_in(columns.iter()) }))
    }

    pub fn scatter(&self, side: Side, batch: &Batch, spool: &Spool, level: u64) -> Result<()> {
        spool.scatter(batch, &spool.places(&self.keys(side, batch)?.columns, batch.rows, level))
    }

    pub fn readable_key(&self, keys: &Keys, row: usize) -> Text {
        let part = |(column, key): (&ArrayRef, &mrjoin_planner::plan::JoinKey)| {
            format::text_of(column, key.sides.left.ty(), row).unwrap_or(b"NULL".into())
        };
        Text(Vec::from_iter(keys.columns.iter().zip(&self.join.keys).map(part)).join(&b", "[..]))
    }

    /// For rows whose partners are all found: counts them, and gives those that stand alone.
    pub fn conclude(
        &self,
        worker: usize,
        side: Side,
        batch: &Batch,
        keys: &Keys,
        matched: &BooleanBuffer,
    ) -> Result<()> {
        self.count(side, keys, matched);
        let alone = match self.join.kind {
            JoinKind::Mark(_) if side == Side::Left => BooleanBuffer::new_set(batch.rows),
            JoinKind::Plain(how) if how.writes_alone(side, true) => matched.clone(),
            JoinKind::Plain(how) if how.writes_alone(side, false) => !matched,
            _ => return Ok(()),
        };
        let own: Vec<_> = self
            .given
            .iter()
            .flatten()
            .filter(|(own, _)| *own == side)
            .map(|(_, position)| *position)
            .collect();
        let Batch { columns, rows } = batch.select(&own).filter(&alone);
        let mut columns = columns.into_iter();
        let column = |(place, column): (&Option<Place>, &Column)| match place {
            None => column::of_bits(matched.clone(), None),
            Some((own, _)) if *own == side => columns.next().expect("it was selected"),
            Some(_) => column::all_null(&column.ty, rows),
        };
        (self.emit)(worker, Batch::new(self.given.iter().zip(&self.plan.output).map(column).collect(), rows))
    }

    fn count(&self, side: Side, keys: &Keys, matched: &BooleanBuffer) {
        let Some(line) = self.join.line else { return };
        let (read, found) = (keys.rows as u64, matched.count_set_bits() as u64);
        let null_keyed = keys.nulls.as_ref().map_or(0, NullBuffer::null_count) as u64;
        let mut tally = Tally {
            read,
            null_keyed,
            matched: found,
            unmatched: read - null_keyed - found,
            ..Tally::default()
        };
        let most = if self.join.lists_unmatched[side] { KEYS_LISTED } else { KEYS_LISTED_BESIDE_A_FILTER };
        let wanted = most.saturating_sub(self.keys_seen[side].fetch_add(tally.unmatched as usize, Relaxed));
        if wanted > 0 && tally.unmatched > 0 {
            let unmatched = keys.nulls.as_ref().map_or(!matched, |nulls| nulls.inner() & &!matched);
            unmatched
                .set_indices()
                .take(wanted)
                .for_each(|row| tally.unmatched_keys.note(&self.readable_key(keys, row)));
        }
        lock(&self.execution.figures).joins.entry(line).or_default().tables[side].add(tally);
    }
}

fn nulls_in<'a>(columns: impl Iterator<Item = &'a ArrayRef>) -> Option<NullBuffer> {
    columns.fold(None, |all, column| {
        NullBuffer::union(all.as_ref(), column.nulls().filter(|nulls| nulls.null_count() > 0))
    })
}
