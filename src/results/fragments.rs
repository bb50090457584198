//! The fragments of a text that best answer a query, verbatim, each labelled with where it lies.

use std::{borrow::Cow, collections::BTreeMap, fmt::Write, ops::Range, sync::Arc};

use foldhash::{HashMap, HashSet};

use super::{
    Document, Kind,
    formats::markup,
    meaning::Meanings,
    page::PageSize,
    pieces::{self, Piece, Pieces},
    tokens,
};
use crate::{
    search::{self, Analyzer, Bm25, Bm25Builder, Embedder},
    wire::escape,
};

/// A piece's own words, and those of its headings or its record's name.
const WEIGHTS: [f32; 2] = [1.0, 1.0];
/// How many of the best pieces get a closer look, and a chance at the budget.
const CANDIDATES: usize = 120;
/// What having all of the query's words side by side, in order, adds to a score.
const PHRASE_BONUS: f32 = 0.5;
/// In running text, the piece after a good one is worth this share of its score, and the one before half of that.
const NEXT_SHARE: f32 = 0.7;
/// Each further piece that differs from a chosen one only in its digits is worth this share of the last.
const REPEAT_SHARE: f32 = 0.8;
/// Words answer a query well enough when the best piece has this share of it.
const STRONG_COVERAGE: f32 = 0.85;
/// The share of words in a score when meaning counts too.
const WORDS_SHARE: f32 = 0.2;
/// A text in which nothing comes nearer than this is not about the query.
const LEAST_COSINE: f32 = 0.25;
const SHORTEST_PREFIX: usize = 3;
const LABEL_TOKENS: usize = 8;

pub struct Index {
    pieces: Pieces,
    bm25: Bm25,
    /// The line on which each piece starts.
    lines: Vec<u32>,
    meanings: parking_lot::Mutex<Meanings>,
}

pub struct Fragments {
    pub text: String,
    pub shown: usize,
    /// How many pieces have any word of the query.
    pub matching: usize,
}

/// A piece as words: escapes decoded, markup gone.
fn words<'a>(text: &'a str, piece: &Piece) -> Cow<'a, str> {
    let text = &text[piece.range()];
    match piece.kind {
        Kind::Json | Kind::JsonLines | Kind::Python => escape::decode(text),
        Kind::Html => markup::html_text(text, true).into(),
        _ => text.into(),
    }
}

impl Index {
    fn new(document: &Document) -> Self {
        let (pieces, mut builder) = (pieces::cut(document), Bm25Builder::new(&WEIGHTS).expecting(document.text.len()));
        let (mut lines, mut line, mut counted) = (Vec::with_capacity(pieces.all.len()), 1, 0);
        for piece in &pieces.all {
            let context = &pieces.contexts[piece.context as usize];
            // The numbers in a path are places, and would pass for ids.
            let keys = context.path.split(['[', ']']).step_by(2).chain([" ", &context.names]);
            builder.add(&[&words(&document.text, piece), &keys.collect::<String>()]);
            line += memchr::memchr_iter(b'\n', &document.text.as_bytes()[counted..piece.start as usize]).count() as u32;
            counted = piece.start as usize;
            lines.push(line);
        }
        Self { pieces, bm25: builder.finish(), lines, meanings: Default::default() }
    }

    /// The query's terms. One that the text lacks stands for its longest start that the text has, as `Japanese` for `Japan`.
    fn terms(&self, query: &str) -> Vec<String> {
        let known = |term: String| {
            let is_word = term.bytes().all(|byte| byte.is_ascii_alphabetic());
            let starts = (SHORTEST_PREFIX..=term.len()).rev().filter(|_| is_word).map(|length| &term[..length]);
            starts.into_iter().find(|start| self.bm25.knows(start)).map_or_else(|| term.clone(), str::to_owned)
        };
        Analyzer::terms_of(query).into_iter().map(known).collect()
    }

    /// The share of the query that a piece has, with each term weighed by its rarity.
    fn coverage(&self, at: usize, terms: &[(&String, f32)]) -> f32 {
        let held: f32 = terms.iter().filter(|(term, _)| self.bm25.holds(at, term)).map(|(_, rarity)| rarity).sum();
        held / terms.iter().map(|(_, rarity)| rarity).sum::<f32>()
    }

