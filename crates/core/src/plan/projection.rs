//! Which parts of one table's rows the join needs.

use std::collections::HashMap;
use std::ops::Range;

use super::schema::{Fit, Schema, names_needed};
use crate::error::{Result, bail};
use crate::side::Side;
use crate::spec::{Column, Selected, Spec};
use crate::text::list;

/// Columns that are adjacent in the output, and so are stored and copied as one string.
#[derive(Clone, Debug)]
pub struct Piece {
    /// The columns, as runs that are adjacent in the input too.
    pub runs: Vec<Range<usize>>,
    pub(super) role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    /// A stretch of the default row.
    Plain,
    /// This part of the key, in a default row that may have no left partner.
    Key(usize),
    /// This item of `--select`.
    Item(usize, Fit),
}

impl Piece {
    fn new(role: Role, columns: impl IntoIterator<Item = usize>) -> Piece {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for column in columns {
            match runs.last_mut() {
                Some(run) if run.end == column => run.end += 1,
                _ => runs.push(column..column + 1),
            }
        }
        Piece { runs, role }
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.runs.iter().cloned().flatten()
    }
}

#[derive(Clone, Debug)]
pub struct Projection {
    pub key: Vec<usize>,
    pub pieces: Vec<Piece>,
}

impl Projection {
    pub fn new(spec: &Spec, side: Side, schema: &Schema) -> Result<Projection> {
        let key = spec.tables[side]
            .key
            .iter()
            .map(|column| schema.resolve(side, column))
            .collect::<Result<Vec<_>>>()?;
        let mut pieces = match side {
            Side::Right if !spec.how.pairs() => Vec::new(),
            _ if spec.select.is_empty() => default_pieces(spec, side, schema.own_width(), &key)?,
            _ => selected_pieces(spec, side, schema, &key)?,
        };
        pieces.retain(|piece| !piece.runs.is_empty());
        Ok(Projection { key, pieces })
    }
}

fn default_pieces(spec: &Spec, side: Side, width: usize, key: &[usize]) -> Result<Vec<Piece>> {
    let key_stands_in = spec.how.preserves(Side::Right);
    let parts: HashMap<usize, usize> = key.iter().copied().zip(0..).collect();
    let key_part = |column: usize| parts.get(&column).copied();
    Ok(match side {
        Side::Left if !key_stands_in => vec![Piece::new(Role::Plain, 0..width)],
        Side::Left if parts.len() < key.len() || key.iter().any(|&column| column >= width) => bail!(
            Usage,
            "the left row has no place of its own for each part of the key, so a right row without a partner \
             would lose a value; name the output's columns with --select"
        ),
        Side::Left => {
            let columns: Vec<_> = (0..width).collect();
            let stretches = columns.chunk_by(|&a, &b| key_part(a).is_none() && key_part(b).is_none());
            stretches
                .map(|run| Piece::new(key_part(run[0]).map_or(Role::Plain, Role::Key), run.iter().copied()))
                .collect()
        }
        Side::Right => {
            let parts = key.iter().enumerate().filter(|_| key_stands_in);
            let rest = Piece::new(Role::Plain, (0..width).filter(|&column| key_part(column).is_none()));
            parts.map(|(part, &column)| Piece::new(Role::Key(part), [column])).chain([rest]).collect()
        }
    })
}

fn selected_pieces(spec: &Spec, side: Side, schema: &Schema, key: &[usize]) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    for (index, item) in spec.select.iter().enumerate() {
        if let Some(name) = item.as_one_name().filter(|name| schema.has(name)) {
            bail!(
                Usage,
                "the {side} table has a column {name}; in --select, put that name in double quotes, or use numbers"
            );
        }
        match item.source() {
            Selected::Qualified(owner, _) | Selected::Onward { side: owner, .. } if *owner != side => {}
            Selected::Onward { first, .. } => {
                let first = schema.resolve(side, &Column::Number(*first))?;
                pieces.push(Piece::new(
                    Role::Item(index, Fit::Exact),
                    first..schema.own_width().max(first + 1),
                ));
            }
            Selected::Renamed { .. } => unreachable!("a source has no name of its own"),
            Selected::Qualified(_, columns) => {
                let columns =
                    columns.iter().map(|column| schema.resolve(side, column)).collect::<Result<Vec<_>>>()?;
                pieces.push(Piece::new(Role::Item(index, Fit::Exact), columns));
            }
            Selected::Bare(_) if schema.lacks_its_names() => return Err(names_needed(side)),
            Selected::Bare(name) => match schema.find(name)? {
                Some((column, fit)) => pieces.push(Piece::new(Role::Item(index, fit), [column])),
                None if **name == *b"key" => {
                    pieces.push(Piece::new(Role::Item(index, Fit::Fallback), key.iter().copied()))
                }
                None => {}
            },
        }
    }
    // Otherwise a first row of data would be dropped as a header, on the strength of the other table's names.
    let guesses = &spec.tables[side].maybe_named;
    let in_header = |guess| schema.names.iter().flatten().any(|name| name.resembles(guess));
    if schema.header && !guesses.is_empty() && !guesses.iter().any(|guess| in_header(guess)) {
        bail!(
            Usage,
            "the first row of the {side} table has none of the names {}; use --header if both tables have \
             one, or say whose they are, as in {}.NAME",
            list(guesses),
            side.other()
        );
    }
    Ok(pieces)
}
