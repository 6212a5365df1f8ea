//! The least and the greatest of the values that are written.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use mrjoin_values::column::values;
use mrjoin_values::{Scalar, with_integer};

use crate::reading::Bounds;

#[derive(Clone, Default)]
pub struct Statistics {
    pub bounds: Option<Bounds>,
    pub values: u64,
    pub nulls: u64,
    /// If so, no reader's order of doubles fits the bounds.
    pub has_nan: bool,
}

impl Statistics {
    /// None of the values is null.
    pub fn widen(&mut self, column: &ArrayRef) {
        let ends = with_integer!(column.data_type(), T => ends_of(values::<T>(column)), _ => self.other_ends(column));
        if let Some([least, most]) = ends {
            self.include(Bounds { least, most });
        }
    }

    fn other_ends(&mut self, column: &ArrayRef) -> Option<[Scalar; 2]> {
        match column.data_type() {
            _ if column.is_empty() => None,
            DataType::Float64 => {
                let all = values::<f64>(column).iter().copied();
                self.has_nan |= all.clone().any(f64::is_nan);
                let (least, most) =
                    (all.clone().fold(f64::INFINITY, f64::min), all.fold(f64::NEG_INFINITY, f64::max));
                Some([Scalar::double(if least == 0.0 { -0.0 } else { least }), Scalar::double(most + 0.0)])
            }
            DataType::Boolean => {
                let trues = column.as_boolean().true_count();
                Some([trues == column.len(), trues > 0].map(Scalar::Boolean))
            }
            DataType::BinaryView => {
                // A view has the first four bytes, which nearly always settle the order.
                let strings = column.as_binary_view();
                let start = |row: usize| ((strings.views()[row] >> 32) as u32).swap_bytes();
                let (mut least, mut most) = (0, 0);
                for row in 1..strings.len() {
                    if start(row) <= start(least) && strings.value(row) < strings.value(least) {
                        least = row;
                    } else if start(row) >= start(most) && strings.value(row) > strings.value(most) {
                        most = row;
                    }
                }
                Some([least, most].map(|row| Scalar::bytes(strings.value(row))))
            }
            _ => None,
        }
    }

    fn include(&mut self, other: Bounds) {
        self.bounds = Some(match self.bounds.take() {
            Some(own) => Bounds { least: own.least.min(other.least), most: own.most.max(other.most) },
            None => other,
        });
    }

    pub fn add(&mut self, other: &Statistics) {
        if let Some(bounds) = &other.bounds {
            self.include(bounds.clone());
        }
        self.values += other.values;
        self.nulls += other.nulls;
        self.has_nan |= other.has_nan;
    }
}

fn ends_of<T: Copy + Ord + Into<i128>>(integers: &[T]) -> Option<[Scalar; 2]> {
    let ends = [integers.iter().copied().min()?, integers.iter().copied().max()?];
    Some(ends.map(|end| Scalar::Integer(end.into())))
}
