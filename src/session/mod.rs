//! One host's conversation with the proxy. The path of a call reads top to bottom in `call.rs`.
//! What differs between protocol revisions is left to `wire` and to `caller.rs`.

mod actor;
mod budget;
mod call;
mod caller;
mod changes;
pub mod confirm;
mod deliver;
mod dispatch;
pub mod documents;
pub mod filter;
pub mod find;
mod forward;
mod greet;
pub mod http;
mod library;
pub mod list;
pub mod local;
mod proxy;
pub mod read;
pub mod reload;
mod resolve;
mod resolver;
pub mod stdio;

use std::sync::{
    Arc,
    atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use arc_swap::ArcSwap;
use bytestring::ByteString;
use foldhash::HashMap;
use futures_util::future::AbortHandle;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

pub use deliver::retention;
pub use proxy::{Mode, Options, Proxy, View};

use crate::{
    digest,
    guard::rate::Buckets,
    supervisor::Address,
    upstream::{Audience, Link, Question},
    wire::{
        Json, LogLevel, Message, Object, Outbox, Reply,
        revision::{Client, Era},
    },
};

/// Requests that may be under way beyond the calls of `max_in_flight`. Past that, the host's next
/// message is left unread until one ends.
const OTHER_REQUESTS: usize = 1024;

/// A session's place among the clients of this process.
pub enum Seat {
    /// The one host, which owns the servers. It may have a queue for their questions.
    Owner(Option<mpsc::Sender<Question>>),
    /// One client of several.
    Shared,
    /// Any number of clients that cannot be told apart.
    Crowd,
}

pub struct Session {
    seat: Seat,
    party: u64,
    pub id: ByteString,
    proxy: Arc<Proxy>,
    actor: Address<actor::Incoming>,
    /// The host as its handshake described it.
    client: ArcSwap<Client>,
    places: Arc<Semaphore>,
    /// The requests under way, by id.
    running: Mutex<HashMap<Json, AbortHandle>>,
    /// Our own requests to the host that await its answer.
    asked: Mutex<HashMap<Json, oneshot::Sender<Reply>>>,
    /// Fires once the host has had the reply to its handshake, and can be spoken to.
    opened: CancellationToken,
    log_level: Mutex<Option<LogLevel>>,
    shown: Mutex<changes::Shown>,
    subscriptions: Mutex<changes::Subscriptions>,
    calls_in_flight: AtomicUsize,
    buckets: Mutex<Buckets>,
    /// The tools of its last calls, which a search favours.
    recent: Mutex<std::collections::VecDeque<Arc<crate::catalog::Tool>>>,
    /// By server, the run that last answered it, and may hold state of its.
    last_links: Mutex<HashMap<ByteString, Arc<Link>>>,
    closing: CancellationToken,
}

impl Session {
    pub async fn start(proxy: &Arc<Proxy>, seat: Seat) -> Arc<Self> {
        let places = proxy.setup().config.limits.max_in_flight.get().saturating_add(OTHER_REQUESTS);
        let session = Arc::new(Self {
            id: digest::unguessable::<4>().into(),
            proxy: proxy.clone(),
            actor: Address::default(),
            client: ArcSwap::default(),
            places: Arc::new(Semaphore::new(places.min(Semaphore::MAX_PERMITS))),
            running: Mutex::default(),
            asked: Mutex::default(),
            seat,
            party: next_number(),
            opened: CancellationToken::new(),
            log_level: Mutex::default(),
            shown: Mutex::default(),
            subscriptions: Mutex::default(),
            calls_in_flight: AtomicUsize::new(0),
            buckets: Mutex::default(),
            recent: Mutex::default(),
            last_links: Mutex::default(),
            closing: CancellationToken::new(),
        });
        proxy.supervisor.supervise(actor::SessionActor, session.clone(), &session.actor).await;
        session
    }

    /// Takes a message from the host. Whatever answers it goes to `outbox`.
    pub async fn accept(&self, message: Message, outbox: Outbox) {
        self.accept_as(None, message, outbox).await;
    }

    /// The same, for a request that is cancelled by `key` rather than by its id.
    async fn accept_as(&self, key: Option<Json>, message: Message, outbox: Outbox) {
        // A mailbox has no bound of its own, so a place is taken first.
        if let Ok(place) = self.places.clone().acquire_owned().await {
            self.actor.send(actor::Incoming { key, message, outbox, place });
        }
    }

    fn note_use(&self, tool: &Arc<crate::catalog::Tool>, window: usize) {
        let mut recent = self.recent.lock();
        recent.push_front(tool.clone());
        recent.truncate(window);
    }

    /// Notes which run of a server has answered, and says whether the one before it died without this client hearing of it.
    fn has_missed_a_death(&self, server: &ByteString, link: &Arc<Link>) -> bool {
        let before = self.last_links.lock().insert(server.clone(), link.clone());
        before.is_some_and(|before| !Arc::ptr_eq(&before, link) && before.has_lost_state())
    }

    fn cancel(&self, key: &Json) {
        self.running.lock().get(key).into_iter().for_each(AbortHandle::abort);
    }

    /// Has the proxy start its servers for this host, if it has not yet.
    fn launch(&self, client: &Client) {
        let Seat::Owner(questions) = &self.seat else { return };
        let takes_requests = client.era() == Era::Handshake;
        if self.proxy.launch(|| Audience {
            client: client.clone(),
            shared: false,
            questions: questions.clone().filter(|_| takes_requests),
        }) {
            let proxy = self.proxy.clone();
            tokio::spawn(async move { proxy.report_oddities().await });
        }
    }

    /// Asks the host something and waits for its answer. Dropping the future withdraws the question.
    async fn ask(&self, outbox: &Outbox, method: ByteString, params: Object) -> Option<Reply> {
        let id = Json::of(&format!("slimguard-{}", next_number()));
        let (answer, answered) = oneshot::channel();
        self.asked.lock().insert(id.clone(), answer);
        let _withdrawal = scopeguard::guard(id.clone(), |id| {
            if self.asked.lock().remove(&id).is_some() {
                let params = Object::default().with_json("requestId", id);
                let _ = outbox.try_send(Message::notification("notifications/cancelled", params));
            }
        });
        outbox.send(Message::Request { id, method, params }).await.ok()?;
        tokio::select! {
            answer = answered => answer.ok(),
            () = self.closing.cancelled() => None,
            // A client that was killed ends no session, and its open question would hold up a server that others share.
            () = outbox.closed() => None,
        }
    }

    /// Ends whatever is still under way, and the actor.
    pub fn close(&self) {
        self.closing.cancel();
        self.running.lock().values().for_each(AbortHandle::abort);
        self.subscriptions.lock().clear();
        self.actor.stop();
    }
}

/// A number that nothing else in this process gets.
fn next_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// Whether a host that wants log lines from `level` gets this notification.
fn hears(method: &str, params: &Object, level: Option<LogLevel>) -> bool {
    method != "notifications/message"
        || params.get("level").and_then(Json::decode).is_none_or(|own: LogLevel| Some(own) >= level)
}
