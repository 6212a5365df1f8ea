//! Finds the columns that a scan needs, in one walk over a row's marks.

use std::ops::Range;

use super::{Row, Run};
use crate::cpu::Cpu;

pub struct Bounds {
    /// The columns whose start is needed, in order. Column 0 is never among them.
    wanted: Vec<usize>,
    /// By column. One past the last, it is as if a delimiter ended the row.
    starts: Vec<usize>,
}

impl Bounds {
    /// Only these runs of columns can be asked for.
    pub fn new(runs: impl Iterator<Item = Range<usize>>) -> Bounds {
        let mut wanted =
            Vec::from_iter(runs.flat_map(|run| [run.start, run.end]).filter(|&column| column > 0));
        wanted.sort_unstable();
        wanted.dedup();
        Bounds { starts: vec![0; wanted.last().map_or(1, |last| last + 1)], wanted }
    }

    /// The row that the next calls are about. It has all the columns of the runs.
    #[inline(always)]
    pub fn find(&mut self, row: Row, cpu: Cpu) {
        // The marks before `word`, and one for the first column.
        let (mut word, mut passed, starts) = (0, 1, &mut self.starts[..]);
        for &column in &self.wanted {
            if column == row.width {
                starts[column] = row.bytes.len() + 1;
                continue;
            }
            while let through = passed + row.marks[word].count_ones() as usize
                && through <= column
            {
                (word, passed) = (word + 1, through);
            }
            starts[column] = 64 * word + cpu.nth_bit(row.marks[word], column - passed) + 1;
        }
    }

    /// Adjacent values with the bytes between them.
    #[inline(always)]
    pub fn span<'a>(&self, row: Row<'a>, columns: Range<usize>) -> &'a [u8] {
        &row.bytes[self.starts[columns.start]..self.starts[columns.end] - 1]
    }

    #[inline(always)]
    pub fn run<'a>(&self, row: Row<'a>, columns: Range<usize>) -> Run<'a> {
        Run { row, start: self.starts[columns.start], bytes: self.span(row, columns.clone()), columns }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Delimiter, Format, LineBreaks, Scanner};
    use super::*;

    #[test]
    fn any_run_is_found_however_long_the_values() {
        for (cpu, seed) in Cpu::available().flat_map(|cpu| (0..300).map(move |seed| (cpu, seed))) {
            let values =
                Vec::from_iter((0..=seed % 23).map(|n: usize| "v".repeat(n * seed % [3, 20, 150][seed % 3])));
            let runs = (0..values.len()).step_by(1 + seed % 7).map(|n| n..values.len().min(n + 1 + seed % 4));
            let (line, mut scanner) = (values.join(",") + "\n", Scanner::default());
            let mut rows =
                scanner.scan(line.as_bytes(), Format::new(Delimiter::COMMA, None), LineBreaks::Quoted);
            let (row, mut bounds) = (rows.next_row_on(cpu).unwrap().unwrap(), Bounds::new(runs.clone()));
            bounds.find(row, cpu);
            for run in runs {
                assert_eq!(bounds.span(row, run.clone()), values[run].join(",").as_bytes());
            }
        }
    }
}
