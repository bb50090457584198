//! What `doctor` finds in the hosts' own files.

use std::path::Path;

use clap::ValueEnum;
use serde_json::Value;

use super::doctor::{Finding, Health};
use crate::{
    config::Config,
    hosts::{self, Host, HostServer, Level},
    setup::{self, Source},
};

/// One finding for each place, here or in the user's settings, that has servers.
pub fn check(config: &Config) -> Vec<Finding> {
    let levels = std::env::current_dir().map(Level::Project).into_iter().chain([Level::User]);
    let mut findings = Vec::new();
    for (level, host) in levels.flat_map(|level| Host::value_variants().iter().map(move |&host| (level.clone(), host)))
    {
        match Source::find(&[host], &level) {
            Ok(sources) => findings.extend(sources.iter().map(|source| place(config, source))),
            Err(setup::Error::Stopped(_)) => {}
            Err(error) => {
                findings.push(Finding::new(&host.to_string(), Health::Warning, error).then("Mend that file."))
            }
        }
    }
    findings
}

fn place(config: &Config, source: &Source) -> Finding {
    let (host, path) = (source.place.host.to_string(), source.place.path.display());
    let (ours, direct): (Vec<&HostServer>, Vec<_>) =
        source.servers.iter().filter(|server| !server.is_off()).partition(|server| server.is_slimguard());
    let Some(entry) = ours.first().map(|server| &server.entry) else {
        let summary = if direct.is_empty() { "has its servers switched off" } else { "runs its servers directly" };
        return Finding::new(&host, Health::Ok, format_args!("{path} {summary}"));
    };
    let words = entry
        .get("command")
        .and_then(Value::as_str)
        .into_iter()
        .chain(entry.get("args").into_iter().flat_map(hosts::strings));
    if let Some(gone) = words.map(Path::new).find(|word| word.is_absolute() && !word.exists()) {
        let cause = format!("its entry in {path} names {}, which is not there", gone.display());
        return Finding::new(&host, Health::Failed, cause)
            .then("Run `slimguard install` again, or `slimguard rollback`.");
    }
    match direct.into_iter().find(|server| config.servers.iter().any(|behind| behind.name == server.name)) {
        Some(twice) => Finding::new(
            &host,
            Health::Warning,
            format_args!("{} is in {path} too, where no guard sees it", twice.name),
        )
        .then("Run `slimguard install`."),
        None => Finding::new(&host, Health::Ok, format_args!("{path} launches slimguard")),
    }
}
