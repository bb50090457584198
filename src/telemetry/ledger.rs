//! The counts of every process that has used a state folder, kept in its `metrics` folder.
//!
//! A process keeps its counts in a file of its own, and holds that file's lock for as long as it
//! lives. Files that nobody holds are folded into one. A fold locks the folder against readers,
//! and a save waits for nobody.

use std::{
    collections::BTreeSet,
    fs::{self, File, TryLockError},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Once,
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::samples::Samples;
use crate::{
    log, platform,
    state::{self, StateFolder},
};

const FOLDER: &str = "metrics";
const PAST: &str = "past.json";
const PROCESS: &str = "process-";
/// A draft this old was left by a process that was killed as it wrote.
const ABANDONED: Duration = Duration::from_secs(60);

/// The counts of the processes that have ended.
#[derive(Default, Serialize, Deserialize)]
struct Past {
    samples: Samples,
    /// Files that are counted here, and are still there if a fold was killed before it deleted them.
    folded: Vec<String>,
}

pub struct Ledger {
    folder: PathBuf,
    /// The name of this process's file, and the handle that holds its lock.
    own: Option<(String, File)>,
}

impl Ledger {
    pub fn new(state: &StateFolder) -> Self {
        Self { folder: state.path(FOLDER), own: None }
    }

    pub fn has_saved(&self) -> bool {
        self.own.is_some()
    }

    /// Replaces this process's file. It is not synced: a power cut is not worth a disk's wait each second.
    pub fn save(&mut self, samples: &Samples) -> io::Result<()> {
        let name = match &self.own {
            Some((name, _)) => name.clone(),
            None => format!("{PROCESS}{:016x}.json", getrandom::u64().map_err(io::Error::other)?),
        };
        platform::create_private_folder(&self.folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        draft.write_all(&serde_json::to_vec(samples)?)?;
        // Locked before it has the name, and the old one let go only after, so the name is never free.
        draft.as_file().lock()?;
        let file = draft.persist(self.folder.join(&name))?;
        self.own = Some((name, file));
        Ok(())
    }

    /// The sum over every process but this one.
    pub fn others(&self) -> io::Result<Samples> {
        let Some(lock) = self.open_folder()? else { return Ok(Samples::default()) };
        lock.lock_shared()?;
        let Past { samples: mut sum, folded } = self.past()?;
        for name in self.names()? {
            let is_own = self.own.as_ref().is_some_and(|(own, _)| *own == name);
            if name.starts_with(PROCESS) && !is_own && !folded.contains(&name) {
                let path = self.folder.join(name);
                sum.add(if has_ended(&path)? { read::<Samples>(&path)?.without_gauges() } else { read(&path)? });
            }
        }
        Ok(sum)
    }

    /// Folds the files of ended processes into one, unless somebody else is busy with the folder.
    pub fn fold(&self) -> io::Result<()> {
        let Some(lock) = self.open_folder()? else { return Ok(()) };
        if !acquired(lock.try_lock())? {
            return Ok(());
        }
        let mut ended = Vec::new();
        for name in self.names()? {
            let path = self.folder.join(&name);
            if name.starts_with(PROCESS) && has_ended(&path)? {
                ended.push(name);
            } else if name.starts_with(".tmp") && state::age(&path).is_some_and(|age| age > ABANDONED) {
                fs::remove_file(path)?;
            }
        }
        if ended.is_empty() {
            return Ok(());
        }
        let Past { mut samples, folded } = self.past()?;
        for name in ended.iter().filter(|name| !folded.contains(name)) {
            samples.add(read::<Samples>(&self.folder.join(name))?.without_gauges());
        }
        let past = Past { samples, folded: ended };
        state::replace(&self.folder.join(PAST), &serde_json::to_vec(&past)?)?;
        past.folded.iter().try_for_each(|name| fs::remove_file(self.folder.join(name)))
    }

    /// The dot makes a mere file of that name count as no folder.
    fn open_folder(&self) -> io::Result<Option<File>> {
        open(&self.folder.join("."))
    }

    fn past(&self) -> io::Result<Past> {
        read(&self.folder.join(PAST))
    }

    /// A set, since a listing may show a name twice if its file is replaced meanwhile.
    fn names(&self) -> io::Result<BTreeSet<String>> {
        fs::read_dir(&self.folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }
}

fn open(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        opened => opened.map(Some),
    }
}

/// A file that is missing or damaged counts as empty.
fn read<T: Default + DeserializeOwned>(path: &Path) -> io::Result<T> {
    static TOLD: Once = Once::new();
    let Some(file) = open(path)? else { return Ok(T::default()) };
    match serde_json::from_reader(io::BufReader::new(file)) {
        Err(error) if !error.is_io() => {
            TOLD.call_once(|| log::warn(format_args!("{} is damaged, so its counts are left out", path.display())));
            Ok(T::default())
        }
        parsed => Ok(parsed?),
    }
}

/// A free lock on a file that has lost its name only means that its process has saved again.
fn has_ended(path: &Path) -> io::Result<bool> {
    let Some(file) = open(path)? else { return Ok(false) };
    Ok(acquired(file.try_lock_shared())? && platform::has_name(&file, path)?)
}

fn acquired(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    fn scratch() -> (tempfile::TempDir, StateFolder) {
        let folder = tempfile::tempdir().expect("a scratch folder");
        let state = StateFolder::at(folder.path().into());
        (folder, state)
    }

    fn calls(count: u64) -> Samples {
        Samples::parse(&format!("slimguard_tool_calls_total {count}"))
    }

    fn total(ledger: &Ledger) -> u64 {
        ledger.others().expect("it can be read").iter().map(|sample| sample.value).sum()
    }

    #[test]
    fn a_fold_that_is_killed_before_it_deletes_counts_nothing_twice() -> io::Result<()> {
        let (_folder, state) = scratch();
        let (reader, mut process) = (Ledger::new(&state), Ledger::new(&state));
        process.save(&calls(5))?;
        let path = reader.folder.join(process.own.take().expect("it has saved").0);
        let content = fs::read(&path)?;
        reader.fold()?;
        fs::write(&path, content)?;
        assert_eq!(total(&reader), 5);
        Ledger::new(&state).save(&calls(2))?;
        reader.fold()?;
        assert_eq!((total(&reader), reader.names()?), (7, [PAST.into()].into()));
        Ok(())
    }

    #[test]
    fn a_fold_deletes_abandoned_drafts_only() -> io::Result<()> {
        let (_folder, state) = scratch();
        File::create(state.prepare("metrics/.tmpOld")?)?.set_modified(SystemTime::now() - 2 * ABANDONED)?;
        File::create(state.path("metrics/.tmpNew"))?;
        let ledger = Ledger::new(&state);
        ledger.fold()?;
        assert_eq!(ledger.names()?, [".tmpNew".into()].into());
        Ok(())
    }

    #[test]
    fn the_sum_never_falls_while_processes_save_end_and_fold() {
        let (_folder, state) = scratch();
        let live = || {
            for _ in 0..25 {
                let mut process = Ledger::new(&state);
                for count in 1..=4 {
                    process.save(&calls(count)).and_then(|()| process.fold()).expect("it can be written");
                }
            }
        };
        let (reader, mut last) = (Ledger::new(&state), 0);
        std::thread::scope(|scope| {
            let writers = [(); 3].map(|()| scope.spawn(live));
            while !writers.iter().all(|writer| writer.is_finished()) {
                let now = total(&reader);
                assert!(now >= last, "{last} fell to {now}");
                last = now;
                reader.fold().expect("it can be folded");
            }
        });
        assert_eq!(total(&reader), 3 * 25 * 4);
    }
}
