//! An input is read whole and as it was, or not at all.

use crate::util::{Dir, FOUNDING_REDUCE};

#[test]
fn an_input_that_changes_fails_the_join() {
    let dir = Dir::new();
    for change in ["truncate -s 1000003 l", "echo 1 | dd of=l conv=notrunc status=none", "echo 7 >>l"] {
        for join in [
            "mrjoin run l n",
            "mrjoin run - n <l",
            "map-join-mapper l --right n",
            "map-join-mapper --right n <l",
        ] {
            // The join waits for its output to be read, far from its input's end.
            let script = format!(
                "seq 1500000 >l; echo 0 >n; {join} --how anti | (head -c 1 >/dev/null; {change}; cat >/dev/null)"
            );
            dir.sh(&script).fails(3, "the file changed while it was read");
        }
    }
    dir.sh("mkdir t; cp a.txt t/1; cp a.txt t/2; mkfifo slow; (seq 1000000; : >t/2) >slow & mrjoin run t slow --unique right")
        .fails(3, "t/2: the file changed");
}

#[test]
fn closed_streams_are_no_empty_ones() {
    let dir = Dir::new();
    dir.sh("echo old >out; mrjoin run - b.txt -o out <&-").fails(3, "standard input: it is closed");
    dir.sh("mrjoin run /dev/stdin b.txt -o out <&-").fails(3, "/dev/stdin");
    dir.sh("cat out").prints("old\n");
    for program in [
        "mrjoin run a.txt b.txt",
        "map-join-mapper a.txt --right b.txt",
        "reduce-join-mapper a.txt b.txt",
        "reduce-join-reducer",
    ] {
        dir.sh(&format!("{program} >&-")).fails(8, "standard output: it is closed");
    }
    for program in ["map-join-mapper --right b.txt", "reduce-join-mapper --side left", "reduce-join-reducer"]
    {
        dir.sh(&format!("{program} <&-")).fails(3, "standard input: it is closed");
    }
}

#[test]
fn an_empty_pipe_does_not_stand_for_the_left_file() {
    let dir = Dir::new();
    dir.sh(": | map-join-mapper --left a.txt --right b.txt").fails(2, "standard input is empty");
    dir.sh(": | map-join-mapper --left a.txt --right b.txt -").prints("");
    dir.sh("cat a.txt | map-join-mapper --left a.txt --right b.txt").prints(FOUNDING_REDUCE);
}

#[test]
fn tables_with_a_log_are_refused_from_above_and_from_inside() {
    for (sign, data, kind) in [
        ("t/dt=1/base_0000002/000000_0", "t/dt=1/base_0000002", "transactional"),
        ("t/delete_delta_0000003_0000003_0000/b", "t/*", "transactional"),
        ("t/_delta_log/0.json", "t/dt=1", "Delta"),
        ("t/.hoodie/hoodie.properties", "t/dt=1/f", "Hudi"),
        ("t/metadata/v1.metadata.json", "t/data/dt=1", "Iceberg"),
    ] {
        let dir = Dir::new();
        dir.write(sign, "1\ta\n").write("t/dt=1/f", "1\ta\n").write("t/data/dt=1/f", "1\ta\n");
        for table in ["t", data] {
            dir.sh(&format!("mrjoin run '{table}' b.txt")).fails(4, kind);
            dir.sh(&format!("map-join-mapper a.txt --right '{table}'")).fails(4, kind);
        }
    }
    Dir::new()
        .write("t/delta_20260101/f", "1\thuangbo\n")
        .write("t/metadata/f", "")
        .sh("mrjoin run t b.txt")
        .prints(FOUNDING_REDUCE);
}

#[test]
fn a_pipe_in_a_folder_is_named() {
    let dir = Dir::new();
    dir.sh("mkdir t; cp a.txt t; mkfifo t/pipe; timeout 10 mrjoin run t b.txt").fails(3, "t/pipe is a pipe");
    dir.sh("timeout 10 mrjoin run 't/*' b.txt").fails(3, "which is a pipe");
}

#[test]
fn control_characters_in_names_are_escaped() {
    let ran = Dir::new()
        .write("t/a\x1b[2J\nb", "1\ta\n2\n")
        .sh("mrjoin run t b.txt")
        .fails(4, r"t/a\u{1b}[2J\nb: line 2");
    assert_eq!(ran.stderr.matches(char::is_control).count(), 1);
}

#[test]
fn a_partition_above_the_table_is_a_column_only_if_it_is_named() {
    let dir = Dir::new();
    dir.write("t/dt=1/h=5/f", "1\ta\n")
        .write("own/dt=1/f", "dt\tv\n3\ta\n")
        .write("days", "1\tMon\n3\tWed\n");
    for route in ["mrjoin run t/dt=1 days", "map-join-mapper t/dt=1 --right days"] {
        dir.sh(route).prints("1\ta\t5\tMon\n");
        dir.sh(&format!("{route} --on dt=1")).prints("1\ta\t5\tMon\n");
        dir.sh(&format!("{route} --select left.dt,left.h,right.2")).prints("1\t5\tMon\n");
    }
    dir.sh("mrjoin run own/dt=1 days --on dt=1").prints("3\ta\tWed\n");
}

#[test]
fn every_thread_gets_a_failed_inputs_first_error() {
    use mrjoin_core::input::Source;
    use mrjoin_core::plan::{RowRules, TableDef, TableId};
    let dir = Dir::new();
    let good =
        format!("\u{feff}{}", "1\n".repeat(100_000)).encode_utf16().flat_map(u16::to_be_bytes).collect();
    dir.write("t", [good, b"\xD8\x3D\0\n".to_vec()].concat());
    let file =
        mrjoin_core::files::list_table(&mrjoin_core::files::local(dir.path("t").to_str().unwrap())).unwrap();
    let rules = RowRules {
        keeps_quoted_blanks: false,
        bad_rows: mrjoin_core::spec::BadRows::Fail,
        as_is: false,
        is_declared: false,
        knows_quotes: false,
    };
    let def = TableDef::new(TableId::Named("t".into()), Default::default(), rules);
    let mut source = Source::open(file[0].part(mrjoin_core::rows::LineBreaks::Quoted), &def).unwrap();
    let outcomes = (0..20).map(|_| source.next_chunk(&mut Default::default()).map_err(|error| error.message));
    let after: Vec<_> = outcomes.skip_while(|outcome| outcome == &Ok(true)).collect();
    assert!(after[0].is_err() && after.iter().all(|outcome| *outcome == after[0]), "{after:?}");
}
