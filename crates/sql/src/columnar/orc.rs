//! ORC. The library decodes a stripe's streams; its calendar and its time zone are applied here.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, AsArray, Date32Array, Int64Array};
use datafusion::arrow::compute::max;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Field, Schema, TimestampMicrosecondType};
use mrjoin_core::files::DataFile;
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::projection::ProjectionMask;
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use orc_rust::statistics::TypeStatistics;
use orc_rust::stripe::{Stripe, StripeMetadata};
use prost::Message;

use super::fetch::{self, Fetched};
use super::{Batches, Decoded, Format, calendar, columns_of};
use crate::values::{DAY, Zone};

/// Asked for timestamps in this type, the library neither overflows nor refuses nanoseconds.
const NANOSECONDS: DataType = DataType::Decimal128(38, 9);
/// Timestamps count from when this day of 2015 began in their writer's zone.
const EPOCH: i64 = 16_436 * DAY;

/// The fields of ORC's messages that the library does not show.
#[derive(Message)]
struct PostScript {
    #[prost(uint64, tag = "1")]
    footer_length: u64,
    #[prost(int32, tag = "2")]
    compression: i32,
    #[prost(uint64, optional, tag = "3")]
    block_size: Option<u64>,
    #[prost(uint64, optional, tag = "5")]
    metadata_length: Option<u64>,
}

#[derive(Message)]
struct Type {
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(uint32, repeated, tag = "2")]
    children: Vec<u32>,
}

#[derive(Message)]
struct Footer {
    #[prost(message, repeated, tag = "4")]
    types: Vec<Type>,
    #[prost(uint32, tag = "9")]
    writer: u32,
    #[prost(bytes, optional, tag = "10")]
    encryption: Option<Vec<u8>>,
    #[prost(int32, tag = "11")]
    calendar: i32,
}

#[derive(Message)]
struct StripeFooter {
    #[prost(message, repeated, tag = "1")]
    streams: Vec<Stream>,
    #[prost(bytes, repeated, tag = "2")]
    encodings: Vec<Vec<u8>>,
    #[prost(string, optional, tag = "3")]
    writer_zone: Option<String>,
}

#[derive(Message)]
struct Stream {
    #[prost(int32, optional, tag = "1")]
    kind: Option<i32>,
    #[prost(uint32, tag = "2")]
    column: u32,
    #[prost(uint64, tag = "3")]
    length: u64,
}

pub struct Orc {
    file: DataFile,
    metadata: FileMetadata,
    is_julian: bool,
}

impl Orc {
    pub fn open(file: &DataFile) -> Decoded<Orc> {
        const JAVA: u32 = 0;
        const JULIAN_GREGORIAN: i32 = 1;
        let size = file.status.size;
        let tail = fetch::read(file, size.saturating_sub(256)..size)?;
        let length = usize::from(tail[tail.len() - 1]) + 1;
        let (script, end) =
            (PostScript::decode(&tail[tail.len() - length..tail.len() - 1])?, size - length as u64);
        let footer: Footer =
            message(file, end.wrapping_sub(script.footer_length)..end, compression(&script)?)?;
        footer.check_types()?;
        let metadata = read_metadata(&mut Parts { file, fetched: Fetched::default(), footer: None })?;
        if footer.encryption.is_some() {
            return Err("it is encrypted".into());
        }
        let is_julian =
            footer.calendar == JULIAN_GREGORIAN || (footer.calendar == 0 && footer.writer == JAVA);
        Ok(Orc { file: file.clone(), metadata, is_julian })
    }
}

impl Footer {
    /// The library follows the types wherever they lead, also in circles. Each has one parent, which comes before it.
    fn check_types(&self) -> Decoded<()> {
        const DEEPEST: usize = 100;
        let mut depths = vec![0; self.types.len()];
        for (parent, child) in self
            .types
            .iter()
            .enumerate()
            .flat_map(|(parent, own)| own.children.iter().map(move |&child| (parent, child as usize)))
        {
            if child <= parent || depths.get(child) != Some(&0) || depths[parent] == DEEPEST {
                return Err("its types are no tree".into());
            }
            depths[child] = depths[parent] + 1;
        }
        Ok(())
    }
}

