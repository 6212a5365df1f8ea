//! The output row.

use std::collections::{HashMap, HashSet};

use super::Scan;
use super::projection::{Piece, Projection, Role};
use super::schema::{Fit, Schema, names_needed};
use crate::error::{Result, bail, error};
use crate::rows::{Value, Writing};
use crate::side::{Side, Sides};
use crate::spec::{Selected, Spec};
use crate::text::Text;

/// A stretch of the output row: the left row's piece, else the right row's, else the fill.
#[derive(Debug)]
pub struct Cell {
    pub pieces: Sides<Option<usize>>,
    /// An error where the table is empty and nothing gives its width.
    pub fill: Result<Vec<u8>>,
}

/// Takes the next piece of one of a pair's records.
#[derive(Debug)]
pub struct Step {
    pub side: Side,
    /// Of its record's pieces.
    pub is_last: bool,
    /// Not if it only stands in for the other's.
    pub is_written: bool,
}

#[derive(Debug)]
pub struct Layout {
    pub cells: Vec<Cell>,
    pub writing: Writing,
    /// The number of pieces in each side's records.
    pub pieces: Sides<usize>,
    /// The cells, for a row that has a partner.
    pub pairing: Vec<Step>,
    /// The number of output columns, if it is known.
    pub width: Option<usize>,
    /// With its line end; empty if there is none.
    pub header: Vec<u8>,
    /// Those in the header.
    pub names: Option<Vec<Text>>,
}

/// A cell before its fill and header are written.
struct Draft {
    pieces: Sides<Option<usize>>,
    /// Whose names the columns get.
    owner: Side,
    /// One entry for each column, if their number is known.
    names: Option<Vec<Option<Text>>>,
    is_renamed: bool,
}

impl Draft {
    fn known_names(&self) -> impl Iterator<Item = &Text> {
        self.names.iter().flatten().flatten()
    }
}

impl Layout {
    pub(super) fn new(spec: &Spec, scans: &Sides<Option<Scan>>, writing: Writing) -> Result<Layout> {
        let schemas = Sides::new(|side| scans[side].as_ref().map(|scan| &scan.schema));
        let projections = Sides::new(|side| scans[side].as_ref().map(|scan| &scan.projection));
        let tables = Tables { spec, schemas, projections };
        let drafts = match &spec.select[..] {
            [] => tables.default_row(),
            items => items
                .iter()
                .enumerate()
                .map(|(index, item)| tables.item(index, item))
                .collect::<Result<_>>()?,
        };
        let fill = spec.fill.as_deref().unwrap_or(writing.format.null());
        let fill_of = |width: usize| {
            written(writing, std::iter::repeat_n(fill, width)).map_err(|error| error.at("--fill"))
        };
        fill_of(1)?;
        let cell = |Draft { pieces, owner, names, .. }: &Draft| Cell {
            pieces: *pieces,
            fill: names.as_ref().map_or_else(
                || {
                    Err(error!(
                        Usage,
                        "the {owner} table is empty, so its width is unknown; give --{owner}-columns"
                    ))
                },
                |names| fill_of(names.len()),
            ),
        };
        let mut header = Vec::new();
        // Hive would read a header as a row.
        let names = if writing.format.is_hive() { None } else { tables.header(&drafts)? };
        if let Some(names) = &names {
            header =
                written(writing, names.iter().map(|name| &**name)).map_err(|error| error.at("the header"))?;
            header.push(b'\n');
        }
        let pieces = Sides::new(|side| tables.pieces(side).len());
        Ok(Layout {
            pairing: pairing(&drafts, pieces),
            cells: drafts.iter().map(cell).collect(),
            writing,
            pieces,
            width: drafts.iter().map(|draft| draft.names.as_ref().map(Vec::len)).sum(),
            header,
            names,
        })
    }
}

