//! What the host gets of a result: all of it if it is small, else a ref and an outline. A ref is
//! given only after a durable commit, and if the store fails the result passes whole.

use std::sync::Arc;

use serde_json::json;

use super::{Proxy, forward};
use crate::{
    catalog::Tool,
    config::{Config, Subject, guards::InjectionMode},
    guard::{
        Refusal, injection,
        reply_size::{fits, too_large},
    },
    log,
    results::{
        self, Document,
        text_map::{self, TextMap},
        tokens,
    },
    store::{self, Body, Description, Retention},
    telemetry::Record,
    upstream::Failure,
    wire::{Json, RpcError, ToolResult, escape},
    work,
};

const HEADER_TOKENS: usize = 40;
/// A shorter string is not worth a chunk of its own.
const WORTH_CUTTING: usize = 4096;

type Packing = tokio::task::JoinHandle<(Result<Body, store::Error>, results::Kind)>;

/// A result, with its text decoded and measured.
struct Measured {
    raw: Json,
    result: ToolResult,
    document: Document,
    map: Vec<u8>,
    tokens: usize,
}

impl Measured {
    fn new(raw: Json) -> Option<Self> {
        let result = ToolResult::read(raw.clone())?;
        let (text, map) = text_map::build(raw.text(), &result.sources());
        let document = Document::new(text, TextMap::new(&map).structure_at());
        Some(Self { tokens: tokens::estimate(&document.text), raw, result, document, map })
    }

    fn start_packing(self: &Arc<Self>) -> Packing {
        let measured = self.clone();
        tokio::task::spawn_blocking(move || (measured.pack(), measured.document.main().kind))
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
    let measured = Arc::new(work::sized(size, move || Measured::new(raw)).await.ok_or_else(unreadable)?);
    (record.tokens.upstream, record.tokens.delivered) = (measured.tokens, measured.tokens);
    let is_exempt =
        || config.results.exempt.iter().any(|rule| rule.matches(&Subject::new(&tool.server_name, &tool.name)));
    let is_big = !fits(&measured.raw)
        || (proxy.options.should_shorten(config, &measured.result, &measured.document, measured.tokens)
            && !is_exempt());
    // Compressing takes about as long as scanning, so the two run side by side.
    let packing = is_big.then(|| measured.start_packing());
    let (scan, scanned) = (config.injection_detection, measured.clone());
    let suspect = work::sized(size, move || injection::is_suspect(&scan, &scanned.document.text)).await;
    let withheld = suspect && report(proxy, config, &tool.tool_ref) == InjectionMode::Block;
    let Some(packing) = packing.or_else(|| withheld.then(|| measured.start_packing())) else {
        return Ok(labelled(
            config,
            suspect,
            Arc::try_unwrap(measured).map_or_else(|shared| shared.result.clone(), |own| own.result),
        ));
    };
    let about = Description {
        server: tool.server_name.to_string(),
        tool: tool.name.to_string(),
        read_only: tool.hint("readOnlyHint") == Some(true),
        suspect,
        withheld,
        ..Description::default()
    };
    let kept = Box::pin(keep(proxy, config, about, measured, packing, record)).await;
    if withheld { Err(injection::withheld().after_sending()) } else { kept }
}

/// Scans a reply that is no tool's result, and says what to do if it is suspect.
pub fn scan(proxy: &Proxy, config: &Config, source: &str, reply: &Json) -> Option<InjectionMode> {
    injection::is_suspect(&config.injection_detection, &escape::decode(reply.text()))
        .then(|| report(proxy, config, source))
}

/// A server's JSON-RPC error, which passes as it is unless it is withheld.
pub fn error(proxy: &Proxy, source: &str, error: RpcError) -> Result<RpcError, Refusal> {
    match scan(proxy, &proxy.setup().config, source, &error.0) {
        Some(InjectionMode::Block) => Err(injection::withheld().after_sending()),
        _ => Ok(error),
    }
}

fn report(proxy: &Proxy, config: &Config, source: &str) -> InjectionMode {
    proxy.finding("injection");
    log::warn(format_args!("a reply from {source} seems to hold instructions aimed at the model"));
    config.injection_detection.mode
}

fn labels(config: &Config, suspect: bool) -> bool {
    suspect && config.injection_detection.enabled && config.injection_detection.mode == InjectionMode::Label
}

fn labelled(config: &Config, suspect: bool, result: ToolResult) -> ToolResult {
    if labels(config, suspect) { result.with_first(&injection::label()) } else { result }
}

/// Puts the warning into a header of our own, where the settings ask for it.
pub fn label_header(config: &Config, about: &Description, header: &mut serde_json::Value) {
    if labels(config, about.suspect) {
        header["warning"] = injection::WARNING.into();
    }
}

/// Stores a filter's output as a result of its own, from the same tool as the result that it was taken from.
pub async fn output(
    proxy: &Proxy,
    config: &Config,
    about: Description,
    text: String,
    record: &mut Record,
) -> Result<ToolResult, Refusal> {
    let measured =
        work::blocking(move || Measured::new(Json::of(&json!({"content": [{"type": "text", "text": text}]})))).await;
    let measured = Arc::new(measured.expect("it is an object"));
    record.tokens.delivered = measured.tokens;
    keep(proxy, config, about, measured.clone(), measured.start_packing(), record).await
}

async fn keep(
    proxy: &Proxy,
    config: &Config,
    about: Description,
    measured: Arc<Measured>,
    packing: Packing,
    record: &mut Record,
) -> Result<ToolResult, Refusal> {
    let (tool_ref, suspect) = (format!("{}_{}", about.server, about.tool), about.suspect);
    let (result, result_ref) = match shorten(proxy, config, about, &measured, packing).await {
        Ok((result, result_ref, delivered)) => {
            record.tokens.delivered = delivered;
            (result, Some(result_ref))
        }
        Err(error) => {
            log::warn(format_args!("a result of {tool_ref} was not stored, because {error}"));
            (labelled(config, suspect, measured.result.clone()), None)
        }
    };
    if fits(&result.to_json()) { Ok(result) } else { Err(too_large(result_ref)) }
}

pub fn retention(config: &Config) -> Retention {
    Retention { keep_for: config.results.keep_for.0, max_bytes: config.results.max_store_bytes.0 }
}

/// The short form of a result, its ref, and its cost in tokens.
async fn shorten(
    proxy: &Proxy,
    config: &Config,
    about: Description,
    measured: &Arc<Measured>,
    packing: Packing,
) -> Result<(ToolResult, String, usize), store::Error> {
    let outlining = measured.clone();
    let budget = proxy.options.first_delivery_tokens() - HEADER_TOKENS;
    let storing = async {
        let (body, kind) = packing.await.map_err(|_| store::Error::Unavailable("compressing failed".into()))?;
        proxy
            .store
            .put(
                Description { kind: kind.name().into(), tokens: measured.tokens as u64, ..about },
                body?,
                retention(config),
            )
            .await
    };
    let (stored, outline) =
        tokio::join!(storing, work::blocking(move || results::outline(&outlining.document, budget)));
    let stored = stored?;
    let mut header =
        json!({"result_ref": stored.result_ref, "kind": stored.description.kind, "tokens": measured.tokens});
    label_header(config, &stored.description, &mut header);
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
