//! Writing a config from the servers that hosts have.

use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    Error, Source, carry, credentials, inherit,
    names::{self, Names},
    trusted_text,
    yaml::Yaml,
};
use crate::{
    config::{self, Config, Pattern, trust},
    digest,
    hosts::{Host, HostServer, Level},
    platform,
    state::{self, StateFolder},
};

const BEGINNING: &str =
    "# The MCP servers behind slimguard. After you change one, run `slimguard trust`.\nversion: 2\n";

pub struct Wishes {
    pub read_only: bool,
    pub deny: Vec<Pattern>,
}

/// What became of one of a host's servers.
#[derive(Serialize)]
pub struct Taken {
    pub name: String,
    pub host: String,
    /// Its command or URL, or why it is skipped.
    pub detail: String,
    pub is_skipped: bool,
}

struct Draft<'a> {
    path: &'a Path,
    state: &'a StateFolder,
    yaml: Yaml,
    names: Names,
    notes: Vec<String>,
}

pub struct Written {
    pub config: Config,
    pub servers: Vec<Taken>,
    pub notes: Vec<String>,
}

/// Writes the config at `path` and trusts it. One that exists only gains what it lacks.
pub fn write(
    path: &Path,
    sources: &[Source],
    level: &Level,
    wishes: &Wishes,
    state: &StateFolder,
) -> Result<Written, Error> {
    let _lock = state.lock("setup")?;
    let text = if path.exists() { trusted_text(path, state)? } else { BEGINNING.into() };
    let mut draft = Draft { path, state, yaml: Yaml::new(text), names: Names::load(path, state)?, notes: Vec::new() };
    let (mut servers, mut rules) = (Vec::new(), Vec::new());
    for source in sources {
        for server in source.servers.iter().filter(|server| !server.is_slimguard()) {
            let host = source.place.host;
            let (name, detail, is_skipped) = match draft.take(server, host, level) {
                Ok(name) => {
                    draft.names.note(server, host, &name);
                    rules.push((name.clone(), &server.rules));
                    (name, launch_line(&server.entry), false)
                }
                Err(cause) => (server.name.clone(), cause, true),
            };
            servers.push(Taken { name, host: host.to_string(), detail, is_skipped });
        }
    }
    // Every host that is installed gets a server that only one has, so that one's rules must be there already.
    for (name, own) in rules.iter().filter(|(name, _)| rules.iter().filter(|(other, _)| other == name).count() == 1) {
        carry::rules(&mut draft.yaml, name, own, &[])?;
    }
    if draft.yaml.get(&["servers"]).is_null() {
        let causes: String = servers.iter().map(|server| format!("\n  {}: {}", server.name, server.detail)).collect();
        return Err(Error::Stopped(format!("there is no server to take over{causes}")));
    }
    if wishes.read_only {
        draft.yaml.set(&["tools", "read_only"], true.into())?;
    }
    draft.yaml.extend(&["tools", "deny"], wishes.deny.iter().map(Pattern::to_string))?;
    let config = Config::from_text(draft.yaml.text(), path)?;
    if *level == Level::User {
        platform::create_private_folder(state.root())?;
    }
    state::replace(path, draft.yaml.text().as_bytes())?;
    trust::accept(&config, state)?;
    draft.names.save(state)?;
    Ok(Written { config, servers, notes: draft.notes })
}

