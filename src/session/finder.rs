//! Ranks tools by their words and, once the model is there, by their meaning. No search waits for a
//! download or for vectors: missing ones are made in the background.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use parking_lot::Mutex;

use crate::{
    catalog::{Catalog, Tool},
    config::Config,
    log,
    search::{self, Embedder, Resident, Vector, model::ModelFiles, vectors},
    state::StateFolder,
};

const TOOL_TOKENS: usize = 256;
const QUERY_TOKENS: usize = 128;
/// The share of words in a score; the rest is meaning.
const WORDS_SHARE: f32 = 0.2;
/// Vectors are saved in batches, so that an interrupted run keeps its work.
const BATCH: usize = 200;

/// A catalog's vectors, by tool.
type Known = Arc<Vec<Option<Vector>>>;

pub struct Finder {
    /// `None` when search is by words alone.
    pub model: Option<Resident>,
    state: StateFolder,
    known: Mutex<(Weak<Catalog>, Known)>,
    is_preparing: AtomicBool,
}

impl Finder {
    pub fn new(config: &Config, state: StateFolder) -> Arc<Self> {
        let cache =
            config.index.cache_dir.as_ref().map_or_else(|| state.path("models"), |folder| config.path_of(folder));
        let name = crate::config::from_home(config.index.model_name.clone());
        let model = config.index.semantic.then(|| Resident::new(ModelFiles::new(&name, &config.path_of(""), &cache)));
        Arc::new(Self { model, state, known: Mutex::default(), is_preparing: AtomicBool::new(false) })
    }

    /// The model, if there is one that works. It blocks.
    pub fn embedder(&self) -> Option<Arc<Embedder>> {
        self.model.as_ref()?.get().ok()?
    }

    /// Makes every missing vector, and says whether there is a model to do it with. `progress` gets how many are done, and of how many. It blocks.
    pub fn prepare(&self, catalog: &Arc<Catalog>, progress: impl Fn(usize, usize)) -> Result<bool, String> {
        let Some(embedder) = self.model.as_ref().map(Resident::get).transpose()?.flatten() else { return Ok(false) };
        let mut known = self.cached(catalog, &embedder);
        let missing: Vec<usize> = (0..known.len()).filter(|&at| known[at].is_none()).collect();
        for (batch, places) in missing.chunks(BATCH).enumerate() {
            let mut fresh = Vec::new();
            for &at in places {
                let texts = catalog.tools[at].meaning_texts();
                let parts: Vec<(f32, Vector)> =
                    texts.iter().map(|(weight, text)| (*weight, embedder.embed(text, TOOL_TOKENS))).collect();
                let vector = Vector::sum(parts.iter().map(|(weight, part)| (*weight, &*part.0)));
                fresh.push((key(&catalog.tools[at]), vector.clone()));
                known[at] = Some(vector);
                progress(batch * BATCH + fresh.len(), missing.len());
            }
            if let Err(error) = vectors::add(&self.state, &embedder.hash, &fresh) {
                log::warn(format_args!("the tools' vectors were not cached: {error}"));
            }
        }
        *self.known.lock() = (Arc::downgrade(catalog), Arc::new(known));
        Ok(true)
    }

    /// The tools that fit `query`, best first. `recent` are the refs that this session has just used. It blocks.
    pub fn search(
        self: &Arc<Self>,
        config: &Config,
        catalog: &Arc<Catalog>,
        query: &str,
        recent: &[String],
    ) -> Vec<Arc<Tool>> {
        let words = catalog.word_scores(query);
        let mut scores = match self.cosines(catalog, query) {
            Some(cosines) => search::fuse(&words, &cosines, WORDS_SHARE),
            None => words,
        };
        for (score, _) in scores.iter_mut().zip(&catalog.tools).filter(|(_, tool)| recent.contains(&tool.tool_ref)) {
            *score *= 1.0 + config.gating.session_boost;
        }
        let named = catalog.named(query);
        let others = search::best(&scores, config.gating.top_k.get()).into_iter().filter(|at| !named.contains(at));
        named
            .iter()
            .copied()
            .chain(others)
            .take(config.gating.top_k.get())
            .map(|at| catalog.tools[at].clone())
            .collect()
    }

    fn cosines(self: &Arc<Self>, catalog: &Arc<Catalog>, query: &str) -> Option<Vec<Option<f32>>> {
        let embedder = self.embedder()?;
        let known = {
            let mut known = self.known.lock();
            if known.0.as_ptr() != Arc::as_ptr(catalog) {
                *known = (Arc::downgrade(catalog), Arc::new(self.cached(catalog, &embedder)));
            }
            known.1.clone()
        };
        let missing = known.iter().filter(|vector| vector.is_none()).count();
        if missing > 0 && !self.is_preparing.swap(true, Relaxed) {
            let (finder, catalog) = (self.clone(), catalog.clone());
            std::thread::spawn(move || {
                let _ = finder.prepare(&catalog, |_, _| {});
                finder.is_preparing.store(false, Relaxed);
            });
        }
        // With most vectors missing, the few that there are would be ranked against nothing.
        let query = (missing * 2 < known.len()).then(|| embedder.embed(query, QUERY_TOKENS))?;
        Some(known.iter().map(|vector| Some(vector.as_ref()?.cosine(&query))).collect())
    }

    fn cached(&self, catalog: &Catalog, embedder: &Embedder) -> Vec<Option<Vector>> {
        let cached = vectors::read(&self.state, &embedder.hash);
        catalog.tools.iter().map(|tool| cached.get(&key(tool)).cloned()).collect()
    }
}

fn key(tool: &Tool) -> vectors::Key {
    vectors::key(&format!("{:?}", tool.meaning_texts()))
}
