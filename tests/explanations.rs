//! Each cause of a poor match is named, and a healthy join gets no hint.

use crate::hadoop;
use crate::util::Dir;

fn rows(row: impl Fn(usize) -> String) -> Vec<u8> {
    (1..=50).flat_map(|n| format!("{}\n", row(n)).into_bytes()).collect()
}

fn explains(dir: Dir, join: &str) {
    let numbers = rows(|n| format!("{n}\tx"));
    let words = rows(|n| format!("k{n}\tx"));
    let all_but_one = |row: fn(usize) -> String| rows(|n| if n == 50 { "k50\ta".into() } else { row(n) });
    let causes = [
        (
            all_but_one(|n| format!("K{}\ta", n + 1)),
            words.clone(),
            "about 100% of the unmatched left keys would match with --ignore case\n",
        ),
        (all_but_one(|n| format!("k{n}\u{a0}\ta")), words.clone(), "would match with --ignore spaces\n"),
        (rows(|n| format!("k{n}\u{200b}\ta")), words.clone(), r#"unmatched (such as "k10\u{200b}""#),
        (all_but_one(|n| format!(" K{n}\ta")), words.clone(), "--ignore case,spaces\n"),
        (rows(|n| if n % 5 == 0 { "NA\ta".into() } else { format!("{n}\ta") }), numbers.clone(), "--null NA"),
        (
            rows(|n| format!("San Jose{n}")),
            rows(|n| format!("San Juan{n}")),
            "--left-delimiter spaces --right-delimiter spaces",
        ),
        (rows(|n| format!("order{n}\tk{n}")), words.clone(), "would match with --on 2=1"),
        (
            rows(|n| format!("{}\ta", n.min(41))),
            rows(|n| format!("{}\tx", n.clamp(1, 46).min(41))),
            r#"most of all "41" (10 left x 10 right rows)"#,
        ),
    ];
    for (left, right, hint) in causes {
        let ran =
            dir.write("l", left).write("r", right).sh(&format!("{join} ./l ./r -o ./out/")).ok().says(hint);
        assert!(ran.stderr.matches("hint:").count() <= 1, "{ran:#?}");
    }
    dir.write("l", rows(|n| format!("{}\t{n}", n * 2))).write("r", numbers);
    for healthy in ["./a.txt ./b.txt", "./orders.txt ./pdts.txt --on 2=1", "./l ./r --how left"] {
        let ran = dir.sh(&format!("{join} {healthy} -o ./out/")).ok();
        assert!(!ran.stderr.contains("hint"), "{ran:#?}");
    }
}

#[test]
fn through_run() {
    explains(Dir::new(), "mrjoin run");
}

#[test]
#[ignore = "needs Hadoop"]
fn through_submit() {
    explains(hadoop::dir(), "mrjoin submit --local");
}

#[test]
fn large_tables_and_streams_are_judged_by_samples() {
    let dir = Dir::new();
    dir.sh("seq 1000000 >r; awk 'BEGIN { srand(1) } { print rand(), $1 }' r | sort | cut -d' ' -f2 | sed '1~2s/^/00/' >l").ok();
    for tables in ["l r", "- r <l"] {
        let ran = dir
            .sh(&format!("mrjoin run {tables} >/dev/null"))
            .ok()
            .says("of the unmatched left keys would match with --ignore zeros");
        let percent: u32 =
            ran.stderr.split_once("about ").unwrap().1.split_once('%').unwrap().0.parse().unwrap();
        assert!(percent >= 90, "{ran:#?}");
    }
}
