//! Tells an error of a file from one of the way in which it was cut among tasks.
//!
//! A file is cut at line ends, and so inside any value that holds a line break. The task that has the value's start
//! knows. One that begins further on in it may fail in any way, and perhaps sooner.

use std::io::Read;

use mrjoin_core::error::{Error, Kind, Remedy};
use mrjoin_core::files::open_lines;
use mrjoin_core::rows::{Format, LineBreaks, MAX_ROW, Scanner};

use crate::stage::Input;

/// An error that whole files might not give becomes one of [`Kind::Setup`]. Each input comes with its format.
pub fn blame<'a>(error: Error, inputs: impl IntoIterator<Item = (&'a Input, Format)>) -> Error {
    let is_suspect = |(input, format): (&Input, Format)| {
        (format.quotes || format.escapes)
            && input.range != (0..input.file.status.size)
            && error.message.contains(&input.file.location.to_string())
            && (error.remedy == Some(Remedy::ReadWhole) || may_begin_in_a_value(input, format))
    };
    if error.kind == Kind::Data && inputs.into_iter().any(is_suspect) {
        return Error::new(Kind::Setup, error.message);
    }
    error
}

/// No row is longer than the stretch that is looked at.
fn may_begin_in_a_value(Input { file, range, .. }: &Input, format: Format) -> bool {
    let (before, mut text) = (range.start.saturating_sub(MAX_ROW as u64 + 2)..range.start, Vec::new());
    let lines = open_lines(&file.location, file.status.size, before);
    if !lines.is_ok_and(|mut lines| lines.read_to_end(&mut text).is_ok()) {
        return true;
    }
    text.push(b'\n');
    let mut scanner = Scanner::default();
    let mut rows = scanner.scan(&text, format, LineBreaks::Forbidden);
    loop {
        match rows.next_row() {
            Ok(Some(_)) => {}
            end => return end.is_err(),
        }
    }
}
