//! Hadoop's Snappy framing decodes or is refused, whatever the size of the reads.
#![no_main]

use std::io::{BufReader, Read};

use mrjoin_core::rows::snappy::Decoder;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let decode = |buffer: usize| {
        let mut text = Vec::new();
        Decoder::new(BufReader::with_capacity(buffer, input)).read_to_end(&mut text).ok().map(|_| text)
    };
    assert_eq!(decode(3), decode(4096));
});
