//! Functions of JSON.

use arrow::array::ArrayRef;
use mrjoin_core::error::{Result, bail};
use mrjoin_values::{Strings, Type, nested};

use super::Param::{Any, Many, Text, Texts};
use super::constant_text;
use super::definition::{Function, kernel, rewrite, typed};
use crate::expr::Expr;
use crate::failure::{Fault, OnFailure, Outcome};
use crate::json::{self, Cursor, Decoder, Document, Path, Writing};
use crate::kernels::{Input, Parts};
use crate::typer::Typer;

/// Text that is not JSON gives NULL in every dialect, so it is counted in every dialect.
pub static FUNCTIONS: &[Function] = &[
    rewrite("get_json_object", &[Text, Text], |typer, args| {
        Ok(typer
            .failing(OnFailure::Count)
            .call("$json_paths", args)?
            .field(0)
            .simplified_at_top(typer.dialect))
    }),
    // The optimiser gives one call the paths of several, so that a text is read once.
    typed("$json_paths", &[Text, Many(&Text)], struct_of_texts, |input| pick(input, Path::parse))
        .taking_nulls(),
    typed("$json_keys", &[Text, Many(&Text)], struct_of_texts, |input| {
        pick(input, |key| Some(Path::of_key(key)))
    })
    .taking_nulls(),
    rewrite("from_json", &[Text, Text], |typer, args| {
        typer.failing(OnFailure::Count).call("$from_json", args)
    }),
    typed("$from_json", &[Text, Text], declared_type, from_json),
    kernel("to_json", &[Any], Text, |input| {
        let column = input.column(0);
        let write = json::writer(&column, &input.types[0], Writing::Spark, input.dialect);
        input.write(|row, out| {
            write(row, out);
            Ok(true)
        })
    }),
    kernel("json_array_length", &[Text], super::Param::Int, |input| {
        input.map(|text: &[u8]| {
            let mut length = 0;
            Cursor::new(text).elements(|_| length += 1).ok().map(|()| length)
        })
    }),
    kernel("json_object_keys", &[Text], Texts, |input| {
        input.map(|text| {
            let mut keys = Vec::new();
            Cursor::new(text).members(|key, _| keys.push(json::unquoted(key))).ok().map(|()| Parts(keys))
        })
    }),
];

fn struct_of_texts(_: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    Ok(Type::struct_of((1..args.len()).map(|number| (format!("c{}", number - 1), Type::String))))
}

fn pick(input: &Input, path_of: fn(&[u8]) -> Option<Path>) -> Result<ArrayRef> {
    let texts = input.arg::<Option<&[u8]>>(0);
    let mut fields = Vec::new();
    for index in 1..input.args.len() {
        let paths = input.prepare(index, move |path| Ok(path_of(path)))?;
        fields.push((input.arg::<Option<&[u8]>>(index), paths, Strings::with_capacity(input.rows)));
    }
    let (mut document, mut value) = (Document::default(), Vec::new());
    for row in 0..input.rows {
        let read = texts(row).filter(|text| !text.is_empty()).map(|text| document.read(text));
        let is_json = matches!(read, Some(Ok(())));
        if let Some(Err(fault)) = read {
            input.fail(fault, 1)?;
        }
        for (path, paths, results) in &mut fields {
            value.clear();
            let write = |path: &Option<Path>| -> Outcome<bool> {
                Ok(path.as_ref().is_some_and(|path| path.write(&document, input.is_hive(), &mut value)))
            };
            let is_found = path(row).filter(|_| is_json).map_or(Ok(false), |text| paths.with(text, write))?;
            results.push(is_found.then_some(&value));
        }
    }
    Ok(nested::structs(fields.into_iter().map(|(.., results)| results.finish()).collect(), None, input.rows))
}

/// A type, or the columns of a struct.
fn declared_type(_: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    let schema = constant_text(&args[1], "the schema of from_json")?;
    match mrjoin_syntax::parse_type(schema)
        .or_else(|_| mrjoin_syntax::parse_columns(schema).map(|fields| Type::Struct(fields.into())))
    {
        Ok(ty) if ty.is_nested() => Ok(ty),
        _ => bail!(
            Usage,
            "the schema of from_json must be like 'id INT, tags ARRAY<STRING>', or a struct, array or map"
        ),
    }
}

fn from_json(input: &Input) -> Result<ArrayRef> {
    let texts = input.arg::<Option<&[u8]>>(0);
    let mut decoder = Decoder { is_hives: false, zone: &input.dialect.zone, mismatches: Vec::new() };
    let column = decoder.decode((0..input.rows).map(texts), input.ty);
    decoder
        .mismatches
        .into_iter()
        .map(|mismatch| mismatch.fault)
        .try_for_each(|fault: Fault| input.fail(fault, 1))?;
    Ok(column)
}
