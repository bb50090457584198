//! A result's text, with what has been worked out about it so far.

use std::{ops::Range, sync::OnceLock};

use super::{Kind, attempt, fragments::Index};

pub struct Document {
    pub text: String,
    /// Where `structuredContent` starts in the text, if it is there.
    pub structure_at: Option<usize>,
    parts: OnceLock<Vec<Part>>,
    pub(super) index: OnceLock<Index>,
}

/// A stretch of the text that is of one kind.
pub struct Part {
    pub range: Range<usize>,
    pub kind: Kind,
}

impl Document {
    pub fn new(text: String, structure_at: Option<usize>) -> Self {
        Self { text, structure_at, parts: OnceLock::new(), index: OnceLock::new() }
    }

    /// The text blocks, then `structuredContent`, where there is each.
    pub(super) fn parts(&self) -> &[Part] {
        self.parts.get_or_init(|| {
            let end = self.structure_at.unwrap_or(self.text.len());
            let start = self.text.strip_prefix('\u{feff}').map_or(0, |_| '\u{feff}'.len_utf8()).min(end);
            let kind = attempt(|| Kind::of(&self.text[start..end])).unwrap_or(Kind::Text);
            let blocks = Part { kind, range: start..end };
            [blocks]
                .into_iter()
                .chain(self.structure_at.map(|at| Part { range: at..self.text.len(), kind: Kind::Json }))
                .collect()
        })
    }

    /// The largest part.
    pub fn main(&self) -> &Part {
        self.parts().iter().max_by_key(|part| part.range.len()).expect("there is always a first part")
    }

    /// The part that a jq filter gets: the text's JSON, else `structuredContent`, else the text.
    pub(super) fn filtered(&self) -> &Part {
        let parts = self.parts();
        parts.iter().find(|part| matches!(part.kind, Kind::Json | Kind::JsonLines)).unwrap_or(&parts[0])
    }

    pub(super) fn text_of(&self, part: &Part) -> &str {
        &self.text[part.range.clone()]
    }
}
