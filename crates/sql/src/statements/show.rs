//! SHOW, DESCRIBE and `SET name`.

use globset::Glob;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::text::list;
use mrjoin_expr::Function;
use mrjoin_formats::output::{Encoding, Output};
use mrjoin_syntax::ast::{Describe, Show, TableName};
use mrjoin_values::{Batch, Field, Strings, Type};
use mrjoin_warehouse::{Column, Definition, Hints, Home, Key, Properties, SparkSchema, TableKind};

use crate::front::{Opened, OutputFormat};
use crate::session::Session;

type Rows = Vec<Vec<String>>;

/// Those that match the pattern, in order, as rows.
fn matching(names: impl IntoIterator<Item = String>, pattern: Option<&String>) -> Rows {
    let globs = pattern.map(|all| {
        Vec::from_iter(
            all.split('|').filter_map(|own| Glob::new(&own.trim().to_lowercase().replace('%', "*")).ok()),
        )
    });
    let globs = globs.map(|globs| Vec::from_iter(globs.iter().map(Glob::compile_matcher)));
    let is_wanted =
        |name: &String| globs.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.is_match(name)));
    names
        .into_iter()
        .filter(is_wanted)
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .map(|name| vec![name])
        .collect()
}

impl Session<'_> {
    fn give_rows(&mut self, names: &[&str], rows: Rows) -> Result<()> {
        if self.catalog.is_rehearsal {
            return Ok(());
        }
        let fields = names.iter().map(|name| Field { name: name.to_string(), ty: Type::String }).collect();
        // A statement of several lines is to be pasted, and not parsed as a value.
        let encoding = if self.options.format == OutputFormat::Text {
            Encoding::Shell { has_header: false }
        } else {
            self.encoding_of_flags(&[], true, names.len())?
        };
        let columns = (0..names.len())
            .map(|column| Strings::column(rows.iter().map(|row| Some(&row[column]))))
            .collect();
        let Opened { name, writer, .. } = self.front.open(&[])?;
        let sink = Output::new(encoding, fields, &self.dialect)?.sink(&name, writer, 1 << 20)?;
        sink.write(&Batch::new(columns, rows.len()))
            .and_then(|()| sink.finish())
            .and_then(|()| self.front.commit())
    }

    pub(super) fn show_setting(&mut self, name: &str, value: Option<String>) -> Result<()> {
        match (self.dialect.is_hive(), value.or(self.catalog.settings.any(&[name]))) {
            (true, Some(value)) => self.give_rows(&["set"], vec![vec![format!("{name}={value}")]]),
            (true, None) => self.give_rows(&["set"], vec![vec![format!("{name} is undefined")]]),
            (false, value) => self
                .give_rows(&["key", "value"], vec![vec![name.into(), value.unwrap_or("<undefined>".into())]]),
        }
    }

    pub(super) fn show(&mut self, show: &Show) -> Result<()> {
        let (names, rows): (&[&str], Rows) = match show {
            Show::Databases { pattern } => (
                &["database_name"],
                matching(self.catalog.store(Home::Warehouse)?.databases()?, pattern.as_ref()),
            ),
            Show::Tables { database, pattern, only_views } => {
                let database = database.as_ref().map_or(&self.catalog.database, |name| &name.key);
                (&["tab_name"], matching(self.tables_in(database, *only_views)?, pattern.as_ref()))
            }
            Show::Partitions { name, partition } => {
                let (home, definition) = self.existing_table(name)?;
                if definition.partition_columns.is_empty() {
                    bail!(Usage, "{name} is not partitioned");
                }
                let partitions =
                    self.partitions_with(home, &self.catalog.table(home, definition)?, partition)?;
                (&["partition"], partitions.into_iter().map(|own| vec![own.name]).collect())
            }
            Show::Columns(name) => {
                (&["field"], self.columns_of(name)?.into_iter().map(|column| vec![column.name]).collect())
            }
            Show::Properties { name, key } => {
                let properties = self
                    .catalog
                    .existing(name)?
                    .1
                    .properties
                    .into_iter()
                    .filter(|(own, _)| key.as_ref().is_none_or(|key| key == own));
                (&["key", "value"], properties.map(|(key, value)| vec![key, value]).collect())
            }
            Show::CreateTable(name) => (
                &["createtab_stmt"],
                declaration(&self.catalog.existing(name)?.1)?.into_iter().map(|line| vec![line]).collect(),
            ),
            Show::Functions { pattern } => {
                (&["function"], matching(Function::all_names().map(String::from), pattern.as_ref()))
            }
        };
        self.give_rows(names, rows)
    }

    fn tables_in(&self, database: &str, only_views: bool) -> Result<Vec<String>> {
        let mut names = Vec::new();
        if !self.catalog.settings.is_plain {
            self.catalog.database(database)?;
        }
        for (home, database) in [
            (Home::Warehouse, database),
            (Home::Temporary, if self.dialect.is_hive() { database } else { "default" }),
        ] {
            let store = self.catalog.store(home)?;
            for name in store.tables(database)? {
                if !only_views
                    || store
                        .table(&Key::new(database, &name))?
                        .is_some_and(|table| table.kind == TableKind::View)
                {
                    names.push(name);
                }
            }
        }
        Ok(names)
    }

    fn columns_of(&self, name: &TableName) -> Result<Vec<Column>> {
        let declared =
            self.catalog.definition(name)?.map(|(_, table)| SparkSchema::of(&table)).transpose()?;
        if let Some(schema) =
            declared.filter(|schema| schema.columns.first().is_some_and(|first| !first.ty.is_empty()))
        {
            return Ok([schema.columns, schema.partition_columns].concat());
        }
        self.catalog.find(name, &Hints::default())?;
        let quoted =
            name.database.iter().chain([&name.table]).map(|part| format!("`{}`", part.replace('`', "``")));
        let query = mrjoin_syntax::parse_query(
            &format!("select * from {}", Vec::from_iter(quoted).join(".")),
            self.dialect.engine,
        )?;
        self.columns_of_query(&query.tree)
    }

    fn columns_of_query(&self, query: &mrjoin_syntax::ast::Query) -> Result<Vec<Column>> {
        let columns = self.bind(query, &Default::default())?.columns;
        Ok(columns
            .into_iter()
            .map(|own| Column { name: own.name, ty: own.ty.to_string(), comment: None })
            .collect())
    }

    pub(super) fn describe(&mut self, describe: &Describe) -> Result<()> {
        let (columns, table) = match describe {
            Describe::Query(query) => (self.columns_of_query(query)?, None),
            Describe::Table { name, .. } => {
                (self.columns_of(name)?, self.catalog.definition(name)?.map(|(_, table)| table))
            }
        };
        let row = |column: &Column| {
            vec![column.name.clone(), column.ty.clone(), column.comment.clone().unwrap_or_default()]
        };
        let fact = |name: &str, value: &str| vec![name.into(), value.into(), String::new()];
        let mut rows: Rows = columns.iter().map(row).collect();
        if let Some(table) = table.as_ref().filter(|table| !table.partition_columns.is_empty()) {
            rows.extend(
                [fact("# Partition Information", "")]
                    .into_iter()
                    .chain(table.partition_columns.iter().map(row)),
            );
        }
        if let (Some(table), Describe::Table { is_extended: true, .. }) = (&table, describe) {
            let kind = format!("{:?}", table.kind).to_uppercase();
            rows.extend([
                fact("# Detailed Table Information", ""),
                fact("Type", &kind),
                fact("Location", table.location()),
                fact("SerDe Library", &table.storage.serde),
            ]);
        }
        self.give_rows(&["col_name", "data_type", "comment"], rows)
    }
}

fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '\'' => format!("\\{c}"),
        _ if c.is_ascii_control() => format!("\\{:03o}", c as u8),
        _ => c.into(),
    };
    format!("'{}'", String::from_iter(text.chars().map(escape)))
}

/// The lines of a statement that makes the same table.
fn declaration(table: &Definition) -> Result<Vec<String>> {
    let (name, storage) = (format!("`{}`.`{}`", table.key.database, table.key.table), &table.storage);
    if table.kind == TableKind::View {
        return Ok(vec![format!(
            "CREATE VIEW {name} AS {}",
            table.expanded_text.as_deref().unwrap_or_default()
        )]);
    }
    let column = |own: &Column| {
        format!(
            "`{}` {}{}",
            own.name,
            own.ty,
            own.comment.as_ref().map_or(String::new(), |text| format!(" COMMENT {}", quoted(text)))
        )
    };
    let clause = |word: &str, properties: &Properties| {
        let is_derived = |name: &str| {
            Definition::is_statistic(name)
                || name.starts_with("spark.sql.")
                || ["EXTERNAL", "path", "transient_lastDdlTime"].contains(&name)
        };
        let pairs = list(
            properties
                .iter()
                .filter(|(name, _)| !is_derived(name))
                .map(|(name, value)| format!("{}={}", quoted(name), quoted(value))),
        );
        (!pairs.is_empty()).then(|| format!("{word} ({pairs})"))
    };
    let (SparkSchema { columns, partition_columns }, provider) = (SparkSchema::of(table)?, table.provider());
    let external = if table.kind == TableKind::External && provider.is_none() { "EXTERNAL " } else { "" };
    let mut lines = vec![format!("CREATE {external}TABLE {name} ({})", list(columns.iter().map(column)))];
    lines.extend(
        provider
            .iter()
            .flat_map(|source| {
                [Some(format!("USING {source}")), clause("OPTIONS", &storage.serde_properties)]
            })
            .flatten(),
    );
    lines.extend(
        (!partition_columns.is_empty())
            .then(|| format!("PARTITIONED BY ({})", list(partition_columns.iter().map(column)))),
    );
    lines.extend(
        storage
            .buckets
            .as_ref()
            .map(|own| format!("CLUSTERED BY ({}) INTO {} BUCKETS", list(&own.columns), own.count)),
    );
    if provider.is_none() {
        lines.push(format!("ROW FORMAT SERDE {}", quoted(&storage.serde)));
        lines.extend(clause("WITH SERDEPROPERTIES", &storage.serde_properties));
        lines.push(format!(
            "STORED AS INPUTFORMAT {} OUTPUTFORMAT {}",
            quoted(&storage.input_format),
            quoted(&storage.output_format)
        ));
    }
    lines.push(format!("LOCATION {}", quoted(table.location())));
    lines.extend(clause("TBLPROPERTIES", &table.properties));
    Ok(lines)
}
