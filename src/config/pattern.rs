//! Globs over tools, compiled once.

use std::{cell::OnceCell, fmt};

use globset::{GlobBuilder, GlobMatcher};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::search::split_identifier;

/// A tool, by the names that rules match.
pub struct Subject<'a> {
    server: &'a str,
    tool: &'a str,
    tool_ref: String,
    restyled: OnceCell<Vec<String>>,
}

impl<'a> Subject<'a> {
    pub fn new(server: &'a str, tool: &'a str) -> Self {
        Self { server, tool, tool_ref: [server, "_", tool].concat(), restyled: OnceCell::new() }
    }

    /// Its names in lower case and as `snake_case` words. The words also stand between
    /// underscores, so that `*_delete_*` finds `delete` as the first or last word.
    fn restyled(&self) -> &[String] {
        self.restyled.get_or_init(|| {
            let tool = snake_case(self.tool);
            let words = [snake_case(&self.tool_ref), format!("{}_{tool}", self.server.to_lowercase()), tool];
            let padded = words
                .iter()
                .flat_map(|words| [words.clone(), format!("_{words}"), format!("{words}_"), format!("_{words}_")]);
            padded.chain([self.tool_ref.to_lowercase(), self.tool.to_lowercase()]).collect()
        })
    }
}

/// Whether a tool_ref, or a rule over them, starts with this server's name.
pub fn is_under(text: &str, server: &str) -> bool {
    text.strip_prefix(server).is_some_and(|rest| rest.starts_with('_'))
}

fn snake_case(name: &str) -> String {
    split_identifier(name).collect::<Vec<_>>().join("_").to_lowercase()
}

/// A pattern in `snake_case`, with its wildcards kept.
fn restyle(pattern: &str) -> String {
    let mut restyled = String::new();
    for piece in pattern.split_inclusive(|character: char| !character.is_alphanumeric()) {
        restyled += &snake_case(piece);
        match piece.chars().next_back().filter(|last| !last.is_alphanumeric()) {
            Some(syntax @ ('*' | '?' | '[' | ']' | '{' | '}' | ',' | '!')) => restyled.push(syntax),
            Some(_) if !restyled.ends_with('_') => restyled.push('_'),
            _ => {}
        }
    }
    restyled
}

#[derive(Clone, Debug)]
enum Glob {
    /// Most rules have no syntax but `*`, and compiling each would add to every start.
    Stars(Vec<String>),
    Full(Box<GlobMatcher>),
}

impl Glob {
    fn new(pattern: &str) -> Result<Self, globset::Error> {
        if !pattern.contains(['?', '[', '{']) {
            return Ok(Self::Stars(pattern.split('*').map(str::to_owned).collect()));
        }
        Ok(Self::Full(Box::new(GlobBuilder::new(pattern).build()?.compile_matcher())))
    }

    fn is_match(&self, name: &str) -> bool {
        match self {
            Self::Full(glob) => glob.is_match(name),
            Self::Stars(pieces) => match &pieces[..] {
                [first, middle @ .., last] => (name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)))
                    .and_then(|rest| middle.iter().try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)))
                    .is_some(),
                whole => whole == [name],
            },
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pattern {
    text: String,
    exact: Glob,
    lowered: Glob,
    restyled: Glob,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let glob = |form: &str| Glob::new(form).map_err(|error| format!("`{text}` is not a glob: {}", error.kind()));
        let (exact, lowered) = (glob(&text)?, glob(&text.to_lowercase())?);
        let restyled = glob(&restyle(&text)).unwrap_or_else(|_| lowered.clone());
        Ok(Self { text, exact, lowered, restyled })
    }
}

impl Pattern {
    pub fn anything() -> Self {
        "*".to_owned().try_into().expect("`*` is a glob")
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it matches this text as spelled.
    pub fn matches_text(&self, text: &str) -> bool {
        self.text == text || self.exact.is_match(text)
    }

    /// Whether it matches a host's name or address, which is in lower case.
    pub fn matches_host(&self, host: &str) -> bool {
        self.lowered.is_match(host) || self.text.trim_matches(['[', ']', '.']).eq_ignore_ascii_case(host)
    }

    /// Whether it is `@write` or `@destructive`, and no glob.
    pub fn is_annotation(&self) -> bool {
        self.text == "@write" || self.text == "@destructive"
    }

    /// Whether it matches the tool_ref as spelled. This is for rules that grant.
    pub fn matches_ref(&self, subject: &Subject) -> bool {
        self.matches_text(&subject.tool_ref)
    }

    /// Whether it matches the tool_ref or the bare name, as spelled.
    pub fn matches(&self, subject: &Subject) -> bool {
        self.matches_ref(subject) || self.matches_text(subject.tool)
    }

    /// Whether it matches either name in any letter case and word style. This is for rules that restrict.
    pub fn matches_loosely(&self, subject: &Subject) -> bool {
        let letters = |name: &str| name.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "");
        let is_one_name = || !self.text.contains(['*', '?', '[', '{']);
        self.matches(subject)
            || subject.restyled().iter().any(|name| self.lowered.is_match(name) || self.restyled.is_match(name))
            || (is_one_name() && [letters(subject.tool), letters(&subject.tool_ref)].contains(&letters(&self.text)))
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Pattern {}

impl std::hash::Hash for Pattern {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.text.hash(hasher);
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
