//! Ranking a result's pieces by meaning, for a question that its words do not answer. Embedding is
//! slow, so it gets a budget of time, likeliest pieces first, and a later question carries on from there.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::pattern;
use crate::search::{Embedder, Vector};

const TIME_BUDGET: Duration = Duration::from_secs(3);
const PIECE_TOKENS: usize = 128;
/// Bounds the memory of one result's vectors.
const MOST_VECTORS: usize = 10_000;

/// Vectors by their gist, so that pieces which differ only in numbers and ids cost one.
#[derive(Default)]
pub struct Meanings(HashMap<String, Vector>);

/// The words of a text. Links, times and ids mean nothing to the model, and would take most of its time.
fn gist(text: &str) -> String {
    let words = pattern!(r"[a-z]+://[^\s\x22')\]]+|[\p{Alphabetic}0-9_'-]+").find_iter(text).map(|word| word.as_str());
    let is_word = |word: &&str| {
        !word.contains("://")
            && word.bytes().filter(u8::is_ascii_digit).count() < 2
            && word.contains(char::is_alphabetic)
    };
    words.filter(is_word).collect::<Vec<_>>().join(" ")
}

impl Meanings {
    /// How near each of `pieces` is to the query, as far as time allows. Each comes with its place.
    pub fn cosines(
        &mut self,
        embedder: &Embedder,
        query: &str,
        pieces: impl Iterator<Item = (usize, String)>,
    ) -> Vec<(usize, f32)> {
        let (began, query, mut cosines) = (Instant::now(), embedder.embed(query, PIECE_TOKENS).vector, Vec::new());
        for (at, text) in pieces.take_while(|_| began.elapsed() < TIME_BUDGET) {
            let gist = gist(&text);
            if gist.len() > 3 && (self.0.len() < MOST_VECTORS || self.0.contains_key(&gist)) {
                cosines.push((
                    at,
                    self.0
                        .entry(gist)
                        .or_insert_with_key(|gist| embedder.embed(gist, PIECE_TOKENS).vector)
                        .cosine(&query),
                ));
            }
        }
        cosines
    }
}
