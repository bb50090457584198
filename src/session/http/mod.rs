//! Streamable HTTP for many clients of both eras, each with a session actor, sharing the servers.
//! Bodies stay raw, as on stdio; rmcp's own HTTP server would parse them into its typed model.

mod access;
mod reply;
mod sessions;
mod stateless;

use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::{
    HeaderMap, Method, Request, StatusCode,
    body::{Body, Incoming},
    header::{ALLOW, CONTENT_TYPE, HeaderValue},
};
use rmcp::model::ProtocolVersion;
use serde_json::json;
use tokio::{net::TcpListener, sync::mpsc};

pub use access::{Access, token};

use super::{Proxy, Session};
use crate::{
    upstream::Audience,
    wire::{
        Json, Message, OUTBOX_MESSAGES, headers, listen,
        revision::{self, Client, Era},
    },
    work,
};
use reply::{Rejection, Response};
use sessions::{Lease, Sessions};

pub const PATH: &str = "/mcp";
const CONNECTIONS: usize = 4096;
const BODY_WAIT: Duration = Duration::from_secs(30);

struct Front {
    proxy: Arc<Proxy>,
    access: Access,
    sessions: Sessions,
}

/// Serves until it is dropped.
pub async fn serve(proxy: &Arc<Proxy>, listener: TcpListener, access: Access) {
    // Servers are told of no roots, since those would be one client's.
    let capabilities = Json::of(&json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}}));
    let client = Client { version: ProtocolVersion::LATEST, capabilities, ..Client::default() };
    proxy.launch(|| Audience { client, shared: true, questions: None });
    let front = Arc::new(Front { proxy: proxy.clone(), access, sessions: Sessions::default() });
    let serving = front.clone();
    let answer = move |request, peer| {
        let front = serving.clone();
        async move { Ok::<_, Infallible>(front.answer(request, peer).await.unwrap_or_else(Response::from)) }
    };
    tokio::join!(listen::serve(listener, CONNECTIONS, answer), front.sessions.end_idle(), proxy.report_oddities());
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

impl Front {
    async fn answer(&self, request: Request<Incoming>, peer: SocketAddr) -> Result<Response, Rejection> {
        let (request, body) = request.into_parts();
        self.access.check(&request.headers)?;
        if request.uri.path().trim_end_matches('/') != PATH {
            return Err(Rejection::new(StatusCode::NOT_FOUND, format_args!("MCP is served at {PATH}.")));
        }
        let has_session = request.headers.contains_key(headers::SESSION);
        match request.method {
            Method::POST => self.post(&request.headers, self.read(&request.headers, body).await?, peer).await,
            Method::GET if has_session => Ok(notifications(self.session(&request.headers)?)),
            Method::DELETE if has_session => {
                self.sessions.end(&self.session(&request.headers)?);
                Ok(reply::empty(StatusCode::OK))
            }
            _ => {
                let mut response =
                    Response::from(Rejection::new(StatusCode::METHOD_NOT_ALLOWED, "Send messages with POST."));
                response.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
                Ok(response)
            }
        }
    }

    async fn read(&self, headers: &HeaderMap, body: Incoming) -> Result<Message, Rejection> {
        if !header(headers, CONTENT_TYPE.as_str())
            .is_some_and(|kind| kind.to_ascii_lowercase().starts_with("application/json"))
        {
            return Err(Rejection::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "The Content-Type must be application/json.",
            ));
        }
        let limit = self.proxy.setup().config.limits.largest_request();
        let too_large = || {
            Rejection::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format_args!("The request is over {limit} bytes, which limits.max_input_bytes sets."),
            )
        };
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let bytes = match tokio::time::timeout(BODY_WAIT, Limited::new(body, limit).collect()).await {
            Ok(Ok(body)) => body.to_bytes(),
            Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
            Ok(Err(_)) => return Err(Rejection::new(StatusCode::BAD_REQUEST, "The request's body was cut short.")),
            Err(_) => {
                return Err(Rejection::new(StatusCode::REQUEST_TIMEOUT, "The request's body took too long to arrive."));
            }
        };
        Ok(work::sized(bytes.len(), move || Message::from_bytes(bytes)).await?)
    }

    async fn post(&self, headers: &HeaderMap, message: Message, peer: SocketAddr) -> Result<Response, Rejection> {
        let (outbox, messages) = mpsc::channel(OUTBOX_MESSAGES);
        let Message::Request { id, method, params } = &message else {
            // A stateless client has nothing to say outside its requests.
            if headers.contains_key(headers::SESSION) {
                self.session(headers)?.accept(message, outbox).await;
            }
            return Ok(reply::empty(StatusCode::ACCEPTED));
        };
        if stateless::is_stateless(headers, params) {
            stateless::check(&self.proxy, headers, method, params)
                .await
                .map_err(|error| Rejection::of(id.clone(), error))?;
            let name = Client::from_meta(&params.child("_meta")).unwrap_or_default().name;
            let session = self.sessions.stateless(&self.proxy, peer.ip(), &name).await?;
            // Clients that look alike share a session, and may choose the same ids.
            let key = Json::of(&super::next_number());
            session.accept_as(Some(key.clone()), message, outbox).await;
            let cancel_on_disconnect = scopeguard::guard(session, move |session| session.cancel(&key));
            return Ok(reply::to_request(Era::Stateless, messages, cancel_on_disconnect).await);
        }
        let is_new = method == "initialize";
        let session = if is_new { self.sessions.open(&self.proxy).await? } else { self.session(headers)? };
        let name = HeaderValue::from_str(session.key()).ok().filter(|_| is_new);
        session.accept(message, outbox).await;
        let mut response = reply::to_request(Era::Handshake, messages, session).await;
        response
            .headers_mut()
            .extend(name.map(|name| (hyper::header::HeaderName::from_static(headers::SESSION), name)));
        Ok(response)
    }

    /// The session that a request of the handshake era names.
    fn session(&self, headers: &HeaderMap) -> Result<Lease, Rejection> {
        if header(headers, headers::VERSION).is_some_and(|version| revision::known_version(version).is_none()) {
            return Err(Rejection::new(StatusCode::BAD_REQUEST, "That MCP-Protocol-Version is not supported."));
        }
        let missing =
            || Rejection::new(StatusCode::BAD_REQUEST, "The request has no Mcp-Session-Id. Begin with initialize.");
        let unknown =
            || Rejection::new(StatusCode::NOT_FOUND, "That session has ended. Begin a new one with initialize.");
        self.sessions.get(header(headers, headers::SESSION).ok_or_else(missing)?).ok_or_else(unknown)
    }
}

/// The stream of what happens outside a session's requests. It takes the place of an earlier one, so that nothing is sent twice.
fn notifications(session: Lease) -> Response {
    let (outbox, messages) = mpsc::channel(OUTBOX_MESSAGES);
    session.stream_with(tokio::spawn(Session::keep_informed(Arc::clone(&session), outbox)));
    reply::stream(None, messages, session)
}
