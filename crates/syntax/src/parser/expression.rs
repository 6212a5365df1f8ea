//! Operators, by their precedence, and what they stand between.

use mrjoin_core::error::Result;
use mrjoin_values::{Engine, Scalar, Type};

use super::{CLAUSE_WORDS, Parser, literal};
use crate::ast::{Call, CastKind, Expr, ExprKind, Name};
use crate::lexer::Kind;
use crate::{Place, Position};

/// An operator binds more tightly than those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Or,
    And,
    Not,
    Test,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    /// Only Hive's `||` has a level of its own. Spark's is among the sums.
    Concat,
    Sum,
    Product,
    Unary,
}

/// Each with the function that it calls.
const INFIX: [(&str, &str, Precedence); 18] = [
    ("=", "=", Precedence::Comparison),
    ("==", "=", Precedence::Comparison),
    ("<>", "<>", Precedence::Comparison),
    ("!=", "<>", Precedence::Comparison),
    ("<", "<", Precedence::Comparison),
    ("<=", "<=", Precedence::Comparison),
    (">", ">", Precedence::Comparison),
    (">=", ">=", Precedence::Comparison),
    ("<=>", "<=>", Precedence::Comparison),
    ("|", "|", Precedence::BitOr),
    ("^", "^", Precedence::BitXor),
    ("&", "&", Precedence::BitAnd),
    ("+", "+", Precedence::Sum),
    ("-", "-", Precedence::Sum),
    ("*", "*", Precedence::Product),
    ("/", "/", Precedence::Product),
    ("%", "%", Precedence::Product),
    ("div", "div", Precedence::Product),
];

/// These are called without brackets too.
const NILADIC: [&str; 3] = ["current_date", "current_timestamp", "grouping__id"];