/// In a pair, each record's pieces come in their own order.
fn pairing(drafts: &[Draft], pieces: Sides<usize>) -> Vec<Step> {
    let (mut steps, mut next) = (Vec::new(), Sides::<usize>::default());
    for draft in drafts {
        let (side, Some(wanted)) = (draft.owner, draft.pieces[draft.owner]) else { continue };
        let step = |piece| Step { side, is_last: piece + 1 == pieces[side], is_written: piece == wanted };
        steps.extend((next[side]..=wanted).map(step));
        next[side] = wanted + 1;
    }
    steps
}

fn written<'a>(writing: Writing, values: impl Iterator<Item = &'a [u8]>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    writing.write_all(values.map(Value::Plain), &mut bytes).map(|()| bytes)
}

struct Tables<'a> {
    spec: &'a Spec,
    schemas: Sides<Option<&'a Schema>>,
    projections: Sides<Option<&'a Projection>>,
}

impl Tables<'_> {
    fn pieces(&self, side: Side) -> &[Piece] {
        self.projections[side].as_ref().map_or(&[], |projection| &projection.pieces)
    }

    fn draft(&self, owner: Side, piece: usize, stand_in: Option<usize>) -> Draft {
        let name = |column| self.schemas[owner].and_then(|schema| schema.name(column)).cloned();
        let names = self.pieces(owner)[piece].columns().map(name).collect();
        Draft {
            pieces: Sides::with(owner, Some(piece), stand_in),
            owner,
            names: Some(names),
            is_renamed: false,
        }
    }

    /// Columns of a table that has no schema, and so no rows.
    fn absent(owner: Side, names: Option<Vec<Option<Text>>>) -> Draft {
        Draft { pieces: Sides::default(), owner, names, is_renamed: false }
    }

    fn default_row(&self) -> Vec<Draft> {
        let right: HashMap<Role, usize> =
            self.pieces(Side::Right).iter().map(|piece| piece.role).zip(0..).collect();
        let right_piece = |role: Role| right.get(&role).copied();
        let mut drafts = Vec::new();
        for (index, piece) in self.pieces(Side::Left).iter().enumerate() {
            drafts.push(self.draft(
                Side::Left,
                index,
                right_piece(piece.role).filter(|_| piece.role != Role::Plain),
            ));
        }
        if self.schemas.left.is_none() {
            drafts.push(Self::absent(Side::Left, None));
        }
        drafts.extend(right_piece(Role::Plain).map(|index| self.draft(Side::Right, index, None)));
        if self.schemas.right.is_none() && self.spec.how.pairs() {
            drafts.push(Self::absent(Side::Right, None));
        }
        drafts
    }

    fn item(&self, index: usize, item: &Selected) -> Result<Draft> {
        if let Selected::Renamed { source, name } = item {
            let draft = self.item(index, source)?;
            if draft.names.as_ref().is_none_or(|names| names.len() != 1) {
                bail!(Usage, "in --select, {name} would name several columns; give each its own name");
            }
            return Ok(Draft { names: Some(vec![Some(name.clone())]), is_renamed: true, ..draft });
        }
        let claim = |side: Side| {
            let pieces = self.pieces(side);
            let piece =
                pieces.partition_point(|piece| matches!(piece.role, Role::Item(item, _) if item < index));
            match pieces.get(piece)?.role {
                Role::Item(item, fit) if item == index => Some((piece, fit)),
                _ => None,
            }
        };
        let (left, right) = match (claim(Side::Left), claim(Side::Right)) {
            (Some(left), Some(right)) => (left, right),
            (Some((piece, _)), None) => return Ok(self.draft(Side::Left, piece, None)),
            (None, Some((piece, _))) => return Ok(self.draft(Side::Right, piece, None)),
            (None, None) => return self.unclaimed(item),
        };
        let key_part = |side: Side, piece: usize| {
            let column = self.pieces(side)[piece].runs[0].start;
            self.projections[side].as_ref()?.key.iter().position(|&part| part == column)
        };
        let part = key_part(Side::Left, left.0);
        let both_named_or_neither = (left.1 == Fit::Fallback) == (right.1 == Fit::Fallback);
        if both_named_or_neither && part.is_some() && part == key_part(Side::Right, right.0) {
            return Ok(self.draft(Side::Left, left.0, Some(right.0)));
        }
        match item {
            Selected::Bare(name) if left.1 == right.1 => {
                bail!(
                    Usage,
                    "both tables have a column {name}; in --select, write left.{name} or right.{name}"
                )
            }
            _ if left.1 > right.1 => Ok(self.draft(Side::Left, left.0, None)),
            _ => Ok(self.draft(Side::Right, right.0, None)),
        }
    }

    /// An item that neither table has is an error, unless it may be an empty table's.
    fn unclaimed(&self, item: &Selected) -> Result<Draft> {
        match item {
            Selected::Qualified(side, columns) => {
                Ok(Self::absent(*side, Some(columns.iter().map(|column| column.name().cloned()).collect())))
            }
            Selected::Onward { side, .. } => Ok(Self::absent(*side, None)),
            Selected::Renamed { source, .. } => self.unclaimed(source),
            Selected::Bare(name) => {
                let sides = if self.spec.how.pairs() { &Side::BOTH[..] } else { &[Side::Left] };
                if let Some(&side) = sides.iter().find(|&&side| self.schemas[side].is_none()) {
                    return Ok(Self::absent(side, Some(vec![Some(name.clone())])));
                }
                let has = sides.iter().filter_map(|&side| {
                    Some(format!("the {side} table has {}", self.schemas[side]?.describe()))
                });
                bail!(Usage, "--select names no column {name}; {}", has.collect::<Vec<_>>().join(", and "))
            }
        }
    }

    /// The output's names, if an input had a header or `--select` gives a name, and every column has one.
    fn header(&self, drafts: &[Draft]) -> Result<Option<Vec<Text>>> {
        let renames = drafts.iter().any(|draft| draft.is_renamed);
        let has_header = |side: Side| self.schemas[side].is_some_and(|schema| schema.header);
        if !self.spec.output_header || !(renames || Side::BOTH.into_iter().any(has_header)) {
            return Ok(None);
        }
        let named =
            |draft: &Draft| draft.names.as_ref().is_some_and(|names| names.iter().all(Option::is_some));
        let unseen = |draft: &Draft| self.schemas[draft.owner].is_some_and(Schema::lacks_its_names);
        if !drafts.iter().all(|draft| named(draft) || unseen(draft)) {
            if renames && drafts.iter().all(|draft| draft.names.is_some()) {
                bail!(
                    Usage,
                    "--select names only some of the output's columns; name the others with `as`, --header or --columns"
                );
            }
            return Ok(None);
        }
        if let Some(draft) = drafts.iter().find(|draft| !named(draft)) {
            bail!(Usage, "{}, or use --no-output-header", names_needed(draft.owner));
        }
        let mut uses: HashMap<&Text, usize> = HashMap::new();
        let kept = drafts.iter().filter(|draft| draft.is_renamed || draft.owner == Side::Left);
        kept.flat_map(Draft::known_names).for_each(|name| *uses.entry(name).or_default() += 1);
        let mut chosen = drafts.iter().filter(|draft| draft.is_renamed).flat_map(Draft::known_names);
        if let Some(name) = chosen.find(|name| uses[name] > 1) {
            bail!(Usage, "--select would give two columns the name {name}");
        }
        // A name that the user chose stays as it is, like the left table's.
        let rank = |draft: &Draft| if draft.is_renamed { Side::Left } else { draft.owner };
        let columns: Vec<(Side, &Text)> =
            drafts.iter().flat_map(|draft| draft.known_names().map(|name| (rank(draft), name))).collect();
        let taken: HashSet<(Side, &Text)> = columns.iter().copied().collect();
        let distinct = |&(side, name): &(Side, &Text)| {
            let mut name = name.clone();
            let mut clashes = side == Side::Right && taken.contains(&(Side::Left, &name));
            while clashes {
                name.0.extend_from_slice(b"_right");
                clashes = Side::BOTH.iter().any(|&side| taken.contains(&(side, &name)));
            }
            name
        };
        Ok(Some(columns.iter().map(distinct).collect()))
    }
}
