//! Columns as the join core's records, and back.
//!
//! A body is each value in turn: a byte that says whether it is there, then its bytes, with a length before a string's.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayData, ArrayRef, AsArray, BinaryViewArray, make_array};
use datafusion::arrow::buffer::{Buffer, MutableBuffer, NullBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use mrjoin_core::join::Record;
use mrjoin_core::text::Text;

use crate::failure::Fallible;
use crate::values::format::formatter;
use crate::values::strings::Strings;
use crate::values::{TEXT, nulls_at};

/// The type that a column travels as: one of fixed width, or a view.
fn carrier(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Null | DataType::Boolean => DataType::Int8,
        DataType::Utf8 | DataType::LargeUtf8 => TEXT,
        other => other.clone(),
    }
}

struct Values {
    nulls: Option<NullBuffer>,
    bytes: Bytes,
}

enum Bytes {
    Fixed(Buffer, usize),
    Varying(BinaryViewArray),
}

impl Values {
    fn new(array: &ArrayRef) -> Fallible<Values> {
        let array = cast(array, &carrier(array.data_type()))?;
        let bytes = match (array.data_type().primitive_width(), array.as_string_view_opt()) {
            (Some(width), _) => Bytes::Fixed(array.to_data().buffers()[0].clone(), width),
            (_, Some(strings)) => Bytes::Varying(strings.clone().to_binary_view()),
            _ => Bytes::Varying(cast(&array, &DataType::BinaryView)?.as_binary_view().clone()),
        };
        Ok(Values { nulls: array.nulls().filter(|nulls| nulls.null_count() > 0).cloned(), bytes })
    }

    #[inline(always)]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline(always)]
    fn write(&self, row: usize, out: &mut Vec<u8>) {
        if self.is_null(row) {
            return out.push(0);
        }
        out.push(1);
        match &self.bytes {
            // With the length known, a copy is one instruction.
            Bytes::Fixed(bytes, 4) => out.extend_from_slice(&bytes[4 * row..][..4]),
            Bytes::Fixed(bytes, 8) => out.extend_from_slice(&bytes[8 * row..][..8]),
            Bytes::Fixed(bytes, width) => out.extend_from_slice(&bytes[width * row..][..*width]),
            // A short value's view is its length and its bytes.
            Bytes::Varying(values) if values.views()[row] as u32 <= 12 => {
                let (view, start) = (values.views()[row], out.len());
                out.extend_from_slice(&view.to_le_bytes());
                out.truncate(start + 4 + view as u32 as usize);
            }
            Bytes::Varying(values) => {
                out.extend_from_slice(&(values.value(row).len() as u32).to_le_bytes());
                out.extend_from_slice(values.value(row));
            }
        }
    }
}

pub struct Bodies(Vec<Values>);

impl Bodies {
    pub fn new(columns: &[ArrayRef]) -> Fallible<Bodies> {
        columns.iter().map(Values::new).collect::<Fallible<_>>().map(Bodies)
    }

    #[inline(always)]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        self.0.iter().for_each(|column| column.write(row, out));
    }
}

/// The columns of `bodies`.
pub fn decode(mut bodies: Vec<&[u8]>, types: &[DataType]) -> Fallible<Vec<ArrayRef>> {
    let mut column = |data_type: &DataType| {
        let carrier = carrier(data_type);
        let array = match carrier.primitive_width() {
            Some(1) => fixed::<1>(&mut bodies, carrier)?,
            Some(2) => fixed::<2>(&mut bodies, carrier)?,
            Some(4) => fixed::<4>(&mut bodies, carrier)?,
            Some(8) => fixed::<8>(&mut bodies, carrier)?,
            Some(_) => fixed::<16>(&mut bodies, carrier)?,
            None => varying(&mut bodies, &carrier),
        };
        Ok(if data_type.is_null() {
            datafusion::arrow::array::new_null_array(data_type, array.len())
        } else {
            cast(&array, data_type)?
        })
    };
    types.iter().map(&mut column).collect()
}

#[inline(always)]
fn take<'a>(body: &mut &'a [u8], length: usize) -> &'a [u8] {
    body.split_off(..length).expect("a body has all its values")
}

fn fixed<const WIDTH: usize>(bodies: &mut [&[u8]], data_type: DataType) -> Fallible<ArrayRef> {
    let (mut values, mut missing) = (MutableBuffer::from_len_zeroed(WIDTH * bodies.len()), Vec::new());
    for (row, (body, value)) in
        bodies.iter_mut().zip(values.as_slice_mut().as_chunks_mut::<WIDTH>().0).enumerate()
    {
        if take(body, 1) == [1] { value.copy_from_slice(take(body, WIDTH)) } else { missing.push(row) }
    }
    Ok(make_array(
        ArrayData::builder(data_type)
            .len(bodies.len())
            .add_buffer(values.into())
            .nulls(nulls_at(missing, bodies.len()))
            .build()?,
    ))
}

fn varying(bodies: &mut [&[u8]], data_type: &DataType) -> ArrayRef {
    let mut strings = Strings::with_capacity(bodies.len());
    for body in bodies {
        let length =
            (take(body, 1) == [1]).then(|| u32::from_le_bytes(take(body, 4).try_into().expect("four bytes")));
        strings.push(length.map(|length| take(body, length as usize)));
    }
    // SAFETY: these are the bytes of a column of this type.
    unsafe { strings.finish(data_type) }
}

/// A batch's keys. Each is spelt as a body is, or is empty if it has a null that matches nothing.
pub struct Keys {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Keys {
    pub fn new(parts: &[ArrayRef], nulls_match: bool) -> Fallible<Keys> {
        // NaN joins NaN, and -0.0 joins 0.0.
        let canonical = |part: &ArrayRef| -> Fallible<Values> {
            if !part.data_type().is_floating() {
                return Values::new(part);
            }
            let doubles = cast(part, &DataType::Float64)?;
            Values::new(
                &(Arc::new(
                    doubles
                        .as_primitive::<Float64Type>()
                        .unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x + 0.0 }),
                ) as _),
            )
        };
        let (rows, parts) = (parts[0].len(), Bodies(parts.iter().map(canonical).collect::<Fallible<_>>()?));
        let may_be_null = !nulls_match && parts.0.iter().any(|part| part.nulls.is_some());
        let mut bytes = Vec::with_capacity(17 * rows * parts.0.len());
        let end = |row: usize| {
            if !(may_be_null && parts.0.iter().any(|part| part.is_null(row))) {
                parts.write(row, &mut bytes);
            }
            bytes.len()
        };
        let ends = (0..rows).map(end).collect();
        Ok(Keys { bytes, ends })
    }

    pub fn of_records<'a>(records: impl Iterator<Item = Record<'a>>) -> Keys {
        let mut bytes = Vec::new();
        let end = |record: Record| {
            bytes.extend_from_slice(record.key);
            bytes.len()
        };
        let ends = records.map(end).collect();
        Keys { bytes, ends }
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.bytes[std::mem::replace(&mut start, end)..end])
    }
}

/// A key as people read it, with commas between its parts.
pub fn readable(key: &[u8], types: &[DataType]) -> Text {
    let types: Vec<_> =
        types.iter().map(|part| if part.is_floating() { DataType::Float64 } else { part.clone() }).collect();
    let mut text = Vec::new();
    for part in decode(vec![key], &types).unwrap_or_default() {
        formatter(&part).into_iter().filter(|_| part.is_valid(0)).for_each(|format| format(0, &mut text));
        text.push(b',');
    }
    text.pop();
    crate::values::bytes::restore(&mut text);
    Text(text)
}
