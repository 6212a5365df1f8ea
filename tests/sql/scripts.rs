//! `mrjoin hive` and `mrjoin spark-sql`, on a warehouse folder.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::cases::bytes;
use crate::util::{Dir, Ran};

/// Its rows are what real Hive 3.1 or Spark 4 printed.
#[derive(Deserialize)]
struct Case {
    name: String,
    command: String,
    files: BTreeMap<String, String>,
    /// The arguments of each. With an error, the last must fail.
    runs: Vec<Vec<String>>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    rows: Vec<String>,
    error: Option<Vec<String>>,
}

impl Case {
    fn check(&self, flags: &str) {
        let (dir, mut printed) = (Dir::new(), String::new());
        let filled = |text: &str| bytes(&text.replace("@HERE@/", &dir.path("").display().to_string()));
        self.files.iter().for_each(|(name, content)| _ = dir.write(name, filled(content)));
        let variables = String::from_iter(self.env.iter().map(|(name, value)| format!(" {name}={value}")));
        for (number, run) in self.runs.iter().enumerate() {
            let arguments: Vec<_> =
                run.iter().map(|argument| String::from_utf8(filled(argument)).unwrap()).collect();
            let arguments = shlex::try_join(arguments.iter().map(String::as_str)).unwrap();
            let ran = dir.sh(&format!("TZ=UTC{variables} mrjoin {} {arguments} {flags}", self.command));
            match self.error.as_ref().filter(|_| number + 1 == self.runs.len()) {
                Some(words) => assert_ne!(words.iter().fold(ran, |ran, word| ran.says(word)).code, Some(0)),
                None => printed += &ran.ok().stdout,
            }
        }
        assert_eq!(Vec::from_iter(printed.lines()), self.rows, "{}", self.name);
    }
}

