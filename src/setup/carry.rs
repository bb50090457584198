//! Carrying a host's rules for a server into the config.

use super::{Error, yaml::Yaml};
use crate::{
    catalog::Tool,
    config::{Pattern, Subject, pattern::is_under},
    hosts::{self, Rules},
    session::confirm,
};

/// Lets in a new server's tools, where `tools.allow` goes server by server, as [`rules`] writes it. True if it did.
pub fn admit(yaml: &mut Yaml, name: &str) -> Result<bool, Error> {
    let (allow, servers) = (yaml.get(&["tools", "allow"]), yaml.get(&["servers"]));
    let is_anothers = |rule| hosts::members(&servers).any(|(other, _)| other != name && is_under(rule, other));
    let is_by_server = hosts::strings(&allow).next().is_some() && hosts::strings(&allow).all(is_anothers);
    yaml.extend(&["tools", "allow"], is_by_server.then(|| format!("{name}_*")))?;
    Ok(is_by_server)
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