/// A message as it is stored, in one block that needs no decompressing.
fn stored(message: &impl Message, is_compressed: bool) -> Vec<u8> {
    let header = (2 * message.encoded_len() as u32 + 1).to_le_bytes();
    [&header[..if is_compressed { 3 } else { 0 }], &message.encode_to_vec()].concat()
}

/// The library makes this only from a whole file, so it is shown one without columns.
fn compression(script: &PostScript) -> Decoded<Option<Compression>> {
    const STRUCT: i32 = 12;
    let mut file = stored(
        &Footer { types: vec![Type { kind: STRUCT, children: Vec::new() }], ..Footer::default() },
        script.compression != 0,
    );
    let script =
        PostScript { footer_length: file.len() as u64, metadata_length: Some(0), ..*script }.encode_to_vec();
    file.extend(script.iter().chain([&(script.len() as u8)]));
    Ok(read_metadata(&mut Bytes::from(file))?.compression())
}

fn message<M: Message + Default>(
    file: &DataFile,
    range: std::ops::Range<u64>,
    compression: Option<Compression>,
) -> Decoded<M> {
    let mut bytes = Vec::new();
    Decompressor::new(fetch::read(file, range)?, compression, Vec::new()).read_to_end(&mut bytes)?;
    Ok(M::decode(&bytes[..])?)
}

impl Format for Orc {
    fn columns(&self) -> Vec<(String, DataType)> {
        let columns = self.metadata.root_data_type().children().iter();
        columns.map(|column| (column.name().into(), column.data_type().to_arrow_data_type())).collect()
    }

    fn groups(&self) -> Vec<u64> {
        self.metadata.stripe_metadatas().iter().map(|stripe| stripe.number_of_rows()).collect()
    }

    /// Only those of integers and dates: old writers had faults in the bounds of strings, decimals and times.
    fn bounds(&self, column: usize) -> Option<[ArrayRef; 2]> {
        let id = self.metadata.root_data_type().children()[column].data_type().column_index();
        let all = || {
            self.metadata
                .stripe_metadatas()
                .iter()
                .map(|stripe| stripe.column_statistics().get(id)?.type_statistics())
        };
        let integers = |end: usize| {
            Int64Array::from_iter(all().map(|known| {
                if let &TypeStatistics::Integer { min, max, .. } = known? {
                    Some([min, max][end])
                } else {
                    None
                }
            }))
        };
        let dates = |end: usize| {
            Date32Array::from_iter(all().map(|known| {
                if let &TypeStatistics::Date { min, max } = known? { Some([min, max][end]) } else { None }
            }))
        };
        match all().flatten().next()? {
            TypeStatistics::Integer { .. } => Some([0, 1].map(|end| Arc::new(integers(end)) as _)),
            TypeStatistics::Date { .. } => {
                Some([0, 1].map(|end| calendar::bounds(&(Arc::new(dates(end)) as _))))
            }
            _ => None,
        }
    }

