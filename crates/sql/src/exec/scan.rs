//! The scan: every thread takes pieces of the files, and passes on the rows that conditions and key filters leave.

use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::BatchCoalescer;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::TaskContext;
use futures::StreamExt;
use mrjoin_core::error::Result;
use mrjoin_core::text::{count, list, size};
use serde::{Deserialize, Serialize};

use super::account::Ledger;
use super::groups::{self, Groups};
use super::key_filter::KeyFilters;
use super::operator::{Batches, Inputs, Work};
use super::selection::{Condition, Fields, Piece, Sample, Selection, batch_of};
use super::{KeyFilter, Source};
use crate::catalog::{Layout, TableFile};
use crate::failure::{Ours, carried};
use crate::text::{self, Cursor, TextFiles, TextLayout};

#[derive(Serialize, Deserialize)]
pub struct ScanPlan {
    pub fields: Fields,
    /// How many files the table has in the partitions that are needed, and their bytes.
    pub extent: (usize, u64),
    pub output: Vec<usize>,
    pub schema: SchemaRef,
    /// Those on partitions alone have chosen the files.
    pub partition_conditions: Vec<String>,
    pub conditions: Vec<Condition>,
    pub sieves: Vec<Sieve>,
    pub line: usize,
}

/// A key filter on a column.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sieve {
    pub column: usize,
    pub filter: usize,
    /// Below an aggregate it must drop all of a group or none, or a partial sum could cause an error.
    pub is_required: bool,
}

pub struct Scan {
    pub plan: Arc<ScanPlan>,
    pub files: Vec<TableFile>,
    pub key_filters: Vec<(Sieve, Arc<KeyFilter>)>,
    pub ledger: Ledger,
    readers: OnceLock<Result<Vec<Reader>>>,
}

#[derive(Clone)]
pub enum Reader {
    Text(Arc<TextFiles>),
    Columnar(Arc<Groups>),
}

type Numbered<'a> = Vec<(usize, &'a TableFile)>;

/// The files of each layout of text, with their positions.
fn text_groups<'a>(
    files: impl Iterator<Item = (usize, &'a TableFile)>,
) -> Vec<(Arc<TextLayout>, Numbered<'a>)> {
    let mut groups: Vec<(Arc<TextLayout>, Vec<_>)> = Vec::new();
    for (index, file) in files {
        let Layout::Text(layout) = &file.layout else { continue };
        match groups.iter_mut().find(|(known, _)| Arc::ptr_eq(known, layout)) {
            Some((_, group)) => group.push((index, file)),
            None => groups.push((layout.clone(), vec![(index, file)])),
        }
    }
    groups
}

/// Some of the files' rows, and an estimate of how many there are in all.
pub fn sample(files: &[TableFile], window: u64) -> (Sample, f64) {
    const USUAL_COMPRESSION: u64 = 4;
    let columnar: Vec<_> =
        files.iter().enumerate().filter(|(_, file)| matches!(file.layout, Layout::Columnar)).collect();
    let (mut pieces, mut total) = groups::sample(&columnar);
    for (layout, group) in text_groups(files.iter().enumerate()) {
        let (grids, bytes) =
            text::sample(&layout, &group.iter().map(|(_, stored)| &stored.file).collect::<Vec<_>>(), window);
        let text: u64 = group
            .iter()
            .map(|(_, TableFile { file, .. })| {
                file.status.size * if file.codec().is_some() { USUAL_COMPRESSION } else { 1 }
            })
            .sum();
        total += grids.iter().map(|(grid, _)| grid.rows()).sum::<usize>().max(1) as f64 * text as f64
            / if bytes > 0 { bytes as f64 } else { 100.0 };
        pieces.extend(grids.into_iter().map(|(grid, number)| (Box::new(grid) as _, group[number].0)));
    }
    (pieces, total)
}

impl Scan {
    pub fn new(plan: Arc<ScanPlan>, files: Vec<TableFile>, filters: &KeyFilters, ledger: Ledger) -> Scan {
        let key_filters = plan.sieves.iter().map(|&sieve| (sieve, filters.get(sieve.filter))).collect();
        Scan { plan, files, key_filters, ledger, readers: OnceLock::new() }
    }

    pub fn needed(&self) -> impl Iterator<Item = usize> {
        let tested = self
            .plan
            .conditions
            .iter()
            .flat_map(|condition| &condition.fields)
            .chain(self.plan.sieves.iter().map(|sieve| &sieve.column));
        tested.chain(&self.plan.output).copied()
    }

