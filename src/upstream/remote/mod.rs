//! A server that is reached over HTTP. This file takes messages off the link's queue and gives each an exchange of
//! its own; `streamable.rs` and `old_sse.rs` are the two transports.

mod endpoint;
mod events;
mod old_sse;
mod streamable;

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use foldhash::HashMap;
use reqwest::{StatusCode, header::HeaderValue};
use tokio::{
    sync::{Notify, mpsc},
    task::{AbortHandle, JoinSet},
};
use url::Url;

use super::{Failure, Link, Outage, Upstream};
use crate::{
    config::{self, Transport},
    log,
    wire::{Json, Message, code, headers, revision::Era},
    work,
};
use endpoint::{Endpoint, Refusal, Trouble};
use events::{Event, Events};

/// Once a session is lost, how long the requests under way get to learn whether they were acted on.
const SETTLING: Duration = Duration::from_secs(2);
/// How long a message without a reply may take to be accepted.
const ACCEPT_WAIT: Duration = Duration::from_secs(30);

/// It lasts until its link is closed.
pub struct Remote(Arc<Conversation>);

struct Conversation {
    link: Arc<Link>,
    upstream: Arc<Upstream>,
    endpoint: Endpoint,
    /// What a server of the handshake era has settled on.
    session: OnceLock<HeaderValue>,
    version: OnceLock<HeaderValue>,
    /// Where messages go, if the transport is the old one.
    old_endpoint: OnceLock<Url>,
    is_open: AtomicBool,
    outage: OnceLock<Outage>,
    ending: Notify,
}

impl Remote {
    pub async fn open(
        remote: &config::Remote,
        upstream: &Arc<Upstream>,
        link: &Arc<Link>,
        outgoing: mpsc::Receiver<Message>,
    ) -> Result<Self, Outage> {
        let conversation = Arc::new(Conversation {
            endpoint: Endpoint::new(remote, &upstream.surroundings.state).await.map_err(Outage::new)?,
            link: link.clone(),
            upstream: upstream.clone(),
            session: OnceLock::new(),
            version: OnceLock::new(),
            old_endpoint: OnceLock::new(),
            is_open: AtomicBool::new(false),
            outage: OnceLock::new(),
            ending: Notify::new(),
        });
        let carrier = conversation.clone();
        work::spawn_lasting(async move {
            let link = scopeguard::guard(carrier.link.clone(), |link| link.close());
            tokio::select! {
                () = link.closed() => {}
                () = carrier.carry(outgoing) => link.close(),
            }
            carrier.end_session().await;
        });
        Ok(Self(conversation))
    }

    /// From now on, a request that is turned away fails alone.
    pub fn mark_open(&self) {
        self.0.is_open.store(true, Relaxed);
    }

    pub fn has_session(&self) -> bool {
        self.0.has_session()
    }

    /// Resolves when the link has closed, and says why. Cancel-safe.
    pub async fn ended(&self) -> Outage {
        self.0.link.closed().await;
        let outage = self.0.outage.get().cloned().unwrap_or_else(|| Outage::new("it closed its connection"));
        Outage { retry_after: self.0.endpoint.held_for(), ..outage }
    }
}

/// Leaves out the tools of a stateless HTTP server whose mirrored headers are not valid, as the revision requires.
pub fn drop_uncallable(upstream: &Upstream, link: &Link, tools: &mut Vec<Json>) {
    if upstream.server.entry.url.is_none() || link.era() == Era::Handshake {
        return;
    }
    tools.retain(|tool| {
        let Some(Err(cause)) = tool.get("inputSchema").as_ref().map(headers::parameters) else { return true };
        let name = tool.get("name").unwrap_or_else(Json::null);
        log::warn(format_args!("the tool {name} of {} is left out: {cause}", upstream.name()));
        false
    });
}

fn request_id(message: &Message) -> Option<u64> {
    if let Message::Request { id, .. } = message { id.decode() } else { None }
}

fn is_method(message: &Message, name: &str) -> bool {
    matches!(message, Message::Request { method, .. } | Message::Notification { method, .. } if method == name)
}

impl Conversation {
    /// Returns when the link must close.
    async fn carry(self: &Arc<Self>, mut outgoing: mpsc::Receiver<Message>) {
        // Each request's exchange gives its id, and whether the request is known not to have been acted on.
        let (mut requests, mut background) = (JoinSet::<(u64, bool)>::new(), JoinSet::new());
        let (mut under_way, mut unsent) = (HashMap::<u64, AbortHandle>::default(), Vec::new());
        loop {
            let message = tokio::select! {
                biased;
                () = self.ending.notified() => break,
                Some(done) = requests.join_next() => {
                    if let Ok((id, is_unsent)) = done {
                        under_way.remove(&id);
                        unsent.extend(is_unsent.then_some(id));
                    }
                    continue;
                }
                Some(_) = background.join_next() => continue,
                Some(next) = outgoing.recv() => next,
            };
            let this = self.clone();
            if let Some(id) = request_id(&message) {
                under_way.insert(id, requests.spawn(async move { (id, this.request(id, message).await) }));
            } else if is_method(&message, "notifications/initialized") {
                // Servers refuse a request that overtakes this.
                self.tell(message).await;
                background.spawn(async move { this.listen().await });
            } else {
                if let Message::Notification { method, params } = &message
                    && method == "notifications/cancelled"
                {
                    let id = params.get("requestId").and_then(Json::decode::<u64>);
                    id.and_then(|id| under_way.remove(&id)).inspect(|exchange| exchange.abort());
                }
                // A stateless server takes only requests; closing a stream is its cancellation.
                if self.link.era() == Era::Handshake {
                    background.spawn(async move { this.tell(message).await });
                }
            }
        }
        let settling = async {
            while let Some(done) = requests.join_next().await {
                unsent.extend(done.ok().and_then(|(id, is_unsent)| is_unsent.then_some(id)));
            }
        };
        let _ = tokio::time::timeout(SETTLING, settling).await;
        // Told only as the link closes, since their callers try again at once.
        let queued = std::iter::from_fn(|| outgoing.try_recv().ok()).filter_map(|next| request_id(&next));
        unsent.into_iter().chain(queued).for_each(|id| self.link.fail(id, Failure::NotSent));
    }

