//! The actor that does all of this process's writing. Results that arrive during one commit share
//! the next, so a burst costs two syncs of the disk and not one each.

use std::{sync::Arc, time::Duration};

use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::{Body, Error, Record, Retention, Shelf};
use crate::{fault, log, work};

/// Writes apply retention as they go; this is for a store that nobody writes to.
const FIRST_SWEEP: Duration = Duration::from_secs(120);
const SWEEP_EVERY: Duration = Duration::from_secs(6 * 3600);

pub enum Command {
    Put(Box<Put>),
    Commit,
    Sweep,
}

pub struct Put {
    pub record: Record,
    pub body: Body,
    pub retention: Retention,
    pub done: oneshot::Sender<Result<Record, Error>>,
    pub _permit: OwnedSemaphorePermit,
}

#[derive(Clone, Copy)]
pub struct StoreActor;

pub struct State {
    shelf: Arc<Shelf>,
    batch: Vec<Put>,
}

impl Actor for StoreActor {
    type Msg = Command;
    type State = State;
    type Arguments = Arc<Shelf>;

    async fn pre_start(&self, myself: ActorRef<Command>, shelf: Arc<Shelf>) -> Result<State, ActorProcessingErr> {
        myself.send_after(FIRST_SWEEP, || Command::Sweep);
        Ok(State { shelf, batch: Vec::new() })
    }

    async fn handle(
        &self,
        myself: ActorRef<Command>,
        command: Command,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let shelf = state.shelf.clone();
        match command {
            Command::Put(put) if put.body.footprint() > put.retention.max_bytes => {
                drop(put.done.send(Err(Error::TooLarge)))
            }
            Command::Put(put) => {
                fault::point("store");
                // The commit queues behind every write that is already in the mailbox.
                if state.batch.is_empty() {
                    myself.cast(Command::Commit)?;
                }
                state.batch.push(*put);
            }
            Command::Commit => {
                let batch = std::mem::take(&mut state.batch);
                work::blocking(move || commit(&shelf, batch)).await;
            }
            Command::Sweep => {
                if let Err(error) = work::blocking(move || shelf.prune(|database| database.sweep(u64::MAX))).await {
                    log::warn(format_args!("old results were not removed: {error}"));
                }
                myself.send_after(SWEEP_EVERY, || Command::Sweep);
            }
        }
        Ok(())
    }
}

fn commit(shelf: &Shelf, mut batch: Vec<Put>) {
    // A caller that gave up has passed its result whole, so nobody could ever name it.
    batch.retain(|put| !put.done.is_closed());
    let Some(retention) = batch.last().map(|put| put.retention) else { return };
    let results: Vec<_> = batch.iter().map(|put| (&put.record, &put.body)).collect();
    let outcome = shelf.write(|database| database.put(&results, retention));
    for put in batch {
        let _ = put.done.send(outcome.clone().map(|()| put.record));
    }
}
