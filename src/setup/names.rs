//! What the config calls a host's server. One with another database or account is another server.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{credentials, yaml::Yaml};
use crate::{
    config, digest,
    hosts::{self, Host, HostServer},
    state::StateFolder,
};

const FILE: &str = "installs/origins.json";

/// What `init` made of one entry of one host.
#[derive(Clone, Serialize, Deserialize)]
struct Origin {
    name: String,
    /// Of the host's entry. While that stays the same, the config's may be edited and still stands for it.
    digest: String,
}

/// By `HOST/SERVER`.
type Origins = BTreeMap<String, Origin>;

pub struct Names {
    config: PathBuf,
    origins: Origins,
}

impl Names {
    pub fn load(config: &Path, state: &StateFolder) -> io::Result<Self> {
        let mut all: BTreeMap<String, Origins> = state.read(FILE)?.unwrap_or_default();
        Ok(Self { config: config.to_owned(), origins: all.remove(&*config.to_string_lossy()).unwrap_or_default() })
    }

    pub fn save(self, state: &StateFolder) -> io::Result<()> {
        state.update(FILE, |all: &mut BTreeMap<String, Origins>| {
            all.insert(self.config.to_string_lossy().into(), self.origins);
        })
    }

    pub fn note(&mut self, server: &HostServer, host: Host, name: &str) {
        self.origins.insert(key(server, host), Origin { name: name.into(), digest: entry_digest(server) });
    }

    /// The config's name for this very server.
    pub fn of(&self, yaml: &Yaml, server: &HostServer, host: Host) -> Option<String> {
        let origin = self.origins.get(&key(server, host)).filter(|origin| origin.digest == entry_digest(server));
        let noted = origin.map(|origin| origin.name.clone()).filter(|name| !yaml.get(&["servers", name]).is_null());
        let (entry, secrets) = without_secrets(server);
        let has_secrets = |ours: &Value| {
            let file = ours["env_file"].as_str().map(|file| self.config.with_file_name(config::from_home(file.into())));
            let held = file.and_then(|file| config::read_env_file(&file).ok()).unwrap_or_default();
            !secrets.is_empty() && secrets.iter().all(|(name, value)| held.get(name) == Some(value))
        };
        let is_it = |ours: &Value| covers(ours, &server.entry) || (covers(ours, &entry) && has_secrets(ours));
        noted.or_else(|| choices(server, host).into_iter().find(|name| is_it(&yaml.get(&["servers", name]))))
    }

    /// The same, or else its name for one that runs the same command with other settings. This is for keeping one out.
    pub fn of_alike(&self, yaml: &Yaml, server: &HostServer, host: Host) -> Option<String> {
        let is_alike =
            |ours: &Value| runs_the_same(ours, &server.entry) || runs_the_same(ours, &without_secrets(server).0);
        self.of(yaml, server, host)
            .or_else(|| choices(server, host).into_iter().find(|name| is_alike(&yaml.get(&["servers", name]))))
    }

    /// The name of a server that came from this entry alone, and now differs from it only in its secrets.
    pub fn of_rotated(&self, yaml: &Yaml, server: &HostServer, host: Host) -> Option<String> {
        let (name, (entry, secrets)) = (&self.origins.get(&key(server, host))?.name, without_secrets(server));
        let is_sole = self.origins.values().filter(|origin| origin.name == *name).count() == 1;
        (is_sole && !secrets.is_empty() && covers(&yaml.get(&["servers", name]), &entry)).then(|| name.clone())
    }
}

/// The names that a host's server may get: its own, and one for when another has that.
pub fn choices(server: &HostServer, host: Host) -> [String; 2] {
    [server.name.clone(), format!("{}-{host}", server.name)]
}

fn key(server: &HostServer, host: Host) -> String {
    format!("{host}/{}", server.name)
}

fn entry_digest(server: &HostServer) -> String {
    digest::sha256(server.written.to_string())
}

/// The entry as `init` writes it, less the env_file that takes the place of the host's.
fn without_secrets(server: &HostServer) -> (Map<String, Value>, indexmap::IndexMap<String, String>) {
    let credentials::Split { mut entry, secrets, .. } = credentials::split(&server.entry);
    entry.remove("env_file");
    (entry, secrets)
}

fn runs_the_same(ours: &Value, hosts: &Map<String, Value>) -> bool {
    let given = |value: &Value| {
        Some(value.clone()).filter(|value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()))
    };
    !ours.is_null() && ["command", "args", "url"].iter().all(|&key| hosts.get(key).and_then(given) == given(&ours[key]))
}

/// Whether our entry runs the host's command or reaches its URL, and gives it all that the host does.
fn covers(ours: &Value, hosts: &Map<String, Value>) -> bool {
    let has_all = |key: &str| {
        let mut wanted = hosts.get(key).into_iter().flat_map(hosts::members);
        wanted.all(|(name, value)| ours[key][name] == *value)
    };
    runs_the_same(ours, hosts)
        && ours["cwd"] == *hosts.get("cwd").unwrap_or(&Value::Null)
        && hosts.get("env_file").is_none_or(|file| ours["env_file"] == *file)
        && ["env", "headers", "oauth"].into_iter().all(has_all)
}
