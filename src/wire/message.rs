//! The three kinds of JSON-RPC message, with their payloads left raw.

use std::fmt;

use bytestring::ByteString;

use super::{Json, Object, object::write_string};

pub mod code {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL_ERROR: i64 = -32603;
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    Request { id: Json, method: ByteString, params: Object },
    Notification { method: ByteString, params: Object },
    Response { id: Json, reply: Reply },
}

pub type Reply = Result<Json, RpcError>;

/// A JSON-RPC error object, as its sender wrote it.
#[derive(Clone, Debug, PartialEq)]
pub struct RpcError(pub Json);

/// Why some text is not a message, and the id to answer under (`null` if it shows none).
#[derive(Debug)]
pub struct Malformed {
    pub id: Json,
    pub error: RpcError,
}

impl Malformed {
    fn unparsable(cause: impl fmt::Display) -> Self {
        Self {
            id: Json::null(),
            error: RpcError::new(code::PARSE_ERROR, format_args!("The message is not valid JSON: {cause}.")),
        }
    }
}

impl RpcError {
    pub fn new(code: i64, message: impl fmt::Display) -> Self {
        Self(Object::default().with("code", &code).with("message", &message.to_string()).to_json())
    }

    #[must_use]
    pub fn with(self, key: &str, value: Json) -> Self {
        Self(Object::open(&self.0).with_json(key, value).to_json())
    }

    pub fn code(&self) -> Option<i64> {
        self.0.get("code")?.decode()
    }

    pub fn message(&self) -> ByteString {
        self.0.get("message").and_then(|message| message.string()).unwrap_or_default()
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} (error {})", self.message(), self.code().unwrap_or_default())
    }
}

impl Message {
    pub fn notification(method: &str, params: Object) -> Self {
        Self::Notification { method: method.into(), params }
    }

    /// A host's message. Bytes that are not UTF-8 are refused, since a guess could change an argument.
    pub fn from_bytes(bytes: bytes::Bytes) -> Result<Self, Malformed> {
        Self::parse(ByteString::from_utf8(bytes).map_err(|_| Malformed::unparsable("it is not UTF-8"))?)
    }

    pub fn parse(text: impl Into<ByteString>) -> Result<Self, Malformed> {
        Self::from_json(&Json::parse(text).map_err(Malformed::unparsable)?)
    }

    pub fn from_json(json: &Json) -> Result<Self, Malformed> {
        let envelope = Object::open(json);
        let is_id = |id: &&Json| matches!(id.text().as_bytes()[0], b'"' | b'-' | b'0'..=b'9');
        let id = envelope.get("id").filter(is_id).cloned();
        let invalid = |id: Option<Json>, cause: &str| {
            Err(Malformed { id: id.unwrap_or_else(Json::null), error: RpcError::new(code::INVALID_REQUEST, cause) })
        };
        if !json.is_object() {
            return invalid(None, "A message must be one JSON object. Send the parts of a batch one at a time.");
        }
        if id.is_none() && envelope.get("id").is_some() {
            return invalid(None, "The id must be a string or a number.");
        }
        if let Some(method) = envelope.string("method") {
            if envelope.get("params").is_some_and(|params| !params.is_object()) {
                return invalid(id, "The params must be an object.");
            }
            let params = envelope.child("params");
            return Ok(match id {
                Some(id) => Self::Request { id, method, params },
                None => Self::Notification { method, params },
            });
        }
        let reply = match (envelope.get("error"), envelope.get("result")) {
            (Some(error), _) if RpcError(error.clone()).code().is_some() => Err(RpcError(error.clone())),
            (None, Some(result)) => Ok(result.clone()),
            _ => return invalid(id, "The message has no method, no result and no error with a code."),
        };
        Ok(Self::Response { id: id.unwrap_or_else(Json::null), reply })
    }

    /// Appends the message to `text`, on one line.
    pub fn write(&self, text: &mut String) {
        text.push_str(r#"{"jsonrpc":"2.0""#);
        if let Self::Request { id, .. } | Self::Response { id, .. } = self {
            text.extend([r#","id":"#, id.text()]);
        }
        match self {
            Self::Request { method, params, .. } | Self::Notification { method, params } => {
                text.push_str(r#","method":"#);
                write_string(method, text);
                if !params.is_empty() {
                    text.push_str(r#","params":"#);
                    params.write(text);
                }
            }
            Self::Response { reply: Ok(result), .. } => text.extend([r#","result":"#, result.text()]),
            Self::Response { reply: Err(error), .. } => text.extend([r#","error":"#, error.0.text()]),
        }
        text.push('}');
    }
}

impl fmt::Display for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        self.write(&mut text);
        formatter.write_str(&text)
    }
}

impl From<Malformed> for Message {
    fn from(Malformed { id, error }: Malformed) -> Self {
        Self::Response { id, reply: Err(error) }
    }
}
