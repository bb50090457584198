//! The actor for one server. It decides when the server runs; each run is a task of its own, so the
//! actor never waits for the server.

use std::{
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
use crate::{log, telemetry::Event};

/// Calls to a server that is down cause a new try at most this often.
const RETRY_GAP: Duration = Duration::from_secs(10);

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
}

impl Actor for UpstreamActor {
    type Msg = Command;
    type State = State;
    type Arguments = Arc<Upstream>;

    async fn pre_start(&self, _: ActorRef<Command>, upstream: Arc<Upstream>) -> Result<State, ActorProcessingErr> {
        upstream.set_status(Status::Stopped);
        Ok(State { upstream, policy: Policy::default(), run: None, ended: Instant::now(), recovering: false })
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
                if waiting && state.ended.elapsed() >= RETRY_GAP {
                    state.run_after(Duration::ZERO, myself);
                    let _ = trying.send(());
                }
            }
            Command::Ended(ending) => state.after(ending, myself),
        }
        Ok(())
    }
}

impl State {
    fn run_after(&mut self, delay: Duration, myself: ActorRef<Command>) {
        let (upstream, recovering) = (self.upstream.clone(), self.recovering);
        let run = tokio::spawn(async move {
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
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
        (self.run, self.ended) = (None, Instant::now());
        if self.upstream.proven.swap(false, Relaxed) {
            self.policy = Policy::default();
        }
        let was_down = matches!(self.upstream.status(), Status::Down(_));
        let (mut outage, crashed) = match ending {
            Ending::Idle => {
                self.recovering = false;
                return self.upstream.set_status(Status::Stopped);
            }
            Ending::Died(outage) => (outage, true),
            // A restart that hangs is not repeated while calls wait, since each would take as long.
            Ending::Hung(outage) => (outage, false),
            Ending::Failed(outage) => (outage, self.recovering && !was_down),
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
                    outage.cause = format!("it crashed {BUDGET} times in a minute; the last time, {}", outage.cause);
                }
                if !was_down {
                    log::warn(format_args!("{name} is down: {}", outage.cause));
                }
                self.upstream.set_status(Status::Down(Arc::new(outage)));
                self.run_after(delay, myself);
            }
        }
    }
}
