//! The HTTP headers that mirror parts of a request in revision 2026-07-28. A client sends them and
//! a server compares them with the body, so both sides work from [`mirrored`].

use std::{borrow::Cow, collections::HashSet};

use data_encoding::BASE64;
use hyper::header::HeaderName;

use super::{Json, Object};

pub const VERSION: &str = "mcp-protocol-version";
pub const SESSION: &str = "mcp-session-id";
pub const MARK: &str = "x-mcp-header";
const DEEPEST: usize = 32;

/// A property of a tool's schema whose value is mirrored.
pub struct Parameter {
    header: HeaderName,
    path: Vec<String>,
}

/// The mirrored properties of a schema, or why its marks are not valid.
pub fn parameters(schema: &Json) -> Result<Vec<Parameter>, String> {
    let mut found = Vec::new();
    if schema.text().contains(MARK) {
        collect(schema, Some(&[]), 0, &mut found)?;
    }
    let distinct: HashSet<_> = found.iter().map(|parameter| &parameter.header).collect();
    if distinct.len() == found.len() { Ok(found) } else { Err(format!("two properties have the same {MARK}")) }
}

/// `path` is `None` once the way from the root has led through anything but `properties`.
fn collect(schema: &Json, path: Option<&[String]>, depth: usize, found: &mut Vec<Parameter>) -> Result<(), String> {
    if depth > DEEPEST {
        return Ok(());
    }
    for (keyword, value) in schema.members() {
        match &*keyword {
            MARK => found.push(parameter(schema, &value, path)?),
            "properties" => value.members().try_for_each(|(name, property)| {
                collect(&property, path.map(|path| [path, &[name.to_string()]].concat()).as_deref(), depth + 1, found)
            })?,
            "const" | "default" | "enum" | "examples" => {}
            _ => collect(&value, None, depth + 1, found)?,
        }
    }
    schema.items().try_for_each(|item| collect(&item, None, depth + 1, found))
}

fn parameter(property: &Json, name: &Json, path: Option<&[String]>) -> Result<Parameter, String> {
    let path = path.filter(|path| !path.is_empty()).ok_or(format!("an {MARK} is not on a plain property"))?;
    let types: Vec<Json> =
        property.get("type").map(|kind| kind.items().chain([kind.clone()]).collect()).unwrap_or_default();
    let mut types = types.iter().filter_map(Json::literal).filter(|&kind| kind != "null").peekable();
    if types.peek().is_none() || !types.all(|kind| matches!(kind, "string" | "integer" | "boolean")) {
        return Err(format!("an {MARK} is on a property that is not a string, an integer or a boolean"));
    }
    let header =
        name.string().filter(|name| !name.is_empty()).and_then(|name| format!("mcp-param-{name}").parse().ok());
    Ok(Parameter { header: header.ok_or(format!("an {MARK} is not a header's name"))?, path: path.to_vec() })
}

/// The headers that a request must have, with their values before [`encode`].
pub fn mirrored(method: &str, params: &Object, parameters: &[Parameter]) -> Vec<(HeaderName, String)> {
    let name = match method {
        "tools/call" | "prompts/get" => params.string("name"),
        "resources/read" => params.string("uri"),
        _ => None,
    };
    let mut headers = vec![(HeaderName::from_static("mcp-method"), method.to_owned())];
    headers.extend(name.map(|name| (HeaderName::from_static("mcp-name"), name.to_string())));
    headers.extend(parameters.iter().filter_map(|Parameter { header, path }| {
        let value = path.iter().try_fold(params.get("arguments")?.clone(), |value, key| value.get(key))?;
        let text = value.string().map_or_else(|| value.to_string().trim_end_matches(".0").to_owned(), String::from);
        (!value.is_null()).then(|| (header.clone(), text))
    }));
    headers
}

/// A value as a header can carry it: plain if it is safe, else in the revision's Base64 form.
pub fn encode(value: &str) -> Cow<'_, str> {
    let is_plain =
        value.bytes().all(|byte| matches!(byte, b' '..=b'~')) && value.trim() == value && encoded(value).is_none();
    if is_plain { value.into() } else { format!("=?base64?{}?=", BASE64.encode(value.as_bytes())).into() }
}

pub fn decode(header: &str) -> Option<Cow<'_, str>> {
    match encoded(header) {
        Some(base64) => String::from_utf8(BASE64.decode(base64.as_bytes()).ok()?).ok().map(Cow::Owned),
        None => Some(header.into()),
    }
}

fn encoded(value: &str) -> Option<&str> {
    value.strip_prefix("=?base64?")?.strip_suffix("?=")
}
