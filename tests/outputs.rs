//! An output is replaced whole or not at all.

use crate::util::{Dir, FOUNDING_REDUCE, latin};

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
                "set -m; mrjoin run - n -o {output} < <(seq 100000; sleep 3) &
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

#[test]
fn only_standard_output_may_be_left_early() {
    let dir = Dir::new();
    dir.sh("seq 400000 >n; mkfifo pipe; head -n 1 pipe & mrjoin run n n -o pipe").fails(8, "Broken pipe");
    for flag in ["--min-matched 99%", "--min-rows 1", "--report r"] {
        dir.sh(&format!("mrjoin run n n {flag} | head -n 1")).fails(8, "Broken pipe");
    }
    dir.sh("grep -c '\"exit_code\": 8' r").prints("1\n");
}

#[test]
fn a_report_that_cannot_be_written_keeps_the_old_output() {
    let dir = Dir::new();
    dir.sh("echo old >out; mrjoin run a.txt b.txt -o out --report /dev/full").fails(8, "--report");
    dir.sh("cat out").prints("old\n");
}

#[test]
fn an_empty_input_never_empties_a_good_output() {
    let dir = Dir::new();
    dir.sh("mkdir none; touch none/_SUCCESS").ok();
    for output in ["file", "file.gz", "folder/"] {
        let run = |flags: &str| dir.sh(&format!("mrjoin run {flags} -o {output}"));
        run("none b.txt").ok();
        run("none b.txt --min-matched 99%").fails(9, "0 of 0 left rows");
        run("a.txt b.txt --min-rows 4").fails(9, "3 rows, which is below --min-rows 4");
        run("a.txt b.txt --min-rows 3").ok();
        run("none b.txt").fails(9, "because the left table is");
        run("a.txt none").fails(9, "because the right table is");
        dir.sh(&format!("mrjoin run {output} /dev/null --how anti")).prints(FOUNDING_REDUCE);
        run("none b.txt --min-rows 0").ok();
    }
    dir.write("h", "id\n")
        .sh("for twice in 1 2; do mrjoin run h h --on id -o names; done; cat names")
        .prints("id\n");
}

#[test]
fn a_marked_folder_is_replaced_only_while_it_is_as_we_wrote_it() {
    let dir = Dir::new();
    for meddling in
        ["touch out/notes", "cp a.txt out/part-00001", "echo 1 >>out/part-00000", "mkdir out/dt=1"]
    {
        dir.sh(&format!(
            "mrjoin run a.txt b.txt -o out/ --overwrite; {meddling}; mrjoin run a.txt b.txt -o out"
        ))
        .fails(8, "not as mrjoin wrote it");
    }
    let by_version_0_1 = "rm -r out; mkdir out; touch out/{_mrjoin,_SUCCESS,._SUCCESS.crc,part-r-00000.gz,part-00001.csv,.part-00001.csv.crc}";
    dir.sh(&format!("{by_version_0_1}; mrjoin run a.txt b.txt -o out; cat out/part-*"))
        .prints(FOUNDING_REDUCE);
    dir.sh(&format!("{by_version_0_1}; touch out/mine; mrjoin run a.txt b.txt -o out"))
        .fails(8, "holds mine");
}

#[test]
fn what_a_killed_run_staged_is_private_and_is_removed_by_the_next() {
    let dir = Dir::new();
    let staged = "find . -maxdepth 1 -name '.mrjoin-*' -printf '%m\\n'";
    let start = format!(
        "mrjoin run - b.txt -o out/ < <(seq 100000; sleep 5) & until [[ -n $({staged}) ]]; do sleep 0.01; done"
    );
    let script = format!(
        "{start}; mrjoin run a.txt b.txt -o other; {staged}; kill -KILL $!; wait $! || true; {staged}"
    );
    dir.sh(&script).prints("700\n700\n");
    dir.sh(&format!("mrjoin run a.txt b.txt -o other; {staged}")).prints("");
    let foreign = ".mrjoin-1-2-3-4-5-6";
    dir.sh(&format!("mkdir {foreign}; mrjoin run a.txt b.txt -o other; ls -d {foreign}")).ok();
}

#[test]
#[ignore = "needs setfacl"]
fn the_new_output_has_the_old_ones_acl() {
    let dir = Dir::new();
    for (output, files) in [("file", "file"), ("out/", "out out/part-00000")] {
        let run = format!("mrjoin run a.txt b.txt -o {output}");
        let restrict =
            format!("chmod o= {files}; setfacl -m g::---,u:$(id -u):r-x {files}; getfacl {files} >before");
        dir.sh(&format!("{run}; {restrict}; {run}; getfacl {files} | diff before -")).ok();
    }
}

#[test]
fn a_suffix_never_promises_another_format() {
    for name in ["x.json", "x.JSONL.gz", "x.xml"] {
        Dir::new().sh(&format!("mrjoin run a.txt b.txt -o {name}")).fails(2, "delimited text");
    }
}

#[test]
fn rows_that_replace_nothing_are_not_called_written() {
    for join in ["a.txt b.txt", "-e \"select * from 'a.txt' a join 'b.txt' b using (_c0)\""] {
        let ran =
            Dir::new().sh(&format!("mrjoin run {join} -o out --min-rows 9")).fails(9, "output: 3 discarded");
        assert!(!ran.stderr.contains("written"), "{ran:?}");
    }
}

#[test]
fn unmatched_keys_are_shown_by_frequency() {
    let dir = Dir::new();
    dir.sh("(seq 500; seq 40 | sed 's/.*/often/'; seq 9 | sed 's/.*/seldom/') >few; (seq 90000; cat few few) >many").ok();
    for join in [
        "few b.txt --how left",
        "-e \"select * from 'few' f(k) left join 'b.txt' b(k, v) on f.k = b.k order by v\"",
    ] {
        dir.sh(&format!("mrjoin run {join} -o out")).ok().says(r#"(such as "often" ×40, "seldom" ×9, "#);
    }
    dir.sh("seq 20000 | sed 's/.*/often/' >>many; mrjoin run many b.txt -o out 2>&1 | grep -c 'such as \"often\" ×[0-9]*+,'")
        .prints("1\n");
}

#[test]
fn a_terminal_gets_a_table() {
    let dir = Dir::new();
    dir.write("l.csv", "id,name\n1,\"Lee, Bo\"\n10,\x1b\n").write("r.csv", "id\n1\n10\n");
    let shown = |flags: &str| dir.sh(&format!("script -qec 'mrjoin run -q {flags}' /dev/null | tr -d '\\r'"));
    shown("l.csv r.csv --on id").prints("id  name\n--  -------\n 1  Lee, Bo\n10  \\u{1b}\n");
    shown("a.txt b.txt --output-delimiter tab").prints(FOUNDING_REDUCE);
    dir.sh("seq 100000 >n").ok();
    assert!(shown("n n").ok().stdout.ends_with(&latin("and 99960 more rows; -o or a pipe takes them all\n")));
}
