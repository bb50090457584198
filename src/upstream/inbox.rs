//! What a server sends, and who gets it.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use bytestring::ByteString;
use tokio::{sync::oneshot, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{Announcement, Failure, Link, Question, call::Signal, link::Ledger};
use crate::{
    log,
    wire::{Json, Message, Object, RpcError, code, lines, revision::SUBSCRIPTION_KEY},
    work,
};

const OPEN_QUESTIONS: usize = 64;
/// How long a server may go on talking about a call that was given up.
const ABANDONED_FOR: Duration = Duration::from_secs(60);
const LONGEST_NOISE: usize = 500;

/// One of our ids. Some servers give numbers back as strings.
fn our_id(id: &Json) -> Option<u64> {
    id.literal().unwrap_or(id.text()).parse().ok()
}

impl Link {
    /// Takes one frame from the server. `stream` is the request in whose reply it came, where the transport can tell.
    pub(super) async fn receive(self: &Arc<Self>, frame: Bytes, stream: Option<u64>) {
        let bytes = frame.clone();
        match work::sized(frame.len(), move || Json::parse(lines::lossy(bytes))).await {
            Ok(batch) if batch.text().starts_with('[') => batch.items().for_each(|item| self.route(&item, stream)),
            Ok(json) => self.route(&json, stream),
            Err(error) => self.unreadable(&frame, &error),
        }
    }

    /// Takes the two ends of a frame that was over the limit.
    pub(super) fn receive_oversized(&self, ends: &[u8], stream: Option<u64>) {
        let id = stream.or_else(|| our_id(&lines::remains(ends).filter(|remains| remains.is_reply)?.id));
        match id {
            Some(id) => self.fail(id, Failure::TooLarge(self.max_reply_bytes)),
            None => log::warn(format_args!(
                "{} sent a message over limits.max_output_bytes, which was dropped",
                self.server
            )),
        }
    }

    pub(super) fn fail(&self, id: u64, failure: Failure) {
        self.finish(id, Signal::Failed(Box::new(failure)));
    }

    fn finish(&self, id: u64, last: Signal) {
        let mut ledger = self.ledger.lock();
        let Some(waiter) = ledger.waiting.remove(&id) else {
            return ledger.abandoned.retain(|&(other, ..)| other != id);
        };
        if waiter.party.is_some() {
            ledger.last_call = Instant::now();
        }
        let _ = waiter.signals.try_send(last);
    }

    /// A line that is no message: a broken reply if it bears a call's id, else a banner or a log line.
    fn unreadable(&self, frame: &[u8], cause: &dyn std::fmt::Display) {
        let id = lines::remains(frame).filter(|remains| remains.is_reply).and_then(|remains| our_id(&remains.id));
        let is_awaited = id.is_some_and(|id| self.ledger.lock().signal(id, Signal::Garbled(cause.to_string().into())));
        if !is_awaited && !frame.trim_ascii().is_empty() && frame.len() <= LONGEST_NOISE {
            log::line(log::printable(&format!(
                "[{} on stdout] {}",
                self.server,
                String::from_utf8_lossy(frame.trim_ascii())
            )));
        }
    }

    fn route(self: &Arc<Self>, json: &Json, stream: Option<u64>) {
        match Message::from_json(json) {
            Ok(Message::Response { id, reply }) => {
                let is_unread = |error: &&RpcError| {
                    id.is_null() && matches!(error.code(), Some(code::PARSE_ERROR | code::INVALID_REQUEST))
                };
                match (our_id(&id).or(stream), reply.as_ref().err().filter(is_unread)) {
                    (Some(id), _) => self.finish(id, Signal::Reply(reply)),
                    // The server could not read something. That may have been a notification, so a sound reply can still win.
                    (None, Some(error)) => {
                        let ledger = self.ledger.lock();
                        ledger
                            .sole_request()
                            .into_iter()
                            .for_each(|id| _ = ledger.signal(id, Signal::Garbled(error.to_string().into())));
                    }
                    (None, None) => {}
                }
            }
            Ok(Message::Notification { method, params }) => self.notification(method, params, stream),
            Ok(Message::Request { id, method, .. }) if method == "ping" => {
                self.post(Message::Response { id, reply: Ok(Json::empty_object()) })
            }
            Ok(Message::Request { id, method, params }) => self.question(id, method, params, stream),
            Err(malformed) if json.get("jsonrpc").is_some() => {
                self.unreadable(json.text().as_bytes(), &malformed.error.message())
            }
            Err(_) => {}
        }
    }

    fn notification(&self, method: ByteString, params: Object, stream: Option<u64>) {
        let mut ledger = self.ledger.lock();
        let call = match &*method {
            "notifications/progress" => params.get("progressToken").and_then(our_id),
            "notifications/resources/updated" => None,
            "notifications/cancelled" => return params.get("requestId").map_or((), |id| ledger.question_ended(id)),
            "notifications/subscriptions/acknowledged" => params.child("_meta").get(SUBSCRIPTION_KEY).and_then(our_id),
            "notifications/tools/list_changed" => return self.tools_changed.notify_one(),
            _ if method.ends_with("/list_changed") => return self.offers_changed.notify_one(),
            _ => ledger.owner(stream),
        };
        match call {
            Some(id) => _ = ledger.signal(id, Signal::Note(Box::new((method, params)))),
            None if method == "notifications/progress" || method.ends_with("/acknowledged") => {}
            None => {
                _ = self.surroundings.announcements.send(Announcement { server: self.server.clone(), method, params })
            }
        }
    }

    fn question(self: &Arc<Self>, id: Json, method: ByteString, params: Object, stream: Option<u64>) {
        let (answer, answered) = oneshot::channel();
        let question = Question { method, params, answer };
        let (mut ledger, audience) = (self.ledger.lock(), self.surroundings.audience());
        let owner = ledger.owner(stream).filter(|_| !(audience.shared && question.method == "roots/list"));
        match (&audience.questions, owner) {
            _ if ledger.asking.len() >= OPEN_QUESTIONS => {
                return self.post(Message::Response {
                    id,
                    reply: Err(RpcError::new(code::INTERNAL_ERROR, "Too many questions are open.")),
                });
            }
            (Some(host), _) => _ = host.try_send(question),
            (None, Some(call)) => _ = ledger.signal(call, Signal::Question(Box::new(question))),
            (None, None) if !audience.shared && audience.client.lacks(&question.method, &question.params).is_none() => {
                ledger.unclaimed.push(question);
            }
            (None, None) => drop(question),
        }
        let (link, key) = (self.clone(), id.clone());
        let answering = tokio::spawn(async move {
            let declined = |_| Err(RpcError::new(code::METHOD_NOT_FOUND, "No client can take this request."));
            let message = Message::Response { id: id.clone(), reply: answered.await.unwrap_or_else(declined) };
            let _ = link.outbox.send(message).await;
            link.ledger.lock().question_ended(&id);
        });
        ledger.asking.insert(key, AbortOnDropHandle::new(answering));
    }
}

impl Ledger {
    /// Passes a signal to a waiting call, keeping the last place in its queue for the reply.
    fn signal(&self, id: u64, signal: Signal) -> bool {
        self.waiting
            .get(&id)
            .is_some_and(|waiter| waiter.signals.capacity() > 1 && waiter.signals.try_send(signal).is_ok())
    }

    fn question_ended(&mut self, id: &Json) {
        self.asking.remove(id);
        self.answered = Instant::now();
    }

    fn sole_request(&self) -> Option<u64> {
        self.waiting.keys().next().copied().filter(|_| self.waiting.len() == 1)
    }

    /// The call that a message without an id belongs to. Over stdio nothing says, so it is the
    /// newest call, and only if no other party has one that the server may be working on.
    fn owner(&self, stream: Option<u64>) -> Option<u64> {
        if let Some(id) = stream {
            return self.waiting.get(&id)?.party.map(|_| id);
        }
        let calls = || self.waiting.iter().filter_map(|(&id, waiter)| Some((id, waiter.party?)));
        let (newest, party) = calls().max()?;
        let lingering =
            self.abandoned.iter().filter(|(.., since)| since.elapsed() < ABANDONED_FOR).map(|&(_, party, _)| party);
        calls().map(|(_, party)| party).chain(lingering).all(|other| other == party).then_some(newest)
    }
}
