//! A table in FROM, by its name or by its path.

use std::rc::Rc;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::input::header::Uses;
use mrjoin_core::text::Text;
use mrjoin_expr::UndeclaredColumn;
use mrjoin_formats::{Field, Source};
use mrjoin_syntax::ast::{Alias, TableName};
use mrjoin_values::Type;
use mrjoin_warehouse::{Entry, Header, Hints, Table, Undeclared};

use super::Binder;
use super::scope::{Named, Qualifier, Reach, Relation};
use crate::plan::{Op, Plan, Scan};

/// Hive's column for the file that a row is from.
pub const FILE_NAME: &str = "input__file__name";
const MOST_TABLES: usize = 1000;

impl Binder<'_> {
    pub(super) fn named_table(&mut self, name: &TableName, alias: Option<&Alias>) -> Result<Relation> {
        let common =
            self.common_tables.iter().rfind(|(own, _)| name.database.is_none() && *own == name.table);
        if let Some(common) = common.map(|(_, common)| common.clone()) {
            return self
                .use_of(&common)
                .aliased(alias, Some(Qualifier { database: None, table: name.table.clone() }));
        }
        let (catalog, hints) = (self.request.catalog, self.hints(alias));
        let database = name.database.clone().unwrap_or(self.database.clone());
        let whole = TableName {
            database: Some(database.clone())
                .filter(|own| name.database.is_some() || *own != catalog.database),
            ..name.clone()
        };
        let qualifier = Some(Qualifier { database: Some(database.clone()), table: name.table.clone() });
        if name.database.is_none() && !self.views.values().any(Option::is_none) {
            self.unqualified.push((name.position, database));
        }
        match catalog.find(&whole, &hints)? {
            Entry::Table(table) => self.scan(table, None)?.aliased(alias, qualifier),
            Entry::Files(files) => self.files(&name.to_string(), &files, hints, alias, qualifier),
            Entry::View(view) => self.view(&view)?.aliased(alias, qualifier),
        }
    }

    pub(super) fn path(&mut self, path: &str, alias: Option<&Alias>) -> Result<Relation> {
        let hints = self.hints(alias);
        let files = self.request.catalog.files(path, path, &hints)?;
        self.files(path, &files, hints, alias, None)
    }

    fn hints(&self, alias: Option<&Alias>) -> Hints {
        let names =
            alias.iter().flat_map(|alias| &alias.columns).map(|name| Text(name.spelling.clone().into()));
        Hints { alias: names.collect(), wanted_values: self.request.wanted_values.clone() }
    }

    fn files(
        &mut self,
        path: &str,
        files: &Undeclared,
        hints: Hints,
        alias: Option<&Alias>,
        own: Option<Qualifier>,
    ) -> Result<Relation> {
        let is_supposed = files.has_open_header() && !self.are_uses_known;
        if is_supposed {
            let uses = self.uses.entry(path.into()).or_default();
            uses.alias =
                if uses.alias.is_empty() { hints.alias.clone() } else { std::mem::take(&mut uses.alias) };
        }
        let key = format!("{path} {}", hints.alias.len());
        let table = match self.settled.get(&key) {
            Some(table) => table.clone(),
            None if is_supposed => Rc::new(files.table(Header::Supposed)?),
            None => Rc::new(files.table(Header::Settled(self.uses.get(path).unwrap_or(&Uses::default())))?),
        };
        self.settled.insert(key, table.clone());
        let mut relation = self.scan(table.clone(), is_supposed.then_some(path))?;
        // An alias need not name the columns that partition folders give.
        if let Some(alias) = alias.filter(|alias| !alias.columns.is_empty()) {
            relation.rename(
                &alias.name.key,
                &Vec::from_iter(alias.columns.iter().map(|name| name.spelling.clone())),
                table.stored,
            )?;
        }
        relation.aliased(alias.map(|alias| Alias { columns: Vec::new(), ..alias.clone() }).as_ref(), own)
    }

    /// `supposed` is the table's path, if the names of its columns are only supposed to be such.
    pub(super) fn scan(&mut self, table: Rc<Table>, supposed: Option<&str>) -> Result<Relation> {
        if self.tables.len() == MOST_TABLES {
            bail!(Usage, "the statement names tables more than the limit of {MOST_TABLES} times");
        }
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for (index, own) in table.columns.iter().enumerate() {
            // A column that cannot be read is refused later, if it is still used by then.
            let ty = own.ty.clone().unwrap_or(Type::Null);
            let column = if table.is_untyped(index) {
                let sampled = table.clone();
                self.typing.undeclared_column(
                    &own.name,
                    UndeclaredColumn::new(&table.name, &own.name, move || sampled.sample_of(index)),
                )
            } else {
                self.typing.new_column(&own.name, ty.clone())
            };
            let supposed = supposed.filter(|_| index < table.stored).map(|path| (path.into(), index));
            let reach = if own.is_hidden { Reach::ByName } else { Reach::Usual };
            columns.push(Named {
                name: own.name.clone(),
                reach,
                supposed,
                ..Named::new(&own.spelling, column.clone())
            });
            fields.push((
                column,
                Field { name: own.spelling.clone(), source: table.source_of(index, &ty), ty },
            ));
        }
        let file_name = self.typing.new_column(FILE_NAME, Type::String);
        columns.push(Named { reach: Reach::ByName, ..Named::new(FILE_NAME, file_name.clone()) });
        fields
            .push((file_name, Field { name: FILE_NAME.into(), ty: Type::String, source: Source::FileName }));
        let scan = Scan {
            table: self.tables.len(),
            name: table.name.clone(),
            columns: fields,
            conditions: Vec::new(),
            partition_conditions: Vec::new(),
            runtime_filters: Vec::new(),
            splits: Default::default(),
            reading: table.reading(Vec::new(), self.request.dialect),
            line: 0,
        };
        self.tables.push(table);
        Ok(Relation { plan: Plan::new(Op::Scan(Box::new(scan)), Vec::new()), columns })
    }

    /// Notes what the use of a name shows of its file's first row.
    pub(super) fn note_use(&mut self, named: &Named, name: &str) {
        if let Some(uses) = named.supposed.as_ref().and_then(|(path, _)| self.uses.get_mut(&**path)) {
            uses.has_position |= named.is_at_position(name);
            uses.has_name |= !named.is_at_position(name);
        }
    }
}
