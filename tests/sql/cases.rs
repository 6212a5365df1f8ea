//! The tables of SQL cases.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::meaning::WAYS;
use crate::hadoop::{self, yarn_turn};
use crate::util::{Dir, sorted};

/// Its strings are bytes, as Latin-1.
#[derive(Deserialize)]
struct Case {
    name: String,
    files: BTreeMap<String, String>,
    sql: String,
    #[serde(default)]
    flags: Vec<String>,
    header: Option<String>,
    rows: Option<Vec<String>>,
    #[serde(default)]
    ordered: bool,
    /// With rows too, either outcome is right.
    error: Option<Vec<String>>,
}

pub fn bytes(latin: &str) -> Vec<u8> {
    latin.chars().map(|character| u8::try_from(character).unwrap()).collect()
}

fn cases() -> impl Iterator<Item = Case> {
    let lines =
        include_str!("../cases/sql.jsonl").lines().chain(include_str!("../cases/meaning.jsonl").lines());
    lines.map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn every_case_holds_here_and_as_stages() {
    // As it was bound, a plan reads the partitions that some cases have spoilt.
    cases().for_each(|case| [WAYS[0], WAYS[2]].iter().for_each(|way| case.check(&Dir::new(), way)));
}

fn as_jobs(cases: Vec<Case>) {
    let _turn = yarn_turn();
    std::thread::scope(|scope| {
        for way in ["submit --strategy map", "submit --strategy reduce"] {
            let cases = &cases;
            scope.spawn(move || cases.iter().for_each(|case| case.check(&hadoop::dir(), way)));
        }
    });
}

#[test]
#[ignore = "needs Hadoop"]
fn some_cases_hold_as_jobs() {
    as_jobs(cases().skip(2).step_by(32).collect());
}

#[test]
#[ignore = "needs Hadoop"]
fn slow_every_case_holds_as_jobs() {
    as_jobs(cases().collect());
}

impl Case {
    fn check(&self, dir: &Dir, way: &str) {
        let (mut sql, mut flags) =
            (self.sql.clone(), shlex::try_join(self.flags.iter().map(String::as_str)).unwrap());
        for (name, content) in &self.files {
            dir.write(name, bytes(content));
            // To submit, only such a path is on this machine.
            let table = name.split('/').next().filter(|_| way.starts_with("submit")).unwrap_or("none");
            (sql, flags) = (
                sql.replace(&format!("'{table}'"), &format!("'./{table}'")),
                flags.replace(&format!("={table}"), &format!("=./{table}")),
            );
        }
        let ran = dir.write("query.sql", bytes(&sql)).sh(&format!("mrjoin {way} -f query.sql {flags}"));
        let Some(rows) = self.rows.as_ref().filter(|_| ran.code == Some(0) || self.error.is_none()) else {
            assert!(matches!(ran.code, Some(2 | 4 | 8)), "{}: {ran:?}", self.name);
            self.error.iter().flatten().fold(ran, |ran, word| ran.says(word));
            return;
        };
        let (expected, ran): (String, _) =
            (self.header.iter().chain(rows).map(|row| format!("{row}\n")).collect(), ran.ok());
        assert_eq!(sorted(&ran.stdout), sorted(&expected), "{}, by {way}", self.name);
        let start = if self.ordered { &expected } else { self.header.as_deref().unwrap_or("") };
        assert!(ran.stdout.starts_with(start), "{}, by {way}", self.name);
    }
}
