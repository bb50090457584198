//! A JSON object opened one level deep, to change a member and leave the others' bytes alone.

use std::fmt::Write;

use bytestring::ByteString;
use serde::Serialize;

use super::Json;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object(Vec<(ByteString, Json)>);

impl Object {
    /// The members of `json`; none if it is not an object.
    pub fn open(json: &Json) -> Self {
        Self(json.members().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.0.iter().map(|(key, value)| (&**key, value))
    }

    /// A member. Senders write `null` for what they leave out, so that counts as absent.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| value).filter(|value| !value.is_null())
    }

    pub fn string(&self, key: &str) -> Option<ByteString> {
        self.get(key)?.string()
    }

    /// A member that is itself an object, opened.
    pub fn child(&self, key: &str) -> Object {
        self.get(key).map(Object::open).unwrap_or_default()
    }

    pub fn take(&mut self, key: &str) -> Option<Json> {
        let value = self.get(key).cloned();
        self.retain(|name| name != key);
        value
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.0.retain(|(name, _)| keep(name));
    }

    /// Replaces a member in place, or adds it at the end.
    pub fn set(&mut self, key: &str, value: Json) {
        let mut found = false;
        for (_, old) in self.0.iter_mut().filter(|(name, _)| name == key) {
            (*old, found) = (value.clone(), true);
        }
        if !found {
            self.0.push((key.into(), value));
        }
    }

    /// Sets a member that is an object, or leaves it out if that is empty.
    pub fn set_child(&mut self, key: &str, child: &Object) {
        if child.is_empty() { self.retain(|name| name != key) } else { self.set(key, child.to_json()) }
    }

    #[must_use]
    pub fn with(self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.with_json(key, Json::of(value))
    }

    #[must_use]
    pub fn with_json(mut self, key: &str, value: Json) -> Self {
        self.set(key, value);
        self
    }

    pub fn to_json(&self) -> Json {
        let mut text =
            String::with_capacity(self.0.iter().map(|(key, value)| key.len() + value.text().len() + 4).sum());
        self.write(&mut text);
        Json::assembled(text)
    }

    pub(super) fn write(&self, text: &mut String) {
        text.push('{');
        for (nth, (key, value)) in self.iter().enumerate() {
            if nth > 0 {
                text.push(',');
            }
            write_string(key, text);
            text.extend([":", value.text()]);
        }
        text.push('}');
    }
}

pub(super) fn write_string(string: &str, text: &mut String) {
    if string.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
        text.extend(["\"", string, "\""]);
    } else {
        let _ = write!(text, "{}", Json::of(string));
    }
}

impl FromIterator<(ByteString, Json)> for Object {
    fn from_iter<I: IntoIterator<Item = (ByteString, Json)>>(members: I) -> Self {
        Self(members.into_iter().collect())
    }
}
