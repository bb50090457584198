//! The sample server that `demo` puts behind the proxy: a small shop's back office, with made-up data.

use std::fmt::Write;

use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::{
    platform,
    wire::{
        Json, Message, OUTBOX_MESSAGES, Object, lifecycle,
        lines::{self, Line, LineReader},
    },
};

pub const COMMAND: &str = "sample-server";
const THINGS: [&str; 8] = ["order", "customer", "invoice", "product", "shipment", "refund", "coupon", "ticket"];
const LOG_LINES: u64 = 6000;

pub async fn run() -> std::io::Result<()> {
    let (input, output, _restore) = platform::stdio()?;
    let (outbox, queue) = mpsc::channel(OUTBOX_MESSAGES);
    tokio::spawn(lines::write_all(queue, output));
    let mut reader = LineReader::new(input, 1 << 20);
    while let Some(Line::Whole(line)) = reader.next().await {
        let Ok(Message::Request { id, method, params }) = Message::from_bytes(line) else { continue };
        let reply = match &*method {
            "tools/list" => Ok(Json::of(&json!({"tools": tools()}))),
            "tools/call" => Ok(Json::of(&json!({"content": [{"type": "text", "text": call(&params)}]}))),
            _ => lifecycle::answer(&method, params, json!({"tools": {}}), String::new()).await,
        };
        let _ = outbox.send(Message::Response { id, reply }).await;
    }
    Ok(())
}

fn tools() -> Vec<Value> {
    let tool = |name: String, description: String, properties: Value| json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}});
    let mut tools = vec![
        tool("read_log".into(), "Read the web server's request log.".into(), json!({})),
        tool("rebuild_index".into(), "Rebuild the search index. This one crashes the server.".into(), json!({})),
    ];
    for thing in THINGS {
        let id = json!({"type": "integer", "minimum": 1, "description": format!("The number of the {thing}")});
        let fields = json!({"type": "object", "description": format!("The fields of the {thing}, by name")});
        let words = json!({"type": "string", "description": "Words to look for, in any field"});
        tools.extend([
            tool(format!("get_{thing}"), format!("Get one {thing} by its number."), json!({"id": id})),
            tool(format!("search_{thing}s"), format!("Search all {thing}s, newest first."), json!({"query": words})),
            tool(format!("create_{thing}"), format!("Create a new {thing}."), json!({"fields": fields})),
            tool(
                format!("update_{thing}"),
                format!("Change fields of an existing {thing}."),
                json!({"id": id, "fields": fields}),
            ),
            tool(format!("cancel_{thing}"), format!("Cancel an existing {thing}."), json!({"id": id})),
        ]);
    }
    tools
}

fn call(params: &Object) -> String {
    match params.string("name").as_deref() {
        Some("read_log") => request_log(),
        Some("rebuild_index") => std::process::exit(1),
        name => format!("{} ran with {}", name.unwrap_or_default(), params.child("arguments").to_json()),
    }
}

fn request_log() -> String {
    let (mut log, mut random) = (String::new(), fastrand::Rng::with_seed(1));
    for line in 0..LOG_LINES {
        let time = format!("2026-03-14T{:02}:{:02}:{:02}Z", 9 + line / 3600, line / 60 % 60, line % 60);
        let thing = THINGS[random.usize(..THINGS.len())];
        let _ = match line {
            4217 => writeln!(log, "{time} ERROR POST /checkout 502 payment gateway refused: certificate expired"),
            _ => writeln!(log, "{time} INFO GET /{thing}s/{} 200 in {} ms", random.u32(1000..9999), random.u32(2..90)),
        };
    }
    log
}
