//! The command line of `mrjoin`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::CommandFactory;
use log::LevelFilter;
use mrjoin_core::error::{Context, Kind, Result, bail};
use mrjoin_core::exit;
use mrjoin_core::rows::{Codec, Delimiter};
use mrjoin_core::spec::{JoinFlags, Spec};
use mrjoin_storage::interrupt;

use super::outcome::{Outcome, ReportFlags};
use super::run::RunFlags;
use super::submit::{DirectFlags, SubmitFlags};

const EXAMPLES: &str = "\
Examples:
  mrjoin run orders.txt pdts.txt --on 2=1
  mrjoin run hdfs://hadoop01:9000/data/orders products.csv --on product_id=id -o joined.tsv
  mrjoin submit /data/orders /data/products --on product_id=id -o /data/joined";

/// Joins text tables, on this machine or on Hadoop
#[derive(Debug, clap::Parser)]
#[command(name = "mrjoin", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Join here, on every core, over local or HDFS files
    #[command(after_help = EXAMPLES)]
    Run(Box<RunFlags>),
    /// Plan a Hadoop Streaming job, and run it
    #[command(after_help = EXAMPLES)]
    Submit(Box<SubmitFlags>),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man { folder: PathBuf },
    /// A task of a job that reads or writes HDFS directly
    #[command(hide = true)]
    Task(DirectFlags),
}

/// The flags of both `run` and `submit`.
#[derive(Debug, clap::Args)]
pub struct CommonFlags {
    /// The left table, then the right: files, folders or globs, or - for standard input. With --left or
    /// --right, any number of inputs, whose files those flags sort into the two tables
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<String>,

    /// Replace an output folder that mrjoin did not write
    #[arg(long)]
    pub overwrite: bool,

    #[command(flatten)]
    pub report: ReportFlags,

    #[command(flatten)]
    pub join: JoinFlags,
}

impl CommonFlags {
    /// Runs `join` on the flags' spec, and reports how it went.
    pub fn carry_out(
        &self,
        output: Option<&str>,
        join: impl FnOnce(Spec, &mut Outcome) -> Result<()>,
    ) -> Result<()> {
        let paths = self.inputs.iter().chain(self.join.paths()).map(String::as_str).chain(output);
        let mut outcome = self.report.open(paths)?;
        let result =
            self.spec(output.unwrap_or("").trim_end_matches('/')).and_then(|spec| join(spec, &mut outcome));
        outcome.close(result)
    }

    fn spec(&self, output: &str) -> Result<Spec> {
        const NOT_WRITTEN: &str = "7z arrow avro br db duckdb feather geojson htm html json jsonl lz4 lzo ndjson ods orc parquet pq seq sqlite tar tgz xls xlsx xml xz yaml yml zip";
        let suffix =
            Codec::split_suffix(output).0.rsplit_once('.').map(|(_, suffix)| suffix.to_ascii_lowercase());
        if let Some(suffix) = suffix.filter(|suffix| NOT_WRITTEN.split(' ').any(|known| known == suffix)) {
            bail!(Usage, "{output}: mrjoin writes delimited text, and not .{suffix}; try .csv or .tsv.gz");
        }
        let spec = self.join.clone().into_spec()?;
        Ok(Spec { output_delimiter: spec.output_delimiter.or(Delimiter::of_file(output)), ..spec })
    }
}

impl Cli {
    pub fn main(self) -> ExitCode {
        let level = match &self.command {
            Command::Task(flags) => return flags.main(),
            Command::Run(flags) => flags.common.report.log_level(),
            Command::Submit(flags) => flags.common.report.log_level(),
            Command::Completions { .. } | Command::Man { .. } => LevelFilter::Info,
        };
        exit::start_logging("mrjoin", level);
        exit::code(interrupt::watch().and_then(|()| self.command.run()))
    }
}

impl Command {
    fn run(self) -> Result<()> {
        match self {
            Command::Run(flags) => flags.run(),
            Command::Submit(flags) => flags.run(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "mrjoin", &mut script);
                std::io::stdout().write_all(&script).context(Kind::Output, "standard output")
            }
            Command::Man { folder } => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .context(Kind::Output, folder.display()),
            Command::Task(_) => unreachable!("a task has a main of its own"),
        }
    }
}
