//! Ordinary SQL that optimisers and type inference tend to get wrong. Each query runs in every way.

use crate::util::Dir;

/// As planned, as bound, and as stages.
pub const WAYS: [&str; 3] = [
    "run --threads 2",
    "run --unoptimised",
    "submit --in-process --fs file:/// --strategy reduce --reducers 3 -D mapreduce.input.fileinputformat.split.minsize=500000",
];

#[track_caller]
fn gives(dir: &Dir, sql: &str, flags: &str, rows: &str) {
    for way in WAYS {
        dir.write("query.sql", sql)
            .sh(&format!(
                "mrjoin {way} -f query.sql --no-output-header --output-delimiter comma --fill - {flags}"
            ))
            .gives(rows);
    }
}

fn tables() -> Dir {
    let dir = Dir::new();
    dir.write("u", "1\n2\n3\n").write("t.csv", "k,v\n1,10\n1,20\n2,30\n").write("u.csv", "k\n1\n2\n3\n");
    dir
}

const U: &str = "create external table u (k int) location './u';";

#[test]
fn a_literal_on_the_left_chooses_the_same_partitions() {
    let dir = Dir::new();
    dir.write("s/day=d1/a", "1\n").write("s/day=d2/a", "2\n");
    gives(
        &dir,
        "select s.n from 's' s(n) join 's' r(n) on s.day = r.day where s.day = 'd1' and 'd1' = r.day",
        "",
        "1\n",
    );
}

#[test]
fn a_null_passes_no_negated_or_chain() {
    let dir = Dir::new();
    dir.write("y.csv", "id,st\n1,\n2,c\n");
    gives(&dir, "select id from 'y.csv' where not (st='a' or st='b') or not (st='c' or st='d')", "", "2\n");
    gives(&dir, "select id from 'y.csv' where not ((st='a' or st='b') and (st='c' or st='d'))", "", "2\n");
}

#[test]
fn ignore_holds_however_a_join_is_written() {
    let dir = Dir::new();
    dir.write("u", "A\nB\n").write("l", "a\nB\n");
    for rest in [
        "where exists (select 1 from 'l' l(k) where u.k = l.k)",
        "where k in (select k from 'l' l(k))",
        "join 'l' l(k) on trim(u.k) = l.k",
        "join 'l' l(k) on u.k <=> l.k",
    ] {
        gives(&dir, &format!("select u.k from 'u' u(k) {rest}"), "--ignore case", "A\nB\n");
    }
}

#[test]
fn sorting_changes_no_value() {
    let dir = Dir::new();
    dir.write("v", "1.1\n1.10\n1.2\n")
        .write("ids", "9007199254740993\n9007199254740992\n12e3\n")
        .write("zips", "10001\n02134\n");
    gives(&dir, "select distinct x from 'v' t(x) order by x", "", "1.1\n1.10\n1.2\n");
    gives(
        &dir,
        "select x from 'ids' t(x) group by x order by x",
        "",
        "12e3\n9007199254740992\n9007199254740993\n",
    );
    dir.sql("select zip from 'zips' t(zip) order by zip", "").prints("02134\n10001\n");
    dir.write("a.csv", "k\n7\n9\n").write("b.csv", "k\n007\n9\n");
    gives(&dir, "select k from 'a.csv' except select k from 'b.csv' order by k", "", "7\n");
    gives(&dir, "select k from 'a.csv' union all select k from 'b.csv' order by k", "", "7\n007\n9\n9\n");
}

