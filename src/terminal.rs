//! Shows the text that a join by flags writes as a table.

use std::io::{self, IsTerminal, Write};

use mrjoin_core::plan::Layout;
use mrjoin_core::rows::{Finish, Format, LineBreaks, Scanner};
use mrjoin_core::screen::Screen;
use mrjoin_core::spec::Spec;

/// `--output-delimiter` asks for the text itself.
pub fn is_read_by_a_person(output: Option<&str>, spec: &Spec) -> bool {
    output.is_none() && spec.output_delimiter.is_none() && io::stdout().is_terminal()
}

/// Each write must be of whole rows, as a sink's are.
pub struct Terminal {
    format: Format,
    awaits_header: bool,
    screen: Screen,
    writer: Box<dyn Finish>,
}

impl Terminal {
    pub fn wrap(layout: &Layout, writer: Box<dyn Finish>) -> Box<dyn Finish> {
        let (format, awaits_header) = (layout.writing.format, !layout.header.is_empty());
        Box::new(Terminal { format, awaits_header, screen: Screen::default(), writer })
    }
}

impl Write for Terminal {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut scanner = Scanner::default();
        let mut rows = scanner.scan(bytes, self.format, LineBreaks::Quoted);
        while let Some(row) = rows.next_row().map_err(io::Error::other)? {
            match std::mem::take(&mut self.awaits_header) {
                true => self.screen.name_columns(row.values()),
                false => self.screen.push(row.values()),
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finish for Terminal {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.writer.write_all(self.screen.render().as_bytes())?;
        self.writer.finish()
    }
}
