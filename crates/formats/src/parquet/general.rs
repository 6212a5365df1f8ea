//! Any column, by the library's decoders.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type};
use mrjoin_values::{Type, column, nested};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

use super::meaning::Meaning;
use crate::columnar::{ColumnDecoder, Decoded};
use crate::reading::Values;

pub struct GeneralDecoder {
    /// Its batches have as many rows as those that are asked for.
    pub batches: ParquetRecordBatchReader,
    pub rows_read: usize,
    pub ty: Type,
    /// Of each leaf.
    pub meanings: Vec<Meaning>,
}

impl ColumnDecoder for GeneralDecoder {
    fn decode(&mut self, batch: Range<usize>, picks: Option<&[u32]>) -> Decoded<Values> {
        loop {
            let read = self.batches.next().ok_or("a group has fewer rows than the footer says")??;
            self.rows_read += read.num_rows();
            if self.rows_read <= batch.start {
                continue;
            } else if self.rows_read != batch.end || read.num_rows() != batch.len() {
                return Err("a group has other rows than the footer says".into());
            }
            let all = held(read.column(0), &self.ty, &mut self.meanings.iter())?;
            return Ok(Values::Plain(
                picks.map_or(all.clone(), |picks| column::take(&all, &UInt32Array::from(picks.to_vec()))),
            ));
        }
    }
}

/// One of Arrow's many kinds of array as one of our few.
fn held<'a>(
    array: &ArrayRef,
    ty: &Type,
    meanings: &mut impl Iterator<Item = &'a Meaning>,
) -> Decoded<ArrayRef> {
    let nulls = array.nulls().cloned();
    let element = || ty.element().expect("it has elements");
    let plain = match array.data_type() {
        DataType::Struct(_) => {
            let fields = array
                .as_struct()
                .columns()
                .iter()
                .zip(ty.fields())
                .map(|(own, field)| held(own, &field.ty, meanings));
            return Ok(nested::structs(fields.collect::<Decoded<_>>()?, nulls, array.len()));
        }
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            return Ok(nested::lists(
                lists.offsets().clone(),
                held(lists.values(), &element(), meanings)?,
                nulls,
            ));
        }
        DataType::Map(..) => {
            let entries: ArrayRef = Arc::new(array.as_map().entries().clone());
            return Ok(nested::lists(
                array.as_map().offsets().clone(),
                held(&entries, &element(), meanings)?,
                nulls,
            ));
        }
        DataType::Null => column::all_null(ty, array.len()),
        DataType::Decimal128(..) => {
            column::of(array.as_primitive::<Decimal128Type>().values().to_vec(), nulls)
        }
        DataType::UInt64 => column::of(
            cast(array, &DataType::Decimal128(20, 0))?.as_primitive::<Decimal128Type>().values().to_vec(),
            nulls,
        ),
        DataType::FixedSizeBinary(_) => cast(&cast(array, &DataType::Binary)?, &DataType::BinaryView)?,
        _ => cast(array, &ty.held_as())?,
    };
    Ok(meanings.next().ok_or("its schema has more leaves than its groups")?.apply(plain, ty))
}
