//! A file's tail, and the decoders of its stripes.

use std::cell::LazyCell;
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;
use mrjoin_core::files::DataFile;
use mrjoin_values::{Dialect, Scalar, Type, Zone};
use prost::Message;

use super::EPOCH;
use super::decode::{Column, Content, Strings};
use super::integers::{Bits, Integers, Runs};
use super::messages::{
    self, Codec, Encoding, Footer, Kind, Metadata, PostScript, Role, StripeFooter, TypeNode,
};
use super::stream::{BLOCK, Blocks, Input};
use crate::columnar::calendar::{Clocks, GREGORIAN_START};
use crate::columnar::fetch::{self, Fetched};
use crate::columnar::{ColumnDecoder, DEEPEST, Decoded, Format, StoredColumn, pruned};
use crate::reading::Bounds;

/// What Hive takes a decimal of 0.11 or 0.12 for, which had no precision.
const UNBOUNDED: Type = Type::Decimal(38, 18);

pub struct OrcFile {
    file: DataFile,
    blocks: Blocks,
    footer: Footer,
    /// It has no stripes if the writer kept no statistics of them, or faulty ones (HIVE-8732).
    metadata: Metadata,
    types: Vec<Result<Type, String>>,
}

fn message<M: Message + Default>(stored: Bytes, blocks: Blocks) -> Decoded<M> {
    Ok(M::decode(Input::new(blocks, || Ok(stored)).peek(usize::MAX)?)?)
}

impl OrcFile {
    pub fn open(file: &DataFile) -> Decoded<OrcFile> {
        let size = file.status.size;
        let tail = fetch::read(file, size.saturating_sub(16 << 10)..size)?;
        // From so many bytes before the end.
        let read = |from: u64, length: u64| match (tail.len() as u64).checked_sub(from) {
            Some(start) => Ok(tail.slice(start as usize..(start + length) as usize)),
            None => fetch::read(file, size.wrapping_sub(from)..size.wrapping_sub(from).wrapping_add(length)),
        };
        let script_length = u64::from(tail[tail.len() - 1]);
        let script = PostScript::decode(read(script_length + 1, script_length)?)?;
        let codec = Codec::try_from(script.codec.unwrap_or(0)).map_err(|_| "its compression is not known")?;
        let blocks =
            Blocks { codec, size: script.block_size.map_or(BLOCK, |size| size.clamp(1, 1 << 23) as usize) };
        let footer_start = script_length + 1 + script.footer_length;
        let footer: Footer = message(read(footer_start, script.footer_length)?, blocks)?;
        if footer.encryption.is_some() {
            return Err("it is encrypted".into());
        }
        check_tree(&footer.types)?;
        let length = script.metadata_length.filter(|_| script.writer_version > 0).unwrap_or(0);
        let metadata = message(read(footer_start + length, length)?, blocks)?;
        let types = footer.types[0].children.iter().map(|&child| type_of(&footer.types, child)).collect();
        Ok(OrcFile { file: file.clone(), blocks, footer, metadata, types })
    }

    fn is_julian(&self) -> bool {
        self.footer.calendar == messages::JULIAN_GREGORIAN
            || (self.footer.calendar == 0 && self.footer.writer == messages::JAVA)
    }
}

/// Each type has one parent, which comes before it, so no walk goes in circles.
fn check_tree(types: &[TypeNode]) -> Decoded<()> {
    if types.first().is_none_or(|root| root.kind() != Kind::Struct || root.names.len() != root.children.len())
    {
        return Err("its rows are not structs".into());
    }
    let mut depths = vec![0; types.len()];
    for (parent, own) in types.iter().enumerate() {
        for child in own.children.iter().map(|&child| child as usize) {
            if child <= parent || depths.get(child) != Some(&0) {
                return Err("its types are no tree".into());
            } else if depths[parent] > DEEPEST {
                return Err(format!("its types nest more than the limit of {DEEPEST} deep").into());
            }
            depths[child] = depths[parent] + 1;
        }
    }
    Ok(())
}

