//! What a stored value stands for, which for dates and times depends on who wrote it.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, TimeUnit};
use mrjoin_values::{Dialect, Strings, Type, Zone, column, format};
use parquet::basic::{LogicalType, Type as Physical};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::ColumnDescriptor;

use crate::columnar::Decoded;
use crate::columnar::calendar::{Clocks, gregorian};

#[derive(Clone)]
pub enum Meaning {
    Plain,
    JulianDays,
    Time(TimeUnit, Clocks),
    Uuid,
}

pub fn is_uuid(leaf: &ColumnDescriptor) -> bool {
    matches!(leaf.logical_type_ref(), Some(LogicalType::Uuid))
}

/// What the footer says of the program that wrote a file.
pub struct Writer<'a>(pub &'a FileMetaData);

impl Writer<'_> {
    fn property(&self, name: &str) -> Option<&str> {
        let mut all = self.0.key_value_metadata()?.iter();
        all.find(|property| property.key == name).map(|property| property.value.as_deref().unwrap_or(""))
    }

    pub fn is(&self, name: &str) -> bool {
        self.0.created_by().is_some_and(|writer| writer.starts_with(name))
    }

    /// Whether it counted days before 1582 as Java's old classes do.
    pub fn is_julian(&self, is_int96: bool) -> bool {
        let (since, mark) = if is_int96 {
            ((3, 1), "org.apache.spark.legacyINT96")
        } else {
            ((3, 0), "org.apache.spark.legacyDateTime")
        };
        if let Some(version) = self.property("org.apache.spark.version") {
            let mut parts = version.split('.').map(|part| part.parse().unwrap_or(0));
            return (parts.next().unwrap_or(0), parts.next().unwrap_or(0)) < since
                || self.property(mark).is_some();
        }
        match (self.0.schema().name(), self.property("writer.date.proleptic")) {
            ("hive_schema", Some(is_gregorian)) => is_gregorian != "true",
            // Hive 3.1 is Gregorian without saying so. Only it says its zone and nothing else.
            ("hive_schema", None) => self.property("writer.time.zone").is_none(),
            // Spark said its version only from 2.4 on.
            (name, _) => {
                name == "spark_schema" && self.property("org.apache.spark.sql.parquet.row.metadata").is_some()
            }
        }
    }

    fn clocks(&self, is_int96: bool, is_instant: bool, dialect: &Dialect) -> Decoded<Clocks> {
        // Impala stores what the clocks show, and Hive takes every writer but Java's to do so.
        let stores_clocks = if is_int96 {
            self.is("impala") || (dialect.is_hive() && !self.is("parquet-mr"))
        } else {
            !is_instant
        };
        if stores_clocks {
            return Ok(Clocks::default());
        }
        let named = self.property("writer.time.zone").filter(|_| is_int96);
        let zone = match named {
            Some(name) => {
                Zone::named(name).ok_or_else(|| format!("its writer's time zone, {name}, is not known"))?
            }
            None => dialect.zone.clone(),
        };
        let is_julian = self.is_julian(is_int96);
        let has_old_zones = self
            .property("writer.zone.conversion.legacy")
            .map_or(is_julian && named.is_none(), |said| said == "true");
        Ok(Clocks::new(zone, has_old_zones, is_julian))
    }

    /// `typed` is what the library takes the leaf for.
    pub fn meaning(&self, leaf: &ColumnDescriptor, typed: &DataType, dialect: &Dialect) -> Decoded<Meaning> {
        let is_int96 = leaf.physical_type() == Physical::INT96;
        Ok(match typed {
            DataType::Date32 if self.is_julian(false) => Meaning::JulianDays,
            DataType::Timestamp(unit, zone) => {
                Meaning::Time(*unit, self.clocks(is_int96, zone.is_some(), dialect)?)
            }
            _ if is_uuid(leaf) => Meaning::Uuid,
            _ => Meaning::Plain,
        })
    }
}

impl Meaning {
    /// From a column of numbers or bytes to one of the type.
    pub fn apply(&self, column: ArrayRef, ty: &Type) -> ArrayRef {
        match self {
            Meaning::Plain if *column.data_type() == ty.held_as() => column,
            Meaning::Plain if *column.data_type() == DataType::Int32 && ty.held_as() == DataType::Int64 => {
                column::map::<i32, i64>(&column, i64::from)
            }
            Meaning::Plain => column::narrowed(column::widened(&column), column.nulls().cloned(), ty),
            Meaning::JulianDays => column::map(&column, gregorian),
            Meaning::Time(unit, clocks) => column::map(&column, |count: i64| {
                clocks.at(match unit {
                    TimeUnit::Second => count.saturating_mul(1_000_000),
                    TimeUnit::Millisecond => count.saturating_mul(1000),
                    TimeUnit::Microsecond => count,
                    TimeUnit::Nanosecond => count.div_euclid(1000),
                })
            }),
            Meaning::Uuid => Strings::column(
                column.as_binary_view().iter().map(|bytes| Some(format::uuid(bytes?.try_into().ok()?))),
            ),
        }
    }
}
