//! Our operators as DataFusion runs them: the scan, the equi-join, and the blocks between stages.

pub mod account;
pub mod blocks;
mod codec;
pub mod direct;
pub mod formula;
mod groups;
pub mod join;
mod key_filter;
pub mod key_source;
mod operator;
mod probe;
pub mod route;
pub mod scan;
pub mod selection;
mod source;

pub use key_filter::KeyFilter;
pub use operator::{Operators, Step, Supplies};
pub use source::{Source, Span};
