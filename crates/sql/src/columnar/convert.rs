//! From the types that files have to those that tables have.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::DataType::{self, *};
use mrjoin_core::error::{Result, bail};

use crate::failure::Ours;
use crate::semantics::types::widens_to;
use crate::values::bytes::{has_stand_ins, is_clean, protect};
use crate::values::{TEXT, TIMESTAMP, type_name};

/// The type of a column that nobody declared. An error is the name of one that cannot be read.
pub fn table_type(stored: &DataType) -> Result<DataType, String> {
    Ok(match *stored {
        Null
        | Boolean
        | Int8
        | Int16
        | Int32
        | Int64
        | Float32
        | Float64
        | Date32
        | Decimal128(1..=38, 0..=38) => stored.clone(),
        UInt8 => Int16,
        UInt16 => Int32,
        UInt32 => Int64,
        UInt64 => Decimal128(20, 0),
        Float16 => Float32,
        Utf8 | Utf8View => TEXT,
        Binary | BinaryView | FixedSizeBinary(_) => BinaryView,
        Timestamp(..) => TIMESTAMP,
        List(_) | LargeList(_) => return Err("array".into()),
        Map(..) => return Err("map".into()),
        Struct(_) => return Err("struct".into()),
        _ => return Err(stored.to_string().to_lowercase()),
    })
}

/// Only a change of type that keeps every value is made.
pub fn as_declared(array: &ArrayRef, wanted: &DataType, is_padded: bool) -> Result<ArrayRef> {
    let cast = |array: &ArrayRef, to| {
        cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() }).ours()
    };
    let own = table_type(array.data_type());
    match (&own, wanted) {
        (Ok(Utf8View | BinaryView), Utf8View) => {
            let array =
                if let FixedSizeBinary(_) = array.data_type() { &cast(array, &Binary)? } else { array };
            Ok(strings(cast(array, own.as_ref().unwrap_or(wanted))?, is_padded))
        }
        (Ok(BinaryView), BinaryView) if matches!(array.data_type(), FixedSizeBinary(_)) => {
            cast(&cast(array, &Binary)?, wanted)
        }
        (Ok(own), _) if own == wanted || own.is_null() || (own.is_integer() && wanted.is_integer()) => {
            cast(array, wanted)
        }
        (Ok(Decimal128(_, scale)), Decimal128(_, wider)) if scale <= wider => cast(array, wanted),
        (Ok(own), _) if widens_to(own, wanted) => cast(array, wanted),
        _ => bail!(
            Data,
            "the file has it as {}, and the table as {}",
            own.map_or_else(|name| name, |own| type_name(&own)),
            type_name(wanted)
        ),
    }
}

fn strings(array: ArrayRef, is_padded: bool) -> ArrayRef {
    let bytes = match array.as_string_view_opt() {
        Some(text) if !is_padded && !has_stand_ins(text) => return array,
        Some(text) => text.clone().to_binary_view(),
        None => array.as_binary_view().clone(),
    };
    let mut text = datafusion::arrow::array::StringViewBuilder::with_capacity(bytes.len());
    for value in &bytes {
        let kept = value.map(|value| {
            &value[..value.iter().rposition(|&byte| byte != b' ' || !is_padded).map_or(0, |last| last + 1)]
        });
        match kept.map(|value| (str::from_utf8(value), value)) {
            Some((Ok(value), bytes)) if is_clean(bytes) => text.append_value(value),
            other => text.append_option(other.map(|(_, value)| protect(value))),
        }
    }
    Arc::<StringViewArray>::new(text.finish())
}
