//! The change to one place in a host's file.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    process::{Command, Stdio},
};

use clap::ValueEnum;
use serde_json::{Map, Value};

use super::{Request, Verdict};
use crate::{
    catalog::Catalog,
    config::{self, Config, Pattern},
    hosts::{self, Document, Host, HostServer, Launcher, Level, OWN_NAME, Place, SWITCHED_OFF},
    session::Mode,
    setup::{self, Error, Source, record::Record},
    state::StateFolder,
};

pub struct Change {
    pub place: Place,
    pub mode: Mode,
    pub old: Document,
    pub new: Document,
    pub verdicts: Vec<Verdict>,
    /// The servers that the host now runs itself.
    pub(super) candidates: Vec<HostServer>,
    /// Those that it has switched off.
    pub(super) off: Vec<HostServer>,
    /// The config's name for each that moves, by the host's.
    pub(super) names: BTreeMap<String, String>,
    /// Each server and tool that the host ran without a question.
    pub(super) approved: BTreeSet<(String, String)>,
    /// The entry of an earlier install.
    launcher: Option<HostServer>,
    earlier: Option<Record>,
    record: Record,
}

impl Change {
    pub(super) fn all(sources: Vec<Source>, request: &Request, state: &StateFolder) -> Result<Vec<Self>, Error> {
        let mut changes = Vec::<Self>::new();
        for Source { mut place, mut document, servers } in sources {
            let private = place.host.private_place(&request.level);
            let is_in_project = request.level != Level::User && private.as_ref() != Some(&place);
            if is_in_project && !request.is_shared && is_tracked(&document)? {
                place = private.ok_or_else(|| {
                    document.error("git tracks it, so it is the team's. Add --shared to edit it for everyone, or choose another host with --host")
                })?;
                document = Document::read(&place.path)?;
                setup::credentials::remember_all(document.at(&place.table));
            }
            if !changes.iter().any(|change| change.place == place) {
                changes.push(Self::new(place.clone(), document, request, state)?);
            }
            for change in changes.iter_mut().filter(|change| change.place == place) {
                change.take(&servers, request)?;
            }
        }
        Ok(changes)
    }

    fn new(place: Place, old: Document, request: &Request, state: &StateFolder) -> Result<Self, Error> {
        // Codex's models call tools from scripts, which do best with the tools as they are.
        let default = if place.host.can_ask() && place.host != Host::Codex { Mode::Compact } else { Mode::Native };
        let earlier = Record::load(&place, state)?;
        Ok(Self {
            record: Record::continuing(earlier.clone(), &old),
            earlier,
            mode: request.mode.unwrap_or(default),
            new: old.clone(),
            old,
            place,
            verdicts: Vec::new(),
            candidates: Vec::new(),
            off: Vec::new(),
            names: BTreeMap::new(),
            approved: BTreeSet::new(),
            launcher: None,
        })
    }

    fn take(&mut self, servers: &[HostServer], request: &Request) -> Result<(), Error> {
        for server in servers {
            if server.name == OWN_NAME && !server.is_launcher() {
                return Err(self
                    .old
                    .error("it has an entry `slimguard` that install did not write; rename or remove that")
                    .into());
            } else if server.is_launcher() && self.holds(server) {
                let installed = server.option("--mode").and_then(|mode| Mode::from_str(mode, false).ok());
                self.mode = request.mode.or(installed).unwrap_or(self.mode);
                self.launcher = Some(server.clone());
            } else if !server.is_slimguard() {
                if server.is_off() { &mut self.off } else { &mut self.candidates }.push(server.clone());
            }
        }
        Ok(())
    }

    /// Whether the server's entry is in this place, and not in the team's file.
    pub(super) fn holds(&self, server: &HostServer) -> bool {
        self.old.at(&self.place.table).get(&server.name) == Some(&server.written)
    }

    /// Whether the place is to have slimguard's entry.
    pub fn is_wanted(&self) -> bool {
        !self.names.is_empty() || self.launcher.is_some()
    }

    pub(super) fn edit(
        &mut self,
        config: &Config,
        catalog: &Catalog,
        request: &Request,
        state: &StateFolder,
    ) -> Result<(), Error> {
        if let Some(launcher) = self.launcher.as_ref().filter(|_| self.earlier.is_none()) {
            self.record.moved.insert(OWN_NAME.into(), launcher.written.clone());
        }
        let (own, teams): (Vec<_>, Vec<_>) = self
            .candidates
            .iter()
            .filter(|server| self.names.contains_key(&server.name))
            .partition(|server| self.holds(server));
        self.record.names.extend(self.names.values().cloned());
        self.record.moved.extend(own.iter().map(|server| (server.name.clone(), server.written.clone())));
        self.record.switched_off.extend(teams.iter().map(|server| server.name.clone()));
        let Place { table, .. } = &self.place;
        let mut new = self.old.with(table, OWN_NAME, Some(&self.entry(config, catalog, request, state)?))?;
        for server in own {
            new = new.with(table, &server.name, None)?;
        }
        if !teams.is_empty() {
            let before = hosts::strings(&self.old.at(self.place.parent())[SWITCHED_OFF]);
            let names = before.chain(teams.iter().map(|server| server.name.as_str())).collect();
            new = new.with(self.place.parent(), SWITCHED_OFF, Some(&names))?;
        }
        self.record.ends_with(&new);
        self.new = new;
        Ok(())
    }

