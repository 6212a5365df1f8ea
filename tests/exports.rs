//! A file that would be misread is read rightly, or stops the join with the flag that settles it.

use crate::util::{Dir, Ran};

fn join(left: impl AsRef<[u8]>, right: impl AsRef<[u8]>, flags: &str) -> Ran {
    Dir::new().write("l", left).write("r", right).sh(&format!("mrjoin run -q l r {flags}"))
}

const RIGHT: &str = "1\tx\n2\ty\n3\tz\n";

#[test]
fn each_stop_has_a_flag_that_settles_it_and_as_is_passes_it() {
    for (left, right, flags, code, words, mend, rows) in [
        ("id\tv\n1\ta\n2\tb\n", RIGHT, "", 4, "--left-no-header", "--left-header", "1\ta\tx\n2\tb\ty\n"),
        ("id\tv\n1\ta\n2\tb\n", RIGHT, "--how anti", 4, "--left-header", "--left-no-header", "id\tv\n"),
        (
            "day\tv\n2026-01-01\ta\n2026-01-02\tb\n2026-01-03\tb\n2026-01-04\tb\n",
            "2026-01-01\n",
            "",
            4,
            "header",
            "--left-header --no-output-header",
            "2026-01-01\ta\n",
        ),
        ("id\tv\n1\ta\n", RIGHT, "--header", 4, "looks like data", "--right-no-header", "1\ta\tx\n"),
        (
            "town\tv\nLund\ta\n",
            "Lund\tOak\nOslo\tElm\n",
            "--header",
            4,
            "a key of the other",
            "--right-no-header",
            "Lund\ta\tOak\n",
        ),
        (
            "name\tv\nAnn\ta\n",
            "name\tw\nAnn\tx\n",
            "",
            4,
            "like a header",
            "--header",
            "name\tv\tw\nAnn\ta\tx\n",
        ),
        ("\"1\"\ta\n2\tb\n", RIGHT, "", 4, "--left-no-quotes", "--left-quotes", "1\ta\tx\n2\tb\ty\n"),
        ("\"1\"\ta\n2\tb\n", RIGHT, "", 4, "--left-quotes", "--left-no-quotes", "2\tb\ty\n"),
        (
            "a\\\\b\t1\nc\t2\n",
            "a\\b\tx\nc\ty\n",
            "",
            4,
            "--left-escapes",
            "--left-escapes",
            "a\\\\b\t1\tx\nc\t2\ty\n",
        ),
        ("001\ta\n", RIGHT, "", 4, "--min-matched 0", "--ignore zeros", "001\ta\tx\n"),
        ("001\ta\n", RIGHT, "", 4, "--ignore zeros", "--min-matched 0", ""),
        ("1\ta\nNULL\tb\n", "1\tx\nNULL\ty\n", "", 4, "--null NULL", "--null NULL", "1\ta\tx\n"),
        (
            "1\tnull\n1\ta\n",
            "1\tnull\n1\ta\n",
            "--on 1,2 --memory 1",
            4,
            "--null null",
            "--null null",
            "1\ta\n",
        ),
        ("1::a\n2::b\n", "1::x\n", "", 4, "--left-delimiter '::'", "--delimiter ::", "1::a::x\n"),
        ("1~a\n2~b\n", "1~x\n", "", 4, "'~'", "--delimiter '~'", "1~a~x\n"),
        ("1|~|a\n2|~|b\n", "1|~|x\n", "", 2, "'|~|'", "--delimiter '|~|'", "1|~|a|~|x\n"),
        ("1||a\n2||b\n", "1||x\n", "--on 1 --select left.1-2", 2, "'||'", "--delimiter '||'", "1||a\n"),
        ("1 a\n2 b\n", "1 x\n", "", 4, "delimiter spaces", "--delimiter spaces", "1\ta\tx\n"),
        ("Lee, Bo\nNg, Al\n", "Lee, Jo\n", "--how semi", 2, "delimiter", "--delimiter tab", ""),
        ("id\tv\n==\t==\n1\ta\n", RIGHT, "--on id=1", 4, "line 2", "--bad-rows skip", "1\ta\tx\n"),
        ("1\n2\n2 rows selected.\n", RIGHT, "", 4, "footer", "--bad-rows skip", "1\tx\n2\ty\n"),
        ("1\ta\n(1 row)\n", RIGHT, "--bad-rows pad", 4, "footer", "--as-is", "1\ta\tx\n"),
        ("1\t5\n2\t6\nTotal\t11\n", RIGHT, "", 4, "totals", "--as-is", "1\t5\tx\n2\t6\ty\n"),
        (
            "id\tqty\n1\t5\nid\tamount\n2\t6\n",
            RIGHT,
            "--on id=1",
            4,
            "another header",
            "--as-is",
            "1\t5\tx\n2\t6\ty\n",
        ),
        ("=\"1\"\ta\n", RIGHT, "", 4, "formula", "--as-is", ""),
        ("Malmo\u{308}\ta\n", "Malmö\tx\n", "", 4, "accents", "--as-is", ""),
        ("MalmÃ¶\ta\n", "Malmö\tx\n", "", 4, "twice", "--as-is", ""),
    ] {
        join(left, right, flags).fails(code, words);
        join(left, right, &format!("{flags} {mend}")).gives(rows);
        if !flags.contains("left.1-2") {
            join(left, right, &format!("{flags} --as-is")).ok();
        }
    }
}

