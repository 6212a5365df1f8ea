//! `mrjoin hive` and `mrjoin spark-sql`: one command in two dialects, with its namesakes' flags.

use mrjoin_core::error::{Result, error};
use mrjoin_core::machine;
use mrjoin_core::plan::RowRules;
use mrjoin_core::side::Side;
use mrjoin_core::spec::{Spec, parse_size};
use mrjoin_sql::{
    Catalog, CatalogOptions, Engine, Options, OutputFormat, Places, Script, Session, Settings, Variables,
    Zone, on_a_deep_stack,
};
use mrjoin_storage::{Config, Mounts};

use crate::outcome::{Outcome, ReportFlags};
use crate::query::{CommandFront, advice, parse_pair, read_script};
use crate::run::cores;
use crate::submit::JobFlags;

/// Whose results `mrjoin hive` gives if no metastore says.
const USUAL_HIVE: u8 = 3;

#[derive(Debug, clap::Args)]
pub struct ShellFlags {
    /// Statements to run
    #[arg(short = 'e', value_name = "SQL", allow_hyphen_values = true, conflicts_with = "file")]
    statements: Option<String>,

    /// A file of statements [default: standard input]
    #[arg(short = 'f', value_name = "FILE")]
    file: Option<String>,

    /// A file of statements to run first; repeatable
    #[arg(short = 'i', value_name = "FILE")]
    init: Vec<String>,

    /// Print only rows, errors and warnings
    #[arg(short = 'S', long)]
    pub silent: bool,

    /// Fills ${hivevar:NAME} and ${NAME}; repeatable
    #[arg(short = 'd', long, visible_alias = "define", value_name = "NAME=VALUE", value_parser = parse_pair)]
    hivevar: Vec<(String, String)>,

    /// A setting, as by SET; repeatable
    #[arg(long, visible_alias = "conf", short_alias = 'c', value_name = "NAME=VALUE", value_parser = parse_pair)]
    hiveconf: Vec<(String, String)>,

    /// The database to start in
    #[arg(long, value_name = "NAME")]
    database: Option<String>,

    /// The Hive metastore [default: hive.metastore.uris in hive-site.xml]
    #[arg(long, value_name = "thrift://HOST:PORT")]
    metastore: Option<String>,

    /// The folder that keeps the tables if there is no metastore
    #[arg(long, value_name = "FOLDER", default_value = "mrjoin-warehouse")]
    warehouse: String,

    /// Budget for held rows, such as 512m or 4g [default: from the machine or container]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,

    /// The number of threads on this machine [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    /// Spark's flags for where and how large its own processes are. They change no result.
    #[arg(long = "master", hide = true, aliases = SPARKS_SIZING)]
    sizing: Vec<String>,

    #[command(flatten)]
    pub report: ReportFlags,

    #[command(flatten)]
    job: JobFlags,
}

const SPARKS_SIZING: [&str; 8] = [
    "deploy-mode",
    "driver-cores",
    "driver-java-options",
    "driver-memory",
    "executor-cores",
    "executor-memory",
    "num-executors",
    "total-executor-cores",
];

impl ShellFlags {
    pub fn run(&self, is_hive: bool) -> Result<()> {
        machine::keep_freed_buffers();
        on_a_deep_stack(|| {
            let mut outcome = self.report.open(self.init.iter().chain(&self.file).map(String::as_str))?;
            let result = self.run_script(is_hive, &mut outcome).map_err(|error| error.advised(advice));
            outcome.close(result)
        })
    }

    fn run_script(&self, is_hive: bool, outcome: &mut Outcome) -> Result<()> {
        let (site, spec) = (Config::of_hive()?, Spec { memory: self.memory, ..Spec::default() });
        let named = self.hiveconf.iter().rfind(|(name, _)| name.ends_with("hive.metastore.uris"));
        let metastore = self.metastore.clone().or(named.map(|(_, uris)| uris.clone()));
        let engine = match is_hive {
            true => Engine::Hive(Catalog::hive_version(metastore.as_deref(), &site)?.unwrap_or(USUAL_HIVE)),
            false => Engine::Spark,
        };
        let script = self.script(engine)?;
        let zone = Zone::of_this_machine()
            .ok_or_else(|| error!(Setup, "this machine's time zone is unknown; set TZ"))?;
        let mut settings = Settings::new(engine, false, zone, site);
        let jobs = self.job.on_cluster(self.memory, false)?;
        for (name, value) in &self.hiveconf {
            let name = name.strip_prefix("spark.hadoop.").unwrap_or(name);
            settings.set(name, value).map(|()| jobs.cluster.set(name, value))?;
        }
        let tables = CatalogOptions {
            tables: Vec::new(),
            format: spec.tables.left.clone(),
            rules: RowRules::of(&spec, Side::Left),
            nulls: Vec::new(),
            metastore,
            warehouse: Some(self.warehouse.clone()),
        };
        let mut catalog = Catalog::new(tables, settings, Places::new(Mounts::for_jobs(jobs.config.clone())));
        if let Some(name) = &self.database {
            catalog.database = catalog.database(&name.to_lowercase())?.name;
        }
        let jobs = Some(jobs).filter(|jobs| jobs.cluster.is_insisted_on() || !jobs.config.is_local_mode());
        let threads = self.threads.map_or_else(cores, usize::from);
        let options = Options {
            spec: spec.clone(),
            threads,
            memory: self.memory.unwrap_or_else(|| machine::memory() / 2),
            counts_matches: self.report.min_matched.is_some_and(|share| share > 0.0),
            format: OutputFormat::Shell,
            folder: None,
            has_output: false,
            overwrites: true,
            codec: self.job.compress,
            cluster: jobs.as_ref().map(|jobs| jobs.cluster.clone()),
            is_dry: self.job.dry_run,
            optimises: true,
        };
        outcome.results_to_come = script.queries();
        Session::new(catalog, options, &mut CommandFront::new(outcome, &spec, threads, jobs))
            .run_script(&script)
    }

    fn script(&self, engine: Engine) -> Result<Script> {
        let mut variables = Variables::default();
        self.hiveconf.iter().for_each(|(name, value)| variables.set(name, value));
        self.hivevar.iter().for_each(|(name, value)| variables.set(&format!("hivevar:{name}"), value));
        let first = self.init.iter().map(|file| read_script(file)).collect::<Result<Vec<_>>>()?;
        let main =
            self.statements.clone().map_or_else(|| read_script(self.file.as_deref().unwrap_or("-")), Ok)?;
        let texts = self.init.iter().zip(&first).map(|(file, text)| (Some(file.as_str()), text.as_str()));
        Script::parse(&Vec::from_iter(texts.chain([(None, main.as_str())])), engine, variables, &read_script)
    }
}
