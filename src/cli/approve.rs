//! `slimguard approve`.

use serde_json::Value;

use super::{ConfigChoice, Failure, Outcome, output};
use crate::{
    catalog::pins,
    session::{Options, Proxy},
    state::StateFolder,
    wire::Json,
};

#[derive(clap::Args)]
pub struct Arguments {
    server: String,
    /// Only this tool [default: all of the server's that are withheld]
    tool: Option<String>,
    /// Show the difference, and accept nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    config: ConfigChoice,
}

pub async fn run(arguments: Arguments, state: StateFolder) -> Outcome {
    let proxy = Proxy::start(arguments.config.load(&state)?, state.clone(), Options::default()).await;
    let (setup, name) = (proxy.setup(), &arguments.server);
    let upstream = setup.upstreams.iter().find(|upstream| upstream.name() == name);
    let upstream = upstream.ok_or_else(|| Failure::Usage(format!("the config has no server `{name}`")))?;
    // The cached catalog is the one that was withheld. A server may list other tools to us than to the host.
    let mut listings = Vec::from_iter(upstream.listing());
    let outage = upstream.link().await.err();
    listings.extend(upstream.listing());
    proxy.shut_down().await;
    if let Some(outage) = outage.filter(|_| listings.is_empty()) {
        return Err(Failure::Failed(format!("{name} is down: {}", outage.cause)));
    }
    let mut held: Vec<_> =
        listings.iter().flat_map(|listing| pins::review(&state, &setup.config, &upstream.server, listing)).collect();
    let mut seen = foldhash::HashSet::default();
    held.retain(|held| {
        seen.insert(held.definition.clone())
            && arguments.tool.as_ref().is_none_or(|tool| *tool == held.name || *tool == format!("{name}_{}", held.name))
    });
    for held in &held {
        let spread =
            |json: &Json| json.decode::<Value>().map_or_else(|| json.to_string(), |value| format!("{value:#}")) + "\n";
        output::say(format_args!("{name}_{}: {}", held.name, held.cause))?;
        output::diff(&held.accepted.as_ref().map(spread).unwrap_or_default(), &spread(&held.definition))?;
    }
    if held.is_empty() || arguments.dry_run {
        return output::say(format_args!("Waiting for approval: {}.", held.len()));
    }
    let count = held.len();
    pins::accept(&state, &upstream.server, held.into_iter().map(|held| (held.name, held.definition)).collect())?;
    output::say(format_args!("Approved: {count}."))
}
