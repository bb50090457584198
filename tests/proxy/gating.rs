//! The `gating` keys: what a search names, and what is listed without one.

use serde_json::{Value, json};

use crate::support::{Era, Home, Host};

/// Two servers with the same tools, which a search therefore cannot tell apart.
fn twins(gating: Value) -> Home {
    let home = Home::empty();
    let servers = json!({"east": home.server("east", &[]), "west": home.server("west", &[])});
    home.configure(json!({"servers": servers, "gating": gating}));
    home
}

fn first_match(host: &mut Host) -> String {
    host.find("repeat the arguments").remove(0)
}

#[test]
fn top_k_bounds_matches_and_candidates_together() {
    for (top_k, matches, more) in [(1, 1, 0), (3, 3, 0), (5, 3, 2)] {
        let home = Home::with(json!({"gating": {"top_k": top_k}}));
        let reply = home.start().invoke("find_tool", json!({"query": "fix"})).header();
        assert_eq!(["matches", "more"].map(|key| reply[key].as_array().unwrap().len()), [matches, more], "{reply}");
    }
}

#[test]
fn a_candidate_has_a_short_summary_and_its_ref_loads_its_schema() {
    let home = Home::with(json!({"gating": {"description_max_length": 12}}));
    let mut host = home.start();
    let reply = host.invoke("find_tool", json!({"query": "fix"})).header();
    let candidates = reply["more"].as_array().unwrap();
    assert!(!candidates.is_empty());
    for candidate in candidates {
        assert!(candidate["summary"].as_str().unwrap().chars().count() <= 12 && candidate["input_schema"].is_null());
        let loaded = &host.invoke("find_tool", json!({"query": candidate["tool_ref"]})).header()["matches"][0];
        assert_eq!(loaded["tool_ref"], candidate["tool_ref"]);
        assert!(loaded["input_schema"].is_object() && loaded["description"].as_str().unwrap().len() > 12, "{loaded}");
    }
}

#[test]
fn always_include_lists_a_tool_under_its_native_name_unless_it_is_denied() {
    let home = Home::with(json!({"gating": {"always_include": ["fix_echo", "pid"]}, "tools": {"deny": ["pid"]}}));
    for mode in ["compact", "extreme"] {
        let mut host = home.start_in(mode, Era::Handshake);
        assert_eq!(host.tool_names(), ["call_tool", "echo", "find_tool", "read_result"]);
        assert_eq!(host.invoke("echo", r#"{"text":"hi"}"#).texts(), [r#"{"text":"hi"}"#]);
        host.invoke("echo", json!({"text": 7})).refusal("validation_failed");
    }
}

#[test]
fn always_exclude_keeps_a_tool_out_of_every_search_in_any_word_style() {
    let home = Home::with(json!({"gating": {"always_exclude": ["*_delete_*"], "always_include": ["deleteNote"]}}));
    let mut host = home.start();
    for query in ["remove a note for good", "deleteNote", "fix_deleteNote"] {
        let found = host.find(query);
        assert!(found.contains(&"fix_write_note".into()) && !found.contains(&"fix_deleteNote".into()), "{found:?}");
    }
    assert_eq!(host.tool_names(), ["call_tool", "find_tool", "read_result"]);
    host.call("fix_deleteNote", json!({"title": "a"})).refusal("not_found");
}

#[test]
fn a_recent_call_breaks_a_tie_until_it_leaves_the_window() {
    let home = twins(json!({"session_window": 2}));
    let mut host = home.start();
    assert_eq!(first_match(&mut host), "east_echo");
    host.assert_reaches("west");
    assert_eq!(first_match(&mut host), "west_echo");
    assert_eq!(first_match(&mut home.start()), "east_echo", "another session has its own history");
    assert_eq!(host.find("east_echo")[0], "east_echo", "a ref beats the boost");
    host.server_pid("east");
    host.call("east_env", "{}").result();
    assert_eq!(first_match(&mut host), "east_echo");
}

#[test]
fn a_session_boost_of_zero_leaves_the_order_alone() {
    let home = twins(json!({"session_boost": 0}));
    let mut host = home.start();
    host.assert_reaches("west");
    assert_eq!(first_match(&mut host), "east_echo");
}

#[test]
fn values_that_make_no_sense_are_refused() {
    for gating in [json!({"top_k": 0}), json!({"session_window": -1})] {
        Home::with(json!({"gating": gating})).run(&["validate"]).report(2);
    }
}
