//! Codex's TOML, seen and edited as JSON values.

use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

pub fn parse(text: &str) -> Result<Value, String> {
    Ok(from_table(open(text)?.as_table()))
}

pub fn edit(text: &str, table: &[String], name: &str, value: Option<&Value>) -> Result<String, String> {
    let mut document = open(text)?;
    let mut place: &mut dyn TableLike = document.as_table_mut();
    for key in table {
        let mut unwritten = Table::new();
        unwritten.set_implicit(true);
        let item = place.entry(key).or_insert(Item::Table(unwritten));
        place = item.as_table_like_mut().ok_or_else(|| format!("`{key}` is not a table"))?;
    }
    let old = match value.and_then(to_toml) {
        Some(value) => place.insert(name, Item::Value(value).into_table().map_or_else(|item| item, Item::Table)),
        None => place.remove(name),
    };
    // The comments above a table go with it, though they may be about the file or what came before.
    let header = old.as_ref().and_then(Item::as_table).and_then(|table| table.decor().prefix()?.as_str());
    let mut edited = document.to_string().replace("\r\n", "\n");
    if let Some(comments) = header.filter(|header| header.contains('#')) {
        let (text, comments) = (text.replace("\r\n", "\n"), comments.replace("\r\n", "\n"));
        let before = text.split_once(&comments).map(|(before, _)| before).filter(|before| edited.starts_with(before));
        edited.insert_str(before.map_or(edited.len(), str::len), &comments);
    }
    Ok(if text.contains("\r\n") { edited.replace('\n', "\r\n") } else { edited })
}

fn open(text: &str) -> Result<DocumentMut, String> {
    // The parser's full message would repeat the line, which may hold a secret.
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        format!("line {} does not parse: {}", before.filter(|&byte| byte == b'\n').count() + 1, error.message())
    })
}

fn from_table(table: &dyn TableLike) -> Value {
    let values = table.iter().filter_map(|(key, item)| Some((key, from_value(&item.clone().into_value().ok()?))));
    values.collect()
}

fn from_value(value: &toml_edit::Value) -> Value {
    match value {
        toml_edit::Value::String(text) => text.value().as_str().into(),
        toml_edit::Value::Integer(number) => (*number.value()).into(),
        toml_edit::Value::Float(number) => (*number.value()).into(),
        toml_edit::Value::Boolean(flag) => (*flag.value()).into(),
        toml_edit::Value::Datetime(time) => time.value().to_string().into(),
        toml_edit::Value::Array(items) => items.iter().map(from_value).collect(),
        toml_edit::Value::InlineTable(table) => from_table(table),
    }
}

/// TOML has no null.
fn to_toml(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map(Into::into).or(number.as_f64().map(Into::into))?,
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().filter_map(to_toml).collect(),
        Value::Object(members) => members.iter().filter_map(|(key, member)| Some((key, to_toml(member)?))).collect(),
    })
}
