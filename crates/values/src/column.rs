//! Columns of numbers and truth values, as slices and from vectors.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, NullBufferBuilder, PrimitiveArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute;
use arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Decimal128Type, Float64Type, Int32Type, Int64Type,
};

use crate::Type;

/// One of the four kinds of number that hold all values of fixed width.
pub trait Native: ArrowNativeTypeOp + PartialOrd + Default {
    type Arrow: ArrowPrimitiveType<Native = Self>;
}

impl Native for i32 {
    type Arrow = Int32Type;
}

impl Native for i64 {
    type Arrow = Int64Type;
}

impl Native for i128 {
    type Arrow = Decimal128Type;
}

impl Native for f64 {
    type Arrow = Float64Type;
}

/// Evaluates `$body` with `$native` as the integer that a `DataType` holds, or else `$other`.
#[macro_export]
macro_rules! with_integer {
    ($held:expr, $native:ident => $body:expr, _ => $other:expr) => {
        match $held {
            arrow::datatypes::DataType::Int32 => {
                type $native = i32;
                $body
            }
            arrow::datatypes::DataType::Int64 => {
                type $native = i64;
                $body
            }
            arrow::datatypes::DataType::Decimal128(..) => {
                type $native = i128;
                $body
            }
            _ => $other,
        }
    };
}

/// Like [`with_integer`], and for doubles too.
#[macro_export]
macro_rules! with_native {
    ($held:expr, $native:ident => $body:expr, _ => $other:expr) => {
        match $held {
            arrow::datatypes::DataType::Float64 => {
                type $native = f64;
                $body
            }
            held => $crate::with_integer!(held, $native => $body, _ => $other),
        }
    };
}

/// A null's slot holds any value.
#[inline]
pub fn values<T: Native>(column: &dyn Array) -> &[T] {
    column.as_primitive::<T::Arrow>().values()
}

pub fn of<T: Native>(values: Vec<T>, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(PrimitiveArray::<T::Arrow>::new(values.into(), nulls))
}

pub fn of_options<T: Native>(values: impl IntoIterator<Item = Option<T>>) -> ArrayRef {
    let mut missing = Vec::new();
    let value = |(row, value): (usize, Option<T>)| {
        value.unwrap_or_else(|| {
            missing.push(row);
            T::default()
        })
    };
    let values: Vec<T> = values.into_iter().enumerate().map(value).collect();
    let nulls = nulls_at(&missing, values.len());
    of(values, nulls)
}

pub fn of_bits(bits: BooleanBuffer, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(BooleanArray::new(bits, nulls))
}

/// Applies a function that cannot fail to every slot.
#[inline]
pub fn map<T: Native, U: Native>(column: &dyn Array, apply: impl Fn(T) -> U) -> ArrayRef {
    of(values::<T>(column).iter().map(|&value| apply(value)).collect(), column.nulls().cloned())
}

