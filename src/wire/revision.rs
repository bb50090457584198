//! What differs between the two eras of MCP. Revisions up to 2025-11-25 open with a handshake and
//! let a server send requests; 2026-07-28 puts the client's details in every request instead.

use bytestring::ByteString;
use rmcp::model::ProtocolVersion;
use serde_json::json;

use super::{Json, Object, Reply, RpcError, ToolResult, code};

pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";
pub const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Era {
    Handshake,
    Stateless,
}

/// From the most verbose to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

/// A client as it describes itself.
#[derive(Clone, Debug)]
pub struct Client {
    pub version: ProtocolVersion,
    pub name: ByteString,
    pub capabilities: Json,
}

impl Era {
    pub fn of(version: &ProtocolVersion) -> Self {
        if version.has_initialize() { Self::Handshake } else { Self::Stateless }
    }
}

pub fn known_version(name: &str) -> Option<ProtocolVersion> {
    ProtocolVersion::KNOWN_VERSIONS.iter().find(|version| version.as_str() == name).cloned()
}

impl Default for Client {
    /// A client that has said nothing about itself, such as a shell that pipes in one request.
    fn default() -> Self {
        Self {
            version: ProtocolVersion::LATEST_WITH_INITIALIZE,
            name: "unknown".into(),
            capabilities: Json::empty_object(),
        }
    }
}

impl Client {
    fn new(version: ProtocolVersion, info: Option<&Json>, capabilities: Json) -> Self {
        let name = info.and_then(|info| info.get("name")?.string()).unwrap_or_else(|| Self::default().name);
        Self { version, name, capabilities }
    }

    /// From the params of `initialize`.
    pub fn from_handshake(params: &Object) -> Self {
        let version = params.string("protocolVersion").and_then(|name| known_version(&name));
        let version =
            version.filter(ProtocolVersion::has_initialize).unwrap_or(ProtocolVersion::LATEST_WITH_INITIALIZE);
        Self::new(version, params.get("clientInfo"), params.child("capabilities").to_json())
    }

    /// From the `_meta` of a stateless request, if that is complete and names a revision we speak.
    pub fn from_meta(meta: &Object) -> Option<Self> {
        let capabilities = meta.get(CAPABILITIES_KEY).filter(|value| value.is_object())?;
        Some(Self::new(known_version(&meta.string(VERSION_KEY)?)?, meta.get(CLIENT_KEY), capabilities.clone()))
    }

    pub fn era(&self) -> Era {
        Era::of(&self.version)
    }

    /// The capabilities that work through the proxy. Tasks do not: a task's id names no server.
    pub fn relayed_capabilities(&self) -> Json {
        let mut capabilities = Object::open(&self.capabilities);
        let mut extensions = capabilities.child("extensions");
        capabilities.take("tasks");
        extensions.take("io.modelcontextprotocol/tasks");
        capabilities.set_child("extensions", &extensions);
        capabilities.to_json()
    }

    /// The capability that this request from a server needs, unless the client has declared it.
    pub fn lacks(&self, method: &str, params: &Object) -> Option<Json> {
        let by_url = params.string("mode").is_some_and(|mode| mode == "url");
        let needed = match method {
            "elicitation/create" => "elicitation",
            "sampling/createMessage" => "sampling",
            "roots/list" => "roots",
            _ => return None,
        };
        let declared = self.capabilities.get(needed).filter(Json::is_object);
        let detail = if by_url { json!({"url": {}}) } else { json!({}) };
        let able = declared.is_some_and(|declared| !by_url || declared.get("url").is_some());
        (!able).then(|| Json::of(&json!({ needed: detail })))
    }
}

/// Takes the fields that describe one hop's client out of a request's `_meta`.
pub fn strip_client(meta: &mut Object) {
    meta.retain(|key| ![VERSION_KEY, CLIENT_KEY, CAPABILITIES_KEY, LOG_LEVEL_KEY].contains(&key));
}

/// Whether a result asks for input rather than ending the request.
pub fn is_input_required(result: &Json) -> bool {
    const MARK: &[u8] = b"input_required";
    memchr::memmem::find(result.text().as_bytes(), MARK).is_some()
        && result.get("resultType").and_then(|kind| kind.string()).is_some_and(|kind| kind.as_bytes() == MARK)
}

/// A reply in the form that a host of this era requires, and otherwise untouched.
pub fn for_host(era: Era, method: &str, reply: Reply) -> Reply {
    match (era, reply) {
        (Era::Stateless, Ok(result)) => Ok(with_required_fields(method, result)),
        (Era::Stateless, Err(error)) => Err(without_retired_code(error)),
        (Era::Handshake, reply) => reply,
    }
}

/// Before 2026-07-28 `structuredContent` had to be an object, and clients throw at anything else.
pub fn fit_tool_result(era: Era, result: ToolResult) -> ToolResult {
    let unfit = era == Era::Handshake && result.structured().is_some_and(|value| !value.is_object());
    if unfit { result.with_structure_as_text() } else { result }
}

fn with_required_fields(method: &str, result: Json) -> Json {
    let members = Object::open(&result);
    let cacheable = (method.ends_with("/list") || method == "resources/read") && !is_input_required(&result);
    let required =
        [("resultType", r#""complete""#, true), ("ttlMs", "0", cacheable), ("cacheScope", r#""private""#, cacheable)];
    let missing: Vec<String> = (required.iter())
        .filter(|(key, _, needed)| *needed && members.get(key).is_none())
        .map(|(key, value, _)| format!(r#""{key}":{value}"#))
        .collect();
    if missing.is_empty() || !result.is_object() {
        return result;
    }
    // Spliced into the text, so that the server's own bytes stay as they are.
    let separator = if members.is_empty() { "" } else { "," };
    Json::assembled(["{", &missing.join(","), separator, &result.text()[1..]].concat())
}

fn without_retired_code(error: RpcError) -> RpcError {
    let replacement = match error.code() {
        Some(code::RESOURCE_NOT_FOUND) => code::INVALID_PARAMS,
        Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION) => return error,
        Some(-32099..=-32020) => code::INTERNAL_ERROR,
        _ => return error,
    };
    error.with("code", Json::of(&replacement))
}

/// The error for a question that the host has not declared it can take.
pub fn missing_capability(era: Era, needed: Json) -> RpcError {
    let code = if era == Era::Stateless { code::MISSING_CAPABILITY } else { code::INVALID_REQUEST };
    RpcError::new(code, format_args!("This request needs the client capability {needed}."))
        .with("data", Object::default().with_json("requiredCapabilities", needed).to_json())
}

/// A stateless server's question as a handshake-era host wants it: one by URL must carry an id.
pub fn question_for_handshake(params: Object) -> Object {
    let lacks_id = params.get("url").is_some() && params.get("elicitationId").is_none();
    if lacks_id { params.with("elicitationId", &crate::digest::unguessable::<8>()) } else { params }
}

/// The questions in a 2025-11-25 server's "URL elicitation required" error, as a stateless host takes them.
pub fn questions_in(error: &RpcError) -> Option<Object> {
    let elicitations =
        error.0.get("data").filter(|_| error.code() == Some(code::URL_ELICITATION_REQUIRED))?.get("elicitations")?;
    let question =
        |params: Json| Object::default().with("method", "elicitation/create").with_json("params", params).to_json();
    let questions: Object =
        elicitations.items().enumerate().map(|(nth, params)| (format!("url-{nth}").into(), question(params))).collect();
    (!questions.is_empty()).then_some(questions)
}
