//! Puts the tables where the tasks can get at them. The steps are values, so `--dry-run` can print them.

use std::collections::HashSet;
use std::path::Path;

use super::direct::{Slice, deal};
use super::job_plan::{Io, JobPlan, Strategy};
use super::shell_line;
use crate::driver::tables::Tables;
use crate::error::{Context, Kind, Result};
use crate::input::DEFAULT_PARTITION;
use crate::side::Side;
use crate::spec::names::Uri;
use crate::storage::{DataFile, Location, Status, hadoop_glob, local};
use crate::task::{Root, to_word};

pub enum Step {
    Upload {
        from: Location,
        to: Location,
    },
    /// Links or downloads a file into the folder where `hadoop` runs.
    Fetch {
        from: Location,
        to: String,
    },
    WriteLines {
        lines: Vec<String>,
        to: Location,
    },
}

#[derive(Default)]
pub struct Staging {
    pub steps: Vec<Step>,
    /// For `-input`: URIs, not yet escaped as globs.
    pub inputs: Vec<String>,
    pub roots: Vec<Root>,
    /// For `-files`: a URI or relative path, and the name of its link.
    pub shipped: Vec<(String, String)>,
    /// What tasks call a path, and what the user does.
    pub aliases: Vec<(String, String)>,
}

/// Whether `-files`, which parses its entries as URIs twice over, can carry this one.
pub fn is_plain(uri: &str) -> bool {
    let path = Uri::parse(uri).path;
    path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-=+@".contains(c))
}

impl Staging {
    /// `scratch` is on the output's file system. `uploads` is set if tasks cannot see local files.
    pub fn new(plan: &JobPlan, tables: &Tables, scratch: &Location, uploads: bool) -> Staging {
        let mut staging = Staging::default();
        let mut slices = Vec::new();
        for side in plan.sides_read(tables.is_self_join) {
            let sides = if tables.is_self_join { Side::BOTH.to_vec() } else { vec![side] };
            let mixed = mixed_folders(tables, side);
            for (index, file) in tables.sides[side].files.iter().enumerate() {
                let mut root = if mixed.contains(&file.root().uri()) {
                    (file.location.clone(), file.nesting)
                } else {
                    (file.root(), 0)
                };
                let DataFile { mut location, mut status, mut nesting } = file.clone();
                if uploads && file.location.is_local() {
                    root = (scratch.join(&side.to_string()), 0);
                    (location, status) =
                        (root.0.join(&plain_path(index, file)), Status { modified: 0, ..status });
                    nesting = 1 + file.partitions().len();
                    staging.aliases.push((location.uri(), file.location.to_string()));
                    staging.steps.push(Step::Upload { from: file.location.clone(), to: location.clone() });
                }
                slices.push(Slice {
                    uri: location.uri(),
                    status,
                    nesting,
                    sides: sides.clone(),
                    range: 0..status.size,
                });
                staging.roots.push(Root { uri: root.0.uri(), sides: sides.clone(), nesting: root.1 });
            }
        }
        let mut seen = HashSet::new();
        staging.roots.retain(|root| seen.insert(root.uri.clone()));
        if plan.reads == Io::Direct {
            let list = scratch.join("tasks");
            staging.inputs.push(list.uri());
            staging.steps.push(Step::WriteLines {
                lines: deal(slices, plan.split_bytes).iter().map(to_word).collect(),
                to: list,
            });
            staging.roots.clear();
        } else {
            staging.inputs = staging.roots.iter().map(|root| root.uri.clone()).collect();
        }
        if plan.strategy == Strategy::Map {
            staging.ship(tables, plan.held);
        }
        staging
    }

    /// Ships a table from where it is if `-files` can take it so, and otherwise as a folder of copies.
    fn ship(&mut self, tables: &Tables, side: Side) {
        const LINK: &str = "mrjoin-table";
        let files = &tables.sides[side].files;
        let Some(first) = files.first() else { return };
        let root = first.root();
        // Hadoop copies local files to one folder by their last name, where one might replace an executable.
        let is_safe = is_plain(&root.uri())
            && !root.name().contains("join")
            && !mixed_folders(tables, side).contains(&root.uri());
        if is_safe
            && files
                .iter()
                .all(|file| file.root().path == root.path && file.location.fs.prefix() == root.fs.prefix())
        {
            let suffix = first.codec().filter(|_| first.nesting == 0).map_or("", |codec| codec.suffix());
            self.shipped.push((root.uri(), format!("{LINK}{suffix}")));
            self.aliases.push((format!("{LINK}{suffix}"), root.to_string()));
            return;
        }
        for (index, file) in files.iter().enumerate() {
            let to = format!("{LINK}/{}", plain_path(index, file));
            self.aliases.push((to.clone(), file.location.to_string()));
            self.steps.push(Step::Fetch { from: file.location.clone(), to });
        }
        self.shipped.push((LINK.into(), LINK.into()));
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

/// A relative path for a copy, which keeps the partitions and the codec and nothing that Hadoop could trip over.
fn plain_path(index: usize, file: &DataFile) -> String {
    let encode =
        |text: &[u8]| percent_encoding::percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string();
    let folders = file.partitions().into_iter().map(|partition| {
        format!(
            "{}={}/",
            encode(&partition.name),
            partition.value.map_or(DEFAULT_PARTITION.into(), |value| encode(&value))
        )
    });
    format!("{}{index:06}{}", folders.collect::<String>(), file.codec().map_or("", |codec| codec.suffix()))
}

impl Step {
    /// `work` is the local folder where `hadoop` will run.
    pub fn carry_out(&self, work: &Path) -> Result<()> {
        let copy = |from: &Location, to: &Location| to.write(from.open(0, u64::MAX)?);
        match self {
            Step::Upload { from, to } => {
                log::debug!("uploading {from}");
                to.parent().make_folders().and_then(|()| copy(from, to))
            }
            Step::Fetch { from, to } => {
                let to = local(work.to_string_lossy()).join(to);
                to.parent().make_folders()?;
                if from.is_local() {
                    std::os::unix::fs::symlink(from.identity(), &to.path).context(Kind::Output, &to)
                } else {
                    copy(from, &to)
                }
            }
            Step::WriteLines { lines, to } => to.write(format!("{}\n", lines.join("\n")).as_bytes()),
        }
    }

    pub fn as_shell(&self, hadoop: &str) -> String {
        let make_folder = |to: &Location| shell_line([hadoop, "fs", "-mkdir", "-p", &to.parent().uri()]);
        let put = |to: &Location| shell_line([hadoop, "fs", "-put", "-f", "-", &to.uri()]);
        match self {
            Step::Upload { from, to } => {
                format!("{} && {} <{}", make_folder(to), put(to), shell_line([&from.identity()]))
            }
            Step::WriteLines { lines, to } => {
                format!("{} && printf '%s\\n' {} | {}", make_folder(to), lines.join(" "), put(to))
            }
            Step::Fetch { from, to } => {
                let read = if from.is_local() {
                    shell_line(["cat", &from.identity()])
                } else {
                    shell_line([hadoop, "fs", "-cat", &hadoop_glob(&from.uri())])
                };
                format!(
                    "{} && {read} >{}",
                    shell_line(["mkdir", "-p", &local(to).parent().path]),
                    shell_line([to])
                )
            }
        }
    }
}
