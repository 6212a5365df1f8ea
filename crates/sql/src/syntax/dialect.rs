//! The words of the SQL that Hive and Spark share.

use std::any::TypeId;
use std::collections::HashMap;

use datafusion::sql::sqlparser::ast::{self, BinaryOperator, Expr};
use datafusion::sql::sqlparser::dialect::{Dialect, Precedence, SparkSqlDialect};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};
use mrjoin_core::error::{Error, Result, error};

use crate::failure::at;

/// The most operators, joins and brackets that may lie above one value. Planning recurses as deep.
const DEEPEST: usize = 500;

#[derive(Debug)]
struct Shared;

macro_rules! supports {
    ($($feature:ident)+) => {$(
        fn $feature(&self) -> bool {
            true
        }
    )+};
}

impl Dialect for Shared {
    fn dialect(&self) -> TypeId {
        TypeId::of::<SparkSqlDialect>()
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '`'
    }

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    supports! {
        require_interval_qualifier supports_bang_not_operator supports_filter_during_aggregation supports_group_by_expr
        supports_group_by_with_modifier supports_long_type_as_bigint supports_nested_comments supports_numeric_prefix
        supports_select_wildcard_except supports_string_literal_backslash_escape supports_values_as_table_factor
        supports_limit_comma supports_string_literal_concatenation supports_window_function_null_treatment_arg
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        (parser.peek_token_ref().token == Token::StringConcat)
            .then(|| Ok(self.prec_value(Precedence::PlusMinus)))
    }

    /// The library would take all that follows `div` or IS DISTINCT FROM as its operand.
    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        for (words, test) in [
            (&[Keyword::IS, Keyword::DISTINCT, Keyword::FROM][..], Expr::IsDistinctFrom as fn(_, _) -> _),
            (&[Keyword::IS, Keyword::NOT, Keyword::DISTINCT, Keyword::FROM], Expr::IsNotDistinctFrom),
        ] {
            if parser.parse_keywords(words) {
                return Some(
                    parser
                        .parse_subexpr(precedence)
                        .map(|right| test(Box::new(left.clone()), Box::new(right))),
                );
            }
        }
        let quotient = |right| Expr::BinaryOp {
            left: Box::new(left.clone()),
            op: BinaryOperator::MyIntegerDivide,
            right: Box::new(right),
        };
        parser.parse_keyword(Keyword::DIV).then(|| parser.parse_subexpr(precedence).map(quotient))
    }
}

/// A parser of `text`, which starts at `start` in its script. Names are in lower case, and `aliases` gets how
/// those after AS were spelt.
pub fn parser(text: &str, start: Location, aliases: &mut HashMap<String, String>) -> Result<Parser<'static>> {
    let shift = |place: Location| {
        Location::new(
            place.line + start.line - 1,
            place.column + if place.line == 1 { start.column - 1 } else { 0 },
        )
    };
    let mut tokens =
        Tokenizer::new(&Shared, text).with_unescape(false).tokenize_with_location().map_err(|cause| {
            at(error!(Usage, "{}", cause.message.to_lowercase()), shift(cause.location).span_to(start))
        })?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let mut follows_as = false;
    for TokenWithSpan { token, span } in &mut tokens {
        (span.start, span.end) = (shift(span.start), shift(span.end));
        match token {
            Token::SingleQuotedString(text) => *text = unescape(text, '\''),
            Token::DoubleQuotedString(text) => *token = Token::SingleQuotedString(unescape(text, '"')),
            Token::Word(word) => {
                let spelling = word.value.replace("``", "`");
                word.value = spelling.to_lowercase();
                aliases.extend(follows_as.then(|| (word.value.clone(), spelling)));
            }
            _ => {}
        }
        follows_as = matches!(token, Token::Word(word) if word.keyword == Keyword::AS);
    }
    check_depth(&tokens)?;
    Ok(Parser::new(&Shared).with_recursion_limit(4 * DEEPEST).with_tokens_with_locations(tokens))
}

