//! The result of a tool call: which of its parts make up its text, and how to rebuild it with
//! other text while every other part keeps its bytes.

use serde::Serialize;
use serde_json::Value;

use super::{Json, Object, escape};

#[derive(Clone, Debug)]
pub struct ToolResult {
    /// The whole, until a change makes it stale.
    raw: Option<Json>,
    members: Object,
    blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
struct Block {
    raw: Json,
    /// The string of a text block or of an embedded text resource.
    text: Option<Json>,
}

/// A part of a result's text, as it stands in the result's own bytes.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// The inside of a JSON string.
    Escaped(&'a str),
    Verbatim(&'a str),
}

impl Block {
    fn read(raw: Json) -> Self {
        let members = Object::open(&raw);
        let text = match members.string("type").as_deref() {
            Some("text") => members.get("text").cloned(),
            Some("resource") => members.child("resource").take("text"),
            _ => None,
        };
        Self { text: text.filter(|text| text.literal().is_some()), raw }
    }

    fn of_text(text: &str) -> Self {
        let text = Json::of(text);
        Self { raw: Json::assembled([r#"{"type":"text","text":"#, text.text(), "}"].concat()), text: Some(text) }
    }
}

impl ToolResult {
    /// `None` unless `raw` is an object.
    pub fn read(raw: Json) -> Option<Self> {
        let members = Object::open(&raw);
        let blocks = members.get("content").into_iter().flat_map(Json::items).map(Block::read).collect();
        raw.is_object().then_some(Self { raw: Some(raw), members, blocks })
    }

    /// A reply of our own: a block that holds one JSON object, then the body if there is one.
    pub fn own(header: &impl Serialize, body: Option<&str>) -> Self {
        Self { raw: None, members: Object::default(), blocks: Vec::new() }.with_text_replaced(header, body)
    }

    #[must_use]
    pub fn into_error(mut self) -> Self {
        self.members.set("isError", Json::of(&true));
        Self { raw: None, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.members.get("isError").is_some_and(Json::is_true)
    }

    pub fn structured(&self) -> Option<&Json> {
        self.members.get("structuredContent")
    }

    /// The insides of the strings of its text blocks and embedded texts.
    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter_map(|block| block.text.as_ref()?.literal())
    }

    /// The bytes that a host shows of it: either the text, as JSON, or `structuredContent`.
    pub fn shown_bytes(&self) -> usize {
        const BLOCK_BYTES: usize = 26;
        let text = self.literals().map(|literal| literal.len() + BLOCK_BYTES).sum();
        self.structured().map_or(0, |structured| structured.text().len()).max(text)
    }

    /// The parts of the text. Joined by a newline, they are the text.
    pub fn sources(&self) -> Vec<Source<'_>> {
        let structure = self.structure_beyond_text().map(|value| Source::Verbatim(value.text()));
        self.literals().map(Source::Escaped).chain(structure).collect()
    }

    /// The string in `structuredContent`, when that is all it holds.
    pub fn sole_structured_string(&self) -> Option<Json> {
        let structured = self.structured()?;
        let mut members = structured.members();
        let sole = match (members.next(), members.next()) {
            (Some((_, value)), None) => value,
            _ => structured.clone(),
        };
        sole.literal().is_some().then_some(sole)
    }

    /// `structuredContent`, unless it only repeats the text.
    pub fn structure_beyond_text(&self) -> Option<&Json> {
        self.structured().filter(|structured| !self.repeats_text(structured))
    }

    fn repeats_text(&self, structured: &Json) -> bool {
        let literals: Vec<&str> = self.literals().collect();
        let sole = self.sole_structured_string();
        let sole = sole.as_ref().and_then(Json::literal);
        if literals.is_empty() || sole.is_some_and(|sole| literals.contains(&sole)) {
            return !literals.is_empty();
        }
        let texts: Vec<_> = literals.into_iter().map(escape::decode).collect();
        if sole.is_some_and(|sole| escape::decode(sole) == texts.join("\n")) {
            return true;
        }
        let could_be_json =
            |text: &&std::borrow::Cow<str>| text.trim_start().bytes().next() == structured.text().bytes().next();
        texts.iter().filter(could_be_json).any(|text| is_same_json(text, structured.text()))
    }

    /// The same result with its text and `structuredContent` replaced by blocks of ours.
    #[must_use]
    pub fn with_text_replaced(mut self, header: &impl Serialize, body: Option<&str>) -> Self {
        let ours = [Some(Json::of(header).text()), body].into_iter().flatten().map(Block::of_text).collect::<Vec<_>>();
        self.members.take("structuredContent");
        self.blocks.retain(|block| block.text.is_none());
        self.blocks.splice(..0, ours);
        Self { raw: None, ..self }
    }

    /// The same result with no `structuredContent`, and whatever only that held as a text block.
    #[must_use]
    pub fn with_structure_as_text(mut self) -> Self {
        let block = self.structure_beyond_text().map(|value| Block::of_text(value.text()));
        self.blocks.extend(block);
        self.members.take("structuredContent");
        Self { raw: None, ..self }
    }

    /// Adds a first block of ours. Hosts show `structuredContent` alone, so that becomes text.
    #[must_use]
    pub fn with_first(self, note: &impl Serialize) -> Self {
        let mut result = self.with_structure_as_text();
        result.blocks.insert(0, Block::of_text(Json::of(note).text()));
        result
    }

    /// Adds a last block of ours, likewise.
    #[must_use]
    pub fn with_last(self, note: &impl Serialize) -> Self {
        let mut result = self.with_structure_as_text();
        result.blocks.push(Block::of_text(Json::of(note).text()));
        result
    }

    pub fn to_json(&self) -> Json {
        self.raw.clone().unwrap_or_else(|| {
            let content = Json::array(self.blocks.iter().map(|block| &block.raw));
            self.members.clone().with_json("content", content).to_json()
        })
    }
}

/// Whether two texts are the same JSON, whatever their spacing, escapes and key order.
fn is_same_json(one: &str, other: &str) -> bool {
    let parse = serde_json::from_str::<Value>;
    // Most copies differ at most in spacing, which is settled without building a tree.
    unspaced(one).eq(unspaced(other)) || parse(one).is_ok_and(|one| parse(other).is_ok_and(|other| one == other))
}

/// The bytes of some JSON without the space between its tokens.
fn unspaced(json: &str) -> impl Iterator<Item = u8> {
    let (mut inside, mut escaped) = (false, false);
    json.bytes().filter(move |&byte| {
        inside ^= byte == b'"' && !escaped;
        escaped = inside && !escaped && byte == b'\\';
        inside || !byte.is_ascii_whitespace()
    })
}
