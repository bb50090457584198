//! What every outgoing HTTP request has in common: TLS, proxies, redirects, and bounded bodies.

use std::error::Error;

use bytes::{Bytes, BytesMut};
use reqwest::{Certificate, Client, Response, StatusCode, redirect};

use crate::work;

const MOST_REDIRECTS: usize = 5;
const CONNECT_WAIT: std::time::Duration = std::time::Duration::from_secs(15);

/// Must come before any client is built, ours or rmcp's.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it builds in a fraction of the time of aws-lc"
)]
pub fn prepare_tls() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client that repeats no request and stays within one origin. It reads the trust store, so it is built off the
/// runtime's thread.
pub async fn client(needs_tls: bool) -> Result<Client, String> {
    let builder = || {
        Client::builder()
            .user_agent(concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_WAIT)
            .retry(reqwest::retry::never())
            .referer(false)
            .redirect(redirect::Policy::custom(within_origin))
    };
    let built = work::blocking(move || {
        prepare_tls();
        // A machine without a trust store can still speak plain HTTP.
        (builder().tls_certs_merge(extra_authorities()).build())
            .or_else(|error| if needs_tls { Err(error) } else { builder().tls_certs_only([]).build() })
    });
    built.await.map_err(|error| format!("TLS cannot be set up: {}", root_cause(error)))
}

/// The other kinds of redirect turn a POST into a GET, which loses the message.
fn within_origin(attempt: redirect::Attempt) -> redirect::Action {
    let keeps_method = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_method && stays && attempt.previous().len() <= MOST_REDIRECTS { attempt.follow() } else { attempt.stop() }
}

/// Most hosts run on Node.js, so this is where people have put their company's authority.
fn extra_authorities() -> Vec<Certificate> {
    let bundle = std::env::var_os("NODE_EXTRA_CA_CERTS").and_then(|path| std::fs::read(path).ok());
    bundle.and_then(|bundle| Certificate::from_pem_bundle(&bundle).ok()).unwrap_or_default()
}

/// What went wrong, without the URL, which may hold a key.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

pub enum BodyError {
    TooLarge,
    Cut(String),
}

pub async fn body(mut response: Response, limit: usize) -> Result<Bytes, BodyError> {
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Err(BodyError::TooLarge);
    }
    let mut body = BytesMut::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| BodyError::Cut(root_cause(error)))? {
        if body.len() + chunk.len() > limit {
            return Err(BodyError::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.freeze())
}