fn check_depth(tokens: &[TokenWithSpan]) -> Result<()> {
    use Keyword::{AND, CASE, DIV, EXCEPT, IN, INTERSECT, IS, JOIN, LIKE, NOT, OR, UNION};
    // For each open bracket: its set operations, and the operators since its last comma.
    let mut levels = vec![(0usize, 0usize)];
    for TokenWithSpan { token, span } in tokens {
        let is_nested = levels.len() > 1;
        let (sets, operators) = levels.last_mut().expect("the outermost level stays");
        match token {
            Token::LParen | Token::LBracket => levels.push((1, 0)),
            Token::RParen | Token::RBracket if is_nested => drop(levels.pop()),
            Token::Comma => *operators = 0,
            Token::Word(word) if matches!(word.keyword, UNION | EXCEPT | INTERSECT | JOIN) => {
                (*sets, *operators) = (*sets + 1, 0)
            }
            Token::Word(word) if matches!(word.keyword, Keyword::WHEN) => {
                *operators = operators.saturating_sub(4)
            }
            Token::Word(word) => {
                *operators +=
                    usize::from(matches!(word.keyword, AND | OR | NOT | DIV | IS | IN | LIKE | CASE))
            }
            Token::Number(..)
            | Token::SingleQuotedString(_)
            | Token::Period
            | Token::Eq
            | Token::RParen
            | Token::RBracket => {}
            _ => *operators += 1,
        }
        if levels.iter().map(|(sets, operators)| sets + operators).sum::<usize>() > DEEPEST {
            return Err(at(
                error!(
                    Usage,
                    "the statement nests more than the limit of {DEEPEST} operators, joins and brackets"
                ),
                *span,
            ));
        }
    }
    Ok(())
}

fn surrogate_pair(text: &str) -> Option<char> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    char::decode_utf16([unit(0)?, unit(6)?]).next()?.ok().filter(|c| c.len_utf16() == 2)
}

/// Hive's escapes. `\%` and `\_` stay as they are, for LIKE.
fn unescape(raw: &str, quote: char) -> String {
    let (mut text, mut rest) = (String::new(), raw);
    while let Some(c) = rest.chars().next() {
        let code = |digits: std::ops::Range<usize>, radix| {
            char::from_u32(u32::from_str_radix(rest.get(digits)?, radix).ok()?)
        };
        let (meant, length) = match (c, rest[c.len_utf8()..].chars().next()) {
            ('\\', Some('U')) if code(2..10, 16).is_some() => (code(2..10, 16), 10),
            ('\\', Some('u')) if surrogate_pair(rest).is_some() => (surrogate_pair(rest), 12),
            ('\\', Some('u')) if code(2..6, 16).is_some() => (code(2..6, 16), 6),
            ('\\', Some('0' | '1')) if code(1..4, 8).is_some() => (code(1..4, 8), 4),
            ('\\', Some('%' | '_')) => (Some('\\'), 1),
            ('\\', Some(next)) => (
                Some("0bnrtZ".find(next).map_or(next, |index| char::from(b"\0\x08\n\r\t\x1a"[index]))),
                1 + next.len_utf8(),
            ),
            (_, Some(next)) if c == quote && next == quote => (Some(c), 2),
            _ => (Some(c), c.len_utf8()),
        };
        text.extend(meant);
        rest = &rest[length..];
    }
    text
}

pub fn mistake(cause: ParserError) -> Error {
    let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = cause else {
        return error!(
            Usage,
            "the statement nests more than the limit of {DEEPEST} operators, joins and brackets"
        );
    };
    let text = text
        .replacen("Expected: ", "expected ", 1)
        .replacen(", found: EOF", ", but the statement ends", 1)
        .replacen(", found: ", ", and not ", 1);
    match text.rsplit_once(" at Line: ") {
        Some((what, place)) => error!(Usage, "line {}: {what}", place.replace("Column:", "column")),
        None => error!(Usage, "{text}"),
    }
}

pub fn expect_end(parser: &Parser) -> Result<(), ParserError> {
    match parser.peek_token() {
        TokenWithSpan { token: Token::EOF, .. } => Ok(()),
        other => parser.expected("the end of the statement", other),
    }
}

/// A query that is not a script's, such as a view's.
pub fn parse_query(text: &str) -> Result<Box<ast::Query>> {
    let mut parser = parser(text, Location::new(1, 1), &mut HashMap::new())?;
    let mut query =
        parser.parse_query().and_then(|query| expect_end(&parser).map(|()| query)).map_err(mistake)?;
    super::expressions::rewrite(&mut query).map(|()| query)
}

/// `SELECT` of a row of VALUES, with the names that Spark gives its columns.
pub fn select_of(row: &[Expr]) -> ast::SetExpr {
    let mut body = *parse_query("select 1").expect("it is a query").body;
    let item = |(index, expr): (usize, &Expr)| ast::SelectItem::ExprWithAlias {
        expr: expr.clone(),
        alias: ast::Ident::new(format!("col{}", index + 1)),
    };
    if let ast::SetExpr::Select(select) = &mut body {
        select.projection = row.iter().enumerate().map(item).collect();
    }
    body
}

/// A column's type as the metastore has it.
pub fn parse_type(text: &str) -> Option<ast::DataType> {
    let mut parser = parser(text, Location::new(1, 1), &mut HashMap::new()).ok()?;
    parser.parse_data_type().ok().filter(|_| expect_end(&parser).is_ok())
}
