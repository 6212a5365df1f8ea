//! Takes a script's statements in turn, and keeps what they declare.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, new_empty_array};
use datafusion::arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{DataFile, Location};
use mrjoin_core::plan::RowRules;
use mrjoin_core::rows::{Delimiter, Format, LineBreaks, Writing};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::{BadRows, Spec};
use mrjoin_storage::Mounts;

use crate::catalog::{Catalog, Entry, Hints, Layout, Reading, declared};
use crate::engine::Engine;
use crate::exec::account::Ledger;
use crate::failure::{Ours, at};
use crate::from_flags;
use crate::output::{Encoding, Heading, check_names};
use crate::planner::binder::{self, Bound};
use crate::planner::lowering::lower;
use crate::planner::scope::{Mention, Resolver};
use crate::planner::{Checks, Optimised, Planner, describe, direct};
use crate::query::Query;
use crate::semantics::analysis::analyse;
use crate::stages::{Cluster, Last, Stager};
use crate::syntax::{self, Action, Statement, Storage, serde};
use crate::target::Target;
use crate::text::TextOutput;
use crate::values::Zone;
use crate::values::bytes::protect;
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
    /// That of rows whose statement does not say where they go.
    pub format: OutputFormat,
    /// A folder for those rows, and any columns that partition it.
    pub folder: Option<(String, Vec<String>)>,
    pub metastore: Option<String>,
    /// Where queries run, if not here.
    pub cluster: Option<Rc<dyn Cluster>>,
    /// Whether queries are only explained.
    pub is_dry: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputFormat {
    Text,
    Parquet,
    Terminal,
}

pub struct Session {
    options: Options,
    catalog: Catalog,
    zone: Zone,
}

impl Session {
    pub fn new(options: Options, mounts: Mounts) -> Session {
        let spec = &options.spec;
        let rules = RowRules::of(spec, Side::Left);
        let reading = Reading { format: spec.tables.left.clone(), rules, nulls: spec.nulls.clone() };
        Session {
            catalog: Catalog::new(&options.tables, reading, options.metastore.clone(), mounts),
            zone: Zone::default(),
            options,
        }
    }

    pub fn locate(&mut self, path: &str) -> Result<Location> {
        self.catalog.locate(path)
    }

    /// Carries a statement out, or plans it if it is a query.
    pub fn prepare(&mut self, statement: &Statement) -> Result<Option<Query>> {
        let mut prepare = || {
            match &statement.action {
                Action::Nothing => {}
                Action::SetZone(zone) => self.zone = Zone::named(zone).unwrap_or_default(),
                Action::Use(database) => self.catalog.database = database.clone(),
                Action::Declare { name, table, if_not_exists } => {
                    self.catalog.declare(name, table, *if_not_exists)?
                }
                Action::DeclareView { name, columns, query } => {
                    self.catalog.declare_view(name, columns, query)
                }
                Action::Forget(name) => self.catalog.forget(name),
                Action::Query { query, target, explains } => {
                    return self
                        .plan((**query).clone(), Names::Spelt(&statement.aliases), target.as_ref(), *explains)
                        .map(Some);
                }
            }
            Ok(None)
        };
        prepare().map_err(|error| at(error, statement.span))
    }

    /// Plans the join that flags describe.
    pub fn prepare_join(&mut self, files: Sides<Vec<DataFile>>) -> Result<Query> {
        let spec = Spec { output_header: true, ..self.options.spec.clone() };
        let declare = |side: Side| {
            let hints = Hints {
                names: spec.names_for(side).map(|name| protect(name).to_lowercase()).collect(),
                ..Hints::default()
            };
            self.catalog.declare_files(
                &side.to_string(),
                files[side].clone(),
                spec.tables[side].clone(),
                &hints,
            )
        };
        let (query, names) = from_flags::query(&spec, &Sides::try_new(declare)?)?;
        self.plan(*query, Names::OfFlags(names), None, false)
    }

