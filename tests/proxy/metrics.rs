//! What a scraper sees.

use std::{
    fs,
    io::{self, Write},
    net::{SocketAddr, TcpListener, TcpStream},
};

use serde_json::json;

use crate::support::{Era, Home, Host, PATIENCE, assert_contains, eventually, free_address};

fn scrape(address: SocketAddr) -> io::Result<String> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(format!("GET /metrics HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").as_bytes())?;
    io::read_to_string(stream)
}

/// The sum of the series of this name that have all of these labels.
fn sum(page: &str, name: &str, labels: &[(&str, &str)]) -> f64 {
    let is_wanted = |series: &str| {
        series.split('{').next() == Some(&format!("slimguard_{name}"))
            && labels.iter().all(|(label, value)| series.contains(&format!("{label}=\"{value}\"")))
    };
    let samples = page.lines().filter_map(|line| line.rsplit_once(' '));
    samples.filter(|(series, _)| is_wanted(series)).map(|(_, value)| value.parse::<f64>().unwrap()).sum()
}

#[test]
fn every_kind_of_event_shows_in_its_series() {
    let (home, address) = (Home::with(json!({"rate_limit": {"default": "2/h"}})), free_address());
    let mut host = Host::open(&mut home.command(&["start", "--metrics", &address.to_string()]), Era::Handshake);
    host.tools();
    for _ in 0..3 {
        host.call("fix_echo", "{}");
    }
    host.call("fix_file", json!({"path": home.path("missing")}));
    host.call("fix_write_note", "{}");
    host.call("fix_made_up", "{}");
    host.call("fix_crash", "{}");
    host.store(100_000);

    let mut page = String::new();
    eventually("the last call is counted", || {
        page = scrape(address).unwrap_or_default();
        sum(&page, "tool_calls_total", &[("tool", "text")]) == 1.0
    });
    let total = |name, labels: &[_]| sum(&page, name, labels);
    for (tool, outcome, count) in [
        ("echo", "ok", 2.0),
        ("echo", "rate_limited", 1.0),
        ("file", "tool_error", 1.0),
        ("write_note", "validation_failed", 1.0),
        ("crash", "upstream_crashed", 1.0),
    ] {
        let labels = [("server", "fix"), ("tool", tool), ("outcome", outcome)];
        assert_eq!(total("tool_calls_total", &labels), count, "{labels:?} in {page}");
    }
    for name in ["rate_limited_total", "upstream_restarts_total", "upstream_up"] {
        assert_eq!(total(name, &[("server", "fix")]), 1.0, "{name} in {page}");
    }
    for name in ["tool_call_duration_seconds", "overhead_seconds"] {
        assert_contains(&page, &format!("# TYPE slimguard_{name} histogram"));
    }
    assert!(total("store_bytes", &[]) > 0.0, "{page}");
    let tokens = |kind, stage| total("tokens_total", &[("kind", kind), ("stage", stage)]);
    assert!(tokens("result", "upstream") > 10.0 * tokens("result", "delivered"), "{page}");
    assert!(tokens("result", "delivered") > 0.0 && tokens("catalog", "delivered") > 0.0, "{page}");
    assert!(!page.contains("made_up"), "a caller chose a label in {page}");
}

#[test]
fn a_port_that_is_taken_stops_no_call() {
    let (home, holder) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = holder.local_addr().unwrap().to_string();
    let mut host = Host::open(&mut home.command(&["start", "--metrics", &address]), Era::Handshake);
    host.assert_reaches("fix");
    host.close_stdin();
    assert!(host.wait().success());
    assert!(!host.stderr().contains("metrics"), "a taken address is usual, yet: {}", host.stderr());
}

#[test]
fn one_address_shows_every_process_and_outlives_its_holder() {
    let (home, address) = sharing();
    let mut hosts = Vec::new();
    for count in 1..=3 {
        let mut host = home.start();
        host.call("fix_echo", "{}");
        hosts.push(host);
        eventually("the new process is counted", || calls(address) == Some(count.into()));
    }
    let Ok([mut holder, polite, mut last]) = <[Host; 3]>::try_from(hosts) else { unreachable!() };
    last.store(100_000);
    eventually("the stored result is counted", || calls(address) == Some(4.0));
    let page = scrape(address).unwrap();
    assert_eq!(sum(&page, "upstream_up", &[]), 1.0, "{page}");
    assert_eq!(sum(&page, "tool_call_duration_seconds_count", &[]), 4.0, "{page}");
    assert_eq!(page.matches("\nslimguard_store_bytes ").count(), 1, "{page}");

    holder.call("fix_echo", "{}");
    eventually("the holder shows its call", || calls(address) == Some(5.0));
    // This kills it.
    drop(holder);
    polite.close();
    assert_eq!(first_answer(address), 5.0);
    last.call("fix_echo", "{}");
    eventually("counting goes on", || calls(address) == Some(6.0));
}

#[test]
fn a_process_that_has_ended_leaves_its_counts_and_no_gauge() {
    let (home, address) = sharing();
    let mut killed = home.start();
    killed.call("fix_echo", "{}");
    eventually("the call is counted", || calls(address) == Some(1.0));
    drop(killed);
    let _idle = home.start();
    assert_eq!(first_answer(address), 1.0);
    assert_eq!(sum(&scrape(address).unwrap(), "upstream_up", &[]), 0.0);
}

#[test]
fn files_stay_few_though_nobody_scrapes() {
    let home = Home::new();
    let files = || fs::read_dir(home.path("state/metrics")).map_or(0, Iterator::count);
    home.start().close();
    assert_eq!(files(), 0, "a process that did nothing left a file");
    for _ in 0..8 {
        home.run(&["call", "fix_echo", "{}"]).output();
        assert!(files() <= 2);
    }
    assert_eq!(home.run(&["status", "--json"]).json()["total"]["calls"], 8);
}

#[test]
fn a_process_that_cannot_save_says_so_and_shows_its_own_counts() {
    let (home, address) = sharing();
    let mut host = home.start();
    home.write("state/metrics", "a file where the folder belongs");
    host.call("fix_echo", "{}");
    eventually("the call is counted", || calls(address) == Some(1.0));
    eventually("the person is told", || host.stderr().contains("metrics cannot be saved"));
}

fn sharing() -> (Home, SocketAddr) {
    let address = free_address();
    (Home::with(json!({"metrics": {"listen": address}})), address)
}

fn calls(address: SocketAddr) -> Option<f64> {
    let page = scrape(address).ok().filter(|page| page.starts_with("HTTP/1.1 200"))?;
    Some(sum(&page, "tool_calls_total", &[]))
}

/// The calls that a new holder shows at its very first scrape.
fn first_answer(address: SocketAddr) -> f64 {
    let mut answer = None;
    eventually("a process holds the address", || {
        answer = calls(address);
        answer.is_some()
    });
    answer.unwrap()
}
