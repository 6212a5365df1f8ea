//! From a table and a batch to the join's output: the pairs, and each side's rows that come out alone.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array, new_null_array,
};
use datafusion::arrow::compute::{filter, take};
use datafusion::arrow::datatypes::DataType;
use mrjoin_core::account::Tally;
use mrjoin_core::join::key::NULL;
use mrjoin_core::join::{Entry, Record, Table};
use mrjoin_core::side::{Side, Sides};

use super::codec::{Keys, decode};
use super::join::{Alone, JoinPlan, Residual};
use super::selection::{BATCH, batch_of};
use crate::failure::Fallible;

/// A batch of output is cut short at about this many bytes of held rows.
const BATCH_BYTES: usize = 1 << 20;

pub struct Probing {
    keys: Keys,
    payload: Vec<ArrayRef>,
    pub matched: Vec<bool>,
    /// The rows whose key is held and whose pairs are yet to come, each with the last entry of its key.
    hits: std::vec::IntoIter<(u32, Entry)>,
    /// One of those, with its next entry.
    begun: Option<(u32, Entry, Entry)>,
}

impl Probing {
    pub fn new(plan: &JoinPlan, table: &Table, keys: Keys, payload: Vec<ArrayRef>) -> Probing {
        let (mut hits, mut rows) = (Vec::with_capacity(keys.iter().size_hint().0), 0);
        let Ok(()) = table.look_up::<std::convert::Infallible>(
            keys.iter().map(|key| Record { key, body: &[] }),
            #[inline(always)]
            |_, group| {
                if let Some(group) = group {
                    hits.push((rows, group.last));
                    if plan.residual.is_none() {
                        table.mark_all(group);
                    }
                }
                rows += 1;
                Ok(())
            },
        );
        let mut matched = vec![false; rows as usize];
        if plan.residual.is_none() {
            hits.iter().for_each(|&(row, _)| matched[row as usize] = true);
            hits.truncate(if plan.pairs { hits.len() } else { 0 });
        }
        Probing { keys, payload, matched, hits: hits.into_iter(), begun: None }
    }

    /// Rows and entries with equal keys, a batch at a time.
    fn candidates<'t>(&mut self, plan: &JoinPlan, table: &'t Table) -> (Vec<u32>, Vec<Entry>, Vec<&'t [u8]>) {
        let room = BATCH.min(2 * self.hits.len() + 16);
        let (mut rows, mut entries, mut bodies, mut bytes) =
            (Vec::with_capacity(room), Vec::with_capacity(room), Vec::with_capacity(room), 0);
        let needs_one_partner = !plan.pairs && plan.alone[plan.build] == Alone::Never;
        self.begun.take_if(|&mut (row, ..)| needs_one_partner && self.matched[row as usize]);
        while rows.len() < BATCH && bytes < BATCH_BYTES {
            let next_hit = || self.hits.next().map(|(row, last)| (row, last, table.next_of_key(last)));
            let Some((row, last, entry)) = self.begun.take().or_else(next_hit) else { break };
            let body = table.at(entry).body;
            bytes += body.len();
            rows.push(row);
            entries.push(entry);
            bodies.push(body);
            self.begun = (entry != last).then(|| (row, last, table.next_of_key(entry)));
        }
        (rows, entries, bodies)
    }

    pub fn next_pairs(&mut self, plan: &JoinPlan, table: &Table) -> Fallible<Option<RecordBatch>> {
        loop {
            let (rows, entries, bodies) = self.candidates(plan, table);
            if rows.is_empty() {
                return Ok(None);
            }
            let is_each_once =
                rows.len() == self.matched.len() && rows.iter().zip(0..).all(|(&row, index)| row == index);
            let (held, rows) = (decode(bodies, &plan.payload_types[plan.build])?, UInt32Array::from(rows));
            let column = |slot: &Option<(Side, usize)>| match slot.expect("pairs have no mark") {
                (side, index) if side == plan.build => Ok(held[index].clone()),
                (_, index) if is_each_once => Ok(self.payload[index].clone()),
                (_, index) => take(&self.payload[index], &rows, None),
            };
            let Some(Residual { slots, schema, formula }) = &plan.residual else {
                return batch_of(
                    &plan.schema,
                    plan.output.iter().map(column).collect::<Result<_, _>>()?,
                    rows.len(),
                )
                .map(Some);
            };
            let tested = batch_of(schema, slots.iter().map(column).collect::<Result<_, _>>()?, rows.len())?;
            let passes = formula
                .evaluator
                .evaluate(&tested)?
                .cast_to(&DataType::Boolean, None)?
                .into_array(rows.len())?;
            let passes = passes.as_boolean();
            for index in (0..rows.len()).filter(|&index| passes.value(index) && passes.is_valid(index)) {
                self.matched[rows.value(index) as usize] = true;
                table.mark(entries[index]);
            }
            if plan.pairs && passes.true_count() > 0 {
                let columns = plan
                    .output
                    .iter()
                    .map(|slot| filter(&column(slot)?, passes))
                    .collect::<Result<_, _>>()?;
                return batch_of(&plan.schema, columns, passes.true_count()).map(Some);
            }
        }
    }

    pub fn unmatched_keys(&self) -> impl Iterator<Item = &[u8]> {
        self.keys
            .iter()
            .zip(&self.matched)
            .filter_map(|(key, matched)| (!matched && key != NULL).then_some(key))
    }

    pub fn tally(&self) -> Tally {
        let matched = self.matched.iter().filter(|&&matched| matched).count();
        let unmatched = if matched < self.matched.len() { self.unmatched_keys().count() } else { 0 };
        Tally { matched: matched as u64, unmatched: unmatched as u64, ..Tally::default() }
    }

    /// The rows that come out alone.
    pub fn settle(self, plan: &JoinPlan) -> Fallible<Option<RecordBatch>> {
        let side = plan.build.other();
        if plan.alone[side] == Alone::Never {
            return Ok(None);
        }
        let comes_out: BooleanArray =
            self.matched.iter().map(|&matched| plan.alone[side].applies(matched)).collect::<Vec<_>>().into();
        let payload =
            self.payload.iter().map(|column| filter(column, &comes_out)).collect::<Result<Vec<_>, _>>()?;
        let rows = comes_out.true_count();
        (rows > 0).then(|| alone(plan, side, &payload, self.matched, rows)).transpose()
    }
}

