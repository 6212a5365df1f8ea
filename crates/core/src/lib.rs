//! Rows, plans, the join, the shuffle and the three Streaming tasks. `docs/architecture.md` is the map.
//!
//! Each module imports only those above it. The library serves the executables and their tests, and is no
//! stable interface.

pub mod append;
pub mod cpu;
pub mod error;
pub mod exit;
pub mod machine;
pub mod parallel;
pub mod side;
pub mod text;

pub mod frequent;
pub mod screen;

pub mod account;

pub mod rows;

pub mod spec;

pub mod hold;
pub mod plan;

pub mod join;

pub mod input;

pub mod hash_join;

pub mod shuffle;

pub mod files;

pub mod task;
