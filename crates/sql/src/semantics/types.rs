//! Spark's types, and the type in which two of them meet.

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::datatype::DataTypeExt;
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::sql::sqlparser::ast::{self, ExactNumberInfo};

use crate::failure::{Fallible, unfit};
use crate::values::decimal::{MOST_DIGITS, bounded, digits_of};
use crate::values::{TEXT, TIMESTAMP, type_name};

pub fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8 | DataType::Utf8View)
}

/// The type that both are brought to when they are compared, or stand in one column.
pub fn common(a: &DataType, b: &DataType) -> Fallible<DataType> {
    use DataType::*;
    let one_way = |a: &DataType, b: &DataType| match (a, b) {
        _ if is_text(a) && (is_text(b) || b.is_null()) => Some(TEXT),
        _ if a == b || b.is_null() => Some(a.clone()),
        _ if is_text(a) && b.is_integer() => Some(Int64),
        _ if is_text(a) && b.is_numeric() => Some(Float64),
        _ if is_text(a) => Some(b.clone()),
        (Date32, Timestamp(..)) => Some(TIMESTAMP),
        _ if a.is_floating() && b.is_numeric() => Some(Float64),
        _ if a.is_signed_integer() && b.is_signed_integer() => Some(a.max(b).clone()),
        _ if b.is_floating() => None,
        _ => {
            let ((precision, scale), (other_precision, other_scale)) =
                digits_of(a).zip(digits_of(b)).filter(|_| !a.is_null())?;
            let (whole, scale) =
                ((precision - scale).max(other_precision - other_scale), scale.max(other_scale));
            Some(bounded(whole + scale, scale.min(MOST_DIGITS - whole)))
        }
    };
    let refusal = || unfit(format!("{} and {} do not go together; use CAST", type_name(a), type_name(b)));
    one_way(a, b).or_else(|| one_way(b, a)).ok_or_else(refusal)
}

pub fn common_of(types: &[DataType]) -> Fallible<DataType> {
    // Text comes last, so that it meets the type that the others have agreed on.
    let (text, others): (Vec<_>, Vec<_>) = types.iter().partition(|data_type| is_text(data_type));
    others.into_iter().chain(text).try_fold(DataType::Null, |so_far, next| common(&so_far, next))
}

/// Whether `to` has every value of `from`.
pub fn widens_to(from: &DataType, to: &DataType) -> bool {
    let holds = |((precision, scale), (wider, finer))| scale <= finer && precision - scale <= wider - finer;
    match (from, to) {
        _ if from == to || from.is_null() => true,
        (_, DataType::Decimal128(..)) => digits_of(from).zip(digits_of(to)).is_some_and(holds),
        (DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Float32, DataType::Float64) => true,
        _ => from.is_signed_integer() && to.is_signed_integer() && from < to,
    }
}

/// `None` for a type that mrjoin has no values of.
pub fn of_sql(data_type: &ast::DataType) -> Option<DataType> {
    use ast::DataType::*;
    Some(match data_type {
        Boolean | Bool => DataType::Boolean,
        TinyInt(_) => DataType::Int8,
        SmallInt(_) => DataType::Int16,
        Int(_) | Integer(_) => DataType::Int32,
        BigInt(_) => DataType::Int64,
        Float(ExactNumberInfo::None) | Real => DataType::Float32,
        Double(_) | DoublePrecision => DataType::Float64,
        Decimal(digits) | Numeric(digits) | Dec(digits) => match *digits {
            ExactNumberInfo::None => bounded(10, 0),
            ExactNumberInfo::Precision(precision @ 1..=38) => bounded(precision as i32, 0),
            ExactNumberInfo::PrecisionAndScale(precision @ 1..=38, scale)
                if (0..=precision as i64).contains(&scale) =>
            {
                bounded(precision as i32, scale as i32)
            }
            _ => return None,
        },
        String(_) | Varchar(_) | Char(_) | Text => TEXT,
        Binary(None) => DataType::BinaryView,
        Date => DataType::Date32,
        Timestamp(None, ast::TimezoneInfo::None) | TimestampNtz(None) => TIMESTAMP,
        _ => return None,
    })
}

#[derive(Debug)]
pub struct Types;

impl TypePlanner for Types {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> Fallible<Option<FieldRef>> {
        let data_type =
            of_sql(sql_type).ok_or_else(|| unfit(format!("the type {sql_type} is not supported")))?;
        Ok(Some(data_type.into_nullable_field_ref()))
    }
}
