//! The folder, table or partitions that a query's rows replace.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, StringViewArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast};
use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::Location;
use mrjoin_core::text::{count, list};

use crate::catalog::{Listing, Table, partition_name, partition_values};
use crate::failure::Ours;
use crate::output::Heading;
use crate::semantics;
use crate::values::TEXT;

#[derive(Clone)]
pub struct Target {
    pub folder: Location,
    /// The result's last columns, whose values name further folders.
    pub dynamic: Vec<String>,
    /// The name of the partition that the statement gives, or of its first levels.
    fixed: String,
    table: Option<Arc<Table>>,
}

impl Target {
    pub(crate) fn folder(folder: Location, dynamic: Vec<String>) -> Target {
        Target { folder, dynamic, fixed: String::new(), table: None }
    }

    pub(crate) fn table(table: Arc<Table>, given: &[(String, Option<String>)]) -> Result<Target> {
        let (name, keys) = (&table.name, table.partition_columns());
        let Some(declaration) = &table.declaration else {
            bail!(Usage, "{name} is not declared; declare it, or use -o")
        };
        let skips_lines = declaration
            .properties
            .iter()
            .chain(&declaration.storage.properties)
            .any(|(name, lines)| name.starts_with("skip.") && lines != "0");
        if declaration.is_bucketed {
            bail!(Usage, "{name} is bucketed, and mrjoin does not write buckets");
        } else if skips_lines {
            bail!(Usage, "{name} skips a header or a footer, so rows written to it would be lost");
        } else if let Some((other, _)) =
            given.iter().find(|(given, _)| keys.iter().all(|key| key.name != *given))
        {
            bail!(
                Usage,
                "{name} is partitioned by [{}], and not by {other}",
                list(keys.iter().map(|key| &key.name))
            );
        }
        let values: Vec<_> = keys
            .iter()
            .map(|key| {
                given.iter().find(|(name, _)| *name == key.name).and_then(|(_, value)| value.as_deref())
            })
            .collect();
        let fixed = values.iter().take_while(|value| value.is_some()).count();
        if values[fixed..].iter().any(Option::is_some) {
            bail!(
                Usage,
                "a partition column with a value cannot follow {}, which has none",
                keys[fixed].name
            );
        }
        // As in Spark, the folder of month = '01' is month=1 if that is an integer.
        let canonical = |(key, value): (&crate::catalog::Column, Option<&str>)| {
            let typed = semantics::cast::cast(
                &(Arc::new(StringViewArray::from(vec![value])) as ArrayRef),
                key.data_type.as_ref().unwrap_or(&TEXT),
                Default::default(),
            )?;
            let mut text = Vec::new();
            crate::values::format::formatter(&typed)?(0, &mut text);
            Ok((key.name.clone(), text))
        };
        let fixed_values = keys.iter().zip(values).take(fixed).map(canonical).collect::<Result<Vec<_>>>()?;
        let dynamic = keys[fixed..].iter().map(|key| key.name.clone()).collect();
        Ok(Target {
            folder: table.location.clone(),
            dynamic,
            fixed: partition_name(fixed_values),
            table: Some(table),
        })
    }

    /// A table's files are its own to replace, whoever wrote them.
    pub fn is_table(&self) -> bool {
        self.table.is_some()
    }

