//! Sets a session up as the flags of `run` or `submit` say.

use std::io::Read;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use mrjoin_core::error::{Context, Kind, Remedy, Result, bail};
use mrjoin_core::files::{STANDARD_INPUT, stdin};
use mrjoin_core::machine;
use mrjoin_core::plan::RowRules;
use mrjoin_core::rows::Codec;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::{self, Spec, TableSpec};
use mrjoin_sql::{
    Catalog, CatalogOptions, Engine, Options, OutputFormat, Places, Script, Session, Settings, StoredFile,
    Variables, Zone, on_a_deep_stack, recognise,
};
use mrjoin_stages::Cluster;
use mrjoin_storage::{Config, Mounts};
use serde_json::Value;

use super::front::{CommandFront, OutputFile};
use super::{QueryFlags, Request};
use crate::outcome::Outcome;
use crate::tables::Tables;
use crate::terminal::is_read_by_a_person;

/// Where a command's larger queries run.
#[derive(Clone)]
pub struct OnCluster {
    pub cluster: Rc<dyn Cluster>,
    pub config: Config,
    pub codec: Option<Codec>,
    /// Each job's plan, for the report.
    pub plans: Arc<Mutex<Vec<Value>>>,
}

pub fn run(request: &Request) -> Result<()> {
    on_a_deep_stack(|| {
        let flags @ QueryFlags { table, file, .. } = &request.common.query;
        let script = flags.script();
        let paths =
            table.iter().map(|(_, path)| path).chain(file).chain(script.iter().flat_map(Script::paths));
        request.common.carry_out(paths.map(String::as_str), request.output, |spec, outcome| {
            run_script(script.as_ref().map_err(Clone::clone)?, request, &spec, outcome)
                .map_err(|error| error.advised(advice))
        })
    })
}

pub fn has_columnar(tables: &Tables) -> Result<bool> {
    let firsts = Side::BOTH.map(|side| tables.sides[side].files.iter().find(|file| file.status.size > 0));
    // A damaged file is named before anything is said of the other table.
    let opened =
        firsts.into_iter().flatten().map(|file| recognise(file)?.map(|_| StoredFile::open(file)).transpose());
    Ok(opened.collect::<Result<Vec<_>>>()?.iter().any(Option::is_some))
}

/// A join by flags.
pub fn join(request: &Request, spec: Spec, tables: Tables, outcome: &mut Outcome) -> Result<()> {
    let files = Sides::new(|side| tables.sides[side].files.clone());
    on_a_deep_stack(|| in_a_session(request, &spec, outcome, |session| session.join(files, &spec)))
}

fn run_script(script: &Script, request: &Request, spec: &Spec, outcome: &mut Outcome) -> Result<()> {
    if spec.tables.left != (TableSpec { key: spec.tables.left.key.clone(), ..spec.tables.right.clone() }) {
        bail!(
            Usage,
            "in a query, format flags speak of every table; leave out --left- and --right-, or declare the table"
        );
    }
    match (request.output, script.results()) {
        (Some(output), 0) => bail!(Usage, "no statement gives rows for -o {output}"),
        (Some(output), several @ 2..) => {
            bail!(Usage, "{several} statements give rows, and -o {output} takes those of one")
        }
        _ => {}
    }
    outcome.results_to_come = script.queries();
    in_a_session(request, spec, outcome, |session| session.run_script(script))
}

fn in_a_session(
    request: &Request,
    spec: &Spec,
    outcome: &mut Outcome,
    work: impl FnOnce(&mut Session) -> Result<()>,
) -> Result<()> {
    let (&Request { common, output, threads, is_dry, .. }, flags) = (request, &request.common.query);
    let jobs = request.cluster.map(|find| find(spec)).transpose()?;
    let places =
        Places::new(jobs.as_ref().map_or_else(Mounts::default, |jobs| Mounts::for_jobs(jobs.config.clone())));
    let mut settings = Settings::new(Engine::Spark, true, Zone::default(), Config::of_hive()?);
    flags.hiveconf.iter().try_for_each(|(name, value)| settings.set(name, value))?;
    for (jobs, (name, value)) in
        jobs.iter().flat_map(|jobs| flags.hiveconf.iter().map(move |pair| (jobs, pair)))
    {
        jobs.cluster.set(name, value);
    }
    let tables = CatalogOptions {
        tables: flags.table.clone(),
        format: spec.tables.left.clone(),
        rules: RowRules { keeps_quoted_blanks: true, ..RowRules::of(spec, Side::Left) },
        nulls: spec.nulls.clone(),
        metastore: flags.metastore.clone(),
        warehouse: None,
    };
    let is_parquet = common.writes_parquet(output);
    let options = Options {
        spec: spec.clone(),
        threads,
        memory: spec.memory.unwrap_or_else(|| machine::memory() / 2),
        counts_matches: common.report.min_matched.is_some_and(|share| share > 0.0),
        format: match () {
            _ if is_parquet => OutputFormat::Parquet,
            _ if is_read_by_a_person(output, spec) => OutputFormat::Terminal,
            _ => OutputFormat::Text,
        },
        folder: output
            .filter(|_| jobs.is_some() || !common.partition_by.is_empty())
            .map(|folder| (folder.into(), common.partition_by.clone())),
        has_output: output.is_some(),
        overwrites: common.overwrite,
        codec: jobs.as_ref().and_then(|jobs| jobs.codec),
        cluster: jobs.as_ref().map(|jobs| jobs.cluster.clone()),
        is_dry,
        optimises: !flags.unoptimised,
    };
    let file = |path| {
        Result::<_>::Ok(OutputFile {
            path,
            place: places.locate(path)?,
            overwrite: common.overwrite,
            is_parquet,
        })
    };
    let mut front = CommandFront::new(outcome, spec, threads, jobs);
    (front.file, front.guards_old_rows) = (output.map(file).transpose()?, true);
    work(&mut Session::new(Catalog::new(tables, settings, places), options, &mut front))
}

/// A file, or `-` for standard input.
pub fn read_script(file: &str) -> Result<String> {
    let mut text = String::new();
    match file {
        "-" => stdin()?.read_to_string(&mut text).context(Kind::Input, STANDARD_INPUT).map(|_| text),
        _ => std::fs::read_to_string(file).context(Kind::Input, file),
    }
}

impl QueryFlags {
    fn script(&self) -> Result<Script> {
        let text = self
            .file
            .as_deref()
            .map_or_else(|| Ok(self.statements.clone().unwrap_or_default()), read_script)?;
        let mut variables = Variables::default();
        self.hiveconf.iter().for_each(|(name, value)| variables.set(name, value));
        self.hivevar.iter().for_each(|(name, value)| variables.set(&format!("hivevar:{name}"), value));
        Script::parse(&[(None, &text)], Engine::Spark, variables, &read_script)
    }
}

pub fn advice(remedy: &Remedy) -> String {
    match remedy {
        Remedy::LeaveTheColumnOut | Remedy::QuotedOutput => {
            "write CSV or Parquet, declare the output ESCAPED BY '\\\\', or take it out with replace()".into()
        }
        Remedy::HoldLess => "raise --memory".into(),
        other => spec::advice(other),
    }
}
