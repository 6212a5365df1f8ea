//! Puts stripes into a file, and describes them in its tail.

use std::io::{self, Write};

use mrjoin_core::rows::Finish;
use mrjoin_values::{Batch, Field, Scalar, Type, format, nested};
use prost::Message;

use super::encode::{ColumnEncoder, EncodedColumn, Summary, children_of};
use super::messages::{
    self, ColumnStatistics, Footer, Kind, Metadata, PostScript, StreamPlace, StripeFooter, StripeStatistics,
    TypeNode,
};
use super::stream::{BLOCK, Output, codec_of};
use crate::columnar::{Compression, Compressor, FileWriter, GroupEncoder};

const MAGIC: &str = "ORC";
/// The first whose bounds of timestamps are in UTC (ORC-135).
const WRITER_VERSION: u32 = 6;

pub struct OrcWriter {
    out: Box<dyn Finish>,
    length: u64,
    compression: Compression,
    /// Of each column by its number. The first is the struct of a whole row.
    types: Vec<Type>,
    footer: Footer,
    metadata: Metadata,
    summaries: Vec<Summary>,
}

pub struct Stripe {
    rows: usize,
    root: ColumnEncoder,
    compressor: Compressor,
}

fn add_types(ty: &Type, types: &mut Vec<Type>, nodes: &mut Vec<TypeNode>) {
    let mut node = TypeNode {
        names: ty.fields().iter().map(|field| field.name.clone()).collect(),
        ..TypeNode::default()
    };
    match *ty {
        Type::Char(length) | Type::Varchar(length) => node.length = Some(length),
        Type::Decimal(precision, scale) => {
            (node.precision, node.scale) = (Some(precision.into()), Some(scale.into()))
        }
        _ => {}
    }
    node.set_kind(match ty {
        Type::Boolean => Kind::Boolean,
        Type::TinyInt => Kind::Byte,
        Type::SmallInt => Kind::Short,
        Type::Int => Kind::Int,
        Type::BigInt | Type::Interval(_) => Kind::Long,
        Type::Float => Kind::Float,
        Type::Double => Kind::Double,
        Type::Decimal(..) => Kind::Decimal,
        Type::String | Type::Null => Kind::String,
        Type::Char(_) => Kind::Char,
        Type::Varchar(_) => Kind::Varchar,
        Type::Binary => Kind::Binary,
        Type::Date => Kind::Date,
        Type::Timestamp => Kind::Timestamp,
        Type::Array(_) => Kind::List,
        Type::Map(..) => Kind::Map,
        Type::Struct(_) => Kind::Struct,
    });
    let id = nodes.len();
    types.push(ty.clone());
    nodes.push(node);
    for child in children_of(ty) {
        let own = nodes.len() as u32;
        nodes[id].children.push(own);
        add_types(&child, types, nodes);
    }
}

fn statistics_of(Summary { statistics, total }: &Summary, ty: &Type) -> ColumnStatistics {
    let mut stored = ColumnStatistics {
        values: Some(statistics.values),
        has_null: Some(statistics.nulls > 0),
        ..Default::default()
    };
    let ends =
        [statistics.bounds.as_ref().map(|own| &own.least), statistics.bounds.as_ref().map(|own| &own.most)];
    let [least, most] = ends.map(|end| Some(end?.as_integer()? as i64));
    match ty {
        Type::Boolean => stored.booleans = Some(messages::Booleans { trues: vec![*total] }),
        Type::Date => stored.dates = Some(messages::Integers { least, most }),
        Type::Timestamp => {
            let [least, most] = [(least, 0), (most, 999)].map(|(end, up)| Some((end? + up).div_euclid(1000)));
            stored.timestamps = Some(messages::Timestamps { least, most });
        }
        Type::Float | Type::Double => {
            let [least, most] = ends.map(|end| end?.as_double());
            let most = most.map(|most| if statistics.has_nan { f64::NAN } else { most });
            stored.doubles =
                Some(messages::Doubles { least, most, sum: statistics.has_nan.then_some(f64::NAN) });
        }
        Type::Decimal(..) => {
            let [least, most] = ends.map(|end| format::text_of(&end?.to_column(ty), ty, 0));
            stored.decimals = Some(messages::Decimals { least, most });
        }
        _ if ty.is_integer() => stored.integers = Some(messages::Integers { least, most }),
        _ if ty.is_text() => {
            let [least, most] = ends.map(|end| end.and_then(Scalar::as_bytes).map(<[u8]>::to_vec));
            stored.strings = Some(messages::Texts { least, most, bytes: Some(*total as i64) });
        }
        _ => {}
    }
    stored
}

