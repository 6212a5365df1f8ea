//! The FROM that several INSERTs share.
//!
//! Hive computes it once. Here each INSERT is a query of its own, and a source that numbers tied rows, or draws random
//! ones, would give each of them other rows. Such a source is first stored in a temporary table.

use std::collections::BTreeSet;

use mrjoin_core::error::Result;
use mrjoin_planner::is_repeatable;
use mrjoin_syntax::ast::{
    Alias, Body, CreateTable, Expr, ExprKind, Insert, Name, Query, Relation, Select, SelectItem, Storage,
    TableName,
};

use crate::session::{Depth, Session};

impl Session<'_> {
    /// With the INSERTs come the tables that were made for them.
    pub(super) fn with_sources_stored(
        &mut self,
        inserts: &[Insert],
        wanted_values: &BTreeSet<String>,
        depth: Depth,
    ) -> Result<(Vec<Insert>, Vec<TableName>)> {
        let (mut inserts, mut tables) = (inserts.to_vec(), Vec::new());
        if inserts.len() == 1 || depth != Depth::Run || !self.dialect.is_hive() {
            return Ok((inserts, tables));
        }
        let mut first = inserts[0].query.clone();
        let (with, position) = (first.with.clone(), first.position);
        for (index, source) in sources_of(&mut first).into_iter().enumerate() {
            let alias = match source {
                Relation::Table { name, alias } => {
                    alias.as_ref().map_or(Name::new(&name.table, position), |own| own.name.clone())
                }
                Relation::Subquery { alias: Some(alias), is_lateral: false, .. } => alias.name.clone(),
                _ => continue,
            };
            let everything =
                Expr { kind: ExprKind::Star { qualifier: Vec::new(), except: Vec::new() }, position };
            let items = vec![SelectItem { expr: everything, aliases: Vec::new() }];
            let select = Select { items, from: Some(source.clone()), ..Select::default() };
            let query = Query { with: with.clone(), ..Query::new(Body::Select(Box::new(select)), position) };
            if is_repeatable(self.bind(&query, wanted_values)?.program) {
                continue;
            }
            let name = TableName { database: None, table: format!("mrjoin_source_{}", index + 1), position };
            let storage = Storage { stored_as: Some("parquet".into()), ..Storage::default() };
            let create = CreateTable {
                name: name.clone(),
                is_temporary: true,
                storage,
                query: Some(query),
                ..CreateTable::default()
            };
            self.create_table(&create, wanted_values, depth)?;
            let stored = Relation::Table {
                name: name.clone(),
                alias: Some(Alias { name: alias, columns: Vec::new() }),
            };
            inserts
                .iter_mut()
                .for_each(|insert| *sources_of(&mut insert.query).remove(index) = stored.clone());
            tables.push(name);
        }
        Ok((inserts, tables))
    }
}

/// The tables and subqueries that a query's FROM joins, from left to right.
fn sources_of(query: &mut Query) -> Vec<&mut Relation> {
    fn leaves(relation: &mut Relation) -> Vec<&mut Relation> {
        match relation {
            Relation::Join(join) => [&mut join.left, &mut join.right].into_iter().flat_map(leaves).collect(),
            Relation::LateralView(view) => leaves(&mut view.input),
            leaf => vec![leaf],
        }
    }
    match &mut query.body {
        Body::Select(select) => select.from.iter_mut().flat_map(leaves).collect(),
        _ => Vec::new(),
    }
}
