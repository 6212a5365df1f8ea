//! The reducer's end of the shuffle: checks what arrives, and feeds it to the join core bucket by bucket.

use std::io::BufRead;

use super::address::{Class, HELD, STREAMED, unspell};
use super::control::{Control, ShufflePlan};
use super::ledger::{Ledger, Manifest};
use super::sorted::{KeyByKey, Merge};
use super::wire::{Frame, Framing, malformed, read_pieces, unpack};
use crate::account::Account;
use crate::append::Appender;
use crate::error::{Error, Result, bail, error};
use crate::join::key::readable;
use crate::join::{Block, Budget, Joiner, Sink, Worker, push_piece};
use crate::plan::{Counting, Plan, Scan, Schema};
use crate::rows::{Format, LineBreaks, Scanner, Writing};
use crate::side::{Side, Sides};

pub struct Receiver<R> {
    frames: Frames<R>,
    manifest: Manifest,
    pub plan: Plan,
}

impl<R: BufRead> Receiver<R> {
    /// Reads the control records, which give the plan.
    pub fn open(framing: Framing, input: R) -> Result<Receiver<R>> {
        let mut frames =
            Frames { framing, input, frame: Frame::default(), previous: Vec::new(), number: 0, class: None };
        let mut ledger = Ledger::default();
        while frames.advance()? == Some(Class::Control) {
            ledger.enter(Control::parse(&frames.frame.value).map_err(|error| frames.locate(error))?)?;
        }
        // Without a sort, a mapper's end record comes after its rows. That is the
        // better explanation, if it holds.
        let manifest = ledger.close().or_else(|error| {
            while frames.class.is_some() {
                frames.advance()?;
            }
            Err(error)
        })?;
        let Manifest { shuffle_plan: ShufflePlan { spec, held, .. }, tables, .. } = &manifest;
        let format = tables
            .left
            .as_ref()
            .map_or_else(|| spec.output_format(spec.tables.left.format_of("")), |left| left.format);
        // No mapper reads a table without files.
        let given = Sides::new(|side| Schema::given(&spec.tables[side], spec.tables[side].format_of("")));
        let seen = |side: Side| Some(&tables[side].as_ref()?.file_schema.as_ref()?.schema);
        let scans = Sides::try_new(|side| {
            seen(side).or(given[side].as_ref()).map(|schema| Scan::bind(spec, side, schema)).transpose()
        })?;
        let writing = Writing { format, line_breaks: LineBreaks::Forbidden };
        let plan = Plan::new(spec, scans, *held, Counting::BothSides, writing)?;
        Ok(Receiver { frames, manifest, plan })
    }

    pub fn shuffle_plan(&self) -> &ShufflePlan {
        &self.manifest.shuffle_plan
    }

    pub fn join(self, budget: Budget, sink: &dyn Sink) -> Result<Account> {
        let Receiver { mut frames, manifest, plan } = self;
        let mut joiner = Joiner::new(&plan, budget);
        let mut workers = [Worker::new(&plan, sink)];
        let mut decoder = Decoder {
            plan: &plan,
            manifest: &manifest,
            rows: Sides::default(),
            key: Vec::new(),
            body: Vec::new(),
            block: Block::default(),
        };
        let mut bucket = Vec::new();
        sink.write(&plan.layout.header)?;
        while let Some(class) = frames.class {
            if class == Class::Sorted {
                merge_sorted(&mut frames, &mut decoder, KeyByKey::new(&mut joiner, &mut workers))?;
                continue;
            }
            bucket.clear();
            bucket.extend_from_slice(frames.bucket());
            // Mappers have counted the rows that they copied.
            let copied = if let Class::Hot(side) = class {
                Some((side.other(), workers[0].account().tables[side.other()].clone()))
            } else {
                None
            };
            while frames.is_at(&bucket, HELD) {
                joiner.build(decoder.decode(&frames, plan.held)?)?;
                frames.advance()?;
            }
            joiner.seal(1)?;
            while frames.is_at(&bucket, STREAMED) {
                joiner.probe(decoder.decode(&frames, plan.streamed())?, &mut workers[0])?;
                frames.advance()?;
            }
            joiner.finish(&mut workers)?;
            if let Some((side, tally)) = copied {
                workers[0].account().tables[side] = tally;
            }
        }
        if let Some(side) = Side::BOTH.into_iter().find(|&side| decoder.rows[side] != manifest.rows[side]) {
            bail!(
                Shuffle,
                "the mappers sent {} {side} rows but {} arrived; \
                 nothing but plain sort may stand between mapper and reducer",
                manifest.rows[side],
                decoder.rows[side]
            );
        }
        let [worker] = workers;
        worker.close()
    }
}

