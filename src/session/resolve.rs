//! From the name in a call to a tool of a running server, as that server's live catalog has it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Proxy, View, caller::Caller};
use crate::{
    catalog::Tool,
    config::pattern::is_under,
    guard::{Code, Refusal},
    upstream::{Link, Outage, Status, Upstream},
    work,
};

/// How long a call waits for a running server to list its tools again.
const REFRESH_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    /// A tool_ref or a bare name, as `call_tool` takes.
    Ref,
    /// A name from the tool list.
    Listed,
}

pub struct Resolved {
    pub view: Arc<View>,
    pub tool: Arc<Tool>,
    pub link: Arc<Link>,
}

pub async fn tool(caller: &mut Caller, name: &str, naming: Naming) -> Result<Resolved, Refusal> {
    let proxy = caller.session.proxy.clone();
    let view = proxy.view().await;
    if let Some(tool) = known(&view, name, naming)
        && let Some(link) = view.upstreams[tool.server].running()
    {
        (caller.record.server, caller.record.tool) = (Some(tool.server_name.clone()), Some(tool.name.clone()));
        return Ok(Resolved { tool: tool.clone(), view, link });
    }
    let began = Instant::now();
    let resolved = Box::pin(after_waiting(caller, &proxy, name, naming)).await;
    caller.record.waited += began.elapsed();
    resolved
}

/// The tool, if the name settles it. Any name but a ref may yet clash with a catalog that is still to come.
fn known<'a>(view: &'a View, name: &str, naming: Naming) -> Option<&'a Arc<Tool>> {
    let catalog = &view.catalog;
    let listed = if naming == Naming::Listed { catalog.by_listed_name(name) } else { None };
    listed.or_else(|| catalog.by_ref(name)).or_else(|| sole(view, name).filter(|_| view.is_complete()))
}

fn sole<'a>(view: &'a View, name: &str) -> Option<&'a Arc<Tool>> {
    let mut named = view.catalog.by_name(name);
    named.next().filter(|_| named.next().is_none())
}

async fn after_waiting(caller: &mut Caller, proxy: &Proxy, name: &str, naming: Naming) -> Result<Resolved, Refusal> {
    let (view, cached) = search(caller, proxy, name, naming).await?;
    (caller.record.server, caller.record.tool) = (Some(cached.server_name.clone()), Some(cached.name.clone()));
    let upstream = &view.upstreams[cached.server];
    // Starting a server takes far longer than this.
    tokio::task::spawn_blocking(crate::guard::injection::warm_up);
    let link = upstream.link().await.map_err(|outage| unavailable(upstream, &outage))?;
    let view = proxy.view().await;
    let live = view.catalog.by_name(&cached.name).find(|tool| tool.server_name == cached.server_name).cloned();
    match live {
        Some(tool) => Ok(Resolved { view, tool, link }),
        None => Err(not_found(view, &cached.tool_ref).await),
    }
}

async fn search(
    caller: &mut Caller,
    proxy: &Proxy,
    name: &str,
    naming: Naming,
) -> Result<(Arc<View>, Arc<Tool>), Refusal> {
    let found = |view: Arc<View>| Some((known(&view, name, naming)?.clone(), view)).map(|(tool, view)| (view, tool));
    let view = proxy.view().await;
    if let Some(found) = found(view.clone()) {
        return Ok(found);
    }
    // A ref that the catalog lacks waits for its own server alone, whose catalog may be missing or old.
    let may_own = |upstream: &&Arc<Upstream>| is_under(name, upstream.name());
    let (owners, mut down): (Vec<_>, _) = (view.upstreams.iter().filter(may_own).collect(), None);
    for upstream in owners.iter().rev() {
        let was_running = matches!(upstream.status(), Status::Ready(_));
        match upstream.link().await {
            Ok(link) if was_running => _ = tokio::time::timeout(REFRESH_WAIT, upstream.refresh_tools(&link)).await,
            Ok(_) => {}
            Err(outage) => _ = down.get_or_insert((upstream, outage)),
        }
        if let Some(found) = found(proxy.view().await) {
            return Ok(found);
        }
    }
    if let Some((upstream, outage)) = down {
        caller.record.server = Some(upstream.name().into());
        return Err(unavailable(upstream, &outage));
    }
    if view.catalog.withheld().next().is_some() {
        // It may have been approved since.
        proxy.surroundings.listing_changed();
    }
    let view = proxy.settled().await;
    if let Some(tool) = known(&view, name, naming).or_else(|| sole(&view, name)).cloned() {
        return Ok((view, tool));
    }
    let candidates: Vec<&str> = view.catalog.by_name(name).map(|tool| tool.tool_ref.as_str()).collect();
    if candidates.is_empty() {
        return Err(not_found(view, name).await);
    }
    Err(Refusal::new(Code::AmbiguousId, "Several tools have that name.", "Call one of the candidates.")
        .with("candidates", &candidates))
}

/// A denied tool gets just this too.
async fn not_found(view: Arc<View>, name: &str) -> Refusal {
    if let Some((tool, cause)) = view.catalog.withheld().find(|(tool, _)| tool.tool_ref == name || tool.name == name) {
        return Refusal::new(
            Code::Blocked,
            format!("{} is withheld: {cause}.", tool.tool_ref),
            "Tell the user. tools.pinning sets which definitions wait for approval.",
        );
    }
    let name = name.to_owned();
    work::blocking(move || {
        let mut hint = "Call one of the candidates, or search for the tool.".to_owned();
        let missing = view.upstreams.iter().zip(&view.catalog.listings).filter(|(_, listing)| listing.is_none());
        let missing: Vec<&str> = missing.map(|(upstream, _)| upstream.name()).collect();
        if !missing.is_empty() {
            hint += &format!(" These servers are starting or down, and their tools unknown: {}.", missing.join(", "));
        }
        Refusal::new(Code::NotFound, "There is no such tool.", hint).with("candidates", &view.catalog.nearest(&name))
    })
    .await
}

pub fn unavailable(upstream: &Upstream, outage: &Outage) -> Refusal {
    if outage.needs_login {
        return super::forward::login_required(upstream.name());
    }
    let message = format!("The server {} is not available: {}.", upstream.name(), outage.cause);
    let refusal = Refusal::new(
        Code::UpstreamUnavailable,
        message,
        "Tell the user. slimguard keeps trying to start it, and other servers still work.",
    )
    .with("stderr", &outage.stderr);
    outage.retry_after.into_iter().fold(refusal, |refusal, wait| refusal.with("retry_after_s", &wait.as_secs_f64()))
}
