//! DISTINCT aggregates and grouping sets, as plain aggregates of aggregates. So they spill, and are shared among
//! tasks, like any other.

use mrjoin_expr::{Aggregate, Column, Expr, Typing};
use mrjoin_values::{Engine, Type};

use super::{as_columns, column_for};
use crate::plan::{Op, Plan};

type Aggregates = Vec<(Column, Aggregate)>;

pub struct GroupingSets {
    /// Each has the positions of its keys.
    pub sets: Vec<Vec<usize>>,
    /// For each key, the column that is NULL in the sets that lack it.
    pub keys: Vec<Column>,
    /// Has the position of each row's set.
    pub number: Column,
}

pub fn aggregate(
    input: Plan,
    keys: Vec<Column>,
    sets: Option<GroupingSets>,
    aggregates: Aggregates,
    typing: &Typing,
) -> Plan {
    let has_distinct = aggregates.iter().any(|(_, aggregate)| aggregate.is_distinct);
    let Some(GroupingSets { sets, keys: mut columns, number }) = sets else {
        return if has_distinct {
            let (first_level, _, merging) = distinct_levels(input, &keys, aggregates, typing);
            first_level.group(keys, merging)
        } else {
            input.group(keys, aggregates)
        };
    };
    columns.push(number);
    let values_of = |(number, set): (usize, &Vec<usize>)| {
        let value = |(index, key): (usize, &Column)| {
            if set.contains(&index) { key.expr() } else { Expr::null(&key.ty) }
        };
        keys.iter()
            .enumerate()
            .map(value)
            .chain([Expr::integer(number as i32, Type::Int)])
            .collect::<Vec<_>>()
    };
    let expand =
        Op::Expand { columns: columns.clone(), values: sets.iter().enumerate().map(values_of).collect() };
    // From Hive 3 on, the empty set has a row even if the table has none.
    let with_totals = |mut plan: Plan, states: &[Column]| {
        for (number, set) in sets.iter().enumerate() {
            if set.is_empty() && matches!(typing.dialect.engine, Engine::Hive(3..)) {
                plan = with_row(plan, &columns, states, values_of((number, set)), typing);
            }
        }
        plan
    };
    // Every set is made from the finest groups, of which there are fewer than rows.
    let (first_level, states, merging) = if has_distinct {
        distinct_levels(input.then(expand), &columns, aggregates, typing)
    } else {
        let (partial, merging) = split(aggregates, typing);
        let states = partial.iter().map(|(column, _)| column.clone()).collect();
        (input.group(keys.clone(), partial).then(expand), states, merging)
    };
    with_totals(first_level, &states).group(columns.clone(), merging)
}

/// Adds a row that has these keys and no values. The columns keep their ids.
fn with_row(plan: Plan, keys: &[Column], states: &[Column], values: Vec<Expr>, typing: &Typing) -> Plan {
    let (columns, mut renamed) = ([keys, states].concat(), std::collections::HashMap::new());
    let copy = plan.copy(&mut renamed, typing);
    let (row, own) = as_columns(
        Plan::one_row(),
        values.into_iter().chain(states.iter().map(|state| Expr::null(&state.ty))).collect(),
        typing,
    );
    let sources = vec![columns.iter().map(|column| renamed[&column.id].clone()).collect(), own];
    Plan::new(Op::Union { columns, sources }, vec![copy, row])
}

/// The aggregates of parts of the rows, and those that merge their results.
pub fn split(aggregates: Aggregates, typing: &Typing) -> (Aggregates, Aggregates) {
    let halves = |(column, aggregate): (Column, Aggregate)| {
        let partial = typing.new_column(&column.name, column.ty.clone());
        let merging = aggregate.merging(partial.expr());
        ((partial, aggregate), (column, merging))
    };
    aggregates.into_iter().map(halves).unzip()
}

/// The first level groups by the distinct arguments too. If there are several, each gets a copy of the rows in which
/// the others are NULL, and the plain aggregates have only the first copy.
///
/// Returns that level, its columns beside the keys, and the aggregates of the second.
fn distinct_levels(
    input: Plan,
    keys: &[Column],
    aggregates: Aggregates,
    typing: &Typing,
) -> (Plan, Vec<Column>, Aggregates) {
    let (distinct, mut plain): (Aggregates, Aggregates) =
        aggregates.into_iter().partition(|(_, aggregate)| aggregate.is_distinct);
    let mut args: Vec<Expr> = Vec::new();
    for arg in distinct.iter().filter_map(|(_, aggregate)| aggregate.arg.as_ref()) {
        if !args.contains(arg) {
            args.push(arg.clone());
        }
    }
    let (input, columns) = if args.len() == 1 {
        as_columns(input, args.clone(), typing)
    } else {
        copies(input, &args, &mut plain, typing)
    };
    let (partial, mut finals) = split(plain, typing);
    for (column, aggregate) in distinct {
        let arg = args
            .iter()
            .position(|arg| Some(arg) == aggregate.arg.as_ref())
            .map(|index| columns[index].expr());
        finals.push((column, Aggregate { arg, is_distinct: false, ..aggregate }));
    }
    let states = columns.iter().chain(partial.iter().map(|(column, _)| column)).cloned().collect();
    (input.group([keys, &columns].concat(), partial), states, finals)
}

fn copies(input: Plan, args: &[Expr], plain: &mut Aggregates, typing: &Typing) -> (Plan, Vec<Column>) {
    let of_plain = |(_, aggregate): &(Column, Aggregate)| aggregate.arg.clone().unwrap_or(Expr::truth(true));
    let all: Vec<_> = args.iter().cloned().chain(plain.iter().map(of_plain)).collect();
    let columns: Vec<_> = all.iter().map(|arg| column_for(arg, typing)).collect();
    let copy = |own: usize| {
        let is_kept = |index: usize| index == own || (own == 0 && index >= args.len());
        all.iter()
            .enumerate()
            .map(|(index, arg)| if is_kept(index) { arg.clone() } else { Expr::null(arg.ty()) })
            .collect()
    };
    for ((_, aggregate), column) in plain.iter_mut().zip(&columns[args.len()..]) {
        aggregate.arg = Some(column.expr());
    }
    (
        input.then(Op::Expand { values: (0..args.len()).map(copy).collect(), columns: columns.clone() }),
        columns[..args.len()].to_vec(),
    )
}