fn merge_sorted(frames: &mut Frames<impl BufRead>, decoder: &mut Decoder, mut keys: KeyByKey) -> Result<()> {
    let mut merge = Merge::default();
    while frames.class == Some(Class::Sorted) {
        let is_streamed = frames.frame.address.ends_with(STREAMED);
        let side = if is_streamed { decoder.plan.streamed() } else { decoder.plan.held };
        merge.push(decoder.decode(frames, side)?.clone(), is_streamed, &mut keys)?;
        frames.advance()?;
    }
    merge.finish(keys)
}

/// The input, checked for order.
struct Frames<R> {
    framing: Framing,
    input: R,
    frame: Frame,
    /// The address before `frame`'s.
    previous: Vec<u8>,
    number: u64,
    /// `None` at the end.
    class: Option<Class>,
}

impl<R: BufRead> Frames<R> {
    fn advance(&mut self) -> Result<Option<Class>> {
        std::mem::swap(&mut self.previous, &mut self.frame.address);
        self.number += 1;
        self.class = None;
        if self.framing.read(&mut self.input, &mut self.frame).map_err(|error| self.locate(error))? {
            let is_tagged = self.frame.address.ends_with(HELD) || self.frame.address.ends_with(STREAMED);
            let class = is_tagged.then(|| Class::of(self.bucket())).flatten();
            self.class = Some(class.ok_or_else(|| self.locate(malformed()))?);
            if self.frame.address < self.previous {
                return Err(self.locate(error!(
                    Shuffle,
                    "the input is not sorted; put plain sort between mapper and reducer"
                )));
            }
        }
        Ok(self.class)
    }

    fn bucket(&self) -> &[u8] {
        &self.frame.address[..self.frame.address.len() - HELD.len()]
    }

    fn is_at(&self, bucket: &[u8], tag: &[u8]) -> bool {
        self.class.is_some() && self.bucket() == bucket && self.frame.address.ends_with(tag)
    }

    fn locate(&self, error: Error) -> Error {
        let unit = if self.framing == Framing::Text { "line" } else { "record" };
        error.at(format_args!("standard input: {unit} {}", self.number))
    }
}

/// Turns frames into blocks, and counts their rows.
struct Decoder<'a> {
    plan: &'a Plan,
    manifest: &'a Manifest,
    rows: Sides<u64>,
    key: Vec<u8>,
    body: Vec<u8>,
    block: Block,
}

impl Decoder<'_> {
    fn decode(&mut self, frames: &Frames<impl BufRead>, side: Side) -> Result<&Block> {
        let pieces = self.plan.layout.pieces[side];
        let seen = self.manifest.tables[side].as_ref().filter(|seen| seen.file_schema.is_some());
        let Some((seen, rows)) = seen.zip(self.read(frames, pieces)) else {
            return Err(frames.locate(malformed()));
        };
        self.rows[side] += rows;
        if seen.format != self.plan.layout.writing.format {
            self.block = self.rewritten(seen.format, side)?;
        }
        Ok(&self.block)
    }

    fn read(&mut self, frames: &Frames<impl BufRead>, pieces: usize) -> Option<u64> {
        self.key.clear();
        match (frames.framing, frames.class?) {
            (Framing::Packed, Class::Null | Class::Hot(_) | Class::Hashed | Class::Sorted) => {
                return unpack(&frames.frame.value, pieces, &mut self.block);
            }
            (Framing::Text, Class::Key) => unspell(frames.bucket(), &mut self.key)?,
            (Framing::Text, Class::Null) => {}
            _ => return None,
        }
        self.block.bytes.clear();
        self.body.clear();
        read_pieces(&frames.frame.value, pieces, &mut self.body)?;
        self.block.push(&self.key, &self.body);
        Some(1)
    }

    /// The block with its pieces in the output's format, which its mapper did not know.
    fn rewritten(&self, format: Format, side: Side) -> Result<Block> {
        let (mut rewritten, count) = (Block::default(), self.plan.layout.pieces[side]);
        let (mut scanner, mut piece, mut body) = (Scanner::default(), Vec::new(), Vec::new());
        for record in self.block.records() {
            let place = || format!("the {side} row with key {}", readable(record.key, self.plan.key_parts));
            body.clear();
            for (index, text) in record.pieces(count).enumerate() {
                let line = [text, b"\n"].concat();
                let mut rows = scanner.scan(&line, format, LineBreaks::Forbidden);
                let row = rows.next_row()?.ok_or_else(malformed)?;
                piece.clear();
                self.plan
                    .layout
                    .writing
                    .write_columns(row.run(), format, false, &mut piece)
                    .map_err(|error| error.at(place()))?;
                push_piece(&piece, index + 1 == count, &mut Appender::new(&mut body));
            }
            rewritten.push(record.key, &body);
        }
        Ok(rewritten)
    }
}
