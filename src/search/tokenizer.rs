//! A model's tokenizer. rten-text's cannot move between threads, so it lives on one of its own.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::mpsc,
};

use rten_text::tokenizer::EncodeOptions;

/// Few word pieces are longer, so more of a text cannot matter.
const MOST_BYTES_PER_TOKEN: usize = 12;
const MOST_PIECES_PER_WORD: usize = 100;

type Job = (String, usize, mpsc::Sender<Option<Vec<i32>>>);

/// Its thread ends when it is dropped.
pub struct Tokenizer(mpsc::Sender<Job>);

impl Tokenizer {
    pub fn load(path: PathBuf) -> Result<Self, String> {
        let ((jobs, waiting), (failure, failed)) = (mpsc::channel::<Job>(), mpsc::channel());
        std::thread::spawn(move || match rten_text::Tokenizer::from_file(path) {
            Err(error) => drop(failure.send(format!("{error}; only WordPiece and BPE tokenizers are supported"))),
            Ok(tokenizer) => {
                drop(failure);
                let padding = padding(&tokenizer);
                for (text, most_tokens, done) in waiting {
                    let _ = done.send(encode(&tokenizer, &(text + &padding), most_tokens));
                }
            }
        });
        failed.recv().map_or(Ok(Self(jobs)), Err)
    }

    /// The ids of the first `most_tokens` tokens of a text.
    pub fn ids(&self, text: &str, most_tokens: usize) -> Option<Vec<i32>> {
        // BERT takes each Chinese character as a word, and rten-text leaves that to its caller.
        let mut spaced = String::new();
        for character in text[..text.floor_char_boundary(most_tokens * MOST_BYTES_PER_TOKEN)].chars() {
            if matches!(character, '\u{3400}'..='\u{9fff}') {
                spaced.extend([' ', character, ' '])
            } else {
                spaced.push(character)
            }
        }
        let (done, encoded) = mpsc::channel();
        self.0.send((spaced, most_tokens, done)).ok()?;
        encoded.recv().ok()?
    }
}

/// A text that makes the tokenizer panic costs that text, not the thread.
fn encode(tokenizer: &rten_text::Tokenizer, text: &str, most_tokens: usize) -> Option<Vec<i32>> {
    let options = EncodeOptions { max_chunk_len: Some(most_tokens), overlap: 0 };
    let encoded = catch_unwind(AssertUnwindSafe(|| tokenizer.encode(text, Some(options)))).ok()?.ok()?;
    Some(encoded.token_ids().iter().map(|id| id.cast_signed()).collect())
}

/// rten-text 0.27 counts each `##` of a word's pieces into their offsets, and panics when one then lies
/// past the end of the text, as for a lone rare word. Trailing spaces make room, where they are no tokens.
fn padding(tokenizer: &rten_text::Tokenizer) -> String {
    let spaces = " ".repeat("##".len() * MOST_PIECES_PER_WORD);
    let is_ignored = encode(tokenizer, "a", 16) == encode(tokenizer, &format!("a{spaces}"), 16);
    if is_ignored { spaces } else { String::new() }
}
