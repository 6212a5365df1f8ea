//! The type that Spark finds for JSON that has no schema.

use mrjoin_core::error::{Result, error};
use mrjoin_core::text::Shown;
use mrjoin_values::Type;
use mrjoin_values::decimal::MOST_DIGITS;
use mrjoin_values::parse::{self, Grammar};

use super::cursor::{Cursor, is_string, unquoted};

/// That of a line of a table. Parts that are only ever null have the type of NULL.
pub fn type_of_object(line: &[u8]) -> Result<Type> {
    let object = Cursor::new(line).value().ok().filter(|value| value[0] == b'{');
    object.map(type_of).ok_or_else(|| error!(Data, "{} is no JSON object", Shown(line)))
}

/// `value` is one that a cursor has checked.
fn type_of(value: &[u8]) -> Type {
    let mut cursor = Cursor::new(value);
    match value[0] {
        b'{' => {
            let mut fields = Vec::new();
            let add =
                |key, value| fields.push((String::from_utf8_lossy(&unquoted(key)).into(), type_of(value)));
            cursor.members(add).expect("it was checked");
            struct_of(fields)
        }
        b'[' => {
            let mut element = Type::Null;
            cursor.elements(|own| element = type_of_both(&element, &type_of(own))).expect("it was checked");
            Type::array_of(element)
        }
        b'n' => Type::Null,
        b't' | b'f' => Type::Boolean,
        _ if is_string(value) => Type::String,
        _ => type_of_number(value),
    }
}

pub fn type_of_number(text: &[u8]) -> Type {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if parse::integer(text, Grammar::Ansi).is_some() {
        Type::BigInt
    } else if digits.len() <= MOST_DIGITS as usize && digits.iter().all(u8::is_ascii_digit) {
        Type::Decimal(digits.len() as _, 0)
    } else {
        Type::Double
    }
}

/// Values that have nothing else in common are strings.
pub fn type_of_both(a: &Type, b: &Type) -> Type {
    let digits = |ty: &Type| match ty {
        Type::Decimal(digits, _) => *digits,
        Type::BigInt => 20,
        _ => 10,
    };
    match (a, b) {
        _ if a == b => a.clone(),
        (Type::Null, other) | (other, Type::Null) => other.clone(),
        (Type::Array(a), Type::Array(b)) => Type::array_of(type_of_both(a, b)),
        (Type::Struct(a), Type::Struct(b)) => {
            struct_of(a.iter().chain(b.iter()).map(|own| (own.name.clone(), own.ty.clone())).collect())
        }
        _ if a.is_integer() && b.is_integer() => Type::BigInt,
        (Type::Double, other) | (other, Type::Double) if other.is_number() => Type::Double,
        _ if a.is_number() && b.is_number() => Type::Decimal(digits(a).max(digits(b)), 0),
        _ if a.is_temporal() && b.is_temporal() => Type::Timestamp,
        _ => Type::String,
    }
}

/// In the order of their names, and each name once.
fn struct_of(mut fields: Vec<(String, Type)>) -> Type {
    fields.sort_by(|a, b| a.0.cmp(&b.0));
    fields.dedup_by(|later, kept| {
        let is_the_same = later.0 == kept.0;
        if is_the_same {
            kept.1 = type_of_both(&kept.1, &later.1);
        }
        is_the_same
    });
    Type::struct_of(fields)
}
