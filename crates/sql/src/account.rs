//! What became of the rows of each table and each join.

use std::fmt;

use mrjoin_core::account::{Account, Tally};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::text::{count, list};
use mrjoin_engine::{Figures, TableFigures};
use mrjoin_expr::Nulled;
use mrjoin_planner::{JoinLine, KeyOrigin, Lines};

use crate::key_source::KeySource;

#[derive(Default)]
pub struct QueryAccount {
    pub tables: Vec<TableAccount>,
    pub joins: Vec<JoinAccount>,
    /// The values that could not be computed, and became NULL.
    pub nulled: Vec<Nulled>,
    pub written: u64,
}

pub struct TableAccount {
    pub name: String,
    /// How many it has in the partitions that the query needs.
    pub files: usize,
    pub figures: TableFigures,
}

pub struct JoinAccount {
    pub line: JoinLine,
    pub account: Account,
    pub sources: Option<Sides<KeySource>>,
}

impl QueryAccount {
    pub(crate) fn new(lines: &Lines, mut figures: Figures, written: u64) -> QueryAccount {
        for &(line, side, copies) in &figures.copies {
            let join = figures.joins.entry(line).or_default();
            let read = join.tables[side].read.saturating_sub(copies);
            (join.uncounted[side], join.tables[side]) = (true, Tally { read, ..Tally::default() });
        }
        let tables = lines.tables.iter().enumerate().map(|(number, line)| TableAccount {
            name: line.table.name.clone(),
            files: line.splits.len(),
            figures: figures.tables.remove(&number).unwrap_or_default(),
        });
        let source = |KeyOrigin { line, reading }: &KeyOrigin| KeySource {
            line: lines.tables[*line].clone(),
            reading: reading.clone(),
        };
        let joins = lines.joins.iter().enumerate().map(|(number, line)| JoinAccount {
            line: line.clone(),
            account: figures.joins.remove(&number).unwrap_or_default(),
            sources: line.origins.as_ref().map(|origins| Sides::new(|side| source(&origins[side]))),
        });
        QueryAccount { tables: tables.collect(), joins: joins.collect(), nulled: figures.nulled, written }
    }

    /// A sentence for each place where values became NULL.
    pub fn bad_values(&self) -> Vec<String> {
        let stored = self.tables.iter().filter_map(|TableAccount { name, figures, .. }| {
            let (values, example) =
                (count(figures.counts.bad_values as usize, "value"), figures.counts.bad_value.as_ref()?);
            Some(format!("table {name}: {values} became NULL, such as at {example}"))
        });
        let computed = self.nulled.iter().map(|Nulled { line, values, example }| {
            let place =
                if *line == 0 { "in a view or the target's columns".into() } else { format!("line {line}") };
            format!("{place}: {} became NULL, such as where {example}", count(*values as usize, "value"))
        });
        stored.chain(computed).collect()
    }
}

impl fmt::Display for QueryAccount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut lines = Vec::new();
        for table in &self.tables {
            let notable =
                table.figures.named().into_iter().filter(|&(name, rows)| rows > 0 || name == "read");
            lines.push(format!(
                "table {}: {}",
                table.name,
                list(notable.map(|(name, rows)| format!("{rows} {}", name.replace('_', "-"))))
            ));
        }
        for join in &self.joins {
            let sides = Side::BOTH.map(|side| format!("{side} {}", join.account.describe(side)));
            lines.push(format!("{}: {}", join.line.title(), sides.join("; ")));
        }
        f.write_str(&lines.join("\n"))
    }
}
