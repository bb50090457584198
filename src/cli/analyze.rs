//! `slimguard analyze`.

use indexmap::IndexMap;
use serde_json::json;

use super::{
    ConfigReport, Failure, Outcome,
    output::{self, count, percent, say},
};
use crate::{
    reports::{Cost, Costs, Meter, saving},
    session::{Options, Proxy},
    state::StateFolder,
};

pub(super) async fn run(arguments: ConfigReport, state: StateFolder) -> Outcome {
    let config = arguments.config.load(&state)?;
    let meter = Meter::new(&config.metrics.token_model).map_err(Failure::Usage)?;
    let proxy = Proxy::start(config, state, Options::default()).await;
    let (view, outages) = proxy.survey().await;
    let warnings: Vec<_> =
        outages.iter().map(|(server, outage)| format!("{server} is down: {}", outage.cause)).collect();
    proxy.shut_down().await;

    let costs = |server| Costs::of(&view.config, &view.catalog, server, &meter);
    let (total, model) = (costs(None), &view.config.metrics.token_model);
    let servers: IndexMap<_, _> =
        view.upstreams.iter().enumerate().map(|(at, upstream)| (upstream.name(), costs(Some(at)))).collect();
    if arguments.format.json {
        return output::json(&json!({"token_model": model, "modes": total, "servers": servers, "warnings": warnings}));
    }
    let modes =
        [("direct", total.direct), ("native", total.native), ("compact", total.compact), ("extreme", total.extreme)];
    let mode_row = |(name, Cost { tools, tokens }): (&str, Cost)| {
        [name.to_owned(), count(tools), count(tokens), percent(saving(total.direct.tokens, tokens))]
    };
    output::table(["MODE", ">TOOLS", ">TOKENS", ">SAVED"], modes.map(mode_row))?;
    say("")?;
    let server_row = |(name, costs): (&&str, &Costs)| {
        let [direct, native, compact] = [costs.direct, costs.native, costs.compact].map(|cost| count(cost.tokens));
        [(*name).to_owned(), count(costs.direct.tools), count(costs.native.tools), direct, native, compact]
    };
    output::table(["SERVER", ">TOOLS", ">ALLOWED", ">DIRECT", ">NATIVE", ">COMPACT"], servers.iter().map(server_row))?;
    say(format_args!(
        "\nTokens are {model}, for the tool list alone. In Compact and Extreme, each search adds its reply."
    ))?;
    warnings.iter().try_for_each(|warning| say(format_args!("warning: {warning}")))
}
