//! Outlines of the kinds that are read by the line.

use indexmap::IndexMap;
use serde::de::IgnoredAny;

use super::{Draft, some_words};
use crate::results::{
    Kind, clip, counted,
    formats::markup::{self, Block},
    kind::commit_line,
    pattern, pieces,
};

const LONGEST_LINE: usize = 150;
const QUERY_FROM_BYTES: usize = 64 * 1024;
const ENDING_LINES: usize = 4;

/// Turns places in a text, asked for in order, into line numbers.
struct Numbering<'a> {
    text: &'a str,
    at: usize,
    line: usize,
}

impl Numbering<'_> {
    fn line_at(&mut self, at: usize) -> usize {
        self.line += memchr::memchr_iter(b'\n', &self.text.as_bytes()[self.at..at.max(self.at)]).count();
        self.at = at.max(self.at);
        self.line
    }
}

/// `first_line` is the number of the text's first line in the whole.
pub fn draft(kind: Kind, text: &str, first_line: usize) -> Draft {
    let numbering = Numbering { text, at: 0, line: first_line };
    let mut draft = match kind {
        Kind::Log => log(text, numbering),
        Kind::Markdown => headed("Markdown", &markup::markdown_blocks(text), numbering),
        Kind::Html => html(text, numbering),
        Kind::Diff => diff(text, first_line),
        Kind::GitLog => git_log(text),
        Kind::Files => files(text),
        Kind::Code => landmarks("Source code", "Definitions", kind, text, first_line),
        Kind::Snapshot => snapshot(text, first_line),
        _ => plain(text),
    };
    if draft.sections.is_empty() || matches!(kind, Kind::Markdown | Kind::Snapshot) {
        let most = if draft.sections.is_empty() { usize::MAX } else { 3 };
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        // Prose may have a whole paragraph on a line.
        draft.list("It begins:", lines.take(most).map(|line| clip(line, if line.is_ascii() { 400 } else { 100 })));
    }
    let start = &text[..text.floor_char_boundary(QUERY_FROM_BYTES)];
    // A query does not see markup.
    let words = || if kind == Kind::Html { some_words(&markup::html_text(start, false)) } else { some_words(start) };
    draft.query = draft.query.take().or_else(words);
    draft
}

fn plain(text: &str) -> Draft {
    if !pattern!(r#"\A\s*[\[{][\s\[{]*""#).is_match(text) {
        return Draft::new("Plain text");
    }
    let fault = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>().find_map(Result::err);
    let mut draft = Draft::new(match fault {
        Some(fault) if fault.is_eof() => "JSON that is cut off, so read as plain text".into(),
        Some(fault) => format!("JSON that does not parse at line {}, so read as plain text", fault.line()),
        None => "Plain text".into(),
    });
    if text.lines().next().is_some_and(|line| Kind::of(line) == Kind::Json) {
        draft.filters.push("limit(2; .[] | fromjson?)".into());
    }
    draft
}

