//! Rewrites the schemas that servers really send as JSON Schema 2020-12, keeping what they mean.

use serde_json::{Map, Value, json};

const ONE_SCHEMA: [&str; 11] = [
    "items",
    "additionalItems",
    "additionalProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
    "contains",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
];
const MANY_SCHEMAS: [&str; 10] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
    "$defs",
    "definitions",
    "allOf",
    "anyOf",
    "oneOf",
    "prefixItems",
];

/// Calls `visit` on a schema and on each schema within it.
pub fn walk(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Some(keywords) = schema.as_object_mut() else { return };
    visit(keywords);
    for (keyword, value) in keywords {
        match value {
            Value::Object(schemas) if MANY_SCHEMAS.contains(&keyword.as_str()) => {
                schemas.values_mut().for_each(|schema| walk(schema, visit))
            }
            Value::Array(schemas) if MANY_SCHEMAS.contains(&keyword.as_str()) => {
                schemas.iter_mut().for_each(|schema| walk(schema, visit))
            }
            _ if ONE_SCHEMA.contains(&keyword.as_str()) => walk(value, visit),
            _ => {}
        }
    }
}

pub fn modernize(schema: &mut Value) {
    walk(schema, &mut |keywords| {
        keywords.remove("$schema");
        if keywords.get("$id").and_then(Value::as_str).is_some_and(|id| id.contains('#')) {
            keywords.remove("$id");
        }
        tuples(keywords);
        bounds(keywords);
        nullable(keywords);
    });
    let original = schema.clone();
    walk(schema, &mut |keywords| {
        let pointer = keywords.get("$ref").and_then(Value::as_str).and_then(|target| target.strip_prefix('#'));
        if pointer.is_some_and(|pointer| {
            pointer.starts_with('/') && !pointer.contains('%') && original.pointer(pointer).is_none()
        }) {
            keywords.remove("$ref");
        }
    });
}

/// Draft-07 lists a tuple's schemas under `items`.
fn tuples(keywords: &mut Map<String, Value>) {
    if keywords.get("items").is_some_and(Value::is_array) {
        let (tuple, rest) = (keywords.remove("items"), keywords.remove("additionalItems"));
        keywords.extend(tuple.map(|tuple| ("prefixItems".into(), tuple)));
        keywords.extend(rest.map(|rest| ("items".into(), rest)));
    }
}

/// Draft-04 marks a bound as exclusive with a flag.
fn bounds(keywords: &mut Map<String, Value>) {
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if keywords.get(flag).is_some_and(Value::is_boolean)
            && keywords.remove(flag) == Some(Value::Bool(true))
            && let Some(limit) = keywords.remove(bound)
        {
            keywords.insert(flag.into(), limit);
        }
    }
}

/// OpenAPI allows null with a flag.
fn nullable(keywords: &mut Map<String, Value>) {
    if keywords.remove("nullable") != Some(Value::Bool(true)) {
        return;
    }
    match keywords.get_mut("type") {
        Some(Value::Array(types)) if !types.contains(&json!("null")) => types.push(json!("null")),
        Some(one @ Value::String(_)) if *one != "null" => *one = json!([one, "null"]),
        _ => {}
    }
    if let Some(Value::Array(choices)) = keywords.get_mut("enum") {
        choices.push(Value::Null);
    }
    let refusing_null: Map<_, _> = (["$ref", "allOf", "anyOf", "oneOf"].into_iter())
        .filter_map(|keyword| Some((keyword.to_owned(), keywords.remove(keyword)?)))
        .collect();
    if !refusing_null.is_empty() {
        keywords.insert("anyOf".into(), json!([refusing_null, {"type": "null"}]));
    }
}
