//! SQL's expressions: what they mean in Hive and in Spark, and how they are evaluated.
//!
//! The [`Typer`] builds them, and puts in every conversion. So nothing after it needs to know a dialect's rules for
//! types, and an optimiser may move an expression without changing it.
//!
//! Each module imports only those above it, but that an expression names its function, and a function's definition
//! may build expressions.

mod aggregate;
mod display;
mod expr;
mod failure;
mod latent;

mod evaluator;
mod kernels;
mod simplify;

mod java;
pub mod json;

mod functions;
mod typer;

pub use aggregate::{Aggregate, Fold, Generator, WindowFunction};
pub use evaluator::{Evaluator, cast_column};
pub use expr::{Arithmetic, Call, Column, ColumnId, ColumnIds, Comparison, Conversion, Expr, Op};
pub use failure::{Environment, Fault, Nulled, OnFailure, Site};
pub use functions::{Function, FunctionKind, SECTIONS};
pub use java::{Groups, Pattern};
pub use kernels::cast::keeps_every_digit;
pub use latent::{Latent, Sample};
pub use typer::{Modifiers, Typer, Typing, UndeclaredColumn};
