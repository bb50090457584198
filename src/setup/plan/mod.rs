//! Which servers move behind slimguard, what the files then say, and writing them.

mod change;
mod neighbours;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use clap::ValueEnum;
use serde::Serialize;

pub use change::Change;
use neighbours::Neighbours;

use super::{Error, Source, carry, ensure_unchanged, names::Names, trusted_text, yaml::Yaml};
use crate::{
    catalog::{Catalog, Tool},
    config::{self, Config, Server, trust},
    digest,
    hosts::{Host, HostServer, Level},
    session::{Mode, View, confirm},
    state::{self, StateFolder},
    upstream::Outage,
};

/// For each config, the servers that install has disabled.
const HISTORY: &str = "installs/servers.json";

#[derive(Default, Serialize, serde::Deserialize)]
struct History {
    /// Each with the digest of its entry then. The next install tries these again.
    disabled: BTreeMap<String, String>,
}

pub struct Request {
    pub level: Level,
    pub mode: Option<Mode>,
    /// Edit files that git tracks too, and write no absolute path.
    pub is_shared: bool,
}

/// Where one of a host's servers ends up.
#[derive(Serialize)]
pub struct Verdict {
    pub server: String,
    /// Why it stays direct, unless it moves.
    pub stays_direct: Option<String>,
}

pub struct Plan {
    /// The config as it would be, once the servers have been tried.
    pub config: Config,
    pub old_config: String,
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
    request: Request,
    yaml: Yaml,
    history: History,
    names: Names,
    neighbours: Neighbours,
    /// The tools of each server that the host ran without a question.
    always: Vec<(Arc<Server>, Vec<String>)>,
}

impl Plan {
    /// Does all that can be done before the servers are tried.
    pub fn begin(path: &Path, sources: Vec<Source>, request: Request, state: &StateFolder) -> Result<Self, Error> {
        if !path.exists() {
            let flag = if request.level == Level::User { " --user" } else { "" };
            return Err(config::Error::new(format!(
                "there is no {}; run `slimguard init{flag}` first",
                path.display()
            ))
            .into());
        }
        if sources.iter().any(|source| source.place.path == path) {
            return Err(config::Error::new("the config cannot be the host's own file; run `slimguard init`").into());
        }
        let old_config = trusted_text(path, state)?;
        let mut yaml = Yaml::new(old_config.clone());
        let hosts = Vec::from_iter(sources.iter().map(|source| source.place.host));
        let names = Names::load(path, state)?;
        let neighbours = Neighbours::find(&hosts, &request.level, &yaml, &names, path, state)?;
        let mut changes = Change::all(sources, &request, state)?;
        let mut notes = Vec::new();
        // Compact has every tool that writes confirmed, which a host that cannot ask would then be refused.
        if let Some(host) = neighbours.unable_to_ask(path).filter(|_| request.mode.is_none()) {
            for change in changes.iter_mut().filter(|change| change.mode != Mode::Native && !change.is_wanted()) {
                change.mode = Mode::Native;
                notes.push(format!(
                    "{} gets Native, since {host} shares the config and cannot ask you",
                    change.place.host
                ));
            }
        }
        // Rules from hosts that can ask decide what a host that cannot may share with them.
        changes.sort_by_key(|change| !change.place.host.can_ask());
        let histories: Option<BTreeMap<String, History>> = state.read(HISTORY)?;
        let mut history = histories.unwrap_or_default().remove(&*path.to_string_lossy()).unwrap_or_default();
        for change in &changes {
            for name in change
                .candidates
                .iter()
                .filter_map(|server| names.of(&yaml, server, change.place.host))
                .collect::<Vec<_>>()
            {
                if history.disabled.remove(&name) == Some(entry_digest(&yaml, &name)) {
                    yaml.set(&["servers", &name, "disabled"], false.into())?;
                }
            }
        }
        let config = Config::from_text(yaml.text(), path)?;
        Ok(Self { config, old_config, changes, notes, request, yaml, history, names, neighbours, always: Vec::new() })
    }

