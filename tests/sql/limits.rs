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
    let doubling: Vec<_> = (1..40)
        .map(|n| format!("t{n} as (select * from t{0} union all select * from t{0})", n - 1))
        .collect();
    dir.sql(&format!("with t0 as (select 1), {} select * from t39", doubling.join(", ")), "")
        .fails(2, "limit of 1000");
    dir.sql(&format!("select {}1{}", "nullif(".repeat(30), ", 2)".repeat(30)), "").fails(2, "limit of 8000");
    dir.sql(&format!("{}select 1{}", "select 1 where 1 not in (".repeat(30), ")".repeat(30)), "")
        .fails(2, "limit of 1000");
    dir.sql("create view v as select * from v; select * from v", "").fails(2, "names itself");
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
