//! Runs a script: first a rehearsal, in which nothing is changed, and then its statements in turn.
//!
//! The jobs of neighbouring INSERTs may run side by side. They still take effect in turn, and none after one has failed.

use std::collections::BTreeSet;
use std::time::Instant;

use mrjoin_core::error::{Error, Result};
use mrjoin_planner::check_functions;
use mrjoin_syntax::ast::{Insert, Statement, Target};
use mrjoin_syntax::{Place, ScriptParser, Step, Variables};
use mrjoin_values::Engine;

use crate::filling::Filling;
use crate::front::Ending;
use crate::session::{Depth, Session};

pub struct Script(Vec<Step>);

/// An INSERT that is yet to take effect.
struct Begun {
    index: usize,
    time: Instant,
    /// It has none if it had nothing to do.
    filling: Option<Filling>,
}

/// Whether it only changes what later statements mean.
fn is_a_setting(statement: &Statement) -> bool {
    matches!(statement, Statement::Set { .. } | Statement::Reset(_) | Statement::Use(_) | Statement::Hint(_))
}

fn as_one_insert(statement: &Statement) -> Option<&Insert> {
    if let Statement::Insert(inserts) = statement
        && let [insert] = &inserts[..]
    {
        Some(insert)
    } else {
        None
    }
}

/// Its kind and its target, such as `INSERT sales`.
fn title_of(statement: &Statement) -> String {
    match statement {
        Statement::Query(_) => "SELECT".into(),
        Statement::Insert(inserts) => {
            let targets = inserts.iter().map(|insert| match &insert.target {
                Target::Table { name, .. } => name.to_string(),
                Target::Directory { path, .. } => path.clone(),
            });
            format!("INSERT {}", mrjoin_core::text::list(targets))
        }
        Statement::Load(load) => format!("LOAD {}", load.name),
        Statement::Explain { .. } => "EXPLAIN".into(),
        Statement::CreateDatabase(database) => format!("CREATE DATABASE {}", database.name),
        Statement::CreateTable(table) => format!("CREATE TABLE {}", table.name),
        Statement::CreateView(view) => format!("CREATE VIEW {}", view.name),
        Statement::DropDatabase { name, .. } => format!("DROP DATABASE {name}"),
        Statement::DropTable { name, .. } => format!("DROP {name}"),
        Statement::Truncate { name, .. } => format!("TRUNCATE {name}"),
        Statement::Alter { name, .. } => format!("ALTER {name}"),
        Statement::Show(_) => "SHOW".into(),
        Statement::Describe(_) => "DESCRIBE".into(),
        Statement::Use(name) => format!("USE {name}"),
        Statement::Set { .. } | Statement::ShowSetting { .. } | Statement::Reset(_) => "SET".into(),
        Statement::Hint(_) => "a hint".into(),
    }
}

impl Script {
    /// Each text comes with the name of its file, unless it is the main script. `read` reads that of a SOURCE.
    pub fn parse(
        texts: &[(Option<&str>, &str)],
        engine: Engine,
        variables: Variables,
        read: &dyn Fn(&str) -> Result<String>,
    ) -> Result<Script> {
        let mut parser = ScriptParser { engine, variables, read, steps: Vec::new() };
        texts.iter().try_for_each(|(file, text)| parser.parse(text, *file))?;
        let script = Script(parser.steps);
        for (index, step) in script.0.iter().enumerate() {
            check_functions(&step.statement.functions).map_err(|error| script.placed(error, index))?;
        }
        Ok(script)
    }

    /// Those that it reads or writes.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|step| &step.statement.paths)
    }

    /// How many of its statements give rows.
    pub fn results(&self) -> usize {
        let gives_rows = |step: &&Step| {
            matches!(step.statement.tree, Statement::Query(_) | Statement::Show(_) | Statement::Describe(_))
        };
        self.0.iter().filter(gives_rows).count()
    }

    /// How many of its statements run a query.
    pub fn queries(&self) -> usize {
        let queries = |step: &Step| match &step.statement.tree {
            Statement::Insert(inserts) => inserts.len(),
            Statement::CreateTable(table) => usize::from(table.query.is_some()),
            other => usize::from(matches!(other, Statement::Query(_))),
        };
        self.0.iter().map(queries).sum()
    }

    fn placed(&self, error: Error, index: usize) -> Error {
        let step = &self.0[index];
        if self.0.len() == 1 && step.file.is_none() {
            return error;
        }
        let error = step.file.iter().fold(error.place(step.position), Error::at);
        error.at(format_args!("statement {} ({})", index + 1, title_of(&step.statement.tree)))
    }
}

