//! Shows a result as a table.

use std::sync::Mutex;

use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::STANDARD_OUTPUT;
use mrjoin_core::parallel::lock;
use mrjoin_core::rows::Finish;
use mrjoin_core::screen::Screen;
use mrjoin_values::{Batch, Field, format};

use super::Sink;

pub struct Terminal {
    fields: Vec<Field>,
    screen: Mutex<Option<(Screen, Box<dyn Finish>)>>,
}

impl Terminal {
    pub fn new(fields: &[Field], out: Box<dyn Finish>) -> Terminal {
        let mut screen = Screen::default();
        screen.name_columns(fields.iter().map(|field| &field.name));
        Terminal { fields: fields.to_vec(), screen: Mutex::new(Some((screen, out))) }
    }
}

impl Sink for Terminal {
    fn write(&self, batch: &Batch) -> Result<()> {
        let Some((screen, _)) = &mut *lock(&self.screen) else { return Ok(()) };
        let shown = batch.rows.min(screen.room());
        for row in 0..shown {
            let values = batch
                .columns
                .iter()
                .zip(&self.fields)
                .map(|(column, field)| format::text_of(column, &field.ty, row));
            screen.push(values.map(|value| value.unwrap_or(b"NULL".into())));
        }
        screen.left_out += batch.rows - shown;
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        let Some((screen, mut out)) = lock(&self.screen).take() else { return Ok(()) };
        out.write_all(screen.render().as_bytes())
            .and_then(|()| out.finish())
            .context(Kind::Output, STANDARD_OUTPUT)
    }
}
