//! Memory stays within the budget, and what passes a limit is refused.

use crate::util::{Dir, numbered_tables};

/// 400 MB of rows with one key.
const HOT: &str = r#"head -n 4000000 <(yes "k	$(printf %097d 0)") >hot; echo 'k	cold' >cold"#;

#[test]
fn the_reducer_takes_one_huge_key_on_either_side() {
    let dir = Dir::new();
    dir.sh(HOT).ok();
    for tables in ["hot cold", "cold hot"] {
        dir.sh(&format!("reduce-join-mapper {tables} | sort -s -k1,1 >tagged")).ok();
        let peak = dir.peak_memory("reduce-join-reducer --memory 64m <tagged >out");
        assert!((1..96).contains(&peak), "{peak} MiB");
        dir.sh("wc -lc <out | xargs").prints("4000000 420000000\n");
    }
}

#[test]
fn run_takes_one_huge_key_on_both_sides() {
    let dir = Dir::new();
    dir.sh(&format!("{HOT}; cp hot hot2")).ok();
    let peak = dir.peak_memory("mrjoin run -q hot hot2 --how semi --memory 64m --threads 2 >out");
    assert!((1..96).contains(&peak), "{peak} MiB");
    dir.sh("cmp out hot").ok();
}

#[test]
fn run_spills_and_map_join_refuses() {
    let dir = Dir::new();
    dir.sh(&numbered_tables(300_000)).ok();
    dir.sh("mrjoin run -v l r --how left --memory 8k | sort | cmp - expected; ls -A tmp")
        .prints("")
        .says("partitioning");
    dir.sh("map-join-mapper l --right r --memory 8k").fails(7, "does not fit in 8 KiB");
}

#[test]
fn padding_takes_no_more_memory_than_a_row() {
    let dir = Dir::new();
    dir.sh("seq 20000 >short").ok();
    let peak =
        dir.peak_memory("mrjoin run -q short b.txt --left-columns 5000 --bad-rows pad --how anti >/dev/null");
    assert!((1..70).contains(&peak), "{peak} MiB");
}

#[test]
fn endless_rows_are_refused_in_little_memory() {
    let dir = Dir::new();
    for (gigabyte, cause) in [
        (r"tr '\0' x </dev/zero", "line 1: the line is longer than the limit of 16 MiB"),
        (r"echo 1,a; tr '\0' , </dev/zero", "longer than the limit"),
        (r#"echo 1,a; echo '2,"b'; yes 3,c"#, "line 2: a quote is not closed"),
    ] {
        for program in [
            "mrjoin run - b.txt",
            "mrjoin run a.txt -",
            "map-join-mapper --right b.txt",
            "reduce-join-mapper --side left",
        ] {
            dir.sh(&format!("ulimit -d 262144; {program} --delimiter comma < <(({gigabyte}) | head -c 1G)"))
                .fails(4, cause);
        }
    }
    dir.sh("ulimit -v 262144; head -c 1G /dev/zero | reduce-join-reducer").fails(6, "not a record");
}

#[test]
fn rows_up_to_the_limits_are_joined() {
    let dir = Dir::new();
    dir.write("long", format!("1\t{}\n", "x".repeat((16 << 20) - 2)))
        .sh("mrjoin run long b.txt --how semi | cmp - long")
        .ok();
    dir.write("wide", format!("1{}\n", "\tx".repeat(99_999)))
        .sh("mrjoin run wide b.txt --how semi | cmp - wide")
        .ok();
    dir.write("wide", format!("1{}\n", "\tx".repeat(100_000)))
        .sh("mrjoin run wide b.txt")
        .fails(4, "the limit of 100000");
}

#[test]
fn a_semi_join_holds_each_key_once() {
    let dir = Dir::new();
    dir.sh("(seq 5000 | sed 's/.*/1/'; echo 3; seq 5000 | sed 's/.*/1/') >r").ok();
    dir.sh("map-join-mapper a.txt --right r --how semi --memory 1k").prints("1\thuangbo\n3\twangbaoqiang\n");
    dir.sh("seq 5000 >r; map-join-mapper a.txt --right r --how anti --memory 1k").fails(7, "does not fit");
}

#[test]
fn spilling_needs_few_open_files() {
    let script = format!(
        "{}; (ulimit -n 64; mrjoin run l r --how left --memory 1k --threads 4) | sort | cmp - expected",
        numbered_tables(300_000)
    );
    Dir::new().sh(&script).ok();
}

#[test]
fn a_very_wide_key_takes_no_quadratic_work() {
    let dir = Dir::new();
    dir.sh("for row in 1 2 3; do seq $row $((row + 99999)) | paste -s; done >l; cp l r").ok();
    for flags in ["--on 1-100000 --how full", "--on 1-100000=100000-1 --how full --as-is"] {
        // Processor time does not depend on the machine's load.
        dir.sh(&format!("ulimit -t 8; mrjoin run -q l r {flags} >out")).ok();
    }
}

#[test]
fn long_rows_take_memory_for_one_thread_only() {
    let dir = Dir::new();
    dir.sh(r#"for key in $(seq 24); do printf '%s\t' $key; head -c 15000000 /dev/zero | tr '\0' x; echo; done >long; seq 24 >short"#).ok();
    for tables in ["long short", "short long --unique right"] {
        let peak = dir.peak_memory(&format!("mrjoin run -q {tables} --memory 16m --threads 16 >out"));
        assert!((1..200).contains(&peak), "{tables}: {peak} MiB");
        dir.sh("sort -n out | cmp - long").ok();
    }
}

#[test]
fn a_script_that_never_ends_is_killed() {
    let mut dir = Dir::new();
    dir.patience = std::time::Duration::from_secs(1);
    assert_eq!(dir.sh("set -m; sleep 1000 & sleep 1000").code, None);
    Dir::new().sh("ulimit -f; trap -p INT").prints("2097152\n");
}

#[test]
fn a_spill_that_finds_no_room_is_an_error_on_every_thread() {
    Dir::new()
        .sh("seq 400000 | sed 's/^/hot\t/' >l; echo other >r; trap '' XFSZ; ulimit -f 1000
             mrjoin run l r --unique left --how anti --threads 8 --memory 100k >/dev/null")
        .fails(8, "set TMPDIR");
}
