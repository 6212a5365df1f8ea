//! A column that is not nested, in the plain or the dictionary encoding, as nearly all are.
//!
//! A page that has none of the wanted rows is not even decompressed.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use bytes::Bytes;
use mrjoin_core::cpu::Cpu;
use mrjoin_values::calendar::DAY;
use mrjoin_values::column::{self, Native};
use mrjoin_values::{Type, view_of};
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::chunks::Chunks;
use super::hybrid::Hybrid;
use super::meaning::Meaning;
use crate::columnar::bits::{ranks, spread};
use crate::columnar::{ColumnDecoder, Decoded};
use crate::reading::Values;

/// That of 1 January 1970.
pub const JULIAN_DAY: i64 = 2_440_588;

pub struct FlatDecoder {
    pages: SerializedPageReader<Chunks>,
    leaf: Leaf,
    is_optional: bool,
    dictionary: Option<ArrayRef>,
    page: DataPage,
}

struct Leaf {
    physical: Physical,
    /// The bytes of a fixed-length value.
    length: usize,
    ty: Type,
    meaning: Meaning,
}

struct DataPage {
    /// Its rows among the group's.
    rows: Range<usize>,
    /// Which of them have a value, unless all have.
    are_there: Option<BooleanBuffer>,
    /// A row of the page that was reached, and how many values are before it.
    reached: (usize, usize),
    content: Content,
}

enum Content {
    Codes(Hybrid),
    Plain(Plain),
}

#[derive(Default)]
struct Plain {
    bytes: Bytes,
    /// A string's number, and where it starts. Strings can only be found from the one before.
    reached: (usize, usize),
}

/// Some of a page's values.
struct Wanted<'a> {
    /// Those of all rows in the batch.
    values: Range<usize>,
    /// Counted from the first of those.
    picks: Option<&'a [u32]>,
    /// Which of the result's rows have one.
    are_there: Option<BooleanBuffer>,
}

impl FlatDecoder {
    pub fn can_decode(chunk: &ColumnChunkMetaData, ty: &Type, is_unsigned: bool) -> bool {
        let leaf = chunk.column_descr();
        let is_usual = |encoding| {
            matches!(
                encoding,
                Encoding::PLAIN | Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY | Encoding::RLE
            )
        };
        // Java names the oldest encoding of levels even where there are none.
        #[expect(deprecated)]
        let is_harmless = |encoding| {
            encoding == Encoding::BIT_PACKED
                && (leaf.max_def_level() == 0 || chunk.encodings().any(|own| own == Encoding::RLE))
        };
        let is_simple = match leaf.physical_type() {
            Physical::BOOLEAN => false,
            Physical::BYTE_ARRAY => !ty.is_decimal(),
            Physical::FIXED_LEN_BYTE_ARRAY => ty.is_decimal() && (1..=16).contains(&leaf.type_length()),
            _ => !is_unsigned && *ty != Type::Null,
        };
        is_simple
            && !ty.is_nested()
            && chunk.encodings().all(|encoding| is_usual(encoding) || is_harmless(encoding))
    }

    pub fn new(
        chunks: Chunks,
        chunk: &ColumnChunkMetaData,
        rows: usize,
        ty: Type,
        meaning: Meaning,
    ) -> Decoded<FlatDecoder> {
        let described = chunk.column_descr();
        Ok(FlatDecoder {
            pages: SerializedPageReader::new(Arc::new(chunks), chunk, rows, None)?,
            leaf: Leaf {
                physical: described.physical_type(),
                length: described.type_length().max(0) as usize,
                ty,
                meaning,
            },
            is_optional: described.max_def_level() > 0,
            dictionary: None,
            page: DataPage {
                rows: 0..0,
                are_there: None,
                reached: (0, 0),
                content: Content::Plain(Plain::default()),
            },
        })
    }

