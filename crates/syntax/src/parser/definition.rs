//! CREATE, DROP and ALTER.

use mrjoin_core::error::Result;

use super::Parser;
use crate::ast::{
    Body, Buckets, Change, ColumnDef, CreateDatabase, CreateTable, CreateView, PartitionTest, Properties,
    Query, Statement, Storage, TableName,
};
use crate::lexer::Kind;

/// The clauses of ROW FORMAT DELIMITED, each with the property that the metastore keeps it in.
const DELIMITED: [(&str, &str); 6] = [
    ("fields terminated by", "field.delim"),
    ("escaped by", "escape.delim"),
    ("collection items terminated by", "collection.delim"),
    ("map keys terminated by", "mapkey.delim"),
    ("lines terminated by", "line.delim"),
    ("null defined as", "serialization.null.format"),
];

const COMPARISONS: [&str; 8] = ["=", "==", "<>", "!=", "<=", ">=", "<", ">"];

/// A view whose query is yet to be parsed.
pub(super) fn temporary_view(name: TableName) -> CreateView {
    CreateView {
        is_temporary: true,
        if_not_exists: false,
        replaces: false,
        columns: Vec::new(),
        comment: None,
        properties: Properties::new(),
        query: Query::new(Body::Values(Vec::new()), name.position),
        text: String::new(),
        name,
    }
}

