//! The few aggregates and window functions of which all others are made.

use std::fmt;

use mrjoin_core::text::list;
use mrjoin_values::{Scalar, Type};
use serde::{Deserialize, Serialize};

use crate::expr::Expr;
use crate::failure::Site;

/// Each passes over NULLs, and the results of some rows can be merged by another. So an aggregate's state is a
/// plain column, and spills or travels like any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fold {
    /// Without an argument it counts rows.
    Count,
    /// A sum that is 0, and not NULL, if there are no values.
    AddCounts,
    Sum,
    Min,
    Max,
    First,
    Last,
    BitAnd,
    BitOr,
    BitXor,
    /// Of structs of six doubles: the count, the means of x and y, and the sums of the products xx, yy and xy of
    /// their deviations.
    Moments,
    /// An array of the values.
    Collect,
    /// An array of the elements of arrays.
    Concatenate,
    /// These two are the same, but keep only the first of equal values.
    CollectSet,
    Unite,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Aggregate {
    pub fold: Fold,
    pub arg: Option<Expr>,
    pub is_distinct: bool,
    pub ty: Type,
    pub site: Site,
}

impl Aggregate {
    pub fn new(fold: Fold, arg: Option<Expr>, ty: Type) -> Aggregate {
        Aggregate { fold, arg, is_distinct: false, ty, site: Site::default() }
    }

    pub fn count_rows() -> Aggregate {
        Aggregate::new(Fold::Count, None, Type::BigInt)
    }

    /// The one that gives this one's result from `partial`, its results for parts of the rows.
    pub fn merging(&self, partial: Expr) -> Aggregate {
        let fold = match self.fold {
            Fold::Count => Fold::AddCounts,
            Fold::Collect => Fold::Concatenate,
            Fold::CollectSet => Fold::Unite,
            same => same,
        };
        Aggregate { fold, arg: Some(partial), is_distinct: false, ty: self.ty.clone(), site: self.site }
    }

    /// Its result if there are no rows.
    pub fn of_nothing(&self) -> Expr {
        match self.fold {
            Fold::Count | Fold::AddCounts => Expr::integer(0, Type::BigInt),
            _ if self.collects() => Expr::Literal(Scalar::Nested(Vec::new()), self.ty.clone()),
            _ => Expr::null(&self.ty),
        }
    }

    pub fn depends_on_order(&self) -> bool {
        matches!(self.fold, Fold::First | Fold::Last) || self.collects()
    }

    pub fn collects(&self) -> bool {
        matches!(self.fold, Fold::Collect | Fold::Concatenate | Fold::CollectSet | Fold::Unite)
    }
}

/// A function of a row's place among those of its window.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile(u32),
    /// The value so many rows later, or earlier if that is negative. NULL beyond the partition.
    Shift {
        arg: Expr,
        rows: i64,
        skips_nulls: bool,
    },
    /// The value that is nth in the frame, from 1.
    Nth {
        arg: Expr,
        nth: u64,
        skips_nulls: bool,
    },
    Aggregate(Aggregate),
}

impl WindowFunction {
    pub fn ty(&self) -> Type {
        match self {
            WindowFunction::PercentRank | WindowFunction::CumeDist => Type::Double,
            WindowFunction::Aggregate(aggregate) => aggregate.ty.clone(),
            _ => self.arg().map_or(Type::Int, |arg| arg.ty().clone()),
        }
    }

    pub fn arg(&self) -> Option<&Expr> {
        match self {
            WindowFunction::Shift { arg, .. } | WindowFunction::Nth { arg, .. } => Some(arg),
            WindowFunction::Aggregate(aggregate) => aggregate.arg.as_ref(),
            _ => None,
        }
    }

    pub fn arg_mut(&mut self) -> Option<&mut Expr> {
        match self {
            WindowFunction::Shift { arg, .. } | WindowFunction::Nth { arg, .. } => Some(arg),
            WindowFunction::Aggregate(aggregate) => aggregate.arg.as_mut(),
            _ => None,
        }
    }

    pub fn uses_frame(&self) -> bool {
        matches!(self, WindowFunction::Nth { .. } | WindowFunction::Aggregate(_))
    }
}

/// What a function such as `explode` gives for each row: a row for each element of an array.
#[derive(Clone, Debug)]
pub struct Generator {
    pub array: Expr,
    /// Whether the element's index is a column, before the others.
    pub has_position: bool,
    /// Whether each field of the element is a column.
    pub spreads_fields: bool,
    /// Whether an empty array gives a row of NULLs.
    pub is_outer: bool,
}

impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = match self.fold {
            Fold::Count => "count",
            Fold::AddCounts | Fold::Sum => "sum",
            Fold::Min => "min",
            Fold::Max => "max",
            Fold::First => "first",
            Fold::Last => "last",
            Fold::BitAnd => "bit_and",
            Fold::BitOr => "bit_or",
            Fold::BitXor => "bit_xor",
            Fold::Moments => "moments",
            Fold::Collect | Fold::Concatenate => "collect_list",
            Fold::CollectSet | Fold::Unite => "collect_set",
        };
        let distinct = if self.is_distinct { "distinct " } else { "" };
        write!(f, "{name}({distinct}{})", self.arg.as_ref().map_or("*".into(), Expr::to_string))
    }
}

impl fmt::Display for WindowFunction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, args) = match self {
            WindowFunction::RowNumber => ("row_number", Vec::new()),
            WindowFunction::Rank => ("rank", Vec::new()),
            WindowFunction::DenseRank => ("dense_rank", Vec::new()),
            WindowFunction::PercentRank => ("percent_rank", Vec::new()),
            WindowFunction::CumeDist => ("cume_dist", Vec::new()),
            WindowFunction::Ntile(tiles) => ("ntile", vec![tiles.to_string()]),
            WindowFunction::Shift { arg, rows, .. } => {
                (if *rows < 0 { "lag" } else { "lead" }, vec![arg.to_string(), rows.abs().to_string()])
            }
            WindowFunction::Nth { arg, nth, .. } => ("nth_value", vec![arg.to_string(), nth.to_string()]),
            WindowFunction::Aggregate(aggregate) => return aggregate.fmt(f),
        };
        write!(f, "{name}({})", list(args))
    }
}
