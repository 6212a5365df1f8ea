//! From the clauses of CREATE TABLE to what the script's engine would leave in the metastore.

use mrjoin_core::error::{Result, bail};
use mrjoin_syntax::ast;
use mrjoin_values::Engine;

use crate::classes::{self, Classes};
use crate::definition::{Column, Definition};
use crate::settings::Settings;
use crate::spark::{PROVIDER, SparkSchema};

const SOURCES: [&str; 5] = ["parquet", "orc", "csv", "json", "text"];

fn named(format: &str) -> Result<&'static Classes> {
    match classes::named(&format.to_lowercase()) {
        Some(classes) => Ok(classes),
        None => bail!(Usage, "STORED AS {} is not supported", format.to_uppercase()),
    }
}

/// Sets all that says what the files are. `has_defaults` is for a table, whose format may be left to the settings.
pub fn define_storage(
    table: &mut Definition,
    clauses: &ast::Storage,
    settings: &Settings,
    has_defaults: bool,
) -> Result<()> {
    let is_sparks_choice = has_defaults
        && !settings.is_hive()
        && !settings.is_plain
        && *clauses == ast::Storage { options: clauses.options.clone(), ..ast::Storage::default() }
        && Settings::is_true(settings.of_spark("spark.sql.legacy.createHiveTableByDefault")) != Some(true);
    let default_source =
        is_sparks_choice.then(|| settings.of_spark("spark.sql.sources.default").unwrap_or("parquet".into()));
    let source = clauses.using.clone().or(default_source).filter(|source| source != "hive");
    let storage = &mut table.storage;
    let classes = match source.as_deref().and_then(|source| source.rsplit('.').next()) {
        Some(other) if !SOURCES.contains(&other) => bail!(Usage, "USING {other} is not supported"),
        Some(source) => {
            table.properties.insert(PROVIDER.into(), source.into());
            // Spark gives a table that Hive could not read a format at which Hive stops.
            classes::named(source).unwrap_or(&classes::SEQUENCE)
        }
        None => {
            let usual = settings
                .of_hive("hive.default.fileformat")
                .filter(|_| has_defaults && clauses.serde.is_none());
            named(
                &clauses
                    .stored_as
                    .clone()
                    .or(clauses.options.get("fileformat").cloned())
                    .or(usual)
                    .unwrap_or("textfile".into()),
            )?
        }
    };
    storage.input_format = clauses.input_format.clone().unwrap_or(classes.input_format.into());
    storage.output_format = clauses.output_format.clone().unwrap_or(classes.output_format.into());
    storage.serde = clauses.serde.clone().unwrap_or(classes.serde.into());
    storage.serde_properties = clauses.serde_properties.clone();
    if source.is_some() {
        storage.serde_properties.extend(clauses.options.clone());
    } else if let Some(option) = clauses.options.keys().find(|&option| option != "fileformat") {
        bail!(Usage, "the option {option} of a Hive table is not supported");
    }
    let delimiter = storage.serde_properties.get("field.delim").filter(|_| clauses.serde.is_none()).cloned();
    storage.serde_properties.entry("serialization.format".into()).or_insert(delimiter.unwrap_or("1".into()));
    // Hive before 3, which is also the one inside Spark, misspells this.
    if !matches!(settings.engine, Engine::Hive(3..))
        && let Some(separator) = storage.serde_properties.remove("collection.delim")
    {
        storage.serde_properties.insert("colelction.delim".into(), separator);
    }
    Ok(())
}

/// It comes after the storage. Spark keeps the columns a second time, with the case of their names.
pub fn define_columns(table: &mut Definition, schema: SparkSchema, settings: &Settings) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    if let Some(twice) = schema
        .columns
        .iter()
        .chain(&schema.partition_columns)
        .find(|column| !seen.insert(column.name.to_lowercase()))
    {
        bail!(Usage, "{} would have two columns called {}", table.key, twice.name);
    }
    let is_sparks = !settings.is_hive() && !settings.is_plain;
    if is_sparks || table.provider().is_some() || SparkSchema::is_kept_in(table) {
        schema.store_in(table)?;
    }
    if table.provider().is_some() && !schema.partition_columns.is_empty() {
        table.properties.entry("spark.sql.partitionProvider".into()).or_insert("catalog".into());
    }
    let spelt = |column: Column| {
        if settings.is_plain { column } else { Column { name: column.name.to_lowercase(), ..column } }
    };
    table.storage.columns = schema.columns.into_iter().map(spelt).collect();
    table.partition_columns = schema.partition_columns.into_iter().map(spelt).collect();
    Ok(())
}
