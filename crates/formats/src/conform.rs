//! From the types that a file has to those that its table has. Only a change that keeps every value is made.

use arrow::array::{Array, ArrayRef};
use mrjoin_core::error::{Result, bail};
use mrjoin_expr::cast_column;
use mrjoin_values::nested::{self, Lists};
use mrjoin_values::{Dialect, Type, column, decimal};

pub fn conform(column: &ArrayRef, stored: &Type, wanted: &Type, dialect: &Dialect) -> Result<ArrayRef> {
    let is_bytes = |ty: &Type| ty.is_text() || *ty == Type::Binary;
    match (stored, wanted) {
        _ if stored == wanted => Ok(column.clone()),
        (Type::Array(_), Type::Array(_)) | (Type::Map(..), Type::Map(..)) => {
            let [stored, wanted] = [stored, wanted].map(|ty| ty.element().expect("it has elements"));
            let lists = Lists::of(column);
            Ok(lists.with_elements(conform(lists.elements(), &stored, &wanted, dialect)?))
        }
        (Type::Struct(own), Type::Struct(fields)) => {
            let mut columns = Vec::new();
            for field in fields.iter() {
                columns.push(match own.iter().position(|own| own.name.eq_ignore_ascii_case(&field.name)) {
                    Some(index) => {
                        conform(&nested::field(column, index), &own[index].ty, &field.ty, dialect)?
                    }
                    None => column::all_null(&field.ty, column.len()),
                });
            }
            Ok(nested::structs(columns, column.nulls().cloned(), column.len()))
        }
        // Only Hive cuts a VARCHAR short.
        (_, Type::Varchar(_)) if is_bytes(stored) && !dialect.is_hive() => Ok(column.clone()),
        _ if is_bytes(stored) && is_bytes(wanted) => cast_column(column, &Type::String, wanted, dialect),
        _ if widens(stored, wanted) || (dialect.is_hive() && wanted.is_text() && !stored.is_nested()) => {
            cast_column(column, stored, wanted, dialect)
        }
        _ => bail!(Data, "the file has it as {stored}, and the table as {wanted}"),
    }
}

/// A value that is too large for the new type is an error when it is read.
pub fn widens(stored: &Type, wanted: &Type) -> bool {
    match (stored, wanted) {
        (Type::Null, _) | (Type::Date, Type::Timestamp) | (Type::Float, Type::Double) => true,
        (Type::TinyInt | Type::SmallInt | Type::Int, Type::Double) => true,
        _ => {
            let are_exact = stored.range().is_some() && wanted.range().is_some();
            are_exact && decimal::scale_of(stored) <= decimal::scale_of(wanted)
        }
    }
}
