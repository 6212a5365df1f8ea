//! The first rows of a file, for the checks that need to see several.

use std::collections::BTreeMap;

use crate::rows::{Chunk, Format, LineBreaks, MAX_COLUMNS, Scanner, end_of_line};
use crate::text::Text;

const MOST_ROWS: usize = 50;

pub struct PreviewRow {
    pub line: u64,
    pub values: Vec<Text>,
}

/// Rows that are not blank, up to the first that cannot be scanned.
pub struct Preview(pub Vec<PreviewRow>);

impl Preview {
    pub fn new(chunk: &Chunk, format: Format) -> Preview {
        let line_end = |&end: &usize| end_of_line(&chunk.bytes[end..]).map(|length| end + length);
        let end = std::iter::successors(Some(0), line_end).take(4 * MOST_ROWS).last().unwrap_or(0);
        let mut scanner = Scanner::default();
        let mut rows = scanner.scan(&chunk.bytes[..end], format, LineBreaks::Quoted);
        let mut kept = Vec::new();
        while let Ok(Some(row)) = rows.next_row() {
            if kept.len() == MOST_ROWS || row.width() > MAX_COLUMNS {
                break;
            }
            if !row.is_blank() {
                let values = row.values().map(Text::from).collect();
                kept.push(PreviewRow { line: chunk.line + rows.lines_before(), values });
            }
        }
        Preview(kept)
    }

    pub fn first_width(&self) -> Option<usize> {
        self.0.first().map(|row| row.values.len())
    }

    /// The width of most rows. Of several such it is `on_a_tie`, or else the widest.
    pub fn usual_width(&self, on_a_tie: Option<usize>) -> Option<usize> {
        let mut rows_by_width = BTreeMap::new();
        self.0.iter().for_each(|row| *rows_by_width.entry(row.values.len()).or_insert(0) += 1);
        rows_by_width
            .into_iter()
            .max_by_key(|&(width, rows)| (rows, Some(width) == on_a_tie))
            .map(|(width, _)| width)
    }

    /// Whether this looks like a table: several columns, and nearly all rows as wide as the first.
    pub fn is_tabular(&self) -> bool {
        let alike = self.0.iter().filter(|row| Some(row.values.len()) == self.first_width()).count();
        self.first_width() > Some(1) && alike * 5 >= self.0.len() * 4
    }
}