fn log(text: &str, mut numbering: Numbering) -> Draft {
    const ERRORS: &str =
        r"ERROR|FATAL|FAIL|[Ee]rror[:\[]|[Ff]atal:|panic|Traceback|Exception|\bfailed\b|timed out|TIMEOUT";
    /// Lines are told apart by their start, without its digits.
    const KINDS_KEPT: usize = 200;
    let (mut errors, mut count, mut from) = (IndexMap::<String, (usize, &str, usize)>::new(), 0, 0);
    while let Some(found) = pattern!(&format!("(?-u){ERRORS}")).find_at(text, from) {
        let start = text[..found.start()].rfind('\n').map_or(0, |at| at + 1);
        from = text[found.end()..].find('\n').map_or(text.len(), |at| found.end() + at);
        count += 1;
        let line = message(&text[start..from]);
        let alike: String = line.chars().take(LONGEST_LINE).filter(|character| !character.is_ascii_digit()).collect();
        if errors.len() < KINDS_KEPT || errors.contains_key(&alike) {
            errors.entry(alike).or_insert((numbering.line_at(start), line, 0)).2 += 1;
        }
    }
    // A line that says it is an error counts for more than one that only has the word in it.
    errors.sort_by_cached_key(|_, (_, line, _)| {
        !pattern!(r"(?-u)ERROR|FATAL|UNEXPECTED|\berror[:\[]|panicked").is_match(line)
    });
    let mut draft = Draft::new(format!("A log with signs of an error on {}", counted(count, "line")));
    let entry = |&(number, line, times): &(usize, &str, usize)| {
        format!(
            "{number}: {}{}",
            clip(line, LONGEST_LINE),
            if times > 1 { format!(" (×{times})") } else { String::new() }
        )
    };
    draft.list("Errors, by line:", errors.values().map(entry));
    draft.list(
        "The end, last line first:",
        text.lines()
            .rev()
            .filter(|line| !line.trim().is_empty())
            .take(ENDING_LINES)
            .map(|line| clip(line, LONGEST_LINE)),
    );
    draft.query = errors.values().find_map(|(_, line, _)| some_words(line));
    draft.lines = Some(errors.first().map_or_else(
        || "-40".to_owned(),
        |(_, &(number, ..))| format!("{}-{}", number.saturating_sub(5).max(1), number + 15),
    ));
    draft.filters.push(r#"map(select(ascii_downcase | contains("error"))) | length"#.into());
    draft
}

/// A log line without the times that it starts with.
fn message(line: &str) -> &str {
    let times = pattern!(r"^(?:(?:\[[a-z]* ?)?[0-9][-0-9T:.,/Z+ ]{7,}\]? *)+")
        .find(line)
        .filter(|times| times.as_str().contains(':'));
    &line[times.map_or(0, |times| times.end())..]
}

/// A table of contents. With many headings, the deeper ones make way.
fn headed(what: &str, blocks: &[Block], mut numbering: Numbering) -> Draft {
    const ROOM: usize = 30;
    let headings: Vec<_> = blocks
        .iter()
        .filter_map(|block| {
            Some((block.start, block.heading.as_ref().filter(|heading| !heading.title.trim().is_empty())?))
        })
        .collect();
    let up_to = |level: usize| headings.iter().filter(move |(_, heading)| heading.level <= level);
    let deepest = (1..=6).find(|&level| up_to(level + 1).count() > ROOM && up_to(level).count() > 3).unwrap_or(6);
    let mut draft = Draft::new(format!("{what} with {}", counted(headings.len(), "heading")));
    let entry = |(start, heading): &(usize, &markup::Heading)| {
        format!("{}: {} {}", numbering.line_at(*start), "#".repeat(heading.level), clip(&heading.title, 70))
    };
    draft.list(
        if deepest < 6 { "The main headings, by line:" } else { "Headings, by line:" },
        up_to(deepest).map(entry),
    );
    draft.query = headings.iter().skip(headings.len() / 2).find_map(|(_, heading)| some_words(&heading.title));
    draft
}

fn html(text: &str, numbering: Numbering) -> Draft {
    let blocks = markup::html_blocks(text);
    let mut draft = headed("HTML", &blocks, numbering);
    let ends = blocks.iter().skip(1).map(|block| block.start).chain([text.len()]);
    let paragraphs = blocks
        .iter()
        .zip(ends)
        .map(|(block, end)| &text[block.start..end.max(block.start)])
        .filter(|html| html.starts_with("<p"));
    draft.list(
        "Its text begins:",
        paragraphs
            .map(|html| markup::html_text(html, false))
            .filter(|words| words.len() > 80)
            .take(2)
            .map(|words| clip(&words, 200)),
    );
    draft
}

/// The lines that begin something, by number.
fn landmarks(what: &str, title: &str, kind: Kind, text: &str, first_line: usize) -> Draft {
    let found: Vec<(usize, &str)> = (first_line..)
        .zip(pieces::landmarks(kind, text))
        .filter_map(|(number, (_, name))| Some((number, name?)))
        .collect();
    let mut draft = Draft::new(what);
    draft.list(
        format!("{title} ({}), by line:", found.len()),
        found.iter().map(|(number, name)| format!("{number}: {}", clip(name, 70))),
    );
    draft.query = found.iter().skip(found.len() / 2).find_map(|(_, name)| some_words(name));
    draft
}

fn snapshot(text: &str, first_line: usize) -> Draft {
    let mut draft = landmarks("An accessibility snapshot", "Headings", Kind::Snapshot, text, first_line);
    let role = pattern!(
        r"^\s*(?:- '?|uid=\w+ )(link|button|textbox|searchbox|checkbox|radio|combobox|tab|menuitem|img|row)\b"
    );
    let roles = tally(text.lines().filter_map(|line| Some(role.captures(line)?.get(1)?.as_str())));
    let counts: Vec<String> = roles.iter().map(|(role, count)| format!("{role} ×{count}")).collect();
    draft.list("Elements:", (!counts.is_empty()).then(|| counts.join(", ")));
    draft.filters.push(r#".[] | select(contains("button ") or contains("box "))"#.into());
    draft
}

fn diff(text: &str, first_line: usize) -> Draft {
    let (mut files, mut current) = (Vec::<(&str, usize, [usize; 2])>::new(), None);
    for (number, (line, begun)) in (first_line..).zip(pieces::landmarks(Kind::Diff, text)) {
        match (begun, files.last_mut()) {
            (Some(name), _) if commit_line().is_match(name) => current = None,
            (Some(name), _) if current != Some(name) => {
                current = Some(name);
                files.push((name, number, [0, 0]));
            }
            (None, Some((_, _, changes)))
                if current.is_some() && !line.starts_with("--- ") && !line.starts_with("+++ ") =>
            {
                changes[0] += usize::from(line.starts_with('+'));
                changes[1] += usize::from(line.starts_with('-'));
            }
            _ => {}
        }
    }
    let total = |side: usize| files.iter().map(|(_, _, changes)| changes[side]).sum::<usize>();
    let mut draft = Draft::new(format!("A diff of {}, +{} -{}", counted(files.len(), "file"), total(0), total(1)));
    draft.list(
        "Files, by line:",
        files
            .iter()
            .map(|(name, number, [added, removed])| format!("{number}: {} +{added} -{removed}", clip(name, 100))),
    );
    let before = text
        .lines()
        .take(files.first().map_or(0, |(_, number, _)| number - first_line))
        .filter(|line| !line.trim().is_empty());
    draft.list("It begins:", before.take(5).map(|line| clip(line, 120)));
    draft.lines = files
        .first()
        .map(|(_, start, _)| format!("{start}-{}", files.get(1).map_or(start + 100, |(_, next, _)| next - 1)));
    draft.query = files.first().and_then(|(name, ..)| some_words(name.rsplit('/').next()?));
    draft
}

fn git_log(text: &str) -> Draft {
    let starts: Vec<usize> = commit_line().find_iter(text).map(|found| found.start()).collect();
    if starts.is_empty() {
        return Draft::new("A git log, a commit a line");
    }
    let field = |start: usize, name: &str| {
        text[start..].lines().take(6).find_map(|line| line.strip_prefix(name)).map(str::trim)
    };
    let subject = |start: usize| field(start, "Message:").or_else(|| field(start, "    ")).unwrap_or_default();
    let hash = |start: usize| pattern!("[0-9a-f]{7,10}").find(&text[start..]).map_or("", |hash| hash.as_str());
    let authors = tally(starts.iter().filter_map(|&start| field(start, "Author:")));
    let mut draft =
        Draft::new(format!("A git log of {} by {}", counted(starts.len(), "commit"), counted(authors.len(), "author")));
    let dates = [starts[0], starts[starts.len() - 1]].map(|start| clip(field(start, "Date:").unwrap_or_default(), 40));
    draft.list("Dates of the first and last listed:", (!dates[0].is_empty()).then(|| dates.join(", ")));
    draft.list("Commits:", starts.iter().map(|&start| format!("{} {}", hash(start), clip(subject(start), 80))));
    draft.query = starts.iter().skip(starts.len() / 2).find_map(|&start| some_words(subject(start)));
    draft
        .filters
        .push(r#"map(select(startswith("Author:"))) | group_by(.) | map([length, .[0]]) | sort | reverse[:10]"#.into());
    draft
}

fn files(text: &str) -> Draft {
    let paths: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let shared =
        |one: &str, other: &str| one.bytes().zip(other.bytes()).take_while(|(one, other)| one == other).count();
    let first = paths.first().copied().unwrap_or_default();
    let root = &first[..first.floor_char_boundary(paths.iter().map(|path| shared(first, path)).min().unwrap_or(0))];
    let root = &root[..root.rfind('/').map_or(0, |at| at + 1)];
    let under = if root.is_empty() { String::new() } else { format!(" under {}", clip(root, 100)) };
    let mut draft = Draft::new(format!("A list of {} paths{under}", paths.len()));
    // Two levels of folders, or as many as there are.
    let folders = tally(
        paths
            .iter()
            .map(|path| &path[root.len()..])
            .filter_map(|path| Some(&path[..=path.match_indices('/').take(2).last()?.0])),
    );
    let endings =
        tally(paths.iter().filter_map(|path| {
            Some(path.rsplit_once('.')?.1).filter(|ending| ending.len() <= 8 && !ending.contains('/'))
        }));
    draft.list("Folders:", folders.iter().map(|(folder, count)| format!("{} ×{count}", clip(folder, 80))));
    let endings: Vec<String> = endings.iter().take(10).map(|(ending, count)| format!(".{ending} ×{count}")).collect();
    draft.list("Endings:", (!endings.is_empty()).then(|| endings.join(", ")));
    draft.list(
        "It begins:",
        paths.iter().take(if folders.is_empty() { 30 } else { 2 }).map(|path| clip(path, LONGEST_LINE)),
    );
    draft.query = paths.get(paths.len() / 2).and_then(|path| some_words(path.rsplit('/').next()?));
    draft.filters.push(r#"map(.[:rindex("/") // 0]) | group_by(.) | map([length, .[0]]) | sort | reverse[:20]"#.into());
    draft
}

/// How often each occurs, the most frequent first.
fn tally<'a>(names: impl Iterator<Item = &'a str>) -> IndexMap<&'a str, usize> {
    let mut counts = IndexMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts.sort_by(|_, one: &usize, _, other| other.cmp(one));
    counts
}
