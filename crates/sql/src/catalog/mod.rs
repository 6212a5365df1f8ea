//! The tables that a script can name: paths, `--table`, its own declarations, and the metastore's.

pub mod declared;
mod latent;
mod listing;
mod partition;
mod table;
mod text_columns;
mod undeclared;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::sql::sqlparser::ast;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{DataFile, Location};
use mrjoin_core::spec::TableSpec;
use mrjoin_storage::{Config, Mounts};

pub use latent::Latent;
pub use listing::PartitionValues;
pub use partition::{partition_name, partition_values};
pub use table::{Column, Layout, Listing, Table, TableFile};
pub use undeclared::{Hints, Reading};

use crate::failure::nearest;
use crate::metastore::{Metastore, Registered};
use crate::syntax::{Declaration, TableName, parse_query};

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
    mounts: table::SharedMounts,
    /// From `--metastore`.
    metastore_uris: Option<String>,
    metastore: Option<Arc<Metastore>>,
    reading: Reading,
    /// From `--table`.
    paths: HashMap<String, String>,
    /// `None` for a name that the script has dropped.
    declared: HashMap<TableName, Option<Entry>>,
    spool: undeclared::Spool,
}

impl Catalog {
    pub fn new(
        paths: &[(String, String)],
        reading: Reading,
        metastore_uris: Option<String>,
        mounts: Mounts,
    ) -> Catalog {
        let paths = paths.iter().map(|(name, path)| (name.to_lowercase(), path.clone())).collect();
        let (declared, spool) = Default::default();
        Catalog {
            database: "default".into(),
            mounts: table::SharedMounts::new(mounts),
            metastore_uris,
            metastore: None,
            reading,
            paths,
            declared,
            spool,
        }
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
        match self.declared.get(&key).map(Option::is_some) {
            Some(true) if if_not_exists => return Ok(()),
            Some(true) => bail!(Usage, "{name} is declared already"),
            None if if_not_exists
                && !self.paths.contains_key(&name.to_string())
                && self.registered(name)?.is_some() =>
            {
                return Ok(());
            }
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
        undeclared::table(name, self.spool.keep(location)?, Listing::Folders, hints, &self.reading)
            .map(Arc::new)
    }

    /// Declares one of the two tables that flags join. Their `--null` speaks of keys alone.
    pub fn declare_files(
        &mut self,
        name: &str,
        mut files: Vec<DataFile>,
        format: TableSpec,
        hints: &Hints,
    ) -> Result<Arc<Table>> {
        for file in
            files.iter_mut().filter(|file| file.status.file_type == mrjoin_core::files::FileType::Stream)
        {
            *file = mrjoin_core::files::list_table(&self.spool.keep(file.location.clone())?)?.remove(0);
        }
        let (location, reading) = (
            files.first().map_or(mrjoin_core::files::local(name), DataFile::root),
            Reading { format, nulls: Vec::new(), ..self.reading.clone() },
        );
        let table = Arc::new(undeclared::table(name, location, Listing::Given(files), hints, &reading)?);
        self.declared.insert(
            self.qualified(&TableName { database: None, table: name.into() }),
            Some(Entry::Table(table.clone())),
        );
        Ok(table)
    }

    /// It is not asked until a name is known nowhere else.
    fn metastore(&mut self) -> Result<Option<Arc<Metastore>>> {
        if self.metastore.is_none() {
            let config = if self.metastore_uris.is_none() { Config::of_hive()? } else { Config::default() };
            let configured = ["hive.metastore.uris", "metastore.thrift.uris"]
                .iter()
                .find_map(|name| config.get(name).filter(|uris| !uris.is_empty()));
            if configured.is_some()
                && config
                    .get("hive.metastore.sasl.enabled")
                    .is_some_and(|wanted| wanted.eq_ignore_ascii_case("true"))
            {
                bail!(
                    Usage,
                    "the metastore wants Kerberos, which mrjoin cannot speak to it; put the output of SHOW CREATE TABLE before the query"
                );
            }
            self.metastore = self
                .metastore_uris
                .clone()
                .or(configured)
                .map(|uris| Metastore::connect(&uris).map(Arc::new))
                .transpose()?;
        }
        Ok(self.metastore.clone())
    }

    fn registered(&mut self, name: &TableName) -> Result<Option<Registered>> {
        let database = name.database.clone().unwrap_or(self.database.clone());
        self.metastore()?.map_or(Ok(None), |metastore| Registered::find(&metastore, &database, &name.table))
    }

    fn entry_of(&self, name: &TableName, registered: Registered) -> Result<Entry> {
        let declaration = registered.declaration();
        if let Some(text) = registered.view_text() {
            let query = parse_query(&text)
                .map_err(|error| error.at(format_args!("the view {name} cannot be read")))?;
            // Spark keeps a view's text as it was written, with the database that was in use.
            let database = declaration
                .properties
                .get("view.catalogAndNamespace.part.1")
                .or(name.database.as_ref())
                .unwrap_or(&self.database)
                .clone();
            return Ok(Entry::View(View {
                query,
                columns: declaration.columns.into_iter().map(|column| column.name).collect(),
                database,
            }));
        }
        declared::refuse_managed(&name.to_string(), &declaration)?;
        let location = self
            .mounts
            .locate(declaration.location.as_deref().unwrap_or_default())
            .map_err(|error| error.at(name))?;
        let table = declared::table(name.to_string(), &declaration, location, &self.reading)?;
        Ok(Entry::Table(Arc::new(Table {
            listing: Listing::Metastore(Box::new(registered), self.mounts.clone()),
            ..table
        })))
    }

    pub fn find(&mut self, name: &TableName, hints: &Hints) -> Result<Entry> {
        if let Some(Some(entry)) = self.declared.get(&self.qualified(name)) {
            return Ok(entry.clone());
        } else if let Some(path) = self.paths.get(&name.to_string()).cloned() {
            return self.open_path(&name.to_string(), &path, hints).map(Entry::Table);
        }
        if !self.declared.contains_key(&self.qualified(name))
            && let Some(registered) = self.registered(name)?
        {
            return self.entry_of(name, registered);
        }
        let database = name.database.as_ref().unwrap_or(&self.database);
        let registered = self
            .metastore
            .as_ref()
            .and_then(|metastore| metastore.table_names(database).ok())
            .unwrap_or_default();
        let known = self.declared.keys().map(|name| &name.table).chain(self.paths.keys()).chain(&registered);
        bail!(
            Usage,
            "there is no table {name}{}; put a path in quotes, or use --table {name}=PATH or --metastore",
            nearest(&name.table, known)
        )
    }
}