    /// Carries one request. True if it can go to the next link instead.
    async fn request(self: &Arc<Self>, id: u64, message: Message) -> bool {
        let failure = match self.exchange(id, &message).await {
            Ok(()) => return false,
            Err(Trouble::Unreachable(cause)) if self.has_calls_besides(Some(id)) => {
                Failure::Rejected { cause, retry_after: None }
            }
            Err(Trouble::Lost(cause) | Trouble::Unreachable(cause)) => {
                self.end(Outage::new(cause));
                return true;
            }
            Err(Trouble::Refused(Refusal { error: Some(error), is_addressed, .. }))
                if is_addressed || error.code() == Some(code::UNSUPPORTED_VERSION) =>
            {
                let reply = Message::Response { id: Json::of(&id), reply: Err(error) };
                self.link.receive(reply.to_string().into(), Some(id)).await;
                return false;
            }
            Err(Trouble::Refused(refusal)) => Failure::Rejected { cause: refusal.cause(), retry_after: None },
            Err(Trouble::Failed(failure)) => failure,
        };
        // No other way of greeting would fare better.
        let is_final = matches!(failure, Failure::LoginRequired | Failure::Rejected { retry_after: Some(_), .. });
        if is_final && !self.is_open.load(Relaxed) {
            let needs_login = matches!(failure, Failure::LoginRequired);
            let command = format!("; run `{}`", crate::oauth::login_command(self.upstream.name()));
            let advice = if needs_login { command.as_str() } else { "" };
            self.end(Outage { needs_login, ..Outage::new(format_args!("{failure}{advice}")) });
        } else {
            self.link.fail(id, failure);
        }
        false
    }

    /// Sends a request by whichever transport the server has. `initialize` finds out which.
    async fn exchange(self: &Arc<Self>, id: u64, message: &Message) -> Result<(), Trouble> {
        let (is_greeting, transport) = (is_method(message, "initialize"), self.endpoint.remote.transport);
        if is_greeting && transport == Some(Transport::Sse) {
            self.open_old_stream().await?;
        }
        if self.old_endpoint.get().is_some() {
            return self.post(message).await.map(drop);
        }
        match self.streamable_request(id, message).await {
            Err(Trouble::Refused(refusal)) if is_greeting && transport.is_none() && suggests_old(&refusal) => {
                match self.open_old_stream().await {
                    Ok(()) => self.post(message).await.map(drop),
                    Err(Trouble::Failed(Failure::LoginRequired)) => Err(Trouble::Failed(Failure::LoginRequired)),
                    Err(_) => Err(Trouble::Refused(refusal)),
                }
            }
            outcome => outcome,
        }
    }

    /// Carries a notification or a response.
    async fn tell(&self, message: Message) {
        match tokio::time::timeout(ACCEPT_WAIT, self.post(&message)).await {
            Ok(Err(Trouble::Unreachable(_))) if self.has_calls_besides(None) => {}
            Ok(Err(Trouble::Lost(cause) | Trouble::Unreachable(cause))) => self.end(Outage::new(cause)),
            _ => {}
        }
    }

    /// Calls on connections that still work must not end because one more connection could not be made.
    fn has_calls_besides(&self, request: Option<u64>) -> bool {
        self.link.ledger.lock().waiting.iter().any(|(&id, waiter)| Some(id) != request && waiter.party.is_some())
    }

    /// Gives the link the next message of a stream. False at the stream's end.
    async fn pass_on(&self, events: &mut Events, request: Option<u64>) -> bool {
        match events.next().await {
            Some(Event::Message(frame)) => self.take(frame, request).await,
            Some(Event::TooLarge(ends)) => self.link.receive_oversized(&ends, request),
            Some(Event::Endpoint(_)) => {}
            None => return false,
        }
        true
    }

    fn has_session(&self) -> bool {
        self.session.get().is_some() || self.old_endpoint.get().is_some()
    }

    fn end(&self, outage: Outage) {
        let _ = self.outage.set(outage);
        self.ending.notify_one();
    }
}

fn suggests_old(refusal: &Refusal) -> bool {
    matches!(refusal.status, StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED)
}
