//! Metrics and the audit log, both fed from one record of each finished request. A call only adds
//! its record to a list; counting, hashing and writing happen later, on another thread, and cannot fail it.

pub mod audit;
mod endpoint;
pub mod history;
mod ledger;
pub mod log_file;
mod meter;
mod samples;
mod series;
pub mod usage;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytestring::ByteString;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use endpoint::serve;

use crate::{config::Audit, log, state::StateFolder, wire::Json, work};
use meter::Meter;

/// How long events gather before they are counted together.
const GATHER: Duration = Duration::from_millis(100);
/// The pause after a save, during which further changes wait.
const SAVE_PAUSE: Duration = Duration::from_secs(1);
/// Events past this are dropped. It takes a stuck disk and many seconds of calls to get here.
const QUEUED_EVENTS: usize = 200_000;
/// How much of their requests the waiting records may keep in memory. Past this, arguments are
/// hashed at once, which slows a client that sends them faster than they can be logged.
const QUEUED_BYTES: usize = 64 << 20;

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

impl Tokens {
    fn by_stage(&self) -> [(&'static str, u64); 2] {
        [("upstream", self.upstream as u64), ("delivered", self.delivered as u64)]
    }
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
    /// Stands for `arguments` once they have been let go.
    pub summary: audit::Summary,
    /// The size of the request's params, which the record keeps in memory.
    pub request_bytes: usize,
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

#[derive(Default)]
struct Queue {
    events: Vec<Event>,
    bytes: usize,
}

pub struct Telemetry {
    state: StateFolder,
    queue: Mutex<Queue>,
    settings: Mutex<Audit>,
    writer: Mutex<audit::Writer>,
    arrived: Notify,
    meter: Meter,
    counted: Notify,
}

impl Telemetry {
    pub fn start(state: StateFolder) -> Arc<Self> {
        let telemetry = Arc::new(Self {
            meter: Meter::new(&state),
            state,
            queue: Mutex::default(),
            settings: Mutex::default(),
            writer: Mutex::default(),
            arrived: Notify::new(),
            counted: Notify::new(),
        });
        let worker = telemetry.clone();
        tokio::spawn(async move {
            loop {
                worker.arrived.notified().await;
                tokio::time::sleep(GATHER).await;
                let worker = worker.clone();
                work::blocking(move || worker.drain()).await;
            }
        });
        let saver = telemetry.clone();
        tokio::spawn(async move {
            loop {
                saver.counted.notified().await;
                let saver = saver.clone();
                work::blocking(move || saver.meter.save()).await;
                tokio::time::sleep(SAVE_PAUSE).await;
            }
        });
        telemetry
    }

    /// Replaces the audit log's settings, for every line that is not yet written.
    pub fn configure(&self, settings: &Audit) {
        self.settings.lock().clone_from(settings);
    }

    /// Readies the metrics on another thread, for a command whose exit would otherwise wait for that.
    pub fn warm_up(self: &Arc<Self>) {
        let telemetry = self.clone();
        tokio::task::spawn_blocking(move || telemetry.meter.warm_up());
    }

    pub fn note(&self, mut event: Event) {
        let mut queue = self.queue.lock();
        if queue.events.len() >= QUEUED_EVENTS {
            return;
        }
        if let Event::Request(record) = &mut event {
            match queue.bytes + record.method.len() + record.request_bytes {
                bytes @ ..=QUEUED_BYTES => queue.bytes = bytes,
                _ => record.release_request(),
            }
        }
        queue.events.push(event);
        match queue.events.len() {
            1 => self.arrived.notify_one(),
            QUEUED_EVENTS => log::warn("the audit log is stuck, so requests go unlogged until it catches up"),
            _ => {}
        }
    }

    /// Writes out everything that is still in memory, for an exit. It blocks.
    pub fn flush(&self) {
        self.drain();
        self.meter.save_counts();
    }

    /// Counts and logs every event so far. It blocks.
    fn drain(&self) {
        // Held throughout, so that lines keep their order and an exit waits for a flush under way.
        let mut writer = self.writer.lock();
        let events = std::mem::take(&mut *self.queue.lock()).events;
        let records =
            events.iter().filter_map(|event| if let Event::Request(record) = event { Some(&**record) } else { None });
        let settings = self.settings.lock().clone();
        writer.write(records, &settings, &self.state);
        if events.iter().any(series::is_moved_by) {
            self.meter.count(&events);
            self.counted.notify_one();
        }
    }

    /// The sum over every process of the state folder, in Prometheus's text format. It blocks.
    pub fn render(&self) -> std::io::Result<String> {
        self.drain();
        let mut total = self.meter.total()?;
        total.set(series::STORE_BYTES, crate::store::Shelf::file_bytes(&self.state));
        Ok(total.render())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn arguments_past_the_memory_bound_are_let_go_and_logged_alike() {
        let folder = tempfile::tempdir().expect("a scratch folder");
        let telemetry = Telemetry::start(StateFolder::at(folder.path().into()));
        let moved = folder.path().join("moved.log");
        for _ in 0..3 {
            let arguments = Some(Json::empty_object());
            let record = Record { arguments, request_bytes: QUEUED_BYTES / 2, ..Record::default() };
            telemetry.note(Event::Request(Box::new(record)));
        }
        let holds = |event: &Event| matches!(event, Event::Request(record) if record.arguments.is_some());
        assert_eq!(telemetry.queue.lock().events.iter().map(holds).collect::<Vec<_>>(), [true, true, false]);
        telemetry.configure(&Audit { file_path: Some(moved.clone()), ..Audit::default() });
        telemetry.flush();
        let log = std::fs::read_to_string(moved).expect("the log is where the new settings say");
        assert_eq!(log.matches(&crate::digest::sha256("{}")).count(), 3);
    }
}
