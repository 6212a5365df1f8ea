//! Rules of the optimiser that only large tables call for. Each must apply, and leave the rows as they were.

use crate::util::Dir;

const TABLES: &str = "create external table sales (n int, item int, shop int, sold int) row format delimited fields terminated by ' ' location 'sales';
    create external table items (item int, name string) row format delimited fields terminated by ' ' location 'items';
    create external table returns (n int, item int) row format delimited fields terminated by ' ' location 'returns';";

/// Some items are listed twice, and some never.
fn with_tables() -> Dir {
    let dir = Dir::new();
    dir.sh(r#"seq 150000 | awk '{ print $1, ($1 % 101 ? $1 * 7 % 50 : "\\N"), $1 % 3, ($1 % 11 ? $1 % 9 : "\\N") }' >sales
        (seq 5 60; seq 10 15) | awk '{ print $1, "an-item-with-a-long-name-" NR % 20 }' >items
        seq 1 7 160000 | awk '{ print $1, $1 % 70 }' >returns"#)
        .ok();
    dir
}

/// Returns the plan, a line for each operator.
fn plan_of(dir: &Dir, query: &str) -> Vec<String> {
    dir.write("query.sql", format!("{TABLES} {query}"));
    dir.sh("mrjoin run -f query.sql --unoptimised | sort >expected; test -s expected
        for how in run 'run --memory 1m' 'submit --in-process --fs file:/// --strategy reduce --reducers 3'; do
            mrjoin $how -f query.sql | sort | cmp - expected
        done")
        .ok();
    dir.sh("mrjoin run -f query.sql --dry-run").ok().stdout.lines().map(|line| line.trim().into()).collect()
}

fn line_of(plan: &[String], start: &str) -> usize {
    plan.iter().rposition(|line| line.starts_with(start)).unwrap_or_else(|| panic!("no {start} in {plan:#?}"))
}

#[test]
fn a_large_table_is_grouped_and_a_small_one_computed_before_their_join() {
    let dir = with_tables();
    let query = "select upper(name), shop, count(*), count(sold), sum(sold), round(avg(sold), 6), min(n) from sales join items using (item) group by 1, 2";
    let plan = plan_of(&dir, query);
    assert!(
        line_of(&plan, "Join") < line_of(&plan, "Group")
            && line_of(&plan, "Join") < line_of(&plan, "Compute upper"),
        "{plan:#?}"
    );
    dir.sh("mrjoin run -f query.sql").says("inner join of groups of sales with items");
    // The join drops the rows that would be divided by zero.
    let plan =
        plan_of(&dir, "select name, round(sum(n / item), 3) from sales join items using (item) group by 1");
    assert!(line_of(&plan, "Group") < line_of(&plan, "Join"), "{plan:#?}");
}

#[test]
fn a_left_join_comes_last_or_becomes_an_inner_one() {
    let (dir, sales) =
        (with_tables(), "select s.n, r.item, name from sales s left join returns r on s.n = r.n");
    let plan = plan_of(&dir, &format!("{sales} join items i on s.item = i.item"));
    assert!(line_of(&plan, "Join (left)") < line_of(&plan, "Join (inner)"), "{plan:#?}");
    let plan = plan_of(&dir, &format!("{sales} join items i on r.item = i.item"));
    assert!(plan.iter().all(|line| !line.contains("(left)")), "{plan:#?}");
    let plan = plan_of(&dir, &format!("{sales} join items i on coalesce(r.item, 7) = i.item"));
    assert!(line_of(&plan, "Join (inner)") < line_of(&plan, "Join (left)"), "{plan:#?}");
}

#[test]
fn groups_that_are_handed_over_early_are_merged() {
    let dir = with_tables();
    dir.write("query.sql", format!("{TABLES} select size, count(*) from (select count(*) as size from sales group by concat('n', n % 140000)) t group by 1 order by 1"));
    dir.sh("mrjoin run -f query.sql --threads 1; mrjoin run -f query.sql --threads 2")
        .prints(&"1 130000\n2 10000\n".repeat(2));
}