impl Alone {
    fn applies(self, matched: bool) -> bool {
        self == Alone::Marked || self == if matched { Alone::IfMatched } else { Alone::IfUnmatched }
    }
}

/// `marks` are for every row, if the join has a mark.
fn alone(
    plan: &JoinPlan,
    side: Side,
    payload: &[ArrayRef],
    marks: Vec<bool>,
    rows: usize,
) -> Fallible<RecordBatch> {
    let payloads = Sides::with(side, Some(payload), None);
    let column = |slot: &Option<(Side, usize)>| match *slot {
        Some((side, index)) => payloads[side].map_or_else(
            || new_null_array(&plan.payload_types[side][index], rows),
            |columns| columns[index].clone(),
        ),
        None => Arc::new(BooleanArray::from(marks.clone())),
    };
    batch_of(&plan.schema, plan.output.iter().map(column).collect(), rows)
}

/// The keys of the held rows that found no partner.
pub fn unmatched_keys(table: &Table) -> impl Iterator<Item = &[u8]> {
    table
        .entries()
        .filter(|&entry| !table.is_marked(entry))
        .map(|entry| table.at(entry).key)
        .filter(|&key| key != NULL)
}

/// Goes through the held rows once every probe row has passed.
#[derive(Default)]
pub struct Settling {
    /// The next entry, if it has begun.
    next: Option<Option<Entry>>,
    pub tally: Tally,
}

impl Settling {
    pub fn next_rows(&mut self, plan: &JoinPlan, table: &Table) -> Fallible<Option<RecordBatch>> {
        let (when, tally) = (plan.alone[plan.build], &mut self.tally);
        let next = self.next.get_or_insert_with(|| {
            tally.matched = table.entries().filter(|&entry| table.is_marked(entry)).count() as u64;
            // Rows with null keys are held only if they come out, and are then taken off again below.
            tally.unmatched = table.rows() - tally.matched;
            table.first_entry()
        });
        let (mut bodies, mut marks, mut bytes) = (Vec::new(), Vec::new(), 0);
        while let Some(entry) =
            next.filter(|_| bodies.len() < BATCH && bytes < BATCH_BYTES && when != Alone::Never)
        {
            let (record, matched) = (table.at(entry), table.is_marked(entry));
            tally.unmatched -= u64::from(record.key == NULL);
            if when.applies(matched) {
                bodies.push(record.body);
                marks.push(matched);
                bytes += record.body.len();
            }
            *next = table.entry_after(entry);
        }
        let rows = bodies.len();
        (rows > 0)
            .then(|| alone(plan, plan.build, &decode(bodies, &plan.payload_types[plan.build])?, marks, rows))
            .transpose()
    }
}