    /// The config whose servers are to be tried.
    pub fn trial(&self) -> Result<Config, Error> {
        Ok(Config::from_text(self.yaml.text(), &self.config.path)?)
    }

    pub fn new_config(&self) -> &str {
        self.yaml.text()
    }

    /// Completes the plan from what the trial has shown.
    pub fn decide(&mut self, view: &View, outages: &[(String, Arc<Outage>)], state: &StateFolder) -> Result<(), Error> {
        let mut changes = std::mem::take(&mut self.changes);
        let (path, mut moved, mut direct) = (self.config.path.clone(), BTreeSet::new(), BTreeSet::new());
        for &host in Host::value_variants() {
            moved.extend(super::record::moved_by(host, &self.request.level, state)?);
        }
        self.neighbours.heed_hooks(view.catalog.all());
        for change in &mut changes {
            for server in change.candidates.clone() {
                let name = self.names.of(&self.yaml, &server, change.place.host);
                let tools: Vec<_> =
                    view.catalog.all().filter(|tool| name.as_deref() == Some(&*tool.server_name)).collect();
                let outage =
                    outages.iter().find(|(failed, _)| Some(failed) == name.as_ref()).map(|(_, outage)| &**outage);
                let stays_direct = self.obstacle(change, &server, name.as_deref(), outage, &tools);
                match (name, &stays_direct) {
                    (Some(name), None) => {
                        self.carry(change, &server, &name, &tools)?;
                        moved.insert(name);
                    }
                    (name, _) => direct.extend(name),
                }
                // If the config has another server under this name, that one is not what the host runs.
                direct.insert(server.name.clone());
                change.verdicts.push(Verdict { server: server.name, stays_direct });
            }
            // What the host has switched off must not come back by way of slimguard.
            direct.extend(
                change.off.iter().filter_map(|server| self.names.of_alike(&self.yaml, server, change.place.host)),
            );
            if change.is_wanted() && change.mode != Mode::Native {
                self.yaml.extend(&["tools", "confirm"], ["@write".into()])?;
                let unable =
                    Some(change.place.host).filter(|host| !host.can_ask()).or(self.neighbours.unable_to_ask(&path));
                self.notes.extend(unable.map(|host| {
                    format!("{host} cannot ask you, so tools that write are refused there; --mode native avoids that")
                }));
            }
        }
        for host in changes.iter().filter(|change| change.is_wanted()).map(|change| change.place.host) {
            if let Some(name) = moved.iter().find(|name| self.neighbours.barring(name).any(|other| other == host)) {
                return Err(Error::Stopped(format!(
                    "{host} has {name} switched off or watched, and would get it from the config that another host uses; \
                     give {host} a config of its own with --config"
                )));
            }
        }
        // With nothing installed, nothing would run twice.
        for name in direct.difference(&moved).filter(|_| changes.iter().any(Change::is_wanted)) {
            if self.server(name).is_some() {
                self.yaml.set(&["servers", name, "disabled"], true.into())?;
                self.history.disabled.insert(name.clone(), entry_digest(&self.yaml, name));
                self.notes.push(format!("the config's {name} is disabled, since no host has moved it there"));
            }
        }
        if !changes.iter().any(Change::is_wanted) {
            self.yaml = Yaml::new(self.old_config.clone());
        }
        self.config = self.trial()?;
        let listing = |server: &Arc<Server>| {
            let place = view.config.servers.iter().position(|other| other.name == server.name)?;
            view.catalog.listings[place].clone()
        };
        let catalog = Catalog::new(&self.config, self.config.servers.iter().map(listing).collect());
        for change in changes.iter_mut().filter(|change| change.is_wanted()) {
            change.edit(&self.config, &catalog, &self.request, state)?;
            self.notes.extend(change.shadowing(&self.request.level));
        }
        self.changes = changes;
        Ok(())
    }

