//! `read_result`, and the same reading for `results show`. It never calls a server.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Proxy, caller::Caller, deliver, documents, filter};
use crate::{
    config::guards::InjectionMode,
    guard::{Code, Refusal, access, injection},
    results::{
        Document, attempt, jq, lines,
        page::{Cursor, PageSize},
        text_map::TextMap,
        tokens,
    },
    store::{self, Description, Entry},
    wire::{Json, Object, ToolResult},
    work,
};

pub const QUERY_TOKENS: usize = 600;

/// What is wanted of a stored result.
enum Reading {
    Page(Option<String>),
    Whole(Question),
}

/// A reading that needs the whole text.
pub enum Question {
    Query(String),
    Lines(String),
    Jq(String),
}

/// The header and body of a reply.
pub type Excerpt = (Value, String);

enum Found {
    Page(Excerpt),
    Document(Arc<Document>, Question),
}

pub async fn answer(caller: &mut Caller, arguments: Object) -> Result<ToolResult, Refusal> {
    let proxy = caller.session.proxy.clone();
    let config = proxy.setup().config.clone();
    let (result_ref, reading, wanted) = parse(&arguments)?;
    let most = proxy.options.page_size(&config);
    let usual = if matches!(reading, Reading::Whole(Question::Query(_))) { QUERY_TOKENS } else { most.tokens };
    let size = PageSize { tokens: wanted.unwrap_or(usual).min(most.tokens), ..most };
    let (found, about) = find(&proxy, &result_ref, reading, size).await?;
    let (mut header, body) = match found {
        Found::Page(page) => page,
        Found::Document(document, question) => {
            let is_filter = matches!(question, Question::Jq(_));
            let (header, body) = ask(document, &result_ref, question, size, Some(proxy.finder.clone())).await?;
            if is_filter && size.fit(&body).len() < body.len() {
                return deliver::output(&proxy, &config, about, body, &mut caller.record).await;
            }
            (header, body)
        }
    };
    deliver::label_header(&config, &about, &mut header);
    caller.record.tokens.delivered = tokens::estimate(&header.to_string()) + tokens::estimate(&body);
    Ok(ToolResult::own(&header, Some(&body)))
}

fn parse(arguments: &Object) -> Result<(String, Reading, Option<usize>), Refusal> {
    let invalid = |message| {
        Refusal::new(Code::InvalidInput, message, "Give a result_ref, and at most one of cursor, query, lines and jq.")
    };
    // Models fill in the fields that they don't want with empty strings, and quote numbers or don't.
    let text = |key| {
        arguments
            .get(key)
            .map(|value: &Json| value.string().map_or_else(|| value.to_string(), String::from))
            .filter(|text| !text.trim().is_empty())
    };
    let result_ref = text("result_ref").ok_or_else(|| invalid("read_result needs a result_ref."))?;
    let questions =
        [text("query").map(Question::Query), text("lines").map(Question::Lines), text("jq").map(Question::Jq)];
    let mut readings = questions
        .into_iter()
        .flatten()
        .map(Reading::Whole)
        .chain(text("cursor").map(|cursor| Reading::Page(Some(cursor))));
    let reading = readings.next().unwrap_or(Reading::Page(None));
    if readings.next().is_some() {
        return Err(invalid("read_result takes only one way of reading at a time."));
    }
    let count = |text: String| {
        text.parse()
            .ok()
            .filter(|&count| count > 0)
            .ok_or_else(|| invalid("max_tokens must be a whole number above zero."))
    };
    Ok((result_ref.trim().to_owned(), reading, text("max_tokens").map(count).transpose()?))
}

