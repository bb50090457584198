//! What `install` did to one place, kept so that `rollback` can undo it.

use std::{collections::BTreeSet, fs, io};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Error;
use crate::{
    digest,
    hosts::{self, Document, Host, Level, OWN_NAME, Place, SWITCHED_OFF},
    state::StateFolder,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// The file before the first install; `None` if there was none.
    original: Option<String>,
    /// The digest of the file as install left it; `None` once `original` lacks someone's edits.
    installed: Option<String>,
    /// The entries that were taken out.
    pub(super) moved: Map<String, Value>,
    /// The team's servers that were switched off for this person.
    pub(super) switched_off: BTreeSet<String>,
    /// What the config calls all of these.
    pub(super) names: BTreeSet<String>,
}

/// How a place was rolled back.
pub struct Restored {
    pub is_exact: bool,
    pub servers: Vec<String>,
}

fn file(place: &Place) -> String {
    format!(
        "installs/{}-{}.json",
        place.host,
        digest::short(format!("{}\0{}", place.path.display(), place.table.join("\0")), 16)
    )
}

impl Record {
    pub(super) fn load(place: &Place, state: &StateFolder) -> Result<Option<Self>, Error> {
        Ok(state.read(&file(place))?)
    }

    pub(super) fn save(&self, place: &Place, state: &StateFolder) -> io::Result<()> {
        state.write(&file(place), self)
    }

    pub(super) fn delete(place: &Place, state: &StateFolder) -> io::Result<()> {
        fs::remove_file(state.path(file(place)))
    }

    /// The record for an install over `document`. An earlier one keeps its backup.
    pub(super) fn continuing(earlier: Option<Self>, document: &Document) -> Self {
        let mut record = earlier.unwrap_or_else(|| Self { original: document.text.clone(), ..Self::default() });
        let is_whole = record.is_untouched(document) || record.original == document.text;
        record.installed = is_whole.then(String::new);
        record
    }

    pub(super) fn ends_with(&mut self, document: &Document) {
        self.installed = self.installed.take().and(document.text.as_ref().map(digest::sha256));
    }

    fn is_untouched(&self, document: &Document) -> bool {
        self.installed.is_some() && self.installed == document.text.as_ref().map(digest::sha256)
    }

    /// `document` with the moved entries back, and all else as it is.
    fn undo(&self, place: &Place, document: &Document) -> Result<Document, Error> {
        let mut undone = document.clone();
        for (name, entry) in &self.moved {
            if name != OWN_NAME && document.at(&place.table).get(name).is_some_and(|other| other != entry) {
                return Err(document
                    .error(format!("the name `{name}` is taken; rename that entry and try again"))
                    .into());
            }
            undone = undone.with(&place.table, name, Some(entry))?;
        }
        undone = undone.with(&place.table, OWN_NAME, self.moved.get(OWN_NAME))?;
        if !self.switched_off.is_empty() {
            let names = hosts::strings(&document.at(place.parent())[SWITCHED_OFF]);
            let others = names.filter(|name| !self.switched_off.contains(*name)).collect();
            undone = undone.with(place.parent(), SWITCHED_OFF, Some(&others))?;
        }
        Ok(undone)
    }
}

/// Undoes the installs at `places`, or none if one cannot be undone. A place without one is left out.
pub fn roll_back(places: Vec<Place>, state: &StateFolder) -> Result<Vec<(Place, Restored)>, Error> {
    let _lock = state.lock("setup")?;
    let mut steps = Vec::new();
    for place in places {
        let Some(record) = Record::load(&place, state)? else { continue };
        let document = Document::read(&place.path)?;
        let is_exact = record.is_untouched(&document);
        let text = if is_exact { record.original.clone() } else { record.undo(&place, &document)?.text };
        let servers = record.moved.keys().chain(&record.switched_off).cloned().collect();
        steps.push((place, document, text, Restored { is_exact, servers }));
    }
    let finish = |(place, document, text, restored): (Place, Document, Option<String>, Restored)| {
        match text {
            Some(text) => super::write(&document, &text)?,
            None if document.text.is_some() => fs::remove_file(&place.path)?,
            None => {}
        }
        Record::delete(&place, state)?;
        Ok((place, restored))
    };
    steps.into_iter().map(finish).collect()
}

/// The config's names for the servers that a host now reaches only through slimguard.
pub(super) fn moved_by(host: Host, level: &Level, state: &StateFolder) -> Result<BTreeSet<String>, Error> {
    let mut names = BTreeSet::new();
    for (place, _) in host.places(level).unwrap_or_default() {
        names.extend(Record::load(&place, state)?.into_iter().flat_map(|record| record.names));
    }
    Ok(names)
}
