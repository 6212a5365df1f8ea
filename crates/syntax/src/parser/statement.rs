//! The statements that read and write rows, and those that only look.

use mrjoin_core::error::{Result, error};

use super::Parser;
use super::query::with_tables;
use crate::ast::{
    Body, Describe, Expr, ExprKind, Insert, Load, PartitionSpec, Query, Relation, Select, SelectItem, Show,
    Statement, Storage, Target,
};
use crate::lexer::Kind;
use crate::{Place, nearest};

const FIRST_WORDS: [&str; 10] =
    ["select", "insert", "create", "drop", "alter", "with", "describe", "show", "explain", "truncate"];

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Result<Statement> {
        if self.sees("(") || self.sees("insert") || self.sees_query_at(0) {
            return self.query_or_insert();
        }
        let position = self.position();
        let first = self.name().map_err(|_| self.expected("a statement"))?.key;
        match first.as_str() {
            "explain" => {
                let analyses = self.accept_any(&["analyze", "extended", "formatted"]) == Some("analyze");
                self.refuse(&["explain"])?;
                Ok(Statement::Explain { statement: Box::new(self.statement()?), analyses })
            }
            "create" => self.create(),
            "drop" => self.drop(),
            "alter" => self.alter(),
            "msck" | "repair" => self.repair(),
            "truncate" => {
                self.accept("table");
                Ok(Statement::Truncate { name: self.table_name()?, partition: self.partition_spec()? })
            }
            "load" => self.load().map(Statement::Load),
            "use" => {
                let _ =
                    self.peek_at(1).kind != Kind::End && self.accept_any(&["database", "schema"]).is_some();
                self.name().map(Statement::Use)
            }
            "show" => self.show().map(Statement::Show),
            "describe" | "desc" => self.describe().map(Statement::Describe),
            "cache" | "uncache" | "refresh" | "analyze" | "clear" => self.hint(&first),
            _ => {
                let nearest =
                    nearest(&first, FIRST_WORDS).to_uppercase().replace("THE NEAREST IS", "the nearest is");
                let error = error!(
                    Usage,
                    "a statement that starts with {}{nearest} is not supported",
                    first.to_uppercase()
                );
                Err(error.place(position))
            }
        }
    }

    fn query_or_insert(&mut self) -> Result<Statement> {
        let start = self.next;
        let with = self.with()?;
        let from = self.after("from", Self::relations)?;
        if !self.sees("insert") {
            self.next = start;
            return Ok(Statement::Query(Box::new(self.query()?)));
        }
        let mut inserts = Vec::new();
        while self.sees("insert") && (inserts.is_empty() || from.is_some()) {
            let (target, overwrites) = self.insert_target()?;
            let query = match &from {
                None => self.query()?,
                Some(from) => {
                    let position = self.position();
                    let from = self.lateral_views(from.clone())?;
                    let select = self.select(Some(from))?;
                    self.ordered(Query::new(Body::Select(Box::new(select)), position))?
                }
            };
            inserts.push(Insert { target, overwrites, query: with_tables(with.clone(), query) });
        }
        Ok(Statement::Insert(inserts))
    }

    fn insert_target(&mut self) -> Result<(Target, bool)> {
        self.expect("insert")?;
        let overwrites = self.accept("overwrite");
        if !overwrites {
            self.expect("into")?;
        } else if let Some(phrase) = self.accept_any(&["local directory", "directory"]) {
            let path = if self.sees_string() { Some(self.path()?) } else { None };
            let mut storage = Storage::default();
            while self.storage_clause(&mut storage)? {}
            let path =
                path.or_else(|| storage.options.remove("path")).ok_or_else(|| self.expected("a path"))?;
            return Ok((Target::Directory { path, is_local: phrase != "directory", storage }, true));
        }
        self.accept("table");
        let name = self.table_name()?;
        let partition = self.partition_spec()?;
        let if_not_exists = self.accept("if not exists");
        let has_columns = self.sees("(") && !self.sees_query_in_brackets();
        let columns = if has_columns { self.list_in_brackets(Self::name)? } else { Vec::new() };
        let is_by_name = self.accept("by name");
        self.refuse(&["replace where"])?;
        Ok((Target::Table { name, partition, if_not_exists, columns, is_by_name }, overwrites))
    }

    /// Empty unless PARTITION comes next.
    pub(super) fn partition_spec(&mut self) -> Result<PartitionSpec> {
        let column = |parser: &mut Self| Ok((parser.name()?, parser.after("=", Self::partition_value)?));
        Ok(self.after("partition", |parser| parser.list_in_brackets(column))?.unwrap_or_default())
    }

    pub(super) fn partition_value(&mut self) -> Result<String> {
        if self.sees("date") || self.sees("timestamp") {
            self.next += 1;
        }
        let sign = if self.accept("-") { "-" } else { "" };
        let value = match &self.peek().kind {
            Kind::Text(_) => return self.string(),
            Kind::Number(digits, _) => format!("{sign}{digits}"),
            Kind::Word(word) if word == "null" => mrjoin_core::input::DEFAULT_PARTITION.into(),
            Kind::Word(word) if word == "true" || word == "false" => word.clone(),
            _ => return Err(self.unsupported("a partition value that is no literal")),
        };
        self.next += 1;
        Ok(value)
    }

    fn load(&mut self) -> Result<Load> {
        self.expect("data")?;
        let is_local = self.accept("local");
        self.expect("inpath")?;
        let path = self.path()?;
        let overwrites = self.accept("overwrite");
        self.expect("into table")?;
        let load =
            Load { path, is_local, overwrites, name: self.table_name()?, partition: self.partition_spec()? };
        self.refuse(&["inputformat"])?;
        Ok(load)
    }

    fn show(&mut self) -> Result<Show> {
        let kinds = [
            "databases",
            "schemas",
            "tables",
            "views",
            "partitions",
            "columns",
            "tblproperties",
            "create table",
            "functions",
        ];
        Ok(match self.accept_any(&kinds) {
            Some("databases" | "schemas") => Show::Databases { pattern: self.pattern()? },
            Some(kind @ ("tables" | "views")) => {
                let database =
                    if self.accept_any(&["in", "from"]).is_some() { Some(self.name()?) } else { None };
                Show::Tables { database, pattern: self.pattern()?, only_views: kind == "views" }
            }
            Some("partitions") => {
                Show::Partitions { name: self.table_name()?, partition: self.partition_spec()? }
            }
            Some("columns") => {
                self.accept_any(&["in", "from"]);
                Show::Columns(self.table_name()?)
            }
            Some("tblproperties") => {
                let name = self.table_name()?;
                let key = if self.sees("(") { Some(self.in_brackets(Self::string)?) } else { None };
                Show::Properties { name, key }
            }
            Some("create table") => {
                let name = self.table_name()?;
                self.accept("as serde");
                Show::CreateTable(name)
            }
            Some(_) => Show::Functions { pattern: self.pattern()? },
            None => return Err(self.unsupported(&format!("SHOW {}", self.peek().text.to_uppercase()))),
        })
    }

    fn pattern(&mut self) -> Result<Option<String>> {
        if self.accept("like") || self.sees_string() { self.string().map(Some) } else { Ok(None) }
    }

    fn describe(&mut self) -> Result<Describe> {
        let position = self.position();
        if self.accept("query") || self.sees("(") || self.sees_query_at(0) {
            return Ok(Describe::Query(Box::new(self.query()?)));
        }
        self.refuse(&["database", "schema", "function"])
            .map_err(|_| self.unsupported("DESCRIBE of what is no table"))?;
        self.accept("table");
        let is_extended = self.accept_any(&["extended", "formatted"]).is_some();
        let Some(path) = self.quoted_path()? else {
            return Ok(Describe::Table { name: self.table_name()?, is_extended });
        };
        let star = Expr { kind: ExprKind::Star { qualifier: Vec::new(), except: Vec::new() }, position };
        let select = Select {
            items: vec![SelectItem { expr: star, aliases: Vec::new() }],
            from: Some(Relation::Path { path, alias: None, position }),
            ..Select::default()
        };
        Ok(Describe::Query(Box::new(Query::new(Body::Select(Box::new(select)), position))))
    }

    fn hint(&mut self, first: &str) -> Result<Statement> {
        self.accept("lazy");
        self.accept("table");
        let may_be_missing = self.accept("if exists") || first == "clear" || self.sees_string();
        let name = if may_be_missing { None } else { Some(self.table_name()?) };
        if let Some(name) = name.as_ref().filter(|_| first == "cache") {
            self.after("options", Self::properties)?;
            // With a query, CACHE TABLE makes a temporary view.
            if self.peek().kind != Kind::End {
                self.accept("as");
                return self.view_body(super::definition::temporary_view(name.clone()));
            }
        }
        self.next = self.tokens.len() - 1;
        Ok(Statement::Hint(name))
    }
}
