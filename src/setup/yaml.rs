//! Changes to a config that keep its comments and layout. The parser says where each value is, the
//! text is spliced there, and the result is parsed again to prove that nothing else has changed.

use std::ops::Range;

use serde_json::{Value, json};
use serde_saphyr::granit_parser::{Event, Parser, StructureStyle};

use super::Error;
use crate::hosts::members;

pub struct Yaml {
    text: String,
    value: Value,
}

#[derive(Default)]
struct Node {
    range: Range<usize>,
    /// `None` for a scalar.
    style: Option<StructureStyle>,
    scalar: String,
    /// A list's items, or a map's keys and values in turn.
    children: Vec<Node>,
}

impl Yaml {
    pub fn new(text: String) -> Self {
        let options = serde_saphyr::options! { strict_booleans: true };
        Self { value: serde_saphyr::from_str_with_options(&text, options).unwrap_or_default(), text }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The value under these keys, or null.
    pub fn get(&self, keys: &[&str]) -> Value {
        keys.iter().fold(&self.value, |value, key| &value[key]).clone()
    }

    /// Adds to a list the items that it lacks.
    pub fn extend(&mut self, keys: &[&str], items: impl IntoIterator<Item = String>) -> Result<(), Error> {
        for item in items.into_iter().map(Value::from) {
            let mut list = self.get(keys).as_array().cloned().unwrap_or_default();
            if !list.contains(&item) {
                list.push(item);
                self.set(keys, list.into())?;
            }
        }
        Ok(())
    }

    pub fn set(&mut self, keys: &[&str], value: Value) -> Result<(), Error> {
        let old = self.get(keys);
        if old == value {
            return Ok(());
        }
        let mut expected = self.value.clone();
        let edited = self.splice(keys, &old, &value).map(|(range, mut new)| {
            if self.text.contains("\r\n") {
                new = new.replace('\n', "\r\n");
            }
            Self::new([&self.text[..range.start], &new, &self.text[range.end..]].concat())
        });
        let slot =
            keys.iter().try_fold(&mut expected, |map, key| (map.is_object() || map.is_null()).then(|| &mut map[key]));
        slot.into_iter().for_each(|slot| *slot = value.clone());
        *self = edited.filter(|edited| edited.value == expected && edited.get(keys) == value).ok_or_else(|| {
            Error::Stopped(format!(
                "the config's layout hides where `{}` is; set it to {value} and try again",
                keys.join(".")
            ))
        })?;
        Ok(())
    }

    /// The part of the text to replace, and what with.
    fn splice(&self, keys: &[&str], old: &Value, new: &Value) -> Option<(Range<usize>, String)> {
        let root = tree(&self.text)?;
        let (mut node, mut rest, mut key) = (&root, keys, &root);
        while let Some((first, others)) = rest.split_first()
            && let Some([name, value]) = node.children.as_chunks().0.iter().find(|[name, _]| name.scalar == *first)
        {
            (key, node, rest) = (name, value, others);
        }
        let nested = rest.iter().rev().fold(new.clone(), |value, key| json!({*key: value}));
        let end_of_line = |at: usize| self.text[at..].find(['\r', '\n']).map_or(self.text.len(), |rest| at + rest);
        let line_before = |at: usize| self.text[..at].rsplit('\n').next().unwrap_or_default();
        let insert = |at: usize, text: String| Some((at..at, text));
        match (node.style, node.children.last()) {
            (Some(StructureStyle::Block), Some(last)) if !rest.is_empty() => {
                let indent = " ".repeat(line_before(node.children[0].range.start).len());
                let gap = if indent.is_empty() { "\n" } else { "" };
                let at = if indent.is_empty() { self.text.trim_end().len() } else { last.range.end };
                insert(end_of_line(at), format!("{gap}{}", block(&nested, &indent)))
            }
            (Some(_), Some(last)) if !rest.is_empty() => {
                insert(last.range.end, format!(", {}: {}", flow(&rest[0].into()), flow(&nested[rest[0]])))
            }
            (Some(style), Some(last))
                if new.as_array()?.split_last().map(|(_, before)| before) == old.as_array().map(Vec::as_slice) =>
            {
                let item = flow(new.as_array()?.last()?);
                match style {
                    StructureStyle::Flow => insert(last.range.end, format!(", {item}")),
                    _ => insert(end_of_line(last.range.end), format!("\n{}{item}", line_before(last.range.start))),
                }
            }
            (Some(StructureStyle::Block), Some(_)) => {
                let start = node.children[0].range.start;
                let items = Vec::from_iter(new.as_array()?.iter().map(flow));
                let comments =
                    self.text[start..node.range.end].lines().filter_map(|line| line.find(" #").map(|at| &line[at..]));
                let comments: String = comments.map(|comment| format!("\n {comment}")).collect();
                let (first, others) = items.split_first()?;
                let others: String = others.iter().map(|item| format!("\n{}{item}", line_before(start))).collect();
                Some((start..node.range.end, format!("{first}{comments}{others}")))
            }
            // A key with nothing after it.
            (None, _) if node.range.is_empty() => {
                insert(key.range.end + self.text[key.range.end..].find(':')? + 1, format!(" {}", flow(&nested)))
            }
            _ => Some((node.range.clone(), flow(&nested))),
        }
    }
}

fn tree(text: &str) -> Option<Node> {
    let mut open = Vec::<Node>::new();
    for parsed in Parser::new_from_str(text) {
        let (event, span) = parsed.ok()?;
        let range = span.byte_range()?;
        let node = match event {
            Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => {
                open.push(Node { range, style: Some(style), ..Node::default() });
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                let mut node = open.pop()?;
                node.range.end = match node.style? {
                    StructureStyle::Flow => range.start + 1,
                    _ => node.children.last()?.range.end,
                };
                node
            }
            Event::Scalar { value, .. } => {
                let written = text.get(range.clone())?.trim_end();
                // The span of a value that is left out is that of a neighbour.
                let is_absent = ["", "~"].contains(&&*value) && !written.starts_with(['~', '"', '\'']);
                let before = open.last()?.children.last().map_or(range.start, |key| key.range.end);
                let range = if is_absent { before..before } else { range.start..range.start + written.len() };
                Node { range, scalar: value.into(), ..Node::default() }
            }
            Event::Alias { .. } => Node { range, ..Node::default() },
            _ => continue,
        };
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None => return Some(node),
        }
    }
    None
}

