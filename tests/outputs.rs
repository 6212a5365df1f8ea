//! An output is replaced whole or not at all.

use crate::util::{Dir, FOUNDING_REDUCE};

const NO_LITTER: &str = "find . -name '.mrjoin-*' -o -path './tmp/*'";

#[test]
fn a_file_is_replaced_as_a_redirection_would() {
    let dir = Dir::new();
    dir.sh("echo old >real; chmod 600 real; ln -s real link; mrjoin run a.txt b.txt -o link; test -L link; cat real").prints(FOUNDING_REDUCE);
    dir.sh("stat -c %a real").prints("600\n");
    dir.sh("mrjoin run a.txt b.txt -o out.csv; head -n 1 out.csv").prints("1,huangbo,1\n");
    dir.sh("mkfifo pipe; mrjoin run a.txt b.txt -o pipe & cat pipe; wait $!").prints(FOUNDING_REDUCE);
    dir.sh("mrjoin run a.txt b.txt -o out.xlsx").fails(2, "delimited text");
    dir.sh("mrjoin run a.txt b.txt -o nowhere/out").fails(8, "nowhere/out");
}

#[test]
fn a_folder_is_replaced_only_if_it_is_ours() {
    let dir = Dir::new();
    dir.sh("for twice in 1 2; do mrjoin run a.txt b.txt -o out/; done; ls -A out")
        .prints("_SUCCESS\n_mrjoin\npart-00000\n");
    dir.sh("chmod 700 out; mrjoin run a.txt b.txt -o out; stat -c %a out").prints("700\n");
    dir.sh("rm out/_mrjoin; mrjoin run a.txt b.txt -o out").fails(8, "--overwrite");
    dir.sh(&format!("mrjoin run a.txt b.txt -o out --overwrite; cat out/part-*; {NO_LITTER}"))
        .prints(FOUNDING_REDUCE);
    dir.sh("mrjoin run a.txt b.txt -o out.csv.gz/; ls out.csv.gz")
        .prints("_SUCCESS\n_mrjoin\npart-00000.csv.gz\n");
}

#[test]
fn an_input_is_never_replaced() {
    let dir = Dir::new();
    dir.sh("mkdir in; cp a.txt in; ln -s in link").ok();
    for flags in ["-o b.txt", "-o in", "-o link/", "-o link/a.txt", "-o .", "--report b.txt"] {
        dir.sh(&format!("mrjoin run in b.txt {flags} --overwrite")).fails(8, "would replace the input");
    }
    for command in [
        "mrjoin run in b.txt >in/out",
        "map-join-mapper in --right b.txt >in/out",
        "mrjoin run - b.txt -o a.txt <a.txt",
        "mrjoin run a.txt missing --report a.txt",
        "mrjoin run a.txt b.txt -o out --report out",
        "mrjoin run a.txt b.txt -o out/ --report out/report",
    ] {
        dir.sh(command).fails(8, "would replace the input");
    }
    dir.sh("cmp a.txt $PROJECT/examples/reduce-side/a.txt").ok();
}

#[test]
fn a_failure_leaves_the_old_output() {
    let dir = Dir::new();
    dir.sh("seq 500000 >n; echo old >file; mrjoin run a.txt b.txt -o folder/").ok();
    for output in ["file", "folder"] {
        dir.sh(&format!("(cat n; printf '1\\t2\\n') | mrjoin run - n -o {output}"))
            .fails(4, "standard input: line 500001");
        dir.sh(&format!("ulimit -f 100; mrjoin run n n -o {output}")).fails(8, "File too large");
        dir.sh(&format!("ulimit -f 1; mrjoin run n n -o {output} --memory 1m")).fails(8, "spilling to");
        dir.sh(&format!("mrjoin run a.txt b.txt -o {output} --min-matched 34%"))
            .fails(9, "1 of 3 left rows matched");
        for signal in ["INT", "TERM"] {
            let script = format!(
                "set -m; mrjoin run - n -o {output} < <(yes 1) &
                until [[ -n $(find . -name '.mrjoin-*') ]]; do sleep 0.01; done; kill -{signal} $!; wait $! || kill -l $?"
            );
            dir.sh(&script).prints(&format!("{signal}\n"));
        }
    }
    dir.sh("mrjoin run n n >/dev/full").fails(8, "No space left");
    dir.sh(&format!("cat file folder/part-*; {NO_LITTER}")).prints(&format!("old\n{FOUNDING_REDUCE}"));
}

#[test]
fn the_report_tells_of_success_and_failure() {
    let dir = Dir::new();
    let report = |flags: &str| {
        serde_json::from_str::<serde_json::Value>(
            &dir.sh(&format!("mrjoin run -q --report r -o out {flags} || true; cat r")).stdout,
        )
        .unwrap()
    };
    let success = report("a.txt b.txt --min-matched 33%");
    assert_eq!(
        (&success["version"], &success["exit_code"], &success["plan"]["held"]),
        (&1.into(), &0.into(), &"right".into())
    );
    let left = serde_json::json!({
        "read": 3, "skipped_blank": 0, "skipped_bad": 0, "padded": 0, "null_keyed": 0, "matched": 1, "unmatched": 2, "unmatched_keys": ["2", "3"]
    });
    assert_eq!((&success["account"]["left"], &success["account"]["written"]), (&left, &3.into()));
    assert_eq!(report("a.txt b.txt --min-matched 95%")["exit_code"], 9);
    assert_eq!(report("a.txt c.txt")["error"], "c.txt: no such file or folder");
}

#[test]
fn the_account_goes_to_standard_error() {
    let dir = Dir::new();
    let account = "left: 3 read, 1 matched, 2 unmatched (such as \"2\", \"3\")\nright: 3 read, 3 matched, 0 unmatched\noutput: 3 written\n";
    assert_eq!(dir.sh("mrjoin run a.txt b.txt").ok().stderr, account);
    assert_eq!(dir.sh("mrjoin run a.txt b.txt --quiet").ok().stderr, "");
}
