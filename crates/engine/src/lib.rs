//! Runs a plan on the threads of one process.
//!
//! Each operator pushes its batches to the one above it, on the thread that made them. One that must see all its rows
//! first keeps them within a shared budget, and spills the rest.
//!
//! Each module imports only those above it, but that an [`Execution`] calls each operator, and an operator has it run
//! its inputs.

mod account;
pub mod blocks;
mod key_filter;
mod key_table;
mod memory;
mod workers;

mod spool;

mod execution;

mod aggregate;
mod join;
mod rows;
mod scan;
mod sort;
mod window;

pub use account::{Figures, OperatorFigures, TableFigures};
pub use execution::{Execution, KeptRows};
pub use key_filter::KeyFilter;
pub use sort::Order;
pub use spool::Spool;
pub use workers::{Emit, Workers, on_a_deep_stack};
