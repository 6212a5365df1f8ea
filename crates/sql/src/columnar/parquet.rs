//! Parquet, and what its writers mean by dates and times.

use std::io::Cursor;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{
    DataType, Field, Schema, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use mrjoin_core::files::DataFile;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::{FooterTail, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use super::fetch::{self, Fetched};
use super::{Batches, Decoded, Format, calendar, columns_of};
use crate::values::{TEXT, TIMESTAMP, Zone};

pub struct Parquet {
    file: DataFile,
    metadata: ArrowReaderMetadata,
}

/// What a column's values still need.
#[derive(Clone, Copy)]
enum Reading {
    Plain,
    JulianDates,
    Timestamps { zone: Zone, is_julian: bool },
}

impl Parquet {
    pub fn open(file: &DataFile) -> Decoded<Parquet> {
        let size = file.status.size;
        let tail = fetch::read(file, size.saturating_sub(64 << 10)..size)?;
        let footer = FooterTail::try_new(tail.last_chunk().ok_or("it has no footer")?)?;
        if footer.is_encrypted_footer() {
            return Err("it is encrypted".into());
        }
        let length = footer.metadata_length() + 8;
        let bytes = if length <= tail.len() {
            tail.slice(tail.len() - length..)
        } else {
            fetch::read(file, size.wrapping_sub(length as u64)..size)?
        };
        let footer = Arc::new(ParquetMetaDataReader::decode_metadata(&bytes[..length - 8])?);
        let options = || ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let usual = Parquet {
            file: file.clone(),
            metadata: ArrowReaderMetadata::try_new(footer.clone(), options())?,
        };
        let field = |(column, field): (usize, &Arc<Field>)| match field.data_type() {
            DataType::Utf8 => field.as_ref().clone().with_data_type(TEXT),
            DataType::Binary => field.as_ref().clone().with_data_type(DataType::BinaryView),
            // As nanoseconds it would wrap around outside the years 1677 to 2262.
            _ if usual.is_int96(column) => field.as_ref().clone().with_data_type(TIMESTAMP),
            _ => field.as_ref().clone(),
        };
        let schema =
            Schema::new(usual.metadata.schema().fields().iter().enumerate().map(field).collect::<Vec<_>>());
        Ok(Parquet {
            metadata: ArrowReaderMetadata::try_new(footer, options().with_schema(Arc::new(schema)))?,
            ..usual
        })
    }

    fn is_int96(&self, column: usize) -> bool {
        let stored = &self.metadata.parquet_schema().root_schema().get_fields()[column];
        stored.is_primitive() && stored.get_physical_type() == Type::INT96
    }

    fn property(&self, name: &str) -> Option<&str> {
        let mut all = self.metadata.metadata().file_metadata().key_value_metadata()?.iter();
        all.find(|property| property.key == name).map(|property| property.value.as_deref().unwrap_or(""))
    }

    fn is_julian(&self, column: usize) -> bool {
        let (since, mark) = if self.is_int96(column) {
            ((3, 1), "org.apache.spark.legacyINT96")
        } else {
            ((3, 0), "org.apache.spark.legacyDateTime")
        };
        let version = |text: &str| {
            let mut parts = text.split('.').map(|part| part.parse().unwrap_or(0));
            (parts.next().unwrap_or(0), parts.next().unwrap_or(0))
        };
        match self.property("org.apache.spark.version") {
            Some(spark) => version(spark) < since || self.property(mark).is_some(),
            // Spark said its version only from 2.4 on.
            None => match self.metadata.parquet_schema().root_schema().name() {
                "hive_schema" => self.property("writer.date.proleptic") != Some("true"),
                name => {
                    name == "spark_schema"
                        && self.property("org.apache.spark.sql.parquet.row.metadata").is_some()
                }
            },
        }
    }

    fn reading(&self, column: usize, session: Zone) -> Decoded<Reading> {
        let is_impalas = self
            .metadata
            .metadata()
            .file_metadata()
            .created_by()
            .is_some_and(|writer| writer.starts_with("impala"));
        let zone = match self.metadata.schema().field(column).data_type() {
            DataType::Date32 if self.is_julian(column) => return Ok(Reading::JulianDates),
            DataType::Timestamp(..) if self.is_int96(column) && !is_impalas => {
                match self.property("writer.time.zone") {
                    Some(name) => Zone::named(name)
                        .ok_or_else(|| format!("its writer's time zone, {name}, is not known"))?,
                    None => session,
                }
            }
            DataType::Timestamp(_, Some(_)) => session,
            DataType::Timestamp(_, None) => {
                return Ok(Reading::Timestamps { zone: Zone::default(), is_julian: false });
            }
            _ => return Ok(Reading::Plain),
        };
        Ok(Reading::Timestamps { zone, is_julian: self.is_julian(column) })
    }
}

impl Reading {
    fn apply(self, array: ArrayRef) -> Decoded<ArrayRef> {
        let (zone, is_julian) = match self {
            Reading::Plain => return Ok(array),
            Reading::JulianDates => return Ok(calendar::dates(&array)),
            Reading::Timestamps { zone, is_julian } => (zone, is_julian),
        };
        let micros = match array.as_primitive_opt::<TimestampNanosecondType>() {
            Some(nanos) => {
                Arc::new(nanos.unary::<_, TimestampMicrosecondType>(|nanos| nanos.div_euclid(1000)))
            }
            None => cast_with_options(
                &array,
                &DataType::Timestamp(TimeUnit::Microsecond, None),
                &CastOptions { safe: false, ..Default::default() },
            )?,
        };
        Ok(calendar::clocks(&micros, zone, is_julian))
    }
}

impl Format for Parquet {
    fn columns(&self) -> Vec<(String, DataType)> {
        self.metadata
            .schema()
            .fields()
            .iter()
            .map(|field| (field.name().clone(), field.data_type().clone()))
            .collect()
    }

    fn groups(&self) -> Vec<u64> {
        self.metadata
            .metadata()
            .row_groups()
            .iter()
            .map(|group| group.num_rows().try_into().expect("it is guarded"))
            .collect()
    }

    fn bounds(&self, column: usize) -> Option<[ArrayRef; 2]> {
        let (field, groups) = (self.metadata.schema().field(column), self.metadata.metadata().row_groups());
        let converter = StatisticsConverter::try_new(
            field.name(),
            self.metadata.schema(),
            self.metadata.parquet_schema(),
        )
        .ok()?;
        let leaf = converter.parquet_column_index()?;
        // Old writers compared bytes as if they were signed. Floats' bounds leave NaN out, and times depend on a zone.
        let is_old = groups
            .iter()
            .filter_map(|group| group.column(leaf).statistics())
            .any(|statistics| statistics.is_min_max_deprecated());
        let is_sure = match field.data_type() {
            DataType::Utf8View | DataType::Decimal128(..) => !is_old,
            other => other.is_signed_integer() || *other == DataType::Date32,
        };
        let bounds = [
            converter.row_group_mins(groups).ok().filter(|_| is_sure)?,
            converter.row_group_maxes(groups).ok()?,
        ];
        Some(if *field.data_type() == DataType::Date32 && self.is_julian(column) {
            bounds.map(|days| calendar::bounds(&days))
        } else {
            bounds
        })
    }

    fn read(&self, group: usize, columns: &[usize], batch: usize, zone: Zone) -> Decoded<Batches> {
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), columns.iter().copied());
        let chunks = self
            .metadata
            .metadata()
            .row_group(group)
            .columns()
            .iter()
            .enumerate()
            .filter(|&(leaf, _)| mask.leaf_included(leaf));
        let ranges = chunks
            .map(|(_, chunk)| chunk.byte_range())
            .map(|(start, length)| start..start + length)
            .collect();
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            Pages::new(&self.file, ranges)?,
            self.metadata.clone(),
        );
        let reader =
            builder.with_row_groups(vec![group]).with_projection(mask).with_batch_size(batch).build()?;
        let readings =
            columns.iter().map(|&column| self.reading(column, zone)).collect::<Decoded<Vec<_>>>()?;
        Ok(Box::new(reader.map(move |batch| {
            columns_of(batch?)
                .into_iter()
                .zip(&readings)
                .map(|(array, reading)| reading.apply(array))
                .collect()
        })))
    }
}

