//! `slimguard status`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Home, assert_contains};

fn row<'a>(report: &'a Value, table: &str, key: &str, name: &str) -> &'a Value {
    report[table].as_array().unwrap().iter().find(|row| row[key] == name).unwrap_or_else(|| panic!("{name}: {report}"))
}

fn saved(row: &Value) -> i64 {
    row["tokens"]["saved"].as_i64().unwrap()
}

/// Two processes have made seven calls to `fix`, and the config is gone.
fn used() -> Home {
    let home = Home::with(json!({"rate_limit": {"default": "2/h"}}));
    let mut host = home.start();
    for _ in 0..3 {
        host.call("fix_echo", "{}");
    }
    host.call("fix_file", json!({"path": home.path("missing")}));
    host.call("fix_crash", "{}");
    host.store(100_000);
    host.find("echo");
    host.close();
    home.run(&["call", "fix_echo", "{}"]).output();
    fs::remove_file(home.path("state/config.yml")).unwrap();
    home
}

#[test]
fn it_adds_up_every_process_by_server_and_by_tool() {
    let report = used().run(&["status", "--json"]).json();
    let fix = row(&report, "servers", "server", "fix");
    assert_eq!(["calls", "errors", "refused", "restarts"].map(|key| fix[key].as_u64().unwrap()), [7, 1, 2, 1]);
    assert_eq!(fix["refusals"], json!({"rate_limited": 1, "upstream_crashed": 1}));
    let echo = &report["tools"][0];
    assert_eq!((&echo["tool"], &echo["calls"]), (&json!("echo"), &json!(4)));
    assert!(echo["latency_ms"]["p50"].as_f64().unwrap() <= echo["latency_ms"]["p99"].as_f64().unwrap());
    assert_eq!(report["total"]["calls"], 8);

    let own = saved(row(&report, "tools", "tool", "find_tool"));
    assert!(own < 0 && saved(fix) > 10_000, "{report}");
    assert_eq!(saved(&report["total"]), saved(fix) + own);
}

#[test]
fn reading_all_of_a_result_shows_as_a_loss() {
    let home = Home::new();
    let mut host = home.start();
    let result_ref = host.store(100_000);
    host.read_all(&result_ref);
    host.close();
    assert!(saved(&home.run(&["status", "--json"]).json()["total"]) < 0);
    let text = home.run(&["status"]).output();
    assert_contains(text.lines().find(|line| line.starts_with("Net")).unwrap(), " -");
}

#[test]
fn a_limit_and_a_server_narrow_it() {
    let home = used();
    let text = home.run(&["profile", "--limit", "1"]).output();
    for part in ["8 calls, 1 error, 2 refusals, 1 restart\n", "fix/echo", "██████", "rate_limited", "--limit 5"]
    {
        assert_contains(&text, part);
    }
    assert!(!text.contains("fix/crash"), "{text}");
    let report = home.run(&["status", "--server", "fix", "--json"]).json();
    assert_eq!((&report["total"]["calls"], report["tools"].as_array().unwrap().len()), (&json!(7), 4));
    assert_contains(&home.run(&["status", "--server", "fox"]).report(1), "choose from fix, slimguard");
}

#[test]
fn long_names_and_big_counts_fit_80_columns() {
    let (home, name) = (Home::empty(), "long".repeat(20));
    let labels = format!("server=\"{name}\",tool=\"{name}\u{1b}\"");
    let samples = json!({
        format!(r#"slimguard_tool_calls_total{{{labels},outcome="blocked"}}"#): 12_345_678,
        format!(r#"slimguard_tool_duration_seconds_bucket{{{labels},le="0.5"}}"#): 12_345_678,
        format!(r#"slimguard_tool_duration_seconds_bucket{{{labels},le="+Inf"}}"#): 12_345_678,
        format!(r#"slimguard_tool_tokens_total{{{labels},stage="delivered"}}"#): 98_765_432_100_u64,
    });
    home.write("state/metrics/process-0.json", samples.to_string());
    let text = home.run(&["status"]).output();
    assert_contains(&text, "-98.8G");
    assert!(text.lines().all(|line| line.chars().count() <= 80) && !text.contains('\u{1b}'), "{text}");
}

#[test]
fn with_nothing_counted_it_says_so_and_makes_no_file() {
    let home = Home::empty();
    assert_contains(&home.run(&["status"]).output(), "Nothing is counted yet");
    assert_eq!(home.run(&["status", "--json"]).json()["total"]["calls"], 0);
    assert!(!home.path("state").exists());
}

#[test]
fn a_damaged_file_is_named_and_the_rest_still_count() {
    let home = Home::new();
    home.run(&["call", "fix_echo", "{}"]).output();
    home.write("state/metrics/past.json", b"{\"samp\xff");
    let run = home.run(&["status", "--json"]);
    assert_contains(&run.stderr, "past.json is damaged");
    assert_eq!(run.json()["total"]["calls"], 1);
    home.run(&["call", "fix_echo", "{}"]).output();
    let run = home.run(&["status", "--json"]);
    assert_eq!(run.stderr, "");
    assert_eq!(run.json()["total"]["calls"], 2);
}
