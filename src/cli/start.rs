//! `slimguard start`.

use std::net::SocketAddr;

use super::{ConfigChoice, Outcome};
use crate::{
    platform,
    session::{Mode, Options, Proxy, stdio},
    state::StateFolder,
    telemetry,
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigChoice,
    /// How tools are shown to the host
    #[arg(long, value_enum, default_value_t)]
    mode: Mode,
    /// Serve Prometheus metrics at http://ADDR/metrics, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDR")]
    metrics: Option<SocketAddr>,
}

pub async fn run(arguments: Arguments, state: StateFolder) -> Outcome {
    let terminated = platform::termination()?;
    let config = arguments.config.load(&state)?;
    let metrics = arguments.metrics.or(config.metrics.listen);
    let proxy = Proxy::start(config, state, Options { mode: arguments.mode }).await;
    if let Some(address) = metrics {
        tokio::spawn(telemetry::serve(proxy.telemetry.clone(), address));
    }
    let (input, output, _restore) = platform::stdio()?;
    tokio::select! {
        () = stdio::serve(&proxy, input, output) => {}
        () = terminated => {}
    }
    proxy.shut_down().await;
    Ok(())
}
