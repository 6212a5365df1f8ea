//! What Parquet and ORC share: typed columns, in groups of rows that are read and written on their own.

pub mod bits;
pub mod calendar;
mod compression;
mod dictionary;
pub mod fetch;
mod guard;
mod statistics;

use std::io;
use std::ops::Range;

use mrjoin_values::{Batch, Dialect, Type};

pub use compression::{Compression, Compressor};
pub use dictionary::Dictionary;
pub use guard::guarded;
pub use statistics::Statistics;

use crate::reading::{Bounds, Values};

/// An error is the cause for which a file cannot be read.
pub type Decoded<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Files nest no deeper than this, since their decoders recurse.
pub const DEEPEST: usize = 100;

pub struct StoredColumn {
    pub name: String,
    /// An error is the name of one that cannot be read.
    pub ty: Result<Type, String>,
}

pub trait Format: Send + Sync {
    fn columns(&self) -> Vec<StoredColumn>;

    /// The number of rows in each.
    fn groups(&self) -> Vec<u64>;

    /// About how many a column has when it is decoded.
    fn bytes(&self, group: usize, column: usize) -> u64;

    /// `None` unless they are sure.
    fn bounds(&self, group: usize, column: usize) -> Option<Bounds>;

    /// Each column comes with the type that is wanted of it, so that the fields of a struct that this lacks need
    /// not be read. Each decoder comes with the type that it gives.
    fn read(
        &self,
        group: usize,
        columns: &[(usize, &Type)],
        batch_rows: usize,
        dialect: &Dialect,
    ) -> Decoded<Vec<(Box<dyn ColumnDecoder>, Type)>>;
}

pub trait ColumnDecoder {
    /// Those of a batch's rows that are picked, or else all. Batches come in order, but may be left out.
    fn decode(&mut self, batch: Range<usize>, picks: Option<&[u32]>) -> Decoded<Values>;
}

/// Each thread encodes a group of its own, and only appending a finished one takes turns.
pub trait FileWriter: Send + 'static {
    type Group: GroupEncoder;

    fn begin_group(&self) -> io::Result<Self::Group>;
    fn append(&mut self, group: <Self::Group as GroupEncoder>::Encoded) -> io::Result<()>;
    fn finish(self) -> io::Result<()>;
}

pub trait GroupEncoder: Send + 'static {
    type Encoded;

    fn write(&mut self, batch: &Batch) -> io::Result<()>;

    /// Its rows, and about the memory that it takes.
    fn size(&self) -> (usize, usize);

    fn finish(self) -> io::Result<Self::Encoded>;
}

/// The stored type without those fields of its structs that the wanted one lacks. A struct keeps at least one,
/// which tells whether it is null.
pub fn pruned(stored: &Type, wanted: &Type) -> Type {
    match (stored, wanted) {
        (Type::Array(stored), Type::Array(wanted)) => Type::array_of(pruned(stored, wanted)),
        (Type::Map(key, stored), Type::Map(_, wanted)) => {
            Type::map_of(Type::clone(key), pruned(stored, wanted))
        }
        (Type::Struct(stored), Type::Struct(wanted)) => {
            let kept = stored.iter().filter_map(|own| {
                let wanted = wanted.iter().find(|wanted| wanted.name.eq_ignore_ascii_case(&own.name))?;
                Some((&own.name, pruned(&own.ty, &wanted.ty)))
            });
            match Vec::from_iter(kept) {
                none if none.is_empty() => Type::Struct(stored.iter().take(1).cloned().collect()),
                kept => Type::struct_of(kept),
            }
        }
        _ => stored.clone(),
    }
}
