//! What follows FROM.

use mrjoin_core::error::Result;
use mrjoin_core::spec::JoinType;

use super::Parser;
use crate::ast::{Alias, Join, JoinConstraint, LateralView, Name, Query, Relation};
use crate::lexer::Kind;

const JOINS: [(&str, JoinType); 13] = [
    ("join", JoinType::Inner),
    ("inner join", JoinType::Inner),
    ("cross join", JoinType::Inner),
    ("left join", JoinType::Left),
    ("left outer join", JoinType::Left),
    ("right join", JoinType::Right),
    ("right outer join", JoinType::Right),
    ("full join", JoinType::Full),
    ("full outer join", JoinType::Full),
    ("left semi join", JoinType::Semi),
    ("semi join", JoinType::Semi),
    ("left anti join", JoinType::Anti),
    ("anti join", JoinType::Anti),
];

/// Spark reads a path as ``parquet.`/data/sales` ``. The files themselves say which of these they are.
const FILE_FORMATS: [&str; 2] = ["parquet", "orc"];

impl Parser<'_> {
    /// As in Hive and Spark, a comma is a join like any other, and all are taken from the left.
    pub(super) fn relations(&mut self) -> Result<Relation> {
        self.nested(|parser| {
            let first = parser.relation()?;
            let mut left = parser.lateral_views(first)?;
            loop {
                let position = parser.position();
                let is_natural = parser.accept("natural");
                let mut joins = JOINS.into_iter().chain([(",", JoinType::Inner)]);
                let Some((_, kind)) = joins.find(|(phrase, _)| parser.accept(phrase)) else {
                    parser.refuse(&["right semi", "right anti", "pivot", "unpivot"])?;
                    return if is_natural { Err(parser.expected("JOIN")) } else { Ok(left) };
                };
                parser.descend()?;
                let right = parser.relation()?;
                // Hive lets a LATERAL VIEW stand before the ON, where it belongs to the right side.
                let right = if parser.sees("lateral view") && parser.has_on_after_views() {
                    parser.lateral_views(right)?
                } else {
                    right
                };
                let constraint =
                    if is_natural { JoinConstraint::Natural } else { parser.join_constraint()? };
                let join = Relation::Join(Box::new(Join { left, right, kind, constraint, position }));
                left = parser.lateral_views(join)?;
            }
        })
    }

    fn has_on_after_views(&mut self) -> bool {
        let start = self.next;
        while self.sees("lateral view") && self.lateral_view().is_ok() {}
        let has_on = self.sees("on");
        self.next = start;
        has_on
    }

    fn join_constraint(&mut self) -> Result<JoinConstraint> {
        if self.accept("on") {
            Ok(JoinConstraint::On(self.expression()?))
        } else if self.accept("using") {
            Ok(JoinConstraint::Using(self.list_in_brackets(Self::name)?))
        } else {
            Ok(JoinConstraint::None)
        }
    }

    pub(super) fn lateral_views(&mut self, mut input: Relation) -> Result<Relation> {
        while self.sees("lateral view") {
            self.descend()?;
            let (is_outer, call, alias) = self.lateral_view()?;
            input = Relation::LateralView(Box::new(LateralView { input, is_outer, call, alias }));
        }
        Ok(input)
    }

    fn lateral_view(&mut self) -> Result<(bool, crate::ast::Call, Alias)> {
        self.expect("lateral view")?;
        let is_outer = self.accept("outer");
        let call = self.call()?;
        let name = if self.sees("as") || !self.sees_alias() { call.name.clone() } else { self.name()? };
        let columns =
            if self.accept("as") || self.sees_alias() { self.list(Self::name)? } else { Vec::new() };
        Ok((is_outer, call, Alias { name, columns }))
    }

    fn relation(&mut self) -> Result<Relation> {
        let position = self.position();
        let is_lateral = self.accept("lateral");
        if self.sees_query_in_brackets() {
            let query = Box::new(self.in_brackets(Self::query)?);
            return Ok(Relation::Subquery { query, alias: self.alias()?, is_lateral });
        } else if self.sees("(") {
            let joins = self.in_brackets(Self::relations)?;
            return match self.alias()? {
                None => Ok(joins),
                Some(_) => Err(self.unsupported("an alias for joins in brackets")),
            };
        } else if self.sees("values") && !matches!(self.peek_at(1).kind, Kind::End | Kind::Symbol(")")) {
            let query = Box::new(Query::new(self.values()?, position));
            return Ok(Relation::Subquery { query, alias: self.alias()?, is_lateral });
        } else if self.sees_at(1, "(") && !self.sees_string() {
            let call = Box::new(self.call()?);
            return Ok(Relation::Generator { call, alias: self.alias()? });
        } else if let Some(path) = self.quoted_path()? {
            return Ok(Relation::Path { path, alias: self.alias()?, position });
        }
        let name = self
            .table_name()
            .map_err(|error| if self.position() == position { self.expected("a table") } else { error })?;
        Ok(Relation::Table { name, alias: self.alias()? })
    }

    pub(super) fn quoted_path(&mut self) -> Result<Option<String>> {
        if self.sees_string() {
            return self.path().map(Some);
        }
        match &self.peek_at(2).kind {
            Kind::Quoted(path) if path.contains('/') && self.sees_at(1, ".") => {
                if !FILE_FORMATS.iter().any(|format| self.sees(format)) {
                    return Err(self.unsupported(&format!("reading a path as {}.`…`", self.peek().text)));
                }
                let path = path.clone();
                self.next += 3;
                self.paths.push(path.clone());
                Ok(Some(path))
            }
            _ => Ok(None),
        }
    }

    fn alias(&mut self) -> Result<Option<Alias>> {
        self.refuse(&["tablesample", "version as of", "timestamp as of", "for"])?;
        if !self.accept("as") && !self.sees_alias() {
            return Ok(None);
        }
        let name = self.name()?;
        let columns: Vec<Name> = if self.sees("(") { self.list_in_brackets(Self::name)? } else { Vec::new() };
        self.refuse(&["tablesample"])?;
        Ok(Some(Alias { name, columns }))
    }
}
