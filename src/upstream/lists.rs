//! Reading what a server offers, every page of it, and keeping that current.

use std::{collections::HashSet, convert::Infallible, sync::Arc, time::Duration};

use serde_json::json;

use super::{Link, Upstream};
use crate::{
    catalog::Listing,
    config::Period,
    log,
    wire::{Json, Object, code, lifecycle::Greeting, revision::Era},
    work,
};

/// A server with more of one kind is refused, since a list that never ends looks the same.
pub const MOST_ITEMS: usize = 50_000;
/// Lets a burst of announcements cost one reading.
const REFRESH_GAP: Duration = Duration::from_millis(100);
const LISTEN_AGAIN: Duration = Duration::from_secs(5);

/// Completes the opening of a link with the server's tools.
pub async fn first(
    upstream: &Upstream,
    link: &Arc<Link>,
    greeting: Greeting,
    only_era: Option<Era>,
) -> Result<(), String> {
    let instructions = greeting.instructions.clone();
    let _ = link.greeting.set(greeting);
    let tools = read(upstream, link, "tools/list", "tools").await?;
    upstream.publish(Listing { tools, instructions, only_era }).await;
    Ok(())
}

/// Reads the lists again whenever the server says that they have changed.
pub async fn follow(upstream: &Upstream, link: &Arc<Link>) -> Infallible {
    let refreshing = async {
        loop {
            link.lists_changed.notified().await;
            upstream.refresh_tools(link).await;
            tokio::time::sleep(REFRESH_GAP).await;
        }
    };
    tokio::join!(refreshing, listen(link)).0
}

/// A stateless server announces changes only on a subscription.
async fn listen(link: &Arc<Link>) {
    let announces =
        link.capability("tools").and_then(|tools| tools.get("listChanged")).is_some_and(|flag| flag.is_true());
    while announces && link.era() == Era::Stateless {
        let params = Object::default().with("notifications", &json!({"toolsListChanged": true}));
        if let Ok(Err(_)) = link.request("subscriptions/listen", params, Period::OFF.0).await {
            return;
        }
        tokio::time::sleep(LISTEN_AGAIN).await;
        link.lists_changed.notify_one();
    }
}

/// Every page of one list. A server without that kind of list has an empty one; any other failure is an error.
async fn read(upstream: &Upstream, link: &Arc<Link>, method: &'static str, key: &str) -> Result<Vec<Json>, String> {
    let (mut items, mut cursors, mut params) = (Vec::new(), HashSet::new(), Object::default());
    let is_declared = link.capability(method.split('/').next().unwrap_or_default()).is_some();
    let failed = |cause: &dyn std::fmt::Display| format!("{method} failed: {cause}");
    loop {
        let page = match link.request(method, params, upstream.server.entry.startup_timeout.0).await {
            Ok(Ok(page)) => Object::open(&page),
            Ok(Err(error)) if !is_declared || error.code() == Some(code::METHOD_NOT_FOUND) => return Ok(items),
            Ok(Err(error)) => return Err(failed(&error)),
            Err(failure) => return Err(failed(&failure)),
        };
        let list = page.get(key).filter(|list| list.text().starts_with('['));
        items.extend(list.ok_or_else(|| failed(&format_args!("its reply has no list of {key}")))?.items());
        if items.len() > MOST_ITEMS || cursors.len() > MOST_ITEMS {
            return Err(failed(&format_args!("it lists more than {MOST_ITEMS} {key}")));
        }
        match page.get("nextCursor").filter(|cursor| cursor.literal() != Some("") && cursors.insert((*cursor).clone()))
        {
            Some(cursor) => params = Object::default().with_json("cursor", cursor.clone()),
            None => return Ok(items),
        }
    }
}

impl Upstream {
    /// Reads the tools again. If that fails, the last list stands.
    pub async fn refresh_tools(&self, link: &Arc<Link>) {
        match read(self, link, "tools/list", "tools").await {
            Ok(tools) => {
                self.publish(Listing { tools, ..self.listing().as_deref().cloned().unwrap_or_default() }).await
            }
            Err(_) if link.is_closed() => {}
            Err(cause) => log::warn(format_args!("{} keeps its last list of tools: {cause}", self.name())),
        }
    }

    async fn publish(&self, listing: Listing) {
        let changed = self.listing().is_none_or(|old| *old != listing);
        let is_stale = self.live.load().is_none() && !self.cached().as_ref().is_some_and(|(_, fresh)| *fresh);
        if !changed && !is_stale {
            return;
        }
        let (listing, state, key) = (Arc::new(listing), self.surroundings.state.clone(), self.server.catalog_key());
        let saved = listing.clone();
        // Saved before it is used, so that whoever has seen this list finds it cached.
        if let Some(Err(error)) = work::blocking(move || key.map(|key| saved.cache(&state, &key))).await {
            log::warn(format_args!("the catalog of {} was not cached: {error}", self.name()));
        }
        self.live.store(Some(listing));
        self.surroundings.listing_changed();
    }
}
