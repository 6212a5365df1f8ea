//! Where DataFusion's result would differ from Spark 4's, this makes it Spark's.
//!
//! Operators and functions are bound to [`function::Function`]s, which have Spark's types. `analysis` then
//! brings operands to a common type, and makes every cast that reads or writes text our own.

pub mod analysis;
mod arithmetic;
pub mod cast;
mod dates;
mod doubles;
mod function;
mod numbers;
pub mod portable;
mod rows;
mod subqueries;
mod text;
pub mod types;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::{functions_aggregate, functions_window};

pub use arithmetic::Operators;
pub use function::{Function, Param};

/// The names of functions that a query cannot call start with this.
pub const INTERNAL: char = '$';

static SCALARS: LazyLock<BTreeMap<&str, Arc<ScalarUDF>>> = LazyLock::new(|| {
    let all =
        [arithmetic::FUNCTIONS, numbers::FUNCTIONS, text::FUNCTIONS, dates::FUNCTIONS].into_iter().flatten();
    all.flat_map(|function| function.names.split(' ').map(move |name| (name, function.as_udf()))).collect()
});

pub fn scalar(name: &str) -> Option<Arc<ScalarUDF>> {
    SCALARS.get(name).cloned()
}

pub fn scalar_names() -> impl Iterator<Item = &'static str> {
    SCALARS.keys().copied().filter(|name| !name.starts_with(INTERNAL))
}

/// Those of these aggregates take doubles.
pub const STATISTICS: [&str; 10] = [
    "corr",
    "covar_pop",
    "covar_samp",
    "median",
    "stddev",
    "stddev_pop",
    "stddev_samp",
    "var_pop",
    "var_samp",
    "variance",
];
pub const AGGREGATES: [&str; 7] = ["bool_and", "bool_or", "count", "grouping", "max", "min", "sum"];
/// These window functions give integers.
pub const RANKS: [&str; 4] = ["dense_rank", "ntile", "rank", "row_number"];
pub const WINDOWS: [&str; 7] =
    ["cume_dist", "first_value", "lag", "last_value", "lead", "nth_value", "percent_rank"];

pub fn aggregate(name: &str) -> Option<Arc<AggregateUDF>> {
    let is_ours = AGGREGATES.contains(&name) || STATISTICS.contains(&name);
    let name = if name == "variance" { "var_samp" } else { name };
    let mut all = is_ours.then(functions_aggregate::all_default_aggregate_functions)?.into_iter();
    all.find(|function| function.name() == name || function.aliases().iter().any(|alias| alias == name))
}

pub fn window(name: &str) -> Option<Arc<WindowUDF>> {
    functions_window::all_default_window_functions().into_iter().find(|function| function.name() == name)
}
