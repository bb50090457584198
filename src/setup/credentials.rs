//! Finding the secrets written out in a host's entry, and moving them to an env_file.

use std::ops::Range;

use aho_corasick::AhoCorasick;
use heck::ToShoutySnakeCase;
use indexmap::IndexMap;
use regex::Regex;
use serde_json::{Map, Value};

use crate::{hosts::Document, pattern, secrets};

/// `--token=x`, `KEY=x`, `?api_key=x`, `Authorization: Bearer x`, `X-Api-Key:x`, and `--token x` within a script.
fn assignments(text: &str) -> impl Iterator<Item = regex::Captures<'_>> {
    const VALUE: &str = r#"["']?(?:Bearer |Basic |[Tt]oken )?(?<value>[^\s&;?"']+)"#;
    let patterns = [
        pattern!(&format!(r#"(?<name>[A-Za-z][A-Za-z0-9_-]*)(?:=|: |"\s*:\s*"|:(?:Bearer|Basic) ){VALUE}"#)),
        pattern!(&format!(r"^(?<name>[A-Za-z][A-Za-z0-9_-]*):{VALUE}")),
        pattern!(r#"\s--(?<name>[A-Za-z][A-Za-z0-9_-]*) +["']?(?<value>[^\s&;|"'$-][^\s&;|"']*)"#),
    ];
    patterns.into_iter().flat_map(move |pattern| pattern.captures_iter(text))
}

fn reference() -> &'static Regex {
    pattern!(r"\$\{(?:env:)?(?<name>[^}:]*)(?::-(?<default>[^}]*)|[^}]*)\}")
}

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
    let in_go_dsn = pattern!(r"^[[:word:].-]+:(.+)@(?:tcp|unix)\(").captures(text).and_then(|dsn| dsn.get(1));
    found.extend(in_go_dsn.map(|password| ("password", password.range())));
    let is_script = pattern!("^-[a-z]*c$").is_match(name);
    found.extend(assignments(text).filter_map(|pair| {
        let (name, value) = (pair.name("name")?.as_str(), pair.name("value")?);
        // The whole argument is one assignment, unless it is a list of them or a script.
        let is_whole = !is_script && !text.contains(['&', ';', '"', '\'']) && !text[..value.start()].contains('?');
        let end = if is_whole && !text[..=pair.get(0)?.start()].contains(' ') { text.len() } else { value.end() };
        let is_in_connection_string = name.eq_ignore_ascii_case("pwd") && text.contains(';');
        (secrets::is_secret_name(name) || is_in_connection_string).then_some((name, value.start()..end))
    }));
    if !text.starts_with(['/', '~', '.']) {
        // In a URL, a UUID may be all that lets one in.
        let is_uuid = |word: &str| pattern!("^[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){4}[[:xdigit:]]{8}$").is_match(word);
        let words = pattern!("[A-Za-z0-9_-]{20,}").find_iter(text);
        let keys = words.filter(|word| is_key(word.as_str()) || (text.contains("://") && is_uuid(word.as_str())));
        found.extend(keys.map(|word| {
            // The parts of a JSON web token are joined by dots.
            let rest = text[word.end()..].find(|next: char| !next.is_ascii_alphanumeric() && !"-_.+=".contains(next));
            (name, word.start()..rest.map_or(text.len(), |rest| word.end() + rest))
        }));
    }
    let touches_reference = |range: &Range<usize>| {
        reference().find_iter(text).any(|other| other.start() < range.end && range.start < other.end())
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

/// Masks from now on each secret in a table of servers.
pub fn remember_all(servers: &Value) {
    each_text("", &mut servers.clone(), &mut |name, text| {
        if !is_pointer(name, text) {
            let found = find(name, text).into_iter().map(|(_, range)| &text[range]);
            found.chain(secret_defaults(name, text)).for_each(secrets::remember);
        }
    });
}

fn hide(name: &str, text: &str) -> String {
    let mut hidden = text.to_owned();
    for (_, range) in find(name, text).into_iter().rev().filter(|_| !is_pointer(name, text)) {
        hidden.replace_range(range, secrets::MASK);
    }
    secret_defaults(name, text).into_iter().fold(hidden, |hidden, default| hidden.replace(default, secrets::MASK))
}

/// A host's file for showing. Going by whole strings, this hides secrets too short to be remembered.
pub fn masked(document: &Document) -> String {
    let mut replacements = IndexMap::new();
    each_text("", &mut document.value.clone(), &mut |name, text| {
        let hidden = hide(name, text);
        if hidden != *text {
            replacements.insert(Value::from(&**text).to_string(), Value::from(&*hidden).to_string());
            replacements.insert(format!("'{text}'"), format!("'{hidden}'"));
        }
    });
    let texts = AhoCorasick::new(replacements.keys()).expect("a file's strings fit an automaton");
    texts.replace_all(document.body(), &Vec::from_iter(replacements.values()))
}

/// Whether a text only says where a secret is: in which variable, or which file.
fn is_pointer(name: &str, text: &str) -> bool {
    name.ends_with("_env_var") || (text.starts_with('/') && std::path::Path::new(text).exists())
}

/// The secrets that stand as defaults, as in `${TOKEN:-secret}`.
fn secret_defaults<'a>(name: &str, text: &'a str) -> Vec<&'a str> {
    let defaults =
        reference().captures_iter(text).filter_map(|found| Some((found.name("name")?, found.name("default")?)));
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
    let keys = ["command", "args", "url", "env", "headers", "oauth"];
    let mut taken: Vec<String> = reference().captures_iter(&written).map(|found| found["name"].into()).collect();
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
    fn secrets_leave_headers_scripts_and_connection_strings() {
        for text in [
            "X-API-Key:SECRET",
            "Authorization:Token SECRET",
            "server --api-key SECRET --port 80",
            "env API_KEY=SECRET npx server",
            "Server=db;Uid=me;Pwd=SECRET",
            "root:SECRET@tcp(db)/main",
        ] {
            let split = split(json!({"command": text, "args": [text]}).as_object().unwrap());
            assert_eq!(Vec::from_iter(split.secrets.values()), ["SECRET"; 2], "{text}");
        }
        let script = split(json!({"args": ["-c", "API_KEY=SECRET npx server"]}).as_object().unwrap());
        assert_eq!(script.entry["args"][1], "API_KEY=${MCP_ARGS_C_API_KEY} npx server");
        let url = "https://example.com/mcp/123e4567-e89b-12d3-a456-426614174000/sse";
        assert_eq!(
            split(json!({"url": url}).as_object().unwrap()).entry["url"],
            "https://example.com/mcp/${MCP_URL_SECRET}/sse"
        );
    }

    #[test]
    fn an_env_file_gives_back_any_value() {
        let secrets = IndexMap::from([("KEY".to_owned(), "a 'b' \"c\" $d \\e #f\ng ü\\".to_owned())]);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, env_file(&secrets) + "BARE=pa$word9\nBRACED=${BARE}!\n").unwrap();
        let read = crate::config::read_env_file(file.path()).unwrap();
        assert_eq!(Vec::from_iter(read.values()), [&secrets["KEY"], "pa$word9", "pa$word9!"]);
    }
}
