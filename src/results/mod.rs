//! Making sense of a big text: its kind, its outline, its pages and lines, the fragments that answer
//! a query, and jq. These are pure functions; nothing here touches the disk.

mod columns;
mod document;
mod formats;
mod fragments;
pub mod jq;
mod kind;
pub mod lines;
mod meaning;
mod outline;
pub mod page;
mod pieces;
pub mod text_map;
pub mod tokens;

use crate::pattern;
pub use document::{Document, Part};
pub use kind::Kind;
pub use outline::outline;

/// At most `longest` characters of `text` on one line, with a mark if any are left out.
fn clip(text: &str, longest: usize) -> String {
    let text = text.trim();
    let mut clipped: String =
        text.chars().take(longest).map(|character| if character.is_control() { ' ' } else { character }).collect();
    if text.chars().nth(longest).is_some() {
        clipped.push('…');
    }
    clipped
}

/// A number of things, as `1 row` or `2 rows`.
fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// `None` if the job panics. Parsers meet any text here, and their faults must not cost anyone a result.
pub fn attempt<T>(job: impl FnOnce() -> T) -> Option<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(job)).ok()
}
