//! Reading and editing the hosts' own config files. This module does not know the proxy.

mod document;
mod entry;
mod host;
mod launcher;
mod place;
mod rules;
mod settings;
mod toml;

use std::path::{Path, PathBuf};

pub use document::{Document, Error, parse_json};
pub use entry::{CALL_SECONDS, HostServer, STARTUP_SECONDS};
pub use host::{Cut, Host};
pub use launcher::Launcher;
pub use place::{Level, Place, SWITCHED_OFF};
pub use rules::Rules;
use serde_json::{Map, Value};
pub use settings::servers_at;

/// What slimguard's entry in a host's file is called.
pub const OWN_NAME: &str = "slimguard";

/// The servers of a host's file, as parts of slimguard's own config.
#[derive(Default)]
pub struct Found {
    pub entries: Map<String, Value>,
    pub allow: Vec<String>,
    /// The tools that the host has switched off.
    pub deny: Vec<String>,
    pub notes: Vec<String>,
}

/// `None` unless `document` is a host's file.
pub fn servers_in(document: &Value) -> Option<Found> {
    let only_host_keys =
        document.as_object()?.keys().all(|key| ["servers", "inputs", "$schema"].contains(&key.as_str()));
    let servers = document.get("mcpServers").or(document.get("servers").filter(|_| only_host_keys))?.as_object()?;
    let (mut found, mut is_narrowed) = (Found::default(), false);
    for (name, entry) in servers {
        let server = HostServer::read(None, name, entry);
        if server.is_slimguard() {
            found.notes.push(format!("`{name}` launches slimguard itself, and is skipped"));
            continue;
        }
        let unused = server.harmless_keys.iter().chain(&server.unknown_keys);
        found.notes.extend(unused.map(|key| format!("`{key}` of `{name}` is the host's own, and has no effect here")));
        if !server.is_disabled() {
            let tool_ref = |tool: &String| format!("{name}_{tool}");
            is_narrowed |= server.rules.only.is_some();
            found.allow.extend(server.rules.only.unwrap_or_else(|| vec!["*".into()]).iter().map(tool_ref));
            found.deny.extend(server.rules.deny.iter().map(tool_ref));
        }
        found.entries.insert(name.clone(), server.entry.into());
    }
    if !is_narrowed {
        found.allow = vec!["*".into()];
    }
    Some(found)
}

/// The project that a config in `folder` belongs to.
pub fn workspace(folder: &Path) -> PathBuf {
    const EDITORS: [&str; 2] = [".vscode", ".cursor"];
    let project = match EDITORS.iter().any(|name| folder.ends_with(name)) {
        true => folder.parent(),
        false => Some(folder).filter(|folder| EDITORS.iter().any(|name| folder.join(name).is_dir())),
    };
    match project.filter(|project| Some(*project) != std::env::home_dir().as_deref()) {
        Some(project) => project.to_owned(),
        None => std::env::current_dir().unwrap_or_else(|_| folder.to_owned()),
    }
}

/// The strings of a list. Anything else has none.
pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// The members of an object. Anything else has none.
pub fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
