//! Tables as people save them give the clean table's result, or a message that names the cause.

use crate::util::{Dir, FOUNDING_REDUCE, Ran};

const CLEAN: &str = "id,name\n1,é\n2,\"b,c\"\n";

/// Joins `saved` as the left table and as the right.
fn as_either_table(name: &str, saved: impl AsRef<[u8]>, flags: &str, check: impl Fn(Ran) -> Ran) {
    let dir = Dir::new();
    dir.write(name, saved).write("other.csv", "id,n\n1,x\n2,y\n");
    for tables in
        [format!("{name} other.csv --select left.1-2"), format!("other.csv {name} --select right.1-2")]
    {
        check(dir.sh(&format!("mrjoin run {tables} --output-delimiter comma {flags}")));
    }
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn saved_again_gives_the_same_rows() {
    for saved in [
        CLEAN.replace('\n', "\r\n").into_bytes(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', "\n\n,\n").into(),
        CLEAN.trim_end().into(),
        CLEAN.replace("\n2", "\n  \n2").into(),
        format!("\u{feff}{CLEAN}").into(),
        format!("\n,\n{CLEAN}").into(),
        "\"id\",\"name\"\n\"1\",\"é\"\n\"2\",\"b,c\"\n".into(),
        "\"id\";\"name\"\n\"1\";\"é\"\n\"2\";\"b,c\"\n".into(),
        "id;name\n1;é\n2;b,c\n".into(),
        "id\tname\n1\té\n2\tb,c\n".into(),
        "id|name\n1|é\n2|b,c\n".into(),
        utf16(&format!("\u{feff}{CLEAN}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{CLEAN}"), u16::to_be_bytes),
    ] {
        as_either_table("t.csv", saved, "--on id", |ran| ran.prints(CLEAN));
    }
}

#[test]
fn a_title_is_named_with_the_lines_to_skip() {
    for title in ["Staff list\n\n", "Staff list,\n,\n", "Staff\nMay 2026\n"] {
        for flags in ["--on id", "--header", "--on 1 --left-header"] {
            as_either_table("t.csv", format!("{title}{CLEAN}"), flags, |ran| {
                ran.fails(4, "line 1, \"Staff").says("-skip 2")
            });
        }
    }
}

#[test]
fn a_title_is_not_taken_for_a_row_split_at_spaces() {
    let dir = Dir::new();
    dir.write("t", "Sales by city\nNew York\t1\nSan Jose\t2\n")
        .sh("mrjoin run t a.txt --on 2=1")
        .fails(4, "-skip 1");
}

#[test]
fn an_unclear_delimiter_is_never_guessed() {
    as_either_table("t.csv", "1;2,5\n2;3,5\n", "", |ran| ran.fails(2, "both comma and semicolon fit"));
    Dir::new()
        .write("t", "1,x\n2,y\n")
        .sh("mrjoin run a.txt t")
        .prints("1\thuangbo\tx\n2\txuzheng\ty\n")
        .says("--right-delimiter comma");
    Dir::new()
        .write("t", "1,x;z\n2,y;z\n")
        .sh("mrjoin run t a.txt --on 2=1")
        .fails(2, "fits comma, semicolon");
}

#[test]
fn broken_quoting_names_the_line() {
    as_either_table("t.csv", "id,name\n1,\"a\nb\"\n2,\"c\n", "--on id", |ran| {
        ran.fails(4, "t.csv: line 4: a quote is never closed")
    });
    as_either_table("t.csv", "id,name\r\n1,a\r\n2,\"5\" disk\r\n", "--on id", |ran| {
        ran.fails(4, "line 3: text follows the closing quote")
    });
}

#[test]
fn other_formats_are_refused_by_name() {
    let no_mark = utf16(CLEAN, u16::to_le_bytes);
    for (start, name) in [
        (&b"PAR1\x15\x04\x15\x10\0"[..], "Parquet"),
        (b"ORC\x11\0\0\n\x06", "ORC"),
        (b"SEQ\x06\x19org.apache", "SequenceFile"),
        (b"PK\x03\x04\x14\0a.csv", "zip"),
        (b"PK\x03\x04\x14\0[Content_Types].xml", "xlsx"),
        (b"\x1F\x8B\x08\0", "compressed"),
        (&no_mark, "UTF-16 without a byte-order mark"),
    ] {
        as_either_table("t", start, "", |ran| ran.fails(4, name));
        Dir::new().write("t", start).sh("map-join-mapper --right b.txt <t").fails(4, name);
    }
    Dir::new().write("t", "ORCL\t1\nSEQ\t2\nPAR1\t3\n").sh("mrjoin run t t --how semi | wc -l").prints("3\n");
}

#[test]
fn compressed_files_are_read_whole_or_refused() {
    let dir = Dir::new();
    for suffix in ["gz", "bz2", "deflate", "zst", "snappy"] {
        dir.sh(&format!("mrjoin run b.txt b.txt --how semi -o once.{suffix}; cat once.{suffix}{{,}} >twice.{suffix}; : >none.{suffix}")).ok();
        dir.sh(&format!("mrjoin run a.txt twice.{suffix}")).prints(&FOUNDING_REDUCE.repeat(2));
        dir.sh(&format!("map-join-mapper --right none.{suffix} a.txt")).prints("");
        dir.sh(&format!("head -c -5 once.{suffix} >cut.{suffix}; mrjoin run a.txt cut.{suffix}"))
            .fails(3, &format!("cut.{suffix}"));
    }
    dir.sh("gzip -dc once.gz | cmp - b.txt").ok();
}

#[test]
fn the_files_of_a_table_must_agree() {
    let dir = Dir::new();
    dir.write("t/0", "").write("t/1", "id\tv\n1\ta\n").write("t/2", "id\tv\n2\tb\n");
    dir.sh("mrjoin run t a.txt --on id=1").gives("1\ta\thuangbo\n2\tb\txuzheng\n");
    dir.write("t/3", "v\tid\nc\t3\n")
        .sh("mrjoin run t a.txt --on id=1")
        .fails(4, "all files need the same header");
    dir.sh("reduce-join-mapper --right a.txt t a.txt --on id=1").fails(4, "all files need the same header");
    dir.write("h/1", "id\tx\tX\n")
        .write("h/2", "id\tX\tx\n")
        .sh("mrjoin run h a.txt --on id=1")
        .fails(4, "same header");
    dir.write("u/1.csv", "1,a\n")
        .write("u/2.tsv", "2\tb\n")
        .sh("mrjoin run u a.txt")
        .fails(2, "different delimiters");
}

#[test]
fn partition_folders_are_columns() {
    let dir = Dir::new();
    dir.write("t/y=2026/city=S%C3%A3o%2FP/0", "1\ta\n")
        .write("t/y=2027/city=__HIVE_DEFAULT_PARTITION__/0", "2\tb\n")
        .write("years", "2026\tnow\n");
    for route in ["mrjoin run t years", "map-join-mapper t --right years"] {
        dir.sh(&format!("{route} --on y=1 --how left")).gives("1\ta\t2026\tSão/P\tnow\n2\tb\t2027\t\t\n");
    }
    dir.sh("map-join-mapper years --right t --on 1=y").prints("2026\tnow\t1\ta\tSão/P\n");
    dir.sh("mrjoin run t/y=2026 a.txt").prints("1\ta\tSão/P\thuangbo\n");
    dir.write("t/stray", "3\tc\n").sh("mrjoin run t a.txt").fails(4, "partition folders");
}

#[test]
#[ignore = "needs the nycflights13 files that scripts/test.sh fetches"]
fn nycflights13() {
    check_flights(&Dir::new(), "$PROJECT/target/nycflights13");
}

/// The counts are DuckDB's.
pub fn check_flights(dir: &Dir, folder: &str) {
    for (how, rows) in [("inner", 284_170), ("left", 336_776), ("full", 336_776), ("anti", 52_606)] {
        let join = format!(
            "mrjoin run {folder}/flights.csv {folder}/planes.csv --on tailnum --how {how} --no-output-header"
        );
        dir.sh(&format!("{join} | wc -l")).prints(&format!("{rows}\n"));
    }
}

#[test]
fn large_compressed_files_go_out_and_come_back() {
    let dir = Dir::new();
    dir.sh(&crate::util::numbered_tables(150_000)).ok();
    for (suffix, threads) in [("gz", 1), ("gz", 4), ("zst", 4)] {
        dir.sh(&format!(
            "mrjoin run l r --how left --threads {threads} -o out.{suffix}
             mrjoin run out.{suffix} l --how semi | sort | cmp - expected
             head -c -20 out.{suffix} >cut.{suffix}"
        ))
        .ok();
        dir.sh(&format!("mrjoin run cut.{suffix} l --how semi -o kept"))
            .fails(3, &format!("cut.{suffix}: line 1"));
    }
    // The trailer gives the length of the last member, so there is only one.
    dir.sh(
        "gzip -dc out.gz | sort | cmp - expected; [ $(tail -c 4 out.gz | od -An -tu4) = $(wc -c <expected) ]",
    )
    .ok();
}
