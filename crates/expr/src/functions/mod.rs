//! Every function and operator, each defined once with the differences between its dialects.

#![allow(clippy::ptr_arg, reason = "rules for types share one signature, and some of them add arguments")]

mod definition;

mod aggregates;
mod arrays;
mod choice;
mod date_patterns;
mod dates;
mod digests;
mod generators;
mod internal;
mod json;
mod maps;
mod numbers;
mod operators;
mod patterns;
mod printf;
mod text;
mod urls;
mod windows;
mod xml;

use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use foldhash::HashMap;
use mrjoin_core::error::{Result, bail, error};
use mrjoin_syntax::nearest;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use definition::{Body, Function, Param};

use crate::expr::Expr;

/// As the manual lists them.
pub static SECTIONS: &[(&str, &[&[Function]])] = &[
    ("Choice", &[choice::FUNCTIONS]),
    ("Numbers", &[numbers::FUNCTIONS]),
    ("Text", &[text::FUNCTIONS, printf::FUNCTIONS]),
    ("Patterns", &[patterns::FUNCTIONS]),
    ("Digests and codes", &[digests::FUNCTIONS]),
    ("Dates", &[dates::FUNCTIONS, date_patterns::FUNCTIONS]),
    ("URLs, JSON and XML", &[urls::FUNCTIONS, json::FUNCTIONS, xml::FUNCTIONS]),
    ("Arrays", &[arrays::FUNCTIONS]),
    ("Maps and structs", &[maps::FUNCTIONS]),
    ("Rows", &[generators::FUNCTIONS]),
    ("Aggregates", &[aggregates::FUNCTIONS]),
    ("Windows", &[windows::FUNCTIONS]),
];

fn listed() -> impl Iterator<Item = &'static Function> {
    SECTIONS.iter().flat_map(|(_, groups)| groups.iter().copied().flatten())
}

static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
    let all = listed().chain(operators::FUNCTIONS).chain(internal::FUNCTIONS);
    all.flat_map(|function| function.names.split(' ').map(move |name| (name, function))).collect()
});

/// Where a function may be called.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FunctionKind {
    Scalar,
    Aggregate,
    Window,
    Generator,
}

impl Function {
    pub fn named(name: &str) -> Result<&'static Function> {
        BY_NAME.get(name).copied().ok_or_else(|| Function::missing(name))
    }

    /// One that a script may call.
    pub fn check_name(name: &str) -> Result<()> {
        if name.starts_with('$') { Err(Function::missing(name)) } else { Function::named(name).map(drop) }
    }

    fn missing(name: &str) -> mrjoin_core::error::Error {
        error!(Usage, "there is no function {name}{}", nearest(name, Function::all_names()))
    }

    pub fn all_names() -> impl Iterator<Item = &'static str> {
        listed().flat_map(Function::public_names)
    }

    pub fn public_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split(' ').filter(|name| name.starts_with(|c: char| c.is_ascii_alphabetic()))
    }

    pub fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or(self.names)
    }

    pub fn kind(&self) -> FunctionKind {
        match self.body {
            Body::Aggregate(_) => FunctionKind::Aggregate,
            Body::Window(_) => FunctionKind::Window,
            Body::Generator(_) => FunctionKind::Generator,
            _ => FunctionKind::Scalar,
        }
    }

    pub(crate) fn kernel(&self) -> definition::Kernel {
        match self.body {
            Body::Kernel { kernel, .. } | Body::Typed { kernel, .. } => kernel,
            _ => unreachable!("the typer has replaced the call"),
        }
    }
}

/// The arguments of a call whose number is fixed.
fn exactly<const N: usize>(args: Vec<Expr>) -> [Expr; N] {
    args.try_into().expect("the definition has so many parameters")
}

/// An argument that decides the result's type or the function's work.
fn constant_text<'e>(arg: &'e Expr, what: &str) -> Result<&'e str> {
    arg.as_literal()
        .and_then(|value| value.as_str())
        .ok_or_else(|| error!(Usage, "{what} must be a constant string"))
}

fn constant_integer(arg: &Expr, what: &str) -> Result<i64> {
    match arg.as_literal().and_then(|value| value.as_integer()).filter(|_| arg.ty().is_integer()) {
        Some(value) => Ok(value as i64),
        None => bail!(Usage, "{what} must be a constant integer"),
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Function) -> bool {
        self.names == other.names
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.names.hash(state);
    }
}

impl Serialize for Function {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for &'static Function {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Function::named(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_is_defined_twice() {
        let all = listed().chain(operators::FUNCTIONS).chain(internal::FUNCTIONS);
        assert_eq!(all.flat_map(|function| function.names.split(' ')).count(), BY_NAME.len());
    }
}
