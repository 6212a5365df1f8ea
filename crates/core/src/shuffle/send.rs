//! The mapper's end of the shuffle. Where a row goes depends on the input alone,
//! since Hadoop may run a task twice.

use super::address::{Class, HELD, STREAMED, reducer_of, sorted_bucket, spell};
use super::control::{Control, End, Split};
use super::sorted::Run;
use super::wire::{Framing, pack, write_pieces};
use super::{Routing, stable_hash};
use crate::account::Account;
use crate::append::SPAN;
use crate::error::Result;
use crate::join::key::NULL;
use crate::join::{Block, Record, Sink};
use crate::side::{Side, Sides};

const FLUSH_AT: usize = 128 << 10;

/// The memory for blocks that are still filling. More buckets make smaller blocks.
const BLOCK_BUFFERS: usize = 64 << 20;

/// The classes that have lanes, in order. All but the last have one for each reducer.
const LANES: [Class; 4] = [Class::Null, Class::Hot(Side::Left), Class::Hot(Side::Right), Class::Hashed];

pub struct Sender<'a> {
    framing: Framing,
    routing: &'a Routing,
    held: Side,
    reducers: usize,
    sink: &'a dyn Sink,
    /// Lane `n` leads to reducer `n % reducers`.
    lanes: Vec<Lane>,
    block_size: usize,
    /// Its groups are twice a reducer's number, plus one for streamed rows.
    run: Run,
    /// Whose turn it is for the next null key, and for the next row of each hot key.
    null_turn: usize,
    hot_turns: Vec<usize>,
    rows: Vec<Sides<u64>>,
    account: Account,
    bucket: Vec<u8>,
    value: Vec<u8>,
    out: Vec<u8>,
}

struct Lane {
    bucket: Vec<u8>,
    records: Sides<Vec<u8>>,
}

