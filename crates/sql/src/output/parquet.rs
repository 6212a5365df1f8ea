//! A result as Parquet, in the types that every Hive and Spark reads: decimals as bytes, and timestamps as INT96.
//!
//! Each thread encodes a row group of its own, and only appending a finished one takes turns.

use std::io::Write;
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Field, Int64Type, Schema, SchemaRef, TimestampMicrosecondType,
};
use mrjoin_core::error::{Context, Error, Kind, Result, bail};
use mrjoin_core::parallel::lock;
use mrjoin_core::rows::Finish;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::basic::{Compression, Repetition, Type as Physical};
use parquet::data_type::{Int96, Int96Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, ColumnPath, Type};

use super::bounds::Bounds;
use super::{Heading, Sink};
use crate::values::bytes::has_stand_ins;
use crate::values::{DAY, TEXT, Zone};

const MOST_ROWS: usize = 1 << 20;

pub struct ParquetSink {
    name: String,
    /// As the encoders see it.
    schema: SchemaRef,
    zone: Zone,
    /// How much memory a row group may take while it is encoded.
    group_bytes: usize,
    factory: ArrowRowGroupWriterFactory,
    /// Row groups that no thread is adding to.
    idle: Mutex<Vec<Group>>,
    file: Mutex<Option<SerializedFileWriter<Box<dyn Finish>>>>,
}

struct Group {
    columns: Vec<Column<ArrowColumnWriter>>,
    bounds: Vec<Bounds>,
    rows: usize,
}

enum Column<Encoder> {
    Encoded(Box<Encoder>),
    /// The library's Arrow writer has no INT96.
    Timestamps(Vec<ArrayRef>),
}

pub fn check_names(names: &[String]) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    match names.iter().find(|name| !seen.insert(name.to_lowercase())) {
        Some(name) => {
            bail!(Usage, "two columns are called {name}, which Parquet cannot hold; rename one with AS")
        }
        None => Ok(()),
    }
}

fn stored_type(usual: &Arc<Type>, data_type: &DataType) -> Result<Arc<Type>, ParquetError> {
    let column =
        |physical| Type::primitive_type_builder(usual.name(), physical).with_repetition(Repetition::OPTIONAL);
    Ok(Arc::new(match *data_type {
        DataType::Timestamp(..) => column(Physical::INT96).build()?,
        DataType::Decimal128(precision, scale) => {
            let length =
                (8..16).find(|&bytes| 10u128.pow(precision.into()) <= 1 << (8 * bytes - 1)).unwrap_or(16);
            let decimal = column(Physical::FIXED_LEN_BYTE_ARRAY)
                .with_logical_type(usual.get_basic_info().logical_type_ref().cloned());
            decimal.with_length(length).with_precision(precision.into()).with_scale(scale.into()).build()?
        }
        _ => return Ok(usual.clone()),
    }))
}

/// The library encodes bytes one allocation at a time. A decimal of eight bytes is stored just as the integer with those
/// bytes in reverse is, so it is encoded as that integer, and its column is then described as what it is.
fn is_disguised(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Decimal128(..=18, _))
}

fn undisguise(chunk: &mut ArrowColumnChunk, column: ColumnDescPtr) -> Result<(), ParquetError> {
    let own = &mut chunk.close_mut().metadata;
    let described = ColumnChunkMetaData::builder(column)
        .set_encodings_mask(*own.encodings_mask())
        .set_compression(own.compression())
        .set_num_values(own.num_values());
    let sized = described
        .set_total_compressed_size(own.compressed_size())
        .set_total_uncompressed_size(own.uncompressed_size());
    *own = sized
        .set_data_page_offset(own.data_page_offset())
        .set_dictionary_page_offset(own.dictionary_page_offset())
        .build()?;
    Ok(())
}

fn file_writer<W: Write + Send>(writer: W, schema: &Schema) -> Result<SerializedFileWriter<W>, ParquetError> {
    let usual = ArrowSchemaConverter::new().convert(schema)?;
    let columns = usual
        .root_schema()
        .get_fields()
        .iter()
        .zip(schema.fields())
        .map(|(usual, field)| stored_type(usual, field.data_type()));
    let root = Type::group_type_builder("schema").with_fields(columns.collect::<Result<_, _>>()?).build()?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_write_batch_size(8192)
        .set_dictionary_page_size_limit(128 << 10);
    let strings = schema
        .fields()
        .iter()
        .filter(|field| *field.data_type() == TEXT)
        .map(|field| ColumnPath::new(vec![field.name().clone()]));
    let properties = strings.fold(properties, |properties, path| {
        properties.set_column_statistics_enabled(path, EnabledStatistics::None)
    });
    SerializedFileWriter::new(writer, Arc::new(root), Arc::new(properties.build()))
}

impl ParquetSink {
    pub fn new(
        heading: &Heading,
        zone: Zone,
        group_bytes: usize,
        name: &str,
        writer: Box<dyn Finish>,
    ) -> Result<ParquetSink> {
        let field = |(name, data_type): (&String, &DataType)| {
            Field::new(
                name,
                if matches!(data_type, DataType::Null | DataType::Utf8) { TEXT } else { data_type.clone() },
                true,
            )
        };
        let stored = Schema::new(heading.names.iter().zip(&heading.types).map(field).collect::<Vec<_>>());
        let encoded = |field: &Arc<Field>| {
            if is_disguised(field.data_type()) {
                Arc::new(Field::new(field.name(), DataType::Int64, true))
            } else {
                field.clone()
            }
        };
        let schema = Arc::new(Schema::new(stored.fields().iter().map(encoded).collect::<Vec<_>>()));
        let file = file_writer(writer, &stored).map_err(|cause| failure(cause, name))?;
        let factory = ArrowRowGroupWriterFactory::new(
            &file_writer(std::io::sink(), &schema).map_err(|cause| failure(cause, name))?,
            schema.clone(),
        );
        Ok(ParquetSink {
            name: name.into(),
            schema,
            zone,
            group_bytes,
            factory,
            idle: Mutex::default(),
            file: Mutex::new(Some(file)),
        })
    }

