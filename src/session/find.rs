//! `find_tool`: the best matches with their schemas, then one line for each other candidate.

use std::sync::Arc;

use super::{View, caller::Caller};
use crate::{
    catalog::{Catalog, Tool},
    config::Config,
    guard::{Code, Refusal},
    results::tokens,
    telemetry::{TokenKind, Tokens},
    upstream::Status,
    wire::{Json, Object, ToolResult},
    work,
};

const WITH_SCHEMA: usize = 3;

pub async fn answer(caller: &mut Caller, arguments: Object) -> Result<ToolResult, Refusal> {
    let query = arguments.string("query").filter(|query| !query.trim().is_empty()).ok_or_else(|| {
        Refusal::new(
            Code::InvalidInput,
            "find_tool needs a query.",
            "Say in a few words what you want to do, or give a tool's name.",
        )
    })?;
    let waiting = std::time::Instant::now();
    let view = caller.session.proxy.settled().await;
    caller.record.waited += waiting.elapsed();
    let (searched, finder) = (view.clone(), caller.session.proxy.finder.clone());
    let recent: Vec<String> = caller.session.recent.lock().iter().map(|tool| tool.tool_ref.clone()).collect();
    let found = work::blocking(move || finder.search(&searched.config, &searched.catalog, &query, &recent)).await;
    // The model's next step is most likely a call to it.
    found.first().into_iter().for_each(|tool| view.upstreams[tool.server].start());
    let mut reply = describe(&view.config, &view.catalog, &found);
    reply.set_child("servers_not_ready", &not_ready(&view));
    let reply = reply.to_json();
    caller.record.tokens = Tokens { kind: TokenKind::Catalog, upstream: 0, delivered: tokens::estimate(reply.text()) };
    Ok(ToolResult::own(&reply, None))
}

pub fn describe(config: &Config, catalog: &Catalog, found: &[Arc<Tool>]) -> Object {
    let (matches, more) = found.split_at(found.len().min(WITH_SCHEMA));
    let entry = |tool: &Tool| Object::default().with("tool_ref", &tool.tool_ref);
    let full = |(nth, tool): (usize, &Arc<Tool>)| {
        let entry =
            entry(tool).with("description", &*tool.description()).with_json("input_schema", tool.input_schema.clone());
        let is_servers_first = matches[..nth].iter().all(|earlier| earlier.server != tool.server);
        match catalog.listings[tool.server].as_ref().and_then(|listing| listing.instructions.as_ref()) {
            Some(instructions) if is_servers_first => entry.with("server_instructions", instructions).to_json(),
            _ => entry.to_json(),
        }
    };
    let brief = |tool: &Arc<Tool>| {
        entry(tool).with("summary", &tool.summary(config.gating.description_max_length.get())).to_json()
    };
    let reply = (Object::default()
        .with_json("matches", Json::array(&matches.iter().enumerate().map(full).collect::<Vec<_>>())))
    .with_json("more", Json::array(&more.iter().map(brief).collect::<Vec<_>>()));
    if !found.is_empty() {
        return reply;
    }
    let servers: Vec<&str> = config.servers.iter().map(|server| server.name.as_str()).collect();
    reply.with(
        "hint",
        &format!("No tool matches. Try other words, in English, or a server's name: {}.", servers.join(", ")),
    )
}

/// The servers whose tools a search may have missed, or that cannot be called.
fn not_ready(view: &View) -> Object {
    let states = view.upstreams.iter().zip(&view.catalog.listings).filter_map(|(upstream, listing)| {
        let state = match upstream.status() {
            Status::Down(outage) => format!("down: {}", outage.cause),
            _ if listing.is_none() => "starting".to_owned(),
            _ => return None,
        };
        Some((upstream.name().into(), Json::of(&state)))
    });
    states.collect()
}
