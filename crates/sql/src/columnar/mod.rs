//! Parquet and ORC files, behind one interface: typed columns, in groups of rows that are read on their own.

mod calendar;
mod convert;
mod fetch;
mod guard;
mod orc;
mod parquet;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::DataType;
use mrjoin_core::error::{Error, Kind, Result, bail};
use mrjoin_core::files::{DataFile, FileType};
use mrjoin_core::rows::foreign::{self, Columnar};

pub use self::convert::{as_declared, table_type};
use self::guard::guarded;
use crate::values::Zone;

/// What the libraries report.
type Decoded<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Batches = Box<dyn Iterator<Item = Decoded<Vec<ArrayRef>>> + Send>;

trait Format: Send + Sync {
    /// Each with its name, and the type that its library gives it.
    fn columns(&self) -> Vec<(String, DataType)>;
    /// The number of rows in each group.
    fn groups(&self) -> Vec<u64>;
    /// A column's least and greatest values in each group, null where they are not sure.
    fn bounds(&self, column: usize) -> Option<[ArrayRef; 2]>;
    /// `columns` ascend. Dates and timestamps come as mrjoin has them.
    fn read(&self, group: usize, columns: &[usize], batch: usize, zone: Zone) -> Decoded<Batches>;
}

pub struct File {
    pub name: String,
    pub columns: Vec<(String, DataType)>,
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

/// How many rows a file has, if it is Parquet or ORC.
pub fn stored_rows(file: &DataFile) -> Option<Result<u64>> {
    recognise(file).transpose().map(|_| File::open(file).map(|file| file.groups.iter().sum()))
}

impl File {
    pub fn open(file: &DataFile) -> Result<Arc<File>> {
        file.check_unchanged()?;
        let name = file.location.to_string();
        let Some(kind) = recognise(file)? else {
            bail!(Data, "{name} is neither Parquet nor ORC, as the files of its table are to be")
        };
        let open = || {
            let format: Box<dyn Format> = match kind {
                Columnar::Parquet => Box::new(parquet::Parquet::open(file)?),
                Columnar::Orc => Box::new(orc::Orc::open(file)?),
            };
            Ok(File { name: name.clone(), columns: format.columns(), groups: format.groups(), format, kind })
        };
        guarded(open).map(Arc::new).map_err(|cause| failure(&name, kind, cause))
    }

    /// Hive before 2.0 named no columns in ORC files.
    pub fn is_positional(&self) -> bool {
        let is_unnamed =
            |name: &str| name.strip_prefix("_col").is_some_and(|number| number.parse::<usize>().is_ok());
        self.kind == Columnar::Orc && self.columns.iter().all(|(name, _)| is_unnamed(name))
    }

    /// `name` is in lower case.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let mut found = (0..self.columns.len()).filter(|&index| self.columns[index].0.to_lowercase() == name);
        match (found.next(), found.next()) {
            (Some(_), Some(_)) => {
                bail!(Data, "{}: two columns are called {name}, but for their case", self.name)
            }
            (column, _) => Ok(column),
        }
    }

    pub fn bounds(&self, column: usize) -> Option<[ArrayRef; 2]> {
        guarded(|| Ok(self.format.bounds(column))).ok().flatten()
    }

    /// Batches of `columns`, which ascend, each with its number of rows.
    pub fn read(
        self: &Arc<File>,
        group: usize,
        columns: &[usize],
        batch: usize,
        zone: Zone,
    ) -> Result<impl Iterator<Item = Result<(Vec<ArrayRef>, usize)>> + Send + use<>> {
        let (file, mut left) = (self.clone(), self.groups[group]);
        let start =
            || (!columns.is_empty()).then(|| self.format.read(group, columns, batch, zone)).transpose();
        let mut batches = guarded(start).map_err(|cause| failure(&self.name, self.kind, cause))?;
        let mut next = move |left: u64| {
            let Some(batches) = &mut batches else {
                return Ok((Vec::new(), left.min(batch as u64) as usize));
            };
            let columns = batches.next().ok_or("a group has fewer rows than the footer says")??;
            match columns[0].len() {
                rows if (1..=left).contains(&(rows as u64)) => Ok((columns, rows)),
                _ => Err("a group has more rows than the footer says".into()),
            }
        };
        Ok(std::iter::from_fn(move || {
            let batch = (left > 0)
                .then(|| guarded(|| next(left)))?
                .map_err(|cause| failure(&file.name, file.kind, cause));
            left -= batch.as_ref().map_or(left, |&(_, rows)| rows as u64);
            Some(batch)
        }))
    }
}

fn columns_of(batch: RecordBatch) -> Vec<ArrayRef> {
    batch.into_parts().1
}

/// Our own errors, such as those of HDFS, keep their class on their way through the libraries.
fn failure(file: &str, kind: Columnar, cause: Box<dyn std::error::Error + Send + Sync>) -> Error {
    let mut causes = std::iter::successors(Some(&*cause as &dyn std::error::Error), |cause| cause.source());
    let ours = causes.find_map(|cause| cause.downcast_ref::<Error>()).cloned();
    ours.unwrap_or_else(|| {
        Error::new(
            Kind::Data,
            format!(
                "{file}: this {kind} file is damaged, cut short or of a kind that cannot be read: {:.300}",
                cause.to_string()
            ),
        )
    })
}
