//! The scan. Conditions and key filters narrow the rows in turn, and a column is made only for the rows left.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions, StringViewArray, UInt32Array,
};
use datafusion::arrow::compute::{BatchCoalescer, FilterBuilder, take};
use datafusion::arrow::datatypes::{DataType, SchemaRef, UInt32Type};
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalExpr;
use futures::StreamExt;
use mrjoin_core::error::{Result, bail, error};
use mrjoin_core::text::{Shown, count, list, size};

use super::account::Ledger;
use super::operator::{Batches, Inputs, Work};
use super::{KeyFilter, Source};
use crate::catalog::{Layout, PartitionValues, TableFile};
use crate::failure::{Ours, carried};
use crate::semantics::cast::cast;
use crate::text::{self, Cursor, Grid, TextFiles, TextLayout};
use crate::values::parse::Rules;
use crate::values::{Zone, type_name};

pub const BATCH: usize = 8192;

/// Rows of one file, whose stored columns are made on demand.
pub trait Piece {
    fn rows(&self) -> usize;
    fn column(&self, reader: &Fields, field: usize, rows: &[u32]) -> Result<ArrayRef>;
}

#[derive(Clone)]
pub struct Condition {
    /// It is evaluated on a batch of just these.
    pub fields: Vec<usize>,
    pub schema: SchemaRef,
    pub expr: Arc<dyn PhysicalExpr>,
    pub text: String,
}

