//! A Parquet or ORC file, as its table sees it.

use std::sync::Arc;

use arrow::array::ArrayRef;
use mrjoin_core::error::{Error, Result, bail, error};
use mrjoin_core::files::{DataFile, FileType};
use mrjoin_core::rows::foreign::{self, Columnar};
use mrjoin_core::text::list;
use mrjoin_values::{BATCH_BYTES, BATCH_ROWS, Scalar, Type, column};

use crate::columnar::{ColumnDecoder, Decoded, Format, StoredColumn, fetch, guarded};
use crate::conform::{conform, widens};
use crate::layout::Layout;
use crate::reading::{Bounds, Piece, Reading, Source, Split, Values};
use crate::{orc, parquet};

pub struct StoredFile {
    pub name: String,
    pub columns: Vec<StoredColumn>,
    /// The number of rows in each row group or stripe.
    pub groups: Vec<u64>,
    format: Box<dyn Format>,
    kind: Columnar,
}

/// Whether a file is Parquet or ORC, by its first bytes.
pub fn recognise(file: &DataFile) -> Result<Option<Columnar>> {
    if file.status.file_type != FileType::Regular {
        return Ok(None);
    }
    fetch::read(file, 0..file.status.size.min(foreign::SIGNATURE as u64))
        .map(|start| foreign::columnar(&start))
}

impl StoredFile {
    pub fn open(file: &DataFile) -> Result<Arc<StoredFile>> {
        let name = file.location.to_string();
        let Some(kind) = recognise(file)? else {
            bail!(Data, "{name} is neither Parquet nor ORC, as the files of its table are to be")
        };
        let open = || {
            let format: Box<dyn Format> = match kind {
                Columnar::Parquet => Box::new(parquet::ParquetFile::open(file)?),
                Columnar::Orc => Box::new(orc::OrcFile::open(file)?),
            };
            Ok(StoredFile {
                name: name.clone(),
                columns: format.columns(),
                groups: format.groups(),
                format,
                kind,
            })
        };
        guarded(open).map(Arc::new).map_err(|cause| failure(&name, kind, cause))
    }

    /// Hive before 2.0 named no columns in ORC files.
    pub fn lacks_names(&self) -> bool {
        let is_unnamed =
            |name: &str| name.strip_prefix("_col").is_some_and(|number| number.parse::<usize>().is_ok());
        self.kind == Columnar::Orc && self.columns.iter().all(|column| is_unnamed(&column.name))
    }

    /// Where the file has one of its table's columns, if it has.
    fn position_of(&self, column: usize, layout: &Layout, reading: &Reading) -> Result<Option<usize>> {
        if matches!(layout, Layout::Columnar { by_position: true }) || self.lacks_names() {
            return Ok((column < self.columns.len()).then_some(column));
        }
        let name = &reading.column_names[column];
        let is_it =
            |own: &str| own.eq_ignore_ascii_case(name) || (!own.is_ascii() && own.to_lowercase() == *name);
        let mut found = (0..self.columns.len()).filter(|&index| is_it(&self.columns[index].name));
        match (found.next(), found.next()) {
            (Some(_), Some(_)) => {
                bail!(Data, "{}: two columns are called {name}, but for their case", self.name)
            }
            (position, _) => Ok(position),
        }
    }

    /// A file without any of the table's columns would be read as nothing but NULLs.
    pub(crate) fn check_belongs(&self, layout: &Layout, reading: &Reading) -> Result<()> {
        let is_missing = |column| matches!(self.position_of(column, layout, reading), Ok(None));
        if !self.groups.is_empty() && (0..reading.column_names.len()).all(is_missing) {
            let names = list(self.columns.iter().map(|column| &column.name));
            bail!(Data, "{} has none of the columns of {}, but {names}", self.name, reading.table);
        }
        Ok(())
    }

    /// A range of bytes has the groups whose middle would lie in it if all rows were of one size.
    pub(crate) fn groups_within(&self, split: &Split) -> Vec<usize> {
        let rows = self.groups.iter().map(|&rows| u128::from(rows)).sum::<u128>();
        let mut before = 0;
        let is_within = |&group: &usize| {
            let middle = before + u128::from(self.groups[group] / 2);
            before += u128::from(self.groups[group]);
            let offset = middle * u128::from(split.file.status.size) / (rows + 1);
            split.range.as_ref().is_none_or(|range| range.contains(&(offset as u64)))
        };
        (0..self.groups.len()).filter(is_within).collect()
    }

    /// `None` unless they are sure.
    pub(crate) fn bounds(
        &self,
        group: usize,
        field: usize,
        layout: &Layout,
        reading: &Reading,
    ) -> Option<Bounds> {
        let (Source::Stored(column, _), wanted) = (&reading.fields[field].source, &reading.fields[field].ty)
        else {
            return None;
        };
        let position = self.position_of(*column, layout, reading).ok()??;
        let stored = self.columns[position].ty.as_ref().ok()?;
        let bounds = guarded(|| Ok(self.format.bounds(group, position)))
            .ok()?
            .filter(|bounds| bounds.least <= bounds.most)?;
        if stored == wanted {
            return Some(bounds);
        } else if !widens(stored, wanted) {
            return None;
        }
        let both = conform(
            &Scalar::column(&[&bounds.least, &bounds.most], stored),
            stored,
            wanted,
            &reading.dialect,
        )
        .ok()?;
        Some(Bounds { least: Scalar::at(&both, 0), most: Scalar::at(&both, 1) })
    }

