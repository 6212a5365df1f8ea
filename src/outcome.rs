//! How a join ends: its account, the findings, and whether its result may replace the output.

use std::io::Read;

use log::LevelFilter;
use mrjoin_core::account::Account;
use mrjoin_core::error::{Error, Result, bail};
use mrjoin_core::files::{FileType, Location, list_table};
use mrjoin_core::rows::LineBreaks;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::{Spec, advice};
use serde_json::{Map, Value, json};

use super::bind::Bound;
use super::explain::{Finding, findings};
use super::report::Report;

#[derive(Debug, clap::Args)]
pub struct ReportFlags {
    /// Write the account and the plan to a local file, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<String>,

    /// Fail, leaving the old output in place, unless this share of the left rows matched, such as 95%; 0 says that no match is fine
    #[arg(long, value_name = "PERCENT", value_parser = parse_percentage)]
    pub min_matched: Option<f64>,

    /// Fail, leaving the old output in place, unless the result has this many rows; 0 lets an empty input empty the output
    #[arg(long, value_name = "N")]
    min_rows: Option<u64>,

    /// Print errors and warnings only
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,

    /// Print each step
    #[arg(short, long)]
    verbose: bool,
}

/// The sign is required, since 0.95 could mean either.
fn parse_percentage(text: &str) -> Result<f64, &'static str> {
    let number =
        text.strip_suffix('%').or((text == "0").then_some(text)).and_then(|number| number.parse().ok());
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
    pub fn open<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Result<Outcome<'_>> {
        let report = self.report.as_deref().map(|file| Report::open(file, paths)).transpose()?;
        Ok(Outcome {
            flags: self,
            report,
            plan: Value::Null,
            account: Value::Null,
            hints: Vec::new(),
            hints_shown: 0,
            statements: Vec::new(),
            results_to_come: 1,
        })
    }
}

pub struct Outcome<'a> {
    flags: &'a ReportFlags,
    report: Option<Report>,
    pub plan: Value,
    pub account: Value,
    hints: Vec<String>,
    /// Those of a script's earlier statements.
    hints_shown: usize,
    /// An entry for each statement that has ended.
    pub statements: Vec<Value>,
    /// The report's facts are those of the last.
    pub results_to_come: usize,
}

