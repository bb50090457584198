//! The tokens that tool definitions take, without slimguard and in each mode.

use serde::Serialize;

use super::Meter;
use crate::{
    catalog::Catalog,
    config::Config,
    session::{Mode, list::tool_list},
    wire::Json,
};

#[derive(Clone, Copy, Default, Serialize)]
pub struct Cost {
    pub tools: usize,
    pub tokens: usize,
}

#[derive(Serialize)]
pub struct Costs {
    /// As the servers list them, with the tools that rules hide.
    pub direct: Cost,
    pub native: Cost,
    pub compact: Cost,
    pub extreme: Cost,
}

impl Costs {
    /// The share of the server at this place in the config; with `None`, the whole lists, which
    /// hold slimguard's own tools too.
    pub fn of(config: &Config, catalog: &Catalog, server: Option<usize>, meter: &Meter) -> Self {
        let is_counted = |owner: Option<usize>| server.is_none() || owner == server;
        let cost = |definitions: Vec<Json>| Cost {
            tools: definitions.len(),
            tokens: definitions.iter().map(|definition| meter.count(definition)).sum(),
        };
        let owner = |definition: &Json| Some(catalog.by_listed_name(&definition.get("name")?.string()?)?.server);
        let listed = |mode| {
            let list = tool_list(mode, Some((config, catalog)));
            cost(list.items().filter(|definition| is_counted(owner(definition))).collect())
        };
        let listings = catalog.listings.iter().enumerate().filter(|&(at, _)| is_counted(Some(at)));
        let direct = listings.filter_map(|(_, listing)| listing.as_ref()).flat_map(|listing| &listing.tools);
        Self {
            direct: cost(direct.cloned().collect()),
            native: listed(Mode::Native),
            compact: listed(Mode::Compact),
            extreme: listed(Mode::Extreme),
        }
    }
}
