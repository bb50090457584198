//! The servers behind the proxy. Each has an actor that starts, restarts and stops it. Calls go
//! straight to its current [`Link`], so a slow one delays nobody. Nothing here looks inside a result.

mod actor;
mod call;
mod connect;
mod inbox;
mod life;
mod link;
mod lists;
mod process;
mod remote;
mod restart;
mod watching;

use std::{
    sync::{
        Arc, LazyLock, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use arc_swap::ArcSwapOption;
use bytestring::ByteString;
use tokio::sync::{broadcast, mpsc, watch};

pub use call::{Call, Event, Failure, Origin, Question};
pub use link::Link;
pub use watching::Watch;

use crate::{
    catalog::Listing,
    config::Server,
    state::StateFolder,
    supervisor::{Address, Supervisor},
    telemetry::{self, Telemetry},
    wire::{Object, revision::Client},
};

/// How long a call waits for one more try at a server that is down.
const RETRY_WAIT: Duration = Duration::from_secs(1);
const QUEUED_ANNOUNCEMENTS: usize = 256;

/// What all upstreams share.
pub struct Surroundings {
    pub state: StateFolder,
    pub telemetry: Arc<Telemetry>,
    /// Whom servers are told they serve. It is set before the first one starts.
    pub audience: OnceLock<Audience>,
    /// What servers say outside any call.
    pub announcements: broadcast::Sender<Announcement>,
    /// Signals any change of a listing or a status.
    pub changes: watch::Sender<()>,
    /// Counts changes of listings, so that a call can tell at a glance whether its catalog is current.
    pub listings_changed: AtomicU64,
}

#[derive(Default)]
pub struct Audience {
    pub client: Client,
    /// Whether servers are shared by clients that must not see each other's messages.
    pub shared: bool,
    /// Takes a server's questions at any time, if the host can.
    pub questions: Option<mpsc::Sender<Question>>,
}

#[derive(Clone, Debug)]
pub struct Announcement {
    pub server: ByteString,
    pub method: ByteString,
    pub params: Object,
}

/// Why a server cannot take calls.
#[derive(Clone, Debug, Default)]
pub struct Outage {
    pub cause: String,
    /// Its last lines on stderr, with secrets masked.
    pub stderr: Vec<String>,
    pub needs_login: bool,
    /// How long it has asked to be left alone.
    pub retry_after: Option<Duration>,
}

#[derive(Clone)]
pub enum Status {
    Stopped,
    Starting,
    Ready(Arc<Link>),
    Down(Arc<Outage>),
}

pub struct Upstream {
    pub server: Arc<Server>,
    max_reply_bytes: usize,
    surroundings: Arc<Surroundings>,
    actor: Address<actor::Command>,
    status: watch::Sender<Status>,
    cached: OnceLock<Option<Arc<Listing>>>,
    fresh_until: parking_lot::Mutex<std::time::Instant>,
    live: ArcSwapOption<Listing>,
    /// Held while a part of the listing is replaced.
    publishing: tokio::sync::Mutex<()>,
    watches: parking_lot::Mutex<watching::Watches>,
    /// Whether a call has succeeded since it last died.
    proven: AtomicBool,
    /// Whether a call was made since it last started for its catalog alone.
    used: AtomicBool,
}

impl Surroundings {
    pub fn new(state: StateFolder, telemetry: Arc<Telemetry>) -> Self {
        Self {
            state,
            telemetry,
            audience: OnceLock::new(),
            announcements: broadcast::Sender::new(QUEUED_ANNOUNCEMENTS),
            changes: watch::Sender::new(()),
            listings_changed: AtomicU64::new(0),
        }
    }

    pub fn audience(&self) -> &Audience {
        static NOBODY: LazyLock<Audience> = LazyLock::new(Audience::default);
        self.audience.get().unwrap_or(&NOBODY)
    }

    /// Marks every catalog so far as out of date.
    pub fn listing_changed(&self) {
        self.listings_changed.fetch_add(1, Relaxed);
        self.changes.send_replace(());
    }
}

impl Outage {
    pub fn new(cause: impl std::fmt::Display) -> Self {
        Self { cause: crate::log::printable(&cause.to_string()), ..Self::default() }
    }
}

impl Upstream {
    /// Starts the actor. The server itself waits for [`Self::start`] or a call.
    pub async fn new(
        server: Arc<Server>,
        max_reply_bytes: usize,
        surroundings: Arc<Surroundings>,
        supervisor: &Supervisor,
    ) -> Arc<Self> {
        let upstream = Arc::new(Self {
            server,
            max_reply_bytes,
            surroundings,
            actor: Address::default(),
            status: watch::Sender::new(Status::Stopped),
            cached: OnceLock::new(),
            fresh_until: std::time::Instant::now().into(),
            live: ArcSwapOption::empty(),
            publishing: Default::default(),
            watches: Default::default(),
            proven: AtomicBool::new(false),
            used: AtomicBool::new(false),
        });
        supervisor.supervise(actor::UpstreamActor, upstream.clone(), &upstream.actor).await;
        upstream
    }

    pub fn name(&self) -> &str {
        &self.server.name
    }

    pub fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    /// What it offers: live if it has run, else from the cache. The first use reads the disk.
    pub fn listing(&self) -> Option<Arc<Listing>> {
        self.live.load_full().or_else(|| self.cached().clone())
    }

    /// When it last had a call, if it has had one and still runs.
    pub fn last_call(&self) -> Option<tokio::time::Instant> {
        let Status::Ready(link) = self.status() else { return None };
        self.used.load(Relaxed).then(|| link.ledger.lock().last_call)
    }

    /// Whether it should run now, without waiting for a call.
    pub fn is_wanted_at_launch(&self) -> bool {
        self.server.entry.start == crate::config::Start::Eager || self.is_stale()
    }

    /// Whether its cached catalog is missing or over a day old.
    pub fn is_stale(&self) -> bool {
        self.cached();
        *self.fresh_until.lock() <= std::time::Instant::now()
    }

    /// Starts the server in the background, unless it is running or down.
    pub fn start(&self) {
        if matches!(self.status(), Status::Stopped) {
            self.set_status(Status::Starting);
            self.actor.send(actor::Command::Start);
        }
    }

    /// Stops the server and its actor for good.
    pub fn retire(&self) {
        self.actor.stop();
        self.set_status(Status::Down(Arc::new(Outage::new("it has been shut down"))));
    }

    /// The link for a call, if the server is ready for one now.
    pub fn running(&self) -> Option<Arc<Link>> {
        self.used.store(true, Relaxed);
        match &*self.status.borrow() {
            Status::Ready(link) if !link.is_closed() => Some(link.clone()),
            _ => None,
        }
    }

    /// The link to the running server, once its listing is live. It starts the server if need be.
    /// The wait is bounded by `startup_timeout` and the restart budget.
    pub async fn link(&self) -> Result<Arc<Link>, Arc<Outage>> {
        if let Some(link) = self.running() {
            return Ok(link);
        }
        let mut changes = self.status.subscribe();
        if matches!(self.status(), Status::Down(_)) {
            // The person may just have mended it. If it is time for another try, that gets a moment.
            let (trying, tried) = tokio::sync::oneshot::channel();
            self.actor.send(actor::Command::RetrySoon(trying));
            if tried.await.is_ok() {
                let _ = tokio::time::timeout(RETRY_WAIT, changes.changed()).await;
            }
        }
        loop {
            let status = changes.borrow_and_update().clone();
            match status {
                Status::Ready(link) if !link.is_closed() => return Ok(link),
                Status::Down(outage) => return Err(outage),
                Status::Stopped => self.start(),
                Status::Starting | Status::Ready(_) => {}
            }
            let _ = changes.changed().await;
        }
    }

    /// Records a successful reply, which resets backoff and budget.
    pub fn answered(&self) {
        self.proven.store(true, Relaxed);
    }

    fn cached(&self) -> &Option<Arc<Listing>> {
        self.cached.get_or_init(|| {
            let (listing, fresh) = Listing::cached(&self.surroundings.state, &self.server.catalog_key(self.login())?)?;
            *self.fresh_until.lock() = fresh;
            Some(Arc::new(listing))
        })
    }

    fn set_status(&self, status: Status) {
        let up = matches!(status, Status::Ready(_));
        self.status.send_replace(status);
        self.surroundings.changes.send_replace(());
        self.surroundings.telemetry.note(telemetry::Event::Up { server: self.name().to_owned(), up });
    }
}
