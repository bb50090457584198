//! Figures about what the proxy does, all fed from one record of each finished request. A call only
//! adds its record to a list; the counting happens later, on another thread, and cannot fail it.

mod endpoint;
mod series;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytestring::ByteString;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use endpoint::serve;

use crate::{state::StateFolder, wire::Json, work};
use series::Series;

/// How long events gather before they are counted together.
const GATHER: Duration = Duration::from_millis(100);
/// Events past this are dropped. It takes a stuck disk and many seconds of calls to get here.
const QUEUED_EVENTS: usize = 200_000;

/// The server label of calls that slimguard answers itself.
pub const OWN_SERVER: &str = "slimguard";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum TokenKind {
    Catalog,
    #[default]
    Result,
}

/// Estimated tokens: what the servers sent, and what the host got.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    pub kind: TokenKind,
    pub upstream: usize,
    pub delivered: usize,
}

/// One finished request. `server` and `tool` come from the config and the catalog, never from a caller.
#[derive(Debug, Default)]
pub struct Record {
    pub ended: Option<SystemTime>,
    pub session: ByteString,
    pub client: ByteString,
    pub method: ByteString,
    pub server: Option<ByteString>,
    pub tool: Option<ByteString>,
    pub outcome: &'static str,
    pub duration: Duration,
    /// The part of it spent waiting for a server or the person.
    pub waited: Duration,
    pub arguments: Option<Json>,
    pub result_bytes: usize,
    pub delivered_bytes: usize,
    pub tokens: Tokens,
}

#[derive(Debug)]
pub enum Event {
    Request(Box<Record>),
    Tokens(Tokens),
    Finding { guard: &'static str },
    Up { server: String, up: bool },
    Restart { server: String },
}

pub struct Telemetry {
    state: StateFolder,
    events: Mutex<Vec<Event>>,
    arrived: Notify,
    /// Made at first use, since making it takes milliseconds that a start cannot spare.
    series: Mutex<Option<Series>>,
}

impl Telemetry {
    pub fn start(state: StateFolder) -> Arc<Self> {
        let telemetry =
            Arc::new(Self { state, events: Mutex::default(), arrived: Notify::new(), series: Mutex::default() });
        let worker = telemetry.clone();
        tokio::spawn(async move {
            loop {
                worker.arrived.notified().await;
                tokio::time::sleep(GATHER).await;
                let worker = worker.clone();
                work::blocking(move || worker.flush()).await;
            }
        });
        telemetry
    }

    pub fn note(&self, event: Event) {
        let mut events = self.events.lock();
        if events.is_empty() {
            self.arrived.notify_one();
        }
        if events.len() < QUEUED_EVENTS {
            events.push(event);
        }
    }

    /// Counts every event so far. It blocks.
    pub fn flush(&self) {
        let mut series = self.series.lock();
        let events = std::mem::take(&mut *self.events.lock());
        series.get_or_insert_with(Series::new).count(&events);
    }

    /// Every series, in Prometheus's text format. It blocks.
    pub fn render(&self) -> String {
        self.flush();
        self.series.lock().get_or_insert_with(Series::new).render(crate::store::Shelf::file_bytes(&self.state))
    }
}
