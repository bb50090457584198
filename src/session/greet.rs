//! What the proxy says of itself when a host opens.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::{Mode, Proxy, View, caller::Caller};
use crate::{
    log,
    wire::{Object, Reply, lifecycle},
};

/// Claude Code cuts instructions at about 2 KB, and the names must leave room for the rest.
const LONGEST_NAMES: usize = 1000;
/// In Native mode the handshake carries the servers' own instructions, and waits this long for any that are not cached.
const INSTRUCTIONS_WAIT: Duration = Duration::from_secs(1);

pub async fn answer(caller: &Caller, params: Object) -> Reply {
    let (proxy, method) = (&caller.session.proxy, &*caller.record.method);
    // What the servers have may not be known yet, and can change; a list of none is still a true answer.
    let capabilities = json!({
        "tools": {"listChanged": true},
        "resources": {"listChanged": true, "subscribe": true},
        "prompts": {"listChanged": true},
        "completions": {},
        "logging": {},
    });
    let mut instructions = instructions(proxy);
    if proxy.options.mode == Mode::Native && matches!(method, "initialize" | "server/discover") {
        // A discovery starts no server, so it has nothing to wait for.
        let patience = if method == "initialize" { INSTRUCTIONS_WAIT } else { Duration::ZERO };
        let view = proxy.view_when(Instant::now() + patience, View::is_complete).await;
        for (upstream, listing) in view.upstreams.iter().zip(&view.catalog.listings) {
            let own = listing.as_ref().and_then(|listing| listing.instructions.as_deref());
            instructions.extend(own.map(|own| format!("\n\n## {}\n{own}", upstream.name())));
        }
    }
    lifecycle::answer(method, params, capabilities, instructions).await
}

/// Codex shows only the first line at first, so that line names the servers.
fn instructions(proxy: &Proxy) -> String {
    let names: Vec<String> =
        proxy.setup().config.servers.iter().map(|server| log::escape_controls(&server.name, &[])).collect();
    let mut names = names.join(", ");
    if names.len() > LONGEST_NAMES {
        names.replace_range(names.floor_char_boundary(LONGEST_NAMES).., "…");
    }
    let how = match proxy.options.mode {
        Mode::Native => "",
        Mode::Compact | Mode::Extreme => "Search them with find_tool, then run one with call_tool. ",
    };
    format!(
        "The tools of these MCP servers: {names}.\n{how}A big result comes as an outline with a result_ref; read_result gives any part of it."
    )
}
