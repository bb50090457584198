//! Asking the person before a call.

use std::{collections::BTreeSet, io, time::Instant};

use serde_json::json;

use super::{View, caller::Caller, forward};
use crate::{
    catalog::Tool,
    config::{Config, Pattern, Server, Subject, trust},
    guard::{Code, Refusal},
    log, secrets,
    state::StateFolder,
    wire::{Json, Object},
    work,
};

const ALWAYS_FILE: &str = "always.json";
/// How much of each argument the question shows.
const LONGEST_VALUE: usize = 1500;
const MOST_ARGUMENTS: usize = 40;

/// Why a call needs confirming.
pub enum Need {
    /// By an annotation, for which the person may say "always".
    Annotation,
    Rule,
    /// The tool's own `anthropic/requiresUserInteraction`, which the host cannot see behind `call_tool`.
    Marked,
}

/// `rules` are those of `tools.confirm`.
pub fn need(rules: &[Pattern], tool: &Tool, is_wrapped: bool) -> Option<Need> {
    let has = |name| rules.iter().any(|rule| rule.as_str() == name);
    if is_wrapped && tool.wants_person {
        Some(Need::Marked)
    } else if rules
        .iter()
        .any(|rule| !rule.is_annotation() && rule.matches_loosely(&Subject::new(&tool.server_name, &tool.name)))
    {
        Some(Need::Rule)
    } else {
        ((has("@write") && !tool.is_read_only) || (has("@destructive") && tool.hint("destructiveHint") == Some(true)))
            .then_some(Need::Annotation)
    }
}

/// The config is part of it, since two projects may run the same command against different data.
fn key(config: &Config, server: &Server, tool: &str) -> String {
    format!("{} {} {} {tool}", trust::key(config), server.identity(), server.name)
}

/// Remembers that the person allows these tools without being asked.
pub fn allow_always<'a>(
    state: &StateFolder,
    config: &Config,
    server: &Server,
    tools: impl Iterator<Item = &'a str>,
) -> io::Result<()> {
    state
        .update(ALWAYS_FILE, |always: &mut BTreeSet<String>| always.extend(tools.map(|tool| key(config, server, tool))))
}

/// Succeeds only if the person accepts this very call, or has said "always".
pub async fn ask(caller: &mut Caller, view: &View, tool: &Tool, need: Need, arguments: &Json) -> Result<(), Refusal> {
    let (state, server) = (caller.session.proxy.surroundings.state.clone(), view.config.servers[tool.server].clone());
    let (reading, wanted) = (state.clone(), key(&view.config, &server, &tool.name));
    let is_always = move || {
        let always = reading.read::<BTreeSet<String>>(ALWAYS_FILE).ok().flatten();
        always.is_some_and(|always| always.contains(&wanted))
    };
    let offers_always = matches!(need, Need::Annotation);
    if offers_always && work::blocking(is_always).await {
        return Ok(());
    }
    let always = json!({"always": {"type": "boolean", "title": "Always allow this tool", "default": false}});
    let schema = json!({"type": "object", "properties": if offers_always { always } else { json!({}) }});
    let question = json!({"method": "elicitation/create", "params": {"message": message(tool, arguments), "requestedSchema": schema}});
    let began = Instant::now();
    let answers = caller.ask(Object::default().with("confirm", &question)).await;
    caller.record.waited += began.elapsed();
    let setting = match need {
        Need::Marked => "It can be called directly if gating.always_include names it.",
        _ => "tools.confirm is what asks.",
    };
    let blocked = |message: &str, hint: &str| {
        Refusal::new(Code::Blocked, format!("{} {message}.", tool.tool_ref), format!("{hint} {setting}"))
    };
    let answers = answers
        .map_err(|_| blocked("needs the user's confirmation, and this host did not ask for it", "Tell the user."))?;
    let answer = answers.get("confirm").filter(|answer| forward::is_accepted(answer));
    let answer =
        answer.ok_or_else(|| blocked("was not confirmed by the user", "Do not try it again unless they ask."))?;
    if offers_always && Object::open(answer).child("content").get("always").is_some_and(Json::is_true) {
        let (config, name) = (view.config.clone(), tool.name.clone());
        if let Err(error) = work::blocking(move || allow_always(&state, &config, &server, [&*name].into_iter())).await {
            log::warn(format_args!("\"always\" was not remembered: {error}"));
        }
    }
    Ok(())
}

/// Each argument is cut on its own, so that a long one cannot push another out of sight.
fn message(tool: &Tool, arguments: &Json) -> String {
    let mut lines = vec![format!("Allow {}?", tool.tool_ref)];
    for (name, value) in arguments.members().take(MOST_ARGUMENTS) {
        let value = secrets::mask(value.text()).into_owned();
        let shown = &value[..value.floor_char_boundary(LONGEST_VALUE)];
        let rest = if shown.len() < value.len() {
            format!("… ({} more bytes)", value.len() - shown.len())
        } else {
            String::new()
        };
        lines.push(format!("{}: {shown}{rest}", &name[..name.floor_char_boundary(100)]));
    }
    lines.extend(arguments.members().nth(MOST_ARGUMENTS).map(|_| "…and more arguments".to_owned()));
    lines.iter().map(|line| log::printable(line)).collect::<Vec<_>>().join("\n")
}
