//! What tasks say they did. It is committed with their output, so each task counts once, and needs no counters.

use std::collections::HashSet;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::side::Side;
use serde::{Deserialize, Serialize};

use super::Finished;
use crate::exec::account::QueryAccount;

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    /// The task's own, and those that mappers sent through it.
    pub(super) accounts: Vec<TaskAccount>,
    pub files: Vec<Written>,
    /// What its rows take as records, if it wrote blocks.
    pub(super) bytes: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct TaskAccount {
    /// The share of the input that it read, if it is a mapper.
    pub share: Option<u64>,
    pub account: QueryAccount,
    /// Rows into the shuffle and out of it.
    pub sent: u64,
    pub received: u64,
    /// For each branch, how many of those sent were further copies.
    pub copies: Vec<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Written {
    /// Below the job's folder.
    pub path: String,
    pub bytes: u64,
    /// The name of its partition, if it is in one.
    pub partition: String,
    pub(super) content: Content,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Content {
    Part,
    Blocks {
        rows: u64,
    },
    /// The values of this part of a key.
    Keys(usize),
}

/// The lines of the account that several tasks count alike.
#[derive(Default)]
pub struct Repeats {
    pub tables: Vec<usize>,
    pub sides: Vec<(usize, Side)>,
    /// Sides of joins whose rows have met only some of the other's in any one task.
    pub unsure: Vec<(usize, Side)>,
    /// Those of them that a branch copies.
    pub copied: Vec<(usize, usize, Side)>,
}

impl Repeats {
    /// Checks that a job's rows add up, and adds them to `total`. Returns how many it wrote.
    pub fn add_up(&self, finished: &Finished, total: &mut QueryAccount) -> Result<u64> {
        let tasks: Vec<_> = finished.reports.iter().flat_map(|report| &report.accounts).collect();
        let shares: Vec<_> = tasks.iter().filter_map(|task| task.share).collect();
        let sum = |figure: &dyn Fn(&TaskAccount) -> u64| tasks.iter().map(|task| figure(task)).sum::<u64>();
        let (sent, received) = (sum(&|task| task.sent), sum(&|task| task.received));
        if shares.len() != finished.mappers || HashSet::<_>::from_iter(&shares).len() != shares.len() {
            bail!(
                Shuffle,
                "the input had {} shares, and the mappers did not read each once",
                finished.mappers
            );
        } else if sent != received {
            bail!(Shuffle, "the mappers sent {sent} rows, and the reducers got {received}");
        }
        for TaskAccount { account, .. } in &tasks {
            for (line, (sum, table)) in total.tables.iter_mut().zip(&account.tables).enumerate() {
                if !self.tables.contains(&line) || sum.tally.read + sum.skipped == 0 {
                    sum.add(table);
                }
            }
            for (line, (sum, join)) in total.joins.iter_mut().zip(&account.joins).enumerate() {
                for side in Side::BOTH {
                    if !self.sides.contains(&(line, side)) || sum.account.tables[side].read == 0 {
                        sum.account.tables[side].add(join.account.tables[side].clone());
                    }
                }
            }
        }
        for &(branch, line, side) in &self.copied {
            let read = &mut total.joins[line].account.tables[side].read;
            *read = read.saturating_sub(sum(&|task| task.copies.get(branch).copied().unwrap_or(0)));
        }
        for &(line, side) in self.unsure.iter().filter(|_| tasks.len() > 1) {
            let account = &mut total.joins[line].account;
            // That no row matched is still sure, and the checks of keys need to know it.
            let tally = &mut account.tables[side];
            tally.matched = tally.matched.min(tally.read);
            (tally.unmatched, tally.unmatched_keys) = (tally.read - tally.matched, Default::default());
            account.uncounted[side] = true;
        }
        Ok(sum(&|task| task.account.written))
    }
}
