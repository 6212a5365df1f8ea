//! From a script's text to its statements.

mod declaration;
mod dialect;
pub mod expressions;
mod script;
mod statement;

pub use declaration::{ColumnDef, Declaration, Storage, serde};
pub use dialect::{parse_query, parse_type, select_of};
pub use script::Script;
pub use statement::{Action, Statement, TableName, Target, path_of};
