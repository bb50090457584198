//! The store at size: a page costs the same anywhere, memory comes back, and listing reads no bodies.

use std::{thread, time::Duration};

use serde_json::{Value, json};

use crate::{
    measure::{MB, Report, bytes_read, median, memory, timed},
    support::{Home, Host},
};

const BIG_BYTES: usize = 50_000_000;
const SMALL_BYTES: usize = 100_000;
const PAGE_SAMPLES: usize = 200;
/// Allocators return memory after a delay.
const SETTLE: Duration = Duration::from_secs(5);
/// The store's cache, and some slack.
const KEPT_MB: f64 = 20.0;

const LISTED: usize = 10_000;
const LISTED_BYTES: usize = 24_000;
const CALLS_AT_ONCE: usize = 25;
/// Room for a record and its share of the tree, and several times less than a compressed body.
const READ_BYTES_PER_RESULT: f64 = 1_000.0;

pub fn run(report: &mut Report) {
    let home = Home::with(json!({"rate_limit": {"default": "1000000/s"}}));
    let mut host = home.start();
    let small = host.store(SMALL_BYTES);
    let big = store_big(report, &mut host);
    page(report, &mut host, &small, &big);
    home.run(&["results", "rm", "--all"]).output();
    list(report, &home, host);
}

fn store_big(report: &mut Report, host: &mut Host) -> String {
    let before = memory(host.pid(), "VmRSS");
    let (big, took) = timed(|| host.store(BIG_BYTES));
    thread::sleep(SETTLE);
    report.figure("a 50 MB call, with the server's own time", took, "ms");
    report.figure("memory before it", before, "MB");
    report.at_most("memory at its peak", memory(host.pid(), "VmHWM"), "MB", 250.0);
    report.at_most("memory not given back 5 s later", memory(host.pid(), "VmRSS") - before, "MB", KEPT_MB);
    big
}

fn page(report: &mut Report, host: &mut Host, small: &str, big: &str) {
    let pages = host.pages(big);
    assert_eq!(pages.iter().map(|(_, page)| page.len()).sum::<usize>(), BIG_BYTES);
    // The very last page may be short, and so cheap. The one before it is full.
    let requests = [&json!({"result_ref": small}), &pages[pages.len() - 2].0, &pages[pages.len() - 1].0];
    let mut samples = [const { Vec::new() }; 3];
    // Taking turns spreads any noise evenly.
    for _ in 0..PAGE_SAMPLES {
        for (arguments, samples) in requests.iter().zip(&mut samples) {
            let (reply, took) = timed(|| host.invoke("read_result", arguments));
            assert!(reply.header()["done"].is_boolean(), "{reply:?}");
            samples.push(took);
        }
    }
    let [first, last_full, last] = samples.map(median);
    report.figure("first page of 100 KB, median", first, "ms");
    report.figure("last full page of 50 MB, median", last_full, "ms");
    report.figure("last page of 50 MB, median", last, "ms");
    report.at_most("the dearer of those against the first", last_full.max(last) / first, "times", 2.0);
}

fn list(report: &mut Report, home: &Home, mut host: Host) {
    for _ in 0..LISTED / CALLS_AT_ONCE {
        let ids = [(); CALLS_AT_ONCE].map(|()| host.begin("fix_text", json!({"bytes": LISTED_BYTES}), Value::Null));
        for id in ids {
            host.reply(id).result_ref();
        }
    }
    host.close();
    let before = bytes_read();
    let (listing, took) = timed(|| home.run(&["results", "ls", "--json"]).output());
    // Reading the listing back is this process's own doing.
    let read = bytes_read() - before - listing.len() as f64;
    let rows: Vec<Value> = serde_json::from_str(&listing).expect("the listing is an array");
    assert_eq!(rows.len(), LISTED);
    let bodies: f64 = rows.iter().map(|row| row["stored_bytes"].as_f64().expect("a row has its stored size")).sum();
    report.figure("results ls over 10,000 results", took, "ms");
    report.figure("their bodies, compressed", bodies / MB, "MB");
    report.at_most("what the listing read", read / MB, "MB", READ_BYTES_PER_RESULT * LISTED as f64 / MB);
}
