//! The columns that Spark finds for a table of CSV or JSON that does not list them. As in Spark, every row counts.

use arrow::array::AsArray;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::Location;
use mrjoin_core::plan::{RowRules, TableDef};
use mrjoin_core::spec::{BadRows, TableSpec};
use mrjoin_expr::json::{type_of_both, type_of_number, type_of_object};
use mrjoin_formats::{Field, Piece, Reader};
use mrjoin_values::parse::{self, Grammar};
use mrjoin_values::{Dialect, Type, Zone};

use crate::declaration::define_columns;
use crate::definition::{Column, Definition};
use crate::serde_layout::Files;
use crate::settings::Settings;
use crate::spark::SparkSchema;
use crate::table::{Listing, Table};
use crate::undeclared::{Header, Hints, Undeclared};

pub fn columns_of_csv(table: &Definition, location: &Location, settings: &Settings) -> Result<Vec<Column>> {
    let files = Files { table, storage: &table.storage, width: 1, settings };
    let layout = files.layout(BadRows::Pad)?;
    let def = &layout.as_text().expect("CSV is text").def;
    let format =
        TableSpec { header: def.format.skip > Some(0), skip: None, columns: None, ..def.format.clone() };
    let def = TableDef::new(def.id.clone(), format, RowRules { is_declared: false, ..def.rules });
    let first = Undeclared::look_at(location.clone(), None, def, Vec::new(), &Hints::default())?
        .table(Header::Given)?;
    first.refuse_partitions()?;
    let mut columns: Vec<_> =
        first.columns[..first.stored].iter().map(|own| column(&own.spelling, &Type::String)).collect();
    if Settings::is_true(files.get("inferSchema").map(String::from)) == Some(true) {
        let types = types_of(table, &columns, location, settings, |text| Ok(type_of_text(text)))?;
        columns = columns.iter().zip(types).map(|(own, ty)| column(&own.name, &without_nulls(&ty))).collect();
    }
    Ok(columns)
}

pub fn columns_of_json(table: &Definition, location: &Location, settings: &Settings) -> Result<Vec<Column>> {
    let mut lines = table.clone();
    lines.properties.insert("spark.sql.sources.provider".into(), "text".into());
    let type_of =
        |line: &[u8]| if line.trim_ascii().is_empty() { Ok(Type::Null) } else { type_of_object(line) };
    let types = types_of(&lines, &[column("line", &Type::String)], location, settings, type_of)?;
    match without_nulls(&types[0]) {
        Type::Struct(fields) if !fields.is_empty() => {
            Ok(fields.iter().map(|own| column(&own.name, &own.ty)).collect())
        }
        _ => bail!(Input, "{location} has no values, so its columns are unknown; list them"),
    }
}

fn column(name: &str, ty: &Type) -> Column {
    Column { name: name.into(), ty: ty.to_string(), comment: None }
}

/// Reads the files as strings, and gives the type that all the values of each column have.
fn types_of(
    table: &Definition,
    strings: &[Column],
    location: &Location,
    settings: &Settings,
    type_of: impl Fn(&[u8]) -> Result<Type>,
) -> Result<Vec<Type>> {
    let mut table = table.clone();
    define_columns(
        &mut table,
        SparkSchema { columns: strings.to_vec(), partition_columns: Vec::new() },
        settings,
    )?;
    let table = Table::declared(table, location.clone(), Listing::Folders, settings, BadRows::Pad)?;
    let field = |(index, own): (usize, &Column)| Field {
        name: own.name.clone(),
        ty: Type::String,
        source: table.source_of(index, &Type::String),
    };
    let reading = table.reading(strings.iter().enumerate().map(field).collect(), &Dialect::default());
    let reader = Reader::open(table.splits(&|all| Ok(vec![true; all.len()]), &[])?, reading)?;
    let (mut cursor, mut types) = (reader.cursor(&|_| true), vec![Type::Null; strings.len()]);
    while cursor.advance()? {
        for (index, ty) in types.iter_mut().enumerate().filter(|(_, ty)| **ty != Type::String) {
            for text in cursor.column(index, None)?.into_column().as_binary_view().iter().flatten() {
                *ty = type_of_both(ty, &type_of(text).map_err(|error| error.at(location))?);
            }
        }
    }
    Ok(types)
}

fn type_of_text(text: &[u8]) -> Type {
    let has_a_date = text.get(..10).and_then(parse::iso_date).is_some();
    // Spark does not trim an integer, but Java's parser of doubles does.
    let integer = str::from_utf8(text).ok().and_then(|text| text.parse::<i32>().ok());
    match text {
        _ if integer.is_some() => Type::Int,
        _ if parse::double::<f64>(text).is_some() && text.trim_ascii() != text => Type::Double,
        _ if parse::double::<f64>(text).is_some() => type_of_number(text),
        _ if has_a_date && text.len() == 10 => Type::Date,
        _ if has_a_date && parse::timestamp(text, Grammar::Ansi, &Zone::default()).is_some() => {
            Type::Timestamp
        }
        _ if text.eq_ignore_ascii_case(b"true") || text.eq_ignore_ascii_case(b"false") => Type::Boolean,
        _ => Type::String,
    }
}

/// What was only ever null is a string, and an object that never had a member is left out.
fn without_nulls(ty: &Type) -> Type {
    match ty {
        Type::Null => Type::String,
        Type::Array(element) => Type::array_of(without_nulls(element)),
        Type::Struct(fields) => {
            let fields = fields.iter().map(|own| (own.name.clone(), without_nulls(&own.ty)));
            Type::struct_of(
                fields.filter(|(_, ty)| {
                    !ty.contains(&|part| matches!(part, Type::Struct(own) if own.is_empty()))
                }),
            )
        }
        other => other.clone(),
    }
}
