//! `cat | mapper | sort | reducer`, and the ways in which it can go wrong.

use crate::util::{Dir, FOUNDING_MAP, FOUNDING_REDUCE};

const TAG: &str = "reduce-join-mapper --right b.txt a.txt b.txt";
const TAG_EACH: &str =
    "for f in a.txt b.txt; do cat $f | map_input_file=$f reduce-join-mapper --right b.txt; done";

#[test]
fn founding_jobs() {
    let dir = Dir::new();
    for tag in [
        TAG,
        TAG_EACH,
        "reduce-join-mapper a.txt b.txt",
        "(reduce-join-mapper --side left <a.txt; reduce-join-mapper --side right <b.txt)",
    ] {
        dir.sh(&format!("{tag} | sort | reduce-join-reducer")).prints(FOUNDING_REDUCE);
    }
    dir.sh("cat orders.txt | map-join-mapper --right pdts.txt --on 2=1 --how left --fill null")
        .prints(FOUNDING_MAP);
}

#[test]
#[ignore = "needs the locales that scripts/test.sh builds"]
fn sort_may_run_in_any_locale() {
    let dir = Dir::new();
    dir.write("k", "a\t1\nA\t2\na1\t3\na b\t4\n啊\t5\n_a\t6\n\t7\n");
    for locale in ["en_US.UTF-8", "zh_CN.UTF-8"] {
        let sort = format!("LOCPATH=$PROJECT/target/locales LC_ALL={locale} sort");
        dir.sh(&format!("printf 'B\\na\\n' | {sort}")).prints("a\nB\n");
        dir.sh(&format!("{TAG_EACH} | {sort} | reduce-join-reducer")).prints(FOUNDING_REDUCE);
        dir.sh(&format!("reduce-join-mapper k k --how full | {sort} | reduce-join-reducer"))
            .prints("\t7\t\n\t\t7\nA\t2\t2\n_a\t6\t6\na\t1\t1\na b\t4\t4\na1\t3\t3\n啊\t5\t5\n");
    }
}

#[test]
fn a_killed_mapper_is_noticed() {
    let script = "mkfifo more; map_input_file=c.txt reduce-join-mapper --right b.txt <more >c.tagged &
        exec 3>more; until [[ -s c.tagged ]]; do sleep 0.01; done; kill -9 $!";
    Dir::new()
        .sh(&format!("{script}\n({TAG}; cat c.tagged) | sort | reduce-join-reducer"))
        .fails(6, "c.txt did not finish");
}

#[test]
fn a_broken_shuffle_is_never_a_short_result() {
    let dir = Dir::new();
    for (between, cause) in [
        ("cat", "not sorted"),
        ("sort -r", "not sorted"),
        ("sort -u", "without -u"),
        ("sort | grep -v xuzheng", "sent 3 left rows but 2 arrived"),
        ("sort | sed '/huangbo/p'", "sent 3 left rows but 4 arrived"),
        ("sort | head -c -3", "cut short"),
        ("sort | sed 's,mrjoin/1,mrjoin/2,'", "another version"),
        ("sed d", "the input is empty"),
    ] {
        dir.sh(&format!("{TAG_EACH} | {between} | reduce-join-reducer")).fails(6, cause);
    }
    dir.sh("reduce-join-reducer <a.txt").fails(6, "line 1: this is not a record from reduce-join-mapper");
}

#[test]
fn a_split_read_twice_is_refused() {
    let dir = Dir::new();
    dir.sh(&format!("{TAG} ./a.txt | sort | reduce-join-reducer")).fails(6, "a.txt was read twice");
    dir.sh(&format!("({TAG_EACH}; map_input_file=a.txt reduce-join-mapper --right b.txt <a.txt) | sort | reduce-join-reducer")).fails(6, "read twice");
}

#[test]
fn mappers_must_agree() {
    let script = "(reduce-join-mapper --side left <a.txt; reduce-join-mapper --side right --on 2 <b.txt) | sort | reduce-join-reducer";
    Dir::new().sh(script).fails(6, "other flags");
}

