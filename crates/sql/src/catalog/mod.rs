//! The tables that a script can name: paths, `--table`, its own declarations, and the metastore's.

pub mod declared;
mod latent;
mod listing;
mod table;
mod undeclared;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::sql::sqlparser::ast;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::Location;
use mrjoin_storage::Mounts;

pub use latent::Latent;
pub use listing::PartitionValues;
pub use table::{Column, Layout, Table, TableFile};
pub use undeclared::{Hints, Reading};

use crate::failure::nearest;
use crate::syntax::{Declaration, TableName};

#[derive(Clone)]
pub enum Entry {
    Table(Arc<Table>),
    View(View),
}

#[derive(Clone)]
pub struct View {
    pub query: Box<ast::Query>,
    /// Empty to keep the query's names.
    pub columns: Vec<String>,
    /// Where its tables are, unless it says.
    pub database: String,
}

pub struct Catalog {
    pub database: String,
    pub mounts: Mounts,
    reading: Reading,
    /// From `--table`.
    paths: HashMap<String, String>,
    /// `None` for a name that the script has dropped.
    declared: HashMap<TableName, Option<Entry>>,
    spool: undeclared::Spool,
}

impl Catalog {
    pub fn new(paths: &[(String, String)], reading: Reading) -> Catalog {
        let paths = paths.iter().map(|(name, path)| (name.to_lowercase(), path.clone())).collect();
        let (mounts, declared, spool) = Default::default();
        Catalog { database: "default".into(), mounts, reading, paths, declared, spool }
    }

    fn qualified(&self, name: &TableName) -> TableName {
        TableName {
            database: name.database.clone().or_else(|| Some(self.database.clone())),
            table: name.table.clone(),
        }
    }

    pub fn declare(
        &mut self,
        name: &TableName,
        declaration: &Declaration,
        if_not_exists: bool,
    ) -> Result<()> {
        let key = self.qualified(name);
        match self.declared.get(&key) {
            Some(Some(_)) if if_not_exists => return Ok(()),
            Some(Some(_)) => bail!(Usage, "{name} is declared already"),
            _ => {}
        }
        let Some(path) = self.paths.get(&name.to_string()).or(declaration.location.as_ref()).cloned() else {
            bail!(Usage, "{name} has no LOCATION; give one, or --table {name}=PATH");
        };
        let table = declared::table(name.to_string(), declaration, self.locate(&path)?, &self.reading)?;
        self.declared.insert(key, Some(Entry::Table(Arc::new(table))));
        Ok(())
    }

    pub fn declare_view(&mut self, name: &TableName, columns: &[String], query: &ast::Query) {
        let view = View {
            query: Box::new(query.clone()),
            columns: columns.to_vec(),
            database: self.database.clone(),
        };
        self.declared.insert(self.qualified(name), Some(Entry::View(view)));
    }

    pub fn forget(&mut self, name: &TableName) {
        self.declared.insert(self.qualified(name), None);
    }

    pub fn locate(&mut self, path: &str) -> Result<Location> {
        self.mounts.locate(path)
    }

    pub fn open_path(&mut self, name: &str, path: &str, hints: &Hints) -> Result<Arc<Table>> {
        let location = self.locate(path)?;
        undeclared::table(name, self.spool.keep(location)?, hints, &self.reading).map(Arc::new)
    }

    pub fn find(&mut self, name: &TableName, hints: &Hints) -> Result<Entry> {
        if let Some(Some(entry)) = self.declared.get(&self.qualified(name)) {
            return Ok(entry.clone());
        } else if let Some(path) = self.paths.get(&name.to_string()).cloned() {
            return self.open_path(&name.to_string(), &path, hints).map(Entry::Table);
        }
        let known = self.declared.keys().map(|name| &name.table).chain(self.paths.keys());
        bail!(
            Usage,
            "there is no table {name}{}; put a path in quotes, or use --table {name}=PATH",
            nearest(&name.table, known)
        )
    }
}
