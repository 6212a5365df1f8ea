//! Queries as jobs: on YARN for what only YARN shows, and otherwise in local mode.

use serde_json::Value;

use super::peers::script;
use crate::hadoop::{Cluster, NAMENODE_LOG, NOTHING_LEFT, dir, yarn_turn};
use crate::util::{Dir, FOUNDING_REDUCE, numbered_tables};

pub const FOUNDING: &str =
    "select a.id, a.name, b.movie from './a.txt' a(id, name) join './b.txt' b(id, movie) on a.id = b.id";
const SPLIT: &str = "-D mapreduce.input.fileinputformat.split.minsize";

fn report(dir: &Dir) -> Value {
    serde_json::from_slice(&std::fs::read(dir.path("report.json")).unwrap()).unwrap()
}

fn jobs(dir: &Dir) -> Vec<Value> {
    report(dir)["plan"]["stages"].as_array().unwrap().clone()
}

/// Submits a query, and holds its rows to those of `run`.
fn same_rows(dir: &Dir, sql: &str, flags: &str) -> String {
    let submit =
        format!("mrjoin submit --local --fs file:/// -f query.sql -o out --report report.json {flags}");
    dir.write("query.sql", sql)
        .sh(&format!("{submit}; mrjoin run -q -f query.sql | sort | cmp - <(sort out/part-*)"))
        .ok()
        .stderr
}

