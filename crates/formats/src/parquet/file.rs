//! A file's footer, and the decoders of its row groups.

use std::sync::Arc;

use arrow::datatypes::Schema;
use mrjoin_core::files::DataFile;
use mrjoin_values::{Dialect, Scalar, Type};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_schema};
use parquet::file::metadata::{FooterTail, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::statistics::Statistics;

use super::chunks::Chunks;
use super::flat::{FlatDecoder, from_big_endian};
use super::general::GeneralDecoder;
use super::meaning::{Writer, is_uuid};
use super::schema::{as_decoded, count_leaves, leaves_of, type_of};
use crate::columnar::calendar::GREGORIAN_START;
use crate::columnar::{ColumnDecoder, DEEPEST, Decoded, Format, StoredColumn, fetch, pruned};
use crate::reading::Bounds;

pub struct ParquetFile {
    file: DataFile,
    footer: Arc<ParquetMetaData>,
    /// As the library is to decode it.
    schema: Arc<Schema>,
    /// For each column, the number of its first leaf. One more follows the last.
    first_leaves: Vec<usize>,
    types: Vec<Result<Type, String>>,
}

impl ParquetFile {
    pub fn open(file: &DataFile) -> Decoded<ParquetFile> {
        let size = file.status.size;
        let tail = fetch::read(file, size.saturating_sub(64 << 10)..size)?;
        let end = FooterTail::try_new(tail.last_chunk().ok_or("it has no footer")?)?;
        if end.is_encrypted_footer() {
            return Err("it is encrypted".into());
        }
        let length = end.metadata_length() + 8;
        let bytes = if length <= tail.len() {
            tail.slice(tail.len() - length..)
        } else {
            fetch::read(file, size.wrapping_sub(length as u64)..size)?
        };
        let footer = Arc::new(ParquetMetaDataReader::decode_metadata(&bytes[..length - 8])?);
        let described = footer.file_metadata().schema_descr();
        if described.columns().iter().any(|leaf| leaf.path().parts().len() > 2 * DEEPEST) {
            return Err(format!("its types nest more than the limit of {DEEPEST} deep").into());
        }
        let mut leaves = described.columns().iter();
        let schema = Schema::new(Vec::from_iter(
            parquet_to_arrow_schema(described, None)?
                .fields()
                .iter()
                .map(|field| as_decoded(field, &mut leaves)),
        ));
        let (mut first_leaves, mut types) = (vec![0], Vec::new());
        for field in schema.fields() {
            let first = first_leaves[types.len()];
            types.push(type_of(field.data_type(), &mut described.columns()[first..].iter()));
            first_leaves.push(first + count_leaves(field.data_type()));
        }
        Ok(ParquetFile { file: file.clone(), footer, schema: Arc::new(schema), first_leaves, types })
    }

    fn writer(&self) -> Writer<'_> {
        Writer(self.footer.file_metadata())
    }
}

impl Format for ParquetFile {
    fn columns(&self) -> Vec<StoredColumn> {
        self.schema
            .fields()
            .iter()
            .zip(&self.types)
            .map(|(field, ty)| StoredColumn { name: field.name().clone(), ty: ty.clone() })
            .collect()
    }

    fn groups(&self) -> Vec<u64> {
        self.footer
            .row_groups()
            .iter()
            .map(|group| group.num_rows().try_into().expect("a panic is reported as damage"))
            .collect()
    }

    fn bytes(&self, group: usize, column: usize) -> u64 {
        let chunks =
            &self.footer.row_group(group).columns()[self.first_leaves[column]..self.first_leaves[column + 1]];
        chunks
            .iter()
            .map(|chunk| {
                chunk.uncompressed_size().max(chunk.unencoded_byte_array_data_bytes().unwrap_or(0)) as u64
            })
            .sum()
    }

