//! What the host gets of a result: all of it if it is small, else a ref and an outline. A ref is
//! given only after a durable commit, and if the store fails the result passes whole.

use std::sync::Arc;

use serde_json::json;

use super::{Proxy, forward};
use crate::{
    catalog::Tool,
    config::Config,
    guard::{Code, Refusal},
    log,
    results::{self, text_map, tokens},
    store::{self, Body, Description, Retention},
    telemetry::Record,
    upstream::Failure,
    wire::{Json, MAX_REPLY_BYTES, ToolResult},
    work,
};

/// The whole first delivery, header and outline.
const FIRST_DELIVERY_TOKENS: usize = 500;
const HEADER_TOKENS: usize = 40;
/// Room in a frame for the envelope and any notice.
const ENVELOPE_BYTES: usize = 4096;
/// A shorter string is not worth a chunk of its own.
const WORTH_CUTTING: usize = 4096;

/// A result, with its text decoded and measured.
struct Measured {
    raw: Json,
    result: ToolResult,
    text: String,
    map: Vec<u8>,
    tokens: usize,
}

impl Measured {
    fn new(raw: Json) -> Option<Self> {
        let result = ToolResult::read(raw.clone())?;
        let (text, map) = text_map::build(raw.text(), &result.sources());
        Some(Self { tokens: tokens::estimate(&text), raw, result, text, map })
    }

    /// Cut around each long string, so that text repeated in `structuredContent` is stored once.
    fn pack(&self) -> Result<Body, store::Error> {
        let copy = self.result.sole_structured_string();
        let strings = self
            .result
            .literals()
            .chain(copy.as_ref().and_then(Json::literal))
            .filter(|string| string.len() >= WORTH_CUTTING);
        let cuts: Vec<usize> =
            strings.map(|string| self.raw.range_of(string)).flat_map(|range| [range.start, range.end]).collect();
        Ok(Body::pack(self.raw.text().as_bytes(), &cuts, self.map.clone())?)
    }
}

pub async fn result(
    proxy: &Proxy,
    config: &Config,
    tool: &Tool,
    raw: Json,
    record: &mut Record,
) -> Result<ToolResult, Refusal> {
    let size = raw.text().len();
    record.result_bytes = size;
    let unreadable = || forward::refusal(&tool.server_name, Failure::Unreadable("the result is not an object".into()));
    let measured = work::sized(size, move || Measured::new(raw)).await.ok_or_else(unreadable)?;
    (record.tokens.upstream, record.tokens.delivered) = (measured.tokens, measured.tokens);
    let fits = |size: usize| size + ENVELOPE_BYTES <= MAX_REPLY_BYTES;
    if !proxy.options.should_shorten(config, &measured.result, measured.tokens) && fits(size) {
        return Ok(measured.result);
    }
    let measured = Arc::new(measured);
    let (result, result_ref) = match Box::pin(shorten(proxy, config, tool, &measured)).await {
        Ok((result, result_ref, delivered)) => {
            record.tokens.delivered = delivered;
            (result, Some(result_ref))
        }
        Err(error) => {
            log::warn(format_args!("a result of {} passes whole, because {error}", tool.tool_ref));
            (measured.result.clone(), None)
        }
    };
    if fits(result.to_json().text().len()) { Ok(result) } else { Err(too_large(result_ref)) }
}

/// The short form of a result, its ref, and its cost in tokens.
async fn shorten(
    proxy: &Proxy,
    config: &Config,
    tool: &Tool,
    measured: &Arc<Measured>,
) -> Result<(ToolResult, String, usize), store::Error> {
    let (packing, outlining) = (measured.clone(), measured.clone());
    let description = Description {
        server: tool.server_name.to_string(),
        tool: tool.name.to_string(),
        kind: "text".into(),
        tokens: measured.tokens as u64,
        read_only: tool.hint("readOnlyHint") == Some(true),
        ..Description::default()
    };
    let retention = Retention { keep_for: config.results.keep_for.0, max_bytes: config.results.max_store_bytes.0 };
    let (stored, outline) = tokio::join!(
        async { proxy.store.put(description, work::blocking(move || packing.pack()).await?, retention).await },
        work::blocking(move || results::outline(&outlining.text, FIRST_DELIVERY_TOKENS - HEADER_TOKENS)),
    );
    let stored = stored?;
    let mut header =
        json!({"result_ref": stored.result_ref, "kind": stored.description.kind, "tokens": measured.tokens});
    if let Some(kept) = proxy.store.take_damage_report() {
        header["notice"] = format!(
            "Tell the user: the store was damaged and is kept as {}. Older refs no longer work.",
            kept.display()
        )
        .into();
    }
    let cost = tokens::estimate(&header.to_string()) + tokens::estimate(&outline);
    Ok((measured.result.clone().with_text_replaced(&header, Some(&outline)), stored.result_ref, cost))
}

pub fn too_large(result_ref: Option<String>) -> Refusal {
    let message = format!("The result is over the {MAX_REPLY_BYTES} bytes at which hosts disconnect.");
    let refusal =
        |hint| Refusal::new(Code::OutputTooLarge, &message, hint).after_sending().with("limit", &MAX_REPLY_BYTES);
    match result_ref {
        Some(result_ref) => {
            refusal("It is stored: read_result gives its text, and `slimguard results show --raw` all of it.")
                .with("result_ref", &result_ref)
        }
        None => refusal("Ask for less."),
    }
}
