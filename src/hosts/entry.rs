//! One server in a host's file, put in the words of slimguard's own config.

use std::path::Path;

use heck::ToSnakeCase;
use serde_json::{Map, Value, json};

use super::{Host, OWN_NAME, Rules, members, strings};
use crate::pattern;

/// slimguard's own timeouts, where an entry names none.
pub const CALL_SECONDS: u64 = 600;
pub const STARTUP_SECONDS: u64 = 120;

/// Keys that slimguard's own config has too, with the same meaning.
const SHARED_KEYS: [&str; 15] = [
    "read_only_tools",
    "ssrf",
    "command",
    "args",
    "env",
    "env_file",
    "cwd",
    "inherit_env",
    "url",
    "headers",
    "disabled",
    "start",
    "startup_timeout",
    "call_timeout",
    "idle_stop",
];

/// Keys that neither restrict a server nor help to reach it.
const HARMLESS_KEYS: [&str; 12] = [
    "name",
    "description",
    "version",
    "gallery",
    "dev",
    "timeout",
    "required",
    "alwaysLoad",
    "startup_timeout_sec",
    "startup_timeout_ms",
    "tool_timeout_sec",
    "supports_parallel_tool_calls",
];

#[derive(Clone, Default)]
pub struct HostServer {
    pub name: String,
    /// The entry as the host has it.
    pub written: Value,
    /// The entry as slimguard's config would have it.
    pub entry: Map<String, Value>,
    pub rules: Rules,
    pub harmless_keys: Vec<String>,
    pub unknown_keys: Vec<String>,
}

impl HostServer {
    /// Without a `host`, variables are taken to be spelled as slimguard spells them.
    pub(super) fn read(host: Option<Host>, name: &str, written: &Value) -> Self {
        let mut server = Self { name: name.into(), written: written.clone(), ..Self::default() };
        let respelled = respell(host, written);
        members(&respelled).for_each(|(key, value)| server.take(key, value));
        if host == Some(Host::Codex) {
            server.take_codex_variables(written);
        }
        if host == Some(Host::Opencode) && written.to_string().contains("{file:") {
            server.unknown_keys.push("{file:…}".into());
        }
        server.entry.retain(|_, value| ![json!([]), json!({}), Value::Null].contains(value));
        server
    }

    fn take(&mut self, key: &str, value: &Value) {
        let has_http_url = self.written.get("httpUrl").is_some();
        let tools = || strings(value).map(String::from);
        match (key, value) {
            ("command", Value::Array(words)) => {
                self.set("command", words.first().cloned().unwrap_or_default());
                self.set("args", words.iter().skip(1).cloned().collect());
            }
            ("envFile", _) => self.set("env_file", value.clone()),
            ("environment", _) => self.set("env", value.clone()),
            ("http_headers", _) => self.set("headers", value.clone()),
            ("serverUrl", _) => self.set("url", value.clone()),
            ("httpUrl", _) => self.entry.extend([("url".into(), value.clone()), ("type".into(), "http".into())]),
            ("url", _) if has_http_url => {}
            ("type", _) if value == "sse" && !has_http_url => self.set(key, value.clone()),
            // Any other type is found out from the entry and the server.
            ("type", _) => {}
            ("enabled", Value::Bool(false)) => self.set("disabled", true.into()),
            ("enabled", _) | ("disabled" | "trust", Value::Bool(false)) => {}
            ("oauth" | "auth", Value::Object(_) | Value::Bool(_)) => self.add("oauth", oauth(value)),
            ("scopes", _) => self.add("oauth", json!({"scopes": value})),
            ("disabledTools" | "excludeTools" | "disabled_tools", _) => self.rules.deny.extend(tools()),
            ("includeTools" | "enabled_tools", Value::Array(_)) => self.rules.only = Some(tools().collect()),
            ("autoApprove" | "alwaysAllow", _) => self.rules.allow.extend(tools()),
            ("trust", Value::Bool(true)) => self.rules.allow.push("*".into()),
            ("default_tools_approval_mode", _) => self.take_approval("*", value),
            ("tools", Value::Object(tools)) => {
                tools.iter().for_each(|(tool, settings)| self.take_approval(tool, &settings["approval_mode"]));
            }
            _ if let Some((ours, seconds)) = longer_timeout(key, value) => self.set(ours, format!("{seconds}s").into()),
            ("env_vars" | "bearer_token_env_var" | "env_http_headers", _) => {}
            _ if SHARED_KEYS.contains(&key) => self.set(key, value.clone()),
            _ if HARMLESS_KEYS.contains(&key) => self.harmless_keys.push(key.into()),
            _ => self.unknown_keys.push(key.into()),
        }
    }

    fn take_approval(&mut self, tool: &str, mode: &Value) {
        let default = &self.written["default_tools_approval_mode"];
        match mode.as_str() {
            None => {}
            Some("prompt") => self.rules.ask.push(tool.into()),
            Some(_) if tool != "*" && default == "prompt" => self.rules.refuse(format!("the approval mode of {tool}")),
            Some("approve") => self.rules.allow.push(tool.into()),
            Some("auto") if tool == "*" || default != "approve" => {}
            // The launcher carries this one.
            Some("writes") if tool == "*" => {}
            Some(other) => self.rules.refuse(format!("approval_mode = {other}")),
        }
    }

