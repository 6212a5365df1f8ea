//! One statement. Queries are sqlparser's; around them are Hive's forms, which it knows only in part.

use std::collections::HashMap;
use std::fmt;

use datafusion::sql::sqlparser::ast::{self, Expr, Value};
use datafusion::sql::sqlparser::keywords::Keyword::*;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Span, Token};
use mrjoin_core::error::Result;

use super::declaration::{Declaration, Storage, accept, list};
use super::dialect::{expect_end, mistake, parser};
use super::expressions;

pub struct Statement {
    pub(crate) action: Action,
    pub(crate) span: Span,
    /// How the names after AS were spelt, by their lower case.
    pub(crate) aliases: HashMap<String, String>,
}

pub enum Action {
    /// What changes nothing here, such as MSCK REPAIR for partitions that are listed anyway.
    Nothing,
    SetZone(String),
    Use(String),
    Declare {
        name: TableName,
        table: Box<Declaration>,
        if_not_exists: bool,
    },
    DeclareView {
        name: TableName,
        columns: Vec<String>,
        query: Box<ast::Query>,
    },
    Forget(TableName),
    Query {
        query: Box<ast::Query>,
        target: Option<Target>,
        explains: bool,
    },
}

pub enum Target {
    Directory {
        path: String,
        storage: Storage,
    },
    /// Each partition column with its value, or none if the rows give it.
    Table {
        name: TableName,
        partition: Vec<(String, Option<String>)>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableName {
    pub database: Option<String>,
    pub table: String,
}

impl TableName {
    pub fn of(name: &ast::ObjectName) -> TableName {
        let mut parts = name.0.iter().rev().filter_map(|part| part.as_ident()).map(|part| part.value.clone());
        let (table, database) = (parts.next().unwrap_or_default(), parts.next());
        // SHOW CREATE TABLE puts both parts in one pair of backticks.
        match table.split_once('.').filter(|_| database.is_none()) {
            Some((database, table)) => TableName { database: Some(database.into()), table: table.into() },
            None => TableName { database, table },
        }
    }

    fn parse(parser: &mut Parser) -> Result<TableName, ParserError> {
        parser.parse_object_name(false).map(|name| TableName::of(&name))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.database
            .iter()
            .try_for_each(|database| write!(f, "{database}."))
            .and_then(|()| f.write_str(&self.table))
    }
}

impl Statement {
    pub(super) fn parse(text: &str, start: Location) -> Result<Statement> {
        let mut aliases = HashMap::new();
        let mut parser = parser(text, start, &mut aliases)?;
        let mut action =
            action(&mut parser).and_then(|action| expect_end(&parser).map(|()| action)).map_err(mistake)?;
        if let Action::Query { query, .. } | Action::DeclareView { query, .. } = &mut action {
            expressions::rewrite(query)?;
        }
        Ok(Statement { action, span: start.span_to(start), aliases })
    }

    pub(super) fn paths(&self) -> Vec<String> {
        let (query, own) = match &self.action {
            Action::Declare { table, .. } => (None, table.location.clone()),
            Action::Query { query, target: Some(Target::Directory { path, .. }), .. } => {
                (Some(query), Some(path.clone()))
            }
            Action::Query { query, .. } | Action::DeclareView { query, .. } => (Some(query), None),
            _ => (None, None),
        };
        let mut paths = Vec::from_iter(own);
        let _ = ast::visit_relations(&query.cloned(), |name| {
            paths.extend(path_of(name).map(String::from));
            std::ops::ControlFlow::<()>::Continue(())
        });
        paths
    }
}

/// A name in quotes is a path.
pub fn path_of(name: &ast::ObjectName) -> Option<&str> {
    name.0[0].as_ident().filter(|name| name.quote_style == Some('\'')).map(|path| path.value.as_str())
}

pub(super) fn unsupported<T>(parser: &Parser, what: &str) -> Result<T, ParserError> {
    Err(ParserError::ParserError(format!("{what} is not supported{}", parser.get_current_token().span.start)))
}

fn action(parser: &mut Parser) -> Result<Action, ParserError> {
    if parser.parse_keyword(USE) {
        Ok(Action::Use(parser.parse_identifier()?.value))
    } else if parser.parse_keyword(CREATE) {
        create(parser)
    } else if parser.parse_keywords(&[DROP, TABLE]) || parser.parse_keywords(&[DROP, VIEW]) {
        let _ = parser.parse_keywords(&[IF, EXISTS]);
        TableName::parse(parser).map(Action::Forget)
    } else if parser.parse_keywords(&[ANALYZE, TABLE]) {
        while parser.next_token().token != Token::EOF {}
        Ok(Action::Nothing)
    } else if parser.parse_keywords(&[MSCK, REPAIR, TABLE]) {
        TableName::parse(parser).map(|_| Action::Nothing)
    } else {
        let explains = parser.parse_keyword(EXPLAIN);
        query(parser).map(|(query, target)| Action::Query { query, target, explains })
    }
}

fn create(parser: &mut Parser) -> Result<Action, ParserError> {
    let _ = (
        parser.parse_keywords(&[OR, REPLACE]),
        parser.parse_keyword(TEMPORARY),
        parser.parse_keyword(EXTERNAL),
    );
    let kind = parser.expect_one_of_keywords(&[TABLE, VIEW, DATABASE, SCHEMA])?;
    let (if_not_exists, name) = (parser.parse_keywords(&[IF, NOT, EXISTS]), TableName::parse(parser)?);
    match kind {
        TABLE => Ok(Action::Declare { name, table: Box::new(Declaration::parse(parser)?), if_not_exists }),
        VIEW => {
            let has_columns = parser.peek_token_ref().token == Token::LParen;
            let columns = if has_columns {
                list(parser, |parser| Ok(parser.parse_identifier()?.value))?
            } else {
                Vec::new()
            };
            parser.expect_keyword(AS)?;
            Ok(Action::DeclareView { name, columns, query: parser.parse_query()? })
        }
        _ => Ok(Action::Nothing),
    }
}

/// A query, with any INSERT before it or after its WITH.
fn query(parser: &mut Parser) -> Result<(Box<ast::Query>, Option<Target>), ParserError> {
    let with_token = parser.peek_token().into();
    let ctes = if parser.parse_keyword(WITH) {
        parser.parse_comma_separated(Parser::parse_cte)?
    } else {
        Vec::new()
    };
    let target = if parser.parse_keyword(INSERT) { Some(target(parser)?) } else { None };
    match parser.peek_token().token {
        Token::Word(word) if !matches!(word.keyword, SELECT | WITH | VALUES) => {
            let _ = parser.next_token();
            let what = word.value.to_uppercase();
            unsupported(
                parser,
                &format!("a statement that starts with {what}{}", crate::failure::nearest(&what, ["SELECT"])),
            )
        }
        _ => {
            let mut query = parser.parse_query()?;
            if !ctes.is_empty() {
                let with = query.with.get_or_insert(ast::With {
                    with_token,
                    recursive: false,
                    cte_tables: Vec::new(),
                });
                with.cte_tables.splice(..0, ctes);
            }
            Ok((query, target))
        }
    }
}

fn target(parser: &mut Parser) -> Result<Target, ParserError> {
    if !parser.parse_keyword(OVERWRITE) {
        return unsupported(parser, "INSERT without OVERWRITE, which a rerun would repeat,");
    }
    // A path without a scheme is local anyway.
    let _ = parser.parse_keyword(LOCAL);
    if parser.parse_keyword(DIRECTORY) {
        let (path, mut storage) = (parser.parse_literal_string()?, Storage::default());
        while storage.parse_clause(parser)? {}
        return Ok(Target::Directory { path, storage });
    }
    let _ = parser.parse_keyword(TABLE);
    let column = |parser: &mut Parser| {
        let name = parser.parse_identifier()?.value;
        let value = match parser.consume_token(&Token::Eq).then(|| parser.parse_expr()).transpose()? {
            None => None,
            Some(Expr::Value(value) | Expr::TypedString(ast::TypedString { value, .. }))
                if value.value != Value::Null =>
            {
                Some(value.clone().into_string().unwrap_or_else(|| value.to_string()))
            }
            Some(negative @ Expr::UnaryOp { .. }) => Some(negative.to_string()),
            Some(_) => return unsupported(parser, "a partition value that is no literal"),
        };
        Ok((name, value))
    };
    let name = TableName::parse(parser)?;
    Ok(Target::Table {
        name,
        partition: if accept(parser, "partition") { list(parser, column)? } else { Vec::new() },
    })
}
