//! A [`Spec`] checked against the tables' columns.
//!
//! A mapper sees one table only, so planning has two steps. A [`Scan`] says which pieces of a row are
//! kept, and needs that table's [`Schema`] alone. The [`Layout`] puts both tables' pieces in output order.

mod layout;
mod projection;
mod schema;
mod table;

pub use layout::{Cell, Layout};
pub use projection::{Piece, Projection};
pub use schema::{FileSchema, Schema};
pub use table::{RowRules, Scan, TableDef, TableId};

use crate::error::Result;
use crate::rows::Writing;
use crate::side::{Side, Sides};
use crate::spec::{JoinType, Spec};

/// Whose matches a join counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counting {
    BothSides,
    /// Other tasks stream other rows past the same held table.
    Streamed,
}

/// A join of two tables, bound to their columns.
pub struct Plan {
    pub how: JoinType,
    /// The side in the hash table. The other is streamed past it.
    pub held: Side,
    /// Whether the held side must not repeat a key.
    pub unique: bool,
    /// Whether the held side's matches are tracked. That takes seeing every streamed row.
    pub tracks_held: bool,
    pub key_parts: usize,
    /// Whether the word `null` may match, like any other key.
    pub joins_null_words: bool,
    /// `None` for a table that is empty, and whose columns were not given.
    pub scans: Sides<Option<Scan>>,
    pub layout: Layout,
}

impl Plan {
    pub fn new(
        spec: &Spec,
        scans: Sides<Option<Scan>>,
        held: Side,
        counting: Counting,
        writing: Writing,
    ) -> Result<Plan> {
        assert!(spec.unique.is_none_or(|side| side == held), "--unique is checked on the held side");
        Ok(Plan {
            how: spec.how,
            held,
            unique: spec.unique.is_some(),
            tracks_held: counting == Counting::BothSides || spec.how.preserves(held),
            joins_null_words: spec.as_is,
            key_parts: spec.tables.left.key.len(),
            layout: Layout::new(spec, &scans, writing)?,
            scans,
        })
    }

    #[inline]
    pub fn streamed(&self) -> Side {
        self.held.other()
    }
}