    fn server(&self, name: &str) -> Option<&Arc<Server>> {
        self.config.servers.iter().find(|server| server.name == name)
    }

    /// Why a server stays direct. `name` is what the config calls it.
    fn obstacle(
        &self,
        change: &Change,
        server: &HostServer,
        name: Option<&str>,
        outage: Option<&Outage>,
        tools: &[&Tool],
    ) -> Option<String> {
        let host = change.place.host;
        let is_confirmed =
            || change.mode == Mode::Native && tools.iter().any(|tool| carry::is_confirmed(&self.yaml, tool));
        let hidden = self.neighbours.hidden_by(&change.place, server, &self.request.level);
        server.obstacle().or_else(|| match (name, outage) {
            (None, _) => Some("the config lacks it, or has it with other settings; `slimguard init` adds it".into()),
            _ if let Some(file) = hidden.filter(|_| change.holds(server)) => {
                Some(format!("it hides a server of the same name in {}, which would then run; rename one", file.display()))
            }
            (Some(name), _) if let Some(other) = self.neighbours.barring(name).find(|&other| other != host) => {
                Some(format!("{other} has it switched off or watched, and would get it from the shared config"))
            }
            _ if tools.iter().any(|tool| server.rules.is_hooked(&tool.name)) => Some("a hook matches its tools".into()),
            (Some(name), _) if self.server(name).is_none() => Some("the config has it disabled".into()),
            (Some(name), Some(outage)) if outage.needs_login => Some(format!(
                "it needs a login; set `disabled: false` in the config, run `slimguard trust` and `slimguard login {name}`, then install again"
            )),
            (_, Some(outage)) => Some(outage.cause.clone()),
            _ if !host.can_ask() && (!server.rules.ask.is_empty() || is_confirmed()) => {
                Some(format!("some of its tools need confirming, and {host} cannot pass on slimguard's question"))
            }
            _ => None,
        })
    }

    fn carry(&mut self, change: &mut Change, server: &HostServer, name: &str, tools: &[&Tool]) -> Result<(), Error> {
        carry::rules(&mut self.yaml, name, &server.rules, tools)?;
        let unasked =
            tools.iter().filter(|tool| server.rules.allows_unasked(&tool.name)).map(|tool| tool.name.to_string());
        match change.mode {
            Mode::Native => change.approved.extend(unasked.map(|tool| (name.to_owned(), tool))),
            _ => self.always.extend(self.server(name).cloned().map(|server| (server, unasked.collect()))),
        }
        change.names.insert(server.name.clone(), name.to_owned());
        Ok(())
    }

    /// Writes the config first and each host's file last, so that a kill in between loses no server.
    pub fn apply(&mut self, state: &StateFolder) -> Result<(), Error> {
        if !self.changes.iter().any(Change::is_wanted) {
            return Ok(());
        }
        let _lock = state.lock("setup")?;
        self.changes.iter().try_for_each(|change| ensure_unchanged(&change.old))?;
        let path = &self.config.path;
        if config::read_text(path)? != self.old_config {
            return Err(Error::Stopped(format!(
                "{} changed while slimguard was at work, so try again",
                path.display()
            )));
        }
        let history = std::mem::take(&mut self.history);
        state.update(HISTORY, |all: &mut BTreeMap<String, History>| {
            all.insert(path.to_string_lossy().into(), history)
        })?;
        if self.yaml.text() != self.old_config {
            state::replace(path, self.yaml.text().as_bytes())?;
            trust::accept(&self.config, state)?;
        }
        for (server, tools) in self.always.iter().filter(|(_, tools)| !tools.is_empty()) {
            confirm::allow_always(state, &self.config, server, tools.iter().map(String::as_str))?;
        }
        self.changes.iter().filter(|change| change.is_wanted()).try_for_each(|change| change.write(state))
    }
}

fn entry_digest(yaml: &Yaml, name: &str) -> String {
    digest::sha256(yaml.get(&["servers", name]).to_string())
}
