//! Serves one host over a pair of byte streams.

use std::{sync::Arc, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::mpsc,
};
use tokio_util::task::AbortOnDropHandle;

use super::{Proxy, Seat, Session};
use crate::{
    guard::arguments,
    upstream::Question,
    wire::{
        Json, Message, OUTBOX_MESSAGES, Outbox, RpcError, code,
        lines::{self, Line, LineReader},
    },
    work,
};

/// After EOF, requests already read get this long, so that piping a few lines in works.
const DRAIN: Duration = Duration::from_millis(950);

/// Returns when the host has closed either stream.
pub async fn serve(
    proxy: &Arc<Proxy>,
    input: impl AsyncRead + Unpin + Send + 'static,
    output: impl AsyncWrite + Unpin + Send + 'static,
) {
    let ((outbox, queue), (asking, questions)) = (mpsc::channel(OUTBOX_MESSAGES), mpsc::channel(OUTBOX_MESSAGES));
    let session = Session::start(proxy, Seat::Owner(Some(asking))).await;
    tokio::spawn(speak_unasked(session.clone(), outbox.clone(), questions));
    // As tasks, these are woken without a turn of the runtime's outer loop. They must end with this
    // future: the streams then block again, and one more read or write would stop the only thread.
    let mut writing = AbortOnDropHandle::new(tokio::spawn(lines::write_all(queue, output)));
    let mut reading = AbortOnDropHandle::new(tokio::spawn(read(session.clone(), input, outbox)));
    tokio::select! {
        _ = &mut reading => {
            session.closing.cancel();
            // The writer ends when the last request has let go of its outbox.
            let _ = tokio::time::timeout(DRAIN, writing).await;
        }
        _ = &mut writing => reading.abort(),
    }
    session.close();
}

/// Sends a host of the handshake era the servers' questions and notifications, once it is ready for them.
async fn speak_unasked(session: Arc<Session>, outbox: Outbox, mut questions: mpsc::Receiver<Question>) {
    let speaking = async {
        session.opened.cancelled().await;
        let relaying = async {
            while let Some(question) = questions.recv().await {
                session.relay(outbox.clone(), question);
            }
        };
        tokio::join!(relaying, session.clone().keep_informed(outbox.clone()));
    };
    session.closing.run_until_cancelled(speaking).await;
}

async fn read(session: Arc<Session>, input: impl AsyncRead + Unpin, outbox: Outbox) {
    let mut reader = LineReader::new(input, session.proxy.setup().config.limits.largest_request());
    while let Some(line) = reader.next().await {
        let message = match line {
            Line::Whole(bytes) if bytes.trim_ascii().is_empty() => continue,
            Line::Whole(bytes) => {
                work::sized(bytes.len(), move || Message::from_bytes(bytes)).await.map_err(Message::from)
            }
            Line::TooLong(ends) => Err(oversized(&session, &ends)),
        };
        match message {
            Ok(message) => session.accept(message, outbox.clone()).await,
            Err(complaint) => _ = outbox.send(complaint).await,
        }
    }
}

/// The reply to a line that was too long to keep.
fn oversized(session: &Session, ends: &[u8]) -> Message {
    let refusal = arguments::too_large(session.proxy.setup().config.limits.max_input_bytes.bytes());
    let id = lines::remains(ends).filter(|remains| remains.is_request).map_or_else(Json::null, |remains| remains.id);
    let is_call = !id.is_null() && memchr::memmem::find(ends, b"\"tools/call\"").is_some();
    // The request's era was lost with its middle, and hosts of both take this form.
    let as_result = || {
        crate::wire::revision::for_host(
            crate::wire::revision::Era::Stateless,
            "tools/call",
            Ok(refusal.to_result().to_json()),
        )
    };
    Message::Response {
        id,
        reply: if is_call { as_result() } else { Err(RpcError::new(code::INVALID_REQUEST, &refusal.message)) },
    }
}
