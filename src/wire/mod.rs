//! JSON-RPC on the wire: framing, payloads kept as raw bytes, and the differences between protocol
//! revisions. Nothing here decides policy.

pub mod escape;
pub mod headers;
mod json;
pub mod lifecycle;
pub mod lines;
pub mod listen;
mod message;
mod object;
pub mod revision;
mod tool_result;
pub mod web;

pub use json::Json;
pub use message::{Malformed, Message, Reply, RpcError, code};
pub use object::Object;
pub use revision::LogLevel;
pub use tool_result::{Source, ToolResult};

/// A queue of messages for one peer.
pub type Outbox = tokio::sync::mpsc::Sender<Message>;

/// How many messages may wait for a peer before their senders do.
pub const OUTBOX_MESSAGES: usize = 256;
/// Hosts built on the TypeScript SDK disconnect at a larger frame.
pub const MAX_REPLY_BYTES: usize = 10 * 1024 * 1024;
