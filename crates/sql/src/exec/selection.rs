//! A piece of a file, whose rows conditions narrow in turn. A column is made only for the rows left.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions, StringViewArray, UInt32Array,
};
use datafusion::arrow::compute::{FilterBuilder, take};
use datafusion::arrow::datatypes::{DataType, SchemaRef, UInt32Type};
use mrjoin_core::error::{Result, bail, error};
use mrjoin_core::text::Shown;
use serde::{Deserialize, Serialize};

use super::Source;
use super::formula::Formula;
use crate::catalog::{PartitionValues, TableFile};
use crate::failure::Ours;
use crate::semantics::cast::cast;
use crate::text::Grid;
use crate::values::parse::Rules;
use crate::values::{Zone, type_name};

/// Pieces, each with the position of its file.
pub type Sample = Vec<(Box<dyn Piece>, usize)>;

pub const BATCH: usize = 8192;

/// Rows of one file, whose stored columns are made on demand.
pub trait Piece {
    fn rows(&self) -> usize;
    fn column(&self, reader: &Fields, field: usize, rows: &UInt32Array) -> Result<ArrayRef>;
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Condition {
    /// It is evaluated on a batch of just these.
    pub fields: Vec<usize>,
    pub schema: SchemaRef,
    pub formula: Formula,
    pub text: String,
}

impl Condition {
    pub fn test(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<BooleanArray> {
        let batch = batch_of(&self.schema, columns, rows).ours()?;
        Ok(self
            .formula
            .evaluator
            .evaluate(&batch)
            .and_then(|passes| passes.cast_to(&DataType::Boolean, None)?.into_array(rows))
            .ours()?
            .as_boolean()
            .clone())
    }
}

pub fn batch_of(
    schema: &SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> crate::failure::Fallible<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}

/// Makes a source's fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fields {
    pub source: Arc<Source>,
    pub zone: Zone,
}

impl Fields {
    pub fn data_type(&self, field: usize) -> &DataType {
        self.source.schema.field(field).data_type()
    }

    pub fn rules(&self) -> Rules {
        Rules {
            is_lenient: self.source.table.is_lenient,
            is_exact: self.source.table.declaration.is_none(),
            zone: self.zone,
        }
    }

    pub fn partition_values<'a>(
        &self,
        field: usize,
        values: impl Iterator<Item = Option<&'a str>>,
    ) -> Result<ArrayRef> {
        let place = format_args!(
            "the partition {} of {}",
            self.source.schema.field(field).name(),
            self.source.table.name
        );
        cast(&(Arc::new(StringViewArray::from_iter(values)) as _), self.data_type(field), self.rules())
            .map_err(|error| error.at(place))
    }

    pub fn column(
        &self,
        piece: &dyn Piece,
        file: &TableFile,
        field: usize,
        rows: &UInt32Array,
    ) -> Result<ArrayRef> {
        let Some(partition) = self.source.partition(field) else { return piece.column(self, field, rows) };
        take(
            &self.partition_values(field, [file.partition[partition].as_deref()].into_iter())?,
            &UInt32Array::from_value(0, rows.len()),
            None,
        )
        .ours()
    }

    /// Which partitions pass those of `conditions` that their known values decide.
    pub fn keep_partitions(
        &self,
        conditions: &[Condition],
        partitions: &[PartitionValues],
    ) -> Result<Vec<bool>> {
        let mut kept = vec![true; partitions.len()];
        for condition in conditions {
            let value =
                |index: usize, field: usize| partitions[index][field - self.source.table.stored].as_ref();
            let is_known = |index: &usize| {
                kept[*index] && condition.fields.iter().all(|&field| value(*index, field).is_some())
            };
            let known: Vec<_> = (0..partitions.len()).filter(is_known).collect();
            let column = |&field: &usize| {
                self.partition_values(field, known.iter().map(|&index| value(index, field)?.as_deref()))
            };
            let passes =
                condition.test(condition.fields.iter().map(column).collect::<Result<_>>()?, known.len())?;
            known.into_iter().zip(&passes).for_each(|(index, passes)| kept[index] = passes == Some(true));
        }
        Ok(kept)
    }
}

impl Piece for Grid {
    fn rows(&self) -> usize {
        self.rows()
    }

    fn column(&self, fields: &Fields, field: usize, rows: &UInt32Array) -> Result<ArrayRef> {
        let rows = rows.values();
        if let Some(span) = fields.source.span(field) {
            return self.spans(span.columns.clone(), rows, &span.output);
        }
        let (column, data_type) = (&fields.source.table.columns[field], fields.data_type(field));
        match data_type {
            DataType::Utf8View => return Ok(self.strings(field, rows, column.is_padded)),
            DataType::BinaryView => {
                bail!(Usage, "{} is binary, which cannot be read from text", column.spelling)
            }
            _ => {}
        }
        self.parsed(field, rows, data_type, fields.rules()).map_err(|row| {
            let (name, value, wanted) = (&column.spelling, Shown(self.value(row, field).unwrap_or_default()), type_name(data_type));
            let advice = match fields.source.table.declaration {
                Some(_) => "if it means no value, declare it with NULL DEFINED AS; --bad-rows pad makes such values NULL".into(),
                None => format!("its first rows were; if it means no value use --null, and otherwise write CAST({name} AS a type that holds it)"),
            };
            self.locate(error!(Data, "{name} is {value}, which is no {wanted}; {advice}"), row)
        })
    }
}

/// The rows of a piece that are left, and the columns that were made for them so far.
pub struct Selection<'a> {
    fields: &'a Fields,
    piece: &'a dyn Piece,
    file: &'a TableFile,
    rows: UInt32Array,
    made: HashMap<usize, ArrayRef>,
}

impl<'a> Selection<'a> {
    pub fn new(fields: &'a Fields, piece: &'a dyn Piece, file: &'a TableFile) -> Selection<'a> {
        Selection {
            fields,
            piece,
            file,
            rows: UInt32Array::from_iter_values(0..piece.rows() as u32),
            made: HashMap::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn columns(&mut self, fields: &[usize]) -> Result<Vec<ArrayRef>> {
        let mut column = |&field: &usize| match self.made.get(&field) {
            Some(made) => Ok(made.clone()),
            None => self
                .fields
                .column(self.piece, self.file, field, &self.rows)
                .inspect(|made| drop(self.made.insert(field, made.clone()))),
        };
        fields.iter().map(&mut column).collect()
    }

    /// Keeps the rows that pass, and of the columns those that are `wanted` again. Returns how many it dropped.
    pub fn narrow(&mut self, passes: &BooleanArray, wanted: impl Fn(usize) -> bool) -> Result<usize> {
        self.made.retain(|&field, _| wanted(field));
        let dropped = self.len() - passes.true_count();
        if dropped > 0 {
            let filter = FilterBuilder::new(passes).optimize().build();
            self.rows = filter.filter(&self.rows).ours()?.as_primitive::<UInt32Type>().clone();
            self.made
                .values_mut()
                .try_for_each(|column| filter.filter(column).map(|kept| *column = kept))
                .ours()?;
        }
        Ok(dropped)
    }

    pub fn apply(&mut self, condition: &Condition, wanted: impl Fn(usize) -> bool) -> Result<usize> {
        let passes = condition.test(self.columns(&condition.fields)?, self.len())?;
        self.narrow(&passes, wanted)
    }
}
