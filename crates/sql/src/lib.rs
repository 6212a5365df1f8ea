//! SQL. DataFusion parses, binds, optimises and evaluates; the scan and every equi-join are ours.
//!
//! Each module imports only those above it. `docs/architecture.md` is the map.

mod failure;

mod values;

mod semantics;

mod syntax;

mod text;

mod columnar;
mod metastore;

mod catalog;

mod exec;

pub mod output;

mod pool;

mod engine;

mod planner;

mod from_flags;
mod target;

pub mod stages;

mod query;
mod session;

pub use columnar::{recognise, stored_rows};
pub use engine::on_a_deep_stack;
pub use exec::account::{JoinAccount, QueryAccount, TableAccount};
pub use query::Query;
pub use session::{Options, OutputFormat, Session};
pub use syntax::expressions::function_names;
pub use syntax::{Script, Statement};
pub use target::Target;
