//! Cuts a text into the pieces that a query ranks, along its structure: a record with its path and
//! name, a row, a log line, a part of a section with its headings.

use std::ops::Range;

use super::{
    Document, Kind, clip,
    formats::{
        markup::{self, Block},
        range_in,
        table::Table,
        tree::{self, Child},
    },
    kind::{commit_line, definition_line},
    pattern, tokens,
};

/// Neighbours that belong together are joined up to this size.
const JOINED_TOKENS: usize = 100;
/// Anything larger is cut.
const MOST_TOKENS: usize = 170;
/// Things that stand alone are joined all the same while they are shorter than this.
const LEAST_BYTES: usize = 24;
/// Below this depth a value is cut as plain text, which bounds how often a byte is read.
const DEEPEST: usize = 24;
const LONGEST_NAME: usize = 70;

#[derive(Clone, Copy)]
pub struct Piece {
    pub start: u32,
    pub end: u32,
    /// Its place in [`Pieces::contexts`].
    pub context: u32,
    pub kind: Kind,
}

impl Piece {
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// What a piece lies within.
#[derive(Clone, Default, PartialEq)]
pub struct Context {
    /// A jq path, for a piece of data.
    pub path: String,
    /// Its headings, or the names of the records around it.
    pub names: String,
}

/// In the order of the text, and none overlapping.
#[derive(Default)]
pub struct Pieces {
    pub all: Vec<Piece>,
    pub contexts: Vec<Context>,
    /// A table's header, which is shown with any of its rows.
    pub header: Option<Range<usize>>,
}

struct Cutter<'a> {
    whole: &'a str,
    kind: Kind,
    pieces: Pieces,
    /// The tokens of the last piece, while more may join it.
    open: Option<usize>,
}

pub fn cut(document: &Document) -> Pieces {
    let mut cutter = Cutter { whole: &document.text, kind: Kind::Text, pieces: Pieces::default(), open: None };
    for part in document.parts() {
        let text = document.text_of(part);
        cutter.kind = part.kind;
        cutter.enter(Context::default());
        match part.kind {
            Kind::Json | Kind::Python => cutter.value(text.trim(), text.trim(), &Context::default(), 0),
            Kind::JsonLines => cutter.children(tree::sequence(text), &Context::default(), 0),
            Kind::Table => cutter.table(text),
            Kind::Markdown => cutter.sections(text, markup::markdown_blocks(text)),
            Kind::Html => cutter.sections(text, markup::html_blocks(text)),
            Kind::Log | Kind::Files => text.lines().for_each(|line| cutter.alone(line)),
            Kind::Snapshot | Kind::Diff | Kind::GitLog | Kind::Code | Kind::Text => cutter.lines(text),
        }
    }
    cutter.pieces
}

impl<'a> Cutter<'a> {
    fn enter(&mut self, context: Context) {
        self.open = None;
        if self.pieces.contexts.last() != Some(&context) {
            self.pieces.contexts.push(context);
        }
    }

    /// Adds text that may share a piece with its neighbours.
    fn join(&mut self, text: &'a str) {
        let size = tokens::estimate(text);
        match (self.open, self.pieces.all.last_mut()) {
            _ if text.trim().is_empty() => {}
            _ if size > MOST_TOKENS => self.split(text),
            (Some(open), Some(last)) if open + size <= JOINED_TOKENS || open < JOINED_TOKENS / 5 => {
                last.end = range_in(self.whole, text).end as u32;
                self.open = Some(open + size + 1);
            }
            _ => self.push(text, size),
        }
    }

    /// Adds text that is a thing of its own.
    fn alone(&mut self, text: &'a str) {
        if self.pieces.all.last().is_none_or(|last| last.range().len() >= LEAST_BYTES) {
            self.open = None;
        }
        self.join(text);
    }

    fn push(&mut self, text: &str, size: usize) {
        let (range, context) = (range_in(self.whole, text), self.pieces.contexts.len() as u32 - 1);
        self.pieces.all.push(Piece { start: range.start as u32, end: range.end as u32, context, kind: self.kind });
        self.open = Some(size);
    }

    /// Cuts at the end of a line, else of a sentence, else of a word.
    fn split(&mut self, mut text: &'a str) {
        const ENDS: [&str; 9] = ["\n", "\\n", ". ", "。", "},", "; ", ",", "，", " "];
        while !text.is_empty() {
            let head = tokens::head(text, JOINED_TOKENS + JOINED_TOKENS / 3);
            let end = |mark: &str| head.rfind(mark).map(|at| at + mark.len()).filter(|&end| end > head.len() / 3);
            let piece;
            (piece, text) =
                text.split_at(ENDS.into_iter().find_map(end).filter(|_| head.len() < text.len()).unwrap_or(head.len()));
            self.push(piece, tokens::estimate(piece));
        }
    }

