//! A join by flags as a query, for tables and outputs that only a query can handle. The core's plan says what the flags mean.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast;
use mrjoin_core::error::Result;
use mrjoin_core::plan::{Counting, Plan, Scan, Schema};
use mrjoin_core::rows::{Delimiter, Format, LineBreaks, Writing};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::{JoinType, Spec};
use mrjoin_core::text::Text;

use crate::catalog::Table;
use crate::semantics::analysis::bits_of;
use crate::syntax::parse_query;
use crate::values::TEXT;
use crate::values::bytes::protect;

/// The query reads the tables `left` and `right`. With it come the names of its columns, if they all have one.
pub fn query(spec: &Spec, tables: &Sides<Arc<Table>>) -> Result<(Box<ast::Query>, Option<Vec<String>>)> {
    let schemas = Sides::new(|side| schema_of(&tables[side]));
    let (scans, format) = (
        Sides::try_new(|side| Scan::bind(spec, side, &schemas[side]).map(Some))?,
        Format::new(Delimiter::COMMA, None),
    );
    let plan = Plan::new(
        spec,
        scans,
        spec.held(),
        Counting::BothSides,
        Writing { format, line_breaks: LineBreaks::Quoted },
    )?;
    let projection = |side: Side| &plan.scans[side].as_ref().expect("it has a schema").projection;
    let is_text = |side: Side, column: usize| tables[side].columns[column].data_type == Ok(TEXT);
    // Beside text, a value is its text, as the flags compare keys by their bytes.
    let pair = |columns: Sides<usize>| {
        let as_text = Side::BOTH.iter().any(|&side| is_text(side, columns[side]));
        Side::BOTH.map(|side| match format!("`{side}`.c{}", columns[side]) {
            name if as_text && !is_text(side, columns[side]) => format!("cast({name} as string)"),
            name => name,
        })
    };
    let mut items = Vec::new();
    for cell in &plan.layout.cells {
        let columns = Sides::new(|side| {
            cell.pieces[side].map_or(Vec::new(), |piece| projection(side).pieces[piece].columns().collect())
        });
        let side = if columns.left.is_empty() || (spec.how == JoinType::Right && !columns.right.is_empty()) {
            Side::Right
        } else {
            Side::Left
        };
        for (index, &column) in columns[side].iter().enumerate() {
            items.push(
                match columns.right.get(index).filter(|_| spec.how == JoinType::Full && side == Side::Left) {
                    Some(&right) => format!("coalesce({})", pair(Sides { left: column, right }).join(", ")),
                    None => format!("`{side}`.c{column}"),
                },
            );
        }
    }
    let literal = |text: &Text| format!("'{}'", protect(text).replace('\\', r"\\").replace('\'', r"\'"));
    let loosely = |key: String| {
        if spec.ignore.is_empty() {
            key
        } else {
            format!("coalesce(`$loosely`({key}, {}), '')", bits_of(&spec.ignore))
        }
    };
    let nulls =
        spec.nulls.iter().chain([&Text::default()]).map(literal).map(loosely).collect::<Vec<_>>().join(", ");
    let test = |(&left, &right): (&usize, &usize)| match pair(Sides { left, right }) {
        [ours, theirs]
            if spec.nulls.is_empty() && !is_text(Side::Left, left) && !is_text(Side::Right, right) =>
        {
            format!("{ours} = {theirs}")
        }
        [ours, theirs] => {
            format!("{ours} = {theirs} and {} not in ({nulls})", loosely(format!("cast({ours} as string)")))
        }
    };
    let on: Vec<_> = projection(Side::Left).key.iter().zip(&projection(Side::Right).key).map(test).collect();
    let [left, right] = Side::BOTH.map(|side| {
        let names: Vec<_> = (0..tables[side].columns.len()).map(|column| format!("c{column}")).collect();
        format!("`{side}` `{side}`({})", names.join(", "))
    });
    let sql = format!(
        "select {} from {left} {}{} join {right} on {}",
        items.join(", "),
        if spec.how.pairs() { "" } else { "left " },
        spec.how,
        on.join(" and ")
    );
    Ok((parse_query(&sql)?, plan.layout.names.map(|names| names.iter().map(|name| protect(name)).collect())))
}

fn schema_of(table: &Table) -> Schema {
    let names = |columns: &[crate::catalog::Column]| {
        columns.iter().map(|column| Text(column.spelling.clone().into())).collect()
    };
    let columnar = || {
        let (format, names) =
            (Format::new(Delimiter::COMMA, None), Some(names(&table.columns[..table.stored])));
        Schema {
            format,
            width: table.stored,
            header: true,
            names,
            partitions: Vec::new(),
            outer_partitions: 0,
        }
    };
    let outer_partitions = table.columns.iter().filter(|column| column.is_hidden).count();
    Schema {
        partitions: names(table.partition_columns()),
        outer_partitions,
        ..table.text_layout().map_or_else(columnar, |layout| layout.schema.clone())
    }
}
