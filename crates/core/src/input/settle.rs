//! What a client finds out about a table before it is read. A task could not, since it sees one split.

use super::delimiter::Candidates;
use super::{Part, Preview, Source};
use crate::error::Result;
use crate::plan::{TableDef, TableId};
use crate::spec::{BadRows, Columns, TableSpec};

/// The first part that has a line in it.
pub fn first_source<'a>(parts: impl IntoIterator<Item = Part<'a>>, def: &TableDef) -> Result<Option<Source>> {
    for part in parts {
        let mut source = Source::open(part, def)?;
        if !source.peek()?.bytes.trim_ascii().is_empty() {
            return Ok(Some(source));
        }
    }
    Ok(None)
}

/// The table's format, with the delimiter that its first source shows. `others` are that source's candidates, and
/// `is_clear` says whether the first of them may be taken unasked.
pub fn delimiter(
    def: &TableDef,
    file: &str,
    source: Option<&Source>,
    others: Option<&Candidates>,
    is_clear: bool,
) -> Result<TableSpec> {
    let default = def.format.format_of(file).delimiter;
    let delimiter = match others {
        Some(found) if is_clear => found.delimiters[0],
        Some(found) if !def.rules.as_is => return Err(found.refusal(&def.id).at(file)),
        _ => source.map_or(default, |source| source.format.delimiter),
    };
    if delimiter != default {
        let table = if let TableId::Side(side) = def.id { format!("the {side} table") } else { "it".into() };
        log::warn!("{file}: reading {table} with {} {}", def.id.flag("delimiter"), delimiter.as_argument());
    }
    Ok(TableSpec {
        delimiter_is_inferred: def.format.delimiter.is_none(),
        delimiter: Some(delimiter),
        ..def.format.clone()
    })
}

/// Where bad rows are let through, the first row may be one, so the width is that of most.
pub fn columns(def: &TableDef, source: &mut Source) -> Result<Option<Columns>> {
    let has_header = def.format.has_header(&source.origin.partition_names());
    if def.rules.bad_rows == BadRows::Fail || def.format.columns.is_some() || has_header {
        return Ok(def.format.columns.clone());
    }
    let preview = Preview::new(&source.peek()?, source.format);
    let on_a_tie = if def.rules.bad_rows == BadRows::Skip { preview.first_width() } else { None };
    Ok(preview.usual_width(on_a_tie).map(Columns::Count))
}
