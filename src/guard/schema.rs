//! Checks arguments against a tool's schema, with one repair: a string that holds the object or
//! array which the schema wants there is decoded.

use std::collections::BTreeSet;

use jsonschema::{
    Draft, JsonType, PatternOptions, ValidationError, Validator,
    error::{TypeKind, ValidationErrorKind as Kind},
};
use serde_json::{Value, json};

use super::{
    Code, Refusal, arguments,
    cost::{self, Cost},
    dialect,
};
use crate::wire::Json;

const BACKTRACK_LIMIT: usize = 100_000;
/// How many keywords that cannot be compiled are dropped before a schema is given up.
const MOST_DROPPED: usize = 200;
const ERRORS_SHOWN: usize = 8;
const ERRORS_REPAIRED: usize = 1000;
const LONGEST_RULE: usize = 300;
/// A refusal repeats a schema up to this size, which saves the model a search.
const SMALL_SCHEMA_BYTES: usize = 1500;

pub struct Schema {
    source: Json,
    validator: Validator,
    pub cost: Cost,
    /// The properties whose format says that they hold an address.
    pub address_names: Vec<String>,
}

/// Arguments that have passed: the bytes to send, and their value for the other guards.
pub struct Checked {
    pub raw: Json,
    pub value: Value,
}

/// Whether a schema has a `$ref` that points outside it. Only such a one needs compiling to know if it can be used.
pub fn has_outside_ref(schema: &Json) -> bool {
    let text = schema.text();
    text.match_indices("\"$ref\"").any(|(at, key)| {
        text[at + key.len()..]
            .trim_start_matches([' ', ':'])
            .strip_prefix('"')
            .is_some_and(|target| !target.starts_with('#'))
    })
}

impl Schema {
    /// A keyword that cannot be compiled is dropped and the rest enforced. No `$ref` is ever fetched.
    pub fn compile(source: &Json) -> Result<Self, String> {
        let mut schema: Value = source.decode().ok_or("its schema nests too deeply")?;
        dialect::modernize(&mut schema);
        let (cost, mut address_names) = (cost::of(&schema), Vec::new());
        if cost == Cost::Hopeless {
            return Err("its schema would take too long to check".into());
        }
        dialect::walk(&mut schema, &mut |keywords| {
            let is_address = |schema: &Value| {
                matches!(
                    schema["format"].as_str(),
                    Some("uri" | "url" | "iri" | "hostname" | "idn-hostname" | "ipv4" | "ipv6")
                )
            };
            let properties = keywords.get("properties").and_then(Value::as_object).into_iter().flatten();
            address_names.extend(
                properties
                    .filter(|(_, schema)| is_address(schema) || is_address(&schema["items"]))
                    .map(|(name, _)| name.clone()),
            );
        });
        let options = jsonschema::options()
            .offline()
            .with_draft(Draft::Draft202012)
            .should_validate_formats(false)
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(BACKTRACK_LIMIT));
        for _ in 0..MOST_DROPPED {
            match options.build(&schema) {
                Ok(validator) => return Ok(Self { source: source.clone(), validator, cost, address_names }),
                Err(error) if matches!(error.kind(), Kind::Referencing(_)) => {
                    return Err("its schema has a $ref to another document, and slimguard fetches none".into());
                }
                Err(error) => drop_keyword(&mut schema, error.instance_path().as_str())
                    .ok_or_else(|| format!("its schema is not valid: {}", error.masked()))?,
            }
        }
        Err("its schema has too many faults".into())
    }

    pub fn check(&self, raw: Json) -> Result<Checked, Refusal> {
        let value = arguments::parse(&raw)?;
        if self.validator.is_valid(&value) {
            return Ok(Checked { raw, value });
        }
        let mut places = BTreeSet::new();
        self.validator.iter_errors(&value).take(ERRORS_REPAIRED).for_each(|error| stringified(&error, &mut places));
        let Some(raw) = decode_at(&raw, &places) else { return Err(self.refusal(&value)) };
        let value = arguments::parse(&raw)?;
        if self.validator.is_valid(&value) { Ok(Checked { raw, value }) } else { Err(self.refusal(&value)) }
    }

    fn refusal(&self, value: &Value) -> Refusal {
        let describe = |error: ValidationError| {
            let mut problem = error.masked().to_string();
            problem.truncate(problem.floor_char_boundary(LONGEST_RULE));
            (error.instance_path().to_string(), error.kind().keyword().to_owned(), problem)
        };
        let refusal = broken_rules(self.validator.iter_errors(value).take(ERRORS_SHOWN).map(describe).collect());
        if self.source.text().len() <= SMALL_SCHEMA_BYTES {
            refusal.with("input_schema", &self.source)
        } else {
            refusal
        }
    }
}

