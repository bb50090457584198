//! One host's conversation with the proxy. The path of a call reads top to bottom in `call.rs`.
//! What differs between protocol revisions is left to `wire` and to `caller.rs`.

mod actor;
mod call;
mod caller;
mod deliver;
mod dispatch;
mod find;
mod forward;
mod greet;
mod list;
pub mod local;
mod proxy;
mod read;
mod resolve;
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
use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::CancellationToken;

pub use proxy::{Mode, Options, Proxy, View};
pub use read::text_of;

use crate::{
    digest,
    guard::rate::Buckets,
    supervisor::Address,
    wire::{Json, Message, Outbox, Reply, revision::Client},
};

/// Requests that may be under way beyond the calls of `max_in_flight`. Past that, the host's next
/// message is left unread until one ends.
const OTHER_REQUESTS: usize = 1024;

pub struct Session {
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
    questions_sent: AtomicU64,
    calls_in_flight: AtomicUsize,
    buckets: Mutex<Buckets>,
    closing: CancellationToken,
}

impl Session {
    pub async fn start(proxy: &Arc<Proxy>) -> Arc<Self> {
        let places = proxy.setup().config.limits.max_in_flight.get().saturating_add(OTHER_REQUESTS);
        let session = Arc::new(Self {
            id: digest::unguessable::<4>().into(),
            proxy: proxy.clone(),
            actor: Address::default(),
            client: ArcSwap::default(),
            places: Arc::new(Semaphore::new(places.min(Semaphore::MAX_PERMITS))),
            running: Mutex::default(),
            asked: Mutex::default(),
            questions_sent: AtomicU64::new(0),
            calls_in_flight: AtomicUsize::new(0),
            buckets: Mutex::default(),
            closing: CancellationToken::new(),
        });
        proxy.supervisor.supervise(actor::SessionActor, session.clone(), &session.actor).await;
        session
    }

    /// Takes a message from the host. Whatever answers it goes to `outbox`.
    pub async fn accept(&self, message: Message, outbox: Outbox) {
        // A mailbox has no bound of its own, so a place is taken first.
        if let Ok(place) = self.places.clone().acquire_owned().await {
            self.actor.send(actor::Incoming { message, outbox, place });
        }
    }

    /// Asks the host something and waits for its answer. Dropping the future withdraws the question.
    async fn ask(&self, outbox: &Outbox, method: ByteString, params: crate::wire::Object) -> Option<Reply> {
        let id = Json::of(&format!("slimguard-{}", self.questions_sent.fetch_add(1, Relaxed)));
        let (answer, answered) = oneshot::channel();
        self.asked.lock().insert(id.clone(), answer);
        let _withdrawal = scopeguard::guard(id.clone(), |id| {
            if self.asked.lock().remove(&id).is_some() {
                let params = crate::wire::Object::default().with_json("requestId", id);
                let _ = outbox.try_send(Message::notification("notifications/cancelled", params));
            }
        });
        outbox.send(Message::Request { id, method, params }).await.ok()?;
        self.closing.run_until_cancelled(answered).await?.ok()
    }

    /// Ends whatever is still under way, and the actor.
    pub fn close(&self) {
        self.closing.cancel();
        self.running.lock().values().for_each(AbortHandle::abort);
        self.actor.stop();
    }
}
