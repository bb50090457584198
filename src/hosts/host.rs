//! The hosts that slimguard knows, and how each behaves.

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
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

impl Host {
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
