//! The host's side of one request: where its reply, progress and questions go.
//!
//! A host of the handshake era takes questions as requests. A stateless one takes them as an
//! `input_required` reply and then repeats its request with the answers; meanwhile the call is
//! parked here. Either way the rest of the session just awaits [`Caller::ask`].

use std::{sync::Arc, time::Duration};

use bytestring::ByteString;
use foldhash::HashMap;
use futures_util::future::{AbortHandle, join_all};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Seat, Session, hears, next_number};
use crate::{
    digest,
    guard::{Refusal, reply_size},
    telemetry::Record,
    upstream::{Origin, Question},
    wire::{
        Json, LogLevel, Message, Object, Outbox, Reply, RpcError, code,
        revision::{self, Client, Era},
    },
};

/// How long a parked call waits for its host to come back with the answers.
const PARKED_FOR: Duration = Duration::from_secs(30 * 60);
/// Tells our `requestState` from a server's.
const STATE_PREFIX: &str = "slimguard:";

/// One request's way back to its host.
pub struct Route {
    pub session: Arc<Session>,
    id: Json,
    /// What it is cancelled by.
    key: Json,
    outbox: Outbox,
    meta: Object,
}

impl Route {
    pub fn new(session: &Arc<Session>, id: Json, key: Option<Json>, outbox: Outbox, params: &Object) -> Self {
        Self {
            session: session.clone(),
            key: key.unwrap_or_else(|| id.clone()),
            id,
            outbox,
            meta: params.child("_meta"),
        }
    }

    fn register(self, cancel: &AbortHandle) -> Self {
        self.session.running.lock().insert(self.key.clone(), cancel.clone());
        self
    }

    async fn reply(self, reply: Reply) {
        let _ = self.outbox.send(Message::Response { id: self.id.clone(), reply }).await;
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        self.session.running.lock().remove(&self.key);
    }
}

pub struct Caller {
    pub session: Arc<Session>,
    pub client: Arc<Client>,
    /// Filled in as the request goes along.
    pub record: Record,
    /// Whether the request names a protocol version but is not a sound stateless request.
    pub is_malformed: bool,
    /// `None` while the call is parked.
    route: Option<Route>,
    cancel: AbortHandle,
    params: Object,
    has_parked: bool,
}

impl Caller {
    pub fn new(route: Route, cancel: AbortHandle, method: ByteString, params: Object) -> Self {
        let (session, is_stateless) = (route.session.clone(), route.meta.get(revision::VERSION_KEY).is_some());
        let own = is_stateless.then(|| Client::from_meta(&route.meta)).flatten();
        let is_malformed = is_stateless && own.is_none();
        let client = own.map_or_else(|| session.client.load_full(), Arc::new);
        let record = Record { session: session.id.clone(), client: client.name.clone(), method, ..Record::default() };
        Self {
            route: Some(route.register(&cancel)),
            session,
            client,
            record,
            is_malformed,
            cancel,
            params,
            has_parked: false,
        }
    }

    pub fn origin(&self) -> Origin {
        let party = if matches!(self.session.seat, Seat::Crowd) { next_number() } else { self.session.party };
        Origin { party, client: self.client.clone(), log_level: self.log_level() }
    }

    /// The id of the request that is now open.
    pub fn id(&self) -> Json {
        self.route.as_ref().map_or_else(Json::null, |route| route.id.clone())
    }

    fn log_level(&self) -> Option<LogLevel> {
        match self.client.era() {
            Era::Handshake => *self.session.log_level.lock(),
            Era::Stateless => self.route.as_ref()?.meta.get(revision::LOG_LEVEL_KEY)?.decode(),
        }
    }

    /// A refusal as the error of a request that has no tool result to hold it.
    pub fn refuse(&mut self, refusal: &Refusal) -> RpcError {
        self.record.outcome = refusal.code.as_str();
        refusal.to_error()
    }

    pub async fn reply(&mut self, reply: Reply) {
        let mut reply = revision::for_host(self.client.era(), &self.record.method, reply);
        if !reply_size::fits(reply.as_ref().unwrap_or_else(|error| &error.0)) {
            reply = Err(self.refuse(&reply_size::too_large(None)));
        }
        match &reply {
            // Another server may have answered after one was refused.
            Ok(_) if self.record.method != "tools/call" => self.record.outcome = "ok",
            Err(_) if self.record.outcome.is_empty() => self.record.outcome = "protocol_error",
            _ => {}
        }
        self.record.delivered_bytes = reply.as_ref().unwrap_or_else(|error| &error.0).text().len();
        if let Some(route) = self.route.take() {
            route.reply(reply).await;
        }
    }

    /// Sends a notification that belongs to this request.
    pub async fn notify(&self, method: &str, mut params: Object) {
        let Some(route) = &self.route else { return };
        let level = self.log_level();
        let is_unasked =
            method == "notifications/elicitation/complete" || (method == "notifications/message" && level.is_none());
        if !hears(method, &params, level) || (is_unasked && self.client.era() == Era::Stateless) {
            return;
        }
        if method == "notifications/progress" {
            let Some(token) = route.meta.get("progressToken") else { return };
            params.set("progressToken", token.clone());
        }
        let _ = route.outbox.send(Message::notification(method, params)).await;
    }

