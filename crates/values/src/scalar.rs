//! One value of any type: a constant in a plan, or a row's value where speed does not matter.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::DataType;
use mrjoin_core::text::Text;
use serde::{Deserialize, Serialize};

use crate::nested::{self, ListEnds, Lists};
use crate::{Strings, Type, column};

/// Like a column, it means nothing without its `Type`. The order is SQL's, with NULL as the least.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Scalar {
    Null,
    Boolean(bool),
    /// Also a decimal without its point, a date, a timestamp or an interval.
    Integer(i128),
    Double(Double),
    Bytes(Text),
    /// The elements of an array, the entries of a map, or the fields of a struct.
    Nested(Vec<Scalar>),
}

/// NaN equals itself and is the greatest. The two zeros are different constants, since they print differently.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Double(u64);

impl Scalar {
    pub fn double(value: f64) -> Scalar {
        Scalar::Double(Double(if value.is_nan() { f64::NAN } else { value }.to_bits()))
    }

    pub fn bytes(value: impl AsRef<[u8]>) -> Scalar {
        Scalar::Bytes(value.as_ref().into())
    }

    pub fn is_null(&self) -> bool {
        *self == Scalar::Null
    }

    pub fn as_integer(&self) -> Option<i128> {
        if let Scalar::Integer(value) = self { Some(*value) } else { None }
    }

    pub fn as_double(&self) -> Option<f64> {
        if let Scalar::Double(Double(bits)) = self { Some(f64::from_bits(*bits)) } else { None }
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Scalar::Bytes(value) = self { Some(value) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    pub fn as_nested(&self) -> Option<&[Scalar]> {
        if let Scalar::Nested(parts) = self { Some(parts) } else { None }
    }

    pub fn at(column: &dyn Array, row: usize) -> Scalar {
        match column.data_type() {
            _ if column.is_null(row) => Scalar::Null,
            DataType::Boolean => Scalar::Boolean(column.as_boolean().value(row)),
            DataType::Int32 => Scalar::Integer(column::values::<i32>(column)[row].into()),
            DataType::Int64 => Scalar::Integer(column::values::<i64>(column)[row].into()),
            DataType::Decimal128(..) => Scalar::Integer(column::values::<i128>(column)[row]),
            DataType::Float64 => Scalar::double(column::values::<f64>(column)[row]),
            DataType::BinaryView => Scalar::bytes(column.as_binary_view().value(row)),
            DataType::List(_) => {
                let lists = Lists::of(column);
                Scalar::Nested(
                    lists.range(row).map(|element| Scalar::at(lists.elements(), element)).collect(),
                )
            }
            _ => Scalar::Nested(
                column.as_struct().columns().iter().map(|field| Scalar::at(field, row)).collect(),
            ),
        }
    }

    /// A column of one row.
    pub fn to_column(&self, ty: &Type) -> ArrayRef {
        Scalar::column(&[self], ty)
    }

    pub fn column(values: &[&Scalar], ty: &Type) -> ArrayRef {
        let integers = || values.iter().map(|value| value.as_integer());
        match ty.held_as() {
            DataType::Boolean => {
                let truth = |value: &&Scalar| (!value.is_null()).then_some(**value == Scalar::Boolean(true));
                Arc::new(BooleanArray::from_iter(values.iter().map(truth)))
            }
            DataType::Int32 => column::of_options(integers().map(|value| Some(value? as i32))),
            DataType::Int64 => column::of_options(integers().map(|value| Some(value? as i64))),
            DataType::Decimal128(..) => column::of_options(integers()),
            DataType::Float64 => column::of_options(values.iter().map(|value| value.as_double())),
            DataType::BinaryView => Strings::column(values.iter().map(|value| value.as_bytes())),
            DataType::List(_) => {
                let (mut ends, mut elements) = (ListEnds::default(), Vec::new());
                for value in values {
                    elements.extend(value.as_nested().unwrap_or_default());
                    if value.is_null() { ends.push_null() } else { ends.end_at(elements.len()) }
                }
                ends.finish(Scalar::column(&elements, &ty.element().expect("it is held as a list")))
            }
            _ => {
                let field = |(index, field): (usize, &crate::Field)| {
                    let parts =
                        values.iter().map(|value| value.as_nested().map_or(&Scalar::Null, |all| &all[index]));
                    Scalar::column(&Vec::from_iter(parts), &field.ty)
                };
                let nulls = values.iter().map(|value| !value.is_null()).collect();
                nested::structs(
                    ty.fields().iter().enumerate().map(field).collect(),
                    Some(nulls),
                    values.len(),
                )
            }
        }
    }
}

impl PartialEq for Double {
    fn eq(&self, other: &Double) -> bool {
        self.0 == other.0
    }
}

impl Eq for Double {}

impl Hash for Double {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl Ord for Double {
    fn cmp(&self, other: &Double) -> Ordering {
        f64::from_bits(self.0).total_cmp(&f64::from_bits(other.0))
    }
}

impl PartialOrd for Double {
    fn partial_cmp(&self, other: &Double) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
