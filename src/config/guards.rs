//! The guards' keys of `slimguard.yml`, and how the environment may tighten them.

use std::{num::NonZero, time::Duration};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Pattern, Rate, Settings, variables::Variables};

const BACKTRACK_LIMIT: usize = 100_000;

/// Which tools exist, and which need more than a valid call.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tools {
    /// Globs over tool_refs. An empty list allows nothing.
    pub allow: Vec<Pattern>,
    /// Globs over tool_refs and bare names, in any case and word style. Deny wins.
    pub deny: Vec<Pattern>,
    /// Tools that the person is asked about first: globs, `@write` or `@destructive`.
    pub confirm: Vec<Pattern>,
    /// Whether only read-only tools exist.
    pub read_only: bool,
    pub pinning: Pinning,
    /// Rules for single parameters, by tool and then by parameter.
    pub param_restrictions: IndexMap<Pattern, IndexMap<String, Restriction>>,
}

impl Default for Tools {
    fn default() -> Self {
        Self {
            allow: vec![Pattern::anything()],
            deny: Vec::new(),
            confirm: Vec::new(),
            read_only: false,
            pinning: Pinning::Scan,
            param_restrictions: IndexMap::new(),
        }
    }
}

/// Which new or changed tool definitions wait for `slimguard approve`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Pinning {
    /// Those that the injection scan objects to.
    Scan,
    /// All, once the server has been seen.
    Strict,
    Off,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Restriction {
    pub required: bool,
    /// In characters.
    pub max_length: Option<usize>,
    /// A regular expression that the value must match.
    pub pattern: Option<Expression>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Expression(pub fancy_regex::Regex);

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let compiled = fancy_regex::RegexBuilder::new(&text).backtrack_limit(BACKTRACK_LIMIT).build();
        compiled.map(Self).map_err(|error| format!("`{text}` is not a regular expression: {error}"))
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

/// How often each client may call each tool.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RateLimit {
    pub default: Rate,
    /// How many calls may come at once. By default, the rate's own count.
    pub burst: Option<NonZero<u64>>,
    /// In place of the default, for the tools that a glob matches.
    pub per_tool: IndexMap<Pattern, Rate>,
    /// In place of the default, by the client's own name for itself. Where both apply, the lower counts.
    pub per_agent: IndexMap<Pattern, Rate>,
    /// What the environment allows at most.
    #[serde(skip)]
    pub ceiling: (Option<Rate>, Option<u64>),
}

impl Default for RateLimit {
    fn default() -> Self {
        let default = Rate { calls: 600, window: Duration::from_secs(60) };
        Self { default, burst: None, per_tool: IndexMap::new(), per_agent: IndexMap::new(), ceiling: (None, None) }
    }
}

/// Which addresses may stand in a call's arguments.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ssrf {
    pub mode: SsrfMode,
    pub block_private_ips: bool,
    pub allow_domains: Vec<Pattern>,
    pub block_domains: Vec<Pattern>,
}

impl Default for Ssrf {
    fn default() -> Self {
        Self { mode: SsrfMode::Block, block_private_ips: true, allow_domains: Vec::new(), block_domains: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SsrfMode {
    Block,
    Log,
    Off,
}

/// The addresses that one server may be given besides.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSsrf {
    pub allow_domains: Vec<Pattern>,
}

/// The scan of results, resources and tool definitions for instructions aimed at the model.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InjectionDetection {
    pub enabled: bool,
    pub sensitivity: Sensitivity,
    pub mode: InjectionMode,
}

impl Default for InjectionDetection {
    fn default() -> Self {
        Self { enabled: true, sensitivity: Sensitivity::Medium, mode: InjectionMode::Label }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Sensitivity {
    Low,
    Medium,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum InjectionMode {
    /// Put a warning before the text.
    Label,
    /// Keep the text from the model.
    Block,
    Log,
}

/// Applies the `SLIMGUARD_*` variables, which can make a limit stricter and never looser.
pub(super) fn tighten(settings: &mut Settings, variables: &Variables) -> Result<(), String> {
    let given = |name| variables.get(name).map(str::trim).filter(|value| !value.is_empty());
    let number = |name| {
        let parse = |value: &str| {
            value
                .parse::<NonZero<u64>>()
                .map(u64::from)
                .map_err(|_| format!("{name} must be a whole number above zero"))
        };
        given(name).map(parse).transpose()
    };
    if given("SLIMGUARD_READ_ONLY").is_some_and(|flag| !matches!(&*flag.to_lowercase(), "0" | "false" | "no" | "off")) {
        settings.tools.read_only = true;
        settings.servers.values_mut().for_each(|server| server.read_only_tools.clear());
    }
    let most = &mut settings.limits.max_input_bytes.0;
    *most = number("SLIMGUARD_MAX_INPUT_BYTES")?.map_or(*most, |limit| limit.min(*most));
    let (calls, seconds, usual) =
        (number("SLIMGUARD_RATE_CALLS")?, number("SLIMGUARD_RATE_WINDOW_S")?, settings.rate_limit.default);
    let rate = calls.or(seconds).map(|_| Rate {
        calls: calls.unwrap_or(usual.calls),
        window: seconds.map_or(usual.window, Duration::from_secs),
    });
    settings.rate_limit.ceiling = (rate, number("SLIMGUARD_RATE_BURST")?);
    Ok(())
}
