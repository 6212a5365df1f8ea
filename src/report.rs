//! The file that `--report` writes: one JSON object, first its facts and then its verdict.

use mrjoin_core::error::{Context, Kind, Result, bail};
use mrjoin_core::files::{FileType, list_table, local};
use mrjoin_core::rows::Finish;
use mrjoin_core::spec::names::Uri;
use mrjoin_storage::StagedFile;
use serde_json::{Value, json};

/// Raised when a field changes its meaning or goes away.
const VERSION: u32 = 1;

pub struct Report {
    staged: StagedFile,
    writer: Box<dyn Finish>,
    /// How writing the facts went.
    begun: Option<Result<()>>,
}

impl Report {
    /// `paths` are all the others on the command line.
    pub fn open<'a>(file: &str, mut paths: impl Iterator<Item = &'a str>) -> Result<Report> {
        let report = local(file);
        let exists = report.status()?.is_some_and(|status| status.file_type == FileType::Regular);
        let is_hit = |path: &str| {
            let path = local(Uri::parse(path).path);
            let is_listed =
                || list_table(&path).is_ok_and(|files| files.iter().any(|file| report.holds(&file.location)));
            path.holds(&report) || (exists && is_listed())
        };
        if let Some(path) = paths.find(|&path| is_hit(path)) {
            bail!(Output, "--report {report} would replace the input or output {path}, or a part of it");
        }
        let (staged, writer) = StagedFile::create(&report, [])?;
        // After a signal there is no report, and an old one must not stand for it.
        if exists {
            report.write(std::io::empty())?;
        }
        Ok(Report { staged, writer, begun: None })
    }

    /// Only the first call writes.
    pub fn begin(&mut self, mut facts: Value) -> Result<()> {
        facts["version"] = VERSION.into();
        let text = format!("{facts:#}");
        let write = || {
            write!(self.writer, "{},", text.strip_suffix("\n}").expect("facts are an object"))
                .context(Kind::Output, "--report")
        };
        self.begun.get_or_insert_with(write).clone()
    }

    pub fn end(mut self, result: &Result<()>, statements: &[Value]) -> Result<()> {
        if matches!(self.begun, Some(Err(_))) {
            return Ok(());
        }
        let error = result.as_ref().err();
        let mut verdict = json!({"exit_code": error.map_or(0, |error| error.kind as u8), "error": error.map(|error| &error.message)});
        if !statements.is_empty() {
            verdict["statements"] = statements.into();
        }
        let written =
            writeln!(self.writer, "{}", &format!("{verdict:#}")[1..]).and_then(|()| self.writer.finish());
        written.context(Kind::Output, "--report").and_then(|()| self.staged.commit())
    }
}
