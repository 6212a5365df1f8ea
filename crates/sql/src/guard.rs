//! The folders that no DROP, TRUNCATE or OVERWRITE removes, whatever a table's LOCATION says.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{Location, current_directory, local};
use mrjoin_warehouse::{Catalog, Home, Key};

/// `owner` is the table whose files are to go, if they are a table's.
pub fn check_removal(catalog: &Catalog, folder: &Location, owner: Option<&Key>) -> Result<()> {
    if folder.status()?.is_none() {
        return Ok(());
    }
    let mut kept = vec![
        (folder.at("/"), "the root folder".to_owned()),
        (local(current_directory()), "the working folder".into()),
    ];
    kept.extend(folder.fs.home_folder().map(|home| (folder.at(home), "your home folder".into())));
    let database = owner.map_or(&catalog.database, |owner| &owner.database);
    let mut tables = Vec::new();
    if !catalog.settings.is_plain {
        let store = catalog.store(Home::Warehouse)?;
        for name in ["default", database] {
            let place = store.database(name)?.and_then(|own| catalog.places.locate(&own.location).ok());
            kept.extend(place.map(|place| (place, format!("the folder of the database {name}"))));
        }
        tables = store.locations(database)?;
    }
    if let Some((_, what)) = kept.iter().find(|(place, _)| folder.holds(place)) {
        bail!(Output, "{folder} is or holds {what}, and is never removed or replaced");
    }
    for (key, location) in tables.iter().filter(|(key, location)| Some(key) != owner && !location.is_empty())
    {
        // Another table may just give the same files another name.
        if catalog.places.locate(location).is_ok_and(|place| folder.holds(&place) && !place.holds(folder)) {
            bail!(Output, "{folder} holds the folder of the table {key}, and is not removed or replaced");
        }
    }
    Ok(())
}
