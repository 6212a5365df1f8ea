//! What `run` and `submit` have in common.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::rows::{Codec, Delimiter};
use mrjoin_core::spec::{JoinFlags, Spec};

use super::outcome::{Outcome, ReportFlags};
use super::query::{self, QueryFlags};
use super::tables::Tables;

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

    /// The output's format [default: parquet if its name ends in .parquet]
    #[arg(long, value_name = "FORMAT")]
    output_format: Option<OutputFormat>,

    /// Write name=value folders, and replace only those that get rows
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', requires = "output")]
    pub partition_by: Vec<String>,

    #[command(flatten)]
    pub report: ReportFlags,

    #[command(flatten)]
    pub join: JoinFlags,

    #[command(flatten)]
    pub query: QueryFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum OutputFormat {
    Text,
    Parquet,
}

impl CommonFlags {
    pub fn writes_parquet(&self, output: Option<&str>) -> bool {
        let by_name = || {
            output.is_some_and(|path| path.trim_end_matches('/').to_ascii_lowercase().ends_with(".parquet"))
        };
        self.output_format.map_or_else(by_name, |format| format == OutputFormat::Parquet)
    }

    /// Whether a join by flags takes the query engine.
    pub fn needs_the_engine(&self, tables: &Tables, output: Option<&str>) -> Result<bool> {
        Ok(self.writes_parquet(output) || !self.partition_by.is_empty() || query::has_columnar(tables)?)
    }

    /// Runs `join` on the flags' spec, and reports how it went.
    pub fn carry_out<'a>(
        &'a self,
        further_paths: impl Iterator<Item = &'a str>,
        output: Option<&'a str>,
        join: impl FnOnce(Spec, &mut Outcome) -> Result<()>,
    ) -> Result<()> {
        let paths = self
            .inputs
            .iter()
            .chain(self.join.paths())
            .map(String::as_str)
            .chain(further_paths)
            .chain(output);
        let mut outcome = self.report.open(paths)?;
        let result = self
            .spec(output.unwrap_or("").trim_end_matches('/'), self.writes_parquet(output))
            .and_then(|spec| join(spec, &mut outcome));
        outcome.close(result)
    }

    fn spec(&self, output: &str, is_parquet: bool) -> Result<Spec> {
        const NOT_WRITTEN: &str = "7z arrow avro br bzip2 db duckdb feather geojson gzip htm html json jsonl lz4 lzma lzo ndjson ods orc parquet pq seq sqlite tar tgz xls xlsx xml xz yaml yml zip zstd";
        let suffix =
            Codec::split_suffix(output).0.rsplit_once('.').map(|(_, suffix)| suffix.to_ascii_lowercase());
        if is_parquet && Codec::of_file(output).is_some() {
            bail!(Usage, "{output}: Parquet is compressed inside; name it .parquet");
        } else if let Some(suffix) = suffix
            .filter(|suffix| !is_parquet || !["parquet", "pq"].contains(&suffix.as_str()))
            .filter(|suffix| NOT_WRITTEN.split(' ').any(|known| known == suffix))
        {
            bail!(
                Usage,
                "{output}: the output is delimited text or Parquet, and not .{suffix}; try .csv or .tsv.gz"
            );
        }
        let spec = self.join.clone().into_spec()?;
        Ok(Spec { output_delimiter: spec.output_delimiter.or(Delimiter::of_file(output)), ..spec })
    }
}
