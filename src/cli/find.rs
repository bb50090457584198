//! `slimguard find`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    ConfigChoice, Failure, Outcome, index,
    output::{self, Format, say},
};
use crate::{
    catalog::{Catalog, Finder},
    session::{
        Options, Proxy,
        local::{Answer, LocalHost},
    },
    state::StateFolder,
    work,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// What you want to do, or a tool's name
    #[arg(required = true)]
    query: Vec<String>,
    #[command(flatten)]
    config: ConfigChoice,
    #[command(flatten)]
    format: Format,
}

pub async fn run(arguments: Arguments, state: StateFolder) -> Outcome {
    let proxy = Proxy::start(arguments.config.load(&state)?, state, Options::default()).await;
    let outcome = search(&proxy, &arguments.query.join(" ")).await;
    proxy.shut_down().await;
    let (answer, semantic) = outcome?;
    let mut reply = answer.header();
    if answer.is_error {
        return Err(Failure::Failed(format!("{}\n{}", text(&reply["message"]), text(&reply["hint"]))));
    }
    if arguments.format.json {
        reply["semantic"] = semantic.into();
        return output::json(&reply);
    }
    show(&reply)?;
    say(manner(semantic))
}

async fn search(proxy: &Arc<Proxy>, query: &str) -> Result<(Answer, bool), Failure> {
    let host = LocalHost::connect(proxy, None).await?;
    let (finder, view) = (proxy.finder.clone(), proxy.settled().await);
    let semantic = work::blocking(move || prepare(&finder, &view.catalog)).await;
    Ok((host.call("find_tool", &json!({"query": query})).await?, semantic))
}

/// Waits for the vectors, which a command that ends at once cannot leave to the background.
/// It returns whether search will be by meaning; a model that fails to load logs why.
pub fn prepare(finder: &Finder, catalog: &Arc<Catalog>) -> bool {
    index::make_vectors(finder, catalog).unwrap_or(false)
}

pub fn manner(semantic: bool) -> &'static str {
    match semantic {
        true => "Searched by meaning and by words.",
        false => "Searched by words alone. Search by meaning needs `index.semantic` on, and `slimguard index`.",
    }
}

fn show(reply: &Value) -> Outcome {
    let entries = |key: &str| reply[key].as_array().map(Vec::as_slice).unwrap_or_default();
    for tool in entries("matches") {
        say(format_args!("{}({})", text(&tool["tool_ref"]), parameters(&tool["input_schema"])))?;
        text(&tool["description"]).lines().try_for_each(|line| say(format_args!("    {line}")))?;
        say("")?;
    }
    if !entries("more").is_empty() {
        let row = |tool: &Value| ["tool_ref", "summary"].map(|key| text(&tool[key]).to_owned());
        output::table(["MORE", "SUMMARY"], entries("more").iter().map(row))?;
        say("")?;
    }
    for (server, state) in reply["servers_not_ready"].as_object().into_iter().flatten() {
        say(format_args!("warning: {server} is {}", text(state)))?;
    }
    reply["hint"].as_str().map_or(Ok(()), say)
}

/// `path: string, limit?: integer`.
fn parameters(schema: &Value) -> String {
    let is_required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    let parameter = |(name, property): (&String, &Value)| {
        let kind = property["type"].as_str().map(|kind| format!(": {kind}")).unwrap_or_default();
        format!("{name}{}{kind}", if is_required(name) { "" } else { "?" })
    };
    schema["properties"].as_object().into_iter().flatten().map(parameter).collect::<Vec<_>>().join(", ")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
