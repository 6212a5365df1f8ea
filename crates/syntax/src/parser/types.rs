//! The names of types.

use mrjoin_core::error::{Result, error};
use mrjoin_values::{Field, Type};

use super::Parser;
use crate::Place;

/// Values are read and written by recursion as deep.
const DEEPEST_TYPE: usize = 100;

impl Parser<'_> {
    pub(super) fn data_type(&mut self) -> Result<Type> {
        self.type_within(0)
    }

    fn type_within(&mut self, depth: usize) -> Result<Type> {
        let position = self.position();
        if depth > DEEPEST_TYPE {
            return Err(error!(Usage, "the type nests more than the limit of {DEEPEST_TYPE}").place(position));
        }
        Ok(match self.name().map_err(|_| self.expected("a type"))?.key.as_str() {
            "void" => Type::Null,
            "boolean" => Type::Boolean,
            "tinyint" | "byte" => Type::TinyInt,
            "smallint" | "short" => Type::SmallInt,
            "int" | "integer" => Type::Int,
            "bigint" | "long" => Type::BigInt,
            "float" | "real" => Type::Float,
            "double" => {
                self.accept("precision");
                Type::Double
            }
            "decimal" | "numeric" | "dec" => self.decimal_digits().place(position)?,
            "string" => Type::String,
            "varchar" | "char" if !self.sees("(") => Type::String,
            "varchar" => Type::Varchar(self.in_brackets(Self::count)?),
            "char" | "character" => Type::Char(self.in_brackets(Self::count)?.min(65_535)),
            "binary" => Type::Binary,
            "date" => Type::Date,
            "timestamp" if self.sees("with") => return Err(self.unsupported("TIMESTAMP WITH a time zone")),
            "timestamp" | "timestamp_ntz" | "timestamp_ltz" => Type::Timestamp,
            "array" => Type::array_of(self.in_angles(|parser| parser.type_within(depth + 1))?),
            "map" => self.in_angles(|parser| {
                let key = parser.type_within(depth + 1)?;
                parser.expect(",")?;
                Ok(Type::map_of(key, parser.type_within(depth + 1)?))
            })?,
            "struct" => Type::Struct(self.in_angles(|parser| parser.fields_within(depth + 1))?.into()),
            other => return Err(error!(Usage, "the type {other} is not supported").place(position)),
        })
    }

    fn in_angles<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("<")?;
        let inner = parse(self)?;
        self.expect(">")?;
        Ok(inner)
    }

    fn decimal_digits(&mut self) -> Result<Type> {
        let digits = if self.sees("(") { self.list_in_brackets(Self::count)? } else { vec![10] };
        match digits[..] {
            [precision @ 1..=38] => Ok(Type::Decimal(precision as u8, 0)),
            [precision @ 1..=38, scale] if scale <= precision => {
                Ok(Type::Decimal(precision as u8, scale as u8))
            }
            _ => Err(error!(Usage, "a decimal has 1 to 38 digits, and no more of them after its point")),
        }
    }

    pub(super) fn fields(&mut self) -> Result<Vec<Field>> {
        self.fields_within(0)
    }

    fn fields_within(&mut self, depth: usize) -> Result<Vec<Field>> {
        self.list(|parser| {
            let name = parser.name()?.spelling;
            parser.accept(":");
            let ty = parser.type_within(depth)?;
            parser.accept("not null");
            parser.after("comment", Self::string)?;
            Ok(Field { name, ty })
        })
    }
}
