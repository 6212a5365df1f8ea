//! Statements.

use std::collections::BTreeMap;

use super::{Name, Query, TableName};

pub type Properties = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub enum Statement {
    Query(Box<Query>),
    /// `FROM … INSERT … INSERT` has several, each with the whole of its query.
    Insert(Vec<Insert>),
    Load(Load),
    Explain {
        statement: Box<Statement>,
        analyses: bool,
    },

    CreateDatabase(CreateDatabase),
    CreateTable(Box<CreateTable>),
    CreateView(Box<CreateView>),
    DropDatabase {
        name: Name,
        if_exists: bool,
        cascades: bool,
    },
    DropTable {
        name: TableName,
        is_view: bool,
        if_exists: bool,
        purges: bool,
    },
    Truncate {
        name: TableName,
        partition: PartitionSpec,
    },
    Alter {
        name: TableName,
        change: Change,
    },

    Show(Show),
    Describe(Describe),
    Use(Name),
    /// The name is as it was written, with any `hivevar:` before it.
    Set {
        name: String,
        value: String,
    },
    /// `SET name`, with the value that the script or its command gave it.
    ShowSetting {
        name: String,
        value: Option<String>,
    },
    /// Without a name it is of all settings.
    Reset(Option<String>),
    /// CACHE, REFRESH, ANALYZE and their kin change no row. The table must exist all the same.
    Hint(Option<TableName>),
}

/// Each column with its value, unless the rows are to give it.
pub type PartitionSpec = Vec<(Name, Option<String>)>;

#[derive(Clone, Debug)]
pub struct Insert {
    pub target: Target,
    pub overwrites: bool,
    pub query: Query,
}

#[derive(Clone, Debug)]
pub enum Target {
    Table {
        name: TableName,
        partition: PartitionSpec,
        if_not_exists: bool,
        columns: Vec<Name>,
        is_by_name: bool,
    },
    Directory {
        path: String,
        is_local: bool,
        storage: Storage,
    },
}

#[derive(Clone, Debug)]
pub struct Load {
    pub path: String,
    pub is_local: bool,
    pub overwrites: bool,
    pub name: TableName,
    pub partition: PartitionSpec,
}

#[derive(Clone, Debug)]
pub struct CreateDatabase {
    pub name: Name,
    pub if_not_exists: bool,
    pub comment: Option<String>,
    pub location: Option<String>,
    pub properties: Properties,
}

#[derive(Clone, Debug, Default)]
pub struct CreateTable {
    pub name: TableName,
    pub is_temporary: bool,
    pub is_external: bool,
    pub if_not_exists: bool,
    /// OR REPLACE, which only a temporary view of files may say.
    pub replaces: bool,
    pub columns: Vec<ColumnDef>,
    pub partition_by: Vec<ColumnDef>,
    pub buckets: Option<Buckets>,
    pub storage: Storage,
    pub location: Option<String>,
    pub comment: Option<String>,
    pub properties: Properties,
    pub like: Option<TableName>,
    pub query: Option<Query>,
}

#[derive(Clone, Debug)]
pub struct ColumnDef {
    pub name: Name,
    /// As the metastore spells it, since a type that mrjoin cannot read matters only if a query uses the column.
    /// It is empty in a PARTITIONED BY that names a column of the table.
    pub ty: String,
    pub comment: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Buckets {
    pub columns: Vec<String>,
    /// Each with whether it ascends.
    pub sorted_by: Vec<(String, bool)>,
    pub count: u32,
}

/// What ROW FORMAT, STORED AS and USING say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Storage {
    /// In lower case, such as `parquet`.
    pub stored_as: Option<String>,
    pub using: Option<String>,
    pub options: Properties,
    pub serde: Option<String>,
    pub serde_properties: Properties,
    pub input_format: Option<String>,
    pub output_format: Option<String>,
}

#[derive(Clone, Debug)]
pub struct CreateView {
    pub name: TableName,
    pub is_temporary: bool,
    pub if_not_exists: bool,
    pub replaces: bool,
    pub columns: Vec<ColumnDef>,
    pub comment: Option<String>,
    pub properties: Properties,
    pub query: Query,
    /// The query as it was written.
    pub text: String,
}

#[derive(Clone, Debug)]
pub enum Change {
    /// Each with its location, if it has one of its own.
    AddPartitions {
        partitions: Vec<(PartitionSpec, Option<String>)>,
        if_not_exists: bool,
    },
    /// A partition goes if it passes all the tests of one list.
    DropPartitions {
        alternatives: Vec<Vec<PartitionTest>>,
        if_exists: bool,
        purges: bool,
    },
    /// MSCK REPAIR.
    Repair {
        adds: bool,
        drops: bool,
    },
    Rename(TableName),
    AddColumns {
        columns: Vec<ColumnDef>,
        cascades: bool,
    },
    SetLocation {
        partition: PartitionSpec,
        location: String,
    },
    SetProperties(Properties),
    UnsetProperties(Vec<String>),
    SetSerdeProperties(Properties),
}

#[derive(Clone, Debug)]
pub struct PartitionTest {
    pub column: Name,
    /// Such as `<=`.
    pub comparison: &'static str,
    pub value: String,
}

/// A pattern has `*` for any text, and `|` between alternatives.
#[derive(Clone, Debug)]
pub enum Show {
    Databases { pattern: Option<String> },
    Tables { database: Option<Name>, pattern: Option<String>, only_views: bool },
    Partitions { name: TableName, partition: PartitionSpec },
    Columns(TableName),
    Properties { name: TableName, key: Option<String> },
    CreateTable(TableName),
    Functions { pattern: Option<String> },
}

#[derive(Clone, Debug)]
pub enum Describe {
    Table {
        name: TableName,
        is_extended: bool,
    },
    /// Also a path in quotes, as the query of all its columns.
    Query(Box<Query>),
}
