//! Carries a script's statements out. `docs/architecture.md` is the map of the crates below this one.
//!
//! Each module imports only those above it.

mod key_source;

mod account;

mod front;

mod direct;
mod guard;

mod target;

mod session;

mod runner;

mod filling;

mod query;

mod statements;

mod independence;

mod script;

pub use account::{JoinAccount, QueryAccount, TableAccount};
pub use front::{Ending, Front, Opened, Options, OutputFormat};
pub use key_source::{KeySource, TextTable};
pub use mrjoin_engine::on_a_deep_stack;
pub use mrjoin_expr::Function;
pub use mrjoin_formats::{StoredFile, recognise};
pub use mrjoin_syntax::Variables;
pub use mrjoin_values::{Engine, Zone};
pub use mrjoin_warehouse::{Catalog, Options as CatalogOptions, Places, Settings};
pub use script::Script;
pub use session::Session;
