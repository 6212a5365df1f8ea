//! A parser by recursive descent, with a file for each part of the grammar.

mod definition;
mod expression;
mod literal;
mod query;
mod relation;
mod statement;
mod types;
mod window;

use std::collections::BTreeSet;

use mrjoin_core::error::{Error, Result, error};
use mrjoin_values::{Engine, Field, Type};

use crate::ast::{Name, Query, Statement, TableName};
use crate::lexer::{self, Kind, Token};
use crate::{Parsed, Place, Position, split};

/// The most operators, joins and brackets that may lie above one value. Planning recurses as deep.
const DEEPEST: usize = 500;

/// The words that may follow an expression or a table, and so are no alias unless AS comes first.
const CLAUSE_WORDS: [&str; 34] = [
    "and",
    "anti",
    "cluster",
    "cross",
    "distribute",
    "else",
    "end",
    "except",
    "from",
    "full",
    "group",
    "having",
    "inner",
    "insert",
    "intersect",
    "join",
    "lateral",
    "left",
    "limit",
    "minus",
    "natural",
    "on",
    "or",
    "order",
    "right",
    "select",
    "semi",
    "sort",
    "then",
    "union",
    "using",
    "when",
    "where",
    "window",
];

pub fn parse_statement(text: &str, start: Position, engine: Engine) -> Result<Parsed<Statement>> {
    parse_all(text, start, engine, Parser::statement)
}

/// A query that is not a script's, such as a view's.
pub fn parse_query(text: &str, engine: Engine) -> Result<Parsed<Query>> {
    let (start, text) = split::statements(text)?.pop().unwrap_or_default();
    parse_all(&text, start, engine, Parser::query)
}

/// A column's type as the metastore has it.
pub fn parse_type(text: &str) -> Result<Type> {
    parse_all(text, Position::default(), Engine::Spark, Parser::data_type).map(|parsed| parsed.tree)
}

/// Such as `id int, name string`.
pub fn parse_columns(text: &str) -> Result<Vec<Field>> {
    parse_all(text, Position::default(), Engine::Spark, Parser::fields).map(|parsed| parsed.tree)
}

