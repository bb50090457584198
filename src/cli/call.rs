//! `slimguard call`.

use std::{
    io::{self, IsTerminal, Write},
    sync::Arc,
};

use super::{
    ConfigChoice, Failure, Outcome,
    output::{self, Format},
};
use crate::{
    log,
    session::{
        Options, Proxy,
        local::{Answer, LocalHost},
    },
    state::StateFolder,
    wire::{Json, Object},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// SERVER_TOOL, or a name that only one tool has
    tool_ref: String,
    /// The tool's arguments as a JSON object; - reads them from stdin
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    #[command(flatten)]
    config: ConfigChoice,
    #[command(flatten)]
    format: Format,
}

pub async fn run(Arguments { tool_ref, arguments, config, format }: Arguments, state: StateFolder) -> Outcome {
    let config = config.load(&state)?;
    let arguments = if arguments == "-" { io::read_to_string(io::stdin())? } else { arguments };
    let arguments = Json::parse(arguments.trim())
        .map_err(|error| Failure::Usage(format!("the arguments are not JSON: {error}")))?;
    let proxy = Proxy::start(config, state, Options::default()).await;
    let outcome = call(&proxy, Object::default().with("tool_ref", &tool_ref).with_json("arguments", arguments)).await;
    proxy.shut_down().await;
    let answer = outcome?;
    if format.json {
        output::content(answer.result.text())?;
    } else {
        output::content(&answer.texts.join("\n"))?;
        if answer.has_other_blocks() {
            log::warn("the result holds more than text; --json prints all of it");
        }
    }
    if answer.is_error { Err(Failure::Failed(format!("the call to {tool_ref} failed"))) } else { Ok(()) }
}

async fn call(proxy: &Arc<Proxy>, request: Object) -> Result<Answer, Failure> {
    let host = LocalHost::connect(proxy, io::stdin().is_terminal().then_some(ask)).await?;
    let answer = host.call("call_tool", &request.to_json()).await?;
    Ok(host.in_full(answer).await?)
}

fn ask(question: &str) -> bool {
    let _ = write!(io::stderr(), "{}\n[y/N] ", log::escape_controls(question, &['\n']));
    io::stdin().lines().next().and_then(Result::ok).is_some_and(|line| line.trim_start().starts_with(['y', 'Y']))
}
