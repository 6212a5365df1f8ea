//! Whose results a script gets.

use serde::{Deserialize, Serialize};

use crate::Zone;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Engine {
    #[default]
    Spark,
    /// With its major version.
    Hive(u8),
}

/// The engine, and those of its settings that change what a query means.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dialect {
    pub engine: Engine,
    /// Whether a failed cast or a division by zero is an error. Otherwise it gives NULL.
    pub is_ansi: bool,
    pub zone: Zone,
    /// Whether NULL sorts as the greatest value, as in Hive 4, and not as the least.
    pub nulls_are_greatest: bool,
    /// Whether a name in backticks is a pattern for several columns.
    pub has_column_patterns: bool,
    /// Whether an integer in ORDER BY or GROUP BY is a position in the SELECT list.
    pub orders_by_position: bool,
    pub groups_by_position: bool,
    /// Whether patterns of dates are those of Java's old SimpleDateFormat, which forgives much.
    pub has_legacy_dates: bool,
    /// Whether a map that is given a key twice keeps its last value. Otherwise that is an error.
    pub last_value_wins: bool,
    /// When the statement began, in microseconds.
    pub now: i64,
}

impl Dialect {
    /// With the engine's own defaults.
    pub fn new(engine: Engine, zone: Zone) -> Dialect {
        Dialect {
            engine,
            is_ansi: engine == Engine::Spark,
            last_value_wins: engine != Engine::Spark,
            zone,
            nulls_are_greatest: matches!(engine, Engine::Hive(4..)),
            has_column_patterns: false,
            orders_by_position: true,
            groups_by_position: engine == Engine::Spark,
            has_legacy_dates: matches!(engine, Engine::Hive(..4)),
            now: 0,
        }
    }

    #[inline]
    pub fn is_hive(&self) -> bool {
        self.engine != Engine::Spark
    }
}

impl Default for Dialect {
    fn default() -> Dialect {
        Dialect::new(Engine::Spark, Zone::default())
    }
}
