//! Runs a script's statements in turn, and commits each result that passes its checks.

use std::io::{IsTerminal, Read, Write};

use mrjoin_core::error::{Context, Kind, Remedy, Result, bail};
use mrjoin_core::files::{STANDARD_OUTPUT, stdin};
use mrjoin_core::machine;
use mrjoin_core::spec::{self, Spec, TableSpec};
use mrjoin_sql::output::Encoding;
use mrjoin_sql::{Options, Query, STACK, Script, Session};
use serde_json::json;

use super::{QueryFlags, verdict};
use crate::destination::Destination;
use crate::outcome::Outcome;
use crate::run::RunFlags;

pub fn run(flags: &RunFlags) -> Result<()> {
    let work = || {
        let QueryFlags { table, file, hivevar, .. } = &flags.query;
        let script = flags.query.text().and_then(|text| Script::parse(&text, hivevar));
        let paths = table
            .iter()
            .map(|(_, path)| path)
            .chain(file)
            .chain(script.iter().flat_map(Script::paths))
            .map(String::as_str);
        flags.common.carry_out(paths, flags.output(), |spec, outcome| {
            run_script(script.as_ref().map_err(Clone::clone)?, flags, spec, outcome)
                .map_err(|error| error.advised(advice))
        })
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK)
            .spawn_scoped(scope, work)
            .context(Kind::Memory, "starting a thread")?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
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
    let (threads, memory) = (flags.threads(), spec.memory.unwrap_or_else(|| machine::memory() / 2));
    let is_terminal =
        flags.output().is_none() && spec.output_delimiter.is_none() && std::io::stdout().is_terminal();
    let counts_matches = flags.common.report.min_matched.is_some_and(|share| share > 0.0);
    let mut session = Session::new(Options {
        spec: spec.clone(),
        tables: flags.query.table.clone(),
        threads,
        memory,
        counts_matches,
        is_terminal,
    });
    for statement in script.statements() {
        let Some(query) = session.prepare(statement)? else { continue };
        outcome.plan =
            json!({"strategy": "run", "steps": query.steps(), "memory": memory, "threads": threads});
        if query.explains || flags.query.dry_run {
            writeln!(std::io::stdout(), "{}", query.steps().join("\n"))
                .context(Kind::Output, STANDARD_OUTPUT)?;
        } else {
            log::debug!("the plan:\n{}", query.steps().join("\n"));
            run_query(&query, &mut session, flags, &spec, outcome)?;
        }
    }
    Ok(())
}

fn run_query(
    query: &Query,
    session: &mut Session,
    flags: &RunFlags,
    spec: &Spec,
    outcome: &mut Outcome,
) -> Result<()> {
    let (output, planned) = (query.directory.as_deref().or(flags.output()), query.account());
    let target = output.map(|path| session.locate(path)).transpose()?;
    let inputs = planned.tables.iter().flat_map(|table| &table.files);
    verdict::check_ends(&planned, spec)?;
    let (destination, writer) =
        Destination::open(output.zip(target.as_ref()), flags.common.overwrite, inputs)?;
    let account =
        query.run(&query.encoding.sink(&query.heading, output.unwrap_or(STANDARD_OUTPUT), writer)?)?;
    let has_header = matches!(query.encoding, Encoding::Text { has_header: true, .. });
    verdict::judge(outcome, &account, spec, target.as_ref().map(|target| (target, has_header)))?;
    destination.commit()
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
