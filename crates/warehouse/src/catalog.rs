//! Finds what a name in a script stands for: a temporary table, a path, or what the warehouse has.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use mrjoin_core::error::{Error, Result, bail, error};
use mrjoin_core::files::Location;
use mrjoin_core::plan::{RowRules, TableDef, TableId};
use mrjoin_core::spec::{BadRows, TableSpec};
use mrjoin_core::text::Text;
use mrjoin_storage::Config;
use mrjoin_storage::transaction::{self, Means, Staging};
use mrjoin_syntax::ast::TableName;
use mrjoin_syntax::nearest;
use serde_json::{Value, json};

use crate::definition::{Database, Definition, Key, TableKind};
use crate::metastore::Metastore;
use crate::places::Places;
use crate::settings::Settings;
use crate::store::{Change, Folder, Overlay, Store};
use crate::table::{Listing, Table};
use crate::undeclared::{Hints, Undeclared};

/// What the command's flags say.
#[derive(Clone)]
pub struct Options {
    /// Names, each with a path.
    pub tables: Vec<(String, String)>,
    /// That of every table that is not declared.
    pub format: TableSpec,
    pub rules: RowRules,
    pub nulls: Vec<Text>,
    pub metastore: Option<String>,
    /// The folder that stands in for a metastore. Without one, what the script defines lasts only until it ends.
    pub warehouse: Option<String>,
}

/// Where a definition is kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    Temporary,
    /// Under `run` and `submit`, which declare tables whose folders are their partitions.
    Script,
    Warehouse,
}

pub enum Entry {
    Table(Rc<Table>),
    Files(Rc<Undeclared>),
    View(Box<View>),
}

pub struct View {
    pub definition: Definition,
    /// Where its tables are, unless it says.
    pub database: String,
}

pub struct Catalog {
    pub database: String,
    pub settings: Settings,
    pub places: Places,
    pub options: Options,
    /// In a rehearsal no store and no file is changed.
    pub is_rehearsal: bool,
    temporary: Rc<Overlay>,
    /// The metastore or the folder, if there is one. It is not asked until a name is known nowhere else.
    lasting: Rc<OnceCell<Option<Rc<dyn Store>>>>,
    /// That store, with what only this script knows.
    overlay: OnceCell<Rc<Overlay>>,
    /// The files that the current statement has looked at, by their path and the width of their alias.
    looked_at: RefCell<HashMap<(String, usize), Rc<Undeclared>>>,
}

/// A temporary table's name counts in every database.
fn temporary_key(table: &str) -> Key {
    Key::new("default", table)
}

impl Catalog {
    pub fn new(options: Options, settings: Settings, places: Places) -> Catalog {
        Catalog {
            database: "default".into(),
            settings,
            places,
            options,
            is_rehearsal: false,
            temporary: Rc::default(),
            lasting: Rc::default(),
            overlay: OnceCell::new(),
            looked_at: RefCell::default(),
        }
    }

    /// One in which a script that has not begun can be tried out.
    pub fn rehearsal(&self) -> Catalog {
        let fresh = Catalog::new(self.options.clone(), self.settings.clone(), self.places.clone());
        Catalog {
            is_rehearsal: true,
            lasting: self.lasting.clone(),
            database: self.database.clone(),
            ..fresh
        }
    }

    /// That of the metastore's Hive, if there is a metastore.
    pub fn hive_version(metastore: Option<&str>, site: &Config) -> Result<Option<u8>> {
        Metastore::find(metastore, site)?.map(|metastore| metastore.major_version()).transpose()
    }

    pub fn begin_statement(&self) {
        self.looked_at.borrow_mut().clear();
    }

    fn lasting(&self) -> Result<Option<Rc<dyn Store>>> {
        if self.lasting.get().is_none() {
            let store: Option<Rc<dyn Store>> = match (
                Metastore::find(self.options.metastore.as_deref(), &self.settings.site)?,
                &self.options.warehouse,
            ) {
                (Some(metastore), _) => Some(Rc::new(metastore)),
                (None, Some(folder)) => Some(Rc::new(Folder::open(&self.places.locate_here(folder)?)?)),
                (None, None) => None,
            };
            self.lasting.get_or_init(|| store);
        }
        Ok(self.lasting.get().cloned().flatten())
    }

