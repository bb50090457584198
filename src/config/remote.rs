//! A server that is reached over HTTP.

use std::{collections::BTreeMap, fmt};

use hyper::header::{HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::ServerEntry;
use crate::secrets;

/// A part of a URL that is this long may be a key, whatever it is called.
const KEY_LENGTH: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Stdio,
    #[serde(alias = "streamable-http", alias = "streamableHttp", alias = "streamable_http")]
    Http,
    /// The HTTP+SSE of revision 2024-11-05.
    Sse,
}

#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OAuth {
    /// For an authorization server that does not register clients by itself.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// A client metadata document that you host, for an authorization server that takes those.
    pub client_metadata_url: Option<String>,
    /// By default, those that the server asks for.
    pub scopes: Vec<String>,
    /// Where the browser comes back to. By default, any free port.
    pub callback_port: Option<u16>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Remote {
    pub url: Url,
    pub headers: BTreeMap<String, String>,
    /// Without one, streamable HTTP is tried first.
    pub transport: Option<Transport>,
    #[serde(skip)]
    pub oauth: OAuth,
}

impl fmt::Debug for OAuth {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("OAuth").field("client_id", &self.client_id).finish_non_exhaustive()
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Remote").field("host", &self.url.host_str()).finish_non_exhaustive()
    }
}

impl Remote {
    pub(super) fn new(
        url: &str,
        entry: &ServerEntry,
        expand: impl Fn(&str) -> Result<String, String>,
    ) -> Result<Self, String> {
        let url = Url::parse(&expand(url)?).map_err(|error| format!("its url is not valid: {error}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("its url must start with https:// or http://".into());
        }
        remember_keys(&url);
        let mut headers = BTreeMap::new();
        for (name, written) in &entry.headers {
            let value = expand(written)?.trim().to_owned();
            if value != *written || secrets::is_secret_name(name) {
                secrets::remember(&value);
            }
            if name.parse::<HeaderName>().is_err() || value.parse::<HeaderValue>().is_err() {
                return Err(format!("its header `{name}` has a character that HTTP does not allow"));
            }
            headers.insert(name.to_ascii_lowercase(), value);
        }
        let oauth = OAuth {
            client_id: entry.oauth.client_id.as_deref().map(&expand).transpose()?,
            client_secret: entry.oauth.client_secret.as_deref().map(&expand).transpose()?,
            ..entry.oauth.clone()
        };
        oauth.client_secret.as_deref().into_iter().for_each(secrets::remember);
        Ok(Self { url, headers, transport: entry.transport, oauth })
    }

    /// Whether the entry brings its own `Authorization`, which leaves no room for a login.
    pub fn has_own_credential(&self) -> bool {
        self.headers.contains_key("authorization") || !self.url.username().is_empty()
    }
}

fn remember_keys(url: &Url) {
    url.password().into_iter().for_each(secrets::remember);
    url.query_pairs().for_each(|(name, value)| secrets::remember_variable(&name, &value));
    let parts = url.path().split('/').chain(url.query().unwrap_or_default().split(['&', '=']));
    parts.chain([url.username()]).filter(|part| part.len() >= KEY_LENGTH).for_each(secrets::remember);
}
