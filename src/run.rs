//! `mrjoin run`.

use std::io::IsTerminal;
use std::num::NonZeroUsize;

use mrjoin_core::account::Account;
use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::{FileType, Location, STANDARD_OUTPUT, refuse_redirected_input, stdout};
use mrjoin_core::hash_join::HashJoin;
use mrjoin_core::input::{Reading, TableReader};
use mrjoin_core::join::{Budget, Outlet};
use mrjoin_core::machine;
use mrjoin_core::plan::Counting;
use mrjoin_core::rows::{Codec, Delimiter, Finish, LineBreaks};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::Spec;
use mrjoin_core::text::{count, size};
use mrjoin_storage::{Mounts, StagedFile, StagedFolder};
use serde_json::json;

use super::cli::CommonFlags;
use super::inspect::inspect;
use super::outcome::Outcome;
use super::progress::{self, Watched};
use super::tables::{Table, Tables};

#[derive(Debug, clap::Args)]
pub struct RunFlags {
    /// A file, or a folder if it is one or ends in /; compressed if its suffix says
    /// so [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<String>,

    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    #[command(flatten)]
    pub common: CommonFlags,
}

impl RunFlags {
    pub fn run(&self) -> Result<()> {
        let output = self.output.as_deref().filter(|&path| path != "-");
        self.common.carry_out(output, |mut spec, outcome| {
            let mut mounts = Mounts::default();
            let tables = Tables::find(&self.common.inputs, &mut spec, |path| mounts.locate(path))?;
            let shapes = inspect(&mut spec, &tables, LineBreaks::Quoted)?;
            let (destination, writer) =
                Destination::open(output, self.common.overwrite, &tables, &mut mounts)?;
            let outlet = Outlet::new(output.unwrap_or(STANDARD_OUTPUT), writer);
            let account = join(&spec, &tables, self.threads.map(usize::from), outlet, outcome)?;
            let target = output.map(|path| mounts.locate(path)).transpose()?;
            outcome.judge(account, &spec, &tables, &shapes, target.as_ref())?;
            destination.commit()
        })
    }
}

pub fn join(
    spec: &Spec,
    tables: &Tables,
    threads: Option<usize>,
    outlet: Outlet<Box<dyn Finish>>,
    outcome: &mut Outcome,
) -> Result<Account> {
    machine::keep_freed_buffers();
    let held = spec.unique.unwrap_or_else(|| smaller(&tables.sides));
    let threads =
        threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get));
    let budget = Budget { bytes: spec.memory.unwrap_or_else(|| machine::memory() / 2), may_spill: true };
    log::debug!(
        "holding the {held} table in at most {}, on {}",
        size(budget.bytes),
        count(threads, "thread")
    );
    outcome.plan =
        json!({"strategy": "run", "how": spec.how, "held": held, "memory": budget.bytes, "threads": threads});

    let total = Side::BOTH.iter().map(|&side| tables.sides[side].size()).sum();
    let rows_would_cross_it = outlet.name == STANDARD_OUTPUT && std::io::stdout().is_terminal();
    let bar = if rows_would_cross_it { indicatif::ProgressBar::hidden() } else { progress::of_bytes(total) };
    let watch = |reader| {
        let bar = bar.clone();
        Watched::wrap(reader, move |bytes| bar.inc(bytes))
    };
    let readers =
        Sides::try_new(|side| TableReader::open(tables.sides[side].parts(&watch), Reading::new(spec, side)))?;
    let account = HashJoin::new(spec, readers, held, Counting::BothSides, LineBreaks::Quoted)?
        .run(budget, threads, &outlet)?;
    outlet.finish().map(|()| account)
}

/// A small right table is held even if the left is smaller, which keeps small results in the left's order.
fn smaller(tables: &Sides<Table>) -> Side {
    const SMALL: u64 = 1 << 20;
    const USUAL_COMPRESSION: u64 = 4;
    let text_size = |table: &Table| {
        let compressed: u64 =
            table.files.iter().filter(|file| file.codec().is_some()).map(|file| file.status.size).sum();
        table.size().map_or(u64::MAX, |size| size + (USUAL_COMPRESSION - 1) * compressed)
    };
    if text_size(&tables.right) <= text_size(&tables.left).max(SMALL) { Side::Right } else { Side::Left }
}

enum Destination {
    StandardOutput,
    File(StagedFile),
    Folder(StagedFolder),
}

impl Destination {
    fn open(
        path: Option<&str>,
        overwrite: bool,
        tables: &Tables,
        mounts: &mut Mounts,
    ) -> Result<(Destination, Box<dyn Finish>)> {
        let Some(path) = path else {
            refuse_redirected_input(tables.files())?;
            return Ok((Destination::StandardOutput, stdout()?));
        };
        let target = mounts.locate(path)?;
        let codec = Codec::of_file(target.name());
        if !path.ends_with('/') && target.status()?.is_none_or(|status| status.file_type != FileType::Folder)
        {
            let (staged, writer) = StagedFile::create(&target, tables.files())?;
            return Ok((Destination::File(staged), compress(writer, codec, &target)?));
        }
        let mut staged = StagedFolder::plan(&target, overwrite, tables.files())?;
        staged.begin()?;
        // With the folder's suffixes, the part is read back as what it is.
        let suffix = if Delimiter::of_file(target.name()) == Some(Delimiter::COMMA) { ".csv" } else { "" };
        let writer = create_part(&staged.content(), &format!("part-00000{suffix}"), codec)?;
        Ok((Destination::Folder(staged), writer))
    }

    fn commit(self) -> Result<()> {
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
