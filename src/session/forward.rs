//! Sends a host's request to a server, and relays what passes between them until it ends.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::caller::Caller;
use crate::{
    guard::{Code, Refusal},
    upstream::{Event, Failure, Link, Upstream},
    wire::{
        Json, Object, Reply,
        revision::{self, Era},
    },
};

/// A server that asks for input more often than this in one request is going round in circles.
const MOST_ROUNDS: usize = 100;
/// Before repeating a request whose server asked for nothing but that.
const POLL_PAUSE: Duration = Duration::from_millis(250);

pub async fn request(
    caller: &mut Caller,
    upstream: &Upstream,
    link: &Arc<Link>,
    method: &'static str,
    params: Object,
) -> Result<Reply, Failure> {
    let began = Instant::now();
    let outcome = rounds(caller, upstream, link, method, params).await;
    caller.record.waited += began.elapsed();
    outcome
}

async fn rounds(
    caller: &mut Caller,
    upstream: &Upstream,
    link: &Arc<Link>,
    method: &'static str,
    mut params: Object,
) -> Result<Reply, Failure> {
    for round in 0..MOST_ROUNDS {
        let call =
            link.begin(method, params.clone(), Some(&caller.origin()), upstream.server.entry.call_timeout.0).await;
        let mut call = call.map_err(|failure| if round > 0 { Failure::Crashed } else { failure })?;
        let reply = loop {
            match call.next().await? {
                Event::Reply(reply) => break reply,
                Event::Note { method, params } => Box::pin(caller.notify(&method, params)).await,
                Event::Question(question) => Box::pin(caller.relay(question)).await,
            }
        };
        if let Err(error) = &reply
            && caller.client.era() == Era::Stateless
            && let Some(questions) = revision::questions_in(error)
        {
            // The server did nothing, and wants the request again once the person has been to its pages.
            match Box::pin(caller.ask(questions)).await {
                Ok(answers) if !answers.is_empty() && answers.iter().all(|(_, answer)| is_accepted(answer)) => continue,
                _ => return Ok(reply),
            }
        }
        let mut asking = match &reply {
            Ok(result) if !caller.takes_input_required() && revision::is_input_required(result) => Object::open(result),
            _ => return Ok(reply),
        };
        params.retain(|key| key != "inputResponses" && key != "requestState");
        let requests = asking.child("inputRequests");
        if requests.is_empty() {
            tokio::time::sleep(POLL_PAUSE).await;
        } else {
            match Box::pin(caller.ask(requests)).await {
                Ok(answers) => params.set("inputResponses", answers.to_json()),
                Err(error) => return Ok(Err(error)),
            }
        }
        asking.take("requestState").into_iter().for_each(|state| params.set("requestState", state));
    }
    Err(Failure::Unreadable(format!("it asked for input {MOST_ROUNDS} times without finishing")))
}

/// Whether the person said yes to an elicitation.
pub fn is_accepted(answer: &Json) -> bool {
    answer.get("action").is_some_and(|action| action.literal() == Some("accept"))
}

/// Calls a tool that runs only as a task. Hosts are not offered tasks, so this waits for the task's result.
pub async fn as_task(
    caller: &mut Caller,
    upstream: &Upstream,
    link: &Arc<Link>,
    params: Object,
) -> Result<Reply, Failure> {
    let reply = request(caller, upstream, link, "tools/call", params.with_json("task", Json::empty_object())).await?;
    let Some(id) = reply.as_ref().ok().and_then(|result| result.get("task")?.get("taskId")) else { return Ok(reply) };
    let task = Object::default().with_json("taskId", id);
    let cancel = scopeguard::guard(task.clone(), |task| link.tell("tasks/cancel", task));
    let outcome = request(caller, upstream, link, "tasks/result", task).await;
    let reply =
        outcome.map_err(|failure| if matches!(failure, Failure::NotSent) { Failure::Crashed } else { failure })?;
    scopeguard::ScopeGuard::into_inner(cancel);
    Ok(reply)
}

pub fn refusal(server: &str, failure: Failure) -> Refusal {
    let message = format!("The server {server} failed: {failure}.");
    let maybe = "The call may have taken effect and was not sent again. Check before you repeat it";
    let sent = |code, hint: String| Refusal::new(code, &message, hint).after_sending();
    match failure {
        Failure::NotSent | Failure::NotReading => {
            Refusal::new(Code::UpstreamUnavailable, &message, "The call was not sent. Try again later.")
        }
        Failure::Crashed => sent(Code::UpstreamCrashed, format!("{maybe}; the server is being restarted.")),
        Failure::Silent(_) => sent(Code::UpstreamTimeout, format!("{maybe}. The server's call_timeout sets the wait.")),
        Failure::Broken(_) => sent(Code::UpstreamCrashed, format!("{maybe}.")),
        Failure::LoginRequired => login_required(server),
        Failure::Rejected { retry_after: None, .. } => {
            Refusal::new(Code::UpstreamUnavailable, &message, "Try again later, or tell the user.")
        }
        Failure::Rejected { retry_after: Some(wait), .. } => {
            Refusal::new(Code::RateLimited, &message, "Wait retry_after_s seconds, then call again.")
                .with("retry_after_s", &wait.as_secs_f64())
        }
        Failure::Unreadable(_) => sent(Code::UnsupportedFormat, format!("{maybe}.")),
        Failure::TooLarge(limit) => {
            sent(Code::OutputTooLarge, "Ask for less, or raise limits.max_output_bytes.".into()).with("limit", &limit)
        }
    }
}

pub fn login_required(server: &str) -> Refusal {
    let command = crate::oauth::login_command(server);
    Refusal::new(
        Code::LoginRequired,
        format!("The server {server} wants a login (HTTP 401 or 403)."),
        format!("Ask the user to run `{command}`, then call again."),
    )
    .with("command", &command)
}
