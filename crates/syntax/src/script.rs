//! A script's statements in order, with its variables filled in and the files that it sources spliced in.

use std::collections::BTreeSet;

use mrjoin_core::error::{Error, Result, bail};
use mrjoin_values::Engine;

use crate::ast::{Name, Statement};
use crate::split::{self, starts_with_word};
use crate::{Place, Position, Variables, parser};

const DEEPEST_SOURCE: usize = 20;

/// A statement or a query, and what the parser noted on its way.
#[derive(Clone, Debug)]
pub struct Parsed<T> {
    pub tree: T,
    /// Every function that it calls, so that an unknown one is reported before anything is looked up.
    pub functions: Vec<Name>,
    /// The values that it tests for equality. A partition that it needs is likely to be among them.
    pub wanted_values: BTreeSet<String>,
    /// The paths that it reads or writes.
    pub paths: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub statement: Parsed<Statement>,
    pub text: String,
    pub position: Position,
    /// The file that it is in, unless that is the main script.
    pub file: Option<String>,
}

pub struct ScriptParser<'a> {
    pub engine: Engine,
    pub variables: Variables,
    /// Reads the file of a SOURCE.
    pub read: &'a dyn Fn(&str) -> Result<String>,
    pub steps: Vec<Step>,
}

impl ScriptParser<'_> {
    /// Adds the statements of a script. All are parsed before any runs.
    pub fn parse(&mut self, script: &str, file: Option<&str>) -> Result<()> {
        self.parse_within(script, file, 0)
    }

    fn parse_within(&mut self, script: &str, file: Option<&str>, depth: usize) -> Result<()> {
        let in_file = |error: Error| file.into_iter().fold(error, Error::at);
        for (position, text) in split::statements(script).map_err(in_file)? {
            let text =
                self.variables.substitute(text.trim_end(), position).place(position).map_err(in_file)?;
            if starts_with_word(&text, "source") {
                let path = text["source".len()..].trim().trim_matches(['\'', '"']);
                let sourced = self.read_source(path, depth).place(position).map_err(in_file)?;
                self.parse_within(&sourced, Some(path), depth + 1)?;
            } else if !text.trim().is_empty() {
                let statement =
                    self.statement(text.trim_start(), position).place(position).map_err(in_file)?;
                self.steps.push(Step { statement, text, position, file: file.map(String::from) });
            }
        }
        Ok(())
    }

    fn read_source(&self, path: &str, depth: usize) -> Result<String> {
        if depth == DEEPEST_SOURCE {
            bail!(Usage, "{path} sources itself, or files nest more than the limit of {DEEPEST_SOURCE}");
        }
        (self.read)(path)
    }

    /// The shells' own commands take plain text, and all else is SQL.
    fn statement(&mut self, text: &str, position: Position) -> Result<Parsed<Statement>> {
        let mut words = text.split_whitespace().map(str::to_lowercase);
        let first = words.next().unwrap_or_default();
        let rest = text[text.find(char::is_whitespace).unwrap_or(text.len())..].trim();
        let tree = match (first.as_str(), words.next().as_deref()) {
            ("set", Some("time"))
                if rest[4..].trim_start().get(..4).is_some_and(|word| word.eq_ignore_ascii_case("zone")) =>
            {
                let zone = rest[4..].trim_start()[4..].trim().trim_matches(['\'', '"']);
                Statement::Set { name: "spark.sql.session.timeZone".into(), value: zone.into() }
            }
            ("set", _) => self.set(rest)?,
            ("reset", _) => Statement::Reset(Some(rest.to_owned()).filter(|name| !name.is_empty())),
            // A function or a SerDe from the file is refused where it is used.
            ("add", Some("jar" | "jars" | "file" | "files" | "archive" | "archives")) => {
                Statement::Hint(None)
            }
            ("dfs", _) => bail!(Usage, "dfs is not supported; run hadoop fs from the shell"),
            _ if first.starts_with('!') => bail!(Usage, "a shell command after ! is not supported"),
            _ => return parser::parse_statement(text, position, self.engine),
        };
        Ok(Parsed { tree, functions: Vec::new(), wanted_values: BTreeSet::new(), paths: Vec::new() })
    }

    fn set(&mut self, setting: &str) -> Result<Statement> {
        let (name, value) =
            setting.split_once('=').map_or((setting, None), |(name, value)| (name, Some(value.trim())));
        let name = name.trim().trim_matches('`');
        if name.is_empty() || name.starts_with('-') || name.contains(char::is_whitespace) {
            bail!(Usage, "expected SET NAME=VALUE, or SET NAME");
        }
        let Some(value) = value else {
            return Ok(Statement::ShowSetting { name: name.into(), value: self.variables.setting(name) });
        };
        // Without its semicolon, a SET would take the next statement for its value.
        let is_a_statement = |line: &str| {
            let starts = ["set", "select", "insert", "create", "drop", "alter", "use", "with", "load"];
            starts.iter().any(|word| starts_with_word(line.trim_start(), word))
        };
        if name.contains('.') && value.lines().skip(1).any(is_a_statement) {
            bail!(Usage, "the value of {name} goes on into the next statement; end the SET with a semicolon");
        }
        self.variables.set(name, value);
        Ok(Statement::Set { name: name.into(), value: value.into() })
    }
}
