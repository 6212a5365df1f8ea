//! The trash, by the rules of `hadoop fs -rm`. hdfs-native's knows neither the client's setting nor zones.

use std::io;
use std::time::SystemTime;

use mrjoin_core::files::{Access, FileSystem};

use super::rpc::{Empty, ServerDefaults};
use super::{Hdfs, folder_of};

impl Hdfs {
    pub(super) fn has_trash(&self) -> io::Result<bool> {
        let ours = self.config.get("fs.trash.interval").and_then(|minutes| minutes.parse::<f64>().ok());
        let servers = self.get::<ServerDefaults>("getServerDefaults", Empty {})?;
        Ok(servers.is_some_and(|defaults| defaults.trash_interval > 0)
            || ours.is_some_and(|minutes| minutes > 0.0))
    }

    pub(super) fn move_to_trash(&self, path: &str, known_as: &str) -> io::Result<()> {
        // Nothing can be renamed out of an encryption zone, so each has a trash of its own.
        let trash = match self.zone(path)? {
            Some(zone) => format!("{}/.Trash/{}", zone.trim_end_matches('/'), self.user_name()),
            None => format!("{}/.Trash", self.home()),
        };
        let mut place = format!("{trash}/Current{known_as}");
        self.make_folders(&trash, Access::OwnerOnly)?;
        self.make_folders(folder_of(&place), Access::OwnerOnly)?;
        if self.status(&place)?.is_some() {
            place += &SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis().to_string();
        }
        self.ask(self.client.rename(path, &place, false))
    }
}