    fn overlay(&self) -> Result<&Rc<Overlay>> {
        let below = self.lasting()?;
        Ok(self.overlay.get_or_init(|| Rc::new(Overlay::over(below))))
    }

    /// From which to read.
    pub fn store(&self, home: Home) -> Result<Rc<dyn Store>> {
        Ok(if home == Home::Temporary { self.temporary.clone() } else { self.overlay()?.clone() })
    }

    /// That which really keeps the changes of this home, if one does.
    pub fn lasting_store(&self, home: Home) -> Result<Option<Rc<dyn Store>>> {
        if home == Home::Warehouse && !self.is_rehearsal { self.lasting() } else { Ok(None) }
    }

    pub fn apply(&self, home: Home, change: &Change) -> Result<()> {
        self.lasting_store(home)?.map_or_else(|| self.store(home), Ok)?.apply(change)
    }

    /// Where the script's own CREATE puts a table that is not temporary.
    pub fn usual_home(&self) -> Home {
        if self.settings.is_plain { Home::Script } else { Home::Warehouse }
    }

    pub fn key(&self, name: &TableName) -> Key {
        Key::new(name.database.as_ref().unwrap_or(&self.database), &name.table)
    }

    pub fn key_in(&self, home: Home, name: &TableName) -> Key {
        if home == Home::Temporary && name.database.is_none() && !self.settings.is_hive() {
            temporary_key(&name.table)
        } else {
            self.key(name)
        }
    }

    /// From `--table`.
    pub fn given_path(&self, name: &TableName) -> Option<&str> {
        self.options
            .tables
            .iter()
            .rfind(|(own, _)| own.to_lowercase() == name.to_string())
            .map(|(_, path)| path.as_str())
    }

    pub fn database(&self, name: &str) -> Result<Database> {
        let store = self.store(Home::Warehouse)?;
        let missing = || {
            Ok(error!(
                Usage,
                "there is no database {name} {}",
                nearest(name, store.databases()?).trim_start()
            ))
        };
        store.database(name)?.map_or_else(|| missing().and_then(Err), Ok)
    }

    /// The warehouse's own table of this name, whatever the script has declared or dropped.
    pub fn lasting_definition(&self, key: &Key) -> Result<Option<Definition>> {
        self.lasting()?.map_or(Ok(None), |store| store.table(key))
    }

    /// Whether a script under `run` or `submit` has dropped or declared this name.
    pub fn is_redefined(&self, key: &Key) -> Result<bool> {
        Ok(self.settings.is_plain && self.overlay()?.own_table(key).is_some())
    }

    pub fn definition(&self, name: &TableName) -> Result<Option<(Home, Definition)>> {
        let key = self.key(name);
        if let Some(found) = self.temporary.table(&self.key_in(Home::Temporary, name))? {
            return Ok(Some((Home::Temporary, found)));
        } else if self.is_redefined(&key)? {
            return Ok(self.overlay()?.table(&key)?.map(|found| (Home::Script, found)));
        } else if self.given_path(name).is_some() {
            return Ok(None);
        }
        // A killed CREATE TABLE AS has left its lock where the table is to be.
        let store = self.store(Home::Warehouse)?;
        let mut found = store.table(&key)?;
        let place = match &found {
            Some(table) => Some(table.location().to_owned()),
            None => {
                store.database(&key.database)?.map(|database| format!("{}/{}", database.location, key.table))
            }
        };
        if let Some(place) =
            place.filter(|place| !place.is_empty()).and_then(|place| self.places.locate(&place).ok())
            && self.settle(&place)?
        {
            found = store.table(&key)?;
        }
        Ok(found.map(|found| (Home::Warehouse, found)))
    }

    pub fn existing(&self, name: &TableName) -> Result<(Home, Definition)> {
        self.definition(name)?.ok_or_else(|| self.missing(name))
    }

    fn missing(&self, name: &TableName) -> Error {
        let key = self.key(name);
        if let Some(error) = self.database(&key.database).err().filter(|_| !self.settings.is_plain) {
            return error;
        }
        let mut known =
            self.store(Home::Warehouse).and_then(|store| store.tables(&key.database)).unwrap_or_default();
        known.extend(self.temporary.own_tables().into_iter().map(|table| table.key.table));
        known.extend(self.options.tables.iter().map(|(name, _)| name.to_lowercase()));
        let advice = match self.overlay().ok().filter(|_| !self.settings.is_plain) {
            Some(store) => format!("the warehouse is {}", store.name()),
            None => format!("put a path in quotes, or use --table {name}=PATH or --metastore"),
        };
        error!(Usage, "there is no table {name}{}; {advice}", nearest(&name.table, known))
    }