impl Draft<'_> {
    /// Gives the server's name in the config, or why it is not there.
    fn take(&mut self, server: &HostServer, host: Host, level: &Level) -> Result<String, String> {
        if server.is_off() {
            return Err("the host has it switched off".into());
        }
        server.obstacle().map_or(Ok(()), Err)?;
        let credentials::Split { mut entry, secrets, keeps_secret } = credentials::split(&server.entry);
        if keeps_secret {
            return Err("a secret is the default of a variable; set the variable instead".into());
        }
        let is_relative = |path: &str| !path.starts_with(['/', '~', '$']);
        if *level == Level::User
            && ["cwd", "env_file"].iter().filter_map(|key| entry.get(*key)?.as_str()).any(is_relative)
        {
            return Err("it has a path that starts wherever the host runs".into());
        }
        if let Some(name) = self.names.of(&self.yaml, server, host) {
            let inherited = entry.get("inherit_env").into_iter().flat_map(crate::hosts::strings).map(String::from);
            self.yaml.extend(&["servers", &name, "inherit_env"], inherited).map_err(|error| error.to_string())?;
            return Ok(name);
        }
        if let Some(name) = self.names.of_rotated(&self.yaml, server, host) {
            let file = self.add_env_file(&name, &entry, &secrets)?;
            self.yaml.set(&["servers", &name, "env_file"], file.into()).map_err(|error| error.to_string())?;
            return Ok(name);
        }
        let choices = names::choices(server, host);
        let taken = format!("the config has other servers as `{}`; remove one", choices.join("` and `"));
        let name = choices.into_iter().find(|name| self.yaml.get(&["servers", name]).is_null()).ok_or(taken)?;
        // Codex passes on only what its entry names.
        let evident = if host == Host::Codex { Vec::new() } else { inherit::evident(server) };
        if !evident.is_empty() {
            entry.entry("inherit_env").or_insert(evident.into());
        }
        let alone = json!({"servers": {&name: entry}}).to_string();
        Config::from_text(&alone, self.path).map_err(|error| format!("its entry is not valid: {}", error.message))?;
        if !secrets.is_empty() {
            let file = self.add_env_file(&name, &entry, &secrets)?;
            entry.insert("env_file".into(), file.into());
        }
        self.yaml.set(&["servers", &name], entry.into()).map_err(|error| error.to_string())?;
        if carry::admit(&mut self.yaml, &name).map_err(|error| error.to_string())? {
            self.notes.push(format!("tools.allow now lets in the tools of {name}, as its host did"));
        }
        Ok(name)
    }

    /// A server has one env_file, so the one for its secrets starts with the one that it had.
    fn old_env_file(&mut self, name: &str, entry: &Map<String, Value>) -> Result<String, String> {
        let Some(file) = entry.get("env_file").and_then(Value::as_str) else { return Ok(String::new()) };
        let file = file.replace("${workspaceFolder}", ".").replace("${userHome}", "~");
        let path = self.path.with_file_name(config::from_home(file));
        let text = config::read_text(&path).map_err(|error| format!("{} cannot be read: {error}", path.display()))?;
        self.notes.push(format!("{name} has a copy of {}, which does not follow later changes", path.display()));
        Ok(text + "\n")
    }

    /// Writes a server's secrets, and gives the file's path as the config spells it.
    fn add_env_file(
        &mut self,
        server: &str,
        entry: &Map<String, Value>,
        secrets: &indexmap::IndexMap<String, String>,
    ) -> Result<String, String> {
        let content = self.old_env_file(server, entry)? + &credentials::env_file(secrets);
        let label: String = server.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
        let name = format!("env/{label}-{}.env", digest::short(format!("{}\0{server}", self.path.display()), 8));
        let path = self.state.path(&name);
        let written = self.state.prepare(&name).and_then(|path| state::replace(&path, content.as_bytes()));
        written.map_err(|error| format!("{} cannot be written: {error}", path.display()))?;
        self.notes.push(format!("the secrets of {server} are in {}", path.display()));
        let inside_home =
            std::env::home_dir().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
        Ok(inside_home.unwrap_or(path).to_string_lossy().into())
    }
}

/// What an entry runs or reaches, with names in the place of its secrets.
fn launch_line(entry: &Map<String, Value>) -> String {
    let entry = Value::from(credentials::split(entry).entry);
    let words = entry["command"].as_str().into_iter().chain(crate::hosts::strings(&entry["args"]));
    entry["url"].as_str().map_or_else(|| shell_words::join(words), String::from)
}
