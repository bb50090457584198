//! The keys of `slimguard.yml` and their defaults. Reading one yields values that are already checked.

use std::{net::SocketAddr, num::NonZero};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Pattern, Period, ServerEntry, Size,
    guards::{InjectionDetection, RateLimit, Ssrf, Tools},
};

const fn count(number: usize) -> NonZero<usize> {
    NonZero::new(number).expect("defaults are above zero")
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The version of this format, which is 2.
    #[serde(default)]
    pub version: Option<Version>,
    /// The MCP servers to put behind slimguard, by name.
    #[serde(rename = "servers")]
    pub(super) listed_servers: Option<IndexMap<String, ServerEntry>>,
    /// ToolGate's way to list servers.
    pub(super) upstream_servers: Option<Vec<super::foreign::NamedServer>>,
    /// MCP Slim Guard's, and without effect.
    pub(super) cache: Option<serde_json::Value>,
    /// The servers of both lists.
    #[serde(skip)]
    pub servers: IndexMap<String, ServerEntry>,
    #[serde(default)]
    pub tools: Tools,
    #[serde(default)]
    pub rate_limit: RateLimit,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub ssrf: Ssrf,
    #[serde(default)]
    pub injection_detection: InjectionDetection,
    #[serde(default)]
    pub gating: Gating,
    #[serde(default)]
    pub index: Index,
    #[serde(default)]
    pub results: Results,
    #[serde(default)]
    pub metrics: Metrics,
    #[serde(default)]
    pub audit: super::Audit,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "u64")]
pub struct Version;

impl TryFrom<u64> for Version {
    type Error = String;

    fn try_from(version: u64) -> Result<Self, String> {
        (version == 2).then_some(Self).ok_or_else(|| format!("version {version} is not supported; write `version: 2`"))
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The largest arguments of one call.
    pub max_input_bytes: Size,
    /// The largest reply of a server.
    pub max_output_bytes: Size,
    /// How many calls each client may have under way.
    pub max_in_flight: NonZero<usize>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_input_bytes: Size(4 << 20), max_output_bytes: Size(64 << 20), max_in_flight: count(256) }
    }
}

impl Limits {
    /// The largest message taken from a host. It has room for arguments sent inside a string, and
    /// for the answer to a sampling request, which may hold an image.
    pub fn largest_request(&self) -> usize {
        self.max_input_bytes.bytes().saturating_mul(2).saturating_add(8 << 20)
    }
}

/// What `find_tool` shows.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gating {
    /// How many tools a search names.
    pub top_k: NonZero<usize>,
    /// Tools that Compact mode lists all the same.
    pub always_include: Vec<Pattern>,
    /// Tools that do not exist, as with `tools.deny`.
    pub always_exclude: Vec<Pattern>,
    /// The share by which a search favours a tool that the session has just used.
    pub session_boost: f32,
    /// How many of the session's last calls count as just used.
    pub session_window: usize,
    /// The most characters of a description that a search shows for a tool that it only names.
    pub description_max_length: NonZero<usize>,
}

impl Default for Gating {
    fn default() -> Self {
        Self {
            top_k: count(10),
            always_include: Vec::new(),
            always_exclude: Vec::new(),
            session_boost: 0.15,
            session_window: 5,
            description_max_length: count(200),
        }
    }
}

/// How tools are searched.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Index {
    /// Whether to search by meaning as well as by words, once `slimguard index` has fetched the model.
    pub semantic: bool,
    /// A sentence-transformers model with an ONNX export, or a folder that holds one.
    pub model_name: String,
    /// Where models are kept. By default, in the state folder.
    pub cache_dir: Option<String>,
    /// ToolGate's, and without effect.
    pub similarity_metric: Option<String>,
}

impl Default for Index {
    fn default() -> Self {
        Self {
            semantic: true,
            model_name: crate::search::model::DEFAULT_MODEL.into(),
            cache_dir: None,
            similarity_metric: None,
        }
    }
}

/// When results are stored, and for how long.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Results {
    /// A result with more tokens is stored, and the model gets an outline.
    pub threshold_tokens: NonZero<usize>,
    /// The size of a page of `read_result`.
    pub page_tokens: NonZero<usize>,
    /// Tools whose results always pass whole.
    pub exempt: Vec<Pattern>,
    pub keep_for: Period,
    pub max_store_bytes: Size,
}

impl Default for Results {
    fn default() -> Self {
        Self {
            threshold_tokens: count(4000),
            page_tokens: count(6000),
            exempt: Vec::new(),
            keep_for: Period::seconds(7 * 24 * 3600),
            max_store_bytes: Size(1 << 30),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Metrics {
    /// The encoding or OpenAI model by which `analyze` and `benchmark` count tokens.
    pub token_model: String,
    /// With false, `listen` is not used.
    pub enabled: bool,
    /// ToolGate's, and without effect.
    pub db_path: Option<String>,
    /// Where Prometheus may scrape, such as 127.0.0.1:9464. No port is opened without it.
    pub listen: Option<SocketAddr>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self { token_model: "o200k_base".into(), enabled: true, db_path: None, listen: None }
    }
}
