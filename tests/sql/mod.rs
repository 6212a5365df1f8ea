//! `-e` and `-f`, here and as jobs.

mod cases;
mod hosts;
mod jobs;
mod limits;
mod meaning;
mod neighbours;
mod outputs;
mod peers;
mod plans;
mod queries;
mod scripts;

use crate::util::{Dir, Ran};

impl Dir {
    fn sql(&self, sql: &str, flags: &str) -> Ran {
        self.write("query.sql", sql).sh(&format!("mrjoin run -f query.sql {flags}"))
    }
}
