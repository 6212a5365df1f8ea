//! The columns that a name can mean.

use std::rc::Rc;

use mrjoin_core::error::{Error, Result, bail, error};
use mrjoin_core::text::list;
use mrjoin_expr::{Column, ColumnId};
use mrjoin_syntax::ast::{Alias, Name};
use mrjoin_syntax::nearest;

use crate::plan::Plan;

/// Rows, and the names of their columns.
pub struct Relation {
    pub plan: Plan,
    pub columns: Vec<Named>,
}

#[derive(Clone)]
pub struct Named {
    /// In lower case.
    pub name: String,
    pub spelling: String,
    pub column: Column,
    pub qualifier: Option<Rc<Qualifier>>,
    pub reach: Reach,
    /// The path of its file and its position there, if its name is only supposed to be one.
    pub supposed: Option<(Rc<str>, usize)>,
    /// In a result, the table whose `*` stood for it.
    pub starred_from: Option<String>,
}

pub struct Qualifier {
    pub database: Option<String>,
    pub table: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Usual,
    /// No `*` stands for it.
    ByName,
    /// A USING has merged it with another, so only its table's name reaches it.
    ByTable,
}

impl Named {
    pub fn new(spelling: &str, column: Column) -> Named {
        Named {
            name: spelling.to_lowercase(),
            spelling: spelling.into(),
            column,
            qualifier: None,
            reach: Reach::Usual,
            supposed: None,
            starred_from: None,
        }
    }

    pub fn is_in(&self, qualifier: &[&Name]) -> bool {
        match (qualifier, &self.qualifier) {
            ([], _) => self.reach != Reach::ByTable,
            ([table], Some(own)) => own.table == table.key,
            ([database, table], Some(own)) => {
                own.table == table.key && own.database.as_ref() == Some(&database.key)
            }
            _ => false,
        }
    }

    /// Whether it is called so if its file has no header.
    pub fn is_at_position(&self, name: &str) -> bool {
        self.supposed
            .as_ref()
            .is_some_and(|(_, position)| name.strip_prefix("_c") == Some(&position.to_string()))
    }
}

impl Relation {
    /// Gives the columns their table's name, and any names of their own that the alias has.
    pub fn aliased(mut self, alias: Option<&Alias>, own: Option<Qualifier>) -> Result<Relation> {
        let qualifier = alias
            .map(|alias| Qualifier { database: None, table: alias.name.key.clone() })
            .or(own)
            .map(Rc::new);
        for column in &mut self.columns {
            column.qualifier = qualifier.clone();
        }
        if let Some(alias) = alias.filter(|alias| !alias.columns.is_empty()) {
            let visible = self.columns.iter().filter(|own| own.reach == Reach::Usual).count();
            self.rename(
                &alias.name.key,
                &Vec::from_iter(alias.columns.iter().map(|name| name.spelling.clone())),
                visible,
            )?;
        }
        Ok(self)
    }

    /// The first `least` columns must get a name.
    pub fn rename(&mut self, whose: &str, names: &[String], least: usize) -> Result<()> {
        if !(least..=self.columns.len()).contains(&names.len()) {
            bail!(
                Usage,
                "{whose} names {}, but has {least}",
                mrjoin_core::text::count(names.len(), "column")
            );
        }
        for (own, name) in self.columns.iter_mut().zip(names) {
            *own = Named { qualifier: own.qualifier.take(), ..Named::new(name, own.column.clone()) };
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub columns: &'a [Named],
    /// That of the query around a subquery.
    pub outer: Option<&'a Scope<'a>>,
}

impl<'a> Scope<'a> {
    /// In this query alone. A name that is only supposed gives way to one that is sure.
    pub fn find(&self, qualifier: &[&Name], name: &Name) -> Result<Option<&'a Named>> {
        let is_it =
            |own: &&Named| (own.name == name.key || own.is_at_position(&name.key)) && own.is_in(qualifier);
        let mut found: Vec<&Named> = self.columns.iter().filter(is_it).collect();
        if found.iter().any(|own| own.supposed.is_none()) {
            found.retain(|own| own.supposed.is_none());
        }
        match found[..] {
            [] => Ok(None),
            [first, ..] if found.iter().all(|own| own.column.id == first.column.id) => Ok(Some(first)),
            _ => {
                let tables: Vec<_> = found
                    .iter()
                    .filter_map(|own| Some(format!("{}.{name}", own.qualifier.as_ref()?.table)))
                    .collect();
                if tables.len() == found.len() && tables[0] != tables[1] {
                    bail!(Usage, "several tables have a column {name}; write {}", tables.join(" or "));
                }
                bail!(
                    Usage,
                    "several columns are called {name}; give their tables aliases, or them other names with AS"
                )
            }
        }
    }

    /// From the innermost query outwards.
    pub fn levels(&self) -> impl Iterator<Item = Scope<'a>> {
        std::iter::successors(Some(*self), |scope| scope.outer.copied())
    }

    pub fn is_of_outer(&self, id: ColumnId) -> bool {
        self.levels().skip(1).flat_map(|scope| scope.columns).any(|own| own.column.id == id)
    }

    pub fn missing(&self, parts: &[&Name]) -> Error {
        const MOST_SHOWN: usize = 30;
        let (name, qualifier) = parts.split_last().expect("there is a name");
        let whole = Vec::from_iter(parts.iter().map(|part| part.key.as_str())).join(".");
        let candidates: Vec<_> =
            self.levels().flat_map(|scope| scope.columns).filter(|own| own.is_in(qualifier)).collect();
        if candidates.is_empty() && !qualifier.is_empty() {
            let table = &whole[..whole.len() - name.key.len() - 1];
            let tables = self.columns.iter().filter_map(|own| Some(&own.qualifier.as_ref()?.table));
            return error!(
                Usage,
                "there is no column {whole}; there is no table {table} in FROM{}",
                nearest(table, tables)
            );
        }
        let names = || {
            candidates.iter().filter(|own| own.name != super::table::FILE_NAME).map(|own| own.name.as_str())
        };
        if names().any(|own| own.trim_matches('"') == name.key) {
            return error!(Usage, "there is no column {whole}, but one in quotes; use --quotes");
        }
        let known = match names().count() {
            0 => "there is no table to have it".into(),
            1..=MOST_SHOWN => format!("there are {}", list(names())),
            all => format!("there are {} and {} more", list(names().take(MOST_SHOWN)), all - MOST_SHOWN),
        };
        error!(
            Usage,
            "there is no column {whole}{}; {}",
            nearest(&name.key, names()),
            mrjoin_core::text::printable(&known, "")
        )
    }
}
