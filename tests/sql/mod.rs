//! `mrjoin run -e` and `-f`.

mod cases;
mod limits;
mod outputs;
mod peers;
mod queries;

use crate::util::{Dir, Ran};

impl Dir {
    fn sql(&self, sql: &str, flags: &str) -> Ran {
        self.write("query.sql", sql).sh(&format!("mrjoin run -f query.sql {flags}"))
    }
}
