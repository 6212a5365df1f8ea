//! The command's side of a session: its output, its checks, its log and its report.

use std::any::Any;
use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mrjoin_core::error::Result;
use mrjoin_core::files::{DataFile, Location, STANDARD_OUTPUT};
use mrjoin_core::parallel::lock;
use mrjoin_core::spec::Spec;
use mrjoin_core::text::count;
use mrjoin_sql::{Ending, Front, Opened, QueryAccount, TextTable};
use serde_json::json;

use super::script::OnCluster;
use super::verdict;
use crate::destination::Destination;
use crate::explain::ends;
use crate::outcome::Outcome;
use crate::progress;
use crate::tables::Table;

/// Where `-o` says.
pub struct OutputFile<'a> {
    pub path: &'a str,
    pub place: Location,
    pub overwrite: bool,
    pub is_parquet: bool,
}

pub struct CommandFront<'a, 'b> {
    outcome: &'a mut Outcome<'b>,
    spec: &'a Spec,
    threads: usize,
    jobs: Option<OnCluster>,
    pub file: Option<OutputFile<'a>>,
    /// Whether a result that is empty because an input is may not replace rows.
    pub guards_old_rows: bool,
    destination: Option<Destination>,
}

impl<'a, 'b> CommandFront<'a, 'b> {
    pub fn new(
        outcome: &'a mut Outcome<'b>,
        spec: &'a Spec,
        threads: usize,
        jobs: Option<OnCluster>,
    ) -> Self {
        CommandFront { outcome, spec, threads, jobs, file: None, guards_old_rows: false, destination: None }
    }

    fn note_jobs(&mut self) {
        if let Some(jobs) = &self.jobs {
            self.outcome.plan["stages"] = lock(&jobs.plans).clone().into();
        }
    }
}

/// The report has the jobs that ran, whether or not the script failed.
impl Drop for CommandFront<'_, '_> {
    fn drop(&mut self) {
        self.note_jobs();
    }
}

impl Front for CommandFront<'_, '_> {
    fn check_text(&mut self, table: &TextTable) -> Result<()> {
        if self.spec.as_is {
            Ok(())
        } else {
            ends::check_alone(&Table::new(table.files.clone())?, &table.def, &table.schema)
        }
    }

    fn planned(&mut self, steps: &[String]) {
        log::debug!("the plan:\n{}", steps.join("\n"));
        self.outcome.plan = json!({"strategy": if self.jobs.is_some() { "submit" } else { "run" }, "steps": steps, "threads": self.threads});
    }

    fn watch(&mut self, read: Arc<AtomicU64>, total: u64) -> Box<dyn Any> {
        let rows_would_cross_it =
            matches!(self.destination, Some(Destination::StandardOutput)) && std::io::stdout().is_terminal();
        Box::new((!rows_would_cross_it).then(|| progress::follow(read, total)))
    }

    fn open(&mut self, inputs: &[DataFile]) -> Result<Opened> {
        let file = self.file.as_ref();
        let (overwrite, is_parquet) = file.map_or((false, false), |file| (file.overwrite, file.is_parquet));
        let (destination, writer) = Destination::open(
            file.map(|file| (file.path, &file.place)),
            overwrite,
            is_parquet,
            self.threads,
            inputs,
        )?;
        self.destination = Some(destination);
        Ok(Opened {
            name: file.map_or(STANDARD_OUTPUT, |file| file.path).into(),
            place: file.map(|file| file.place.clone()),
            writer,
        })
    }

    fn judge(&mut self, account: &QueryAccount, replaced: Option<(&Location, &[u8])>) -> Result<()> {
        self.note_jobs();
        verdict::judge(self.outcome, account, self.spec, replaced, self.guards_old_rows)
    }

    fn commit(&mut self) -> Result<()> {
        self.destination.take().map_or(Ok(()), Destination::commit)
    }

    fn ended(&mut self, &Ending { number, line, title, rows, seconds, goes_without_saying }: &Ending) {
        let level = if goes_without_saying { log::Level::Debug } else { log::Level::Info };
        let written = rows.map_or(String::new(), |rows| format!("{}, ", count(rows as usize, "row")));
        log::log!(level, "statement {number} ({title}), line {line}: {written}{seconds:.2} s");
        let account = rows.map(|_| &self.outcome.account);
        let entry = json!({"number": number, "line": line, "statement": title, "rows": rows, "seconds": seconds, "account": account});
        self.outcome.statements.push(entry);
    }
}
