//! All integration tests, as one executable. Those that need more than Rust are `#[ignore]`d, and
//! `scripts/test.sh` provides what they need and runs them.

mod cases;
mod docs;
mod explanations;
mod exports;
mod flags;
mod formats;
mod hadoop;
mod inputs;
mod limits;
mod outputs;
mod pipes;
mod properties;
#[cfg(feature = "sql")]
mod sql;
mod tasks;
mod util;
