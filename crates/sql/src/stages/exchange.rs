//! Both ends of a stage's shuffle. A value is a branch's number and a block, or a mapper's last word to a reducer.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufWriter, Seek, Write};
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use mrjoin_core::error::{Context, Kind, Result, bail, error};
use mrjoin_core::files::STANDARD_OUTPUT;
use mrjoin_core::parallel::lock;
use mrjoin_core::rows::Finish;
use mrjoin_core::shuffle::address::{Class, HELD};
use mrjoin_core::shuffle::wire::{Frame, Framing};
use serde::{Deserialize, Serialize};

use super::report::TaskAccount;
use crate::exec::account::QueryAccount;
use crate::exec::blocks::{BlockFile, Packer, for_each_row, rows_in};
use crate::exec::route::{Route, hashes};
use crate::failure::Ours;
use crate::output::Sink;

/// What all of a mapper's unfinished blocks may take.
const BUFFERED: usize = 64 << 20;
const RECEIPT: u32 = u32::MAX;

/// It comes from the same attempt as the blocks, so a reducer can prove that it has them all.
#[derive(Serialize, Deserialize)]
struct Receipt {
    share: u64,
    /// For each branch.
    rows: Vec<u64>,
    /// Each mapper gives its account to one reducer.
    account: Option<TaskAccount>,
}

pub struct Sender {
    out: Box<dyn Finish>,
    addresses: Vec<Vec<u8>>,
    packers: Vec<Packer>,
    /// For each reducer, the rows of each branch.
    sent: Vec<Vec<u64>>,
    copies: Vec<u64>,
}

impl Sender {
    pub fn new(out: Box<dyn Finish>, reducers: usize, branches: usize) -> Sender {
        Sender {
            out,
            addresses: Class::Hashed.buckets(reducers, 1),
            packers: vec![Packer::default(); reducers],
            sent: vec![vec![0; branches]; reducers],
            copies: vec![0; branches],
        }
    }

    fn send(&mut self, reducer: usize, tag: u32, content: &[u8]) -> Result<()> {
        let mut frame = Vec::new();
        Framing::Packed.write(
            &self.addresses[reducer],
            HELD,
            &[&tag.to_le_bytes(), content].concat(),
            &mut frame,
        );
        self.out.write_all(&frame).context(Kind::Output, STANDARD_OUTPUT)
    }

    fn flush(&mut self, reducer: usize, branch: usize) -> Result<()> {
        let Some(packed) = self.packers[reducer].take() else { return Ok(()) };
        self.sent[reducer][branch] += rows_in(&packed);
        self.send(reducer, branch as u32, &packed)
    }

    /// `task` is the mapper's number.
    pub fn finish(&mut self, task: usize, share: u64, account: QueryAccount) -> Result<()> {
        let (sent, copies) = (self.sent.iter().flatten().sum(), self.copies.clone());
        let mut account = Some(TaskAccount { share: Some(share), account, sent, received: 0, copies });
        for reducer in 0..self.sent.len() {
            let account = account.take_if(|_| reducer == task % self.sent.len());
            let receipt = Receipt { share, rows: self.sent[reducer].clone(), account };
            self.send(reducer, RECEIPT, &serde_json::to_vec(&receipt).expect("receipts serialise"))?;
        }
        self.out.flush().context(Kind::Output, STANDARD_OUTPUT)
    }
}

/// Takes one branch's rows. Branches are sent one after another.
pub struct BranchSink {
    pub sender: Arc<Mutex<Sender>>,
    pub branch: usize,
    pub route: Arc<Route>,
    pub schema: SchemaRef,
}

impl Sink for BranchSink {
    fn write(&self, batch: &RecordBatch) -> Result<()> {
        let Route { keys, scatters_nulls, .. } = &*self.route;
        let parts = keys.iter().map(|key| key.column(batch)).collect::<Result<Vec<_>, _>>().ours()?;
        let hashes = if parts.is_empty() {
            vec![Some(0); batch.num_rows()]
        } else {
            hashes(&parts, !scatters_nulls).ours()?
        };
        let sender = &mut *lock(&self.sender);
        let reducers = sender.packers.len();
        let room = (BUFFERED / reducers).min(256 << 10);
        for_each_row(batch, &self.schema, |index, row| {
            for (copy, reducer) in self.route.reducers_of(hashes[index], row, reducers).enumerate() {
                sender.copies[self.branch] += u64::from(copy > 0);
                if sender.packers[reducer].push(row, room) {
                    sender.flush(reducer, self.branch)?;
                }
            }
            Ok(())
        })
    }

    fn finish(&self) -> Result<()> {
        let sender = &mut *lock(&self.sender);
        (0..sender.packers.len()).try_for_each(|reducer| sender.flush(reducer, self.branch))
    }
}

/// Keeps each branch's blocks in a temporary file, since the plan reads them in an order of its own.
/// With them come the accounts that mappers sent.
pub fn receive(
    mut input: impl BufRead,
    mappers: usize,
    branches: usize,
) -> Result<(Vec<BlockFile>, Vec<TaskAccount>)> {
    const SPOOL: &str = "a temporary file";
    let spools = (0..branches).map(|_| tempfile::tempfile().map(BufWriter::new));
    let mut spools = spools.collect::<Result<Vec<_>, _>>().context(Kind::Output, SPOOL)?;
    let (mut got, mut promised) = (vec![0; branches], vec![0; branches]);
    let (mut frame, mut framed, mut shares, mut accounts) =
        (Frame::default(), Vec::new(), HashSet::new(), Vec::new());
    let foreign = || error!(Shuffle, "a record in the shuffle is not from this stage's mappers");
    while Framing::Packed.read(&mut input, &mut frame)? {
        let (&tag, content) = frame.value.split_first_chunk().ok_or_else(foreign)?;
        if u32::from_le_bytes(tag) == RECEIPT {
            let receipt: Receipt = serde_json::from_slice(content).map_err(|_| foreign())?;
            if !shares.insert(receipt.share) {
                bail!(Shuffle, "two mappers read one share of the input");
            }
            promised.iter_mut().zip(receipt.rows).for_each(|(sum, rows)| *sum += rows);
            accounts.extend(receipt.account);
            continue;
        }
        let branch = u32::from_le_bytes(tag) as usize;
        *got.get_mut(branch).ok_or_else(foreign)? += rows_in(content);
        framed.clear();
        Framing::Packed.write(&[], &[], content, &mut framed);
        spools[branch].write_all(&framed).context(Kind::Output, SPOOL)?;
    }
    if (shares.len(), &got) != (mappers, &promised) {
        bail!(
            Shuffle,
            "{} of {mappers} mappers sent this reducer {promised:?} rows, and it got {got:?}",
            shares.len()
        );
    }
    let file = |(spool, rows): (BufWriter<File>, u64)| {
        let open = move || {
            let mut file = spool.into_inner().map_err(|error| error.into_error())?;
            file.rewind().map(|()| Box::new(file) as _)
        };
        BlockFile {
            name: "the shuffle".into(),
            rows,
            open: Box::new(move || open().context(Kind::Output, SPOOL)),
        }
    };
    Ok((spools.into_iter().zip(got).map(file).collect(), accounts))
}