    /// The rows of a piece that pass.
    fn select(&self, piece: &dyn Piece, file: usize) -> Result<RecordBatch> {
        let mut selection = Selection::new(&self.plan.fields, piece, &self.files[file]);
        let mut filtered = 0;
        let is_passed_on = |field: usize| {
            self.plan.output.contains(&field) || self.plan.sieves.iter().any(|sieve| sieve.column == field)
        };
        for (index, condition) in self.plan.conditions.iter().enumerate() {
            let is_tested_again = |field: usize| {
                self.plan.conditions[index + 1..].iter().any(|later| later.fields.contains(&field))
            };
            filtered += selection.apply(condition, |field| is_passed_on(field) || is_tested_again(field))?;
        }
        for (sieve, filter) in &self.key_filters {
            if filter.is_filled()
                && (sieve.is_required || filter.is_worth_testing())
                && let Some(passes) = filter.test(&selection.columns(&[sieve.column])?[0])
            {
                let dropped = selection.narrow(&passes, is_passed_on)?;
                filter.note(passes.len(), dropped);
                self.ledger.with(|account| account.prune(self.plan.line, sieve.filter, dropped as u64));
            }
        }
        self.ledger.with(|account| account.tables[self.plan.line].filtered += filtered as u64);
        batch_of(&self.plan.schema, selection.columns(&self.plan.output)?, selection.len()).ours()
    }

    /// Opens the files when the first row is wanted, by when the joins above have their keys.
    fn open(&self) -> Result<Vec<Reader>> {
        let mut is_wanted = vec![true; self.files.len()];
        for (Sieve { column: field, .. }, filter) in &self.key_filters {
            let Some(partition) = self.plan.fields.source.partition(*field) else { continue };
            let values = self.plan.fields.partition_values(
                *field,
                self.files.iter().map(|file| file.partition[partition].as_deref()),
            )?;
            is_wanted
                .iter_mut()
                .zip(filter.test(&values).iter().flatten())
                .for_each(|(is_wanted, passes)| *is_wanted &= passes == Some(true));
        }
        let wanted = self.files.iter().enumerate().filter(|&(index, _)| is_wanted[index]);
        let columnar = wanted
            .clone()
            .filter(|(_, file)| matches!(file.layout, Layout::Columnar))
            .map(|(index, _)| index);
        let text = text_groups(wanted).into_iter().map(|(layout, files)| {
            let files = files.iter().map(|&(number, stored)| (number, &stored.file, stored.range.clone()));
            Ok(Reader::Text(Arc::new(TextFiles::open(layout, files)?)))
        });
        text.chain([Ok(Reader::Columnar(Arc::new(Groups::new(columnar))))]).collect()
    }

    fn batches(self: Arc<Self>, reader: Reader) -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send> {
        match reader {
            Reader::Text(files) => Box::new(self.text_batches(files)),
            Reader::Columnar(groups) => Box::new(
                groups
                    .pieces(self.clone())
                    .map(move |piece| piece.and_then(|(piece, file)| self.select(&piece, file))),
            ),
        }
    }

    fn text_batches(self: Arc<Self>, files: Arc<TextFiles>) -> impl Iterator<Item = Result<RecordBatch>> {
        let source = &self.plan.fields.source;
        let stored = self.needed().filter(|&field| source.partition(field).is_none());
        let columns = stored.map(|field| source.span(field).map_or(field + 1, |span| span.columns.end)).max();
        let mut cursor = Cursor::new(files, columns.unwrap_or(0));
        std::iter::from_fn(move || {
            let batch = cursor.advance().transpose()?.and_then(|(grid, file)| self.select(grid, file));
            self.ledger.with(|account| {
                account.progress += std::mem::take(&mut cursor.bytes);
                let table = &mut account.tables[self.plan.line];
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
        let (schema, scan) = (self.plan.schema.clone(), self.clone());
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

impl fmt::Display for ScanPlan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Source { table, schema, .. } = &*self.fields.source;
        let bytes = size(self.extent.1);
        let name = |field: &usize| schema.field(*field).name();
        write!(
            f,
            "Scan {}: {} of {bytes}; columns [{}]",
            table.name,
            count(self.extent.0, "file"),
            list(self.output.iter().map(name))
        )?;
        let conditions = Vec::from_iter(self.conditions.iter().map(|condition| condition.text.clone()));
        for (what, conditions) in
            [("partitions where", &self.partition_conditions), ("rows where", &conditions)]
        {
            if !conditions.is_empty() {
                write!(f, "; {what} {}", conditions.join(" AND "))?;
            }
        }
        if !self.sieves.is_empty() {
            write!(
                f,
                "; joins' keys filter [{}]",
                list(self.sieves.iter().map(|sieve| name(&sieve.column)))
            )?;
        }
        Ok(())
    }
}
