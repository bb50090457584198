//! Finding the secrets written out in a host's entry, and moving them to an env_file.

use std::{ops::Range, sync::LazyLock};

use heck::ToShoutySnakeCase;
use indexmap::IndexMap;
use regex::Regex;
use serde_json::{Map, Value};

use crate::{hosts::Document, secrets};

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// `--token=x`, `KEY=x`, `?api_key=x` and `Authorization: Bearer x`.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?<name>[A-Za-z][A-Za-z0-9_-]*)(?:=|: |"\s*:\s*"|:(?:Bearer|Basic) )["']?(?:Bearer |Basic )?(?<value>[^\s&;?"']+)"#,
    )
});
static WORD: LazyLock<Regex> = LazyLock::new(|| compile(r"[A-Za-z0-9_-]{20,}"));
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"\$\{(?:env:)?(?<name>[^}:]*)(?::-(?<default>[^}]*)|[^}]*)\}"));

/// Whether a word is a key by its looks, whatever it is called.
fn is_key(word: &str) -> bool {
    const STARTS: [&str; 8] = ["sk-", "sk_", "ghp_", "github_pat_", "glpat-", "xox", "AKIA", "eyJ"];
    let is_random = |run: &str| run.len() >= 20 && run.contains(char::is_numeric) && run.contains(char::is_alphabetic);
    STARTS.iter().any(|start| word.starts_with(start)) || word.split(['-', '_']).any(is_random)
}

/// Where `text`, the value of something called `name`, has secrets, in order and each with a name.
fn find<'a>(name: &'a str, text: &'a str) -> Vec<(&'a str, Range<usize>)> {
    let mut found = vec![(name, 0..text.len()); usize::from(secrets::is_secret_name(name))];
    let password = secrets::url_password(text).and_then(|password| {
        let start = text.find(&format!(":{password}@"))? + 1;
        Some(("password", start..start + password.len()))
    });
    found.extend(password);
    found.extend(ASSIGNMENT.captures_iter(text).filter_map(|pair| {
        let (name, value) = (pair.name("name")?.as_str(), pair.name("value")?);
        // The whole argument is one assignment, unless it is a list of them.
        let is_whole = !text.contains(['&', ';', '"', '\'']) && !text[..value.start()].contains('?');
        let end = if is_whole && !text[..pair.get(0)?.start()].contains(' ') { text.len() } else { value.end() };
        secrets::is_secret_name(name).then_some((name, value.start()..end))
    }));
    if !text.starts_with(['/', '~', '.']) {
        found.extend(WORD.find_iter(text).filter(|word| is_key(word.as_str())).map(|word| {
            // The parts of a JSON web token are joined by dots.
            let rest = text[word.end()..].find(|next: char| !next.is_ascii_alphanumeric() && !"-_.+=".contains(next));
            (name, word.start()..rest.map_or(text.len(), |rest| word.end() + rest))
        }));
    }
    let touches_reference = |range: &Range<usize>| {
        REFERENCE.find_iter(text).any(|other| other.start() < range.end && range.start < other.end())
    };
    found.retain(|(_, range)| !["", "true", "false"].contains(&&text[range.clone()]) && !touches_reference(range));
    found.sort_by_key(|(_, range)| range.start);
    let mut end = 0;
    found.retain(|(_, range)| range.start >= end && std::mem::replace(&mut end, range.end) <= range.end);
    found
}

/// Calls `visit` with each text and its name: its key, or in a list the flag before it.
fn each_text(name: &str, value: &mut Value, visit: &mut impl FnMut(&str, &mut String)) {
    match value {
        Value::String(text) => visit(name, text),
        Value::Number(number) if secrets::is_secret_name(name) => {
            let mut text = number.to_string();
            visit(name, &mut text);
            *value = text.into();
        }
        Value::Object(members) => members.iter_mut().for_each(|(key, member)| each_text(key, member, visit)),
        Value::Array(items) => {
            let mut flag = String::new();
            for item in items {
                let next = item.as_str().filter(|word| word.starts_with('-') && !word.contains('=')).map(String::from);
                each_text(if next.is_some() { "" } else { &flag }, item, visit);
                flag = next.unwrap_or_default();
            }
        }
        _ => {}
    }
}

/// Masks from now on each secret in `value`, also as a file would spell it.
pub fn remember_all(name: &str, value: &Value) {
    each_text(name, &mut value.clone(), &mut |name, text| {
        if is_pointer(name, text) {
            return;
        }
        let defaults = secret_defaults(name, text);
        for secret in find(name, text).into_iter().map(|(_, range)| &text[range]).chain(defaults) {
            secrets::remember(secret);
            secrets::remember(Value::from(secret).to_string().trim_matches('"'));
        }
    });
}