fn type_of(types: &[TypeNode], id: u32) -> Result<Type, String> {
    let node = &types[id as usize];
    let child = |index: usize| type_of(types, node.children[index]);
    Ok(match Kind::try_from(node.kind.unwrap_or(0)).map_err(|unknown| format!("number {}", unknown.0))? {
        Kind::Boolean => Type::Boolean,
        Kind::Byte => Type::TinyInt,
        Kind::Short => Type::SmallInt,
        Kind::Int => Type::Int,
        Kind::Long => Type::BigInt,
        Kind::Float => Type::Float,
        Kind::Double => Type::Double,
        Kind::String | Kind::Varchar | Kind::Char => Type::String,
        Kind::Binary => Type::Binary,
        Kind::Timestamp | Kind::Instant => Type::Timestamp,
        Kind::Date => Type::Date,
        Kind::Decimal => match (node.precision(), node.scale()) {
            (0, _) => UNBOUNDED,
            (precision @ ..=38, scale) if scale <= precision => Type::Decimal(precision as u8, scale as u8),
            (precision, scale) => return Err(format!("decimal({precision},{scale})")),
        },
        Kind::List => Type::array_of(child(0)?),
        Kind::Map => Type::map_of(child(0)?, child(1)?),
        Kind::Struct => Type::struct_of(
            node.names
                .iter()
                .enumerate()
                .map(|(index, name)| Ok((name, child(index)?)))
                .collect::<Result<Vec<_>, String>>()?,
        ),
        Kind::Union => return Err("uniontype".into()),
    })
}

impl Format for OrcFile {
    fn columns(&self) -> Vec<StoredColumn> {
        self.footer.types[0]
            .names
            .iter()
            .zip(&self.types)
            .map(|(name, ty)| StoredColumn { name: name.clone(), ty: ty.clone() })
            .collect()
    }

    fn groups(&self) -> Vec<u64> {
        self.footer.stripes.iter().map(|stripe| stripe.rows).collect()
    }

    fn bytes(&self, group: usize, column: usize) -> u64 {
        let id = self.footer.types[0].children[column] as usize;
        let of_strings =
            self.footer.statistics.get(id).and_then(|own| own.strings.as_ref()?.bytes).unwrap_or(0) as u64;
        let stripe = &self.footer.stripes[group];
        (of_strings / self.footer.rows().max(1) * stripe.rows)
            .max(4 * stripe.data_length / self.types.len() as u64)
    }

    /// Only those of integers and dates: writers have had faults in the bounds of strings, decimals and times.
    fn bounds(&self, group: usize, column: usize) -> Option<Bounds> {
        let statistics =
            self.metadata.stripes.get(group)?.columns.get(self.footer.types[0].children[column] as usize)?;
        let ends = match self.types[column].as_ref().ok()? {
            Type::Date => statistics
                .dates
                .as_ref()
                .filter(|days| !self.is_julian() || days.least >= Some(GREGORIAN_START.into())),
            other => statistics.integers.as_ref().filter(|_| other.is_integer()),
        };
        Some(Bounds {
            least: Scalar::Integer(ends?.least?.into()),
            most: Scalar::Integer(ends?.most?.into()),
        })
    }

    fn read(
        &self,
        group: usize,
        columns: &[(usize, &Type)],
        _: usize,
        dialect: &Dialect,
    ) -> Decoded<Vec<(Box<dyn ColumnDecoder>, Type)>> {
        if columns.is_empty() {
            return Ok(Vec::new());
        }
        let stripe = &self.footer.stripes[group];
        let footer_start = stripe.offset + stripe.index_length() + stripe.data_length;
        let footer: StripeFooter = message(
            fetch::read(&self.file, footer_start..footer_start + stripe.footer_length)?,
            self.blocks,
        )?;
        let (mut places, mut end) = (HashMap::new(), stripe.offset);
        for stream in &footer.streams {
            end += stream.length();
            places.insert((stream.column(), stream.role()), end - stream.length()..end);
        }
        let (file, wanted) = (self.file.clone(), Rc::<RefCell<Vec<Range<u64>>>>::default());
        let ranges = wanted.clone();
        let together: Together = Rc::new(LazyCell::new(Box::new(move || Fetched::new(&file, ranges.take()))));
        let opener = Opener { orc: self, footer, places, wanted, together, dialect };
        let decoder = |&(column, wanted): &(usize, &Type)| {
            let stored = self.types[column].as_ref().map_err(String::as_str)?;
            // Like Hive, it rounds a decimal without a precision to the table's.
            let ty = if *stored == UNBOUNDED && wanted.is_decimal() {
                wanted.clone()
            } else {
                pruned(stored, wanted)
            };
            Ok((Box::new(opener.column(self.footer.types[0].children[column], &ty)?) as _, ty))
        };
        columns.iter().map(decoder).collect()
    }
}

/// From HDFS, all the streams that are wanted come in few requests.
type Together = Rc<
    LazyCell<mrjoin_core::error::Result<Fetched>, Box<dyn FnOnce() -> mrjoin_core::error::Result<Fetched>>>,
>;