    /// Whether a server's `input_required` can go to the host as it is. Once we have asked
    /// something ourselves it cannot, since the host's repeat would be asked again.
    pub fn takes_input_required(&self) -> bool {
        self.client.era() == Era::Stateless && !self.has_parked
    }

    /// Puts `requests` (by key, each a method and params) to the host, and gives its results by the same keys.
    pub async fn ask(&mut self, requests: Object) -> Result<Object, RpcError> {
        let parts = |request: &Json| {
            let request = Object::open(request);
            (request.string("method").unwrap_or_default(), request.child("params"))
        };
        if let Some(needed) = requests
            .iter()
            .map(|(_, request)| parts(request))
            .find_map(|(method, params)| self.client.lacks(&method, &params))
        {
            return Err(revision::missing_capability(self.client.era(), needed));
        }
        let gone = || RpcError::new(code::INTERNAL_ERROR, "The host did not answer.");
        if self.client.era() == Era::Stateless {
            return self.park(requests).await.ok_or_else(gone);
        }
        let (session, outbox) = (&self.session, &self.route.as_ref().ok_or_else(gone)?.outbox);
        let answers = join_all(requests.iter().map(|(key, request)| async move {
            let (method, params) = parts(request);
            let answer = session.ask(outbox, method, revision::question_for_handshake(params)).await;
            Ok((key.into(), answer.ok_or_else(gone)??))
        }));
        answers.await.into_iter().collect()
    }

    /// Passes on a question that a server sent as a request.
    pub async fn relay(&mut self, question: Question) {
        match &self.route {
            // The question may outlive this call, so it gets a task of its own.
            Some(route) if self.client.era() == Era::Handshake => self.session.relay(route.outbox.clone(), question),
            _ => {
                let request =
                    Object::default().with("method", &*question.method).with_json("params", question.params.to_json());
                let answers = self.ask(Object::default().with_json("question", request.to_json())).await;
                let unanswered = || RpcError::new(code::INTERNAL_ERROR, "The host gave no answer.");
                let _ = question
                    .answer
                    .send(answers.and_then(|mut answers| answers.take("question").ok_or_else(unanswered)));
            }
        }
    }

    async fn park(&mut self, requests: Object) -> Option<Object> {
        let (proxy, state) = (self.session.proxy.clone(), format!("{STATE_PREFIX}{}", digest::unguessable::<16>()));
        let (resume, resumed) = oneshot::channel();
        let parked = Parked { method: self.record.method.clone(), params: self.params.clone(), resume };
        proxy.parked.0.lock().insert(state.clone(), parked);
        let _unpark = scopeguard::guard((), |()| drop(proxy.parked.0.lock().remove(&state)));
        self.has_parked = true;
        let asking =
            Object::default().with("resultType", "input_required").with_json("inputRequests", requests.to_json());
        self.route.take()?.reply(Ok(asking.with("requestState", &state).to_json())).await;
        let (route, answers) = tokio::time::timeout(PARKED_FOR, resumed).await.ok()?.ok()?;
        self.route = Some(route.register(&self.cancel));
        Some(answers)
    }
}

impl Session {
    /// Puts a server's question to a host of the handshake era, until either side gives it up.
    pub(super) fn relay(self: &Arc<Self>, outbox: Outbox, question: Question) {
        let (session, Question { method, params, mut answer }) = (self.clone(), question);
        if session.client.load().lacks(&method, &params).is_some() {
            return;
        }
        tokio::spawn(async move {
            tokio::select! {
                reply = session.ask(&outbox, method, params) => drop(reply.map(|reply| answer.send(reply))),
                () = answer.closed() => {}
                () = session.closing.cancelled() => {}
            }
        });
    }
}

struct Parked {
    method: ByteString,
    params: Object,
    resume: oneshot::Sender<(Route, Object)>,
}

/// The calls that wait for their host's answers, by `requestState`. A state is unguessable, works
/// once, and only for the request that it was given to.
#[derive(Default)]
pub struct ParkedCalls(Mutex<HashMap<String, Parked>>);

impl ParkedCalls {
    /// Hands a repeated request to its parked call. Any other request comes back, to be run.
    pub fn resume(&self, route: Route, method: &str, params: &Object) -> Option<Route> {
        let Some(state) = params.string("requestState").filter(|state| state.starts_with(STATE_PREFIX)) else {
            return Some(route);
        };
        let is_same = |parked: &Parked| {
            let same = |key| {
                let value =
                    |params: &Object| params.get(key).map(|value| value.decode::<Value>().ok_or_else(|| value.clone()));
                value(&parked.params) == value(params)
            };
            parked.method == method && ["name", "uri", "arguments"].into_iter().all(same)
        };
        let mut calls = self.0.lock();
        let unclaimed = match calls.get(&*state).is_some_and(is_same).then(|| calls.remove(&*state)).flatten() {
            Some(parked) => parked.resume.send((route, params.child("inputResponses"))).err()?.0,
            None => route,
        };
        let message =
            "This requestState has expired, was used, or belongs to another request. Send the request without it.";
        tokio::spawn(unclaimed.reply(Err(RpcError::new(code::INVALID_PARAMS, message))));
        None
    }
}
