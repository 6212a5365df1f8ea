//! LOAD DATA.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::list_table;
use mrjoin_formats::output::Written;
use mrjoin_formats::recognise;
use mrjoin_syntax::ast::Load;

use crate::session::Session;
use crate::target;

impl Session<'_> {
    /// As in Hive, LOCAL files are copied and others are moved. They are removed only once the table has them.
    pub(super) fn load(&mut self, load: &Load) -> Result<()> {
        let target = self.target(&load.name, &load.partition, load.overwrites)?;
        let (_, table) = target.table.as_ref().expect("it is a table");
        if let Some(key) = target.dynamic.first() {
            bail!(
                Usage,
                "LOAD DATA without a value for the partition column {key} of {} is not supported",
                table.name
            );
        }
        let source = if load.is_local {
            self.catalog.places.locate_here(&load.path)
        } else {
            self.catalog.places.locate(&load.path)
        }?;
        self.written.push(target.folder.clone());
        if self.catalog.is_rehearsal {
            return self.foresee_partition(&load.name, &load.partition);
        }
        let files = list_table(&source)?;
        if files.is_empty() {
            bail!(Input, "there are no files in {source}");
        }
        for file in files.iter().filter(|file| file.status.size > 0) {
            if recognise(file)?.is_some() == table.layout.as_text().is_some() {
                bail!(Data, "{} is not in the format of the table {}", file.location, table.name);
            }
        }
        target.check(&self.catalog, &files)?;
        let (staging, mut copies) = (target.begin()?, Vec::new());
        let folder = staging.folder.clone();
        folder.join("rows").make_folders()?;
        for (number, file) in files.iter().enumerate() {
            let path = format!("rows/part-{number:05}-{}", file.location.name());
            folder.join(&path).write(file.open()?)?;
            copies.push(Written { path, bytes: file.status.size, partition: String::new() });
        }
        files.iter().try_for_each(|file| file.check_unchanged())?;
        target::commit(&self.catalog, vec![target.stage(&self.catalog, staging, &folder, &copies, &files)?])?;
        files.iter().filter(|_| !load.is_local).try_for_each(|file| file.location.delete())
    }
}
