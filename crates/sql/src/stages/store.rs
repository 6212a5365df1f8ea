//! Writes rows as files of blocks, for a later stage.

use std::io::Write;
use std::sync::Mutex;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::Location;
use mrjoin_core::parallel::lock;
use mrjoin_core::rows::Finish;
use mrjoin_core::shuffle::wire::Framing;

use super::report::{Content, Report, Written};
use crate::exec::KeyFilter;
use crate::exec::blocks::{Packer, for_each_row, rows_in};
use crate::exec::formula::Formula;
use crate::failure::Ours;
use crate::output::Sink;

/// Files are dealt to tasks whole, and this much lies in one of HDFS's blocks.
pub const FILE_BYTES: u64 = 120 << 20;
const BLOCK_BYTES: usize = 256 << 10;

pub struct Store {
    folder: Location,
    /// The start of its files' names.
    name: String,
    schema: SchemaRef,
    keys: Vec<(usize, Formula)>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    packer: Packer,
    /// The file of blocks comes first, and then one for each key.
    open: Vec<Option<(Written, Box<dyn Finish>)>>,
    begun: usize,
    report: Report,
}

impl Store {
    pub fn new(folder: Location, name: String, schema: SchemaRef, keys: Vec<(usize, Formula)>) -> Store {
        let state = Mutex::new(State { open: (0..=keys.len()).map(|_| None).collect(), ..State::default() });
        Store { folder, name, schema, keys, state }
    }

    /// Once it is finished.
    pub fn report(&self) -> Report {
        std::mem::take(&mut lock(&self.state).report)
    }

    fn append(&self, state: &mut State, slot: usize, content: Content, bytes: &[u8]) -> Result<()> {
        if state.open[slot].is_none() {
            let path = format!("{}-{:05}", self.name, state.begun);
            let writer = self.folder.create_part(&path, None, 1)?;
            let content =
                if let Content::Blocks { .. } = content { Content::Blocks { rows: 0 } } else { content };
            state.open[slot] = Some((Written { path, bytes: 0, partition: String::new(), content }, writer));
            state.begun += 1;
        }
        let (file, writer) = state.open[slot].as_mut().expect("it was just opened");
        writer.write_all(bytes).context(Kind::Output, &self.folder)?;
        file.bytes += bytes.len() as u64;
        if let (Content::Blocks { rows }, Content::Blocks { rows: more }) = (&mut file.content, content) {
            *rows += more;
        }
        if file.bytes >= FILE_BYTES { self.close(state, slot) } else { Ok(()) }
    }

    fn close(&self, state: &mut State, slot: usize) -> Result<()> {
        let Some((file, writer)) = state.open[slot].take() else { return Ok(()) };
        state.report.files.push(file);
        writer.finish().context(Kind::Output, &self.folder)
    }

    fn flush(&self, state: &mut State) -> Result<()> {
        let (Some(packed), mut frame) = (state.packer.take(), Vec::new()) else { return Ok(()) };
        Framing::Packed.write(&[], &[], &packed, &mut frame);
        self.append(state, 0, Content::Blocks { rows: rows_in(&packed) }, &frame)
    }
}

impl Sink for Store {
    fn write(&self, batch: &RecordBatch) -> Result<()> {
        let state = &mut *lock(&self.state);
        for (index, (part, key)) in self.keys.iter().enumerate() {
            let mut numbers = Vec::new();
            KeyFilter::collect(&key.column(batch).ours()?, &mut numbers);
            self.append(
                state,
                1 + index,
                Content::Keys(*part),
                &Vec::from_iter(numbers.into_iter().flat_map(i64::to_le_bytes)),
            )?;
        }
        for_each_row(batch, &self.schema, |_, row| {
            state.report.bytes += 2 + row.len() as u64;
            if state.packer.push(row, BLOCK_BYTES) { self.flush(state) } else { Ok(()) }
        })
    }

    fn finish(&self) -> Result<()> {
        let state = &mut *lock(&self.state);
        self.flush(state).and_then(|()| (0..=self.keys.len()).try_for_each(|slot| self.close(state, slot)))
    }
}
