//! The table of SQL cases.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::hadoop::{self, yarn_turn};
use crate::util::{Dir, sorted};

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
    error: Option<Vec<String>>,
}

fn cases() -> impl Iterator<Item = Case> {
    include_str!("../cases/sql.jsonl").lines().map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn every_case_holds() {
    cases().for_each(|case| case.check(&Dir::new(), "run"));
}

fn as_jobs(cases: Vec<Case>) {
    let _turn = yarn_turn();
    std::thread::scope(|scope| {
        for way in ["submit", "submit --strategy reduce"] {
            let cases = &cases;
            scope.spawn(move || cases.iter().for_each(|case| case.check(&hadoop::dir(), way)));
        }
    });
}

#[test]
#[ignore = "needs Hadoop"]
fn some_cases_hold_as_jobs() {
    as_jobs(cases().skip(2).step_by(16).collect());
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
            dir.write(name, content);
            // To submit, only such a path is on this machine.
            let table = name.split('/').next().filter(|_| way != "run").unwrap_or("none");
            (sql, flags) = (
                sql.replace(&format!("'{table}'"), &format!("'./{table}'")),
                flags.replace(&format!("={table}"), &format!("=./{table}")),
            );
        }
        let ran = dir.write("query.sql", sql).sh(&format!("mrjoin {way} -f query.sql {flags}"));
        // This one is settled by its subqueries, which the client runs.
        let needs_a_job = way != "run" && self.rows.is_some() && self.name != "not-in-with-a-null";
        let ran = if needs_a_job { ran.says("running job_") } else { ran };
        let Some(rows) = &self.rows else {
            let code = if ["unknown-column", "a-function-that-is-not-there"].contains(&self.name.as_str()) {
                2
            } else {
                4
            };
            self.error.iter().flatten().fold(ran, |ran, word| ran.fails(code, word));
            return;
        };
        let (expected, ran): (String, _) =
            (self.header.iter().chain(rows).map(|row| format!("{row}\n")).collect(), ran.ok());
        assert_eq!(sorted(&ran.stdout), sorted(&expected), "{}", self.name);
        assert!(
            ran.stdout.starts_with(if self.ordered {
                &expected
            } else {
                self.header.as_deref().unwrap_or("")
            }),
            "{}",
            self.name
        );
    }
}