impl Parser<'_> {
    pub(super) fn create(&mut self) -> Result<Statement> {
        let replaces = self.accept("or replace");
        let is_temporary = self.accept_any(&["temporary", "temp"]).is_some();
        let is_external = self.accept("external");
        if self.sees("function") {
            return Err(self.unsupported("CREATE FUNCTION, which needs Java,"));
        }
        let Some(kind) = self.accept_any(&["table", "view", "database", "schema"]) else {
            return Err(self.unsupported(&format!("CREATE {}", self.peek().text.to_uppercase())));
        };
        let if_not_exists = self.accept("if not exists");
        if kind == "database" || kind == "schema" {
            return self.create_database(if_not_exists);
        } else if kind == "table" && replaces {
            return Err(self.unsupported("CREATE OR REPLACE TABLE"));
        }
        let name = self.table_name()?;
        let has_columns = self.sees("(") && !self.sees_query_in_brackets();
        let columns = if has_columns { self.columns()? } else { Vec::new() };
        if kind == "view" && !self.sees("using") {
            return self.create_view(CreateView {
                is_temporary,
                if_not_exists,
                replaces,
                columns,
                ..temporary_view(name)
            });
        }
        let mut table = CreateTable {
            name,
            is_temporary,
            is_external: is_external || kind == "view",
            if_not_exists,
            replaces,
            columns,
            partition_by: Vec::new(),
            buckets: None,
            storage: Storage::default(),
            location: None,
            comment: None,
            properties: Properties::new(),
            like: None,
            query: None,
        };
        while self.table_clause(&mut table)? {}
        if let Some(path) = table.storage.options.remove("path") {
            self.paths.push(path.clone());
            table.location = Some(path);
        }
        Ok(Statement::CreateTable(Box::new(table)))
    }

    fn create_database(&mut self, if_not_exists: bool) -> Result<Statement> {
        let name = self.name()?;
        let comment = self.after("comment", Self::string)?;
        let location = self.after("location", Self::path)?;
        let has_properties = self.accept_any(&["with dbproperties", "with properties"]).is_some();
        let properties = if has_properties { self.properties()? } else { Properties::new() };
        Ok(Statement::CreateDatabase(CreateDatabase { name, if_not_exists, comment, location, properties }))
    }

    fn create_view(&mut self, mut view: CreateView) -> Result<Statement> {
        view.comment = self.after("comment", Self::string)?;
        self.refuse(&["partitioned on", "with schema"])?;
        view.properties = self.after("tblproperties", Self::properties)?.unwrap_or_default();
        self.expect("as")?;
        self.view_body(view)
    }

    pub(super) fn view_body(&mut self, view: CreateView) -> Result<Statement> {
        let text = self.text[self.peek().offset..].trim().to_owned();
        Ok(Statement::CreateView(Box::new(CreateView { query: self.query()?, text, ..view })))
    }

    /// Returns whether there was one.
    fn table_clause(&mut self, table: &mut CreateTable) -> Result<bool> {
        self.refuse(&["skewed by", "stored by", "cluster by"])?;
        if self.accept("comment") {
            table.comment = Some(self.string()?);
        } else if self.accept("partitioned by") {
            table.partition_by = self.columns()?;
        } else if self.accept("clustered by") {
            table.buckets = Some(self.buckets()?);
        } else if self.accept("location") {
            table.location = Some(self.path()?);
        } else if self.accept("tblproperties") {
            table.properties.extend(self.properties()?);
        } else if self.accept("like") {
            table.like = Some(self.table_name()?);
        } else if self.accept("as") || self.sees("select") || self.sees("with") || self.sees("(") {
            if self.sees("with serdeproperties") {
                return self.storage_clause(&mut table.storage);
            }
            table.query = Some(self.query()?);
            return Ok(false);
        } else {
            return self.storage_clause(&mut table.storage);
        }
        Ok(true)
    }

    fn columns(&mut self) -> Result<Vec<ColumnDef>> {
        let column = |parser: &mut Self| {
            // Hive does not enforce the keys of a table.
            if ["primary key", "foreign key", "unique ("].iter().any(|start| parser.sees(start))
                || (parser.sees("constraint") && !parser.sees_at(2, "check"))
            {
                parser.skip_item();
                return Ok(None);
            }
            parser.column().map(Some)
        };
        Ok(self.list_in_brackets(column)?.into_iter().flatten().collect())
    }

    fn column(&mut self) -> Result<ColumnDef> {
        if self.sees_at(1, "(") {
            return Err(self.unsupported(&format!("partitioning by {}(…)", self.peek().text)));
        }
        let name = self.name()?;
        let start = self.next;
        let has_type = !self.sees(",") && !self.sees(")") && !self.sees("comment");
        let ty = match has_type.then(|| self.data_type()) {
            None => String::new(),
            Some(Ok(ty)) => ty.to_string(),
            Some(Err(_)) if self.tokens[start].text.eq_ignore_ascii_case("uniontype") => {
                self.next = start;
                self.skip_item();
                self.tokens[start..self.next].iter().map(|token| token.text.to_lowercase()).collect()
            }
            Some(Err(error)) => return Err(error),
        };
        while self
            .accept_any(&["not null", "null", "primary key", "disable", "novalidate", "rely", "norely"])
            .is_some()
        {}
        self.refuse(&["default", "collate", "generated", "check", "enable"])?;
        Ok(ColumnDef { name, ty, comment: self.after("comment", Self::string)? })
    }

    /// Passes all up to the next comma or closing bracket that is not nested.
    fn skip_item(&mut self) {
        let mut depth = 0;
        loop {
            match self.peek().kind {
                Kind::End => return,
                Kind::Symbol("," | ")") if depth <= 0 => return,
                Kind::Symbol("(" | "<") => depth += 1,
                Kind::Symbol(")" | ">") => depth -= 1,
                _ => {}
            }
            self.next += 1;
        }
    }

    fn buckets(&mut self) -> Result<Buckets> {
        let columns = self.list_in_brackets(|parser| Ok(parser.name()?.key))?;
        let key =
            |parser: &mut Self| Ok((parser.name()?.key, parser.accept_any(&["asc", "desc"]) != Some("desc")));
        let sorted_by = self.after("sorted by", |parser| parser.list_in_brackets(key))?.unwrap_or_default();
        self.expect("into")?;
        let count = self.count()?;
        self.expect("buckets")?;
        Ok(Buckets { columns, sorted_by, count })
    }

    /// Returns whether there was one.
    pub(super) fn storage_clause(&mut self, storage: &mut Storage) -> Result<bool> {
        if let Some((_, property)) = DELIMITED.into_iter().find(|(phrase, _)| self.accept(phrase)) {
            storage.serde_properties.insert(property.into(), self.string()?);
        } else if self.accept("row format serde") {
            storage.serde = Some(self.string()?);
        } else if self.accept("with serdeproperties") {
            storage.serde_properties.extend(self.properties()?);
        } else if self.accept("stored as inputformat") {
            storage.input_format = Some(self.string()?);
            self.expect("outputformat")?;
            storage.output_format = Some(self.string()?);
        } else if self.accept("stored as") {
            storage.stored_as = Some(self.name()?.key);
        } else if self.accept("using") {
            storage.using = Some(self.dotted_name()?.to_lowercase());
        } else if self.accept("options") {
            storage
                .options
                .extend(self.properties()?.into_iter().map(|(name, value)| (name.to_lowercase(), value)));
        } else {
            return Ok(self.accept("row format delimited"));
        }
        Ok(true)
    }

    fn dotted_name(&mut self) -> Result<String> {
        if self.sees_string() {
            let Kind::Text(name) = self.advance().kind else { unreachable!("it was just seen") };
            return Ok(name);
        }
        let mut name = self.name()?.spelling;
        while self.accept(".") {
            name = format!("{name}.{}", self.name()?.spelling);
        }
        Ok(name)
    }

    /// Spark lets the quotes and the equals sign be left out.
    pub(super) fn properties(&mut self) -> Result<Properties> {
        let property = |parser: &mut Self| {
            let name = parser.dotted_name()?;
            parser.accept("=");
            match parser.peek().kind {
                Kind::Number(..) | Kind::Word(_) => Ok((name, parser.advance().text.to_owned())),
                _ => Ok((name, parser.string()?)),
            }
        };
        Ok(self.list_in_brackets(property)?.into_iter().collect())
    }

    pub(super) fn drop(&mut self) -> Result<Statement> {
        // No function can have been made, so there is none to drop.
        if self.accept("temporary function if exists") {
            return self.table_name().map(|_| Statement::Hint(None));
        }
        let Some(kind) = self.accept_any(&["table", "view", "database", "schema"]) else {
            return Err(self.unsupported(&format!("DROP {}", self.peek().text.to_uppercase())));
        };
        let if_exists = self.accept("if exists");
        if kind == "database" || kind == "schema" {
            let name = self.name()?;
            let cascades = self.accept_any(&["cascade", "restrict"]) == Some("cascade");
            return Ok(Statement::DropDatabase { name, if_exists, cascades });
        }
        let name = self.table_name()?;
        Ok(Statement::DropTable { name, is_view: kind == "view", if_exists, purges: self.accept("purge") })
    }

    pub(super) fn repair(&mut self) -> Result<Statement> {
        self.accept("repair");
        self.expect("table")?;
        let name = self.table_name()?;
        let kind =
            self.accept_any(&["add partitions", "drop partitions", "sync partitions"]).unwrap_or("add");
        let change = Change::Repair { adds: !kind.starts_with("drop"), drops: !kind.starts_with("add") };
        Ok(Statement::Alter { name, change })
    }

    pub(super) fn alter(&mut self) -> Result<Statement> {
        let Some(kind) = self.accept_any(&["table", "view"]) else {
            return Err(self.unsupported(&format!("ALTER {}", self.peek().text.to_uppercase())));
        };
        let name = self.table_name()?;
        if kind == "view" && self.accept("as") {
            return self.view_body(CreateView {
                is_temporary: false,
                replaces: true,
                ..temporary_view(name)
            });
        }
        let partition = self.partition_spec()?;
        let word = self.peek().text.to_uppercase();
        let change = if self.accept("set location") {
            Change::SetLocation { partition, location: self.path()? }
        } else if self.accept("concatenate") {
            return Ok(Statement::Hint(Some(name)));
        } else if let Some(change) = self.change().transpose().filter(|_| partition.is_empty()) {
            change?
        } else {
            let of_what = if partition.is_empty() { "" } else { " of a partition" };
            return Err(self.unsupported(&format!("ALTER TABLE with {word}{of_what}")));
        };
        Ok(Statement::Alter { name, change })
    }

    fn change(&mut self) -> Result<Option<Change>> {
        Ok(Some(if self.accept("rename to") {
            Change::Rename(self.table_name()?)
        } else if self.accept_any(&["add columns", "add column"]).is_some() {
            let columns = if self.sees("(") { self.columns()? } else { self.list(Self::column)? };
            Change::AddColumns {
                columns,
                cascades: self.accept_any(&["cascade", "restrict"]) == Some("cascade"),
            }
        } else if self.sees("add partition") || self.sees("add if") {
            self.add_partitions()?
        } else if self.sees("drop partition") || self.sees("drop if") {
            self.drop_partitions()?
        } else if self.accept("recover partitions") {
            Change::Repair { adds: true, drops: false }
        } else if self.accept("set tblproperties") {
            Change::SetProperties(self.properties()?)
        } else if self.accept("unset tblproperties") {
            self.accept("if exists");
            Change::UnsetProperties(self.list_in_brackets(Self::dotted_name)?)
        } else if self.accept("set serdeproperties") {
            Change::SetSerdeProperties(self.properties()?)
        } else {
            return Ok(None);
        }))
    }

    fn add_partitions(&mut self) -> Result<Change> {
        self.expect("add")?;
        let if_not_exists = self.accept("if not exists");
        let mut partitions = Vec::new();
        while self.sees("partition") {
            partitions.push((self.partition_spec()?, self.after("location", Self::path)?));
        }
        Ok(Change::AddPartitions { partitions, if_not_exists })
    }

    fn drop_partitions(&mut self) -> Result<Change> {
        self.expect("drop")?;
        let if_exists = self.accept("if exists");
        let test = |parser: &mut Self| {
            let column = parser.name()?;
            let comparison =
                match parser.accept_any(&COMPARISONS).ok_or_else(|| parser.expected("a comparison"))? {
                    "==" => "=",
                    "!=" => "<>",
                    other => other,
                };
            Ok(PartitionTest { column, comparison, value: parser.partition_value()? })
        };
        let alternatives = self.list(|parser| {
            parser.expect("partition")?;
            parser.list_in_brackets(test)
        })?;
        Ok(Change::DropPartitions { alternatives, if_exists, purges: self.accept("purge") })
    }
}