    /// slimguard's entry. What the person has added to an earlier one stays.
    fn entry(
        &self,
        config: &Config,
        catalog: &Catalog,
        request: &Request,
        state: &StateFolder,
    ) -> Result<Value, Error> {
        let host = self.place.host;
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut env = Map::new();
        let (command, path) = match &request.level {
            Level::Project(project) if request.is_shared => {
                let inside = config
                    .path
                    .strip_prefix(project)
                    .map_err(|_| config::Error::new("--shared needs a config inside the project"))?;
                let start = if matches!(host, Host::Cursor | Host::Vscode) { "${workspaceFolder}/" } else { "" };
                (OWN_NAME.into(), format!("{start}{}", inside.display()))
            }
            _ => {
                // The host may not have the variable, and without it slimguard would find nothing trusted.
                let is_elsewhere = std::env::home_dir().is_none_or(|home| home.join(".slimguard") != state.root());
                env.extend(is_elsewhere.then(|| ("SLIMGUARD_HOME".into(), text(state.root()).into())));
                (text(&std::env::current_exe()?), text(&config.path))
            }
        };
        let args =
            ["start", "--config", &path, "--mode", &self.mode_name(), "--host", &host.to_string(), "--require-trust"];
        let is_approved = |server: &str, tool: &str| self.approved.contains(&(server.into(), tool.into()));
        let approved = catalog.tools.iter().filter(|tool| is_approved(&tool.server_name, &tool.name));
        let launcher = Launcher {
            command,
            args: args.map(String::from).into(),
            env,
            variables: variables(config),
            approved: approved.map(|tool| tool.listed_name.clone()).collect(),
            replaced: self.record.moved.values().collect(),
        };
        let mut entry = self.launcher.as_ref().map(|launcher| launcher.written.clone()).unwrap_or_default();
        merge(&mut entry, launcher.entry(host));
        Ok(entry)
    }

    pub fn mode_name(&self) -> String {
        self.mode.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    /// A warning, if this entry hides the one in the user's own settings.
    pub(super) fn shadowing(&self, level: &Level) -> Option<String> {
        let host = self.place.host;
        let places = host.places(&Level::User).ok().filter(|_| *level != Level::User)?;
        places.iter().any(|(place, document)| document.at(&place.table).get(OWN_NAME).is_some()).then(|| {
            format!("in this project, {host} runs this `slimguard` instead of your own; copy here the servers of your own config that you need")
        })
    }

    /// Writes the backup, and then the host's file.
    pub(super) fn write(&self, state: &StateFolder) -> Result<(), Error> {
        self.record.save(&self.place, state)?;
        setup::write(&self.old, self.new.text.as_deref().unwrap_or_default()).or_else(|error| {
            match &self.earlier {
                Some(earlier) => earlier.save(&self.place, state)?,
                None => Record::delete(&self.place, state)?,
            }
            Err(error)
        })
    }
}

fn merge(old: &mut Value, new: Value) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            new.into_iter().for_each(|(key, value)| merge(old.entry(key).or_insert(Value::Null), value));
        }
        (old, new) => *old = new,
    }
}

/// The variables that the config's servers take from slimguard's environment.
fn variables(config: &Config) -> BTreeSet<String> {
    let present = Vec::from_iter(std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()));
    let spelled_out = |glob: &Pattern| match glob.as_str().contains(['*', '?', '[', '{']) {
        true => present.iter().filter(|name| glob.matches_text(name)).cloned().collect(),
        false => vec![glob.to_string()],
    };
    let mut names = BTreeSet::new();
    for entry in config.servers.iter().map(|server| &server.entry) {
        let own_file =
            entry.env_file.as_ref().and_then(|file| config::read_text(&config.path_of(file)).ok()).unwrap_or_default();
        let is_in_file = |name: &str| own_file.lines().any(|line| line.split('=').next() == Some(name));
        let named = config::variables_named_by(entry)
            .filter(|name| !is_in_file(name) && !["workspaceFolder", "userHome"].contains(name));
        names.extend(named.map(String::from).chain(entry.inherit_env.iter().flat_map(spelled_out)));
    }
    names
}

fn is_tracked(document: &Document) -> Result<bool, Error> {
    let (Some(folder), Some(name)) = (document.path.parent(), document.path.file_name()) else { return Ok(false) };
    if !folder.ancestors().any(|above| above.join(".git").exists()) {
        return Ok(false);
    }
    let mut git = Command::new("git");
    // A repository's own settings could otherwise have git run a program.
    git.args(["-c", "core.fsmonitor=false", "ls-files", "--error-unmatch", "--"]).arg(name).current_dir(folder);
    match git.stdin(Stdio::null()).output().ok().and_then(|output| output.status.code()) {
        Some(code @ (0 | 1)) => Ok(code == 0),
        _ => Err(document
            .error("git cannot say whether it is the team's. Mend what `git status` reports, or add --shared")
            .into()),
    }
}
