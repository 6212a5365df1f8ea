//! Runs a query of two tables in the loop that flags run.

use mrjoin_core::account::Tally;
use mrjoin_core::error::Result;
use mrjoin_core::hash_join;
use mrjoin_core::input::TableReader;
use mrjoin_core::join::{Budget, Sink};
use mrjoin_core::plan::{Counting, Plan, Scan};
use mrjoin_core::rows::{LineBreaks, Writing};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::Spec;

use super::account::QueryAccount;
use super::key_source::TextTable;

pub struct Direct {
    pub spec: Spec,
    pub writing: Writing,
    pub held: Side,
    pub tables: Sides<TextTable>,
}

impl Direct {
    /// `account` is the planned one, with its two tables and one join.
    pub fn run(
        &self,
        mut account: QueryAccount,
        budget: Budget,
        threads: usize,
        sink: &dyn Sink,
    ) -> Result<QueryAccount> {
        let [.., left, right] = &mut account.tables[..] else { unreachable!("it has two tables") };
        let join = account.joins.last_mut().expect("it has a join");
        let tables = &self.tables;
        let open = |side: Side| {
            let parts = tables[side].files.iter().map(|file| {
                let mut part = file.part(LineBreaks::Quoted);
                part.origin.partitions.clear();
                part
            });
            TableReader::open(parts.collect(), tables[side].def.clone())
        };
        let scan = |side| {
            Scan::bind(&self.spec, side, &tables[side].schema)
                .map(|scan| Some(Scan { has_one_null: true, ..scan }))
        };
        let plan =
            Plan::new(&self.spec, Sides::try_new(scan)?, self.held, Counting::BothSides, self.writing)?;
        join.account = hash_join::execute(&plan, Sides::try_new(open)?, budget, threads, sink)?;
        for (table, side) in [left, right].into_iter().zip(Side::BOTH) {
            let joined = &mut join.account.tables[side];
            let [blank, bad, padded] =
                [&mut joined.blank, &mut joined.bad, &mut joined.padded].map(std::mem::take);
            table.tally = Tally { read: joined.read, blank, bad, padded, ..Tally::default() };
            joined.read -= blank + bad;
        }
        Ok(QueryAccount { written: join.account.written, ..account })
    }
}
