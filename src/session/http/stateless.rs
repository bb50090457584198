//! The checks that revision 2026-07-28 asks of a server: a request's headers must say what its body says.

use hyper::HeaderMap;

use super::header;
use crate::{
    session::Proxy,
    wire::{
        Object, RpcError, code, headers,
        revision::{self, Era, VERSION_KEY},
    },
};

pub fn is_stateless(headers: &HeaderMap, params: &Object) -> bool {
    let declared = header(headers, headers::VERSION).and_then(revision::known_version);
    declared.is_some_and(|version| Era::of(&version) == Era::Stateless)
        || params.child("_meta").get(VERSION_KEY).is_some()
}

pub async fn check(proxy: &Proxy, sent: &HeaderMap, method: &str, params: &Object) -> Result<(), RpcError> {
    let mismatch = |name: &str| {
        RpcError::new(
            code::HEADER_MISMATCH,
            format_args!("The header {name} is missing or does not match the request's body."),
        )
    };
    let version = params.child("_meta").string(VERSION_KEY);
    let version = version.ok_or_else(|| {
        RpcError::new(code::INVALID_PARAMS, format_args!("The request's _meta has no {VERSION_KEY}."))
    })?;
    if header(sent, headers::VERSION) != Some(&version) {
        return Err(mismatch(headers::VERSION));
    }
    // Which headers an unknown revision has is not ours to say; the session refuses its version.
    if revision::known_version(&version).is_none() {
        return Ok(());
    }
    let mut parameters = Vec::new();
    if let Some(name) = params.string("name").filter(|_| method == "tools/call") {
        let view = proxy.view().await;
        let tool = view.catalog.by_listed_name(&name);
        parameters = tool.and_then(|tool| headers::parameters(&tool.input_schema).ok()).unwrap_or_default();
    }
    for (name, value) in headers::mirrored(method, params, &parameters) {
        if header(sent, name.as_str()).and_then(headers::decode).is_none_or(|given| given != value) {
            return Err(mismatch(name.as_str()));
        }
    }
    Ok(())
}
