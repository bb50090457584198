//! Streamable HTTP. In the handshake era it has a session, a standing stream, and streams that can be resumed; in
//! the stateless era, headers that mirror the request.

use std::time::Duration;

use reqwest::{
    Method, RequestBuilder, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};

use super::{
    Conversation,
    endpoint::{EVENT_STREAM, JSON, Trouble, answered, media_type, not_mcp},
    events::{Bookmark, Events},
    is_method,
};
use crate::{
    upstream::{Failure, Outage},
    wire::{
        Message, Object,
        headers::{self, Parameter},
        revision,
        web::{self, BodyError},
    },
};

/// The wait before a stream is opened again, unless the server names one.
const RETRY: Duration = Duration::from_millis(500);
const SHORTEST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// How many tries in a row may fail to take up a request's stream.
const RESUME_TRIES: u32 = 3;
/// A stream that is read to its end leaves its connection for the next request.
const TAIL_WAIT: Duration = Duration::from_millis(500);
const FAREWELL_WAIT: Duration = Duration::from_secs(5);

impl Conversation {
    /// A request within the session, if there is one.
    fn prepare(&self, method: Method) -> RequestBuilder {
        let url = self.old_endpoint.get().unwrap_or(&self.endpoint.remote.url);
        let agreed = self.link.greeting.get().and_then(|greeting| greeting.version.as_str().parse().ok());
        let known = [
            (headers::SESSION, self.session.get().cloned()),
            (headers::VERSION, agreed.or_else(|| self.version.get().cloned())),
        ];
        let present = known.into_iter().filter_map(|(name, value)| Some((name.parse().ok()?, value?)));
        self.endpoint.client.request(method, url.clone()).headers(present.collect())
    }

    pub(super) async fn post(&self, message: &Message) -> Result<Response, Trouble> {
        let mut request =
            self.prepare(Method::POST).header(CONTENT_TYPE, JSON).header(ACCEPT, "application/json, text/event-stream");
        if let Message::Request { method, params, .. } = message
            && let Some(version) = params.child("_meta").string(revision::VERSION_KEY)
        {
            let version = (headers::VERSION.parse().into_iter()).map(|name| (name, version.to_string()));
            let mirrored = headers::mirrored(method, params, &self.parameters(method, params)).into_iter();
            let encoded = |(name, value): (_, String)| Some((name, headers::encode(&value).parse().ok()?));
            request = request.headers(mirrored.chain(version).filter_map(encoded).collect());
        }
        let has_session = self.has_session();
        match self.endpoint.send(request.body(message.to_string())).await {
            Err(Trouble::Refused(refusal)) if has_session && refusal.ends_session() => {
                let cause = format!("its session is gone: {}", refusal.cause());
                if !refusal.may_have_run() {
                    return Err(Trouble::Lost(cause));
                }
                self.end(Outage::new(cause));
                Err(Trouble::Refused(refusal))
            }
            outcome => outcome,
        }
    }

    /// The arguments that the tool wants as headers too.
    fn parameters(&self, method: &str, params: &Object) -> Vec<Parameter> {
        let find = || {
            let (name, listing) = (params.string("name").filter(|_| method == "tools/call")?, self.upstream.listing()?);
            let mut marked = listing.tools.iter().filter(|tool| tool.text().contains(headers::MARK));
            let tool = marked.find(|tool| tool.get("name").and_then(|name| name.string()).as_ref() == Some(&name))?;
            headers::parameters(&tool.get("inputSchema")?).ok()
        };
        find().unwrap_or_default()
    }

    pub(super) async fn streamable_request(&self, id: u64, message: &Message) -> Result<(), Trouble> {
        let response = self.post(message).await?;
        if is_method(message, "initialize") {
            response.headers().get(headers::SESSION).inspect(|&session| _ = self.session.set(session.clone()));
        }
        let (status, limit) = (answered(response.status()), self.link.max_reply_bytes);
        let failure = match media_type(&response).as_str() {
            JSON => match web::body(response, limit).await {
                Ok(body) => {
                    self.take(body, Some(id)).await;
                    Failure::Unreadable(format!("{status} with a body that is not a JSON-RPC reply"))
                }
                Err(BodyError::TooLarge) => Failure::TooLarge(limit),
                Err(BodyError::Cut(cause)) => Failure::Broken(format!("{status}, but its reply was cut off: {cause}")),
            },
            EVENT_STREAM => {
                self.follow(id, Events::new(response, limit, Bookmark::default())).await;
                Failure::Broken(format!("{status}, but its stream ended before the reply"))
            }
            _ => return Err(not_mcp(&response)),
        };
        if self.is_awaited(id) { Err(Trouble::Failed(failure)) } else { Ok(()) }
    }

