//! From a query, or from the flags of a join, to a plan.
//!
//! The binder alone decides what a query means. It gives a [`Program`] that can be run as it is. The optimiser's
//! rules only make that faster, and the tests compare their rows with those of the plan as it was bound.
//!
//! Each module imports only those above it.

pub mod plan;

mod program;

mod build;

mod binder;
mod explain;
mod optimiser;

pub use binder::{Bound, OutputColumn, Request, bind, bind_flags, check_functions};
pub use build::split;
pub use explain::describe;
pub use optimiser::{
    Checks, JoinLine, KeyOrigin, Lines, Optimiser, TableLine, is_repeatable, prune, rewrite, use_spans,
};
pub use program::{Program, Step, StepKind};
