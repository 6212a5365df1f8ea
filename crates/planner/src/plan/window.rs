//! Window functions that share their partitions and their order.

use mrjoin_expr::{Column, WindowFunction};
use serde::{Deserialize, Serialize};

use super::SortKey;

#[derive(Clone, Serialize, Deserialize)]
pub struct Window {
    pub partition_by: Vec<Column>,
    pub order_by: Vec<SortKey>,
    pub columns: Vec<WindowColumn>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WindowColumn {
    pub column: Column,
    pub function: WindowFunction,
    pub frame: Frame,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub start: FrameBound,
    pub end: FrameBound,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum FrameBound {
    /// The partition's first or last row.
    Unbounded,
    /// So many rows after the current one.
    Rows(i64),
    /// The first or last row that is equal to the current one in the order.
    Peers,
    /// The first or last row whose `key` is within the current row's `limit`. Both have one type.
    Value { key: Column, limit: Column },
}

impl Frame {
    pub const WHOLE: Frame = Frame { start: FrameBound::Unbounded, end: FrameBound::Unbounded };
}

impl Window {
    /// Numbers the rows of each partition.
    pub fn numbering(partition_by: Vec<Column>, order_by: Vec<SortKey>, column: Column) -> Window {
        Window {
            partition_by,
            order_by,
            columns: vec![WindowColumn { column, function: WindowFunction::RowNumber, frame: Frame::WHOLE }],
        }
    }
}
