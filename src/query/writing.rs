//! Runs one query into staged outputs, and commits them if its result passes the checks.

use std::sync::{Arc, Mutex};

use mrjoin_core::error::Result;
use mrjoin_core::files::{DataFile, FileType, Location, STANDARD_OUTPUT, Status};
use mrjoin_core::parallel::lock;
use mrjoin_core::spec::Spec;
use mrjoin_sql::output::{Encoding, Opener, Partitions, Sink};
use mrjoin_sql::{Query, Session, Target};

use super::verdict;
use crate::destination::{Destination, Part};
use crate::outcome::Outcome;
use crate::run::RunFlags;

/// Each with the name of its partition, and its place.
type Staged = Arc<Mutex<Vec<((String, Location), Destination)>>>;

pub fn run(
    query: &Query,
    session: &mut Session,
    flags: &RunFlags,
    spec: &Spec,
    outcome: &mut Outcome,
) -> Result<()> {
    let planned = query.account();
    verdict::check_ends(&planned, spec)?;
    // A table is an input as a whole, even if no file of it is needed.
    let as_file = |location| DataFile {
        location,
        status: Status { file_type: FileType::Folder, size: 0, modified: 0 },
        nesting: 0,
    };
    let inputs: Vec<_> = planned
        .tables
        .into_iter()
        .flat_map(|table| table.files.into_iter().chain(table.root.map(as_file)))
        .collect();
    let header = query.encoding.header(&query.heading)?;
    let Some(target) = &query.target else {
        let place = flags.output().map(|path| session.locate(path)).transpose()?;
        let (destination, writer) = Destination::open(
            flags.output().zip(place.as_ref()),
            flags.common.overwrite,
            flags.writes_parquet(),
            &inputs,
        )?;
        let account = query.run(&query.encoding.sink(
            &query.heading,
            flags.output().unwrap_or(STANDARD_OUTPUT),
            writer,
        )?)?;
        verdict::judge(outcome, &account, spec, place.as_ref().map(|place| (place, &header[..])))?;
        return destination.commit();
    };

    let staged = Staged::default();
    let open = opener(query, target, inputs, flags.common.overwrite || target.is_table(), staged.clone());
    let sink: Arc<dyn Sink> = if target.dynamic.is_empty() {
        open("")?
    } else {
        Arc::new(Partitions::new(target.dynamic.clone(), open))
    };
    // They are taken back first, so that after an error they are removed even if a thread still has the sink.
    let account = query.run(&sink);
    let (written, destinations): (Vec<_>, Vec<_>) = std::mem::take(&mut *lock(&staged)).into_iter().unzip();
    verdict::judge(outcome, &account?, spec, written.first().map(|(_, place)| (place, &header[..])))?;
    for (done, destination) in destinations.into_iter().enumerate() {
        match destination.commit() {
            Err(error) if done > 0 => {
                target.register(&written[..done])?;
                return Err(error.at(format_args!(
                    "only {done} of {} partitions were replaced; run the statement again",
                    written.len()
                )));
            }
            outcome => outcome?,
        }
    }
    target.register(&written)
}

fn opener(query: &Query, target: &Target, inputs: Vec<DataFile>, overwrite: bool, staged: Staged) -> Opener {
    let (target, encoding, heading) = (target.clone(), query.encoding.clone(), query.heading.clone());
    let part = Part::of(&target.folder, matches!(encoding, Encoding::Parquet { .. }));
    Box::new(move |name| {
        let place = target.place(name)?;
        let (destination, writer) = Destination::folder(&place, &part, overwrite, &inputs)?;
        let sink = encoding.sink(&heading, &place.to_string(), writer);
        lock(&staged).push(((name.into(), place), destination));
        sink
    })
}
