//! Where a join's keys are stored, for explaining why they do not match. The explanations read text.

use std::io::Cursor;

use datafusion::arrow::array::{Array, UInt32Array};
use mrjoin_core::error::Result;
use mrjoin_core::files::{DataFile, list_table};
use mrjoin_core::plan::{RowRules, Schema, TableDef, TableId};
use mrjoin_core::rows::{LineBreaks, Value, Writing};
use mrjoin_core::spec::{BadRows, Column, Columns, TableSpec};
use mrjoin_storage::interrupt::Cleanup;
use mrjoin_storage::private_folder;

use super::groups::decode;
use super::selection::{BATCH, Fields, Piece};
use crate::catalog::TableFile;
use crate::columnar::File;
use crate::values::format::formatter;

/// A table of text that is not declared.
#[derive(Clone)]
pub struct TextTable {
    pub files: Vec<DataFile>,
    pub def: TableDef,
    pub schema: Schema,
}

#[derive(Clone)]
pub enum KeyTable {
    Text(Box<TextTable>),
    Columnar(Fields, Vec<TableFile>),
}

#[derive(Clone)]
pub struct KeySource {
    pub table: KeyTable,
    pub key: Vec<usize>,
}

impl KeySource {
    pub fn text(&self) -> Option<TextTable> {
        let KeyTable::Text(table) = &self.table else { return None };
        Some(keyed((**table).clone(), self.key.iter().copied()))
    }

    /// The table as text, with the key in its format. Of Parquet and ORC, that is a temporary copy of the first keys.
    pub fn as_text(&self) -> Result<(TextTable, Option<Cleanup>)> {
        let (fields, files) = match &self.table {
            KeyTable::Text(table) => return Ok((keyed((**table).clone(), self.key.iter().copied()), None)),
            KeyTable::Columnar(fields, files) => (fields, files),
        };
        let format = TableSpec {
            header_is_stated: true,
            columns: Some(Columns::Count(self.key.len())),
            ..TableSpec::default()
        };
        let schema = Schema::given(&format, format.format_of("")).expect("its width is given");
        let (folder, cleanup) = private_folder()?;
        let copy = folder.join(&fields.source.table.name.replace(['/', '.', '*', '=', '_'], "-"));
        copy.write(Cursor::new(self.first_keys(
            fields,
            files,
            Writing { format: schema.format, line_breaks: LineBreaks::Quoted },
        )?))?;
        let rules = RowRules { bad_rows: BadRows::Skip, as_is: true, is_declared: false, knows_quotes: true };
        let def = TableDef::new(TableId::Named(fields.source.table.name.clone()), format, rules);
        Ok((keyed(TextTable { files: list_table(&copy)?, def, schema }, 0..self.key.len()), Some(cleanup)))
    }

    fn first_keys(&self, fields: &Fields, files: &[TableFile], writing: Writing) -> Result<Vec<u8>> {
        const ENOUGH: usize = 1 << 20;
        let mut text = Vec::new();
        for stored in files.iter().take(16) {
            let file = File::open(&stored.file)?;
            for piece in file
                .groups
                .first()
                .map(|_| decode(fields, &self.key, &file, 0, BATCH))
                .transpose()?
                .into_iter()
                .flatten()
            {
                let piece = piece?;
                let rows = UInt32Array::from_iter_values(0..piece.rows() as u32);
                let parts = self
                    .key
                    .iter()
                    .map(|&field| piece.column(fields, field, &rows))
                    .collect::<Result<Vec<_>>>()?;
                let formats = parts.iter().map(|part| formatter(part)).collect::<Result<Vec<_>>>()?;
                for row in (0..piece.rows()).filter(|&row| parts.iter().all(|part| part.is_valid(row))) {
                    let (mut values, mut line) = (vec![Vec::new(); parts.len()], Vec::new());
                    formats.iter().zip(&mut values).for_each(|(format, value)| format(row, value));
                    // A key with a tab or a line break is left out of the sample.
                    if writing.write_all(values.iter().map(|value| Value::Plain(value)), &mut line).is_ok() {
                        text.extend(line.into_iter().chain([b'\n']));
                    }
                }
                if text.len() > ENOUGH {
                    return Ok(text);
                }
            }
        }
        Ok(text)
    }
}

fn keyed(mut table: TextTable, key: impl Iterator<Item = usize>) -> TextTable {
    table.def.format.key = key.map(|column| Column::Number(column + 1)).collect();
    table
}
