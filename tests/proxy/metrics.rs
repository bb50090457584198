//! What a scraper sees.

use std::{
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
    Host::open(&mut home.command(&["start", "--metrics", &address]), Era::Handshake).assert_reaches("fix");
}
