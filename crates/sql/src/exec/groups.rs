//! A scan's Parquet and ORC files: threads take their row groups in turn, but for those that statistics rule out.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{ArrayRef, BooleanArray, UInt32Array, new_null_array};
use datafusion::arrow::compute::take;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, ScalarValue};
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::parallel::lock;
use mrjoin_core::text::list;

use super::scan::Scan;
use super::selection::{BATCH, Condition, Fields, Piece, Sample};
use crate::catalog::TableFile;
use crate::columnar::{File, as_declared};
use crate::failure::Ours;

impl Fields {
    /// Where a file has a stored field, if it has.
    fn position_in(&self, file: &File, field: usize) -> Result<Option<usize>> {
        let table = &self.source.table;
        if file.is_positional() {
            Ok((field < file.columns.len()).then_some(field))
        } else {
            file.find(&table.columns[field].name)
        }
    }

    fn as_field(&self, array: &ArrayRef, field: usize, file: &File) -> Result<ArrayRef> {
        let column = &self.source.table.columns[field];
        as_declared(array, self.data_type(field), column.is_padded)
            .map_err(|error| error.at(format_args!("{}: the column {}", file.name, column.spelling)))
    }
}

pub struct Decoded {
    file: Arc<File>,
    /// Each field that is wanted and that the file has, with its place among `columns`.
    places: Arc<[(usize, usize)]>,
    columns: Vec<ArrayRef>,
    rows: usize,
}

impl Piece for Decoded {
    fn rows(&self) -> usize {
        self.rows
    }

    fn column(&self, fields: &Fields, field: usize, rows: &UInt32Array) -> Result<ArrayRef> {
        let Some(&(_, place)) = self.places.iter().find(|&&(known, _)| known == field) else {
            return Ok(new_null_array(fields.data_type(field), rows.len()));
        };
        let all = &self.columns[place];
        fields.as_field(
            &if rows.len() == self.rows { all.clone() } else { take(all, rows, None).ours()? },
            field,
            &self.file,
        )
    }
}

pub fn decode(
    fields: &Fields,
    wanted: &[usize],
    file: &Arc<File>,
    group: usize,
    batch: usize,
) -> Result<impl Iterator<Item = Result<Decoded>> + Send + use<>> {
    let mut found = Vec::new();
    for &field in wanted {
        found.extend(fields.position_in(file, field)?.map(|position| (field, position)));
    }
    let mut positions: Vec<_> = found.iter().map(|&(_, position)| position).collect();
    positions.sort_unstable();
    positions.dedup();
    let places: Arc<[_]> = found
        .into_iter()
        .map(|(field, position)| (field, positions.partition_point(|&other| other < position)))
        .collect();
    let (batches, file) = (file.read(group, &positions, batch, fields.zone)?, file.clone());
    Ok(batches.map(move |batch| {
        batch.map(|(columns, rows)| Decoded { file: file.clone(), places: places.clone(), columns, rows })
    }))
}

/// The first rows of a group, of which a column is decoded only if it is asked for.
struct Glimpse(Arc<File>, usize);

const GLIMPSE: usize = 1024;

impl Piece for Glimpse {
    fn rows(&self) -> usize {
        self.0.groups[self.1].min(GLIMPSE as u64) as usize
    }

    fn column(&self, fields: &Fields, field: usize, rows: &UInt32Array) -> Result<ArrayRef> {
        match decode(fields, &[field], &self.0, self.1, GLIMPSE)?.next().transpose()? {
            Some(first) if first.rows == self.rows() => first.column(fields, field, rows),
            _ => Ok(new_null_array(fields.data_type(field), rows.len())),
        }
    }
}

/// Some rows, and an estimate of how many the files have. What cannot be read is the scan's to report.
pub fn sample(files: &[(usize, &TableFile)]) -> (Sample, f64) {
    let (mut pieces, mut rows, mut bytes) = (Sample::new(), 0.0, 0);
    for &(number, stored) in files.iter().step_by(files.len().div_ceil(2).max(1)) {
        let Ok(file) = File::open(&stored.file) else { continue };
        (rows, bytes) = (
            rows + file.groups.iter().map(|&rows| rows as f64).sum::<f64>(),
            bytes + stored.file.status.size,
        );
        pieces.extend(
            (!file.groups.is_empty())
                .then(|| (Box::new(Glimpse(file.clone(), file.groups.len() / 2)) as _, number)),
        );
    }
    (
        pieces,
        rows * files.iter().map(|(_, stored)| stored.file.status.size).sum::<u64>() as f64
            / bytes.max(1) as f64,
    )
}

pub struct Groups {
    /// Each with its position among the scan's.
    files: Vec<(usize, Mutex<State>)>,
    unopened: AtomicUsize,
}

enum State {
    Closed,
    Open(Arc<File>, std::vec::IntoIter<usize>),
    Done,
}

impl Groups {
    pub fn new(files: impl Iterator<Item = usize>) -> Groups {
        Groups {
            files: files.map(|file| (file, Mutex::new(State::Closed))).collect(),
            unopened: AtomicUsize::new(0),
        }
    }

