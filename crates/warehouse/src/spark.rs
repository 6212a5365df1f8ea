//! What Spark keeps in a table's properties, and trusts more than the metastore's own fields.

use mrjoin_core::error::{Result, bail, error};
use mrjoin_syntax::parse_type;
use mrjoin_values::Type;
use serde_json::{Value, json};

use crate::definition::{Column, Definition};

pub const PROVIDER: &str = "spark.sql.sources.provider";
const SCHEMA: &str = "spark.sql.sources.schema";
/// A longer property does not fit the metastore.
const LONGEST_PART: usize = 4000;

/// A table's columns, with the spelling of their names.
pub struct SparkSchema {
    pub columns: Vec<Column>,
    pub partition_columns: Vec<Column>,
}

impl Definition {
    /// The data source that reads the table, in lower case, unless that is left to its SerDe.
    pub fn provider(&self) -> Option<String> {
        let class = self.property(PROVIDER)?.to_lowercase();
        Some(class.rsplit('.').next().unwrap_or(&class).to_owned()).filter(|name| name != "hive")
    }

    /// Such as `partCol.0` and `partCol.1`, whose number is in another property.
    pub fn numbered_properties(&self, prefix: &str) -> Vec<&str> {
        (0..).map_while(|number| self.property(&format!("{prefix}.{number}"))).collect()
    }

    fn spark_fields(&self) -> Result<Vec<Value>> {
        let text = self
            .property(SCHEMA)
            .map_or_else(|| self.numbered_properties(&format!("{SCHEMA}.part")).concat(), String::from);
        if text.is_empty() {
            return Ok(Vec::new());
        }
        let schema: Value = serde_json::from_str(&text)
            .map_err(|cause| error!(Data, "the schema that Spark keeps for {}: {cause}", self.key))?;
        Ok(schema["fields"].as_array().cloned().unwrap_or_default())
    }

    /// Those that Hive does not know of would be ignored in silence.
    pub fn refuse_sparks_extras(&self, is_written: bool) -> Result<()> {
        for field in self.spark_fields()? {
            let text = field.to_string();
            let extras = [
                ("EXISTS_DEFAULT", "a DEFAULT"),
                ("CURRENT_DEFAULT", "a DEFAULT"),
                ("__COLLATIONS", "a collation"),
                (" collate ", "a collation"),
            ];
            if let Some((_, what)) = extras.iter().find(|(mark, _)| text.contains(mark)) {
                bail!(
                    Usage,
                    "the column {} of {} has {what}, which is not supported",
                    field["name"],
                    self.key
                );
            } else if is_written && text.contains("timestamp_ntz") {
                bail!(
                    Usage,
                    "writing the TIMESTAMP_NTZ column {} of {} is not supported",
                    field["name"],
                    self.key
                );
            }
        }
        Ok(())
    }

    /// Whether the store has its partitions. Otherwise they are just its folders.
    pub fn registers_partitions(&self) -> bool {
        self.provider().is_none() || self.property("spark.sql.partitionProvider") == Some("catalog")
    }
}

impl SparkSchema {
    /// As Spark would take them. Of a Hive table that Hive has since altered, they are Hive's.
    pub fn of(table: &Definition) -> Result<SparkSchema> {
        let column = |field: &Value| Column {
            name: field["name"].as_str().unwrap_or_default().into(),
            ty: field["metadata"]["__CHAR_VARCHAR_TYPE_STRING"]
                .as_str()
                .map_or_else(|| spelt(&field["type"]), String::from),
            comment: field["metadata"]["comment"].as_str().map(String::from),
        };
        let mut columns: Vec<_> = table.spark_fields()?.iter().map(column).collect();
        let keys = table.numbered_properties(&format!("{SCHEMA}.partCol"));
        let partition_columns = keys
            .iter()
            .filter_map(|key| {
                columns.iter().position(|own| own.name == *key).map(|index| columns.remove(index))
            })
            .collect();
        let own = SparkSchema { columns, partition_columns };
        let are_alike = |ours: &[Column], hives: &[Column]| {
            let words = |column: &Column| (column.name.to_lowercase(), column.ty.to_lowercase());
            ours.iter().map(words).eq(hives.iter().map(words))
        };
        let is_current = are_alike(&own.columns, &table.storage.columns)
            && are_alike(&own.partition_columns, &table.partition_columns);
        if is_current || (table.provider().is_some() && !own.columns.is_empty()) {
            return Ok(own);
        }
        Ok(SparkSchema {
            columns: table.storage.columns.clone(),
            partition_columns: table.partition_columns.clone(),
        })
    }

