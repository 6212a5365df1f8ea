//! CREATE VIEW.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::text::count;
use mrjoin_planner::Bound;
use mrjoin_syntax::ast::{CreateView, TableName};
use mrjoin_syntax::{Position, parse_query};
use mrjoin_warehouse::{Change, Column, Definition, Home, Key, SparkSchema, TableKind, define_columns};

use super::create::column_of;
use crate::session::Session;

impl Session<'_> {
    pub(super) fn create_view(&mut self, create: &CreateView) -> Result<()> {
        let (name, is_plain) = (&create.name, self.catalog.settings.is_plain);
        let home = if create.is_temporary { Home::Temporary } else { self.catalog.usual_home() };
        let old = self
            .catalog
            .definition(name)?
            .filter(|(found, _)| (*found == Home::Temporary) == create.is_temporary);
        match &old {
            Some(_) if create.if_not_exists => return Ok(()),
            Some((_, old))
                if !is_plain
                    && (!create.replaces || (old.kind != TableKind::View && !create.is_temporary)) =>
            {
                bail!(Usage, "{name} exists already")
            }
            _ => {}
        }
        let mut view = Definition {
            key: self.catalog.key_in(home, name),
            kind: TableKind::View,
            properties: create.properties.clone(),
            ..Definition::default()
        };
        (view.original_text, view.expanded_text) = (Some(create.text.clone()), Some(create.text.clone()));
        view.storage.columns = create.columns.iter().map(column_of).collect();
        view.properties.extend(create.comment.clone().map(|comment| ("comment".into(), comment)));
        if home != Home::Warehouse || !self.dialect.is_hive() {
            let place = [("numParts", "2"), ("part.0", "spark_catalog"), ("part.1", &self.catalog.database)];
            view.properties.extend(
                place.map(|(name, value)| (format!("view.catalogAndNamespace.{name}"), value.into())),
            );
        }
        // Under `run` only a query that uses the view shows which names of its files are needed.
        let bound = (!is_plain).then(|| self.bind(&create.query, &Default::default())).transpose()?;
        if let Some(bound) = bound.filter(|_| home == Home::Warehouse) {
            self.make_lasting(&mut view, bound)?;
        }
        self.catalog
            .apply(home, &if old.is_some() { Change::AlterTable(view) } else { Change::CreateTable(view) })
    }

    /// Gives it what its engine keeps of a view, so that it means the same in any later session.
    fn make_lasting(&self, view: &mut Definition, bound: Bound) -> Result<()> {
        Key::check_name(&view.key.table)?;
        self.catalog.database(&view.key.database)?;
        let (given, text) =
            (std::mem::take(&mut view.storage.columns), view.original_text.clone().unwrap_or_default());
        if !given.is_empty() && given.len() != bound.columns.len() {
            bail!(
                Usage,
                "the query gives {}, and the view has {}",
                count(bound.columns.len(), "column"),
                count(given.len(), "name")
            );
        }
        let column = |(index, own): (usize, &mrjoin_planner::OutputColumn)| Column {
            ty: own.ty.to_string(),
            ..given.get(index).cloned().unwrap_or(Column { name: own.name.clone(), ..Column::default() })
        };
        let schema = SparkSchema {
            columns: bound.columns.iter().enumerate().map(column).collect(),
            partition_columns: Vec::new(),
        };
        define_columns(view, schema, &self.catalog.settings)?;
        for table in &bound.program.tables {
            let name = table.definition.as_ref().map(|own| TableName {
                database: None,
                table: own.key.table.clone(),
                position: Position::default(),
            });
            if name
                .map(|name| self.catalog.definition(&name))
                .transpose()?
                .flatten()
                .is_some_and(|(home, _)| home == Home::Temporary)
            {
                bail!(Usage, "the view {} would outlast the temporary table {}", view.key, table.name);
            }
        }
        if self.dialect.is_hive() {
            let places =
                self.bind(&parse_query(&text, self.dialect.engine)?.tree, &Default::default())?.unqualified;
            view.expanded_text = Some(qualified(&text, &places));
        } else {
            let names = bound
                .columns
                .iter()
                .enumerate()
                .map(|(index, own)| (format!("view.query.out.col.{index}"), own.name.clone()));
            view.properties.extend(names.chain([
                ("view.query.out.numCols".into(), bound.columns.len().to_string()),
                ("view.sqlConfig.spark.sql.ansi.enabled".into(), self.dialect.is_ansi.to_string()),
                ("view.sqlConfig.spark.sql.session.timeZone".into(), self.dialect.zone.name().into()),
            ]));
        }
        Ok(())
    }
}

/// A query with a database before each of the names that are at these places.
fn qualified(text: &str, places: &[(Position, String)]) -> String {
    let (mut whole, mut position) = (String::new(), Position::START);
    for character in text.chars() {
        if let Some((_, database)) = places.iter().find(|(place, _)| *place == position) {
            whole += &format!("`{database}`.");
        }
        whole.push(character);
        position = position.after(character.encode_utf8(&mut [0; 4]));
    }
    whole
}
