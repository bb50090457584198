//! How much of a result goes to the host at once, by the config, the mode and the host's own limit.

use super::{Mode, Options};
use crate::{
    config::Config,
    hosts::{Cut, Host},
    results::{Document, page::PageSize},
    wire::{MAX_REPLY_BYTES, ToolResult},
};

/// Room in a reply for its header, its envelope and whatever the host adds.
const WRAPPING_BYTES: usize = 512;
/// A token limit is kept with this much to spare, since ours are estimates and hosts count in their own way.
const TOKEN_MARGIN: f64 = 0.75;

/// Over twice Extreme's first delivery, so that shortening always saves more than half.
const EXTREME_THRESHOLD: usize = 600;

impl Options {
    /// The most that the host shows whole.
    fn host_limit(&self) -> PageSize {
        let unlimited = PageSize { tokens: usize::MAX, bytes: MAX_REPLY_BYTES - WRAPPING_BYTES };
        match self.host.and_then(Host::cut) {
            Some(Cut::Tokens(tokens)) => PageSize { tokens: (tokens as f64 * TOKEN_MARGIN) as usize, ..unlimited },
            Some(Cut::Bytes(bytes)) => PageSize { bytes: bytes - WRAPPING_BYTES, ..unlimited },
            None => unlimited,
        }
    }

    pub(super) fn page_size(&self, config: &Config) -> PageSize {
        let limit = self.host_limit();
        PageSize { tokens: config.results.page_tokens.get().min(limit.tokens), ..limit }
    }

    /// The size of a first delivery, with a margin for the error of our estimates.
    pub(super) fn first_delivery_tokens(&self) -> usize {
        if self.mode == Mode::Extreme { 220 } else { 430 }
    }

    pub(super) fn should_shorten(
        &self,
        config: &Config,
        result: &ToolResult,
        document: &Document,
        tokens: usize,
    ) -> bool {
        let (limit, threshold) = (self.host_limit(), config.results.threshold_tokens.get());
        let would_be_cut = tokens > limit.tokens || result.shown_bytes() > limit.bytes;
        would_be_cut
            || match self.mode {
                Mode::Extreme => tokens > threshold.min(EXTREME_THRESHOLD),
                // Codex's models mostly call tools from scripts, which can filter a whole result themselves.
                Mode::Native if self.host == Some(Host::Codex) => false,
                _ => tokens > threshold && (tokens > threshold.saturating_mul(2) || !document.main().kind.is_source()),
            }
    }
}
