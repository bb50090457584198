//! Python's repr of lists, tuples and dicts as JSON. Servers written in Python send it for rows of a
//! database. It is translated token by token, so depth costs nothing and numbers keep their digits.

use serde::de::IgnoredAny;

use super::tree;
use crate::{results::pattern, wire::Json};

/// `None` unless all of `text` is one such value.
pub fn to_json(text: &str) -> Option<String> {
    let (mut json, mut rest) = (String::new(), text.trim());
    while let Some(first) = rest.chars().next() {
        let mut length = 1;
        match first {
            '[' | '(' => json.push('['),
            ']' | ')' | '}' => {
                json.truncate(json.trim_end_matches(',').len());
                json.push(if first == '}' { '}' } else { ']' });
            }
            '{' | ',' | ':' => json.push(first),
            ' ' | '\t' | '\r' | '\n' => {}
            _ => {
                let (token, after) = tree::split_value(rest)?;
                let value = scalar(token)?;
                let needs_quotes = after.starts_with(':') && !value.starts_with('"');
                json.extend(if needs_quotes { ["\"", &value, "\""] } else { ["", &value, ""] });
                length = token.len();
            }
        }
        rest = &rest[length..];
    }
    (json.starts_with(['[', '{']) && serde_json::from_str::<IgnoredAny>(&json).is_ok()).then_some(json)
}

fn scalar(token: &str) -> Option<String> {
    let string = |text: &str| Json::of(text).to_string();
    let is_number = |text: &str| pattern!(r"(?-u)\A-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?\z").is_match(text);
    let decimal =
        token.strip_prefix("Decimal('").and_then(|rest| rest.strip_suffix("')")).filter(|digits| is_number(digits));
    let quoted = ['\'', '"']
        .into_iter()
        .find_map(|quote| token.trim_start_matches(['b', 'u']).strip_prefix(quote)?.strip_suffix(quote));
    Some(match (token, decimal, quoted) {
        ("None" | "nan" | "inf" | "-inf", ..) => "null".into(),
        ("True" | "False", ..) => token.to_lowercase(),
        (_, Some(digits), _) => digits.into(),
        (_, _, Some(inside)) => string(&unescape(inside)),
        _ if is_number(token) => token.into(),
        // An object, such as datetime.date(2020, 1, 31), stays as it is written.
        _ if token.ends_with(')') && token.starts_with(char::is_alphabetic) => string(token),
        _ => return None,
    })
}

fn unescape(inside: &str) -> std::borrow::Cow<'_, str> {
    pattern!(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}|.)").replace_all(inside, |escape: &regex::Captures| {
        match &escape[0][1..] {
            "n" => "\n".into(),
            "r" => "\r".into(),
            "t" => "\t".into(),
            code if code.len() > 2 && code.is_ascii() => {
                u32::from_str_radix(&code[1..], 16).ok().and_then(char::from_u32).unwrap_or('\u{fffd}').to_string()
            }
            other => other.to_owned(),
        }
    })
}
