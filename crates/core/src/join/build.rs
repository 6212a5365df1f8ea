//! The build side of a join: a hash table while it fits, and partitions on disk after that.
//!
//! Insert every block and `seal`. If there is a `table`, probe it. If not, `defer` the probe side too, and join
//! each partition that `next_partition` gives.

use super::spill::{Blocks, Partition, Scatter, Spill};
use super::table::Table;
use super::{Block, Record};
use crate::error::Result;

pub struct Build {
    table: Table,
    /// Once set, it has all the records and the table none.
    spill: Option<Spill>,
    /// How many times the records at hand were partitioned.
    level: u64,
    pending: Vec<Partition>,
    scatter: Scatter,
    block: Block,
}

impl Build {
    pub fn new(budget: u64) -> Build {
        let (scatter, block) = Default::default();
        Build { table: Table::new(budget), spill: None, level: 0, pending: Vec::new(), scatter, block }
    }

    #[inline]
    pub fn table(&self) -> Option<&Table> {
        self.spill.is_none().then_some(&self.table)
    }

    pub fn table_mut(&mut self) -> &mut Table {
        &mut self.table
    }

    pub fn insert<'a>(&mut self, mut records: impl Iterator<Item = Record<'a>>) -> Result<()> {
        if let Some(spill) = &self.spill {
            return spill.write(records, &mut self.scatter);
        }
        let Some(excess) = records.find(|&record| !self.table.insert(record)) else {
            return Ok(());
        };
        log::debug!("the rows at hand do not fit the budget; partitioning them to disk");
        let spill =
            Spill::new(self.level + 1, self.table.records().map(|record| record.key).chain([excess.key]));
        spill.write(self.table.records(), &mut self.scatter)?;
        spill.write([excess].into_iter().chain(records), &mut self.scatter)?;
        self.spill = Some(spill);
        self.table.clear();
        Ok(())
    }

    pub fn seal(&mut self, threads: usize) -> Result<()> {
        self.table.index(threads);
        self.spill.as_mut().map_or(Ok(()), Spill::end_held_side)
    }

    /// Keeps probe records for the partition that their partners are in.
    pub fn defer(&self, block: &Block, scatter: &mut Scatter) -> Result<()> {
        self.spill.as_ref().expect("only a spilled side defers").write(block.records(), scatter)
    }

    /// The next partition to probe. Its build side is in the table, unless it is one key: see `load_slice`.
    /// After the last, this is empty and ready for another join.
    pub fn next_partition(&mut self, threads: usize) -> Result<Option<Partition>> {
        loop {
            if let Some(spill) = self.spill.take() {
                self.pending.extend(spill.finish()?);
            }
            self.table.clear();
            let partition = match self.pending.pop() {
                Some(partition) if !partition.is_one_key => partition,
                other => {
                    self.level = 0;
                    return Ok(other);
                }
            };
            self.level = partition.level;
            let (mut block, mut blocks) = (std::mem::take(&mut self.block), partition.build_side());
            while blocks.next_block(&mut block)? {
                self.insert(block.records())?;
            }
            self.seal(threads)?;
            let mut blocks = partition.probe_side();
            while let Some(spill) = &self.spill
                && blocks.next_block(&mut block)?
            {
                spill.write(block.records(), &mut self.scatter)?;
            }
            self.block = block;
            if self.spill.is_none() {
                return Ok(Some(partition));
            }
        }
    }

    /// Fills the table with the next of one key's records: as many as fit, and at most one block more.
    pub fn load_slice(&mut self, blocks: &mut Blocks) -> Result<()> {
        self.table.clear();
        while blocks.next_block(&mut self.block)? {
            self.block.records().for_each(|record| self.table.push(record));
            if self.table.is_full() {
                break;
            }
        }
        self.table.index(1);
        Ok(())
    }
}
