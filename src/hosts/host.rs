//! The hosts that slimguard knows, and how each behaves.

use std::fmt;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Host {
    ClaudeCode,
    Codex,
    ClaudeDesktop,
    Cursor,
    #[value(alias = "vs-code")]
    Vscode,
    #[value(alias = "gemini-cli")]
    Gemini,
    Opencode,
}

/// Where a host cuts a tool's result.
#[derive(Clone, Copy)]
pub enum Cut {
    Tokens(usize),
    Bytes(usize),
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

impl Host {
    /// Whether it puts a server's question (an elicitation) to the person.
    pub fn can_ask(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Codex | Self::Cursor | Self::Vscode)
    }

    pub fn cut(self) -> Option<Cut> {
        match self {
            Self::ClaudeCode => Some(Cut::Tokens(25_000)),
            Self::Codex => Some(Cut::Bytes(48_000)),
            Self::Vscode => Some(Cut::Bytes(8192)),
            // It counts characters, of which there are never more than bytes.
            Self::Gemini => Some(Cut::Bytes(40_000)),
            Self::ClaudeDesktop | Self::Cursor | Self::Opencode => None,
        }
    }
}
