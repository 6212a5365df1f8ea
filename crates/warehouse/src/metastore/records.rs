//! Definitions as the structs of `hive_metastore.thrift`, whose fields have these numbers.

use mrjoin_core::input::DEFAULT_PARTITION;
use mrjoin_formats::partition;

use super::value::{Fields, Value};
use crate::definition::{
    Buckets, Column, Database, Definition, Key, Partition, Properties, Storage, TableKind,
};

pub mod table {
    pub const NAME: i16 = 1;
    pub const DATABASE: i16 = 2;
    pub const OWNER: i16 = 3;
    pub const STORAGE: i16 = 7;
    pub const PARTITION_COLUMNS: i16 = 8;
    pub const PROPERTIES: i16 = 9;
    pub const ORIGINAL_TEXT: i16 = 10;
    pub const EXPANDED_TEXT: i16 = 11;
    pub const KIND: i16 = 12;
}

pub mod part {
    pub const VALUES: i16 = 1;
    pub const DATABASE: i16 = 2;
    pub const TABLE: i16 = 3;
    pub const STORAGE: i16 = 6;
    pub const PROPERTIES: i16 = 7;
}

mod storage {
    pub const COLUMNS: i16 = 1;
    pub const LOCATION: i16 = 2;
    pub const INPUT_FORMAT: i16 = 3;
    pub const OUTPUT_FORMAT: i16 = 4;
    pub const BUCKETS: i16 = 6;
    pub const SERDE: i16 = 7;
    pub const BUCKET_COLUMNS: i16 = 8;
    pub const SORT_COLUMNS: i16 = 9;
    pub const PROPERTIES: i16 = 10;
    pub const SERDE_CLASS: i16 = 2;
    pub const SERDE_PROPERTIES: i16 = 3;
}

const KINDS: [(&str, TableKind); 3] = [
    ("MANAGED_TABLE", TableKind::Managed),
    ("EXTERNAL_TABLE", TableKind::External),
    ("VIRTUAL_VIEW", TableKind::View),
];

pub fn read_database(record: &Fields) -> Database {
    let [name, location] = [1, 3].map(|id| record.text(id).unwrap_or_default());
    Database { name, location, comment: record.text(2), properties: record.properties(4) }
}

pub fn write_database(database: &Database, owner: &str) -> Fields {
    const USER: i32 = 1;
    let named = Fields::default().with(1, database.name.as_str()).with_any(2, database.comment.as_deref());
    named.with_any(3, Some(&database.location)).with(4, &database.properties).with(6, owner).with(7, USER)
}

fn read_columns(record: &Fields, id: i16) -> Vec<Column> {
    let column = |own: &Fields| Column {
        name: own.text(1).unwrap_or_default(),
        ty: own.text(2).unwrap_or_default(),
        comment: own.text(3),
    };
    record.structs(id).map(column).collect()
}

fn write_columns(columns: &[Column]) -> Value {
    let column = |own: &Column| {
        Fields::default()
            .with(1, own.name.to_lowercase().as_str())
            .with(2, own.ty.as_str())
            .with_any(3, own.comment.as_deref())
    };
    Value::structs(columns.iter().map(column))
}

fn read_storage(record: &Fields) -> Storage {
    let (serde, text) = (record.nested(storage::SERDE), |id| record.text(id).unwrap_or_default());
    let sorted_by = record
        .structs(storage::SORT_COLUMNS)
        .map(|order| (order.text(1).unwrap_or_default(), order.integer(2) == Some(1)))
        .collect();
    let count = record.integer(storage::BUCKETS).filter(|&count| count > 0);
    Storage {
        columns: read_columns(record, storage::COLUMNS),
        location: text(storage::LOCATION),
        input_format: text(storage::INPUT_FORMAT),
        output_format: text(storage::OUTPUT_FORMAT),
        serde: serde.text(storage::SERDE_CLASS).unwrap_or_default(),
        serde_properties: serde.properties(storage::SERDE_PROPERTIES),
        buckets: count.map(|count| Buckets {
            columns: record.texts(storage::BUCKET_COLUMNS),
            sorted_by,
            count: count as u32,
        }),
    }
}

