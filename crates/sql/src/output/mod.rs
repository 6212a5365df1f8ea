//! Where a result's rows go.

mod terminal;
mod text;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use mrjoin_core::error::Result;
use mrjoin_core::rows::Finish;

use crate::text::TextOutput;

/// Any thread may write a batch at any time.
pub trait Sink: Send + Sync {
    fn write(&self, batch: &RecordBatch) -> Result<()>;
    fn finish(&self) -> Result<()>;
}

#[derive(Clone)]
pub enum Encoding {
    Text { output: Arc<TextOutput>, has_header: bool },
    Terminal,
}

/// What a sink must know of a result.
#[derive(Clone)]
pub struct Heading {
    pub names: Vec<String>,
    /// For each column of a batch, how many of the result's it holds, if it is the output's text already.
    pub spans: Vec<Option<usize>>,
}

impl Encoding {
    /// `name` is the file's, for errors.
    pub fn sink(&self, heading: &Heading, name: &str, writer: Box<dyn Finish>) -> Result<Arc<dyn Sink>> {
        Ok(match self {
            Encoding::Text { output, has_header } => {
                Arc::new(text::TextSink::new(output.clone(), heading, *has_header, name, writer)?)
            }
            Encoding::Terminal => Arc::new(terminal::Terminal::new(&heading.names, writer)),
        })
    }
}
