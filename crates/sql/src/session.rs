//! Takes a script's statements in turn, and keeps what they declare.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::Location;
use mrjoin_core::plan::RowRules;
use mrjoin_core::rows::{Delimiter, Format, LineBreaks, Writing};
use mrjoin_core::spec::{BadRows, Spec};

use crate::catalog::{Catalog, Layout, Reading, declared};
use crate::engine::Engine;
use crate::exec::account::Ledger;
use crate::failure::{Ours, at};
use crate::output::{Encoding, Heading};
use crate::planner::scope::{Mention, Resolver};
use crate::planner::{Checks, Planner, binder};
use crate::query::Query;
use crate::semantics::analysis::analyse;
use crate::syntax::{Action, Statement, Target};
use crate::text::TextOutput;
use crate::values::format::formatter;

pub struct Options {
    /// The left table's format is that of every table that is not declared.
    pub spec: Spec,
    /// Names, each with a path.
    pub tables: Vec<(String, String)>,
    pub threads: usize,
    pub memory: u64,
    /// Whether each join's share of matched rows is checked.
    pub counts_matches: bool,
    /// Whether rows that a statement sends nowhere are read by a person.
    pub is_terminal: bool,
}

pub struct Session {
    options: Options,
    catalog: Catalog,
    zone: Option<String>,
}

impl Session {
    pub fn new(options: Options) -> Session {
        let spec = &options.spec;
        let rules = RowRules { bad_rows: spec.bad_rows, as_is: spec.as_is, is_declared: false };
        let reading = Reading { format: spec.tables.left.clone(), rules, nulls: spec.nulls.clone() };
        Session { catalog: Catalog::new(&options.tables, reading), zone: None, options }
    }

    pub fn locate(&mut self, path: &str) -> Result<Location> {
        self.catalog.locate(path)
    }

    /// Carries a statement out, or plans it if it is a query.
    pub fn prepare(&mut self, statement: &Statement) -> Result<Option<Query>> {
        let mut prepare = || {
            match &statement.action {
                Action::Nothing => {}
                Action::SetZone(zone) => self.zone = Some(zone.clone()),
                Action::Use(database) => self.catalog.database = database.clone(),
                Action::Declare { name, table, if_not_exists } => {
                    self.catalog.declare(name, table, *if_not_exists)?
                }
                Action::DeclareView { name, columns, query } => {
                    self.catalog.declare_view(name, columns, query)
                }
                Action::Forget(name) => self.catalog.forget(name),
                Action::Query { query, target, explains } => {
                    return self.plan(statement, (**query).clone(), target.as_ref(), *explains).map(Some);
                }
            }
            Ok(None)
        };
        prepare().map_err(|error| at(error, statement.span))
    }

    fn plan(
        &mut self,
        statement: &Statement,
        mut query: ast::Query,
        target: Option<&Target>,
        explains: bool,
    ) -> Result<Query> {
        let mut resolver = Resolver::new(&mut self.catalog, &query, &statement.aliases);
        let (columns, mentions) = (resolver.query(&mut query)?, resolver.mentions);
        let Options { spec, threads, memory, counts_matches, .. } = &self.options;
        let (encoding, engine) = (
            self.encoding(target, &mentions, columns.len())?,
            Engine::new(*threads, *memory, self.zone.as_deref())?,
        );
        let text = if let Encoding::Text { output, .. } = &encoding { Some(output) } else { None };
        let bound = binder::bind(&query, &mentions, &columns, text, &engine.config())?;
        let plan = analyse(bound.plan, &engine.config(), &spec.ignore).ours()?;
        plan.schema().fields().iter().try_for_each(|field| {
            formatter(&datafusion::arrow::array::new_empty_array(field.data_type())).map(drop)
        })?;

        let (ledger, checks) = (
            Ledger::default(),
            Checks { unique: spec.unique, counts_matches: *counts_matches, as_is: spec.as_is },
        );
        let logical = Planner { engine: &engine, ledger: &ledger, checks }.plan(plan)?;
        let heading = Heading {
            names: columns.into_iter().map(|column| column.spelling).collect(),
            spans: bound.spans,
        };
        let directory = match target {
            Some(Target::Directory { path, .. }) => Some(format!("{}/", path.trim_end_matches('/'))),
            _ => None,
        };
        Ok(Query {
            explains,
            directory,
            encoding,
            heading,
            physical: engine.physical(&logical).ours()?,
            logical,
            ledger,
            engine,
        })
    }

    fn encoding(&self, target: Option<&Target>, mentions: &[Mention], width: usize) -> Result<Encoding> {
        let spec = &self.options.spec;
        match target {
            None if self.options.is_terminal => Ok(Encoding::Terminal),
            None => {
                let first = mentions.iter().find_map(|mention| mention.table.text_layout());
                let format = spec.output_format(
                    first.map_or(Format::new(Delimiter::TAB, None), |layout| layout.schema.format),
                );
                let output = TextOutput::new(
                    Writing { format, line_breaks: LineBreaks::Quoted },
                    spec.fill.as_deref(),
                )?;
                let has_header = spec.output_header
                    && !format.is_hive()
                    && mentions.iter().any(|mention| mention.table.has_header);
                Ok(Encoding::Text { output: Arc::new(output), has_header })
            }
            Some(Target::Directory { path, storage, .. }) => {
                match declared::layout(path, storage, &Default::default(), width, BadRows::Fail)? {
                    Layout::Text(layout) => {
                        let writing =
                            Writing { format: layout.schema.format, line_breaks: LineBreaks::Forbidden };
                        let null = layout.nulls.first().map_or(Vec::new(), |null| null.to_vec());
                        Ok(Encoding::Text {
                            output: Arc::new(TextOutput { writing, null }),
                            has_header: false,
                        })
                    }
                    Layout::Columnar => bail!(Usage, "Parquet and ORC are not supported"),
                }
            }
            Some(Target::Table { .. }) => bail!(Usage, "INSERT OVERWRITE TABLE is not supported"),
        }
    }
}
