//! A plan in SQL's words: a line for each operator, above its inputs.

use mrjoin_core::text::{count, list, size};
use mrjoin_expr::{Comparison, Expr};

use crate::plan::{FIRST_EXCHANGE, Join, Op, Plan, Scan, SortKey};

/// A longer line is cut, so that a plan fits a screen.
const LONGEST_LINE: usize = 150;

/// `figures` says what is to end an operator's line.
pub fn describe(plan: &Plan, figures: &dyn Fn(&Plan) -> String) -> Vec<String> {
    let (mut lines, mut waiting) = (Vec::new(), vec![(0, plan)]);
    while let Some((depth, node)) = waiting.pop() {
        let mut words = words_for(&node.op).replace('\n', " ");
        if let Some((end, _)) = words.char_indices().nth(LONGEST_LINE) {
            words.replace_range(end.., "…");
        }
        lines.push(format!("{}{words}{}", "  ".repeat(depth), figures(node)));
        waiting.extend(node.inputs.iter().rev().map(|input| (depth + 1, input)));
    }
    lines
}

fn words_for(op: &Op) -> String {
    match op {
        Op::Scan(scan) => of_scan(scan),
        Op::Values { rows, .. } => format!("Values: {}", count(rows.len(), "row")),
        Op::Kept { step: FIRST_EXCHANGE.., .. } => "Read an earlier stage's rows".into(),
        Op::Kept { step, .. } => format!("Read the rows of subquery {}", step + 1),
        Op::Filter(conditions) => format!("Where {}", all(conditions)),
        Op::Map(columns) => format!("Compute {}", list(columns.iter().map(|(_, expr)| expr))),
        Op::Expand { values, .. } => format!("Repeat each row for {}", count(values.len(), "grouping set")),
        Op::Unnest(unnest) => format!("Explode {}", unnest.array),
        Op::Join(join) => of_join(join),
        Op::Aggregate(grouping) => {
            let (keys, values) = (
                list(grouping.keys.iter().map(|key| &key.name)),
                list(grouping.aggregates.iter().map(|(_, own)| own)),
            );
            match (keys.is_empty(), values.is_empty()) {
                (true, _) => format!("Aggregate {values}"),
                (_, true) => format!("Distinct {keys}"),
                _ => format!("Group by {keys}: {values}"),
            }
        }
        Op::Window(window) => {
            let partitions = clause("partition by ", list(window.partition_by.iter().map(|key| &key.name)));
            let over = partitions + &clause("order by ", order(&window.order_by));
            format!(
                "Window {} over ({})",
                list(window.columns.iter().map(|own| &own.function)),
                over.trim_start()
            )
        }
        Op::Sort { keys, limit } => format!(
            "Order by {}{}",
            order(keys),
            limit.map_or(String::new(), |rows| format!(", keeping {rows}"))
        ),
        Op::Limit { offset: 0, count: Some(count) } => format!("Limit {count}"),
        Op::Limit { offset, count } => {
            format!("Limit {} offset {offset}", count.map_or("all".into(), |count| count.to_string()))
        }
        Op::Union { .. } => "Union all".into(),
    }
}

fn clause(word: &str, text: String) -> String {
    if text.is_empty() { text } else { format!(" {word}{text}") }
}

fn all(conditions: &[Expr]) -> String {
    if conditions.is_empty() { String::new() } else { Expr::all(conditions.iter().cloned()).to_string() }
}

fn order(keys: &[SortKey]) -> String {
    list(
        keys.iter().map(|key| format!("{}{}", key.column.name, if key.is_descending { " desc" } else { "" })),
    )
}

fn of_scan(scan: &Scan) -> String {
    let files = format!("{}, {}", count(scan.splits.len(), "file"), size(scan.bytes()));
    let partitions = clause("in the partitions where ", all(&scan.partition_conditions));
    let filters = clause(
        "with a runtime filter on ",
        list(scan.runtime_filters.iter().map(|filter| &filter.column.name)),
    );
    format!("Scan {} ({files}){partitions}{}{filters}", scan.name, clause("where ", all(&scan.conditions)))
}

fn of_join(join: &Join) -> String {
    let keys = join.keys.iter().map(|key| {
        let comparison = if key.nulls_match { Comparison::NotDistinct } else { Comparison::Equal };
        key.sides.left.clone().compared(comparison, key.sides.right.clone())
    });
    let conditions = clause("on ", all(&Vec::from_iter(keys.chain(join.conditions.iter().cloned()))));
    let written = join.written_as.map_or(String::new(), |how| format!(", written as {how}"));
    let index = if join.ranges.is_some() { " in a range index" } else { "" };
    format!("Join ({}{written}){conditions}, holding the {}{index}", join.kind.how(), join.build)
}
