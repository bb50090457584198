//! What one server offers, in its own words, and the cache that lets a later start do without it.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{
    state::{self, StateFolder},
    wire::{Json, revision::Era},
};

const FOLDER: &str = "catalogs";
const FRESH_FOR: Duration = Duration::from_secs(24 * 3600);
/// A cache that no start has refreshed for this long belongs to a config that is gone.
const KEPT_FOR: Duration = Duration::from_secs(60 * 24 * 3600);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Listing {
    pub tools: Vec<Json>,
    /// `None` while its other lists have not been read.
    pub offers: Option<Offers>,
    pub instructions: Option<String>,
    /// Set when the server refused the other era, which then need not be tried again.
    pub only_era: Option<Era>,
}

/// What a server has besides tools.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Offers {
    /// A server may have resources and list none.
    pub has_resources: bool,
    pub resources: Vec<Json>,
    pub templates: Vec<Json>,
    pub prompts: Vec<Json>,
}

impl Listing {
    /// The cached listing, and until when it is fresh. A cache that cannot be read is no cache.
    pub fn cached(state: &StateFolder, key: &str) -> Option<(Self, Instant)> {
        let name = format!("{FOLDER}/{key}.json");
        let listing = state.read(&name).ok()??;
        Some((listing, Instant::now() + FRESH_FOR.saturating_sub(state::age(&state.path(name)).unwrap_or(FRESH_FOR))))
    }

    /// Gives until when it is fresh.
    pub fn cache(&self, state: &StateFolder, key: &str) -> std::io::Result<Instant> {
        state.write(&format!("{FOLDER}/{key}.json"), self)?;
        for path in std::fs::read_dir(state.path(FOLDER))?.flatten().map(|entry| entry.path()) {
            if state::age(&path).is_some_and(|age| age > KEPT_FOR) {
                let _ = std::fs::remove_file(path);
            }
        }
        Ok(Instant::now() + FRESH_FOR)
    }
}
