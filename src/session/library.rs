//! Resources, prompts and completions: listing them, and sending each request to its owner.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::time::Instant;

use super::{Proxy, View, caller::Caller, changes::List, forward, resolve};
use crate::{
    config::guards::InjectionMode,
    guard::injection,
    upstream::{Failure, Status, Upstream, Watch},
    wire::{Json, Object, Reply, RpcError, code},
};

/// How long a list waits for running servers to list again, or for a cached catalog that lacks this part.
const LIST_WAIT: Duration = Duration::from_secs(2);

pub async fn list(caller: &Caller, list: List, key: &str) -> Reply {
    let proxy = &caller.session.proxy;
    // Many servers add resources without announcing it.
    let setup = proxy.setup();
    let refreshes = setup.upstreams.iter().map(async |upstream| {
        if let Status::Ready(link) = upstream.status() {
            upstream.refresh_offers(&link).await;
        }
    });
    let _ = tokio::time::timeout(LIST_WAIT, join_all(refreshes)).await;
    let view = offers_known(proxy).await;
    caller.session.shown.lock().note(list, proxy, &view);
    let library = view.library();
    let items = match key {
        "resources" => &library.resources,
        "prompts" => &library.prompts,
        _ => &library.templates,
    };
    Ok(Object::default().with_json(key, items.to_json()).to_json())
}

async fn offers_known(proxy: &Proxy) -> Arc<View> {
    let lacking = |view: &View| -> Vec<Arc<Upstream>> {
        let servers = view.upstreams.iter().zip(&view.listings);
        let lacking = servers.filter(|(_, listing)| listing.as_ref().is_some_and(|listing| listing.offers.is_none()));
        lacking
            .map(|(upstream, _)| upstream.clone())
            .filter(|upstream| !matches!(upstream.status(), Status::Down(_)))
            .collect()
    };
    lacking(&*proxy.settled().await).iter().for_each(|upstream| upstream.start());
    proxy.view_when(Instant::now() + LIST_WAIT, |view| lacking(view).is_empty()).await
}

/// The view, at once if it has what is sought.
async fn view_with(proxy: &Proxy, has: impl Fn(&View) -> bool) -> Arc<View> {
    let view = proxy.view().await;
    if has(&view) { view } else { offers_known(proxy).await }
}

pub async fn get_prompt(caller: &mut Caller, params: Object) -> Reply {
    let (upstream, own_name) = prompt_owner(&caller.session.proxy, &required(&params, "name")?).await?;
    send(caller, &upstream, "prompts/get", params.with("name", &own_name)).await
}

async fn prompt_owner(proxy: &Proxy, name: &str) -> Result<(Arc<Upstream>, String), RpcError> {
    let view = view_with(proxy, |view| view.library().prompts.get(name).is_some()).await;
    let prompt = view
        .library()
        .prompts
        .get(name)
        .ok_or_else(|| RpcError::new(code::INVALID_PARAMS, "There is no such prompt."))?;
    Ok((view.upstreams[prompt.server].clone(), prompt.own_name.to_string()))
}

