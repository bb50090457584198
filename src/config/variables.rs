//! The environment as a config sees it: filling in `${VAR}`, and deciding what a server inherits.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use indexmap::IndexMap;

use super::ServerEntry;
use crate::secrets;

pub struct Variables {
    environment: BTreeMap<String, String>,
    /// The config's folder.
    folder: PathBuf,
}

/// One `${...}` in a text.
struct Reference<'a> {
    before: &'a str,
    name: &'a str,
    default: Option<&'a str>,
    after: &'a str,
}

/// The first reference in `text`. Other uses of `${`, such as a shell's `${1}` or `${x%.*}`, are plain text.
fn reference(text: &str) -> Option<Reference<'_>> {
    text.match_indices("${").find_map(|(at, _)| {
        let (inside, after) = text[at + 2..].split_once('}')?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let name = name.strip_prefix("env:").unwrap_or(name);
        let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|character| character.is_alphanumeric() || character == '_');
        (is_name || name.starts_with("input:")).then(|| Reference { before: &text[..at], name, default, after })
    })
}

/// The names of the variables that an entry fills in.
pub fn named_by(entry: &ServerEntry) -> impl Iterator<Item = &str> {
    let references = |text| std::iter::successors(reference(text), |found| reference(found.after));
    entry.texts().map(String::as_str).flat_map(references).map(|found| found.name)
}

/// A path with a leading `~/` made absolute.
pub fn from_home(path: String) -> String {
    match path.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest).to_string_lossy().into_owned(),
        None => path,
    }
}

impl Variables {
    pub fn of_process(folder: &Path) -> Self {
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let environment: BTreeMap<_, _> =
            std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))).collect();
        environment.iter().for_each(|(name, value)| secrets::remember_variable(name, value));
        Self { environment, folder: folder.to_owned() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.environment.get(name).map(String::as_str)
    }

    /// Fills in `text` from `own` (a server's env_file), then from the environment. `$${` is a plain `${`.
    pub fn expand(&self, mut text: &str, own: &IndexMap<String, String>) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some(Reference { before, name, default, after }) = reference(text) {
            expanded += before;
            if before.ends_with('$') {
                expanded += &text[before.len() + 1..text.len() - after.len()];
            } else {
                let value = own.get(name).cloned().or_else(|| self.lookup(name));
                let value = value.filter(|value| !value.is_empty() || default.is_none());
                expanded += value.as_deref().or(default).ok_or_else(|| match name.starts_with("input:") {
                    true => format!("only VS Code can fill in ${{{name}}}; use an environment variable or an env_file"),
                    false => format!("the variable {name} is not set; set it, or give a default as ${{{name}:-value}}"),
                })?;
            }
            text = after;
        }
        Ok(expanded + text)
    }

    /// A path in the config, which starts at the config's folder.
    pub fn path(&self, text: &str) -> Result<PathBuf, String> {
        Ok(self.folder.join(from_home(self.expand(text, &IndexMap::new())?)))
    }

    fn lookup(&self, name: &str) -> Option<String> {
        let path = match name {
            "userHome" => std::env::home_dir(),
            "workspaceFolder" => Some(crate::hosts::workspace(&self.folder)),
            _ => return self.get(name).map(str::to_owned),
        };
        path.map(|path| path.to_string_lossy().into_owned())
    }

    /// The variables that this server does not inherit: ours, secret ones, and those meant for other servers.
    pub fn withheld(&self, entry: &ServerEntry, handed_out: &BTreeSet<&str>) -> Vec<String> {
        let own: BTreeSet<&str> = named_by(entry).collect();
        let is_withheld = |name: &str, value: &str| {
            let wanted = entry.inherit_env.iter().any(|pattern| pattern.matches_text(name)) || always_passes(name);
            let for_others = handed_out.contains(name) && !own.contains(name);
            name.starts_with("SLIMGUARD_") || (!wanted && (for_others || secrets::is_secret(name, value)))
        };
        self.environment.iter().filter(|(name, value)| is_withheld(name, value)).map(|(name, _)| name.clone()).collect()
    }
}

/// Without these a server cannot find its programs, read text, or download anything.
fn always_passes(name: &str) -> bool {
    const NAMES: [&str; 16] = [
        "PATH",
        "HOME",
        "USER",
        "LOGNAME",
        "SHELL",
        "TMPDIR",
        "TERM",
        "TZ",
        "LANG",
        "LANGUAGE",
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "ALL_PROXY",
        "NO_PROXY",
        "NODE_EXTRA_CA_CERTS",
        "CLAUDE_PROJECT_DIR",
    ];
    let name = name.to_ascii_uppercase();
    NAMES.contains(&name.as_str())
        || ["LC_", "SSL_CERT_", "XDG_"].iter().any(|start| name.starts_with(start))
        || name.ends_with("_CA_BUNDLE")
}