impl<'a> Sender<'a> {
    /// Announces the mapper at once, so that the reducers know of it if it dies.
    pub fn start(
        framing: Framing,
        routing: &'a Routing,
        held: Side,
        reducers: usize,
        splits: &[Split],
        sink: &'a dyn Sink,
    ) -> Result<Sender<'a>> {
        let classes = if framing == Framing::Packed && routing.sorted_blocks.is_none() {
            &LANES[..]
        } else {
            &LANES[..1]
        };
        let each = |class: Class| if class == Class::Hashed { routing.buckets_per_reducer } else { 1 };
        let buckets = classes.iter().flat_map(|&class| class.buckets(reducers, each(class)));
        let lanes: Vec<_> = buckets.map(|bucket| Lane { bucket, records: Sides::default() }).collect();
        let start = Control::Start(splits.to_vec()).to_bytes();
        // Small mappers must not all favour the first reducer.
        let first_turn = stable_hash(&start) as usize % reducers;
        let mut sender = Sender {
            framing,
            routing,
            held,
            reducers,
            sink,
            block_size: (BLOCK_BUFFERS / lanes.len()).clamp(4 << 10, 64 << 10),
            lanes,
            run: Run::default(),
            null_turn: first_turn,
            hot_turns: vec![first_turn; routing.hot_keys.len()],
            rows: vec![Sides::default(); reducers],
            account: Account::default(),
            bucket: Vec::new(),
            value: Vec::new(),
            out: Vec::new(),
        };
        for bucket in Class::Control.buckets(reducers, 1) {
            (0..2).for_each(|_| framing.write(&bucket, HELD, &start, &mut sender.out));
        }
        sender.flush(0).map(|()| sender)
    }

    /// Each of the block's records has `pieces` pieces.
    pub fn send(&mut self, side: Side, block: &Block, pieces: usize) -> Result<()> {
        for record in block.records() {
            match self.framing {
                Framing::Text => self.send_line(side, record, pieces),
                Framing::Packed if self.routing.sorted_blocks.is_some() && record.key != NULL => {
                    self.add_to_run(side, record)?
                }
                Framing::Packed => self.route(side, record),
            }
            self.flush(FLUSH_AT)?;
        }
        Ok(())
    }

    /// Sends what is left and `end`, with each reducer's own count of rows. Returns
    /// what only a mapper can count.
    pub fn finish(mut self, mut end: End) -> Result<Account> {
        self.send_run()?;
        for (lane, side) in (0..self.lanes.len()).flat_map(|lane| Side::BOTH.map(|side| (lane, side))) {
            self.send_block(lane, side);
            self.flush(FLUSH_AT)?;
        }
        for (reducer, bucket) in Class::Control.buckets(self.reducers, 1).iter().enumerate() {
            end.rows = self.rows[reducer];
            self.framing.write(bucket, HELD, &Control::End(Box::new(end.clone())).to_bytes(), &mut self.out);
            self.flush(FLUSH_AT)?;
        }
        self.flush(0).map(|()| self.account)
    }

    fn send_line(&mut self, side: Side, record: Record, pieces: usize) {
        self.bucket.clear();
        if record.key == NULL {
            let lane = next_turn(&mut self.null_turn, self.reducers);
            self.bucket.extend_from_slice(&self.lanes[lane].bucket);
        } else {
            spell(record.key, &mut self.bucket);
        }
        self.rows[reducer_of(&self.bucket, self.reducers)][side] += 1;
        self.value.clear();
        write_pieces(record, pieces, &mut self.value);
        self.framing.write(&self.bucket, self.tag(side), &self.value, &mut self.out);
    }

    /// A key goes to the reducer that its line of text would go to.
    fn add_to_run(&mut self, side: Side, record: Record) -> Result<()> {
        self.bucket.clear();
        spell(record.key, &mut self.bucket);
        let reducer = reducer_of(&self.bucket, self.reducers);
        self.rows[reducer][side] += 1;
        self.run.push(2 * reducer as u32 + u32::from(side != self.held), record);
        if self.run.is_full() { self.send_run() } else { Ok(()) }
    }

    fn send_run(&mut self) -> Result<()> {
        let mut run = std::mem::take(&mut self.run);
        run.drain(self.routing.sorted_blocks.unwrap_or(0), |group, block| {
            let (first, is_streamed) = (block.records().next().expect("no block is empty"), group % 2 == 1);
            let bucket = sorted_bucket(first.key, is_streamed, group as usize / 2, self.reducers);
            pack(&block.bytes, &mut self.value);
            self.framing.write(
                &bucket,
                if is_streamed { STREAMED } else { HELD },
                &self.value,
                &mut self.out,
            );
            self.flush(FLUSH_AT)
        })?;
        self.run = run;
        Ok(())
    }

    #[inline]
    fn route(&mut self, side: Side, record: Record) {
        let reducers = self.reducers;
        let first_lane = |class| reducers * LANES.iter().take_while(|&&other| other != class).count();
        if record.key == NULL {
            let lane = next_turn(&mut self.null_turn, reducers);
            return self.add(lane, side, record);
        }
        let hash = stable_hash(record.key);
        let Some(index) = self.routing.hot_key(hash) else {
            let bucket = hash % (reducers * self.routing.buckets_per_reducer) as u64;
            return self.add(first_lane(Class::Hashed) + bucket as usize, side, record);
        };
        let hot = self.routing.hot_keys[index];
        let spread = hot.reducers.min(reducers);
        let lane =
            |share: usize| first_lane(Class::Hot(hot.side)) + (hash as usize % reducers + share) % reducers;
        if side == hot.side {
            let share = next_turn(&mut self.hot_turns[index], spread);
            self.add(lane(share), side, record);
        } else {
            // The key was seen on the hot side, so this row has a partner. Reducers do not count its copies.
            self.account.tables[side].matched += 1;
            (0..spread).for_each(|share| self.add(lane(share), side, record));
        }
    }

    #[inline]
    fn add(&mut self, lane: usize, side: Side, record: Record) {
        if self.lanes[lane].records[side].len() + record.size() > self.block_size {
            self.send_block(lane, side);
        }
        record.write_to(&mut self.lanes[lane].records[side]);
        self.rows[lane % self.reducers][side] += 1;
    }

    fn send_block(&mut self, lane: usize, side: Side) {
        let tag = self.tag(side);
        let Lane { bucket, records } = &mut self.lanes[lane];
        if !records[side].is_empty() {
            pack(&records[side], &mut self.value);
            self.framing.write(bucket, tag, &self.value, &mut self.out);
            records[side].clear();
            records[side].shrink_to(self.block_size + SPAN);
        }
    }

    fn tag(&self, side: Side) -> &'static [u8] {
        if side == self.held { HELD } else { STREAMED }
    }

    #[inline]
    fn flush(&mut self, at_least: usize) -> Result<()> {
        if self.out.len() >= at_least {
            self.sink.write(&self.out)?;
            self.out.clear();
        }
        Ok(())
    }
}

fn next_turn(turn: &mut usize, players: usize) -> usize {
    *turn = (*turn + 1) % players;
    *turn
}
