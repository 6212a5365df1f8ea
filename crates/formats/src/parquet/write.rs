//! Writes the types that every Hive and Spark reads: decimals as bytes, and timestamps as INT96.

use std::sync::Arc;

use bytes::Bytes;
use mrjoin_core::rows::Finish;
use mrjoin_values::{Batch, Field, Type, Zone};
use parquet::basic::{self, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type as Stored, TypePtr};

use super::encode::LeafEncoder;
use super::shred::shred;
use crate::columnar::{Compression, Compressor, FileWriter, GroupEncoder};

/// Hive converts the times in a file only if its writer's name starts like that of Java's. It does not end like
/// that, and so Hive 2 ignores the bounds of strings and decimals, which it would compare as signed bytes.
const WRITER: &str = concat!("parquet-mr-compatible mrjoin version ", env!("CARGO_PKG_VERSION"));

pub struct ParquetWriter {
    file: SerializedFileWriter<Box<dyn Finish>>,
    types: Arc<[Type]>,
    leaf_types: Vec<Type>,
    schema: SchemaDescriptor,
    zone: Zone,
    compression: Compression,
}

pub struct RowGroup {
    types: Arc<[Type]>,
    leaves: Vec<LeafEncoder>,
    compression: Compression,
    compressor: Compressor,
    rows: usize,
}

/// Adds the type of each leaf.
fn stored_type(name: &str, ty: &Type, repetition: Repetition, leaves: &mut Vec<Type>) -> Result<TypePtr> {
    let group = |name, repetition, fields| {
        Stored::group_type_builder(name).with_repetition(repetition).with_fields(fields)
    };
    let mut optional = |name: &str, ty: &Type| stored_type(name, ty, Repetition::OPTIONAL, leaves);
    let nested = match ty {
        Type::Struct(fields) => group(
            name,
            repetition,
            fields.iter().map(|field| optional(&field.name, &field.ty)).collect::<Result<_>>()?,
        ),
        Type::Array(element) => {
            let list = group("list", Repetition::REPEATED, vec![optional("element", element)?]).build()?;
            group(name, repetition, vec![Arc::new(list)]).with_logical_type(Some(LogicalType::List))
        }
        Type::Map(key, value) => {
            let both = vec![
                stored_type("key", key, Repetition::REQUIRED, leaves)?,
                stored_type("value", value, Repetition::OPTIONAL, leaves)?,
            ];
            group(name, repetition, vec![Arc::new(group("key_value", Repetition::REPEATED, both).build()?)])
                .with_logical_type(Some(LogicalType::Map))
        }
        _ => {
            leaves.push(ty.clone());
            return leaf_type(name, ty, repetition).map(Arc::new);
        }
    };
    nested.build().map(Arc::new)
}

fn leaf_type(name: &str, ty: &Type, repetition: Repetition) -> Result<Stored> {
    let leaf = |physical, logical| {
        Stored::primitive_type_builder(name, physical).with_repetition(repetition).with_logical_type(logical)
    };
    match *ty {
        Type::Boolean => leaf(Physical::BOOLEAN, None),
        Type::TinyInt => leaf(Physical::INT32, Some(LogicalType::integer(8, true))),
        Type::SmallInt => leaf(Physical::INT32, Some(LogicalType::integer(16, true))),
        Type::Int => leaf(Physical::INT32, None),
        Type::BigInt => leaf(Physical::INT64, None),
        Type::Float => leaf(Physical::FLOAT, None),
        Type::Double => leaf(Physical::DOUBLE, None),
        Type::Date => leaf(Physical::INT32, Some(LogicalType::Date)),
        Type::Timestamp => leaf(Physical::INT96, None),
        Type::Binary => leaf(Physical::BYTE_ARRAY, None),
        // Impala takes only the fewest bytes that hold the digits.
        Type::Decimal(precision, scale) => {
            leaf(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::decimal(scale.into(), precision.into())))
                .with_length(
                    (1..16).find(|&bytes| 10u128.pow(precision.into()) <= 1 << (8 * bytes - 1)).unwrap_or(16),
                )
                .with_precision(precision.into())
                .with_scale(scale.into())
        }
        _ => leaf(Physical::BYTE_ARRAY, Some(LogicalType::String)),
    }
    .build()
}