async fn find(
    proxy: &Proxy,
    result_ref: &str,
    reading: Reading,
    size: PageSize,
) -> Result<(Found, Description), Refusal> {
    let (config, documents) = (proxy.setup().config.clone(), proxy.documents.clone());
    let no_such_result = || {
        Refusal::new(
            Code::NotFound,
            "There is no such result; it may have expired.",
            "Check the result_ref, or call the tool again.",
        )
    };
    let found = proxy.store.read(result_ref, move |entry| {
        let about = &entry.record.description;
        if !access::decide(&config, &about.server, &about.tool, about.read_only).is_allowed() {
            return Ok(Err(no_such_result()));
        }
        let scan = &config.injection_detection;
        if about.withheld || (about.suspect && scan.enabled && scan.mode == InjectionMode::Block) {
            return Ok(Err(injection::withheld()));
        }
        let found = match reading {
            Reading::Page(cursor) => page(entry, cursor, size)?.map(Found::Page).ok_or_else(|| {
                Refusal::new(
                    Code::InvalidInput,
                    "That is not a cursor of this result.",
                    "Give a next_cursor exactly as it came, or none for the first page.",
                )
            }),
            Reading::Whole(question) => Ok(Found::Document(documents.of(entry)?, question)),
        };
        Ok(found.map(|found| (found, about.clone())))
    });
    let unreadable = |error| {
        Refusal::new(
            Code::NotFound,
            format!("The result cannot be read: {error}."),
            "Try again, or call the tool again.",
        )
    };
    found.await.map_err(unreadable)?.ok_or_else(no_such_result)?
}

/// Reads only the chunks that the page touches. `None` for a cursor that is not this result's.
fn page(entry: &Entry, cursor: Option<String>, size: PageSize) -> Result<Option<Excerpt>, store::Error> {
    let (name, length) = (&entry.record.result_ref, TextMap::new(&entry.map).text_bytes());
    let cursor = cursor.map_or(Some(Cursor(0..length)), |cursor| Cursor::decode(cursor.trim(), name));
    let Some(cursor) = cursor.filter(|cursor| cursor.0.end <= length) else { return Ok(None) };
    let (offset, window) = documents::window(entry, cursor.reach(size))?;
    Ok(cursor.page(offset, &window, size).map(|(page, next)| (page_header(name, next), page.to_owned())))
}

fn page_header(result_ref: &str, next: Option<Cursor>) -> Value {
    json!({"result_ref": result_ref, "next_cursor": next.as_ref().map(|next| next.encode(result_ref)), "done": next.is_none()})
}

/// Answers a question about a document. A filter's output is given whole, whatever `size` is.
pub async fn ask(
    document: Arc<Document>,
    result_ref: &str,
    question: Question,
    size: PageSize,
    finder: Option<Arc<crate::catalog::Finder>>,
) -> Result<Excerpt, Refusal> {
    let name = result_ref.to_owned();
    match question {
        Question::Query(query) => {
            let found = work::blocking(move || attempt(|| document.query(&query, size, || finder?.embedder()))).await;
            let found = found.ok_or_else(|| {
                Refusal::new(Code::InvalidInput, "This result cannot be searched.", "Read it by lines, jq or pages.")
            })?;
            let nothing =
                "Nothing in this result matches. Try words that it would use itself, or read it by lines, jq or pages.";
            let header = json!({"result_ref": name, "shown": found.shown, "matching": found.matching});
            Ok((header, if found.matching == 0 { nothing.into() } else { found.text }))
        }
        Question::Lines(wanted) => {
            work::blocking(move || {
                let hint = r#"Give lines such as "120-180", or "-50" for the last 50."#;
                let selection = lines::select(&document.text, &wanted)
                    .map_err(|message| Refusal::new(Code::InvalidInput, message, hint))?;
                let (page, next) = Cursor(selection.bytes).page(0, &document.text, size).unwrap_or_default();
                let mut header = page_header(&name, next);
                header["lines"] = format!("{}-{}", selection.first, selection.last).into();
                Ok((header, page.to_owned()))
            })
            .await
        }
        Question::Jq(filter) => match filter::run(document.clone(), &filter).await {
            Ok(output) => Ok((json!({"result_ref": name, "lines": lines::count(&output)}), output)),
            Err(message) => {
                let input = work::blocking(move || jq::describe_input(&document)).await;
                let hint = format!(
                    "The filter gets {input}. Look at it with `type`, `keys` or `limit(1; .[])`; put `?` after a step that some values lack; keep loops bounded."
                );
                Err(Refusal::new(Code::InvalidInput, message, hint))
            }
        },
    }
}
