//! Reading a call's arguments. The guards check a parsed value while the server gets the raw bytes,
//! so anything that two parsers could read differently is refused.

use serde_json::{Map, Number, Value};

use super::{Code, Refusal};
use crate::wire::{Json, Object};

pub const DEEPEST: usize = 100;

/// The arguments as an object. Some hosts send that object inside a string.
pub fn object(arguments: Option<Json>) -> Result<Json, Refusal> {
    let Some(arguments) = arguments else { return Ok(Json::empty_object()) };
    let decoded = match arguments.string() {
        Some(text) if text.trim().is_empty() => Some(Json::empty_object()),
        Some(text) => Json::parse(text).ok(),
        None => Some(arguments),
    };
    decoded.filter(Json::is_object).ok_or_else(|| {
        Refusal::new(Code::InvalidInput, "The arguments are not a JSON object.", r#"Send them as {"name": value}."#)
    })
}

pub fn check_size(arguments: &Json, limit: usize) -> Result<(), Refusal> {
    if arguments.text().len() <= limit { Ok(()) } else { Err(too_large(limit)) }
}

pub fn too_large(limit: usize) -> Refusal {
    let message = format!("The arguments are over the limit of {limit} bytes.");
    Refusal::new(Code::InputTooLarge, message, "Send less at a time, or raise limits.max_input_bytes.")
        .with("limit", &limit)
}

/// The members of the arguments of one of slimguard's own tools.
pub fn members(arguments: &Json) -> Result<Object, Refusal> {
    let (members, mut seen) = (Object::open(arguments), foldhash::HashSet::default());
    let twice = members.iter().find(|(key, _)| !seen.insert(*key)).map(|(key, _)| repeated(key));
    twice.map_or(Ok(members.clone()), Err)
}

fn repeated(key: &str) -> Refusal {
    let key = &key[..key.floor_char_boundary(60)];
    Refusal::new(Code::InvalidInput, format!("The key `{key}` stands twice in the arguments."), "Give each key once.")
}

pub fn parse(arguments: &Json) -> Result<Value, Refusal> {
    value(arguments, DEEPEST)
}

/// Built here rather than by serde_json, which keeps the last of two equal keys and gives one key a meaning of its own.
fn value(json: &Json, depth_left: usize) -> Result<Value, Refusal> {
    let invalid = |message: String, hint| Refusal::new(Code::InvalidInput, message, hint);
    let child = |json: &Json| match depth_left.checked_sub(1) {
        Some(depth_left) => value(json, depth_left),
        None => Err(invalid(format!("The arguments nest deeper than {DEEPEST} levels."), "Flatten them.")),
    };
    Ok(match json.text().as_bytes()[0] {
        b'{' => {
            let mut members = Map::new();
            for (key, member) in json.members() {
                if members.insert(key.to_string(), child(&member)?).is_some() {
                    return Err(repeated(&key));
                }
            }
            members.into()
        }
        b'[' => json.items().map(|item| child(&item)).collect::<Result<Vec<_>, _>>()?.into(),
        b'"' => crate::wire::escape::decode(json.literal().unwrap_or_default()).into_owned().into(),
        b't' | b'f' => json.is_true().into(),
        b'n' => Value::Null,
        _ => (json.decode::<Number>().map(Value::Number))
            .ok_or_else(|| invalid("A number in the arguments is out of range.".into(), "Send it as a string."))?,
    })
}
