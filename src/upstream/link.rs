//! A conversation with a running server, whatever carries it: sending requests, and keeping track
//! of who waits for what. `inbox.rs` is the receiving half.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytestring::ByteString;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, mpsc},
    time::Instant,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{Call, Failure, Origin, Question, Surroundings, Upstream, call::Signal};
use crate::{
    config::Period,
    wire::{
        Json, LogLevel, Message, OUTBOX_MESSAGES, Object, Reply, RpcError, code,
        lifecycle::{self, Greeting},
        revision::{self, Era},
    },
};

/// How many of a call's notifications may wait for a slow host before later ones are dropped.
const QUEUED_SIGNALS: usize = 4096;

pub struct Link {
    pub(super) server: ByteString,
    pub(super) max_reply_bytes: usize,
    pub(super) surroundings: Arc<Surroundings>,
    pub(super) greeting: OnceLock<Greeting>,
    pub(super) ledger: Mutex<Ledger>,
    /// These fire when the server says that its tools, or its other lists, have changed.
    pub(super) tools_changed: Notify,
    pub(super) offers_changed: Notify,
    pub(super) outbox: mpsc::Sender<Message>,
    closed: CancellationToken,
}

/// Who waits for what.
pub(super) struct Ledger {
    next_id: u64,
    pub waiting: HashMap<u64, Waiter>,
    /// Calls that were given up, which the server may still be working on: their id, their party, and since when.
    pub abandoned: Vec<(u64, u64, Instant)>,
    /// The server's questions that have no answer yet, by their id.
    pub asking: HashMap<Json, AbortOnDropHandle<()>>,
    /// Questions that wait for a call to be asked through.
    pub unclaimed: Vec<Question>,
    /// When a question last ended. Silence counts from then.
    pub answered: Instant,
    pub last_call: Instant,
    /// Whether the server died, and took what it held with it.
    pub lost_state: bool,
    /// The most verbose level that the server has been asked for.
    log_level: Option<LogLevel>,
}

pub(super) struct Waiter {
    pub signals: mpsc::Sender<Signal>,
    /// Whose call it is; `None` for slimguard's own requests.
    pub party: Option<u64>,
}

impl Ledger {
    fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id - 1
    }
}

impl Link {
    pub(super) fn new(upstream: &Upstream) -> (Arc<Self>, mpsc::Receiver<Message>) {
        let ((outbox, outgoing), now) = (mpsc::channel(OUTBOX_MESSAGES), Instant::now());
        let ledger = Ledger {
            next_id: 1,
            waiting: HashMap::default(),
            abandoned: Vec::new(),
            asking: HashMap::default(),
            unclaimed: Vec::new(),
            answered: now,
            last_call: now,
            lost_state: false,
            log_level: None,
        };
        let link = Self {
            server: upstream.name().into(),
            max_reply_bytes: upstream.max_reply_bytes,
            surroundings: upstream.surroundings.clone(),
            greeting: OnceLock::new(),
            ledger: Mutex::new(ledger),
            tools_changed: Notify::new(),
            offers_changed: Notify::new(),
            outbox,
            closed: CancellationToken::new(),
        };
        (Arc::new(link), outgoing)
    }

    pub fn era(&self) -> Era {
        self.greeting.get().map_or(Era::Handshake, |greeting| Era::of(&greeting.version))
    }

    /// One of the capabilities that the server declared.
    pub fn capability(&self, name: &str) -> Option<Json> {
        self.greeting.get()?.capabilities.get(name)
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }

    /// Fails every call that still waits. A call is never sent again.
    pub(super) fn close(&self) {
        self.closed.cancel();
        let mut ledger = self.ledger.lock();
        ledger.waiting.clear();
        ledger.asking.clear();
        ledger.unclaimed.clear();
    }

    pub fn has_lost_state(&self) -> bool {
        self.ledger.lock().lost_state
    }

    /// When its last call ended; `None` while one is under way.
    pub(super) fn idle_since(&self) -> Option<Instant> {
        let ledger = self.ledger.lock();
        ledger.waiting.values().all(|waiter| waiter.party.is_none()).then_some(ledger.last_call)
    }

