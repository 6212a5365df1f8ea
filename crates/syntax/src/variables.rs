//! `${name}` and its kin.

use std::collections::BTreeMap;

use mrjoin_core::error::{Result, bail, error};
use mrjoin_core::text::size;

use crate::{Place, Position, nearest};

const LONGEST_STATEMENT: usize = 1 << 20;

/// Hive keeps a script's own variables apart from its settings.
#[derive(Clone, Debug, Default)]
pub struct Variables {
    hivevar: BTreeMap<String, String>,
    hiveconf: BTreeMap<String, String>,
}

impl Variables {
    /// A name without `hivevar:` before it is a setting's.
    pub fn set(&mut self, name: &str, value: &str) {
        match name.strip_prefix("hivevar:") {
            Some(name) => self.hivevar.insert(name.into(), value.into()),
            None => self.hiveconf.insert(name.strip_prefix("hiveconf:").unwrap_or(name).into(), value.into()),
        };
    }

    /// What `SET name` shows.
    pub fn setting(&self, name: &str) -> Option<String> {
        if name.contains(':') { self.get(name) } else { self.get(&format!("hiveconf:{name}")) }
    }

    /// A name is looked for in its own namespace first. Spark has only one, so the other comes next.
    fn get(&self, name: &str) -> Option<String> {
        let (first, second, name) = match name.split_once(':') {
            Some(("env", name)) => return std::env::var(name).ok(),
            Some(("system", "user.name")) => return std::env::var("USER").ok(),
            Some(("hiveconf" | "sparkconf" | "spark", name)) => (&self.hiveconf, &self.hivevar, name),
            Some(("hivevar", name)) => (&self.hivevar, &self.hiveconf, name),
            _ => (&self.hivevar, &self.hiveconf, name),
        };
        first.get(name).or(second.get(name)).cloned()
    }

    /// A name may be made of variables, as in `${col_${kind}}`. A value is put in as it stands, and is not looked
    /// at for further variables.
    pub fn substitute(&self, statement: &str, start: Position) -> Result<String> {
        let mut filled = String::new();
        // Where each open `${` is, in the statement and in what is filled.
        let mut open: Vec<(usize, usize)> = Vec::new();
        for (offset, c) in statement.char_indices() {
            if statement[offset..].starts_with("${") {
                open.push((offset, filled.len()));
            }
            match open.pop_if(|_| c == '}') {
                None => filled.push(c),
                Some((offset, from)) => {
                    let name = &filled[from + 2..];
                    let value = self
                        .get(name)
                        .ok_or_else(|| self.unset(name).place(start.after(&statement[..offset])))?;
                    filled.replace_range(from.., &value);
                }
            }
            if filled.len() > LONGEST_STATEMENT {
                bail!(Usage, "the statement is longer than the limit of {}", size(LONGEST_STATEMENT as u64));
            }
        }
        Ok(filled)
    }

    fn unset(&self, name: &str) -> mrjoin_core::error::Error {
        match name.split_once(':') {
            Some(("env" | "system", _)) => error!(Usage, "the variable {name} is not set"),
            prefixed => {
                let (flag, name) =
                    prefixed.filter(|(flag, _)| flag.starts_with("hive")).unwrap_or(("hivevar", name));
                let nearest = nearest(name, self.hivevar.keys().chain(self.hiveconf.keys()));
                error!(Usage, "the variable {name} is not set{nearest}; use --{flag} {name}=VALUE")
            }
        }
    }
}