fn cases() -> impl Iterator<Item = Case> {
    include_str!("../cases/scripts.jsonl").lines().map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn every_script_prints_what_its_engine_does() {
    cases().for_each(|case| case.check(""));
}

#[test]
fn every_script_prints_the_same_as_stages() {
    cases().for_each(|case| {
        case.check(
            "--in-process --strategy reduce --reducers 3 -D mapreduce.input.fileinputformat.split.minsize=40",
        )
    });
}

impl Dir {
    fn hive(&self, sql: &str) -> Ran {
        self.write("script.hql", sql).sh("mrjoin hive -f script.hql")
    }
}

#[test]
fn a_mistake_anywhere_stops_the_script_before_its_first_statement() {
    let dir = Dir::new();
    dir.hive("create table t (n int); insert into t values (1)").ok();
    dir.hive("drop table t;\ncreate table t as select 2 as m;\nselect n from t")
        .fails(2, "statement 3 (SELECT): line 3, column 8: there is no column n");
    dir.hive("select * from t").prints("1\n");
}

#[test]
fn the_log_and_the_report_have_each_statement() {
    let dir = Dir::new();
    dir.write("script.hql", "create table t (s string);\ninsert into t values ('1'), ('x');\nselect cast(s as int) from t order by 1 desc");
    dir.sh("mrjoin hive -f script.hql --report r.json")
        .prints("1\nNULL\n")
        .says("statement 2 (INSERT t), line 2: 2 rows")
        .says("line 3: 1 value became NULL");
    let report: serde_json::Value =
        serde_json::from_slice(&std::fs::read(dir.path("r.json")).unwrap()).unwrap();
    assert_eq!(
        Vec::from_iter(report["statements"].as_array().unwrap().iter().map(|entry| entry["rows"].as_u64())),
        [None, Some(2), Some(2)]
    );
    assert_eq!(report["account"]["tables"][0]["read"], 2);
    dir.sh("mrjoin spark-sql -e 'select 1;\nselect 1 / length(s) - 1 / (length(s) - 1) from t'")
        .fails(4, "statement 2 (SELECT): line 2, column 26: division by zero");
}

#[test]
fn explain_names_its_target_and_analyses_without_writing() {
    let dir = Dir::new();
    dir.hive("create table t (n int); insert into t values (1), (2), (3)").ok();
    let plan = dir
        .hive("explain analyze insert overwrite table t select n from t where n > 1; select count(*) from t")
        .ok()
        .stdout;
    assert!(
        plan.starts_with("Write the table t\n  Scan t (1 file, ")
            && plan.contains("where n > 1 [2 rows, ")
            && plan.ends_with("\n3\n"),
        "{plan}"
    );
}

#[test]
fn no_statement_removes_a_folder_that_is_not_just_its_tables() {
    let dir = Dir::new();
    dir.write("data/inner/a", "1\n")
        .hive("create external table inner_table (n int) location './data/inner'")
        .ok();
    for (location, cause) in [
        ("./", "the working folder"),
        ("./mrjoin-warehouse", "the folder of the database"),
        ("./data", "the table inner_table"),
    ] {
        for statement in ["drop table t", "truncate table t", "insert overwrite table t select 1"] {
            dir.hive(&format!("create table t (n int) location '{location}'; {statement}")).fails(8, cause);
        }
    }
    dir.hive("select * from inner_table").prints("1\n");
}

#[test]
fn no_name_or_value_leads_out_of_its_folder() {
    let dir = Dir::new();
    dir.hive("create table `/x` (n int)").fails(2, "no name for a table");
    dir.hive("create database `../x`").fails(2, "no name for a table or a database");
    dir.hive("create table t (n int) partitioned by (p string); insert into t partition (p='../../x') values (1); insert into t partition (p) values (2, '..'); alter table t add partition (p='/')").ok();
    dir.sh("ls mrjoin-warehouse/t").prints("p=%2F\np=..\np=..%2F..%2Fx\n");
}

#[test]
fn run_never_drops_or_alters_anything() {
    let dir = Dir::new();
    let table = "create table t (n int) location 'data';";
    dir.write("data/a", "1\n")
        .sql(&format!("{table} drop table t; {table} select * from t"), "")
        .prints("1\n");
    for statement in ["truncate table t", "alter table t rename to u", "drop database d cascade"] {
        dir.sql(&format!("{table} {statement}"), "").fails(2, "mrjoin hive");
    }
    dir.sql(&format!("drop table if exists t; {table} insert into t values (2)"), "")
        .fails(2, "its old rows would stay");
    dir.sh("ls -A data").prints("a\n");
}

/// What both tables and the list of tables hold.
const STATE: &str = "show tables; select * from a order by p, n; select * from b order by n";

/// strace sends the signal as the run comes to its nth change of a folder, for each n until the run gets through.
#[test]
#[ignore = "needs strace"]
fn a_statement_that_is_killed_at_any_step_happens_whole_or_not_at_all() {
    let dir = Dir::new();
    dir.hive("create table a (n int) partitioned by (p int); insert into a partition (p) values (1, 1), (2, 2); create table b as select 5 as n; create table c as select 6 as n").ok();
    dir.sh("cp -a mrjoin-warehouse start").ok();
    let state = || {
        let tables = dir
            .sh("mrjoin hive -S -e 'select * from c' || true; mrjoin hive -S -e 'select * from d' || true")
            .ok()
            .stdout;
        tables + &dir.hive(STATE).ok().stdout
    };
    let before = state();
    for statement in [
        "insert overwrite table a partition (p) values (7, 1), (8, 2), (9, 3)",
        "insert into a partition (p) values (7, 1), (9, 3)",
        "from b insert overwrite table b select n + 1 insert overwrite table a partition (p=1) select n",
        "create table d as select * from a",
        "drop table c",
        "alter table c rename to d",
        "alter table a drop partition (p > 0)",
        "truncate table a",
        "load data local inpath 'start/c' overwrite into table b",
    ] {
        let reset = "rm -rf mrjoin-warehouse; cp -a start mrjoin-warehouse";
        dir.write("change.hql", statement).sh(&format!("{reset}; mrjoin hive -f change.hql")).ok();
        let after = state();
        assert_ne!(before, after);
        for (signal, call) in ["KILL", "TERM"]
            .into_iter()
            .flat_map(|signal| ["/^rename", "/^unlink", "/^mkdir"].map(|call| (signal, call)))
        {
            for step in 1.. {
                let strace = format!(
                    "strace -f -o trace -e trace={call} -e inject={call}:signal={signal}:when={step}"
                );
                let ran = dir.sh(&format!("{reset}; {strace} mrjoin hive --threads 1 -f change.hql || true; grep -q SIG{signal} trace"));
                let now = state();
                assert!(
                    now == before || now == after,
                    "{statement}, by SIG{signal} at {call} {step}:\n{now}"
                );
                if ran.code != Some(0) {
                    assert!(now == after, "{statement}: {ran:?}");
                    break;
                }
            }
        }
    }
}

#[test]
fn two_writers_never_leave_a_mix() {
    let dir = Dir::new();
    dir.sh("seq 60 >keys").ok();
    dir.hive("create table t (writer int) partitioned by (p int); create table k (p int); load data local inpath 'keys' into table k").ok();
    for round in 0..8 {
        let writer = |number: u32| {
            format!(
                "mrjoin hive -S -e 'insert overwrite table t partition (p) select {}, p from k'",
                2 * round + number
            )
        };
        dir.sh(&format!("{} & {}; wait $!", writer(0), writer(1))).ok();
        dir.hive("select count(distinct writer), count(*) from t").prints("1\t60\n");
    }
}

#[test]
fn several_inserts_share_the_rows_of_a_source_that_could_vary() {
    let dir = Dir::new();
    dir.hive(
        "create table a (k bigint); create table b (k bigint); \
         with drawn as (select id, rand() as r from range(1000)) from drawn join (select 1 as one) o \
         insert overwrite table a select id where r < 0.5 insert overwrite table b select drawn.id where r >= 0.5; \
         select count(*), count(distinct k) from (select k from a union all select k from b) both_tables; show tables",
    )
    .prints("1000\t1000\na\nb\n");
}

#[test]
fn the_empty_grouping_set_has_a_row_without_any_input() {
    Dir::new()
        .hive("select id, count(distinct id), count(*) from range(5) where id < 0 group by rollup(id)")
        .prints("NULL\t0\t0\n");
}

#[test]
fn drop_partition_compares_with_the_whole_constant() {
    let dir = Dir::new();
    dir.hive(
        "create table t (n int) partitioned by (month varchar(7), m decimal(4,1)); \
         insert into t values (1, '2024-01', 10), (2, '2024-02', 10); \
         alter table t drop partition (month >= '2024-01-15'), partition (m = 9.96); select n from t",
    )
    .prints("1\n");
}

#[test]
fn no_statement_removes_what_is_not_its_to_replace() {
    let dir = Dir::new();
    dir.write("kept/_notes/n", "kept");
    dir.hive(
        "create database other; create table p (k int) partitioned by (d int); insert into p partition (d = 1) values (1); \
         create external table e (k int) location 'mrjoin-warehouse/p/d=1/e'; insert into e values (5)",
    )
    .ok();
    for (sql, cause) in [
        ("alter table p drop partition (d = 1)", "the table e"),
        ("insert overwrite table p partition (d) select 2, 1", "the table e"),
        ("insert overwrite directory 'mrjoin-warehouse/other.db' select 1", "the database other"),
        ("create table c location 'kept' as select 1 as n", "has files already"),
    ] {
        dir.hive(sql).fails(8, cause);
    }
    dir.hive("insert overwrite table p partition (d) if not exists select 2, 1").fails(2, "IF NOT EXISTS");
    dir.hive("from e insert overwrite directory 'o/in' select k insert overwrite directory 'o' select k")
        .fails(2, "which is in it");
    dir.hive("select * from e").prints("5\n");
    dir.sh("cat kept/_notes/n").prints("kept");
}
