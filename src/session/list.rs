//! The tool list: one page, sorted, and the same bytes from run to run, since a list that changes
//! empties the model's prompt cache.

use serde_json::{Value, json};

use super::{Mode, caller::Caller};
use crate::{
    catalog::{Catalog, Tool},
    config::{Config, Subject},
    guard::{Code, Refusal, reply_size},
    results::tokens,
    telemetry::{Event, TokenKind, Tokens},
    wire::{Json, Object, Reply},
};

pub async fn tools(caller: &mut Caller) -> Reply {
    let proxy = caller.session.proxy.clone();
    let lists_servers_tools =
        proxy.options.mode == Mode::Native || !proxy.setup().config.gating.always_include.is_empty();
    let view = match () {
        () if lists_servers_tools => Some(proxy.settled().await),
        () if proxy.setup().config.tools.read_only => Some(proxy.view().await),
        () => None,
    };
    let list = tool_list(proxy.options.mode, view.as_ref().map(|view| (&*view.config, &*view.catalog)));
    if !reply_size::fits(&list) {
        let hint = "Use --mode compact, or list fewer tools with tools.allow.";
        let refusal = Refusal::new(Code::OutputTooLarge, "The list of tools is larger than hosts take.", hint);
        return Err(caller.refuse(&refusal));
    }
    caller.session.shown.lock().note_tools(&list);
    caller.record.tokens = Tokens { kind: TokenKind::Catalog, upstream: 0, delivered: tokens::estimate(list.text()) };
    // What the servers' own lists would have cost may not be known yet, and the host need not wait for it.
    tokio::spawn(async move {
        let view = proxy.settled().await;
        let listed = view.catalog.listings.iter().flatten().flat_map(|listing| &listing.tools);
        let upstream = listed.map(|definition| tokens::estimate(definition.text())).sum();
        proxy.telemetry.note(Event::Tokens(Tokens { kind: TokenKind::Catalog, upstream, delivered: 0 }));
    });
    Ok(Object::default().with_json("tools", list).to_json())
}

pub fn tool_list(mode: Mode, known: Option<(&Config, &Catalog)>) -> Json {
    let own = match mode {
        Mode::Native => vec![read_result()],
        Mode::Compact | Mode::Extreme => {
            vec![call_tool(known.is_some_and(|(config, _)| config.tools.read_only)), find_tool(), read_result()]
        }
    };
    let own = own.iter().map(|tool| (tool["name"].as_str().unwrap_or_default(), Json::of(tool)));
    let theirs = known
        .into_iter()
        .flat_map(|(config, catalog)| catalog.tools.iter().filter(move |tool| is_listed(mode, config, tool)));
    let theirs = theirs.map(|tool| (tool.listed_name.as_str(), tool.listed()));
    let mut tools: Vec<(&str, Json)> = own.chain(theirs).collect();
    tools.sort_by_key(|&(name, _)| name);
    Json::array(tools.iter().map(|(_, tool)| tool))
}

/// Whether the host is shown this tool's own definition.
pub fn is_listed(mode: Mode, config: &Config, tool: &Tool) -> bool {
    mode == Mode::Native
        || config.gating.always_include.iter().any(|rule| rule.matches(&Subject::new(&tool.server_name, &tool.name)))
}

fn find_tool() -> Value {
    json!({
        "name": "find_tool",
        "description": "Search all connected servers' tools. Gives the best matches with their input schemas, and more candidates; search a candidate's tool_ref for its schema.",
        "inputSchema": {
            "type": "object",
            "properties": {"query": {"type": "string", "description": "What you want to do, or a tool's name"}},
            "required": ["query"],
        },
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    })
}

fn call_tool(read_only: bool) -> Value {
    json!({
        "name": "call_tool",
        "description": "Run a tool that find_tool gave.",
        "inputSchema": {
            "type": "object",
            // Hosts close an object schema that does not say it is open.
            "properties": {"tool_ref": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": true}},
            "required": ["tool_ref"],
        },
        "annotations": {"readOnlyHint": read_only},
    })
}

fn read_result() -> Value {
    json!({
        "name": "read_result",
        "description": "Read a stored result by one of query, lines or jq; with none, by pages.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "result_ref": {"type": "string"},
                "cursor": {"type": "string", "description": "A next_cursor"},
                "query": {"type": "string", "description": "Words to find; gives the best fragments"},
                "lines": {"type": "string", "description": "Such as 120-180, or -50 for the last 50"},
                "jq": {"type": "string", "description": "A filter over its JSON, table rows, or array of lines"},
                "max_tokens": {"type": "integer"},
            },
            "required": ["result_ref"],
        },
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    })
}
