//! Text to search terms: NFKC, identifiers split and also kept whole, stop words dropped, English
//! stemmed, and scripts that have no spaces cut into pairs of characters.

use std::borrow::Cow;

use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

/// Anything longer is encoded data, and only its start is worth finding.
const LONGEST_TERM: usize = 64;
/// Bounds the memory of stems already worked out.
const REMEMBERED_STEMS: usize = 50_000;

/// Holds the stems that it has worked out, since most words of a text are repeats.
#[derive(Default)]
pub struct Analyzer {
    stems: HashMap<Box<str>, Box<str>>,
    lowered: String,
}

impl Analyzer {
    pub fn terms_of(text: &str) -> Vec<String> {
        let mut terms = Vec::new();
        Self::default().analyze(text, &mut |term| terms.push(term.to_owned()));
        terms
    }

    /// Calls `emit` with each term of `text`, in order.
    pub fn analyze(&mut self, text: &str, emit: &mut dyn FnMut(&str)) {
        let normal = text.is_ascii() || is_nfkc_quick(text.chars()) == IsNormalized::Yes;
        let text: Cow<str> = if normal { text.into() } else { text.nfkc().collect::<String>().into() };
        let in_word =
            |character: char| !is_unspaced(character) && (character.is_alphanumeric() || "_-".contains(character));
        for word in text.split(|character| !in_word(character)).filter(|word| !word.is_empty()) {
            let mut parts = 0;
            for part in split_identifier(word) {
                self.term(part, emit);
                parts += 1;
            }
            if parts > 1 {
                self.term(word, emit);
            }
        }
        if !text.is_ascii() {
            text.split(|character| !is_unspaced(character))
                .filter(|run| !run.is_empty())
                .for_each(|run| pairs(run, emit));
        }
    }

    fn term(&mut self, word: &str, emit: &mut dyn FnMut(&str)) {
        let Self { stems, lowered } = self;
        let word = &word[..word.floor_char_boundary(LONGEST_TERM)];
        lowered.clear();
        if word.is_ascii() {
            lowered.extend(word.split(['_', '-']));
            lowered.make_ascii_lowercase();
        } else {
            lowered.extend(word.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase));
        }
        if !lowered.bytes().all(|byte| byte.is_ascii_lowercase()) {
            emit(lowered);
        } else if let Some(stem) = stems.get(lowered.as_str()) {
            emit(stem);
        } else if !is_stop_word(lowered) {
            let stem = Stemmer::new(Algorithm::English).stem(lowered);
            emit(&stem);
            if stems.len() < REMEMBERED_STEMS {
                stems.insert(lowered.as_str().into(), stem.into());
            }
        }
    }
}

/// The words of an identifier in any style: `getHTTPStatus`, `get_http_status`, `get-http.status`.
pub fn split_identifier(identifier: &str) -> impl Iterator<Item = &str> {
    identifier.split(|character: char| !character.is_alphanumeric()).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let bytes = rest.as_bytes();
            let starts_word = |&at: &usize| {
                let ends_acronym = || bytes[at - 1].is_ascii_uppercase() && begins_lower_case_word(&bytes[at + 1..]);
                bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || ends_acronym())
            };
            let word;
            (word, rest) = rest.split_at((1..bytes.len()).find(starts_word).unwrap_or(bytes.len()));
            (!word.is_empty()).then_some(word)
        })
    })
}

/// A lone `s` after capitals is a plural, as in `URLs`.
fn begins_lower_case_word(rest: &[u8]) -> bool {
    let length = rest.iter().take_while(|byte| byte.is_ascii_lowercase()).count();
    length > 1 || (length == 1 && rest[0] != b's')
}

fn pairs(run: &str, emit: &mut dyn FnMut(&str)) {
    let edges: Vec<usize> = run.char_indices().map(|(at, _)| at).chain([run.len()]).collect();
    match edges.len() {
        2 => emit(run),
        _ => edges.array_windows().for_each(|&[from, _, to]| emit(&run[from..to])),
    }
}

/// Thai, Lao, kana, Chinese characters and Hangul.
fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}'
        | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2ffff}')
}

#[rustfmt::skip]
fn is_stop_word(word: &str) -> bool {
    matches!(word,
        "" | "a" | "about" | "am" | "an" | "and" | "any" | "are" | "as" | "at" | "be" | "been" | "but" | "by" | "can"
        | "could" | "did" | "do" | "does" | "for" | "from" | "had" | "has" | "have" | "he" | "her" | "his" | "how" | "i"
        | "if" | "in" | "into" | "is" | "it" | "its" | "me" | "my" | "of" | "on" | "or" | "our" | "please" | "s" | "she"
        | "should" | "so" | "some" | "than" | "that" | "the" | "their" | "them" | "then" | "there" | "these" | "they"
        | "this" | "those" | "to" | "was" | "we" | "were" | "what" | "when" | "where" | "which" | "who" | "why" | "will"
        | "with" | "would" | "you" | "your")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_becomes_terms() {
        for (text, terms) in [
            ("Listing the files", "list file"),
            ("getHTTPStatus", "get http status gethttpstatus"),
            ("create_issue URLs", "creat issu createissu url"),
            ("ｆｕｌｌ width", "full width"),
            ("读取文件 now", "now 读取 取文 文件"),
        ] {
            assert_eq!(Analyzer::terms_of(text).join(" "), terms);
        }
    }
}
