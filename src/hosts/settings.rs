//! The servers of a place, with what the host's other settings say about each.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    Document, Error, Host, HostServer, Level, OWN_NAME, Place, SWITCHED_OFF, members,
    place::{folder, home},
    rules::{Effect, after},
    strings,
};

pub fn servers_at(place: &Place, document: &Document, level: &Level) -> Result<Vec<HostServer>, Error> {
    let table = document.at(&place.table);
    if !table.is_object() && !table.is_null() {
        return Err(document.error(format!("`{}` is not an object", place.table.join("."))));
    }
    let mut servers: Vec<_> =
        members(table).map(|(name, entry)| HostServer::read(Some(place.host), name, entry)).collect();
    let apply = match place.host {
        _ if servers.is_empty() => return Ok(servers),
        Host::ClaudeCode => claude_code,
        Host::Cursor => cursor,
        Host::Gemini => gemini,
        Host::Opencode => opencode,
        Host::Codex | Host::ClaudeDesktop | Host::Vscode => return Ok(servers),
    };
    apply(&mut servers, place, level)?;
    Ok(servers)
}

fn read_all(paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<Value>, Error> {
    paths.into_iter().map(|path| Ok(Document::read(&path)?.value)).collect()
}

/// The host's files for the user, then those for the project.
fn layers(host: Host, level: &Level) -> Vec<PathBuf> {
    let mut files = host.files(&Level::User);
    files.extend(if *level == Level::User { Vec::new() } else { host.files(level) });
    files
}

fn lists(list: &Value, server: &HostServer) -> bool {
    strings(list).any(|name| name == server.name)
}

/// A server's name as it stands in the names of its tools.
fn plain(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}

fn claude_code(servers: &mut [HostServer], place: &Place, level: &Level) -> Result<(), Error> {
    let of_project =
        |project: &Path| ["settings.json", "settings.local.json"].map(|name| project.join(".claude").join(name));
    let mut files = vec![Path::new(crate::platform::CLAUDE_CODE_MANAGED).join("managed-settings.json")];
    files.push(folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"));
    let own = read_all(Host::ClaudeCode.files(&Level::User))?.pop().unwrap_or_default();
    let private = Host::ClaudeCode.private_place(level);
    let choices = private.as_ref().map_or(&Value::Null, |private| &own["projects"][&private.table[1]]);
    match level {
        Level::Project(project) => files.extend(of_project(project)),
        // One config serves every project, so it cannot hold a rule for just one.
        Level::User => {
            for (project, choices) in members(&own["projects"]).filter(|(project, _)| Path::new(project) != home()) {
                let settings = read_all(of_project(Path::new(project))).unwrap_or_default();
                for server in servers.iter_mut() {
                    let mut there = HostServer { name: server.name.clone(), ..HostServer::default() };
                    settings.iter().for_each(|settings| claude_code_rules(&mut there, settings));
                    let is_limited = !there.rules.deny.is_empty() || !there.rules.ask.is_empty();
                    if is_limited || there.rules.refused.is_some() || lists(&choices[SWITCHED_OFF], server) {
                        server.rules.refuse(format!("it is limited in {project}"));
                    }
                }
            }
        }
    }
    let (settings, is_teams) = (read_all(files)?, private.as_ref().is_some_and(|private| private != place));
    for server in servers {
        settings.iter().for_each(|settings| claude_code_rules(server, settings));
        let is_rejected = settings.iter().chain([choices]).any(|keys| lists(&keys["disabledMcpjsonServers"], server));
        let is_overridden = choices["mcpServers"].get(&server.name).is_some();
        if lists(&choices[SWITCHED_OFF], server) || (is_teams && (is_rejected || is_overridden)) {
            server.disable();
        }
    }
    Ok(())
}

fn claude_code_rules(server: &mut HostServer, settings: &Value) {
    let whole = format!("mcp__{}", plain(&server.name));
    for (effect, rules) in
        members(&settings["permissions"]).filter_map(|(key, rules)| Some((Effect::named(key)?, rules)))
    {
        for rule in strings(rules) {
            let (name, condition) = rule.split_once('(').map_or((rule, None), |(name, rest)| (name, Some(rest)));
            let tools = if name == whole { ["*".into()].into() } else { after(name, &format!("{whole}__")) };
            match condition {
                None => server.rules.add(effect, tools),
                Some(_) if effect != Effect::Allow && !tools.is_empty() => server.rules.refuse(rule),
                Some(_) => {}
            }
        }
    }
    if settings["hooks"].to_string().contains(&format!("{whole}__")) {
        server.rules.refuse("a hook names its tools");
    }
    let hooks = members(&settings["hooks"]).filter_map(|(_, hooks)| hooks.as_array()).flatten();
    // A matcher of plain names is compared whole, and any other is a regex.
    let matchers =
        hooks.filter_map(|hook| hook["matcher"].as_str()).filter(|text| text.contains(['.', '*', '^', '$', '[', '(']));
    let matchers = matchers.filter_map(|text| regex::Regex::new(text).ok());
    let missed = matchers.filter(|matcher| !matcher.is_match(&format!("mcp__{OWN_NAME}__call_tool")));
    server.rules.hooks.extend(missed.map(|matcher| (matcher, format!("{whole}__"))));
    if settings["allowedMcpServers"].is_array()
        || settings["deniedMcpServers"].as_array().is_some_and(|list| !list.is_empty())
    {
        server.rules.refuse("allowedMcpServers or deniedMcpServers");
    }
}

/// Cursor's command line has rules such as `Mcp(server:tool)`.
fn cursor(servers: &mut [HostServer], _: &Place, level: &Level) -> Result<(), Error> {
    let mut files = vec![home().join(".cursor/cli-config.json")];
    if let Level::Project(project) = level {
        files.push(project.join(".cursor/cli.json"));
    }
    for settings in read_all(files)? {
        for (key, effect) in [("allow", Effect::Allow), ("deny", Effect::Deny)] {
            for rule in
                strings(&settings["permissions"][key]).filter_map(|rule| rule.strip_prefix("Mcp(")?.strip_suffix(')'))
            {
                servers
                    .iter_mut()
                    .for_each(|server| server.rules.add(effect, after(rule, &format!("{}:", server.name))));
            }
        }
    }
    Ok(())
}

fn gemini(servers: &mut [HostServer], _: &Place, level: &Level) -> Result<(), Error> {
    let files = layers(Host::Gemini, level);
    let switches = read_all(files.iter().map(|file| file.with_file_name("mcp-server-enablement.json")))?;
    let policies = files.iter().filter_map(|file| fs::read_dir(file.with_file_name("policies")).ok()).flatten();
    let policies = policies.filter_map(|file| Some(file.ok()?.path()));
    let policies = read_all(policies.filter(|path| path.extension().is_some_and(|extension| extension == "toml")))?;
    let settings = read_all(files)?;
    for server in servers {
        let prefix = format!("mcp_{}_", plain(&server.name));
        if switches.iter().any(|switches| switches[server.name.to_lowercase()]["enabled"] == false) {
            server.disable();
        }
        for settings in &settings {
            let allowed = &settings["mcp"]["allowed"];
            if lists(&settings["mcp"]["excluded"], server) || (allowed.is_array() && !lists(allowed, server)) {
                server.disable();
            } else if allowed.is_array() && !strings(allowed).any(|name| name == OWN_NAME) {
                server.rules.refuse("mcp.allowed, which does not name slimguard");
            }
            for (key, effect) in [("allowed", Effect::Allow), ("exclude", Effect::Deny)] {
                server.rules.add(effect, strings(&settings["tools"][key]).flat_map(|rule| after(rule, &prefix)));
            }
        }
        // Policies have priorities, modes and patterns over arguments.
        let mut rules = policies.iter().filter_map(|policy| policy["rule"].as_array()).flatten();
        let names_it = |rule: &Value| {
            let is_by_tool = rule["mcpName"] == "*" && rule["toolName"] != "*" && !rule["toolName"].is_null();
            is_by_tool || rule["mcpName"] == server.name.as_str() || rule["toolName"].to_string().contains(&prefix)
        };
        if rules.any(|rule| rule["decision"] != "allow" && names_it(rule)) {
            server.rules.refuse("a policy names it");
        }
    }
    Ok(())
}

fn opencode(servers: &mut [HostServer], _: &Place, level: &Level) -> Result<(), Error> {
    let settings = read_all(layers(Host::Opencode, level))?;
    let own_prefix = format!("{OWN_NAME}_");
    for server in servers {
        let prefix = format!("{}_", plain(&server.name));
        let mut hides_slimguard = false;
        for (glob, effect) in settings.iter().flat_map(opencode_rules) {
            let covers_slimguard = after(glob, &own_prefix).contains("*");
            hides_slimguard = if covers_slimguard { effect == Some(Effect::Deny) } else { hides_slimguard };
            for tools in after(glob, &prefix) {
                match effect {
                    // The host goes on asking about these, since the rule covers slimguard's tools too.
                    Some(Effect::Ask) if covers_slimguard => {
                        server.rules.overrule(Effect::Allow, tools);
                        server.rules.allow.clear();
                    }
                    Some(effect) => server.rules.overrule(effect, tools),
                    None => server.rules.refuse(glob),
                }
            }
        }
        if hides_slimguard {
            server.rules.refuse("it would deny slimguard's own tools");
        }
        let agents =
            settings.iter().flat_map(|settings| members(&settings["agent"]).chain(members(&settings["agents"])));
        let mut rules = agents.flat_map(|(_, agent)| opencode_rules(agent));
        if rules.any(|(glob, _)| after(glob, &prefix) != after(glob, &own_prefix)) {
            server.rules.refuse("an agent has its own rules for it");
        }
    }
    Ok(())
}

/// Each rule in order, of which the last to match wins. One that depends on arguments has no effect given.
fn opencode_rules(settings: &Value) -> Vec<(&str, Option<Effect>)> {
    let effect = |value: &Value| match value {
        Value::Bool(is_on) => Some(if *is_on { Effect::Allow } else { Effect::Deny }),
        _ => Effect::named(value.as_str()?),
    };
    let for_all = settings["permission"].as_str().map(|name| ("*", Effect::named(name)));
    let named = members(&settings["tools"]).chain(members(&settings["permission"]));
    let listed = settings["permissions"].as_array().into_iter().flatten().filter_map(|rule| {
        Some((rule["action"].as_str()?, effect(&rule["effect"]).filter(|_| rule["resource"] == "*")))
    });
    for_all.into_iter().chain(named.map(|(glob, value)| (glob.as_str(), effect(value)))).chain(listed).collect()
}
