//! What a model is first shown of a stored result: what it is, a little of it, and calls that work on it.

mod data;
mod text;

use serde_json::{Value, json};

use super::{Document, Kind, attempt, counted, formats::python, jq, lines, tokens};

/// The calls may take this share of the budget, as a divisor.
const CALLS_SHARE: usize = 3;
/// The most that a line break adds to an estimate.
const BREAK_TOKENS: usize = 3;
const LINES_SUGGESTED: usize = 60;

/// An outline before it is fitted to its budget.
#[derive(Default)]
struct Draft {
    /// What the text is, in a few words.
    what: String,
    /// Lists, each with its title, that share the budget.
    sections: Vec<(String, Vec<String>)>,
    /// Words that the text holds.
    query: Option<String>,
    lines: Option<String>,
    filters: Vec<String>,
}

impl Draft {
    fn new(what: impl Into<String>) -> Self {
        Self { what: what.into(), ..Self::default() }
    }

    fn list(&mut self, title: impl Into<String>, entries: impl IntoIterator<Item = String>) {
        /// More never fit any budget.
        const MOST: usize = 150;
        let entries: Vec<String> = entries.into_iter().take(MOST).collect();
        self.sections.extend((!entries.is_empty()).then(|| (title.into(), entries)));
    }
}

/// An outline of about `budget` tokens at most.
pub fn outline(document: &Document, budget: usize) -> String {
    fit(attempt(|| draft(document)).unwrap_or_else(|| Draft::new("Text that could not be outlined")), document, budget)
}

fn draft(document: &Document) -> Draft {
    let part = document.main();
    let text = document.text_of(part);
    let first_line = document.text[..part.range.start].matches('\n').count() + 1;
    let mut draft = match part.kind {
        Kind::Json => data::json("JSON", text.trim()),
        Kind::Python => data::json("Python's repr, which jq gets as JSON", &python::to_json(text).unwrap_or_default()),
        Kind::JsonLines => data::json_lines(text),
        Kind::Table => data::table(text),
        kind @ (Kind::Text | Kind::Markdown) if let Some(draft) = data::amid_text(text) => Draft {
            what: format!("{} around {}", if kind == Kind::Text { "Text" } else { "Markdown" }, draft.what),
            ..draft
        },
        kind => text::draft(kind, text, first_line),
    };
    if document.filtered().range != part.range {
        draft.filters.clear();
    }
    if document.structure_at.is_some() && part.range.start > 0 {
        let blocks = document.text[..part.range.start].lines().filter(|line| !line.trim().is_empty());
        draft.list("The text before it:", blocks.map(|line| super::clip(line, 200)));
    }
    if let Some(at) = document.structure_at.filter(|&at| at > part.range.start) {
        draft.list("The text ends with structuredContent:", [super::clip(&document.text[at..], 200)]);
    }
    draft
}

fn fit(mut draft: Draft, document: &Document, budget: usize) -> String {
    let total = lines::count(&document.text);
    let range = draft.lines.take().or_else(|| (total > 1).then(|| format!("1-{}", total.min(LINES_SUGGESTED))));
    let range = range.or_else(|| (draft.query.is_none() && draft.filters.is_empty()).then(|| "1".into()));
    let mut filters = draft.filters.iter().map(|filter| json!({"jq": filter}));
    let calls = [
        draft.query.as_ref().map(|query| json!({"query": query})),
        filters.next(),
        range.map(|range| json!({"lines": range})),
    ];
    let calls: Vec<Value> = calls.into_iter().flatten().chain(filters).collect();
    let calls = fitting(&calls.iter().map(Value::to_string).collect::<Vec<_>>(), budget / CALLS_SHARE).join("\n");
    let input =
        if calls.contains("{\"jq\"") { format!(" (jq gets {})", jq::describe_input(document)) } else { String::new() };
    let head = format!("{}; {} bytes in {}.\n", draft.what, document.text.len(), counted(total, "line"));
    let tail = format!(
        "All else is withheld. Call read_result with this result_ref alone for pages, or with one such as{input}:\n{calls}"
    );
    let body = sections(&draft.sections, budget.saturating_sub(tokens::estimate(&head) + tokens::estimate(&tail)));
    head + &body + &tail
}

/// Estimates suit usual text. The budget is a promise, so what can cost far more is priced higher.
fn cost(line: &str) -> usize {
    let in_runs = line.as_bytes().array_windows::<4>().filter(|run| run.iter().all(u8::is_ascii_punctuation)).count();
    let foreign = line.chars().filter(|character| character.len_utf8() > 2).count();
    tokens::estimate(line) + in_runs / 2 + foreign / 3 + BREAK_TOKENS
}

/// The entries that fit, in order.
fn fitting(entries: &[String], mut budget: usize) -> Vec<&str> {
    let fits = |entry: &&String| budget.checked_sub(cost(entry)).inspect(|left| budget = *left).is_some();
    entries.iter().filter(fits).map(String::as_str).collect()
}

/// The sections take turns to add an entry, so that each shows its start. One that is cut short says so.
fn sections(sections: &[(String, Vec<String>)], mut budget: usize) -> String {
    const CUT_TOKENS: usize = 3;
    let mut taken = vec![0; sections.len()];
    for round in 0..sections.iter().map(|(_, entries)| entries.len()).max().unwrap_or(0) {
        for ((title, entries), taken) in sections.iter().zip(&mut taken).filter(|(_, taken)| **taken == round) {
            let opening = if round == 0 { cost(title) + CUT_TOKENS } else { 0 };
            if let Some(left) = entries.get(round).and_then(|entry| budget.checked_sub(opening + cost(entry))) {
                (budget, *taken) = (left, round + 1);
            }
        }
    }
    let shown = sections.iter().zip(taken).filter(|&(_, taken)| taken > 0);
    shown
        .map(|((title, entries), taken)| {
            format!("{title}\n{}\n{}", entries[..taken].join("\n"), if taken < entries.len() { "…\n" } else { "" })
        })
        .collect()
}

/// A few words of `text` to search for.
fn some_words(text: &str) -> Option<String> {
    let is_word = |word: &&str| {
        word.chars().filter(|letter| letter.is_alphabetic()).count() >= 3
            && !crate::search::Analyzer::terms_of(word).is_empty()
    };
    let words = text
        .split(|mark: char| !mark.is_alphanumeric() && !"_-".contains(mark))
        .filter(|word| word.len() < 60)
        .filter(is_word);
    let words: Vec<String> =
        words.take(3).map(|word| if word.is_ascii() { word.into() } else { word.chars().take(12).collect() }).collect();
    (!words.is_empty()).then(|| words.join(" "))
}