    /// The best pieces by their words, with their scores, best first; and the first one's coverage.
    fn rank(&self, text: &str, terms: &[String], scores: &[f32]) -> (Vec<(usize, f32)>, f32) {
        let weighed: Vec<(&String, f32)> = terms.iter().map(|term| (term, self.bm25.rarity(term))).collect();
        let pairs: HashSet<&[String; 2]> = terms.array_windows().collect();
        let (mut analyzer, mut own) = (Analyzer::default(), Vec::new());
        let mut rescore = |at: usize| {
            own.clear();
            analyzer.analyze(&words(text, &self.pieces.all[at]), &mut |term| own.push(term.to_owned()));
            let together = pairs.iter().filter(|&&pair| own.array_windows().any(|other| other == pair)).count();
            (
                at,
                scores[at]
                    * self.coverage(at, &weighed).powi(2)
                    * (1.0 + PHRASE_BONUS * together as f32 / pairs.len().max(1) as f32),
            )
        };
        let mut best: Vec<(usize, f32)> = search::best(scores, CANDIDATES).into_iter().map(&mut rescore).collect();
        by_score(&mut best);
        let mut repeats = HashMap::<String, i32>::default();
        for (at, score) in best.iter_mut().filter(|(at, _)| self.pieces.all[*at].kind == Kind::Log) {
            let count = repeats
                .entry(text[self.pieces.all[*at].range()].replace(|digit: char| digit.is_ascii_digit(), ""))
                .or_default();
            *score *= REPEAT_SHARE.powi(*count);
            *count += 1;
        }
        by_score(&mut best);
        let coverage = best.first().map_or(0.0, |&(at, _)| self.coverage(at, &weighed));
        (best, coverage)
    }

    /// Ranks by words and meaning together. The best piece by words stays first.
    fn rank_by_meaning(
        &self,
        text: &str,
        query: &str,
        embedder: &Embedder,
        scores: &[f32],
        by_words: Vec<(usize, f32)>,
    ) -> Vec<(usize, f32)> {
        let all = &self.pieces.all;
        // What a text is about, and how it came out, is mostly said at its two ends.
        let from_both_ends = (0..all.len()).map(|nth| if nth % 2 == 0 { nth / 2 } else { all.len() - 1 - nth / 2 });
        let (likeliest, mut seen) = (by_words.iter().take(CANDIDATES / 2).map(|&(at, _)| at), HashSet::default());
        let pieces = likeliest.chain(from_both_ends).filter(|&at| seen.insert(at));
        let pieces = pieces.map(|at| {
            (at, format!("{} {}", self.pieces.contexts[all[at].context as usize].names, words(text, &all[at])))
        });
        let near = self.meanings.lock().cosines(embedder, query, pieces);
        if near.iter().all(|&(_, cosine)| cosine < LEAST_COSINE) {
            return by_words;
        }
        let (words, cosines): (Vec<f32>, Vec<_>) = near.iter().map(|&(at, cosine)| (scores[at], Some(cosine))).unzip();
        let fused = search::fuse(&words, &cosines, WORDS_SHARE);
        let mut ranked: Vec<(usize, f32)> =
            search::best(&fused, CANDIDATES).into_iter().map(|nth| (near[nth].0, fused[nth])).collect();
        ranked.splice(..0, by_words.first().map(|&(at, _)| (at, ranked[0].1)));
        ranked
    }

    /// Adds the neighbours of the very best pieces, where what answers a question often runs on.
    fn with_neighbours(&self, mut ranked: Vec<(usize, f32)>) -> Vec<(usize, f32)> {
        for (at, score) in ranked.iter().copied().take(2).collect::<Vec<_>>() {
            let piece = &self.pieces.all[at];
            let runs_on = !matches!(piece.kind, Kind::Table | Kind::Files) && !self.is_whole_record(piece);
            for (near, share) in [(at + 1, NEXT_SHARE), (at.wrapping_sub(1), NEXT_SHARE / 2.0)] {
                if runs_on && self.pieces.all.get(near).is_some_and(|near| near.context == piece.context) {
                    ranked.push((near, score * share));
                }
            }
        }
        by_score(&mut ranked);
        ranked
    }

