//! Assembles output rows, and keeps the account of what matched.

use std::sync::Mutex;

use super::key::{NULL, readable};
use super::{Record, Sink};
use crate::account::Account;
use crate::error::Result;
use crate::parallel::lock;
use crate::plan::Plan;
use crate::rows::LONG_ROW;
use crate::side::{Side, Sides};

const FLUSH_AT: usize = 64 << 10;

/// One thread's share of the output.
pub(super) struct Output<'a> {
    plan: &'a Plan,
    sink: &'a dyn Sink,
    buffer: Vec<u8>,
    pieces: Sides<Vec<std::ops::Range<usize>>>,
    pub account: Account,
}

impl<'a> Output<'a> {
    pub fn new(plan: &'a Plan, sink: &'a dyn Sink) -> Output<'a> {
        Output { plan, sink, buffer: Vec::new(), pieces: Sides::default(), account: Account::default() }
    }

    #[inline(always)]
    pub fn pair(&mut self, streamed: Record, held: Record) -> Result<()> {
        let Sides { left, right } = Sides::with(self.plan.held, held, streamed);
        if !self.plan.layout.is_left_then_right || left.body.len() + right.body.len() > LONG_ROW {
            return self.row(Sides { left: Some(left), right: Some(right) });
        }
        self.push(left.body);
        self.push(right.body);
        self.end_row()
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
        if self.plan.how.writes_alone(side, matched) {
            self.row(Sides::with(side, Some(record), None))
        } else {
            Ok(())
        }
    }

    fn row(&mut self, records: Sides<Option<Record>>) -> Result<()> {
        static LONG_ROWS: Mutex<()> = Mutex::new(());
        let layout = &self.plan.layout;
        let bodies = Sides::new(|side| records[side].map_or(&[][..], |record| record.body));
        let _turn = (bodies.left.len() + bodies.right.len() > LONG_ROW).then(|| lock(&LONG_ROWS));
        for side in Side::BOTH {
            let (pieces, start) = (&mut self.pieces[side], bodies[side].as_ptr().addr());
            let range =
                |piece: &[u8]| piece.as_ptr().addr() - start..piece.as_ptr().addr() - start + piece.len();
            pieces.clear();
            if let Some(record) = records[side] {
                pieces.extend(record.pieces(layout.pieces[side]).map(range));
            }
        }
        for cell in &layout.cells {
            let piece = Side::BOTH
                .into_iter()
                .find_map(|side| Some(&bodies[side][self.pieces[side].get(cell.pieces[side]?)?.clone()]));
            match (piece, &cell.fill) {
                (Some(piece), _) => self.push(piece),
                (None, Ok(fill)) => self.push(fill),
                (None, Err(error)) => return Err(error.clone()),
            }
        }
        self.end_row()
    }

    #[inline(always)]
    fn push(&mut self, text: &[u8]) {
        self.buffer.extend_from_slice(text);
        self.plan.layout.writing.push_delimiter(&mut self.buffer);
    }

    #[inline(always)]
    fn end_row(&mut self) -> Result<()> {
        self.buffer.truncate(self.buffer.len() - self.plan.layout.writing.format.delimiter.bytes().len());
        self.buffer.push(b'\n');
        self.account.written += 1;
        if self.buffer.len() >= FLUSH_AT { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.sink.write(&self.buffer)?;
        self.buffer.clear();
        self.buffer.shrink_to(LONG_ROW);
        Ok(())
    }
}
