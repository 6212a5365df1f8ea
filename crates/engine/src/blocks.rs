//! A batch as bytes, for spill files and for the files that stages exchange. It is an Arrow IPC stream.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::buffer::Buffer;
use arrow::datatypes::{Field, Schema};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use mrjoin_core::error::{Result, error};
use mrjoin_values::Batch;

pub fn encode(batch: &Batch) -> Vec<u8> {
    let write = || {
        let Batch { columns, rows } = batch.compact();
        let fields = columns.iter().map(|column| Field::new("", column.data_type().clone(), true));
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let mut writer = StreamWriter::try_new(Vec::new(), &schema)?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        writer.write(&RecordBatch::try_new_with_options(schema, columns, &options)?)?;
        writer.into_inner()
    };
    write().expect("Arrow writes all our types")
}

pub fn decode(bytes: Vec<u8>) -> Result<Batch> {
    let first = StreamDecoder::new().decode(&mut Buffer::from(bytes));
    let batch = first.and_then(|first| first.ok_or(ArrowError::IpcError("it is empty".into())));
    let batch = batch.map_err(|cause| error!(Shuffle, "a block of rows is damaged: {cause}"))?;
    // Its columns share one buffer, which each would otherwise keep whole.
    Ok(Batch::new(batch.columns().to_vec(), batch.num_rows()).compact())
}
