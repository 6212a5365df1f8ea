//! The flags that give a query in the place of two inputs.

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "SQL")]
pub struct QueryFlags {
    /// Statements to run, as for hive -e
    #[arg(short = 'e', value_name = "SQL", group = "sql", allow_hyphen_values = true, conflicts_with_all = OF_TWO_TABLES)]
    pub statements: Option<String>,

    /// A file of statements, or - for standard input
    #[arg(short = 'f', value_name = "FILE", group = "sql", conflicts_with_all = OF_TWO_TABLES)]
    pub file: Option<String>,

    /// Gives a file, folder or glob a name for FROM; repeatable
    #[arg(long, value_name = "NAME=PATH", requires = "sql", value_parser = parse_pair)]
    pub table: Vec<(String, String)>,

    /// Fills ${hivevar:NAME} and ${NAME}; repeatable
    #[arg(long, value_name = "NAME=VALUE", requires = "sql", value_parser = parse_pair)]
    pub hivevar: Vec<(String, String)>,

    /// A setting, as by SET, which also fills ${hiveconf:NAME}; repeatable
    #[arg(long, value_name = "NAME=VALUE", requires = "sql", value_parser = parse_pair)]
    pub hiveconf: Vec<(String, String)>,

    /// Run a query as it was bound, as the tests do to check the optimiser.
    #[arg(long, hide = true)]
    pub unoptimised: bool,

    /// The Hive metastore [default: hive.metastore.uris in hive-site.xml]
    #[arg(long, value_name = "thrift://HOST:PORT", requires = "sql")]
    pub metastore: Option<String>,
}

const OF_TWO_TABLES: [&str; 6] = ["inputs", "left", "right", "on", "how", "select"];

pub fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.into(), value.into())).ok_or("expected a name, an equals sign and a value")
}

impl QueryFlags {
    pub fn is_given(&self) -> bool {
        self.statements.is_some() || self.file.is_some()
    }
}
