//! Our errors on their way through DataFusion, and its errors as ours.

use datafusion::arrow::error::ArrowError;
use datafusion::common::{DataFusionError, SchemaError};
use datafusion::sql::sqlparser::tokenizer::Span;
use mrjoin_core::error::{Error, Kind, error};
use mrjoin_core::text::list;

pub type Fallible<T> = datafusion::common::Result<T>;

pub fn carried(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub trait Ours<T> {
    fn ours(self) -> Result<T, Error>;
}

impl<T, E: Into<DataFusionError>> Ours<T> for Result<T, E> {
    fn ours(self) -> Result<T, Error> {
        self.map_err(|error| translate(&error.into()))
    }
}

pub fn translate(error: &DataFusionError) -> Error {
    let first = error.iter().next().unwrap_or(error);
    let root = first.find_root();
    // The library goes on to list signatures, and to ask for bug reports.
    let first_line = |text: &str| text.lines().next().unwrap_or("").trim_end_matches('.').to_owned();
    let error = match root {
        DataFusionError::External(inner) => {
            inner.downcast_ref().cloned().unwrap_or_else(|| error!(Data, "{inner}"))
        }
        DataFusionError::SchemaError(cause, _) => return unknown_column(cause),
        DataFusionError::ResourcesExhausted(text) => {
            error!(Memory, "the query does not fit its memory ({}); raise --memory", first_line(text))
        }
        DataFusionError::ArrowError(cause, _) => match &**cause {
            ArrowError::DivideByZero => error!(Data, "division by zero"),
            ArrowError::IoError(..) => error!(Output, "spilling: {cause}; set TMPDIR, or raise --memory"),
            other => error!(Data, "{other}"),
        },
        DataFusionError::IoError(cause) => error!(Output, "spilling: {cause}; set TMPDIR, or raise --memory"),
        DataFusionError::Execution(text) => Error::new(Kind::Data, first_line(text)),
        DataFusionError::NotImplemented(text) => error!(Usage, "not supported: {:.200}", first_line(text)),
        // A function's refusal of its arguments arrives as text inside the library's own.
        DataFusionError::Plan(text) => {
            let ours =
                text.split_once(OPEN).and_then(|(_, rest)| rest.split_once(CLOSE)).map(|(ours, _)| ours);
            // It speaks of a wildcard where there is none, and goes on to spell out every aggregate.
            let ungrouped = text
                .split_once("While expanding wildcard, ")
                .and_then(|(_, rest)| rest.split_once(", currently"))
                .map(|(cause, _)| cause);
            Error::new(Kind::Usage, first_line(ours.or(ungrouped).unwrap_or(text)))
        }
        other => Error::new(Kind::Usage, first_line(&other.to_string())),
    };
    match first.diagnostic().and_then(|diagnostic| diagnostic.span) {
        Some(span) => error.at(position(span.start.line, span.start.column)),
        None => error,
    }
}

const OPEN: char = '\u{2}';
const CLOSE: char = '\u{3}';

/// Why a function does not take its arguments.
pub fn unfit(reason: String) -> DataFusionError {
    DataFusionError::Plan(format!("{OPEN}{reason}{CLOSE}"))
}

fn unknown_column(cause: &SchemaError) -> Error {
    let (column, error) = match cause {
        SchemaError::FieldNotFound { field, valid_fields } => {
            let mut names: Vec<_> = valid_fields.iter().map(|column| column.name.as_str()).collect();
            names.dedup();
            let has = list(&names);
            (
                field,
                error!(Usage, "there is no column {field}{}; there are {has}", nearest(&field.name, names)),
            )
        }
        SchemaError::AmbiguousReference { field } => (
            field,
            error!(Usage, "several tables have a column {0}; say whose it is, as in t.{0}", field.name),
        ),
        other => return error!(Usage, "{other}"),
    };
    match column.spans.first() {
        Some(span) => error.at(position(span.start.line, span.start.column)),
        None => error,
    }
}

/// A suggestion for a name that is not known, or nothing.
pub fn nearest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    let scored = known.into_iter().map(|other| (strsim::jaro_winkler(name, other.as_ref()), other));
    let best = scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or(String::new(), |(_, other)| format!(" (the nearest is {})", other.as_ref()))
}

fn position(line: u64, column: u64) -> String {
    format!("line {line}, column {column}")
}

/// Gives a mistake in the SQL its place, unless it has one.
pub fn at(error: Error, span: Span) -> Error {
    let is_placed = error.message.starts_with("line ") || span == Span::empty();
    if is_placed || error.kind != Kind::Usage {
        error
    } else {
        error.at(position(span.start.line, span.start.column))
    }
}