fn not(test: Expr) -> Expr {
    let position = test.position;
    Expr::call("not", vec![test], position)
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Expr> {
        self.operand(Precedence::Or)
    }

    /// An expression whose operators bind at least so tightly.
    fn operand(&mut self, weakest: Precedence) -> Result<Expr> {
        self.nested(|parser| {
            let mut left = parser.prefixed()?;
            loop {
                let before = parser.next;
                left = parser.infix(left, weakest)?;
                if parser.next == before {
                    return Ok(left);
                }
                parser.descend()?;
            }
        })
    }

    fn prefixed(&mut self) -> Result<Expr> {
        let position = self.position();
        if self.accept_any(&["not", "!"]).is_some() {
            return Ok(not(self.operand(Precedence::Not)?));
        }
        let function = match self.accept_any(&["-", "+", "~"]) {
            None => return self.suffixed(),
            // The least integer has no positive twin.
            Some("-") if matches!(self.peek().kind, Kind::Number(..)) => return self.number("-", position),
            Some("-") => "negative",
            Some("+") => "positive",
            Some(_) => "~",
        };
        Ok(Expr::call(function, vec![self.operand(Precedence::Unary)?], position))
    }

    /// Takes one operator after `left`, if one comes next that binds tightly enough.
    fn infix(&mut self, left: Expr, weakest: Precedence) -> Result<Expr> {
        let position = self.position();
        let is_hive = self.engine != Engine::Spark;
        if weakest <= Precedence::Or && self.sees("or") {
            return self.chain(left, &["or"], Precedence::And);
        } else if weakest <= Precedence::And && (self.sees("and") || self.sees("&&")) {
            return self.chain(left, &["and", "&&"], Precedence::Not);
        }
        let concat = ("||", "concat", if is_hive { Precedence::Concat } else { Precedence::Sum });
        let Some((_, function, precedence)) =
            INFIX.into_iter().chain([concat]).find(|(sign, ..)| self.sees(sign))
        else {
            return if weakest <= Precedence::Test { self.test(left) } else { Ok(left) };
        };
        let precedence = if is_hive && function == "^" { Precedence::Unary } else { precedence };
        if precedence < weakest {
            return Ok(left);
        }
        self.next += 1;
        if matches!(function, "+" | "-") && self.sees_interval() {
            return self.add_interval(left, function, position);
        }
        let right = self.operand(next_after(precedence))?;
        if function == "=" {
            self.note_wanted([&left, &right]);
        }
        Ok(Expr::call(function, vec![left, right], position))
    }

    /// All operands of a chain of ANDs or ORs are side by side, so that a long one is not deep.
    fn chain(&mut self, first: Expr, spellings: &[&'static str], operands: Precedence) -> Result<Expr> {
        let position = self.position();
        let mut all = vec![first];
        while self.accept_any(spellings).is_some() {
            all.push(self.operand(operands)?);
        }
        Ok(Expr::call(spellings[0], all, position))
    }

    fn add_interval(&mut self, left: Expr, sign: &str, position: Position) -> Result<Expr> {
        let start = self.next;
        let mut parts = self.interval()?;
        if self.sees("*") || self.sees("/") {
            self.next = start;
            parts = vec![self.operand(Precedence::Product)?];
        }
        Ok(parts.into_iter().fold(left, |sum, part| Expr::call(sign, vec![sum, part], position)))
    }

    fn note_wanted<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        for expr in exprs {
            match &expr.kind {
                ExprKind::Literal(Scalar::Integer(number), _) => {
                    self.wanted_values.extend([number.to_string()])
                }
                ExprKind::Literal(value, _) => self.wanted_values.extend(value.as_str().map(String::from)),
                ExprKind::Cast { operand, .. } => self.note_wanted([&**operand]),
                _ => {}
            }
        }
    }

    /// IS, IN, BETWEEN, LIKE and their kin.
    fn test(&mut self, operand: Expr) -> Result<Expr> {
        let position = self.position();
        if self.accept("is") {
            let is_negated = self.accept("not");
            let test = self.is(operand, position)?;
            return Ok(if is_negated { not(test) } else { test });
        }
        let is_negated = self.sees("not") || self.sees("!");
        let tests = ["in", "between", "like", "ilike", "rlike", "regexp"];
        let Some(word) = tests.into_iter().find(|word| self.sees_at(is_negated.into(), word)) else {
            self.refuse(&["similar to", "at time zone", "collate"])?;
            return Ok(operand);
        };
        self.next += 1 + usize::from(is_negated);
        let test = match word {
            "in" => Expr { kind: self.membership(operand)?, position },
            "between" => {
                let low = Box::new(self.operand(Precedence::BitOr)?);
                self.expect("and")?;
                let high = Box::new(self.operand(Precedence::BitOr)?);
                Expr { kind: ExprKind::Between { operand: Box::new(operand), low, high }, position }
            }
            _ => return self.pattern_test(operand, word, is_negated, position),
        };
        Ok(if is_negated { not(test) } else { test })
    }

    fn is(&mut self, operand: Expr, position: Position) -> Result<Expr> {
        let truth = |value| Expr::literal(Scalar::Boolean(value), Type::Boolean, position);
        match self.accept_any(&["null", "unknown", "true", "false", "distinct from"]) {
            Some("null" | "unknown") => Ok(Expr::call("isnull", vec![operand], position)),
            Some("distinct from") => {
                Ok(not(Expr::call("<=>", vec![operand, self.operand(Precedence::BitOr)?], position)))
            }
            Some(word) => Ok(Expr::call("<=>", vec![operand, truth(word == "true")], position)),
            None => Err(self.expected("NULL, TRUE, FALSE or DISTINCT FROM")),
        }
    }

    fn membership(&mut self, operand: Expr) -> Result<ExprKind> {
        let operand = Box::new(operand);
        if self.sees_query_in_brackets() {
            return Ok(ExprKind::InQuery { operand, query: Box::new(self.in_brackets(Self::query)?) });
        }
        let list = self.list_in_brackets(Self::expression)?;
        self.note_wanted(&list);
        Ok(ExprKind::InList { operand, list })
    }

    fn pattern_test(
        &mut self,
        operand: Expr,
        word: &str,
        is_negated: bool,
        position: Position,
    ) -> Result<Expr> {
        let test = |args: Vec<Expr>| {
            let test = Expr::call(word, args, position);
            if is_negated { not(test) } else { test }
        };
        if self.sees_at(1, "(")
            && let Some(quantifier) = self.accept_any(&["any", "some", "all"])
        {
            let patterns = self.list_in_brackets(Self::expression)?.into_iter();
            let tests = patterns.map(|pattern| test(vec![operand.clone(), pattern])).collect();
            return Ok(Expr::call(if quantifier == "all" { "and" } else { "or" }, tests, position));
        }
        let mut args = vec![operand, self.operand(Precedence::BitOr)?];
        if self.sees("escape") && matches!(self.peek_at(1).kind, Kind::Text(_)) {
            args.extend(self.after("escape", Self::primary)?);
        }
        Ok(test(args))
    }

    /// A primary with any `.field`, `[index]` and `::type` after it.
    fn suffixed(&mut self) -> Result<Expr> {
        let mut expr = self.primary()?;
        loop {
            let position = expr.position;
            expr = if self.sees(". *") {
                return self.qualified_star(expr);
            } else if self.accept(".") {
                let name = self.name()?;
                if self.sees("(") {
                    return Err(self.unsupported(&format!("{name}, a function of a database,")));
                }
                Expr { kind: ExprKind::Field(Box::new(expr), name), position }
            } else if self.accept("[") {
                let index = self.expression()?;
                self.expect("]")?;
                Expr::call("[]", vec![expr, index], position)
            } else if self.accept("::") {
                let kind =
                    ExprKind::Cast { operand: Box::new(expr), to: self.data_type()?, kind: CastKind::Cast };
                Expr { kind, position }
            } else {
                return Ok(expr);
            };
            self.descend()?;
        }
    }

    fn qualified_star(&mut self, mut qualified: Expr) -> Result<Expr> {
        let position = qualified.position;
        let mut qualifier = Vec::new();
        while let ExprKind::Field(inner, name) = qualified.kind {
            qualifier.insert(0, name);
            qualified = *inner;
        }
        let ExprKind::Name(first) = qualified.kind else {
            return Err(self.unsupported("* of an expression"));
        };
        qualifier.insert(0, first);
        self.expect(".")?;
        self.star(qualifier, position)
    }

    fn star(&mut self, qualifier: Vec<Name>, position: Position) -> Result<Expr> {
        self.expect("*")?;
        let leaves_out = self.sees("except (") && !self.sees_at(2, "select") && self.accept("except");
        let except = if leaves_out { self.list_in_brackets(Self::name)? } else { Vec::new() };
        Ok(Expr { kind: ExprKind::Star { qualifier, except }, position })
    }

    fn number(&mut self, sign: &str, position: Position) -> Result<Expr> {
        let Kind::Number(digits, suffix) = self.advance().kind else {
            unreachable!("the caller saw a number")
        };
        let (value, ty) = literal::number(&format!("{sign}{digits}"), suffix, self.engine).place(position)?;
        Ok(Expr::literal(value, ty, position))
    }

    pub(super) fn primary(&mut self) -> Result<Expr> {
        let position = self.position();
        let kind = match self.peek().kind.clone() {
            Kind::Number(..) => return self.number("", position),
            Kind::Text(_) => ExprKind::Literal(Scalar::bytes(self.string()?), Type::String),
            Kind::Binary(bytes) => {
                self.next += 1;
                ExprKind::Literal(Scalar::bytes(bytes), Type::Binary)
            }
            Kind::Symbol("*") => return self.star(Vec::new(), position),
            Kind::Symbol("(") if self.sees_query_in_brackets() => {
                ExprKind::Subquery(Box::new(self.in_brackets(Self::query)?))
            }
            Kind::Symbol("(") => {
                let mut items = self.list_in_brackets(Self::expression)?;
                if items.len() == 1 {
                    return Ok(items.remove(0));
                }
                ExprKind::Row(items)
            }
            Kind::Word(word) => return self.word(&word, position),
            Kind::Quoted(_) if self.sees_at(1, "(") => ExprKind::Call(Box::new(self.call()?)),
            Kind::Quoted(_) => ExprKind::Name(self.name()?),
            _ => return Err(self.expected("an expression")),
        };
        Ok(Expr { kind, position })
    }

    /// What starts with a keyword or a bare name.
    fn word(&mut self, word: &str, position: Position) -> Result<Expr> {
        let is_called = self.sees_at(1, "(");
        let is_before_string = matches!(self.peek_at(1).kind, Kind::Text(_));
        let kind = match word {
            "null" | "true" | "false" => {
                self.next += 1;
                match word {
                    "null" => ExprKind::Literal(Scalar::Null, Type::Null),
                    _ => ExprKind::Literal(Scalar::Boolean(word == "true"), Type::Boolean),
                }
            }
            "case" => self.case()?,
            "interval" if self.sees_interval() => {
                let sum = |sum, part| Expr::call("+", vec![sum, part], position);
                return Ok(self.interval()?.into_iter().reduce(sum).expect("an interval has a part"));
            }
            "date" | "timestamp" | "timestamp_ntz" | "timestamp_ltz" if is_before_string => {
                let to = self.data_type()?;
                ExprKind::Cast { operand: Box::new(self.primary()?), to, kind: CastKind::Literal }
            }
            "cast" | "try_cast" if is_called => {
                self.next += 1;
                let kind = if word == "cast" { CastKind::Cast } else { CastKind::TryCast };
                self.in_brackets(|parser| {
                    let operand = Box::new(parser.expression()?);
                    parser.expect("as")?;
                    Ok(ExprKind::Cast { operand, to: parser.data_type()?, kind })
                })?
            }
            "exists" | "any" | "all" | "some" if is_called && self.sees_query_at(2) => {
                self.refuse(&["any", "all", "some"])?;
                self.next += 1;
                ExprKind::Exists(Box::new(self.in_brackets(Self::query)?))
            }
            "extract" | "trim" | "position" | "substring" | "substr" if is_called => {
                return self.worded_call(word);
            }
            "left" | "right" if is_called => ExprKind::Call(Box::new(self.call()?)),
            // These start a clause only after an expression, and are usual names of columns.
            "end" | "window" | "sort" | "cluster" | "left" | "right" | "full" | "semi" | "anti" | "minus" => {
                ExprKind::Name(self.name()?)
            }
            _ if CLAUSE_WORDS.contains(&word) && !self.sees_at(1, ".") => {
                return Err(self.expected("an expression"));
            }
            _ if is_called => ExprKind::Call(Box::new(self.call()?)),
            _ if NILADIC.contains(&word) => {
                self.next += 1;
                return Ok(Expr::call(&word.replace("__", "_"), Vec::new(), position));
            }
            _ => ExprKind::Name(self.name()?),
        };
        Ok(Expr { kind, position })
    }

    fn case(&mut self) -> Result<ExprKind> {
        self.expect("case")?;
        let operand = if self.sees("when") { None } else { Some(Box::new(self.expression()?)) };
        let mut branches = Vec::new();
        while branches.is_empty() || self.sees("when") {
            self.expect("when")?;
            let condition = self.expression()?;
            self.expect("then")?;
            branches.push((condition, self.expression()?));
        }
        let otherwise = self.after("else", Self::expression)?.map(Box::new);
        self.expect("end")?;
        Ok(ExprKind::Case { operand, branches, otherwise })
    }

    /// The calls that may have keywords between their arguments.
    fn worded_call(&mut self, word: &str) -> Result<Expr> {
        let position = self.advance().position;
        let (function, args) = self.in_brackets(|parser| match word {
            "extract" => {
                let field = Expr::literal(Scalar::bytes(parser.name()?.key), Type::String, position);
                parser.expect("from")?;
                Ok(("date_part", vec![field, parser.expression()?]))
            }
            "trim" => parser.trim_arguments(),
            "position" => {
                let mut args = vec![parser.operand(Precedence::BitOr)?];
                while parser.accept_any(&["in", ","]).is_some() {
                    args.push(parser.expression()?);
                }
                Ok(("locate", args))
            }
            _ => {
                let mut args = vec![parser.expression()?];
                while parser.accept_any(&["from", "for", ","]).is_some() {
                    args.push(parser.expression()?);
                }
                Ok(("substring", args))
            }
        })?;
        Ok(Expr::call(function, args, position))
    }

    fn trim_arguments(&mut self) -> Result<(&'static str, Vec<Expr>)> {
        let is_a_column = self.sees_at(1, ")");
        let function =
            match if is_a_column { None } else { self.accept_any(&["leading", "trailing", "both"]) } {
                Some("leading") => "$trim_leading",
                Some("trailing") => "$trim_trailing",
                _ => "btrim",
            };
        let mut args = Vec::new();
        if !self.sees("from") {
            args.push(self.expression()?);
        }
        if self.sees(",") {
            return Err(self.unsupported("trim with two arguments, which engines take in either order,"));
        }
        if self.accept("from") {
            args.insert(0, self.expression()?);
        }
        Ok((function, args))
    }

    pub(super) fn call(&mut self) -> Result<Call> {
        let name = self.name()?;
        self.functions.push(name.clone());
        self.expect("(")?;
        let is_distinct = !self.sees_at(1, ")") && self.accept_any(&["distinct", "all"]) == Some("distinct");
        let args = if self.sees(")") { Vec::new() } else { self.list(Self::argument)? };
        self.refuse(&["order by", "limit"])?;
        let mut ignores_nulls = self.null_treatment();
        self.expect(")")?;
        self.refuse(&["within group"])?;
        let filter = self.after("filter ( where", Self::expression)?;
        if filter.is_some() {
            self.expect(")")?;
        }
        ignores_nulls = ignores_nulls.or(self.null_treatment());
        let over = self.after("over", Self::window)?;
        Ok(Call { name, args, is_distinct, filter, ignores_nulls, over })
    }

    fn null_treatment(&mut self) -> Option<bool> {
        self.accept_any(&["ignore nulls", "respect nulls"]).map(|phrase| phrase == "ignore nulls")
    }

    /// An expression, a lambda, or `value AS name` for a struct's field.
    fn argument(&mut self) -> Result<Expr> {
        let position = self.position();
        let argument = self.expression()?;
        if let Some(name) = self.after("as", Self::name)? {
            let name = Expr::literal(Scalar::bytes(name.spelling), Type::String, position);
            return Ok(Expr::call("as", vec![argument, name], position));
        } else if !self.sees("->") {
            return Ok(argument);
        }
        let parameters = match argument.kind {
            ExprKind::Row(several) => several,
            _ => vec![argument],
        };
        let name =
            |parameter: Expr| if let ExprKind::Name(name) = parameter.kind { Some(name) } else { None };
        let parameters =
            parameters.into_iter().map(name).collect::<Option<_>>().ok_or_else(|| self.expected(")"))?;
        self.expect("->")?;
        Ok(Expr { kind: ExprKind::Lambda { parameters, body: Box::new(self.expression()?) }, position })
    }
}

fn next_after(precedence: Precedence) -> Precedence {
    use Precedence::*;
    [BitOr, BitXor, BitAnd, Concat, Sum, Product].into_iter().find(|&next| next > precedence).unwrap_or(Unary)
}
