//! `mrjoin submit` and the two scripts: on YARN for what only YARN shows, and otherwise in local mode.

use super::{Cluster, NOTHING_LEFT, dir, yarn_turn};
use crate::util::{Dir, FOUNDING_MAP, FOUNDING_REDUCE, numbered_tables};

fn founding_jobs_by_script(dir: &Dir, times: usize) {
    dir.sh(
        "hadoop fs -mkdir -p $H/in; hadoop fs -put a.txt b.txt $H/in; hadoop fs -put orders.txt pdts.txt $H",
    )
    .ok();
    for _ in 0..times {
        let script = |call: &str| dir.sh(&format!("unset HADOOP_USER_NAME; $PROJECT/scripts/{call}")).ok();
        script("submit-reduce-join.sh $H/in $H/r")
            .says("-reducer reduce-join-reducer")
            .says("sorted shuffle");
        script("submit-map-join.sh $H/orders.txt $H/pdts.txt $H/m")
            .says("pdts.txt#mrjoin-table-000000' -mapper 'map-join-mapper");
    }
    dir.sh("hadoop fs -cat $H/r/part-*").gives(FOUNDING_REDUCE);
    dir.sh("hadoop fs -cat $H/m/part-*").prints(FOUNDING_MAP);
    dir.sh("hadoop fs -stat %u $H/m/_SUCCESS").prints("hadoop\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn the_scripts_need_no_settings_and_can_run_twice() {
    let (_turn, dir) = (yarn_turn(), dir());
    founding_jobs_by_script(&dir, 2);
    dir.sh("$PROJECT/scripts/submit-reduce-join.sh $H/none $H/r").fails(3, "hdfs://hadoop01:9000/tests");
    dir.sh("$PROJECT/scripts/submit-map-join.sh $H/orders.txt $H/pdts.txt $H/m --local --how=anti --on 1; hadoop fs -cat $H/m/part-* | wc -l").prints("4\n");
}

fn on_an_older_hadoop(version: &str) {
    let cluster = Cluster::start(&format!("--hadoop {version}"));
    assert!(cluster.sh("hadoop version").ok().stdout.contains(version));
    founding_jobs_by_script(&cluster.0, 1);
    let submit = "mrjoin submit $H/in --right b.txt -o $H/r";
    cluster.sh(&format!("{submit} --io direct --strategy reduce --reducers 3")).ok();
    cluster.sh("hadoop fs -cat $H/r/part-r-*").gives(FOUNDING_REDUCE);
    cluster.sh(&format!("{submit} --unique right")).fails(9, "repeats the key");
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_hadoop_2_10_2() {
    on_an_older_hadoop("2.10.2");
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_hadoop_3_3_4() {
    on_an_older_hadoop("3.3.4");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_failed_refused_or_interrupted_job_leaves_all_as_it_was() {
    let (_turn, dir) = (yarn_turn(), dir());
    dir.sh(&format!(
        "{}; sed -i '654321s/$/\\textra/' l; mrjoin run a.txt b.txt -o hdfs://$H/out/; hadoop fs -put l r $H",
        numbered_tables(1_000_000)
    ))
    .ok();
    let submit = "mrjoin submit $H/l $H/r -o $H/out -D mapreduce.job.ubertask.enable=false";
    let is_as_it_was =
        || dir.sh(&format!("hadoop fs -cat $H/out/part-*; {NOTHING_LEFT}")).prints(FOUNDING_REDUCE);

    dir.sh("hadoop fs -mkdir -p /tmp/hadoop-yarn/staging/another").ok();
    dir.sh(submit).fails(4, "/l: line 654321: 3 columns where the table has 2").says("running job_");
    is_as_it_was();
    dir.sh(&format!("grep -c 'cmd=delete.*staging/another' {} || true", super::NAMENODE_LOG)).prints("0\n");
    dir.sh("mrjoin submit $H/l $H/r -o $H/out -D yarn.log-aggregation-enable=false")
        .fails(4, "exit code 4, and its log cannot be had: a row or file is malformed");
    dir.sh(&format!("{submit} --on 3")).fails(2, "no column 3");
    dir.sh(&format!("{submit} --queue none")).fails(11, "unknown queue");
    dir.sh(&format!("HADOOP_USER_NAME=guest {submit}")).fails(8, "Permission denied");
    is_as_it_was();
    for (signal, moment) in [("INT", "running job_"), ("TERM", "map 0%")] {
        let script = format!(
            "set -m; : >log; {submit} --bad-rows skip 2>log &
            until grep -q '{moment}' log; do kill -0 $!; sleep 0.05; done; kill -{signal} $!; wait $! || kill -l $?"
        );
        dir.sh(&script).prints(&format!("{signal}\n"));
        is_as_it_was();
    }
}

#[test]
#[ignore = "needs Hadoop"]
fn awkward_text_arrives_unchanged_in_the_posix_locale() {
    let (_turn, mut dir) = (yarn_turn(), dir());
    let name = r#"서울 a,b 'q' ${x} [1]{2}*%20""#;
    dir.write(&format!("{name}/도시=부산/왼 쪽"), "열 쇠\x01v\n1\x01a\n2\x01b\n")
        .write(&format!("{name}.r"), "열 쇠\x01w\n1\x01x\n");
    dir.prelude += &format!("\nname={}", shlex::try_quote(name).unwrap());
    let flags = r#"--delimiter $'\001' --on '열 쇠' --how left --fill "$name" --name "$name.""#;
    let expected = format!("1\x01a\x01부산\x01x\n2\x01b\x01부산\x01{name}\n");
    let read_back =
        |at: &str| format!(r#"mrjoin run "{at}/$name.out" /dev/null --how anti --delimiter ctrl-a"#);
    dir.sh(r#"mkdir up; cp -r "$name"* up; hadoop fs -mkdir -p $H; LC_ALL=C.UTF-8 hadoop fs -put up $H"#)
        .ok();
    for options in
        ["--strategy map", "--strategy reduce -D mapreduce.job.ubertask.enable=false", "--io direct --local"]
    {
        let submit =
            format!(r#"mrjoin submit "$H/up/$name" "$H/up/$name.r" -o "$H/$name.out" {flags} {options}"#);
        dir.sh(&format!("{submit}; {}", read_back("hdfs://$H"))).gives(&expected);
    }
    dir.sh(&format!(
        r#"mrjoin submit "./$name" "./$name.r" -o "$H/$name.out" {flags}; {}"#,
        read_back("hdfs://$H")
    ))
    .gives(&expected);
    dir.sh(&format!(
        r#"mrjoin submit --local "./$name" "./$name.r" -o "./$name.out" {flags}; {}"#,
        read_back(".")
    ))
    .gives(&expected);
    for name in ["a:b", "${user.name}", "a\x01b"] {
        dir.write(name, "1\ta\n")
            .sh(&format!("mrjoin submit --local './{name}' ./b.txt -o ./out"))
            .fails(2, "Hadoop cannot carry");
    }
}

#[test]
#[ignore = "needs Hadoop"]
fn a_dry_run_prints_commands_that_work() {
    let dir = dir();
    dir.sh("hadoop fs -mkdir -p $H/in; hadoop fs -put a.txt b.txt $H/in").ok();
    for (index, inputs) in [
        "$H/in --right b.txt --sorted",
        "$H/in --right b.txt --io direct",
        "$H/in --left b.txt --select right.1-2,left.2",
    ]
    .iter()
    .enumerate()
    {
        let dry_run = format!(
            "mrjoin submit {inputs} -o $H/{index} --local --dry-run >commands; ! hadoop fs -test -e $H/{index}"
        );
        dir.sh(&format!("{dry_run} || exit 1; bash commands >&2; hadoop fs -cat $H/{index}/part-*"))
            .gives(FOUNDING_REDUCE)
            .says("plan: inner join");
    }
    dir.sh("hadoop fs -ls -C $H | xargs -n1 basename | xargs").prints("0 1 2 in\n");
    let over_old = "mrjoin submit $H/in --right b.txt --how anti -o $H/0 --overwrite --local --dry-run >commands; bash commands >&2";
    dir.sh(&format!("{over_old}; hadoop fs -cat $H/0/part-*"))
        .gives(FOUNDING_REDUCE)
        .says("leave their unchecked result");
    dir.sh("hadoop fs -cat \"$H/.mrjoin-*/output/part-*\"").gives("2\txuzheng\n3\twangbaoqiang\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn direct_ranges_may_start_anywhere() {
    let dir = dir();
    dir.sh(&format!(
        "{}; sed -i 's/$/\\r/' l r; hadoop fs -mkdir -p $H; hadoop fs -put l r $H",
        numbered_tables(40)
    ))
    .ok();
    // The first row has 25 bytes before its CRLF, so the second range starts between CR and LF.
    for strategy in ["map", "reduce --reducers 3"] {
        let options = format!(
            "--local --io direct --strategy {strategy} -D mapreduce.input.fileinputformat.split.minsize=26"
        );
        dir.sh(&format!("mrjoin submit $H/l $H/r --how left -o $H/out {options}; hadoop fs -cat $H/out/part-* | sort | cmp - expected")).ok();
    }
}

#[test]
#[ignore = "needs Hadoop"]
fn a_wrong_estimate_falls_back_to_reduce_side() {
    let dir = dir();
    // The sample sees only the top of a compressed file, where there are few rows for many bytes.
    dir.sh("(head -c 15000000 /dev/urandom | base64 -w 5000 | sed 's/^/0\\t/'; seq 3000000 | sed 's/$/\\tx/') | gzip -1 >r.gz").ok();
    dir.sh("mrjoin submit --local ./a.txt ./r.gz --how semi --memory 4m -o ./out; cat out/part-*")
        .gives("1\thuangbo\n2\txuzheng\n3\twangbaoqiang\n")
        .says("map-side")
        .says("trying again reduce-side");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_hot_key_is_spread_and_every_kind_stays_exact() {
    let dir = dir();
    dir.sh(r#"seq 200000 | awk '{ print ($1 > 100000 ? 7 : $1) "\th" $1 }' >hot; (seq 2 120000; echo 7) | sed 's/$/\tc/' >cold"#).ok();
    let kinds = [
        ("hot cold", "inner", true),
        ("cold hot", "inner", true),
        ("hot cold", "left", true),
        ("hot cold", "semi", true),
    ];
    let unspread = [
        ("hot cold", "anti", false),
        ("hot cold", "right", false),
        ("hot cold", "full", false),
        ("cold hot", "left", false),
    ];
    for (tables, how, is_even) in kinds.into_iter().chain(unspread) {
        let tables = format!("./{} --how {how}", tables.replace(' ', " ./"));
        let submit =
            format!("mrjoin submit --local --strategy reduce --reducers 8 {tables} -o ./out 2>submitted");
        dir.sh(&format!("{submit}; mrjoin run {tables} 2>ran | sort | cmp - <(sort out/part-*)")).ok();
        dir.sh("account() { grep -Eo '^(left|right|output): [^(]*' $1; }; diff <(account ran) <(account submitted)").ok();
        let loads: Vec<f64> = dir
            .sh("grep -ch '' out/part-* || true")
            .stdout
            .lines()
            .map(|rows| rows.parse().unwrap())
            .collect();
        let mean = loads.iter().sum::<f64>() / 8.0;
        assert!(!is_even || loads.iter().all(|&load| load <= 1.5 * mean), "{tables}: {loads:?}");
    }
}

#[test]
#[ignore = "needs Hadoop"]
fn parts_are_sorted_on_request_and_each_has_the_header() {
    let dir = dir();
    dir.sh(
        "(echo id; seq 500) >l; cp l r; mrjoin submit --local ./l ./r --on id --sorted --reducers 3 -o ./out",
    )
    .ok();
    dir.sh("for part in out/part-*; do head -n 1 $part; tail -n +2 $part | sort -c; done; cat out/part-* | wc -l").prints("id\nid\nid\n503\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn an_empty_folder_is_an_empty_table() {
    let dir = dir();
    for strategy in ["map", "reduce"] {
        let join = |tables: &str| {
            dir.sh(&format!(
                "mkdir -p none; mrjoin submit --local --strategy {strategy} {tables} -o ./out; cat out/part-*"
            ))
        };
        join("./b.txt ./none --how anti").gives("1\t1\n1\t2\n1\t3\n");
        join("./a.txt ./none --how left --right-columns 2 --fill -")
            .gives("1\thuangbo\t-\n2\txuzheng\t-\n3\twangbaoqiang\t-\n");
        join("./none ./b.txt --how left").fails(9, "--min-rows 0");
        join("./none ./b.txt --how left --min-rows 0").prints("");
    }
}

#[test]
#[ignore = "needs Hadoop"]
fn two_submissions_never_mix_their_rows() {
    let dir = dir();
    let submit = |how: &str| {
        format!("mrjoin submit --local ./a.txt ./b.txt --how {how} --strategy reduce --reducers 3 -o $H/out")
    };
    let rows = dir
        .sh(&format!(
            "{} & {} || true; wait; hadoop fs -cat $H/out/part-* | cut -f1 | sort | xargs",
            submit("semi"),
            submit("anti")
        ))
        .ok()
        .stdout;
    assert!(["1\n", "2 3\n"].contains(&rows.as_str()), "{rows}");
}

#[test]
#[ignore = "needs Hadoop"]
fn what_changes_behind_the_job_fails_it() {
    let dir = dir();
    dir.sh("hadoop fs -mkdir -p $H; hadoop fs -put a.txt b.txt $H; mkdir -p meddler/bin").ok();
    for (meddling, io, code, cause) in [
        (
            "echo '4\tx' | hadoop fs -appendToFile - $H/a.txt; hadoop \"$@\"",
            "direct",
            3,
            "changed after the join was planned",
        ),
        ("echo '5\tx' | hadoop fs -appendToFile - $H/a.txt; hadoop \"$@\"", "hadoop", 3, "did they change?"),
        ("hadoop \"$@\"; hadoop fs -rm \"$H/.mrjoin-*/*/part-*\"", "direct", 11, "the tasks wrote 1 parts"),
    ] {
        dir.write("meddler/bin/hadoop", format!("#!/bin/bash\n{meddling}\n"));
        dir.sh(&format!("chmod +x meddler/bin/hadoop; H=$H HADOOP_HOME=meddler mrjoin submit --local --io {io} $H/a.txt $H/b.txt -o $H/out")).fails(code, cause);
    }
    dir.sh("hadoop fs -ls -C $H | wc -l").prints("2\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn what_is_missing_or_unfit_is_explained() {
    let dir = dir();
    let submit = "mrjoin submit --local ./a.txt ./b.txt -o ./out";
    dir.sh(&format!("HADOOP_HOME= PATH=$MRJOIN_BIN {submit}"))
        .fails(11, "no hadoop command in $HADOOP_HOME/bin");
    dir.sh(&format!("mkdir -p bare/bin; touch bare/bin/hadoop; HADOOP_HOME=bare PATH=$MRJOIN_BIN {submit}"))
        .fails(11, "bare/share/hadoop/tools/lib");
    dir.sh(&format!("{submit} --task-dir bare")).fails(11, "no map-join-mapper in bare");
    // The ELF header's machine field is made to say PowerPC.
    let foreign = r"cp $MRJOIN_BIN/map-join-mapper bare; printf '\x15' | dd of=bare/map-join-mapper bs=1 seek=18 conv=notrunc";
    dir.sh(&format!("{foreign}; {submit} --task-dir bare")).fails(11, "another architecture");
    let too_new = "sed s/GLIBC_2.14/GLIBC_9.14/ $MRJOIN_BIN/map-join-mapper >bare/map-join-mapper";
    dir.sh(&format!("{too_new}; {submit} --task-dir bare"))
        .fails(11, "too new for the nodes")
        .says("GLIBC_9.14");
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_an_encryption_zone_goes_through_hadoop() {
    let cluster = Cluster::start("--no-yarn --key zone");
    cluster.sh("hadoop fs -mkdir /zone; hdfs crypto -createZone -keyName zone -path /zone; hadoop fs -put a.txt b.txt /zone").ok();
    cluster
        .sh("mrjoin submit /zone/a.txt /zone/b.txt -o /zone/out; hadoop fs -cat /zone/out/part-*")
        .prints(FOUNDING_REDUCE)
        .says("encryption zone");
    cluster.sh("mrjoin run a.txt b.txt -o $FS/zone --overwrite").fails(8, "top of an encryption zone");
    cluster
        .sh("for twice in 1 2; do mrjoin run $FS/zone/a.txt b.txt -o $FS/zone/file; done; hadoop fs -cat /zone/file")
        .prints(FOUNDING_REDUCE);
    cluster
        .sh(&format!(
            "{}; mrjoin run a.txt b.txt -o $FS/zone/out",
            super::set("core", "fs.trash.interval", "60")
        ))
        .ok();
    cluster.sh("hadoop fs -cat /zone/.Trash/hadoop/Current/zone/out/part-*; hadoop fs -ls -C /zone | grep mrjoin || true").prints(FOUNDING_REDUCE);
    cluster.sh("hadoop fs -mkdir /plain; hadoop fs -put a.txt /plain").ok();
    cluster
        .sh("mrjoin submit --left /plain --left /zone/a.txt --right /zone/b.txt -o /out --io direct")
        .fails(2, "/zone/a.txt is in an encryption zone");
}

#[test]
#[ignore = "needs Hadoop"]
fn shipped_files_with_one_last_name_all_arrive() {
    let (_turn, dir) = (yarn_turn(), dir());
    dir.write("t/a/000000_0", "1\tx\n")
        .write("t/b/000000_0", "2\ty\n")
        .sh("hadoop fs -mkdir -p $H; hadoop fs -put t a.txt $H")
        .ok();
    // Hadoop leaves a file in place only if its URI spells the default file system alike, and this is another name for it.
    let alias = [
        ("dfs.nameservices", "alias"),
        ("dfs.ha.namenodes.alias", "a,b"),
        ("dfs.namenode.rpc-address.alias.a", "hadoop01:9000"),
        ("dfs.namenode.rpc-address.alias.b", "hadoop01:9000"),
        (
            "dfs.client.failover.proxy.provider.alias",
            "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
        ),
    ];
    let (settings, at) =
        (alias.map(|(name, value)| super::set("hdfs", name, value)).join("\n"), "hdfs://alias$H");
    dir.sh(&format!("{settings}; mrjoin submit {at}/a.txt {at}/t -o {at}/out; hadoop fs -cat $H/out/part-*"))
        .prints("1\thuangbo\tx\n2\txuzheng\ty\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn copies_are_private_and_checked() {
    let dir = dir();
    dir.write("t/dt=1/f", "1\tx\n").sh("hadoop fs -mkdir -p $H; hadoop fs -put t a.txt $H").ok();
    dir.write("meddler/bin/hadoop", "#!/bin/bash\nstat -c %a . >$SEEN; hadoop fs -stat %a \"$H/.mrjoin-*\" >>$SEEN; : >mrjoin-table/dt=1/000000; hadoop \"$@\"\n");
    dir.sh("chmod +x meddler/bin/hadoop; H=$H SEEN=$PWD/seen HADOOP_HOME=meddler mrjoin submit --local $H/a.txt $H/t -o $H/out")
        .fails(3, "had 4 bytes when the job was planned, but 0 were shipped");
    dir.sh("cat seen").prints("700\n700\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn hidden_and_outer_partitions_reach_the_tasks() {
    let dir = dir();
    dir.write("t/dt=1/_src=a/f", "1\tp\n").write("t/dt=2/_src=b/f", "2\tq\n");
    for tables in ["'./t/dt=*' ./a.txt", "./a.txt './t/dt=*'"] {
        dir.sh(&format!("mrjoin submit --local {tables} --select key,dt,_src -o ./out; cat out/part-*"))
            .gives("1\t1\ta\n2\t2\tb\n");
    }
}
