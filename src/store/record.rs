//! What the store knows about a result without reading its body.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Body;
use crate::digest;

/// What the caller says about a body.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    pub server: String,
    pub tool: String,
    pub kind: String,
    pub tokens: u64,
    /// Whether the tool declared itself read-only.
    pub read_only: bool,
    /// Whether the result is kept for the person alone.
    pub withheld: bool,
    /// Whether the injection scan objected to it.
    pub suspect: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub result_ref: String,
    #[serde(flatten)]
    pub description: Description,
    pub bytes: u64,
    pub stored_bytes: u64,
    pub created_ms: u64,
    /// Fixed when it is stored, so that a proxy with a shorter `keep_for` never ages out another's results.
    pub expires_ms: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub keep_for: Duration,
    pub max_bytes: u64,
}

pub fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

impl Record {
    pub fn age(&self) -> Duration {
        Duration::from_millis(now_ms().saturating_sub(self.created_ms))
    }

    pub fn new(description: Description, body: &Body, retention: Retention) -> Self {
        let created_ms = now_ms();
        Self {
            result_ref: format!("r{}", digest::unguessable::<12>()),
            description,
            bytes: body.size(),
            stored_bytes: body.stored_size(),
            created_ms,
            expires_ms: created_ms.saturating_add(retention.keep_for.as_millis().try_into().unwrap_or(u64::MAX)),
        }
    }
}
