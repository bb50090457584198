//! `find_tool`: the best matches with their schemas, then one line for each other candidate.

use super::{View, caller::Caller};
use crate::{
    catalog::Tool,
    guard::{Code, Refusal},
    results::tokens,
    telemetry::{TokenKind, Tokens},
    upstream::Status,
    wire::{Json, Object, ToolResult},
    work,
};

const WITH_SCHEMA: usize = 3;
/// The rest of a longer query is ignored.
const LONGEST_QUERY: usize = 2000;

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
    let (reply, first) = work::blocking({
        let view = view.clone();
        move || {
            let found =
                view.catalog.search(&query[..query.floor_char_boundary(LONGEST_QUERY)], view.config.gating.top_k.get());
            (
                describe(&view, &found.iter().map(|tool| &***tool).collect::<Vec<_>>()),
                found.first().map(|tool| tool.server),
            )
        }
    })
    .await;
    // The model's next step is most likely a call to it.
    first.into_iter().for_each(|server| view.upstreams[server].start());
    caller.record.tokens = Tokens { kind: TokenKind::Catalog, upstream: 0, delivered: tokens::estimate(reply.text()) };
    Ok(ToolResult::own(&reply, None))
}

fn describe(view: &View, found: &[&Tool]) -> Json {
    let (matches, more) = found.split_at(found.len().min(WITH_SCHEMA));
    let entry = |tool: &Tool| Object::default().with("tool_ref", &tool.tool_ref);
    let full = |(nth, tool): (usize, &&Tool)| {
        let entry =
            entry(tool).with("description", &*tool.description()).with_json("input_schema", tool.input_schema.clone());
        let is_servers_first = matches[..nth].iter().all(|earlier| earlier.server != tool.server);
        match view.catalog.listings[tool.server].as_ref().and_then(|listing| listing.instructions.as_ref()) {
            Some(instructions) if is_servers_first => entry.with("server_instructions", instructions).to_json(),
            _ => entry.to_json(),
        }
    };
    let longest = view.config.gating.description_max_length.get();
    let brief = |tool: &&Tool| entry(tool).with("summary", &summary(&tool.description(), longest)).to_json();
    let mut reply = (Object::default()
        .with_json("matches", Json::array(&matches.iter().enumerate().map(full).collect::<Vec<_>>())))
    .with_json("more", Json::array(&more.iter().map(brief).collect::<Vec<_>>()));
    reply.set_child("servers_not_ready", &not_ready(view));
    if found.is_empty() {
        let servers: Vec<&str> = view.upstreams.iter().map(|upstream| upstream.name()).collect();
        reply = reply
            .with("hint", &format!("No tool matches. Try other words, or a server's name: {}.", servers.join(", ")));
    }
    reply.to_json()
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

/// The first sentence of a description, in at most `longest` characters.
fn summary(description: &str, longest: usize) -> String {
    let line = description.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    let sentence = line.split_inclusive('。').next().unwrap_or(line);
    let sentence = sentence.find(". ").map_or(sentence, |end| &sentence[..=end]);
    if sentence.chars().nth(longest).is_none() {
        return sentence.to_owned();
    }
    sentence.chars().take(longest - 1).chain(['…']).collect()
}
