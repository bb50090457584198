//! The path of a tool call, top to bottom: resolve, guards, upstream, scan, shorten and store.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use bytestring::ByteString;
use serde_json::json;

use super::{
    Mode, View,
    caller::Caller,
    confirm, deliver, find, forward, read,
    resolve::{self, Naming, Resolved},
};
use crate::{
    catalog::Tool,
    config::guards::SsrfMode,
    fault,
    guard::{
        Code, Refusal, addresses, arguments,
        rate::{self, Allowance},
        restrictions,
        schema::Checked,
        ssrf,
    },
    log,
    results::tokens,
    upstream::Failure,
    wire::{Json, Object, Reply, RpcError, ToolResult, code, revision},
    work,
};

const SCHEMA_TIME: std::time::Duration = std::time::Duration::from_secs(3);

/// Every way for a call to end without a result.
pub enum Stop {
    Refused(Refusal),
    /// A JSON-RPC error, the server's or ours.
    Error(RpcError),
    /// The server needs input, and the host will repeat the call with it.
    InputRequired(Json),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// Answers `tools/call`.
pub async fn answer(caller: &mut Caller, params: Object) -> Reply {
    fault::point("call");
    match route(caller, params).await {
        Ok(result) => {
            caller.record.outcome = if result.is_error() { "tool_error" } else { "ok" };
            Ok(revision::fit_tool_result(caller.client.era(), result).to_json())
        }
        Err(Stop::Refused(refusal)) => {
            caller.record.outcome = refusal.code.as_str();
            caller.record.tokens.delivered = tokens::estimate(refusal.to_json().text());
            Ok(refusal.to_result().to_json())
        }
        Err(Stop::InputRequired(result)) => {
            caller.record.outcome = "input_required";
            Ok(result)
        }
        Err(Stop::Error(error)) => Err(error),
    }
}

/// Picks among slimguard's own tools and the servers'.
async fn route(caller: &mut Caller, mut params: Object) -> Result<ToolResult, Stop> {
    let invalid = |message: &str| Stop::Error(RpcError::new(code::INVALID_PARAMS, message));
    let name = params.string("name").ok_or_else(|| invalid("tools/call needs the tool's name."))?;
    let arguments = params.take("arguments");
    let session = caller.session.clone();
    let most = session.proxy.setup().config.limits.max_in_flight.get();
    let _in_flight = scopeguard::guard((), |()| _ = session.calls_in_flight.fetch_sub(1, Relaxed));
    if session.calls_in_flight.fetch_add(1, Relaxed) >= most {
        return Err(rate::too_many_in_flight(most).into());
    }
    let is_native = session.proxy.options.mode == Mode::Native;
    match &*name {
        "read_result" => {
            let arguments = own_arguments(caller, name, arguments)?;
            Ok(Box::pin(read::answer(caller, arguments)).await?)
        }
        "find_tool" if !is_native => {
            let arguments = own_arguments(caller, name, arguments)?;
            Ok(Box::pin(find::answer(caller, arguments)).await?)
        }
        "call_tool" if !is_native => {
            let (tool_ref, arguments) = unwrap(own_arguments(caller, name, arguments)?)?;
            call(caller, &tool_ref, Naming::Ref, arguments, params).await
        }
        _ => match call(caller, &name, Naming::Listed, arguments, params).await {
            Err(Stop::Refused(refusal)) if is_native && refusal.code == Code::NotFound => {
                caller.record.outcome = refusal.code.as_str();
                Err(Stop::Error(RpcError::new(code::INVALID_PARAMS, &refusal.message).with("data", refusal.to_json())))
            }
            outcome => outcome,
        },
    }
}

/// Calls a server's tool. Every route to one comes through here.
async fn call(
    caller: &mut Caller,
    name: &str,
    naming: Naming,
    arguments: Option<Json>,
    mut params: Object,
) -> Result<ToolResult, Stop> {
    let proxy = caller.session.proxy.clone();
    caller.record.arguments.clone_from(&arguments);
    let arguments = arguments::object(arguments)?;
    params.retain(|key| ["_meta", "inputResponses", "requestState"].contains(&key));
    let mut is_confirmed = false;
    loop {
        let Resolved { view, tool, link } = resolve::tool(caller, name, naming).await?;
        let upstream = &view.upstreams[tool.server];

        let checked = check(caller, &view, &tool, arguments.clone()).await?;

        let is_unseen = naming == Naming::Ref || !super::list::is_listed(proxy.options.mode, &view.config, &tool);
        if let Some(need) = confirm::need(&view.config.tools.confirm, &tool, is_unseen).filter(|_| !is_confirmed) {
            Box::pin(confirm::ask(caller, &view, &tool, need, &checked))
                .await
                .inspect_err(|_| proxy.finding("confirmation"))?;
            is_confirmed = true;
        }

        let mut request = Object::default().with("name", &*tool.name).with_json("arguments", checked);
        params.iter().for_each(|(key, value)| request.set(key, value.clone()));
        let outcome = match tool.runs_as_task && link.capability("tasks").is_some() {
            true => Box::pin(forward::as_task(caller, upstream, &link, request)).await,
            false => forward::request(caller, upstream, &link, "tools/call", request).await,
        };
        let result = match outcome {
            // The server never saw it, so it goes to the server's next run, and is checked against that.
            Err(Failure::NotSent) => {
                link.closed().await;
                continue;
            }
            Err(failure) => {
                if matches!(failure, Failure::Crashed) {
                    // The refusal tells of it, so no notice need follow.
                    caller.session.last_links.lock().remove(&tool.server_name);
                }
                return Err(forward::refusal(upstream.name(), failure).into());
            }
            Ok(Err(error)) => return Err(Stop::Error(deliver::error(&proxy, &tool.tool_ref, error)?)),
            Ok(Ok(result)) if caller.takes_input_required() && revision::is_input_required(&result) => {
                return Err(Stop::InputRequired(result));
            }
            Ok(Ok(result)) => result,
        };
        upstream.answered();
        caller.session.note_use(&tool, view.config.gating.session_window);

        let mut result = deliver::result(&proxy, &view.config, &tool, result, &mut caller.record).await?;
        if caller.session.has_missed_a_death(&tool.server_name, &link) {
            let message = format!(
                "{} died and was restarted before this call, so any state that it held is gone.",
                upstream.name()
            );
            result = result.with_last(&json!({"notice": "server_restarted", "message": message}));
        }
        return Ok(result);
    }
}

/// The guards, cheapest first. A guard that cannot decide refuses.
async fn check(caller: &Caller, view: &View, tool: &Arc<Tool>, arguments: Json) -> Result<Json, Refusal> {
    let (config, session) = (&view.config, &caller.session);
    let finding = |guard| move |_: &Refusal| session.proxy.finding(guard);
    arguments::check_size(&arguments, config.limits.max_input_bytes.bytes())?;

    let allowance = Allowance::of(&config.rate_limit, &caller.client.name, &tool.server_name, &tool.name);
    session.buckets.lock().take(&tool.tool_ref, allowance, Instant::now())?;

    let Checked { raw, value } = check_schema(tool, arguments).await.inspect_err(finding("schema"))?;

    restrictions::check(config, &tool.server_name, &tool.name, &value).inspect_err(finding("param_restrictions"))?;

    if tool.reaches_out && config.ssrf.mode != SsrfMode::Off {
        let hosts = addresses::hosts_in(&value, tool.schema().as_ref().map_or(&[], |schema| &schema.address_names));
        if !hosts.is_empty() {
            let verdict =
                Box::pin(ssrf::check(&config.ssrf, &config.servers[tool.server], hosts, &session.proxy.resolver)).await;
            match verdict.inspect_err(finding("ssrf")) {
                Err(refusal) if config.ssrf.mode == SsrfMode::Log => {
                    log::warn(format_args!("ssrf.mode: log lets {} through. {}", tool.tool_ref, refusal.message))
                }
                verdict => verdict?,
            }
        }
    }
    Ok(raw)
}

/// A check that may be slow runs on another thread, and is given up if it is.
async fn check_schema(tool: &Arc<Tool>, arguments: Json) -> Result<Checked, Refusal> {
    let undecided = |tool: &Tool, cause: &str| {
        Refusal::new(
            Code::Blocked,
            format!("{} cannot be checked: {cause}.", tool.tool_ref),
            "Tell the user. No setting turns schema checks off; tools.deny hides the tool.",
        )
    };
    let (checking, is_quick) = (tool.clone(), tool.is_cheap_to_check() && arguments.text().len() < work::HEAVY);
    let check = move || checking.schema().as_ref().map_err(|cause| undecided(&checking, cause))?.check(arguments);
    if is_quick {
        return check();
    }
    // A thread cannot be stopped, so no other is started for this tool while one is overdue.
    if !tool.is_stuck.load(Relaxed) {
        let mut checked = tokio::spawn(work::blocking(check));
        if let Ok(ended) = tokio::time::timeout(SCHEMA_TIME, &mut checked).await {
            return ended.unwrap_or_else(|_| Err(undecided(tool, "checking its schema failed")));
        }
        tool.is_stuck.store(true, Relaxed);
        let tool = tool.clone();
        tokio::spawn(async move {
            let _ = checked.await;
            tool.is_stuck.store(false, Relaxed);
        });
    }
    Err(undecided(tool, "checking its schema takes too long"))
}

/// The arguments of one of slimguard's own tools.
fn own_arguments(caller: &mut Caller, name: ByteString, arguments: Option<Json>) -> Result<Object, Refusal> {
    caller.record.tool = Some(name);
    caller.record.arguments.clone_from(&arguments);
    arguments::members(&arguments::object(arguments)?)
}

/// What `call_tool` is asked to call.
fn unwrap(mut wrapper: Object) -> Result<(ByteString, Option<Json>), Refusal> {
    let hint = r#"Call it as {"tool_ref": "...", "arguments": {...}}, with a tool_ref from find_tool."#;
    let tool_ref = wrapper.take("tool_ref").and_then(|tool_ref| tool_ref.string());
    let arguments = wrapper.take("arguments");
    match tool_ref {
        None => Err(Refusal::new(Code::InvalidInput, "call_tool needs a tool_ref.", hint)),
        // Running the tool without them could do something quite other than was meant.
        Some(_) if !wrapper.is_empty() && arguments.as_ref().is_none_or(|given| given.text() == "{}") => {
            Err(Refusal::new(Code::InvalidInput, "The tool's own arguments stand outside `arguments`.", hint))
        }
        Some(tool_ref) => Ok((tool_ref, arguments)),
    }
}