    pub(crate) fn read(
        self: &Arc<Self>,
        group: usize,
        layout: &Layout,
        reading: &Arc<Reading>,
    ) -> Result<GroupPiece> {
        let (mut wanted, mut fields) = (Vec::new(), Vec::new());
        for (index, field) in reading.fields.iter().enumerate() {
            let Source::Stored(column, _) = field.source else { continue };
            if let Some(position) = self.position_of(column, layout, reading)? {
                if let Err(name) = &self.columns[position].ty {
                    bail!(
                        Data,
                        "{}: the column {} has the type {name}, which is not supported",
                        self.name,
                        field.name
                    );
                }
                wanted.push((position, &field.ty));
                fields.push(index);
            }
        }
        let rows = self.groups[group] as usize;
        let bytes = guarded(|| {
            Ok(wanted.iter().map(|&(position, _)| self.format.bytes(group, position)).sum::<u64>())
        })
        .unwrap_or(0);
        let batch_rows = (2 * BATCH_BYTES / (bytes as usize / rows.max(1)).max(1)).clamp(1, BATCH_ROWS);
        let decoders = guarded(|| self.format.read(group, &wanted, batch_rows, &reading.dialect))
            .map_err(|cause| self.failure(cause))?;
        let mut columns: Vec<_> = reading.fields.iter().map(|_| None).collect();
        for (field, (decoder, stored)) in fields.into_iter().zip(decoders) {
            columns[field] = Some(GroupColumn { decoder, stored, dictionary: None });
        }
        Ok(GroupPiece {
            file: self.clone(),
            reading: reading.clone(),
            columns,
            rows: 0..0,
            group_rows: rows,
            batch_rows,
        })
    }

    fn failure(&self, cause: Box<dyn std::error::Error + Send + Sync>) -> Error {
        failure(&self.name, self.kind, cause)
    }
}

/// Our own errors, such as those of HDFS, keep their class on their way through the libraries.
fn failure(file: &str, kind: Columnar, cause: Box<dyn std::error::Error + Send + Sync>) -> Error {
    let mut causes = std::iter::successors(Some(&*cause as &dyn std::error::Error), |cause| cause.source());
    causes.find_map(|cause| cause.downcast_ref::<Error>()).cloned().unwrap_or_else(|| {
        error!(
            Data,
            "{file}: this {kind} file is damaged, cut short or of a kind that cannot be read: {:.300}",
            cause.to_string()
        )
    })
}

/// A row group, a batch at a time.
pub struct GroupPiece {
    file: Arc<StoredFile>,
    reading: Arc<Reading>,
    /// For each field that the file has.
    columns: Vec<Option<GroupColumn>>,
    rows: std::ops::Range<usize>,
    group_rows: usize,
    batch_rows: usize,
}

struct GroupColumn {
    decoder: Box<dyn ColumnDecoder>,
    stored: Type,
    /// The latest, as it is stored and in the table's type.
    dictionary: Option<(ArrayRef, ArrayRef)>,
}

impl GroupPiece {
    pub fn advance(&mut self) -> bool {
        self.rows = self.rows.end..self.group_rows.min(self.rows.end + self.batch_rows);
        !self.rows.is_empty()
    }
}

impl Piece for GroupPiece {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn column(&mut self, field: usize, rows: Option<&[u32]>) -> Result<Values> {
        let (wanted, count) = (&self.reading.fields[field], rows.map_or(self.rows.len(), <[u32]>::len));
        let Some(GroupColumn { decoder, stored, dictionary: known }) =
            self.columns[field].as_mut().filter(|_| count > 0)
        else {
            return Ok(Values::Plain(column::all_null(&wanted.ty, count)));
        };
        let decode = || -> Decoded<Values> {
            decoder.decode(self.rows.clone(), rows.filter(|rows| rows.len() < self.rows.len()))
        };
        let conformed = |column: &ArrayRef| {
            let place = format_args!("{}: the column {}", self.file.name, wanted.name);
            conform(column, stored, &wanted.ty, &self.reading.dialect).map_err(|error| error.at(place))
        };
        Ok(match guarded(decode).map_err(|cause| self.file.failure(cause))? {
            Values::Plain(column) => Values::Plain(conformed(&column)?),
            Values::Coded { dictionary, codes } => {
                let both = match known.take().filter(|(own, _)| Arc::ptr_eq(own, &dictionary)) {
                    Some(both) => both,
                    None => (dictionary.clone(), conformed(&dictionary)?),
                };
                Values::Coded { dictionary: known.insert(both).1.clone(), codes }
            }
        })
    }
}
