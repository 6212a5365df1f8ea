//! The flags that define a join, shared by every executable that takes them.

use super::columns::{merge_neighbours, parse_on, parse_select, parsing_bytes};
use super::table::FormatFlags;
use super::{BadRows, Column, Ignore, JoinType, Selected, Spec};
use crate::error::{Result, bail};
use crate::rows::Delimiter;
use crate::side::{Side, Sides};
use crate::text::Text;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Join")]
pub struct JoinFlags {
    /// A file, folder or glob of the left table; repeatable
    #[arg(long, value_name = "PATH")]
    left: Vec<String>,

    /// A file, folder or glob of the right table; repeatable
    #[arg(long, value_name = "PATH")]
    right: Vec<String>,

    /// Key columns, counted from 1 or named: K for both tables, L=R, or 1,2=3,4 [default: 1]
    #[arg(long, value_name = "KEY", value_parser = parsing_bytes(parse_on))]
    on: Option<Sides<Vec<Column>>>,

    /// The kind of join
    #[arg(long, value_name = "KIND", default_value = "inner")]
    how: JoinType,

    /// Output columns, such as 'key,left.*,right.3-5,right.7-,name as airline' [default: the left row, then
    /// the right row without its key]
    #[arg(long, value_name = "COLUMNS", value_parser = parsing_bytes(parse_select))]
    // The full path tells clap that this is one value, and not a repeatable flag.
    select: Option<::std::vec::Vec<Selected>>,

    /// Stands in each column of a missing partner [default: empty; \N in Ctrl-A output]
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true, value_parser = text())]
    fill: Option<Text>,

    /// A key value that matches nothing, besides empty and \N; repeatable
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true, value_parser = text())]
    null: Vec<Text>,

    /// Compare keys without regard to letter case, outer spaces, or zeros (007 = 7 = 7.0)
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    ignore: Vec<Ignore>,

    /// Fail if this table repeats a key
    #[arg(long, value_name = "SIDE")]
    unique: Option<Side>,

    /// What to do with a row that has the wrong number of columns; pad fills short rows only
    #[arg(long, value_name = "ACTION", default_value = "fail")]
    bad_rows: BadRows,

    /// Take the files as they are, even where they look misread
    #[arg(long)]
    as_is: bool,

    /// Budget for held rows, such as 512m or 4g [default: from the machine or container]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,

    /// The output's delimiter [default: by the output's suffix, else the left table's]
    #[arg(long, value_name = "D")]
    output_delimiter: Option<Delimiter>,

    /// Leave the header out of the output
    #[arg(long)]
    no_output_header: bool,

    /// What people look for among the flags, and only a query has.
    #[arg(long = "where", aliases = ["filter", "limit", "order-by", "group-by"], hide = true, num_args = 0.., default_missing_value = "")]
    clauses: Vec<String>,

    #[command(flatten)]
    format: FormatFlags,
}

fn text() -> impl clap::builder::TypedValueParser<Value = Text> {
    parsing_bytes(|bytes| Ok(bytes.into()))
}

impl JoinFlags {
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.left.iter().chain(&self.right)
    }

    pub fn into_spec(self) -> Result<Spec> {
        if !self.clauses.is_empty() {
            bail!(
                Usage,
                "flags only join. To filter, group, sort or limit, say so in SQL: mrjoin run -e \"select * from 'a.csv' a \
                 join 'b.csv' b on a.id = b.id where b.year = 2026 limit 10\""
            );
        }
        let mut tables = self.format.0;
        (tables.left.paths, tables.right.paths) = (self.left, self.right);
        let key_is_default = self.on.is_none();
        let on = self.on.unwrap_or_else(|| Sides::new(|_| vec![Column::Number(1)]));
        (tables.left.key, tables.right.key) = (on.left, on.right);
        for table in [&mut tables.left, &mut tables.right] {
            table.named = table.key.iter().filter_map(Column::name).cloned().collect();
        }
        let select = merge_neighbours(self.select.unwrap_or_default());
        let mut bare = Vec::new();
        for item in &select {
            match item.source() {
                Selected::Qualified(Side::Right, _) | Selected::Onward { side: Side::Right, .. }
                    if !self.how.pairs() =>
                {
                    bail!(
                        Usage,
                        "--how {} gives left rows only, so --select cannot take right columns",
                        self.how
                    )
                }
                Selected::Qualified(side, columns) => {
                    tables[*side].named.extend(columns.iter().filter_map(Column::name).cloned())
                }
                Selected::Bare(name) if **name == *b"key" => {}
                Selected::Bare(name) => bare.push(name.clone()),
                Selected::Onward { .. } | Selected::Renamed { .. } => {}
            }
        }
        if !self.how.pairs() {
            tables.left.named.extend(bare);
        } else if !tables.left.has_names() && !tables.right.has_names() {
            (tables.left.maybe_named, tables.right.maybe_named) = (bare.clone(), bare);
        }
        Ok(Spec {
            how: self.how,
            tables,
            select,
            fill: self.fill,
            nulls: self.null,
            ignore: self.ignore,
            unique: self.unique,
            bad_rows: self.bad_rows,
            memory: self.memory,
            output_delimiter: self.output_delimiter,
            output_header: !self.no_output_header,
            key_is_default,
            as_is: self.as_is,
        })
    }
}

/// A size such as `512m`. Units are binary, as in Hadoop and the JVM.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|&known| known == unit.trim_end_matches("ib").trim_end_matches('b'));
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number > 0.0 => Ok((number * 1024f64.powi(power as i32)) as u64),
        _ => Err("expected a size such as 512m or 4g"),
    }
}
