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
    /// Whether `mrjoin` filled that in, and not the user.
    #[serde(skip)]
    pub delimiter_is_inferred: bool,
    pub quotes: Option<bool>,
    #[serde(default)]
    pub escapes: Option<bool>,
    pub header: bool,
    /// Whether `header` is settled for this very table, so that its first row's looks do not matter.
    #[serde(default)]
    pub header_is_stated: bool,
    pub columns: Option<Columns>,
    pub skip: Option<u64>,
    /// Column names that the flags expect of this table.
    pub named: Vec<Text>,
    /// Bare names in `--select`, where nothing else says which table has names. It must have one of them.
    pub maybe_named: Vec<Text>,
}

impl TableSpec {
    pub fn format_of(&self, file: &str) -> Format {
        self.format_with(self.delimiter.or(Delimiter::of_file(file)).unwrap_or(Delimiter::TAB))
    }

    pub fn format_with(&self, delimiter: Delimiter) -> Format {
        Format { escapes: self.escapes == Some(true), ..Format::new(delimiter, self.quotes) }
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
        self.header || (implied && self.given_names().is_none() && !self.header_is_stated)
    }
}

/// The format flags as given: a side's own, else the one for both.
#[derive(Clone, Debug)]
pub(super) struct FormatFlags(pub Sides<TableSpec>);

fn flags() -> [Arg; 9] {
    let switch = |name: &'static str| Arg::new(name).action(ArgAction::SetTrue);
    [
        Arg::new("delimiter")
            .value_name("D")
            .value_parser(value_parser!(Delimiter))
            .help("Its bytes, or tab, comma, semicolon, pipe, ctrl-a, spaces [default: tab; comma for .csv]"),
        switch("quotes").help("Values may be in double quotes, as in CSV [default for comma and semicolon]"),
        switch("no-quotes").help("Quotes are ordinary text"),
        switch("escapes")
            .help("A backslash escapes the next byte, as Spark's CSV, MySQL, Sqoop and Hive write it"),
        switch("no-escapes").help("Backslashes are ordinary text [default]"),
        switch("header").help("The first row of each file holds names; implied by naming a column"),
        switch("no-header").help("The first row is data, whatever it looks like"),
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
            for switch in ["quotes", "escapes", "header"] {
                let opposite = format!("{prefix}no-{switch}");
                command = command.mut_arg(format!("{prefix}{switch}"), |flag| flag.conflicts_with(opposite));
            }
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
        let given = |prefix: &str, name: &str| {
            let is_set = |no: &str| matches.get_flag(&format!("{prefix}{no}{name}"));
            (is_set("") || is_set("no-")).then(|| is_set(""))
        };
        let switch = |side: Side, name: &str| given(&format!("{side}-"), name).or(given("", name));
        Ok(FormatFlags(Sides::new(|side| TableSpec {
            delimiter: value(matches, side, "delimiter"),
            quotes: switch(side, "quotes"),
            escapes: switch(side, "escapes"),
            header: switch(side, "header") == Some(true),
            // A plain --header is easily said of two tables when only one has names.
            header_is_stated: given(&format!("{side}-"), "header").is_some()
                || given("", "header") == Some(false),
            columns: value(matches, side, "columns"),
            skip: value(matches, side, "skip"),
            ..TableSpec::default()
        })))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
