//! How long a schema could take to check, judged before it is run.

use foldhash::HashMap;
use serde_json::Value;

use crate::pattern;

/// With its references written out, a schema of more nodes is not checked on the thread that carries calls.
const CHEAP_NODES: u64 = 20_000;
const MOST_NODES: u64 = 20_000_000;
const LONGEST_CHAIN: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Cost {
    Cheap,
    /// It is large, refers to itself, or has a pattern that backtracks, so its time depends on the arguments.
    Uncertain,
    Hopeless,
}

struct Count<'a> {
    root: &'a Value,
    /// By reference; `None` while it is being counted.
    known: HashMap<&'a str, Option<u64>>,
    is_uncertain: bool,
}

pub fn of(schema: &Value) -> Cost {
    let mut count = Count { root: schema, known: HashMap::default(), is_uncertain: false };
    match count.nodes(schema, 0) {
        MOST_NODES.. if !count.is_uncertain => Cost::Hopeless,
        ..CHEAP_NODES if !count.is_uncertain => Cost::Cheap,
        _ => Cost::Uncertain,
    }
}

impl<'a> Count<'a> {
    fn nodes(&mut self, schema: &'a Value, depth: usize) -> u64 {
        self.is_uncertain |= depth > LONGEST_CHAIN;
        let mut total = 1_u64;
        for item in schema.as_array().filter(|_| depth <= LONGEST_CHAIN).into_iter().flatten() {
            total = total.saturating_add(self.nodes(item, depth + 1));
        }
        for (keyword, value) in schema.as_object().filter(|_| depth <= LONGEST_CHAIN).into_iter().flatten() {
            let backtracks = |text: &str| text.contains(['(', '\\']) && pattern!(r"\(\?<?[=!]|\\[1-9k]").is_match(text);
            self.is_uncertain |=
                backtracks(keyword) || (keyword == "pattern" && value.as_str().is_some_and(backtracks));
            total = total.saturating_add(match (keyword.as_str(), value.as_str()) {
                ("$ref" | "$dynamicRef", Some(target)) => self.referred(target, depth + 1),
                ("$defs" | "definitions", _) => 0,
                _ => self.nodes(value, depth + 1),
            });
        }
        total
    }

    fn referred(&mut self, target: &'a str, depth: usize) -> u64 {
        let nodes = match (
            self.known.get(target).copied(),
            target.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer)),
        ) {
            (Some(known), _) => known,
            (None, None) => None,
            (None, Some(schema)) => {
                self.known.insert(target, None);
                let nodes = Some(self.nodes(schema, depth));
                self.known.insert(target, nodes);
                nodes
            }
        };
        self.is_uncertain |= nodes.is_none();
        nodes.unwrap_or(1)
    }
}
