//! mrjoin as users install it. `scripts/test.sh --all` makes the tarball and the installation beforehand.

use super::{dir, yarn_turn};
use crate::util::FOUNDING_REDUCE;

const UNPACK: &str = "tar -xzf $PROJECT/target/mrjoin-*.tar.gz --strip-components=1; unset MRJOIN_BIN";

#[test]
#[ignore = "needs Hadoop"]
fn slow_it_runs_and_submits_outside_the_checkout() {
    let (_turn, dir) = (yarn_turn(), dir());
    dir.sh(&format!("{UNPACK}; cp -r $PROJECT/target/installed 'cargo installed'; ls share/man/man1/mrjoin.1 share/bash-completion/completions/mrjoin")).ok();
    for mrjoin in ["bin/mrjoin", "'cargo installed/bin/mrjoin'"] {
        dir.sh(&format!("{mrjoin} run a.txt b.txt")).prints(FOUNDING_REDUCE);
        dir.sh(&format!("{mrjoin} run -e \"select * from 'a.txt' a join 'b.txt' b using (_c0)\""))
            .gives(FOUNDING_REDUCE);
        let beside = |name: &str| mrjoin.replace("mrjoin", name);
        dir.sh(&format!(
            "{} a.txt b.txt | sort | {}",
            beside("reduce-join-mapper"),
            beside("reduce-join-reducer")
        ))
        .prints(FOUNDING_REDUCE);
        let nightly = "-f examples/shop/nightly.hql -hivevar input=./examples/shop -hivevar output=./reports -hivevar day=2027-01-02";
        dir.sh(&format!("rm -rf mrjoin-warehouse; {mrjoin} hive --fs file:/// {nightly} >&2; {mrjoin} hive --fs file:/// -e 'select * from sold order by store'"))
            .prints("s1\t3\t2027-01-02\ns2\t6\t2027-01-02\n");
        dir.sh(&format!("{mrjoin} submit ./a.txt ./b.txt -o $H/out; hadoop fs -cat $H/out/part-*"))
            .prints(FOUNDING_REDUCE);
    }
    dir.sh(&format!("{UNPACK}; mkdir in; cp a.txt b.txt in; scripts/submit-reduce-join.sh ./in $H/out; hadoop fs -cat $H/out/part-*"))
        .gives(FOUNDING_REDUCE)
        .says(&format!("file:{}", dir.path("bin/reduce-join-mapper").display()));
}

#[test]
#[ignore = "needs glibc 2.17"]
fn slow_the_tarball_runs_on_glibc_2_17() {
    let old = r#"lib=$(echo $PROJECT/target/tools/glibc/*/sysroot/lib64); old() { $lib/ld-2.17.so --library-path $lib "$@"; }"#;
    let run = |script: &str| dir().sh(&format!("{UNPACK}; {old}; {script}"));
    run("old bin/mrjoin run a.txt b.txt").prints(FOUNDING_REDUCE);
    run("old bin/map-join-mapper a.txt --right b.txt").prints(FOUNDING_REDUCE);
    run("old bin/reduce-join-mapper a.txt b.txt | sort | old bin/reduce-join-reducer")
        .prints(FOUNDING_REDUCE);
}
