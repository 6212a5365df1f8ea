//! What every main does first and last.

use std::io::Write;
use std::process::ExitCode;

use log::{Level, LevelFilter};

use crate::error::{Kind, Result};
use crate::text::printable;

/// Logs to standard error as `program: message`. Only this crate speaks, since hdfs-native logs block tokens.
pub fn start_logging(program: &'static str, level: LevelFilter) {
    env_logger::Builder::new()
        .filter_module("mrjoin", level)
        .format(move |out, record| {
            let message = record.args().to_string();
            match record.level() {
                Level::Error => writeln!(out, "{program}: error: {}", printable(&message, "")),
                Level::Warn => writeln!(out, "{program}: warning: {}", printable(&message, "")),
                _ => writeln!(out, "{}", printable(&message, "\n\t")),
            }
        })
        .init();
}

/// Reports an error and gives its exit code. A reader that has seen enough, such as `head`, is no error.
pub fn code(result: Result<()>) -> ExitCode {
    match result {
        Err(error) if error.kind != Kind::ClosedPipe => {
            log::error!("{}", error.clone().advised(crate::spec::advice));
            ExitCode::from(error.kind as u8)
        }
        _ => ExitCode::SUCCESS,
    }
}
