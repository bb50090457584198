//! HTTP responses: one JSON object when the reply is all there is, else a stream of events.

use std::{convert::Infallible, fmt::Display, time::Duration};

use bytes::Bytes;
use futures_util::stream;
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    StatusCode,
    body::Frame,
    header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue},
};
use tokio::{sync::mpsc, time::timeout};

use crate::wire::{Json, Malformed, Message, RpcError, code, revision::Era};

/// Clients and whatever lies between give up on a connection that is silent for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// A request that is turned away before any session sees it.
pub struct Rejection(StatusCode, Box<Message>);

impl Rejection {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self(status, Self::of(Json::null(), RpcError::new(code::INVALID_REQUEST, message)).1)
    }

    pub fn of(id: Json, error: RpcError) -> Self {
        Self(StatusCode::BAD_REQUEST, Box::new(Message::Response { id, reply: Err(error) }))
    }
}

impl From<Malformed> for Rejection {
    fn from(Malformed { id, error }: Malformed) -> Self {
        Self::of(id, error)
    }
}

impl From<Rejection> for Response {
    fn from(Rejection(status, message): Rejection) -> Self {
        json(status, &message)
    }
}

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

fn json(status: StatusCode, message: &Message) -> Response {
    let mut text = String::new();
    message.write(&mut text);
    let mut response = empty(status).map(|_| Full::new(Bytes::from(text)).boxed_unsync());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// The response to a request whose messages come from `messages`. `held` is dropped when the client has them all or has gone.
pub async fn to_request(era: Era, mut messages: mpsc::Receiver<Message>, held: impl Send + 'static) -> Response {
    match timeout(KEEP_ALIVE, messages.recv()).await.ok().flatten() {
        Some(ref message @ Message::Response { ref reply, .. }) => {
            let status = match reply.as_ref().err().filter(|_| era == Era::Stateless).and_then(RpcError::code) {
                Some(code::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
                Some(
                    code::INVALID_PARAMS | code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION,
                ) => StatusCode::BAD_REQUEST,
                _ => StatusCode::OK,
            };
            json(status, message)
        }
        first => stream(first, messages, held),
    }
}

/// Server-sent events, which end with a reply or when nobody can send any more.
pub fn stream(first: Option<Message>, messages: mpsc::Receiver<Message>, held: impl Send + 'static) -> Response {
    // With no first message a comment goes out, so that the client sees the stream open.
    let events = stream::unfold((Some(first), messages, held), async |(first, mut messages, held)| {
        let message = match first {
            Some(first) => first,
            None => timeout(KEEP_ALIVE, messages.recv()).await.map_or(Some(None), |message| message.map(Some))?,
        };
        if matches!(message, Some(Message::Response { .. })) {
            messages.close();
        }
        let event =
            message.map_or_else(|| ":\n\n".to_owned(), |message| format!("event: message\ndata: {message}\n\n"));
        Some((Ok(Frame::data(Bytes::from(event))), (None, messages, held)))
    });
    let mut response = Response::new(StreamBody::new(events).boxed_unsync());
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}
