//! Ranking text against a query, for tools and for the pieces of a result alike: one analyzer, one
//! BM25 and one embedder. It knows nothing of MCP.

mod analyzer;
mod bm25;
pub mod download;
mod embedder;
pub mod model;
mod resident;
mod tokenizer;
pub mod vectors;

pub use analyzer::{Analyzer, split_identifier};
pub use bm25::{Bm25, Bm25Builder};
pub use embedder::{Embedder, Meaning, Vector};
pub use resident::Resident;

/// The positions of the `most` highest scores above zero, best first; equal scores keep their order.
pub fn best(scores: &[f32], most: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..scores.len()).filter(|&at| scores[at] > 0.0).collect();
    let by_score = |one: &usize, other: &usize| scores[*other].total_cmp(&scores[*one]).then(one.cmp(other));
    if most < order.len() {
        order.select_nth_unstable_by(most, by_score);
        order.truncate(most);
    }
    order.sort_unstable_by(by_score);
    order
}

/// Scores by words and by meaning as one, all above zero. Each counts by how far it stands out from
/// its own mean. Where the meaning is unknown, the words stand in for it.
pub fn fuse(words: &[f32], cosines: &[Option<f32>], words_share: f32) -> Vec<f32> {
    let (by_words, by_meaning) = (standardizer(words.iter().copied()), standardizer(cosines.iter().flatten().copied()));
    let fused = |(&words, cosine): (&f32, &Option<f32>)| {
        words_share * by_words(words) + (1.0 - words_share) * cosine.map_or(by_words(words).min(3.0), &by_meaning)
    };
    // Softplus keeps the order, and leaves the scores that matter almost as they are.
    words.iter().zip(cosines).map(fused).map(|score| score.clamp(-50.0, 50.0).exp().ln_1p()).collect()
}

/// Gives how many standard deviations a value lies above the mean of `values`.
pub fn standardizer(values: impl Iterator<Item = f32> + Clone) -> impl Fn(f32) -> f32 {
    let count = values.clone().count().max(1) as f32;
    let mean = values.clone().sum::<f32>() / count;
    let deviation = (values.map(|value| (value - mean).powi(2)).sum::<f32>() / count).sqrt().max(f32::EPSILON);
    move |value| (value - mean) / deviation
}

/// The part of a query that is searched for. The rest of a very long one is ignored.
pub fn bounded(query: &str) -> &str {
    const LONGEST_QUERY: usize = 2000;
    &query[..query.floor_char_boundary(LONGEST_QUERY)]
}
