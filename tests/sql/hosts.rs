//! Three workers, each with its own network, that stop and die.

use crate::hadoop::{Cluster, yarn_turn};
use crate::util::{FOUNDING_REDUCE, Ran, numbered_tables};

/// Three stages shuffle the tables, the fourth joins two of them, and the fifth joins the third on another key.
const QUERY: &str = "select a.k, a.v, c.v from '/l' a(k, v) left join '/r' b(k, v) on a.k = b.k left join '/r' c(k, v) on c.v = b.v";
const SPLIT: &str = "-D mapreduce.input.fileinputformat.split.minsize=4200000";
const IS_EXACT: &str = "hadoop fs -cat '/out/part-*' | sort | cmp - expected";

/// Submits the query, and does `fault` once a task of this stage is running. Without a stage the job is the shared one.
fn disturbed(cluster: &Cluster, stage: Option<usize>, fault: &str) -> Ran {
    let (job, flags) = match stage {
        Some(number) => (format!("stage {number}"), "-D mapreduce.job.ubertask.enable=false"),
        None => ("stages".into(), ""),
    };
    cluster.sh(&format!(
        r#"mrjoin submit -v -f query.sql --strategy reduce --reducers 3 {SPLIT} {flags} -o /out &
        find_task() {{
            for task in $(pgrep -f "^$PWD/cluster/[^ ]*mrjoin stage"); do grep -qszx 'mapreduce_job_name=mrjoin {job}' /proc/$task/environ && return; done; false
        }}
        until find_task; do kill -0 $!; sleep 0.005; done
        worker=$(nsenter --target $task --uts hostname); {fault}; wait $!"#
    ))
}

fn is_exact_without_a_restart(cluster: &Cluster, ran: Ran) -> Ran {
    let ran = ran.ok().says("output: 400000 written");
    assert_eq!(ran.stderr.matches("\nrunning job_").count(), 5, "{}", ran.stderr);
    cluster.sh(&format!("{IS_EXACT}; mrjoin run -q a.txt b.txt -o hdfs:///out/")).ok();
    ran
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_three_hosts_give_exact_rows_through_faults() {
    // It needs both cores.
    let (_turn, cluster) = (yarn_turn(), Cluster::of_hosts());
    cluster.0.write("query.sql", QUERY);
    cluster.sh(&format!("{}; hadoop fs -D dfs.blocksize=1048576 -put l r /", numbered_tables(400_000))).ok();

    let stopped = disturbed(&cluster, Some(3), "kill -STOP $task");
    let total = |lead: &str| -> u32 {
        let number = |rest: &str| rest.split([' ', '\n']).next()?.parse::<u32>().ok();
        stopped.stderr.split(lead).skip(1).filter_map(number).sum()
    };
    assert!(total("Launched map tasks=") > total(", with "), "{}", stopped.stderr);
    let counters = is_exact_without_a_restart(&cluster, stopped).says("near_shares=").stderr;
    assert!(
        counters.split("Counters: ").skip(1).all(|rest| rest[..2].parse::<u32>().unwrap() < 70),
        "{counters}"
    );
    cluster.sh("pkill -KILL -f \"^$PWD/cluster/[^ ]*mrjoin stage\" || true").ok();

    // YARN starts another master, whose task must not write beside the one that lives on.
    let orphaned = "kill -STOP $task; kill -KILL $(ps -o ppid= $task); sleep 15; kill -CONT $task || true";
    disturbed(&cluster, None, orphaned).ok().says("output: 400000 written");
    cluster.sh(&format!("{IS_EXACT}; mrjoin run -q a.txt b.txt -o hdfs:///out/")).ok();

    let dies = "ip link set link${worker#worker} down; pkill -KILL --ns $task --nslist net";
    is_exact_without_a_restart(&cluster, disturbed(&cluster, Some(4), dies));

    // The NameNode still offers that host's DataNode.
    cluster.sh("hdfs dfsadmin -report | grep -q 'Live datanodes (3)'").ok();
    let flags = cluster
        .sh(&format!(
            "mrjoin submit /l /r --how left -o /flags --io direct {SPLIT}; {}",
            IS_EXACT.replace("/out", "/flags")
        ))
        .ok();
    assert_eq!(flags.stderr.matches("running job_").count(), 1, "{}", flags.stderr);
    is_exact_without_a_restart(&cluster, disturbed(&cluster, Some(3), "true"));

    disturbed(&cluster, Some(4), "kill -KILL $(<cluster/nn1.pid)").fails(10, "the NameNode at hadoop01:8020");
    let restart = "hadoop org.apache.hadoop.hdfs.server.namenode.NameNode -Ddfs.namenode.name.dir=file://$PWD/cluster/nn1 -Ddfs.namenode.safemode.threshold-pct=0";
    let read = "until hadoop fs -cat '/out/part-*' 2>/dev/null; do sleep 1; done";
    cluster.sh(&format!("{restart} >/dev/null 2>&1 & trap \"kill $!\" EXIT; {read}")).prints(FOUNDING_REDUCE);
}