    fn read(&self, group: usize, columns: &[usize], batch: usize, session: Zone) -> Decoded<Batches> {
        let (root, stripe) = (self.metadata.root_data_type(), &self.metadata.stripe_metadatas()[group]);
        let wanted = root.project(&ProjectionMask::roots(
            root,
            columns.iter().map(|&column| root.children()[column].data_type().column_index()),
        ));
        let mut footer: StripeFooter = message(
            &self.file,
            stripe.footer_offset()..stripe.footer_offset() + stripe.footer_length(),
            self.metadata.compression(),
        )?;
        let (mut ranges, mut end) = (Vec::new(), stripe.offset());
        for stream in &footer.streams {
            end += stream.length;
            ranges.extend(
                wanted.contains_column_index(stream.column as usize).then_some(end - stream.length..end),
            );
        }
        // The library panics at a zone that it does not know, so it is shown none.
        let writer_zone = footer.writer_zone.take().unwrap_or("UTC".into());
        let shown = stored(&footer, self.metadata.compression().is_some());
        let mut parts = Parts {
            file: &self.file,
            fetched: Fetched::new(&self.file, ranges)?,
            footer: Some((stripe.footer_offset(), shown.into())),
        };
        let types: Vec<_> =
            wanted.children().iter().map(|column| column.data_type().to_arrow_data_type()).collect();
        let field = |stored: &DataType| {
            Field::new(
                "",
                if let DataType::Timestamp(..) = stored { NANOSECONDS } else { stored.clone() },
                true,
            )
        };
        let schema = Arc::new(Schema::new(types.iter().map(field).collect::<Vec<_>>()));
        let (decoder, is_julian) = (
            NaiveStripeDecoder::new(
                Stripe::new(&mut parts, &self.metadata, &wanted, stripe)?,
                schema,
                batch,
            )?,
            self.is_julian,
        );
        let latest: Vec<_> = wanted
            .children()
            .iter()
            .map(|column| latest_time(stripe, column.data_type().column_index()))
            .collect();
        let known_zone = Zone::named(&writer_zone);
        let finish = move |(array, stored): (ArrayRef, &DataType)| match stored {
            DataType::Date32 if is_julian => Ok(calendar::dates(&array)),
            DataType::Timestamp(_, Some(_)) => timestamps(&array, 0, session, is_julian),
            DataType::Timestamp(_, None) => {
                let zone = known_zone
                    .ok_or_else(|| format!("its writer's time zone, {writer_zone}, is not known"))?;
                timestamps(&array, zone.instant_of(EPOCH) - EPOCH, zone, is_julian)
            }
            _ => Ok(array),
        };
        Ok(Box::new(decoder.map(move |batch| {
            let columns =
                columns_of(batch?).into_iter().zip(&types).map(&finish).collect::<Decoded<Vec<_>>>()?;
            let is_late = |(column, latest): (&ArrayRef, &Option<i64>)| {
                latest.is_some()
                    && column.as_primitive_opt::<TimestampMicrosecondType>().and_then(max) > *latest
            };
            if columns.iter().zip(&latest).any(is_late) {
                Err("a timestamp is later than its statistics allow".into())
            } else {
                Ok(columns)
            }
        })))
    }
}

/// With room for any zone and calendar. Other negative fractions than those that are mended below end up past it.
fn latest_time(stripe: &StripeMetadata, column: usize) -> Option<i64> {
    let &TypeStatistics::Timestamp { max_utc, .. } =
        stripe.column_statistics().get(column)?.type_statistics()?
    else {
        return None;
    };
    Some(max_utc).filter(|&millis| millis != 0)?.checked_mul(1000)?.checked_add(30 * DAY)
}

fn timestamps(nanoseconds: &ArrayRef, shift: i64, zone: Zone, is_julian: bool) -> Decoded<ArrayRef> {
    // Before 1970 pyarrow stores a fraction as negative, which the library takes for 584 years. Only that leaves
    // nanoseconds in a time that 64 bits of them cannot hold.
    let is_wrapped = |nanos: i128| !is_julian && nanos % 1000 != 0 && i64::try_from(nanos).is_err();
    let mended = |nanos: i128| if is_wrapped(nanos) { nanos - (1 << 64) + 1_000_000_000 } else { nanos };
    let instant = |nanos: i128| i64::try_from(mended(nanos).div_euclid(1000) + i128::from(shift));
    let instants =
        nanoseconds.as_primitive::<Decimal128Type>().try_unary::<_, TimestampMicrosecondType, _>(instant)?;
    Ok(calendar::clocks(&(Arc::new(instants) as _), zone, is_julian))
}

struct Parts<'a> {
    file: &'a DataFile,
    fetched: Fetched,
    /// What stands in for a stripe's footer, with its offset.
    footer: Option<(u64, Bytes)>,
}

impl ChunkReader for Parts<'_> {
    type T = Cursor<Bytes>;

    fn len(&self) -> u64 {
        self.file.status.size
    }

    fn get_read(&self, offset: u64) -> io::Result<Cursor<Bytes>> {
        self.get_bytes(offset, self.len().saturating_sub(offset)).map(Cursor::new)
    }

    fn get_bytes(&self, offset: u64, length: u64) -> io::Result<Bytes> {
        let footer =
            self.footer.clone().filter(|&(start, _)| start == offset && length > 0).map(|(_, bytes)| bytes);
        let at_hand = footer.or_else(|| self.fetched.get(offset, length as usize));
        at_hand.map_or_else(
            || fetch::read(self.file, offset..offset.saturating_add(length)).map_err(io::Error::other),
            Ok,
        )
    }
}