impl OrcWriter {
    pub fn new(
        fields: &[Field],
        compression: Compression,
        mut out: Box<dyn Finish>,
    ) -> io::Result<OrcWriter> {
        let (mut types, mut footer) = (Vec::new(), Footer::default());
        add_types(&Type::Struct(fields.into()), &mut types, &mut footer.types);
        out.write_all(MAGIC.as_bytes())?;
        let summaries = vec![Summary::default(); types.len()];
        Ok(OrcWriter {
            out,
            length: MAGIC.len() as u64,
            compression,
            types,
            footer,
            metadata: Metadata::default(),
            summaries,
        })
    }

    /// Returns its length.
    fn write(&mut self, bytes: &[u8]) -> io::Result<u64> {
        self.length += bytes.len() as u64;
        self.out.write_all(bytes).map(|()| bytes.len() as u64)
    }

    fn write_message(&mut self, encoded: Vec<u8>) -> io::Result<u64> {
        let mut stream = Output::default();
        stream.open = encoded;
        self.write(&stream.finish(&mut Compressor::new(self.compression)?)?)
    }
}

impl FileWriter for OrcWriter {
    type Group = Stripe;

    fn begin_group(&self) -> io::Result<Stripe> {
        Ok(Stripe {
            rows: 0,
            root: ColumnEncoder::new(&self.types[0]),
            compressor: Compressor::new(self.compression)?,
        })
    }

    fn append(&mut self, columns: Vec<EncodedColumn>) -> io::Result<()> {
        let (offset, rows) = (self.length, columns[0].summary.statistics.values);
        // Times are stored as the clocks show them, which every reader then shows too.
        let mut footer = StripeFooter { writer_zone: Some("UTC".into()), ..StripeFooter::default() };
        let mut statistics = StripeStatistics::default();
        for (id, column) in columns.into_iter().enumerate() {
            for (role, bytes) in column.streams {
                footer.streams.push(StreamPlace {
                    role: Some(role as i32),
                    column: Some(id as u32),
                    length: Some(self.write(&bytes)?),
                });
            }
            footer.columns.push(column.encoding);
            statistics.columns.push(statistics_of(&column.summary, &self.types[id]));
            self.summaries[id].statistics.add(&column.summary.statistics);
            self.summaries[id].total += column.summary.total;
        }
        let data_length = self.length - offset;
        let footer_length = self.write_message(footer.encode_to_vec())?;
        self.footer.stripes.push(messages::Stripe {
            offset,
            index_length: Some(0),
            data_length,
            footer_length,
            rows,
        });
        self.metadata.stripes.push(statistics);
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        let footer = Footer {
            header_length: MAGIC.len() as u64,
            content_length: self.length,
            rows: Some(self.summaries[0].statistics.values),
            statistics: self
                .summaries
                .iter()
                .zip(&self.types)
                .map(|(summary, ty)| statistics_of(summary, ty))
                .collect(),
            row_index_stride: Some(0),
            calendar: messages::PROLEPTIC_GREGORIAN,
            software: concat!("mrjoin ", env!("CARGO_PKG_VERSION")).into(),
            ..std::mem::take(&mut self.footer)
        };
        let script = PostScript {
            metadata_length: Some(self.write_message(self.metadata.encode_to_vec())?),
            footer_length: self.write_message(footer.encode_to_vec())?,
            codec: Some(codec_of(self.compression) as i32),
            block_size: Some(BLOCK as u64),
            version: vec![0, 12],
            writer_version: WRITER_VERSION,
            magic: MAGIC.into(),
        };
        let length = self.write(&script.encode_to_vec())?;
        self.write(&[length as u8])?;
        self.out.finish()
    }
}

impl GroupEncoder for Stripe {
    type Encoded = Vec<EncodedColumn>;

    fn write(&mut self, batch: &Batch) -> io::Result<()> {
        self.rows += batch.rows;
        self.root.write(&nested::structs(batch.columns.clone(), None, batch.rows), &mut self.compressor)
    }

    fn size(&self) -> (usize, usize) {
        (self.rows, self.root.bytes())
    }

    fn finish(mut self) -> io::Result<Vec<EncodedColumn>> {
        let mut columns = Vec::new();
        self.root.finish(&mut self.compressor, &mut columns).map(|()| columns)
    }
}
