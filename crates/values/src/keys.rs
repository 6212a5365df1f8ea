//! Values as keys of joins, groups and sorts, where those that SQL calls equal must be the same bits.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, Rows, SortField};
use xxhash_rust::xxh3::xxh3_64;

use crate::column::{self, nulls_of, values};
use crate::nested;

/// -0.0 is 0.0, and there is one NaN, which Arrow then orders last.
#[inline(always)]
pub fn canonical_double(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value + 0.0 }
}

/// Every column passes through this before it is compared, hashed or sorted.
pub fn canonical(column: &ArrayRef) -> ArrayRef {
    nested::map_leaves(column, &|leaf| match leaf.data_type() {
        DataType::Float64 => column::map(leaf, canonical_double),
        _ => leaf.clone(),
    })
}

/// Each row as bytes that compare as the rows do. The columns must be canonical.
pub fn comparable_rows(columns: &[ArrayRef], orders: impl IntoIterator<Item = SortOptions>) -> Rows {
    let field =
        |(column, order): (&ArrayRef, _)| SortField::new_with_options(column.data_type().clone(), order);
    let converter = RowConverter::new(columns.iter().zip(orders).map(field).collect());
    converter.and_then(|converter| converter.convert_columns(columns)).expect("Arrow orders all our types")
}

/// One column in ascending order, with nulls first.
pub fn comparable_values(column: &ArrayRef) -> Rows {
    comparable_rows(std::slice::from_ref(column), [SortOptions::default()])
}

const SEED: u64 = 0x243F_6A88_85A3_08D3;
const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;
const OF_NULL: u64 = 0x1319_8A2E_0370_7344;

/// Stirs a value into a hash.
#[inline(always)]
pub fn mix(hash: u64, value: u64) -> u64 {
    let product = u128::from(hash.rotate_left(23) ^ value) * u128::from(MULTIPLIER);
    product as u64 ^ (product >> 64) as u64
}

/// A hash of each row of canonical columns. It is the same in every process, since it decides which task gets a
/// row. An integer hashes alike in 32 and in 64 bits.
pub fn hashes(columns: &[ArrayRef], rows: usize) -> Vec<u64> {
    let mut hashes = vec![SEED; rows];
    for column in columns {
        stir_in(column, &mut hashes);
    }
    hashes
}

fn stir_in(column: &ArrayRef, hashes: &mut [u64]) {
    fn stir(column: &dyn Array, hashes: &mut [u64], values: impl Iterator<Item = u64>) {
        match nulls_of(column) {
            None => hashes.iter_mut().zip(values).for_each(|(hash, value)| *hash = mix(*hash, value)),
            Some(nulls) => {
                for ((hash, value), is_valid) in hashes.iter_mut().zip(values).zip(nulls) {
                    *hash = mix(*hash, if is_valid { value } else { OF_NULL });
                }
            }
        }
    }
    let halves = |value: u128| mix(mix(SEED, value as u64), (value >> 64) as u64);
    match column.data_type() {
        DataType::Boolean => stir(column, hashes, column.as_boolean().values().iter().map(u64::from)),
        DataType::Int32 => stir(column, hashes, values::<i32>(column).iter().map(|&value| value as u64)),
        DataType::Int64 => stir(column, hashes, values::<i64>(column).iter().map(|&value| value as u64)),
        DataType::Float64 => stir(column, hashes, values::<f64>(column).iter().map(|value| value.to_bits())),
        DataType::Decimal128(..) => {
            stir(column, hashes, values::<i128>(column).iter().map(|&value| halves(value as u128)))
        }
        DataType::BinaryView => {
            let strings = column.as_binary_view();
            // A short value's view is its length and its bytes.
            let hash = |(row, &view): (usize, &u128)| match view as u32 {
                ..=12 => halves(view),
                _ => xxh3_64(strings.value(row)),
            };
            stir(column, hashes, strings.views().iter().enumerate().map(hash))
        }
        _ => stir(column, hashes, comparable_values(column).iter().map(|row| xxh3_64(row.data()))),
    }
}