/// A host's file for showing. Going by whole strings, this hides secrets too short to be remembered.
pub fn masked(document: &Document) -> String {
    let mut shown = document.body().to_owned();
    each_text("", &mut document.value.clone(), &mut |name, text| {
        let mut hidden = text.clone();
        for (_, range) in find(name, text).into_iter().rev().filter(|_| !is_pointer(name, text)) {
            hidden.replace_range(range, secrets::MASK);
        }
        for quote in ['"', '\''].into_iter().filter(|_| hidden != *text) {
            shown = shown.replace(&format!("{quote}{text}{quote}"), &format!("{quote}{hidden}{quote}"));
        }
    });
    shown
}

/// Whether a text only says where a secret is: in which variable, or which file.
fn is_pointer(name: &str, text: &str) -> bool {
    name.ends_with("_env_var") || (text.starts_with('/') && std::path::Path::new(text).exists())
}

/// The secrets that stand as defaults, as in `${TOKEN:-secret}`.
fn secret_defaults<'a>(name: &str, text: &'a str) -> Vec<&'a str> {
    let defaults =
        REFERENCE.captures_iter(text).filter_map(|found| Some((found.name("name")?, found.name("default")?)));
    let is_secret = |name, default| !find(name, default).is_empty();
    (defaults.map(|(variable, default)| (variable.as_str(), default.as_str())))
        .filter(|(variable, default)| {
            is_secret(variable, default) || (!default.is_empty() && secrets::is_secret_name(name))
        })
        .map(|(_, default)| default)
        .collect()
}

/// An entry with a `${NAME}` in the place of each secret.
pub struct Split {
    pub entry: Map<String, Value>,
    pub secrets: IndexMap<String, String>,
    /// It has a secret as a variable's default, which an env_file cannot express.
    pub keeps_secret: bool,
}

pub fn split(entry: &Map<String, Value>) -> Split {
    let mut split = Split { entry: entry.clone(), secrets: IndexMap::new(), keeps_secret: false };
    let written = Value::from(entry.clone()).to_string();
    let keys = ["args", "url", "env", "headers", "oauth"];
    let mut taken: Vec<String> = REFERENCE.captures_iter(&written).map(|found| found["name"].into()).collect();
    for (key, value) in split.entry.iter_mut().filter(|(key, _)| keys.contains(&key.as_str())) {
        // A server gets all of its env_file, so a secret from elsewhere must not pass for a variable that it reads.
        let prefix = if key == "env" { String::new() } else { format!("MCP_{}_", key.to_uppercase()) };
        each_text("", value, &mut |name, text| {
            split.keeps_secret |= !secret_defaults(name, text).is_empty();
            let mut rewritten = text.clone();
            for (part, range) in find(name, text).into_iter().rev() {
                let label =
                    if range.len() == text.len() || part == name { name.into() } else { format!("{name}_{part}") };
                let label = label.to_shouty_snake_case().replace(|character: char| !character.is_ascii(), "");
                let mut variable = [prefix.as_str(), if label.is_empty() { "SECRET" } else { &label }].concat();
                while taken.contains(&variable) || variable.starts_with(|first: char| first.is_ascii_digit()) {
                    variable.insert(0, '_');
                }
                rewritten.replace_range(range.clone(), &format!("${{{variable}}}"));
                taken.push(variable.clone());
                split.secrets.insert(variable, text[range].into());
            }
            *text = rewritten;
        });
    }
    split
}

pub fn env_file(secrets: &IndexMap<String, String>) -> String {
    let quote = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$").replace('\n', r"\n");
    secrets.iter().map(|(name, value)| format!("{name}=\"{}\"\n", quote(value))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_leave_an_entry_wherever_they_stand() {
        let entry = json!({
            "args": ["--api-key", "one", "--token=two", "-e", "DB_PASSWORD=th ree", "pg://me:four@db/x", "--port", "80"],
            "url": "https://example.com/mcp?team=a&api_key=five",
            "env": {"PIN_SECRET": 6, "OTHER": "ghp_sevensevensevenseven", "MY_TOKEN": "${MY_TOKEN}", "MODE": "fast"},
            "headers": {"Authorization": "Bearer eight"},
        });
        let split = split(entry.as_object().unwrap());
        let expected = ["one", "two", "th ree", "four", "five", "6", "ghp_sevensevensevenseven", "Bearer eight"];
        assert_eq!(Vec::from_iter(split.secrets.values()), expected);
        assert_eq!(split.entry["url"], "https://example.com/mcp?team=a&api_key=${MCP_URL_API_KEY}");
    }

    #[test]
    fn an_env_file_gives_back_any_value() {
        let secrets = IndexMap::from([("KEY".to_owned(), "a 'b' \"c\" $d \\e #f\ng ü\\".to_owned())]);
        let read: Result<IndexMap<_, _>, _> = dotenvy::from_read_iter(env_file(&secrets).as_bytes()).collect();
        assert_eq!(read.unwrap(), secrets);
    }
}