    /// Gives the link a message, and notes the version in a greeting: the next message must name it, and leaves before
    /// the link knows it.
    pub(super) async fn take(&self, frame: bytes::Bytes, request: Option<u64>) {
        if self.link.greeting.get().is_none()
            && let Ok(Message::Response { reply: Ok(result), .. }) = Message::from_bytes(frame.clone())
            && let Some(version) = result.get("protocolVersion").and_then(|version| version.literal()?.parse().ok())
        {
            let _ = self.version.set(version);
        }
        self.link.receive(frame, request).await;
    }

    fn is_awaited(&self, id: u64) -> bool {
        self.link.ledger.lock().waiting.contains_key(&id)
    }

    /// Reads a request's stream until the reply, taking it up again where the server allows that.
    async fn follow(&self, id: u64, mut events: Events) {
        loop {
            while self.pass_on(&mut events, Some(id)).await {
                if !self.is_awaited(id) {
                    let tail = async { while self.pass_on(&mut events, Some(id)).await {} };
                    return drop(tokio::time::timeout(TAIL_WAIT, tail).await);
                }
            }
            match self.resume(events.bookmark()).await {
                Some(resumed) => events = resumed,
                None => return,
            }
        }
    }

    async fn resume(&self, bookmark: Bookmark) -> Option<Events> {
        // Only a server of the handshake era has settled on a version.
        bookmark.last_id.as_ref().and(self.version.get())?;
        for failures in 0..RESUME_TRIES {
            self.pause(&bookmark, failures).await;
            match self.open_stream(bookmark.clone()).await {
                Ok(events) => return Some(events),
                Err(Trouble::Refused(_)) => break,
                Err(_) => {}
            }
        }
        None
    }

    async fn pause(&self, bookmark: &Bookmark, failures: u32) {
        let wait = bookmark.retry.unwrap_or(RETRY).max(SHORTEST_RETRY);
        let backoff = wait.saturating_mul(2_u32.saturating_pow(failures)).min(LONGEST_RETRY);
        tokio::time::sleep(wait.max(backoff).max(self.endpoint.held_for().unwrap_or_default())).await;
    }

    pub(super) async fn open_stream(&self, bookmark: Bookmark) -> Result<Events, Trouble> {
        let mut request = self.prepare(Method::GET).header(ACCEPT, EVENT_STREAM);
        if let Some(id) = &bookmark.last_id {
            request = request.header("last-event-id", id);
        }
        let response = self.endpoint.send(request).await?;
        match media_type(&response).as_str() {
            EVENT_STREAM => Ok(Events::new(response, self.link.max_reply_bytes, bookmark)),
            _ => Err(not_mcp(&response)),
        }
    }

    /// Keeps open the stream on which the server speaks outside any request, if it offers one.
    pub(super) async fn listen(&self) {
        let (mut bookmark, mut failures, mut is_offered) = (Bookmark::default(), 0, false);
        while self.old_endpoint.get().is_none() {
            match self.open_stream(bookmark.clone()).await {
                Ok(mut events) => {
                    while self.pass_on(&mut events, None).await {}
                    (bookmark, failures, is_offered) = (events.bookmark(), 0, true);
                }
                Err(Trouble::Refused(_) | Trouble::Failed(Failure::Unreadable(_))) if !is_offered => return,
                // The server may have forgotten only the event.
                Err(Trouble::Refused(_)) if bookmark.last_id.take().is_some() => {}
                Err(Trouble::Refused(refusal)) if refusal.ends_session() && self.session.get().is_some() => {
                    return self.end(Outage::new(format_args!("its session is gone: {}", refusal.cause())));
                }
                Err(Trouble::Refused(refusal)) if refusal.status == StatusCode::METHOD_NOT_ALLOWED => return,
                Err(_) => failures += 1,
            }
            self.pause(&bookmark, failures).await;
        }
    }

    pub(super) async fn end_session(&self) {
        if self.session.get().is_some() {
            let _ = tokio::time::timeout(FAREWELL_WAIT, self.endpoint.send(self.prepare(Method::DELETE))).await;
        }
    }
}
