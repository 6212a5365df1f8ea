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
    suffix: &'static str,
    codec: Option<Codec>,
}

impl Part {
    pub fn of(folder: &Location, is_parquet: bool) -> Part {
        match is_parquet {
            true => Part { suffix: ".parquet", codec: None },
            false => Part {
                suffix: if Delimiter::of_file(folder.name()) == Some(Delimiter::COMMA) { ".csv" } else { "" },
                codec: Codec::of_file(folder.name()),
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
            return Ok((Destination::File(staged), compress(writer, codec, target)?));
        }
        Destination::folder(target, &Part::of(target, is_parquet), overwrite, inputs)
    }

    pub fn folder<'a>(
        target: &Location,
        part: &Part,
        overwrite: bool,
        inputs: impl IntoIterator<Item = &'a DataFile>,
    ) -> Result<(Destination, Box<dyn Finish>)> {
        let mut staged = StagedFolder::plan(target, overwrite, inputs)?;
        staged.begin()?;
        let writer = create_part(&staged.content(), &format!("part-00000{}", part.suffix), part.codec)?;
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

/// Makes the folder too, and adds the codec's suffix to the name.
pub fn create_part(folder: &Location, name: &str, codec: Option<Codec>) -> Result<Box<dyn Finish>> {
    folder.make_folders()?;
    let part = folder.join(&format!("{name}{}", codec.map_or("", Codec::suffix)));
    compress(part.create()?, codec, &part)
}

fn compress(writer: Box<dyn Finish>, codec: Option<Codec>, file: &Location) -> Result<Box<dyn Finish>> {
    match codec {
        Some(codec) => codec.compress(writer).context(Kind::Output, file),
        None => Ok(writer),
    }
}
