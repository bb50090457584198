//! Search at size: its cost hardly grows with the catalog, and the model stays small in memory.
//! The first run downloads the model, into the folder that the interop tests keep it in.

use std::{path::Path, process::Stdio};

use serde_json::{Value, json};

use crate::{
    measure::{Report, median, memory, timed},
    support::{Home, Host},
};

const CATALOG: &str = include_str!("../../src/reports/catalog.json");
const QUERIES: &str = include_str!("../../src/reports/queries.jsonl");
const SMALL: usize = 230;
const LARGE: usize = 2_800;
const SERVERS: usize = 10;
const ROUNDS: usize = 5;

pub fn run(report: &mut Report) {
    let homes = [(SMALL, true), (LARGE, true), (SMALL, false), (LARGE, false)].map(indexed);
    let mut hosts = homes.each_ref().map(Home::start);
    // The first search loads the model and the vectors.
    let first = hosts.each_mut().map(|host| timed(|| host.find("open a pull request")).1);
    let [hybrid_small, hybrid_large, lexical_small, lexical_large] = search_times(&mut hosts);
    report.figure("first hybrid search of 230 tools", first[0], "ms");
    report.figure("first hybrid search of 2,800 tools", first[1], "ms");
    report.figure("hybrid search of 230 tools, median", hybrid_small, "ms");
    report.figure("hybrid search of 2,800 tools, median", hybrid_large, "ms");
    report.at_most("the larger against the smaller", hybrid_large / hybrid_small, "times", 2.0);
    let embedding = hybrid_small - lexical_small;
    report.figure("embedding a query (hybrid less lexical, 230)", embedding, "ms");
    report.figure("lexical search of 2,800 tools, median", lexical_large, "ms");
    assert!(embedding > 0.0, "the hybrid search did not use the model");
    report.at_most("that against embedding a query", lexical_large / embedding, "times", 1.0);
    report.at_most("memory with the model and 230 tools", memory(hosts[0].pid(), "VmRSS"), "MB", 100.0);
    report.at_most("memory with the model and 2,800 tools", memory(hosts[1].pid(), "VmRSS"), "MB", 100.0);
}

/// The median for each host. Taking turns spreads any noise evenly.
fn search_times<const N: usize>(hosts: &mut [Host; N]) -> [f64; N] {
    let mut samples = [const { Vec::new() }; N];
    for line in QUERIES.repeat(ROUNDS).lines() {
        let labelled: Value = serde_json::from_str(line).expect("each line is JSON");
        for (host, samples) in hosts.iter_mut().zip(&mut samples) {
            let (reply, took) = timed(|| host.invoke("find_tool", json!({"query": labelled["query"]})));
            assert!(reply.header()["matches"].is_array(), "{reply:?}");
            samples.push(took);
        }
    }
    samples.map(median)
}

/// A home with that many tools, on which `index` has run.
fn indexed((tools, semantic): (usize, bool)) -> Home {
    let home = Home::empty();
    let server = |(nth, tools): (usize, &[Value])| {
        let name = format!("site{nth}");
        let entry = home.server_of(&name, &tools.into());
        (name, entry)
    };
    let servers: Value = generate(tools).chunks(tools / SERVERS).enumerate().map(server).collect();
    let index = json!({"semantic": semantic, "cache_dir": Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("interop/models")});
    home.configure(json!({"servers": servers, "index": index, "rate_limit": {"default": "1000000/s"}}));
    // The download may need this machine's web proxy and certificates.
    let environment = std::env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("SLIMGUARD_"));
    let status = home.command(&["index"]).envs(environment).stdout(Stdio::null()).status();
    assert!(status.is_ok_and(|status| status.success()), "`slimguard index` failed");
    home
}

/// Copies of the built-in benchmark's tools, each with a name and text of its own. Copies share their
/// words, so a query matches more tools than it would in a real catalog.
fn generate(count: usize) -> Vec<Value> {
    let catalog: Value = serde_json::from_str(CATALOG).expect("the catalog is JSON");
    let servers = catalog["servers"].as_object().expect("it has servers").values();
    let originals: Vec<&Value> = servers.filter_map(|server| server["tools"].as_array()).flatten().collect();
    let copy = |nth: usize| {
        let (mut tool, region) = (originals[nth % originals.len()].clone(), nth / originals.len());
        let [name, description] = ["name", "description"].map(|key| tool[key].as_str().unwrap_or_default().to_owned());
        tool["name"] = format!("{name}_r{region}").into();
        tool["description"] = format!("{description} Serves region {region}.").into();
        tool
    };
    (0..count).map(copy).collect()
}
