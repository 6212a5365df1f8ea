//! `mrjoin run` over HDFS.

use super::{Cluster, NAMENODE_LOG, dir, set};
use crate::util::{Dir, FOUNDING_REDUCE};

#[test]
#[ignore = "needs Hadoop"]
fn nycflights13() {
    let dir = dir();
    dir.sh("hadoop fs -mkdir -p $H; hadoop fs -put $PROJECT/target/nycflights13/*.csv $H").ok();
    crate::formats::check_flights(&dir, "hdfs://hadoop01:9000$H");
}

#[test]
#[ignore = "needs Hadoop"]
fn inputs_and_outputs_in_any_mix() {
    let dir = dir();
    dir.sh("mrjoin run a.txt a.txt --how semi -o hdfs://$H/in/a.gz; mrjoin run b.txt b.txt --how semi -o hdfs://$H/in/b").ok();
    dir.sh("mrjoin run \"hdfs://$H/in/*.gz\" b.txt").prints(FOUNDING_REDUCE);
    dir.sh("for twice in 1 2; do mrjoin run hdfs://$H/in --right b -o hdfs://$H/out/; done").ok();
    dir.sh("mrjoin run hdfs://$H/in --right b -o hdfs://$H/out --min-matched 50%").fails(9, "--min-matched");
    dir.sh("mrjoin run hdfs://$H/in --right b -o hdfs://$H --overwrite").fails(8, "would replace the input");
    dir.sh("mrjoin run hdfs://127.0.0.1:9000$H/in/b b.txt -o hdfs://$H/in/b")
        .fails(8, "would replace the input");
    dir.sh("HADOOP_USER_NAME=guest mrjoin run a.txt b.txt -o hdfs://$H/x")
        .fails(8, "Permission denied: user=guest");
    dir.sh("mrjoin run hdfs://$H/none b.txt").fails(3, "none: no such file");
    dir.sh("hadoop fs -cat $H/out/part-00000").prints(FOUNDING_REDUCE);
    dir.sh("hadoop fs -ls -C $H $H/out | xargs -n1 basename | xargs")
        .prints("in out _SUCCESS _mrjoin part-00000\n");
}

#[test]
fn a_namenode_that_is_down_or_silent_is_named_in_time() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let join = || Dir::new().sh(&format!("timeout 15 mrjoin run hdfs://{address}/a b.txt"));
    join().fails(10, &format!("no answer in 10 s from the NameNode at {address}"));
    drop(listener);
    join().fails(10, &format!("cannot reach the NameNode at {address}"));
}

#[test]
#[ignore = "needs Hadoop"]
fn site_files_are_read_as_java_reads_them() {
    let dir = dir();
    let property = |name: &str, value: &str| {
        format!("<property><name> {name}</name><value>\n{value} </value></property>")
    };
    let include = r#"<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="more.xml"/>"#;
    let more = property("master", "hadoop01") + &property("hadoop.security.authentication", "SIMPLE");
    dir.write(
        "home/etc/hadoop/core-site.xml",
        format!(
            "<configuration>{include}{}</configuration>",
            property("fs.defaultFS", "hdfs://${master}:9000")
        ),
    )
    .write("home/etc/hadoop/more.xml", format!("<configuration>{more}</configuration>"))
    .sh("unset HADOOP_CONF_DIR; HADOOP_HOME=home mrjoin run a.txt b.txt -o hdfs://$H/out")
    .ok();
    dir.sh("hadoop fs -cat $H/out").prints(FOUNDING_REDUCE);
}

#[test]
#[ignore = "needs Hadoop"]
fn a_new_output_has_the_old_ones_attributes_or_is_not_begun() {
    let dir = dir();
    let run = "mrjoin run a.txt b.txt -o hdfs://$H/out/";
    let show =
        "hadoop fs -getfacl $H/out; hadoop fs -getfacl $H/out/part-00000; hadoop fs -count -q $H/out | awk '{ print $1, $3 }'
        hdfs storagepolicies -getStoragePolicy -path $H/out";
    dir.sh(&format!(
        "{run}; hadoop fs -chgrp -R finance $H/out; hadoop fs -chmod -R 750 $H/out
        hadoop fs -setfacl -m user:ann:r-x,default:user:bo:r-- $H/out; hdfs storagepolicies -setStoragePolicy -path $H/out -policy ONE_SSD
        hdfs dfsadmin -setSpaceQuota 10g $H/out; ({show}) >before; {run}; ({show}) | diff before -; grep -q ONE_SSD before"
    ))
    .ok();
    dir.sh(&format!("hadoop fs -chmod -R 777 $H; HADOOP_USER_NAME=guest {run}"))
        .fails(8, "cannot be given the old one's attributes");
    dir.sh("hadoop fs -ls -C $H | xargs -n1 basename").prints("out\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn the_clients_own_trash_setting_counts() {
    let run = "mrjoin run a.txt b.txt -o hdfs://$H/out/";
    let script = format!(
        "{}; {run}; {run}; {run}; hadoop fs -cat \".Trash/Current$H/out*/part-*\"",
        set("core", "fs.trash.interval", "60")
    );
    dir().sh(&script).prints(&FOUNDING_REDUCE.repeat(2));
}

#[test]
#[ignore = "needs Hadoop"]
fn a_file_that_is_open_is_refused() {
    let script = "hadoop fs -mkdir -p $H/t; mkfifo more; hadoop fs -put -d - $H/t/f <more & exec 3>more
        until hadoop fs -test -e $H/t/f 3>&-; do kill -0 $!; done; mrjoin run hdfs://$H/t b.txt";
    dir().sh(script).fails(3, "/t/f is still being written");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_files_blocks_are_looked_up_once() {
    let script = format!(
        "seq 1000000 >n; mrjoin run n n -o hdfs://$H/n; mrjoin run hdfs://$H/n b.txt >out; grep -c \"cmd=open.*$H/n\" {NAMENODE_LOG}"
    );
    dir().sh(&script).prints("1\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_erasure_coding_is_kept_and_survives_a_lost_node() {
    let cluster = Cluster::start("--no-yarn --datanodes 3");
    cluster.sh("hdfs ec -enablePolicy -policy XOR-2-1-1024k; hadoop fs -mkdir /out; hdfs ec -setPolicy -path /out -policy XOR-2-1-1024k").ok();
    cluster
        .sh("seq 900000 >n; mrjoin run n n --threads 1 -o $FS/out; hdfs ec -getPolicy -path /out")
        .prints("XOR-2-1-1024k\n");
    let first_block = "$(find cluster/dn? -name 'blk_-*' ! -name '*.meta' -size +1M -printf '%f %p\\n' | sort | tail -n 1 | cut -d' ' -f2)";
    cluster.sh(&format!("rm {first_block}; hadoop fs -cat /out/part-00000 | cmp - n")).ok();
    cluster.sh("hadoop fs -mkdir /out/plain; hdfs ec -setPolicy -path /out/plain -replicate").ok();
    cluster
        .sh("mrjoin run a.txt b.txt -o $FS/out/plain; hdfs ec -getPolicy -path /out/plain")
        .prints("The erasure coding policy of /out/plain is unspecified\n");
}
