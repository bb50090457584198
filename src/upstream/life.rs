//! One run of a server, from its start to its death or its idle stop.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::time::Instant;

use super::{Link, Outage, Status, Upstream, connect::Connection, lists};
use crate::config::Start;

/// How long a server that was started only for its catalog waits for a call.
const UNUSED_STOP: Duration = Duration::from_secs(60);
const BUSY_RECHECK: Duration = Duration::from_millis(250);

pub enum Ending {
    /// It could not start.
    Failed(Outage),
    /// It did not become ready in time.
    Hung(Outage),
    Died(Outage),
    Idle,
}

pub async fn run(upstream: &Arc<Upstream>) -> Ending {
    let mut connection = match Connection::open(upstream).await {
        Ok(connection) => connection,
        Err(outage) => return Ending::Failed(outage),
    };
    let patience = upstream.server.entry.startup_timeout.0;
    match tokio::time::timeout(patience, connection.introduce(upstream)).await {
        Ok(Ok(())) => {}
        Ok(Err(outage)) => return Ending::Failed(outage),
        Err(_) => {
            let waited = humantime::format_duration(patience);
            return Ending::Hung(connection.outage(format!("it was not ready within its startup_timeout of {waited}")));
        }
    }
    let link = connection.link.clone();
    upstream.set_status(Status::Ready(link.clone()));
    tokio::select! {
        outage = connection.ended() => {
            link.ledger.lock().lost_state = connection.holds_state();
            Ending::Died(outage)
        }
        never = lists::follow(upstream, &link) => match never {},
        () = idle(upstream, &link) => {
            upstream.used.store(false, Relaxed);
            Ending::Idle
        }
    }
}

/// Resolves when the server has been without a call for as long as it may.
async fn idle(upstream: &Upstream, link: &Link) {
    let entry = &upstream.server.entry;
    loop {
        let may_hold_state = upstream.used.load(Relaxed) || entry.start == Start::Eager;
        let limit = if may_hold_state { entry.idle_stop.0 } else { entry.idle_stop.0.min(UNUSED_STOP) };
        match link.idle_since().filter(|_| upstream.watches.lock().is_empty()) {
            Some(since) if since + limit <= Instant::now() => return,
            Some(since) => tokio::time::sleep_until(since + limit).await,
            None => tokio::time::sleep(limit.max(BUSY_RECHECK)).await,
        }
    }
}
