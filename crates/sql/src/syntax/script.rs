//! Cuts a script into statements, and fills in its variables.

use std::collections::HashMap;

use datafusion::sql::sqlparser::tokenizer::Location;
use mrjoin_core::error::{Result, bail, error};
use mrjoin_core::text::size;

use super::statement::{Action, Statement};
use crate::failure::{at, nearest};
use crate::values::Zone;

const LONGEST: usize = 1 << 20;

/// Settings that would change a result, each with the value that mrjoin always has.
const FIXED: [(&str, &str); 6] = [
    ("hive.exec.default.partition.name", "__hive_default_partition__"),
    ("hive.support.quoted.identifiers", "column"),
    ("orc.force.positional.evolution", "false"),
    ("parquet.column.index.access", "false"),
    ("spark.sql.ansi.enabled", "true"),
    ("spark.sql.casesensitive", "false"),
];

pub struct Script {
    statements: Vec<Statement>,
    paths: Vec<String>,
}

impl Script {
    /// All of it is parsed before any of it runs.
    pub fn parse(text: &str, variables: &[(String, String)]) -> Result<Script> {
        let mut variables: HashMap<_, _> = variables.iter().cloned().collect();
        let mut statements = Vec::new();
        for (start, text) in split(text.strip_prefix('\u{feff}').unwrap_or(text)) {
            let span = start.span_to(start);
            let mut parse =
                || match substitute(&text, start, &variables)? {
                    text if is_set(&text) => Ok(set(text[4..].trim(), &mut variables)?
                        .map(|action| Statement { action, span, aliases: HashMap::new() })),
                    text => Statement::parse(&text, start).map(Some),
                };
            statements.extend(parse().map_err(|error| at(error, span))?);
        }
        Ok(Script { paths: statements.iter().flat_map(Statement::paths).collect(), statements })
    }

    /// Those that it reads or writes, as far as its text shows.
    pub fn paths(&self) -> &[String] {
        &self.paths
    }

    pub fn statements(&self) -> &[Statement] {
        &self.statements
    }

    /// How many statements give rows and do not say where to.
    pub fn results(&self) -> usize {
        self.statements
            .iter()
            .filter(|statement| {
                matches!(statement.action, Action::Query { target: None, explains: false, .. })
            })
            .count()
    }
}

/// Each statement with its place. Comments become spaces, so that places within it stay.
fn split(script: &str) -> Vec<(Location, String)> {
    let (mut statements, mut text) = (Vec::new(), String::new());
    let (mut place, mut start) = (Location::new(1, 1), Location::new(1, 1));
    let (mut quote, mut is_escaped, mut in_line_comment, mut comments, mut comment_until) =
        (None, false, false, 0, 0);
    for (offset, c) in script.char_indices() {
        let rest = &script[offset..];
        match quote {
            Some(open) => {
                (quote, is_escaped) =
                    (quote.filter(|_| c != open || is_escaped), c == '\\' && !is_escaped && open != '`')
            }
            None if offset < comment_until => {}
            None if in_line_comment => in_line_comment = c != '\n',
            // A SET may have a glob in its value.
            None if rest.starts_with("/*")
                && !text.ends_with(|c: char| c.is_alphanumeric() && is_set(&text)) =>
            {
                (comments, comment_until) = (comments + 1, offset + 2)
            }
            None if comments > 0 && rest.starts_with("*/") => {
                (comments, comment_until) = (comments - 1, offset + 2)
            }
            None if comments > 0 => {}
            None if rest.starts_with("--") => in_line_comment = true,
            None => quote = "'\"`".contains(c).then_some(c),
        }
        let c =
            if (in_line_comment || comments > 0 || offset < comment_until) && c != '\n' { ' ' } else { c };
        if c == ';' && quote.is_none() {
            statements.extend((!text.is_empty()).then(|| (start, std::mem::take(&mut text))));
        } else if !(text.is_empty() && c.is_whitespace()) {
            start = if text.is_empty() { place } else { start };
            text.push(c);
        }
        place = if c == '\n' {
            Location::new(place.line + 1, 1)
        } else {
            Location::new(place.line, place.column + 1)
        };
    }
    statements.extend((!text.is_empty()).then_some((start, text)));
    statements
}

fn is_set(statement: &str) -> bool {
    statement.get(..4).is_some_and(|word| word.trim_end().eq_ignore_ascii_case("set"))
}

/// A value is put in as it stands, and is not looked at for further variables.
fn substitute(text: &str, start: Location, variables: &HashMap<String, String>) -> Result<String> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, (name, after))) =
        rest.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
        && filled.len() <= LONGEST
    {
        let from_environment = name.strip_prefix("env:").and_then(|name| std::env::var(name).ok());
        let Some(value) = variables.get(bare(name)).or(from_environment.as_ref()) else {
            let above = &text[..text.len() - rest.len() + before.len()];
            let (line, column) = (
                above.matches('\n').count() as u64,
                above.rsplit('\n').next().unwrap_or("").chars().count() as u64,
            );
            let place = Location::new(start.line + line, column + if line == 0 { start.column } else { 1 });
            let (name, nearest) = (bare(name), nearest(bare(name), variables.keys()));
            return Err(at(
                error!(Usage, "the variable {name} is not set{nearest}; use --hivevar {name}=VALUE"),
                place.span_to(place),
            ));
        };
        filled.extend([before, value]);
        rest = after;
    }
    if filled.len() + rest.len() > LONGEST {
        bail!(Usage, "the statement is longer than the limit of {}", size(LONGEST as u64));
    }
    Ok(filled + rest)
}

fn bare(name: &str) -> &str {
    ["hivevar:", "hiveconf:"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}

fn set(setting: &str, variables: &mut HashMap<String, String>) -> Result<Option<Action>> {
    let zone = setting
        .get(..9)
        .filter(|words| words.eq_ignore_ascii_case("time zone"))
        .map(|words| (words, &setting[9..]));
    let Some((name, value)) =
        zone.or(setting.split_once('=')).map(|(name, value)| (bare(name.trim()), value.trim()))
    else {
        bail!(Usage, "expected SET NAME=VALUE");
    };
    let lower = name.to_lowercase();
    if FIXED.iter().any(|(fixed, only)| *fixed == lower && !value.eq_ignore_ascii_case(only)) {
        bail!(Usage, "{name}={value} would change results, and is not supported");
    } else if ["time zone", "spark.sql.session.timezone", "hive.local.time.zone"].contains(&lower.as_str()) {
        let zone = value.trim_matches(['\'', '"']);
        Zone::named(zone).ok_or_else(|| {
            error!(Usage, "there is no time zone {zone}; name one as Europe/Oslo or +01:00")
        })?;
        return Ok(Some(Action::SetZone(zone.into())));
    }
    variables.insert(name.into(), value.into());
    Ok(None)
}
