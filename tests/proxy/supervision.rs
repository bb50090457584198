//! When servers start and stop, and what a crash, a silence or a panic costs.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Era, FIXTURE, Home, Host, assert_contains, each, eventually, is_running, kill};

/// A home whose server `fix` has these keys, beside a plain one, `other`.
fn home_with(keys: Value) -> Home {
    let home = Home::empty();
    home.configure(json!({"servers": {"fix": home.server_with("fix", &[], keys), "other": home.server("other", &[])}}));
    home
}

/// Runs a proxy for just long enough to cache the catalogs.
fn cache_catalogs(home: &Home) -> Vec<String> {
    let mut host = home.start_in("native", Era::Handshake);
    let names = host.tool_names();
    host.close();
    names
}

#[test]
fn a_cached_server_starts_at_its_first_call() {
    let home = home_with(json!({}));
    let (names, lives) = (cache_catalogs(&home), || (home.pids("fix").len(), home.pids("other").len()));
    let (fix, other) = lives();
    let mut host = home.start_in("native", Era::Handshake);
    assert_eq!((host.tool_names(), lives()), (names, (fix, other)));
    assert_eq!(host.invoke("fix_echo", "{}").texts(), ["{}"]);
    assert_eq!(lives(), (fix + 1, other));
}

#[test]
fn a_cached_catalog_is_not_used_once_the_entry_changes() {
    let home = Home::new();
    cache_catalogs(&home);
    let tools = json!([{"name": "only", "inputSchema": {"type": "object"}}]);
    home.configure(json!({"servers": {"fix": home.server_of("fix", &tools)}}));
    assert_eq!(cache_catalogs(&home), ["only", "read_result"]);
}

#[test]
fn an_eager_server_starts_without_a_call() {
    let home = home_with(json!({"start": "eager"}));
    cache_catalogs(&home);
    let lives = home.pids("fix").len();
    let _host = home.start();
    eventually("it starts", || home.pids("fix").len() > lives);
}

#[test]
fn an_idle_server_stops_but_never_during_a_call() {
    let home = home_with(json!({"idle_stop": "200ms"}));
    let mut host = home.start();
    assert_eq!(host.call("fix_sleep", json!({"ms": 500})).texts(), ["awake"]);
    let first = host.server_pid("fix");
    eventually("it stops", || !is_running(first));
    assert_ne!(host.server_pid("fix"), first);
}

#[test]
fn a_call_that_its_server_dies_in_is_never_sent_again() {
    let home = home_with(json!({}));
    let mut host = home.start();
    let (fix, other) = (host.server_pid("fix"), host.server_pid("other"));
    let call = host.begin("fix_sleep", json!({"ms": 600_000}), Value::Null);
    eventually("the call arrives", || home.calls("fix", "sleep") == 1);
    kill(fix, Signal::KILL);
    assert_eq!(host.reply(call).refusal("upstream_crashed")["upstream_invoked"], true);
    assert_ne!(host.server_pid("fix"), fix);
    assert_eq!(home.calls("fix", "sleep"), 1);
    assert_eq!(host.call("other_pid", "{}").texts(), [other.to_string()]);
}

#[test]
fn a_server_that_dies_between_calls_is_restarted_and_says_so_once() {
    let home = Home::new();
    let mut host = home.start();
    let first = host.server_pid("fix");
    kill(first, Signal::KILL);
    eventually("it restarts unasked", || home.pids("fix").last() != Some(&first));
    let reply = host.call("fix_echo", "{}");
    let blocks: Vec<Value> = reply.texts().into_iter().map(|text| serde_json::from_str(text).unwrap()).collect();
    assert!(blocks.len() == 2 && blocks[0] == json!({}) && blocks[1]["notice"] == "server_restarted", "{reply:?}");
    assert_eq!(host.call("fix_echo", "{}").texts(), ["{}"]);
}

#[test]
fn a_server_past_its_budget_fails_fast() {
    let home = home_with(json!({}));
    let mut host = home.start();
    for _ in 0..5 {
        host.call("fix_crash", "{}").refusal("upstream_crashed");
    }
    let refused = host.call("fix_echo", "{}");
    assert_eq!(refused.refusal("upstream_unavailable")["upstream_invoked"], false);
    assert_contains(&refused.line, "crashing as asked");
    assert_eq!(home.calls("fix", "crash"), 5);
    host.assert_reaches("other");
}

#[test]
fn a_call_that_succeeds_resets_the_budget() {
    let home = Home::new();
    let mut host = home.start();
    for _ in 0..7 {
        host.call("fix_crash", "{}").refusal("upstream_crashed");
        host.assert_reaches("fix");
    }
}

#[test]
fn a_call_times_out_on_silence_and_not_on_length() {
    let home = home_with(json!({"call_timeout": "1s"}));
    let mut host = home.start();
    let talking = host.begin("fix_sleep", json!({"ms": 1500, "steps": 30}), json!({"progressToken": 1}));
    let silent = host.call("fix_sleep", json!({"ms": 600_000}));
    assert_eq!(silent.refusal("upstream_timeout")["upstream_invoked"], true);
    assert_eq!(host.reply(talking).texts(), ["awake"]);
    host.assert_reaches("fix");
    assert_eq!(home.calls("fix", "sleep"), 2);
}

#[test]
fn a_panic_costs_at_most_the_request_that_met_it() {
    each(["session", "call", "store"], |place| {
        let home = Home::new();
        let mut host = Host::open(home.command(&["start"]).env("SLIMGUARD_TEST_PANIC", place), Era::Handshake);
        let first = host.call("fix_text", json!({"bytes": 50_000}));
        if place == "store" {
            assert_eq!(first.texts()[0].len(), 50_000, "{first:?}");
        } else {
            assert_eq!(first.error_code(), Some(-32603), "{first:?}");
        }
        eventually("the panic is reported", || host.stderr().contains("asked for a panic"));
        let stored = host.store(50_000);
        assert_eq!(host.read_all(&stored).len(), 50_000);
        assert!(host.unclaimed.is_empty(), "{:?}", host.unclaimed);
        host.close();
    });
}

#[test]
fn a_restart_that_is_slow_to_fail_is_not_repeated_while_a_call_waits() {
    let home = Home::empty();
    let script = format!("test -e ran || {{ touch ran; exec '{FIXTURE}'; }}; echo >> tries; sleep 3.2");
    home.configure(json!({"servers": {"fix": {"command": "sh", "args": ["-c", script]}}}));
    let mut host = home.start();
    host.call("fix_crash", "{}").refusal("upstream_crashed");
    host.call("fix_echo", "{}").refusal("upstream_unavailable");
    assert_eq!(std::fs::read_to_string(home.path("tries")).unwrap().lines().count(), 1);
}
