//! The parts of Java's library whose behaviour shows through the functions of Hive and Spark.

mod base64;
mod date_format;
mod date_parse;
mod date_pattern;
pub mod hash;
mod pattern;
mod pattern_syntax;
mod random;

pub use base64::unbase64;
pub use date_pattern::{DatePattern, WEEKDAYS};
pub use pattern::{Groups, Match, Pattern, Replacement};
pub use random::Random;
