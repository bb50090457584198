//! Which code answers each method.

use super::{
    Session, call,
    caller::Caller,
    changes::{self, List},
    greet, library, list,
};
use crate::{
    upstream::Status,
    wire::{Json, LogLevel, Message, Object, Reply, RpcError, code, revision::Era},
};

pub async fn request(caller: &mut Caller, params: Object) -> Reply {
    let method = caller.record.method.clone();
    if !caller.is_malformed && !matches!(&*method, "server/discover" | "ping") {
        caller.session.launch(&caller.client);
    }
    if method == "tools/call" && !caller.is_malformed {
        return call::answer(caller, params).await;
    }
    // Boxed, since a call's task would otherwise be as large as the largest of these.
    Box::pin(other_request(caller, &method, params)).await
}

async fn other_request(caller: &mut Caller, method: &str, params: Object) -> Reply {
    match (method, caller.client.era()) {
        _ if caller.is_malformed => greet::answer(caller, params).await,
        // Each of our lists is one page, so no cursor can be ours.
        _ if method.ends_with("/list") && params.string("cursor").is_some_and(|cursor| !cursor.is_empty()) => {
            Err(RpcError::new(code::INVALID_PARAMS, "The list has one page. Ask for it without a cursor."))
        }
        ("tools/list", _) => list::tools(caller).await,
        ("resources/list", _) => library::list(caller, List::Resources, "resources").await,
        ("resources/templates/list", _) => library::list(caller, List::Resources, "resourceTemplates").await,
        ("prompts/list", _) => library::list(caller, List::Prompts, "prompts").await,
        ("resources/read", _) => library::read_resource(caller, params).await,
        ("prompts/get", _) => library::get_prompt(caller, params).await,
        ("completion/complete", _) => library::complete(caller, params).await,
        ("subscriptions/listen", Era::Stateless) => changes::listen(caller, params).await,
        ("resources/subscribe", Era::Handshake) => caller.session.subscribe(&params).await,
        ("resources/unsubscribe", Era::Handshake) => caller.session.unsubscribe(&params),
        ("logging/setLevel", Era::Handshake) => set_log_level(&caller.session, &params),
        _ => greet::answer(caller, params).await,
    }
}

fn set_log_level(session: &Session, params: &Object) -> Reply {
    let level = params.get("level").and_then(Json::decode::<LogLevel>);
    let level = level.ok_or_else(|| {
        RpcError::new(code::INVALID_PARAMS, "The level must be one of syslog's, from debug to emergency.")
    })?;
    *session.log_level.lock() = Some(level);
    running(session).for_each(|link| link.log_from(level));
    Ok(Json::empty_object())
}

pub fn notification(session: &Session, method: &str, params: Object) {
    match method {
        "notifications/initialized" => session.opened.cancel(),
        "notifications/cancelled" => params.get("requestId").into_iter().for_each(|id| session.cancel(id)),
        "notifications/roots/list_changed" if !session.proxy.surroundings.audience().shared => {
            let listening = running(session).filter(|link| link.era() == Era::Handshake);
            listening.for_each(|link| link.post(Message::notification(method, params.clone())));
        }
        _ => {}
    }
}

fn running(session: &Session) -> impl Iterator<Item = std::sync::Arc<crate::upstream::Link>> + use<> {
    let statuses: Vec<Status> = session.proxy.setup().upstreams.iter().map(|upstream| upstream.status()).collect();
    statuses.into_iter().filter_map(|status| if let Status::Ready(link) = status { Some(link) } else { None })
}
