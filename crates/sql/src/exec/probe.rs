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

use super::codec::{Keys, decode, readable};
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
                hits.extend(group.map(|group| (rows, group.last())));
                rows += 1;
                Ok(())
            },
        );
        let mut matched = vec![false; rows as usize];
        if plan.residual.is_none() {
            for &(row, last) in &hits {
                matched[row as usize] = true;
                // The last entry is marked last, so it stands for all of its key.
                let mut entry = last;
                while !table.is_entry_marked(last) {
                    entry = table.next_of_key(entry);
                    table.mark_entry(entry);
                }
            }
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
                table.mark_entry(entries[index]);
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

    /// The rows that come out alone, and the count of what matched.
    pub fn settle(self, plan: &JoinPlan, wants_keys: bool) -> Fallible<(Option<RecordBatch>, Tally)> {
        let mut tally = Tally {
            matched: self.matched.iter().filter(|&&matched| matched).count() as u64,
            ..Tally::default()
        };
        if tally.matched < self.matched.len() as u64 {
            let unmatched =
                || self.keys.iter().zip(&self.matched).filter(|&(key, matched)| !matched && key != NULL);
            tally.unmatched = unmatched().count() as u64;
            unmatched()
                .take(if wants_keys { 3 } else { 0 })
                .for_each(|(key, _)| tally.note_unmatched_key(readable(key, &plan.key_types)));
        }
        let side = plan.build.other();
        if plan.alone[side] == Alone::Never {
            return Ok((None, tally));
        }
        let comes_out: BooleanArray =
            self.matched.iter().map(|&matched| plan.alone[side].applies(matched)).collect::<Vec<_>>().into();
        let payload =
            self.payload.iter().map(|column| filter(column, &comes_out)).collect::<Result<Vec<_>, _>>()?;
        let rows = comes_out.true_count();
        Ok(((rows > 0).then(|| alone(plan, side, &payload, self.matched, rows)).transpose()?, tally))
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
            tally.matched = table.marked_entries();
            // Rows with null keys are held only if they come out, and are then taken off again below.
            tally.unmatched = table.rows() - tally.matched;
            table.first_entry()
        });
        let (mut bodies, mut marks, mut bytes) = (Vec::new(), Vec::new(), 0);
        let mut keys_to_show = tally.unmatched.min(3 - tally.unmatched_keys.len() as u64);
        while let Some(entry) = next.filter(|_| {
            bodies.len() < BATCH && bytes < BATCH_BYTES && (when != Alone::Never || keys_to_show > 0)
        }) {
            let (record, matched) = (table.at(entry), table.is_entry_marked(entry));
            if record.key == NULL {
                tally.unmatched -= 1;
            } else if !matched && keys_to_show > 0 {
                tally.note_unmatched_key(readable(record.key, &plan.key_types));
                keys_to_show -= 1;
            }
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
