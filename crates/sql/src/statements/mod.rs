//! There is a file for each kind of statement.

mod alter;
mod create;
mod drop;
mod insert;
mod load;
mod partitions;
mod shared_source;
mod show;
mod view;

use std::collections::BTreeSet;

use mrjoin_core::error::{Result, bail};
use mrjoin_syntax::Parsed;
use mrjoin_syntax::ast::{Statement, TableName};
use mrjoin_warehouse::{Definition, Home, TableKind};

use crate::session::{Depth, Session};

impl Session<'_> {
    /// Returns how many rows it gave or wrote, if it ran a query.
    pub(crate) fn carry_out(&mut self, statement: &Parsed<Statement>, depth: Depth) -> Result<Option<u64>> {
        self.begin_statement()?;
        self.statement(&statement.tree, &statement.wanted_values, depth)
    }

    fn statement(
        &mut self,
        statement: &Statement,
        wanted_values: &BTreeSet<String>,
        depth: Depth,
    ) -> Result<Option<u64>> {
        match statement {
            Statement::Query(query) => return self.select(query, wanted_values, depth),
            Statement::Insert(inserts) => return self.insert(inserts, wanted_values, depth),
            Statement::CreateTable(table) => return self.create_table(table, wanted_values, depth),
            Statement::Explain { statement, analyses } => {
                self.explain(statement, *analyses, wanted_values, depth)
            }
            Statement::Load(load) => self.load(load),
            Statement::CreateDatabase(database) => self.create_database(database),
            Statement::CreateView(view) => self.create_view(view),
            Statement::DropDatabase { name, if_exists, cascades } => {
                self.drop_database(&name.key, *if_exists, *cascades)
            }
            Statement::DropTable { name, is_view, if_exists, purges } => {
                self.drop_table(name, *is_view, *if_exists, *purges)
            }
            Statement::Truncate { name, partition } => self.truncate(name, partition),
            Statement::Alter { name, change } => self.alter(name, change),
            Statement::Show(show) => self.show(show),
            Statement::Describe(describe) => self.describe(describe),
            Statement::Use(name) => self.use_database(&name.key),
            Statement::Set { name, value } => self.set(name, value),
            Statement::ShowSetting { name, value } => self.show_setting(name, value.clone()),
            Statement::Reset(name) => {
                self.catalog.settings.reset(name.as_deref());
                Ok(())
            }
            Statement::Hint(name) => self.hint(name.as_ref()),
        }
        .map(|()| None)
    }

    fn explain(
        &mut self,
        statement: &Statement,
        analyses: bool,
        wanted_values: &BTreeSet<String>,
        depth: Depth,
    ) -> Result<()> {
        let depth = match depth {
            Depth::Run if analyses => Depth::Analyse,
            Depth::Check => Depth::Check,
            _ => Depth::Explain,
        };
        match statement {
            Statement::Query(_) | Statement::Insert(_) => {
                self.statement(statement, wanted_values, depth).map(drop)
            }
            Statement::CreateTable(table) if table.query.is_some() => {
                self.fill_new_table(table, wanted_values, depth).map(drop)
            }
            _ => bail!(
                Usage,
                "EXPLAIN of anything but a query, an INSERT or a CREATE TABLE AS is not supported"
            ),
        }
    }

    fn use_database(&mut self, name: &str) -> Result<()> {
        if !self.catalog.settings.is_plain {
            self.catalog.database(name)?;
        }
        self.catalog.database = name.into();
        Ok(())
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        if name.starts_with("hivevar:") {
            return Ok(());
        }
        self.catalog.settings.set(name, value)?;
        self.options
            .cluster
            .iter()
            .filter(|_| !self.catalog.is_rehearsal)
            .for_each(|cluster| cluster.set(name, value));
        match self.dialect.is_hive() || self.catalog.settings.is_plain {
            true => Ok(()),
            false => self.show_setting(name, Some(value.into())),
        }
    }

    fn hint(&self, name: Option<&TableName>) -> Result<()> {
        name.filter(|_| !self.catalog.settings.is_plain)
            .map_or(Ok(()), |name| self.catalog.existing(name).map(drop))
    }

    /// What a script written for `run` or `submit` may do must never change a warehouse.
    fn refuse_if_plain(&self, home: Home, what: &str) -> Result<()> {
        if self.catalog.settings.is_plain && home != Home::Temporary {
            bail!(
                Usage,
                "{what} is not supported by run and submit, which change no table's definition; use mrjoin hive or mrjoin spark-sql"
            );
        }
        Ok(())
    }

    /// One that has files.
    fn existing_table(&self, name: &TableName) -> Result<(Home, Definition)> {
        if self.catalog.definition(name)?.is_none() && self.catalog.given_path(name).is_some() {
            bail!(Usage, "{name} is not declared; declare it, or use -o");
        }
        match self.catalog.existing(name)? {
            (_, definition) if definition.kind == TableKind::View => {
                bail!(Usage, "{name} is a view, and has no files of its own")
            }
            found => Ok(found),
        }
    }
}