/// A bit for each value. The tests of 64 values are bytes first, since compilers turn that loop into vector code.
#[inline(always)]
pub fn test<T: Copy>(values: &[T], holds: impl Fn(T) -> bool) -> BooleanBuffer {
    let word = |values: &[T]| {
        let mut bytes = [0u8; 64];
        for (byte, &value) in bytes.iter_mut().zip(values) {
            *byte = holds(value).into();
        }
        let gathered =
            |eight: &[u8; 8]| (u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
        u64::from_le_bytes(std::array::from_fn(|index| gathered(&bytes.as_chunks().0[index])))
    };
    let (whole, rest) = values.as_chunks::<64>();
    let mut words = Vec::with_capacity(whole.len() + 1);
    words.extend(whole.iter().map(|values| word(values)));
    words.push(word(rest));
    BooleanBuffer::new(words.into(), 0, values.len())
}

pub fn all_null(ty: &Type, rows: usize) -> ArrayRef {
    arrow::array::new_null_array(&ty.held_as(), rows)
}

/// From the rows that are null. Arrow's own builder takes a call for every row.
pub fn nulls_at(missing: &[usize], rows: usize) -> Option<NullBuffer> {
    if missing.is_empty() {
        return None;
    }
    let mut nulls = NullBufferBuilder::new(rows);
    nulls.append_n_non_nulls(rows);
    for &row in missing {
        nulls.set_bit(row, false);
    }
    nulls.finish()
}

/// The nulls, if there are any.
#[inline]
pub fn nulls_of(column: &dyn Array) -> Option<&NullBuffer> {
    column.nulls().filter(|nulls| nulls.null_count() > 0)
}

/// The column with further nulls.
pub fn with_nulls(column: &ArrayRef, more: Option<&NullBuffer>) -> ArrayRef {
    match more.filter(|more| more.null_count() > 0) {
        None => column.clone(),
        Some(more) => {
            compute::nullif(column, &BooleanArray::new(!more.inner(), None)).expect("the lengths agree")
        }
    }
}

/// The rows in which a truth value is true, and so neither false nor null.
pub fn true_rows(column: &dyn Array) -> BooleanBuffer {
    let bits = column.as_boolean().values();
    nulls_of(column).map_or_else(|| bits.clone(), |nulls| bits & nulls.inner())
}

pub fn positions(bits: &BooleanBuffer) -> Vec<u32> {
    let mut rows = Vec::with_capacity(bits.count_set_bits());
    rows.extend(bits.set_indices_u32());
    rows
}

/// Undoes [`positions`].
pub fn bits_at(positions: impl Iterator<Item = u32>, rows: usize) -> BooleanBuffer {
    let mut words = vec![0u64; rows.div_ceil(64)];
    for row in positions {
        words[row as usize / 64] |= 1 << (row % 64);
    }
    BooleanBuffer::new(words.into(), 0, rows)
}

/// A null among `rows` gives a null.
pub fn take(column: &ArrayRef, rows: &UInt32Array) -> ArrayRef {
    compute::take(column, rows, None).expect("the rows are the column's")
}

pub fn concat(columns: &[&dyn Array]) -> ArrayRef {
    /// Every batch that is taken from a column of strings has a list of all its buffers.
    const MOST_BUFFERS: usize = 256;
    let all = compute::concat(columns).expect("the columns have one type");
    match all.as_binary_view_opt().filter(|strings| strings.data_buffers().len() > MOST_BUFFERS) {
        Some(strings) => Arc::new(strings.gc()),
        None => all,
    }
}

/// Each pick is a column and a row of it.
pub fn interleave(columns: &[&dyn Array], picks: &[(usize, usize)]) -> ArrayRef {
    compute::interleave(columns, picks).expect("the columns have one type")
}

/// Any column of integers, as the widest.
pub fn widened(column: &dyn Array) -> Vec<i128> {
    match column.data_type() {
        DataType::Int32 => values::<i32>(column).iter().map(|&value| value.into()).collect(),
        DataType::Int64 => values::<i64>(column).iter().map(|&value| value.into()).collect(),
        _ => values::<i128>(column).to_vec(),
    }
}

/// Undoes [`widened`], for values that fit the type.
pub fn narrowed(wide: Vec<i128>, nulls: Option<NullBuffer>, ty: &Type) -> ArrayRef {
    match ty.held_as() {
        DataType::Int32 => of(wide.into_iter().map(|value| value as i32).collect(), nulls),
        DataType::Int64 => of(wide.into_iter().map(|value| value as i64).collect(), nulls),
        _ => of(wide, nulls),
    }
}

/// About the memory that a column keeps from being freed, if it is no slice of a larger one.
pub fn bytes_of(column: &dyn Array) -> usize {
    match column.data_type() {
        DataType::BinaryView => {
            let buffers = column.as_binary_view().data_buffers();
            16 * column.len()
                + buffers.iter().map(|buffer| buffer.capacity().max(buffer.len())).sum::<usize>()
        }
        DataType::List(_) => 4 * column.len() + bytes_of(column.as_list::<i32>().values()),
        DataType::Struct(_) => column.as_struct().columns().iter().map(|field| bytes_of(field)).sum(),
        fixed => column.len() * fixed.primitive_width().unwrap_or(1),
    }
}
