//! What a host says about the tools of one server.

use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Allow,
    Ask,
    Deny,
}

/// Globs over the server's own names for its tools. Deny wins over ask, and ask over allow.
#[derive(Clone, Default)]
pub struct Rules {
    /// If given, no other tool exists.
    pub only: Option<Vec<String>>,
    pub deny: Vec<String>,
    pub ask: Vec<String>,
    /// What runs without a question.
    pub allow: Vec<String>,
    /// A rule that these cannot express.
    pub refused: Option<String>,
    /// Matchers of hooks that would not see slimguard's tools, each with what the host puts before a tool's name.
    pub(super) hooks: Vec<(regex::Regex, String)>,
}

impl Effect {
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "allow" => Some(Self::Allow),
            "ask" | "ask_user" => Some(Self::Ask),
            "deny" => Some(Self::Deny),
            _ => None,
        }
    }
}

impl Rules {
    pub fn allows_unasked(&self, tool: &str) -> bool {
        any_matches(&self.allow, tool) && !any_matches(&self.ask, tool)
    }

    pub fn is_listed(&self, tool: &str) -> bool {
        self.only.as_ref().is_none_or(|only| any_matches(only, tool))
    }

    pub fn is_hooked(&self, tool: &str) -> bool {
        self.hooks.iter().any(|(matcher, prefix)| matcher.is_match(&format!("{prefix}{tool}")))
    }

    pub(super) fn hides_all(&self) -> bool {
        self.only.as_ref().is_some_and(Vec::is_empty) || self.deny.iter().any(|glob| glob == "*")
    }

    pub(super) fn refuse(&mut self, rule: impl Into<String>) {
        self.refused.get_or_insert_with(|| rule.into());
    }

    pub(super) fn add(&mut self, effect: Effect, tools: impl IntoIterator<Item = String>) {
        match effect {
            Effect::Allow => self.allow.extend(tools),
            Effect::Ask => self.ask.extend(tools),
            Effect::Deny => self.deny.extend(tools),
        }
    }

    /// Adds a rule that wins over all before it.
    pub(super) fn overrule(&mut self, effect: Effect, tools: String) {
        if tools == "*" {
            *self =
                Self { only: (effect == Effect::Deny).then(Vec::new), refused: self.refused.take(), ..Self::default() };
            return self.add(effect, (effect != Effect::Deny).then_some(tools));
        }
        if effect != Effect::Deny {
            let stricter = self.deny.iter().chain(self.ask.iter().filter(|_| effect == Effect::Allow));
            if stricter.into_iter().any(|glob| matches(glob, &tools) || matches(&tools, glob)) {
                self.refuse(format!("the exception for {tools}"));
            }
            self.only.iter_mut().for_each(|only| only.push(tools.clone()));
        }
        self.add(effect, [tools]);
    }
}

fn any_matches(globs: &[String], tool: &str) -> bool {
    globs.iter().any(|glob| matches(glob, tool))
}

fn matches(glob: &str, name: &str) -> bool {
    after(glob, name).iter().any(|rest| rest.chars().all(|character| character == '*'))
}

/// The globs that the rest of a name must match, for `glob` to match a name that starts with `prefix`.
/// Hosts name a tool by a prefix for its server, so this turns their rules into rules for one server.
pub(super) fn after(glob: &str, prefix: &str) -> BTreeSet<String> {
    let mut rests = BTreeSet::from([glob]);
    for character in prefix.chars() {
        let stars = rests.iter().copied().filter(|rest| rest.starts_with('*'));
        let steps = rests.iter().filter_map(|rest| rest.trim_start_matches('*').strip_prefix([character, '?']));
        rests = stars.chain(steps).collect();
    }
    rests.into_iter().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_over_all_servers_becomes_rules_over_one() {
        let cases: [(&str, &[&str]); 4] = [
            ("mcp__git__push", &["push"]),
            ("mcp__github__push", &[]),
            ("mcp__*", &["*"]),
            ("mcp__*__push", &["*__push", "_push", "push"]),
        ];
        for (rule, expected) in cases {
            assert_eq!(Vec::from_iter(after(rule, "mcp__git__")), expected, "{rule}");
        }
    }
}
