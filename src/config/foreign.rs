//! The keys of ToolGate's and MCP Slim Guard's configs that are not ours, so that those run unchanged.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Error, ServerEntry, Settings};

/// An entry of ToolGate's `upstream_servers`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NamedServer {
    name: String,
    command: String,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: IndexMap<String, Option<String>>,
}

/// Turns those keys into ours, and notes the ones that have no effect.
pub fn adopt(settings: &mut Settings, notes: &mut Vec<String>) -> Result<(), Error> {
    if settings.listed_servers.is_none() && settings.upstream_servers.is_none() {
        return Err(Error::new("it has no `servers`; `slimguard init` writes them from your hosts' configs"));
    }
    settings.servers = settings.listed_servers.take().unwrap_or_default();
    for NamedServer { name, command, args, env } in settings.upstream_servers.take().unwrap_or_default() {
        if settings
            .servers
            .insert(name.clone(), ServerEntry { command: Some(command), args, env, ..ServerEntry::default() })
            .is_some()
        {
            return Err(Error::new(format!("two servers are called `{name}`; rename one")));
        }
    }
    if !settings.metrics.enabled {
        settings.metrics.listen = None;
    }
    let idle = [
        (settings.cache.is_some(), "`cache` has no effect: a proxy cannot know when a reply has gone stale"),
        (
            settings.index.similarity_metric.is_some(),
            "`index.similarity_metric` has no effect: on unit vectors all rank alike",
        ),
        (settings.metrics.db_path.is_some(), "`metrics.db_path` has no effect: figures are kept in the state folder"),
    ];
    notes.extend(idle.into_iter().filter(|(is_given, _)| *is_given).map(|(_, note)| note.to_owned()));
    Ok(())
}
