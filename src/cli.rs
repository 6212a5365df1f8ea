//! The command line of `mrjoin`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use log::LevelFilter;
use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::shuffle::readable;
use mrjoin_core::{exit, files};
use mrjoin_storage::interrupt;

use super::run::RunFlags;
#[cfg(feature = "sql")]
use super::shell_command::ShellFlags;
use super::submit::{DirectFlags, SubmitFlags};

const EXAMPLES: &str = "\
Examples:
  mrjoin run orders.txt pdts.txt --on 2=1
  mrjoin run hdfs://hadoop01:9000/data/orders products.csv --on product_id=id -o joined.tsv
  mrjoin run -e \"select * from 'orders.csv' o join 'products.csv' p on o.product_id = p.id where p.price > 10\"
  mrjoin submit /data/orders /data/products --on product_id=id -o /data/joined
  mrjoin hive -S -f nightly.hql -hivevar day=2026-12-31";

/// Joins tables, by flags or with SQL, on this machine or on Hadoop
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
    /// Plan Hadoop Streaming jobs, and run them
    #[command(after_help = EXAMPLES)]
    Submit(Box<SubmitFlags>),
    /// Run a script as Hive does, with its flags and its results
    #[cfg(feature = "sql")]
    Hive(Box<ShellFlags>),
    /// Run a script as spark-sql does, with its flags and its results
    #[cfg(feature = "sql")]
    SparkSql(Box<ShellFlags>),
    /// Print the lines of reduce-join-mapper, from standard input, in words
    ShowShuffle,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man { folder: PathBuf },
    /// A task of a job that reads or writes HDFS directly
    #[command(hide = true)]
    Task(DirectFlags),
    /// A task of a query's job
    #[cfg(feature = "sql")]
    #[command(hide = true)]
    Stage(super::submit::StageFlags),
}

/// Hive takes these with one dash, which would otherwise be a row of short flags, such as `-h`.
const WITH_ONE_DASH: [&str; 4] = ["-hiveconf", "-hivevar", "-define", "-database"];

impl Cli {
    pub fn from_arguments(arguments: impl Iterator<Item = OsString>) -> Cli {
        Cli::parse_from(arguments.map(|argument| match argument.to_str() {
            Some(word) if WITH_ONE_DASH.contains(&word.split('=').next().unwrap_or(word)) => {
                format!("-{word}").into()
            }
            _ => argument,
        }))
    }

    pub fn main(self) -> ExitCode {
        let level = match &self.command {
            Command::Task(flags) => return flags.main(),
            #[cfg(feature = "sql")]
            Command::Stage(flags) => return flags.main(),
            Command::Run(flags) => flags.common.report.log_level(),
            Command::Submit(flags) => flags.common.report.log_level(),
            #[cfg(feature = "sql")]
            Command::Hive(flags) | Command::SparkSql(flags) => {
                if flags.silent {
                    LevelFilter::Warn
                } else {
                    flags.report.log_level()
                }
            }
            Command::ShowShuffle | Command::Completions { .. } | Command::Man { .. } => LevelFilter::Info,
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
            #[cfg(feature = "sql")]
            Command::Hive(flags) => flags.run(true),
            #[cfg(feature = "sql")]
            Command::SparkSql(flags) => flags.run(false),
            Command::ShowShuffle => readable::show(files::stdin()?, files::stdout()?),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "mrjoin", &mut script);
                std::io::stdout().write_all(&script).context(Kind::Output, "standard output")
            }
            Command::Man { folder } => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .context(Kind::Output, folder.display()),
            _ => unreachable!("a task has a main of its own"),
        }
    }
}
