//! Who may use the HTTP endpoint: the Host and Origin checks that stop a web page, and the bearer token.

use std::{io, net::IpAddr};

use hyper::{
    HeaderMap, StatusCode, Uri,
    header::{AUTHORIZATION, HOST, ORIGIN},
    http::uri::Authority,
};

use super::{header, reply::Rejection};
use crate::{
    digest, secrets,
    state::{self, StateFolder},
};

const TOKEN_FILE: &str = "http-token";

pub struct Access {
    on_loopback: bool,
    /// Hashes are compared, so the time that it takes says nothing about the token.
    token_hash: Option<String>,
}

/// The token in the state folder, made at first use, and the file's path.
pub fn token(state: &StateFolder) -> io::Result<(String, std::path::PathBuf)> {
    let (_only_one, path) = (state.lock(TOKEN_FILE)?, state.prepare(TOKEN_FILE)?);
    let mut token = if path.exists() { crate::config::read_text(&path)?.trim().to_owned() } else { String::new() };
    if token.is_empty() {
        token = digest::unguessable::<32>();
        state::replace(&path, token.as_bytes())?;
    }
    secrets::remember(&token);
    Ok((token, path))
}

impl Access {
    pub fn new(bound: IpAddr, token: Option<&str>) -> Self {
        Self { on_loopback: bound.is_loopback(), token_hash: token.map(digest::sha256) }
    }

    pub(super) fn check(&self, headers: &HeaderMap) -> Result<(), Rejection> {
        // On another address we cannot know our own names, and the token is required there.
        let host = header(headers, HOST.as_str()).and_then(|host| host.parse::<Authority>().ok());
        if self.on_loopback && !host.as_ref().is_some_and(is_loopback) {
            return Err(Rejection::new(StatusCode::FORBIDDEN, "The Host must be localhost or a loopback address."));
        }
        let is_ours = |origin: &str| {
            origin.parse::<Uri>().is_ok_and(|uri| {
                uri.authority().is_some_and(|origin| is_loopback(origin) || Some(origin) == host.as_ref())
            })
        };
        if !header(headers, ORIGIN.as_str()).is_none_or(is_ours) {
            return Err(Rejection::new(StatusCode::FORBIDDEN, "Requests from that Origin are not allowed."));
        }
        let given = header(headers, AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
        let given = given
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| digest::sha256(token.trim()));
        if self.token_hash.is_some() && given != self.token_hash {
            let message = format!(
                "Send `Authorization: Bearer TOKEN`, with the token in the file {TOKEN_FILE} of slimguard's state folder."
            );
            return Err(Rejection::new(StatusCode::UNAUTHORIZED, message));
        }
        Ok(())
    }
}

fn is_loopback(authority: &Authority) -> bool {
    let host = authority.host();
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
