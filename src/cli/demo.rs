//! `slimguard demo`: the real proxy before a sample server, in a state folder that is thrown away.

use std::time::Instant;

use serde_json::{Value, json};

use super::{
    Failure, Outcome,
    output::{bytes, count, say},
};
use crate::{
    config::Config,
    results::tokens,
    session::{
        Options, Proxy,
        local::{Answer, LocalHost},
    },
    state::StateFolder,
    store::{Database, Shelf},
    wire::Object,
};

pub async fn run() -> Outcome {
    let folder = tempfile::tempdir()?;
    let state = StateFolder::at(folder.path().to_owned());
    let settings =
        json!({"servers": {"shop": {"command": std::env::current_exe()?, "args": [crate::sample_server::COMMAND]}}});
    let config = Config::from_text(&settings.to_string(), &state.path("config.yml"))?;
    let proxy = Proxy::start(config, state.clone(), Options::default()).await;
    let host = LocalHost::connect(&proxy, None).await?;

    let (listed_direct, listed) = search(&proxy, &host).await?;
    let (read_direct, read) = big_result(&host, state).await?;
    crash(&host).await?;
    proxy.shut_down().await;

    let (direct, proxied) = (listed_direct + read_direct, listed + read);
    let saved = 100.0 * (1.0 - proxied as f64 / direct as f64);
    say(format_args!(
        "\nTokens (estimated): {} direct, {} through slimguard, {saved:.1}% saved.",
        count(direct),
        count(proxied)
    ))
}

fn cost(answer: &Answer) -> usize {
    answer.texts.iter().map(|text| tokens::estimate(text)).sum()
}

fn text(value: &Value) -> Result<&str, Failure> {
    value.as_str().ok_or_else(|| {
        Failure::Failed("the sample server did not answer as it should; the lines above may say why".into())
    })
}

/// Like each step that has a cost, it returns the tokens without slimguard and with it.
async fn search(proxy: &Proxy, host: &LocalHost) -> Result<(usize, usize), Failure> {
    let listed = tokens::estimate(host.request("tools/list", Object::default()).await?.text());
    let view = proxy.settled().await;
    let direct = view.catalog.tools.iter().map(|tool| tokens::estimate(tool.listed().text())).sum();
    say("1. Tools wait behind a search")?;
    say(format_args!(
        "   The server's {} tools take {} tokens. The host gets 3, in {listed}.",
        view.catalog.tools.len(),
        count(direct)
    ))?;
    let query = "look at the request log";
    let found = host.call("find_tool", &json!({"query": query})).await?;
    say(format_args!("   find_tool \"{query}\" -> {}", text(&found.header()["matches"][0]["tool_ref"])?))?;
    Ok((direct, listed + cost(&found)))
}

async fn big_result(host: &LocalHost, state: StateFolder) -> Result<(usize, usize), Failure> {
    let first = host.call("call_tool", &json!({"tool_ref": "shop_read_log"})).await?;
    let header = first.header();
    let result_ref = text(&header["result_ref"])?;
    let direct = header["tokens"].as_u64().unwrap_or_default() as usize;
    say("\n2. A big result is kept, not sent")?;
    say(format_args!("   shop_read_log returned {} tokens. The model got {} and a ref.", count(direct), cost(&first)))?;
    for record in Shelf::new(state).read(Database::records)? {
        say(format_args!("   Its {} are stored in {}.", bytes(record.bytes), bytes(record.stored_bytes)))?;
    }
    let query = "payment failure";
    let page = host.call("read_result", &json!({"result_ref": result_ref, "query": query})).await?;
    say(format_args!("   read_result \"{query}\" ->"))?;
    page.texts.iter().skip(1).flat_map(|body| body.lines()).try_for_each(|line| say(format_args!("     {line}")))?;
    Ok((direct, cost(&first) + cost(&page)))
}

async fn crash(host: &LocalHost) -> Outcome {
    say("\n3. A crash costs one call")?;
    let crashed = host.call("call_tool", &json!({"tool_ref": "shop_rebuild_index"})).await?;
    let began = Instant::now();
    let next = host.call("call_tool", &json!({"tool_ref": "shop_get_order", "arguments": {"id": 7}})).await?;
    let waited = began.elapsed().as_millis();
    say(format_args!("   shop_rebuild_index -> {}", text(&crashed.header()["error"])?))?;
    say(format_args!("   The next call, {waited} ms later -> {}", next.texts.concat()))
}
