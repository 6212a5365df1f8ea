//! Rows do not depend on where chunks end or on the processor, and survive being written and scanned again.
#![no_main]

use mrjoin_core::cpu::Cpu;
use mrjoin_core::rows::{Bounds, Chunk, Chunker, Delimiter, Format, LineBreaks, Scanner, Value, Writing};

/// Each row's line and values, or `None` after an error.
fn scan(text: &[u8], format: Format, chunk_size: usize, cpu: Cpu) -> Option<Vec<(u64, Vec<Vec<u8>>)>> {
    let mut chunker = Chunker::new(Box::new(std::io::Cursor::new(text.to_vec())), chunk_size);
    chunker.respect_quotes(format);
    let (mut chunk, mut scanner, mut all) = (Chunk::default(), Scanner::default(), Vec::new());
    while chunker.next_chunk(&mut chunk).ok()? {
        let mut rows = scanner.scan(&chunk.bytes, format, LineBreaks::Quoted);
        while let Some(row) = rows.next_row_on(cpu).ok()? {
            let values: Vec<_> = row.values().map(<[u8]>::to_vec).collect();
            let mut bounds = Bounds::new((0..values.len()).map(|column| column..column + 1));
            bounds.find(row, cpu);
            for (column, value) in values.iter().enumerate() {
                assert_eq!(bounds.span(row, column..column + 1), value);
            }
            all.push((chunk.line + rows.lines_before(), values));
        }
    }
    Some(all)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, chunk_size, text @ ..] = input else { return };
    let delimiter = Delimiter::NAMED[usize::from(choice / 2) % Delimiter::NAMED.len()].1;
    let delimiter = if choice & 64 == 0 { delimiter } else { "::".parse().unwrap() };
    let format = Format { delimiter, quotes: choice % 2 == 1, escapes: *choice >= 128 };
    let rows = scan(text, format, text.len() + 1, Cpu::PORTABLE);
    assert_eq!(rows, scan(text, format, usize::from(*chunk_size) + 1, Cpu::best()));

    let writing = Writing { format: Format::new(Delimiter::COMMA, None), line_breaks: LineBreaks::Quoted };
    for (_, values) in
        rows.into_iter().flatten().filter(|(_, values)| !values[0].starts_with("\u{feff}".as_bytes()))
    {
        let mut line = Vec::new();
        writing.write_all(values.iter().map(|value| Value::Plain(value)), &mut line).unwrap();
        line.push(b'\n');
        assert_eq!(scan(&line, writing.format, 64, Cpu::best()), Some(vec![(1, values)]));
    }
});