#[test]
#[ignore = "needs Hadoop"]
fn some_tpch_queries_give_the_rows_of_run() {
    let _turn = yarn_turn();
    dir().sh(&script("submitted.py 3 22")).ok();
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_all_tpch_queries_give_the_rows_of_run() {
    let (_turn, mut dir) = (yarn_turn(), dir());
    dir.patience *= 6;
    dir.sh(&script("submitted.py")).ok();
}

#[test]
#[ignore = "needs DuckDB"]
fn tpcds_queries_as_stages_give_the_rows_of_run() {
    Dir::new().sh(&script("tpcds_stages.py in-process 0.1")).ok();
}

#[test]
#[ignore = "needs Hadoop and DuckDB"]
fn slow_a_dozen_tpcds_queries_on_yarn_give_the_rows_of_run() {
    let (_turn, mut dir) = (yarn_turn(), dir());
    dir.patience *= 3;
    dir.sh(&script("tpcds_stages.py yarn 0.1 5 3 14a 22 38 28 47 43 67 96 78 97")).ok();
}

#[test]
#[ignore = "needs Hadoop and DuckDB"]
fn slow_random_queries_as_jobs_give_duckdbs_rows() {
    dir().sh(&script("queries.py 0 4 submit")).ok();
}

#[test]
fn joins_and_groups_on_one_key_share_a_shuffle_and_held_tables_need_none() {
    let dir = Dir::new();
    dir.sh(&numbered_tables(3000)).ok();
    let sql = "select a.k, count(*), max(c.v) from 'l' a(k, v) join 'r' b(k, v) on a.k = b.k left join 'r' c(k, v) on c.k = a.k group by a.k";
    let said = same_rows(&dir, sql, "--in-process --strategy reduce --reducers 3");
    assert_eq!([said.matches("shuffles by").count(), said.matches("with 3 tasks").count()], [3, 1], "{said}");
    let sql = "select max(a.v), count(*), count(c.k) from 'l' a(k, v) join 'r' b(k, v) on a.k = b.k left join 'r' c(k, v) on c.v = b.v";
    let said = same_rows(&dir, sql, &format!("--in-process {SPLIT}=30000"));
    assert!(
        said.contains("holds r, r") && !said.contains("stage 2") && said.contains("table r: 300 read\n"),
        "{said}"
    );
}

#[test]
fn a_filtered_tables_keys_prune_the_other_before_the_shuffle() {
    let dir = Dir::new();
    dir.sh(&numbered_tables(3000)).ok();
    let sql = "select a.v from 'l' a(k, v) join 'r' b(k, v) on a.k = b.k where b.v like '%00'";
    let said = same_rows(&dir, sql, &format!("--in-process --strategy reduce --reducers 2 {SPLIT}=50000"));
    let pruned = report(&dir)["account"]["tables"][0]["without_partner"].as_u64().unwrap();
    assert!(pruned > 2900 && said.contains("3000 read, 30 matched, 2970 unmatched"), "{said}");
}

#[test]
fn a_large_order_by_is_sorted_in_ranges() {
    let dir = Dir::new();
    // Ties span blocks and files, and the long values differ only beyond what a range's bound holds.
    dir.sh(r#"seq 90000 | awk '{ key = $1 * 7919 % 30011; print ($1 % 50 ? key : "") "\t" sprintf("%0" (key % 9 ? 6 : 150) "d", key) "\t" $1 }' >t"#).ok();
    for order in ["int(k) desc nulls first, n", "v, int(n) desc", "int(k) % 2, n"] {
        dir.write("query.sql", format!("select n, v from 't' t(k, v, n) order by {order}"));
        let submit =
            format!("mrjoin submit --in-process --fs file:/// -f query.sql --reducers 5 {SPLIT}=1000000");
        dir.sh(&format!("mrjoin run -f query.sql >expected; {submit} -o out; cat out/part-* | cmp - expected; {submit} | cmp - expected")).ok();
        dir.sh("for part in out/part-*; do (( $(wc -l <$part) < 27000 )); done; ls out/part-* | wc -l")
            .prints("5\n");
    }
}

#[test]
fn rollups_distinct_counts_and_medians_are_shared_among_tasks() {
    let dir = Dir::new();
    dir.sh(&numbered_tables(3000)).ok();
    for sql in [
        "select k % 70, k % 3, count(*) from 'l' t(k, v) group by rollup (k % 70, k % 3)",
        "select k % 70, count(distinct v), count(distinct k % 9), max(k) from 'l' t(k, v) group by 1",
        "select k % 70, median(int(k)), count(*) from 'l' t(k, v) group by 1",
    ] {
        same_rows(&dir, sql, &format!("--in-process --reducers 3 {SPLIT}=30000"));
        dir.sh("find out -name 'part-*' -size +0 | wc -l").prints("3\n");
    }
}

#[test]
#[ignore = "needs Hadoop"]
fn a_task_asks_the_namenode_once_about_each_exchanged_file() {
    let dir = dir();
    dir.write("query.sql", "select k, count(*) from 'l' t(k, v) group by k");
    dir.sh(&format!(
        "{}; hadoop fs -mkdir -p $H; hadoop fs -put l $H; sed -i \"s:'l':'$H/l':\" query.sql",
        numbered_tables(3000)
    ))
    .ok();
    dir.sh(&format!(
        "mrjoin submit --local -f query.sql -o $H/out --reducers 5 {SPLIT}=30000 --report report.json"
    ))
    .ok();
    let (files, fetches) =
        (jobs(&dir)[0]["job"]["mappers"].as_u64().unwrap(), jobs(&dir)[1]["fetches"].as_u64().unwrap());
    assert!(files > 1 && fetches == 5 * files);
    // Hadoop's committer asks too, before it moves a file there.
    dir.sh(&format!("grep -cP \"src=$H/[^/]*/stage-1-1/part-m\" {NAMENODE_LOG}"))
        .prints(&format!("{}\n", fetches + files));
}

#[test]
#[ignore = "needs Hadoop"]
fn a_bad_row_is_no_reason_to_run_a_stage_again() {
    let dir = dir();
    dir.sh(r#"(echo k,v; seq 900 | sed 's/$/,"plain"/'; echo 1,2,3) >t.csv"#).ok();
    let submit = format!(
        "mrjoin submit --local --fs file:/// -e \"select k, length(v) from 't.csv'\" -o out {SPLIT}=3000"
    );
    let said = dir.sh(&submit).fails(4, "3 columns where the table has 2").stderr;
    assert_eq!(said.matches("running job_").count(), 1, "{said}");
}

#[test]
fn hot_keys_and_nulls_are_spread() {
    let dir = Dir::new();
    dir.sh(r#"seq 60000 | awk '{ print ($1 > 40000 ? 7 : $1 > 20000 ? "" : $1) "\th" $1 }' >hot; (seq 2 30000; echo 7) | sed 's/$/\tc/' >cold"#).ok();
    let (tables, flags) = (
        "'hot' h(k, v) left join 'cold' c(k, v) on h.k = c.k",
        "--in-process --strategy reduce --reducers 4",
    );
    let said = same_rows(&dir, &format!("select * from {tables}"), flags);
    assert!(
        said.contains("left 60000 read, 20000 null-keyed, 39999 matched, 1 unmatched")
            && said.contains("right 30000 read\n"),
        "{said}"
    );
    dir.sh("for part in out/part-*; do (( $(wc -l <$part) < 23000 )); done").ok();
    // The groups of spread keys are in several tasks.
    same_rows(&dir, &format!("select h.k, count(*) from {tables} group by h.k"), flags);
}

#[test]
#[ignore = "needs Hadoop"]
fn tasks_write_partitions_and_parquet_and_read_it_by_flags() {
    let dir = dir();
    dir.sh(&format!("{}; mrjoin run a.txt b.txt -o out/digit=old/", numbered_tables(3000))).ok();
    let sql = "select k, v, concat('a/:', k % 3) as digit from 'l' t(k, v)";
    dir.write("query.sql", sql)
        .sh(&format!("mrjoin submit --local --fs file:/// -f query.sql -o out --partition-by digit --output-format parquet {SPLIT}=50000; ls -A out out/*2 | xargs"))
        .prints("out: digit=a%2F%3A0 digit=a%2F%3A1 digit=a%2F%3A2 digit=old out/digit=a%2F%3A2: _SUCCESS _mrjoin part-m-00000.parquet part-m-00001.parquet\n");
    let join = "'out/digit=a*' r --on 1 --how left --select left.1-2,right.2 --no-output-header";
    dir.sh(&format!("mrjoin submit --local --fs file:/// {join} -o joined --compress gzip {SPLIT}=9000; zcat joined/part-* | sort | cmp - expected")).ok();
}

#[test]
#[ignore = "needs Hadoop"]
fn a_file_with_line_breaks_in_its_values_goes_to_one_task() {
    let dir = dir();
    dir.sh(r#"(echo k,v; seq 500 | sed 's/$/,plain/'; seq 500 | sed 's/$/,"two\nlines"/') >t.csv"#).ok();
    let said = same_rows(&dir, "select k, length(v) from 't.csv'", &format!("{SPLIT}=3000"));
    assert!(said.contains("trying again with each such file in one task"), "{said}");
    // No task would come to the start of this value, and fail.
    dir.sh(r#"(echo k,v; seq 200000 | sed s/.*/2,real/; echo '2,"'; seq 300000 | sed s/.*/666,phantom/; echo '"') >t.csv"#).ok();
    same_rows(
        &dir,
        "select distinct k from (select * from 't.csv' limit 100000) t",
        &format!("{SPLIT}=2000000"),
    );
    assert_eq!(jobs(&dir)[0]["job"]["mappers"], 1);
}

#[test]
#[ignore = "needs Hadoop"]
fn a_stage_whose_output_does_not_add_up_is_not_committed() {
    let dir = dir();
    dir.sh("mrjoin run a.txt b.txt -o out/").ok();
    for (meddling, code, cause) in [
        ("rm $OUT/.mrjoin-*/stage-*/*/part-m-00001", 11, "does not hold just the 2 files"),
        ("rm $OUT/.mrjoin-*/stage-*/_reports/0", 11, "_reports/0 is missing"),
        (
            "cd $OUT/.mrjoin-*/stage-*/_reports; sed -i -E 's/\"share\":[0-9]+/\"share\":0/' 0 1",
            6,
            "did not read each once",
        ),
    ] {
        dir.write("meddler/bin/hadoop", format!("#!/bin/bash\nhadoop \"$@\"; {meddling}\n"));
        let submit = format!(
            "mrjoin submit --local --fs file:/// -e \"select * from 'a.txt'\" -o out {SPLIT}=20 --streaming-jar $STREAMING"
        );
        dir.sh(&format!("chmod +x meddler/bin/hadoop; OUT=$PWD HADOOP_HOME=meddler {submit}"))
            .fails(code, cause);
    }
    dir.sh("cat out/part-*; ls -A | grep mrjoin- || true").prints(FOUNDING_REDUCE);
}

#[test]
#[ignore = "needs Hadoop"]
fn a_failed_or_interrupted_query_leaves_all_as_it_was() {
    let (_turn, dir) = (yarn_turn(), dir());
    dir.sh(&format!(
        "{}; mrjoin run a.txt b.txt -o hdfs://$H/out/; hadoop fs -put l r $H",
        numbered_tables(3000)
    ))
    .ok();
    let is_as_it_was =
        || dir.sh(&format!("hadoop fs -cat $H/out/part-*; {NOTHING_LEFT}")).prints(FOUNDING_REDUCE);
    let tables = "'$H/l' a(k, v) join '$H/r' b(k, v) on a.k = b.k";
    dir.sh(&format!("mrjoin submit -e \"select 1 / (a.k - 70) from {tables}\" -o $H/out --strategy map -D yarn.log-aggregation-enable=false")).fails(4, "division by zero");
    is_as_it_was();
    let submit = format!(
        "mrjoin submit -e \"select c.v from {tables} join '$H/r' c(k, v) on c.v = b.v\" -o $H/out --strategy reduce"
    );
    let script = format!(
        "set -m; : >log; {submit} 2>log &
        until grep -q 'running job_' log; do kill -0 $!; sleep 0.05; done; kill -INT $!; wait $! || kill -l $?"
    );
    dir.sh(&script).prints("INT\n");
    is_as_it_was();
}

#[test]
#[ignore = "needs Hadoop"]
fn the_executable_is_kept_where_only_its_user_can_write() {
    let (_turn, dir) = (yarn_turn(), dir());
    // Hadoop is left out, since only what comes before it matters here.
    dir.write("query.sql", FOUNDING)
        .write("idle/bin/hadoop", "#!/bin/sh\n")
        .sh("chmod +x idle/bin/hadoop; hadoop fs -mkdir -p $H/hadoop")
        .ok();
    let submit = || {
        dir.sh("HADOOP_HOME=idle mrjoin submit -f query.sql --strategy map --echo --streaming-jar $STREAMING -D dfs.user.home.dir.prefix=$H")
    };
    submit().says("uploading mrjoin to hdfs://hadoop01:9000/tests/");
    let again = submit().says("/hadoop/.mrjoin/0.").stderr;
    assert!(!again.contains("upload"), "{again}");
    dir.sh("hadoop fs -stat %a $H/hadoop/.mrjoin; hadoop fs -chmod 775 $H/hadoop").prints("700\n");
    submit().says("other users may write").says("-files file:");
}

/// `docs/performance.md` works this one out. The files have a few rows, and then a hole.
#[test]
fn a_star_of_ten_terabytes_has_a_bounded_plan() {
    let dir = Dir::new();
    let table = |name: &str, files: u64, megabytes: u64, keys: [u64; 3]| {
        let keys = |row: u64| keys.map(|most| (row * 2_654_435_761 % most).to_string()).join("\t");
        let row = |row: u64| format!("{}\t{row:09} {}\n", keys(row), "x".repeat(80));
        for number in 0..files {
            let (name, rows) =
                (format!("{name}/{number:06}"), if number % files.div_ceil(8) == 0 { 3000 } else { 0 });
            dir.write(&name, (0..rows).map(|index| row(3001 * number + index)).collect::<String>());
            std::fs::File::options()
                .write(true)
                .open(dir.path(&name))
                .unwrap()
                .set_len(megabytes * 1_000_000)
                .unwrap();
        }
        format!(
            "create external table {name} (a bigint, b bigint, c bigint, text string) row format delimited fields terminated by '\\t' location '{name}';"
        )
    };
    let tables = [
        table("sales", 100_000, 80, [16_000_000_000, 8_000_000, 100_000]),
        table("orders", 2000, 1000, [16_000_000_000; 3]),
        table("products", 8, 100, [8_000_000; 3]),
        table("stores", 8, 1, [100_000; 3]),
    ];
    let star = "select s.*, o.text, p.text, t.text from sales s join orders o on s.a = o.a join products p on s.b = p.a join stores t on s.c = t.a";
    dir.write("query.sql", tables.concat() + star)
        .sh("mrjoin submit -f query.sql -o out --dry-run --report report.json >&2")
        .ok();
    let (jobs, figure) = (jobs(&dir), |stage: &Value, name: &str| stage["job"][name].as_u64().unwrap());
    assert_eq!(
        Vec::from_iter(
            jobs.iter().map(|stage| [figure(stage, "mappers"), stage["fetches"].as_u64().unwrap()])
        ),
        [[932, 0], [1, 0], [3726, 1], [1000, 4_658_000]],
        "{jobs:#?}"
    );
    assert!(jobs.iter().all(|stage| stage["plan_bytes"].as_u64().unwrap() < 100_000), "{jobs:#?}");
}

/// `scripts/test.sh --all` makes the tarball beforehand.
fn from_the_tarball(options: &str, flags: &str) {
    let cluster = Cluster::start(options);
    cluster.0.write("query.sql", FOUNDING.replace("./", "/"));
    cluster
        .sh("tar -xzf $PROJECT/target/mrjoin-*.tar.gz --strip-components=1; hadoop fs -put a.txt b.txt /")
        .ok();
    cluster
        .sh(&format!("bin/mrjoin submit -f query.sql {flags} {SPLIT}=25 -o /out; hadoop fs -cat /out/part-*"))
        .gives(FOUNDING_REDUCE);
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_a_query_runs_on_hadoop_2_10_2() {
    from_the_tarball("--hadoop 2.10.2", "--strategy reduce --reducers 2");
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_a_query_runs_under_kerberos() {
    from_the_tarball("--kerberos", "-D mapreduce.job.ubertask.enable=false");
}
