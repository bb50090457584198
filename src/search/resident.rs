//! Keeps the model in memory while it is being used, and only then.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use parking_lot::Mutex;

use super::{Embedder, model::ModelFiles};
use crate::log;

const IDLE_FOR: Duration = Duration::from_secs(300);

#[derive(Default)]
struct State {
    loaded: Option<(Arc<Embedder>, Instant)>,
    /// Why it failed to load, which stands until its files change.
    failed: Option<([Option<SystemTime>; 2], String)>,
}

pub struct Resident {
    pub files: ModelFiles,
    state: Arc<Mutex<State>>,
}

impl Resident {
    pub fn new(files: ModelFiles) -> Self {
        Self { files, state: Arc::default() }
    }

    /// The model, loaded if need be; `None` if it has not been fetched. It blocks, and never downloads.
    pub fn get(&self) -> Result<Option<Arc<Embedder>>, String> {
        let mut state = self.state.lock();
        if let Some((embedder, used)) = &mut state.loaded {
            *used = Instant::now();
            return Ok(Some(embedder.clone()));
        }
        if !self.files.are_present() {
            return Ok(None);
        }
        let changed = [self.files.model(), self.files.tokenizer()]
            .map(|path| path.metadata().and_then(|file| file.modified()).ok());
        if let Some((_, cause)) = state.failed.as_ref().filter(|(when, _)| *when == changed) {
            return Err(cause.clone());
        }
        let embedder = Embedder::load(&self.files).map(Arc::new).inspect_err(|cause| {
            log::warn(format_args!(
                "search is by words alone, because {cause}. `slimguard index` fetches the model again."
            ));
            state.failed = Some((changed, cause.clone()));
        })?;
        state.loaded = Some((embedder.clone(), Instant::now()));
        let state = self.state.clone();
        std::thread::spawn(move || drop_when_idle(&state));
        // Loading leaves about as much again in freed buffers.
        mimalloc::collect(true);
        Ok(Some(embedder))
    }
}

fn drop_when_idle(state: &Mutex<State>) {
    let is_idle = |(embedder, used): &mut (Arc<Embedder>, Instant)| {
        used.elapsed() >= IDLE_FOR && Arc::strong_count(embedder) == 1
    };
    while state.lock().loaded.take_if(is_idle).is_none() {
        std::thread::sleep(IDLE_FOR / 5);
    }
    mimalloc::collect(true);
}
