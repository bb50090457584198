//! The system's name lookup for the SSRF guard, bounded in time and cached.

use std::{
    net::IpAddr,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::guard::ssrf::Resolver;

const LOOKUP_WAIT: Duration = Duration::from_secs(5);
const KEPT_FOR: Duration = Duration::from_secs(30);
const MOST_KEPT: usize = 2000;

#[derive(Default)]
pub struct SystemResolver(Mutex<HashMap<String, (Instant, Vec<IpAddr>)>>);

impl Resolver for SystemResolver {
    async fn resolve(&self, name: &str) -> Option<Vec<IpAddr>> {
        if let Some((_, addresses)) = self.0.lock().get(name).filter(|(when, _)| when.elapsed() < KEPT_FOR) {
            return Some(addresses.clone());
        }
        let found = tokio::time::timeout(LOOKUP_WAIT, tokio::net::lookup_host((name, 0))).await.ok()?;
        let addresses: Vec<IpAddr> = found.into_iter().flatten().map(|address| address.ip()).collect();
        let mut kept = self.0.lock();
        if kept.len() >= MOST_KEPT {
            kept.clear();
        }
        kept.insert(name.to_owned(), (Instant::now(), addresses.clone()));
        Some(addresses)
    }
}