    /// One thread's share, each with the position of its file. It opens files while there are any, and then helps with the others'.
    pub fn pieces(self: Arc<Self>, scan: Arc<Scan>) -> impl Iterator<Item = Result<(Decoded, usize)>> + Send {
        let (count, groups) = (self.files.len(), self.clone());
        let own = std::iter::from_fn(move || {
            Some(groups.unopened.fetch_add(1, Relaxed)).filter(|&index| index < count)
        });
        own.chain(0..count).flat_map(move |index| {
            let (groups, scan, number) = (self.clone(), scan.clone(), self.files[index].0);
            let claims = std::iter::from_fn(move || groups.claim(index, &scan).transpose());
            claims
                .flat_map(|claim| claim.unwrap_or_else(|error| Box::new([Err(error)].into_iter())))
                .map(move |piece| Ok((piece?, number)))
        })
    }

    fn claim(
        &self,
        index: usize,
        scan: &Scan,
    ) -> Result<Option<Box<dyn Iterator<Item = Result<Decoded>> + Send>>> {
        let (number, mut state) = (self.files[index].0, lock(&self.files[index].1));
        if let State::Closed = *state {
            *state = State::Done;
            let (file, table) = (File::open(&scan.files[number].file)?, &scan.plan.fields.source.table);
            if !file.groups.is_empty()
                && (0..table.stored)
                    .all(|field| matches!(scan.plan.fields.position_in(&file, field), Ok(None)))
            {
                bail!(
                    Data,
                    "{} has none of the columns of {}, but {}",
                    file.name,
                    table.name,
                    list(file.columns.iter().map(|(name, _)| name))
                );
            }
            *state = State::Open(file.clone(), needed_groups(&file, &scan.files[number], scan).into_iter());
        }
        let State::Open(file, groups) = &mut *state else { return Ok(None) };
        let Some((file, group)) = groups.next().map(|group| (file.clone(), group)) else {
            *state = State::Done;
            return Ok(None);
        };
        drop(state);
        scan.ledger.with(|account| {
            account.tables[scan.plan.line].tally.read += file.groups[group];
            account.progress += scan.files[number].file.status.size / file.groups.len() as u64;
        });
        let stored: Vec<_> =
            scan.needed().filter(|&field| field < scan.plan.fields.source.table.stored).collect();
        Ok(Some(Box::new(decode(&scan.plan.fields, &stored, &file, group, BATCH)?)))
    }
}

/// A range of bytes has the groups whose middle would lie in it if all rows were of one size.
fn groups_within(file: &File, stored: &TableFile) -> Vec<usize> {
    let (rows, mut before) = (file.groups.iter().map(|&rows| u128::from(rows)).sum::<u128>(), 0);
    let is_within = |&group: &usize| {
        let middle = before + u128::from(file.groups[group] / 2);
        before += u128::from(file.groups[group]);
        let offset = middle * u128::from(stored.file.status.size) / (rows + 1);
        stored.range.as_ref().is_none_or(|range| range.contains(&(offset as u64)))
    };
    (0..file.groups.len()).filter(is_within).collect()
}

fn needed_groups(file: &File, stored: &TableFile, scan: &Scan) -> Vec<usize> {
    let (mut is_needed, statistics) =
        (vec![true; file.groups.len()], Statistics { file, fields: &scan.plan.fields });
    let mut narrow = |may_pass: Option<Vec<bool>>| {
        is_needed
            .iter_mut()
            .zip(may_pass.unwrap_or_default())
            .for_each(|(is_needed, may_pass)| *is_needed &= may_pass)
    };
    for Condition { formula, schema, .. } in &scan.plan.conditions {
        let predicate =
            PruningPredicateBuilder::new().with_file_schema(schema.clone()).build(formula.evaluator.clone());
        narrow(predicate.and_then(|predicate| predicate.prune(&statistics).ok()));
    }
    for (sieve, filter) in &scan.key_filters {
        narrow(statistics.bounds(sieve.column).and_then(|[least, most]| filter.overlaps(&least, &most)));
    }
    let (needed, skipped): (Vec<_>, Vec<_>) =
        groups_within(file, stored).into_iter().partition(|&group| is_needed[group]);
    scan.ledger.with(|account| {
        account.tables[scan.plan.line].skipped += skipped.iter().map(|&group| file.groups[group]).sum::<u64>()
    });
    needed
}

struct Statistics<'a> {
    file: &'a File,
    fields: &'a Fields,
}

impl Statistics<'_> {
    fn bounds(&self, field: usize) -> Option<[ArrayRef; 2]> {
        let table = &self.fields.source.table;
        let is_as_stored = field < table.stored && !table.columns[field].is_padded;
        let [least, most] =
            self.file.bounds(is_as_stored.then(|| self.fields.position_in(self.file, field))?.ok()??)?;
        Some([
            self.fields.as_field(&least, field, self.file).ok()?,
            self.fields.as_field(&most, field, self.file).ok()?,
        ])
    }

    fn bound(&self, column: &Column, end: usize) -> Option<ArrayRef> {
        Some(self.bounds(self.fields.source.schema.index_of(&column.name).ok()?)?[end].clone())
    }
}

impl PruningStatistics for Statistics<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bound(column, 0)
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bound(column, 1)
    }

    fn num_containers(&self) -> usize {
        self.file.groups.len()
    }

    // Some writers leave counts of nulls out, and a missing count reads as none.

    fn null_counts(&self, _: &Column) -> Option<ArrayRef> {
        None
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        None
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
