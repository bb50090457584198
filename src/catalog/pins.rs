//! The tool definitions that have been accepted, by the server's command or URL. Several versions of
//! a tool can be, so that two projects on two versions don't undo each other.

use std::{collections::BTreeMap, io};

use serde_json::Value;

use super::Listing;
use crate::{
    config::{
        Config, Server,
        guards::{InjectionMode, Pinning},
    },
    guard::injection,
    log,
    state::StateFolder,
    wire::{Json, Object, escape},
};

const VERSIONS_KEPT: usize = 8;
/// A server's instructions reach the model as its tools' descriptions do, and are pinned under this name.
pub const INSTRUCTIONS: &str = "(instructions)";

/// By tool name, newest last.
type Pins = BTreeMap<String, Vec<Json>>;

/// A definition that waits for `slimguard approve`.
pub struct Held {
    pub name: String,
    pub cause: &'static str,
    pub definition: Json,
    /// The last version that was accepted.
    pub accepted: Option<Json>,
}

fn file(server: &Server) -> String {
    format!("pins/{}.json", server.identity())
}

/// The definitions to withhold. Any other new one is accepted as it is seen. It blocks.
pub fn review(state: &StateFolder, config: &Config, server: &Server, listing: &Listing) -> Vec<Held> {
    let (pinning, scan) = (config.tools.pinning, &config.injection_detection);
    let scan_withholds =
        scan.mode == InjectionMode::Block || (pinning != Pinning::Off && scan.mode != InjectionMode::Log);
    if pinning == Pinning::Off && !scan_withholds {
        return Vec::new();
    }
    let pins = state.read::<Pins>(&file(server));
    // Pins that cannot be read must not pass for a server that is new.
    let is_first_sight = matches!(pins, Ok(None));
    let (pins, mut held, mut fresh) = (pins.ok().flatten().unwrap_or_default(), Vec::new(), Vec::new());
    let instructions = listing
        .instructions
        .iter()
        .map(|text| Object::default().with("name", INSTRUCTIONS).with("description", text).to_json());
    for definition in listing.tools.iter().cloned().chain(instructions) {
        let Some(name) = definition.get("name").and_then(|name| name.string()).map(String::from) else { continue };
        let versions = pins.get(&name).map_or(&[][..], Vec::as_slice);
        let is_same = |other: &Json| other.decode::<Value>().is_some_and(|other| Some(other) == definition.decode());
        if versions.contains(&definition) || versions.iter().any(is_same) {
            continue;
        }
        let cause = match injection::is_suspect(scan, &escape::decode(definition.text())) {
            true if scan_withholds => "its definition seems to hold instructions aimed at the model",
            _ if pinning == Pinning::Strict && !is_first_sight => {
                "its definition is new or has changed (tools.pinning: strict)"
            }
            true => {
                log::warn(format_args!(
                    "the definition of {}_{name} seems to hold instructions aimed at the model",
                    server.name
                ));
                continue;
            }
            // What was never scanned must not count as accepted for a config that scans.
            false if !scan.enabled && pinning != Pinning::Strict => continue,
            false => {
                fresh.push((name, definition));
                continue;
            }
        };
        held.push(Held { accepted: versions.last().cloned(), name, cause, definition });
    }
    if (is_first_sight || !fresh.is_empty())
        && let Err(error) = accept(state, server, fresh)
    {
        log::warn(format_args!("the tools of {} were not pinned: {error}", server.name));
    }
    held
}

/// Accepts definitions, each with its tool's name.
pub fn accept(state: &StateFolder, server: &Server, definitions: Vec<(String, Json)>) -> io::Result<()> {
    state.update(&file(server), |pins: &mut Pins| {
        for (name, definition) in definitions {
            let versions = pins.entry(name).or_default();
            versions.retain(|other| *other != definition);
            versions.push(definition);
            versions.drain(..versions.len().saturating_sub(VERSIONS_KEPT));
        }
    })
}
