//! The flags of `mrjoin submit`.

use std::path::PathBuf;

use mrjoin_core::error::Result;
use mrjoin_core::rows::Codec;
use mrjoin_storage::Config;

use crate::common::CommonFlags;

#[derive(Debug, clap::Args)]
pub struct SubmitFlags {
    /// The output folder. Paths are on the cluster's file system; inputs that start
    /// with ./, ../ or file: are uploaded. Without it, a query's rows are printed
    #[arg(short, long, value_name = "FOLDER", required_unless_present = "sql")]
    pub output: Option<String>,

    #[command(flatten)]
    pub common: CommonFlags,

    #[command(flatten)]
    pub job: JobFlags,
}

#[derive(Clone, Debug, clap::Parser)]
#[command(next_help_heading = "Job", about = None)]
pub struct JobFlags {
    /// Where rows meet; auto goes map-side if one table fits a task
    #[arg(long, default_value = "auto")]
    pub strategy: StrategyFlag,

    /// The number of reducers of a reduce-side join, or of partitions of a query's shuffle [default: from the input's size]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    reducers: Option<u32>,

    /// Sort each part file by key, which takes a reduce-side join
    #[arg(long)]
    pub sorted: bool,

    /// Who moves the bytes: the tasks, straight from and to HDFS, or Hadoop's Java
    #[arg(long, default_value = "auto")]
    pub io: IoFlag,

    /// The speed of a node's network link. Above 1, inputs of a few gigabytes go to one task and not to several
    #[arg(long, value_name = "GBIT/S", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    pub network: u64,

    /// Compress the part files
    #[arg(long, value_name = "CODEC")]
    pub compress: Option<Codec>,

    /// The YARN queue
    #[arg(long)]
    pub queue: Option<String>,

    /// The job's name
    #[arg(long)]
    pub name: Option<String>,

    /// The cluster's file system [default: fs.defaultFS]
    #[arg(long, value_name = "URI", env = "MRJOIN_FS")]
    pub fs: Option<String>,

    /// A Hadoop property, which overrides mrjoin's own; repeatable
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = parse_property)]
    pub properties: Vec<(String, String)>,

    /// Use Hadoop's local mode, and not YARN
    #[arg(long)]
    pub local: bool,

    /// Print the plan, and the commands that would carry it out
    #[arg(long)]
    pub dry_run: bool,

    /// Print the Hadoop command before running it
    #[arg(long)]
    pub echo: bool,

    /// The Streaming jar [default: found in Hadoop's home]
    #[arg(long, value_name = "FILE", env = "MRJOIN_STREAMING_JAR")]
    pub streaming_jar: Option<PathBuf>,

    /// The executables to ship, if the nodes need another build [default: those beside mrjoin]
    #[arg(long, value_name = "FOLDER", env = "MRJOIN_TASK_DIR")]
    pub task_dir: Option<PathBuf>,

    /// Run a query's stages in this process, as the tests do.
    #[arg(long, hide = true)]
    pub in_process: bool,
}

impl JobFlags {
    /// The site's, with what the flags change.
    pub fn config(&self) -> Result<Config> {
        let mut config = Config::load()?;
        self.fs.iter().for_each(|fs| config.set("fs.defaultFS", fs));
        if self.local {
            config.set("mapreduce.framework.name", "local");
        }
        self.properties.iter().for_each(|(name, value)| config.set(name, value));
        Ok(config)
    }

    pub fn number(&self, property: &str) -> Option<u64> {
        self.property(property)?.parse().ok()
    }

    /// The bytes for each mapper, if the user says.
    pub fn split_bytes(&self) -> Option<u64> {
        self.number("mapreduce.input.fileinputformat.split.minsize")
    }

    pub fn reducers(&self) -> Option<u64> {
        self.reducers.map(u64::from).or(self.number("mapreduce.job.reduces")).filter(|&reducers| reducers > 0)
    }

    /// The user's value for a Hadoop property.
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum StrategyFlag {
    Auto,
    Map,
    Reduce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum IoFlag {
    Auto,
    Direct,
    Hadoop,
}

fn parse_property(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("expected NAME=VALUE")
}
