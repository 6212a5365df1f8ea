//! `mrjoin run` over HDFS.

use super::dir;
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
