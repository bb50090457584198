//! The actor for one host. It takes the host's messages in order and gives each request a task of
//! its own, so that a slow one delays nobody and a panic costs only that one.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Instant, SystemTime},
};

use bytestring::ByteString;
use futures_util::{
    FutureExt,
    future::{AbortHandle, Abortable},
};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::OwnedSemaphorePermit;

use super::{
    Session,
    caller::{Caller, Route},
    dispatch,
};
use crate::{
    fault,
    telemetry::Event,
    wire::{Json, Message, Object, Outbox, RpcError, code, revision::Client},
};

pub struct Incoming {
    pub key: Option<Json>,
    pub message: Message,
    pub outbox: Outbox,
    pub place: OwnedSemaphorePermit,
}

#[derive(Clone, Copy)]
pub struct SessionActor;

impl Actor for SessionActor {
    type Msg = Incoming;
    type State = Arc<Session>;
    type Arguments = Arc<Session>;

    async fn pre_start(
        &self,
        _: ActorRef<Incoming>,
        session: Arc<Session>,
    ) -> Result<Arc<Session>, ActorProcessingErr> {
        Ok(session)
    }

    async fn handle(
        &self,
        _: ActorRef<Incoming>,
        incoming: Incoming,
        session: &mut Arc<Session>,
    ) -> Result<(), ActorProcessingErr> {
        match incoming.message {
            Message::Request { id, method, params } => {
                let (reply_to, outbox) = (id.clone(), incoming.outbox.clone());
                // A restart would lose the requests behind this one in the mailbox.
                let begun = catch_unwind(AssertUnwindSafe(|| {
                    begin(
                        Route::new(session, id, incoming.key, incoming.outbox, &params),
                        method,
                        params,
                        incoming.place,
                    )
                }));
                if begun.is_err() {
                    let _ = outbox.try_send(Message::Response { id: reply_to, reply: Err(internal_error()) });
                }
            }
            Message::Notification { method, params } => dispatch::notification(session, &method, params),
            Message::Response { id, reply } => {
                if let Some(asker) = session.asked.lock().remove(&id) {
                    let _ = asker.send(reply);
                }
            }
        }
        Ok(())
    }
}

fn internal_error() -> RpcError {
    RpcError::new(
        code::INTERNAL_ERROR,
        "slimguard failed on this request; its log has the cause. A call may have taken effect.",
    )
}

fn begin(route: Route, method: ByteString, params: Object, place: OwnedSemaphorePermit) {
    let (began, session) = (Instant::now(), route.session.clone());
    match &*method {
        // Done here and not in its task, so that a request right behind it already sees it.
        "initialize" if !matches!(session.seat, super::Seat::Crowd) => {
            session.client.store(Arc::new(Client::from_handshake(&params)))
        }
        "tools/call" => fault::point("session"),
        _ => {}
    }
    let Some(route) = session.proxy.parked.resume(route, &method, &params) else { return };
    let (cancel, cancellable) = AbortHandle::new_pair();
    let mut caller = Caller::new(route, cancel, method, params.clone());
    caller.record.request_bytes = params.iter().map(|(key, value)| key.len() + value.text().len()).sum();
    let proxy = session.proxy.clone();
    session.proxy.requests.spawn(async move {
        let answering = AssertUnwindSafe(dispatch::request(&mut caller, params)).catch_unwind();
        let outcome = proxy.stopping.run_until_cancelled(Abortable::new(answering, cancellable)).await;
        caller.record.duration = began.elapsed();
        match outcome {
            Some(Ok(reply)) => {
                // A host that has stopped reading must not keep the record from being noted.
                let replying = caller.reply(reply.unwrap_or_else(|_| Err(internal_error())));
                proxy.stopping.run_until_cancelled(replying).await;
            }
            _ => caller.record.outcome = "cancelled",
        }
        caller.record.ended = Some(SystemTime::now());
        proxy.telemetry.note(Event::Request(Box::new(std::mem::take(&mut caller.record))));
        drop(place);
    });
}
