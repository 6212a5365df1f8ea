//! Comparisons, and tests against a list of constants.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::cmp;
use arrow::datatypes::DataType;
use foldhash::HashSet;
use mrjoin_values::column::{self, Native, values};
use mrjoin_values::{Scalar, Type, keys, view_of, with_integer};

use super::Operand;
use crate::expr::Comparison;

pub fn compare(comparison: Comparison, left: &Operand, right: &Operand, rows: usize) -> ArrayRef {
    if comparison == Comparison::NotDistinct {
        return not_distinct(left, right, rows);
    } else if left.is_constant && !right.is_constant {
        return compare(comparison.mirrored(), right, left, rows);
    }
    let nulls = NullBuffer::union(left.nulls(rows).as_ref(), right.nulls(rows).as_ref());
    let bits = with_integer!(left.column.data_type(), T => integers::<T>(comparison, left, right), _ => {
        let canonical = |operand: &Operand| Operand { column: keys::canonical(&operand.column), ..*operand };
        others(comparison, &canonical(left), &canonical(right), rows)
    });
    column::of_bits(bits, nulls)
}

fn not_distinct(left: &Operand, right: &Operand, rows: usize) -> ArrayRef {
    let is_null = |operand: &Operand| {
        operand.nulls(rows).map_or(BooleanBuffer::new_unset(rows), |nulls| !nulls.inner())
    };
    let are_equal = column::true_rows(&compare(Comparison::Equal, left, right, rows));
    column::of_bits(&are_equal | &(&is_null(left) & &is_null(right)), None)
}

fn integers<T: Native>(comparison: Comparison, left: &Operand, right: &Operand) -> BooleanBuffer {
    #[inline(always)]
    fn test<T: Native>(left: &Operand, right: &Operand, holds: impl Fn(T, T) -> bool) -> BooleanBuffer {
        let (ours, theirs) = (values::<T>(&left.column), values::<T>(&right.column));
        if right.is_constant {
            column::test(ours, |value| holds(value, theirs[0]))
        } else {
            let theirs = &theirs[..ours.len()];
            BooleanBuffer::collect_bool(ours.len(), |row| holds(ours[row], theirs[row]))
        }
    }
    let bits = match comparison {
        Comparison::Less | Comparison::GreaterOrEqual => test::<T>(left, right, |a, b| a < b),
        Comparison::Greater | Comparison::LessOrEqual => test::<T>(left, right, |a, b| a > b),
        _ => test::<T>(left, right, |a, b| a == b),
    };
    let is_negated =
        matches!(comparison, Comparison::GreaterOrEqual | Comparison::LessOrEqual | Comparison::NotEqual);
    if is_negated { !&bits } else { bits }
}

fn others(comparison: Comparison, left: &Operand, right: &Operand, rows: usize) -> BooleanBuffer {
    if left.column.data_type().is_nested() {
        let (ours, theirs) = (keys::comparable_values(&left.column), keys::comparable_values(&right.column));
        return BooleanBuffer::collect_bool(rows, |row| {
            let order = ours.row(left.slot(row)).cmp(&theirs.row(right.slot(row)));
            [order.is_eq(), order.is_ne(), order.is_lt(), order.is_le(), order.is_gt(), order.is_ge()]
                [comparison as usize]
        });
    }
    let kernel = [cmp::eq, cmp::neq, cmp::lt, cmp::lt_eq, cmp::gt, cmp::gt_eq][comparison as usize];
    kernel(left, right).expect("both sides have one type").values().clone()
}

/// The constants of an IN, in the form that is quickest to search.
pub enum ValueSet {
    Few(Vec<Operand>),
    Integers(HashSet<i128>),
    /// A string of up to twelve bytes is all in its view.
    Texts {
        short: HashSet<u128>,
        long: HashSet<Vec<u8>>,
    },
    Others(HashSet<Scalar>),
}

impl ValueSet {
    pub fn new(values: &[Scalar], ty: &Type) -> ValueSet {
        match ty.held_as() {
            _ if values.len() <= 4 => {
                ValueSet::Few(values.iter().map(|value| Operand::constant(value.to_column(ty))).collect())
            }
            DataType::Int32 | DataType::Int64 | DataType::Decimal128(..) => {
                ValueSet::Integers(values.iter().filter_map(Scalar::as_integer).collect())
            }
            DataType::BinaryView => {
                let (short, long): (Vec<_>, _) =
                    values.iter().filter_map(Scalar::as_bytes).partition(|text| text.len() <= 12);
                ValueSet::Texts {
                    short: short.into_iter().map(|text| view_of(text, 0, 0)).collect(),
                    long: long.into_iter().map(<[u8]>::to_vec).collect(),
                }
            }
            _ => ValueSet::Others(
                values.iter().map(|value| Scalar::at(&keys::canonical(&value.to_column(ty)), 0)).collect(),
            ),
        }
    }

    pub fn contains(&self, column: &ArrayRef) -> ArrayRef {
        let rows = column.len();
        let bits = match self {
            ValueSet::Few(constants) => {
                constants.iter().fold(BooleanBuffer::new_unset(rows), |found, constant| {
                    let equal = compare(Comparison::Equal, &Operand::varying(column.clone()), constant, rows);
                    &found | equal.as_boolean().values()
                })
            }
            ValueSet::Integers(set) => column::test(&column::widened(column), |value| set.contains(&value)),
            ValueSet::Texts { short, long } => {
                let texts = column.as_binary_view();
                BooleanBuffer::collect_bool(rows, |row| match texts.views()[row] {
                    view if view as u32 <= 12 => short.contains(&view),
                    _ => long.contains(texts.value(row)),
                })
            }
            ValueSet::Others(set) => {
                let column = keys::canonical(column);
                BooleanBuffer::collect_bool(rows, |row| set.contains(&Scalar::at(&column, row)))
            }
        };
        column::of_bits(bits, column.nulls().cloned())
    }
}
