//! CREATE TABLE, in the terms in which the metastore would keep it.

use std::collections::BTreeMap;

use ::serde::{Deserialize, Serialize};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::statement::unsupported;

/// The names of SerDe classes, without their packages and in lower case.
pub mod serde {
    pub const TEXT: &str = "lazysimpleserde";
    pub const CSV: &str = "opencsvserde";
    pub const MULTI_DELIMITED: &str = "multidelimitserde";
    pub const PARQUET: &str = "parquethiveserde";
    pub const ORC: &str = "orcserde";
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Declaration {
    pub columns: Vec<ColumnDef>,
    pub partition_columns: Vec<ColumnDef>,
    pub location: Option<String>,
    pub storage: Storage,
    pub properties: BTreeMap<String, String>,
    pub is_bucketed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColumnDef {
    pub name: String,
    pub data_type: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Storage {
    /// A class; empty for Hive's default.
    pub serde: String,
    pub input_format: String,
    pub properties: BTreeMap<String, String>,
}

/// Takes these words, if they come next. Not all of Hive's are sqlparser's keywords.
pub(super) fn accept(parser: &mut Parser, words: &str) -> bool {
    let is_at = |(index, wanted)| matches!(&parser.peek_nth_token_ref(index).token, Token::Word(word) if word.value == wanted && word.quote_style.is_none());
    let found = words.split(' ').enumerate().all(is_at);
    words.split(' ').filter(|_| found).for_each(|_| parser.advance_token());
    found
}

/// Items in brackets.
pub(super) fn list<T>(
    parser: &mut Parser,
    item: impl FnMut(&mut Parser) -> Result<T, ParserError>,
) -> Result<Vec<T>, ParserError> {
    parser.expect_token(&Token::LParen)?;
    let items = parser.parse_comma_separated(item)?;
    parser.expect_token(&Token::RParen).map(|_| items)
}

fn properties(parser: &mut Parser) -> Result<Vec<(String, String)>, ParserError> {
    list(parser, |parser| {
        Ok((
            parser.parse_literal_string()?,
            parser.expect_token(&Token::Eq).and_then(|_| parser.parse_literal_string())?,
        ))
    })
}

/// The tokens up to the next comma or closing bracket that is not nested.
fn item_tokens(parser: &mut Parser) -> Result<Vec<Token>, ParserError> {
    let (mut tokens, mut depth) = (Vec::new(), 0);
    loop {
        depth += match parser.peek_token_ref().token {
            Token::Comma | Token::RParen if depth <= 0 => return Ok(tokens),
            Token::EOF => return parser.expected(")", parser.peek_token()),
            Token::LParen | Token::Lt => 1,
            Token::RParen | Token::Gt => -1,
            Token::ShiftRight => -2,
            _ => 0,
        };
        tokens.push(parser.next_token().token);
    }
}

/// A type stays text, since one that mrjoin cannot read matters only if a query uses the column.
fn column(parser: &mut Parser) -> Result<ColumnDef, ParserError> {
    let name = parser.parse_identifier()?.value;
    let ends_type = |token: &Token| matches!(token, Token::Word(word) if ["comment", "not", "collate"].contains(&word.value.as_str()));
    let words: Vec<_> =
        item_tokens(parser)?.iter().take_while(|token| !ends_type(token)).map(Token::to_string).collect();
    Ok(ColumnDef { name, data_type: words.join(" ") })
}

impl Declaration {
    pub(super) fn parse(parser: &mut Parser) -> Result<Declaration, ParserError> {
        let mut table = Declaration::default();
        if parser.peek_token_ref().token == Token::LParen {
            table.columns = list(parser, column)?;
        }
        loop {
            if accept(parser, "comment") {
                parser.parse_literal_string()?;
            } else if accept(parser, "partitioned by") {
                table.partition_columns = list(parser, column)?;
                // Spark's form names columns of the list above.
                for partition in
                    table.partition_columns.iter_mut().filter(|column| column.data_type.is_empty())
                {
                    if let Some(listed) =
                        table.columns.iter().position(|column| column.name == partition.name)
                    {
                        *partition = table.columns.remove(listed);
                    }
                }
            } else if accept(parser, "clustered by") || accept(parser, "sorted by") {
                list(parser, item_tokens)?;
            } else if accept(parser, "into") {
                table.is_bucketed = parser.parse_literal_uint().is_ok() && accept(parser, "buckets");
            } else if accept(parser, "location") {
                table.location = Some(parser.parse_literal_string()?);
            } else if accept(parser, "tblproperties") {
                table.properties.extend(properties(parser)?);
            } else if let Some(what) =
                ["as", "like", "skewed by", "stored by"].into_iter().find(|words| accept(parser, words))
            {
                return unsupported(parser, &format!("CREATE TABLE with {}", what.to_uppercase()));
            } else if !table.storage.parse_clause(parser)? {
                return Ok(table);
            }
        }
    }
}

impl Storage {
    /// The SerDe's class without its package, in lower case.
    pub fn serde_name(&self) -> String {
        self.serde.rsplit('.').next().unwrap_or_default().to_lowercase()
    }

    /// Whether a file that was written for `other` means the same here.
    pub fn reads_as(&self, other: &Storage) -> bool {
        let is_columnar = [serde::PARQUET, serde::ORC].contains(&self.serde_name().as_str());
        self.serde == other.serde && (is_columnar || self.properties == other.properties)
    }

    /// Returns whether there was one.
    pub(super) fn parse_clause(&mut self, parser: &mut Parser) -> Result<bool, ParserError> {
        const DELIMITED: [(&str, &str); 6] = [
            ("fields terminated by", "field.delim"),
            ("escaped by", "escape.delim"),
            ("collection items terminated by", "collection.delim"),
            ("map keys terminated by", "mapkey.delim"),
            ("lines terminated by", "line.delim"),
            ("null defined as", "serialization.null.format"),
        ];
        if let Some((_, property)) = DELIMITED.into_iter().find(|(words, _)| accept(parser, words)) {
            self.properties.insert(property.into(), parser.parse_literal_string()?);
        } else if accept(parser, "row format serde") {
            self.serde = parser.parse_literal_string()?;
        } else if accept(parser, "with serdeproperties") {
            self.properties.extend(properties(parser)?);
        } else if accept(parser, "stored as inputformat") {
            self.input_format = parser.parse_literal_string()?;
        } else if accept(parser, "outputformat") {
            parser.parse_literal_string()?;
        } else if accept(parser, "stored as") || accept(parser, "using") {
            match parser.parse_identifier()?.value.as_str() {
                "textfile" => {}
                "parquet" => self.serde = serde::PARQUET.into(),
                "orc" => self.serde = serde::ORC.into(),
                other => return unsupported(parser, &format!("the format {other}")),
            }
        } else {
            return Ok(accept(parser, "row format delimited"));
        }
        Ok(true)
    }
}
