//! Ranks tools by their words and, once the model is there, by their meaning. No search waits for a
//! download or for vectors: missing ones are made in the background.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use parking_lot::Mutex;

use super::{Catalog, Tool};
use crate::{
    config::Config,
    log,
    search::{self, Embedder, Meaning, Resident, Vector, model::ModelFiles, vectors},
    state::StateFolder,
};

const TOOL_TOKENS: usize = 256;
const QUERY_TOKENS: usize = 128;
/// The share of words in a score; the rest is meaning.
const WORDS_SHARE: f32 = 0.2;
/// A tool gains this share of the mean score of its server's tools, since a query is mostly about one server's field.
const SERVER_SHARE: f32 = 0.2;
/// The share of the token-by-token match in the order of the candidates.
const TOKENS_SHARE: f32 = 0.3;
/// Vectors are saved in batches, so that an interrupted run keeps its work.
const BATCH: usize = 200;

/// A catalog's vectors, by tool.
type Known = Arc<Vec<Option<Meaning>>>;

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
                let mut parts: Vec<(f32, Meaning)> =
                    texts.iter().map(|(weight, text)| (*weight, embedder.embed(text, TOOL_TOKENS))).collect();
                let vector = Vector::sum(parts.iter().map(|(weight, part)| (*weight, &*part.vector.0)));
                let meaning = Meaning { vector, ..parts.swap_remove(0).1 };
                fresh.push((key(&catalog.tools[at]), meaning.clone()));
                known[at] = Some(meaning);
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
        let query = search::bounded(query);
        let (words, meanings) = (catalog.word_scores(query), self.meanings(catalog, query));
        let mut scores = match &meanings {
            Some((query, known)) => {
                let cosines: Vec<_> =
                    known.iter().map(|tool| Some(tool.as_ref()?.vector.cosine(&query.vector))).collect();
                search::fuse(&words, &cosines, WORDS_SHARE)
            }
            None => words,
        };
        // Scores by words alone are further apart, so they need less of it.
        favour_servers(catalog, &mut scores, if meanings.is_some() { SERVER_SHARE } else { SERVER_SHARE / 3.0 });
        for (score, _) in scores.iter_mut().zip(&catalog.tools).filter(|(_, tool)| recent.contains(&tool.tool_ref)) {
            *score *= 1.0 + config.gating.session_boost;
        }
        let named = catalog.named(query);
        let mut found = search::best(&scores, config.gating.top_k.get());
        if let Some((query, known)) = &meanings {
            order_by_tokens(&mut found, &scores, query, known);
        }
        let others = found.into_iter().filter(|at| !named.contains(at));
        named
            .iter()
            .copied()
            .chain(others)
            .take(config.gating.top_k.get())
            .map(|at| catalog.tools[at].clone())
            .collect()
    }

    /// The meanings of the query and of the tools, if there are enough to rank by.
    fn meanings(self: &Arc<Self>, catalog: &Arc<Catalog>, query: &str) -> Option<(Meaning, Known)> {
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
        Some((query, known))
    }

    fn cached(&self, catalog: &Catalog, embedder: &Embedder) -> Vec<Option<Meaning>> {
        let mut cached = vectors::read(&self.state, &embedder.hash);
        catalog.tools.iter().map(|tool| cached.swap_remove(&key(tool))).collect()
    }
}

fn key(tool: &Tool) -> vectors::Key {
    vectors::key(&format!("{:?}", tool.meaning_texts()))
}

fn favour_servers(catalog: &Catalog, scores: &mut [f32], share: f32) {
    let mut totals = vec![(0.0, 0.0); catalog.listings.len()];
    for (tool, score) in catalog.tools.iter().zip(&*scores) {
        totals[tool.server] = (totals[tool.server].0 + score, totals[tool.server].1 + 1.0);
    }
    for (tool, score) in catalog.tools.iter().zip(scores).filter(|(_, score)| **score > 0.0) {
        *score += share * totals[tool.server].0 / totals[tool.server].1;
    }
}

/// One vector blurs the detail that tells close candidates apart, such as `list` from `create`.
fn order_by_tokens(found: &mut [usize], scores: &[f32], query: &Meaning, known: &[Option<Meaning>]) {
    let Some(matches) =
        found.iter().map(|&at| Some(query.token_match(known[at].as_ref()?))).collect::<Option<Vec<f32>>>()
    else {
        return;
    };
    let firsts: Vec<f32> = found.iter().map(|&at| scores[at]).collect();
    let (by_score, by_tokens) =
        (search::standardizer(firsts.iter().copied()), search::standardizer(matches.iter().copied()));
    let mixed = firsts
        .iter()
        .zip(&matches)
        .map(|(&score, &tokens)| (1.0 - TOKENS_SHARE) * by_score(score) + TOKENS_SHARE * by_tokens(tokens));
    let mut order: Vec<(f32, usize)> = mixed.zip(found.iter().copied()).collect();
    order.sort_by(|one, other| other.0.total_cmp(&one.0));
    found.iter_mut().zip(order).for_each(|(place, (_, at))| *place = at);
}