/// A row group's columns. Those that are too large to fetch at once are read a page at a time.
enum Pages {
    Fetched(Fetched),
    Stored(DataFile),
}

impl Pages {
    fn new(file: &DataFile, ranges: Vec<Range<u64>>) -> Decoded<Pages> {
        const MOST_AT_ONCE: u64 = 32 << 20;
        let is_large = ranges.iter().map(|range| range.end - range.start).sum::<u64>() > MOST_AT_ONCE;
        Ok(if is_large { Pages::Stored(file.clone()) } else { Pages::Fetched(Fetched::new(file, ranges)?) })
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        u64::MAX
    }
}

impl ChunkReader for Pages {
    type T = Cursor<Bytes>;

    /// The library reads just a page's header from it.
    fn get_read(&self, start: u64) -> Result<Cursor<Bytes>, ParquetError> {
        match self {
            Pages::Fetched(fetched) => fetched.from(start).ok_or_else(outside),
            Pages::Stored(file) => {
                self.get_bytes(start, file.status.size.saturating_sub(start).min(64 << 10) as usize)
            }
        }
        .map(Cursor::new)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        match self {
            Pages::Fetched(fetched) => fetched.get(start, length).ok_or_else(outside),
            Pages::Stored(file) => fetch::read(file, start..start + length as u64)
                .map_err(|error| ParquetError::External(error.into())),
        }
    }
}

fn outside() -> ParquetError {
    ParquetError::EOF("a page lies outside its column".into())
}
