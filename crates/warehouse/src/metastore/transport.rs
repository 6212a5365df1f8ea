//! A connection to the metastore: plain, in frames, or in the frames of SASL (RFC 4752).

use std::io::{self, BufReader, Cursor, Read, Write};
use std::net::TcpStream;

use super::gssapi::Context;

const LONGEST_FRAME: u32 = 1 << 30;

// The states of the handshake.
const START: u8 = 1;
const OK: u8 = 2;
const COMPLETE: u8 = 5;

// The layers of security that a server may offer.
const PLAIN: u8 = 1;
const SIGNED: u8 = 2;
const ENCRYPTED: u8 = 4;

pub struct Transport {
    socket: BufReader<TcpStream>,
    is_framed: bool,
    /// With whether frames are encrypted, and not just signed.
    protection: Option<(Context, bool)>,
    frame: Cursor<Vec<u8>>,
}

impl Transport {
    pub fn new(socket: TcpStream, is_framed: bool) -> Transport {
        Transport { socket: BufReader::new(socket), is_framed, protection: None, frame: Cursor::default() }
    }

    pub fn authenticate(&mut self, principal: &str) -> io::Result<()> {
        let mut context = Context::new(principal)?;
        let (mut token, mut is_complete) = context.step(b"")?;
        self.send_frame(&[START], b"GSSAPI")?;
        let offer = loop {
            let answer = self.exchange(OK, &token)?;
            if is_complete {
                break context.unwrap(&answer)?;
            }
            (token, is_complete) = context.step(&answer)?;
        };
        let layer = [ENCRYPTED, SIGNED, PLAIN]
            .into_iter()
            .find(|layer| offer.first().is_some_and(|offered| offered & layer != 0));
        let layer = layer.ok_or_else(|| io::Error::other("it offers no known protection"))?;
        let longest = if layer == PLAIN { 0 } else { 0xFF };
        self.exchange(COMPLETE, &context.wrap(&[layer, longest, longest, longest], false)?)?;
        self.is_framed = true;
        self.protection = (layer != PLAIN).then_some((context, layer == ENCRYPTED));
        Ok(())
    }

    fn exchange(&mut self, state: u8, token: &[u8]) -> io::Result<Vec<u8>> {
        self.send_frame(&[state], token)?;
        let mut state = [0];
        self.socket.read_exact(&mut state)?;
        match (state[0], self.receive_frame()?) {
            (OK | COMPLETE, answer) => Ok(answer),
            (_, refusal) => Err(io::Error::other(String::from_utf8_lossy(&refusal).into_owned())),
        }
    }

    fn send_frame(&mut self, before: &[u8], content: &[u8]) -> io::Result<()> {
        self.socket.get_mut().write_all(&[before, &(content.len() as u32).to_be_bytes(), content].concat())
    }

    fn receive_frame(&mut self) -> io::Result<Vec<u8>> {
        let (mut length, mut frame) = ([0; 4], Vec::new());
        self.socket.read_exact(&mut length)?;
        let length = u32::from_be_bytes(length);
        if length > LONGEST_FRAME
            || self.socket.by_ref().take(length.into()).read_to_end(&mut frame)? < length as usize
        {
            return Err(io::Error::other("its answer is no frame"));
        }
        Ok(frame)
    }

    pub fn send(&mut self, message: &[u8]) -> io::Result<()> {
        match &self.protection {
            Some((context, encrypts)) => self.send_frame(b"", &context.wrap(message, *encrypts)?),
            None if self.is_framed => self.send_frame(b"", message),
            None => self.socket.get_mut().write_all(message),
        }
    }
}

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.is_framed {
            return self.socket.read(buffer);
        } else if self.frame.position() == self.frame.get_ref().len() as u64 {
            let frame = self.receive_frame()?;
            self.frame = Cursor::new(
                self.protection.as_ref().map_or(Ok(frame.clone()), |(context, _)| context.unwrap(&frame))?,
            );
        }
        self.frame.read(buffer)
    }
}
