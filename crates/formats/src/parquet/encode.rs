//! Encodes one leaf of a row group.

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder};
use bytes::Bytes;
use mrjoin_core::append::append;
use mrjoin_values::calendar::DAY;
use mrjoin_values::column::{self, values};
use mrjoin_values::{Scalar, Type, Zone};
use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::{Statistics as Stored, ValueStatistics};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::flat::JULIAN_DAY;
use super::hybrid;
use super::shred::Shredded;
use crate::columnar::bits::width_of;
use crate::columnar::{Compressor, Dictionary, Statistics};

const PAGE_ENTRIES: usize = 32 << 10;
const PAGE_BYTES: usize = 512 << 10;
/// Longer bounds would swell the footer.
const LONGEST_BOUND: usize = 256;

pub struct LeafEncoder {
    leaf: ColumnDescPtr,
    ty: Type,
    zone: Zone,
    statistics: Statistics,
    dictionary: Dictionary,
    /// Whether further values get codes.
    is_coding: bool,
    has_coded_pages: bool,
    pages: Vec<CompressedPage>,
    page_bytes: usize,
    open: OpenPage,
}

#[derive(Default)]
struct OpenPage {
    entries: usize,
    definitions: Vec<u8>,
    repetitions: Vec<u8>,
    codes: Vec<u32>,
    plain: Vec<u8>,
}

