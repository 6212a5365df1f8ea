//! The types that Hive and Spark share, and the few kinds of Arrow array that hold them.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{self as arrow_types, ArrowPrimitiveType, DataType, Decimal128Type};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// That of a bare NULL.
    Null,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    /// The precision, and the scale.
    Decimal(u8, u8),
    /// Bytes in any encoding. Functions that count characters take them for UTF-8.
    String,
    /// Its values are padded with spaces to this many characters.
    Char(u32),
    Varchar(u32),
    Binary,
    /// Days from 1970.
    Date,
    /// Microseconds from 1970, on the clocks of the session's time zone.
    Timestamp,
    Interval(Interval),
    Array(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    Struct(Arc<[Field]>),
}

/// What an interval counts. A date stays a date if months or whole days are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Interval {
    Months,
    /// Counted in microseconds, like the next.
    Days,
    Time,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: Type,
}

impl Type {
    /// A decimal of up to this many digits is held in 64 bits.
    pub const NARROW_DIGITS: u8 = 18;

    pub fn array_of(element: Type) -> Type {
        Type::Array(Arc::new(element))
    }

    pub fn map_of(key: Type, value: Type) -> Type {
        Type::Map(Arc::new(key), Arc::new(value))
    }

    pub fn struct_of<N: Into<String>>(fields: impl IntoIterator<Item = (N, Type)>) -> Type {
        Type::Struct(fields.into_iter().map(|(name, ty)| Field { name: name.into(), ty }).collect())
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Type::TinyInt | Type::SmallInt | Type::Int | Type::BigInt)
    }

    pub fn is_floating(&self) -> bool {
        matches!(self, Type::Float | Type::Double)
    }

    pub fn is_decimal(&self) -> bool {
        matches!(self, Type::Decimal(..))
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || self.is_floating() || self.is_decimal()
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Type::String | Type::Char(_) | Type::Varchar(_))
    }

    pub fn is_temporal(&self) -> bool {
        matches!(self, Type::Date | Type::Timestamp)
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Type::Array(_) | Type::Map(..) | Type::Struct(_))
    }

    /// Whether this type, or one inside it, passes the test.
    pub fn contains(&self, test: &impl Fn(&Type) -> bool) -> bool {
        test(self)
            || match self {
                Type::Array(element) => element.contains(test),
                Type::Map(key, value) => key.contains(test) || value.contains(test),
                Type::Struct(fields) => fields.iter().any(|field| field.ty.contains(test)),
                _ => false,
            }
    }

    /// The type with each one inside it that is not nested replaced.
    pub fn map_leaves(&self, replace: &impl Fn(&Type) -> Type) -> Type {
        match self {
            Type::Array(element) => Type::array_of(element.map_leaves(replace)),
            Type::Map(key, value) => Type::map_of(key.map_leaves(replace), value.map_leaves(replace)),
            Type::Struct(fields) => {
                Type::struct_of(fields.iter().map(|field| (&field.name, field.ty.map_leaves(replace))))
            }
            leaf => replace(leaf),
        }
    }

    /// What an array holds. A map is held as an array of its entries.
    pub fn element(&self) -> Option<Type> {
        match self {
            Type::Array(element) => Some(Type::clone(element)),
            Type::Map(key, value) => {
                Some(Type::struct_of([("key", Type::clone(key)), ("value", Type::clone(value))]))
            }
            _ => None,
        }
    }

    /// Those of a struct.
    pub fn fields(&self) -> &[Field] {
        match self {
            Type::Struct(fields) => fields,
            _ => &[],
        }
    }

    /// The least and the greatest value of an integer or, without its point, of a decimal.
    pub fn range(&self) -> Option<(i128, i128)> {
        let of_bits = |bits: u32| (-(1 << (bits - 1)), (1 << (bits - 1)) - 1);
        Some(match *self {
            Type::TinyInt => of_bits(8),
            Type::SmallInt => of_bits(16),
            Type::Int => of_bits(32),
            Type::BigInt => of_bits(64),
            Type::Decimal(precision, _) => {
                let most = 10i128.pow(precision.into()) - 1;
                (-most, most)
            }
            _ => return None,
        })
    }

    /// How a column of this type is held. Many types share one kind of array, so that each kernel is written for
    /// few. An array therefore means nothing without its `Type`.
    pub fn held_as(&self) -> DataType {
        match self {
            Type::Null | Type::Boolean => DataType::Boolean,
            Type::TinyInt | Type::SmallInt | Type::Int | Type::Date => DataType::Int32,
            Type::BigInt | Type::Timestamp | Type::Interval(_) => DataType::Int64,
            Type::Decimal(..=Type::NARROW_DIGITS, _) => DataType::Int64,
            Type::Decimal(..) => Decimal128Type::DATA_TYPE,
            Type::Float | Type::Double => DataType::Float64,
            Type::String | Type::Char(_) | Type::Varchar(_) | Type::Binary => DataType::BinaryView,
            Type::Array(_) | Type::Map(..) => {
                DataType::List(element_field(self.element().expect("it has elements").held_as()))
            }
            Type::Struct(fields) => {
                DataType::Struct(numbered_fields(fields.iter().map(|field| field.ty.held_as())))
            }
        }
    }
}

pub(crate) fn element_field(element: DataType) -> arrow_types::FieldRef {
    Arc::new(arrow_types::Field::new_list_field(element, true))
}

/// The fields of a struct's array have no names of their own, so renaming them costs nothing.
pub(crate) fn numbered_fields(types: impl Iterator<Item = DataType>) -> arrow_types::Fields {
    types.enumerate().map(|(index, held)| arrow_types::Field::new(index.to_string(), held, true)).collect()
}

/// As the metastore spells it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Null => f.write_str("void"),
            Type::Boolean => f.write_str("boolean"),
            Type::TinyInt => f.write_str("tinyint"),
            Type::SmallInt => f.write_str("smallint"),
            Type::Int => f.write_str("int"),
            Type::BigInt => f.write_str("bigint"),
            Type::Float => f.write_str("float"),
            Type::Double => f.write_str("double"),
            Type::Decimal(precision, scale) => write!(f, "decimal({precision},{scale})"),
            Type::String => f.write_str("string"),
            Type::Char(length) => write!(f, "char({length})"),
            Type::Varchar(length) => write!(f, "varchar({length})"),
            Type::Binary => f.write_str("binary"),
            Type::Date => f.write_str("date"),
            Type::Timestamp => f.write_str("timestamp"),
            Type::Interval(_) => f.write_str("interval"),
            Type::Array(element) => write!(f, "array<{element}>"),
            Type::Map(key, value) => write!(f, "map<{key},{value}>"),
            Type::Struct(fields) => {
                let fields: Vec<_> =
                    fields.iter().map(|field| format!("{}:{}", field.name, field.ty)).collect();
                write!(f, "struct<{}>", fields.join(","))
            }
        }
    }
}
