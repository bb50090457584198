//! A JSON value kept as the text it arrived in. It is checked once; after that its parts are cut
//! out without copying, so numbers, key order and unknown fields all survive.

use std::{borrow::Cow, fmt, ops::Range};

use bytestring::ByteString;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::IgnoredAny};
use serde_json::value::RawValue;

use super::escape;

/// Valid JSON on one line, with no space around it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Json(ByteString);

impl Json {
    pub fn parse(text: impl Into<ByteString>) -> serde_json::Result<Self> {
        let text = text.into();
        serde_json::from_str::<IgnoredAny>(&text)?;
        Ok(Self::on_one_line(text.slice_ref(text.trim_ascii())))
    }

    fn on_one_line(text: ByteString) -> Self {
        // In valid JSON a line break can only be space between tokens, and it would end a frame.
        let broken = memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some();
        Self(if broken { text.replace(['\n', '\r'], " ").into() } else { text })
    }

    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        Self(serde_json::to_string(value).expect("our own values have string keys").into())
    }

    /// Text that the caller has put together from valid parts.
    pub(super) fn assembled(text: impl Into<ByteString>) -> Self {
        Self(text.into())
    }

    pub fn empty_object() -> Self {
        Self(ByteString::from_static("{}"))
    }

    pub fn null() -> Self {
        Self(ByteString::from_static("null"))
    }

    pub fn array<'a>(items: impl IntoIterator<Item = &'a Json>) -> Self {
        let items: Vec<&str> = items.into_iter().map(Json::text).collect();
        Self(["[", &items.join(","), "]"].concat().into())
    }

    /// The JSON itself.
    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn is_null(&self) -> bool {
        self.text() == "null"
    }

    pub fn is_true(&self) -> bool {
        self.text() == "true"
    }

    pub fn is_object(&self) -> bool {
        self.0.starts_with('{')
    }

    /// What stands between a string's quotes, still escaped.
    pub fn literal(&self) -> Option<&str> {
        self.0.strip_prefix('"')?.strip_suffix('"')
    }

    /// A string's value.
    pub fn string(&self) -> Option<ByteString> {
        Some(match escape::decode(self.literal()?) {
            Cow::Borrowed(plain) => self.0.slice_ref(plain),
            Cow::Owned(decoded) => decoded.into(),
        })
    }

    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        serde_json::from_str(&self.0).ok()
    }

    /// An object's members, in order and with any repeats. Any other value has none.
    pub fn members(&self) -> impl Iterator<Item = (ByteString, Json)> + '_ {
        let mut parts = self.parts(b'{');
        std::iter::from_fn(move || Some((parts.next()?.string()?, parts.next()?)))
    }

    /// An array's items. Any other value has none.
    pub fn items(&self) -> impl Iterator<Item = Json> + '_ {
        self.parts(b'[')
    }

    /// A member of an object. Of repeated keys the last counts, as in most parsers.
    pub fn get(&self, key: &str) -> Option<Json> {
        self.members().filter(|(name, _)| name == key).last().map(|(_, value)| value)
    }

    /// Where `part`, which was cut from this value, lies in it.
    pub fn range_of(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.0.as_ptr().addr();
        start..start + part.len()
    }

    /// The keys and values, or the items, between the brackets.
    fn parts(&self, opener: u8) -> impl Iterator<Item = Json> + '_ {
        let bytes = self.0.as_bytes();
        let last = bytes.len() - 1;
        let mut at = if bytes[0] == opener { 1 } else { last };
        std::iter::from_fn(move || {
            let start = at + bytes[at..last].iter().position(|byte| !matches!(byte, b' ' | b'\t' | b',' | b':'))?;
            at = end_of_value(bytes, start);
            Some(Self(self.0.slice(start..at)))
        })
    }
}

/// Where the value that begins at `start` ends. The text is known to be valid, which makes this
/// many times quicker than a parser on the long strings that results are made of.
fn end_of_value(bytes: &[u8], start: usize) -> usize {
    let (mut at, mut depth) = (start, 0_usize);
    loop {
        match bytes[at] {
            b'"' => at = escape::closing_quote(bytes, at + 1, b'"').expect("a valid string ends"),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ if depth == 0 => {
                let ends = |byte: &u8| matches!(byte, b',' | b'}' | b']') || byte.is_ascii_whitespace();
                return bytes[at..].iter().position(ends).map_or(bytes.len(), |length| at + length);
            }
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return at;
        }
    }
}

impl fmt::Display for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.0).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Box::<str>::from(Box::<RawValue>::deserialize(deserializer)?);
        Ok(Self::on_one_line(String::from(text).into()))
    }
}
