//! What became of the rows of each table and each join. The planner's `Lines` say which each is.

use std::collections::BTreeMap;

use mrjoin_core::account::{Account, Tally};
use mrjoin_core::side::Side;
use mrjoin_expr::Nulled;
use mrjoin_formats::Counts;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Figures {
    /// By their lines.
    pub tables: BTreeMap<usize, TableFigures>,
    pub joins: BTreeMap<usize, Account>,
    /// By their numbers.
    pub operators: BTreeMap<usize, OperatorFigures>,
    pub nulled: Vec<Nulled>,
    /// For the line and side of a join, how many of its rows were copies for further tasks.
    pub copies: Vec<(usize, Side, u64)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TableFigures {
    pub counts: Counts,
    /// Rows that a condition dropped.
    pub filtered: u64,
    /// Rows whose key a join's other side lacks.
    pub pruned: u64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct OperatorFigures {
    pub rows: u64,
    /// From its start to its last row, and so with the work that went on meanwhile above and below it.
    pub seconds: f64,
}

impl Figures {
    /// Those of another task.
    pub fn add(&mut self, other: Figures) {
        for (line, table) in other.tables {
            self.tables.entry(line).or_default().add(table);
        }
        for (line, join) in other.joins {
            let own = self.joins.entry(line).or_default();
            own.uncounted.left |= join.uncounted.left;
            own.uncounted.right |= join.uncounted.right;
            own.add(join);
        }
        for (number, OperatorFigures { rows, seconds }) in other.operators {
            let own = self.operators.entry(number).or_default();
            *own = OperatorFigures { rows: own.rows + rows, seconds: own.seconds.max(seconds) };
        }
        self.copies.extend(other.copies);
        other.nulled.into_iter().for_each(|nulled| nulled.add_to(&mut self.nulled));
    }
}

impl TableFigures {
    pub fn add(&mut self, other: TableFigures) {
        self.counts.add(other.counts);
        self.filtered += other.filtered;
        self.pruned += other.pruned;
    }

    /// Each under the name that reports give it.
    pub fn named(&self) -> [(&'static str, u64); 9] {
        let Tally { read, blank, bad, padded, .. } = self.counts.tally;
        [
            ("read", read),
            ("skipped_blank", blank),
            ("skipped_bad", bad),
            ("padded", padded),
            ("cut", self.counts.cut),
            ("filtered", self.filtered),
            ("without_partner", self.pruned),
            ("not_read", self.counts.skipped),
            ("bad_values", self.counts.bad_values),
        ]
    }
}
