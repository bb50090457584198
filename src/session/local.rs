//! A host inside this process, for commands that use the proxy just as a host would.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Proxy, Seat, Session};
use crate::{
    store,
    wire::{Json, Message, OUTBOX_MESSAGES, Object, Reply, RpcError, ToolResult, code, escape},
};

/// Puts a yes-or-no question to the person. It blocks.
pub type Ask = fn(&str) -> bool;

pub struct LocalHost(Arc<Session>, Option<Ask>);

/// A tool's result, as a model would read it.
pub struct Answer {
    pub result: Json,
    pub texts: Vec<String>,
    pub is_error: bool,
}

impl Answer {
    fn of(result: Json) -> Self {
        let read = ToolResult::read(result.clone()).map(ToolResult::with_structure_as_text);
        let texts =
            read.iter().flat_map(ToolResult::literals).map(|literal| escape::decode(literal).into_owned()).collect();
        Self { result, texts, is_error: read.is_some_and(|read| read.is_error()) }
    }

    /// Whether it holds images, audio, links or the like, which `texts` leaves out.
    pub fn has_other_blocks(&self) -> bool {
        let has_text = |block: Json| block.get("resource").unwrap_or(block).get("text").is_some();
        self.result.get("content").is_some_and(|content| !content.items().all(has_text))
    }

    /// The JSON object that opens a reply of slimguard's own; null for any other reply.
    pub fn header(&self) -> Value {
        self.texts.first().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}

impl LocalHost {
    pub async fn connect(proxy: &Arc<Proxy>, ask: Option<Ask>) -> Result<Self, RpcError> {
        proxy.telemetry.warm_up();
        let host = Self(Session::start(proxy, Seat::Owner(None)).await, ask);
        let capabilities = if ask.is_some() { json!({"elicitation": {}}) } else { json!({}) };
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": {"name": "slimguard-cli", "version": env!("CARGO_PKG_VERSION")}});
        host.request("initialize", Object::open(&Json::of(&hello))).await?;
        Ok(host)
    }

    pub async fn request(&self, method: &str, params: Object) -> Reply {
        let (outbox, mut messages) = mpsc::channel(OUTBOX_MESSAGES);
        self.0.accept(Message::Request { id: Json::of(&0), method: method.into(), params }, outbox).await;
        while let Some(message) = messages.recv().await {
            match message {
                Message::Response { reply, .. } => return reply,
                Message::Request { id, params, .. } => {
                    let action = if self.is_accepted(params).await { "accept" } else { "decline" };
                    let reply = Ok(Json::of(&json!({"action": action, "content": {}})));
                    self.0.accept(Message::Response { id, reply }, mpsc::channel(1).0).await;
                }
                Message::Notification { .. } => {}
            }
        }
        Err(RpcError::new(code::INTERNAL_ERROR, "The request went unanswered."))
    }

    /// A form that needs more than a yes is declined.
    async fn is_accepted(&self, question: Object) -> bool {
        let needs_more =
            question.child("requestedSchema").get("required").is_some_and(|keys| keys.items().next().is_some());
        let Some((ask, message)) = self.1.zip(question.string("message")).filter(|_| !needs_more) else { return false };
        crate::work::blocking(move || ask(&message)).await
    }

    pub async fn call(&self, tool: &str, arguments: &impl serde::Serialize) -> Result<Answer, RpcError> {
        let result =
            self.request("tools/call", Object::default().with("name", tool).with("arguments", arguments)).await?;
        Ok(Answer::of(result))
    }

    /// The server's own result, if `answer` is the short form of a stored one.
    pub async fn in_full(&self, answer: Answer) -> Result<Answer, store::Error> {
        let header = answer.header();
        // A refusal may name a ref too, and stays a refusal.
        let Some(result_ref) = header["result_ref"].as_str().filter(|_| header["kind"].is_string()) else {
            return Ok(answer);
        };
        let raw = self.0.proxy.store.read(result_ref, |entry| entry.read(0..entry.record.bytes)).await?;
        let result = raw.and_then(|raw| Json::parse(String::from_utf8(raw).ok()?).ok());
        Ok(result.map_or(answer, Answer::of))
    }
}