struct Opener<'a> {
    orc: &'a OrcFile,
    footer: StripeFooter,
    /// By a stream's column and role.
    places: HashMap<(u32, i32), Range<u64>>,
    wanted: Rc<RefCell<Vec<Range<u64>>>>,
    together: Together,
    dialect: &'a Dialect,
}

impl Opener<'_> {
    /// Writers leave out a stream that is empty.
    fn stream(&self, id: u32, role: Role) -> Input {
        let range = self.places.get(&(id, role as i32)).cloned().unwrap_or(0..0);
        let (file, together) = (self.orc.file.clone(), self.together.clone());
        self.wanted.borrow_mut().push(range.clone());
        Input::new(self.orc.blocks, move || match file.location.is_local() {
            true => Ok(fetch::read(&file, range)?),
            false => {
                let fetched = LazyCell::force(&together).as_ref().map_err(Clone::clone)?;
                Ok(fetched
                    .get(range.start, (range.end - range.start) as usize)
                    .ok_or("a stream is outside its stripe")?)
            }
        })
    }

    fn column(&self, id: u32, ty: &Type) -> Decoded<Column> {
        let node = &self.orc.footer.types[id as usize];
        let encoding = self.footer.columns.get(id as usize).ok_or("a column has no encoding")?;
        let runs = if matches!(encoding.kind(), Encoding::DirectV2 | Encoding::DictionaryV2) {
            Runs::Version2
        } else {
            Runs::Version1
        };
        let [signed, unsigned] =
            [true, false].map(|is_signed| move |role| Integers::new(self.stream(id, role), runs, is_signed));
        let child = |index: usize, ty: &Type| self.column(node.children[index], ty);
        let content = match ty {
            Type::Boolean => Content::Booleans(Bits::new(self.stream(id, Role::Data))),
            Type::TinyInt => Content::Integers(Integers::new(self.stream(id, Role::Data), Runs::Bytes, true)),
            Type::Date if self.orc.is_julian() => Content::JulianDays(signed(Role::Data)),
            Type::SmallInt | Type::Int | Type::BigInt | Type::Date => Content::Integers(signed(Role::Data)),
            Type::Float => Content::Floats(self.stream(id, Role::Data)),
            Type::Double => Content::Doubles(self.stream(id, Role::Data)),
            Type::Decimal(..) => {
                Content::Decimals { digits: self.stream(id, Role::Data), scales: signed(Role::Secondary) }
            }
            Type::Timestamp => {
                let (epoch, clocks) = self.clocks(node.kind() == Kind::Instant)?;
                Content::Timestamps {
                    seconds: signed(Role::Data),
                    nanoseconds: unsigned(Role::Secondary),
                    epoch,
                    clocks,
                }
            }
            Type::Array(element) => {
                Content::Lists { lengths: unsigned(Role::Length), children: vec![child(0, element)?] }
            }
            Type::Map(key, value) => Content::Lists {
                lengths: unsigned(Role::Length),
                children: vec![child(0, key)?, child(1, value)?],
            },
            Type::Struct(fields) => {
                let field = |field: &mrjoin_values::Field| {
                    child(node.names.iter().position(|name| *name == field.name).unwrap_or(0), &field.ty)
                };
                Content::Structs(fields.iter().map(field).collect::<Decoded<_>>()?)
            }
            _ if matches!(encoding.kind(), Encoding::Dictionary | Encoding::DictionaryV2) => Content::Coded {
                codes: unsigned(Role::Data),
                entries: Strings {
                    bytes: self.stream(id, Role::DictionaryData),
                    lengths: unsigned(Role::Length),
                },
                size: encoding.dictionary_size() as usize,
                dictionary: None,
            },
            _ => Content::Strings(Strings {
                bytes: self.stream(id, Role::Data),
                lengths: unsigned(Role::Length),
            }),
        };
        let has_nulls = self.places.get(&(id, Role::Present as i32)).is_some_and(|place| !place.is_empty());
        Ok(Column {
            present: has_nulls.then(|| Bits::new(self.stream(id, Role::Present))),
            content,
            ty: ty.clone(),
            rows_read: 0,
        })
    }

    /// With the instant from which timestamps count.
    fn clocks(&self, are_instants: bool) -> Decoded<(i64, Clocks)> {
        let is_julian = self.orc.is_julian();
        let zone = match self.footer.writer_zone.as_deref().filter(|_| !are_instants) {
            Some(name) => {
                Zone::named(name).ok_or_else(|| format!("its writer's time zone, {name}, is not known"))?
            }
            None => self.dialect.zone.clone(),
        };
        Ok((
            if are_instants { EPOCH } else { zone.instant_of(EPOCH) },
            Clocks::new(zone, is_julian, is_julian),
        ))
    }
}
