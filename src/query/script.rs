//! Runs a script's statements in turn, and commits each result that passes its checks.

use std::io::Read;

use mrjoin_core::error::{Context, Kind, Remedy, Result, bail};
use mrjoin_core::files::stdin;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::{self, Spec, TableSpec};
use mrjoin_sql::{Script, on_a_deep_stack};

use super::runner::Runner;
use super::{QueryFlags, Request};
use crate::outcome::Outcome;
use crate::tables::Tables;

pub fn run(request: &Request) -> Result<()> {
    on_a_deep_stack(|| {
        let flags @ QueryFlags { table, file, hivevar, .. } = &request.common.query;
        let script = flags.text().and_then(|text| Script::parse(&text, hivevar));
        let paths = table
            .iter()
            .map(|(_, path)| path)
            .chain(file)
            .chain(script.iter().flat_map(Script::paths))
            .map(String::as_str);
        request.common.carry_out(paths, request.output, |spec, outcome| {
            run_script(script.as_ref().map_err(Clone::clone)?, request, spec, outcome)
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
pub fn join(request: &Request, spec: Spec, tables: Tables, outcome: &mut Outcome) -> Result<()> {
    on_a_deep_stack(|| {
        let mut runner = Runner::new(request, &spec)?;
        let query = runner.session.prepare_join(Sides::new(|side| tables.sides[side].files.clone()))?;
        runner.carry_out(query, outcome)
    })
}

fn run_script(script: &Script, request: &Request, spec: Spec, outcome: &mut Outcome) -> Result<()> {
    if spec.tables.left != (TableSpec { key: spec.tables.left.key.clone(), ..spec.tables.right.clone() }) {
        bail!(
            Usage,
            "in a query, format flags speak of every table; leave out --left- and --right-, or declare the table"
        );
    }
    match (request.output, script.results()) {
        (Some(output), 0) => bail!(Usage, "no statement gives rows for -o {output}"),
        (Some(output), several @ 2..) => {
            bail!(Usage, "{several} statements give rows, and -o {output} takes those of one")
        }
        _ => {}
    }
    let mut runner = Runner::new(request, &spec)?;
    for statement in script.statements() {
        if let Some(query) = runner.session.prepare(statement)? {
            runner.carry_out(query, outcome)?;
        }
    }
    Ok(())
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

pub fn advice(remedy: &Remedy) -> String {
    match remedy {
        Remedy::LeaveTheColumnOut | Remedy::QuotedOutput => {
            "write CSV or Parquet, declare the output ESCAPED BY '\\\\', or take it out with replace()".into()
        }
        Remedy::HoldLess => "raise --memory".into(),
        other => spec::advice(other),
    }
}
