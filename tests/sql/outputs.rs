//! What a query replaces, and what it leaves.

use crate::util::Dir;

#[test]
fn only_partitions_that_get_rows_are_replaced() {
    let dir = Dir::new();
    let write =
        |rows: &str| dir.sql(&format!("select * from (values {rows}) t(k, n)"), "-o out --partition-by k");
    write("('a', 1), ('../x', 2), ('a', 3), ('', 4), (null, 5)").ok();
    write("('a', 6), ('b/c', 7)").ok();
    dir.sh("cd out; grep -r . --include 'part-*' .").gives(
        "./k=a/part-00000:6\n./k=..%2Fx/part-00000:2\n./k=b%2Fc/part-00000:7\n\
         ./k=__HIVE_DEFAULT_PARTITION__/part-00000:4\n./k=__HIVE_DEFAULT_PARTITION__/part-00000:5\n",
    );
    dir.sql("select k from 'out' where _c0 = 7", "").prints("b/c\n");
    dir.write("out/k=b%2Fc/notes", "mine");
    write("('a', 8), ('b/c', 9)").fails(8, "notes");
    dir.sh("cat out/k=a/part-*; ls -A out | wc -l").prints("6\n4\n");
}

#[test]
fn too_many_partitions_replace_nothing() {
    let dir = Dir::new();
    dir.sh("seq 1001 >t").ok();
    dir.sql("select 1, _c0 as k from 't'", "-o out --partition-by k").fails(8, "limit of 1000 partitions");
    dir.sh("ls -A out").prints("");
}

#[test]
fn insert_writes_the_declared_format() {
    let dir = Dir::new();
    let declare =
        "create table t (n int, m decimal(4,1), s string) partitioned by (day string, h int) location 't';";
    dir.sql(&format!("{declare} insert overwrite table t partition (day='a:b', h) select '07', 1.25, null, 3; select * from t"), "")
        .prints("7\x011.3\x01\\N\x01a:b\x013\n");
    dir.sh("ls t/day=a%3Ab/h=3/part-00000").ok();
    dir.sql(&format!("{declare} insert overwrite table t partition (day='x', h=1) select 1"), "")
        .fails(2, "takes [n, m, s]");
    dir.sql(&format!("{declare} insert overwrite table t partition (day='x', h=1) select 1, 1, 'a\\nb'"), "")
        .fails(4, "line break");
    dir.sql(
        "insert overwrite directory 'd' row format delimited fields terminated by ',' select 1, null",
        "; cat d/part-*",
    )
    .prints("1,\\N\n");
}

#[test]
fn a_bad_result_leaves_the_old_one() {
    let dir = Dir::new();
    dir.write("t", "1\n0\n").write("empty", "");
    for output in ["out", "out.parquet", "folder/"] {
        dir.sql("select * from 't'", &format!("-o {output}")).ok();
        dir.sql("select 1 / _c0 from 't'", &format!("-o {output}")).fails(4, "division by zero");
        dir.sql("select * from 'empty' e(n)", &format!("-o {output}")).fails(9, "--min-rows 0");
        dir.sql(&format!("select * from '{output}'"), &format!("-o {output}"))
            .fails(8, "would replace the input");
        dir.sql(&format!("select count(*) from '{output}'"), "--no-output-header").prints("2\n");
    }
    dir.sql("select 1", "-o x.orc").fails(2, ".orc");
    dir.sql("select 1; select 2", "-o out").fails(2, "2 statements give rows");
    dir.sql("select * from 't'", "--dry-run -o new; ls new").fails(2, "No such file");
}

#[test]
fn partitions_never_lose_or_double_rows() {
    let dir = Dir::new();
    let alike = "select * from (values (1, null), (2, 'A'), (3, '__HIVE_DEFAULT_PARTITION__')) t(n, k)";
    dir.sql(alike, "-o alike --partition-by k; cat alike/*/part-*").gives("1\n2\n3\n");
    dir.sql("select 1 as a, 2 as b", "-o out --partition-by a").ok();
    dir.sql("select 1 as a, 2 as b", "-o out --partition-by b").fails(8, "only partitions by b");
    dir.sql("select 1 as a, 2 as b", "-o new --partition-by a,a").fails(2, "each column once");
    dir.sql("insert overwrite directory 'out' select count(*) from 'out' where a = 9", "--overwrite")
        .fails(8, "would replace the input");
    let script = "create table t (s string) partitioned by (month int) location 't';
        insert overwrite table t partition (month = 1) select 'new'; select s from t";
    dir.write("t/MONTH=01/old", "old\n").sql(script, "").prints("new\n");
    dir.write("empty.csv", "id,pet\n")
        .write("old.csv", "1,Rex\n")
        .sql("select * from 'empty.csv'", "-o old.csv")
        .fails(9, "--min-rows 0");
}

#[test]
fn an_input_that_the_plan_never_reads_is_not_replaced() {
    let dir = Dir::new();
    dir.write("a.csv", "n\n1\n2\n").write("in/t.csv", "n\n3\n4\n");
    for table in ["in/t.csv", "in/*.csv"] {
        let sql = format!("select n from 'a.csv' union all select n from '{table}' where 'full' = 'append'");
        dir.sql(&sql, "-o in/t.csv").fails(8, "would replace the input");
    }
    dir.sh("cat in/t.csv").prints("n\n3\n4\n");
}

#[test]
fn a_partition_is_replaced_whatever_the_case_of_its_column() {
    let dir = Dir::new();
    dir.sql("select 1 as n, 'Oslo' as city", "-o out --partition-by City").ok();
    dir.sql("select 2 as n, 'Oslo' as city", "-o out --partition-by city; cat out/*/part-*").prints("2\n");
}

#[test]
fn a_local_directory_is_on_this_machine_under_submit() {
    let dir = Dir::new();
    dir.write("query.sql", "insert overwrite local directory 'exports' select 1");
    dir.sh("mrjoin submit -f query.sql --fs s3a://nowhere; cat exports/part-*").prints("1\n");
}

#[test]
fn a_null_alone_in_its_row_is_read_back() {
    let dir = Dir::new();
    for file in ["n.csv", "n.tsv"] {
        dir.sql("select * from (values (1), (null), (3)) t(x)", &format!("-o {file}")).ok();
        dir.sql(&format!("select count(*), count(x) from '{file}' t(x)"), "--output-delimiter tab")
            .prints("3\t2\n");
    }
}

#[test]
fn a_parquet_file_that_is_replaced_in_mid_run_is_an_error() {
    let dir = Dir::new();
    dir.sh("seq 2000000 >n").ok();
    for version in [1, 2] {
        dir.sql(
            &format!("select n + 0 as n, {version} as v from 'n' t(n)"),
            &format!("-o {version}.parquet --threads 1 --memory 8m"),
        )
        .ok();
    }
    let swap = "{ head -c 1 >/dev/null; mv 2.parquet 1.parquet; cat >/dev/null; }";
    dir.sql("select * from '1.parquet'", &format!("--threads 1 | {swap}")).fails(3, "changed");
}