#[test]
fn every_file_needs_one_table_and_every_name_a_file() {
    let dir = Dir::new();
    let join = |flags: &str| {
        dir.sh(&format!("reduce-join-mapper {flags} >tagged; sort tagged | reduce-join-reducer"))
    };
    join("--right c.txt a.txt b.txt").fails(2, "--right c.txt matches none");
    join("--right b.txt --right c.txt a.txt b.txt").fails(2, "--right c.txt matches none");
    join("--right b.txt b.txt").fails(2, "no mapper read a file of the left table");
    join("--left a.txt --right b.txt a.txt b.txt pdts.txt").fails(2, "pdts.txt is in neither");
    join("--left '*.txt' --right b.txt a.txt b.txt").fails(2, "b.txt is in both tables");
    join("a.txt b.txt pdts.txt").fails(2, "exactly two inputs");
    join("--right b.txt <a.txt").fails(2, "--side");
    dir.sh("map-join-mapper --left a.txt --right b.txt pdts.txt").fails(2, "not in --left a.txt");
    dir.sh("map-join-mapper --left a.txt --right b.txt").prints(FOUNDING_REDUCE);
    dir.sh("map-join-mapper --right b.txt a.txt a.txt").fails(2, "read twice");
    dir.sh("for f in a.txt pdts.txt b.txt; do reduce-join-mapper --left a.txt --right b.txt $f || true; done | sort | reduce-join-reducer").fails(6, "pdts.txt did not finish");
    dir.sh("map-join-mapper --right c.txt a.txt").fails(3, "c.txt: no such file");
    dir.sh("map-join-mapper --right b.txt a.txt b.txt").fails(2, "b.txt is in both tables");
}

#[test]
fn the_reducer_converts_what_a_right_mapper_could_not() {
    let dir = Dir::new();
    dir.write("l.csv", "1,\"a,b\"\n").write("r.txt", "1\tx,y\t\"\n2\t\t\n").write("r.csv", "1,\"x\ty\"\n");
    let join = |tables: &str| {
        dir.sh(&format!("reduce-join-mapper --how full --right {tables} | sort | reduce-join-reducer"))
    };
    join("r.txt l.csv r.txt").prints("1,\"a,b\",\"x,y\",\"\"\"\"\n2,,,\n");
    join("r.csv a.txt r.csv").fails(4, r#"the right row with key "1": "x\ty" holds the output's delimiter"#);
}

#[test]
fn a_closed_pipe_is_quiet_in_a_shell() {
    let dir = Dir::new();
    for join in [
        "map-join-mapper --right n n",
        "reduce-join-mapper n n",
        "reduce-join-mapper n n | sort >t; reduce-join-reducer <t",
        "mrjoin run n n",
    ] {
        assert_eq!(dir.sh(&format!("seq 400000 >n; {join} | head -n 1 | wc -l")).prints("1\n").stderr, "");
    }
}

#[test]
fn a_shuffle_that_version_0_1_stored_is_still_joined() {
    Dir::new().sh("reduce-join-reducer <$PROJECT/tests/stored/shuffle-1").prints(FOUNDING_REDUCE);
}

#[test]
fn the_shuffle_is_shown_in_words() {
    let dir = Dir::new();
    dir.write("l", "a\t1\tx\n\t2\ty\n").write("r", "a\t1\tz\n");
    dir.sh("reduce-join-mapper l r --on 1,2 --how left --unique left --select left.3,right.3,left.1 | mrjoin show-shuffle | grep -v starts")
        .prints("key \"a,1\"\tleft\tx\ta\nkey null\tleft\ty\t\nkey \"a,1\"\tright\tz\n# a mapper ends, after 2 left rows and 1 right row\n");
    dir.sh("mrjoin show-shuffle <a.txt").fails(6, "line 1: this is not a record from reduce-join-mapper");
}