    fn plan(
        &mut self,
        mut query: ast::Query,
        names: Names,
        written: Option<&syntax::Target>,
        explains: bool,
    ) -> Result<Query> {
        let none = HashMap::new();
        let mut resolver = Resolver::new(
            &mut self.catalog,
            &query,
            if let Names::Spelt(aliases) = names { aliases } else { &none },
        );
        let (columns, mentions) = (resolver.query(&mut query)?, resolver.mentions);
        let is_named =
            !matches!(names, Names::OfFlags(None)) && mentions.iter().any(|mention| mention.table.has_header);
        let (target, encoding) = self.destination(written, &mentions, columns.len(), is_named)?;
        let Options { spec, threads, memory, counts_matches, .. } = &self.options;
        let engine = Engine::new(*threads, *memory, self.zone)?;

        let is_shaped = target.as_ref().is_some_and(|target| target.is_table() || !target.dynamic.is_empty());
        let text = match &encoding {
            Encoding::Text { output, .. } if !is_shaped => Some(output),
            _ => None,
        };
        let Bound { mut plan, spans } = binder::bind(&query, &mentions, &columns, text, &engine.config())?;
        let names = if let Names::OfFlags(Some(names)) = names {
            names
        } else {
            columns.into_iter().map(|column| column.spelling).collect()
        };
        let mut heading = Heading { names, types: Vec::new(), spans };
        if let Some(target) = target.as_ref().filter(|_| is_shaped) {
            // The casts that it adds need the first analysis's types, and then an analysis of their own.
            plan = target.shape(analyse(plan, &engine.config(), &spec.ignore).ours()?, &mut heading)?;
        }
        let plan = analyse(plan, &engine.config(), if is_shaped { &[] } else { &spec.ignore }).ours()?;
        heading.types = plan.schema().fields().iter().map(|field| field.data_type().clone()).collect();
        heading.types.iter().try_for_each(|data_type| formatter(&new_empty_array(data_type)).map(drop))?;
        if let Encoding::Parquet { .. } = encoding {
            check_names(&heading.names)?;
        }

        let checks = Checks { unique: spec.unique, counts_matches: *counts_matches, as_is: spec.as_is };
        let (ledger, cluster, explains) =
            (Ledger::default(), self.options.cluster.as_deref(), explains || self.options.is_dry);
        cluster.into_iter().for_each(|cluster| cluster.begin(target.as_ref()));
        let evaluate = |Optimised { plan, estimator }| {
            let schema = plan.schema().inner().clone();
            let last = match cluster {
                Some(cluster) => Stager::new(&engine, &ledger, checks, cluster, &estimator, explains)?
                    .run_for_client(plan, true)?,
                None => lower(plan, &estimator, &ledger, checks, engine.join_budget)
                    .map(|(plan, supplies)| Last::Here(Box::new(plan), supplies))?,
            };
            let Last::Here(plan, supplies) = last else { return stand_in(schema) };
            engine.physical(&plan, supplies, &ledger).and_then(|plan| engine.collect(plan)).ours()
        };
        let optimised =
            Planner { engine: &engine, checks, is_for_a_cluster: cluster.is_some(), evaluate: &evaluate }
                .plan(plan)?;
        let (settled, direct) =
            (ledger.account(), direct::plan(&optimised.plan, &optimised.estimator, spec)?);
        let (logical, supplies) =
            lower(optimised.plan.clone(), &optimised.estimator, &ledger, checks, engine.join_budget)?;
        let (steps, physical) = (describe(&logical), engine.physical(&logical, supplies, &ledger).ours()?);
        Ok(Query {
            explains,
            target,
            encoding,
            heading,
            steps,
            optimised,
            checks,
            settled,
            direct,
            physical,
            ledger,
            engine,
        })
    }

    fn destination(
        &mut self,
        written: Option<&syntax::Target>,
        mentions: &[Mention],
        width: usize,
        is_named: bool,
    ) -> Result<(Option<Target>, Encoding)> {
        match written {
            None => {
                let partitioned = self
                    .options
                    .folder
                    .clone()
                    .map(|(path, columns)| Target::folder(self.locate(&path)?, columns));
                Ok((partitioned.transpose()?, self.encoding_of_flags(mentions, is_named)?))
            }
            Some(syntax::Target::Directory { path, storage }) => {
                let layout = declared::layout(path, storage, &Default::default(), width, BadRows::Fail)?;
                Ok((
                    Some(Target::folder(self.locate(path)?, Vec::new())?),
                    self.encoding_of(path, storage, &layout)?,
                ))
            }
            Some(syntax::Target::Table { name, partition }) => {
                let Entry::Table(table) = self.catalog.find(name, &Hints::default())? else {
                    bail!(Usage, "{name} is a view, and cannot be written")
                };
                let target = Target::table(table.clone(), partition)?;
                Ok((
                    Some(target),
                    self.encoding_of(
                        &table.name,
                        &table.declaration.as_ref().expect("a target has one").storage,
                        &table.layout,
                    )?,
                ))
            }
        }
    }

    fn parquet(&self) -> Encoding {
        Encoding::Parquet { zone: self.zone, group_bytes: 0 }
            .within(self.options.memory, self.options.threads)
    }

    fn encoding_of_flags(&self, mentions: &[Mention], is_named: bool) -> Result<Encoding> {
        let spec = &self.options.spec;
        let first = mentions.iter().find_map(|mention| mention.table.text_layout());
        let format = spec
            .output_format(first.map_or(Format::new(Delimiter::TAB, None), |layout| layout.schema.format));
        let output = Arc::new(TextOutput::new(
            Writing { format, line_breaks: LineBreaks::Quoted },
            spec.fill.as_deref(),
        )?);
        Ok(match self.options.format {
            OutputFormat::Text => {
                Encoding::Text { output, has_header: spec.output_header && !format.is_hive() && is_named }
            }
            OutputFormat::Parquet => self.parquet(),
            OutputFormat::Terminal => Encoding::Terminal,
        })
    }

    fn encoding_of(&self, name: &str, storage: &Storage, layout: &Layout) -> Result<Encoding> {
        match layout {
            Layout::Text(layout) => {
                let writing = Writing { format: layout.schema.format, line_breaks: LineBreaks::Forbidden };
                let null = layout.nulls.first().map_or(Vec::new(), |null| null.to_vec());
                Ok(Encoding::Text { output: Arc::new(TextOutput { writing, null }), has_header: false })
            }
            Layout::Columnar if storage.serde_name() == serde::ORC => {
                bail!(Usage, "{name} is ORC, which mrjoin does not write; store it as Parquet")
            }
            Layout::Columnar => Ok(self.parquet()),
        }
    }
}

/// A row for a subquery whose jobs were only described.
fn stand_in(schema: SchemaRef) -> Result<RecordBatch> {
    log::warn!(
        "the value of a subquery is not known before its jobs run, so the rest is planned for a made-up one"
    );
    let value = |field: &FieldRef| ScalarValue::new_default(field.data_type())?.to_array();
    RecordBatch::try_new(schema.clone(), schema.fields().iter().map(value).collect::<Result<_, _>>().ours()?)
        .ours()
}

/// Where the names of a result's columns come from.
enum Names<'a> {
    /// From the query, with how its aliases were spelt.
    Spelt(&'a HashMap<String, String>),
    OfFlags(Option<Vec<String>>),
}