fn parse_all<'a, T>(
    text: &'a str,
    start: Position,
    engine: Engine,
    parse: impl FnOnce(&mut Parser<'a>) -> Result<T>,
) -> Result<Parsed<T>> {
    let mut parser = Parser {
        text,
        tokens: lexer::tokens(text, start, engine)?,
        next: 0,
        depth: 0,
        engine,
        functions: Vec::new(),
        wanted_values: BTreeSet::new(),
        paths: Vec::new(),
    };
    let tree = parse(&mut parser)?;
    if parser.peek().kind != Kind::End {
        return Err(parser.expected("the end of the statement"));
    }
    let Parser { functions, wanted_values, paths, .. } = parser;
    Ok(Parsed { tree, functions, wanted_values, paths })
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
    engine: Engine,
    functions: Vec<Name>,
    wanted_values: BTreeSet<String>,
    paths: Vec<String>,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &Token<'a> {
        self.peek_at(0)
    }

    fn peek_at(&self, ahead: usize) -> &Token<'a> {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    fn position(&self) -> Position {
        self.peek().position
    }

    fn advance(&mut self) -> Token<'a> {
        let token = self.peek().clone();
        self.next += 1;
        token
    }

    /// Whether these keywords and signs, with spaces between them, start so many tokens ahead.
    fn sees_at(&self, ahead: usize, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(index, wanted)| match &self.peek_at(ahead + index).kind {
            Kind::Word(word) => word == wanted,
            Kind::Symbol(symbol) => *symbol == wanted,
            _ => false,
        })
    }

    fn sees(&self, phrase: &str) -> bool {
        self.sees_at(0, phrase)
    }

    /// Takes the phrase, if it comes next.
    fn accept(&mut self, phrase: &str) -> bool {
        let is_next = self.sees(phrase);
        if is_next {
            self.next += phrase.split(' ').count();
        }
        is_next
    }

    /// Takes the first of the phrases that comes next.
    fn accept_any(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.accept(phrase))
    }

    fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.accept(phrase) { Ok(()) } else { Err(self.expected(&phrase.to_uppercase())) }
    }

    fn expected(&self, what: &str) -> Error {
        let error = match self.peek() {
            Token { kind: Kind::End, .. } => error!(Usage, "expected {what}, but the statement ends"),
            Token { text, .. } => error!(Usage, "expected {what}, and not {text:.40}"),
        };
        error.place(self.position())
    }

    fn unsupported(&self, what: &str) -> Error {
        error!(Usage, "{what} is not supported").place(self.position())
    }

    /// Refuses by name any of these phrases that comes next.
    fn refuse(&self, phrases: &[&str]) -> Result<()> {
        match phrases.iter().find(|phrase| self.sees(phrase)) {
            Some(phrase) => Err(self.unsupported(phrase.trim_end_matches(" (").to_uppercase().as_str())),
            None => Ok(()),
        }
    }

    /// What comes after the phrase, if the phrase comes next.
    fn after<T>(&mut self, phrase: &str, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if self.accept(phrase) { parse(self).map(Some) } else { Ok(None) }
    }

    /// One item or more, with commas between them.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.accept(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn in_brackets<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inner = parse(self)?;
        self.expect(")")?;
        Ok(inner)
    }

    fn list_in_brackets<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.in_brackets(|parser| parser.list(item))
    }

    /// Counts one more level above what is parsed next.
    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > DEEPEST {
            let error = error!(
                Usage,
                "the statement nests more than the limit of {DEEPEST} operators, joins and brackets"
            );
            return Err(error.place(self.position()));
        }
        Ok(())
    }

    /// Parses one level further down. The levels that `parse` adds end with it.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        self.descend()?;
        let inner = parse(self);
        self.depth = depth;
        inner
    }

    fn name(&mut self) -> Result<Name> {
        let Token { kind, text, position, .. } = self.peek();
        let name = match kind {
            Kind::Word(_) => Name::new(text, *position),
            Kind::Quoted(spelling) => Name { is_quoted: true, ..Name::new(spelling, *position) },
            _ => return Err(self.expected("a name")),
        };
        self.next += 1;
        Ok(name)
    }

    /// Whether a name comes next that does not start a clause.
    fn sees_alias(&self) -> bool {
        let starts_rare_clause = || match self.peek_at(1).kind {
            Kind::Number(..) => self.sees("offset"),
            Kind::Word(_) | Kind::Symbol("(") => {
                ["qualify", "pivot", "unpivot", "tablesample"].iter().any(|word| self.sees(word))
                    && !self.sees_at(1, "from")
            }
            _ => false,
        };
        match &self.peek().kind {
            Kind::Quoted(_) => true,
            Kind::Word(word) => !CLAUSE_WORDS.contains(&word.as_str()) && !starts_rare_clause(),
            _ => false,
        }
    }

    fn table_name(&mut self) -> Result<TableName> {
        let position = self.position();
        let mut parts = Vec::new();
        loop {
            // SHOW CREATE TABLE puts both parts in one pair of backticks.
            parts.extend(self.name()?.key.split('.').map(String::from));
            if !self.accept(".") {
                break;
            }
        }
        match &parts[..] {
            [table] => Ok(TableName { database: None, table: table.clone(), position }),
            [database, table] => {
                Ok(TableName { database: Some(database.clone()), table: table.clone(), position })
            }
            [catalog, database, table] if ["spark_catalog", "hive"].contains(&catalog.as_str()) => {
                Ok(TableName { database: Some(database.clone()), table: table.clone(), position })
            }
            _ => Err(error!(Usage, "the catalog {} is not supported", parts[0]).place(position)),
        }
    }

    /// Strings that follow each other are one.
    fn string(&mut self) -> Result<String> {
        let mut whole: Option<String> = None;
        while let Kind::Text(part) = &self.peek().kind {
            whole.get_or_insert_default().push_str(part);
            self.next += 1;
        }
        whole.ok_or_else(|| self.expected("a string"))
    }

    fn sees_string(&self) -> bool {
        matches!(self.peek().kind, Kind::Text(_))
    }

    fn path(&mut self) -> Result<String> {
        let path = self.string()?;
        self.paths.push(path.clone());
        Ok(path)
    }

    fn count(&mut self) -> Result<u32> {
        let count = self.peek().text.parse().map_err(|_| self.expected("a whole number"))?;
        self.next += 1;
        Ok(count)
    }
}
