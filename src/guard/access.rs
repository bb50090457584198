//! Whether a tool exists at all for the agent, and which rule says so.

use std::fmt;

use crate::config::{Pattern, Settings, Subject};

#[derive(Clone, Debug)]
pub enum Access {
    Allowed(Pattern),
    Denied {
        key: &'static str,
        rule: Pattern,
    },
    /// No `allow` rule matches it.
    Unlisted,
    /// Only read-only tools exist, and it is not one.
    Writes,
    /// Its definition waits for approval, or cannot be checked or used.
    Withheld(String),
}

/// Whether a tool is read-only by its own `hint`, or by the user's word.
pub fn is_read_only(settings: &Settings, server: &str, tool: &str, hint: bool) -> bool {
    let vouched = settings.servers.get(server).into_iter().flat_map(|entry| &entry.read_only_tools);
    hint || vouched.into_iter().any(|rule| rule.matches(&Subject::new(server, tool)))
}

pub fn decide(settings: &Settings, server: &str, tool: &str, read_only_hint: bool) -> Access {
    if settings.tools.read_only && !is_read_only(settings, server, tool, read_only_hint) {
        return Access::Writes;
    }
    let subject = Subject::new(server, tool);
    for (key, rules) in
        [("tools.deny", &settings.tools.deny), ("gating.always_exclude", &settings.gating.always_exclude)]
    {
        if let Some(rule) = rules.iter().find(|rule| rule.matches_loosely(&subject)) {
            return Access::Denied { key, rule: rule.clone() };
        }
    }
    settings
        .tools
        .allow
        .iter()
        .find(|rule| rule.matches_ref(&subject))
        .cloned()
        .map_or(Access::Unlisted, Access::Allowed)
}

/// Each rule that matches none of `tools`, with its key. Such a rule is most often a typing mistake.
pub fn idle_rules<'a>(settings: &'a Settings, tools: &[Subject]) -> Vec<(&'static str, &'a Pattern)> {
    type Test = fn(&Pattern, &Subject) -> bool;
    let groups: [(&str, Vec<&Pattern>, Test); _] = [
        (
            "tools.allow",
            settings.tools.allow.iter().filter(|rule| rule.as_str() != "*").collect(),
            Pattern::matches_ref,
        ),
        ("tools.deny", settings.tools.deny.iter().collect(), Pattern::matches_loosely),
        ("gating.always_exclude", settings.gating.always_exclude.iter().collect(), Pattern::matches_loosely),
        ("gating.always_include", settings.gating.always_include.iter().collect(), Pattern::matches),
        (
            "tools.confirm",
            settings.tools.confirm.iter().filter(|rule| !rule.is_annotation()).collect(),
            Pattern::matches_loosely,
        ),
        ("tools.param_restrictions", settings.tools.param_restrictions.keys().collect(), Pattern::matches),
        ("rate_limit.per_tool", settings.rate_limit.per_tool.keys().collect(), Pattern::matches),
        (
            "read_only_tools",
            settings
                .servers
                .values()
                .filter(|entry| !entry.disabled)
                .flat_map(|entry| &entry.read_only_tools)
                .collect(),
            Pattern::matches,
        ),
        ("results.exempt", settings.results.exempt.iter().collect(), Pattern::matches),
    ];
    let idle = |(key, rules, test): (&'static str, Vec<&'a Pattern>, Test)| {
        rules.into_iter().filter(move |rule| !tools.iter().any(|tool| test(rule, tool))).map(move |rule| (key, rule))
    };
    groups.into_iter().flat_map(idle).collect()
}

impl Access {
    pub fn is_allowed(&self) -> bool {
        matches!(self, Self::Allowed(_))
    }
}

impl fmt::Display for Access {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Allowed(rule) => write!(formatter, "allowed by tools.allow `{rule}`"),
            Self::Denied { key, rule } => write!(formatter, "denied by {key} `{rule}`"),
            Self::Writes => formatter.write_str("denied by tools.read_only"),
            Self::Unlisted => formatter.write_str("denied: no tools.allow rule matches"),
            Self::Withheld(cause) => write!(formatter, "withheld: {cause}"),
        }
    }
}