#[test]
fn numbers_are_never_ordered_as_text_in_silence() {
    let dir = Dir::new();
    gives(dir.write("n", "9\n100\n05\n"), "select max(x), min(x) from 'n' t(x)", "", "100,05\n");
    dir.write("n", "$9\n$100\n").sql("select max(x) from 'n' t(x)", "").fails(4, "CAST");
    dir.sh(r#"(echo id,v; seq 400000 | awk '{print $1 "," ($1==245200?100:$1==245201?9:"")}') >sparse.csv"#)
        .ok();
    dir.sql("select max(v) from 'sparse.csv'", "").prints("_c0\n100\n");
}

#[test]
fn correlated_subqueries_see_each_outer_row() {
    let dir = tables();
    dir.write("g.csv", "g,k\n1,5\n1,9\n");
    for (sql, rows) in [
        (
            "select k from 'g.csv' a where k not in (select k from 'g.csv' b where b.g = a.g order by k limit 1)",
            "9\n",
        ),
        ("select a from (select k + 1 a from u) x where not exists (select 1 from u where u.k = x.a)", "4\n"),
        (
            "select a from (select k a from u union all select 1) x where exists (select 1 from u where u.k > x.a)",
            "1\n1\n2\n",
        ),
        (
            "select k, (select max(v) from 't.csv' t where t.k = u.k having count(*) < 2) from 'u.csv' u",
            "1,-\n2,30\n3,-\n",
        ),
        (
            "select k from (select k, cast(k as bigint) v from u) x where v in (select k from u y where y.k = x.k)",
            "1\n2\n3\n",
        ),
        (
            "select k, (select max(c) from (select count(*) c from 't.csv' t where t.k = u.k group by v) z) from u",
            "1,1\n2,1\n3,-\n",
        ),
        (
            "select k from u where exists (select 1 from u b where exists (select 1 from u c where c.k > u.k and c.k = b.k))",
            "1\n2\n",
        ),
        ("select k, (select count(*) from 't.csv' t where t.k < u.k) from u", "1,0\n2,2\n3,3\n"),
    ] {
        gives(&dir, &format!("{U} {sql}"), "", rows);
    }
}

#[test]
fn grouping_sets_of_a_constant_stay_whole_over_many_batches() {
    let dir = Dir::new();
    dir.sh("seq 400000 | awk '{print $1%20000}' >n").ok();
    gives(
        &dir,
        "select count(*) from (select k, d, count(*) from (select k, 'x' d from 'n' n(k)) x group by rollup(k, d)) y",
        "",
        "40001\n",
    );
}

#[test]
fn a_distinct_aggregate_stands_beside_others() {
    let dir = tables();
    gives(&dir, "select k, count(distinct v), sum(v) from 't.csv' group by k", "", "1,2,30\n2,1,30\n");
    gives(
        &dir,
        "select c from (select k, count(distinct v) c, sum(v) s from 't.csv' group by k) x where s in (select v from 't.csv')",
        "",
        "1\n2\n",
    );
    gives(
        &dir,
        &format!("{U} select count(distinct k), min(k), min(cast(k as string)) from u"),
        "",
        "3,1,1\n",
    );
}

#[test]
fn a_union_with_a_constant_and_a_repeated_column_is_sorted() {
    let sql = format!("{U} select k a, 9+0 b from u union all select k, k from u order by a, b");
    tables().sql(&sql, "--output-delimiter comma").prints("1,1\n1,9\n2,2\n2,9\n3,3\n3,9\n");
}

#[test]
fn small_forms_have_sparks_results() {
    let dir = Dir::new();
    dir.write("g", b"\xB0\xA1\n");
    for (sql, rows) in [
        ("create view v as select 1; create view if not exists v as select 2; select * from v", "1\n"),
        ("select md5(k), hex(cast(k as binary)) from 'g' t(k)", "795d6a1c51f0ac4b0856f5cac1846f3f,B0A1\n"),
        (
            "select distinct x, x > 1 from (select double('inf') - double('inf') x union all select double('nan')) t",
            "NaN,true\n",
        ),
        ("select regexp_replace('abcdefghij', '(a)(b)(c)(d)(e)(f)(g)(h)(i)(j)', '$10')", "j\n"),
        ("select '07' intersect select 7", "7\n"),
        (
            "select date '2026-01-01' intersect select timestamp '2026-01-01 00:00:00'",
            "2026-01-01 00:00:00\n",
        ),
        ("set time zone 'Europe/Oslo'; select from_unixtime(4118126400)", "2100-07-01 14:00:00\n"),
    ] {
        gives(&dir, sql, "", rows);
    }
}

#[test]
fn a_quoted_header_names_the_flag_that_reads_it() {
    let dir = Dir::new();
    dir.write("t", "\"id\"\t\"n\"\n1\t2\n3\t4\n");
    dir.sql("select id from 't'", "").fails(2, "--quotes");
    dir.sh("mrjoin run t t --on id").fails(2, "-quotes");
}

#[test]
fn escaped_commas_that_keep_every_key_from_matching_stop_the_join() {
    let dir = Dir::new();
    dir.write("a.csv", "Oak\\, Ltd,1\nElm\\, Inc,2\n").write("b.csv", "\"Oak, Ltd\",3\n\"Elm, Inc\",4\n");
    dir.sh("mrjoin run a.csv b.csv").fails(4, "--left-escapes");
    dir.sh("mrjoin run a.csv b.csv --left-escapes --left-no-quotes --select left.2,right.2")
        .gives("1,3\n2,4\n");
    dir.sql("select * from 'a.csv' a join 'b.csv' b on a._c0 = b._c0", "").fails(4, "--escapes");
}

#[test]
fn stages_name_their_unmatched_keys() {
    let sql = "select * from 'u.csv' u left join 't.csv' t on u.k = t.k";
    tables()
        .write("query.sql", sql)
        .sh(&format!("mrjoin {} -f query.sql", WAYS[2]))
        .says("1 unmatched (such as \"3\")");
}

#[test]
fn hives_flags_may_have_one_dash() {
    Dir::new().sh("mrjoin run -e 'select ${hiveconf:a}, ${b}' -hiveconf a=1 -hivevar b=2").prints("1\t2\n");
}

#[test]
fn codes_and_times_keep_their_meaning_beside_constants() {
    let dir = Dir::new();
    dir.write("z.csv", "id,zip,at\n9,02134,2026-02-01 00:00:00\n10,,2026-02-02 09:00:00\n");
    gives(&dir, "select id from 'z.csv' where zip >= '021' and zip < '022'", "", "9\n");
    gives(&dir, "select coalesce(zip, 0), if(id > 0, zip, 1) from 'z.csv'", "", "02134,02134\n0,-\n");
    gives(&dir, "select id from 'z.csv' where at = '2026-02-01'", "", "9\n");
    dir.sql("select array_max(collect_list(id)) from 'z.csv'", "")
        .fails(2, "sorting an array of id needs its type");
    gives(
        &dir,
        "select array_max(collect_list(int(id))), array_max(collect_list(string(id))) from 'z.csv'",
        "",
        "10,9\n",
    );
}

#[test]
fn a_limit_sees_the_order_of_a_with_that_is_used_twice() {
    let sql = "with c as (select id from range(1000) group by id order by id desc) \
               select * from (select id from c limit 1) a, (select id from c limit 1) b";
    gives(&Dir::new(), sql, "", "999,999\n");
}

#[test]
fn summer_time_goes_on_after_2099() {
    let sql = "select from_utc_timestamp('2150-07-01 12:00:00', 'Europe/Oslo'), from_utc_timestamp('2150-01-01 12:00:00', 'Europe/Oslo')";
    gives(&Dir::new(), sql, "", "2150-07-01 14:00:00,2150-01-01 13:00:00\n");
}

#[test]
#[ignore = "needs strace"]
fn only_the_used_fields_of_a_struct_are_read() {
    let dir = Dir::new();
    let rows = "select if(id = 1, null, named_struct('n', id, 'inner', named_struct('a', -id, 'b', 'x'), 'large', md5(string(id)))) as s from range(50000)";
    for form in ["parquet", "orc"] {
        dir.sql(&format!("insert overwrite directory './{form}' stored as {form} {rows}"), "").ok();
        gives(
            &dir,
            &format!("select s.inner.a, s.n from './{form}' where s.n = 2 or s.n is null"),
            "",
            "-2,2\n-,-\n",
        );
        gives(
            &dir,
            &format!("select s.n, s is null from './{form}' order by s limit 2"),
            "",
            "-,true\n0,false\n",
        );
        let bytes_read = |field: &str| {
            let query = format!("mrjoin run -q -e \"select max(s.{field}) from './{form}'\"");
            let sum = r"awk -F'= ' '{ sum += $NF } END { print sum }'";
            let ran =
                dir.sh(&format!("strace -f -qq -e read,pread64 -o calls {query} >result; {sum} calls")).ok();
            ran.stdout.trim().parse::<u64>().unwrap()
        };
        assert!(bytes_read("n") + 500_000 < bytes_read("large"), "{form}");
    }
}

#[test]
fn several_paths_of_one_json_text_are_each_right() {
    let dir = Dir::new();
    dir.write("j", "{\"a\": 1, \"b\": {\"c\": \"x\\u0079\"}}\n{\"b\": 2}\nbroken\n");
    let sql = "create table t (j string) location './j'; \
               select get_json_object(j, '$.a'), get_json_object(j, '$.b.c'), int(get_json_object(j, '$.a')) + 1 from t";
    gives(&dir, sql, "", "1,xy,2\n-,-,-\n-,-,-\n");
    dir.write("deep", "[".repeat(100_000));
    dir.sql("create table t (j string) location './deep'; select get_json_object(j, '$[0]') from t", "")
        .fails(4, "nests more than");
}

#[test]
fn a_repeated_key_of_a_map_is_an_error_unless_the_last_is_to_win() {
    let (dir, sql) = (Dir::new(), "select map(1, 'a', 1, 'b')[1]");
    dir.sql(sql, "").fails(4, "twice");
    gives(&dir, &format!("set spark.sql.mapKeyDedupPolicy=LAST_WIN; {sql}"), "", "b\n");
}
