//! A result for people: its first rows, aligned, and a count of the rest.

use std::sync::Mutex;

use datafusion::arrow::array::{Array, RecordBatch};
use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::STANDARD_OUTPUT;
use mrjoin_core::parallel::lock;
use mrjoin_core::rows::Finish;
use mrjoin_core::text::count;
use unicode_width::UnicodeWidthStr;

use super::Sink;
use crate::values::bytes::restore;
use crate::values::format::formatter;

const MOST_ROWS: usize = 40;
const WIDEST: usize = 60;

pub struct Terminal(Mutex<Option<Screen>>);

struct Screen {
    /// The names, then the rows.
    lines: Vec<Vec<String>>,
    is_number: Vec<bool>,
    left_out: usize,
    writer: Box<dyn Finish>,
}

impl Terminal {
    pub fn new(names: &[String], writer: Box<dyn Finish>) -> Terminal {
        let names = names.iter().map(|name| cell(name.clone().into_bytes())).collect();
        Terminal(Mutex::new(Some(Screen { lines: vec![names], is_number: Vec::new(), left_out: 0, writer })))
    }
}

/// No value may steer the terminal.
fn cell(mut value: Vec<u8>) -> String {
    restore(&mut value);
    let text = String::from_utf8_lossy(&value);
    let shown = text
        .chars()
        .take(WIDEST)
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() });
    shown.chain(text.chars().nth(WIDEST).map(|_| "…".into())).collect()
}

impl Sink for Terminal {
    fn write(&self, batch: &RecordBatch) -> Result<()> {
        let Some(screen) = &mut *lock(&self.0) else { return Ok(()) };
        let shown = batch.num_rows().min(MOST_ROWS + 1 - screen.lines.len());
        let columns = batch
            .columns()
            .iter()
            .map(|array| Ok((formatter(array)?, array.logical_nulls())))
            .collect::<Result<Vec<_>>>()?;
        for row in 0..shown {
            let line = columns.iter().map(|(format, nulls)| {
                let mut value = Vec::new();
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    value.extend(b"NULL")
                } else {
                    format(row, &mut value)
                }
                cell(value)
            });
            screen.lines.push(line.collect());
        }
        screen.is_number = batch.columns().iter().map(|array| array.data_type().is_numeric()).collect();
        screen.left_out += batch.num_rows() - shown;
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        let Some(Screen { mut lines, is_number, left_out, mut writer }) = lock(&self.0).take() else {
            return Ok(());
        };
        let widths: Vec<_> = (0..lines[0].len())
            .map(|column| lines.iter().map(|line| line[column].width()).max().unwrap_or(0))
            .collect();
        lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
        let mut text = String::new();
        for line in lines {
            let pad = |(column, cell): (usize, &String)| {
                let padding = " ".repeat(widths[column] - cell.width());
                if is_number.get(column) == Some(&true) { padding + cell } else { format!("{cell}{padding}") }
            };
            text.extend([line.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end(), "\n"]);
        }
        if left_out > 0 {
            text += &format!("… and {}; -o or a pipe takes them all\n", count(left_out, "more row"));
        }
        writer
            .write_all(text.as_bytes())
            .and_then(|()| writer.finish())
            .context(Kind::Output, STANDARD_OUTPUT)
    }
}
