//! The actor for one server. It decides when the server runs; each run is a task of its own, so the
//! actor never waits for the server.

use std::{
    convert::Infallible,
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Outage, Status, Upstream,
    life::{self, Ending},
    restart::{BUDGET, Next, Policy},
};
use crate::{config::Target, log, oauth::Logins, telemetry::Event};

/// Calls to a server that is down cause a new try at most this often.
const RETRY_GAP: Duration = Duration::from_secs(10);
/// Trying a remote server costs little, and networks come back.
const REMOTE_RETRY_GAP: Duration = Duration::from_secs(1);
/// How often a server that waits for a login looks for one. A host may know none of its tools, and so never call.
const LOGIN_POLL: Duration = Duration::from_secs(2);
/// A restart that hangs, or takes this long to fail, is not repeated while calls wait, since each try would take as long.
const SLOW_FAILURE: Duration = Duration::from_secs(3);

pub enum Command {
    Start,
    /// A call found the server down. The sender fires if a new try begins.
    RetrySoon(oneshot::Sender<()>),
    Ended(Ending),
}

#[derive(Clone, Copy)]
pub struct UpstreamActor;

pub struct State {
    upstream: Arc<Upstream>,
    policy: Policy,
    /// The current run, perhaps still waiting to begin. Dropping it ends the server's processes.
    run: Option<(Instant, AbortOnDropHandle<()>)>,
    ended: Instant,
    /// Whether the current run follows a crash.
    recovering: bool,
    /// The login as it was when a run was last started without a wait.
    login: Option<String>,
}

impl Actor for UpstreamActor {
    type Msg = Command;
    type State = State;
    type Arguments = Arc<Upstream>;

    async fn pre_start(&self, _: ActorRef<Command>, upstream: Arc<Upstream>) -> Result<State, ActorProcessingErr> {
        upstream.set_status(Status::Stopped);
        Ok(State {
            upstream,
            policy: Policy::default(),
            run: None,
            ended: Instant::now(),
            recovering: false,
            login: None,
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<Command>,
        command: Command,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match command {
            Command::Start if state.run.is_none() => state.run_after(Duration::ZERO, myself),
            Command::Start => {}
            Command::RetrySoon(trying) => {
                let waiting = state.run.as_ref().is_none_or(|(begins, _)| *begins > Instant::now());
                let has_new_login = state.login != state.upstream.login();
                if waiting && (has_new_login || state.ended.elapsed() >= state.retry_gap()) {
                    if has_new_login {
                        // This try is likely to work, so calls wait for it.
                        state.upstream.set_status(Status::Starting);
                    }
                    state.run_after(Duration::ZERO, myself);
                    let _ = trying.send(());
                }
            }
            Command::Ended(ending) => state.after(ending, myself),
        }
        Ok(())
    }
}

impl Upstream {
    /// A name for its current login, if it has one.
    pub(super) fn login(&self) -> Option<String> {
        let Ok(Target::Remote(remote)) = &self.server.target else { return None };
        Logins::of(remote, &self.surroundings.state).current_id()
    }

    /// Asks for another try once the login is no longer `tried`.
    async fn watch_login(&self, tried: Option<String>) -> Infallible {
        while matches!(self.status(), Status::Down(outage) if outage.needs_login) {
            tokio::time::sleep(LOGIN_POLL).await;
            if self.login() != tried {
                self.actor.send(Command::RetrySoon(oneshot::channel().0));
            }
        }
        std::future::pending().await
    }
}

impl State {
    fn retry_gap(&self) -> Duration {
        let usual = if self.upstream.server.entry.url.is_some() { REMOTE_RETRY_GAP } else { RETRY_GAP };
        match self.upstream.status() {
            Status::Down(outage) => outage.retry_after.unwrap_or(usual),
            _ => usual,
        }
    }

    fn run_after(&mut self, delay: Duration, myself: ActorRef<Command>) {
        if delay.is_zero() {
            self.login = self.upstream.login();
        }
        let (upstream, recovering, login) = (self.upstream.clone(), self.recovering, self.login.clone());
        let run = tokio::spawn(async move {
            if !delay.is_zero() {
                let _ = tokio::time::timeout(delay, upstream.watch_login(login)).await;
            }
            if recovering {
                upstream.surroundings.telemetry.note(Event::Restart { server: upstream.name().to_owned() });
            }
            let ending = AssertUnwindSafe(life::run(&upstream)).catch_unwind().await;
            let _ = myself.cast(Command::Ended(
                ending.unwrap_or_else(|_| Ending::Failed(Outage::new("slimguard failed to talk to it"))),
            ));
        });
        self.run = Some((Instant::now() + delay, AbortOnDropHandle::new(run)));
    }

    fn after(&mut self, ending: Ending, myself: ActorRef<Command>) {
        let was_slow = self.run.take().is_some_and(|(began, _)| began.elapsed() > SLOW_FAILURE);
        self.ended = Instant::now();
        if self.upstream.proven.swap(false, Relaxed) {
            self.policy = Policy::default();
        }
        let was_down = matches!(self.upstream.status(), Status::Down(_));
        let (mut outage, crashed) = match ending {
            Ending::Idle => {
                self.recovering = false;
                return self.upstream.set_status(Status::Stopped);
            }
            // Trying again at once would get the same answer.
            Ending::Died(outage) | Ending::Failed(outage) if outage.needs_login || outage.retry_after.is_some() => {
                (outage, false)
            }
            Ending::Died(outage) => (outage, true),
            Ending::Hung(outage) => (outage, false),
            Ending::Failed(outage) => (outage, self.recovering && !was_down && !was_slow),
        };
        self.recovering |= crashed;
        let name = self.upstream.name();
        match if crashed { self.policy.crashed(self.ended) } else { self.policy.cannot_start() } {
            Next::Restart(delay) => {
                log::warn(format_args!("{name} is restarting: {}", outage.cause));
                self.upstream.set_status(Status::Starting);
                self.run_after(delay, myself);
            }
            Next::Retry(delay) => {
                if crashed {
                    let verb = if self.upstream.server.entry.url.is_some() { "failed" } else { "crashed" };
                    outage.cause = format!("it {verb} {BUDGET} times in a minute; the last time, {}", outage.cause);
                }
                if !was_down {
                    log::warn(format_args!("{name} is down: {}", outage.cause));
                }
                let delay = outage.retry_after.map_or(delay, |wait| wait.max(delay));
                self.upstream.set_status(Status::Down(Arc::new(outage)));
                self.run_after(delay, myself);
            }
        }
    }
}
