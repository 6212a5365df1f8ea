//! WITH, SELECT, VALUES and the set operations.

use mrjoin_core::error::{Result, error};

use super::Parser;
use crate::Place;
use crate::ast::{
    Alias, Body, CommonTable, Expr, ExprKind, GroupBy, Query, Relation, Select, SelectItem, SetOperator,
    SortKey,
};
use crate::lexer::Kind;

/// Spark's own limit.
const MOST_GROUPING_SETS: usize = 4096;

/// Grouping sets, each with the positions of its keys.
type Sets = Vec<Vec<usize>>;

impl Parser<'_> {
    pub(super) fn sees_query_at(&self, ahead: usize) -> bool {
        ["select", "with", "from", "values"].iter().any(|word| self.sees_at(ahead, word))
            && !self.sees_at(ahead + 1, ")")
    }

    /// Brackets may hold a query whose first operand has brackets of its own, as in `((select …) union …)`.
    pub(super) fn sees_query_in_brackets(&self) -> bool {
        let open = (0..).take_while(|&ahead| self.sees_at(ahead, "(")).count();
        if open == 0 || !self.sees_query_at(open) {
            return false;
        }
        // Each of the inner brackets must be followed by what may follow a query.
        let mut depth = open;
        let mut inner = open;
        let mut ahead = open;
        while inner > 1 && self.peek_at(ahead).kind != Kind::End {
            depth += usize::from(self.sees_at(ahead, "("));
            depth -= usize::from(self.sees_at(ahead, ")"));
            ahead += 1;
            if depth < inner {
                let followers = [")", "union", "intersect", "except", "minus", "order by", "limit"];
                if !followers.iter().any(|follower| self.sees_at(ahead, follower)) {
                    return false;
                }
                inner = depth;
            }
        }
        true
    }

    pub(super) fn query(&mut self) -> Result<Query> {
        self.nested(|parser| {
            let with = parser.with()?;
            let query = parser.set_operations()?;
            let query = parser.ordered(query)?;
            Ok(with_tables(with, query))
        })
    }

    pub(super) fn with(&mut self) -> Result<Vec<CommonTable>> {
        self.refuse(&["with recursive"])?;
        let table = |parser: &mut Self| {
            let name = parser.name()?;
            let has_columns = parser.sees("(") && !parser.sees_query_in_brackets();
            let columns = if has_columns { parser.list_in_brackets(Self::name)? } else { Vec::new() };
            parser.accept("as");
            Ok(CommonTable { alias: Alias { name, columns }, query: parser.in_brackets(Self::query)? })
        };
        Ok(self.after("with", |parser| parser.list(table))?.unwrap_or_default())
    }

    /// INTERSECT binds more tightly than the others.
    fn set_operations(&mut self) -> Result<Query> {
        let mut query = self.intersections()?;
        while let Some(word) = self.accept_any(&["union", "except", "minus"]) {
            let operator = if word == "union" { SetOperator::Union } else { SetOperator::Except };
            query = self.set_operation(query, operator, Self::intersections)?;
        }
        Ok(query)
    }

    fn intersections(&mut self) -> Result<Query> {
        let mut query = self.query_term()?;
        while self.accept("intersect") {
            query = self.set_operation(query, SetOperator::Intersect, Self::query_term)?;
        }
        Ok(query)
    }

    fn set_operation(
        &mut self,
        mut left: Query,
        operator: SetOperator,
        operand: fn(&mut Self) -> Result<Query>,
    ) -> Result<Query> {
        let keeps_duplicates = self.accept_any(&["all", "distinct"]) == Some("all");
        self.refuse(&["by name", "corresponding"])?;
        let right = operand(self)?;
        match &mut left.body {
            Body::SetOperation { operator: SetOperator::Union, keeps_duplicates: kept, operands }
                if operator == SetOperator::Union && *kept == keeps_duplicates =>
            {
                operands.push(right);
                Ok(left)
            }
            _ => {
                self.descend()?;
                let position = left.position;
                Ok(Query::new(
                    Body::SetOperation { operator, keeps_duplicates, operands: vec![left, right] },
                    position,
                ))
            }
        }
    }

    fn query_term(&mut self) -> Result<Query> {
        let position = self.position();
        let body = if self.sees("(") {
            Body::Nested(Box::new(self.in_brackets(Self::query)?))
        } else if self.sees("values") {
            self.values()?
        } else {
            let from = self.after("from", Self::relations)?;
            Body::Select(Box::new(self.select(from)?))
        };
        Ok(Query::new(body, position))
    }

    pub(super) fn values(&mut self) -> Result<Body> {
        self.expect("values")?;
        let row = |expr: Expr| if let ExprKind::Row(values) = expr.kind { values } else { vec![expr] };
        Ok(Body::Values(self.list(Self::expression)?.into_iter().map(row).collect()))
    }

    /// The clauses that end a query.
    pub(super) fn ordered(&mut self, mut query: Query) -> Result<Query> {
        while let Some(clause) = self.accept_any(&["order by", "sort by", "cluster by", "distribute by"]) {
            if clause == "distribute by" {
                query.distribute_by = self.keys(Self::expression)?;
                continue;
            } else if !query.order_by.is_empty() {
                return Err(self.unsupported("a second ORDER BY, SORT BY or CLUSTER BY"));
            }
            query.order_by = self.keys(Self::sort_key)?;
        }
        if self.accept("limit") && !self.accept("all") {
            query.limit = Some(self.expression()?);
            if self.accept(",") {
                query.offset = query.limit.replace(self.expression()?);
            }
        }
        if let Some(offset) = self.after("offset", Self::expression)? {
            query.offset = Some(offset);
        }
        Ok(query)
    }

    /// A list of keys, which Hive lets stand in brackets.
    pub(super) fn keys<T>(&mut self, key: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let start = self.next;
        if self.sees("(") && !self.sees_query_in_brackets() {
            match self.list_in_brackets(key) {
                Ok(keys) if keys.len() > 1 && !self.sees(",") && !self.sees("desc") && !self.sees("asc") => {
                    return Ok(keys);
                }
                _ => self.next = start,
            }
        }
        self.list(key)
    }

    pub(super) fn sort_key(&mut self) -> Result<SortKey> {
        let expr = self.expression()?;
        let is_descending = self.accept_any(&["asc", "desc"]) == Some("desc");
        let nulls_first =
            self.accept_any(&["nulls first", "nulls last"]).map(|phrase| phrase == "nulls first");
        Ok(SortKey { expr, is_descending, nulls_first })
    }

    /// The clause that pipes rows through a program. The function of the same name has a lambda in its brackets.
    fn sees_transform_clause(&self) -> bool {
        let has_lambda = || {
            let inside = (3..self.tokens.len() - self.next).scan(1, |depth, ahead| {
                *depth += i32::from(self.sees_at(ahead, "(")) - i32::from(self.sees_at(ahead, ")"));
                (*depth > 0).then_some(ahead)
            });
            inside.into_iter().any(|ahead| self.sees_at(ahead, "->"))
        };
        self.sees("map") || self.sees("reduce") || (self.sees("select transform (") && !has_lambda())
    }

    /// `from` is a FROM that came before the SELECT.
    pub(super) fn select(&mut self, from: Option<Relation>) -> Result<Select> {
        if self.sees_transform_clause() {
            return Err(self.unsupported("TRANSFORM"));
        }
        self.expect("select")?;
        self.refuse(&["distinct on ("])?;
        let is_distinct = self.accept_any(&["distinct", "all"]) == Some("distinct");
        let items = self.list(Self::select_item)?;
        let from = match from {
            Some(from) => Some(self.lateral_views(from)?),
            None => self.after("from", Self::relations)?,
        };
        let filter = self.after("where", Self::expression)?;
        let group_by = self.after("group by", Self::group_by)?;
        let having = self.after("having", Self::expression)?;
        let named_window = |parser: &mut Self| {
            let name = parser.name()?;
            parser.expect("as")?;
            Ok((name, parser.window()?))
        };
        let windows = self.after("window", |parser| parser.list(named_window))?.unwrap_or_default();
        let qualify = self.after("qualify", Self::expression)?;
        Ok(Select { is_distinct, items, from, filter, group_by, having, windows, qualify })
    }

    fn select_item(&mut self) -> Result<SelectItem> {
        let expr = self.expression()?;
        let aliases = if self.sees("as (") {
            self.after("as", |parser| parser.list_in_brackets(Self::name))?.unwrap_or_default()
        } else if self.accept("as") || self.sees_alias() {
            vec![self.name()?]
        } else {
            Vec::new()
        };
        Ok(SelectItem { expr, aliases })
    }

    fn group_by(&mut self) -> Result<GroupBy> {
        if self.accept("all") {
            return Ok(GroupBy::All);
        }
        let position = self.position();
        let mut keys = Vec::new();
        let mut is_plain = true;
        let mut sets: Sets = vec![Vec::new()];
        loop {
            is_plain &= !["rollup (", "cube (", "grouping sets"].iter().any(|start| self.sees(start));
            let more = self.grouping_element(&mut keys)?;
            check_count(sets.len() * more.len()).place(position)?;
            sets = sets.iter().flat_map(|set| more.iter().map(move |own| [&set[..], own].concat())).collect();
            if !self.accept(",") {
                break;
            }
        }
        let singly: Sets = (0..keys.len()).map(|key| vec![key]).collect();
        let sets = if is_plain && self.accept("with rollup") {
            Some(rollup(&singly))
        } else if is_plain && self.accept("with cube") {
            Some(cube(&singly).place(position)?)
        } else if is_plain && self.sees("grouping sets") {
            Some(self.grouping_element(&mut keys)?)
        } else {
            (!is_plain).then_some(sets)
        };
        Ok(GroupBy::Sets { keys, sets })
    }

    /// Adds its expressions to `keys`, in which one may then stand several times.
    fn grouping_element(&mut self, keys: &mut Vec<Expr>) -> Result<Sets> {
        let position = self.position();
        if self.accept("grouping sets") {
            let elements =
                self.nested(|parser| parser.list_in_brackets(|parser| parser.grouping_element(keys)))?;
            check_count(elements.iter().map(Vec::len).sum()).place(position)?;
            return Ok(elements.concat());
        } else if self.sees_at(1, "(")
            && let Some(word) = self.accept_any(&["rollup", "cube"])
        {
            let parts = self.list_in_brackets(|parser| parser.grouping_set(keys))?;
            return if word == "rollup" { Ok(rollup(&parts)) } else { cube(&parts).place(position) };
        }
        Ok(vec![self.grouping_set(keys)?])
    }

    fn grouping_set(&mut self, keys: &mut Vec<Expr>) -> Result<Vec<usize>> {
        let first = keys.len();
        if !self.accept("( )") {
            match self.expression()? {
                Expr { kind: ExprKind::Row(several), .. } => keys.extend(several),
                one => keys.push(one),
            }
        }
        Ok((first..keys.len()).collect())
    }
}

/// The query, within the reach of these tables.
pub(super) fn with_tables(with: Vec<CommonTable>, query: Query) -> Query {
    match query.with.is_empty() {
        true => Query { with, ..query },
        false => Query { with, ..Query::new(Body::Nested(Box::new(query.clone())), query.position) },
    }
}

fn check_count(sets: usize) -> Result<()> {
    match sets {
        ..=MOST_GROUPING_SETS => Ok(()),
        _ => Err(error!(Usage, "there are more than the limit of {MOST_GROUPING_SETS} grouping sets")),
    }
}

fn rollup(parts: &Sets) -> Sets {
    (0..=parts.len()).rev().map(|length| parts[..length].concat()).collect()
}

fn cube(parts: &Sets) -> Result<Sets> {
    check_count(1 << parts.len().min(20))?;
    let subset = |left_out: usize| {
        let kept = parts.iter().enumerate().filter(|(index, _)| left_out >> index & 1 == 0);
        kept.flat_map(|(_, part)| part).copied().collect()
    };
    Ok((0..1 << parts.len()).map(subset).collect())
}
