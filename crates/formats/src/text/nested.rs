//! Values of any type from Hive's text, one level of nesting at a time.

use std::borrow::Cow;

use arrow::array::ArrayRef;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use foldhash::HashSet;
use mrjoin_core::error::{Result, bail};
use mrjoin_values::nested::{self, ListEnds};
use mrjoin_values::{Dialect, Strings, Type, chars, column, parse};

use super::lines::{unescaped, without_escapes};
use crate::layout::{Syntax, TextLayout};

/// A value's text, and the row in which it is.
pub type Value<'t> = (usize, Option<&'t [u8]>);

pub struct NestedText<'a> {
    pub layout: &'a TextLayout,
    pub dialect: &'a Dialect,
    /// The row of each value that does not parse, with the value and the type that it should have.
    pub failed: Vec<(usize, Vec<u8>, Type)>,
}

impl NestedText<'_> {
    fn escape(&self) -> Option<u8> {
        if let Syntax::Escaped(escape) = self.layout.syntax { Some(escape) } else { None }
    }

    fn separator(&self, level: usize) -> Result<u8> {
        match self.layout.separators.get(level) {
            Some(&separator) => Ok(separator),
            None => bail!(Usage, "this text format has no separator for values that nest {} deep", level + 1),
        }
    }

    fn parts<'t>(&self, text: &'t [u8], separator: u8) -> impl Iterator<Item = &'t [u8]> + use<'t> {
        let mut start = 0;
        unescaped(text, separator, self.escape())
            .chain([text.len()])
            .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
    }

    fn unless_null<'t>(&self, text: &'t [u8]) -> Option<&'t [u8]> {
        self.layout.nulls.iter().all(|null| **null != *text).then_some(text)
    }

    pub fn column(&mut self, values: &[Value], ty: &Type, level: usize) -> Result<ArrayRef> {
        match ty {
            Type::Array(_) | Type::Map(..) => self.lists(values, ty, level),
            Type::Struct(fields) => {
                let separator = self.separator(level)?;
                let mut members: Vec<Vec<Value>> = vec![Vec::with_capacity(values.len()); fields.len()];
                for &(row, text) in values {
                    let mut parts = text.into_iter().flat_map(|text| self.parts(text, separator));
                    members.iter_mut().for_each(|field| {
                        field.push((row, parts.next().and_then(|part| self.unless_null(part))))
                    });
                }
                let columns = members
                    .iter()
                    .zip(fields.iter())
                    .map(|(values, field)| self.column(values, &field.ty, level + 1));
                let nulls = values.iter().map(|(_, text)| text.is_some()).collect();
                Ok(nested::structs(columns.collect::<Result<_>>()?, Some(nulls), values.len()))
            }
            _ => Ok(self.leaves(values, ty)),
        }
    }

    /// Of a map's entries, those without a key and those that repeat one are left out, as in Hive.
    fn lists(&mut self, values: &[Value], ty: &Type, level: usize) -> Result<ArrayRef> {
        let separator = self.separator(level)?;
        let key_separator = if matches!(ty, Type::Map(..)) { Some(self.separator(level + 1)?) } else { None };
        let (mut ends, mut keys, mut elements) = (ListEnds::default(), Vec::new(), Vec::new());
        let mut seen = HashSet::default();
        for &(row, text) in values {
            let Some(text) = text else {
                ends.push_null();
                continue;
            };
            seen.clear();
            for part in self.parts(text, separator).filter(|_| !text.is_empty()) {
                let Some(key_separator) = key_separator else {
                    elements.push((row, self.unless_null(part)));
                    continue;
                };
                let key = self.parts(part, key_separator).next().unwrap_or(part);
                if self.unless_null(key).is_some() && seen.insert(key) {
                    keys.push((row, Some(key)));
                    elements.push((row, part.get(key.len() + 1..).and_then(|value| self.unless_null(value))));
                }
            }
            ends.end_at(elements.len());
        }
        Ok(ends.finish(match ty {
            Type::Map(key, value) => {
                let columns =
                    vec![self.column(&keys, key, level + 2)?, self.column(&elements, value, level + 2)?];
                nested::structs(columns, None, keys.len())
            }
            _ => self.column(&elements, &ty.element().expect("it is an array"), level + 1)?,
        }))
    }

    fn leaves(&mut self, values: &[Value], ty: &Type) -> ArrayRef {
        let plain = |text| match self.escape() {
            Some(escape) if memchr::memchr(escape, text).is_some() => {
                Cow::Owned(without_escapes(text, escape))
            }
            _ => Cow::Borrowed(text),
        };
        let texts: Vec<_> = values.iter().map(|&(_, text)| text.map(plain)).collect();
        match ty {
            // Hive writes Base64, and takes any other text as it stands.
            Type::Binary => {
                Strings::column(texts.iter().map(|text| {
                    Some(BASE64_STANDARD.decode(text.as_ref()?).unwrap_or(text.as_ref()?.to_vec()))
                }))
            }
            Type::Varchar(_) if !self.dialect.is_hive() => Strings::column(texts),
            _ if ty.is_text() => {
                Strings::column(texts.iter().map(|text| Some(chars::fitted(text.as_ref()?, ty))))
            }
            Type::Null => column::all_null(ty, texts.len()),
            _ => {
                let text = |index: usize| texts[index].as_deref().filter(|text| !text.is_empty());
                let parsed = parse::column(ty, texts.len(), text, self.layout.grammar, &self.dialect.zone);
                let failure =
                    |&index: &usize| (values[index].0, text(index).unwrap_or_default().to_vec(), ty.clone());
                self.failed.extend(parsed.failed.iter().map(failure));
                parsed.column
            }
        }
    }
}