/// The refusal for these broken rules, each a path, a keyword and what is wrong.
pub fn broken_rules(broken: Vec<(String, String, String)>) -> Refusal {
    let place = |path: &str| {
        if path.is_empty() { "arguments".to_owned() } else { path[..path.floor_char_boundary(LONGEST_RULE)].to_owned() }
    };
    let problems: Vec<String> = broken.iter().map(|(path, _, problem)| format!("{}: {problem}", place(path))).collect();
    let rules: Vec<Value> = broken.iter().map(|(path, rule, _)| json!({"path": place(path), "rule": rule})).collect();
    let message = format!("The arguments are not valid. {}.", problems.join("; "));
    Refusal::new(Code::ValidationFailed, message, "Mend them and call again.").with("errors", &rules)
}

/// Removes what `pointer` names from a schema, or the list that it is in.
fn drop_keyword(schema: &mut Value, pointer: &str) -> Option<()> {
    let (parent, key) = pointer.rsplit_once('/')?;
    if let Some(owner) = parent.strip_suffix("/patternProperties").or(pointer.strip_suffix("/patternProperties")) {
        // Properties that only the dropped pattern allowed must not become forbidden.
        schema.pointer_mut(owner)?.as_object_mut()?.remove("additionalProperties");
    }
    let is_property = parent.ends_with("/properties");
    match schema.pointer_mut(parent)? {
        Value::Object(properties) if is_property && properties.get(&unescape(key)).is_some_and(|old| *old != true) => {
            properties.insert(unescape(key), true.into()).map(drop)
        }
        Value::Object(keywords) => keywords.remove(&unescape(key)).map(drop),
        _ => drop_keyword(schema, parent),
    }
}

fn unescape(token: &str) -> String {
    token.replace("~1", "/").replace("~0", "~")
}

/// Collects the places where a string stands and the schema wants what that string holds.
fn stringified(error: &ValidationError, places: &mut BTreeSet<String>) {
    match error.kind() {
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            context.iter().flatten().for_each(|error| stringified(error, places));
        }
        Kind::Type { kind } => {
            let held = match error.instance().as_str().and_then(|text| text.trim_start().bytes().next()) {
                Some(b'{') => JsonType::Object,
                Some(b'[') => JsonType::Array,
                _ => return,
            };
            let wanted = match kind {
                TypeKind::Single(wanted) => *wanted == held,
                TypeKind::Multiple(wanted) => wanted.contains(held),
            };
            places.extend(wanted.then(|| error.instance_path().to_string()));
        }
        _ => {}
    }
}

/// `raw` with the strings at `places` decoded and every other byte as it was; `None` if nothing changes.
fn decode_at(raw: &Json, places: &BTreeSet<String>) -> Option<Json> {
    let mut strings = Vec::new();
    find(raw, "", places, &mut strings);
    let (mut text, mut copied) = (String::new(), 0);
    for (string, decoded) in strings.iter().filter_map(|string| Some((string, Json::parse(string.string()?).ok()?))) {
        let range = raw.range_of(string.text());
        text.extend([&raw.text()[copied..range.start], decoded.text()]);
        copied = range.end;
    }
    (copied > 0).then(|| Json::parse(text + &raw.text()[copied..]).ok())?
}

/// The values at `places` under `json`, which is at `here`, in the order of the text.
fn find(json: &Json, here: &str, places: &BTreeSet<String>, found: &mut Vec<Json>) {
    let below = format!("{here}/");
    if places.contains(here) {
        found.push(json.clone());
    } else if places.range(below.clone()..).next().is_some_and(|place| place.starts_with(&below)) {
        let members = json.members().map(|(key, member)| (key.replace('~', "~0").replace('/', "~1"), member));
        for (token, child) in members.chain(json.items().enumerate().map(|(nth, item)| (nth.to_string(), item))) {
            find(&child, &format!("{below}{token}"), places, found);
        }
    }
}
