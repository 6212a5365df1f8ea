//! Puts the tables of a join by flags where the tasks can get at them.

use std::collections::HashSet;

use mrjoin_core::files::{DataFile, Location, StoredBlock};
use mrjoin_core::input::DEFAULT_PARTITION;
use mrjoin_core::side::Side;
use mrjoin_core::task::{Root, Shipped};
use mrjoin_core::text::Text;

use super::deal::{Card, Slice, deal};
use super::job::Staging;
use super::job_plan::{JobPlan, Strategy};
use super::launch::{is_plain, needs_upload};
use super::shape::Io;
use super::step::Step;
use crate::bind::Bound;
use crate::tables::Tables;

pub struct StagedTables {
    pub staging: Staging,
    pub roots: Vec<Root>,
    pub shipment: Shipped,
}

impl StagedTables {
    /// `scratch` is on the output's file system. `blocks` are those of each file that mappers read, if they are known.
    pub fn new(
        plan: &JobPlan,
        bound: &Bound,
        blocks: Vec<Vec<StoredBlock>>,
        scratch: &Location,
        is_local_mode: bool,
    ) -> StagedTables {
        let tables = &bound.tables;
        let outer = |side: Side| {
            bound.schema(side).map_or(&[][..], |schema| {
                &schema.partitions[schema.partitions.len() - schema.outer_partitions..]
            })
        };
        let (mut staging, mut roots) = (Staging::default(), Vec::new());
        let (mut cards, mut blocks) = (Vec::new(), blocks.into_iter());
        for side in plan.sides_read(tables.is_self_join) {
            let sides = if tables.is_self_join { Side::BOTH.to_vec() } else { vec![side] };
            let mixed = mixed_folders(tables, side);
            // Hadoop skips a folder such as `_src=a`, but not a file in it that it is given.
            let is_hidden = |file: &DataFile| {
                file.location.path.rsplit('/').take(file.nesting).any(|name| name.starts_with('_'))
            };
            let has_hidden = tables.sides[side].files.iter().any(is_hidden);
            for (index, file) in tables.sides[side].files.iter().enumerate() {
                let file = if needs_upload(&file.location, is_local_mode) {
                    let place = scratch.join(&format!("{side}/{}", plain_path(index, file, outer(side))));
                    staging.upload(file, place, 1 + file.partitions().len())
                } else {
                    file.clone()
                };
                let DataFile { location, nesting, .. } = &file;
                cards.push(Card {
                    slice: Slice::whole(&file, sides.clone()),
                    may_cut: file.codec().is_none(),
                    blocks: blocks.next().unwrap_or_default(),
                });
                let (uri, nesting) = if has_hidden || mixed.contains(&file.root().uri()) {
                    (location.uri(), *nesting)
                } else {
                    (file.root().uri(), 0)
                };
                roots.push(Root { uri, sides: sides.clone(), nesting });
            }
        }
        if plan.shape.reads == Io::Direct {
            staging.list_tasks(deal(cards, plan.shape.split_bytes), plan.shape.mappers, scratch);
            roots.clear();
        } else {
            let mut seen = HashSet::new();
            roots.retain(|root| seen.insert(root.uri.clone()));
            staging.inputs = roots.iter().map(|root| root.uri.clone()).collect();
        }
        let mut staged = StagedTables { staging, roots, shipment: Shipped::default() };
        if plan.strategy == Strategy::Map {
            staged.ship(
                &tables.sides[plan.held].files,
                outer(plan.held),
                Some(scratch.fs.prefix()).filter(|_| !is_local_mode),
            );
        }
        staged
    }

    /// Ships files from where they are if `-files` can take them so, and otherwise as a folder of copies.
    /// Never a folder in place: nodes cache it by its own time, which stays when a file in it changes.
    /// `cluster` is the job's file system. Local mode has none, and cannot link to a file that is on HDFS.
    fn ship(&mut self, files: &[DataFile], outer: &[Text], cluster: Option<&str>) {
        const LINK: &str = "mrjoin-table";
        const MOST_IN_PLACE: usize = 200;
        // Unless a URI spells the default file system just as the job does, Hadoop copies the file to one
        // folder by its last name, where it could replace another, or one of our executables.
        let mut names = HashSet::new();
        let mut can_stay = |file: &DataFile| {
            is_plain(&file.location.uri())
                && file.partitions().len() + outer.len() == 0
                && (file.location.is_local() || Some(file.location.fs.prefix()) == cluster)
                && !file.location.name().contains("join")
                && names.insert(file.location.name().to_owned())
        };
        let in_place = files.len() <= MOST_IN_PLACE && files.iter().all(&mut can_stay);
        for (index, file) in files.iter().enumerate() {
            let name =
                format!("{LINK}{}{}", if in_place { '-' } else { '/' }, plain_path(index, file, outer));
            self.staging.aliases.insert(name.clone(), file.location.to_string());
            if in_place {
                self.staging.shipped.push((file.location.uri(), name));
            } else {
                self.staging.steps.push(Step::Fetch { from: file.location.clone(), to: name });
            }
        }
        self.staging.shipped.extend((!in_place).then(|| (LINK.into(), LINK.into())));
        self.shipment = Shipped {
            links: self.staging.shipped.iter().map(|(_, link)| link.clone()).collect(),
            bytes: files.iter().map(|file| file.status.size).sum(),
            outer_partitions: outer.len(),
        };
    }
}

/// The folders that hold a file of the other table, and so cannot stand for this one.
fn mixed_folders(tables: &Tables, side: Side) -> HashSet<String> {
    let others = tables.sides[side.other()]
        .files
        .iter()
        .filter(|_| !tables.is_self_join)
        .map(|file| file.location.uri());
    others
        .flat_map(|uri| uri.match_indices('/').map(|(at, _)| uri[..at].to_owned()).collect::<Vec<_>>())
        .collect()
}

/// A relative path for a copy, which keeps the partitions and the codec and
/// nothing that Hadoop could trip over.
fn plain_path(index: usize, file: &DataFile, outer: &[Text]) -> String {
    let encode =
        |text: &[u8]| percent_encoding::percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string();
    let above = file
        .all_partitions()
        .into_iter()
        .filter(|partition| partition.is_outer && outer.contains(&partition.name));
    let folders = above.chain(file.partitions()).map(|partition| {
        format!(
            "{}={}/",
            encode(&partition.name),
            partition.value.map_or(DEFAULT_PARTITION.into(), |value| encode(&value))
        )
    });
    format!("{}{index:06}{}", folders.collect::<String>(), file.codec().map_or("", |codec| codec.suffix()))
}