    fn is_whole_record(&self, piece: &Piece) -> bool {
        matches!(piece.kind, Kind::Json | Kind::JsonLines | Kind::Python)
            && self.pieces.contexts[piece.context as usize].names.is_empty()
    }

    /// Where a run of pieces lies.
    fn label(&self, text: &str, run: &Range<usize>) -> String {
        let (first, last) = (&self.pieces.all[run.start], &self.pieces.all[run.end - 1]);
        let context = &self.pieces.contexts[first.context as usize];
        let (from, to) = (
            self.lines[run.start],
            self.lines[run.end - 1] + text[last.range()].trim_end().matches('\n').count() as u32,
        );
        let mut label = if from == to { format!("[line {from}") } else { format!("[lines {from}-{to}") };
        if !context.path.is_empty() {
            let _ = write!(label, " {}{}", if context.path.starts_with('.') { "" } else { "." }, context.path);
        }
        if !context.names.is_empty() {
            let _ = write!(label, " · {}", context.names);
        }
        label + "]"
    }

    /// Fills the budget, best first. Pieces that touch are shown as one.
    fn render(&self, text: &str, ranked: &[(usize, f32)], size: PageSize) -> (String, usize) {
        let header =
            self.pieces.header.clone().map(|header| {
                format!("[header]\n{}\n", PageSize { tokens: size.tokens / 3, ..size }.fit(&text[header]))
            });
        let mut chosen = BTreeMap::new();
        let mut shown = header.clone().unwrap_or_default();
        for (rank, &(at, _)) in ranked.iter().enumerate() {
            let piece = &self.pieces.all[at];
            let spare = size.tokens.saturating_sub(tokens::estimate(&shown));
            let is_wanted = !chosen.contains_key(&at) && self.pieces.header != Some(piece.range());
            if !is_wanted || (!chosen.is_empty() && tokens::estimate(&text[piece.range()]) + LABEL_TOKENS / 2 > spare) {
                continue;
            }
            chosen.insert(at, rank);
            let with_it = header.clone().unwrap_or_default() + &self.show(text, &chosen);
            match size.fit(&with_it) {
                fitting if fitting.len() == with_it.len() => shown = with_it,
                // The best piece alone is over the budget, so its start is all that can be shown.
                fitting if chosen.len() == 1 => return (fitting.to_owned(), 1),
                _ => drop(chosen.remove(&at)),
            }
        }
        (shown, chosen.len())
    }

    /// `chosen` has each piece's rank.
    fn show(&self, text: &str, chosen: &BTreeMap<usize, usize>) -> String {
        let (all, mut runs) = (&self.pieces.all, Vec::<(usize, Range<usize>)>::new());
        for (&at, &rank) in chosen {
            match runs.last_mut() {
                Some((best, run)) if run.end == at && all[at - 1].context == all[at].context => {
                    (*best, run.end) = (rank.min(*best), at + 1)
                }
                _ => runs.push((rank, at..at + 1)),
            }
        }
        runs.sort_by_key(|(best, _)| *best);
        let fragment =
            |run: &Range<usize>| text[all[run.start].start as usize..all[run.end - 1].end as usize].trim_end();
        runs.iter().map(|(_, run)| format!("{}\n{}\n", self.label(text, run), fragment(run))).collect()
    }
}

fn by_score(pieces: &mut [(usize, f32)]) {
    pieces.sort_by(|one, other| other.1.total_cmp(&one.1));
}

impl Document {
    /// The first query builds the index, and later ones use it. `embedder` is asked for only when words match weakly.
    pub fn query(&self, query: &str, size: PageSize, embedder: impl FnOnce() -> Option<Arc<Embedder>>) -> Fragments {
        let (index, query) = (self.index.get_or_init(|| Index::new(self)), search::bounded(query));
        let terms = index.terms(query);
        let scores = index.bm25.scores(&terms);
        let (mut ranked, coverage) = index.rank(&self.text, &terms, &scores);
        if let Some(embedder) = (coverage < STRONG_COVERAGE).then(embedder).flatten() {
            ranked = index.rank_by_meaning(&self.text, query, &embedder, &scores, ranked);
        }
        let (text, shown) = index.render(&self.text, &index.with_neighbours(ranked), size);
        Fragments { text, shown, matching: scores.iter().filter(|&&score| score > 0.0).count().max(shown) }
    }
}
