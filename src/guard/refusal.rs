//! Saying no to a call, in words that a model can act on.

use std::fmt::Display;

use serde::Serialize;

use crate::wire::{Json, Object, RpcError, ToolResult, code};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    NotFound,
    AmbiguousId,
    ValidationFailed,
    InvalidInput,
    UnsupportedFormat,
    InputTooLarge,
    OutputTooLarge,
    RateLimited,
    Blocked,
    UpstreamUnavailable,
    LoginRequired,
    UpstreamCrashed,
    UpstreamTimeout,
}

impl Code {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NotFound => "not_found",
            Self::AmbiguousId => "ambiguous_id",
            Self::ValidationFailed => "validation_failed",
            Self::InvalidInput => "invalid_input",
            Self::UnsupportedFormat => "unsupported_format",
            Self::InputTooLarge => "input_too_large",
            Self::OutputTooLarge => "output_too_large",
            Self::RateLimited => "rate_limited",
            Self::Blocked => "blocked",
            Self::UpstreamUnavailable => "upstream_unavailable",
            Self::LoginRequired => "login_required",
            Self::UpstreamCrashed => "upstream_crashed",
            Self::UpstreamTimeout => "upstream_timeout",
        }
    }
}

/// The message names the cause and never repeats an argument's value; the hint is the next step.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub code: Code,
    pub message: String,
    pub hint: String,
    upstream_invoked: bool,
    details: Object,
}

impl Refusal {
    pub fn new(code: Code, message: impl Display, hint: impl Display) -> Self {
        let (message, hint) = (message.to_string(), hint.to_string());
        Self { code, message, hint, upstream_invoked: false, details: Object::default() }
    }

    /// Marks that the server got the call, so it may have taken effect.
    #[must_use]
    pub fn after_sending(self) -> Self {
        Self { upstream_invoked: true, ..self }
    }

    #[must_use]
    pub fn with(mut self, key: &str, detail: &(impl Serialize + ?Sized)) -> Self {
        self.details.set(key, Json::of(detail));
        self
    }

    pub fn to_json(&self) -> Json {
        let head = (Object::default().with("error", self.code.as_str()))
            .with("message", &self.message)
            .with("hint", &self.hint)
            .with("upstream_invoked", &self.upstream_invoked);
        self.details.iter().fold(head, |all, (key, detail)| all.with_json(key, detail.clone())).to_json()
    }

    /// Only a tool's result has a place for a refusal; other requests fail with it as their error's data.
    pub fn to_error(&self) -> RpcError {
        RpcError::new(code::INTERNAL_ERROR, format_args!("{} {}", self.message, self.hint)).with("data", self.to_json())
    }

    pub fn to_result(&self) -> ToolResult {
        ToolResult::own(&self.to_json(), None).into_error()
    }
}