pub async fn read_resource(caller: &mut Caller, params: Object) -> Reply {
    let uri = required(&params, "uri")?;
    let (owners, own_uri) = resource_owners(&caller.session.proxy, &uri).await;
    let mut first_error = None;
    for upstream in owners {
        match send(caller, &upstream, "resources/read", params.clone().with("uri", own_uri)).await {
            Ok(result) if own_uri == &*uri => return scanned(caller, &upstream, &uri, result).await,
            Ok(result) => return scanned(caller, &upstream, &uri, with_uri(&result, own_uri, &uri)).await,
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    Err(first_error.unwrap_or_else(|| no_such_resource(&uri)))
}

async fn scanned(caller: &mut Caller, upstream: &Upstream, uri: &str, result: Json) -> Reply {
    let (proxy, server, scanning) = (caller.session.proxy.clone(), upstream.name().to_owned(), result.clone());
    let action = crate::work::sized(result.text().len(), move || {
        super::deliver::scan(&proxy, &proxy.setup().config, &server, &scanning)
    });
    match action.await {
        Some(InjectionMode::Block) => Err(caller.refuse(&injection::withheld().after_sending())),
        Some(InjectionMode::Label) => {
            let warning = Object::default()
                .with("uri", uri)
                .with("mimeType", "application/json")
                .with("text", &injection::label().to_string());
            let contents: Vec<Json> =
                [warning.to_json()].into_iter().chain(result.get("contents").iter().flat_map(Json::items)).collect();
            Ok(Object::open(&result).with_json("contents", Json::array(&contents)).to_json())
        }
        Some(InjectionMode::Log) | None => Ok(result),
    }
}

/// The servers to try for `uri`, likeliest first, and what they call it. A URI that nobody lists
/// came in a tool's result, and so from a server that has been used.
async fn resource_owners<'a>(proxy: &Proxy, uri: &'a str) -> (Vec<Arc<Upstream>>, &'a str) {
    let view = view_with(proxy, |view| !view.library().owners(uri).0.is_empty()).await;
    let (mut owners, own_uri) = view.library().owners(uri);
    if owners.is_empty() {
        let has_resources = |at: &usize| {
            view.listings[*at]
                .as_ref()
                .and_then(|listing| listing.offers.as_ref())
                .is_some_and(|offers| offers.has_resources)
        };
        owners = (0..view.upstreams.len()).filter(has_resources).collect();
        if owners.len() > 1 {
            owners.retain(|&at| view.upstreams[at].last_call().is_some());
        }
    }
    owners.sort_by_key(|&at| std::cmp::Reverse(view.upstreams[at].last_call()));
    (owners.into_iter().map(|at| view.upstreams[at].clone()).collect(), own_uri)
}

/// A read's result, under the URI that the host asked for.
fn with_uri(result: &Json, own_uri: &str, uri: &str) -> Json {
    let Some(contents) = result.get("contents") else { return result.clone() };
    let rename = |content: Json| match Object::open(&content) {
        members if members.string("uri").is_some_and(|other| other == own_uri) => members.with("uri", uri).to_json(),
        _ => content,
    };
    Object::open(result).with_json("contents", Json::array(&contents.items().map(rename).collect::<Vec<_>>())).to_json()
}

fn no_such_resource(uri: &str) -> RpcError {
    RpcError::new(code::RESOURCE_NOT_FOUND, "No server has this resource.")
        .with("data", Object::default().with("uri", uri).to_json())
}

/// A host's subscription to one resource.
pub struct Subscription {
    pub watch: Arc<Watch>,
    /// What stands before the server's own URI in the host's.
    pub mark: String,
}

pub async fn subscribe(proxy: &Proxy, uri: &str) -> Result<Subscription, RpcError> {
    let (owners, own_uri) = resource_owners(proxy, uri).await;
    let upstream = owners.first().ok_or_else(|| no_such_resource(uri))?;
    let link = upstream.link().await.map_err(|outage| resolve::unavailable(upstream, &outage).to_error())?;
    Ok(Subscription { watch: upstream.watch(link, own_uri).await?, mark: uri[..uri.len() - own_uri.len()].to_owned() })
}

pub async fn complete(caller: &mut Caller, params: Object) -> Reply {
    let (proxy, reference) = (caller.session.proxy.clone(), params.child("ref"));
    let (upstream, reference) = match reference.string("uri") {
        Some(uri) => {
            let (owners, own_uri) = resource_owners(&proxy, &uri).await;
            (owners.into_iter().next().ok_or_else(|| no_such_resource(&uri))?, reference.with("uri", own_uri))
        }
        None => {
            let (upstream, own_name) = prompt_owner(&proxy, &required(&reference, "name")?).await?;
            (upstream, reference.with("name", &own_name))
        }
    };
    match send(caller, &upstream, "completion/complete", params.with_json("ref", reference.to_json())).await {
        // We declare completions for all servers, so one that has none has no suggestions.
        Err(error) if error.code() == Some(code::METHOD_NOT_FOUND) => {
            Ok(Json::of(&serde_json::json!({"completion": {"values": []}})))
        }
        reply => reply,
    }
}

async fn send(caller: &mut Caller, upstream: &Upstream, method: &'static str, params: Object) -> Reply {
    caller.record.server = Some(upstream.name().into());
    let result = loop {
        let link = upstream.link().await.map_err(|outage| caller.refuse(&resolve::unavailable(upstream, &outage)))?;
        match forward::request(caller, upstream, &link, method, params.clone()).await {
            Err(Failure::NotSent) => link.closed().await,
            Err(failure) => return Err(caller.refuse(&forward::refusal(upstream.name(), failure))),
            Ok(Err(error)) => {
                return Err(super::deliver::error(&caller.session.proxy, upstream.name(), error)
                    .unwrap_or_else(|refusal| caller.refuse(&refusal)));
            }
            Ok(Ok(result)) => break result,
        }
    };
    caller.record.result_bytes = result.text().len();
    Ok(result)
}

pub fn required(params: &Object, key: &str) -> Result<bytestring::ByteString, RpcError> {
    params.string(key).ok_or_else(|| RpcError::new(code::INVALID_PARAMS, format_args!("The request needs a `{key}`.")))
}
