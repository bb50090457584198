//! Reading the text of a config, in any of the formats that `--config` takes.

use std::path::Path;

use serde_json::json;

use super::{Error, Settings};
use crate::hosts;

/// The settings, and notes on what was in the file but has no effect.
pub fn settings(text: &str, path: &Path) -> Result<(Settings, Vec<String>), Error> {
    let is_json = path.extension().is_some_and(|extension| extension == "json" || extension == "jsonc");
    let document = match hosts::parse_json(text) {
        Err(error) if is_json => {
            let message = format!("it is not valid JSON ({}); mend that line", error.kind());
            return Err(Error { line: Some(error.line_display() as u64), ..Error::new(message) });
        }
        parsed => parsed.ok().filter(|document| is_json || document.get("mcpServers").is_some()),
    };
    let Some(found) = document.as_ref().and_then(hosts::servers_in) else { return Ok((yaml(text)?, Vec::new())) };
    let settings =
        yaml(&json!({"servers": found.entries, "tools": {"allow": found.allow, "deny": found.deny}}).to_string());
    Ok((settings.map_err(|error| Error { line: None, ..error })?, found.notes))
}

fn yaml(text: &str) -> Result<Settings, Error> {
    // A snippet of the file could show a secret.
    let options = serde_saphyr::options! { with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let message = match error.original_error() {
            serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => unknown_key(field, expected),
            serde_saphyr::Error::InvalidScalar { ty, .. } => {
                let wanted = if ty.starts_with("bool") { "true or false" } else { "a number in this key's range" };
                format!("the value must be {wanted}, without quotes")
            }
            serde_saphyr::Error::Unexpected { expected, .. } => {
                let wanted = match *expected {
                    "mapping start" => "indented `key: value` lines",
                    "sequence start" => "a list, such as [a, b]",
                    _ => "a single value",
                };
                format!("expected {wanted} here; check the indentation, and that a plain space follows each colon")
            }
            other => other.render_with_formatter(&serde_saphyr::UserMessageFormatter),
        };
        Error { line: error.location().map(|place| place.line()).filter(|&line| line > 0), ..Error::new(message) }
    })
}

fn unknown_key(key: &str, known: &[&str]) -> String {
    let likeness = |name: &&str| strsim::jaro_winkler(&key.to_lowercase(), &name.to_lowercase());
    match known.iter().copied().max_by(|one, other| likeness(one).total_cmp(&likeness(other))) {
        _ if key == "compressor" => {
            "`compressor` is not supported; remove it and choose a mode with `start --mode`".into()
        }
        Some(nearest) => format!("unknown key `{key}`; the nearest known key is `{nearest}`"),
        None => format!("unknown key `{key}`"),
    }
}
