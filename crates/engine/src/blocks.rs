//! A batch as bytes, for spill files and for the files that stages exchange. It is an Arrow IPC stream.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema};
use arrow::error::ArrowError;
use arrow::ipc::CompressionType;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use mrjoin_core::error::{Result, error};
use mrjoin_values::Batch;

pub fn encode(batch: &Batch, compresses: bool) -> Vec<u8> {
    let write = || {
        let fields = batch.columns.iter().map(|column| Field::new("", column.data_type().clone(), true));
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let options = IpcWriteOptions::default()
            .try_with_compression(compresses.then_some(CompressionType::LZ4_FRAME))?;
        let mut writer = StreamWriter::try_new_with_options(Vec::new(), &schema, options)?;
        let rows = RecordBatchOptions::new().with_row_count(Some(batch.rows));
        writer.write(&RecordBatch::try_new_with_options(schema, batch.compact().columns, &rows)?)?;
        writer.into_inner()
    };
    write().expect("Arrow writes all our types")
}

pub fn decode(bytes: &[u8]) -> Result<Batch> {
    let first = StreamReader::try_new(bytes, None)
        .and_then(|mut all| all.next().unwrap_or(Err(ArrowError::IpcError("it is empty".into()))));
    let batch = first.map_err(|cause| error!(Shuffle, "a block of rows is damaged: {cause}"))?;
    // Its columns share one buffer, which each would otherwise keep whole.
    Ok(Batch::new(batch.columns().to_vec(), batch.num_rows()).compact())
}
