//! The folder, table or partitions that a query's rows replace.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, StringViewArray};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast, lit, when};
use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{FileType, Location};
use mrjoin_core::input::DEFAULT_PARTITION;
use mrjoin_core::text::{count, list};

use crate::catalog::{Column, Listing, Table, partition_name, partition_values};
use crate::failure::Ours;
use crate::output::Heading;
use crate::semantics;
use crate::values::TEXT;
use crate::values::format::formatter;

#[derive(Clone)]
pub struct Target {
    pub folder: Location,
    /// The result's last columns, whose values name further folders.
    pub dynamic: Vec<String>,
    /// The name of the partition that the statement gives, or of its first levels.
    fixed: String,
    /// The partitions that exist, by the names that we would give them.
    spellings: HashMap<String, Vec<String>>,
    table: Option<Arc<Table>>,
}

impl Target {
    pub(crate) fn folder(folder: Location, dynamic: Vec<String>) -> Result<Target> {
        let lower: HashSet<_> = dynamic.iter().map(|key| key.to_lowercase()).collect();
        if lower.len() < dynamic.len() || dynamic.iter().any(|key| key.starts_with('.')) {
            bail!(Usage, "--partition-by takes each column once, and none whose name would hide its folders");
        }
        if !dynamic.is_empty() {
            folders_below(&folder, &dynamic, "")?;
        }
        Ok(Target { folder, dynamic, fixed: String::new(), spellings: HashMap::new(), table: None })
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
        let fixed_name = canonical(keys, values.into_iter().flatten())?;
        let existing = match &table.listing {
            _ if keys.is_empty() => Vec::new(),
            Listing::Metastore(registered, _) => registered.partition_names(&[])?,
            _ => {
                folders_below(&table.location, &Vec::from_iter(keys.iter().map(|key| key.name.clone())), "")?
            }
        };
        let mut spellings = HashMap::<_, Vec<_>>::new();
        for name in existing {
            spellings
                .entry(canonical(keys, partition_values(&name)).unwrap_or_default())
                .or_default()
                .push(name);
        }
        let dynamic = keys[fixed..].iter().map(|key| key.name.clone()).collect();
        Ok(Target {
            folder: table.location.clone(),
            dynamic,
            fixed: fixed_name,
            spellings,
            table: Some(table),
        })
    }

    /// A table's files are its own to replace, whoever wrote them.
    pub fn is_table(&self) -> bool {
        self.table.is_some()
    }

    /// Where hidden folders may be made while it is written.
    pub fn staging_place(&self) -> Location {
        if self.dynamic.is_empty() && self.fixed.is_empty() {
            self.folder.parent()
        } else {
            self.folder.clone()
        }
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
        // An empty string is the default partition too, and must sort with the nulls.
        for key in exprs.iter_mut().skip(stored) {
            let (name, text) = (key.schema_name().to_string(), cast(key.clone().unalias(), TEXT));
            *key =
                when(text.clone().not_eq(lit("")), text).end().ours()?.alias(format!("{name} (partition)"));
        }
        let shaped = LogicalPlanBuilder::from(plan).project(exprs).ours()?;
        let keys: Vec<_> = shaped
            .schema()
            .columns()
            .into_iter()
            .skip(stored)
            .map(|key| Expr::Column(key).sort(true, true))
            .collect();
        if keys.is_empty() { shaped } else { shaped.sort(keys).ours()? }.build().ours()
    }

    /// A partition that exists keeps its spelling, such as month=01.
    fn whole_name(&self, dynamic: &str) -> Result<String> {
        let name: String = format!("{}/{dynamic}", self.fixed).trim_matches('/').into();
        match self.spellings.get(&name).filter(|_| !name.is_empty()).map_or(&[][..], Vec::as_slice) {
            [] => Ok(name),
            [one] => Ok(one.clone()),
            several => {
                bail!(Output, "{} are one partition of {}; merge them first", list(several), self.folder)
            }
        }
    }

    /// The folder for the partition with these dynamic values. One that the metastore has already may lie anywhere.
    pub fn place(&self, dynamic: &str) -> Result<Location> {
        let name = self.whole_name(dynamic)?;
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
            let name = self.whole_name(dynamic)?;
            let location =
                format!("{}/{name}", declaration.location.as_deref().unwrap_or("").trim_end_matches('/'));
            Ok((name.clone(), partition_values(&name), location))
        };
        let advice =
            format_args!("the files of {table} are in place, but not registered; run the statement again");
        registered
            .record(&written.iter().map(describe).collect::<Result<Vec<_>>>()?)
            .map_err(|error| error.at(advice))
    }
}

/// As in Spark, the folder of `month = '01'` is `month=1` if that is an integer.
fn canonical(keys: &[Column], values: impl IntoIterator<Item = impl AsRef<str>>) -> Result<String> {
    let mut parts = Vec::new();
    for (key, value) in keys.iter().zip(values) {
        let (value, mut text) = (value.as_ref(), Vec::new());
        if value != DEFAULT_PARTITION {
            let given: ArrayRef = Arc::new(StringViewArray::from(vec![value]));
            formatter(&semantics::cast::cast(
                &given,
                key.data_type.as_ref().unwrap_or(&TEXT),
                Default::default(),
            )?)?(0, &mut text);
        }
        parts.push((&key.name, text));
    }
    Ok(partition_name(parts))
}

/// The names of the partitions in a folder, which are not looked into. Anything else would make it unreadable.
fn folders_below(folder: &Location, keys: &[String], above: &str) -> Result<Vec<String>> {
    let Some((key, deeper)) = keys.split_first() else { return Ok(vec![above.trim_end_matches('/').into()]) };
    let (mut names, start) = (Vec::new(), partition_name([(key, b"x".to_vec())]).to_lowercase());
    for (name, status) in if folder.status()?.is_some() { folder.list()? } else { Vec::new() } {
        if status.file_type == FileType::Folder && name.to_lowercase().starts_with(&start[..start.len() - 1])
        {
            names.extend(folders_below(&folder.join(&name), deeper, &format!("{above}{name}/"))?);
        } else if !name.starts_with(['.', '_']) {
            bail!(
                Output,
                "{folder} holds {name}, where only partitions by {key} may be; move it, or write elsewhere"
            );
        }
    }
    Ok(names)
}
