//! Daemons and tasks that die or freeze, failover, and Kerberos.

use super::{Cluster, dir, yarn_turn};
use crate::util::{FOUNDING_MAP, FOUNDING_REDUCE, Ran, numbered_tables, wait_until};

/// Shortens the waits for a silent DataNode, and makes blocks small, so that files have many.
const IMPATIENT: &str = "sed -i '$i <property><name>dfs.client.socket-timeout</name><value>3000</value></property>\
    <property><name>dfs.blocksize</name><value>4194304</value></property>' cluster/conf/hdfs-site.xml";

/// Runs `join`, whose `{gate}` passes 80 MB and then holds the rest back until `fault` has been done.
fn midway(cluster: &Cluster, join: &str, fault: &str) -> Ran {
    let gate = "(dd bs=1M count=80 iflag=fullblock status=none; touch midway; until [[ -e go ]]; do sleep 0.05; done; cat)";
    let script = format!("rm -f go; {}", join.replace("{gate}", gate));
    cluster.sh("rm -f midway").ok();
    let child = cluster.0.spawn(&script);
    wait_until(|| cluster.0.path("midway").exists());
    cluster.sh(&format!("{fault}; touch go")).ok();
    child.wait()
}

fn loaded(options: &str) -> Cluster {
    let cluster = Cluster::start(options);
    cluster.sh(&format!("{IMPATIENT}; {}; hadoop fs -put l r /", numbered_tables(3_000_000))).ok();
    cluster
}

const READ: &str = "timeout 200 mrjoin run hdfs:///l hdfs:///r --how left | {gate} | sort | cmp - expected";
const WRITE: &str = "{gate} <l | timeout 200 mrjoin run - r --how left -o hdfs:///out";
const WRITTEN: &str = "mrjoin run -q hdfs:///out /dev/null --how anti | sort | cmp - expected";

#[test]
#[ignore = "needs Hadoop"]
fn slow_a_datanode_is_frozen_or_killed() {
    let cluster = loaded("--no-yarn --datanodes 3");
    let write_through = |fault: &str, recovery: &str| {
        cluster.sh("mrjoin run a.txt b.txt -o hdfs:///out").ok();
        let ran = midway(&cluster, WRITE, fault);
        cluster.sh(&format!("{recovery}; hadoop fs -ls -C / | grep mrjoin || true")).prints("");
        ran
    };
    let survives = |ran: Ran| (ran.ok(), cluster.sh(WRITTEN).ok());
    let (freeze, thaw) = ("kill -STOP $(<cluster/dn1.pid)", "kill -CONT $(cat cluster/dn?.pid)");
    midway(&cluster, READ, freeze).ok();
    cluster.sh(thaw).ok();
    survives(write_through(freeze, thaw));
    write_through("kill -STOP $(cat cluster/dn?.pid)", thaw).fails(10, "DataNode");
    cluster.sh("hadoop fs -cat /out").prints(FOUNDING_REDUCE);
    survives(write_through("kill -KILL $(<cluster/dn1.pid)", "true"));
    // It is dead before this write begins, and is still offered for each block.
    survives(write_through("true", "true"));
    midway(&cluster, READ, "kill -KILL $(<cluster/dn2.pid)").ok();
    midway(&cluster, &READ.replace("| cmp - expected", ">/dev/null"), "kill -KILL $(<cluster/dn3.pid)")
        .fails(10, "DataNode");
    cluster
        .sh("kill -STOP $(<cluster/nn1.pid); timeout 15 mrjoin run $FS/l r")
        .fails(10, "NameNode at hadoop01:9");
    cluster
        .sh("kill -KILL $(<cluster/nn1.pid); sleep 1; timeout 15 mrjoin run $FS/l r")
        .fails(10, "NameNode at hadoop01:9");
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_a_failover_is_survived() {
    let cluster = loaded("--no-yarn --ha");
    midway(&cluster, WRITE, "hdfs haadmin -transitionToStandby nn1; hdfs haadmin -transitionToActive nn2")
        .ok();
    cluster.sh(WRITTEN).ok();
    let both = "{gate} <l | timeout 200 mrjoin run - hdfs://pair:8020/r --how left -o hdfs://pair/out";
    midway(
        &cluster,
        both,
        "kill -KILL $(<cluster/nn2.pid); hdfs haadmin -transitionToActive --forceactive nn1",
    )
    .ok();
    cluster.sh(WRITTEN).ok();
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_kerberos() {
    let cluster = Cluster::start("--kerberos");
    cluster.sh("hadoop fs -put orders.txt pdts.txt /user/hadoop").ok();
    cluster.sh("mrjoin run $FS/user/hadoop/orders.txt pdts.txt --on 2=1").prints(FOUNDING_MAP);
    cluster.sh("mrjoin submit orders.txt pdts.txt --on 2=1 -o out --io direct -D mapreduce.job.ubertask.enable=false").ok();
    cluster.sh("hadoop fs -cat out/part-m-00000").prints(FOUNDING_MAP);
    cluster
        .sh("HADOOP_CONF_DIR=tmp mrjoin run $FS/user/hadoop/orders.txt pdts.txt")
        .fails(10, "needs Kerberos");
    cluster.sh("kdestroy; mrjoin run $FS/user/hadoop/orders.txt pdts.txt").fails(10, "kinit");
}

const TWO_TASKS: &str = "-D mapreduce.input.fileinputformat.split.minsize=60000000";

/// Submits a direct job, and sends `signal` to the first task to have written some megabytes.
fn disturb_a_task(signal: &str, options: &str) -> Ran {
    let (_turn, dir) = (yarn_turn(), dir());
    dir.sh(&format!("{}; hadoop fs -mkdir -p $H; hadoop fs -put l r $H", numbered_tables(3_000_000))).ok();
    let script = format!(
        r#"mrjoin submit -v $H/l $H/r --how left -o $H/out --io direct {options} &
        blocks() {{ find $PROJECT/target/test-cluster/dn1 -path '*/rbw/*' -size +2M 2>/dev/null; }}
        until [[ -n $(blocks) ]] && pkill --oldest --signal {signal} -f '^[^ ]*/test-cluster/[^ ]*mrjoin task (map|reduce-join-red)'; do kill -0 $!; sleep 0.005; done
        wait $!; pkill -KILL -f '^[^ ]*/test-cluster/[^ ]*mrjoin task (map|reduce-join-red)' || true
        hadoop fs -cat $H/out/part-* | sort | cmp - expected"#
    );
    dir.sh(&script).ok()
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_a_task_is_killed_while_it_writes() {
    disturb_a_task("KILL", TWO_TASKS).says("failed with code 137");
    disturb_a_task("KILL", "").says("trying again with tasks that Hadoop can retry");
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_a_speculative_attempt_overtakes_a_frozen_one() {
    disturb_a_task("STOP", "--strategy reduce --reducers 2").says("Launched reduce tasks=3");
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_a_job_loses_a_datanode() {
    let cluster = loaded("--datanodes 4");
    let script = r#"mrjoin submit /l /r --how left -o /out --strategy reduce 2>log &
        until pgrep -f "$PWD.*mrjoin task" >/dev/null; do kill -0 $!; sleep 0.01; done
        kill -KILL $(<cluster/dn1.pid); wait $! || (cat log >&2; exit 1); cat log >&2"#;
    let said = cluster.sh(script).ok().says("read and write HDFS directly").stderr;
    assert!(!said.contains("trying again"), "{said}");
    cluster.sh(WRITTEN).ok();
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_a_frozen_direct_mapper_gets_a_rival() {
    disturb_a_task("STOP", TWO_TASKS).says("Launched map tasks=3");
}
