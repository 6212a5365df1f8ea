//! Values as the text of an output.

use mrjoin_core::error::Result;
use mrjoin_core::rows::{Value, Writing};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TextOutput {
    pub writing: Writing,
    /// A null, as it is written.
    pub null: Vec<u8>,
}

impl TextOutput {
    pub fn new(writing: Writing, fill: Option<&[u8]>) -> Result<TextOutput> {
        let mut null = Vec::new();
        writing
            .write(fill.map_or(Value::Null, Value::Plain), &mut null)
            .map_err(|error| error.at("--fill"))?;
        Ok(TextOutput { writing, null })
    }

    #[inline]
    pub fn write(&self, value: Option<&[u8]>, out: &mut Vec<u8>) -> Result<()> {
        match value {
            Some(text) => return self.writing.write(Value::Text(text), out),
            None => out.extend_from_slice(&self.null),
        }
        Ok(())
    }
}
