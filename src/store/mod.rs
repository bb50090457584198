//! Big results, compressed, in one file that any number of processes share. The store keeps bytes
//! under a name and has never heard of MCP.

mod actor;
mod chunks;
mod database;
mod record;
mod shelf;

use std::{sync::Arc, time::Duration};

use tokio::sync::{Semaphore, oneshot};

pub use chunks::Body;
pub use database::{Database, Entry, Swept};
pub use record::{Description, Record, Retention, now_ms};
pub use shelf::Shelf;

use crate::{
    state::StateFolder,
    supervisor::{Address, Supervisor},
    work,
};

/// A write kept waiting longer is given up, and its result passes whole.
const WRITE_WAIT: Duration = Duration::from_secs(2);
/// A write also gets this long for each megabyte, since writing is not waiting.
const WRITE_TIME_PER_MB: Duration = Duration::from_millis(50);
const READ_WAIT: Duration = Duration::from_secs(10);
const QUEUED_WRITES: usize = 64;
const CONCURRENT_READS: usize = 16;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the store is damaged ({0})")]
    Damaged(String),
    #[error("the store has format {0}, which is newer than this slimguard knows; upgrade slimguard to use it")]
    NewerFormat(u64),
    #[error("another process is keeping the store busy")]
    Busy,
    #[error("the result is larger than results.max_store_bytes")]
    TooLarge,
    #[error("the store cannot be used: {0}")]
    Unavailable(String),
}

impl<E: Into<redb::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        use std::io::ErrorKind::{InvalidData, UnexpectedEof};
        match error.into() {
            redb::Error::Corrupted(cause) => Self::Damaged(cause),
            redb::Error::Io(cause) if matches!(cause.kind(), InvalidData | UnexpectedEof) => {
                Self::Damaged(cause.to_string())
            }
            redb::Error::TransactionInProgress | redb::Error::WouldBlock => Self::Busy,
            other => Self::Unavailable(other.to_string()),
        }
    }
}

/// The store as sessions use it. Writes queue at its actor; reads go beside it, so that a write
/// which waits for another process holds up no page.
pub struct Store {
    shelf: Arc<Shelf>,
    actor: Address<actor::Command>,
    writes: Arc<Semaphore>,
    reads: Arc<Semaphore>,
}

impl Store {
    /// Starts the actor. The file is not opened until it is needed.
    pub async fn start(supervisor: &Supervisor, state: StateFolder) -> Self {
        let (shelf, actor) = (Arc::new(Shelf::new(state)), Address::default());
        supervisor.supervise(actor::StoreActor, shelf.clone(), &actor).await;
        Self {
            shelf,
            actor,
            writes: Arc::new(Semaphore::new(QUEUED_WRITES)),
            reads: Arc::new(Semaphore::new(CONCURRENT_READS)),
        }
    }

    /// Stores a body, and returns its record once that is durable.
    pub async fn put(&self, description: Description, body: Body, retention: Retention) -> Result<Record, Error> {
        let patience = WRITE_WAIT + WRITE_TIME_PER_MB * (body.size() >> 20) as u32;
        let written = async {
            let permit = self.writes.clone().acquire_owned().await.ok()?;
            let (done, outcome) = oneshot::channel();
            let record = Record::new(description, &body, retention);
            self.actor.send(actor::Command::Put(Box::new(actor::Put {
                record,
                body,
                retention,
                done,
                _permit: permit,
            })));
            outcome.await.ok()
        };
        let outcome = tokio::time::timeout(patience, written).await.map_err(|_| Error::Busy)?;
        outcome.unwrap_or_else(|| Err(Error::Unavailable("it failed during the write".into())))
    }

    /// Runs `read` on the entry with this ref, on a blocking thread; `None` if there is no such entry.
    pub async fn read<T: Send + 'static>(
        &self,
        result_ref: &str,
        read: impl FnOnce(&Entry) -> Result<T, Error> + Send + 'static,
    ) -> Result<Option<T>, Error> {
        let (shelf, result_ref) = (self.shelf.clone(), result_ref.to_owned());
        let reading = async {
            let permit = self.reads.clone().acquire_owned().await;
            work::blocking(move || {
                let _permit = permit;
                shelf.read(|database| database.entry(&result_ref)?.as_ref().map(read).transpose())
            })
            .await
        };
        tokio::time::timeout(READ_WAIT, reading).await.unwrap_or(Err(Error::Busy))
    }

    /// Whether a damaged file has been set aside since this was last asked.
    pub fn take_damage_report(&self) -> Option<std::path::PathBuf> {
        self.shelf.take_damage_report()
    }
}
