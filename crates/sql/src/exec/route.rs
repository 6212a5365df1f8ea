//! Which reducers a row goes to.
//!
//! That depends on the row alone. Some reducers may have the output of a mapper's first attempt and the
//! others that of its second, and the two must agree.

use std::fmt;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use mrjoin_core::join::key::NULL;
use mrjoin_core::shuffle::{HotKey, stable_hash};
use mrjoin_core::side::Side;
use mrjoin_core::text::count;
use serde::{Deserialize, Serialize};

use super::codec::Keys;
use super::formula::Formula;
use crate::failure::Fallible;

#[derive(Serialize, Deserialize)]
pub struct Route {
    pub description: String,
    /// Without any, there is one reducer.
    pub keys: Vec<Formula>,
    /// Whether a row with a null in its key may go anywhere.
    pub scatters_nulls: bool,
    /// The side of a join that the rows are, and that join's hot keys.
    pub hot: Option<(Side, Vec<HotKey>)>,
}

/// The hash of each key, or `None` for one with a null unless nulls are keys. Integers of any width hash alike.
pub fn hashes(parts: &[ArrayRef], nulls_are_keys: bool) -> Fallible<Vec<Option<u64>>> {
    let widen = |part: &ArrayRef| {
        cast(part, if part.data_type().is_signed_integer() { &DataType::Int64 } else { part.data_type() })
    };
    let keys = Keys::new(&parts.iter().map(widen).collect::<Result<Vec<_>, _>>()?, nulls_are_keys)?;
    Ok(keys.iter().map(|key| (key != NULL).then(|| stable_hash(key))).collect())
}

impl Route {
    /// Whether some rows go to several reducers.
    pub fn copies(&self) -> bool {
        self.hot.as_ref().is_some_and(|(side, keys)| keys.iter().any(|key| key.side != *side))
    }

    /// `hash` is the key's, and `row` all of the row's bytes.
    #[inline]
    pub fn reducers_of(
        &self,
        hash: Option<u64>,
        row: &[u8],
        reducers: usize,
    ) -> impl Iterator<Item = usize> + use<> {
        let among = |hash: u64, choices: usize| (hash % choices as u64) as usize;
        let first = among(hash.unwrap_or_else(|| stable_hash(row)), reducers);
        let hot = self.hot.as_ref().zip(hash).and_then(|((side, keys), hash)| {
            let key = keys[keys.binary_search_by_key(&hash, |key| key.hash).ok()?];
            Some((key.side == *side, key.reducers.min(reducers)))
        });
        let offsets = match hot {
            None => 0..1,
            Some((false, spread)) => 0..spread,
            Some((true, spread)) => {
                let own = among(stable_hash(row), spread);
                own..own + 1
            }
        };
        offsets.map(move |offset| (first + offset) % reducers)
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.keys.is_empty() {
            return f.write_str("to one reducer");
        }
        write!(f, "by {}", self.description)?;
        match &self.hot {
            Some((_, keys)) => write!(f, ", with {} spread", count(keys.len(), "hot key")),
            None => Ok(()),
        }
    }
}
