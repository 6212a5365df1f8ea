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

impl Destination {
    /// `output` is the path as the user wrote it, and where that is.
    pub fn open<'a>(
        output: Option<(&str, &Location)>,
        overwrite: bool,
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
        let mut staged = StagedFolder::plan(target, overwrite, inputs)?;
        staged.begin()?;
        // With the folder's suffixes, the part is read back as what it is.
        let suffix = if Delimiter::of_file(target.name()) == Some(Delimiter::COMMA) { ".csv" } else { "" };
        let writer = create_part(&staged.content(), &format!("part-00000{suffix}"), codec)?;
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
