//! How one table is read, and the flags for it, each of which comes in three forms.

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use serde::{Deserialize, Serialize};

use super::Column;
use super::columns::{parse_columns, parsing_bytes};
use crate::rows::{Delimiter, Format};
use crate::side::{Side, Sides};
use crate::text::Text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Columns {
    Count(usize),
    Names(Vec<Text>),
}

impl Columns {
    pub fn width(&self) -> usize {
        match self {
            Columns::Count(width) => *width,
            Columns::Names(names) => names.len(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableSpec {
    /// The files, folders and globs that `--left` or `--right` gave.
    pub paths: Vec<String>,
    pub key: Vec<Column>,
    pub delimiter: Option<Delimiter>,
    pub quotes: Option<bool>,
    pub header: bool,
    pub columns: Option<Columns>,
    pub skip: Option<u64>,
    /// Column names that the flags expect of this table.
    pub named: Vec<Text>,
    /// Bare names in `--select`, where nothing else says which table has names. It must have one of them.
    pub maybe_named: Vec<Text>,
}

impl TableSpec {
    pub fn format_of(&self, file: &str) -> Format {
        Format::new(self.delimiter.or(Delimiter::of_file(file)).unwrap_or(Delimiter::TAB), self.quotes)
    }

    pub fn given_names(&self) -> Option<&[Text]> {
        match &self.columns {
            Some(Columns::Names(names)) => Some(names),
            _ => None,
        }
    }

    pub fn has_names(&self) -> bool {
        self.header || self.given_names().is_some() || !self.named.is_empty()
    }

    /// Whether each file starts with names. Naming a column implies it, unless the name has another source.
    pub fn has_header(&self, partitions: &[Text]) -> bool {
        let is_partition = |name: &Text| partitions.iter().any(|partition| partition.resembles(name));
        let implied = !self.named.iter().chain(&self.maybe_named).all(is_partition);
        self.header || (implied && self.given_names().is_none())
    }
}

/// The format flags as given: a side's own, else the one for both.
#[derive(Clone, Debug)]
pub(super) struct FormatFlags(pub Sides<TableSpec>);

fn flags() -> [Arg; 6] {
    let switch = |name: &'static str| Arg::new(name).action(ArgAction::SetTrue);
    [
        Arg::new("delimiter")
            .value_name("D")
            .value_parser(value_parser!(Delimiter))
            .help("One byte, or tab, comma, semicolon, pipe, ctrl-a, spaces [default: tab; comma for .csv]"),
        switch("quotes").help("Values may be in double quotes, as in CSV [default for comma and semicolon]"),
        switch("no-quotes").help("Quotes are ordinary text"),
        switch("header").help("The first row of each file holds names; implied by naming a column"),
        Arg::new("columns")
            .value_name("N|NAMES")
            .value_parser(parsing_bytes(parse_columns))
            .help("The number of columns, or their names [default: from the header or first row]"),
        Arg::new("skip")
            .value_name("N")
            .value_parser(value_parser!(u64))
            .help("Title lines at the top of each file"),
    ]
}

impl clap::Args for FormatFlags {
    fn augment_args(mut command: Command) -> Command {
        for prefix in ["", "left-", "right-"] {
            for flag in flags() {
                let name = format!("{prefix}{}", flag.get_id());
                let flag = flag.id(&name).long(&name).hide(!prefix.is_empty());
                command = command.arg(
                    flag.help_heading("Format (for one table: --left-delimiter, --right-header and so on)"),
                );
            }
            command = command
                .mut_arg(format!("{prefix}quotes"), |flag| flag.conflicts_with(format!("{prefix}no-quotes")));
        }
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for FormatFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        fn value<T: Clone + Send + Sync + 'static>(
            matches: &ArgMatches,
            side: Side,
            name: &str,
        ) -> Option<T> {
            matches.get_one(&format!("{side}-{name}")).or(matches.get_one(name)).cloned()
        }
        let quotes = |prefix: &str| {
            let given = |name| matches.get_flag(&format!("{prefix}{name}"));
            (given("quotes") || given("no-quotes")).then(|| given("quotes"))
        };
        Ok(FormatFlags(Sides::new(|side| TableSpec {
            delimiter: value(matches, side, "delimiter"),
            quotes: quotes(&format!("{side}-")).or(quotes("")),
            header: matches.get_flag(&format!("{side}-header")) || matches.get_flag("header"),
            columns: value(matches, side, "columns"),
            skip: value(matches, side, "skip"),
            ..TableSpec::default()
        })))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
