//! The reducer gives rows or an error for any input, in either framing.
#![no_main]

use mrjoin_core::join::{Block, Budget, Outlet};
use mrjoin_core::shuffle::Receiver;
use mrjoin_core::shuffle::wire::Framing;

/// Text lines as packed frames, so that a text seed gets the fuzzer past the control records and Snappy.
fn repacked(text: &[u8]) -> Vec<u8> {
    let mut frames = Vec::new();
    for line in text.split(|&byte| byte == b'\n') {
        match line.iter().position(|&byte| byte == b'\t').map(|tab| (&line[..tab], &line[tab + 1..])) {
            Some((address, value)) if address.starts_with(b"00") => {
                Framing::Packed.write(address, b"", value, &mut frames)
            }
            Some(([key @ .., a, b], body)) => {
                let mut block = Block::default();
                block.push(key, body);
                Framing::Packed.write(
                    &[b"04", key].concat(),
                    &[*a, *b],
                    &snap::raw::Encoder::new().compress_vec(&block.bytes).unwrap(),
                    &mut frames,
                );
            }
            _ => {}
        }
    }
    frames
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for (framing, input) in
        [(Framing::Text, input), (Framing::Packed, input), (Framing::Packed, &repacked(input))]
    {
        let outlet = Outlet::new("output", Vec::new());
        let budget = Budget { bytes: 1 << 20, may_spill: false };
        if let Ok(account) =
            Receiver::open(framing, input).and_then(|receiver| receiver.join(budget, &outlet))
        {
            let lines = outlet.into_inner().iter().filter(|&&byte| byte == b'\n').count();
            assert!(lines as u64 >= account.written);
        }
    }
});
