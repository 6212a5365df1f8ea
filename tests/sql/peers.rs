//! Beside DuckDB, pyarrow and real Spark, through the scripts in `tests/peers`.

use crate::hadoop::Cluster;
use crate::util::{Dir, PROJECT};

pub fn script(name: &str) -> String {
    format!("python3 -B $PROJECT/tests/peers/{name}")
}

#[test]
#[ignore = "needs DuckDB"]
fn random_queries_give_duckdbs_rows() {
    Dir::new().sh(&script("queries.py 0 15 run")).ok();
}

#[test]
#[ignore = "needs DuckDB"]
fn slow_many_random_queries_give_duckdbs_rows() {
    Dir::new().sh(&script("queries.py 15 100 run")).ok();
}

#[test]
#[ignore = "needs Spark"]
fn functions_give_sparks_results() {
    Dir::new().sh(&script("functions.py spark")).ok();
}

#[test]
#[ignore = "needs Hive"]
fn functions_give_hives_results() {
    Dir::new().sh(&script("functions.py hive")).ok();
}

#[test]
#[ignore = "needs Spark"]
fn csv_and_json_are_read_and_written_as_by_spark() {
    Dir::new().sh(&script("sources.py")).ok();
}

macro_rules! pipelines {
    ($($name:ident: $cluster:literal, $arguments:literal)+) => {$(
        #[test]
        #[ignore = "needs Hive, Spark and Hadoop"]
        fn $name() {
            Cluster::start(concat!("--no-yarn ", $cluster)).sh(&script(concat!("pipeline.py ", $arguments))).ok();
        }
    )+};
}

pipelines! {
    a_pipeline_leaves_what_hive_3_leaves: "", "hive 3 Asia/Shanghai"
    a_pipeline_leaves_what_spark_leaves: "", "spark-sql 2 Asia/Shanghai"
    slow_a_pipeline_leaves_what_hive_2_leaves: "", "hive 2 Asia/Shanghai"
    slow_a_pipeline_leaves_what_hive_4_leaves: "", "hive 4 Asia/Shanghai"
    slow_a_pipeline_leaves_what_spark_leaves_in_metastore_3: "", "spark-sql 3 UTC"
    slow_a_pipeline_runs_under_kerberos: "--kerberos", "spark-sql 3 UTC"
}

#[test]
fn every_function_is_documented_and_compared() {
    let read = |file: &str| std::fs::read_to_string(format!("{PROJECT}/{file}")).unwrap();
    let (manual, compared) = (read("docs/sql.md"), read("tests/peers/functions.txt"));
    for name in mrjoin_sql::Function::all_names() {
        assert!(manual.contains(&format!("`{name}`")), "{name} is not in the manual");
        assert!(
            compared.split([' ', '\n']).any(|word| word.contains(&format!("{name}("))),
            "{name} is not compared"
        );
    }
}

#[test]
#[ignore = "needs Spark and Hadoop"]
fn spark_and_mrjoin_share_a_warehouse() {
    Cluster::start("--no-yarn --metastore").sh(&script("warehouse.py")).ok();
}

macro_rules! exchanges {
    ($($name:ident: $peer:literal)+) => {$(
        #[test]
        #[ignore = "needs pyarrow, Spark and Hive"]
        fn $name() {
            Dir::new().sh(&script(concat!("exchange.py ", $peer))).ok();
        }
    )+};
}

exchanges! {
    pyarrow_reads_our_files_and_we_read_its: "pyarrow"
    spark_reads_our_files_and_we_read_its: "spark"
    hive_3_reads_our_files_and_we_read_its: "hive 3"
    slow_hive_2_reads_our_files_and_we_read_its: "hive 2"
    slow_hive_4_reads_our_files_and_we_read_its: "hive 4"
}

macro_rules! columnar {
    ($($name:ident: $arguments:literal)+) => {$(
        #[test]
        #[ignore = "needs pyarrow and DuckDB"]
        fn $name() {
            Dir::new().sh(&script(concat!("columnar.py ", $arguments))).ok();
        }
    )+};
}

columnar! {
    every_flat_type_and_codec_is_read: "types"
    old_and_rare_forms_are_read: "rare_forms"
    schemas_may_grow: "grown_schemas"
    statistics_skip_only_what_cannot_match: "statistics"
    written_strings_have_their_bounds: "written_bounds"
    flags_join_any_format: "by_flags"
    damaged_files_are_named: "damaged 50"
    slow_many_damaged_files_are_named: "damaged 600"
}
