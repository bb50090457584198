//! Finding a host's server in the config, and carrying the host's rules for it there.

use serde_json::{Map, Value};

use super::{Error, credentials, second_name, yaml::Yaml};
use crate::{
    catalog::Tool,
    config::{Pattern, Subject},
    hosts::{self, Host, HostServer, Rules},
};

/// Whether two entries run the same command or reach the same URL.
pub fn is_same(hosts: &Map<String, Value>, ours: &Value) -> bool {
    let given = |value: &Value| {
        Some(value.clone()).filter(|value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()))
    };
    ["command", "args", "url"].iter().all(|&key| hosts.get(key).and_then(given) == given(&ours[key]))
}

/// What the config calls a host's server.
pub fn name_in(yaml: &Yaml, server: &HostServer, host: Host) -> Option<String> {
    let without_secrets = credentials::split(&server.entry).entry;
    [second_name(server, host), server.name.clone()].into_iter().find(|name| {
        let ours = yaml.get(&["servers", name]);
        !ours.is_null() && (is_same(&without_secrets, &ours) || is_same(&server.entry, &ours))
    })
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
    let subject = Subject::new(&tool.server_name, &tool.name);
    tool.access.is_allowed()
        && hosts::strings(&yaml.get(&["tools", "confirm"])).any(|rule| match rule {
            "@write" => !tool.is_read_only,
            "@destructive" => tool.hint("destructiveHint") == Some(true),
            _ => Pattern::try_from(rule.to_owned()).is_ok_and(|rule| rule.matches_loosely(&subject)),
        })
}
