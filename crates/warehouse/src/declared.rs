//! A table as its engine reads it, from its definition.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::Location;
use mrjoin_core::spec::BadRows;
use mrjoin_syntax::parse_type;
use mrjoin_values::Type;

use crate::definition::{Column, Definition};
use crate::serde_layout::Files;
use crate::settings::Settings;
use crate::spark::SparkSchema;
use crate::table::{Listing, Table, TableColumn};

impl Table {
    pub fn declared(
        definition: Definition,
        location: Location,
        listing: Listing,
        settings: &Settings,
        bad_rows: BadRows,
    ) -> Result<Table> {
        definition.refuse_managed()?;
        definition.refuse_sparks_extras(false)?;
        let SparkSchema { columns, partition_columns } = SparkSchema::of(&definition)?;
        let files =
            Files { table: &definition, storage: &definition.storage, width: columns.len().max(1), settings };
        let (layout, has_only_strings) = (files.layout(bad_rows)?, files.has_only_strings());
        if columns.is_empty() {
            bail!(Usage, "{} has no columns", definition.key);
        }
        let column = |(index, own): (usize, &Column)| {
            let ty = if has_only_strings && index < columns.len() {
                Ok(Type::String)
            } else {
                parse_type(&own.ty).map_err(|_| own.ty.clone())
            };
            TableColumn::new(&if settings.is_hive() { own.name.to_lowercase() } else { own.name.clone() }, ty)
        };
        Ok(Table {
            name: definition.key.to_string(),
            columns: columns.iter().chain(&partition_columns).enumerate().map(column).collect(),
            stored: columns.len(),
            location,
            listing: if definition.registers_partitions() || partition_columns.is_empty() {
                listing
            } else {
                Listing::Folders
            },
            layout,
            has_header: false,
            definition: Some(definition),
            bad_rows,
            looked_at: Default::default(),
        })
    }
}

impl Definition {
    /// Such a table's files also hold rows that do not count, and only its own engine may change them.
    pub fn refuse_managed(&self) -> Result<()> {
        let says = |property: &str, value: &str| {
            self.property(property).is_some_and(|said| said.to_lowercase().contains(value))
        };
        let is = |format: &str| {
            says("table_type", format)
                || says(crate::spark::PROVIDER, format)
                || says("storage_handler", format)
        };
        let kind = match () {
            () if says("transactional", "true") => "a transactional Hive table",
            () if is("iceberg") => "an Iceberg table",
            () if is("delta") => "a Delta table",
            () if is("hudi") || self.storage.input_format.contains("Hoodie") => "a Hudi table",
            () => match self.property("storage_handler") {
                Some(handler) => bail!(Usage, "{} is STORED BY {handler}, which is not supported", self.key),
                None => return Ok(()),
            },
        };
        bail!(
            Data,
            "{} is {kind}, whose files also hold deleted, old and uncommitted rows; export it to a plain table with Hive or Spark",
            self.key
        )
    }
}