impl LeafEncoder {
    pub fn new(leaf: ColumnDescPtr, ty: Type, zone: Zone) -> LeafEncoder {
        LeafEncoder {
            is_coding: leaf.physical_type() != Physical::BOOLEAN,
            leaf,
            ty,
            zone,
            statistics: Statistics::default(),
            dictionary: Dictionary::default(),
            has_coded_pages: false,
            pages: Vec::new(),
            page_bytes: 0,
            open: OpenPage::default(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.page_bytes + 3 * self.dictionary.bytes + self.open.plain.len() + 5 * self.open.entries
    }

    /// A page ends only between batches, and so between rows.
    pub fn write(
        &mut self,
        Shredded { values, definitions, repetitions }: Shredded,
        compressor: &mut Compressor,
    ) -> Result<()> {
        let entries = definitions.len().max(values.len());
        self.open.entries += entries;
        self.open.definitions.extend(definitions);
        self.open.definitions.resize(self.open.entries, 1);
        self.open.repetitions.extend(repetitions);
        self.statistics.values += values.len() as u64;
        self.statistics.nulls += (entries - values.len()) as u64;
        let mut rest = values;
        while self.is_coding && !rest.is_empty() {
            let some = rest.len().min(mrjoin_values::BATCH_ROWS);
            self.dictionary.encode(&rest.slice(0, some), &mut self.open.codes);
            rest = rest.slice(some, rest.len() - some);
            if self.dictionary.is_full(self.statistics.values as usize) {
                self.stop_coding();
            }
        }
        self.write_plain(&rest);
        if self.open.entries >= PAGE_ENTRIES || self.open.plain.len() >= PAGE_BYTES {
            self.end_page(compressor)?;
        }
        Ok(())
    }

    fn stop_coding(&mut self) {
        let coded = column::take(&self.dictionary.entries(), &std::mem::take(&mut self.open.codes).into());
        self.is_coding = false;
        self.write_plain(&coded);
        if !self.has_coded_pages {
            self.dictionary = Dictionary::default();
        }
    }

    fn write_plain(&mut self, column: &ArrayRef) {
        if column.is_empty() {
            return;
        }
        self.statistics.widen(column);
        let out = &mut self.open.plain;
        match (self.leaf.physical_type(), self.leaf.type_length() as usize) {
            (Physical::BOOLEAN, _) => out.extend(column.as_boolean().values().iter().map(u8::from)),
            (Physical::INT32, _) => {
                out.extend(values::<i32>(column).iter().flat_map(|value| value.to_le_bytes()))
            }
            (Physical::INT64, _) => {
                out.extend(values::<i64>(column).iter().flat_map(|value| value.to_le_bytes()))
            }
            (Physical::FLOAT, _) => {
                out.extend(values::<f64>(column).iter().flat_map(|&value| (value as f32).to_le_bytes()))
            }
            (Physical::DOUBLE, _) => {
                out.extend(values::<f64>(column).iter().flat_map(|value| value.to_le_bytes()))
            }
            (Physical::INT96, _) => {
                for instant in values::<i64>(column).iter().map(|&clock| self.zone.instant_of(clock)) {
                    out.extend((instant.rem_euclid(DAY) * 1000).to_le_bytes());
                    out.extend(((instant.div_euclid(DAY) + JULIAN_DAY) as u32).to_le_bytes());
                }
            }
            (Physical::FIXED_LEN_BYTE_ARRAY, length) => {
                // All sixteen bytes are written, and the next value's go over those that are spare.
                for value in column::widened(column) {
                    out.extend_from_slice(&(value << (128 - 8 * length)).to_be_bytes());
                    out.truncate(out.len() - 16 + length);
                }
            }
            (Physical::BYTE_ARRAY, _) => {
                let strings = column.as_binary_view();
                for row in 0..strings.len() {
                    out.extend_from_slice(&(strings.value(row).len() as u32).to_le_bytes());
                    append(out, strings.value(row));
                }
            }
        }
    }

    fn end_page(&mut self, compressor: &mut Compressor) -> Result<()> {
        let mut bytes = Vec::with_capacity(self.open.plain.len() + 2 * self.open.codes.len() + 1024);
        for (levels, most) in [
            (&self.open.repetitions, self.leaf.max_rep_level()),
            (&self.open.definitions, self.leaf.max_def_level()),
        ] {
            if most > 0 {
                let mut encoded = Vec::new();
                hybrid::encode(levels, width_of(most as u64), &mut encoded);
                bytes.extend((encoded.len() as u32).to_le_bytes().into_iter().chain(encoded));
            }
        }
        let is_coded = !self.open.codes.is_empty();
        if is_coded {
            let width = width_of(self.dictionary.len() as u64 - 1).max(1);
            bytes.push(width as u8);
            hybrid::encode(&self.open.codes, width, &mut bytes);
        } else if self.leaf.physical_type() == Physical::BOOLEAN {
            let mut bits = BooleanBufferBuilder::new(self.open.plain.len());
            self.open.plain.iter().for_each(|&bit| bits.append(bit == 1));
            bytes.extend_from_slice(bits.as_slice());
        } else {
            bytes.extend_from_slice(&self.open.plain);
        }
        let page = Page::DataPage {
            buf: compressor.compress(&bytes)?.into(),
            num_values: self.open.entries as u32,
            // Impala before 4.0 knows the dictionary encoding only by its old name.
            encoding: if is_coded { Encoding::PLAIN_DICTIONARY } else { Encoding::PLAIN },
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.has_coded_pages |= is_coded;
        self.page_bytes += page.buffer().len();
        self.pages.push(CompressedPage::new(page, bytes.len()));
        let mut plain = std::mem::take(&mut self.open).plain;
        plain.clear();
        self.open.plain = plain;
        Ok(())
    }

    /// The chunk's bytes, and what the footer says of them.
    pub fn finish(
        mut self,
        rows: usize,
        compression: Compression,
        compressor: &mut Compressor,
    ) -> Result<(Bytes, ColumnCloseResult)> {
        if self.open.entries > 0 {
            self.end_page(compressor)?;
        }
        let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
        if self.has_coded_pages {
            self.write_plain(&self.dictionary.entries());
            let (buf, num_values) =
                (compressor.compress(&self.open.plain)?.into(), self.dictionary.len() as u32);
            let page = Page::DictionaryPage {
                buf,
                num_values,
                encoding: Encoding::PLAIN_DICTIONARY,
                is_sorted: false,
            };
            self.pages.insert(0, CompressedPage::new(page, self.open.plain.len()));
            encodings.push(Encoding::PLAIN_DICTIONARY);
        }
        let statistics = self.stored_statistics();
        let mut chunk = TrackedWrite::new(Vec::with_capacity(self.page_bytes + 4096));
        let mut writer = SerializedPageWriter::new(&mut chunk);
        let written =
            self.pages.into_iter().map(|page| writer.write_page(page)).collect::<Result<Vec<_>>>()?;
        let bytes = Bytes::from(chunk.into_inner()?);
        let mut described = ColumnChunkMetaData::builder(self.leaf)
            .set_encodings(encodings)
            .set_compression(compression)
            .set_num_values((self.statistics.values + self.statistics.nulls) as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(written.iter().map(|page| page.uncompressed_size as i64).sum())
            .set_dictionary_page_offset(self.has_coded_pages.then_some(0))
            .set_data_page_offset(written[usize::from(self.has_coded_pages)].offset as i64);
        if let Some(statistics) = statistics {
            described = described.set_statistics(statistics);
        }
        let metadata = described.build()?;
        let (bytes_written, rows_written) = (bytes.len() as u64, rows as u64);
        Ok((
            bytes,
            ColumnCloseResult {
                bytes_written,
                rows_written,
                metadata,
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            },
        ))
    }

    fn stored_statistics(&self) -> Option<Stored> {
        let bounds = self
            .statistics
            .bounds
            .as_ref()
            .filter(|_| !self.statistics.has_nan && !matches!(self.ty, Type::Char(_)))?;
        let (ends, nulls) = ([&bounds.least, &bounds.most], Some(self.statistics.nulls));
        let [least, most] = ends.map(Scalar::as_integer);
        let [low, high] = ends.map(Scalar::as_double);
        Some(match self.leaf.physical_type() {
            Physical::BOOLEAN => {
                Stored::Boolean(for_old_readers_too(ends.map(|end| *end == Scalar::Boolean(true)), nulls))
            }
            Physical::INT32 => Stored::Int32(for_old_readers_too([least? as i32, most? as i32], nulls)),
            Physical::INT64 => Stored::Int64(for_old_readers_too([least? as i64, most? as i64], nulls)),
            Physical::FLOAT => Stored::Float(for_old_readers_too([low? as f32, high? as f32], nulls)),
            Physical::DOUBLE => Stored::Double(for_old_readers_too([low?, high?], nulls)),
            Physical::FIXED_LEN_BYTE_ARRAY => {
                let [least, most] = [least?, most?].map(|end| {
                    Some(end.to_be_bytes()[16 - self.leaf.type_length() as usize..].to_vec().into())
                });
                Stored::fixed_len_byte_array(least, most, None, nulls, false)
            }
            Physical::BYTE_ARRAY => {
                let [least, most] = ends.map(|end| {
                    end.as_bytes()
                        .filter(|end| end.len() <= LONGEST_BOUND)
                        .map(|end| ByteArray::from(end.to_vec()))
                });
                Stored::byte_array(Some(least?), Some(most?), None, nulls, false)
            }
            Physical::INT96 => return None,
        })
    }
}

/// Hive 2 knows only the deprecated fields for the bounds. Without them it takes both for zero if there are nulls, and
/// skips rows that match (PARQUET-1217).
fn for_old_readers_too<T>([least, most]: [T; 2], nulls: Option<u64>) -> ValueStatistics<T> {
    ValueStatistics::new(Some(least), Some(most), None, nulls, false).with_backwards_compatible_min_max(true)
}
