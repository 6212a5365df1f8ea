//! What became of the rows of each table and each join.

use std::fmt;
use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::DataType;
use mrjoin_core::account::{Account, Tally};
use mrjoin_core::files::{DataFile, Location};
use mrjoin_core::frequent::Frequent;
use mrjoin_core::parallel::lock;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::JoinType;
use mrjoin_core::text::list;
use serde::{Deserialize, Serialize};

use super::codec::readable;
use super::key_source::{KeySource, TextTable};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TableAccount {
    pub name: String,
    /// Those in the partitions that it needs.
    #[serde(skip)]
    pub files: Vec<DataFile>,
    /// The file or folder that holds all of it, if there is one.
    #[serde(skip)]
    pub root: Option<Location>,
    #[serde(skip)]
    pub text: Option<TextTable>,
    pub tally: Tally,
    /// Rows that had further columns than were declared.
    pub cut: u64,
    /// Rows that a condition dropped.
    pub filtered: u64,
    /// Rows whose key a join's other side lacks.
    pub pruned: u64,
    /// Rows of Parquet or ORC that were not read, on the word of the file's statistics.
    pub skipped: u64,
    pub repeated_headers: u64,
    pub byte_order_marks: u64,
}

impl TableAccount {
    pub fn add(&mut self, other: &TableAccount) {
        self.tally.add(other.tally.clone());
        self.cut += other.cut;
        self.filtered += other.filtered;
        self.pruned += other.pruned;
        self.skipped += other.skipped;
        self.repeated_headers += other.repeated_headers;
        self.byte_order_marks += other.byte_order_marks;
    }

    pub fn figures(&self) -> [(&'static str, u64); 8] {
        let Tally { read, blank, bad, padded, .. } = self.tally;
        let Self { cut, filtered, pruned, skipped, .. } = *self;
        [
            ("read", read),
            ("skipped_blank", blank),
            ("skipped_bad", bad),
            ("padded", padded),
            ("cut", cut),
            ("filtered", filtered),
            ("without_partner", pruned),
            ("not_read", skipped),
        ]
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct JoinAccount {
    /// The tables on each side.
    pub names: Sides<String>,
    pub how: JoinType,
    pub account: Account,
    /// Whether a side is all the rows of one table.
    pub is_whole: Sides<bool>,
    /// Where the keys come from, if they are columns of two undeclared tables.
    #[serde(skip)]
    pub sources: Option<Sides<KeySource>>,
    /// Unmatched keys as the join has them. [`Ledger::account`] spells them out.
    #[serde(skip)]
    pub(crate) unmatched: Sides<Frequent>,
    #[serde(skip)]
    pub(crate) key_types: Vec<DataType>,
}

impl JoinAccount {
    /// How many more of a side's unmatched keys are worth counting. Beside a filtered table most rows have no partner.
    pub(crate) fn keys_wanted(&self, side: Side) -> usize {
        match self.is_whole[side.other()] {
            true => usize::MAX,
            false => 1000u64.saturating_sub(self.account.tables[side].unmatched) as usize,
        }
    }

    pub fn title(&self) -> String {
        format!("{} join of {} with {}", self.how, self.names.left, self.names.right)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct QueryAccount {
    pub tables: Vec<TableAccount>,
    pub joins: Vec<JoinAccount>,
    pub written: u64,
    /// For each key filter, the side of a join whose unmatched rows it drops, if it is right below one.
    pub(crate) sieved: Vec<Option<(usize, Side)>>,
    /// About how many stored bytes have been read.
    #[serde(skip)]
    pub progress: u64,
}

impl QueryAccount {
    pub(crate) fn prune(&mut self, table: usize, filter: usize, rows: u64) {
        self.tables[table].pruned += rows;
        if let Some((join, side)) = self.sieved[filter] {
            self.joins[join].account.tables[side].add(Tally {
                read: rows,
                unmatched: rows,
                ..Tally::default()
            });
        }
    }

    /// The same lines, with nothing counted.
    pub(crate) fn blank(&self) -> QueryAccount {
        let table =
            |table: &TableAccount| TableAccount { name: table.name.clone(), ..TableAccount::default() };
        let join = |join: &JoinAccount| JoinAccount { account: Account::default(), ..join.clone() };
        let (tables, joins) =
            (self.tables.iter().map(table).collect(), self.joins.iter().map(join).collect());
        QueryAccount { tables, joins, sieved: self.sieved.clone(), ..QueryAccount::default() }
    }
}

impl fmt::Display for QueryAccount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut lines = Vec::new();
        for table in &self.tables {
            let notable = table.figures().into_iter().filter(|&(name, rows)| rows > 0 || name == "read");
            let figures = list(notable.map(|(name, rows)| format!("{rows} {}", name.replace('_', "-"))));
            lines.push(format!("table {}: {figures}", table.name));
        }
        for join in &self.joins {
            let sides = Side::BOTH.map(|side| format!("{side} {}", join.account.describe(side)));
            lines.push(format!("{}: {}", join.title(), sides.join("; ")));
        }
        f.write_str(&lines.join("\n"))
    }
}

/// The account while operators add to it. Each knows the number of its own line.
#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<QueryAccount>>);

impl Ledger {
    pub fn new(account: QueryAccount) -> Ledger {
        Ledger(Arc::new(Mutex::new(account)))
    }

    pub fn account(&self) -> QueryAccount {
        let mut account = lock(&self.0).clone();
        for join in &mut account.joins {
            let unmatched = std::mem::take(&mut join.unmatched);
            for side in Side::BOTH.into_iter().filter(|&side| unmatched[side].total() > 0) {
                join.account.tables[side].unmatched_keys =
                    unmatched[side].abridged(|key| readable(key, &join.key_types));
            }
        }
        account
    }

    pub fn add_key_filter(&self) -> usize {
        self.with(|account| {
            account.sieved.push(None);
            account.sieved.len() - 1
        })
    }

    pub fn add_table(&self, table: TableAccount) -> usize {
        self.with(|account| {
            account.tables.push(table);
            account.tables.len() - 1
        })
    }

    pub fn add_join(&self, join: JoinAccount) -> usize {
        self.with(|account| {
            account.joins.push(join);
            account.joins.len() - 1
        })
    }

    pub fn with<T>(&self, change: impl FnOnce(&mut QueryAccount) -> T) -> T {
        change(&mut lock(&self.0))
    }
}