    /// Brings a result into the target's columns, with the rows of each partition together.
    pub(crate) fn shape(&self, plan: LogicalPlan, heading: &mut Heading) -> Result<LogicalPlan> {
        let mut exprs: Vec<_> = plan.schema().columns().into_iter().map(Expr::Column).collect();
        if let Some(table) = &self.table {
            let columns: Vec<_> = table.columns[..table.stored]
                .iter()
                .chain(&table.columns[table.columns.len() - self.dynamic.len()..])
                .collect();
            if columns.len() != exprs.len() {
                bail!(
                    Usage,
                    "the query gives {}, and {} takes [{}]",
                    count(exprs.len(), "column"),
                    table.name,
                    list(columns.iter().map(|column| &column.name))
                );
            }
            for (expr, column) in exprs.iter_mut().zip(&columns) {
                let Ok(data_type) = column.data_type.clone() else {
                    bail!(Usage, "{} of {} has a type that cannot be written", column.name, table.name)
                };
                *expr = cast(std::mem::take(expr), data_type).alias(&column.name);
            }
            heading.names = columns.iter().map(|column| column.spelling.clone()).collect();
        } else {
            for key in &self.dynamic {
                let Some(index) =
                    heading.names.iter().position(|name| name.to_lowercase() == key.to_lowercase())
                else {
                    bail!(
                        Usage,
                        "--partition-by: the result has no column {key}, but {}",
                        list(&heading.names)
                    );
                };
                heading.names[index..].rotate_left(1);
                exprs[index..].rotate_left(1);
            }
        }
        let stored = exprs.len().saturating_sub(self.dynamic.len());
        if stored == 0 {
            bail!(Usage, "every column would be a partition, which leaves none for the files");
        }
        heading.names.truncate(stored);
        heading.spans = vec![None; stored];
        let shaped = LogicalPlanBuilder::from(plan).project(exprs).ours()?;
        // An empty string is the default partition too, and must sort with the nulls.
        let key = |column| Expr::Column(column).sort(true, true);
        let is_text = |index: &usize| shaped.schema().field(*index).data_type() == &DataType::Utf8View;
        let empty_as_null = |(index, column): (usize, datafusion::common::Column)| {
            let own = Expr::Column(column.clone());
            match index >= stored && is_text(&index) {
                true => {
                    datafusion::logical_expr::when(own.clone().not_eq(datafusion::logical_expr::lit("")), own)
                        .end()
                        .map(|value| value.alias_qualified(column.relation, column.name))
                }
                false => Ok(own),
            }
        };
        let exprs = shaped
            .schema()
            .columns()
            .into_iter()
            .enumerate()
            .map(empty_as_null)
            .collect::<Result<Vec<_>, _>>()
            .ours()?;
        let keys: Vec<_> = shaped.schema().columns().into_iter().skip(stored).map(key).collect();
        if keys.is_empty() {
            shaped.build()
        } else {
            shaped.project(exprs).and_then(|rows| rows.sort(keys)?.build())
        }
        .ours()
    }

    fn whole_name(&self, dynamic: &str) -> String {
        format!("{}/{dynamic}", self.fixed).trim_matches('/').into()
    }

    /// The folder for the partition with these dynamic values. One that the metastore has already may lie anywhere.
    pub fn place(&self, dynamic: &str) -> Result<Location> {
        let name = self.whole_name(dynamic);
        if let Some(Table {
            listing: Listing::Metastore(registered, mounts),
            declaration: Some(declaration),
            name: table,
            ..
        }) = self.table.as_deref()
            && !name.is_empty()
            && let Some(known) = registered.partitions(std::slice::from_ref(&name))?.pop()
        {
            if !known.storage.reads_as(&declaration.storage) {
                bail!(
                    Output,
                    "the partition {name} of {table} has another format than the table; drop it first"
                );
            }
            return mounts.locate(&known.location);
        }
        Ok(if name.is_empty() { self.folder.clone() } else { self.folder.join(&name) })
    }

    /// Tells the metastore of the partitions that are now in place.
    pub fn register(&self, written: &[(String, Location)]) -> Result<()> {
        let Some(Table {
            listing: Listing::Metastore(registered, _),
            declaration: Some(declaration),
            name: table,
            ..
        }) = self.table.as_deref()
        else {
            return Ok(());
        };
        let describe = |(dynamic, _): &(String, Location)| {
            let name = self.whole_name(dynamic);
            let location =
                format!("{}/{name}", declaration.location.as_deref().unwrap_or("").trim_end_matches('/'));
            (name.clone(), partition_values(&name), location)
        };
        let advice =
            format_args!("the files of {table} are in place, but not registered; run the statement again");
        registered.record(&written.iter().map(describe).collect::<Vec<_>>()).map_err(|error| error.at(advice))
    }
}
