//! Shows a result as a table.

use std::sync::Mutex;

use datafusion::arrow::array::{Array, RecordBatch};
use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::STANDARD_OUTPUT;
use mrjoin_core::parallel::lock;
use mrjoin_core::rows::Finish;
use mrjoin_core::screen::Screen;

use super::Sink;
use crate::values::bytes::restore;
use crate::values::format::formatter;

pub struct Terminal(Mutex<Option<(Screen, Box<dyn Finish>)>>);

impl Terminal {
    pub fn new(names: &[String], writer: Box<dyn Finish>) -> Terminal {
        let mut screen = Screen::default();
        screen.name_columns(names.iter().map(|name| restored(name.clone().into_bytes())));
        Terminal(Mutex::new(Some((screen, writer))))
    }
}

fn restored(mut value: Vec<u8>) -> Vec<u8> {
    restore(&mut value);
    value
}

impl Sink for Terminal {
    fn write(&self, batch: &RecordBatch) -> Result<()> {
        let Some((screen, _)) = &mut *lock(&self.0) else { return Ok(()) };
        let shown = batch.num_rows().min(screen.room());
        let columns = batch
            .columns()
            .iter()
            .map(|array| Ok((formatter(array)?, array.logical_nulls())))
            .collect::<Result<Vec<_>>>()?;
        for row in 0..shown {
            screen.push(columns.iter().map(|(format, nulls)| {
                let mut value = Vec::new();
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    value.extend(b"NULL")
                } else {
                    format(row, &mut value)
                }
                restored(value)
            }));
        }
        screen.left_out += batch.num_rows() - shown;
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        let Some((screen, mut writer)) = lock(&self.0).take() else { return Ok(()) };
        writer
            .write_all(screen.render().as_bytes())
            .and_then(|()| writer.finish())
            .context(Kind::Output, STANDARD_OUTPUT)
    }
}
