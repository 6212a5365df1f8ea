//! Tests against real Hadoop. `scripts/test.sh` starts the shared cluster at hadoop01:9000, in a private
//! network. Tests whose names have `slow` in them run only with `--all`.

mod by_hand;
mod faults;
mod packaging;
mod run;
mod submit;

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::util::{Dir, Ran};

/// A folder whose scripts reach the shared cluster. `$H` is a path there for this test alone.
pub fn dir() -> Dir {
    assert!(std::env::var_os("MRJOIN_TEST_NETWORK").is_some(), "run this through scripts/test.sh");
    let mut dir = Dir::new();
    dir.prelude = r#"H=/tests/t$(basename "$PWD")
        export MRJOIN_BIN=$(dirname "$(command -v mrjoin)") STREAMING=$(echo "$HADOOP_HOME"/share/hadoop/tools/lib/hadoop-streaming*)"#
        .into();
    dir
}

pub const NOTHING_LEFT: &str = r#"
    yarn application -list 2>/dev/null | grep application_ || true
    hadoop fs -ls -C "$H/.mrjoin-*" '/tmp/hadoop-yarn/staging/hadoop/.staging/*' 2>/dev/null || true
    find tmp -name '.mrjoin-*'"#;

pub const NAMENODE_LOG: &str = "$PROJECT/target/test-cluster/logs/nn1.log";

/// A command after which the script's clients have this property in a site file.
fn set(site: &str, name: &str, value: &str) -> String {
    format!(
        "[[ -d conf ]] || cp -r $HADOOP_CONF_DIR conf; export HADOOP_CONF_DIR=$PWD/conf
        sed -i '$i <property><name>{name}</name><value>{value}</value></property>' conf/{site}-site.xml"
    )
}

/// The shared cluster runs one job at a time, and some tests check that it is idle.
pub fn yarn_turn() -> MutexGuard<'static, ()> {
    static YARN: Mutex<()> = Mutex::new(());
    YARN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A cluster of one test's own, in `./cluster`. `$FS` is its file system.
pub struct Cluster(pub Dir);

impl Cluster {
    pub fn start(options: &str) -> Cluster {
        static NEXT_PORT: AtomicU16 = AtomicU16::new(9100);
        let (mut dir, port) = (dir(), NEXT_PORT.fetch_add(20, Relaxed));
        dir.sh(&format!(
            "$PROJECT/scripts/cluster.sh start --dir cluster --host hadoop01 --port {port} {options}"
        ))
        .ok();
        dir.prelude = format!(
            "source cluster/env; export MRJOIN_FS=hdfs://hadoop01:{port} FS=hdfs://hadoop01:{port}\n{}",
            dir.prelude
        );
        Cluster(dir)
    }

    /// Three workers. Its scripts run on their master.
    pub fn of_hosts() -> Cluster {
        let mut dir = dir();
        dir.sh("$PROJECT/scripts/cluster.sh start --dir cluster --hosts 3").ok();
        let enter = r#"$PROJECT/scripts/cluster.sh enter --dir cluster -- bash -o pipefail -ec "$BASH_EXECUTION_STRING""#;
        dir.prelude = format!("[[ $ON_MASTER ]] || ON_MASTER=1 exec {enter}\n{}", dir.prelude);
        Cluster(dir)
    }

    pub fn sh(&self, script: &str) -> Ran {
        self.0.sh(script)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.0.prelude.clear();
        self.sh("$PROJECT/scripts/cluster.sh stop --dir cluster");
    }
}
