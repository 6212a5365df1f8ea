//! Some rows, as columns.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::FilterBuilder;
use arrow::datatypes::DataType;

use crate::{column, nested};

/// Large enough that a batch's own cost is small, and small enough that a few columns fit the L2 cache.
pub const BATCH_ROWS: usize = 8192;

/// A batch of long rows has fewer, so as to take about this much.
pub const BATCH_BYTES: usize = 1 << 20;

/// It may have rows and no columns, as under `count(*)`.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub columns: Vec<ArrayRef>,
    pub rows: usize,
}

impl Batch {
    pub fn new(columns: Vec<ArrayRef>, rows: usize) -> Batch {
        debug_assert!(columns.iter().all(|column| column.len() == rows));
        Batch { columns, rows }
    }

    pub fn select(&self, columns: &[usize]) -> Batch {
        Batch::new(columns.iter().map(|&index| self.columns[index].clone()).collect(), self.rows)
    }

    pub fn slice(&self, rows: Range<usize>) -> Batch {
        Batch::new(
            self.columns.iter().map(|column| column.slice(rows.start, rows.len())).collect(),
            rows.len(),
        )
    }

    /// Slices of at most this many rows.
    pub fn chunks(&self, rows: usize) -> impl Iterator<Item = Batch> {
        (0..self.rows).step_by(rows).map(move |start| self.slice(start..self.rows.min(start + rows)))
    }

    pub fn take(&self, rows: &UInt32Array) -> Batch {
        Batch::new(self.columns.iter().map(|column| column::take(column, rows)).collect(), rows.len())
    }

    pub fn filter(&self, kept: &BooleanBuffer) -> Batch {
        let rows = kept.count_set_bits();
        if rows == self.rows || self.columns.is_empty() {
            return Batch::new(self.columns.clone(), rows);
        }
        let filter = FilterBuilder::new(&BooleanArray::new(kept.clone(), None)).optimize().build();
        let columns = self.columns.iter().map(|column| filter.filter(column).expect("the lengths agree"));
        Batch::new(columns.collect(), rows)
    }

    /// There must be at least one.
    pub fn concat(batches: &[Batch]) -> Batch {
        let column = |index: usize| column::concat(&Batch::parts(batches, index));
        Batch::new(
            (0..batches[0].columns.len()).map(column).collect(),
            batches.iter().map(|batch| batch.rows).sum(),
        )
    }

    /// The same rows in order, with small batches joined.
    pub fn coalesced(batches: Vec<Batch>) -> impl Iterator<Item = Batch> {
        let mut batches = batches.into_iter().peekable();
        std::iter::from_fn(move || {
            let mut parts = vec![batches.next()?];
            let (mut rows, mut bytes) = (parts[0].rows, parts[0].bytes());
            while let Some(next) =
                batches.next_if(|next| rows + next.rows <= BATCH_ROWS && bytes < BATCH_BYTES)
            {
                rows += next.rows;
                bytes += next.bytes();
                parts.push(next);
            }
            Some(if parts.len() == 1 { parts.remove(0) } else { Batch::concat(&parts) })
        })
    }

    /// Each pick is a batch and a row of it.
    pub fn interleave(batches: &[Batch], picks: &[(usize, usize)]) -> Batch {
        let column = |index: usize| column::interleave(&Batch::parts(batches, index), picks);
        Batch::new((0..batches[0].columns.len()).map(column).collect(), picks.len())
    }

    fn parts(batches: &[Batch], index: usize) -> Vec<&dyn Array> {
        batches.iter().map(|batch| &*batch.columns[index]).collect()
    }

    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|column| column::bytes_of(column)).sum()
    }

    /// How many rows like these make a batch.
    pub fn rows_for_a_batch(&self) -> usize {
        rows_for(self.bytes(), self.rows)
    }

    /// The batch as it is fit to be kept or written: without the large buffers of which it uses little.
    pub fn compact(&self) -> Batch {
        Batch::new(self.columns.iter().map(compact).collect(), self.rows)
    }
}

fn rows_for(bytes: usize, rows: usize) -> usize {
    (BATCH_BYTES / (bytes / rows.max(1)).max(1)).clamp(1, BATCH_ROWS)
}

fn compact(column: &ArrayRef) -> ArrayRef {
    match column.data_type() {
        DataType::BinaryView => {
            let strings = column.as_binary_view();
            let kept = column::bytes_of(column) - 16 * column.len();
            let is_wasteful = kept > 0 && kept > strings.total_buffer_bytes_used() * 5 / 4;
            if is_wasteful { Arc::new(strings.gc()) } else { column.clone() }
        }
        DataType::List(_) => {
            let column = nested::without_strays(column);
            let lists = nested::Lists::of(&column);
            lists.with_elements(compact(lists.elements()))
        }
        DataType::Struct(_) => {
            let fields = column.as_struct().columns().iter().map(compact).collect();
            nested::structs(fields, column.nulls().cloned(), column.len())
        }
        _ => column.clone(),
    }
}
