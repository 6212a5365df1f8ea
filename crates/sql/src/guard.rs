//! The folders that no DROP, TRUNCATE or OVERWRITE removes, whatever a table's LOCATION says.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{Location, current_directory, local};
use mrjoin_warehouse::{Catalog, Home, Key};

/// What must stay, of all that is in one folder.
struct Guard {
    /// Each with the words for it.
    places: Vec<(Location, String)>,
    tables: Vec<(Location, Key)>,
}

/// `owner` is the table whose files are to go, if they are a table's.
pub fn check_removal(catalog: &Catalog, folder: &Location, owner: Option<&Key>) -> Result<()> {
    if folder.status()?.is_none() { Ok(()) } else { Guard::within(catalog, folder, owner)?.check(folder) }
}

/// The same for the folders of partitions. Those below `root` are many, so the catalog is asked once for them all.
pub fn check_removals(
    catalog: &Catalog,
    root: &Location,
    folders: &[Location],
    owner: Option<&Key>,
) -> Result<()> {
    if folders.is_empty() {
        return Ok(());
    }
    let guard = Guard::within(catalog, root, owner)?;
    folders.iter().try_for_each(|folder| {
        if root.holds(folder) { guard.check(folder) } else { check_removal(catalog, folder, owner) }
    })
}

pub fn is_above(upper: &Location, lower: &Location) -> bool {
    upper.holds(lower) && !lower.holds(upper)
}

impl Guard {
    fn within(catalog: &Catalog, folder: &Location, owner: Option<&Key>) -> Result<Guard> {
        let mut places = vec![
            (folder.at("/"), "the root folder".to_owned()),
            (local(current_directory()), "the working folder".into()),
        ];
        places.extend(folder.fs.home_folder().map(|home| (folder.at(home), "your home folder".into())));
        let mut tables = Vec::new();
        if !catalog.settings.is_plain {
            let store = catalog.store(Home::Warehouse)?;
            let database = owner.map_or(&catalog.database, |owner| &owner.database);
            // A metastore may have thousands, so it is asked only for those that are likely to be here.
            let mut names = store.databases()?;
            let likely = ["default", database, folder.name().trim_end_matches(".db")];
            names.retain(|name| !store.is_a_metastore() || likely.contains(&name.as_str()));
            for name in names {
                let place = store.database(&name)?.and_then(|own| catalog.places.locate(&own.location).ok());
                places.extend(place.map(|place| (place, format!("the folder of the database {name}"))));
            }
            let others = store
                .locations(database)?
                .into_iter()
                .filter(|(key, path)| Some(key) != owner && !path.is_empty());
            tables.extend(others.filter_map(|(key, path)| Some((catalog.places.locate(&path).ok()?, key))));
        }
        places.retain(|(place, _)| folder.holds(place));
        tables.retain(|(place, _)| folder.holds(place));
        Ok(Guard { places, tables })
    }

    fn check(&self, folder: &Location) -> Result<()> {
        if let Some((_, what)) = self.places.iter().find(|(place, _)| folder.holds(place)) {
            bail!(Output, "{folder} is or holds {what}, and is never removed or replaced");
        }
        // A table in the very same folder just gives the files another name.
        if let Some((_, key)) = self.tables.iter().find(|(place, _)| is_above(folder, place)) {
            bail!(Output, "{folder} holds the folder of the table {key}, and is not removed or replaced");
        }
        Ok(())
    }
}
