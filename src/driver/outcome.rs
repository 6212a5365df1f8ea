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
use crate::storage::{StagedFile, local};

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

    /// Print errors only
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
            (true, _) => LevelFilter::Error,
            (_, true) => LevelFilter::Debug,
            _ => LevelFilter::Info,
        }
    }

    /// Runs a join, and writes the report whether it succeeds or fails, so that an old one never stands for it.
    pub fn conclude(
        &self,
        tables: Result<Tables>,
        join: impl FnOnce(&Tables, &mut Outcome) -> Result<()>,
    ) -> Result<()> {
        let inputs = tables.iter().flat_map(Tables::files);
        let file = self.report.as_ref().map(|path| StagedFile::create(&local(path), inputs)).transpose()?;
        let mut outcome = Outcome { flags: self, plan: Value::Null, account: None, hints: Vec::new() };
        let result = tables.and_then(|tables| join(&tables, &mut outcome));
        let written = file.map_or(Ok(()), |file| write_report(file, &outcome.report(&result)));
        result.and(written)
    }
}

fn write_report((staged, mut writer): (StagedFile, Box<dyn Finish>), report: &Value) -> Result<()> {
    writeln!(writer, "{report:#}").and_then(|()| writer.finish()).context(Kind::Output, "--report")?;
    staged.commit()
}

pub struct Outcome<'a> {
    flags: &'a ReportFlags,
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
                bail!(Check, "{matched} of {rows} left rows matched, which is below --min-matched {least}%")
            }
            _ => Ok(()),
        }
    }

    fn report(&self, result: &Result<()>) -> Value {
        let table = |account: &Account, side: Side| {
            let mut figures: Map<_, _> =
                account.figures(side).into_iter().map(|(name, n)| (name.into(), n.into())).collect();
            figures.insert("unmatched_keys".into(), json!(account.tables[side].unmatched_keys));
            figures
        };
        let account = |account| json!({"left": table(account, Side::Left), "right": table(account, Side::Right), "written": account.written});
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
