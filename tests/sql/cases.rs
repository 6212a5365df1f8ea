//! The table of SQL cases.

use std::collections::BTreeMap;

use serde::Deserialize;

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

#[test]
fn every_case_holds() {
    for line in include_str!("../cases/sql.jsonl").lines() {
        let (case, dir): (Case, _) = (serde_json::from_str(line).unwrap(), Dir::new());
        case.files.iter().for_each(|(name, content)| _ = dir.write(name, content));
        let ran = dir.sql(&case.sql, &shlex::try_join(case.flags.iter().map(String::as_str)).unwrap());
        let Some(rows) = &case.rows else {
            let code = if ["unknown-column", "a-function-that-is-not-there"].contains(&case.name.as_str()) {
                2
            } else {
                4
            };
            case.error.unwrap().iter().fold(ran, |ran, word| ran.fails(code, word));
            continue;
        };
        let (expected, ran): (String, _) =
            (case.header.iter().chain(rows).map(|row| format!("{row}\n")).collect(), ran.ok());
        assert_eq!(sorted(&ran.stdout), sorted(&expected), "{}", case.name);
        assert!(
            ran.stdout.starts_with(if case.ordered {
                &expected
            } else {
                case.header.as_deref().unwrap_or("")
            }),
            "{}",
            case.name
        );
    }
}
