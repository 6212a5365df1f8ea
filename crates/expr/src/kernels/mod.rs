//! The operators, each for whole columns.

mod input;
mod rows;

pub mod arithmetic;
pub mod cast;
pub mod choose;
pub mod compare;

pub use input::{Input, Operand, Prepared, is_batch_too_large};
pub use rows::{Output, Parts};
