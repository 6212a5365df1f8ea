//! A result as Parquet or ORC, encoded on all threads.

use std::sync::Mutex;

use arrow::array::{Array, ArrayRef, AsArray};
use mrjoin_core::error::{Context, Kind, Result, bail};
use mrjoin_core::parallel::lock;
use mrjoin_values::nested::{self, Lists};
use mrjoin_values::{Batch, Field, Type};

use super::Sink;
use crate::columnar::{FileWriter, GroupEncoder};

const MOST_ROWS: usize = 1 << 20;

pub struct ColumnarSink<W: FileWriter> {
    name: String,
    fields: Vec<Field>,
    /// How much memory a group may take while it is encoded.
    group_bytes: usize,
    /// Groups that no thread is adding to.
    idle: Mutex<Vec<W::Group>>,
    file: Mutex<Option<W>>,
}

impl<W: FileWriter> ColumnarSink<W> {
    pub fn new(writer: W, fields: &[Field], name: &str, memory: usize) -> ColumnarSink<W> {
        let group_bytes = memory.clamp(1 << 20, 64 << 20);
        ColumnarSink {
            name: name.into(),
            fields: fields.to_vec(),
            group_bytes,
            idle: Mutex::default(),
            file: Mutex::new(Some(writer)),
        }
    }

    fn encode(&self, batch: &Batch) -> std::io::Result<()> {
        let idle = lock(&self.idle).pop();
        let Some(group) = idle.map(Ok).or_else(|| lock(&self.file).as_ref().map(W::begin_group)) else {
            return Ok(());
        };
        let mut group = group?;
        group.write(batch)?;
        let (rows, bytes) = group.size();
        if rows >= MOST_ROWS || bytes >= self.group_bytes {
            return self.append(group);
        }
        lock(&self.idle).push(group);
        Ok(())
    }

    fn append(&self, group: W::Group) -> std::io::Result<()> {
        let encoded = group.finish()?;
        lock(&self.file).as_mut().map_or(Ok(()), |file| file.append(encoded))
    }
}

fn is_utf8(column: &ArrayRef, ty: &Type) -> bool {
    if let Some(element) = ty.element() {
        return is_utf8(Lists::of(&nested::without_strays(column)).elements(), &element);
    } else if !ty.is_text() {
        return ty
            .fields()
            .iter()
            .enumerate()
            .all(|(index, field)| is_utf8(&nested::field(column, index), &field.ty));
    }
    // A view has the first bytes, and all of a short value.
    const HIGH_BITS: u128 = u128::MAX / 255 * 0x80;
    let strings = column.as_binary_view();
    let is_valid = |(row, &view): (usize, &u128)| match view as u32 {
        ..=12 if (view & HIGH_BITS) >> 32 == 0 => true,
        _ => {
            strings.is_null(row)
                || strings.value(row).is_ascii()
                || str::from_utf8(strings.value(row)).is_ok()
        }
    };
    strings.views().iter().enumerate().all(is_valid)
}

impl<W: FileWriter> Sink for ColumnarSink<W> {
    fn write(&self, batch: &Batch) -> Result<()> {
        if let Some((field, _)) =
            self.fields.iter().zip(&batch.columns).find(|(field, column)| !is_utf8(column, &field.ty))
        {
            bail!(
                Data,
                "{} has text that is not UTF-8, as the strings of Parquet and ORC must be; convert its file with iconv",
                field.name
            );
        }
        if batch.rows == 0 { Ok(()) } else { self.encode(batch).context(Kind::Output, &self.name) }
    }

    fn flush(&self) -> Result<()> {
        let groups = std::mem::take(&mut *lock(&self.idle));
        groups.into_iter().try_for_each(|group| self.append(group)).context(Kind::Output, &self.name)
    }

    fn finish(&self) -> Result<()> {
        self.flush()?;
        lock(&self.file).take().map_or(Ok(()), W::finish).context(Kind::Output, &self.name)
    }
}