    pub fn find(&self, name: &TableName, hints: &Hints) -> Result<Entry> {
        match (self.definition(name)?, self.given_path(name)) {
            (Some((_, definition)), _) if definition.kind == TableKind::View => {
                // Spark keeps a view's text as it was written, with the database that was in use.
                let database = definition
                    .property("view.catalogAndNamespace.part.1")
                    .unwrap_or(&definition.key.database)
                    .into();
                Ok(Entry::View(Box::new(View { definition, database })))
            }
            (Some((home, definition)), _) => {
                self.table(home, definition).map(|table| Entry::Table(Rc::new(table)))
            }
            (None, Some(path)) => self.files(&name.to_string(), path, hints).map(Entry::Files),
            (None, None) => Err(self.missing(name)),
        }
    }

    pub fn table(&self, home: Home, definition: Definition) -> Result<Table> {
        if definition.location().is_empty() {
            let name = &definition.key;
            bail!(
                Usage,
                "{name} has no LOCATION; give it one, use --table {name}=PATH, or run the script with mrjoin hive"
            );
        }
        let location =
            self.places.locate(definition.location()).map_err(|error| error.at(&definition.key))?;
        let listing = match home {
            Home::Script => self.settle(&location).map(|_| Listing::Folders)?,
            _ => Listing::Registered {
                store: self.store(home)?,
                places: self.places.clone(),
                settings: self.settings.clone(),
            },
        };
        let bad_rows = if self.settings.is_plain { self.options.rules.bad_rows } else { BadRows::Pad };
        Table::declared(definition, location, listing, &self.settings, bad_rows)
    }

    pub fn files(&self, name: &str, path: &str, hints: &Hints) -> Result<Rc<Undeclared>> {
        let key = (path.to_owned(), hints.alias.len());
        if let Some(known) = self.looked_at.borrow().get(&key) {
            return Ok(known.clone());
        }
        let location = self.places.rereadable(self.places.locate(path)?)?;
        self.settle(&location)?;
        let def = TableDef::new(TableId::Named(name.into()), self.options.format.clone(), self.options.rules);
        let files = Rc::new(Undeclared::look_at(location, None, def, self.options.nulls.clone(), hints)?);
        self.looked_at.borrow_mut().insert(key, files.clone());
        Ok(files)
    }

    fn with_means<T>(&self, work: impl FnOnce(&Means) -> Result<T>) -> Result<T> {
        let tell = |note: &Value| {
            let change = serde_json::from_value(note["change"].clone())
                .map_err(|cause| error!(Input, "a journal is damaged: {cause}"))?;
            match self.lasting()? {
                Some(store) if note["store"] == store.name() => store.apply(&change),
                _ => bail!(
                    Output,
                    "it has yet to tell the warehouse {}; run any statement on the table with that warehouse",
                    note["store"]
                ),
            }
        };
        let places = self.places.clone();
        work(&Means { locate: &move |path| places.locate(path), tell: &tell })
    }

    /// Lets another run's commit to this folder end. Returns whether there was one.
    pub fn settle(&self, root: &Location) -> Result<bool> {
        self.with_means(|means| transaction::settle(root, means))
    }

    /// Makes changes to files and to definitions, which are each of one of the stagings, all at once.
    pub fn commit(
        &self,
        work: Vec<(Staging, Home, Vec<Change>)>,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let (mut stagings, mut fleeting) = (Vec::new(), Vec::new());
        for (mut staging, home, changes) in work {
            match self.lasting_store(home)? {
                Some(store) => staging
                    .notes
                    .extend(changes.iter().map(|change| json!({"store": store.name(), "change": change}))),
                None => fleeting.extend(changes.into_iter().map(|change| (home, change))),
            }
            stagings.push(staging);
        }
        self.with_means(|means| transaction::commit(stagings, means, check))?;
        fleeting.iter().try_for_each(|(home, change)| self.apply(*home, change))
    }
}
