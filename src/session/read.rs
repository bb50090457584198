//! `read_result`, and the same reading for `results show`. It never calls a server.

use serde_json::json;

use super::caller::Caller;
use crate::{
    guard::{Code, Refusal, access},
    results::{
        page::{Cursor, PageSize},
        text_map::TextMap,
        tokens,
    },
    store::{self, Entry},
    wire::{Object, ToolResult},
};

pub async fn answer(caller: &mut Caller, arguments: Object) -> Result<ToolResult, Refusal> {
    let invalid = |message| {
        Refusal::new(
            Code::InvalidInput,
            message,
            "Give the result_ref of a shortened result, and a next_cursor exactly as it came.",
        )
    };
    let result_ref = arguments.string("result_ref").ok_or_else(|| invalid("read_result needs a result_ref."))?;
    let cursor = arguments.get("cursor").map(|cursor| cursor.string().map_or_else(|| cursor.to_string(), String::from));
    let cursor = cursor.filter(|cursor| !cursor.is_empty());
    let proxy = caller.session.proxy.clone();
    let config = proxy.setup().config.clone();
    let most = proxy.options.page_size(&config);
    let wanted = arguments.get("max_tokens").map(|count| count.decode::<usize>().filter(|&count| count > 0));
    let wanted = wanted
        .map(|count| count.ok_or_else(|| invalid("max_tokens must be a whole number above zero.")))
        .transpose()?;
    let size = PageSize { tokens: wanted.map_or(most.tokens, |wanted| wanted.min(most.tokens)), ..most };
    let read = proxy.store.read(result_ref.trim(), move |entry| {
        let (name, about) = (&entry.record.result_ref, &entry.record.description);
        if !access::decide(&config, &about.server, &about.tool).is_allowed() {
            return Ok(Err(no_such_result()));
        }
        let map = TextMap::new(&entry.map);
        let cursor = cursor.map_or(Some(Cursor(0..map.text_bytes())), |cursor| Cursor::decode(&cursor, name));
        let bad_cursor = || invalid("That is not a cursor of this result.");
        let Some(cursor) = cursor.filter(|cursor| cursor.0.end <= map.text_bytes()) else { return Ok(Err(bad_cursor())) };
        let (offset, window) = map.window(cursor.reach(size), |range| entry.read(range.start as u64..range.end as u64))?;
        Ok(cursor.page(offset, &window, size).ok_or_else(bad_cursor).map(|(page, next)| {
            let header = json!({"result_ref": name, "next_cursor": next.as_ref().map(|next| next.encode(name)), "done": next.is_none()});
            (ToolResult::own(&header, Some(page)), tokens::estimate(&header.to_string()) + tokens::estimate(page))
        }))
    });
    let (page, cost) = match read.await {
        Ok(found) => found.ok_or_else(no_such_result)??,
        Err(error) => {
            return Err(Refusal::new(
                Code::NotFound,
                format!("The result cannot be read: {error}."),
                "Try again, or call the tool again.",
            ));
        }
    };
    caller.record.tokens.delivered = cost;
    Ok(page)
}

/// The whole text of a stored result.
pub fn text_of(entry: &Entry) -> Result<String, store::Error> {
    let map = TextMap::new(&entry.map);
    Ok(map.window(0..map.text_bytes(), |range| entry.read(range.start as u64..range.end as u64))?.1)
}

fn no_such_result() -> Refusal {
    Refusal::new(
        Code::NotFound,
        "There is no such result; it may have expired.",
        "Check the result_ref, or call the tool again.",
    )
}
