//! The hosts' own config files. This module does not know the proxy.

mod host;

pub use host::{Cut, Host};

use std::path::{Path, PathBuf};

use heck::ToSnakeCase;
use serde_json::{Map, Value};

/// Keys that slimguard's own config has too, with the same meaning.
const SHARED_KEYS: [&str; 15] = [
    "read_only_tools",
    "ssrf",
    "command",
    "args",
    "env",
    "env_file",
    "cwd",
    "inherit_env",
    "url",
    "headers",
    "disabled",
    "start",
    "startup_timeout",
    "call_timeout",
    "idle_stop",
];

/// The servers of a host's file, as entries of slimguard's own config.
#[derive(Default)]
pub struct Found {
    pub entries: Map<String, Value>,
    /// The tools that the host has switched off.
    pub deny: Vec<String>,
    pub notes: Vec<String>,
}

/// JSON as hosts take it, with comments and trailing commas.
pub fn parse_json(text: &str) -> Result<Value, jsonc_parser::errors::ParseError> {
    jsonc_parser::parse_to_serde_value(text, &Default::default())
}

/// `None` unless `document` is a host's file.
pub fn servers_in(document: &Value) -> Option<Found> {
    let only_host_keys =
        document.as_object()?.keys().all(|key| ["servers", "inputs", "$schema"].contains(&key.as_str()));
    let servers = document.get("mcpServers").or(document.get("servers").filter(|_| only_host_keys))?.as_object()?;
    let mut found = Found::default();
    for (name, entry) in servers {
        let command = entry["command"].as_str().unwrap_or_default();
        if Path::new(command).file_stem().is_some_and(|program| program == "slimguard") {
            found.notes.push(format!("`{name}` launches slimguard itself, and is skipped"));
            continue;
        }
        let mut ours = Map::new();
        for (key, value) in entry.as_object().into_iter().flatten() {
            match key.as_str() {
                "envFile" => drop(ours.insert("env_file".into(), value.clone())),
                "disabledTools" | "excludeTools" => {
                    let tools = value.as_array().into_iter().flatten().filter_map(Value::as_str);
                    found.deny.extend(tools.map(|tool| format!("{name}_{tool}")));
                }
                "serverUrl" => drop(ours.insert("url".into(), value.clone())),
                "httpUrl" => ours.extend([("url".into(), value.clone()), ("type".into(), "http".into())]),
                "url" if entry.get("httpUrl").is_some() => {}
                // Any other type is found out from the entry and the server.
                "type" if value == "sse" && entry.get("httpUrl").is_none() => {
                    drop(ours.insert(key.clone(), value.clone()))
                }
                "type" => {}
                "oauth" => drop(ours.insert(key.clone(), oauth(value))),
                _ if SHARED_KEYS.contains(&key.as_str()) => drop(ours.insert(key.clone(), value.clone())),
                _ => found.notes.push(format!("`{key}` of `{name}` is the host's own, and has no effect here")),
            }
        }
        found.entries.insert(name.clone(), ours.into());
    }
    Some(found)
}

/// The parts of a host's OAuth settings that slimguard has too, in its own spelling.
fn oauth(settings: &Value) -> Value {
    let settings = settings.as_object().into_iter().flatten().map(|(key, value)| (key.to_snake_case(), value));
    (settings.filter_map(|(key, value)| match (key.as_str(), value) {
        ("scopes" | "scope", Value::String(words)) => Some(("scopes".into(), words.split_whitespace().collect())),
        ("client_id" | "client_secret" | "client_metadata_url" | "scopes" | "callback_port", _) => {
            Some((key, value.clone()))
        }
        _ => None,
    }))
    .collect::<Map<_, _>>()
    .into()
}

/// The project that a host's file in `folder` belongs to.
pub fn workspace(folder: &Path) -> PathBuf {
    let is_in_project = folder.ends_with(".vscode") || folder.ends_with(".cursor");
    match folder.parent().filter(|parent| is_in_project && Some(*parent) != std::env::home_dir().as_deref()) {
        Some(project) => project.to_owned(),
        None => std::env::current_dir().unwrap_or_else(|_| folder.to_owned()),
    }
}