/// The members of a map, each on a new line.
fn block(map: &Value, indent: &str) -> String {
    let line = |(key, value): (&String, &Value)| match value {
        Value::Object(members) if !members.is_empty() => {
            format!("\n{indent}{}:{}", flow(&key.as_str().into()), block(value, &format!("{indent}  ")))
        }
        _ => format!("\n{indent}{}: {}", flow(&key.as_str().into()), flow(value)),
    };
    members(map).map(line).collect()
}

/// A value on one line, with quotes only where they are needed.
fn flow(value: &Value) -> String {
    const RESERVED: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_plain = |text: &str| {
        text.starts_with(|first: char| first.is_alphabetic() || first == '/')
            && text.chars().all(|character| character.is_alphanumeric() || "/._-@".contains(character))
            && !RESERVED.contains(&text.to_lowercase().as_str())
            && text.parse::<f64>().is_err()
    };
    match value {
        Value::String(text) if is_plain(text) => text.clone(),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(flow)).join(", ")),
        Value::Object(members) => {
            let members =
                members.iter().map(|(key, member)| format!("{}: {}", flow(&key.as_str().into()), flow(member)));
            format!("{{{}}}", Vec::from_iter(members).join(", "))
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_joins_a_list_in_any_layout() {
        let cases = [
            ("a: 1 # ü\n", "a: 1 # ü\n\ntools:\n  deny: [new]\n"),
            ("tools:\n# none\na: 1\n", "tools: {deny: [new]}\n# none\na: 1\n"),
            ("tools:\r\n  allow: [b] # c\r\na: 1\r\n", "tools:\r\n  allow: [b] # c\r\n  deny: [new]\r\na: 1\r\n"),
            ("tools:\n  deny:\n    - old # why\na: 1", "tools:\n  deny:\n    - old # why\n    - new\na: 1"),
            ("tools: {deny: ['ü' ]} # why", "tools: {deny: ['ü', new ]} # why"),
            ("tools: {deny: [ ]} # why", "tools: {deny: [new]} # why"),
            (r#"{"a": {"b": 1}}"#, r#"{"a": {"b": 1}, tools: {deny: [new]}}"#),
        ];
        for (before, after) in cases {
            let mut yaml = Yaml::new(before.into());
            yaml.extend(&["tools", "deny"], ["new".into(), "new".into()]).unwrap();
            assert_eq!(yaml.text, after);
        }
    }

    #[test]
    fn a_rewritten_list_keeps_its_comments() {
        let mut yaml = Yaml::new("allow:\n  - a # one\n  - b # two\n".into());
        yaml.set(&["allow"], json!(["c", "b"])).unwrap();
        assert_eq!(yaml.text, "allow:\n  - c\n  # one\n  - b # two\n");
    }
}
