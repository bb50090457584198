//! The inside of a JSON string. serde_json cannot decode a part of one, which paging needs, and
//! refuses half a surrogate pair, which servers that cut text by UTF-16 units do send.

use std::borrow::Cow;

/// The text that `literal` spells. Half a surrogate pair becomes U+FFFD.
pub fn decode(literal: &str) -> Cow<'_, str> {
    if memchr::memchr(b'\\', literal.as_bytes()).is_none() {
        return Cow::Borrowed(literal);
    }
    let mut text = String::with_capacity(literal.len());
    decode_into(literal, &mut text);
    Cow::Owned(text)
}

pub fn decode_into(mut literal: &str, text: &mut String) {
    while let Some(backslash) = memchr::memchr(b'\\', literal.as_bytes()) {
        text.push_str(&literal[..backslash]);
        let (character, length) = escape_at(&literal[backslash..]);
        text.push(character);
        literal = literal.get(backslash + length..).unwrap_or_default();
    }
    text.push_str(literal);
}

/// The character that the escape at the start of `rest` stands for, and the escape's length.
fn escape_at(rest: &str) -> (char, usize) {
    let unit = |at: usize| u16::from_str_radix(rest.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let simple = match rest.as_bytes().get(1) {
        Some(b'u') => {
            return match char::decode_utf16((0..2).map_while(|nth| unit(6 * nth))).next() {
                Some(Ok(character)) => (character, 6 * character.len_utf16()),
                Some(Err(_)) => (char::REPLACEMENT_CHARACTER, 6),
                None => ('\\', 1),
            };
        }
        Some(b'n') => '\n',
        Some(b't') => '\t',
        Some(b'r') => '\r',
        Some(b'b') => '\u{8}',
        Some(b'f') => '\u{c}',
        // The injection scan also decodes text that is not JSON.
        Some(0x80..) => return ('\\', 1),
        Some(&other) => char::from(other),
        None => char::REPLACEMENT_CHARACTER,
    };
    (simple, 2)
}

/// Where the string whose inside begins at `from` is closed by `quote`.
pub fn closing_quote(bytes: &[u8], from: usize, quote: u8) -> Option<usize> {
    memchr::memchr_iter(quote, &bytes[from..]).map(|offset| from + offset).find(|&at| !is_escaped(bytes, at))
}

/// Whether an odd number of backslashes stands before `at`.
fn is_escaped(bytes: &[u8], at: usize) -> bool {
    bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

/// The first place at or after `near` where `literal` can be cut so that both sides decode alone.
pub fn cut_point(literal: &str, near: usize) -> usize {
    const LONGEST_ESCAPE: usize = 12;
    let (bytes, cut) = (literal.as_bytes(), literal.ceil_char_boundary(near));
    (cut.saturating_sub(LONGEST_ESCAPE)..cut)
        .filter(|&at| bytes[at] == b'\\' && !is_escaped(bytes, at))
        .map(|at| at + escape_at(&literal[at..]).1)
        .fold(cut, usize::max)
}