impl Outcome<'_> {
    /// Prints the account with its hints. An error means that `output` must not be replaced.
    pub fn judge(&mut self, account: Account, bound: &Bound, output: Option<&Location>) -> Result<()> {
        log::info!("{account}");
        let [left, right] = Side::BOTH.map(|side| figures_of(&account, side));
        self.account = json!({"left": left, "right": right, "written": account.written});
        let (spec, header) = (&bound.spec, &bound.plan.layout.header[..]);
        let verdict = self
            .weigh(findings(spec, &bound.tables.sides, Sides::new(|side| bound.schema(side)), &account), spec)
            .and_then(|()| {
                if !spec.as_is {
                    account.refuse_all_skipped()?;
                }
                let left = &account.tables.left;
                self.check_matched(left.matched, left.read - left.blank, "left")?;
                let empty = Side::BOTH
                    .into_iter()
                    .find(|&side| account.tables[side].read == account.tables[side].blank);
                self.check_rows(
                    account.written,
                    empty.map(|side| format!("the {side} table")),
                    output.map(|output| (output, header)),
                )
            });
        self.conclude(verdict, account.written, output.is_some())
    }

    /// Ends the account, which says "written" only of rows that stay.
    pub fn conclude(&mut self, verdict: Result<()>, rows: u64, has_output: bool) -> Result<()> {
        log::info!("output: {rows} {}", if verdict.is_err() && has_output { "discarded" } else { "written" });
        self.hints[self.hints_shown..].iter().for_each(|hint| log::info!("hint: {hint}"));
        self.hints_shown = self.hints.len();
        let consequence = if has_output { "; no output was replaced" } else { "" };
        verdict.map_err(|error| Error { message: error.message + consequence, ..error })?;
        self.results_to_come = self.results_to_come.saturating_sub(1);
        if self.results_to_come == 0 { self.begin_report() } else { Ok(()) }
    }

    pub fn weigh(&mut self, findings: Vec<Finding>, spec: &Spec) -> Result<()> {
        for finding in findings {
            match finding {
                Finding::Misread(cause) if !spec.as_is => bail!(Data, "{cause}"),
                Finding::NoMatch(cause) if !spec.as_is && self.flags.min_matched != Some(0.0) => {
                    bail!(
                        Data,
                        "no key matches, but {cause}; use that, or --min-matched 0 if no match is fine"
                    )
                }
                Finding::Misread(hint) | Finding::NoMatch(hint) | Finding::Hint(hint) => {
                    self.hints.push(hint)
                }
            }
        }
        Ok(())
    }

    pub fn check_matched(&self, matched: u64, rows: u64, whose: &str) -> Result<()> {
        match self.flags.min_matched {
            Some(least) if 100.0 * (matched as f64) < least * rows.max(1) as f64 => {
                bail!(
                    Check,
                    "{matched} of {rows} {whose} rows matched, which is below --min-matched {least}%"
                )
            }
            _ => Ok(()),
        }
    }

    /// `output` is what the result would replace, and the result's header.
    pub fn check_rows(
        &self,
        written: u64,
        empty_input: Option<String>,
        output: Option<(&Location, &[u8])>,
    ) -> Result<()> {
        match (self.flags.min_rows, empty_input.zip(output)) {
            (Some(least), _) if written < least => {
                bail!(Check, "the result has {written} rows, which is below --min-rows {least}")
            }
            (None, Some((input, (output, header)))) if written == 0 && has_rows(output, header) => {
                bail!(
                    Check,
                    "the result is empty because {input} is, and {output} has rows; --min-rows 0 allows this"
                )
            }
            _ => Ok(()),
        }
    }

    /// All of the report but its verdict is written before the output is replaced, so that it cannot fail after.
    fn begin_report(&mut self) -> Result<()> {
        let facts = json!({"plan": self.plan, "account": self.account, "hints": self.hints});
        self.report.as_mut().map_or(Ok(()), |report| report.begin(facts))
    }

    /// Ends the report, whether the join succeeded or failed.
    pub fn close(mut self, result: Result<()>) -> Result<()> {
        let ReportFlags { report, min_matched, min_rows, .. } = self.flags;
        let is_watched = report.is_some() || min_matched.is_some() || min_rows.is_some();
        let result = result
            .map_err(|error| if is_watched { error.unforgiven() } else { error })
            .and(self.begin_report())
            .map_err(|error| error.advised(advice));
        if let Some(Err(error)) = self.report.map(|report| report.end(&result, &self.statements)) {
            log::warn!("{error}");
        }
        result
    }
}

/// What cannot be read may have rows.
fn has_rows(output: &Location, header: &[u8]) -> bool {
    if !output.status().is_ok_and(|status| status.is_some_and(|status| status.file_type != FileType::Stream))
    {
        return false;
    }
    let is_empty = |file: &mrjoin_core::files::DataFile| {
        #[cfg(feature = "sql")]
        if let Ok(Some(_)) = mrjoin_sql::recognise(file) {
            return mrjoin_sql::StoredFile::open(file)
                .is_ok_and(|stored| stored.groups.iter().all(|&rows| rows == 0));
        }
        let mut start = Vec::new();
        let is_read = (file.part(LineBreaks::Quoted).open)()
            .is_ok_and(|text| text.take(1 << 20).read_to_end(&mut start).is_ok());
        is_read && start.strip_prefix(header).unwrap_or(&start).iter().all(|&byte| byte == b'\n')
    };
    !list_table(output).is_ok_and(|files| files.iter().all(is_empty))
}

pub fn figures_of(account: &Account, side: Side) -> Map<String, Value> {
    let figures = account.figures(side).into_iter().map(|(name, n)| (name.into(), n.into()));
    let keys = Vec::from_iter(account.tables[side].top_unmatched_keys().into_iter().map(|(key, _)| key));
    figures.chain([("unmatched_keys".into(), json!(keys))]).collect()
}
