//! Calls a function that is written for one row on whole columns.

use std::borrow::Cow;
use std::sync::Arc;

use chrono::{NaiveDate, NaiveDateTime};
use datafusion::arrow::array::*;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::*;
use datafusion::logical_expr::ColumnarValue;
use mrjoin_core::error::{Error, Result, error};

use crate::failure::Ours;
use crate::values::{Zone, datetime};

pub enum Value<'a> {
    Null,
    Text(Cow<'a, str>),
    /// Also a boolean, a date's days and a timestamp's microseconds.
    Long(i64),
    Double(f64),
}

/// The arguments of one call. Each is read as the type that the function's signature gives it.
pub struct Row<'a> {
    /// With whether each is one value for all rows.
    columns: &'a [(ArrayRef, bool)],
    row: usize,
    pub zone: Zone,
}

impl<'a> Row<'a> {
    pub fn len(&self) -> usize {
        self.columns.len()
    }

    fn at(&self, index: usize) -> (&'a ArrayRef, usize) {
        let (array, is_constant) = &self.columns[index];
        (array, if *is_constant { 0 } else { self.row })
    }

    pub fn is_null(&self, index: usize) -> bool {
        let (array, row) = self.at(index);
        array.is_null(row)
    }

    fn primitive<T: ArrowPrimitiveType>(&self, index: usize) -> T::Native {
        let (array, row) = self.at(index);
        array.as_primitive::<T>().value(row)
    }

    pub fn text(&self, index: usize) -> &'a str {
        let (array, row) = self.at(index);
        array.as_string_view().value(row)
    }

    pub fn text_or(&self, index: usize, default: &'a str) -> &'a str {
        if index < self.len() { self.text(index) } else { default }
    }

    pub fn long(&self, index: usize) -> i64 {
        self.primitive::<Int64Type>(index)
    }

    pub fn long_or(&self, index: usize, default: i64) -> i64 {
        if index < self.len() { self.long(index) } else { default }
    }

    pub fn double(&self, index: usize) -> f64 {
        self.primitive::<Float64Type>(index)
    }

    pub fn date(&self, index: usize) -> Result<NaiveDate> {
        NaiveDate::from_epoch_days(self.primitive::<Date32Type>(index)).ok_or_else(out_of_range)
    }

    pub fn timestamp(&self, index: usize) -> Result<NaiveDateTime> {
        datetime(self.primitive::<TimestampMicrosecondType>(index)).ok_or_else(out_of_range)
    }
}

pub fn out_of_range() -> Error {
    error!(Data, "overflow: the date is out of range")
}

pub fn text<'a>(text: impl Into<Cow<'a, str>>) -> Result<Value<'a>> {
    Ok(Value::Text(text.into()))
}

pub fn long<'a>(number: impl Into<i64>) -> Result<Value<'a>> {
    Ok(Value::Long(number.into()))
}

pub fn apply(
    body: for<'a> fn(&Row<'a>) -> Result<Value<'a>>,
    args: &[ColumnarValue],
    rows: usize,
    takes_nulls: bool,
    zone: Zone,
    wanted: &DataType,
) -> Result<ArrayRef> {
    let column = |arg: &ColumnarValue| match arg {
        ColumnarValue::Array(array) => Ok((array.clone(), false)),
        ColumnarValue::Scalar(value) => value.to_array().map(|array| (array, true)),
    };
    let columns = args.iter().map(column).collect::<Result<Vec<_>, _>>().ours()?;
    let skips_nulls = !takes_nulls && columns.iter().any(|(array, _)| array.null_count() > 0);
    let values = (0..rows).map(|row| {
        let row = Row { columns: &columns, row, zone };
        if skips_nulls && (0..row.len()).any(|index| row.is_null(index)) {
            Ok(Value::Null)
        } else {
            body(&row)
        }
    });
    macro_rules! collect {
        ($array:ty, $variant:ident) => {
            Arc::new(
                values
                    .map(|value| Ok(if let Value::$variant(value) = value? { Some(value) } else { None }))
                    .collect::<Result<$array>>()?,
            )
        };
    }
    let array: ArrayRef = match wanted {
        DataType::Utf8View => collect!(StringViewArray, Text),
        DataType::Float64 => collect!(Float64Array, Double),
        _ => collect!(Int64Array, Long),
    };
    cast_with_options(&array, wanted, &CastOptions { safe: false, ..Default::default() }).ours()
}
