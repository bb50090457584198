//! A model's tokenizer. rten-text's cannot move between threads, so it lives on one of its own.

use std::{path::PathBuf, sync::mpsc};

use rten_text::tokenizer::EncodeOptions;

/// Few word pieces are longer, so more of a text cannot matter.
const MOST_BYTES_PER_TOKEN: usize = 12;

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
                for (text, most_tokens, done) in waiting {
                    let encoded = tokenizer
                        .encode(text.as_str(), Some(EncodeOptions { max_chunk_len: Some(most_tokens), overlap: 0 }));
                    let _ = done.send(
                        encoded.ok().map(|encoded| encoded.token_ids().iter().map(|id| id.cast_signed()).collect()),
                    );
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
