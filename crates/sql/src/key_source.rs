//! Where a join's keys are stored, for explaining why they do not match. The explanations read text.

use std::io::Cursor;
use std::sync::Arc;

use mrjoin_core::error::Result;
use mrjoin_core::files::{DataFile, list_table};
use mrjoin_core::plan::{RowRules, Schema, TableDef, TableId};
use mrjoin_core::rows::{LineBreaks, Value, Writing};
use mrjoin_core::spec::{BadRows, Column, Columns, TableSpec};
use mrjoin_formats::{Piece, Reader, Reading};
use mrjoin_planner::TableLine;
use mrjoin_storage::interrupt::Cleanup;
use mrjoin_storage::private_folder;
use mrjoin_values::format::text_of;

/// A table of text that is not declared.
#[derive(Clone)]
pub struct TextTable {
    pub files: Vec<DataFile>,
    pub def: TableDef,
    pub schema: Schema,
}

#[derive(Clone)]
pub struct KeySource {
    pub(crate) line: TableLine,
    /// Of just the key's columns.
    pub(crate) reading: Arc<Reading>,
}

impl TextTable {
    pub(crate) fn of(TableLine { table, splits }: &TableLine) -> Option<TextTable> {
        let layout = table.layout.as_text().filter(|_| table.definition.is_none())?;
        Some(TextTable {
            files: splits.iter().map(|split| split.file.clone()).collect(),
            def: layout.def.clone(),
            schema: layout.schema.clone(),
        })
    }

    fn keyed(mut self, key: impl Iterator<Item = usize>) -> TextTable {
        self.def.format.key = key.map(|column| Column::Number(column + 1)).collect();
        self
    }
}

impl KeySource {
    pub fn is_declared(&self) -> bool {
        self.line.table.definition.is_some()
    }

    pub fn text(&self) -> Option<TextTable> {
        Some(
            TextTable::of(&self.line)?
                .keyed(self.reading.fields.iter().map(|field| field.source.columns().start)),
        )
    }

    /// The table as text, with the key in its format. Of any other table, that is a temporary copy of the first keys.
    pub fn as_text(&self) -> Result<(TextTable, Option<Cleanup>)> {
        if let Some(table) = self.text() {
            return Ok((table, None));
        }
        let (name, width) = (&self.reading.table, self.reading.fields.len());
        let format = TableSpec {
            header_is_stated: true,
            columns: Some(Columns::Count(width)),
            ..TableSpec::default()
        };
        let schema = Schema::given(&format, format.format_of("")).expect("its width is given");
        let (folder, cleanup) = private_folder()?;
        let copy = folder.join(&name.replace(['/', '.', '*', '=', '_'], "-"));
        copy.write(Cursor::new(
            self.first_keys(Writing { format: schema.format, line_breaks: LineBreaks::Quoted })?,
        ))?;
        let rules = RowRules {
            bad_rows: BadRows::Skip,
            as_is: true,
            is_declared: false,
            knows_quotes: true,
            keeps_quoted_blanks: false,
        };
        let def = TableDef::new(TableId::Named(name.clone()), format, rules);
        Ok((TextTable { files: list_table(&copy)?, def, schema }.keyed(0..width), Some(cleanup)))
    }

    fn first_keys(&self, writing: Writing) -> Result<Vec<u8>> {
        const ENOUGH: usize = 256 << 10;
        let (reader, fields) =
            (Reader::open(self.line.splits.to_vec(), self.reading.clone())?, &self.reading.fields);
        let (mut cursor, mut text, mut pieces) = (reader.cursor(&|_| true), Vec::new(), 0..64);
        while text.len() < ENOUGH && pieces.next().is_some() && cursor.advance()? {
            let parts = (0..fields.len())
                .map(|field| Ok(cursor.column(field, None)?.into_column()))
                .collect::<Result<Vec<_>>>()?;
            for row in 0..cursor.rows() {
                let values: Option<Vec<_>> =
                    parts.iter().zip(fields).map(|(part, field)| text_of(part, &field.ty, row)).collect();
                let mut line = Vec::new();
                // A key with a tab or a line break is left out of the sample.
                if values.is_some_and(|values| {
                    writing.write_all(values.iter().map(|value| Value::Plain(value)), &mut line).is_ok()
                }) {
                    text.extend(line.into_iter().chain([b'\n']));
                }
            }
        }
        Ok(text)
    }
}
