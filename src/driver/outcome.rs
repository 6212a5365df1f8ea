//! How a join ends: its account, hints, `--min-matched` and `--report`.

use log::LevelFilter;
use serde_json::{Map, Value, json};

use super::explain::hints;
use super::inspect::Shapes;
use super::tables::Tables;
use crate::account::Account;
use crate::error::{Context, Kind, Result, bail};
use crate::rows::Finish;
use crate::side::Side;
use crate::spec::Spec;
use crate::spec::names::Uri;
use crate::storage::{FileType, StagedFile, list_table, local};

/// Raised when a field of the report changes its meaning or goes away.
const REPORT_VERSION: u32 = 1;

#[derive(Debug, clap::Args)]
pub struct ReportFlags {
    /// Write the account and the plan to a local file, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<String>,

    /// Fail, leaving the old output in place, unless this share of the left rows matched, such as 95%
    #[arg(long, value_name = "PERCENT", value_parser = parse_percentage)]
    pub min_matched: Option<f64>,

    /// Print errors and warnings only
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,

    /// Print each step
    #[arg(short, long)]
    verbose: bool,
}

/// The sign is required, since 0.95 could mean either.
fn parse_percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').and_then(|number| number.parse().ok());
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("expected a percentage such as 95%")
}

impl ReportFlags {
    pub fn log_level(&self) -> LevelFilter {
        match (self.quiet, self.verbose) {
            (true, _) => LevelFilter::Warn,
            (_, true) => LevelFilter::Debug,
            _ => LevelFilter::Info,
        }
    }

    /// Opens the report's file. `paths` are all the others on the command line, of which it may be none.
    pub fn open<'a>(&self, mut paths: impl Iterator<Item = &'a str>) -> Result<Outcome<'_>> {
        let mut outcome =
            Outcome { flags: self, file: None, plan: Value::Null, account: None, hints: Vec::new() };
        let Some(report) = self.report.as_ref().map(local) else { return Ok(outcome) };
        let is_hit = |path: &str| {
            let path = local(Uri::parse(path).path);
            path.holds(&report)
                || list_table(&path).is_ok_and(|files| files.iter().any(|file| report.holds(&file.location)))
        };
        if let Some(path) = paths.find(|&path| is_hit(path)) {
            bail!(Output, "--report {report} would replace the input or output {path}, or a part of it");
        }
        outcome.file = Some(StagedFile::create(&report, [])?);
        // After a signal there is no report, and an old one must not stand for it.
        if report.status()?.is_some_and(|status| status.file_type == FileType::Regular) {
            report.write(std::io::empty())?;
        }
        Ok(outcome)
    }
}

pub struct Outcome<'a> {
    flags: &'a ReportFlags,
    file: Option<(StagedFile, Box<dyn Finish>)>,
    pub plan: Value,
    account: Option<Account>,
    hints: Vec<String>,
}

impl Outcome<'_> {
    /// Prints the account with its hints. An error means that the output must not be committed.
    pub fn judge(&mut self, account: Account, spec: &Spec, tables: &Tables, shapes: &Shapes) -> Result<()> {
        log::info!("{account}");
        if !self.flags.quiet || self.flags.report.is_some() {
            self.hints = hints(spec, tables, shapes, &account);
            self.hints.iter().for_each(|hint| log::info!("hint: {hint}"));
        }
        let left = &self.account.insert(account).tables.left;
        let (matched, rows) = (left.matched, left.read - left.blank);
        match self.flags.min_matched {
            Some(least) if 100.0 * (matched as f64) < least * rows as f64 => {
                bail!(
                    Check,
                    "{matched} of {rows} left rows matched, which is below --min-matched {least}%; \
                     no output was replaced"
                )
            }
            _ => Ok(()),
        }
    }

    /// Writes the report, whether the join succeeded or failed.
    pub fn close(mut self, result: Result<()>) -> Result<()> {
        let Some((staged, mut writer)) = self.file.take() else { return result };
        let written = writeln!(writer, "{:#}", self.report(&result)).and_then(|()| writer.finish());
        result.and(written.context(Kind::Output, "--report").and_then(|()| staged.commit()))
    }

    fn report(&self, result: &Result<()>) -> Value {
        let table = |account: &Account, side: Side| {
            let mut figures: Map<_, _> =
                account.figures(side).into_iter().map(|(name, n)| (name.into(), n.into())).collect();
            figures.insert("unmatched_keys".into(), json!(account.tables[side].unmatched_keys));
            figures
        };
        let account = |account| {
            let [left, right] = Side::BOTH.map(|side| table(account, side));
            json!({"left": left, "right": right, "written": account.written})
        };
        json!({
            "version": REPORT_VERSION,
            "exit_code": result.as_ref().err().map_or(0, |error| error.kind as u8),
            "error": result.as_ref().err().map(|error| &error.message),
            "plan": self.plan,
            "account": self.account.as_ref().map(account),
            "hints": self.hints,
        })
    }
}
