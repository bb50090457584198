//! Pages of a text, and the cursors that lead from one to the next.

use std::ops::Range;

use super::tokens;
use crate::digest;

/// How much one reply may hold.
#[derive(Clone, Copy, Debug)]
pub struct PageSize {
    pub tokens: usize,
    /// Counted as JSON spells the text.
    pub bytes: usize,
}

/// The part of a text that is still to be read. It holds no state, so it works in any process.
#[derive(Clone, Debug, PartialEq)]
pub struct Cursor(pub Range<usize>);

impl PageSize {
    /// The longest start of `text` that fits, and at least one character.
    pub fn fit(self, text: &str) -> &str {
        let (head, mut spelled) = (tokens::head(text, self.tokens), 0);
        let over = head.bytes().position(|byte| {
            spelled += match byte {
                b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
                ..b' ' => 6,
                _ => 1,
            };
            spelled > self.bytes
        });
        &head[..head.floor_char_boundary(over.unwrap_or(head.len())).max(head.ceil_char_boundary(1))]
    }
}

impl Cursor {
    /// The check digits tie it to one result, so a mistyped or borrowed cursor is refused rather
    /// than silently skipping text.
    pub fn encode(&self, result_ref: &str) -> String {
        let place = format!("{}-{}", self.0.start, self.0.end);
        format!("{place}-{}", digest::short([result_ref, &place].concat(), 4))
    }

    pub fn decode(text: &str, result_ref: &str) -> Option<Self> {
        let mut numbers = text.split('-').map(str::parse);
        let cursor = Self(numbers.next()?.ok()?..numbers.next()?.ok()?);
        (cursor.0.start <= cursor.0.end && cursor.encode(result_ref) == text).then_some(cursor)
    }

    /// The part of the text that the next page is cut from. It reaches past any page's end, so
    /// that a page can tell whether it is the last.
    pub fn reach(&self, size: PageSize) -> Range<usize> {
        const LONGEST_CHARACTER: usize = 4;
        let most = size.bytes.min(size.tokens.saturating_mul(tokens::MOST_BYTES_PER_TOKEN));
        self.0.start..self.0.end.min(self.0.start + most + 2 * LONGEST_CHARACTER)
    }

    /// The next page out of `window`, which starts at `offset` in the text and covers [`Self::reach`],
    /// and the cursor after it unless it is the last. `None` if the cursor points into a character.
    pub fn page<'a>(&self, offset: usize, window: &'a str, size: PageSize) -> Option<(&'a str, Option<Self>)> {
        let rest = window.get(self.0.start.checked_sub(offset)?..window.len().min(self.0.end - offset))?;
        let fitting = size.fit(rest);
        let page = if fitting.len() < rest.len() { tokens::whole_lines(fitting) } else { fitting };
        let next = self.0.start + page.len();
        Some((page, (next < self.0.end && !page.is_empty()).then_some(Self(next..self.0.end))))
    }
}
