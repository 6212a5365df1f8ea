//! JSON to columns, one level of a type at a time.

use std::borrow::Cow;

use arrow::array::ArrayRef;
use mrjoin_core::text::Shown;
use mrjoin_values::nested::{self, ListEnds};
use mrjoin_values::parse::{self, Grammar};
use mrjoin_values::{Field, Strings, Type, Zone, column};

use super::cursor::{Cursor, is_string, unquoted, write_bare};
use crate::failure::Fault;

/// A text that is not JSON, or a value in it that is not of its type. It is NULL in the result.
pub struct Mismatch {
    pub row: usize,
    pub fault: Fault,
}

pub struct Decoder<'a> {
    /// Hive's SerDe ignores the case of keys, and takes a number in quotes for a number.
    pub is_hives: bool,
    pub zone: &'a Zone,
    pub mismatches: Vec<Mismatch>,
}

/// A value as it is written, and the row in which it is.
type Value<'t> = (usize, Option<&'t [u8]>);

impl Decoder<'_> {
    /// A text that is malformed gives a struct of NULLs, or else NULL.
    pub fn decode<'t>(&mut self, texts: impl Iterator<Item = Option<&'t [u8]>>, ty: &Type) -> ArrayRef {
        let values: Vec<_> = texts
            .map(|text| text.map(<[u8]>::trim_ascii).filter(|text| !text.is_empty()))
            .enumerate()
            .collect();
        match ty {
            Type::Struct(fields) => self.structs(&values, fields, true),
            _ => self.column(&values, ty),
        }
    }

    fn mismatch(&mut self, row: usize, value: &[u8], wanted: &dyn std::fmt::Display) {
        self.mismatches
            .push(Mismatch { row, fault: Fault::BadValue(format!("{} is no {wanted}", Shown(value))) });
    }

    /// Walks through a value, and returns whether it was whole and of the kind that starts so.
    fn walk<'t>(
        &mut self,
        (row, value): Value<'t>,
        opening: u8,
        walk: impl FnOnce(Cursor<'t>) -> Result<(), Fault>,
    ) -> bool {
        match value.filter(|&value| value != b"null") {
            None => return false,
            Some(value) if value[0] != opening => {
                self.mismatch(row, value, if opening == b'[' { &"JSON array" } else { &"JSON object" })
            }
            Some(value) => match walk(Cursor::new(value)) {
                Ok(()) => return true,
                Err(fault) => self.mismatches.push(Mismatch { row, fault }),
            },
        }
        false
    }

    fn column(&mut self, values: &[Value], ty: &Type) -> ArrayRef {
        match ty {
            Type::Struct(fields) => self.structs(values, fields, false),
            Type::Array(_) | Type::Map(..) => self.lists(values, ty),
            _ => self.leaves(values, ty),
        }
    }

    fn structs(&mut self, values: &[Value], fields: &[Field], is_whole_text: bool) -> ArrayRef {
        let mut members: Vec<Vec<Value>> =
            vec![values.iter().map(|&(row, _)| (row, None)).collect(); fields.len()];
        let (mut missing, is_hives) = (Vec::new(), self.is_hives);
        let is_named = |field: &Field, key: &[u8]| {
            if is_hives {
                field.name.as_bytes().eq_ignore_ascii_case(key)
            } else {
                field.name.as_bytes() == key
            }
        };
        for (index, &value) in values.iter().enumerate() {
            let keep = |key, value| {
                let key = unquoted(key);
                if let Some(field) = fields.iter().position(|field| is_named(field, &key)) {
                    members[field][index].1 = Some(value);
                }
            };
            if !self.walk(value, b'{', |mut cursor| cursor.members(keep)) {
                members.iter_mut().for_each(|field| field[index].1 = None);
                missing.extend((!is_whole_text || value.1.is_none()).then_some(index));
            }
        }
        let columns =
            members.iter().zip(fields).map(|(values, field)| self.column(values, &field.ty)).collect();
        nested::structs(columns, column::nulls_at(&missing, values.len()), values.len())
    }

    fn lists(&mut self, values: &[Value], ty: &Type) -> ArrayRef {
        let (mut ends, mut keys, mut elements) = (ListEnds::default(), Vec::new(), Vec::new());
        for &value in values {
            let (row, before) = (value.0, elements.len());
            let is_whole = match ty {
                Type::Array(_) => self.walk(value, b'[', |mut cursor| {
                    cursor.elements(|element| elements.push((row, Some(element))))
                }),
                _ => self.walk(value, b'{', |mut cursor| {
                    cursor.members(|key, value| {
                        keys.push((row, Some(key)));
                        elements.push((row, Some(value)));
                    })
                }),
            };
            if is_whole {
                ends.end_at(elements.len());
            } else {
                keys.truncate(before);
                elements.truncate(before);
                ends.push_null();
            }
        }
        ends.finish(match ty {
            Type::Map(key, value) => nested::structs(
                vec![self.leaves(&keys, key), self.column(&elements, value)],
                None,
                keys.len(),
            ),
            _ => self.column(&elements, &ty.element().expect("it is an array")),
        })
    }

    fn leaves(&mut self, values: &[Value], ty: &Type) -> ArrayRef {
        let is_text = ty.is_text() || *ty == Type::Binary;
        let texts: Vec<_> = values
            .iter()
            .map(|&(_, value)| Some(leaf_text(value.filter(|&value| value != b"null")?, is_text)))
            .collect();
        if *ty == Type::Binary {
            return Strings::column(texts.iter().map(|text| crate::java::unbase64(text.as_ref()?).ok()));
        } else if is_text {
            return Strings::column(
                texts.iter().map(|text| Some(mrjoin_values::chars::fitted(text.as_ref()?, ty))),
            );
        }
        // Spark takes no string for an integer or a boolean, and of the doubles only those that JSON lacks.
        let is_refused = |index: usize| match values[index].1 {
            Some(value) if is_string(value) && !self.is_hives => {
                ty.is_integer()
                    || *ty == Type::Boolean
                    || (ty.is_floating() && value.iter().any(u8::is_ascii_digit))
            }
            _ => false,
        };
        let text = |index: usize| if is_refused(index) { Some(&b"?"[..]) } else { texts[index].as_deref() };
        let grammar = match ty {
            Type::Boolean => Grammar::Stored,
            _ if self.is_hives => Grammar::HiveCast,
            _ => Grammar::Ansi,
        };
        let parsed = parse::column(ty, values.len(), text, grammar, self.zone);
        for index in parsed.failed {
            self.mismatch(values[index].0, values[index].1.unwrap_or_default(), ty);
        }
        parsed.column
    }
}

fn leaf_text(value: &[u8], is_text: bool) -> Cow<'_, [u8]> {
    if is_string(value) {
        return unquoted(value);
    } else if !is_text || !matches!(value[0], b'{' | b'[') {
        return value.into();
    }
    let mut text = Vec::new();
    write_bare(value, &mut text);
    text.into()
}
