//! Those parts of ORC's Protocol Buffers that are used.

use prost::{Enumeration, Message};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum Codec {
    None = 0,
    Zlib = 1,
    Snappy = 2,
    Lzo = 3,
    Lz4 = 4,
    Zstd = 5,
}

#[derive(Message)]
pub struct PostScript {
    #[prost(uint64, tag = "1")]
    pub footer_length: u64,
    #[prost(enumeration = "Codec", optional, tag = "2")]
    pub codec: Option<i32>,
    #[prost(uint64, optional, tag = "3")]
    pub block_size: Option<u64>,
    #[prost(uint32, repeated, tag = "4")]
    pub version: Vec<u32>,
    #[prost(uint64, optional, tag = "5")]
    pub metadata_length: Option<u64>,
    /// Which faults its writer no longer had.
    #[prost(uint32, tag = "6")]
    pub writer_version: u32,
    #[prost(string, tag = "8000")]
    pub magic: String,
}

pub const JAVA: u32 = 0;
pub const JULIAN_GREGORIAN: i32 = 1;
pub const PROLEPTIC_GREGORIAN: i32 = 2;

#[derive(Message)]
pub struct Footer {
    #[prost(uint64, tag = "1")]
    pub header_length: u64,
    #[prost(uint64, tag = "2")]
    pub content_length: u64,
    #[prost(message, repeated, tag = "3")]
    pub stripes: Vec<Stripe>,
    #[prost(message, repeated, tag = "4")]
    pub types: Vec<TypeNode>,
    #[prost(uint64, optional, tag = "6")]
    pub rows: Option<u64>,
    #[prost(message, repeated, tag = "7")]
    pub statistics: Vec<ColumnStatistics>,
    #[prost(uint32, optional, tag = "8")]
    pub row_index_stride: Option<u32>,
    #[prost(uint32, tag = "9")]
    pub writer: u32,
    #[prost(bytes, optional, tag = "10")]
    pub encryption: Option<Vec<u8>>,
    #[prost(int32, tag = "11")]
    pub calendar: i32,
    #[prost(string, tag = "12")]
    pub software: String,
}

#[derive(Clone, Message)]
pub struct Stripe {
    #[prost(uint64, tag = "1")]
    pub offset: u64,
    #[prost(uint64, optional, tag = "2")]
    pub index_length: Option<u64>,
    #[prost(uint64, tag = "3")]
    pub data_length: u64,
    #[prost(uint64, tag = "4")]
    pub footer_length: u64,
    #[prost(uint64, tag = "5")]
    pub rows: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum Kind {
    Boolean = 0,
    Byte = 1,
    Short = 2,
    Int = 3,
    Long = 4,
    Float = 5,
    Double = 6,
    String = 7,
    Binary = 8,
    Timestamp = 9,
    List = 10,
    Map = 11,
    Struct = 12,
    Union = 13,
    Decimal = 14,
    Date = 15,
    Varchar = 16,
    Char = 17,
    Instant = 18,
}

#[derive(Clone, Message)]
pub struct TypeNode {
    #[prost(enumeration = "Kind", optional, tag = "1")]
    pub kind: Option<i32>,
    #[prost(uint32, repeated, tag = "2")]
    pub children: Vec<u32>,
    #[prost(string, repeated, tag = "3")]
    pub names: Vec<String>,
    #[prost(uint32, optional, tag = "4")]
    pub length: Option<u32>,
    #[prost(uint32, optional, tag = "5")]
    pub precision: Option<u32>,
    #[prost(uint32, optional, tag = "6")]
    pub scale: Option<u32>,
}

#[derive(Message)]
pub struct StripeFooter {
    #[prost(message, repeated, tag = "1")]
    pub streams: Vec<StreamPlace>,
    #[prost(message, repeated, tag = "2")]
    pub columns: Vec<ColumnEncoding>,
    #[prost(string, optional, tag = "3")]
    pub writer_zone: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum Role {
    Present = 0,
    Data = 1,
    Length = 2,
    DictionaryData = 3,
    Secondary = 5,
}

#[derive(Message)]
pub struct StreamPlace {
    #[prost(int32, optional, tag = "1")]
    pub role: Option<i32>,
    #[prost(uint32, optional, tag = "2")]
    pub column: Option<u32>,
    #[prost(uint64, optional, tag = "3")]
    pub length: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum Encoding {
    Direct = 0,
    Dictionary = 1,
    DirectV2 = 2,
    DictionaryV2 = 3,
}

#[derive(Message)]
pub struct ColumnEncoding {
    #[prost(enumeration = "Encoding", optional, tag = "1")]
    pub kind: Option<i32>,
    #[prost(uint32, optional, tag = "2")]
    pub dictionary_size: Option<u32>,
}

#[derive(Message)]
pub struct Metadata {
    #[prost(message, repeated, tag = "1")]
    pub stripes: Vec<StripeStatistics>,
}

#[derive(Message)]
pub struct StripeStatistics {
    #[prost(message, repeated, tag = "1")]
    pub columns: Vec<ColumnStatistics>,
}

#[derive(Message)]
pub struct ColumnStatistics {
    #[prost(uint64, optional, tag = "1")]
    pub values: Option<u64>,
    #[prost(message, optional, tag = "2")]
    pub integers: Option<Integers>,
    #[prost(message, optional, tag = "3")]
    pub doubles: Option<Doubles>,
    #[prost(message, optional, tag = "4")]
    pub strings: Option<Texts>,
    #[prost(message, optional, tag = "5")]
    pub booleans: Option<Booleans>,
    #[prost(message, optional, tag = "6")]
    pub decimals: Option<Decimals>,
    #[prost(message, optional, tag = "7")]
    pub dates: Option<Integers>,
    #[prost(message, optional, tag = "9")]
    pub timestamps: Option<Timestamps>,
    #[prost(bool, optional, tag = "10")]
    pub has_null: Option<bool>,
}

#[derive(Message)]
pub struct Integers {
    #[prost(sint64, optional, tag = "1")]
    pub least: Option<i64>,
    #[prost(sint64, optional, tag = "2")]
    pub most: Option<i64>,
}

#[derive(Message)]
pub struct Doubles {
    #[prost(double, optional, tag = "1")]
    pub least: Option<f64>,
    #[prost(double, optional, tag = "2")]
    pub most: Option<f64>,
    /// Readers distrust the bounds if it is NaN.
    #[prost(double, optional, tag = "3")]
    pub sum: Option<f64>,
}

#[derive(Message)]
pub struct Texts {
    #[prost(bytes, optional, tag = "1")]
    pub least: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = "2")]
    pub most: Option<Vec<u8>>,
    /// Of all of them together.
    #[prost(sint64, optional, tag = "3")]
    pub bytes: Option<i64>,
}

#[derive(Message)]
pub struct Decimals {
    #[prost(bytes, optional, tag = "1")]
    pub least: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = "2")]
    pub most: Option<Vec<u8>>,
}

#[derive(Message)]
pub struct Booleans {
    #[prost(uint64, repeated, tag = "1")]
    pub trues: Vec<u64>,
}

/// In milliseconds.
#[derive(Message)]
pub struct Timestamps {
    #[prost(sint64, optional, tag = "3")]
    pub least: Option<i64>,
    #[prost(sint64, optional, tag = "4")]
    pub most: Option<i64>,
}
