//! Where `mrjoin run` writes.

use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::{DataFile, FileType, Location, refuse_redirected_input, stdout};
use mrjoin_core::rows::{Codec, Delimiter, Finish};
use mrjoin_storage::{StagedFile, StagedFolder};

pub enum Destination {
    StandardOutput,
    File(StagedFile),
    Folder(StagedFolder),
}

/// With a folder's own suffixes, its part is read back as what it is.
pub struct Part {
    pub suffix: &'static str,
    pub codec: Option<Codec>,
    /// For compressing it.
    pub threads: usize,
}

impl Part {
    pub fn of(folder: &Location, is_parquet: bool, codec: Option<Codec>, threads: usize) -> Part {
        match is_parquet {
            true => Part { suffix: ".parquet", codec: None, threads },
            false => Part {
                suffix: if Delimiter::of_file(folder.name()) == Some(Delimiter::COMMA) { ".csv" } else { "" },
                codec: codec.or(Codec::of_file(folder.name())),
                threads,
            },
        }
    }
}

impl Destination {
    /// `output` is the path as the user wrote it, and where that is.
    pub fn open<'a>(
        output: Option<(&str, &Location)>,
        overwrite: bool,
        is_parquet: bool,
        threads: usize,
        inputs: impl IntoIterator<Item = &'a DataFile>,
    ) -> Result<(Destination, Box<dyn Finish>)> {
        let Some((path, target)) = output else {
            refuse_redirected_input(inputs)?;
            return Ok((Destination::StandardOutput, stdout()?));
        };
        let codec = Codec::of_file(target.name());
        if !path.ends_with('/') && target.status()?.is_none_or(|status| status.file_type != FileType::Folder)
        {
            let (staged, writer) = StagedFile::create(target, inputs)?;
            return Ok((
                Destination::File(staged),
                Codec::wrap(codec, threads, writer).context(Kind::Output, target)?,
            ));
        }
        Destination::folder(target, &Part::of(target, is_parquet, None, threads), overwrite, inputs)
    }

    pub fn folder<'a>(
        target: &Location,
        part: &Part,
        overwrite: bool,
        inputs: impl IntoIterator<Item = &'a DataFile>,
    ) -> Result<(Destination, Box<dyn Finish>)> {
        let mut staged = StagedFolder::plan(target, overwrite, inputs)?;
        staged.begin()?;
        let writer =
            staged.content().create_part(&format!("part-00000{}", part.suffix), part.codec, part.threads)?;
        Ok((Destination::Folder(staged), writer))
    }

    pub fn commit(self) -> Result<()> {
        match self {
            Destination::StandardOutput => Ok(()),
            Destination::File(staged) => staged.commit(),
            Destination::Folder(staged) => staged.commit(),
        }
    }
}
