//! Reaching a server and finding out which era it speaks.

use std::{sync::Arc, time::Duration};

use super::{Link, Outage, Upstream, lists, process::Process, remote::Remote};
use crate::{
    config::{Target, Transport},
    wire::{
        lifecycle::{self, Greeting},
        revision::Era,
    },
};

/// Some servers of the handshake era never answer `server/discover`.
const PROBE_WAIT: Duration = Duration::from_secs(1);

/// Dropping it ends the server's processes and fails its calls.
pub struct Connection {
    pub link: Arc<Link>,
    carrier: Carrier,
}

enum Carrier {
    Process(Box<Process>),
    Remote(Remote),
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.link.close();
    }
}

impl Connection {
    pub async fn open(upstream: &Arc<Upstream>) -> Result<Self, Outage> {
        let (link, outgoing) = Link::new(upstream);
        let carrier = match upstream.server.target.as_ref().map_err(Outage::new)? {
            Target::Program(program) => Carrier::Process(Box::new(Process::spawn(program, &link, outgoing)?)),
            Target::Remote(remote) => Carrier::Remote(Remote::open(remote, upstream, &link, outgoing).await?),
        };
        Ok(Self { link, carrier })
    }

    /// Resolves when the server has gone, with the reason.
    pub async fn ended(&mut self) -> Outage {
        let cause = match &mut self.carrier {
            Carrier::Process(process) => process.ended(&self.link).await,
            Carrier::Remote(remote) => return remote.ended().await,
        };
        self.outage(cause)
    }

    /// Whether the server's state ends with this connection.
    pub fn holds_state(&self) -> bool {
        match &self.carrier {
            Carrier::Process(_) => true,
            Carrier::Remote(remote) => remote.has_session(),
        }
    }

    pub fn outage(&self, cause: String) -> Outage {
        match &self.carrier {
            Carrier::Process(process) => Outage { stderr: process.last_words(), ..Outage::new(cause) },
            Carrier::Remote(_) => Outage::new(cause),
        }
    }

    /// Greets the server and reads its tools.
    ///
    /// The host's own era is tried first: a server that speaks both then behaves as it would without us.
    pub async fn introduce(&mut self, upstream: &Arc<Upstream>) -> Result<(), Outage> {
        let known = upstream.listing().and_then(|listing| listing.only_era).filter(|_| !upstream.is_stale());
        let is_remote = matches!(self.carrier, Carrier::Remote(_));
        let eras: &[Era] = match known.unwrap_or(upstream.surroundings.audience().client.era()) {
            _ if upstream.server.entry.transport == Some(Transport::Sse) => &[Era::Handshake],
            Era::Stateless if is_remote => &[Era::Stateless, Era::Handshake],
            Era::Handshake => &[Era::Handshake, Era::Stateless],
            // A stateless server may only have been slow to start, so it gets a second, patient try.
            Era::Stateless => &[Era::Stateless, Era::Handshake, Era::Stateless],
        };
        let (mut refusal, mut attempt, mut was_probed) = (None, 0, eras[0] == Era::Stateless && !is_remote);
        while let Some(&era) = eras.get(attempt) {
            let is_probe = attempt == 0 && era == Era::Stateless;
            match self.greet(upstream, era, is_probe && !is_remote).await {
                Ok(Ok(greeting)) => {
                    let (link, only_era) = (self.link.clone(), if attempt > 0 { Some(era) } else { known });
                    let listed = self.unless_ended(lists::first(upstream, &link, greeting, only_era)).await?;
                    if let Carrier::Remote(remote) = &self.carrier {
                        remote.mark_open();
                    }
                    return listed.map_err(|cause| self.outage(cause));
                }
                Ok(Err(cause)) => {
                    refusal = refusal.or((!is_probe).then_some(cause));
                    attempt += 1;
                }
                // Some old servers die of the probe, at once or at the next line. That is our doing, and no crash.
                Err(_) if attempt <= 1 && std::mem::take(&mut was_probed) => {
                    (*self, attempt) = (Self::open(upstream).await?, 1)
                }
                Err(outage) if refusal.is_none() => return Err(outage),
                Err(_) => break,
            }
        }
        Err(self.outage(format!("it refused the handshake: {}", refusal.unwrap_or_default())))
    }

    async fn greet(
        &mut self,
        upstream: &Upstream,
        era: Era,
        is_probe: bool,
    ) -> Result<Result<Greeting, String>, Outage> {
        let link = self.link.clone();
        let greeting = lifecycle::greet(era, &upstream.surroundings.audience().client, |message| link.deliver(message));
        let patience = if is_probe { PROBE_WAIT } else { upstream.server.entry.startup_timeout.0 * 2 };
        self.unless_ended(async {
            tokio::time::timeout(patience, greeting).await.unwrap_or_else(|_| Err("it was silent".into()))
        })
        .await
    }

    /// The outcome of `step`, unless the server goes away first; then why it went.
    async fn unless_ended<T>(
        &mut self,
        step: impl Future<Output = Result<T, String>>,
    ) -> Result<Result<T, String>, Outage> {
        let outcome = tokio::select! {
            outcome = step => outcome,
            outage = self.ended() => return Err(outage),
        };
        if outcome.is_err() && self.link.is_closed() { Err(self.ended().await) } else { Ok(outcome) }
    }
}
