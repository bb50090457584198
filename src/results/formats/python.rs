//! Python's repr of lists, tuples, sets and dicts as JSON. Servers written in Python send it for rows of a
//! database. It is translated token by token, so depth costs nothing and numbers keep their digits.

use serde::de::IgnoredAny;

use super::tree;
use crate::{results::pattern, wire::Json};

/// `None` unless all of `text` is one such value.
pub fn to_json(text: &str) -> Option<String> {
    let (mut json, mut rest) = (String::new(), text.trim());
    // For each open bracket: where it stands in `json`, and whether a colon has followed it.
    let mut open = Vec::<(usize, bool)>::new();
    while let Some(first) = rest.chars().next() {
        let mut length = 1;
        match first {
            '[' | '(' | '{' => {
                open.push((json.len(), false));
                json.push(if first == '{' { '{' } else { '[' });
            }
            ']' | ')' | '}' => {
                json.truncate(json.trim_end_matches(',').len());
                let (at, has_keys) = open.pop()?;
                let is_set = first == '}' && !has_keys && at + 1 < json.len();
                if is_set {
                    json.replace_range(at..=at, "[");
                }
                json.push(if first == '}' && !is_set { '}' } else { ']' });
            }
            ',' | ':' => {
                open.last_mut()?.1 |= first == ':';
                json.push(first);
            }
            // An object without a literal, such as <Colour.RED: 1>.
            '<' => {
                length = rest.find('>')? + 1;
                json += Json::of(&rest[..length]).text();
            }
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
        // Any other object, such as UUID('…'), stays as it is written.
        _ if token.ends_with(')') && token.starts_with(char::is_alphabetic) => {
            string(iso_date(token).as_deref().unwrap_or(token))
        }
        _ => return None,
    })
}

/// A date, or a time with no zone or in UTC, in the form that sorts and compares as text.
fn iso_date(token: &str) -> Option<String> {
    let call =
        pattern!(r"\Adatetime\.date(time)?\(([0-9, ]+?)(, tzinfo=datetime\.timezone\.utc)?\)\z").captures(token)?;
    let parts: Vec<&str> = call[2].split(", ").collect();
    let [year, month, day, hour, minute, second] = std::array::from_fn(|nth| parts.get(nth).copied().unwrap_or("0"));
    let mut date = format!("{year:0>4}-{month:0>2}-{day:0>2}");
    date.extend(call.get(1).map(|_| format!("T{hour:0>2}:{minute:0>2}:{second:0>2}")));
    date.extend(parts.get(6).map(|micros| format!(".{micros:0>6}")));
    date.extend(call.get(3).map(|_| 'Z'));
    Some(date)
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
