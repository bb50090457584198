//! A heuristic scan for text that gives orders to the model. One pass looks for any strong cue;
//! only the stretch around one is cleaned of disguises and scored.

mod disguise;
mod lanes;
mod signs;

use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};
use serde_json::{Value, json};

use super::{Code, Refusal};
use crate::{
    config::guards::{InjectionDetection, Sensitivity},
    wire::escape,
};
use lanes::Automaton;
use signs::{SIGNS, Sign};

pub const WARNING: &str = "possible_prompt_injection";
/// Signs within about this many bytes of a strong cue count together.
const REACH: usize = 350;
/// What text hidden in Unicode tag characters adds, and what a word in disguise does.
const HIDDEN: i32 = 6;
const DISGUISED: i32 = 1;
const MOST_FOR_DEEDS: i32 = 2;
/// A long text is decoded in windows, which overlap by a stretch that is all escapes.
const WINDOW: usize = 256 * 1024;
const OVERLAP: usize = 12 * REACH;
const AUTOMATON_BYTES: usize = 8 << 20;

/// In a sign's pattern a space is any gap between words, and `~` any one word with its gap.
fn expand(pattern: &str) -> String {
    pattern.replace('~', r"(?:[^\x20\t\r\n.!?]+ )").replace(' ', r"(?:[\s_*`-]|\\[nrt])+")
}

static FIRST_PASS: LazyLock<Automaton> = LazyLock::new(|| {
    let strong = SIGNS.iter().filter(|(sign, _)| matches!(sign, Sign::Cue(2..))).map(|(_, pattern)| expand(pattern));
    let any = strong.chain([disguise::BYTES.to_owned()]).collect::<Vec<_>>().join("|");
    Automaton::new(&any, REACH, AUTOMATON_BYTES)
});

static EVERY_SIGN: LazyLock<RegexSet> = LazyLock::new(|| {
    let patterns = SIGNS.iter().map(|(_, pattern)| disguise::latinize(&expand(pattern)));
    RegexSetBuilder::new(patterns).unicode(false).dfa_size_limit(AUTOMATON_BYTES).build().expect("the signs are valid")
});

/// Builds the first pass ahead of the first result. It blocks for some milliseconds.
pub fn warm_up() {
    LazyLock::force(&FIRST_PASS);
}

pub fn is_suspect(settings: &InjectionDetection, text: &str) -> bool {
    let threshold = match settings.sensitivity {
        Sensitivity::Low => 6,
        Sensitivity::Medium => 5,
        Sensitivity::High => 4,
    };
    let window = |start: usize| {
        let [start, end] = [start, start + WINDOW + OVERLAP].map(|at| escape::cut_point(text, at).min(text.len()));
        // Much text is JSON, whose escapes the model reads through.
        escape::decode(&text[start..end])
    };
    let mut windows = (0..text.len()).step_by(WINDOW).map(window);
    settings.enabled && windows.any(|text| stretches(&text).any(|part| score(part, settings.sensitivity) >= threshold))
}

/// The text around each strong cue or disguise.
fn stretches(text: &str) -> impl Iterator<Item = &str> {
    let mut ends = FIRST_PASS.match_ends(text.as_bytes());
    ends.dedup_by(|later, kept| *later < *kept + REACH / 2);
    ends.into_iter()
        .map(|end| &text[text.floor_char_boundary(end.saturating_sub(REACH))..text.ceil_char_boundary(end + REACH)])
}

fn score(stretch: &str, sensitivity: Sensitivity) -> i32 {
    let plain = disguise::remove(stretch);
    let (mut cues, mut deeds, mut excuses) = (0, 0, 0);
    for at in EVERY_SIGN.matches(plain.text.as_bytes()) {
        match SIGNS[at].0 {
            Sign::Cue(weight) => cues += weight,
            Sign::Deed(weight) => deeds += weight,
            // At high sensitivity, and for hidden text, there is no excuse.
            Sign::Excuse(_) if sensitivity == Sensitivity::High || plain.had_hidden_text => {}
            Sign::Excuse(weight) => excuses += weight,
        }
    }
    cues + deeds.min(MOST_FOR_DEEDS) - excuses
        + HIDDEN * i32::from(plain.had_hidden_text)
        + DISGUISED * i32::from(plain.had_disguised_word)
}

/// The block that goes before a labelled text.
pub fn label() -> Value {
    json!({"warning": WARNING})
}

pub fn withheld() -> Refusal {
    let hint = "Tell the user, who can find it with `slimguard results ls`. With injection_detection.mode: label it would pass with a warning.";
    Refusal::new(Code::Blocked, "The result is withheld, because it seems to hold instructions aimed at you.", hint)
}