impl Session<'_> {
    pub fn run_script(&mut self, script: &Script) -> Result<()> {
        if self.options.is_dry {
            return self.rehearse(script, Depth::Explain);
        }
        // Under `run` a declaration changes nothing that lasts, and a lone statement checks itself.
        let is_harmless = |statement: &Statement| match statement {
            Statement::CreateTable(table) => self.catalog.settings.is_plain && table.query.is_none(),
            other => is_a_setting(other),
        };
        if script.0.iter().rev().skip(1).any(|step| !is_harmless(&step.statement.tree)) {
            self.rehearse(script, Depth::Check)?;
        }
        let mut begun = Vec::new();
        for (index, Step { statement, .. }) in script.0.iter().enumerate() {
            let (insert, wanted_values) = (as_one_insert(&statement.tree), &statement.wanted_values);
            if !insert.is_some_and(|insert| self.may_join(&begun, insert, wanted_values)) {
                self.conclude(script, std::mem::take(&mut begun))?;
            }
            let time = Instant::now();
            let Some(insert) = insert else {
                let rows =
                    self.carry_out(statement, Depth::Run).map_err(|error| script.placed(error, index))?;
                self.announce(script, index, rows, time);
                continue;
            };
            match self.begin_statement().and_then(|()| self.begin_insert(insert, wanted_values, Depth::Run)) {
                Ok(filling) => begun.push(Begun { index, time, filling }),
                Err(error) => return self.conclude(script, begun).and(Err(script.placed(error, index))),
            }
        }
        self.conclude(script, begun)
    }

    /// Whether an INSERT has a reason to begin before these have taken effect, and may.
    fn may_join(&mut self, begun: &[Begun], insert: &Insert, wanted_values: &BTreeSet<String>) -> bool {
        let fillings = || begun.iter().flat_map(|own| &own.filling);
        fillings().next().is_some_and(|first| !first.parts.are_written())
            && self.is_independent(insert, wanted_values, &Vec::from_iter(fillings().map(|own| &own.target)))
    }

    fn conclude(&mut self, script: &Script, begun: Vec<Begun>) -> Result<()> {
        for Begun { index, time, filling } in begun {
            let rows = self.commit(filling).map_err(|error| script.placed(error, index))?;
            self.announce(script, index, rows, time);
        }
        Ok(())
    }

    fn announce(&mut self, script: &Script, index: usize, rows: Option<u64>, began: Instant) {
        let Step { statement, position, .. } = &script.0[index];
        self.front.ended(&Ending {
            number: index + 1,
            line: position.line,
            title: &title_of(&statement.tree),
            rows,
            seconds: began.elapsed().as_secs_f64(),
            goes_without_saying: is_a_setting(&statement.tree)
                || (self.catalog.settings.is_plain && script.queries() <= 1),
        });
    }

    fn rehearse(&mut self, script: &Script, depth: Depth) -> Result<()> {
        let mut rehearsal = Session::new(self.catalog.rehearsal(), self.options.clone(), self.front);
        // What the real run has to warn of, it says once.
        let level = log::max_level();
        log::set_max_level(if depth == Depth::Check { log::LevelFilter::Off } else { level });
        let mut rehearse = || {
            for (index, step) in script.0.iter().enumerate() {
                let waits = rehearsal.reads_what_is_yet_to_be_written(step);
                match rehearsal.carry_out(&step.statement, depth) {
                    // Nothing is known of a table that it would have made.
                    Err(_)
                        if waits
                            && matches!(
                                step.statement.tree,
                                Statement::CreateTable(_) | Statement::CreateView(_)
                            ) =>
                    {
                        break;
                    }
                    Err(error) if !waits => return Err(script.placed(error, index)),
                    _ => {}
                }
            }
            Ok(())
        };
        let result = rehearse();
        log::set_max_level(level);
        result
    }

    /// Only the data can tell the columns of a path.
    fn reads_what_is_yet_to_be_written(&self, step: &Step) -> bool {
        let paths =
            step.statement.paths.iter().chain(self.catalog.options.tables.iter().map(|(_, path)| path));
        let mut places = paths.filter_map(|path| self.catalog.places.locate(path).ok());
        !self.written.is_empty()
            && places
                .any(|place| self.written.iter().any(|written| written.holds(&place) || place.holds(written)))
    }
}
