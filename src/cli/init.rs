//! `slimguard init`.

use std::path::PathBuf;

use serde_json::json;

use super::{
    Failure, Outcome, index,
    install::Scope,
    output::{self, Format},
};
use crate::{
    config::{Config, Pattern, Target},
    hosts::{Document, Level, Place},
    log,
    session::{Options, Proxy, View},
    setup::{self, Source, init},
    state::StateFolder,
};

const EXAMPLES: &str = "\
Examples:
  slimguard init                                Take over this project's servers
  slimguard init --read-only --deny '*delete*'  The same, with only tools that read
  slimguard init --user                         Take over the servers in your own settings";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// Read this host config, and no other
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Allow only the tools that are marked read-only
    #[arg(long)]
    read_only: bool,
    /// Hide the tools that match this glob; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = |text: &str| Pattern::try_from(text.to_owned()))]
    deny: Vec<Pattern>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(arguments: Arguments, state: StateFolder) -> Outcome {
    let level = arguments.scope.level()?;
    let sources = match &arguments.from {
        Some(file) if !file.exists() => return Err(Failure::Usage(format!("there is no {}", file.display()))),
        Some(file) => {
            let document = Document::read(&std::path::absolute(file)?).map_err(setup::Error::from)?;
            vec![Source::read(Place::guess(&document), document, &level)?]
        }
        None => Source::find(&arguments.scope.hosts(), &level)?,
    };
    let path = setup::config_path(&level, &state);
    let wishes = init::Wishes { read_only: arguments.read_only, deny: arguments.deny };
    let init::Written { config, servers, mut notes } = init::write(&path, &sources, &level, &wishes, &state)?;
    notes.extend(withheld(&config));
    // The commands are shown before any of them runs.
    for server in servers.iter().filter(|_| !arguments.format.json) {
        let verb = if server.is_skipped { "Skipped" } else { "Took" };
        output::say(log::printable(&format!("{verb} {} from {}: {}", server.name, server.host, server.detail)))?;
    }
    let proxy = Proxy::start(config, state, Options::default()).await;
    let survey = async { if wishes.read_only { Some(proxy.survey().await.0) } else { None } };
    let (view, fetched) = tokio::join!(survey, index::fetch_model(&proxy.finder));
    proxy.shut_down().await;
    notes.extend(view.iter().flat_map(|view| without_tools(view)).chain(fetched.err()));
    if arguments.format.json {
        return output::json(&json!({"config": path.to_string_lossy(), "servers": servers, "notes": notes}));
    }
    notes.iter().try_for_each(|note| output::say(format_args!("note: {note}")))?;
    let flag = if level == Level::User { " --user" } else { "" };
    output::say(format_args!("\nWrote {}.", path.display()))?;
    output::say(format_args!(
        "Next: `slimguard plan{flag}` shows the change to your hosts, and `slimguard install{flag}` makes it."
    ))
}

/// A note on the variables that some server no longer sees.
fn withheld(config: &Config) -> Option<String> {
    let programs = config.servers.iter().filter_map(|server| match &server.target {
        Ok(Target::Program(program)) => Some(program),
        _ => None,
    });
    let names = programs.flat_map(|program| &program.withheld).filter(|name| !name.starts_with("SLIMGUARD_"));
    let names = Vec::from_iter(names.map(String::as_str).collect::<std::collections::BTreeSet<_>>()).join(", ");
    (!names.is_empty()).then(|| format!("withheld from each server that does not name them in `inherit_env`: {names}"))
}

fn without_tools(view: &View) -> Vec<String> {
    let servers = view.config.servers.iter().zip(&view.catalog.listings);
    (servers.filter(|(server, _)| !view.catalog.tools.iter().any(|tool| tool.server_name == server.name.as_str())))
        .map(|(server, listing)| match listing {
            Some(_) => {
                format!("{} is left without tools; name those that only read in its `read_only_tools`", server.name)
            }
            None => format!("{} did not start; `slimguard doctor` says why", server.name),
        })
        .collect()
}
