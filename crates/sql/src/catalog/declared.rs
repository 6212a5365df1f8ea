//! A table as Hive reads it, from its declaration.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::sql::sqlparser::ast;
use mrjoin_core::error::{Result, bail, error};
use mrjoin_core::files::Location;
use mrjoin_core::plan::{RowRules, Schema, TableDef, TableId};
use mrjoin_core::rows::Delimiter;
use mrjoin_core::spec::{BadRows, Columns, TableSpec};
use mrjoin_core::text::Text;

use super::{Column, Layout, Listing, Reading, Table};
use crate::semantics::types;
use crate::syntax::{ColumnDef, Declaration, Storage, parse_type, serde};
use crate::text::TextLayout;

pub fn table(
    name: String,
    declaration: &Declaration,
    location: Location,
    reading: &Reading,
) -> Result<Table> {
    let Declaration { columns, partition_columns, storage, properties, .. } = declaration;
    refuse_managed(&name, declaration)?;
    if columns.is_empty() {
        bail!(Usage, "{name} has no columns");
    }
    Ok(Table {
        layout: layout(&name, storage, properties, columns.len(), reading.rules.bad_rows)?,
        columns: columns.iter().chain(partition_columns).map(column).collect(),
        stored: columns.len(),
        location,
        listing: Listing::Folders,
        has_header: false,
        declaration: Some(declaration.clone()),
        is_lenient: reading.rules.bad_rows == BadRows::Pad,
        name,
    })
}

fn column(ColumnDef { name, data_type }: &ColumnDef) -> Column {
    let parsed = parse_type(data_type);
    let is_padded = matches!(parsed, Some(ast::DataType::Char(_)));
    Column {
        is_padded,
        ..Column::new(name, parsed.as_ref().and_then(types::of_sql).ok_or_else(|| data_type.replace(' ', "")))
    }
}

pub fn refuse_managed(name: &str, Declaration { storage, properties, .. }: &Declaration) -> Result<()> {
    let says = |property: &str, value: &str| {
        properties.get(property).is_some_and(|said| said.to_lowercase().contains(value))
    };
    let is = |format: &str| {
        says("table_type", format)
            || says("spark.sql.sources.provider", format)
            || says("storage_handler", format)
    };
    let kind = match () {
        _ if says("transactional", "true") => "a transactional Hive table",
        _ if is("iceberg") => "an Iceberg table",
        _ if is("delta") => "a Delta table",
        _ if is("hudi") || storage.input_format.contains("Hoodie") => "a Hudi table",
        _ => return Ok(()),
    };
    bail!(
        Data,
        "{name} is {kind}, whose files also hold deleted, old and uncommitted rows; export it to a plain table with Hive or Spark"
    )
}

/// As in Hive, the table's own properties count too, and for more than the SerDe's.
pub fn layout(
    name: &str,
    storage: &Storage,
    table_properties: &BTreeMap<String, String>,
    width: usize,
    bad_rows: BadRows,
) -> Result<Layout> {
    let get = |property: &str| {
        table_properties.get(property).or(storage.properties.get(property)).map(String::as_str)
    };
    let only = |property: &str, allowed: &[&str]| match get(property) {
        Some(value) if !allowed.iter().any(|allowed| allowed.eq_ignore_ascii_case(value)) => {
            bail!(Usage, "{name} has {property}={value:?}, which is not supported")
        }
        value => Ok(value.is_some()),
    };
    let serde = storage.serde_name();
    let (delimiter, quotes, escapes, null) = match serde.as_str() {
        serde::PARQUET | serde::ORC => {
            only("parquet.column.index.access", &["false"])?;
            return only("orc.force.positional.evolution", &["false"]).map(|_| Layout::Columnar);
        }
        serde::CSV => {
            only("quoteChar", &["\""])?;
            only("escapeChar", &["\\", "\""])?;
            (get("separatorChar").unwrap_or(",").as_bytes().to_vec(), true, true, None)
        }
        "" | serde::TEXT | serde::MULTI_DELIMITED => {
            let given = get("field.delim").or(get("serialization.format")).unwrap_or("1");
            // LazySimpleSerDe takes a number for a byte, and of any other text just the first character.
            let delimiter = match (given.parse::<i8>(), given.chars().next()) {
                _ if serde == serde::MULTI_DELIMITED => given.as_bytes().to_vec(),
                (Ok(byte), _) => vec![byte as u8],
                (_, first) => Vec::from_iter(first.map(|c| c as u8)),
            };
            (
                delimiter,
                false,
                only("escape.delim", &["\\"])?,
                Some(get("serialization.null.format").unwrap_or(r"\N")),
            )
        }
        _ => bail!(Usage, "{name} has the SerDe {}, which is not supported", storage.serde),
    };
    if !["", "org.apache.hadoop.mapred.TextInputFormat"].contains(&storage.input_format.as_str()) {
        bail!(Usage, "{name} has the input format {}, which is not supported", storage.input_format);
    }
    only("line.delim", &["\n", "10"])?;
    only("serialization.encoding", &["utf-8", "utf8"])?;
    only("serialization.last.column.takes.rest", &["false"])?;
    only("timestamp.formats", &[])?;
    let lines = |property: &str| {
        get(property).unwrap_or("0").parse().map_err(|_| error!(Usage, "{name}: {property} is no number"))
    };
    let format = TableSpec {
        delimiter: Some(
            Delimiter::from_bytes(&delimiter)
                .map_err(|cause| error!(Usage, "the delimiter of {name}: {cause}"))?,
        ),
        quotes: Some(quotes),
        escapes: Some(escapes),
        header_is_stated: true,
        columns: Some(Columns::Count(width)),
        skip: Some(lines("skip.header.line.count")?),
        ..TableSpec::default()
    };
    Ok(Layout::Text(Arc::new(TextLayout {
        schema: Schema::given(&format, format.format_of("")).expect("its width is given"),
        def: TableDef::new(
            TableId::Named(name.into()),
            format,
            RowRules { bad_rows, as_is: true, is_declared: true, knows_quotes: true },
        ),
        nulls: Vec::from_iter(null.map(|null| Text(null.into()))),
        footer_lines: lines("skip.footer.line.count")? as usize,
    })))
}
