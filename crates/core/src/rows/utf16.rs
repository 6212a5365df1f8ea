//! UTF-16 to UTF-8. Malformed text is an error: mended with U+FFFD, two different keys would match.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::Reader;
use crate::error::error;

/// Turns UTF-16 with a byte-order mark into UTF-8, and leaves all else as it is.
pub fn transcode(mut reader: Reader) -> io::Result<Reader> {
    let mut start = Vec::new();
    reader.by_ref().take(2).read_to_end(&mut start)?;
    Ok(match Encoding::for_bom(&start) {
        Some((encoding, mark)) if encoding != UTF_8 => Box::new(Utf16 {
            reader: BufReader::with_capacity(64 << 10, reader),
            decoder: Some(encoding.new_decoder_without_bom_handling()),
            offset: mark,
            text: Cursor::default(),
        }),
        _ => Box::new(Cursor::new(start).chain(reader)),
    })
}

struct Utf16 {
    reader: BufReader<Reader>,
    /// `None` at the end.
    decoder: Option<Decoder>,
    offset: usize,
    text: Cursor<Vec<u8>>,
}

impl Read for Utf16 {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder
            && self.text.fill_buf()?.is_empty()
        {
            let bytes = self.reader.fill_buf()?;
            let (is_last, mut text) = (bytes.is_empty(), vec![0; 2 * bytes.len() + 8]);
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut text, is_last);
            self.offset += read;
            if let DecoderResult::Malformed(length, after) = result {
                let at = self.offset - usize::from(length + after);
                return Err(io::Error::other(error!(
                    Data,
                    "the UTF-16 is malformed or cut short at byte {at}"
                )));
            }
            text.truncate(written);
            self.text = Cursor::new(text);
            self.reader.consume(read);
            self.decoder.take_if(|_| is_last);
        }
        self.text.read(buffer)
    }
}
