//! Statements that share a job, and those whose jobs run side by side.

use crate::hadoop::{NAMENODE_LOG, NOTHING_LEFT, dir, yarn_turn};
use crate::util::{Dir, Ran};

/// Each has one integer. `numbers` has those from 1 to 100, and the others a 0.
fn with_tables() -> Dir {
    let dir = dir();
    dir.sh("mkdir -p t/{numbers,a,b,c}; seq 100 >t/numbers/old; echo 0 | tee t/{a,b,c}/old; hadoop fs -mkdir -p $H; hadoop fs -put t/* $H").ok();
    dir
}

fn submit(statements: &str, flags: &str) -> String {
    let declare = |name| format!("create external table {name} (n int) location '$H/{name}';");
    format!("mrjoin submit -e \"{} {statements}\" {flags}", ["numbers", "a", "b", "c"].map(declare).concat())
}

fn has_sums(dir: &Dir, sums: &str) {
    let sum = "for table in a b c; do hadoop fs -cat \"$H/$table/[op]*\" | awk '{ sum += $1 } END { print sum }'; done | xargs";
    dir.sh(sum).prints(&format!("{sums}\n"));
}

fn jobs_in(ran: &Ran) -> usize {
    ran.stderr.matches("running job_").count()
}

const CHAIN: &str = "insert overwrite a select n from numbers; insert overwrite b select max(n) from a; insert into c select n + 1 from b";
const SECOND_FAILS: &str = "insert overwrite a select 2 from numbers; insert overwrite b select int(1 / (n - 70)) from numbers; insert overwrite c select 2 from numbers";

#[test]
#[ignore = "needs Hadoop"]
fn statements_share_one_job_and_none_takes_effect_after_a_failure() {
    let (_turn, dir) = (yarn_turn(), with_tables());
    assert_eq!(jobs_in(&dir.sh(&submit(CHAIN, "--strategy map")).ok()), 1);
    has_sums(&dir, "5050 100 101");
    let failed = dir
        .sh(&submit(SECOND_FAILS, "--strategy map"))
        .fails(4, "statement 6 (INSERT b)")
        .says("division by zero");
    assert_eq!(jobs_in(&failed), 1);
    has_sums(&dir, "200 100 101");
    dir.sh(&format!(
        "{NOTHING_LEFT}; hadoop fs -ls -C '/tmp/hadoop-yarn/staging/hadoop/.mrjoin-*' 2>/dev/null || true"
    ))
    .prints("");
}

#[test]
#[ignore = "needs Hadoop"]
fn the_loss_of_the_shared_job_costs_only_the_stage_at_hand() {
    let (_turn, dir) = (yarn_turn(), with_tables());
    let slow = "insert into a select n from numbers; \
        insert into b select count(*) from numbers w, numbers x, numbers y, numbers z where w.n + x.n > y.n + z.n - 500; \
        insert into c select max(n) from a";
    let script = format!(
        "{} 2> >(tee log >&2) &
        until grep -qs 'stage 2,' log; do kill -0 $!; sleep 0.01; done; pkill -KILL -f '^[^ ]*test-cluster/[^ ]*mrjoin stage --orders'; wait $!",
        submit(slow, "--strategy map")
    );
    assert_eq!(jobs_in(&dir.sh(&script).ok().says("trying again with tasks that Hadoop can retry")), 3);
    has_sums(&dir, "5050 100000000 100");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_task_that_outlives_a_signal_brings_back_no_folder() {
    let (_turn, dir) = (yarn_turn(), with_tables());
    let statements = "create external table p (n int) partitioned by (k int) location '$H/p'; insert into a select 1 from numbers; \
        insert overwrite p select x.n, x.n * 9 + y.n % 9 from numbers x, numbers y";
    let script = format!(
        "set -m; {} 2>log &
        until grep -qP \"cmd=create\\s+src=$H/p/.*/part-\" {NAMENODE_LOG}; do kill -0 $!; sleep 0.01; done; kill -INT $!; wait $! || kill -l $?
        sleep 3; hadoop fs -ls -C $H/p; grep warning log || true",
        submit(statements, "--strategy map")
    );
    dir.sh(&script).prints("INT\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn independent_inserts_run_side_by_side_and_take_effect_in_turn() {
    let dir = with_tables();
    // A statement that began before the last had taken effect would read the 0.
    dir.sh(&submit(CHAIN, "--local")).ok();
    has_sums(&dir, "5050 100 101");
    // No job starts until all three have been asked for, and the one that fails is the last to end.
    dir.write(
        "gate/bin/hadoop",
        r#"#!/bin/bash
        mkdir -p $GATE/$$; for _ in {1..600}; do (( $(ls $GATE | wc -l) >= 3 )) && break; sleep 0.1; done
        [[ $* != *"mrjoin stage 2"* ]] || for _ in {1..600}; do [[ -e $GATE/3-ended ]] && break; sleep 0.1; done
        hadoop "$@"; code=$?; [[ $* != *"mrjoin stage 3"* ]] || touch $GATE/3-ended; exit $code"#,
    );
    let script = submit(SECOND_FAILS, "--local --streaming-jar $STREAMING");
    dir.sh(&format!("chmod +x gate/bin/hadoop; GATE=$PWD/asked HADOOP_HOME=gate {script}"))
        .fails(4, "statement 6 (INSERT b)");
    assert!(dir.path("asked/3-ended").exists());
    has_sums(&dir, "200 100 101");
    dir.sh("hadoop fs -ls -C \"$H/.mrjoin-*\" 2>/dev/null || true").prints("");
}