    fn encode(&self, batch: &RecordBatch) -> Result<(), ParquetError> {
        let column = |(writer, field): (_, &Arc<Field>)| match field.data_type() {
            DataType::Timestamp(..) => Column::Timestamps(Vec::new()),
            _ => Column::Encoded(Box::new(writer)),
        };
        let idle = lock(&self.idle).pop();
        let mut group = match idle {
            Some(group) => group,
            None => Group {
                columns: self
                    .factory
                    .create_column_writers(0)?
                    .into_iter()
                    .zip(self.schema.fields())
                    .map(column)
                    .collect(),
                bounds: vec![Bounds::default(); self.schema.fields().len()],
                rows: 0,
            },
        };
        let mut bytes = 0;
        group.rows += batch.num_rows();
        group.bounds.iter_mut().zip(batch.columns()).for_each(|(bounds, array)| bounds.widen(array));
        for ((column, field), array) in
            group.columns.iter_mut().zip(self.schema.fields()).zip(batch.columns())
        {
            let array = match is_disguised(array.data_type()) {
                true => Arc::new(
                    array
                        .as_primitive::<Decimal128Type>()
                        .unary::<_, Int64Type>(|value| (value as i64).swap_bytes()),
                ),
                false => cast(array, field.data_type())?,
            };
            bytes += match column {
                Column::Encoded(writer) => compute_leaves(field, &array)?
                    .iter()
                    .try_for_each(|leaf| writer.write(leaf))
                    .map(|()| writer.memory_size())?,
                Column::Timestamps(arrays) => {
                    arrays.push(array);
                    8 * group.rows
                }
            };
        }
        if bytes >= self.group_bytes || group.rows >= MOST_ROWS {
            return self.append(group);
        }
        lock(&self.idle).push(group);
        Ok(())
    }

    fn append(&self, group: Group) -> Result<(), ParquetError> {
        let close = |column: Column<ArrowColumnWriter>| match column {
            Column::Encoded(writer) => writer.close().map(|chunk| Column::Encoded(Box::new(chunk))),
            Column::Timestamps(arrays) => Ok(Column::Timestamps(arrays)),
        };
        let columns = group.columns.into_iter().map(close).collect::<Result<Vec<_>, _>>()?;
        let Some(file) = &mut *lock(&self.file) else { return Ok(()) };
        let described = file.schema_descr().columns().to_vec();
        let mut stored = file.next_row_group()?;
        for ((column, described), bounds) in columns.into_iter().zip(described).zip(group.bounds) {
            let arrays = match column {
                Column::Encoded(mut chunk) => {
                    if chunk.close().metadata.column_type() != described.physical_type() {
                        undisguise(&mut chunk, described)?;
                    }
                    bounds.describe(&mut chunk.close_mut().metadata)?;
                    chunk.append_to_row_group(&mut stored)?;
                    continue;
                }
                Column::Timestamps(arrays) => arrays,
            };

            let mut writer = stored.next_column()?.expect("the schema has it");
            for clocks in arrays.iter().map(|array| array.as_primitive::<TimestampMicrosecondType>()) {
                let values: Vec<_> =
                    clocks.iter().flatten().map(|clock| int96(self.zone.instant_of(clock))).collect();
                let levels: Vec<_> = clocks.iter().map(|clock| i16::from(clock.is_some())).collect();
                writer.typed::<Int96Type>().write_batch(&values, Some(&levels), None)?;
            }
            writer.close()?;
        }
        stored.close().map(drop)
    }
}

/// Nanoseconds of the day, then the Julian day number.
fn int96(instant: i64) -> Int96 {
    let (nanos, mut value) = (instant.rem_euclid(DAY) * 1000, Int96::new());
    value.set_data(nanos as u32, (nanos >> 32) as u32, (instant.div_euclid(DAY) + 2_440_588) as u32);
    value
}

fn failure(cause: ParquetError, name: &str) -> Error {
    match cause {
        ParquetError::External(inner) if inner.is::<std::io::Error>() => {
            Error::from_io(*inner.downcast().expect("it is one"), Kind::Output).at(name)
        }
        other => Error::new(Kind::Output, other.to_string()).at(name),
    }
}

impl Sink for ParquetSink {
    fn write(&self, batch: &RecordBatch) -> Result<()> {
        for (field, array) in self.schema.fields().iter().zip(batch.columns()) {
            if array.as_string_view_opt().is_some_and(has_stand_ins) {
                bail!(
                    Data,
                    "{} has text that is not UTF-8, as Parquet's strings must be; convert its file with iconv",
                    field.name()
                );
            }
        }
        self.encode(batch).map_err(|cause| failure(cause, &self.name))
    }

    fn finish(&self) -> Result<()> {
        let groups = std::mem::take(&mut *lock(&self.idle));
        groups
            .into_iter()
            .filter(|group| group.rows > 0)
            .try_for_each(|group| self.append(group))
            .map_err(|cause| failure(cause, &self.name))?;
        let Some(file) = lock(&self.file).take() else { return Ok(()) };
        file.into_inner()
            .map_err(|cause| failure(cause, &self.name))?
            .finish()
            .context(Kind::Output, &self.name)
    }
}
