//! Telling a host what happens outside its requests: changed lists, updated resources, and log lines.
//! A host of the handshake era gets these as plain notifications; a stateless one asks with `subscriptions/listen`.

use std::{hash::BuildHasher, sync::Arc};

use foldhash::{HashMap, fast::FixedState};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::broadcast::error::RecvError;

use super::{
    Proxy, Session, View,
    caller::Caller,
    library::{self, Subscription},
    list,
};
use crate::{
    upstream::Announcement,
    wire::{Json, Message, Object, Outbox, Reply, RpcError, code, revision::SUBSCRIPTION_KEY},
};

const MOST_SUBSCRIPTIONS: usize = 1000;
const UPDATED: &str = "notifications/resources/updated";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum List {
    Tools,
    Resources,
    Prompts,
}

impl List {
    const ALL: [Self; 3] = [Self::Tools, Self::Resources, Self::Prompts];

    fn name(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Resources => "resources",
            Self::Prompts => "prompts",
        }
    }

    fn fingerprint(self, proxy: &Proxy, view: &View) -> u64 {
        *view.fingerprints[self as usize].get_or_init(|| {
            FixedState::default().hash_one(match self {
                Self::Tools => vec![list::tool_list(proxy.options.mode, Some((&view.config, &view.catalog)))],
                Self::Resources => vec![view.library().resources.to_json(), view.library().templates.to_json()],
                Self::Prompts => vec![view.library().prompts.to_json()],
            })
        })
    }
}

/// The lists that a host knows, each as it was. A host is told of a change only to a list that it
/// knows and that really differs, since listing again may empty its model's prompt cache.
#[derive(Default)]
pub struct Shown(HashMap<List, u64>);

impl Shown {
    pub fn note(&mut self, list: List, proxy: &Proxy, view: &View) {
        self.0.insert(list, list.fingerprint(proxy, view));
    }

    pub fn note_tools(&mut self, list: &Json) {
        self.0.insert(List::Tools, FixedState::default().hash_one(vec![list]));
    }

    fn changed(&mut self, proxy: &Proxy, view: &View) -> Vec<List> {
        let differs = |(list, old): (&List, &mut u64)| {
            let new = list.fingerprint(proxy, view);
            (std::mem::replace(old, new) != new).then_some(*list)
        };
        self.0.iter_mut().filter_map(differs).collect()
    }
}

/// By the URI that the host used.
pub type Subscriptions = HashMap<String, Subscription>;

impl Session {
    /// Sends a host of the handshake era its notifications, until the session or the outbox closes.
    pub async fn keep_informed(self: Arc<Self>, outbox: Outbox) {
        let hears_servers = !self.proxy.surroundings.audience().shared;
        let send = |method: String, params: Object| {
            let (is_wanted, outbox) = (super::hears(&method, &params, *self.log_level.lock()), &outbox);
            async move {
                if is_wanted {
                    let _ = outbox.send(Message::notification(&method, params)).await;
                }
            }
        };
        tokio::select! {
            () = follow(&self, &self.shown, &self.subscriptions, hears_servers, send) => {}
            () = outbox.closed() => {}
        }
    }

    pub(super) async fn subscribe(&self, params: &Object) -> Reply {
        let uri = library::required(params, "uri")?;
        if self.subscriptions.lock().len() >= MOST_SUBSCRIPTIONS {
            return Err(RpcError::new(
                code::INVALID_REQUEST,
                format_args!("A session may have {MOST_SUBSCRIPTIONS} subscriptions. End some first."),
            ));
        }
        let subscription = library::subscribe(&self.proxy, &uri).await?;
        self.subscriptions.lock().insert(uri.into(), subscription);
        Ok(Json::empty_object())
    }

    pub(super) fn unsubscribe(&self, params: &Object) -> Reply {
        self.subscriptions.lock().remove(&*library::required(params, "uri")?);
        Ok(Json::empty_object())
    }
}