/// Like the next two, it keeps the other fields of the record that it is given.
fn write_storage(own: &Storage, record: Fields) -> Fields {
    let serde = record
        .nested(storage::SERDE)
        .with_any(storage::SERDE_CLASS, Some(&own.serde))
        .with(storage::SERDE_PROPERTIES, &own.serde_properties);
    let order = |(name, ascends): &(String, bool)| {
        Fields::default().with(1, name.as_str()).with(2, i32::from(*ascends))
    };
    let properties = record.properties(storage::PROPERTIES);
    record
        .with(storage::COLUMNS, write_columns(&own.columns))
        .with_any(storage::LOCATION, Some(&own.location))
        .with_any(storage::INPUT_FORMAT, Some(&own.input_format))
        .with_any(storage::OUTPUT_FORMAT, Some(&own.output_format))
        .with(storage::BUCKETS, own.buckets.as_ref().map_or(-1, |buckets| buckets.count as i32))
        .with(storage::SERDE, serde)
        .with(storage::BUCKET_COLUMNS, Value::texts(own.buckets.iter().flat_map(|buckets| &buckets.columns)))
        .with(
            storage::SORT_COLUMNS,
            Value::structs(own.buckets.iter().flat_map(|buckets| &buckets.sorted_by).map(order)),
        )
        .with(storage::PROPERTIES, &properties)
}

pub fn write_table(own: &Definition, record: Fields) -> Fields {
    let storage = write_storage(&own.storage, record.nested(table::STORAGE));
    let is_of_another_kind =
        record.text(table::KIND).is_some_and(|kind| KINDS.iter().all(|(known, _)| *known != kind));
    let kind = KINDS.iter().filter(|(_, kind)| *kind == own.kind && !is_of_another_kind);
    kind.fold(record, |record, (name, _)| record.with(table::KIND, *name))
        .with(table::NAME, own.key.table.as_str())
        .with(table::DATABASE, own.key.database.as_str())
        .with(table::STORAGE, storage)
        .with(table::PARTITION_COLUMNS, write_columns(&own.partition_columns))
        .with(table::PROPERTIES, &own.properties)
        .with_any(table::ORIGINAL_TEXT, own.original_text.as_deref())
        .with_any(table::EXPANDED_TEXT, own.expanded_text.as_deref())
}

pub fn write_partition(key: &Key, own: &Partition, record: Fields) -> Fields {
    let value = |value: Option<mrjoin_core::text::Text>| {
        value.map_or(DEFAULT_PARTITION.into(), |text| String::from_utf8_lossy(&text).into_owned())
    };
    let (storage, properties): (_, Properties) =
        (write_storage(&own.storage, record.nested(part::STORAGE)), record.properties(part::PROPERTIES));
    record
        .with(part::VALUES, Value::texts(partition::values(&own.name).into_iter().map(value)))
        .with(part::DATABASE, key.database.as_str())
        .with(part::TABLE, key.table.as_str())
        .with(part::STORAGE, storage)
        .with(part::PROPERTIES, &properties)
}

pub fn read_table(record: &Fields) -> Definition {
    let [table, database, kind] =
        [table::NAME, table::DATABASE, table::KIND].map(|id| record.text(id).unwrap_or_default());
    Definition {
        key: Key { database, table },
        // The files of any other kind, such as a materialised view, are not ours to remove.
        kind: KINDS.iter().find(|(name, _)| *name == kind).map_or(TableKind::External, |(_, kind)| *kind),
        storage: read_storage(&record.nested(table::STORAGE)),
        partition_columns: read_columns(record, table::PARTITION_COLUMNS),
        properties: record.properties(table::PROPERTIES),
        original_text: record.text(table::ORIGINAL_TEXT),
        expanded_text: record.text(table::EXPANDED_TEXT),
    }
}

/// A record has its values and no name. They are in order, so any one name of the table gives the columns.
pub fn read_partition(record: &Fields, some_name: &str) -> Partition {
    let columns = some_name.split('/').map(|folder| folder.split('=').next().unwrap_or(folder));
    let folder = |(column, value): (&str, String)| format!("{column}{}", partition::name([("", value)]));
    let name = Vec::from_iter(columns.zip(record.texts(part::VALUES)).map(folder)).join("/");
    Partition { name, storage: read_storage(&record.nested(part::STORAGE)) }
}
