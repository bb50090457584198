//! The sessions of HTTP clients. Their number is bounded, and idle ones end.

use std::{
    net::IpAddr,
    ops::Deref,
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use hyper::StatusCode;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use super::reply::Rejection;
use crate::{
    digest,
    session::{Proxy, Seat, Session},
};

const MOST_SESSIONS: usize = 1000;
const IDLE_FOR: Duration = Duration::from_secs(3600);
const IDLE_CHECK: Duration = Duration::from_secs(300);

struct Entry {
    key: String,
    session: Arc<Session>,
    last_used: Mutex<Instant>,
    stream: Mutex<Option<AbortOnDropHandle<()>>>,
}

/// A session, kept from counting as idle.
pub struct Lease(Arc<Entry>);

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, Arc<Entry>>>);

impl Sessions {
    /// A new session of the handshake era, under a key that its client will send.
    pub async fn open(&self, proxy: &Arc<Proxy>) -> Result<Lease, Rejection> {
        self.add(digest::unguessable::<16>(), Session::start(proxy, Seat::Shared).await)
    }

    /// Stateless clients have no session of their own, so those of one address and name share one, and its limits.
    pub async fn stateless(&self, proxy: &Arc<Proxy>, address: IpAddr, name: &str) -> Result<Lease, Rejection> {
        // No header can hold a line break, so no client can name this key as its session.
        let key = format!("{address}\n{}", digest::short(name, 16));
        match self.get(&key) {
            Some(lease) => Ok(lease),
            None => self.add(key, Session::start(proxy, Seat::Crowd).await),
        }
    }

    pub fn get(&self, key: &str) -> Option<Lease> {
        self.0.lock().get(key).cloned().map(Lease)
    }

    pub fn end(&self, lease: &Lease) {
        self.0.lock().remove(lease.key());
        lease.close();
    }

    pub async fn end_idle(&self) {
        loop {
            tokio::time::sleep(IDLE_CHECK).await;
            self.0.lock().retain(|_, entry| idle_since(entry).is_none_or(|since| since.elapsed() < IDLE_FOR));
        }
    }

    fn add(&self, key: String, session: Arc<Session>) -> Result<Lease, Rejection> {
        let entry =
            Entry { key: key.clone(), session, last_used: Mutex::new(Instant::now()), stream: Mutex::default() };
        let mut entries = self.0.lock();
        if entries.len() >= MOST_SESSIONS {
            let idlest = entries.values().filter_map(|entry| Some((idle_since(entry)?, entry.key.clone()))).min();
            let full = || {
                Rejection::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    format_args!("All {MOST_SESSIONS} sessions are busy. Try again later."),
                )
            };
            entries.remove(&idlest.ok_or_else(full)?.1);
        }
        Ok(Lease(entries.entry(key).or_insert_with(|| Arc::new(entry)).clone()))
    }
}

fn idle_since(entry: &Arc<Entry>) -> Option<Instant> {
    (Arc::strong_count(entry) == 1 && entry.session.running.lock().is_empty()).then(|| *entry.last_used.lock())
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.session.close();
    }
}

impl Lease {
    pub fn key(&self) -> &str {
        &self.0.key
    }

    /// Makes `task` the session's one stream of notifications.
    pub fn stream_with(&self, task: JoinHandle<()>) {
        *self.0.stream.lock() = Some(AbortOnDropHandle::new(task));
    }
}

impl Deref for Lease {
    type Target = Arc<Session>;

    fn deref(&self) -> &Arc<Session> {
        &self.0.session
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        *self.0.last_used.lock() = Instant::now();
    }
}
