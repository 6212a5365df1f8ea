//! Assembles output rows, and keeps the account of what matched.

use super::key::{NULL, readable};
use super::{Record, Sink};
use crate::account::Account;
use crate::error::Result;
use crate::plan::Plan;
use crate::side::{Side, Sides};

const FLUSH_AT: usize = 256 << 10;

/// One thread's share of the output.
pub(super) struct Output<'a> {
    plan: &'a Plan,
    sink: &'a dyn Sink,
    buffer: Vec<u8>,
    pub account: Account,
}

impl<'a> Output<'a> {
    pub fn new(plan: &'a Plan, sink: &'a dyn Sink) -> Output<'a> {
        Output { plan, sink, buffer: Vec::new(), account: Account::default() }
    }

    #[inline(always)]
    pub fn pair(&mut self, streamed: Record, held: Record) -> Result<()> {
        self.row(Sides::with(self.plan.held, Some(held), Some(streamed)))
    }

    /// Called once for each record, when it is known whether it has a partner.
    #[inline(always)]
    pub fn settle(&mut self, side: Side, record: Record, matched: bool) -> Result<()> {
        let tally = &mut self.account.tables[side];
        if matched {
            tally.matched += 1;
        } else if record.key != NULL {
            tally.unmatched += 1;
            // A table sorted by key may repeat its first one for a long time.
            if tally.unmatched < 1000 && tally.wants_unmatched_keys() {
                tally.note_unmatched_key(readable(record.key, self.plan.key_parts));
            }
        }
        if self.plan.how.writes_alone(side, matched) { self.alone(side, record) } else { Ok(()) }
    }

    fn alone(&mut self, side: Side, record: Record) -> Result<()> {
        self.row(Sides::with(side, Some(record), None))
    }

    #[inline(always)]
    fn row(&mut self, records: Sides<Option<Record>>) -> Result<()> {
        let layout = &self.plan.layout;
        let (mut left, mut right) = (records.left.map(Record::pieces), records.right.map(Record::pieces));
        for cell in &layout.cells {
            let text = match (cell.pieces, &mut left, &mut right) {
                (Sides { left: Some(piece), .. }, Some(left), _) => left.get(piece),
                (Sides { right: Some(piece), .. }, _, Some(right)) => right.get(piece),
                _ => cell.fill.as_ref().map_err(Clone::clone)?,
            };
            self.buffer.extend_from_slice(text);
            self.buffer.push(layout.writing.delimiter());
        }
        *self.buffer.last_mut().expect("a row has a cell") = b'\n';
        self.account.written += 1;
        if self.buffer.len() >= FLUSH_AT { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.sink.write(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}
