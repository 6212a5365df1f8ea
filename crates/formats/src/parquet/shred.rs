//! Takes a column apart into its leaves, each with the levels that say where its values belong.

use arrow::array::{Array, ArrayRef, AsArray};
use mrjoin_values::nested::Lists;
use mrjoin_values::{Batch, Type, column};

pub struct Shredded {
    /// Those that are not null.
    pub values: ArrayRef,
    /// How many of the levels above each entry are there. It is empty if the column is flat and has no null.
    pub definitions: Vec<u8>,
    /// In which array above it each entry goes on. It is empty if there is none.
    pub repetitions: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Entry {
    /// Its row in the column at hand, if it is defined that far.
    row: u32,
    definition: u8,
    repetition: u8,
}

/// The greatest levels above a column.
#[derive(Clone, Copy, Default)]
struct Depth {
    definition: u8,
    repetition: u8,
}

pub fn shred(column: &ArrayRef, ty: &Type, leaves: &mut Vec<Shredded>) {
    if ty.is_nested() {
        let entries = (0..column.len() as u32).map(|row| Entry { row, definition: 0, repetition: 0 });
        return descend(column, ty, true, entries.collect(), Depth::default(), leaves);
    }
    let (values, definitions) = match column::nulls_of(column) {
        None => (column.clone(), Vec::new()),
        Some(nulls) => (
            Batch::new(vec![column.clone()], column.len()).filter(nulls.inner()).columns.remove(0),
            nulls.iter().map(u8::from).collect(),
        ),
    };
    leaves.push(Shredded { values, definitions, repetitions: Vec::new() });
}

fn descend(
    column: &ArrayRef,
    ty: &Type,
    is_optional: bool,
    mut entries: Vec<Entry>,
    mut depth: Depth,
    leaves: &mut Vec<Shredded>,
) {
    if is_optional {
        for entry in entries.iter_mut().filter(|entry| entry.definition == depth.definition) {
            entry.definition += u8::from(column.is_valid(entry.row as usize));
        }
        depth.definition += 1;
    }
    match ty {
        Type::Struct(fields) => {
            for (own, field) in column.as_struct().columns().iter().zip(fields.iter()) {
                descend(own, &field.ty, true, entries.clone(), depth, leaves);
            }
        }
        Type::Array(element) => {
            let (entries, depth) = of_elements(Lists::of(column), &entries, depth);
            descend(Lists::of(column).elements(), element, true, entries, depth, leaves);
        }
        Type::Map(key, value) => {
            let (entries, depth) = of_elements(Lists::of(column), &entries, depth);
            let pairs = Lists::of(column).elements().as_struct();
            descend(pairs.column(0), key, false, entries.clone(), depth, leaves);
            descend(pairs.column(1), value, true, entries, depth, leaves);
        }
        _ => leaves.push(Shredded {
            values: column::take(
                column,
                &entries
                    .iter()
                    .filter(|entry| entry.definition == depth.definition)
                    .map(|entry| entry.row)
                    .collect(),
            ),
            definitions: entries.iter().map(|entry| entry.definition).collect(),
            repetitions: entries
                .iter()
                .filter(|_| depth.repetition > 0)
                .map(|entry| entry.repetition)
                .collect(),
        }),
    }
}

fn of_elements(lists: Lists, entries: &[Entry], above: Depth) -> (Vec<Entry>, Depth) {
    let depth = Depth { definition: above.definition + 1, repetition: above.repetition + 1 };
    let mut elements = Vec::new();
    for &entry in entries {
        let range = if entry.definition == above.definition { lists.range(entry.row as usize) } else { 0..0 };
        if range.is_empty() {
            elements.push(entry);
        }
        for row in range.clone() {
            let repetition = if row == range.start { entry.repetition } else { depth.repetition };
            elements.push(Entry { row: row as u32, definition: depth.definition, repetition });
        }
    }
    (elements, depth)
}
