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
    /// Its definition cannot be checked or used.
    Unusable(String),
}

pub fn decide(settings: &Settings, server: &str, tool: &str) -> Access {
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
            Self::Unlisted => formatter.write_str("denied: no tools.allow rule matches"),
            Self::Unusable(cause) => write!(formatter, "withheld: {cause}"),
        }
    }
}