/// Answers `subscriptions/listen`, which stays open until the host cancels it or the session ends.
pub async fn listen(caller: &Caller, params: Object) -> Reply {
    let (proxy, wanted) = (&caller.session.proxy, params.child("notifications"));
    let (mut shown, mut subscriptions, mut granted) = (Shown::default(), Subscriptions::default(), Object::default());
    for uri in wanted
        .get("resourceSubscriptions")
        .into_iter()
        .flat_map(Json::items)
        .filter_map(|uri| uri.string())
        .take(MOST_SUBSCRIPTIONS)
    {
        subscriptions.extend(library::subscribe(proxy, &uri).await.map(|subscription| (uri.into(), subscription)));
    }
    if !subscriptions.is_empty() {
        granted = granted.with("resourceSubscriptions", &subscriptions.keys().collect::<Vec<_>>());
    }
    let view = proxy.view().await;
    for (list, flag) in List::ALL.map(|list| (list, format!("{}ListChanged", list.name()))) {
        if wanted.get(&flag).is_some_and(Json::is_true) {
            shown.note(list, proxy, &view);
            granted = granted.with(&flag, &true);
        }
    }
    let id = caller.id();
    let tagged = |params: Object| {
        let meta = params.child("_meta").with_json(SUBSCRIPTION_KEY, id.clone());
        params.with_json("_meta", meta.to_json())
    };
    let (shown, subscriptions) = (Mutex::new(shown), Mutex::new(subscriptions));
    let following = follow(&caller.session, &shown, &subscriptions, false, |method, params| async move {
        caller.notify(&method, tagged(params)).await
    });
    caller
        .notify(
            "notifications/subscriptions/acknowledged",
            tagged(Object::default().with_json("notifications", granted.to_json())),
        )
        .await;
    following.await;
    Ok(Json::of(&json!({"_meta": {SUBSCRIPTION_KEY: id}})))
}

/// Hears everything from the moment that it is called, and calls `send` with what the host wants of it.
fn follow<F: Future<Output = ()>>(
    session: &Session,
    shown: &Mutex<Shown>,
    subscriptions: &Mutex<Subscriptions>,
    hears_servers: bool,
    send: impl Fn(String, Object) -> F,
) -> impl Future<Output = ()> {
    let proxy = &session.proxy;
    let (mut changes, mut announcements) =
        (proxy.surroundings.changes.subscribe(), proxy.surroundings.announcements.subscribe());
    changes.mark_changed();
    async move {
        loop {
            let notes: Vec<(String, Object)> = tokio::select! {
                () = session.closing.cancelled() => return,
                _ = changes.changed() => {
                    let view = proxy.view().await;
                    renew(proxy, &view, subscriptions).await;
                    let changed = shown.lock().changed(proxy, &view);
                    changed.iter().map(|list| (format!("notifications/{}/list_changed", list.name()), Object::default())).collect()
                }
                heard = announcements.recv() => match heard {
                    Ok(heard) if heard.method == UPDATED => update(&heard, &subscriptions.lock()).into_iter().collect(),
                    Ok(heard) if hears_servers => vec![(heard.method.into(), heard.params)],
                    Ok(_) | Err(RecvError::Lagged(_)) => continue,
                    Err(RecvError::Closed) => return,
                },
            };
            for (method, params) in notes {
                send(method, params).await;
            }
        }
    }
}

/// Subscribes again where a reload has replaced the server.
async fn renew(proxy: &Proxy, view: &View, subscriptions: &Mutex<Subscriptions>) {
    let is_orphan = |subscription: &Subscription| !view.upstreams.iter().any(|now| subscription.watch.is_on(now));
    let orphans: Vec<_> = subscriptions.lock().extract_if(|_, subscription| is_orphan(subscription)).collect();
    for (uri, _) in orphans {
        let renewed = library::subscribe(proxy, &uri).await;
        subscriptions.lock().extend(renewed.map(|subscription| (uri, subscription)));
    }
}

/// A server's update as the host should get it, if it has subscribed.
fn update(heard: &Announcement, subscriptions: &Subscriptions) -> Option<(String, Object)> {
    let uri = heard.params.string("uri")?;
    let subscription = subscriptions.values().find(|subscription| subscription.watch.covers(&heard.server, &uri))?;
    let (mut params, mut meta) =
        (heard.params.clone().with("uri", &format!("{}{uri}", subscription.mark)), heard.params.child("_meta"));
    meta.take(SUBSCRIPTION_KEY);
    params.set_child("_meta", &meta);
    Some((UPDATED.into(), params))
}