    /// Moves to the page that has a row.
    fn reach(&mut self, row: usize) -> Decoded<()> {
        while self.page.rows.end <= row {
            let next = self.pages.peek_next_page()?.ok_or("a column has fewer rows than the footer says")?;
            let start = self.page.rows.end;
            if let Some(rows) =
                next.num_rows.or(next.num_levels).filter(|rows| !next.is_dict && start + rows <= row)
            {
                self.pages.skip_next_page()?;
                self.page.rows = start + rows..start + rows;
                continue;
            }
            let (levels, values, rows, encoding) =
                match self.pages.get_next_page()?.ok_or("a page is missing")? {
                    Page::DictionaryPage { buf, num_values, .. } => {
                        let all = Wanted { values: 0..num_values as usize, picks: None, are_there: None };
                        self.dictionary =
                            Some(self.leaf.decode(&mut Plain { bytes: buf, reached: (0, 0) }, all)?);
                        continue;
                    }
                    Page::DataPage { mut buf, num_values, encoding, .. } if self.is_optional => {
                        let length = u32::from_le_bytes(buf.split_to(4)[..].try_into()?);
                        (buf.split_to(length as usize), buf, num_values, encoding)
                    }
                    Page::DataPage { buf, num_values, encoding, .. } => {
                        (Bytes::new(), buf, num_values, encoding)
                    }
                    Page::DataPageV2 {
                        mut buf,
                        num_values,
                        encoding,
                        def_levels_byte_len,
                        rep_levels_byte_len,
                        ..
                    } => {
                        let mut levels =
                            buf.split_to(rep_levels_byte_len as usize + def_levels_byte_len as usize);
                        (levels.split_off(rep_levels_byte_len as usize), buf, num_values, encoding)
                    }
                };
            let rows = rows as usize;
            let are_there = if self.is_optional { Hybrid::new(levels, 1, rows)?.bits()? } else { None };
            let content = match (encoding, are_there.as_ref().map_or(rows, BooleanBuffer::count_set_bits)) {
                (Encoding::PLAIN, _) | (_, 0) => Content::Plain(Plain { bytes: values, reached: (0, 0) }),
                (Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY, count) => {
                    Content::Codes(Hybrid::new(values.slice(1..), values[0].into(), count)?)
                }
                (other, _) => {
                    return Err(
                        format!("a page has the encoding {other}, which its footer does not name").into()
                    );
                }
            };
            self.page = DataPage { rows: start..start + rows, are_there, reached: (0, 0), content };
        }
        Ok(())
    }

    /// Of rows that are all in the page. The picks are counted from the first of them.
    #[inline(always)]
    fn decode_in_page(&mut self, rows: Range<usize>, picks: Option<&[u32]>) -> Decoded<Values> {
        let DataPage { rows: all, are_there, reached, content } = &mut self.page;
        let picked_values;
        let start = rows.start - all.start;
        let wanted = match are_there {
            None => Wanted { values: start..start + rows.len(), picks, are_there: None },
            Some(bits) => {
                let first = reached.1 + bits.slice(reached.0, start - reached.0).count_set_bits();
                let own = bits.slice(start, rows.len());
                let values = first..first + own.count_set_bits();
                *reached = (start + rows.len(), values.end);
                match picks {
                    _ if values.len() == rows.len() => Wanted { values, picks, are_there: None },
                    None => Wanted { values, picks, are_there: Some(own) },
                    Some(picks) => {
                        picked_values = ranks(&own, picks.iter().map(|&pick| pick as usize));
                        Wanted {
                            values,
                            picks: Some(&picked_values.1),
                            are_there: Some(picked_values.0.clone()),
                        }
                    }
                }
            }
        };
        let hybrid = match content {
            Content::Plain(plain) => return self.leaf.decode(plain, wanted).map(Values::Plain),
            Content::Codes(hybrid) => hybrid,
        };
        let codes = match wanted.picks {
            None => hybrid.range(wanted.values.clone())?,
            Some(picks) if picks.len() < wanted.values.len() / 4 => {
                hybrid.pick(wanted.values.start, picks)?
            }
            Some(picks) => {
                let all = hybrid.range(wanted.values.clone())?;
                picks.iter().map(|&pick| all[pick as usize]).collect()
            }
        };
        let greatest = codes.iter().copied().max().unwrap_or(0);
        let dictionary = self
            .dictionary
            .clone()
            .filter(|dictionary| (greatest as usize) < dictionary.len())
            .ok_or("a code is not in its dictionary")?;
        let (codes, nulls) = wanted.in_their_rows(codes);
        Ok(Values::Coded { dictionary, codes: UInt32Array::new(codes.into(), nulls) })
    }
}

impl ColumnDecoder for FlatDecoder {
    fn decode(&mut self, batch: Range<usize>, picks: Option<&[u32]>) -> Decoded<Values> {
        let (mut parts, mut next, mut picks_left) = (Vec::new(), batch.start, picks);
        while next < batch.end && picks_left.is_none_or(|left| !left.is_empty()) {
            self.reach(picks_left.map_or(next, |left| batch.start + left[0] as usize))?;
            let rows = next.max(self.page.rows.start)..batch.end.min(self.page.rows.end);
            let own = picks_left.as_mut().and_then(|left| {
                left.split_off(..left.partition_point(|&pick| batch.start + (pick as usize) < rows.end))
            });
            let shifted = own
                .filter(|_| rows.start > batch.start)
                .map(|own| Vec::from_iter(own.iter().map(|pick| pick - (rows.start - batch.start) as u32)));
            next = rows.end;
            parts.push(Cpu::best().run(
                #[inline(always)]
                |_| self.decode_in_page(rows, shifted.as_deref().or(own)),
            )?);
        }
        Ok(joined(parts))
    }
}