    /// Floats' bounds leave NaN out, and times depend on a zone.
    fn bounds(&self, group: usize, column: usize) -> Option<Bounds> {
        let ty = self.types[column].as_ref().ok()?;
        let chunk = self.footer.row_group(group).column(self.first_leaves[column]);
        let statistics = chunk.statistics()?;
        let is_exact = (ty.range().is_some() || *ty == Type::Date)
            && !self.schema.field(column).data_type().is_unsigned_integer();
        // Old writers compared bytes as if they were signed, and many still order decimals in bytes wrongly
        // (PARQUET-1655).
        let has_sound_bytes = !statistics.is_min_max_deprecated();
        let orders_decimals =
            has_sound_bytes && ["parquet-mr", "DuckDB", "impala"].iter().any(|name| self.writer().is(name));
        let bytes = || statistics.min_bytes_opt().zip(statistics.max_bytes_opt()).map(<[&[u8]; 2]>::from);
        let [least, most] = match statistics {
            Statistics::Int32(own) if is_exact => {
                [own.min_opt()?, own.max_opt()?].map(|&end| Scalar::Integer(end.into()))
            }
            Statistics::Int64(own) if is_exact => {
                [own.min_opt()?, own.max_opt()?].map(|&end| Scalar::Integer(end.into()))
            }
            Statistics::FixedLenByteArray(_) if ty.is_decimal() && orders_decimals => {
                bytes()?.map(|end| Scalar::Integer(from_big_endian(end)))
            }
            Statistics::ByteArray(_)
                if *ty == Type::String && has_sound_bytes && !is_uuid(chunk.column_descr()) =>
            {
                bytes()?.map(Scalar::bytes)
            }
            _ => return None,
        };
        let is_another_day = *ty == Type::Date
            && least < Scalar::Integer(GREGORIAN_START.into())
            && self.writer().is_julian(false);
        (!is_another_day).then_some(Bounds { least, most })
    }

    fn read(
        &self,
        group: usize,
        columns: &[(usize, &Type)],
        batch_rows: usize,
        dialect: &Dialect,
    ) -> Decoded<Vec<(Box<dyn ColumnDecoder>, Type)>> {
        let stored = self.footer.row_group(group);
        let (mut wanted, mut ranges) = (Vec::new(), Vec::new());
        for &(column, ty) in columns {
            let (ty, mut leaves) =
                (pruned(self.types[column].as_ref().map_err(String::as_str)?, ty), Vec::new());
            leaves_of(self.schema.field(column).data_type(), &ty, self.first_leaves[column], &mut leaves);
            ranges.extend(
                leaves
                    .iter()
                    .map(|&(leaf, _)| stored.column(leaf).byte_range())
                    .map(|(start, length)| start..start + length),
            );
            wanted.push((ty, leaves));
        }
        let chunks = Chunks::new(&self.file, ranges);
        let mut decoders = Vec::new();
        for (ty, leaves) in wanted {
            let meaning = |&(leaf, typed): &(usize, _)| {
                self.writer().meaning(stored.column(leaf).column_descr(), typed, dialect)
            };
            let mut meanings = leaves.iter().map(meaning).collect::<Decoded<Vec<_>>>()?;
            let (first, typed) = leaves[0];
            let decoder: Box<dyn ColumnDecoder> =
                if FlatDecoder::can_decode(stored.column(first), &ty, typed.is_unsigned_integer()) {
                    Box::new(FlatDecoder::new(
                        chunks.clone(),
                        stored.column(first),
                        stored.num_rows() as usize,
                        ty.clone(),
                        meanings.remove(0),
                    )?)
                } else {
                    let options = ArrowReaderOptions::new().with_schema(self.schema.clone());
                    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
                        chunks.clone(),
                        ArrowReaderMetadata::try_new(self.footer.clone(), options)?,
                    );
                    let mask = ProjectionMask::leaves(
                        builder.parquet_schema(),
                        leaves.iter().map(|&(leaf, _)| leaf),
                    );
                    let batches = builder
                        .with_row_groups(vec![group])
                        .with_projection(mask)
                        .with_batch_size(batch_rows)
                        .build()?;
                    Box::new(GeneralDecoder { batches, rows_read: 0, ty: ty.clone(), meanings })
                };
            decoders.push((decoder, ty));
        }
        Ok(decoders)
    }
}
