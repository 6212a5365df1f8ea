//! Is there a title above the table? Taken for a header or a row, it would be joined without error.

use super::preview::{Preview, PreviewRow};
use crate::error::{Result, bail};
use crate::plan::TableDef;
use crate::spec::BadRows;
use crate::text::Text;

/// Fails if the table seems to start below the first row. Any `--skip`, even 0, settles the doubtful cases.
pub(super) fn refuse(preview: &Preview, def: &TableDef, has_header: bool) -> Result<()> {
    let (table, rows) = (&def.format, &preview.0);
    let has_names = |row: &PreviewRow| {
        let has = |name: &Text| row.values.iter().any(|value| value.resembles(name));
        table.named.iter().any(has) || table.maybe_named.iter().any(has)
    };
    let start = match rows.iter().position(has_names) {
        Some(header) if has_header && (header > 0 || rows[0].values.len() > 1) => header,
        _ if table.skip.is_some() => 0,
        _ => title_rows(rows, has_header, def.rules.bad_rows),
    };
    if start > 0 {
        let flag = def.id.flag("skip");
        let (title, line) = (&rows[0], rows[start].line);
        bail!(
            Data,
            "line {}, {}, looks like a title, and the table starts at line {line}; use {flag} {} \
             ({flag} 0 if it is no title, and see --bad-rows)",
            title.line,
            title.values[0],
            line - 1
        );
    }
    Ok(())
}

/// The number of rows at the top that have text in their first cell only, if they look like a title.
fn title_rows(rows: &[PreviewRow], has_header: bool, bad_rows: BadRows) -> usize {
    let is_sparse = |row: &PreviewRow| row.values[1..].iter().all(|value| value.is_empty());
    let Some(start) = rows.iter().take(10).position(|row| !is_sparse(row)).filter(|&start| start > 0) else {
        return 0;
    };
    let (title, first) = (&rows[0], &rows[start]);
    let is_padded = title.values.len() == first.values.len();
    let stands_apart = first.line > rows[start - 1].line + 1 || title.values[0].trim_ascii().contains(&b' ');
    let is_prose =
        stands_apart && title.values[0].iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
    let is_title = match is_padded {
        _ if has_header => true,
        // Without a header, a padded title is told from a row with empty values only by its looks.
        true => is_prose && !rows[start..].iter().any(is_sparse),
        false => bad_rows == BadRows::Fail,
    };
    if is_title { start } else { 0 }
}
