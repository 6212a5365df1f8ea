//! Runs a script's statements in turn, and commits each result that passes its checks.

use std::io::{IsTerminal, Read, Write};

use mrjoin_core::error::{Context, Kind, Remedy, Result, bail};
use mrjoin_core::files::{STANDARD_OUTPUT, stdin};
use mrjoin_core::machine;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::{self, Spec, TableSpec};
use mrjoin_sql::{Options, OutputFormat, Query, STACK, Script, Session};
use serde_json::json;

use super::{QueryFlags, writing};
use crate::outcome::Outcome;
use crate::run::RunFlags;
use crate::tables::Tables;

pub fn run(flags: &RunFlags) -> Result<()> {
    on_a_deep_stack(|| {
        let QueryFlags { table, file, hivevar, .. } = &flags.query;
        let script = flags.query.text().and_then(|text| Script::parse(&text, hivevar));
        let paths = table
            .iter()
            .map(|(_, path)| path)
            .chain(file)
            .chain(script.iter().flat_map(Script::paths))
            .map(String::as_str);
        flags.common.carry_out(paths, flags.output(), flags.writes_parquet(), |spec, outcome| {
            run_script(script.as_ref().map_err(Clone::clone)?, flags, spec, outcome)
                .map_err(|error| error.advised(advice))
        })
    })
}

pub fn has_columnar(tables: &Tables) -> Result<bool> {
    let firsts = Side::BOTH.map(|side| tables.sides[side].files.iter().find(|file| file.status.size > 0));
    firsts
        .into_iter()
        .flatten()
        .try_fold(false, |found, file| Ok(found || mrjoin_sql::recognise(file)?.is_some()))
}

/// A join by flags.
pub fn join(flags: &RunFlags, spec: Spec, tables: Tables, outcome: &mut Outcome) -> Result<()> {
    on_a_deep_stack(|| {
        let mut session = Session::new(options(flags, &spec));
        let query = session.prepare_join(Sides::new(|side| tables.sides[side].files.clone()))?;
        carry_out(&query, &mut session, flags, &spec, outcome)
    })
}

fn on_a_deep_stack(work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK)
            .spawn_scoped(scope, work)
            .context(Kind::Memory, "starting a thread")?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn options(flags: &RunFlags, spec: &Spec) -> Options {
    let is_read_by_a_person = flags.query.is_given()
        && flags.output().is_none()
        && spec.output_delimiter.is_none()
        && std::io::stdout().is_terminal();
    Options {
        spec: spec.clone(),
        tables: flags.query.table.clone(),
        threads: flags.threads(),
        memory: spec.memory.unwrap_or_else(|| machine::memory() / 2),
        counts_matches: flags.common.report.min_matched.is_some_and(|share| share > 0.0),
        format: match () {
            _ if flags.writes_parquet() => OutputFormat::Parquet,
            _ if is_read_by_a_person => OutputFormat::Terminal,
            _ => OutputFormat::Text,
        },
        partitioned: flags
            .output()
            .filter(|_| !flags.partition_by.is_empty())
            .map(|folder| (folder.into(), flags.partition_by.clone())),
        metastore: flags.query.metastore.clone(),
    }
}

fn run_script(script: &Script, flags: &RunFlags, spec: Spec, outcome: &mut Outcome) -> Result<()> {
    if spec.tables.left != (TableSpec { key: spec.tables.left.key.clone(), ..spec.tables.right.clone() }) {
        bail!(
            Usage,
            "in a query, format flags speak of every table; leave out --left- and --right-, or declare the table"
        );
    }
    match (flags.output(), script.results()) {
        (Some(output), 0) => bail!(Usage, "no statement gives rows for -o {output}"),
        (Some(output), several @ 2..) => {
            bail!(Usage, "{several} statements give rows, and -o {output} takes those of one")
        }
        _ => {}
    }
    let mut session = Session::new(options(flags, &spec));
    for statement in script.statements() {
        if let Some(query) = session.prepare(statement)? {
            carry_out(&query, &mut session, flags, &spec, outcome)?;
        }
    }
    Ok(())
}

fn carry_out(
    query: &Query,
    session: &mut Session,
    flags: &RunFlags,
    spec: &Spec,
    outcome: &mut Outcome,
) -> Result<()> {
    let steps = query.steps();
    outcome.plan = json!({"strategy": "run", "steps": steps, "threads": flags.threads()});
    if query.explains || flags.query.dry_run {
        return writeln!(std::io::stdout(), "{}", steps.join("\n")).context(Kind::Output, STANDARD_OUTPUT);
    }
    log::debug!("the plan:\n{}", steps.join("\n"));
    writing::run(query, session, flags, spec, outcome)
}

impl QueryFlags {
    fn text(&self) -> Result<String> {
        let mut text = self.statements.clone().unwrap_or_default();
        match self.file.as_deref() {
            Some("-") => {
                stdin()?.read_to_string(&mut text).context(Kind::Input, "standard input").map(|_| text)
            }
            Some(file) => std::fs::read_to_string(file).context(Kind::Input, file),
            None => Ok(text),
        }
    }
}

fn advice(remedy: &Remedy) -> String {
    match remedy {
        Remedy::LeaveTheColumnOut | Remedy::QuotedOutput => {
            "write CSV or Parquet, declare the output ESCAPED BY '\\\\', or take it out with replace()".into()
        }
        Remedy::HoldLess => "raise --memory".into(),
        other => spec::advice(other),
    }
}
