//! Where rows go.

use std::io::Write;
use std::sync::Mutex;

use crate::error::{Context, Kind, Result};
use crate::parallel::lock_soon;
use crate::rows::Finish;

/// Takes whole rows from any thread.
pub trait Sink: Sync {
    fn write(&self, bytes: &[u8]) -> Result<()>;
}

/// A writer, with its name for error messages.
pub struct Outlet<W> {
    pub name: String,
    writer: Mutex<W>,
}

impl<W> Outlet<W> {
    pub fn new(name: impl ToString, writer: W) -> Outlet<W> {
        Outlet { name: name.to_string(), writer: Mutex::new(writer) }
    }

    pub fn into_inner(self) -> W {
        self.writer.into_inner().expect("another thread panicked")
    }
}

impl Outlet<Box<dyn Finish>> {
    pub fn finish(self) -> Result<()> {
        let name = self.name.clone();
        self.into_inner().finish().context(Kind::Output, name)
    }
}

impl<W: Write + Send> Sink for Outlet<W> {
    fn write(&self, bytes: &[u8]) -> Result<()> {
        lock_soon(&self.writer).write_all(bytes).context(Kind::Output, &self.name)
    }
}