fn joined(mut parts: Vec<Values>) -> Values {
    let codes = parts
        .iter()
        .map(|part| if let Values::Coded { codes, .. } = part { Some(codes as &dyn Array) } else { None });
    match (codes.collect::<Option<Vec<_>>>(), &parts[..]) {
        (_, [_]) => parts.remove(0),
        (Some(codes), [Values::Coded { dictionary, .. }, ..]) => {
            Values::Coded { dictionary: dictionary.clone(), codes: column::concat(&codes).into_data().into() }
        }
        _ => {
            let columns: Vec<_> = parts.into_iter().map(Values::into_column).collect();
            Values::Plain(column::concat(&Vec::from_iter(columns.iter().map(|column| &**column))))
        }
    }
}

impl Wanted<'_> {
    #[inline(always)]
    fn in_their_rows<T: Copy + Default>(self, values: Vec<T>) -> (Vec<T>, Option<NullBuffer>) {
        match self.are_there {
            Some(bits) => (spread(values, &bits), Some(NullBuffer::new(bits))),
            None => (values, None),
        }
    }

    #[inline(always)]
    fn fixed<const N: usize, T: Native>(
        self,
        bytes: &[u8],
        convert: impl Fn([u8; N]) -> T,
    ) -> Decoded<ArrayRef> {
        let all = bytes.as_chunks::<N>().0.get(self.values.clone()).ok_or("a page is cut short")?;
        let values = match self.picks {
            None => all.iter().map(|&value| convert(value)).collect(),
            Some(picks) => picks.iter().map(|&pick| convert(all[pick as usize])).collect(),
        };
        let (values, nulls) = self.in_their_rows(values);
        Ok(column::of(values, nulls))
    }

    #[inline(always)]
    fn strings(self, plain: &mut Plain) -> Decoded<ArrayRef> {
        let (bytes, (mut number, mut at)) = (&plain.bytes[..], plain.reached);
        let mut view = |wanted: usize| loop {
            let length =
                u32::from_le_bytes(*bytes[at..].first_chunk().expect("a panic is reported as damage"))
                    as usize;
            (number, at) = (number + 1, at + 4 + length);
            if number > wanted {
                break view_of(&bytes[at - length..at], 0, (at - length) as u32);
            }
        };
        let views = match self.picks {
            None => self.values.clone().map(&mut view).collect(),
            Some(picks) => picks.iter().map(|&pick| view(self.values.start + pick as usize)).collect(),
        };
        plain.reached = (number, at);
        let (views, nulls) = self.in_their_rows(views);
        // SAFETY: each view is of a slice of the one buffer, or is empty.
        Ok(Arc::new(unsafe {
            BinaryViewArray::new_unchecked(views.into(), vec![plain.bytes.clone().into()], nulls)
        }))
    }
}

/// A number with its highest byte first.
#[inline(always)]
pub fn from_big_endian(bytes: &[u8]) -> i128 {
    let mut all = [0; 16];
    all[..bytes.len()].copy_from_slice(bytes);
    i128::from_be_bytes(all) >> (128 - 8 * bytes.len())
}

impl Leaf {
    #[inline(always)]
    fn decode(&self, plain: &mut Plain, wanted: Wanted) -> Decoded<ArrayRef> {
        macro_rules! decimals {
            ($($native:ty: $($length:literal)*;)*) => {
                match self.length {
                    $($($length => wanted.fixed(&plain.bytes, |bytes: [u8; $length]| from_big_endian(&bytes) as $native),)*)*
                    _ => unreachable!("the library decodes longer ones"),
                }
            };
        }
        let stored = match self.physical {
            Physical::INT32 => wanted.fixed(&plain.bytes, i32::from_le_bytes),
            Physical::INT64 => wanted.fixed(&plain.bytes, i64::from_le_bytes),
            Physical::FLOAT => wanted.fixed(&plain.bytes, |bytes| f64::from(f32::from_le_bytes(bytes))),
            Physical::DOUBLE => wanted.fixed(&plain.bytes, f64::from_le_bytes),
            Physical::INT96 => wanted.fixed(&plain.bytes, |[nanoseconds @ .., a, b, c, d]: [u8; 12]| {
                let days = i64::from(i32::from_le_bytes([a, b, c, d])) - JULIAN_DAY;
                days.wrapping_mul(DAY).wrapping_add(i64::from_le_bytes(nanoseconds) / 1000)
            }),
            Physical::FIXED_LEN_BYTE_ARRAY => decimals!(i64: 1 2 3 4 5 6 7 8; i128: 9 10 11 12 13 14 15 16;),
            _ => wanted.strings(plain),
        };
        Ok(self.meaning.apply(stored?, &self.ty))
    }
}
