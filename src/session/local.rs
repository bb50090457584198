//! A host inside this process, for commands that use the proxy just as a host would.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Proxy, Seat, Session};
use crate::wire::{Json, Message, OUTBOX_MESSAGES, Object, Reply, RpcError, ToolResult, code, escape};

pub struct LocalHost(Arc<Session>);

/// A tool's result, as a model would read it.
pub struct Answer {
    pub result: Json,
    pub texts: Vec<String>,
    pub is_error: bool,
}

impl Answer {
    /// The JSON object that opens a reply of slimguard's own; null for any other reply.
    pub fn header(&self) -> Value {
        self.texts.first().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}

impl LocalHost {
    pub async fn connect(proxy: &Arc<Proxy>) -> Result<Self, RpcError> {
        let host = Self(Session::start(proxy, Seat::Owner(None)).await);
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "slimguard-cli", "version": env!("CARGO_PKG_VERSION")}});
        host.request("initialize", Object::open(&Json::of(&hello))).await?;
        Ok(host)
    }

    pub async fn request(&self, method: &str, params: Object) -> Reply {
        let (outbox, mut messages) = mpsc::channel(OUTBOX_MESSAGES);
        self.0.accept(Message::Request { id: Json::of(&0), method: method.into(), params }, outbox).await;
        while let Some(message) = messages.recv().await {
            if let Message::Response { reply, .. } = message {
                return reply;
            }
        }
        Err(RpcError::new(code::INTERNAL_ERROR, "The request went unanswered."))
    }

    pub async fn call(&self, tool: &str, arguments: &impl serde::Serialize) -> Result<Answer, RpcError> {
        let result =
            self.request("tools/call", Object::default().with("name", tool).with("arguments", arguments)).await?;
        let read = ToolResult::read(result.clone()).map(ToolResult::with_structure_as_text);
        let texts =
            read.iter().flat_map(ToolResult::literals).map(|literal| escape::decode(literal).into_owned()).collect();
        Ok(Answer { result, texts, is_error: read.is_some_and(|read| read.is_error()) })
    }
}
