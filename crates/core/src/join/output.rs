//! Assembles output rows, and keeps the account of what matched.

use std::sync::{Mutex, MutexGuard};

use super::key::{NULL, readable};
use super::record::take_piece;
use super::{Record, Sink};
use crate::account::Account;
use crate::append::Appender;
use crate::error::Result;
use crate::parallel::lock;
use crate::plan::Plan;
use crate::rows::LONG_ROW;
use crate::side::{Side, Sides};

const FLUSH_AT: usize = 256 << 10;

/// One thread's share of the output.
pub(super) struct Output<'a> {
    plan: &'a Plan,
    sink: &'a dyn Sink,
    delimiter: &'a [u8],
    buffer: Vec<u8>,
    pieces: Vec<std::ops::Range<usize>>,
    pub account: Account,
}

impl<'a> Output<'a> {
    pub fn new(plan: &'a Plan, sink: &'a dyn Sink) -> Output<'a> {
        let delimiter = plan.layout.writing.format.delimiter.bytes();
        Output { plan, sink, delimiter, buffer: Vec::new(), pieces: Vec::new(), account: Account::default() }
    }

    #[inline(always)]
    pub fn pair(&mut self, streamed: Record, held: Record) -> Result<()> {
        let _turn = turn_for(streamed.body.len() + held.body.len());
        let Sides { left, right } = Sides::with(self.plan.held, held.body, streamed.body);
        // The usual delimiter gets a loop of its own, in which its length is known.
        match *self.delimiter {
            [byte] => self.assemble(left, right, [byte]),
            ref delimiter => self.assemble(left, right, delimiter),
        }
        self.end_row()
    }

    /// Inlined, this loop would share its registers with the search.
    #[inline(never)]
    fn assemble(&mut self, left: &[u8], right: &[u8], delimiter: impl AsRef<[u8]>) {
        let (mut buffer, mut bodies) = (Appender::new(&mut self.buffer), [left, right]);
        for step in &self.plan.layout.pairing {
            let piece = take_piece(&mut bodies[step.side as usize], step.is_last)
                .expect("a record has all its pieces");
            if step.is_written {
                push(&mut buffer, piece, delimiter.as_ref());
            }
        }
    }

    /// Called once for each record, when it is known whether it has a partner.
    #[inline(always)]
    pub fn settle(&mut self, side: Side, record: Record, matched: bool) -> Result<()> {
        let tally = &mut self.account.tables[side];
        if matched {
            tally.matched += 1;
        } else if record.key != NULL {
            tally.unmatched += 1;
            tally.unmatched_keys.note(record.key);
        }
        if self.plan.how.writes_alone(side, matched) { self.alone(side, record) } else { Ok(()) }
    }

    fn alone(&mut self, side: Side, record: Record) -> Result<()> {
        let (layout, _turn) = (&self.plan.layout, turn_for(record.body.len()));
        let start_of = |piece: &[u8]| piece.as_ptr().addr() - record.body.as_ptr().addr();
        self.pieces.clear();
        self.pieces.extend(
            record.pieces(layout.pieces[side]).map(|piece| start_of(piece)..start_of(piece) + piece.len()),
        );
        let mut buffer = Appender::new(&mut self.buffer);
        for cell in &layout.cells {
            match (cell.pieces[side], &cell.fill) {
                (Some(piece), _) => {
                    push(&mut buffer, &record.body[self.pieces[piece].clone()], self.delimiter)
                }
                (None, Ok(fill)) => push(&mut buffer, fill, self.delimiter),
                (None, Err(error)) => return Err(error.clone()),
            }
        }
        drop(buffer);
        self.end_row()
    }

    #[inline(always)]
    fn end_row(&mut self) -> Result<()> {
        self.buffer.truncate(self.buffer.len() - self.delimiter.len());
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

    /// Writes the last rows.
    pub fn close(mut self) -> Result<Account> {
        self.flush()?;
        for side in Side::BOTH {
            self.account.tables[side].unmatched_keys.respell(|key| readable(key, self.plan.key_parts));
        }
        Ok(self.account)
    }
}

#[inline(always)]
fn push(buffer: &mut Appender, text: &[u8], delimiter: &[u8]) {
    match *delimiter {
        [byte] => buffer.append_between([], text, [byte]),
        _ => {
            buffer.append(text);
            buffer.append(delimiter);
        }
    }
}

/// Only one thread at a time has a long row in its buffer.
#[inline(always)]
fn turn_for(bytes: usize) -> Option<MutexGuard<'static, ()>> {
    static LONG_ROWS: Mutex<()> = Mutex::new(());
    (bytes > LONG_ROW).then(|| lock(&LONG_ROWS))
}