    pub fn is_kept_in(table: &Definition) -> bool {
        table.properties.keys().any(|name| name.starts_with(SCHEMA))
    }

    pub fn store_in(&self, table: &mut Definition) -> Result<()> {
        let field = |column: &Column| {
            let (ty, mut metadata) = (parse_type(&column.ty)?, serde_json::Map::new());
            if ty.contains(&|part| part.is_text() && *part != Type::String) {
                metadata.insert("__CHAR_VARCHAR_TYPE_STRING".into(), ty.to_string().into());
            }
            metadata.extend(column.comment.clone().map(|comment| ("comment".into(), comment.into())));
            Ok(json!({"name": column.name, "type": described(&ty), "nullable": true, "metadata": metadata}))
        };
        let fields =
            self.columns.iter().chain(&self.partition_columns).map(field).collect::<Result<Vec<_>>>()?;
        let text: Vec<char> = json!({"type": "struct", "fields": fields}).to_string().chars().collect();
        table
            .properties
            .retain(|name, _| !name.starts_with(SCHEMA) || name.contains("ucket") || name.contains("ortCol"));
        let mut put_all = |prefix: &str, count: &str, values: Vec<String>| {
            table.properties.insert(format!("{SCHEMA}.{count}"), values.len().to_string());
            table.properties.extend(
                values
                    .into_iter()
                    .enumerate()
                    .map(|(number, value)| (format!("{SCHEMA}.{prefix}.{number}"), value)),
            );
        };
        if !self.partition_columns.is_empty() {
            put_all(
                "partCol",
                "numPartCols",
                self.partition_columns.iter().map(|column| column.name.clone()).collect(),
            );
        }
        if text.len() > LONGEST_PART {
            put_all("part", "numParts", text.chunks(LONGEST_PART).map(String::from_iter).collect());
        } else {
            table.properties.insert(SCHEMA.into(), String::from_iter(text));
        }
        Ok(())
    }
}

const NAMES: [(&str, &str); 4] =
    [("byte", "tinyint"), ("short", "smallint"), ("integer", "int"), ("long", "bigint")];

/// One of Spark's types in JSON, as the metastore spells it.
fn spelt(ty: &Value) -> String {
    match (ty.as_str(), ty["type"].as_str()) {
        (Some(name), _) => {
            NAMES.iter().find(|(sparks, _)| *sparks == name).map_or(name, |(_, hives)| hives).into()
        }
        (_, Some("array")) => format!("array<{}>", spelt(&ty["elementType"])),
        (_, Some("map")) => format!("map<{},{}>", spelt(&ty["keyType"]), spelt(&ty["valueType"])),
        (_, Some("struct")) => {
            let field = |field: &Value| {
                let name = field["name"].as_str().unwrap_or_default();
                let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                format!("{0}{name}{0}:{1}", if is_plain { "" } else { "`" }, spelt(&field["type"]))
            };
            format!(
                "struct<{}>",
                Vec::from_iter(ty["fields"].as_array().into_iter().flatten().map(field)).join(",")
            )
        }
        (_, other) => other.unwrap_or("unknown").into(),
    }
}

fn described(ty: &Type) -> Value {
    match ty {
        Type::Array(element) => {
            json!({"type": "array", "elementType": described(element), "containsNull": true})
        }
        Type::Map(key, value) => {
            json!({"type": "map", "keyType": described(key), "valueType": described(value), "valueContainsNull": true})
        }
        Type::Struct(fields) => {
            let fields = fields.iter().map(|field| json!({"name": field.name, "type": described(&field.ty), "nullable": true, "metadata": {}}));
            json!({"type": "struct", "fields": Vec::from_iter(fields)})
        }
        _ if ty.is_text() => "string".into(),
        _ => NAMES
            .iter()
            .find(|(_, hives)| *hives == ty.to_string())
            .map_or(ty.to_string(), |(sparks, _)| sparks.to_string())
            .into(),
    }
}