    /// Sends a request, once. `origin` says whose it is; without one it is slimguard's own.
    pub async fn begin(
        self: &Arc<Self>,
        method: &'static str,
        mut params: Object,
        origin: Option<&Origin>,
        silence: Duration,
    ) -> Result<Call, Failure> {
        // A server of the handshake era logs by its own default unless a host has asked for a level.
        origin.and_then(|origin| origin.log_level).into_iter().for_each(|level| self.log_from(level));
        let place = match self.outbox.try_reserve() {
            Ok(place) => place,
            Err(_) => {
                let place = tokio::time::timeout(silence, self.outbox.reserve()).await;
                place.map_err(|_| Failure::NotReading)?.map_err(|_| Failure::NotSent)?
            }
        };
        if self.is_closed() {
            return Err(Failure::NotSent);
        }
        let (signals, received) = mpsc::channel(QUEUED_SIGNALS);
        let mut ledger = self.ledger.lock();
        let id = ledger.new_id();
        if origin.is_some() {
            ledger.unclaimed.drain(..).for_each(|question| _ = signals.try_send(Signal::Question(Box::new(question))));
        }
        ledger.waiting.insert(id, Waiter { signals, party: origin.map(|origin| origin.party) });
        drop(ledger);
        self.address(&mut params, id, origin);
        place.send(Message::Request { id: Json::of(&id), method: ByteString::from_static(method), params });
        Ok(Call::new(self.clone(), id, received, silence))
    }

    /// Fills in the `_meta` that this hop needs.
    fn address(&self, params: &mut Object, id: u64, origin: Option<&Origin>) {
        let Some(greeting) = self.greeting.get() else { return };
        let mut meta = params.child("_meta");
        revision::strip_client(&mut meta);
        // Two clients may choose the same token, but no two requests have the same id.
        if meta.get("progressToken").is_some() {
            meta.set("progressToken", Json::of(&id));
        }
        if self.era() == Era::Stateless {
            let client = origin.map_or(&self.surroundings.audience().client, |origin| &origin.client);
            meta.set(revision::VERSION_KEY, Json::of(&greeting.version));
            meta.set(revision::CLIENT_KEY, Json::of(&lifecycle::identity()));
            meta.set(revision::CAPABILITIES_KEY, client.relayed_capabilities());
            // A host of the handshake era that has set no level gets whatever the server logs.
            let level = origin
                .and_then(|origin| origin.log_level.or((client.era() == Era::Handshake).then_some(LogLevel::Debug)));
            level.into_iter().for_each(|level| meta.set(revision::LOG_LEVEL_KEY, Json::of(&level)));
        }
        params.set_child("_meta", &meta);
    }

    /// Makes a request of slimguard's own and waits for its reply.
    pub async fn request(
        self: &Arc<Self>,
        method: &'static str,
        params: Object,
        silence: Duration,
    ) -> Result<Reply, Failure> {
        self.begin(method, params, None, silence).await?.reply().await
    }

    /// Queues a message that needs no reply. It is dropped if the server has stopped reading.
    pub fn post(&self, message: Message) {
        let _ = self.outbox.try_send(message);
    }

    /// Makes a request whose reply does not matter.
    pub fn tell(&self, method: &'static str, params: Object) {
        let id = self.ledger.lock().new_id();
        self.post(Message::Request { id: Json::of(&id), method: ByteString::from_static(method), params });
    }

    /// Has a server of the handshake era log at least from `level`. Each session drops what it did not ask for.
    pub fn log_from(&self, level: LogLevel) {
        let is_news = self.ledger.lock().log_level.is_none_or(|current| level < current);
        if is_news && self.era() == Era::Handshake && self.capability("logging").is_some() {
            self.ledger.lock().log_level = Some(level);
            self.tell("logging/setLevel", Object::default().with("level", &level));
        }
    }

    /// Carries one message of the opening exchange.
    pub(super) async fn deliver(self: &Arc<Self>, message: Message) -> Option<Reply> {
        let Message::Request { method, params, .. } = message else {
            self.post(message);
            return None;
        };
        let method = if method == "initialize" { "initialize" } else { "server/discover" };
        let reply = async { self.begin(method, params, None, Period::OFF.0).await?.uncancellable().reply().await };
        Some(reply.await.unwrap_or_else(|failure| Err(RpcError::new(code::INTERNAL_ERROR, failure))))
    }
}
