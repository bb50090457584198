//! Which code answers each method.

use std::sync::Arc;

use super::{Session, call, caller::Caller, greet, list};
use crate::wire::{Object, Reply};

pub async fn request(caller: &mut Caller, params: Object) -> Reply {
    let method = caller.record.method.clone();
    if !caller.is_malformed
        && !matches!(&*method, "server/discover" | "ping")
        && caller.session.proxy.launch(|| caller.session.audience(&caller.client))
    {
        let proxy = caller.session.proxy.clone();
        tokio::spawn(async move { proxy.report_idle_rules().await });
    }
    // Every request's task is as large as the largest future here, so all but a call's are boxed.
    match &*method {
        _ if caller.is_malformed => Box::pin(greet::answer(caller, params)).await,
        "tools/call" => call::answer(caller, params).await,
        "tools/list" => Box::pin(list::tools(caller)).await,
        _ => Box::pin(greet::answer(caller, params)).await,
    }
}

pub fn notification(session: &Arc<Session>, method: &str, params: Object) {
    if method == "notifications/cancelled"
        && let Some(request) = params.get("requestId").and_then(|id| session.running.lock().get(id).cloned())
    {
        request.abort();
    }
}

impl Session {
    fn audience(&self, client: &crate::wire::revision::Client) -> crate::upstream::Audience {
        crate::upstream::Audience { client: client.clone(), shared: false, questions: None }
    }
}