    fn take_codex_variables(&mut self, written: &Value) {
        let variables = written["env_vars"].as_array().into_iter().flatten();
        self.set("inherit_env", variables.filter_map(|item| item.as_str().or(item["name"].as_str())).collect());
        for (header, variable) in members(&written["env_http_headers"]) {
            self.add("headers", json!({header: format!("${{{}}}", variable.as_str().unwrap_or_default())}));
        }
        if let Some(variable) = written["bearer_token_env_var"].as_str() {
            self.add("headers", json!({"Authorization": format!("Bearer ${{{variable}}}")}));
        }
    }

    fn set(&mut self, key: &str, value: Value) {
        self.entry.insert(key.into(), value);
    }

    fn add(&mut self, key: &str, more: Value) {
        let all = self.entry.get(key).into_iter().chain([&more]).flat_map(members);
        self.set(key, all.map(|(name, value)| (name.clone(), value.clone())).collect());
    }

    pub(super) fn disable(&mut self) {
        self.set("disabled", true.into());
    }

    pub fn is_disabled(&self) -> bool {
        self.entry.get("disabled").is_some_and(|disabled| disabled == true)
    }

    /// Whether the host gives its model nothing of this server.
    pub fn is_off(&self) -> bool {
        self.is_disabled() || self.rules.hides_all()
    }

    pub fn is_slimguard(&self) -> bool {
        let command = self.entry.get("command").and_then(Value::as_str).unwrap_or_default();
        Path::new(command).file_stem().is_some_and(|program| program == OWN_NAME) || self.is_launcher()
    }

    /// Whether it is an entry that `install` wrote.
    pub fn is_launcher(&self) -> bool {
        self.name == OWN_NAME
            && self.entry.get("args").into_iter().flat_map(strings).any(|word| word == "--require-trust")
    }

    /// Whether it is such an entry for this config. A shared one names the config by a relative path.
    pub fn launches(&self, config: &Path) -> bool {
        let names_it = |word: &str| config.ends_with(word.trim_start_matches("${workspaceFolder}/"));
        self.is_launcher() && self.option("--config").is_some_and(names_it)
    }

    /// The word after a flag among its arguments.
    pub fn option(&self, flag: &str) -> Option<&str> {
        strings(self.entry.get("args")?).skip_while(|&word| word != flag).nth(1)
    }

    /// Why it would not be the same server behind slimguard.
    pub fn obstacle(&self) -> Option<String> {
        let key = self.unknown_keys.first().map(|key| format!("only the host understands its `{key}`"));
        key.or_else(|| Some(format!("a rule of the host's cannot be carried over: {}", self.rules.refused.as_ref()?)))
    }
}

/// Our key and its seconds, for a host's timeout that is longer than ours by default.
fn longer_timeout(key: &str, value: &Value) -> Option<(&'static str, u64)> {
    let (ours, default, seconds) = match (key, value.as_f64()?) {
        ("tool_timeout_sec", seconds) => ("call_timeout", CALL_SECONDS, seconds),
        ("timeout", milliseconds) => ("call_timeout", CALL_SECONDS, milliseconds / 1000.0),
        ("startup_timeout_sec", seconds) => ("startup_timeout", STARTUP_SECONDS, seconds),
        ("startup_timeout_ms", milliseconds) => ("startup_timeout", STARTUP_SECONDS, milliseconds / 1000.0),
        _ => return None,
    };
    Some((ours, seconds.ceil() as u64)).filter(|&(_, seconds)| seconds > default)
}

/// `value` with the host's way of naming a variable turned into `${NAME}`.
fn respell(host: Option<Host>, value: &Value) -> Value {
    let (bare, braced) = (pattern!(r"\$([A-Za-z_][A-Za-z0-9_]*)"), pattern!(r"\{env:([^}]+)\}"));
    let ours = pattern!(r"\$\{(env:)?[A-Za-z_][A-Za-z0-9_]*(:-[^}]*)?\}");
    match value {
        Value::String(text) => match host {
            Some(Host::Gemini) => bare.replace_all(text, "$${$1}").into(),
            Some(Host::Opencode) => braced.replace_all(&ours.replace_all(text, "$$$0"), "$${$1}").into(),
            // These fill in nothing, so what looks like a variable is text.
            Some(Host::Codex | Host::ClaudeDesktop) => ours.replace_all(text, "$$$0").into(),
            _ => value.clone(),
        },
        Value::Array(items) => items.iter().map(|item| respell(host, item)).collect(),
        Value::Object(members) => members.iter().map(|(key, member)| (key.clone(), respell(host, member))).collect(),
        _ => value.clone(),
    }
}

/// The parts of a host's OAuth settings that slimguard has too, in its own spelling.
fn oauth(settings: &Value) -> Value {
    (members(settings).map(|(key, value)| (key.to_snake_case(), value)))
        .filter_map(|(key, value)| match (key.as_str(), value) {
            ("scopes" | "scope", Value::String(words)) => Some(("scopes".into(), words.split_whitespace().collect())),
            ("client_id" | "client_secret" | "client_metadata_url" | "scopes" | "callback_port", _) => {
                Some((key, value.clone()))
            }
            _ => None,
        })
        .collect::<Map<_, _>>()
        .into()
}
