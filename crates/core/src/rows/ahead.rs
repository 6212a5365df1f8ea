//! Runs a slow reader, such as a decompressor, on a thread of its own.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use super::Reader;

/// A look at a file's start, or a small file, is not worth a thread.
const FIRST: u64 = 1 << 20;
const BUFFER: usize = 512 << 10;
/// Enough for the readers to go on while the scheduler gives this thread's core to another.
const BUFFERS: usize = 16;

pub(super) enum Ahead {
    /// With what it has read.
    Here(Reader, u64),
    /// A buffer comes back empty at the end.
    Beside {
        current: Cursor<Vec<u8>>,
        full: Receiver<io::Result<Vec<u8>>>,
        spent: Sender<Vec<u8>>,
    },
    Ended,
}

impl Ahead {
    pub fn wrap(reader: Reader) -> Reader {
        Box::new(Ahead::Here(reader, 0))
    }

    fn start(&mut self, mut reader: Reader) -> io::Result<()> {
        let ((spent, empty), (filled, full)) = (channel(), channel());
        (1..BUFFERS).try_for_each(|_| spent.send(Vec::new())).expect("the receiver is here");
        *self = Ahead::Beside { current: Cursor::default(), full, spent };
        thread::Builder::new().spawn(move || {
            for mut buffer in empty {
                let outcome = fill(&mut reader, &mut buffer);
                // What came before an error is passed on first, so that its line is named.
                if outcome.is_err() && !buffer.is_empty() {
                    let _ = filled.send(Ok(std::mem::take(&mut buffer)));
                }
                let is_last = buffer.is_empty();
                if filled.send(outcome.map(|()| buffer)).is_err() || is_last {
                    break;
                }
            }
        })?;
        Ok(())
    }
}

fn fill(reader: &mut Reader, buffer: &mut Vec<u8>) -> io::Result<()> {
    buffer.resize(BUFFER, 0);
    let mut length = 0;
    let outcome = loop {
        match reader.read(&mut buffer[length..]) {
            Ok(more @ 1..) if length + more < BUFFER => length += more,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            last => break last.map(|more| length += more),
        }
    };
    buffer.truncate(length);
    outcome
}

impl Read for Ahead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Ahead::Here(reader, read @ ..FIRST) => reader.read(buffer).inspect(|&more| *read += more as u64),
            Ahead::Here(reader, _) => {
                let reader = std::mem::replace(reader, Box::new(io::empty()));
                self.start(reader).and_then(|()| self.read(buffer))
            }
            Ahead::Beside { current, full, spent } => {
                if current.fill_buf()?.is_empty() {
                    let next =
                        full.recv().map_err(|_| io::Error::other("the reading thread has stopped"))??;
                    if next.is_empty() {
                        *self = Ahead::Ended;
                        return Ok(0);
                    }
                    // The thread may be done already.
                    let _ = spent.send(std::mem::replace(current, Cursor::new(next)).into_inner());
                }
                current.read(buffer)
            }
            Ahead::Ended => Ok(0),
        }
    }
}
