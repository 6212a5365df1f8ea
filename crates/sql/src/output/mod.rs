//! Where a result's rows go.

mod bounds;
mod parquet;
mod partitions;
mod terminal;
mod text;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::DataType;
use mrjoin_core::error::Result;
use mrjoin_core::rows::{Finish, Value};
use serde::{Deserialize, Serialize};

pub use self::parquet::check_names;
pub use self::partitions::{Opener, Partitions, check_partition_count};
use crate::text::TextOutput;
use crate::values::Zone;

/// Any thread may write a batch at any time.
pub trait Sink: Send + Sync {
    fn write(&self, batch: &RecordBatch) -> Result<()>;
    fn finish(&self) -> Result<()>;

    /// Takes rows that are the output's bytes already.
    fn as_text(&self) -> Option<&dyn mrjoin_core::join::Sink> {
        None
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Encoding {
    Text { output: Arc<TextOutput>, has_header: bool },
    Parquet { zone: Zone, group_bytes: usize },
    Terminal,
}

/// What a sink must know of a result.
#[derive(Clone, Serialize, Deserialize)]
pub struct Heading {
    pub names: Vec<String>,
    pub types: Vec<DataType>,
    /// For each column of a batch, how many of the result's it holds, if it is the output's text already.
    pub spans: Vec<Option<usize>>,
}

impl Encoding {
    /// For a process with this much memory.
    pub fn within(self, memory: u64, threads: usize) -> Encoding {
        let Encoding::Parquet { zone, .. } = self else { return self };
        Encoding::Parquet { zone, group_bytes: (memory as usize / (8 * threads)).clamp(1 << 20, 128 << 20) }
    }

    /// With its line end; empty if there is none.
    pub fn header(&self, heading: &Heading) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        if let Encoding::Text { output, has_header: true } = self {
            output
                .writing
                .write_all(heading.names.iter().map(|name| Value::Text(name.as_bytes())), &mut line)?;
            line.push(b'\n');
        }
        Ok(line)
    }

    /// `name` is the file's, for errors.
    pub fn sink(&self, heading: &Heading, name: &str, writer: Box<dyn Finish>) -> Result<Arc<dyn Sink>> {
        Ok(match self {
            Encoding::Text { output, .. } => {
                Arc::new(text::TextSink::new(output.clone(), heading, self.header(heading)?, name, writer)?)
            }
            &Encoding::Parquet { zone, group_bytes } => {
                Arc::new(parquet::ParquetSink::new(heading, zone, group_bytes, name, writer)?)
            }
            Encoding::Terminal => Arc::new(terminal::Terminal::new(&heading.names, writer)),
        })
    }
}
