//! From the text of a Hive or Spark script to its statements.
//!
//! The grammar is ours, and has just the forms that mrjoin carries out. So no clause can be parsed and then
//! ignored: whatever else a script says is refused here, by name and with its place.
//!
//! Each module imports only those above it.

mod position;

pub mod ast;

mod lexer;

mod parser;

mod split;

mod variables;

mod script;

pub use parser::{parse_columns, parse_query, parse_type};
pub use position::{Place, Position, nearest};
pub use script::{Parsed, ScriptParser, Step};
pub use variables::Variables;