    /// `whole` is the value with its key, if it has one.
    fn value(&mut self, whole: &'a str, value: &'a str, context: &Context, depth: usize) {
        if !tree::is_container(value) || depth >= DEEPEST {
            self.enter(context.clone());
            return self.join(whole);
        }
        let mut context = context.clone();
        for (key, name) in tree::names(value) {
            let separator = if context.names.is_empty() { "" } else { ", " };
            context.names += &format!("{separator}{key}: {}", clip(&tree::scalar(name), LONGEST_NAME));
        }
        self.children(tree::children(value), &context, depth);
    }

    fn children(&mut self, children: impl Iterator<Item = Child<'a>>, context: &Context, depth: usize) {
        let mut is_inside = false;
        for (nth, Child { whole, key, value }) in children.enumerate() {
            if whole.len() > MOST_TOKENS
                && (whole.len() > MOST_TOKENS * tokens::MOST_BYTES_PER_TOKEN || tokens::estimate(whole) > MOST_TOKENS)
            {
                let step =
                    key.map_or_else(|| format!("[{nth}]"), |key| tree::step(&clip(&tree::scalar(key), LONGEST_NAME)));
                self.value(
                    whole,
                    value,
                    &Context { path: context.path.clone() + &step, names: context.names.clone() },
                    depth + 1,
                );
                is_inside = false;
                continue;
            }
            if !std::mem::replace(&mut is_inside, true) {
                self.enter(context.clone());
            }
            if key.is_none() && tree::is_container(value) { self.alone(whole) } else { self.join(whole) }
        }
    }

    fn table(&mut self, text: &'a str) {
        let Some(table) = Table::find(text) else { return self.lines(text) };
        self.join(&text[..table.header.start]);
        self.alone(&text[table.header.clone()]);
        self.open = None;
        self.pieces.header =
            Some(range_in(self.whole, &text[table.header.clone()])).filter(|header| !header.is_empty());
        table.rows(|row, _| self.alone(&text[row]));
        self.alone(text[table.footer_at()..].trim());
    }

    fn sections(&mut self, text: &'a str, blocks: Vec<Block>) {
        let (mut trail, mut start): (Vec<markup::Heading>, _) = (Vec::new(), 0);
        for block in blocks {
            self.join(text[start..block.start.max(start)].trim_end());
            start = block.start.max(start);
            if let Some(heading) = block.heading {
                trail.retain(|above| above.level < heading.level);
                trail.push(heading);
                let titles: Vec<String> = trail[trail.len().saturating_sub(2)..]
                    .iter()
                    .map(|heading| clip(&heading.title, LONGEST_NAME))
                    .collect();
                self.enter(Context { names: titles.join(" > "), ..Context::default() });
            }
        }
        self.join(text[start..].trim_end());
    }

    /// For kinds in which certain lines begin something that the lines after them belong to.
    fn lines(&mut self, text: &'a str) {
        let mut heading = String::new();
        for (line, begun) in landmarks(self.kind, text) {
            if let Some(name) = begun {
                heading = clip(name, LONGEST_NAME);
                self.enter(Context { names: heading.clone(), ..Context::default() });
            } else if line.starts_with("@@ ") || (self.kind == Kind::GitLog && heading.is_empty()) {
                self.open = None;
            }
            // Servers often put a sentence before their JSON.
            let data = line.find(['{', '[']).filter(|&at| at < 200 && line.len() > 4000 && line[at..].contains("\":"));
            match data.and_then(|at| Some((&line[..at], tree::split_value(&line[at..])?))) {
                Some((before, (value, after))) => {
                    self.join(before);
                    let kind = std::mem::replace(&mut self.kind, Kind::Json);
                    self.value(value, value, &Context::default(), 0);
                    self.kind = kind;
                    self.enter(Context { names: heading.clone(), ..Context::default() });
                    self.join(after);
                }
                None => self.join(line),
            }
        }
    }
}

/// Each line of a text, with the name of what it begins.
pub fn landmarks(kind: Kind, text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let ends = text.lines().skip(1).map(|next| range_in(text, next).end).chain([text.len()]);
    // A snapshot's heading may have its name on the next line.
    text.lines().zip(ends).map(move |(line, end)| {
        (line, begins(kind, if kind == Kind::Snapshot { &text[range_in(text, line).start..end] } else { line }))
    })
}

/// The name of what this line begins, if it begins something: a commit, a file of a diff, a definition, a section.
fn begins(kind: Kind, line: &str) -> Option<&str> {
    match kind {
        Kind::GitLog | Kind::Diff if commit_line().is_match(line) => Some(line),
        Kind::GitLog | Kind::Diff => (line.strip_prefix("diff --git ").and_then(|paths| paths.rsplit(" b/").next()))
            .or_else(|| {
                line.strip_prefix("+++ ").map(|path| path.trim_start_matches("b/")).filter(|&path| path != "/dev/null")
            }),
        Kind::Code => definition_line().is_match(line).then(|| line.trim_end_matches(['{', ':', ' '])),
        Kind::Snapshot => Some(
            pattern!(r#"^\s*(?:- '?|uid=\w+ )heading (?:"(.*)"|.*:\n.*?(?:"(.*)"|: (.*)))"#)
                .captures(line)?
                .iter()
                .skip(1)
                .flatten()
                .next()?
                .as_str(),
        ),
        _ => None,
    }
}
