//! Reading results of each kind: time and memory keep to the size, an index is built once, and other calls go on.

use std::{thread, time::Duration};

use serde_json::{Value, json};

use crate::{
    measure::{MB, Report, memory, timed},
    support::{
        Home,
        samples::{NEEDLE, SAMPLES, Sample},
    },
};

const SIZES: [usize; 3] = [100_000, 1_000_000, 10_000_000];
/// Ten times the size may take this many times as long: caches and noise need room, and a square would be 100.
const GROWTH: f64 = 20.0;
const OTHER_CALL_MS: f64 = 50.0;

/// Times are in milliseconds.
struct Figures {
    /// The whole first delivery, with the server's time and the store's.
    outline: f64,
    first_query: f64,
    second_query: f64,
    slowest_other_call: f64,
    /// The peak, as a share of ten times the size and 20 MB.
    memory: f64,
    peak: f64,
}

pub fn run(report: &mut Report) {
    // The first sample of each kind stands for it.
    let is_first = |sample: &&Sample| {
        SAMPLES.iter().find(|one| one.kind == sample.kind).is_some_and(|one| one.name == sample.name)
    };
    for sample in SAMPLES.iter().filter(is_first) {
        let all = SIZES.map(|bytes| measure(sample, bytes));
        let (name, [.., largest]) = (|what: &str| format!("{}: {what}", sample.kind), &all);
        let growth =
            |of: fn(&Figures) -> f64| all.array_windows().map(|[less, more]| of(more) / of(less)).fold(0.0, f64::max);
        let worst = |of: fn(&Figures) -> f64| all.iter().map(of).fold(0.0, f64::max);
        report.figure(&name("10 MB stored and outlined"), largest.outline, "ms");
        report.figure(&name("its peak memory"), largest.peak, "MB");
        report.figure(&name("its first query"), largest.first_query, "ms");
        report.at_most(&name("outline time at ten times the size"), growth(|one| one.outline), "times", GROWTH);
        report.at_most(&name("query time at ten times the size"), growth(|one| one.first_query), "times", GROWTH);
        report.at_most(
            &name("second query against the first"),
            largest.second_query / largest.first_query,
            "times",
            0.25,
        );
        report.at_most(&name("peak memory against its allowance"), worst(|one| one.memory), "times", 1.0);
        report.at_most(&name("slowest other call meanwhile"), worst(|one| one.slowest_other_call), "ms", OTHER_CALL_MS);
    }
}

fn measure(sample: &Sample, bytes: usize) -> Figures {
    let home = Home::with(json!({"rate_limit": {"default": "1000000/s"}, "index": {"semantic": false}}));
    let mut host = home.start();
    host.assert_reaches("fix");
    let path = home.write("sample", sample.text(bytes));
    let (result_ref, outline) = timed(|| host.call("fix_file", json!({"path": path})).result_ref());
    let query = |words: &str| json!({"name": "read_result", "arguments": {"result_ref": result_ref, "query": words}});
    let mut slowest_other_call = 0.0_f64;
    let (reply, first_query) = timed(|| {
        let id = host.send("tools/call", query(NEEDLE), Value::Null);
        while !host.unclaimed.iter().any(|reply| reply.json["id"] == id) {
            slowest_other_call = slowest_other_call.max(timed(|| host.assert_reaches("fix")).1);
            thread::sleep(Duration::from_millis(1));
        }
        host.reply(id)
    });
    assert!(reply.texts()[1].contains(NEEDLE), "{reply:?}");
    let (reply, second_query) = timed(|| host.request("tools/call", query("lantern")));
    assert!(reply.texts()[1].contains("lantern"), "{reply:?}");
    let peak = memory(host.pid(), "VmHWM");
    let memory = peak / (10.0 * bytes as f64 / MB + 20.0);
    Figures { outline, first_query, second_query, slowest_other_call, memory, peak }
}
