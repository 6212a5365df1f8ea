//! Where a result's rows go.

mod columnar;
mod lines;
mod partitions;
mod parts;
mod serde_text;
mod terminal;
mod text;

use std::sync::Arc;

use mrjoin_core::error::{Context, Kind, Result, bail};
use mrjoin_core::rows::{Finish, Value};
use mrjoin_values::{Batch, Dialect, Field, Type};
use serde::{Deserialize, Serialize};

pub use self::partitions::check_partition_count;
pub use self::parts::{PartFormat, Written};
pub use crate::columnar::Compression;
use crate::layout::TextLayout;
use crate::orc::OrcWriter;
use crate::parquet::ParquetWriter;
use crate::text::TextOutput;

/// Any thread may write a batch at any time.
pub trait Sink: Send + Sync {
    fn write(&self, batch: &Batch) -> Result<()>;
    fn finish(&self) -> Result<()>;

    /// Lets go of as much memory as it can.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Takes rows that are the output's bytes already.
    fn as_text(&self) -> Option<&dyn mrjoin_core::join::Sink> {
        None
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Encoding {
    /// Delimited text, as flags describe it.
    Text {
        output: Arc<TextOutput>,
        has_header: bool,
    },
    /// Text as a table's declaration describes it.
    Declared {
        layout: Arc<TextLayout>,
        has_header: bool,
    },
    /// What `hive` and `spark-sql` print.
    Shell {
        has_header: bool,
    },
    Terminal,
    Parquet(Compression),
    Orc(Compression),
}

/// What a sink must know of a result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    pub encoding: Encoding,
    pub fields: Vec<Field>,
    /// For each column of a batch, how many of the fields it holds, if it is the output's text already.
    pub spans: Vec<Option<usize>>,
    pub dialect: Dialect,
}

impl Output {
    pub fn new(encoding: Encoding, fields: Vec<Field>, dialect: &Dialect) -> Result<Output> {
        if let Some(field) =
            fields.iter().find(|field| field.ty.contains(&|ty| matches!(ty, Type::Interval(_))))
        {
            bail!(
                Usage,
                "{} is an interval, which is not supported as a result; use datediff or unix_timestamp",
                field.name
            );
        }
        let mut seen = std::collections::HashSet::new();
        match (&encoding, fields.iter().find(|field| !seen.insert(field.name.to_lowercase()))) {
            (Encoding::Parquet(_) | Encoding::Orc(_), Some(Field { name, .. })) => {
                bail!(
                    Usage,
                    "two columns are called {name}, which Parquet and ORC cannot hold; rename one with AS"
                )
            }
            (Encoding::Declared { layout, .. }, _) => serde_text::check(layout, &fields)?,
            _ => {}
        }
        Ok(Output { encoding, spans: vec![None; fields.len()], fields, dialect: dialect.clone() })
    }

    /// With its line end; empty if there is none.
    pub fn header(&self) -> Result<Vec<u8>> {
        let names = self.fields.iter().map(|field| field.name.as_bytes());
        let mut line = Vec::new();
        match &self.encoding {
            Encoding::Text { output, has_header: true } => {
                output.writing.write_all(names.map(Value::Text), &mut line)?
            }
            Encoding::Declared { layout, has_header: true } => {
                serde_text::output_of(layout).writing.write_all(names.map(Value::Text), &mut line)?
            }
            Encoding::Shell { has_header: true } => line = Vec::from_iter(names).join(&b'\t'),
            _ => return Ok(line),
        }
        line.push(b'\n');
        Ok(line)
    }

    /// That of a part's name.
    pub fn suffix(&self) -> &'static str {
        match self.encoding {
            Encoding::Parquet(_) => ".parquet",
            Encoding::Orc(_) => ".orc",
            _ => "",
        }
    }

    pub fn is_columnar(&self) -> bool {
        !self.suffix().is_empty()
    }

    /// `name` is the file's, for errors. Each thread may take `memory` for the rows that it encodes.
    pub fn sink(&self, name: &str, out: Box<dyn Finish>, memory: usize) -> Result<Arc<dyn Sink>> {
        Ok(match self.encoding {
            Encoding::Terminal => Arc::new(terminal::Terminal::new(&self.fields, out)),
            Encoding::Parquet(compression) => {
                let writer = ParquetWriter::new(&self.fields, compression, &self.dialect.zone, out)
                    .context(Kind::Output, name)?;
                Arc::new(columnar::ColumnarSink::new(writer, &self.fields, name, memory))
            }
            Encoding::Orc(compression) => {
                let writer = OrcWriter::new(&self.fields, compression, out).context(Kind::Output, name)?;
                Arc::new(columnar::ColumnarSink::new(writer, &self.fields, name, memory))
            }
            _ => Arc::new(text::TextSink::new(self.clone(), name, out)?),
        })
    }
}
