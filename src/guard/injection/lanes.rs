//! Runs one lazy DFA over several parts of a text at once. Each step of a DFA waits for the one before it, so a single
//! search leaves the processor mostly idle.

use parking_lot::Mutex;
use regex_automata::{
    MatchKind,
    hybrid::dfa::{Cache, DFA},
    nfa::thompson,
    util::{start, syntax},
};

const LANES: usize = 4;
const NEVER_QUITS: &str = "the DFA is not set to give up";

pub struct Automaton {
    dfa: DFA,
    /// Shared by all threads, since filling a new one takes longer than most searches.
    caches: Mutex<Vec<Cache>>,
    /// How far lanes overlap. A longer match may be missed.
    longest_match: usize,
}

impl Automaton {
    /// `pattern` is over bytes, in any letter case.
    pub fn new(pattern: &str, longest_match: usize, cache_bytes: usize) -> Self {
        let dfa = DFA::builder()
            .syntax(syntax::Config::new().unicode(false).utf8(false).case_insensitive(true))
            .thompson(thompson::Config::new().utf8(false))
            .configure(
                DFA::config().match_kind(MatchKind::All).cache_capacity(cache_bytes).skip_cache_capacity_check(true),
            )
            .build(pattern)
            .expect("the pattern is valid");
        Self { dfa, caches: Mutex::default(), longest_match }
    }

    /// Where matches end, in order. The edges of lanes count as edges of the text too.
    pub fn match_ends(&self, text: &[u8]) -> Vec<usize> {
        let mut cache = self.caches.lock().pop().unwrap_or_else(|| self.dfa.create_cache());
        let side_by_side = (text.len() > 2 * self.longest_match).then(|| self.run::<LANES>(&mut cache, text)).flatten();
        let mut ends = side_by_side.or_else(|| self.run::<1>(&mut cache, text)).unwrap_or_default();
        self.caches.lock().push(cache);
        ends.sort_unstable();
        ends
    }

    /// `None` if the cache was emptied on the way, which only a single lane's state survives.
    fn run<const N: usize>(&self, cache: &mut Cache, text: &[u8]) -> Option<Vec<usize>> {
        let (dfa, overlap) = (&self.dfa, if N > 1 { self.longest_match } else { 0 });
        let length = (text.len() + (N - 1) * overlap).div_ceil(N);
        let starts: [usize; N] = std::array::from_fn(|lane| (lane * (length - overlap)).min(text.len() - length));
        let lanes = starts.map(|start| &text[start..][..length]);
        let mut states = [dfa.start_state(cache, &start::Config::new()).expect(NEVER_QUITS); N];
        let (clears, mut at, mut ends) = (cache.clear_count(), 0, Vec::new());
        while at <= length {
            // A state is tagged if it is a match, or not yet worked out.
            let mut is_plain = !states.iter().any(|state| state.is_tagged());
            while is_plain && at < length {
                let (mut next, mut is_tagged) = (states, false);
                for lane in 0..N {
                    next[lane] = dfa.next_state_untagged(cache, states[lane], lanes[lane][at]);
                    is_tagged |= next[lane].is_tagged();
                }
                is_plain = !is_tagged;
                if is_plain {
                    (states, at) = (next, at + 1);
                }
            }
            for (lane, state) in states.iter_mut().enumerate() {
                let next = match lanes[lane].get(at) {
                    Some(&byte) => dfa.next_state(cache, *state, byte),
                    None => dfa.next_eoi_state(cache, *state),
                };
                *state = next.expect(NEVER_QUITS);
                if N > 1 && cache.clear_count() != clears {
                    return None;
                }
                // A match shows one byte after its end.
                ends.extend(state.is_match().then_some(starts[lane] + at));
            }
            at += 1;
        }
        Some(ends)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_match_is_found_wherever_it_lies_and_however_small_the_cache() {
        let mut random = fastrand::Rng::with_seed(1);
        for cache_bytes in [0, 1 << 20] {
            let automaton = Automaton::new("a[ab]{5}c", 7, cache_bytes);
            for length in 0..400 {
                let text: Vec<u8> = (0..length).map(|_| b"aAbbc"[random.usize(..5)]).collect();
                let fits = |part: &[u8]| part[0] | 32 == b'a' && part.iter().position(|&byte| byte == b'c') == Some(6);
                let expected = Vec::from_iter((7..=length).filter(|&end| fits(&text[end - 7..end])));
                let mut ends = automaton.match_ends(&text);
                ends.dedup();
                assert_eq!(ends, expected);
            }
        }
    }
}