impl Condition {
    pub fn test(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<BooleanArray> {
        let batch = batch_of(&self.schema, columns, rows).ours()?;
        Ok(self
            .expr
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
#[derive(Clone)]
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
        rows: &[u32],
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

    fn column(&self, fields: &Fields, field: usize, rows: &[u32]) -> Result<ArrayRef> {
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
                Some(_) => "--bad-rows pad makes such values NULL".into(),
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
                .column(self.piece, self.file, field, self.rows.values())
                .inspect(|made| drop(self.made.insert(field, made.clone()))),
        };
        fields.iter().map(&mut column).collect()
    }

    /// Keeps the rows that pass, and of the columns those that are `wanted` again. Returns how many it dropped.
    fn narrow(&mut self, passes: &BooleanArray, wanted: impl Fn(usize) -> bool) -> Result<usize> {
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

pub struct Scan {
    pub fields: Fields,
    pub files: Vec<TableFile>,
    pub output: Vec<usize>,
    pub schema: SchemaRef,
    /// Those on partitions alone have chosen the files.
    pub partition_conditions: Vec<Condition>,
    pub conditions: Vec<Condition>,
    pub key_filters: Vec<(usize, Arc<KeyFilter>)>,
    pub ledger: Ledger,
    pub line: usize,
    pub readers: OnceLock<Result<Vec<Reader>>>,
}

#[derive(Clone)]
pub enum Reader {
    Text(Arc<TextFiles>),
}

type Numbered<'a> = Vec<(usize, &'a mrjoin_core::files::DataFile)>;

/// Pieces, each with the position of its file.
pub type Sample = Vec<(Box<dyn Piece>, usize)>;

/// The files of each layout of text, with their positions.
fn text_groups<'a>(
    files: impl Iterator<Item = (usize, &'a TableFile)>,
) -> Vec<(Arc<TextLayout>, Numbered<'a>)> {
    let mut groups: Vec<(Arc<TextLayout>, Vec<_>)> = Vec::new();
    for (index, TableFile { file, layout, .. }) in files {
        let Layout::Text(layout) = layout else { continue };
        match groups.iter_mut().find(|(known, _)| Arc::ptr_eq(known, layout)) {
            Some((_, group)) => group.push((index, file)),
            None => groups.push((layout.clone(), vec![(index, file)])),
        }
    }
    groups
}

/// Some of the files' rows, and an estimate of how many there are in all.
pub fn sample(_fields: &Fields, files: &[TableFile]) -> (Sample, f64) {
    const USUAL_COMPRESSION: u64 = 4;
    let (mut pieces, mut total) = (Sample::new(), 0.0);
    for (layout, group) in text_groups(files.iter().enumerate()) {
        let (grids, bytes) =
            text::sample(&layout, &group.iter().map(|&(_, file)| file).collect::<Vec<_>>(), 16 << 10);
        let text: u64 = group
            .iter()
            .map(|(_, file)| file.status.size * if file.codec().is_some() { USUAL_COMPRESSION } else { 1 })
            .sum();
        total += grids.iter().map(|(grid, _)| grid.rows()).sum::<usize>().max(1) as f64 * text as f64
            / if bytes > 0 { bytes as f64 } else { 100.0 };
        pieces.extend(grids.into_iter().map(|(grid, number)| (Box::new(grid) as _, group[number].0)));
    }
    (pieces, total)
}

impl Scan {
    pub fn needed(&self) -> impl Iterator<Item = usize> {
        let tested = self
            .conditions
            .iter()
            .flat_map(|condition| &condition.fields)
            .chain(self.key_filters.iter().map(|(field, _)| field));
        tested.chain(&self.output).copied()
    }

    /// The rows of a piece that pass.
    fn select(&self, piece: &dyn Piece, file: usize) -> Result<RecordBatch> {
        let mut selection = Selection::new(&self.fields, piece, &self.files[file]);
        let (mut filtered, mut pruned) = (0, 0);
        let is_passed_on = |field: usize| {
            self.output.contains(&field) || self.key_filters.iter().any(|&(key, _)| key == field)
        };
        for (index, condition) in self.conditions.iter().enumerate() {
            let is_tested_again =
                |field: usize| self.conditions[index + 1..].iter().any(|later| later.fields.contains(&field));
            filtered += selection.apply(condition, |field| is_passed_on(field) || is_tested_again(field))?;
        }
        for (field, filter) in self.key_filters.iter().filter(|(_, filter)| filter.is_worth_testing()) {
            if let Some(passes) = filter.test(&selection.columns(&[*field])?[0]) {
                let dropped = selection.narrow(&passes, is_passed_on)?;
                filter.note(passes.len(), dropped);
                pruned += dropped;
            }
        }
        self.ledger.with(|account| {
            account.tables[self.line].filtered += filtered as u64;
            account.tables[self.line].pruned += pruned as u64;
        });
        batch_of(&self.schema, selection.columns(&self.output)?, selection.len()).ours()
    }

    /// Opens the files when the first row is wanted, by when the joins above have their keys.
    fn open(&self) -> Result<Vec<Reader>> {
        let mut is_wanted = vec![true; self.files.len()];
        for (field, filter) in &self.key_filters {
            let Some(partition) = self.fields.source.partition(*field) else { continue };
            let values = self.fields.partition_values(
                *field,
                self.files.iter().map(|file| file.partition[partition].as_deref()),
            )?;
            is_wanted
                .iter_mut()
                .zip(filter.test(&values).iter().flatten())
                .for_each(|(is_wanted, passes)| *is_wanted &= passes == Some(true));
        }
        let wanted = self.files.iter().enumerate().filter(|&(index, _)| is_wanted[index]);
        text_groups(wanted)
            .into_iter()
            .map(|(layout, files)| Ok(Reader::Text(Arc::new(TextFiles::open(layout, &files)?))))
            .collect()
    }

    fn batches(self: Arc<Self>, reader: Reader) -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send> {
        match reader {
            Reader::Text(files) => Box::new(self.text_batches(files)),
        }
    }

    fn text_batches(self: Arc<Self>, files: Arc<TextFiles>) -> impl Iterator<Item = Result<RecordBatch>> {
        let source = &self.fields.source;
        let stored = self.needed().filter(|&field| source.partition(field).is_none());
        let columns = stored.map(|field| source.span(field).map_or(field + 1, |span| span.columns.end)).max();
        let mut cursor = Cursor::new(files, columns.unwrap_or(0));
        std::iter::from_fn(move || {
            let batch = cursor.advance().transpose()?.and_then(|(grid, file)| self.select(grid, file));
            self.ledger.with(|account| {
                let table = &mut account.tables[self.line];
                table.tally.add(std::mem::take(&mut cursor.gate.tally));
                table.cut += std::mem::take(&mut cursor.gate.cut);
                table.repeated_headers += std::mem::take(&mut cursor.gate.repeated_headers);
                table.byte_order_marks += std::mem::take(&mut cursor.scanner.byte_order_marks);
            });
            Some(batch)
        })
    }
}

/// Joins small batches, since each costs every operator above about as much as some hundred rows.
pub fn coalesced(
    schema: SchemaRef,
    mut batches: impl Iterator<Item = Result<RecordBatch>>,
) -> impl Iterator<Item = Result<RecordBatch>> {
    const ENOUGH: usize = 1024;
    const MOST_BYTES: usize = 1 << 20;
    let mut coalescer =
        BatchCoalescer::new(schema, ENOUGH * 4).with_biggest_coalesce_batch_size(Some(ENOUGH));
    let mut next = move || {
        // A LIMIT above must not wait for a scan that finds few rows.
        let (mut bytes, mut patience) = (0, 64);
        while !coalescer.has_completed_batch() {
            let batch = batches.next().transpose()?;
            let is_last = batch.is_none();
            if let Some(batch) = batch {
                (bytes, patience) = (bytes + batch.get_array_memory_size(), patience - 1);
                coalescer.push_batch(batch).ours()?;
            }
            if is_last || bytes > MOST_BYTES || patience <= 0 {
                coalescer.finish_buffered_batch().ours()?;
            }
            if is_last {
                break;
            }
        }
        Ok(coalescer.next_completed_batch())
    };
    std::iter::from_fn(move || next().transpose())
}

impl Work for Scan {
    fn share(self: Arc<Self>, _: Inputs, _: Arc<TaskContext>) -> Batches {
        let (schema, scan) = (self.schema.clone(), self.clone());
        let readers = std::iter::once_with(move || self.readers.get_or_init(|| self.open()).clone());
        let batches = readers.flat_map(move |readers| -> Box<dyn Iterator<Item = _> + Send> {
            let scan = scan.clone();
            match readers {
                Ok(readers) => {
                    Box::new(readers.into_iter().flat_map(move |reader| scan.clone().batches(reader)))
                }
                Err(error) => Box::new([Err(error)].into_iter()),
            }
        });
        futures::stream::iter(coalesced(schema, batches.fuse()).map(|batch| batch.map_err(carried))).boxed()
    }
}

impl fmt::Display for Scan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Source { table, schema, .. } = &*self.fields.source;
        let bytes = size(self.files.iter().map(|file| file.file.status.size).sum());
        let name = |field: &usize| schema.field(*field).name();
        write!(
            f,
            "Scan {}: {} of {bytes}; columns [{}]",
            table.name,
            count(self.files.len(), "file"),
            list(self.output.iter().map(name))
        )?;
        for (what, conditions) in
            [("partitions where", &self.partition_conditions), ("rows where", &self.conditions)]
        {
            if !conditions.is_empty() {
                write!(
                    f,
                    "; {what} {}",
                    conditions
                        .iter()
                        .map(|condition| condition.text.as_str())
                        .collect::<Vec<_>>()
                        .join(" AND ")
                )?;
            }
        }
        if !self.key_filters.is_empty() {
            write!(
                f,
                "; joins' keys filter [{}]",
                list(self.key_filters.iter().map(|(field, _)| name(field)))
            )?;
        }
        Ok(())
    }
}
