//! Sizes: of statements, of joins, of memory and of the executables.

use crate::util::{Dir, bin_dir};

#[test]
fn sixty_four_tables_with_commas_make_no_cross_product() {
    let dir = Dir::new();
    dir.sh("seq 1000 >t").ok();
    let tables: Vec<_> = (0..64).map(|n| format!("'t' t{}(k)", n * 37 % 64)).collect();
    let tests: Vec<_> = (1..64).map(|n| format!("t{n}.k = t{}.k", n - 1)).collect();
    let sql = format!("select count(*) from {} where {}", tables.join(", "), tests.join(" and "));
    dir.sql(&sql, "").prints("1000\n");
    dir.sql(&format!("explain {sql}"), "| grep -c 'Join (inner) on'").prints("63\n");
}

#[test]
fn statements_past_a_limit_are_refused() {
    let dir = Dir::new();
    dir.sql(&format!("select '{}'", "x".repeat(1 << 20)), "").fails(2, "limit of 1 MiB");
    dir.sql(&format!("select {}1{}", "(".repeat(501), ")".repeat(501)), "").fails(2, "limit of 500");
    dir.sql(&format!("select 1{}", " + 1".repeat(501)), "").fails(2, "limit of 500");
    dir.sql(&format!("select {}1{}", "(".repeat(490), ")".repeat(490)), "").prints("1\n");
    dir.sql("create view v as select * from v; select * from v", "").fails(2, "uses itself");
}

#[test]
fn joins_aggregates_and_sorts_spill() {
    let dir = Dir::new();
    dir.sh(r#"awk 'BEGIN { for (n = 0; n < 400000; n++) printf "%d\t%0300d\n", n, n * 7919 % 400000 }' >t"#)
        .ok();
    dir.write(
        "q",
        "select a.v, max(b.v) from 't' a(k, v) join 't' b(k, v) on a.k = b.k group by a.v order by a.v desc",
    );
    let idle = dir.peak_memory("mrjoin run -e \"select count(*) from 't'\"");
    let peak = dir.peak_memory("mrjoin run -f q --memory 64m --threads 2 -o out");
    assert!(peak < idle + 170, "{peak} MiB, beside {idle}");
    dir.sh("cut -f 2 t | sort -r | sed 's/.*/&\t&/' | cmp - out; ls -A tmp").prints("");
}

#[test]
fn one_day_of_ten_thousand_is_listed_alone() {
    let dir = Dir::new();
    // To list any other folder would be to refuse it.
    dir.sh("mkdir t; cd t; mkdir -p day={1..10000}/_delta_log; rmdir day=77/_delta_log; echo 5 >day=77/a")
        .ok();
    dir.sql(
        "create table t (n int) partitioned by (day int) location 't'; select n from t where day = 77",
        "",
    )
    .prints("5\n");
    dir.sql("select _c0 from 't' where day = 77", "").prints("5\n");
    dir.sql("select _c0 from 't' where day = 78", "").fails(4, "Delta");
}

#[test]
fn the_tasks_link_neither_arrow_nor_tokio() {
    let links = |executable: &str, name: &str| {
        memchr::memmem::find(&std::fs::read(bin_dir().join(executable)).unwrap(), name.as_bytes()).is_some()
    };
    for name in ["/arrow-array-", "/tokio-1"] {
        assert!(links("mrjoin", name));
        assert!(
            !["map-join-mapper", "reduce-join-mapper", "reduce-join-reducer"]
                .iter()
                .any(|task| links(task, name))
        );
    }
}

#[test]
fn a_join_without_an_equality_spills_too() {
    let dir = Dir::new();
    dir.sh(r#"awk 'BEGIN { for (n = 1; n <= 100000; n++) printf "%d\t%0300d\n", n, n }' >t; seq 5 6 >u"#)
        .ok();
    let sql = "select count(*), max(length(v)) from 't' t(k, v) where k < 0 or exists (select 1 from 'u' u(w) where k > w)";
    dir.sql(sql, "--memory 8m --threads 1").prints("99995\t300\n");
}

#[test]
fn planning_is_near_linear_in_chains() {
    let mut dir = Dir::new();
    dir.patience /= 10;
    dir.sh("seq 100 >t").ok();
    let chain = |query: &str| {
        let links = (1..200).map(|n| format!("c{n} as ({})", query.replace("LAST", &format!("c{}", n - 1))));
        format!(
            "with c0 as (select k + 0 as k from 't' t(k)), {} select count(*) from c199 where k > 3",
            Vec::from_iter(links).join(", ")
        )
    };
    dir.sql(&chain("select case when k > 5 then k - 1 else k end as k from LAST"), "").prints("97\n");
    dir.sql(&chain("select k from LAST union select k from LAST"), "").prints("97\n");
    for function in ["nvl", "nullif"] {
        dir.sql(
            &format!(
                "select count({}k + 0{}) from 't' t(k)",
                format!("{function}(").repeat(100),
                ", 0)".repeat(100)
            ),
            "",
        )
        .prints("100\n");
    }
    let joins = String::from_iter((1..40).map(|n| format!(" full join 't' t{n}(k) using (k)")));
    dir.sql(&format!("select count(k) from 't' t0(k){joins}"), "").prints("100\n");
    dir.sql(&format!("{}select 1{}", "select 1 where 1 not in (".repeat(31), ")".repeat(31)), "").prints("");
}

#[test]
fn wide_parquet_rows_and_distinct_aggregates_spill_with_few_files_and_addresses() {
    let dir = Dir::new();
    dir.sh("seq 300000 >n").ok();
    dir.sql("select n + 0 as id, repeat(md5(n), 8) as s from 'n' t(n)", "-o w.parquet").ok();
    let bounded = |sql: &str, rest: &str| {
        dir.write("q", sql).sh(&format!(
            "(ulimit -n 20 -v 1200000; mrjoin run -f q --memory 16m --threads 2 --no-output-header) {rest}"
        ))
    };
    bounded("select s, id from 'w.parquet' order by s", "| tee sorted | wc -l; sort -c sorted")
        .prints("300000\n");
    bounded("select count(distinct s), count(distinct id), count(distinct id % 7) from 'w.parquet'", "")
        .prints("300000\t300000\t7\n");
}

#[test]
fn long_values_come_a_few_at_a_time() {
    let dir = Dir::new();
    dir.write("q", "select sum(length(repeat(n, 300000))) from 't' t(n)").sh("seq 100 499 >t").ok();
    let idle = dir.peak_memory("mrjoin run -e \"select count(*) from 't'\"");
    let peak = dir.peak_memory("mrjoin run -f q --memory 16m -o out");
    assert!(peak < idle + 120, "{peak} MiB, beside {idle}");
    dir.sh("cat out").prints("360000000\n");
}
