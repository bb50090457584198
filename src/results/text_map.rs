//! Where a result's text lies in the result's own bytes. Only those bytes are stored; with this map
//! any part of the text is decoded from just the part of them that holds it.

use std::ops::Range;

use crate::wire::{Source, escape};

/// A page decodes at most this much on either side of what it needs.
const SPAN_BYTES: usize = 16 * 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Escaped = 0,
    Verbatim = 1,
    /// The newline between two parts, which stands nowhere in the result.
    Joint = 2,
}

/// The map as it is stored: for each span, little-endian `u32`s for where it ends in the text,
/// where it starts and ends in the result, and its form.
#[derive(Clone, Copy)]
pub struct TextMap<'a>(&'a [[u8; 16]]);

struct Span {
    text_end: usize,
    raw: Range<usize>,
    form: u32,
}

/// Decodes a result's text and maps it. `sources` must be slices of `raw`.
pub fn build(raw: &str, sources: &[Source]) -> (String, Vec<u8>) {
    let length = |source: &Source| match source {
        Source::Escaped(part) | Source::Verbatim(part) => part.len() + 1,
    };
    let (mut text, mut map) = (String::with_capacity(sources.iter().map(length).sum()), Vec::new());
    let mut note = |text_end: usize, piece: &str, form: Form| {
        let start = piece.as_ptr().addr() - raw.as_ptr().addr();
        map.extend(
            [text_end, start, start + piece.len(), form as usize]
                .map(|number| (number as u32).to_le_bytes())
                .as_flattened(),
        );
    };
    for (nth, source) in sources.iter().enumerate() {
        let (mut rest, form) = match *source {
            Source::Escaped(literal) => (literal, Form::Escaped),
            Source::Verbatim(json) => (json, Form::Verbatim),
        };
        if nth > 0 {
            text.push('\n');
            note(text.len(), &rest[..0], Form::Joint);
        }
        while !rest.is_empty() {
            let piece;
            if form == Form::Escaped {
                (piece, rest) = rest.split_at(escape::cut_point(rest, SPAN_BYTES));
                escape::decode_into(piece, &mut text);
            } else {
                (piece, rest) = rest.split_at(rest.ceil_char_boundary(SPAN_BYTES));
                text.push_str(piece);
            }
            note(text.len(), piece, form);
        }
    }
    (text, map)
}

impl<'a> TextMap<'a> {
    pub fn new(stored: &'a [u8]) -> Self {
        Self(stored.as_chunks().0)
    }

    pub fn text_bytes(self) -> usize {
        self.0.last().map_or(0, |span| Span::read(span).text_end)
    }

    /// Where `structuredContent` starts in the text, if it is there.
    pub fn structure_at(self) -> Option<usize> {
        let is_structure = |span: &[u8; 16]| Span::read(span).form == Form::Verbatim as u32;
        self.0
            .last()
            .is_some_and(is_structure)
            .then(|| Self(&self.0[..self.0.partition_point(|span| !is_structure(span))]).text_bytes())
    }

    /// Text that covers `wanted`, and the offset in the whole text at which it starts. `fetch`
    /// gives a range of the result's bytes.
    pub fn window<E>(
        self,
        wanted: Range<usize>,
        fetch: impl Fn(Range<usize>) -> Result<Vec<u8>, E>,
    ) -> Result<(usize, String), E> {
        let first = self.0.partition_point(|span| Span::read(span).text_end <= wanted.start);
        let last = self.0.partition_point(|span| Span::read(span).text_end < wanted.end);
        let start = first.checked_sub(1).map_or(0, |before| Span::read(&self.0[before]).text_end);
        let spans: Vec<Span> = self.0.iter().take(last + 1).skip(first).map(Span::read).collect();
        let mut text = String::with_capacity(spans.last().map_or(0, |span| span.text_end - start));
        // Neighbours are fetched together, or a result of many small blocks would unpack one chunk for each.
        let is_near =
            |one: &Span, next: &Span| next.raw.start.checked_sub(one.raw.end).is_some_and(|gap| gap < SPAN_BYTES);
        for run in spans.chunk_by(is_near) {
            let from = run[0].raw.start;
            let bytes = fetch(from..run[run.len() - 1].raw.end)?;
            for span in run {
                let piece = String::from_utf8_lossy(&bytes[span.raw.start - from..span.raw.end - from]);
                match span.form {
                    form if form == Form::Escaped as u32 => escape::decode_into(&piece, &mut text),
                    form if form == Form::Verbatim as u32 => text.push_str(&piece),
                    _ => text.push('\n'),
                }
            }
        }
        Ok((start, text))
    }
}

impl Span {
    fn read(stored: &[u8; 16]) -> Self {
        let number = |nth: usize| u32::from_le_bytes(stored.as_chunks().0[nth]);
        Self { text_end: number(0) as usize, raw: number(1) as usize..number(2) as usize, form: number(3) }
    }
}
