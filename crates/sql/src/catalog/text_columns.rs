//! The format and the columns of undeclared text, which is read as the flags route reads it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::DataFile;
use mrjoin_core::input::{Preview, Source};
use mrjoin_core::plan::{Schema, TableDef, TableId};
use mrjoin_core::rows::LineBreaks;
use mrjoin_core::spec::{BadRows, Columns};
use mrjoin_core::text::Text;

use super::{Column, Hints, Latent, Layout, Reading};
use crate::text::{self, TextLayout};
use crate::values::TEXT;
use crate::values::bytes::protect;

fn open_first(files: &[DataFile], def: &TableDef) -> Result<Option<Source>> {
    for file in files {
        let mut part = file.part(LineBreaks::Quoted);
        part.origin.partitions.clear();
        let mut source = Source::open(part, def)?;
        if !source.peek()?.bytes.trim_ascii().is_empty() {
            return Ok(Some(source));
        }
    }
    Ok(None)
}

/// With them comes whether the files name them.
pub fn text_columns(
    name: &str,
    files: &[DataFile],
    hints: &Hints,
    reading: &Reading,
) -> Result<(Vec<Column>, Layout, bool)> {
    let mut def = TableDef::new(TableId::Named(name.into()), reading.format.clone(), reading.rules);
    settle_format(&mut def, files, hints)?;
    let found = open_first(files, &def)?.map(|mut source| source.read_schema(&def)).transpose()?.flatten();
    let Some(schema) =
        found.map(|found| found.schema).or_else(|| Schema::given(&def.format, def.format.format_of("")))
    else {
        bail!(Input, "{name} is empty, so its columns are unknown; name them, as in t(a, b), or declare it");
    };
    // Every file is held to the first one's columns.
    def.format.columns = Some(schema.names.clone().map_or(Columns::Count(schema.width), Columns::Names));
    let empty_is_null = schema.format.null().is_empty().then(Text::default);
    let nulls =
        [Text(br"\N".into())].into_iter().chain(empty_is_null).chain(reading.nulls.iter().cloned()).collect();
    let layout = Arc::new(TextLayout { def, schema, nulls, footer_lines: 0 });
    let (grids, _) = text::sample(&layout, &Vec::from_iter(files), 32 << 10);
    let mut uses = HashMap::<String, usize>::new();
    layout
        .schema
        .names
        .iter()
        .flatten()
        .for_each(|name| *uses.entry(protect(name.trim_ascii()).to_lowercase()).or_default() += 1);
    let column = |index: usize| {
        let name = layout.schema.name(index).map(|name| protect(name.trim_ascii()));
        let spelling = name.filter(|name| !name.is_empty()).unwrap_or_else(|| format!("_c{index}"));
        // A name that two columns have is neither's.
        let name = if uses.get(&spelling.to_lowercase()) > Some(&1) {
            format!("_c{index}")
        } else {
            spelling.to_lowercase()
        };
        let values =
            grids.iter().flat_map(|(grid, _)| (0..grid.rows()).filter_map(move |row| grid.value(row, index)));
        Column { name, latent: Latent::of(values), ..Column::new(&spelling, Ok(TEXT)) }
    };
    Ok(((0..layout.schema.width).map(column).collect(), Layout::Text(layout.clone()), layout.schema.header))
}

/// Fills in what the flags leave open: the delimiter, the header, and the width where bad rows pass.
fn settle_format(def: &mut TableDef, files: &[DataFile], hints: &Hints) -> Result<()> {
    let Some(mut source) = open_first(files, def)? else {
        def.format.columns = def
            .format
            .columns
            .take()
            .or((!hints.given.is_empty()).then_some(Columns::Count(hints.given.len())));
        return Ok(());
    };
    let default = def.format.format_of(&source.origin.file).delimiter;
    def.wanted = Vec::from_iter(
        (hints.given.len() > 1).then_some(mrjoin_core::spec::Column::Number(hints.given.len())),
    );
    let delimiter = match source.other_delimiters(def)? {
        Some(found) if found.is_clear() => found.delimiters[0],
        Some(found) if !def.rules.as_is => return Err(found.refusal(&def.id).at(&source.origin.file)),
        _ => source.format.delimiter,
    };
    if delimiter != default {
        log::warn!("{}: reading it with --delimiter {}", source.origin.file, delimiter.as_argument());
    }
    def.format.delimiter_is_inferred = def.format.delimiter.is_none();
    def.format.delimiter = Some(delimiter);
    let preview = Preview::new(&source.peek()?, def.format.format_with(delimiter));
    let first: Vec<_> = preview
        .0
        .iter()
        .take(1)
        .flat_map(|row| &row.values)
        .map(|value| protect(value.trim_ascii()).to_lowercase())
        .collect();
    let is_used = if hints.given.is_empty() {
        first.iter().any(|value| hints.names.contains(value))
    } else {
        first == hints.given
    };
    if def.format.header
        || (!def.format.header_is_stated
            && (is_used
                || preview.starts_with_names()
                || (hints.given.is_empty() && has_plain_names(&first, &preview, files, def)?)))
    {
        (def.format.header, def.format.header_is_stated) = (true, true);
        return Ok(());
    }
    if !def.format.header_is_stated
        && hints.given.is_empty()
        && !hints.names.iter().any(|name| name.starts_with("_c"))
        && are_words(&first)
    {
        log::warn!(
            "{}: reading the first row as data; use --header if it names the columns, and --no-header if not",
            source.origin.file
        );
    }
    if def.rules.bad_rows != BadRows::Fail && def.format.columns.is_none() {
        def.format.columns = preview
            .usual_width(preview.first_width().filter(|_| def.rules.bad_rows == BadRows::Skip))
            .map(Columns::Count);
    }
    Ok(())
}

fn are_words(row: &[String]) -> bool {
    let is_word = |value: &String| {
        value.starts_with(char::is_alphabetic)
            && value.chars().all(|c| c.is_alphanumeric() || "_ ".contains(c))
    };
    !row.is_empty() && row.iter().all(is_word) && HashSet::<&String>::from_iter(row).len() == row.len()
}

/// Over a table of words, a row is names if one is a usual name or another file starts with it too, and no other row has any.
fn has_plain_names(first: &[String], preview: &Preview, files: &[DataFile], def: &TableDef) -> Result<bool> {
    const USUAL: [&str; 9] = ["id", "key", "name", "code", "date", "type", "value", "city", "country"];
    let recurs = preview
        .0
        .iter()
        .skip(1)
        .any(|row| row.values.iter().zip(&preview.0[0].values).any(|(value, name)| value == name));
    if !are_words(first) || recurs {
        return Ok(false);
    } else if first.iter().any(|name| USUAL.contains(&name.rsplit(['_', ' ']).next().unwrap_or(name))) {
        return Ok(true);
    }
    let Some(mut other) =
        open_first(files.get(1..).unwrap_or_default(), def)?.filter(|_| preview.0.len() > 1)
    else {
        return Ok(false);
    };
    let theirs = Preview::new(&other.peek()?, other.format);
    Ok(theirs.0.len() > 1
        && theirs.0[0].values == preview.0[0].values
        && theirs.0[1].values != preview.0[1].values)
}
