//! Finding a host's server in the config, and carrying the host's rules for it there.

use std::path::Path;

use serde_json::{Map, Value};

use super::{Error, credentials, second_name, yaml::Yaml};
use crate::{
    catalog::Tool,
    config::{self, Pattern, Subject},
    hosts::{self, Host, HostServer, Rules},
    session::confirm,
};

/// Whether our entry runs the host's command or reaches its URL, and gives it all that the host does.
fn covers(ours: &Value, hosts: &Map<String, Value>) -> bool {
    let given = |value: &Value| {
        Some(value.clone()).filter(|value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()))
    };
    let has_all = |key: &str| {
        let mut wanted = hosts.get(key).into_iter().flat_map(hosts::members);
        wanted.all(|(name, value)| ours[key][name] == *value)
    };
    ["command", "args", "url", "cwd"].iter().all(|&key| hosts.get(key).and_then(given) == given(&ours[key]))
        && hosts.get("env_file").is_none_or(|file| ours["env_file"] == *file)
        && ["env", "headers", "oauth"].into_iter().all(has_all)
}

/// What the config at `path` calls a host's server. One with another database or account is another server.
pub fn name_in(yaml: &Yaml, path: &Path, server: &HostServer, host: Host) -> Option<String> {
    let credentials::Split { mut entry, secrets, .. } = credentials::split(&server.entry);
    // The file of its secrets has taken the place of the host's.
    entry.remove("env_file");
    let has_secrets = |ours: &Value| {
        let file = ours["env_file"].as_str().map(|file| path.with_file_name(config::from_home(file.into())));
        let held = file.and_then(|file| config::read_env_file(&file).ok()).unwrap_or_default();
        !secrets.is_empty() && secrets.iter().all(|(name, value)| held.get(name) == Some(value))
    };
    [second_name(server, host), server.name.clone()].into_iter().find(|name| {
        let ours = yaml.get(&["servers", name]);
        !ours.is_null() && (covers(&ours, &server.entry) || (covers(&ours, &entry) && has_secrets(&ours)))
    })
}

/// Lets in a new server's tools, where `tools.allow` goes server by server, as [`rules`] writes it.
pub fn admit(yaml: &mut Yaml, name: &str) -> Result<(), Error> {
    let (allow, servers) = (yaml.get(&["tools", "allow"]), yaml.get(&["servers"]));
    let is_under = |rule: &str, server: &str| rule.strip_prefix(server).is_some_and(|rest| rest.starts_with('_'));
    let is_anothers = |rule| hosts::members(&servers).any(|(other, _)| other != name && is_under(rule, other));
    let is_by_server = hosts::strings(&allow).next().is_some() && hosts::strings(&allow).all(is_anothers);
    yaml.extend(&["tools", "allow"], is_by_server.then(|| format!("{name}_*")))
}

/// Writes the rules of the server `name`, whose tools are `tools`.
pub fn rules(yaml: &mut Yaml, name: &str, rules: &Rules, tools: &[&Tool]) -> Result<(), Error> {
    let refs = |globs: &[String]| Vec::from_iter(globs.iter().map(|glob| format!("{name}_{glob}")));
    yaml.extend(&["tools", "deny"], refs(&rules.deny))?;
    yaml.extend(&["tools", "confirm"], refs(&rules.ask))?;
    let Some(only) = &rules.only else { return Ok(()) };
    let (written, servers) = (yaml.get(&["tools", "allow"]), yaml.get(&["servers"]));
    let before = if written.is_null() { vec!["*"] } else { hosts::strings(&written).collect() };
    let by_server = before.into_iter().flat_map(|rule| match rule {
        "*" => hosts::members(&servers).map(|(server, _)| format!("{server}_*")).collect(),
        _ => vec![rule.to_owned()],
    });
    let whole = format!("{name}_*");
    let allow = Vec::from_iter(by_server.flat_map(|rule| if rule == whole { refs(only) } else { vec![rule] }));
    // Another rule may still let in a tool that the host left out.
    let patterns = Vec::from_iter(allow.iter().filter_map(|rule| Pattern::try_from(rule.clone()).ok()));
    let is_let_in = |tool: &Tool| patterns.iter().any(|rule| rule.matches_ref(&Subject::new(name, &tool.name)));
    let strays = tools.iter().filter(|tool| !rules.is_listed(&tool.name) && is_let_in(tool));
    yaml.extend(&["tools", "deny"], strays.map(|tool| format!("{name}_{}", tool.name)))?;
    yaml.set(&["tools", "allow"], allow.into())
}

/// Whether the config has the person asked before `tool` runs.
pub fn is_confirmed(yaml: &Yaml, tool: &Tool) -> bool {
    let written = yaml.get(&["tools", "confirm"]);
    let rules = Vec::from_iter(hosts::strings(&written).filter_map(|rule| Pattern::try_from(rule.to_owned()).ok()));
    tool.access.is_allowed() && confirm::need(&rules, tool, false).is_some()
}
