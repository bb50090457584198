//! `slimguard validate`.

use serde_json::json;

use super::{ConfigReport, Outcome, output};
use crate::{
    session::{Options, Proxy},
    state::StateFolder,
    upstream::Status,
};

/// A server that cannot be reached is a warning: the config itself may be right.
pub(super) async fn run(arguments: ConfigReport, state: StateFolder) -> Outcome {
    crate::log::keep_servers_quiet();
    let proxy = Proxy::start(arguments.config.load(&state)?, state, Options::default()).await;
    proxy.launch(Default::default);
    let view = proxy.settled().await;
    let mut warnings = view.config.notes.clone();
    for (upstream, listing) in view.upstreams.iter().zip(&view.catalog.listings) {
        let name = upstream.name();
        warnings.extend(match upstream.status() {
            Status::Down(outage) => Some(format!("{name} is down: {}", outage.cause)),
            _ => listing.is_none().then(|| format!("{name} is still starting, so its tools are not shown")),
        });
    }
    proxy.shut_down().await;
    warnings.extend(view.idle_rules());
    let mut tools: Vec<_> = view.catalog.all().collect();
    tools.sort_by_key(|tool| &tool.tool_ref);
    let decision = |tool: &crate::catalog::Tool| {
        let asks =
            tool.access.is_allowed() && crate::session::confirm::need(&view.config.tools.confirm, tool, true).is_some();
        format!("{}{}", tool.access, if asks { ", after confirmation" } else { "" })
    };
    if arguments.format.json {
        let tools = tools.iter().map(
            |tool| json!({"tool_ref": tool.tool_ref, "allowed": tool.access.is_allowed(), "rule": decision(tool)}),
        );
        return output::json(
            &json!({"config": view.config.path.to_string_lossy(), "tools": tools.collect::<Vec<_>>(), "warnings": warnings}),
        );
    }
    if !tools.is_empty() {
        output::table(["TOOL", "DECISION"], tools.iter().map(|tool| [tool.tool_ref.clone(), decision(tool)]))?;
        output::say("")?;
    }
    warnings.iter().try_for_each(|warning| output::marked(output::Mark::Warning, warning))?;
    let (servers, allowed) = (view.upstreams.len(), view.catalog.tools.len());
    output::say(format_args!(
        "{} is valid. Servers: {servers}. Tools allowed: {allowed} of {}.",
        view.config.path.display(),
        tools.len()
    ))
}
