//! The blocks and headings of Markdown and HTML.

use std::ops::Range;

use html5gum::{DefaultEmitter, Token, Tokenizer};
use pulldown_cmark::{Event, Options, Parser, Tag};

/// Where a block starts; it runs to the start of the next.
pub struct Block {
    pub start: usize,
    pub heading: Option<Heading>,
}

pub struct Heading {
    pub level: usize,
    pub title: String,
}

/// The parser's tree takes many times the size of its text, so it gets a window at a time. The last block
/// of a window may be cut short, and the next window starts with it.
pub fn markdown_blocks(text: &str) -> Vec<Block> {
    const WINDOW_BYTES: usize = 128 * 1024;
    let (mut all, mut from, mut size) = (Vec::new(), 0, WINDOW_BYTES);
    loop {
        let end = text.floor_char_boundary(from + size);
        let blocks = window_blocks(&text[from..end]);
        let whole = if end == text.len() { size } else { blocks.last().map_or(0, |last| last.start) };
        let blocks = blocks.into_iter().filter(|block| block.start < whole);
        all.extend(blocks.map(|block| Block { start: from + block.start, ..block }));
        if end == text.len() {
            return all;
        }
        (from, size) = (from + whole, if whole == 0 { size * 2 } else { WINDOW_BYTES });
    }
}

fn window_blocks(text: &str) -> Vec<Block> {
    /// Lists can nest without end on one line, and each item looks back.
    const LONGEST_INDENT: usize = 80;
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let block = |(event, range): (Event, Range<usize>)| {
        let heading = match event {
            Event::Start(Tag::Heading { level, .. }) => {
                let title = text[range.clone()].lines().next().unwrap_or_default().trim_matches(['#', ' ']);
                Some(Heading { level: level as usize, title: title.split(" {#").next().unwrap_or(title).to_owned() })
            }
            Event::Start(
                Tag::Paragraph | Tag::CodeBlock(_) | Tag::Item | Tag::Table(_) | Tag::TableRow | Tag::HtmlBlock,
            ) => None,
            _ => return None,
        };
        // From the start of its line, so that a bullet or a quote mark stays with its text.
        let from = text.floor_char_boundary(range.start.saturating_sub(LONGEST_INDENT));
        Some(Block { start: from + text[from..range.start].trim_end_matches([' ', '>', '-', '*']).len(), heading })
    };
    Parser::new_ext(text, options).into_offset_iter().filter_map(block).collect()
}

fn tokens(html: &str) -> impl Iterator<Item = Token<usize>> {
    let mut emitter = DefaultEmitter::<usize>::new_with_span();
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(html, emitter).flatten()
}

/// The page's `title` is a heading of level 0.
pub fn html_blocks(html: &str) -> Vec<Block> {
    const BLOCKS: [&str; 14] =
        ["p", "li", "tr", "dt", "pre", "div", "section", "table", "ul", "ol", "script", "style", "svg", "body"];
    let level = |name: &[u8]| match name {
        b"title" => Some(0),
        [b'h', digit @ b'1'..=b'6'] => Some(usize::from(digit - b'0')),
        _ => None,
    };
    let (mut blocks, mut in_heading) = (Vec::<Block>::new(), false);
    for token in tokens(html) {
        match token {
            Token::StartTag(tag)
                if level(&tag.name).is_some() || BLOCKS.iter().any(|name| name.as_bytes() == &tag.name[..]) =>
            {
                // Drawings have titles too.
                let heading = level(&tag.name)
                    .filter(|&level| level > 0 || blocks.iter().take(50).all(|block| block.heading.is_none()));
                in_heading = heading.is_some();
                blocks.push(Block {
                    start: html.floor_char_boundary(tag.span.start),
                    heading: heading.map(|level| Heading { level, title: String::new() }),
                });
            }
            Token::EndTag(tag) if level(&tag.name).is_some() => in_heading = false,
            Token::String(text) if in_heading => {
                let heading = blocks.last_mut().and_then(|block| block.heading.as_mut());
                heading.into_iter().for_each(|heading| heading.title += &String::from_utf8_lossy(&text.value));
            }
            _ => {}
        }
    }
    blocks
}

/// The words of some HTML, without its markup. Where a link leads and what an image shows count as words.
pub fn html_text(html: &str, with_attributes: bool) -> String {
    let mut text = String::new();
    for token in tokens(html) {
        match token {
            Token::String(words) => text += &String::from_utf8_lossy(&words.value),
            Token::StartTag(tag) if with_attributes => {
                let telling = tag
                    .attributes
                    .iter()
                    .filter(|(name, _)| matches!(&name[..], b"href" | b"alt" | b"content" | b"value" | b"aria-label"));
                telling.for_each(|(_, value)| text.extend([" ", &String::from_utf8_lossy(&value.value), " "]));
            }
            Token::EndTag(tag) if matches!(&tag.name[..], b"td" | b"th" | b"li" | b"p" | b"dt" | b"dd" | b"div") => {
                text.push(' ')
            }
            _ => {}
        }
    }
    text
}
