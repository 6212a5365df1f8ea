//! Thrift's values without a schema, so that a field which mrjoin does not know goes back as it came.

use std::collections::BTreeMap;

use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TOutputProtocol, TSetIdentifier,
    TStructIdentifier, TType,
};
use thrift::{ProtocolErrorKind, new_protocol_error};

use crate::definition::Properties;

const DEEPEST: usize = 32;

#[derive(Clone, Debug)]
pub enum Value {
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    Bytes(Vec<u8>),
    Struct(Fields),
    /// With the type of its elements, and whether it is a set.
    List(TType, bool, Vec<Value>),
    Map(TType, TType, Vec<(Value, Value)>),
}

/// By their numbers.
#[derive(Clone, Debug, Default)]
pub struct Fields(pub BTreeMap<i16, Value>);

impl Value {
    fn ty(&self) -> TType {
        match self {
            Value::Bool(_) => TType::Bool,
            Value::I8(_) => TType::I08,
            Value::I16(_) => TType::I16,
            Value::I32(_) => TType::I32,
            Value::I64(_) => TType::I64,
            Value::Double(_) => TType::Double,
            Value::Bytes(_) => TType::String,
            Value::Struct(_) => TType::Struct,
            Value::List(_, true, _) => TType::Set,
            Value::List(..) => TType::List,
            Value::Map(..) => TType::Map,
        }
    }

    pub fn texts<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> Value {
        Value::List(TType::String, false, texts.into_iter().map(|text| text.as_ref().into()).collect())
    }

    pub fn structs(all: impl IntoIterator<Item = Fields>) -> Value {
        Value::List(TType::Struct, false, all.into_iter().map(Value::Struct).collect())
    }

    pub fn as_text(&self) -> Option<String> {
        if let Value::Bytes(bytes) = self { Some(String::from_utf8_lossy(bytes).into()) } else { None }
    }

    fn read(from: &mut dyn TInputProtocol, ty: TType, depth: usize) -> thrift::Result<Value> {
        let elements = |from: &mut dyn TInputProtocol, ty, size: i32| {
            (0..size).map(|_| Value::read(from, ty, depth + 1)).collect::<Result<_, _>>()
        };
        Ok(match ty {
            TType::Bool => Value::Bool(from.read_bool()?),
            TType::I08 => Value::I8(from.read_i8()?),
            TType::I16 => Value::I16(from.read_i16()?),
            TType::I32 => Value::I32(from.read_i32()?),
            TType::I64 => Value::I64(from.read_i64()?),
            TType::Double => Value::Double(from.read_double()?),
            TType::String => Value::Bytes(from.read_bytes()?),
            TType::Struct if depth < DEEPEST => Value::Struct(Fields::read(from, depth + 1)?),
            TType::List if depth < DEEPEST => {
                let list = from.read_list_begin()?;
                Value::List(list.element_type, false, elements(from, list.element_type, list.size)?)
            }
            TType::Set if depth < DEEPEST => {
                let set = from.read_set_begin()?;
                Value::List(set.element_type, true, elements(from, set.element_type, set.size)?)
            }
            TType::Map if depth < DEEPEST => {
                let map = from.read_map_begin()?;
                let (key, value) =
                    (map.key_type.unwrap_or(TType::String), map.value_type.unwrap_or(TType::String));
                let entry =
                    |_| Ok((Value::read(from, key, depth + 1)?, Value::read(from, value, depth + 1)?));
                Value::Map(key, value, (0..map.size).map(entry).collect::<thrift::Result<_>>()?)
            }
            other => {
                return Err(new_protocol_error(
                    ProtocolErrorKind::InvalidData,
                    format!("a {other} is not expected"),
                ));
            }
        })
    }

