//! One request under way to a server: what comes back for it, its timeout, and its cancellation.

use std::{sync::Arc, time::Duration};

use bytestring::ByteString;
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use super::Link;
use crate::wire::{LogLevel, Message, Object, Reply, revision::Client};

/// After a broken line that bears the call's id, how long a sound reply may still come. Some
/// servers log their replies to stdout before they send them.
const GARBLED_GRACE: Duration = Duration::from_millis(300);
const REMEMBERED_ABANDONED: usize = 1024;

/// Whose request it is.
pub struct Origin {
    /// Requests of one party may see each other's messages.
    pub party: u64,
    pub client: Arc<Client>,
    /// From which level it wants log lines.
    pub log_level: Option<LogLevel>,
}

/// A server's request to the client. Dropping it declines.
pub struct Question {
    pub method: ByteString,
    pub params: Object,
    pub answer: oneshot::Sender<Reply>,
}

pub enum Event {
    Reply(Reply),
    /// Progress or a log line.
    Note {
        method: ByteString,
        params: Object,
    },
    Question(Question),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// The link had closed, so the request can go to the server's next run.
    #[error("it had gone before the request was sent")]
    NotSent,
    #[error("it has stopped reading requests")]
    NotReading,
    #[error("it died before it answered")]
    Crashed,
    #[error("it was silent for {}", humantime::format_duration(*.0))]
    Silent(Duration),
    #[error("its reply cannot be read: {0}")]
    Unreadable(String),
    #[error("its reply is over the limit of {0} bytes")]
    TooLarge(usize),
    /// A remote server turned the request away without acting on it.
    #[error("{cause}")]
    Rejected { cause: String, retry_after: Option<Duration> },
    /// A remote server may have acted on the request, and its reply was lost.
    #[error("{0}")]
    Broken(String),
    #[error("it wants a login")]
    LoginRequired,
}

/// Kept small, since every call has a block of these.
pub(super) enum Signal {
    Reply(Reply),
    Note(Box<(ByteString, Object)>),
    Question(Box<Question>),
    Garbled(Box<str>),
    Failed(Box<Failure>),
}

/// Dropping it before its reply cancels the request.
pub struct Call {
    link: Arc<Link>,
    id: u64,
    signals: mpsc::Receiver<Signal>,
    silence: Duration,
    /// When the server last showed progress on it. A log line is none.
    heard: Instant,
    /// What was wrong with a line that bore its id, and until when a sound reply may follow.
    garbled: Option<(Box<str>, Instant)>,
    cancellable: bool,
}

impl Call {
    pub(super) fn new(link: Arc<Link>, id: u64, signals: mpsc::Receiver<Signal>, silence: Duration) -> Self {
        Self { link, id, signals, silence, heard: Instant::now(), garbled: None, cancellable: true }
    }

    /// For the opening exchange, which must not be cancelled.
    pub(super) fn uncancellable(mut self) -> Self {
        self.cancellable = false;
        self
    }

    /// The next thing that the server sends for this request, in order.
    pub async fn next(&mut self) -> Result<Event, Failure> {
        let mut deadline = self.heard + self.silence;
        loop {
            let until = self.garbled.as_ref().map_or(deadline, |&(_, grace)| grace.min(deadline));
            match tokio::time::timeout_at(until, self.signals.recv()).await {
                Ok(Some(Signal::Reply(reply))) => return Ok(Event::Reply(reply)),
                Ok(Some(Signal::Note(note))) => {
                    if note.0 == "notifications/progress" {
                        self.heard = Instant::now();
                    }
                    return Ok(Event::Note { method: note.0, params: note.1 });
                }
                Ok(Some(Signal::Question(question))) => return Ok(Event::Question(*question)),
                Ok(Some(Signal::Failed(failure))) => return Err(*failure),
                Ok(Some(Signal::Garbled(cause))) => {
                    _ = self.garbled.get_or_insert((cause, Instant::now() + GARBLED_GRACE))
                }
                Ok(None) => return Err(Failure::Crashed),
                Err(_) => match (self.garbled.take(), self.extended_deadline()) {
                    (Some((cause, _)), _) => return Err(Failure::Unreadable(cause.into())),
                    (None, Some(later)) => deadline = later,
                    (None, None) => return Err(Failure::Silent(self.silence)),
                },
            }
        }
    }

    /// The reply, ignoring all else.
    pub async fn reply(mut self) -> Result<Reply, Failure> {
        loop {
            if let Event::Reply(reply) = self.next().await? {
                return Ok(reply);
            }
        }
    }

    /// A server that waits for the person's answer is not silent.
    fn extended_deadline(&self) -> Option<Instant> {
        let (ledger, now) = (self.link.ledger.lock(), Instant::now());
        let since = if ledger.asking.is_empty() { ledger.answered } else { now };
        Some(since + self.silence).filter(|&deadline| deadline > now)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let mut ledger = self.link.ledger.lock();
        let Some(waiter) = ledger.waiting.remove(&self.id) else { return };
        if let Some(party) = waiter.party {
            ledger.last_call = Instant::now();
            if ledger.abandoned.len() == REMEMBERED_ABANDONED {
                ledger.abandoned.remove(0);
            }
            ledger.abandoned.push((self.id, party, Instant::now()));
        }
        if self.cancellable {
            self.link
                .post(Message::notification("notifications/cancelled", Object::default().with("requestId", &self.id)));
        }
    }
}
