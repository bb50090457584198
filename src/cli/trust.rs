//! `slimguard trust`.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::{
    Outcome,
    output::{self, Format},
};
use crate::{
    config::{Config, ServerEntry, trust},
    log, secrets,
    state::StateFolder,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The config to accept [default: the one that `start` would find]
    file: Option<PathBuf>,
    /// The same, spelled as other commands spell it
    #[arg(long, short, value_name = "FILE", conflicts_with = "file")]
    config: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub fn run(arguments: Arguments, state: &StateFolder) -> Outcome {
    let path = arguments.file.or(arguments.config).map_or_else(|| Config::locate(state), Ok)?;
    let config = Config::load(&path)?;
    let servers = config.servers.iter().zip(trust::accept(&config, state)?);
    if arguments.format.json {
        let servers = servers.map(
            |(server, standing)| json!({"name": server.name, "was": standing.as_str(), "entry": shown(&server.entry)}),
        );
        return output::json(&json!({"config": config.path.to_string_lossy(), "servers": servers.collect::<Vec<_>>()}));
    }
    for (server, standing) in servers {
        output::say(format_args!("{} ({})", log::printable(&server.name), standing.as_str()))?;
        for (key, value) in shown(&server.entry) {
            output::say(format_args!("  {key}: {}", log::printable(&words(&value))))?;
        }
    }
    output::say(format_args!("Trusted {}.", config.path.display()))
}

fn shown(entry: &ServerEntry) -> Map<String, Value> {
    let mut keys = trust::decisive_keys(entry);
    keys.values_mut().for_each(|value| mask("", value));
    keys
}

/// Masks before any quoting could disguise a secret. A `${VAR}` stays, since it tells what the server gets.
fn mask(name: &str, value: &mut Value) {
    match value {
        Value::String(text) if secrets::is_secret(name, text) && !text.contains("${") => *text = secrets::MASK.into(),
        Value::String(text) => *text = secrets::mask(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(name, item)),
        Value::Object(members) => members.iter_mut().for_each(|(name, member)| mask(name, member)),
        _ => {}
    }
}

/// A value as a shell would take it.
fn words(value: &Value) -> String {
    match value {
        Value::String(text) => shell_words::quote(text).into_owned(),
        Value::Array(items) => items.iter().map(words).collect::<Vec<_>>().join(" "),
        Value::Object(members) => {
            members.iter().map(|(name, member)| format!("{name}={}", words(member))).collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    }
}