#[test]
fn what_only_looks_odd_is_joined() {
    join("id\tname\nid\tIndonesian\nsv\tSwedish\n", "id\t1\n", "--on id=1 --right-no-header")
        .prints("id\tIndonesian\t1\n");
    join("-1\t-2\n-\t-\n", "-1\n-\n", "").prints("-1\t-2\n-\t-\n");
    join("12:30\n13:00\n", "12:45\n13:15\n", "").prints("");
    join("ann@a.org\n", "ann@b.org\n", "").prints("");
    join("Shell\t5\nTotal\t6\n", "Total\tFR\n", "").prints("Total\t6\tFR\n");
    join("'a'\t1\na\t2\n", "a\tx\n", "").prints("a\t2\tx\n");
    join("Null\ta\n", "Null\tx\n", "").prints("Null\ta\tx\n");
    join("shop\t1\t2\t3\nLund\t7\t8\t9\n", "shop\nLund\n", "--header")
        .prints("shop\t1\t2\t3\nLund\t7\t8\t9\n");
}

#[test]
fn strays_are_found_far_beyond_any_sample_and_on_every_route() {
    let dir = Dir::new();
    dir.sh(r"(echo id,qty; seq 1000000 | sed 's/$/,5/') >rows.csv; printf 'id,w\n7,x\n' >r.csv").ok();
    for route in ["mrjoin run -q l.csv r.csv", "map-join-mapper l.csv --right r.csv"] {
        let with = |middle: &str| {
            dir.sh(&format!("(cat rows.csv; printf -- '{middle}'; tail -n 500000 rows.csv) >l.csv; {route} --on id --how anti | wc -l"))
        };
        with(r#"\xEF\xBB\xBF"id","qty"\n"#)
            .prints("1500000\n")
            .says("dropped 1 repeated header")
            .says("1 byte-order mark");
        with(r"qty,id\n").fails(4, "line 1000002");
        with(r"--,---\n").fails(4, "a ruler");
    }
    dir.write("n", "null\ta\n")
        .sh("cp n m; reduce-join-mapper n m | sort | reduce-join-reducer")
        .fails(4, "--null null");
}

#[test]
fn escapes_are_read_and_written() {
    let csv = "--left-escapes --output-delimiter comma --how anti";
    join("7\tone\\\ntwo\\tthree\\\\\t\\N\t\\\\N\t\n", RIGHT, csv)
        .prints("7,\"one\ntwo\tthree\\\",,\\N,\"\"\n");
    join("7\ta\\\tb\\\nc\t\\N\t\\\\N\n", RIGHT, "--left-escapes --how anti")
        .prints("7\ta\\\tb\\nc\t\\N\t\\\\N\n");
    let spark = "7,\"a \\\"b\\\", c\\\\\",C:\\new\n";
    join(spark, RIGHT, "--left-delimiter comma --left-escapes --how anti").prints(spark);
    join(spark, RIGHT, "--left-delimiter comma --left-escapes --how anti --output-delimiter tab")
        .prints("7\ta \"b\", c\\\tC:\\new\n");
    join(
        "7,a\\,b\n",
        RIGHT,
        "--left-delimiter comma --left-no-quotes --left-escapes --how anti --select left.2",
    )
    .prints("a\\,b\n");
    join("1\ta\\", RIGHT, "--escapes").fails(4, "ends with a backslash");
    join("1\ta\tp\n2\tone\\\ntwo\tq\n3\tc\tr\n", RIGHT, "--bad-rows skip").fails(4, "--escapes");
    Dir::new()
        .write("l", "1\ta\\\nb\n")
        .sh("map-join-mapper l --right b.txt --escapes")
        .fails(4, "Hadoop cuts");
}

#[test]
fn a_long_delimiter_never_shifts_a_column() {
    join("1\ta:\n", RIGHT, "--output-delimiter ::").fails(4, "the output's delimiter");
    join("1\t:a:b\n", RIGHT, "--output-delimiter ::").prints("1:::a:b::x\n");
    join("1, \"a, b\"\n", RIGHT, "--left-delimiter ', ' --left-quotes").prints("1, \"a, b\", x\n");
    join("1", "1", "--delimiter coma").fails(2, "expected tab, comma");
}

#[test]
fn nulls_survive_between_csv_and_hive_text() {
    join("1\x01\x01\\N\n", "1\x01x\n", "--delimiter ctrl-a --output-delimiter comma").prints("1,\"\",,x\n");
    let dir = Dir::new();
    dir.write("l", "1\x01a\n").write("r.csv", "1,,\"\"\n");
    dir.sh("reduce-join-mapper l r.csv --left-delimiter ctrl-a | sort | reduce-join-reducer")
        .prints("1\x01a\x01\\N\x01\n");
}

#[test]
fn malformed_utf_16_is_an_error_anywhere() {
    let good: Vec<u8> =
        format!("\u{feff}{}", "1\tb\n".repeat(100_000)).encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bad in [&b"\xD8\x3D\0\n"[..], b"\0"] {
        join([&good, bad].concat(), RIGHT, "--select left.1")
            .fails(4, "UTF-16 is malformed or cut short at byte 800002");
    }
}

#[test]
fn a_sep_line_gives_the_delimiter() {
    join("sep=;\r\n1;2,5\r\n", RIGHT, "").prints("1;2,5;x\n").says("--left-delimiter semicolon");
    join("sep=;\n1;a\n", RIGHT, "--left-skip 1 --left-delimiter ';'").prints("1;a;x\n");
    join("sep=;\n1;a\n", RIGHT, "--left-delimiter comma").fails(4, "line 1 says");
}

#[test]
fn null_markers_follow_ignore() {
    join("0.00\ta\n1\tb\n", "00\tx\n1\ty\n", "--ignore zeros --null 0.0").prints("1\tb\ty\n");
}

#[test]
fn one_column_of_csv_without_a_suffix_is_not_read_with_its_quotes() {
    let dir = Dir::new();
    dir.sh(r#"mkdir names; (echo name; seq 5000 | sed s/^/n/; echo '"Lee, Bo"') >names/part-00000"#).ok();
    let count = r#"mrjoin run -e "select count(*) as n from 'names' where name = 'Lee, Bo'""#;
    dir.sh(count).fails(4, "line 5002: \"\\\"Lee, Bo\\\"\" looks like CSV of one column");
    dir.sh(&format!("{count} --delimiter comma")).prints("n\n1\n");
    dir.sh(&format!("{count} --no-quotes")).prints("n\n0\n");
}
