//! Steps through JSON or Python's repr in place, one level at a time. It builds no tree and does not
//! recurse, so any size and depth is safe, and it tolerates text that is cut off.

use std::borrow::Cow;

use crate::wire::escape;

/// One item of an array, or one member of an object.
#[derive(Clone, Copy)]
pub struct Child<'a> {
    /// Key and value together.
    pub whole: &'a str,
    /// Still in its quotes.
    pub key: Option<&'a str>,
    pub value: &'a str,
}

pub fn is_container(value: &str) -> bool {
    value.starts_with(['{', '[', '('])
}

/// A string's value, or any other scalar as it is written.
pub fn scalar(value: &str) -> Cow<'_, str> {
    let inside = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    inside.map_or(value.into(), escape::decode)
}

/// The children of an array or an object.
pub fn children(container: &str) -> impl Iterator<Item = Child<'_>> {
    sequence(if is_container(container) { &container[1..] } else { "" })
}

/// The values that follow one another in `text`, up to its end or a closing bracket.
pub fn sequence(mut text: &str) -> impl Iterator<Item = Child<'_>> {
    std::iter::from_fn(move || {
        let start = text.trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
        let (first, rest) = split_value(start)?;
        let (key, (value, rest)) =
            match rest.trim_start().strip_prefix(':').and_then(|rest| split_value(rest.trim_start())) {
                Some(value) => (Some(first), value),
                None => (None, (first, rest)),
            };
        text = rest;
        Some(Child { whole: &start[..start.len() - rest.len()], key, value })
    })
}

/// The value at the start of `text`, and what follows it.
pub fn split_value(text: &str) -> Option<(&str, &str)> {
    let (bytes, mut at, mut depth) = (text.as_bytes(), 0, 0_usize);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' | b'\'' => at = escape::closing_quote(bytes, at + 1, byte).unwrap_or(bytes.len() - 1),
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' | b',' | b':' | b' ' | b'\t' | b'\r' | b'\n' if depth == 0 => break,
            b'}' | b']' | b')' => depth -= 1,
            _ => {}
        }
        at += 1;
        if depth == 0 && matches!(byte, b'"' | b'\'' | b'}' | b']' | b')') {
            break;
        }
    }
    (at > 0).then(|| text.split_at(at))
}

/// A key as a step of a jq path.
pub fn step(key: &str) -> String {
    let is_plain = key.starts_with(|first: char| !first.is_ascii_digit())
        && key.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_plain { format!(".{key}") } else { format!(".{}", serde_json::Value::from(key)) }
}

/// The keys that say which record an object is, the most telling first.
pub const NAMING_KEYS: [&str; 9] = ["key", "number", "name", "title", "summary", "subject", "path", "login", "id"];

/// Up to two members that say which record this object is. Some APIs keep them one level down.
pub fn names(object: &str) -> Vec<(&'static str, &str)> {
    const WRAPPERS: [&str; 4] = ["metadata", "fields", "properties", "attributes"];
    let is = |child: &Child, names: &[&str]| {
        names.iter().position(|name| child.key.is_some_and(|key| scalar(key).eq_ignore_ascii_case(name)))
    };
    let members = children(object).flat_map(|child| {
        [child].into_iter().chain(children(if is(&child, &WRAPPERS).is_some() { child.value } else { "" }))
    });
    let is_name = |child: &Child| !is_container(child.value) && !matches!(child.value, "null" | "None" | "\"\"");
    let mut found: Vec<_> =
        members.filter(is_name).filter_map(|child| Some((is(&child, &NAMING_KEYS)?, child.value))).collect();
    found.sort_by_key(|&(rank, _)| rank);
    found.dedup_by_key(|&mut (rank, _)| rank);
    found.into_iter().take(2).map(|(rank, value)| (NAMING_KEYS[rank], value)).collect()
}
