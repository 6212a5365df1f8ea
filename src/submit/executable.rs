//! Gets our executables to the nodes. The large one is uploaded once for each build and user, so that nodes can keep it.

use std::path::PathBuf;
use std::sync::Mutex;

use mrjoin_core::error::{Context, Kind, Result, error};
use mrjoin_core::files::{Access, Location, local};
use mrjoin_core::parallel::lock;
use mrjoin_core::shuffle::stable_hash;
use mrjoin_storage::{on_path, private_folder_in};

use super::flags::JobFlags;
use super::launch::{Launcher, is_plain};
use super::step::Step;

pub const MRJOIN: &str = "mrjoin";

/// The entry of `-files` for an executable, unless tasks find it without. Nothing is uploaded without a `launcher`.
pub fn entry(
    name: &str,
    flags: &JobFlags,
    launcher: Option<&Launcher>,
    steps: &mut Vec<Step>,
) -> Result<Option<String>> {
    let (file, launcher) = (find(name, flags)?, launcher.filter(|_| name == MRJOIN));
    // In local mode tasks run in the client's folder.
    let is_linked = launcher.is_some_and(|launcher| launcher.config.is_local_mode());
    if let Some(launcher) = launcher.filter(|_| !is_linked) {
        match keep(&file, launcher) {
            Ok(entry) => return Ok(Some(entry)),
            Err(cause) => {
                log::warn!("{name} is uploaded again for each job, since it cannot be kept: {cause}")
            }
        }
    }
    if is_plain(&file.uri()) && !is_linked {
        return Ok(Some(file.uri()));
    }
    steps.push(Step::Fetch { from: file, to: name.into() });
    Ok((!is_linked).then(|| name.into()))
}

fn find(name: &str, flags: &JobFlags) -> Result<Location> {
    let beside = || Some(std::env::current_exe().ok()?.parent()?.to_owned());
    let folder: PathBuf = flags.task_dir.clone().or_else(beside).unwrap_or_default();
    let elsewhere = || on_path(name).filter(|_| flags.task_dir.is_none());
    let path = Some(folder.join(name)).filter(|path| path.is_file()).or_else(elsewhere).ok_or_else(|| {
        error!(
            Job,
            "found no {name} in {} or on the PATH; build it with cargo build --release, or see --task-dir",
            folder.display()
        )
    })?;
    Ok(local(path.to_string_lossy()))
}

/// Whoever could replace it could run anything as this user, so every folder from the home down must be ours alone.
fn keep(file: &Location, launcher: &Launcher) -> Result<String> {
    // Jobs that start side by side would each upload it.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = lock(&TURN);
    let (home, bytes) = (launcher.home()?, file.read_all()?);
    let builds = home.join(".mrjoin");
    let build = builds.join(&format!("{}-{:016x}", env!("CARGO_PKG_VERSION"), stable_hash(&bytes)));
    let check = |place: &Location| match place.fs.is_ours_alone(&place.path).context(Kind::Output, place)? {
        true => Ok(()),
        false => Err(error!(Output, "other users may write {place}")),
    };
    builds.fs.make_folders(&builds.path, Access::OwnerOnly).context(Kind::Output, &builds)?;
    [&home, &builds].into_iter().try_for_each(check)?;
    if build.status()?.is_none() {
        log::info!("uploading mrjoin to {build}, for this job and later ones");
        let (upload, _cleanup) = private_folder_in(&builds)?;
        upload.join(MRJOIN).write(&bytes[..])?;
        // If a rival was quicker, the rename fails, and its copy serves.
        let _ = upload.fs.rename(&upload.path, &build.path);
    }
    let kept = build.join(MRJOIN);
    let is_whole = kept.status()?.is_some_and(|status| status.size == bytes.len() as u64);
    launcher
        .in_place(&kept)
        .filter(|_| is_whole)
        .ok_or_else(|| error!(Output, "{kept} is damaged, or Hadoop cannot name it"))
}
