//! Standard input and pipes can be read once, but the driver looks at a table before and after the join.

use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use mrjoin_core::parallel::lock;
use mrjoin_core::rows::Reader;

/// How much of a stream the join itself keeps, for the explanation.
const KEPT: usize = 4 << 20;

#[derive(Clone)]
pub struct Stream(Arc<Mutex<Recording>>);

struct Recording {
    start: Vec<u8>,
    rest: Reader,
    /// Bytes after `start` were read and not kept.
    has_gap: bool,
}

impl Stream {
    pub fn new(rest: Reader) -> Stream {
        Stream(Arc::new(Mutex::new(Recording { start: Vec::new(), rest, has_gap: false })))
    }

    /// Reads from the start, and keeps what it reads. After `consume` it fails where the kept bytes end.
    pub fn peek(&self) -> Reader {
        Box::new(Playback { stream: self.clone(), offset: 0, keep: usize::MAX })
    }

    pub fn consume(&self) -> Reader {
        Box::new(Playback { stream: self.clone(), offset: 0, keep: KEPT })
    }
}

struct Playback {
    stream: Stream,
    offset: usize,
    keep: usize,
}

impl Read for Playback {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Recording { start, rest, has_gap } = &mut *lock(&self.stream.0);
        let length = if self.offset < start.len() {
            (&start[self.offset..]).read(buffer)?
        } else if *has_gap && self.offset < self.keep {
            return Err(io::Error::other("the stream was read already"));
        } else {
            let length = rest.read(buffer)?;
            if self.offset < self.keep {
                start.extend_from_slice(&buffer[..length])
            } else {
                *has_gap = true
            }
            length
        };
        self.offset += length;
        Ok(length)
    }
}
