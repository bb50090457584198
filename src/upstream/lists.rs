//! Reading what a server offers, every page of it, and keeping that current.

use std::{collections::HashSet, convert::Infallible, sync::Arc, time::Duration};

use super::{Link, Upstream};
use crate::{
    catalog::{Listing, Offers},
    config::Period,
    log,
    wire::{Json, Object, code, lifecycle::Greeting, revision::Era},
    work,
};

/// A server with more of one kind is refused, since a list that never ends looks the same.
pub const MOST_ITEMS: usize = 50_000;
/// Lets a burst of announcements cost one reading.
const REFRESH_GAP: Duration = Duration::from_millis(100);
const OFFERS_WAIT: Duration = Duration::from_millis(500);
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
    // A slow list of resources must not hold up calls, so it gets a moment now and the rest of its time later.
    let offers = tokio::time::timeout(OFFERS_WAIT, read_offers(upstream, link)).await.ok();
    if offers.is_none() {
        link.offers_changed.notify_one();
    }
    upstream.publish(|old| Listing { tools, offers: offers.or(old.offers), instructions, only_era }).await;
    Ok(())
}

/// A list that cannot be read stays as it was, and costs the server nothing else.
async fn read_offers(upstream: &Upstream, link: &Arc<Link>) -> Offers {
    let old = upstream.listing().and_then(|listing| listing.offers.clone()).unwrap_or_default();
    let list = async |capability, method, key, old| {
        if link.capability(capability).is_none() {
            return Vec::new();
        }
        read(upstream, link, method, key).await.unwrap_or_else(|cause| upstream.keeps(link, &cause, old))
    };
    let (resources, templates, prompts) = tokio::join!(
        list("resources", "resources/list", "resources", old.resources),
        list("resources", "resources/templates/list", "resourceTemplates", old.templates),
        list("prompts", "prompts/list", "prompts", old.prompts),
    );
    Offers { has_resources: link.capability("resources").is_some(), resources, templates, prompts }
}

/// Reads the lists again whenever the server says that they have changed.
pub async fn follow(upstream: &Upstream, link: &Arc<Link>) -> Infallible {
    // Apart, so that a list of resources that hangs does not leave calls checked against old tools.
    let tools = async {
        loop {
            link.tools_changed.notified().await;
            upstream.refresh_tools(link).await;
            tokio::time::sleep(REFRESH_GAP).await;
        }
    };
    let offers = async {
        loop {
            link.offers_changed.notified().await;
            upstream.refresh_offers(link).await;
            tokio::time::sleep(REFRESH_GAP).await;
        }
    };
    tokio::join!(tools, offers, listen(link)).0
}

/// A stateless server announces changes only on a subscription.
async fn listen(link: &Arc<Link>) {
    let announces =
        |list: &&str| link.capability(list).and_then(|list| list.get("listChanged")).is_some_and(|flag| flag.is_true());
    let lists = ["tools", "resources", "prompts"].into_iter().filter(announces);
    let wanted: Object = lists.map(|list| (format!("{list}ListChanged").into(), Json::of(&true))).collect();
    while !wanted.is_empty() && link.era() == Era::Stateless {
        let params = Object::default().with_json("notifications", wanted.to_json());
        if let Ok(Err(_)) = link.request("subscriptions/listen", params, Period::OFF.0).await {
            return;
        }
        tokio::time::sleep(LISTEN_AGAIN).await;
        link.tools_changed.notify_one();
        link.offers_changed.notify_one();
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
            None => break,
        }
    }
    super::remote::drop_uncallable(upstream, link, &mut items);
    Ok(items)
}

impl Upstream {
    /// Reads the tools again. If that fails, the last list stands.
    pub async fn refresh_tools(&self, link: &Arc<Link>) {
        match read(self, link, "tools/list", "tools").await {
            Ok(tools) => self.publish(|old| Listing { tools, ..old }).await,
            Err(cause) => self.keeps(link, &cause, ()),
        }
    }

    /// Reads the resources, templates and prompts again.
    pub async fn refresh_offers(&self, link: &Arc<Link>) {
        let offers = Some(read_offers(self, link).await);
        self.publish(|old| Listing { offers, ..old }).await;
    }

    fn keeps<T>(&self, link: &Link, cause: &str, old: T) -> T {
        if !link.is_closed() {
            log::warn(format_args!("{} keeps its last list: {cause}", self.name()));
        }
        old
    }

    async fn publish(&self, change: impl FnOnce(Listing) -> Listing) {
        let _turn = self.publishing.lock().await;
        let listing = change(self.listing().as_deref().cloned().unwrap_or_default());
        let changed = self.listing().is_none_or(|old| *old != listing);
        if !changed && !self.is_stale() {
            return;
        }
        let (listing, state, key) =
            (Arc::new(listing), self.surroundings.state.clone(), self.server.catalog_key(self.login()));
        let saved = listing.clone();
        // Saved before it is used, so that whoever has seen this list finds it cached.
        match work::blocking(move || key.map(|key| saved.cache(&state, &key))).await {
            Some(Ok(until)) => *self.fresh_until.lock() = until,
            Some(Err(error)) => log::warn(format_args!("the catalog of {} was not cached: {error}", self.name())),
            None => {}
        }
        self.live.store(Some(listing));
        self.surroundings.listing_changed();
    }
}
