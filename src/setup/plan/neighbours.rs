//! What an install must not upset: the other hosts that share the config, and entries that a moved one was hiding.

use std::path::Path;

use clap::ValueEnum;

use crate::{
    catalog::Tool,
    hosts::{Host, HostServer, Level, Place, Rules},
    setup::{Error, Source, names::Names, record, yaml::Yaml},
    state::StateFolder,
};

pub struct Neighbours {
    /// The places of the hosts that have slimguard's entry, or are to get it.
    sharers: Vec<Source>,
    /// The user's own places, if the install is a project's.
    beneath: Vec<Source>,
    /// The config's servers that a host keeps from its model, or watches by a rule that slimguard lacks.
    barred: Vec<(Host, String)>,
    /// The rules of all others, since only their tools can show whether a hook watches them.
    rules: Vec<(Host, String, Rules)>,
}

impl Neighbours {
    pub fn find(
        changed: &[Host],
        level: &Level,
        yaml: &Yaml,
        names: &Names,
        path: &Path,
        state: &StateFolder,
    ) -> Result<Self, Error> {
        let sources = |host: Host, level: &Level| Source::find(&[host], level).unwrap_or_default();
        let (mut sharers, mut barred, mut rules) = (Vec::new(), Vec::new(), Vec::new());
        for &host in Host::value_variants() {
            let own = sources(host, level);
            let servers = || own.iter().flat_map(|source| &source.servers);
            let is_barred = |server: &&HostServer| server.is_off() || server.rules.refused.is_some();
            let may_get_entry = changed.contains(&host) && !servers().all(|server| is_barred(&server));
            if !may_get_entry && !servers().any(|server| server.launches(path)) {
                continue;
            }
            let open = servers().filter(|server| !is_barred(server));
            let open = Vec::from_iter(
                open.filter_map(|server| Some((host, names.of(yaml, server, host)?, server.rules.clone()))),
            );
            // An install switches off the team's servers that it moves, and a private entry may repeat one.
            let mut in_use = record::moved_by(host, level, state)?;
            in_use.extend(open.iter().map(|(_, name, _)| name.clone()));
            let kept_out = servers().filter(is_barred).filter_map(|server| names.of_alike(yaml, server, host));
            barred.extend(kept_out.filter(|name| !in_use.contains(name)).map(|name| (host, name)));
            rules.extend(open);
            sharers.extend(own);
        }
        let beneath = changed.iter().filter(|_| *level != Level::User).flat_map(|&host| sources(host, &Level::User));
        Ok(Self { sharers, beneath: beneath.collect(), barred, rules })
    }

    /// A host that already runs this config, and cannot pass on slimguard's questions.
    pub fn unable_to_ask(&self, path: &Path) -> Option<Host> {
        let installed = self.sharers.iter().filter(|source| source.servers.iter().any(|server| server.launches(path)));
        installed.map(|source| source.place.host).find(|host| !host.can_ask())
    }

    /// Bars each server that has a tool which a hook watches.
    pub fn heed_hooks<'a>(&mut self, tools: impl Iterator<Item = &'a Tool>) {
        for tool in tools {
            let watching =
                self.rules.iter().filter(|(_, name, rules)| tool.server_name == **name && rules.is_hooked(&tool.name));
            self.barred.extend(watching.map(|(host, name, _)| (*host, name.clone())));
        }
    }

    /// The hosts that must not get this server of the config.
    pub fn barring(&self, name: &str) -> impl Iterator<Item = Host> {
        self.barred.iter().filter(move |(_, other)| other == name).map(|&(host, _)| host)
    }

    /// The file with a different entry of the same name, which the host would run if the one at `place` were taken out.
    pub fn hidden_by(&self, place: &Place, hider: &HostServer, level: &Level) -> Option<&Path> {
        let is_private = place.host.private_place(level).as_ref() == Some(place);
        let teams = self.sharers.iter().filter(|source| is_private && source.place != *place);
        let has_it = |source: &&Source| {
            source.place.host == place.host
                && source.servers.iter().any(|server| server.name == hider.name && server.written != hider.written)
        };
        teams.chain(&self.beneath).find(has_it).map(|source| &*source.place.path)
    }
}
