//! Reading the config again, at SIGHUP or `slimguard reload` and never unasked: an agent that can
//! edit files must not lift its own rules by saving one. A bad edit changes nothing.
//!
//! Each running proxy listens on a socket in the state folder. Connecting to it is the request.

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::timeout,
};

use super::{Proxy, proxy::Setup};
use crate::{
    config::{Config, Server},
    digest, log, platform,
    state::{self, StateFolder},
    upstream::Upstream,
    wire::Json,
    work,
};

const FOLDER: &str = "running";
/// Hosts probe with processes that they kill sooner, and those must leave nothing behind.
const PROBE_TIME: Duration = Duration::from_millis(150);
const ANSWER_WAIT: Duration = Duration::from_secs(10);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub pid: u32,
    pub config: String,
    pub changes: Vec<String>,
    /// Why nothing was changed.
    pub refused: Option<String>,
}

impl std::fmt::Display for Report {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.refused {
            Some(cause) => write!(formatter, "kept its old config: {cause}"),
            None if self.changes.is_empty() => write!(formatter, "nothing changed in {}", self.config),
            None => write!(formatter, "reloaded {}: {}", self.config, self.changes.join("; ")),
        }
    }
}

/// Reloads at each SIGHUP and each connection, until it is dropped.
pub async fn serve(proxy: Arc<Proxy>, mut hangups: platform::Hangups) {
    let _ = timeout(PROBE_TIME, proxy.has_launched.cancelled()).await;
    let state = proxy.surroundings.state.clone();
    let bound = state
        .prepare(format!("{FOLDER}/{}", digest::unguessable::<4>()))
        .and_then(|path| Ok((platform::listen_at(&path)?, path)));
    let bound = bound.inspect_err(|error| log::warn(format_args!("only SIGHUP can reload this proxy: {error}"))).ok();
    let bound =
        scopeguard::guard(bound, |bound| bound.into_iter().for_each(|(_, path)| _ = std::fs::remove_file(path)));
    tokio::spawn(async move { running(&state).await });
    loop {
        let asked = async {
            let (mut stream, _) = bound.as_ref()?.0.accept().await.ok()?;
            // A connection that says nothing only checks that we are alive.
            Some(timeout(ANSWER_WAIT, stream.read_u8()).await.is_ok_and(|byte| byte.is_ok()).then_some(stream))
        };
        let asker = tokio::select! {
            _ = hangups.recv() => None,
            Some(stream) = asked => if stream.is_some() { stream } else { continue },
        };
        let report = proxy.reload().await;
        log::warn(&report);
        if let Some(mut asker) = asker {
            let _ = timeout(ANSWER_WAIT, asker.write_all(Json::of(&report).text().as_bytes())).await;
        }
    }
}

/// A connection to each running proxy. The sockets of those that were killed are removed.
pub async fn running(state: &StateFolder) -> Vec<platform::LocalStream> {
    let sockets: Vec<PathBuf> =
        std::fs::read_dir(state.path(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    let mut streams = Vec::new();
    for path in sockets {
        match platform::connect_to(&path).await {
            Ok(stream) => streams.push(stream),
            // A socket that has only just been made may not be listening yet.
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused && state::age(&path) > Some(PROBE_TIME) => {
                _ = std::fs::remove_file(path)
            }
            Err(_) => {}
        }
    }
    streams
}

/// Has every running proxy of this state folder reload.
pub async fn ask_all(state: &StateFolder) -> Vec<Report> {
    let ask = async |mut stream: platform::LocalStream| {
        let mut answer = Vec::new();
        let _ = timeout(ANSWER_WAIT, async { stream.write_u8(b'r').await.and(stream.read_to_end(&mut answer).await) })
            .await;
        serde_json::from_slice(&answer)
            .unwrap_or_else(|_| Report { refused: Some("it did not answer".into()), ..Report::default() })
    };
    futures_util::future::join_all(running(state).await.into_iter().map(ask)).await
}

impl Proxy {
    async fn reload(self: &Arc<Self>) -> Report {
        let (old, state) = (self.setup(), self.surroundings.state.clone());
        let mut report =
            Report { pid: std::process::id(), config: old.config.path.display().to_string(), ..Report::default() };
        let reading = old.config.clone();
        match work::blocking(move || reading.reload(&state)).await {
            Ok(config) => report.changes = self.change_to(&old, config).await,
            Err(error) => report.refused = Some(log::printable(&error.to_string())),
        }
        report
    }

    /// Only the servers that differ are restarted.
    async fn change_to(self: &Arc<Self>, old: &Setup, config: Config) -> Vec<String> {
        let (mut changes, mut upstreams, mut fresh) = (Vec::new(), Vec::new(), Vec::new());
        let is_same = |one: &Server, other: &Server| {
            one.entry == other.entry
                && (one.catalog_key(None), one.target.as_ref().err())
                    == (other.catalog_key(None), other.target.as_ref().err())
                && config.limits.max_output_bytes == old.config.limits.max_output_bytes
        };
        for server in &config.servers {
            let before = old.upstreams.iter().find(|upstream| upstream.name() == server.name);
            if let Some(kept) = before.filter(|before| is_same(&before.server, server)) {
                upstreams.push(kept.clone());
                continue;
            }
            let caveat = server.target.as_ref().err().map(|cause| format!(", but {cause}")).unwrap_or_default();
            changes.push(format!("{} {}{caveat}", if before.is_some() { "changed" } else { "added" }, server.name));
            let limit = config.limits.max_output_bytes.bytes();
            let upstream =
                Upstream::new(server.clone(), limit, self.surroundings.clone(), &self.upstream_supervisor).await;
            fresh.push(upstream.clone());
            upstreams.push(upstream);
        }
        for gone in old.upstreams.iter().filter(|before| !upstreams.iter().any(|now| Arc::ptr_eq(now, before))) {
            changes.extend(
                (!upstreams.iter().any(|now| now.name() == gone.name())).then(|| format!("removed {}", gone.name())),
            );
            gone.retire();
        }
        let (was, is) = (&old.config, &config);
        let sections = [
            (was.tools != is.tools, "new tools"),
            (was.rate_limit != is.rate_limit, "new rate_limit"),
            (was.limits != is.limits, "new limits"),
            (was.ssrf != is.ssrf, "new ssrf"),
            (was.injection_detection != is.injection_detection, "new injection_detection"),
            (was.gating != is.gating, "new gating"),
            (was.results != is.results, "new results"),
            (was.audit != is.audit, "new audit"),
            (was.index != is.index, "index takes effect at the next start"),
            (was.metrics.listen != is.metrics.listen, "metrics.listen takes effect at the next start"),
        ];
        changes.extend(sections.into_iter().filter(|(differs, _)| *differs).map(|(_, change)| change.to_owned()));
        self.telemetry.configure(&config.audit);
        self.replace_setup(Setup { config: Arc::new(config), upstreams });
        if self.has_launched.is_cancelled() {
            self.start_wanted(fresh);
        }
        changes
    }
}
