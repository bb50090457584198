//! `slimguard start`.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use tokio::net::TcpListener;

use super::{ConfigChoice, Failure, Outcome};
use crate::{
    config::Config,
    hosts::Host,
    log, platform,
    session::{Mode, Options, Proxy, http, stdio},
    state::StateFolder,
    telemetry,
};

const DEFAULT_HTTP: &str = "127.0.0.1:3000";

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("network").multiple(true)))]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigChoice,
    /// Hold back each server that is new or changed, until `trust` accepts it
    #[arg(long)]
    require_trust: bool,
    /// How tools are shown to the host
    #[arg(long, value_enum, default_value_t)]
    mode: Mode,
    /// Serve Prometheus metrics at http://ADDR/metrics, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDR")]
    metrics: Option<SocketAddr>,
    /// Keep results within this host's size limits
    #[arg(long, value_enum, value_name = "NAME")]
    host: Option<Host>,
    /// Serve many clients over HTTP at /mcp, rather than one over stdio [default: 127.0.0.1:3000]
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = DEFAULT_HTTP, group = "network")]
    http: Option<SocketAddr>,
    /// Serve over HTTP on this port
    #[arg(long, value_name = "N", group = "network")]
    port: Option<u16>,
    /// Let HTTP clients in without the token; on loopback only
    #[arg(long, requires = "network")]
    no_auth: bool,
}

pub async fn run(arguments: Arguments, state: StateFolder) -> Outcome {
    let (terminated, hangups) = (platform::termination()?, platform::hangups()?);
    let config = Config::find_with(arguments.config.config.as_deref(), &state, arguments.require_trust)?;
    let metrics = arguments.metrics.or(config.metrics.listen);
    let proxy = Proxy::start(config, state, Options { mode: arguments.mode, host: arguments.host }).await;
    // The cached catalogs are read while the host's first message is on its way.
    let reading = proxy.clone();
    tokio::spawn(async move { reading.view().await });
    if let Some(address) = metrics {
        tokio::spawn(telemetry::serve(proxy.telemetry.clone(), address));
    }
    let reloading = tokio::spawn(crate::session::reload::serve(proxy.clone(), hangups));
    let outcome = tokio::select! {
        outcome = serve(&proxy, &arguments) => outcome,
        () = terminated => Ok(()),
    };
    reloading.abort();
    proxy.shut_down().await;
    outcome
}

async fn serve(proxy: &Arc<Proxy>, arguments: &Arguments) -> Outcome {
    let Some(port) = arguments.port.or(arguments.http.map(|address| address.port())) else {
        let (input, output, _restore) = platform::stdio()?;
        stdio::serve(proxy, input, output).await;
        return Ok(());
    };
    let address = SocketAddr::new(arguments.http.map_or(Ipv4Addr::LOCALHOST.into(), |address| address.ip()), port);
    if arguments.no_auth && !address.ip().is_loopback() {
        return Err(Failure::Usage(format!("--no-auth works on loopback only, and {address} is not that")));
    }
    let token = (!arguments.no_auth).then(|| http::token(&proxy.surroundings.state)).transpose()?;
    let taken =
        |error| Failure::Failed(format!("cannot listen on {address}: {error}; choose another port with --port"));
    let listener = TcpListener::bind(address).await.map_err(taken)?;
    platform::allow_many_files();
    log::warn(format_args!("serving at http://{}{}", listener.local_addr()?, http::PATH));
    token.iter().for_each(|(_, path)| log::warn(format_args!("clients send the bearer token in {}", path.display())));
    http::serve(proxy, listener, http::Access::new(address.ip(), token.as_ref().map(|(token, _)| token.as_str())))
        .await;
    Ok(())
}
