//! What the join's flags mean.

use crate::util::{Dir, FOUNDING_REDUCE, Ran};

/// Runs a join as `run` and as a pipe, which must agree.
fn join(left: &str, right: &str, flags: &str) -> Ran {
    let dir = Dir::new();
    dir.write("l", left).write("r", right);
    let ran = dir.sh(&format!("mrjoin run l r {flags}"));
    let piped = dir.sh(&format!("reduce-join-mapper l r {flags} >tagged; sort tagged | reduce-join-reducer"));
    assert_eq!(piped.code, ran.code, "{piped:#?} {ran:#?}");
    assert!(
        ran.code != Some(0) || crate::util::sorted(&piped.stdout) == crate::util::sorted(&ran.stdout),
        "{piped:#?} {ran:#?}"
    );
    ran
}

const PEOPLE: &str = "id\tname\n1\ta\n2\tb\n";
const PETS: &str = "ID\tname\tlegs\n1\tx\t4\n3\tz\t2\n";

#[test]
fn select() {
    let full = |columns: &str| join(PEOPLE, PETS, &format!("--on id --how full --fill - --select {columns}"));
    full("id,legs").prints("id\tlegs\n1\t4\n2\t-\n3\t2\n");
    full("key,left.id,right.1").prints("id\tid\tID\n1\t1\t1\n2\t2\t-\n3\t-\t3\n");
    full("right.3-2,left.name").prints("legs\tname_right\tname\n4\tx\ta\n-\t-\tb\n2\tz\t-\n");
    full("name").fails(2, r#"both tables have a column "name""#);
    full("tail").fails(2, r#"no column "tail""#);
    full("right.4").fails(2, "has no column 4");
    full("2").fails(2, "left.2 or right.2");
    join(PEOPLE, PETS, "--on id --how semi --select name").prints("name\na\n");
    join(PEOPLE, PETS, "--how anti --select right.2").fails(2, "left rows only");
    join("1\ta\n", "1\tx\n", "--select key,right.2").prints("1\tx\n");
}

#[test]
fn a_bare_name_never_costs_the_other_table_its_first_row() {
    join("1\ta\n", PETS, "--select legs").fails(2, "right.NAME");
    join("1\ta\n", PETS, "--on 1=id --select left.2,legs").prints("a\t4\n");
}

#[test]
fn awkward_names_go_in_quotes() {
    join("2024\ta,b=\"c\"\n1\tk\n", "k\t1\tx\n", r#"--on '"a,b=""c""","2024"=1-2'"#).prints("1\tk\tx\n");
    join("a\ta\n1\t2\n", "1\tx\n", "--on a=1").fails(2, "columns 1 and 2 are both called");
    for (on, cause) in [
        ("0", "from 1"),
        ("1,2=1", "2 columns"),
        ("1=1,2=2", "one `=`"),
        ("1,", "missing"),
        ("1-999999", "limit"),
    ] {
        join(PEOPLE, PETS, &format!("--on {on}")).fails(2, cause);
    }
}

#[test]
fn ignore() {
    let semi = |left: &str, right: &str, what: &str| {
        join(left, right, &format!("--how semi --delimiter tab --ignore {what}"))
    };
    semi("ÉCOLE\nΟΔΟΣ\nx\n", "école\nοδος\n", "case").prints("ÉCOLE\nΟΔΟΣ\n");
    semi(" a\u{a0}\n \\N\n \nb c\n", "a\n \\N\n \nbc\n", "spaces").prints(" a\u{a0}\n");
    semi("007\n7.0\n70\n-0\n.50\n-7\n0x7\n", "7\n0\n0.5\n", "zeros").prints("007\n7.0\n-0\n.50\n");
    semi("00\n1\n", "00\n1\n", "zeros --null 0").prints("1\n");
    let dir = Dir::new();
    dir.write("l", b"\x81A\n").write("r", b"\x81a\n").sh("mrjoin run l r --ignore case").prints("");
}

#[test]
fn unique() {
    join("1\ta\n2\tb\n2\tc\n", "1\tx\n", "--unique left").fails(9, r#"the left table repeats the key "2""#);
    join("1\ta\n2\tb\n2\tc\n", "1\tx\n", "--unique left --memory 1").fails(9, "repeats the key");
    join("1\ta\n\tb\n\tc\n", "1\tx\n1\ty\n", "--unique left --how left")
        .gives("1\ta\tx\n1\ta\ty\n\tb\t\n\tc\t\n");
}

#[test]
fn bad_rows() {
    let (left, right) = ("1\ta\tb\n2\n3\ta\tb\tc\n", "1\n2\n3\n");
    join(left, right, "--left-columns 3 --right-columns 1 --bad-rows skip")
        .prints("1\ta\tb\n")
        .says("2 skipped-bad");
    join(left, right, "--left-columns 3 --right-columns 1 --bad-rows pad")
        .fails(4, "l: line 3: 4 columns where the table has 3");
    join(left, right, "--left-columns 4 --right-columns 1 --bad-rows pad")
        .prints("1\ta\tb\t\n2\t\t\t\n3\ta\tb\tc\n");
    Dir::new()
        .write("l", "9\n1\ta\n2\tb\n")
        .sh("mrjoin run l a.txt --bad-rows skip")
        .prints("1\ta\thuangbo\n2\tb\txuzheng\n");
}

#[test]
fn an_empty_table_needs_a_width_only_to_be_filled_in() {
    join("1\ta\n", "", "").prints("");
    join("1\ta\n", "", "--how anti").prints("1\ta\n");
    join("1\ta\n", "", "--how left").fails(2, "--right-columns");
    join("1\ta\n", "", "--how left --select left.2,right.2-3 --fill -").prints("a\t-\t-\n");
    join("", "1\tx\n", "--how right --left-columns 2 --fill -").prints("1\t-\tx\n");
}

#[test]
fn the_fill_must_fit_the_output() {
    join("1\ta\n", "2\tx\n", "--how left --fill $'a\\tb'").fails(4, "--fill");
    join("1\ta\n", "2\tx\n", "--how left --fill a,b --output-delimiter comma").prints("1,a,\"a,b\"\n");
}

#[test]
fn a_self_join_has_one_header() {
    let dir = Dir::new();
    dir.write("t", "id\tboss\n1\t2\n2\t3\n");
    for route in ["mrjoin run t t", "map-join-mapper --right t t"] {
        dir.sh(&format!("{route} --on boss=1")).prints("id\tboss\tboss_right\n1\t2\t3\n");
    }
}

#[test]
fn inputs_are_sorted_into_tables() {
    let dir = Dir::new();
    dir.sh("mkdir -p in/deep none; cp a.txt in/deep; cp b.txt in; ln -s a.txt link").ok();
    for inputs in [
        "in --right b.txt",
        "in --left deep",
        "--left in/deep --right b.txt",
        "a.txt --right b.txt",
        "'in/*/a.*' '{b,c}.txt'",
        "- b.txt <a.txt",
        "a.txt <(cat b.txt)",
    ] {
        dir.sh(&format!("mrjoin run {inputs}")).prints(FOUNDING_REDUCE);
    }
    dir.sh("mrjoin run a.txt none").prints("");
    dir.sh("mrjoin run in in/b.txt").fails(2, "in both tables");
    dir.sh("mrjoin run in --right c.txt").fails(3, "--right: c.txt: no such file");
    dir.sh("mrjoin run a.txt 'c*'").fails(3, "nothing matches");
    dir.sh("mrjoin run a.txt link --right b.txt").fails(2, "read twice");
    dir.sh("mrjoin run a.txt").fails(2, "two tables");
    dir.sh("mrjoin run - - <a.txt").fails(2, "only one of the tables");
    dir.sh("mrjoin run s3a://bucket/a b.txt").fails(2, "s3a://");
}

#[test]
fn completions_and_man_pages_come_from_the_flags() {
    Dir::new().sh(r"mrjoin completions bash >c; grep -q -e --min-matched c; mrjoin man m; grep -q 'bad\\-rows' m/mrjoin-run.1").ok();
}

#[test]
fn select_renames_and_takes_open_ranges() {
    let dir = Dir::new();
    dir.write("f.csv", "id,carrier,known as,delay\n1,UA,x,5\n2,ZZ,y,6\n")
        .write("a.csv", "carrier,name\nUA,United\n");
    let select = |items: &str| format!("--on carrier --how left --select '{items}'");
    for (items, expected) in [
        ("left.*,name as airline", "id,carrier,known as,delay,airline\n1,UA,x,5,United\n2,ZZ,y,6,\n"),
        ("right.*, left.3-", "carrier,name,known as,delay\nUA,United,x,5\n,,y,6\n"),
        ("key AS \"7\",left.\"known as\" as name,right.2", "7,name,name_right\nUA,x,United\nZZ,y,\n"),
    ] {
        let flags = select(items);
        dir.sh(&format!("mrjoin run f.csv a.csv {flags}")).prints(expected);
        dir.sh(&format!("map-join-mapper f.csv --right a.csv {flags}")).prints(expected);
        dir.sh(&format!("reduce-join-mapper f.csv a.csv {flags} | sort | reduce-join-reducer"))
            .prints(expected);
    }
    dir.sh("mrjoin run a.txt b.txt --select 'key as id,right.2 as movie'")
        .prints("id\tmovie\n1\t1\n1\t2\n1\t3\n");
    dir.sh("mrjoin run a.txt b.txt --select 'key as id,right.2'").fails(2, "names only some");
    dir.sh("mrjoin run f.csv a.csv --on carrier --select 'id,name as id'").fails(2, "two columns the name");
    dir.write("s.csv", "carrier,sold,sold as seen\nUA,5,yes\n");
    dir.sh("mrjoin run s.csv a.csv --on carrier --select 'sold as seen'").fails(2, "in double quotes");
    for (items, words) in
        [("left.5-", "no column 5"), ("left.* as x", "several columns"), ("*", "left.* or right.*")]
    {
        dir.sh(&format!("mrjoin run f.csv a.csv {}", select(items))).fails(2, words);
    }
}

#[test]
fn clauses_as_flags_point_to_sql() {
    for flags in ["--where 'a > 1'", "--limit 10", "--limit", "--order-by=name"] {
        Dir::new().sh(&format!("mrjoin run a.txt b.txt {flags}")).fails(2, "in SQL: mrjoin run -e");
    }
}

#[test]
fn a_file_of_neither_table_is_shown_with_both_names() {
    let dir = Dir::new();
    dir.write("t/dt=1/p", "1\n").write("t/dt=2/p", "1\n");
    dir.sh("mrjoin run t --left dt=1 --right b.txt")
        .fails(2, "t/dt=2/p is in neither --left dt=1 nor --right b.txt");
}

#[test]
fn the_flag_that_is_suggested_for_a_header_works() {
    let dir = Dir::new();
    dir.write("numbers", "code\tprice\n1\t5\n2\t6\n3\t7\n").write("words", "id\tfilm\n1\tUp\n");
    dir.write("named", "id\tname\n1\tAnn\n");
    for (inputs, names, flag, row) in [
        ("a.txt numbers", "id,cost", "--right-skip 1", "1\thuangbo\t5\n"),
        ("a.txt numbers", "code,price", "--right-header", "1\thuangbo\t5\n"),
        ("named words --left-header", "key,title", "--right-skip 1", "1\tAnn\tUp\n"),
    ] {
        let command = format!("mrjoin run {inputs} --right-columns {names} --no-output-header");
        dir.sh(&command).fails(4, &format!("use {flag},"));
        dir.sh(&format!("{command} {flag} | sed -n 1p")).prints(row);
    }
}
