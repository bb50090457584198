//! A one-for-one supervisor. ractor links actors but has no restart policy, so this is it: a child
//! that fails is started again from the same arguments, at the same address, and no other is touched.

use std::{collections::HashMap, sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
use futures_util::{FutureExt, future::BoxFuture};
use ractor::{Actor, ActorCell, ActorId, ActorProcessingErr, ActorRef, Message, SupervisionEvent};
use tokio::sync::oneshot;

use crate::log;

/// Keeps a child that fails at once, every time, from taking the whole thread.
const RESTART_PAUSE: Duration = Duration::from_millis(5);

/// Where a supervised actor is reached, across its restarts.
pub struct Address<M>(Arc<ArcSwapOption<ActorRef<M>>>);

impl<M> Default for Address<M> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<M> Clone for Address<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M: Message> Address<M> {
    /// Sends `message`, or drops it if the actor has stopped. A message that wants an answer
    /// holds something whose drop says that none will come.
    pub fn send(&self, message: M) {
        if let Some(actor) = &*self.0.load() {
            let _ = actor.cast(message);
        }
    }

    /// Stops the actor for good.
    pub fn stop(&self) {
        if let Some(actor) = self.0.swap(None) {
            actor.stop(None);
        }
    }
}

type Starter = Box<dyn Fn(ActorCell) -> BoxFuture<'static, Option<ActorId>> + Send + Sync>;

struct Adopt {
    start: Starter,
    started: oneshot::Sender<()>,
}

/// A running supervisor.
#[derive(Clone)]
pub struct Supervisor(ActorRef<Adopt>);

impl Supervisor {
    pub async fn root() -> Self {
        let (actor, _) = Actor::spawn(None, OneForOne, ()).await.expect("a supervisor's start cannot fail");
        Self(actor)
    }

    /// A supervisor under this one.
    pub async fn branch(&self) -> Self {
        let started = Actor::spawn_linked(None, OneForOne, (), self.0.get_cell()).await;
        Self(started.expect("a supervisor's start cannot fail").0)
    }

    /// Starts `actor` at `address`, and again whenever it fails.
    pub async fn supervise<A>(&self, actor: A, arguments: A::Arguments, address: &Address<A::Msg>)
    where
        A: Actor + Copy,
        A::Arguments: Clone + Sync,
    {
        let address = address.clone();
        let start: Starter = Box::new(move |supervisor| {
            let (arguments, address) = (arguments.clone(), address.clone());
            async move {
                let (child, _) = Actor::spawn_linked(None, actor, arguments, supervisor).await.ok()?;
                let id = child.get_id();
                address.0.store(Some(Arc::new(child)));
                Some(id)
            }
            .boxed()
        });
        let (started, running) = oneshot::channel();
        let _ = self.0.cast(Adopt { start, started });
        let _ = running.await;
    }
}

struct OneForOne;

impl Actor for OneForOne {
    type Msg = Adopt;
    type State = HashMap<ActorId, Starter>;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Adopt>, (): ()) -> Result<Self::State, ActorProcessingErr> {
        Ok(HashMap::new())
    }

    async fn handle(
        &self,
        myself: ActorRef<Adopt>,
        Adopt { start, started }: Adopt,
        children: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        children.extend(start(myself.get_cell()).await.map(|id| (id, start)));
        drop(started);
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Adopt>,
        event: SupervisionEvent,
        children: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        match event {
            SupervisionEvent::ActorFailed(child, error) => {
                log::warn(format_args!("a part of slimguard failed and is starting again: {error}"));
                if let Some(start) = children.remove(&child.get_id()) {
                    children.extend(start(myself.get_cell()).await.map(|id| (id, start)));
                    tokio::time::sleep(RESTART_PAUSE).await;
                }
            }
            SupervisionEvent::ActorTerminated(child, ..) => drop(children.remove(&child.get_id())),
            _ => {}
        }
        Ok(())
    }
}
