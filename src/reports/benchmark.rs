//! Runs labelled queries through the search that `find_tool` uses.

use std::{sync::Arc, time::Instant};

use serde::Serialize;

use super::{Costs, LabelledSet, Meter, saving};
use crate::{
    catalog::{Catalog, Finder},
    config::{Config, Error},
    session::find::describe,
    state::StateFolder,
};

/// Hit rates and the saving are shares of one.
#[derive(Serialize)]
pub struct Benchmark {
    pub tools: usize,
    pub queries: usize,
    /// Queries whose labels name no tool of the catalog. They count as misses.
    pub unanswerable: usize,
    pub semantic: bool,
    pub top_k: usize,
    pub first: f64,
    pub top_three: f64,
    pub top_ten: f64,
    pub token_model: String,
    /// Every definition, as the servers list them.
    pub direct_tokens: usize,
    /// Compact's tool list, and the mean reply of one search.
    pub compact_tokens: usize,
    pub token_saving: f64,
    pub median_ms: f64,
    pub p95_ms: f64,
}

impl Benchmark {
    /// It blocks. `prepare` makes the vectors, and says whether there are any.
    pub fn run(
        set: &LabelledSet,
        like: Option<&Config>,
        state: StateFolder,
        prepare: impl FnOnce(&Finder, &Arc<Catalog>) -> bool,
    ) -> Result<Self, Error> {
        let (config, catalog) = set.stage(like)?;
        let meter = Meter::new(&config.metrics.token_model).map_err(Error::new)?;
        let finder = Finder::new(&config, state);
        let semantic = prepare(&finder, &catalog);
        // The first search builds the index and loads the model, which a session pays for once.
        finder.search(&config, &catalog, "warm up", &[]);

        let (mut ranks, mut times, mut reply_tokens) = (Vec::new(), Vec::new(), 0);
        for query in &set.queries {
            let began = Instant::now();
            let found = finder.search(&config, &catalog, &query.query, &[]);
            let reply = describe(&config, &catalog, &found).to_json();
            times.push(began.elapsed().as_secs_f64() * 1e3);
            ranks.extend(found.iter().position(|tool| query.is_answered_by(tool)));
            reply_tokens += meter.count(&reply);
        }
        times.sort_by(f64::total_cmp);

        let queries = set.queries.len();
        let hits_within = |places| ranks.iter().filter(|&&rank| rank < places).count() as f64 / queries as f64;
        let costs = Costs::of(&config, &catalog, None, &meter);
        let (direct_tokens, compact_tokens) = (costs.direct.tokens, costs.compact.tokens + reply_tokens / queries);
        let unanswerable = set.queries.iter().filter(|query| !catalog.all().any(|tool| query.is_answered_by(tool)));
        Ok(Self {
            tools: catalog.tools.len(),
            queries,
            unanswerable: unanswerable.count(),
            semantic,
            top_k: config.gating.top_k.get(),
            first: hits_within(1),
            top_three: hits_within(3),
            top_ten: hits_within(10),
            token_model: config.metrics.token_model.clone(),
            direct_tokens,
            compact_tokens,
            token_saving: saving(direct_tokens, compact_tokens),
            median_ms: times[queries / 2],
            p95_ms: times[queries * 95 / 100],
        })
    }
}
