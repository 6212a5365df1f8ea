//! Views, as their text and their properties describe them.

use std::mem::replace;
use std::rc::Rc;

use mrjoin_core::error::{Result, bail};
use mrjoin_syntax::{parse_query, parse_type};
use mrjoin_values::{Dialect, Zone};
use mrjoin_warehouse::{Definition, View};

use super::Binder;
use super::scope::{Named, Relation};
use crate::build::as_columns;

const DEEPEST: usize = 100;

/// Those whose result depends on the time zone.
const OF_THE_ZONE: [&str; 7] = [
    "from_unixtime",
    "unix_timestamp",
    "to_unix_timestamp",
    "timestamp_seconds",
    "timestamp_millis",
    "unix_millis",
    "now",
];

impl Binder<'_> {
    pub(super) fn view(&mut self, view: &View) -> Result<Relation> {
        let key = &view.definition.key;
        let common = match self.views.get(key).cloned() {
            Some(Some(common)) => common,
            Some(None) => bail!(Usage, "the view {key} uses itself"),
            None if self.views.values().filter(|view| view.is_none()).count() == DEEPEST => {
                bail!(Usage, "views nest more than the limit of {DEEPEST} deep")
            }
            None => {
                self.views.insert(key.clone(), None);
                let relation =
                    self.view_query(view).map_err(|error| error.at(format_args!("the view {key}")))?;
                let common = self.common(&key.to_string(), relation);
                self.views.insert(key.clone(), Some(common.clone()));
                common
            }
        };
        Ok(self.use_of(&common))
    }

    fn view_query(&mut self, View { definition, database }: &View) -> Result<Relation> {
        let query =
            parse_query(definition.expanded_text.as_deref().unwrap_or_default(), self.dialect.engine)?;
        super::check_functions(&query.functions)?;
        let setting = |name: &str| {
            definition
                .property(&format!("view.sqlConfig.spark.sql.{name}"))
                .filter(|_| !self.dialect.is_hive())
        };
        let zone = setting("session.timeZone")
            .and_then(Zone::named)
            .filter(|zone| zone.name() != self.dialect.zone.name());
        let text = definition.expanded_text.as_deref().unwrap_or_default().to_lowercase();
        if let Some(zone) = zone.filter(|_| {
            text.contains("current_")
                || query.functions.iter().any(|name| OF_THE_ZONE.contains(&name.key.as_str()))
        }) {
            bail!(
                Usage,
                "it was made in the time zone {zone}, and reading it in another is not supported; SET TIME ZONE '{zone}'"
            );
        }
        let is_ansi = setting("ansi.enabled")
            .map_or(self.dialect.is_ansi, |is_ansi| is_ansi.eq_ignore_ascii_case("true"));
        let own = Rc::new(Dialect { is_ansi, ..Dialect::clone(&self.dialect) });
        let (dialect, database) =
            (replace(&mut self.dialect, own), replace(&mut self.database, database.clone()));
        let common_tables = std::mem::take(&mut self.common_tables);
        let relation =
            self.query(&query.tree, None).and_then(|relation| self.as_declared(relation, definition));
        (self.dialect, self.database, self.common_tables) = (dialect, database, common_tables);
        relation
    }

    /// A view keeps the columns that it was made with, whatever has become of its tables. Spark finds them by their
    /// names, and Hive's text has them in order.
    fn as_declared(&mut self, Relation { plan, columns }: Relation, view: &Definition) -> Result<Relation> {
        let declared = &view.storage.columns;
        if declared.is_empty() {
            return Ok(Relation { plan, columns });
        }
        let names = view.numbered_properties("view.query.out.col");
        let mut values = Vec::new();
        for (index, own) in declared.iter().enumerate() {
            let name = names.get(index).map_or(own.name.to_lowercase(), |name| name.to_lowercase());
            let mut called_so = columns.iter().filter(|column| column.name == name);
            let in_place = columns.get(index).filter(|_| columns.len() == declared.len());
            let found = match (called_so.next(), called_so.next()) {
                (Some(only), None) if !names.is_empty() || in_place.is_none() => Some(only),
                _ => in_place,
            };
            let Some(Named { column, .. }) = found else {
                bail!(Usage, "its query no longer gives the column {name}")
            };
            let ty = parse_type(&own.ty)
                .ok()
                .filter(|ty| !ty.is_text() && !ty.is_nested())
                .unwrap_or(column.ty.clone());
            values.push(self.at(Default::default()).cast(column.expr(), &ty)?);
        }
        let (plan, own) = as_columns(plan, values, self.typing);
        Ok(Relation {
            plan,
            columns: declared
                .iter()
                .zip(own)
                .map(|(declared, column)| Named::new(&declared.name, column))
                .collect(),
        })
    }
}
