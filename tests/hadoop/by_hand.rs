//! `hadoop jar hadoop-streaming`, with the three tasks.

use super::{dir, yarn_turn};
use crate::util::{FOUNDING_MAP, FOUNDING_REDUCE, numbered_tables};

const FILES: &str =
    "-files $MRJOIN_BIN/reduce-join-mapper,$MRJOIN_BIN/reduce-join-reducer,$MRJOIN_BIN/map-join-mapper";
const LOCAL: &str = "hadoop jar $STREAMING -D mapreduce.framework.name=local -fs file:///";

#[test]
#[ignore = "needs Hadoop"]
fn founding_jobs_on_yarn_with_split_inputs() {
    let (_turn, dir) = (yarn_turn(), dir());
    dir.sh("hadoop fs -mkdir -p $H/in; hadoop fs -put a.txt b.txt $H/in; hadoop fs -put orders.txt $H").ok();
    let job = format!("hadoop jar $STREAMING -D mapreduce.job.maps=3 {FILES},pdts.txt");
    dir.sh(&format!("{job} -input $H/in -output $H/r -mapper 'reduce-join-mapper --right b.txt' -reducer reduce-join-reducer -numReduceTasks 3"))
        .ok()
        .says("number of splits:4")
        .says("left_unmatched=2");
    dir.sh("hadoop fs -cat $H/r/part-0000{0,1,2}").gives(FOUNDING_REDUCE);
    let mapper = "map-join-mapper --right pdts.txt --on 2=1 --how left --fill null";
    dir.sh(&format!("{job} -input $H/orders.txt -output $H/m -mapper '{mapper}' -numReduceTasks 0"))
        .ok()
        .says("number of splits:3");
    dir.sh("hadoop fs -cat $H/m/part-*").gives(FOUNDING_MAP);
}

#[test]
#[ignore = "needs Hadoop"]
fn both_shuffles_over_many_splits() {
    let dir = dir();
    dir.sh(&numbered_tables(5000)).ok();
    for shuffle in ["text", "rawbytes"] {
        let options = format!(
            "-D fs.local.block.size=30000 -D stream.map.output={shuffle} -D stream.reduce.input={shuffle} {FILES}"
        );
        let tasks = "-mapper 'reduce-join-mapper --how left' -reducer reduce-join-reducer -numReduceTasks 7";
        dir.sh(&format!("{LOCAL} {options} -input l -input r -output {shuffle} {tasks}; sort {shuffle}/part-* | cmp - expected")).ok();
    }
}

#[test]
#[ignore = "needs Hadoop"]
fn harmful_options_show_in_the_real_environment() {
    let dir = dir();
    for (generic, options, refusal) in [
        ("", "-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner", "remove -partitioner"),
        ("", "-inputformat org.apache.hadoop.mapred.lib.CombineTextInputFormat", "remove -inputformat"),
        ("", "-combiner cat", "remove -combiner"),
        ("-D stream.num.map.output.key.fields=2", "", "key.fields=2"),
        ("", "-input a.txt", "read twice"),
        ("", "", "add -D stream.reduce.output=keyonlytext"),
    ] {
        let tasks = "-mapper 'reduce-join-mapper --right b.txt --output-delimiter comma' -reducer reduce-join-reducer";
        dir.sh(&format!(
            "rm -rf out; {LOCAL} {generic} {FILES} -input a.txt -input b.txt -output out {tasks} {options}"
        ))
        .fails(1, refusal);
    }
}

#[test]
#[ignore = "needs Hadoop"]
fn hadoop_and_we_read_each_others_codecs() {
    let dir = dir();
    dir.sh(&numbered_tables(50_000)).ok();
    for (codec, suffix) in [("snappy", "snappy"), ("deflate", "deflate"), ("bzip2", "bz2")] {
        dir.sh(&format!("mrjoin run l r --how left -o ours.{suffix}; hadoop fs -text file:$PWD/ours.{suffix} | sort | cmp - expected")).ok();
        let submit = format!("mrjoin submit --local ./l ./r --how left --compress {codec} -o ./out");
        dir.sh(&format!("{submit}; mrjoin run out/part-00000.{suffix} l --how semi | sort | cmp - expected"))
            .ok();
    }
}

#[test]
#[ignore = "needs Hadoop"]
fn the_cluster_listens_on_loopback_only() {
    dir()
        .sh("ss -Hltn >listening; grep -q 127.0.0.1:9011 listening; grep -v ' 127.0.0.1:' listening || true")
        .prints("");
}
