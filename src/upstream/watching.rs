//! Subscriptions to a server's resources. One is shared by all who want the same URI, and is made
//! again whenever the server restarts.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::{Call, Event, Failure, Link, Status, Upstream};
use crate::{
    config::Period,
    wire::{Object, RpcError, code, revision::Era},
};

const SUBSCRIBE_WAIT: Duration = Duration::from_secs(30);
/// Before subscribing again to a server that ended the subscription but still runs.
const RESUBSCRIBE_PAUSE: Duration = Duration::from_secs(1);

/// The subscription lasts while this is held.
pub struct Watch {
    upstream: Arc<Upstream>,
    uri: String,
    _keeper: AbortOnDropHandle<()>,
}

pub(super) type Watches = foldhash::HashMap<String, Weak<Watch>>;

impl Upstream {
    pub async fn watch(self: &Arc<Self>, link: Arc<Link>, uri: &str) -> Result<Arc<Watch>, RpcError> {
        let shared = || self.watches.lock().get(uri).and_then(Weak::upgrade);
        if let Some(watch) = shared() {
            return Ok(watch);
        }
        let stream = subscribe(&link, uri).await?;
        Ok(shared().unwrap_or_else(|| {
            let keeper = tokio::spawn(keep(self.clone(), link, uri.to_owned(), stream));
            let watch = Arc::new(Watch {
                upstream: self.clone(),
                uri: uri.to_owned(),
                _keeper: AbortOnDropHandle::new(keeper),
            });
            self.watches.lock().insert(uri.to_owned(), Arc::downgrade(&watch));
            watch
        }))
    }
}

impl Watch {
    pub fn is_on(&self, upstream: &Arc<Upstream>) -> bool {
        Arc::ptr_eq(&self.upstream, upstream)
    }

    /// Whether an update from this server is about this resource or a part of it.
    pub fn covers(&self, server: &str, uri: &str) -> bool {
        let is_part = |rest: &str| rest.is_empty() || self.uri.ends_with('/') || rest.starts_with(['/', '#', '?']);
        self.upstream.name() == server && uri.strip_prefix(&self.uri).is_some_and(is_part)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.upstream.watches.lock().remove(&self.uri);
        if let Status::Ready(link) = self.upstream.status()
            && link.era() == Era::Handshake
        {
            link.tell("resources/unsubscribe", Object::default().with("uri", &self.uri));
        }
    }
}

/// For a stateless server, the subscription is a request that stays open.
async fn subscribe(link: &Arc<Link>, uri: &str) -> Result<Option<Call>, RpcError> {
    let failed = |failure: Failure| {
        RpcError::new(code::INTERNAL_ERROR, format_args!("The server {} failed: {failure}.", link.server))
    };
    if link.era() == Era::Handshake {
        link.request("resources/subscribe", Object::default().with("uri", uri), SUBSCRIBE_WAIT)
            .await
            .map_err(failed)??;
        return Ok(None);
    }
    let params = Object::default().with("notifications", &json!({"resourceSubscriptions": [uri]}));
    let mut stream = link.begin("subscriptions/listen", params, None, Period::OFF.0).await.map_err(failed)?;
    let first =
        tokio::time::timeout(SUBSCRIBE_WAIT, stream.next()).await.unwrap_or(Err(Failure::Silent(SUBSCRIBE_WAIT)));
    match first.map_err(failed)? {
        Event::Note { params, .. } if params.child("notifications").get("resourceSubscriptions").is_some() => {
            Ok(Some(stream))
        }
        Event::Reply(Err(error)) => Err(error),
        _ => Err(RpcError::new(
            code::METHOD_NOT_FOUND,
            format_args!("The server {} has no resource subscriptions.", link.server),
        )),
    }
}

async fn keep(upstream: Arc<Upstream>, mut link: Arc<Link>, uri: String, mut stream: Option<Call>) {
    let mut statuses = upstream.status.subscribe();
    loop {
        match stream {
            Some(stream) => drop(stream.reply().await),
            None => link.closed().await,
        }
        if !link.is_closed() {
            tokio::time::sleep(RESUBSCRIBE_PAUSE).await;
        }
        let is_ready = |status: &Status| matches!(status, Status::Ready(link) if !link.is_closed());
        let Ok(Status::Ready(next)) = statuses.wait_for(is_ready).await.map(|status| status.clone()) else { return };
        link = next;
        stream = subscribe(&link, &uri).await.ok().flatten();
    }
}