    fn write(&self, to: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        match self {
            Value::Bool(value) => to.write_bool(*value),
            Value::I8(value) => to.write_i8(*value),
            Value::I16(value) => to.write_i16(*value),
            Value::I32(value) => to.write_i32(*value),
            Value::I64(value) => to.write_i64(*value),
            Value::Double(value) => to.write_double(*value),
            Value::Bytes(value) => to.write_bytes(value),
            Value::Struct(fields) => fields.write(to),
            Value::List(ty, is_set, elements) => {
                match is_set {
                    true => to.write_set_begin(&TSetIdentifier::new(*ty, elements.len() as i32))?,
                    false => to.write_list_begin(&TListIdentifier::new(*ty, elements.len() as i32))?,
                }
                elements.iter().try_for_each(|element| element.write(to))
            }
            Value::Map(key, value, entries) => {
                to.write_map_begin(&TMapIdentifier::new(*key, *value, entries.len() as i32))?;
                entries.iter().try_for_each(|(key, value)| key.write(to).and_then(|()| value.write(to)))
            }
        }
    }
}

impl Fields {
    pub fn with(mut self, id: i16, value: impl Into<Value>) -> Fields {
        self.0.insert(id, value.into());
        self
    }

    /// An empty text is left out.
    pub fn with_any(mut self, id: i16, text: Option<&str>) -> Fields {
        self.0.remove(&id);
        text.filter(|text| !text.is_empty()).into_iter().fold(self, |fields, text| fields.with(id, text))
    }

    pub fn text(&self, id: i16) -> Option<String> {
        self.0.get(&id)?.as_text()
    }

    pub fn integer(&self, id: i16) -> Option<i32> {
        if let Some(Value::I32(value)) = self.0.get(&id) { Some(*value) } else { None }
    }

    pub fn nested(&self, id: i16) -> Fields {
        if let Some(Value::Struct(fields)) = self.0.get(&id) { fields.clone() } else { Fields::default() }
    }

    fn list(&self, id: i16) -> &[Value] {
        if let Some(Value::List(.., elements)) = self.0.get(&id) { elements } else { &[] }
    }

    pub fn texts(&self, id: i16) -> Vec<String> {
        self.list(id).iter().filter_map(Value::as_text).collect()
    }

    pub fn structs(&self, id: i16) -> impl Iterator<Item = &Fields> {
        self.list(id)
            .iter()
            .filter_map(|element| if let Value::Struct(fields) = element { Some(fields) } else { None })
    }

    pub fn properties(&self, id: i16) -> Properties {
        let entries = if let Some(Value::Map(.., entries)) = self.0.get(&id) { &entries[..] } else { &[] };
        entries.iter().filter_map(|(key, value)| key.as_text().zip(value.as_text())).collect()
    }

    pub fn read(from: &mut dyn TInputProtocol, depth: usize) -> thrift::Result<Fields> {
        let mut fields = Fields::default();
        from.read_struct_begin()?;
        while let TFieldIdentifier { field_type, id: Some(id), .. } = from.read_field_begin()?
            && field_type != TType::Stop
        {
            fields.0.insert(id, Value::read(from, field_type, depth)?);
            from.read_field_end()?;
        }
        from.read_struct_end().map(|()| fields)
    }

    pub fn write(&self, to: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        to.write_struct_begin(&TStructIdentifier::new(""))?;
        for (&id, value) in &self.0 {
            to.write_field_begin(&TFieldIdentifier::new("", value.ty(), id))?;
            value.write(to)?;
            to.write_field_end()?;
        }
        to.write_field_stop()?;
        to.write_struct_end()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::Bytes(text.into())
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Value {
        Value::Bool(value)
    }
}

impl From<i32> for Value {
    fn from(value: i32) -> Value {
        Value::I32(value)
    }
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Value {
        Value::Struct(fields)
    }
}

impl From<&Properties> for Value {
    fn from(properties: &Properties) -> Value {
        Value::Map(
            TType::String,
            TType::String,
            properties.iter().map(|(name, value)| (name.as_str().into(), value.as_str().into())).collect(),
        )
    }
}
