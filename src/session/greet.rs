//! What the proxy says of itself when a host opens.

use serde_json::json;

use super::{Mode, Proxy, caller::Caller};
use crate::{
    log,
    wire::{Object, Reply, lifecycle},
};

/// Claude Code cuts instructions at about 2 KB, and the names must leave room for the rest.
const LONGEST_NAMES: usize = 1000;

pub async fn answer(caller: &Caller, params: Object) -> Reply {
    let capabilities = json!({"tools": {}});
    lifecycle::answer(&caller.record.method, params, capabilities, instructions(&caller.session.proxy)).await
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
        Mode::Compact => "Search them with find_tool, then run one with call_tool. ",
    };
    format!(
        "The tools of these MCP servers: {names}.\n{how}A big result comes as an outline with a result_ref; read_result gives any part of it."
    )
}