fn io_error(cause: ParquetError) -> std::io::Error {
    match cause {
        ParquetError::External(inner) => inner.downcast().map_or_else(std::io::Error::other, |own| *own),
        other => std::io::Error::other(other),
    }
}

impl ParquetWriter {
    pub fn new(
        fields: &[Field],
        compression: Compression,
        zone: &Zone,
        out: Box<dyn Finish>,
    ) -> std::io::Result<ParquetWriter> {
        let mut leaf_types = Vec::new();
        let columns = fields
            .iter()
            .map(|field| stored_type(&field.name, &field.ty, Repetition::OPTIONAL, &mut leaf_types));
        let root = columns
            .collect::<Result<_>>()
            .and_then(|columns| Stored::group_type_builder("schema").with_fields(columns).build());
        let root = Arc::new(root.map_err(io_error)?);
        // With these, every Hive finds the clocks' time from the instant that Spark wants.
        let facts = [
            ("writer.time.zone", zone.name()),
            ("writer.date.proleptic", "true"),
            ("writer.zone.conversion.legacy", "false"),
        ];
        let facts = facts.map(|(key, value)| KeyValue::new(key.into(), value.to_owned()));
        let properties = WriterProperties::builder()
            .set_created_by(WRITER.into())
            .set_key_value_metadata(Some(facts.into()))
            .build();
        Ok(ParquetWriter {
            file: SerializedFileWriter::new(out, root.clone(), Arc::new(properties)).map_err(io_error)?,
            types: fields.iter().map(|field| field.ty.clone()).collect(),
            leaf_types,
            schema: SchemaDescriptor::new(root),
            zone: zone.clone(),
            compression,
        })
    }
}

impl FileWriter for ParquetWriter {
    type Group = RowGroup;

    fn begin_group(&self) -> std::io::Result<RowGroup> {
        let leaves = self
            .schema
            .columns()
            .iter()
            .zip(&self.leaf_types)
            .map(|(leaf, ty)| LeafEncoder::new(leaf.clone(), ty.clone(), self.zone.clone()));
        let (types, compression) = (self.types.clone(), self.compression);
        Ok(RowGroup {
            types,
            leaves: leaves.collect(),
            compression,
            compressor: Compressor::new(compression)?,
            rows: 0,
        })
    }

    fn append(&mut self, chunks: Vec<(Bytes, ColumnCloseResult)>) -> std::io::Result<()> {
        let mut group = self.file.next_row_group().map_err(io_error)?;
        chunks
            .into_iter()
            .try_for_each(|(bytes, described)| group.append_column(&bytes, described))
            .map_err(io_error)?;
        group.close().map(drop).map_err(io_error)
    }

    fn finish(self) -> std::io::Result<()> {
        self.file.into_inner().map_err(io_error)?.finish()
    }
}

impl GroupEncoder for RowGroup {
    type Encoded = Vec<(Bytes, ColumnCloseResult)>;

    fn write(&mut self, batch: &Batch) -> std::io::Result<()> {
        let mut shredded = Vec::new();
        batch.columns.iter().zip(self.types.iter()).for_each(|(column, ty)| shred(column, ty, &mut shredded));
        self.rows += batch.rows;
        self.leaves
            .iter_mut()
            .zip(shredded)
            .try_for_each(|(leaf, own)| leaf.write(own, &mut self.compressor))
            .map_err(io_error)
    }

    fn size(&self) -> (usize, usize) {
        (self.rows, self.leaves.iter().map(LeafEncoder::bytes).sum())
    }

    fn finish(mut self) -> std::io::Result<Self::Encoded> {
        let compression = match self.compression {
            Compression::None => basic::Compression::UNCOMPRESSED,
            Compression::Snappy => basic::Compression::SNAPPY,
            Compression::Gzip | Compression::Deflate => basic::Compression::GZIP(Default::default()),
            Compression::Zstd => basic::Compression::ZSTD(Default::default()),
            Compression::Lz4 => basic::Compression::LZ4_RAW,
        };
        self.leaves
            .into_iter()
            .map(|leaf| leaf.finish(self.rows, compression, &mut self.compressor).map_err(io_error))
            .collect()
    }
}
