//! BM25F: BM25 over documents whose fields have different weights. With one field it is plain BM25.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::Analyzer;

const K1: f32 = 1.2;
const B: f32 = 0.75;

/// Terms are kept as hashes, which keeps the index of a log full of unique ids small.
#[derive(Clone, Copy)]
struct Posting {
    term: Term,
    count: u8,
    field: u8,
    document: u32,
}

/// 48 bits, so that a posting takes 12 bytes. A word of a query matches one of a million others by chance once in 280 million.
type Term = [u16; 3];

pub struct Bm25Builder {
    weights: &'static [f32],
    analyzer: Analyzer,
    postings: Vec<Posting>,
    /// The length of each field of each document.
    lengths: Vec<u32>,
    terms: Vec<Term>,
}

pub struct Bm25 {
    fields: usize,
    /// By term, then document.
    postings: Vec<Posting>,
    /// What one occurrence in each field of each document is worth.
    worth: Vec<f32>,
}

fn hash(term: &str) -> Term {
    let hash = FixedState::default().hash_one(term);
    [0, 16, 32].map(|shift| (hash >> shift) as u16)
}

impl Bm25Builder {
    pub fn new(weights: &'static [f32]) -> Self {
        Self { weights, analyzer: Analyzer::default(), postings: Vec::new(), lengths: Vec::new(), terms: Vec::new() }
    }

    /// Makes room for a text of this size. Room that is never used costs no memory, while growing would hold two copies.
    #[must_use]
    pub fn expecting(mut self, bytes: usize) -> Self {
        self.postings.reserve(bytes / 3);
        self
    }

    /// Adds a document: one text for each weight.
    pub fn add(&mut self, fields: &[&str]) {
        let document = (self.lengths.len() / self.weights.len()) as u32;
        for (field, text) in (0..).zip(fields) {
            self.terms.clear();
            self.analyzer.analyze(text, &mut |term| self.terms.push(hash(term)));
            self.terms.sort_unstable();
            self.lengths.push(self.terms.len() as u32);
            self.postings.extend(self.terms.chunk_by(Term::eq).map(|repeats| Posting {
                term: repeats[0],
                document,
                count: repeats.len().try_into().unwrap_or(u8::MAX),
                field,
            }));
        }
    }

    pub fn finish(self) -> Bm25 {
        let Self { weights, mut postings, lengths, .. } = self;
        let fields = weights.len();
        let mean = |field: usize| {
            let total: f64 = lengths.iter().skip(field).step_by(fields).map(|&length| f64::from(length)).sum();
            (total * fields as f64 / lengths.len().max(1) as f64).max(1.0) as f32
        };
        let means: Vec<f32> = (0..fields).map(mean).collect();
        let worth = (lengths.iter().zip((0..fields).cycle()))
            .map(|(&length, field)| weights[field] / (1.0 - B + B * length as f32 / means[field]))
            .collect();
        postings.sort_unstable_by_key(|posting| (posting.term, posting.document));
        Bm25 { fields, postings, worth }
    }
}

impl Bm25 {
    pub fn documents(&self) -> usize {
        self.worth.len() / self.fields
    }

    pub fn knows(&self, term: &str) -> bool {
        !self.postings_of(term).is_empty()
    }

    /// Every document's score. Any term may match, and a repeated one counts once.
    pub fn scores(&self, terms: &[String]) -> Vec<f32> {
        let mut scores = vec![0.0; self.documents()];
        let mut terms: Vec<&String> = terms.iter().collect();
        terms.sort_unstable();
        terms.dedup();
        for term in terms {
            let rarity = self.rarity(term);
            for occurrences in self.by_document(term) {
                let document = occurrences[0].document as usize;
                let worth = &self.worth[document * self.fields..];
                let frequency: f32 =
                    occurrences.iter().map(|at| f32::from(at.count) * worth[usize::from(at.field)]).sum();
                scores[document] += rarity * frequency * (K1 + 1.0) / (frequency + K1);
            }
        }
        scores
    }

    pub fn holds(&self, document: usize, term: &str) -> bool {
        self.postings_of(term).binary_search_by_key(&(document as u32), |posting| posting.document).is_ok()
    }

    /// A term's inverse document frequency.
    pub fn rarity(&self, term: &str) -> f32 {
        let holders = self.by_document(term).count() as f32;
        (1.0 + (self.documents() as f32 - holders + 0.5) / (holders + 0.5)).ln()
    }

    fn by_document(&self, term: &str) -> impl Iterator<Item = &[Posting]> {
        self.postings_of(term).chunk_by(|one, other| one.document == other.document)
    }

    fn postings_of(&self, term: &str) -> &[Posting] {
        let term = hash(term);
        let from = &self.postings[self.postings.partition_point(|posting| posting.term < term)..];
        &from[..from.partition_point(|posting| posting.term == term)]
    }
}
