//! A host's file as it was read, and edits that leave the rest of it as it is.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstRootNode},
    errors::ParseError,
};
use serde_json::{Value, json};

use super::toml;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Comments and trailing commas, which some hosts take, and none of the slips that no host does.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}; the file is left as it is", path.display())]
pub struct Error {
    pub path: PathBuf,
    pub cause: String,
}

#[derive(Clone)]
pub struct Document {
    pub path: PathBuf,
    /// Every byte, a byte order mark too. `None` if there is no such file.
    pub text: Option<String>,
    pub value: Value,
}

/// JSON as hosts take it.
pub fn parse_json(text: &str) -> Result<Value, ParseError> {
    jsonc_parser::parse_to_serde_value(text, &SYNTAX)
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let cause = match fs::read_to_string(path) {
            Ok(text) => return Self::parse(path, Some(text)),
            Err(error) => match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => return Self::parse(path, None),
                io::ErrorKind::InvalidData => "it is not UTF-8, so save it in that encoding".into(),
                _ => format!("it cannot be read: {error}"),
            },
        };
        Err(Error { path: path.to_owned(), cause })
    }

    fn parse(path: &Path, text: Option<String>) -> Result<Self, Error> {
        let mut document = Self { path: path.to_owned(), text, value: json!({}) };
        let value = match document.is_toml() {
            true => toml::parse(document.body()),
            false => parse_json(document.body()).map_err(|error| json_problem(&error)),
        };
        match value.map_err(|cause| document.error(cause))? {
            Value::Null => {}
            object @ Value::Object(_) => document.value = object,
            _ => return Err(document.error("it does not hold an object")),
        }
        Ok(document)
    }

    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error { path: self.path.clone(), cause: cause.into() }
    }

    pub(super) fn is_toml(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "toml")
    }

    /// Its text without a byte order mark.
    pub fn body(&self) -> &str {
        self.text.as_deref().unwrap_or_default().trim_start_matches(BYTE_ORDER_MARK)
    }

    /// The value under these keys, or null.
    pub fn at(&self, keys: &[String]) -> &Value {
        keys.iter().fold(&self.value, |value, key| &value[key])
    }

    /// The document with `name` in `table` set to `value`, or without it. Nothing is written.
    pub fn with(&self, table: &[String], name: &str, value: Option<&Value>) -> Result<Self, Error> {
        if self.at(table).get(name) == value {
            return Ok(self.clone());
        }
        let edit = if self.is_toml() { toml::edit } else { edit_json };
        let body = edit(self.body(), table, name, value).map_err(|cause| self.error(cause))?;
        let mark = self.text.as_ref().filter(|text| text.starts_with(BYTE_ORDER_MARK)).map_or("", |_| BYTE_ORDER_MARK);
        let edited = Self::parse(&self.path, Some([mark, &body].concat()))?;
        if edited.at(table).get(name) != value {
            return Err(self.error(format!("`{name}` cannot be edited, as when a key is there twice")));
        }
        Ok(edited)
    }
}

fn json_problem(error: &ParseError) -> String {
    format!("line {} does not parse: {}", error.line_display(), error.kind())
}

fn edit_json(text: &str, table: &[String], name: &str, value: Option<&Value>) -> Result<String, String> {
    let root = CstRootNode::parse(text, &SYNTAX).map_err(|error| json_problem(&error))?;
    let mut object = root.object_value_or_set();
    for key in table {
        object = object.object_value_or_create(key).ok_or_else(|| format!("`{key}` is not an object"))?;
    }
    match (object.get(name), value.map(input)) {
        (Some(property), Some(value)) => property.set_value(value),
        (Some(property), None) => property.remove(),
        (None, Some(value)) => drop(object.append(name, value)),
        (None, None) => {}
    }
    Ok(root.to_string())
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, member)| (key.clone(), input(member))).collect())
        }
    }
}
