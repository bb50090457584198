//! Which server entries the person has accepted. A config runs commands, so one that arrives with a
//! folder, or changes with a pulled commit, must not run them unasked.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::{Map, Value, json};

use super::{Config, Error, OAuth, Pattern, ServerEntry, variables::Variables};
use crate::{digest, state::StateFolder};

const FILE: &str = "trust.json";

/// The fingerprint of each server, by its name.
type Fingerprints = BTreeMap<String, String>;
/// What was accepted of each config, by its canonical path.
type Accepted = BTreeMap<String, Fingerprints>;

/// What a config needs before its servers run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Requirement {
    /// It was found in the current folder, not named, so it is refused unless accepted.
    pub was_found: bool,
    /// A new or changed server is held back, and the others run.
    pub holds_back: bool,
}

/// How a server's entry compares with what was accepted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    New,
    Changed,
    Unchanged,
}

impl Standing {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Changed => "changed",
            Self::Unchanged => "unchanged",
        }
    }
}

/// Accepts the config's servers as they are now, and gives the standing that each had before.
pub fn accept(config: &Config, state: &StateFolder) -> io::Result<Vec<Standing>> {
    let now = fingerprints(config, state);
    let before = state.update(FILE, |accepted: &mut Accepted| accepted.insert(key(config), now.clone()))?;
    Ok(standings(config, &now, &before.unwrap_or_default()))
}

/// Refuses the config, or holds back servers of it, as its requirement says.
pub(super) fn enforce(config: &mut Config, state: &StateFolder) -> Result<(), Error> {
    let Requirement { was_found, holds_back } = config.trust;
    if !was_found && !holds_back {
        return Ok(());
    }
    let accepted: Option<Accepted> =
        state.read(FILE).map_err(|error| Error::new(format!("{error}, then run `slimguard trust`")))?;
    let before = accepted.unwrap_or_default().remove(&key(config));
    let path = config.path.clone();
    let advice = format!("read the file, then run `slimguard trust {}`", shell_words::quote(&path.to_string_lossy()));
    let refusal = |cause: &str| Error { path: Some(path.clone()), ..Error::new(format!("{cause}; {advice}")) };
    if was_found && before.is_none() {
        return Err(refusal("a config runs commands, and this one in the current folder is not trusted yet"));
    }
    let standings = standings(config, &fingerprints(config, state), &before.unwrap_or_default());
    for (server, standing) in config.servers.iter_mut().zip(standings) {
        if standing == Standing::Unchanged {
            continue;
        }
        let cause = format!("the entry of `{}` is {} and not trusted yet", server.name, standing.as_str());
        if !holds_back {
            return Err(refusal(&cause));
        }
        Arc::get_mut(server).expect("a config just loaded shares no server").target = Err(format!("{cause}; {advice}"));
    }
    Ok(())
}

/// The keys of an entry that decide what runs and what it gets, as written. Empty ones are left out.
pub fn decisive_keys(entry: &ServerEntry) -> Map<String, Value> {
    let OAuth { client_id, client_secret, client_metadata_url, scopes, callback_port } = &entry.oauth;
    let oauth = given([
        ("client_id", json!(client_id)),
        ("client_secret", json!(client_secret)),
        ("client_metadata_url", json!(client_metadata_url)),
        ("scopes", json!(scopes)),
        ("callback_port", json!(callback_port)),
    ]);
    given([
        ("command", json!(entry.command)),
        ("args", json!(entry.args)),
        ("cwd", json!(entry.cwd)),
        ("env", json!(BTreeMap::from_iter(&entry.env))),
        ("env_file", json!(entry.env_file)),
        ("inherit_env", entry.inherit_env.iter().map(Pattern::as_str).collect()),
        ("url", json!(entry.url)),
        ("headers", json!(BTreeMap::from_iter(&entry.headers))),
        ("oauth", oauth.into()),
    ])
}

fn given<const N: usize>(keys: [(&str, Value); N]) -> Map<String, Value> {
    let empty = [Value::Null, json!([]), json!({})];
    keys.into_iter().filter(|(_, value)| !empty.contains(value)).map(|(key, value)| (key.into(), value)).collect()
}

fn standings(config: &Config, now: &Fingerprints, before: &Fingerprints) -> Vec<Standing> {
    let standing = |name: &String| match before.get(name) {
        None => Standing::New,
        same if same == now.get(name) => Standing::Unchanged,
        Some(_) => Standing::Changed,
    };
    config.servers.iter().map(|server| standing(&server.name)).collect()
}

fn fingerprints(config: &Config, state: &StateFolder) -> Fingerprints {
    // Paths in an entry start here, so a link to a trusted config from another folder is not trusted.
    let folder = canonical(config.path.parent().unwrap_or(Path::new("/")));
    let (variables, own_folder) = (Variables::of_process(&folder), canonical(state.root()));
    let fingerprint = |entry: &ServerEntry| {
        // A file in the state folder is the person's own, and no commit can change it.
        let env_file = (entry.env_file.as_ref().and_then(|file| variables.path(file).ok()))
            .filter(|path| !path.canonicalize().is_ok_and(|path| path.starts_with(&own_folder)))
            .and_then(|path| super::read_text(&path).ok());
        digest::sha256(json!([folder.to_string_lossy(), decisive_keys(entry), env_file]).to_string())
    };
    config.servers.iter().map(|server| (server.name.clone(), fingerprint(&server.entry))).collect()
}

/// The name under which the person's decisions about a config are kept.
pub fn key(config: &Config) -> String {
    canonical(&config.path).to_string_lossy().into_owned()
}

fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
