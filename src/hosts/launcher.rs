//! The entry by which a host launches slimguard, in each host's own form.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::Host;

pub struct Launcher<'a> {
    pub command: String,
    pub args: Vec<String>,
    pub env: Map<String, Value>,
    /// Variables that servers need, for the hosts that pass on only what is named.
    pub variables: BTreeSet<String>,
    /// The tools, by their listed names, that the host ran without a question.
    pub approved: Vec<String>,
    /// The entries whose place it takes, as the host had them.
    pub replaced: Vec<&'a Value>,
}

impl Launcher<'_> {
    pub fn entry(mut self, host: Host) -> Value {
        let mut entry = json!({"command": self.command, "args": self.args});
        match host {
            Host::Vscode => entry = json!({"type": "stdio", "command": self.command, "args": self.args}),
            Host::Opencode => entry = json!({"type": "local", "command": ([vec![self.command], self.args].concat())}),
            Host::Gemini => {
                self.env.extend(self.variables.iter().map(|name| (name.clone(), format!("${name}").into())))
            }
            Host::Codex => self.add_codex_keys(&mut entry),
            Host::ClaudeCode | Host::ClaudeDesktop | Host::Cursor => {}
        }
        if !self.env.is_empty() {
            entry[if host == Host::Opencode { "environment" } else { "env" }] = self.env.into();
        }
        entry
    }

    fn add_codex_keys(&self, entry: &mut Value) {
        // Otherwise Codex leaves out a server that is not ready at once.
        entry["required"] = true.into();
        if !self.variables.is_empty() {
            entry["env_vars"] = json!(self.variables);
        }
        let values = |key: &'static str| self.replaced.iter().map(move |entry| &entry[key]);
        let seconds = |value: &&Value| value.as_f64().unwrap_or_default() as u64;
        // Below this, one server's limit would cut short the calls of the others.
        const DEFAULT_SECONDS: u64 = 60;
        if let Some(longest) =
            values("tool_timeout_sec").max_by_key(seconds).filter(|value| seconds(value) > DEFAULT_SECONDS)
        {
            entry["tool_timeout_sec"] = longest.clone();
        }
        if values("default_tools_approval_mode").any(|mode| mode == "writes") {
            entry["default_tools_approval_mode"] = "writes".into();
        }
        for tool in &self.approved {
            entry["tools"][tool] = json!({"approval_mode": "approve"});
        }
    }
}
