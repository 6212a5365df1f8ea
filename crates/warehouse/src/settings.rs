//! What a script SETs. A setting that would change a result is carried out or refused, and all others are tuning.

use std::collections::BTreeMap;
use std::rc::Rc;

use mrjoin_core::error::{Result, bail, error};
use mrjoin_storage::Config;
use mrjoin_values::{Dialect, Engine, Zone};

/// Each with the values for which mrjoin gives the engine's result, or an error where it gives NULL.
const FIXED: [(&str, &[&str]); 19] = [
    ("hive.compat", &["0.12"]),
    ("hive.exec.default.partition.name", &["__hive_default_partition__"]),
    ("hive.lazysimple.extended_boolean_literal", &["false"]),
    ("hive.parquet.timestamp.skip.conversion", &["true"]),
    ("hive.support.quoted.identifiers", &["column", "none"]),
    ("hive.variable.substitute", &["true"]),
    ("spark.sql.ansi.doublequotedidentifiers", &["false"]),
    ("spark.sql.casesensitive", &["false"]),
    ("spark.sql.decimaloperations.allowprecisionloss", &["true"]),
    ("spark.sql.mapkeydeduppolicy", &["exception", "last_win"]),
    ("spark.sql.parquet.datetimerebasemodeinread", &["corrected", "exception"]),
    ("spark.sql.parquet.datetimerebasemodeinwrite", &["corrected", "exception"]),
    ("spark.sql.parquet.int96rebasemodeinread", &["corrected", "exception"]),
    ("spark.sql.parquet.int96rebasemodeinwrite", &["corrected", "exception"]),
    ("spark.sql.parser.escapedstringliterals", &["false"]),
    ("spark.sql.sources.partitionoverwritemode", &["static", "dynamic"]),
    ("spark.sql.timestamptype", &["timestamp_ltz"]),
    ("spark.sql.variable.substitute", &["true"]),
    ("textinputformat.record.delimiter", &[]),
];

/// Any other setting of these families is refused.
const FAMILIES: [&str; 3] = ["spark.sql.legacy.", "spark.sql.parser.", "spark.sql.ansi."];
const KNOWN_IN_FAMILIES: [&str; 7] = [
    "spark.sql.ansi.enabled",
    "spark.sql.ansi.enforcereservedkeywords",
    "spark.sql.legacy.allowcreatingmanagedtableusingnonemptylocation",
    "spark.sql.legacy.allownonemptylocationinctas",
    "spark.sql.legacy.createhivetablebydefault",
    "spark.sql.legacy.timeparserpolicy",
    "spark.sql.parser.quotedregexcolumnnames",
];

#[derive(Clone)]
pub struct Settings {
    pub engine: Engine,
    /// Under `run` and `submit` a script may be Hive's or Spark's, so the settings of both count.
    pub is_plain: bool,
    /// That of the machine, or UTC.
    pub zone: Zone,
    /// Those of `hive-site.xml`, which count unless the script says otherwise.
    pub site: Rc<Config>,
    /// By their names in lower case.
    values: BTreeMap<String, String>,
}

impl Settings {
    pub fn new(engine: Engine, is_plain: bool, zone: Zone, site: Config) -> Settings {
        Settings { engine, is_plain, zone, site: Rc::new(site), values: BTreeMap::new() }
    }

    pub fn is_hive(&self) -> bool {
        self.engine != Engine::Spark
    }

    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let key = name.strip_prefix("hiveconf:").unwrap_or(name).to_lowercase();
        let is_refused = match FIXED.iter().find(|(fixed, _)| *fixed == key) {
            _ if self.is_hive() && key.starts_with("spark.") => false,
            Some((_, allowed)) => !allowed.iter().any(|allowed| allowed.eq_ignore_ascii_case(value)),
            None => {
                FAMILIES.iter().any(|family| key.starts_with(family))
                    && !KNOWN_IN_FAMILIES.contains(&key.as_str())
            }
        };
        if is_refused {
            bail!(Usage, "{name}={value} would change results, and is not supported");
        } else if self.is_plain && key == "spark.sql.ansi.enabled" && !value.eq_ignore_ascii_case("true") {
            bail!(Usage, "{name}={value} would change results; run the script with mrjoin spark-sql");
        }
        self.values.insert(key, value.into());
        self.dialect().map(drop)
    }

    /// Without a name it is of all.
    pub fn reset(&mut self, name: Option<&str>) {
        self.values.retain(|own, _| name.is_some_and(|name| !name.eq_ignore_ascii_case(own)));
    }

    /// The value of the first of these that has one.
    pub fn any(&self, names: &[&str]) -> Option<String> {
        let own = names.iter().find_map(|name| self.values.get(&name.to_lowercase()).cloned());
        own.or_else(|| names.iter().find_map(|name| self.site.get(name)))
    }

    /// One that only Hive heeds.
    pub fn of_hive(&self, name: &str) -> Option<String> {
        match self.engine {
            Engine::Hive(_) => self.any(&[name]),
            Engine::Spark => self.values.get(&name.to_lowercase()).filter(|_| self.is_plain).cloned(),
        }
    }

    pub fn of_spark(&self, name: &str) -> Option<String> {
        self.values.get(&name.to_lowercase()).filter(|_| !self.is_hive()).cloned()
    }

    pub fn is_true(value: Option<String>) -> Option<bool> {
        value.map(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn dialect(&self) -> Result<Dialect> {
        let switch =
            |hives: &str, sparks: &str| Settings::is_true(self.of_hive(hives).or(self.of_spark(sparks)));
        let is = |value: Option<String>, wanted: &str| value.map(|value| value.eq_ignore_ascii_case(wanted));
        let named =
            self.values.get("spark.sql.session.timezone").cloned().or(self.of_hive("hive.local.time.zone"));
        let zone = match named.filter(|name| !name.eq_ignore_ascii_case("local")) {
            Some(name) => Zone::named(&name).ok_or_else(|| error!(Usage, "there is no time zone {name}"))?,
            None => self.zone.clone(),
        };
        let usual = Dialect::new(self.engine, zone);
        let by_position = switch("hive.groupby.orderby.position.alias", "") == Some(true);
        Ok(Dialect {
            is_ansi: switch("", "spark.sql.ansi.enabled").unwrap_or(usual.is_ansi),
            last_value_wins: is(self.of_spark("spark.sql.mapKeyDedupPolicy"), "last_win")
                .unwrap_or(usual.last_value_wins),
            nulls_are_greatest: switch("hive.default.nulls.last", "").unwrap_or(usual.nulls_are_greatest),
            has_column_patterns: is(self.of_hive("hive.support.quoted.identifiers"), "none")
                .or(switch("", "spark.sql.parser.quotedRegexColumnNames"))
                .unwrap_or(false),
            orders_by_position: by_position
                || switch("hive.orderby.position.alias", "spark.sql.orderByOrdinal").unwrap_or(true),
            groups_by_position: by_position
                || switch("hive.groupby.position.alias", "spark.sql.groupByOrdinal")
                    .unwrap_or(usual.groups_by_position),
            has_legacy_dates: is(self.of_hive("hive.datetime.formatter"), "simple")
                .or(is(self.of_spark("spark.sql.legacy.timeParserPolicy"), "legacy"))
                .unwrap_or(usual.has_legacy_dates),
            ..usual
        })
    }

    pub fn most_partitions(&self) -> usize {
        self.any(&["hive.exec.max.dynamic.partitions"]).and_then(|most| most.parse().ok()).unwrap_or(1000)
    }
}
