//! The text shuffle in words, for people who want to see what mappers send.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use super::address::{Class, HELD, unspell};
use super::control::{Control, End};
use super::wire::{Frame, Framing, malformed, read_pieces};
use crate::error::{Context, Kind, Result};
use crate::files::{STANDARD_INPUT, STANDARD_OUTPUT};
use crate::join::Record;
use crate::join::key::readable;
use crate::plan::Scan;
use crate::side::{Side, Sides};
use crate::text::{count, list, printable};

/// The lines may be sorted or not. They are read twice, since a mapper gives the legend only at its end.
pub fn show(mut lines: impl Read, output: impl Write) -> Result<()> {
    let keep = |mut copy| io::copy(&mut lines, &mut copy).map(|_| copy);
    let copy = tempfile::tempfile().and_then(keep).context(Kind::Input, STANDARD_INPUT)?;
    let again = || (&copy).rewind().map(|()| BufReader::new(&copy)).context(Kind::Input, STANDARD_INPUT);
    Legend::of(again()?)?.show(again()?, BufWriter::new(output))
}

/// What it takes to read a row's line.
#[derive(Default)]
struct Legend {
    held: Option<Side>,
    key_parts: usize,
    pieces: Sides<usize>,
}

impl Legend {
    fn of(lines: impl BufRead) -> Result<Legend> {
        let mut legend = Legend::default();
        for_each_line(lines, |bucket, _, value| {
            if Class::of(bucket) == Some(Class::Control)
                && let Control::End(end) = Control::parse(value)?
            {
                legend.learn(&end)?;
            }
            Ok(())
        })?;
        Ok(legend)
    }

    fn learn(&mut self, End { shuffle_plan, tables, .. }: &End) -> Result<()> {
        (self.held, self.key_parts) = (Some(shuffle_plan.held), shuffle_plan.spec.tables.left.key.len());
        for side in Side::BOTH {
            if let Some(file) = tables[side].as_ref().and_then(|seen| seen.file_schema.as_ref()) {
                self.pieces[side] =
                    Scan::bind(&shuffle_plan.spec, side, &file.schema)?.projection.pieces.len();
            }
        }
        Ok(())
    }

    fn show(&self, lines: impl BufRead, mut output: impl Write) -> Result<()> {
        let mut previous = Vec::new();
        for_each_line(lines, |bucket, is_held, value| {
            // A mapper's start is sent twice.
            if Class::of(bucket) == Some(Class::Control)
                && std::mem::replace(&mut previous, value.into()) == value
            {
                return Ok(());
            }
            let line = match Class::of(bucket) {
                Some(Class::Control) => control(Control::parse(value)?),
                _ => self.row(bucket, is_held, value).ok_or_else(malformed)?,
            };
            writeln!(output, "{}", printable(&line, "\t")).context(Kind::Output, STANDARD_OUTPUT)
        })?;
        output.flush().context(Kind::Output, STANDARD_OUTPUT)
    }

    fn row(&self, bucket: &[u8], is_held: bool, value: &[u8]) -> Option<String> {
        let side = self.held.map(|held| if is_held { held } else { held.other() })?;
        let (mut key, mut body) = (Vec::new(), Vec::new());
        let key = match Class::of(bucket)? {
            Class::Null => "null".into(),
            _ => unspell(bucket, &mut key).map(|()| readable(&key, self.key_parts).to_string())?,
        };
        read_pieces(value, self.pieces[side], &mut body)?;
        let pieces = Record { key: &[], body: &body }.pieces(self.pieces[side]).map(String::from_utf8_lossy);
        Some(format!("key {key}\t{side}\t{}", Vec::from_iter(pieces).join("\t")))
    }
}

fn control(control: Control) -> String {
    match control {
        Control::Start(splits) => format!("# a mapper starts on {}", list(splits)),
        Control::End(end) => {
            let [left, right] = Side::BOTH.map(|side| count(end.rows[side] as usize, &format!("{side} row")));
            format!("# a mapper ends, after {left} and {right}")
        }
    }
}

/// `visit` gets the bucket, whether the row is held, and the value.
fn for_each_line(
    mut lines: impl BufRead,
    mut visit: impl FnMut(&[u8], bool, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut frame = Frame::default();
    let mut next = || -> Result<bool> {
        let more = Framing::Text.read(&mut lines, &mut frame)?;
        if more {
            let (bucket, tag) = frame.address.split_last_chunk().ok_or_else(malformed)?;
            visit(bucket, tag == HELD, &frame.value)?;
        }
        Ok(more)
    };
    for number in 1u64.. {
        if !next().map_err(|error| error.at(format_args!("standard input: line {number}")))? {
            break;
        }
    }
    Ok(())
}
