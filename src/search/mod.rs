//! Ranking text against a query, for tools and for the pieces of a result alike. It knows nothing of MCP.

mod analyzer;
mod bm25;

pub use analyzer::{Analyzer, split_identifier};
pub use bm25::{Bm25, Bm25Builder};

/// The positions of the scores above zero, best first; equal scores keep their order.
pub fn ranked(scores: &[f32]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..scores.len()).filter(|&at| scores[at] > 0.0).collect();
    order.sort_by(|&one, &other| scores[other].total_cmp(&scores[one]));
    order
}
