//! Our two operators, the scan and the equi-join, as DataFusion runs them.

pub mod account;
mod codec;
pub mod direct;
mod groups;
pub mod join;
mod key_filter;
pub mod key_source;
mod operator;
mod probe;
pub mod scan;
pub mod selection;
mod source;

pub use key_filter::KeyFilter;
pub use operator::{Operator, Operators};
pub use source::{Source, Span};
