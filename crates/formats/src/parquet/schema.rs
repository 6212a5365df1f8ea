//! From a file's types, as the library gives them, to ours. Each walk meets the leaves in the file's order.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use mrjoin_values::Type;
use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescPtr;

use super::meaning::is_uuid;

pub fn children(typed: &DataType) -> &[FieldRef] {
    match typed {
        DataType::Struct(fields) => fields,
        DataType::List(element) | DataType::Map(element, _) => std::slice::from_ref(element),
        _ => &[],
    }
}

pub fn count_leaves(typed: &DataType) -> usize {
    if typed.is_nested() {
        children(typed).iter().map(|child| count_leaves(child.data_type())).sum()
    } else {
        1
    }
}

/// As the library is to decode it: strings as unchecked views, and INT96 as microseconds. As nanoseconds it would
/// wrap around outside the years 1677 to 2262.
pub fn as_decoded<'a>(field: &Field, leaves: &mut impl Iterator<Item = &'a ColumnDescPtr>) -> FieldRef {
    let typed = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| as_decoded(field, leaves)).collect())
        }
        DataType::List(element) => DataType::List(as_decoded(element, leaves)),
        DataType::Map(entry, is_sorted) => DataType::Map(as_decoded(entry, leaves), *is_sorted),
        other => match (leaves.next().map(|leaf| leaf.physical_type()), other) {
            (Some(Physical::INT96), _) => DataType::Timestamp(TimeUnit::Microsecond, None),
            (_, DataType::Utf8) => DataType::Utf8View,
            (_, DataType::Binary) => DataType::BinaryView,
            _ => other.clone(),
        },
    };
    Arc::new(field.clone().with_data_type(typed))
}

/// An error is the name of a type that cannot be read.
pub fn type_of<'a>(
    typed: &DataType,
    leaves: &mut impl Iterator<Item = &'a ColumnDescPtr>,
) -> Result<Type, String> {
    Ok(match typed {
        DataType::Struct(fields) => {
            let fields = fields.iter().map(|field| Ok((field.name(), type_of(field.data_type(), leaves)?)));
            Type::struct_of(fields.collect::<Result<Vec<_>, String>>()?)
        }
        DataType::List(element) => Type::array_of(type_of(element.data_type(), leaves)?),
        DataType::Map(entry, _) => match type_of(entry.data_type(), leaves)?.fields() {
            [key, value] => Type::map_of(key.ty.clone(), value.ty.clone()),
            _ => return Err("map without values".into()),
        },
        _ if leaves.next().is_some_and(|leaf| is_uuid(leaf)) => Type::String,
        DataType::Null => Type::Null,
        DataType::Boolean => Type::Boolean,
        DataType::Int8 => Type::TinyInt,
        DataType::Int16 | DataType::UInt8 => Type::SmallInt,
        DataType::Int32 | DataType::UInt16 => Type::Int,
        DataType::Int64 | DataType::UInt32 => Type::BigInt,
        DataType::UInt64 => Type::Decimal(20, 0),
        DataType::Float16 | DataType::Float32 => Type::Float,
        DataType::Float64 => Type::Double,
        &DataType::Decimal128(precision @ 1..=38, scale @ 0..=38) => Type::Decimal(precision, scale as u8),
        DataType::Utf8View => Type::String,
        DataType::BinaryView | DataType::FixedSizeBinary(_) => Type::Binary,
        DataType::Date32 => Type::Date,
        DataType::Timestamp(..) => Type::Timestamp,
        other => return Err(other.to_string().to_lowercase()),
    })
}

/// Adds the leaves that a pruned type has, each with its number in the file and the library's type for it.
pub fn leaves_of<'a>(
    typed: &'a DataType,
    kept: &Type,
    first: usize,
    leaves: &mut Vec<(usize, &'a DataType)>,
) {
    match typed {
        DataType::List(element) => {
            leaves_of(element.data_type(), &kept.element().expect("it is an array"), first, leaves)
        }
        DataType::Struct(_) | DataType::Map(..) => {
            let (fields, entry) = match typed {
                DataType::Map(entry, _) => (children(entry.data_type()), kept.element()),
                _ => (children(typed), None),
            };
            let mut next = first;
            for (index, field) in fields.iter().enumerate() {
                let own = match &entry {
                    Some(entry) => entry.fields().get(index),
                    None => kept.fields().iter().find(|own| own.name == *field.name()),
                };
                if let Some(own) = own {
                    leaves_of(field.data_type(), &own.ty, next, leaves);
                }
                next += count_leaves(field.data_type());
            }
        }
        _ => leaves.push((first, typed)),
    }
}
