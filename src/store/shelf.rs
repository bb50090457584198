//! The store's file: opened when first needed, opened again after a failure or when another
//! process has replaced it, and set aside, never deleted, when it is damaged.

use std::{
    fs,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::Arc,
};

use parking_lot::Mutex;

use super::{Database, Error, now_ms};
use crate::{
    log,
    platform::{self, FileIdentity},
    state::StateFolder,
};

pub const FILE: &str = "results.redb";

/// An open database, and which file it was opened from.
type Slot = Mutex<Option<(Arc<Database>, Option<FileIdentity>)>>;

pub struct Shelf {
    state: StateFolder,
    open: Slot,
    /// Apart, since opening for writing may wait on another process and no read should wait with it.
    open_for_reading: Slot,
    set_aside: Mutex<Option<PathBuf>>,
}

impl Shelf {
    pub fn new(state: StateFolder) -> Self {
        Self { state, open: Mutex::new(None), open_for_reading: Mutex::new(None), set_aside: Mutex::new(None) }
    }

    /// The size of the file; 0 if there is none.
    pub fn file_bytes(state: &StateFolder) -> u64 {
        fs::metadata(state.path(FILE)).map_or(0, |file| file.len())
    }

    /// Runs a job that only reads. With no file, there is nothing to find and none is made.
    pub fn read<T: Default>(&self, job: impl FnOnce(&Database) -> Result<T, Error>) -> Result<T, Error> {
        if !self.state.path(FILE).exists() {
            return Ok(T::default());
        }
        let read_only = self.current(&self.open_for_reading, || self.open_read_only());
        let outcome = read_only.or_else(|_| self.database()).and_then(|database| contain(|| job(&database)));
        outcome.inspect_err(|_| drop(self.open_for_reading.lock().take()))
    }

    /// Runs a job that removes results, if there is a file to remove them from.
    pub fn prune<T: Default>(&self, job: impl FnOnce(&Database) -> Result<T, Error>) -> Result<T, Error> {
        if self.state.path(FILE).exists() { contain(|| job(&*self.database()?)) } else { Ok(T::default()) }
    }

    /// Runs a job that writes. If the file proves damaged, the job runs again on a new one.
    pub fn write<T>(&self, job: impl Fn(&Database) -> Result<T, Error>) -> Result<T, Error> {
        let identity = self.identity();
        let attempt = || {
            let outcome = self.database().and_then(|database| contain(|| job(&database)));
            if outcome.is_err() {
                // After an I/O error redb refuses everything until it is opened again.
                self.open.lock().take();
            }
            outcome
        };
        match attempt() {
            Err(Error::Damaged(cause)) => {
                self.set_aside(identity, &cause)?;
                attempt()
            }
            outcome => outcome,
        }
    }

    /// Gives free space back to the disk.
    pub fn compact(&self) -> Result<(), Error> {
        self.open.lock().take();
        self.open_file()?.compact()
    }

    pub(super) fn take_damage_report(&self) -> Option<PathBuf> {
        self.set_aside.lock().take()
    }

    fn identity(&self) -> Option<FileIdentity> {
        platform::file_identity(&self.state.path(FILE))
    }

    fn database(&self) -> Result<Arc<Database>, Error> {
        self.current(&self.open, || self.open_file())
    }

    fn current(&self, slot: &Slot, open: impl FnOnce() -> Result<Database, Error>) -> Result<Arc<Database>, Error> {
        let mut slot = slot.lock();
        if let Some((database, _)) = slot.as_ref().filter(|(_, identity)| *identity == self.identity()) {
            return Ok(database.clone());
        }
        let database = Arc::new(open()?);
        *slot = Some((database.clone(), self.identity()));
        Ok(database)
    }

    fn open_read_only(&self) -> Result<Database, Error> {
        contain(|| Database::open_read_only(&self.state.path(FILE)))
    }

    fn open_file(&self) -> Result<Database, Error> {
        // Merely opening a file for writing changes it.
        if let Err(newer @ Error::NewerFormat(_)) = self.open_read_only() {
            return Err(newer);
        }
        let file = platform::private_file().open(self.state.prepare(FILE)?)?;
        contain(|| Database::open(redb::backends::FileBackend::new(file)))
    }

    fn set_aside(&self, damaged: Option<FileIdentity>, cause: &str) -> Result<(), Error> {
        let _only_one = self.state.lock("store")?;
        // Another process may have got here first, and the file be a sound new one.
        if self.identity() == damaged {
            let kept = self.state.path(format!("results.damaged-{}.redb", now_ms()));
            fs::rename(self.state.path(FILE), &kept)?;
            log::warn(format_args!(
                "the store is damaged ({cause}). It is kept as {}, and a new one begins.",
                kept.display()
            ));
            *self.set_aside.lock() = Some(kept);
        }
        Ok(())
    }
}

/// redb trusts the pages that it reads, and panics at some kinds of damage.
fn contain<T>(job: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|_| Err(Error::Damaged("its pages make no sense".into())))
}
