//! The input of a job whose mappers read HDFS themselves: a line for each, with a share of the files.
//!
//! Hadoop does not know where those lie, and starts a mapper anywhere. So on several hosts a mapper leaves its own
//! line, and claims one whose share is on its host. That is one rename, from the host's folder to the mapper's
//! number, so no share goes to two mappers, and every attempt of a mapper gets the same one.

use std::io::{BufRead, BufReader};

use mrjoin_core::error::{Context, Kind, Result, error};
use mrjoin_core::files::Location;
use mrjoin_core::task::{Environment, from_word, report, to_word};
use mrjoin_storage::Mounts;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::deal::{Share, Slice};
use super::pace;
use super::step::Step;

const LIST: &str = "tasks";

#[derive(Serialize, Deserialize)]
struct Line<T> {
    slices: Vec<Slice<T>>,
    /// The folder of the list, if its lines are to be claimed.
    folder: Option<String>,
}

/// The steps that put the list in `folder`, and where it will be.
pub fn steps<T: Serialize>(
    shares: Vec<Share<T>>,
    padding: usize,
    folder: &Location,
) -> (Vec<Step>, Location) {
    let is_claimed = shares.iter().any(|share| share.host != shares[0].host);
    let (mut lines, mut offers, mut offset) = (Vec::new(), Vec::new(), 0);
    for Share { host, slices } in shares {
        let line = to_word(&Line { slices, folder: is_claimed.then(|| folder.uri()) });
        // The inner folder says which it was after the rename, and keeps a second rename from replacing it.
        offers.extend(
            is_claimed.then(|| {
                Step::MakeFolder(folder.join(&format!("free/{}/{offset}/{offset}", name_of(&host))))
            }),
        );
        offset += line.len() + 1 + padding * pace::LINE;
        lines.push(line);
    }
    offers.extend(is_claimed.then(|| Step::MakeFolder(folder.join("taken"))));
    offers.push(Step::WriteLines { lines, padding, to: folder.join(LIST) });
    (offers, folder.join(LIST))
}

/// A DataNode and a NodeManager may differ in whether they give their domain.
fn name_of(host: &str) -> String {
    let short = if host.starts_with(|c: char| c.is_ascii_digit()) {
        host
    } else {
        host.split('.').next().unwrap_or(host)
    };
    format!("on-{}", short.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
}

/// This mapper's share, and the offset of its line.
pub fn take<T: DeserializeOwned>(job: &Environment, mounts: &mut Mounts) -> Result<(u64, Vec<Slice<T>>)> {
    let mut text = String::new();
    std::io::stdin().read_line(&mut text).context(Kind::Input, "standard input")?;
    // NLineInputFormat puts the line's offset first.
    let own = text.trim_end().split_once('\t').and_then(|(offset, word)| Some((offset.parse().ok()?, word)));
    let (offset, word) = own.ok_or_else(|| error!(Setup, "expected one line of the task list"))?;
    let line: Line<T> = from_word(word)?;
    let Some(folder) = line.folder else { return Ok((offset, line.slices)) };
    let folder = mounts.locate(&folder)?;
    let (offset, list, mut word) = (claim(&folder, job)?, folder.join(LIST), String::new());
    BufReader::new(list.open(offset, u64::MAX)?).read_line(&mut word).context(Kind::Input, &list)?;
    Ok((offset, from_word::<Line<T>>(word.trim_end())?.slices))
}

fn claim(folder: &Location, job: &Environment) -> Result<u64> {
    let (free, ours, near) = (
        folder.join("free"),
        folder.join(&format!("taken/{}", job.partition())),
        name_of(job.get("NM_HOST").unwrap_or("")),
    );
    // Mappers that start together try different names first.
    let names = |folder: &Location| {
        let mut names = Vec::from_iter(folder.list()?.into_iter().map(|(name, _)| name));
        let first = job.partition() % names.len().max(1);
        names.rotate_left(first);
        Ok::<_, mrjoin_core::error::Error>(names)
    };
    let mut hosts = names(&free)?;
    hosts.sort_by_key(|host| *host != near);
    'search: for host in hosts {
        for offset in names(&free.join(&host))? {
            if ours.status()?.is_some() {
                break 'search;
            } else if folder.fs.rename(&free.join(&host).join(&offset).path, &ours.path).is_ok() {
                report::counter(report::NEAR_SHARES, u64::from(host == near));
                break 'search;
            }
        }
    }
    let claimed =
        ours.status()?.map(|_| names(&ours)).transpose()?.and_then(|names| names.first()?.parse().ok());
    claimed.ok_or_else(|| error!(Storage, "{folder}: no share of the input could be claimed"))
}
