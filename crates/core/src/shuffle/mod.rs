//! What mappers send to reducers. `docs/shuffle.md` describes the formats.
//!
//! Both formats carry buckets: the held side's rows of some keys, then the streamed side's rows of the same
//! keys. Control records come before all buckets, and let the reducer prove that nothing was lost.

pub mod address;
pub mod control;
mod ledger;
pub mod readable;
mod receive;
mod routing;
mod send;
pub mod skew;
pub mod sorted;
pub mod wire;

pub use receive::Receiver;
pub use routing::{HotKey, Routing, stable_hash};
pub use send::Sender;
