//! `start --host`: replies fit what that host shows.

use serde_json::json;

use crate::support::{Era, Home, Host, assert_contains, each};

fn start(home: &Home, host: &str) -> Host {
    Host::open(&mut home.command(&["start", "--mode", "native", "--host", host]), Era::Handshake)
}

#[test]
fn for_codex_native_shortens_only_what_codex_would_cut() {
    let home = Home::new();
    let mut host = start(&home, "codex");
    assert_eq!(host.invoke("text", json!({"bytes": 40_000})).texts()[0].len(), 40_000);
    let stored = host.invoke("text", json!({"bytes": 49_000})).result_ref();
    assert_eq!(host.read_all(&stored).len(), 49_000);
}

#[test]
fn a_page_fits_the_hosts_limit_whatever_the_config_says() {
    each([("codex", 48_000), ("vscode", 8_192), ("gemini", 40_000)], |(name, limit)| {
        let home = Home::with(json!({"results": {"page_tokens": 100_000}}));
        let mut host = start(&home, name);
        let stored = host.invoke("text", json!({"bytes": 150_000})).result_ref();
        let pages = host.pages(&stored);
        assert_eq!(pages.iter().map(|(_, page)| page.len()).sum::<usize>(), 150_000);
        for (arguments, _) in pages {
            let shown = host.invoke("read_result", arguments).texts().join("\n").len();
            assert!(shown <= limit, "{shown} bytes");
        }
    });
}

#[test]
fn an_unknown_host_is_bad_usage_and_the_known_ones_are_named() {
    assert_contains(&Home::new().run(&["start", "--host", "nobody"]).report(2), "codex");
}
