//! The path of a tool call, top to bottom: resolve, guards, upstream, shorten and store.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use bytestring::ByteString;
use serde_json::json;

use super::{
    Mode, View,
    caller::Caller,
    deliver, find, forward, read,
    resolve::{self, Naming, Resolved},
};
use crate::{
    catalog::Tool,
    fault,
    guard::{
        Code, Refusal, arguments,
        rate::{self, Allowance},
        schema::Checked,
    },
    results::tokens,
    telemetry::Event,
    upstream::Failure,
    wire::{Json, Object, Reply, RpcError, ToolResult, code, revision},
    work,
};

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
    loop {
        let Resolved { view, tool, link } = resolve::tool(caller, name, naming).await?;
        let upstream = &view.upstreams[tool.server];

        let checked = check(caller, &view, &tool, arguments.clone()).await?;

        let mut request = Object::default().with("name", &*tool.name).with_json("arguments", checked.raw);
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
            Err(failure) => return Err(forward::refusal(upstream.name(), failure).into()),
            Ok(Err(error)) => return Err(Stop::Error(error)),
            Ok(Ok(result)) if revision::is_input_required(&result) => return Err(Stop::InputRequired(result)),
            Ok(Ok(result)) => result,
        };
        let was_restarted = upstream.answered();
        caller.session.note_use(&tool, view.config.gating.session_window);

        let mut result = deliver::result(&proxy, &view.config, &tool, result, &mut caller.record).await?;
        if was_restarted {
            let message = format!(
                "{} died and was restarted before this call, so any state that it held is gone.",
                upstream.name()
            );
            result = result.with_last(&json!({"notice": "server_restarted", "message": message}));
        }
        return Ok(result);
    }
}

/// The guards, cheapest first.
async fn check(caller: &Caller, view: &View, tool: &Arc<Tool>, arguments: Json) -> Result<Checked, Refusal> {
    let (config, session) = (&view.config, &caller.session);
    arguments::check_size(&arguments, config.limits.max_input_bytes.bytes())?;

    let (rate, burst) = (config.rate_limit.default, config.rate_limit.burst);
    let allowance = Allowance { rate, burst: burst.map_or(rate.calls, Into::into), setting: "rate_limit.default" };
    session.buckets.lock().take(&tool.tool_ref, allowance, Instant::now())?;

    let (checking, effort) = (tool.clone(), if tool.is_compiled() { arguments.text().len() } else { work::HEAVY });
    let checked = work::sized(effort, move || match checking.schema() {
        Ok(schema) => schema.check(arguments),
        Err(cause) => Err(Refusal::new(
            Code::Blocked,
            format!("{} cannot be checked: {cause}.", checking.tool_ref),
            "Tell the server's author.",
        )),
    });
    checked.await.inspect_err(|_| session.proxy.telemetry.note(Event::Finding { guard: "schema" }))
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
        Some(_) if arguments.is_none() && !wrapper.is_empty() => {
            Err(Refusal::new(Code::InvalidInput, "The tool's own arguments stand outside `arguments`.", hint))
        }
        Some(tool_ref) => Ok((tool_ref, arguments)),
    }
}
